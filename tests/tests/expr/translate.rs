//! The generated language as expression trees, construct for construct.

use std::collections::HashMap;

use ilx::expr::{Arm, Builder, Expr, Method, Target, Var};
use ilx::{BinaryOp, Case, CompareOp, Dispatch, Field, FuncId, Type, TypeId, UnaryOp, Verified};

use crate::term::{Binder, FUEL, Id, OUT_OF_FUEL, Program, Term, Ty};

/// A module whose `main` passes each entry of the program's log to `print_i64`.
pub fn translate(program: &Program) -> Result<Verified, ilx::expr::Error> {
    let b = Builder::new();
    let main = b.declare("main", &[], &[], Type::UNIT);
    let mut translator = Translator::new(&b);
    translator.functions(&program.functions);
    let thrown = b.var("thrown", Type::OBJECT);
    let result = b.try_(translator.term(&program.main), thrown, b.unbox(Type::I64, thrown.get()));
    b.define(main, b.call(translator.print, &[], &[result]));
    // A module that may compare functions keeps them in another way.
    if program.functions.len().is_multiple_of(2) {
        let x = b.var("x", Type::OBJECT);
        b.define(
            b.declare("same", &[], &[x], Type::BOOL),
            b.compare(CompareOp::Eq, x.get(), x.get()),
        );
    }
    b.finish()
}

struct Translator<'a> {
    b: &'a Builder,
    list: TypeId,
    stepper: Type,
    print: FuncId,
    tick: FuncId,
    values: HashMap<Id, Expr>,
    vars: HashMap<Id, Var>,
    type_vars: HashMap<Id, Type>,
    targets: HashMap<Id, Target>,
}

impl Translator<'_> {
    fn new(b: &Builder) -> Translator<'_> {
        let element = b.type_var("T");
        let list = b.declare_type("List", &[element]);
        let cons = vec![Field::new("head", element), Field::new("tail", b.named(list, &[element]))];
        b.define_union(list, &[Case::new("Nil", vec![]), Case::new("Cons", cons)]);

        let class = b.declare_type("Stepper", &[]);
        b.define_abstract_class(class, None, &[Field::new("seed", Type::I64)]);
        let stepper = b.named(class, &[]);
        let (this, x) = (b.var("this", stepper), b.var("x", Type::I64));
        b.declare_method(class, Dispatch::Abstract, "step", &[], this, &[x], Type::I64);

        let (spent, tick) =
            (b.declare_static("spent", Type::I64), b.declare("tick", &[], &[], Type::UNIT));
        let is_empty = b.compare(CompareOp::Eq, b.load_static(spent), b.lit(FUEL));
        let spend =
            b.store_static(spent, b.binary(BinaryOp::Add, b.load_static(spent), b.lit(1i64)));
        b.define(tick, b.if_(is_empty, b.throw(b.box_(b.lit(OUT_OF_FUEL))), spend));

        let print = b.import("print_i64", &[Type::I64], Type::UNIT);
        let (values, vars, type_vars, targets) = Default::default();
        Translator { b, list, stepper, print, tick, values, vars, type_vars, targets }
    }

    /// Each outermost type lambda or lambda, or one over the other, becomes a function's heading.
    fn functions(&mut self, functions: &[(Binder, Term)]) {
        let mut bodies = Vec::new();
        for (f, lambda) in functions {
            let (generics, params, mut result, mut body) = match lambda {
                Term::TypeLambda(var, result, body) => {
                    (vec![self.type_var(*var)], vec![], result, body)
                }
                Term::Lambda(params, result, body) => (vec![], self.bind(params), result, body),
                _ => unreachable!("a function is a lambda"),
            };
            let params = match &**body {
                Term::Lambda(inner, inner_result, inner_body) if params.is_empty() => {
                    (result, body) = (inner_result, inner_body);
                    self.bind(inner)
                }
                _ => params,
            };
            let id = self.b.declare("f", &generics, &params, self.ty(result));
            self.values.insert(f.id, self.b.func(id));
            bodies.push((id, body));
        }
        bodies.into_iter().for_each(|(id, body)| self.b.define(id, self.term(body)));
    }

    fn ty(&self, ty: &Ty) -> Type {
        self.ty_under(&[], ty)
    }

    /// `bound` holds the variables of the enclosing `forall`s, innermost first.
    fn ty_under(&self, bound: &[Type], ty: &Ty) -> Type {
        let part = |ty| self.ty_under(bound, ty);
        match ty {
            Ty::Int => Type::I64,
            Ty::Bool => Type::BOOL,
            Ty::Stepper => self.stepper,
            Ty::Pair(a, b) => self.b.tuple_type(&[part(a), part(b)]),
            Ty::List(element) => self.b.named(self.list, &[part(element)]),
            Ty::Func(param, result) => self.b.func_type(&[part(param)], part(result)),
            Ty::Forall(body) => {
                let var = [self.b.type_var("T")];
                self.b.forall(&var, self.ty_under(&[&var, bound].concat(), body))
            }
            Ty::Bound(depth) => bound[*depth],
            Ty::Var(id) => self.type_vars[id],
        }
    }

    fn type_var(&mut self, id: Id) -> Type {
        *self.type_vars.entry(id).or_insert(self.b.type_var("T"))
    }

    fn var(&mut self, binder: &Binder) -> Var {
        // Names clash with each other, with members, and with what is reserved or generated.
        let name = ["x", "x_2", "self", "seed", "step", "t", "env"][binder.id % 7];
        let make = if binder.is_mutable { Builder::mutable } else { Builder::var };
        let var = make(self.b, name, self.ty(&binder.ty));
        self.vars.insert(binder.id, var);
        self.values.insert(binder.id, var.get());
        var
    }

    fn bind(&mut self, binders: &[Binder]) -> Vec<Var> {
        binders.iter().map(|binder| self.var(binder)).collect()
    }

    fn target(&mut self, id: Id, params: &[Binder]) -> Target {
        let target = self.b.target("end", &self.bind(params));
        *self.targets.entry(id).or_insert(target)
    }

    fn terms(&mut self, terms: &[Term]) -> Vec<Expr> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn term(&mut self, term: &Term) -> Expr {
        let b = self.b;
        match term {
            Term::Int(n) => b.lit(*n),
            Term::Bool(truth) => b.lit(*truth),
            Term::Var(id) => self.values[id],
            Term::Set(id, value, rest) => {
                b.seq(&[b.set(self.vars[id], self.term(value)), self.term(rest)])
            }
            Term::Note(value) => {
                b.bind("n", self.term(value), |n| b.seq(&[b.call(self.print, &[], &[n]), n]))
            }
            Term::Tick(rest) => b.seq(&[b.call(self.tick, &[], &[]), self.term(rest)]),
            Term::Subtract(x, y) => b.binary(BinaryOp::Sub, self.term(x), self.term(y)),
            Term::Less(x, y) => b.compare(CompareOp::Lt, self.term(x), self.term(y)),
            Term::Not(x) => b.unary(UnaryOp::Not, self.term(x)),
            Term::And(x, y) => b.and(self.term(x), self.term(y)),
            Term::Or(x, y) => b.or(self.term(x), self.term(y)),
            Term::If(condition, yes, no) => {
                b.if_(self.term(condition), self.term(yes), self.term(no))
            }
            Term::Switch(key, arms, default) => {
                let arms: Vec<_> = arms.iter().map(|(key, arm)| (*key, self.term(arm))).collect();
                b.switch(self.term(key), &arms, self.term(default))
            }
            // A `let rec` that does not recurse means what a `let` does.
            Term::Let(x, value, body) if !x.is_mutable && x.id.is_multiple_of(4) => {
                b.let_rec(&[(self.var(x), self.term(value))], self.term(body))
            }
            Term::Let(x, value, body) => b.let_(self.var(x), self.term(value), self.term(body)),
            Term::LetRec(group, body) => {
                let vars: Vec<_> = group.iter().map(|(f, _)| self.var(f)).collect();
                let group =
                    vars.into_iter().zip(group).map(|(f, (_, lambda))| (f, self.term(lambda)));
                b.let_rec(&group.collect::<Vec<_>>(), self.term(body))
            }
            // So does a guard, where nothing runs out.
            Term::Lambda(params, result, body) if params[0].id.is_multiple_of(4) => {
                let params = self.bind(params);
                let unused = b.box_(b.unit());
                b.lambda(&params, self.ty(result), b.guard(self.term(body), unused, unused))
            }
            Term::Lambda(params, result, body) => {
                b.lambda(&self.bind(params), self.ty(result), self.term(body))
            }
            Term::TypeLambda(var, result, body) => {
                b.type_lambda(&[self.type_var(*var)], b.typed(self.ty(result), self.term(body)))
            }
            Term::Apply(function, args) => b.apply(self.term(function), &self.terms(args)),
            Term::Instantiate(value, ty) => b.instantiate(self.term(value), &[self.ty(ty)]),
            Term::Pair(ty, x, y) => b.construct(self.ty(ty), &[self.term(x), self.term(y)]),
            Term::Field(pair, index) => b.field(self.term(pair), *index),
            Term::Nil(ty) => b.variant(self.ty(ty), 0, &[]),
            Term::Cons(ty, head, tail) => {
                b.variant(self.ty(ty), 1, &[self.term(head), self.term(tail)])
            }
            Term::Match { list, nil, fields, cons } => {
                let (list, nil) = (self.term(list), self.term(nil));
                let cons = Arm::new(1, &self.bind(fields), self.term(cons));
                match fields[0].id % 2 {
                    0 => b.case(list, &[cons], Some(nil)),
                    _ => b.case(list, &[cons, Arm::new(0, &[], nil)], None),
                }
            }
            Term::Block { target, params, handler, body } => {
                b.block(self.target(*target, params), self.term(handler), self.term(body))
            }
            Term::Loop { target, params, initial, body } => {
                b.loop_(self.target(*target, params), &self.terms(initial), self.term(body))
            }
            Term::Jump(target, args) => b.jump(self.targets[target], &self.terms(args)),
            Term::Try(body, number, handler) => {
                let thrown = b.var("thrown", Type::OBJECT);
                let handler =
                    b.let_(self.var(number), b.unbox(Type::I64, thrown.get()), self.term(handler));
                b.try_(self.term(body), thrown, handler)
            }
            Term::Throw(value) => b.throw(b.box_(self.term(value))),
            Term::Object { this, seed, param, step, initialiser } => {
                let this = self.var(this);
                let step = Method::new("step", &[], &[self.var(param)], self.term(step));
                b.object(this, &[self.term(seed)], &[step], Some(self.term(initialiser)))
            }
            Term::Seed(object) => b.field(self.term(object), 0),
            Term::Step(object, arg) => {
                b.call_method(self.term(object), "step", &[], &[self.term(arg)])
            }
        }
    }
}
