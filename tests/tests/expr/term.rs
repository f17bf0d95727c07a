//! A small typed language that has each construct of `ilx::expr`, and what its programs mean.

use std::cell::RefCell;
use std::rc::Rc;

/// Names a variable, a type variable or a target. Each is bound once.
pub type Id = usize;

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Int,
    Bool,
    /// A class with a field `seed` and an abstract method `step(i64): i64`.
    Stepper,
    Pair(Box<Ty>, Box<Ty>),
    List(Box<Ty>),
    Func(Box<Ty>, Box<Ty>),
    Forall(Box<Ty>),
    /// The variable of an enclosing `Forall`; 0 is the innermost.
    Bound(usize),
    Var(Id),
}

impl Ty {
    pub fn func(param: Ty, result: Ty) -> Ty {
        Ty::Func(param.into(), result.into())
    }

    /// Instantiates the `forall` whose body this is.
    pub fn open(&self, arg: &Ty) -> Ty {
        self.replace(&|depth, ty| (*ty == Ty::Bound(depth)).then(|| arg.clone()), 0)
    }

    pub fn forall(var: Id, body: &Ty) -> Ty {
        let bind = |depth, ty: &Ty| (*ty == Ty::Var(var)).then_some(Ty::Bound(depth));
        Ty::Forall(body.replace(&bind, 0).into())
    }

    fn replace(&self, leaf: &impl Fn(usize, &Ty) -> Option<Ty>, depth: usize) -> Ty {
        let part = |ty: &Ty| Box::new(ty.replace(leaf, depth));
        match self {
            Ty::Pair(a, b) => Ty::Pair(part(a), part(b)),
            Ty::List(a) => Ty::List(part(a)),
            Ty::Func(a, b) => Ty::Func(part(a), part(b)),
            Ty::Forall(body) => Ty::Forall(body.replace(leaf, depth + 1).into()),
            _ => leaf(depth, self).unwrap_or_else(|| self.clone()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Binder {
    pub id: Id,
    pub ty: Ty,
    pub is_mutable: bool,
}

type Sub = Box<Term>;

#[derive(Clone, Debug)]
pub enum Term {
    Int(i64),
    Bool(bool),
    Var(Id),
    /// Assigns, then evaluates the last part.
    Set(Id, Sub, Sub),
    /// Writes an integer to the log, and gives it.
    Note(Sub),
    /// Spends a unit of fuel, or throws when there is none. Every function and loop starts so.
    Tick(Sub),
    Subtract(Sub, Sub),
    Less(Sub, Sub),
    Not(Sub),
    And(Sub, Sub),
    Or(Sub, Sub),
    If(Sub, Sub, Sub),
    Switch(Sub, Vec<(i64, Term)>, Sub),
    Let(Binder, Sub, Sub),
    LetRec(Vec<(Binder, Term)>, Sub),
    Lambda(Vec<Binder>, Ty, Sub),
    TypeLambda(Id, Ty, Sub),
    Apply(Sub, Vec<Term>),
    Instantiate(Sub, Ty),
    Pair(Ty, Sub, Sub),
    Field(Sub, u32),
    Nil(Ty),
    Cons(Ty, Sub, Sub),
    Match {
        list: Sub,
        nil: Sub,
        fields: [Binder; 2],
        cons: Sub,
    },
    Block {
        target: Id,
        params: Vec<Binder>,
        handler: Sub,
        body: Sub,
    },
    Loop {
        target: Id,
        params: Vec<Binder>,
        initial: Vec<Term>,
        body: Sub,
    },
    Jump(Id, Vec<Term>),
    /// Only integers are thrown.
    Try(Sub, Binder, Sub),
    Throw(Sub),
    Object {
        this: Binder,
        seed: Sub,
        param: Binder,
        step: Sub,
        initialiser: Sub,
    },
    Seed(Sub),
    Step(Sub, Sub),
}

/// Top-level functions, which are lambdas that see each other, and the integer to compute.
#[derive(Debug)]
pub struct Program {
    pub functions: Vec<(Binder, Term)>,
    pub main: Term,
}

pub const FUEL: i64 = 60;
pub const OUT_OF_FUEL: i64 = -1;

/// The log of `program`, with its result, or what it threw, as the last entry.
pub fn evaluate(program: &Program) -> Vec<i64> {
    // The evaluator recurses, with frames that are large in a debug build.
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    std::thread::scope(|scope| thread.spawn_scoped(scope, || run(program)).unwrap().join().unwrap())
}

fn run(program: &Program) -> Vec<i64> {
    let mut machine = Machine { log: Vec::new(), fuel: FUEL };
    let outcome = machine
        .recursive(&program.functions, &Env::default())
        .and_then(|env| machine.int(&program.main, &env));
    let (Ok(last) | Err(Exit::Throw(last))) = outcome else { panic!("a jump escaped") };
    machine.log.push(last);
    machine.log
}

#[derive(Clone)]
enum Value<'a> {
    Int(i64),
    Bool(bool),
    /// A pair, or a list with no or two fields.
    Data(Rc<[Value<'a>]>),
    /// A lambda with the parameters that it still needs, or a type lambda.
    Closure(&'a [Binder], &'a Term, Env<'a>),
    /// The `Term::Object`, its seed and what it captured.
    Object(&'a Term, i64, Env<'a>),
}

#[derive(Clone, Default)]
struct Env<'a>(Option<Rc<(Id, RefCell<Value<'a>>, Env<'a>)>>);

impl<'a> Env<'a> {
    fn with(&self, binder: &Binder, value: Value<'a>) -> Env<'a> {
        Env(Some(Rc::new((binder.id, RefCell::new(value), self.clone()))))
    }

    fn with_all(&self, binders: &[Binder], values: &[Value<'a>]) -> Env<'a> {
        binders.iter().zip(values).fold(self.clone(), |env, (x, value)| env.with(x, value.clone()))
    }

    fn cell(&self, id: Id) -> &RefCell<Value<'a>> {
        let (bound, value, outer) = &**self.0.as_ref().expect("the variable is in scope");
        if *bound == id { value } else { outer.cell(id) }
    }
}

enum Exit<'a> {
    Throw(i64),
    Jump(Id, Vec<Value<'a>>),
}

type Outcome<'a, T = Value<'a>> = Result<T, Exit<'a>>;

struct Machine {
    log: Vec<i64>,
    fuel: i64,
}

/// Evaluates to a value that the program's types say matches the pattern.
macro_rules! typed {
    ($pattern:pat = $value:expr) => {
        let $pattern = $value else { panic!("the generator made an ill-typed term") };
    };
}

impl<'a> Machine {
    fn int(&mut self, term: &'a Term, env: &Env<'a>) -> Outcome<'a, i64> {
        typed!(Value::Int(n) = self.eval(term, env)?);
        Ok(n)
    }

    fn bool(&mut self, term: &'a Term, env: &Env<'a>) -> Outcome<'a, bool> {
        typed!(Value::Bool(truth) = self.eval(term, env)?);
        Ok(truth)
    }

    fn all(&mut self, terms: &'a [Term], env: &Env<'a>) -> Outcome<'a, Vec<Value<'a>>> {
        terms.iter().map(|term| self.eval(term, env)).collect()
    }

    fn recursive(&mut self, group: &'a [(Binder, Term)], env: &Env<'a>) -> Outcome<'a, Env<'a>> {
        let env = group.iter().fold(env.clone(), |env, (f, _)| env.with(f, Value::Int(0)));
        for (f, lambda) in group {
            env.cell(f.id).replace(self.eval(lambda, &env)?);
        }
        Ok(env)
    }

    fn apply(&mut self, function: Value<'a>, arg: Value<'a>) -> Outcome<'a> {
        typed!(Value::Closure([param, rest @ ..], body, env) = function);
        let env = env.with(param, arg);
        if rest.is_empty() { self.eval(body, &env) } else { Ok(Value::Closure(rest, body, env)) }
    }

    fn eval(&mut self, term: &'a Term, env: &Env<'a>) -> Outcome<'a> {
        Ok(match term {
            Term::Int(n) => Value::Int(*n),
            Term::Bool(truth) => Value::Bool(*truth),
            Term::Var(id) => env.cell(*id).borrow().clone(),
            Term::Set(id, value, rest) => {
                env.cell(*id).replace(self.eval(value, env)?);
                self.eval(rest, env)?
            }
            Term::Note(value) => {
                let n = self.int(value, env)?;
                self.log.push(n);
                Value::Int(n)
            }
            Term::Tick(_) if self.fuel == 0 => return Err(Exit::Throw(OUT_OF_FUEL)),
            Term::Tick(rest) => {
                self.fuel -= 1;
                self.eval(rest, env)?
            }
            Term::Subtract(a, b) => Value::Int(self.int(a, env)?.wrapping_sub(self.int(b, env)?)),
            Term::Less(a, b) => Value::Bool(self.int(a, env)? < self.int(b, env)?),
            Term::Not(a) => Value::Bool(!self.bool(a, env)?),
            Term::And(a, b) => Value::Bool(self.bool(a, env)? && self.bool(b, env)?),
            Term::Or(a, b) => Value::Bool(self.bool(a, env)? || self.bool(b, env)?),
            Term::If(condition, yes, no) => {
                let taken = if self.bool(condition, env)? { yes } else { no };
                self.eval(taken, env)?
            }
            Term::Switch(key, arms, default) => {
                let key = self.int(key, env)?;
                self.eval(arms.iter().find(|arm| arm.0 == key).map_or(default, |arm| &arm.1), env)?
            }
            Term::Let(x, value, body) => {
                let env = env.with(x, self.eval(value, env)?);
                self.eval(body, &env)?
            }
            Term::LetRec(group, body) => {
                let env = self.recursive(group, env)?;
                self.eval(body, &env)?
            }
            Term::Lambda(params, _, body) => Value::Closure(params, body, env.clone()),
            Term::TypeLambda(_, _, body) => Value::Closure(&[], body, env.clone()),
            Term::Apply(function, args) => {
                let (function, args) = (self.eval(function, env)?, self.all(args, env)?);
                args.into_iter().try_fold(function, |function, arg| self.apply(function, arg))?
            }
            Term::Instantiate(value, _) => {
                typed!(Value::Closure([], body, env) = self.eval(value, env)?);
                self.eval(body, &env)?
            }
            Term::Pair(_, a, b) | Term::Cons(_, a, b) => {
                Value::Data([self.eval(a, env)?, self.eval(b, env)?].into())
            }
            Term::Field(pair, index) => {
                typed!(Value::Data(fields) = self.eval(pair, env)?);
                fields[*index as usize].clone()
            }
            Term::Nil(_) => Value::Data([].into()),
            Term::Match { list, nil, fields, cons } => {
                typed!(Value::Data(values) = self.eval(list, env)?);
                self.eval(
                    if values.is_empty() { nil } else { cons },
                    &env.with_all(fields, &values),
                )?
            }
            Term::Block { target, params, handler, body } => match self.eval(body, env) {
                Err(Exit::Jump(to, values)) if to == *target => {
                    self.eval(handler, &env.with_all(params, &values))?
                }
                outcome => outcome?,
            },
            Term::Loop { target, params, initial, body } => {
                let mut values = self.all(initial, env)?;
                loop {
                    match self.eval(body, &env.with_all(params, &values)) {
                        Err(Exit::Jump(to, next)) if to == *target => values = next,
                        outcome => break outcome?,
                    }
                }
            }
            Term::Jump(target, args) => return Err(Exit::Jump(*target, self.all(args, env)?)),
            Term::Try(body, thrown, handler) => match self.eval(body, env) {
                Err(Exit::Throw(n)) => self.eval(handler, &env.with(thrown, Value::Int(n)))?,
                outcome => outcome?,
            },
            Term::Throw(value) => return Err(Exit::Throw(self.int(value, env)?)),
            Term::Object { this, seed, initialiser, .. } => {
                let object = Value::Object(term, self.int(seed, env)?, env.clone());
                self.eval(initialiser, &env.with(this, object.clone()))?;
                object
            }
            Term::Seed(object) => {
                typed!(Value::Object(_, seed, _) = self.eval(object, env)?);
                Value::Int(seed)
            }
            Term::Step(object, arg) => {
                let (object, arg) = (self.eval(object, env)?, self.eval(arg, env)?);
                typed!(Value::Object(Term::Object { this, param, step, .. }, _, env) = &object);
                self.eval(step, &env.with(this, object.clone()).with(param, arg))?
            }
        })
    }
}
