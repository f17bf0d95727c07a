//! Random programs that are well typed, and end because functions and loops spend fuel.

use fastrand::Rng;

use crate::term::{Binder, Id, Program, Term, Ty};

pub fn program(seed: u64) -> Program {
    let mut generator = Generator { rng: Rng::with_seed(seed), next_id: 0 };
    let (functions, scope) = generator.group(&Scope::default(), 30);
    // Many integers in scope make for functions with many captures.
    let locals: Vec<_> = (0..8).map(|_| generator.binder(Ty::Int)).collect();
    let main = generator.term(&Ty::Int, &scope.with(&locals), 150);
    let define =
        |body, x: Binder| Term::Let(x.clone(), Term::Int(x.id as i64).into(), Box::new(body));
    Program { functions, main: locals.into_iter().fold(main, define) }
}

#[derive(Clone, Default)]
struct Scope {
    vars: Vec<Binder>,
    type_vars: Vec<Id>,
    targets: Vec<(Id, Vec<Binder>)>,
}

impl Scope {
    fn with(&self, vars: &[Binder]) -> Scope {
        Scope { vars: [&self.vars, vars].concat(), ..self.clone() }
    }

    fn in_function(&self, params: &[Binder]) -> Scope {
        Scope { targets: Vec::new(), ..self.with(params) }
    }

    fn with_target(&self, target: Id, params: &[Binder]) -> Scope {
        let mut scope = self.clone();
        scope.targets.push((target, params.to_vec()));
        scope
    }

    fn with_type_var(&self, var: Id) -> Scope {
        Scope { type_vars: [&self.type_vars[..], &[var]].concat(), ..self.clone() }
    }
}

struct Generator {
    rng: Rng,
    next_id: Id,
}

impl Generator {
    fn id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn binder(&mut self, ty: Ty) -> Binder {
        Binder { is_mutable: self.one_in(4), ..self.constant(ty) }
    }

    fn constant(&mut self, ty: Ty) -> Binder {
        Binder { id: self.id(), ty, is_mutable: false }
    }

    fn ty(&mut self, scope: &Scope, depth: u32) -> Ty {
        match self.rng.u32(..if depth == 0 { 6 } else { 13 }) {
            0..=2 => Ty::Int,
            3 => Ty::Bool,
            4 | 5 => self.rng.choice(&scope.type_vars).map_or(Ty::Int, |&var| Ty::Var(var)),
            6 => Ty::Stepper,
            7 => Ty::Pair(self.ty(scope, depth - 1).into(), self.ty(scope, depth - 1).into()),
            8 => Ty::List(self.ty(scope, depth - 1).into()),
            _ => self.function_type(scope, depth - 1),
        }
    }

    fn function_type(&mut self, scope: &Scope, depth: u32) -> Ty {
        match self.rng.u32(..10) {
            // With a value of the type at hand, the rest can be inhabited.
            0..=2 => {
                let var = self.id();
                Ty::forall(var, &Ty::func(Ty::Var(var), self.ty(&scope.with_type_var(var), depth)))
            }
            3 => Ty::Forall(self.ty(scope, depth).into()),
            4..=6 => Ty::func(self.ty(scope, depth), self.function_type(scope, 0)),
            _ => Ty::func(self.ty(scope, depth), self.ty(scope, depth)),
        }
    }

    fn sub(&mut self, ty: &Ty, scope: &Scope, size: u32) -> Box<Term> {
        Box::new(self.term(ty, scope, size))
    }

    fn args(&mut self, params: &[Binder], scope: &Scope, size: u32) -> Vec<Term> {
        params.iter().map(|param| self.term(&param.ty, scope, size)).collect()
    }

    fn params(&mut self, scope: &Scope) -> Vec<Binder> {
        let types: Vec<_> = (0..self.rng.u32(..3)).map(|_| self.ty(scope, 1)).collect();
        types.into_iter().map(|ty| self.binder(ty)).collect()
    }

    fn term(&mut self, ty: &Ty, scope: &Scope, size: u32) -> Term {
        if size == 0 {
            let fitting: Vec<_> = scope.vars.iter().filter(|var| var.ty == *ty).collect();
            return match self.rng.choice(fitting) {
                Some(var) if !self.one_in(5) || matches!(ty, Ty::Var(_)) => Term::Var(var.id),
                _ => self.introduce(ty, scope, 0),
            };
        }
        let (most, half, third) = (size * 3 / 4, size / 2, size / 3);
        match self.rng.u32(..26) {
            0..=2 => {
                let x = self.ty(scope, 2);
                let x = self.binder(x);
                let value = if self.one_in(2) {
                    self.introduce(&x.ty, scope, third)
                } else {
                    self.term(&x.ty, scope, third)
                };
                self.let_(x, value, ty, scope, most)
            }
            3..=8 => {
                // The latest variables are the least likely to have been used.
                let latest =
                    scope.vars.iter().rev().filter(|var| !matches!(var.ty, Ty::Int | Ty::Bool));
                let Some(var) = self.rng.choice(latest.take(4).collect::<Vec<_>>()) else {
                    return self.term(ty, scope, size - 1);
                };
                let (value, found) =
                    self.eliminate(Term::Var(var.id), var.ty.clone(), ty, scope, size / 5);
                if found == *ty && self.one_in(2) {
                    return value;
                }
                let x = self.binder(found);
                self.let_(x, value, ty, scope, most)
            }
            9 => {
                let function = Ty::func(self.ty(scope, 1), ty.clone());
                let Ty::Func(param, _) = &function else { unreachable!() };
                Term::Apply(self.sub(&function, scope, half), vec![self.term(param, scope, half)])
            }
            10 | 11 => {
                let (group, scope) = self.group(scope, third);
                Term::LetRec(group, self.sub(ty, &scope, most))
            }
            12 | 13 => match self
                .rng
                .choice(scope.vars.iter().filter(|x| x.is_mutable).collect::<Vec<_>>())
            {
                Some(x) => {
                    Term::Set(x.id, self.sub(&x.ty, scope, size / 4), self.sub(ty, scope, most))
                }
                None => self.term(ty, scope, size - 1),
            },
            14 => Term::If(
                self.sub(&Ty::Bool, scope, third),
                self.sub(ty, scope, half),
                self.sub(ty, scope, half),
            ),
            15 => {
                let stride = self.rng.choice([1, 1, 2, 50, i64::MAX / 4]).unwrap();
                let keys: Vec<_> =
                    (-4..=4).filter(|_| self.rng.bool()).map(|k| k * stride).collect();
                let key = self.sub(&Ty::Int, scope, size / 8);
                let arms =
                    keys.into_iter().map(|key| (key, self.term(ty, scope, size / 6))).collect();
                Term::Switch(key, arms, self.sub(ty, scope, half))
            }
            16 => {
                let element = self.ty(scope, 1);
                let list = Ty::List(element.clone().into());
                let fields = [self.binder(element), self.binder(list.clone())];
                let (list, nil) = (self.sub(&list, scope, third), self.sub(ty, scope, third));
                Term::Match { list, nil, cons: self.sub(ty, &scope.with(&fields), half), fields }
            }
            17 => {
                let (target, params) = (self.id(), self.params(scope));
                let handler = self.sub(ty, &scope.with(&params), half);
                Term::Block {
                    target,
                    handler,
                    body: self.sub(ty, &scope.with_target(target, &params), half),
                    params,
                }
            }
            18 => {
                let (target, params) = (self.id(), self.params(scope));
                let body = Term::Tick(self.sub(
                    ty,
                    &scope.with(&params).with_target(target, &params),
                    most,
                ));
                Term::Loop {
                    target,
                    initial: self.args(&params, scope, size / 8),
                    params,
                    body: body.into(),
                }
            }
            19 | 20 => {
                let exit = match self.rng.choice(&scope.targets) {
                    Some((target, params)) => {
                        Term::Jump(*target, self.args(params, scope, size / 8))
                    }
                    None => Term::Throw(self.sub(&Ty::Int, scope, size / 8)),
                };
                if size < 3 {
                    return exit;
                }
                Term::If(
                    self.sub(&Ty::Bool, scope, size / 8),
                    self.sub(ty, scope, most),
                    exit.into(),
                )
            }
            21 | 22 => {
                let thrown = self.binder(Ty::Int);
                let handler = self.sub(ty, &scope.with(std::slice::from_ref(&thrown)), half);
                Term::Try(self.sub(ty, scope, most), thrown, handler)
            }
            _ => self.introduce(ty, scope, size),
        }
    }

    /// Binds `x`, and logs it if it is an integer, so that a wrong value shows.
    fn let_(&mut self, x: Binder, value: Term, ty: &Ty, scope: &Scope, size: u32) -> Term {
        let value = if x.ty == Ty::Int { Term::Note(value.into()) } else { value };
        let body = self.sub(ty, &scope.with(std::slice::from_ref(&x)), size);
        Term::Let(x, value.into(), body)
    }

    fn group(&mut self, scope: &Scope, size: u32) -> (Vec<(Binder, Term)>, Scope) {
        let types: Vec<_> = (0..self.rng.u32(1..4)).map(|_| self.function_type(scope, 1)).collect();
        let vars: Vec<_> = types.into_iter().map(|ty| self.constant(ty)).collect();
        let scope = scope.with(&vars);
        let group = vars.into_iter().map(|f| (f.clone(), self.introduce(&f.ty, &scope, size)));
        (group.collect(), scope)
    }

    /// A term whose outermost form makes a value of `ty`.
    fn introduce(&mut self, ty: &Ty, scope: &Scope, size: u32) -> Term {
        let half = size / 2;
        let mut two = |a: &Ty, b: &Ty| (self.sub(a, scope, half), self.sub(b, scope, half));
        match ty {
            Ty::Int if size == 0 => Term::Int(self.rng.i64(-4..=4)),
            Ty::Int => {
                let (a, b) = two(ty, ty);
                Term::Note(Term::Subtract(a, b).into())
            }
            Ty::Bool if size == 0 => Term::Bool(self.rng.bool()),
            Ty::Bool => match size % 4 {
                0 => Term::Not(two(ty, ty).0),
                1 => Term::Less(self.sub(&Ty::Int, scope, half), self.sub(&Ty::Int, scope, half)),
                2 => Term::And(self.sub(ty, scope, half), self.sub(ty, scope, half)),
                _ => Term::Or(self.sub(ty, scope, half), self.sub(ty, scope, half)),
            },
            Ty::Pair(first, second) => {
                let (a, b) = two(first, second);
                Term::Pair(ty.clone(), a, b)
            }
            Ty::List(_) if size == 0 => Term::Nil(ty.clone()),
            Ty::List(element) => {
                let (head, tail) = two(element, ty);
                Term::Cons(ty.clone(), head, tail)
            }
            Ty::Stepper => {
                let (this, param) = (self.constant(Ty::Stepper), self.binder(Ty::Int));
                let step =
                    self.body(&Ty::Int, &scope.in_function(&[this.clone(), param.clone()]), half);
                let initialiser =
                    self.sub(&Ty::Int, &scope.with(std::slice::from_ref(&this)), half);
                Term::Object {
                    this,
                    seed: self.sub(&Ty::Int, scope, size / 8),
                    param,
                    step,
                    initialiser,
                }
            }
            Ty::Func(..) => {
                let (mut params, mut result) = (Vec::new(), ty);
                while let Ty::Func(param, rest) = result
                    && (params.is_empty() || self.rng.bool())
                {
                    params.push(self.binder((**param).clone()));
                    result = rest;
                }
                let body = self.body(result, &scope.in_function(&params), size);
                Term::Lambda(params, result.clone(), body)
            }
            Ty::Forall(body) => {
                let var = self.id();
                let result = body.open(&Ty::Var(var));
                let body = self.body(&result, &scope.in_function(&[]).with_type_var(var), size);
                Term::TypeLambda(var, result, body)
            }
            Ty::Var(_) | Ty::Bound(_) => match scope.vars.iter().find(|var| var.ty == *ty) {
                Some(var) => Term::Var(var.id),
                None => Term::Throw(Term::Int(0).into()),
            },
        }
    }

    fn body(&mut self, ty: &Ty, scope: &Scope, size: u32) -> Box<Term> {
        if matches!(ty, Ty::Func(..) | Ty::Forall(_)) && !self.one_in(3) {
            return self.introduce(ty, scope, size).into();
        }
        let mut body = self.term(ty, scope, size.saturating_sub(1));
        if self.one_in(3) {
            let integers = scope.vars.iter().filter(|var| var.ty == Ty::Int);
            let all = integers
                .fold(Term::Int(0), |sum, x| Term::Subtract(Term::Var(x.id).into(), sum.into()));
            body = Term::Let(self.constant(Ty::Int), Term::Note(all.into()).into(), body.into());
        }
        Term::Tick(body.into()).into()
    }

    /// Takes `term` apart for some steps, aiming at the type `goal`.
    fn eliminate(&mut self, term: Term, ty: Ty, goal: &Ty, scope: &Scope, size: u32) -> (Term, Ty) {
        let (term, ty) = match ty {
            Ty::Func(param, result) => {
                let arg = self.term(&param, scope, size);
                match term {
                    Term::Apply(function, args) if self.rng.bool() => {
                        (Term::Apply(function, [args, vec![arg]].concat()), *result)
                    }
                    _ => (Term::Apply(term.into(), vec![arg]), *result),
                }
            }
            Ty::Forall(body) => {
                let arg = if self.rng.bool() { goal.clone() } else { self.ty(scope, 1) };
                (Term::Instantiate(term.into(), arg.clone()), body.open(&arg))
            }
            Ty::Pair(first, _) if self.rng.bool() => (Term::Field(term.into(), 0), *first),
            Ty::Pair(_, second) => (Term::Field(term.into(), 1), *second),
            Ty::Stepper if self.one_in(4) => (Term::Seed(term.into()), Ty::Int),
            Ty::Stepper => (Term::Step(term.into(), self.sub(&Ty::Int, scope, size)), Ty::Int),
            _ => return (term, ty),
        };
        if ty == *goal || self.one_in(6) {
            (term, ty)
        } else {
            self.eliminate(term, ty, goal, scope, size)
        }
    }
}
