//! Guards against the exhaustion of the heap.

use ilx::expr::{Builder, Expr};
use ilx::{BinaryOp, Type};

use crate::{print, prints};

/// Gives 1 for a stack overflow and 2 for running out of memory, or else the value of `guarded`.
fn catching(b: &Builder, guarded: Expr) -> Expr {
    let thrown = b.var("thrown", Type::OBJECT);
    b.try_(guarded, thrown, b.unbox(Type::I64, thrown.get()))
}

fn guard(b: &Builder, body: Expr) -> Expr {
    b.guard(body, b.box_(b.lit(1i64)), b.box_(b.lit(2i64)))
}

fn huge(b: &Builder) -> Expr {
    b.length(b.new_array(Type::I64, b.lit(1i64 << 50), b.lit(0i64)))
}

#[test]
fn a_guard_sees_and_assigns_variables_and_is_an_operand() {
    prints(&[10, 7, 5, 9], |b, n| {
        let progress = b.mutable("progress", Type::I64);
        let fails = guard(b, b.seq(&[b.set(progress, n), huge(b)]));
        let seen = [
            catching(b, b.binary(BinaryOp::Add, n, guard(b, n))),
            b.binary(BinaryOp::Add, n, catching(b, fails)),
            progress.get(),
            catching(b, guard(b, b.throw(b.box_(b.lit(9i64))))),
        ];
        b.let_(progress, b.lit(0i64), print(b, &seen))
    });
}

#[test]
fn a_guard_outside_any_try_throws_to_the_caller() {
    prints(&[2], |b, _| {
        let t = b.type_var("T");
        let x = b.var("x", t);
        let inner = b.declare("inner", &[t], &[x], t);
        b.define(inner, guard(b, b.seq(&[huge(b), x.get()])));
        print(b, &[catching(b, b.call(inner, &[Type::I64], &[b.lit(0i64)]))])
    });
}
