//! Functions whose number of parameters is known only when the program runs, as that of a format
//! which it reads is. Their types are known, so each operation is a generic with a case for functions.
//!
//! - `curry<T>(count, next: object): T` takes `count` arguments. Until then `next` is a function, which
//!   is given `uncurry` of each and gives the next `next`. The last is the result, in a box.
//! - `uncurry<T>(function: T, count, feed: unit -> object): object` applies `function` to `count` boxes
//!   from `feed`, and boxes the result.

use ilx::expr::{Expr, Var};
use ilx::{BinaryOp, CompareOp, FuncId, Type};

use super::Translator;
use super::number::INT;

/// The two generics.
#[derive(Clone, Copy)]
pub struct Variadic {
    curry: FuncId,
    uncurry: FuncId,
}

impl Translator<'_> {
    pub(super) fn curry(&mut self, operands: &[Expr], result: Type) -> Expr {
        self.b.call(self.variadic().curry, &[result], operands)
    }

    pub(super) fn uncurry(&mut self, operands: &[Expr], function: Type) -> Expr {
        self.b.call(self.variadic().uncurry, &[function], operands)
    }

    fn variadic(&mut self) -> Variadic {
        if let Some(known) = self.obj.variadic {
            return known;
        }
        let b = self.b;
        let generics = self.generics(1);
        let (curry, [_, next]) = self.declare_curry("any", &generics, generics[0]);
        b.define(curry, self.unbox_value(generics[0], next));
        let generics = self.generics(1);
        let (uncurry, [value, ..]) = self.declare_uncurry("any", &generics, generics[0]);
        b.define(uncurry, self.box_value(generics[0], value));
        let variadic = Variadic { curry, uncurry };
        self.curry_function(variadic);
        self.uncurry_function(variadic);
        *self.obj.variadic.insert(variadic)
    }

    fn feed_type(&self) -> Type {
        self.b.func_type(&[Type::UNIT], Type::OBJECT)
    }

    fn declare_curry(&self, suffix: &str, generics: &[Type], ty: Type) -> (FuncId, [Expr; 2]) {
        let params = [self.b.var("count", INT), self.b.var("next", Type::OBJECT)];
        (self.b.declare(format!("curry.{suffix}"), generics, &params, ty), params.map(Var::get))
    }

    fn declare_uncurry(&self, suffix: &str, generics: &[Type], ty: Type) -> (FuncId, [Expr; 3]) {
        let b = self.b;
        let params = [b.var("function", ty), b.var("count", INT), b.var("feed", self.feed_type())];
        (
            b.declare(format!("uncurry.{suffix}"), generics, &params, Type::OBJECT),
            params.map(Var::get),
        )
    }

    /// `at_zero` if `count` is 0, and else what `more` makes of one less.
    fn count_down(&self, count: Expr, at_zero: Expr, more: impl FnOnce(Expr) -> Expr) -> Expr {
        let b = self.b;
        let is_zero = b.compare(CompareOp::Eq, count, self.int(0));
        b.if_(is_zero, at_zero, more(b.binary(BinaryOp::Sub, count, self.int(1))))
    }

    fn curry_function(&mut self, variadic: Variadic) {
        let b = self.b;
        let generics = self.generics(2);
        let (param, result) = (generics[0], generics[1]);
        let ty = b.func_type(&[param], result);
        let (id, [count, next]) = self.declare_curry("function", &generics, ty);
        let given = b.var("given", param);
        let rest = [b.var("count", INT), b.var("feed", self.feed_type())];
        let applied =
            b.call(variadic.uncurry, &[param], &[given.get(), rest[0].get(), rest[1].get()]);
        let argument = b.func_type(&[INT, self.feed_type()], Type::OBJECT);
        let step = b.unbox(b.func_type(&[argument], Type::OBJECT), next);
        let later = b.apply(step, &[b.lambda(&rest, Type::OBJECT, applied)]);
        let finished = self.unbox_value(ty, next);
        let take =
            |left| b.lambda(&[given], result, b.call(variadic.curry, &[result], &[left, later]));
        b.define(id, self.count_down(count, finished, take));
        b.add_case(variadic.curry, ty, id);
    }

    fn uncurry_function(&mut self, variadic: Variadic) {
        let b = self.b;
        let generics = self.generics(2);
        let (param, result) = (generics[0], generics[1]);
        let ty = b.func_type(&[param], result);
        let (id, [function, count, feed]) = self.declare_uncurry("function", &generics, ty);
        let applied = b.apply(function, &[self.unbox_value(param, b.apply(feed, &[b.unit()]))]);
        let go_on = |left| b.call(variadic.uncurry, &[result], &[applied, left, feed]);
        b.define(id, self.count_down(count, b.box_(function), go_on));
        b.add_case(variadic.uncurry, ty, id);
    }
}
