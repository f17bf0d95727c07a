//! A function is equal to itself however it is reached, and to nothing else if it has identity.

use ilx::expr::{Builder, Expr, Var};
use ilx::host::{Imports, Value};
use ilx::interpret::Interpreter;
use ilx::{BinaryOp, Field, Type};
use ilx_jit::{Instance, Options, Program};

use crate::{print, prints, same};

fn function(b: &Builder, name: &str) -> Var {
    b.var(name, b.func_type(&[Type::I64], Type::OBJECT))
}

/// `fun x -> print (x + n); result`
fn giving(b: &Builder, n: Expr, result: Expr) -> Expr {
    let x = b.var("x", Type::I64);
    let sum = b.binary(BinaryOp::Add, x.get(), n);
    b.lambda(&[x], Type::OBJECT, b.seq(&[print(b, &[sum]), result]))
}

fn call(b: &Builder, function: Expr) -> Expr {
    b.apply(function, &[b.lit(1i64)])
}

#[test]
fn a_top_level_function_is_one_value_at_each_type() {
    prints(&[1, 1], |b, _| {
        let t = b.type_var("T");
        let x = b.var("x", t);
        let id = b.declare("id", &[t], &[x], t);
        b.define(id, x.get());
        let at_str = b.call(id, &[Type::STR], &[]);
        print(b, &[same(b, b.func(id), b.func(id)), same(b, at_str, at_str)])
    });
}

#[test]
fn each_member_of_a_group_is_the_value_that_its_siblings_see() {
    prints(&[6, 1, 6, 1, 6, 1, 0], |b, n| {
        let [f, g, h] = ["f", "g", "h"].map(|name| function(b, name));
        let group =
            [(f, giving(b, n, g.get())), (g, giving(b, n, f.get())), (h, giving(b, n, g.get()))];
        let is = |caller: Var, expected: Var| {
            let opaque =
                b.element(b.array(b.type_of(f.get()).unwrap(), &[caller.get()]), b.lit(0i64));
            same(b, call(b, if caller == h { h.get() } else { opaque }), expected.get())
        };
        b.let_rec(&group, print(b, &[is(f, g), is(g, f), is(h, g), same(b, f.get(), g.get())]))
    });
}

#[test]
fn a_polymorphic_function_that_captures_is_itself() {
    prints(&[1, 5], |b, n| {
        let t = b.type_var("T");
        let constant = b.type_lambda(&[t], b.lambda(&[b.var("x", t)], Type::I64, n));
        b.bind("constant", constant, |constant| {
            let opaque = b.unbox(b.type_of(constant).unwrap(), b.box_(constant));
            let result = b.apply(b.instantiate(opaque, &[Type::UNIT]), &[b.unit()]);
            print(b, &[same(b, constant, constant), result])
        })
    });
}

#[test]
fn a_polymorphic_function_that_captures_is_one_value_at_each_type() {
    prints(&[1, 1, 0, 5], |b, n| {
        let t = b.type_var("T");
        let constant = b.type_lambda(&[t], b.lambda(&[b.var("x", t)], Type::I64, n));
        b.bind("constant", constant, |constant| {
            let at = |ty| b.instantiate(constant, &[ty]);
            let later = b.lambda(&[b.var("_", Type::UNIT)], Type::OBJECT, at(Type::STR));
            let seen = [
                same(b, at(Type::STR), at(Type::STR)),
                same(b, at(Type::STR), b.apply(later, &[b.unit()])),
                same(b, at(Type::STR), at(Type::UNIT)),
                b.apply(at(Type::F64), &[b.lit(1.0)]),
            ];
            print(b, &seen)
        })
    });
}

#[test]
fn with_identity_each_evaluation_differs_unless_it_holds_nothing() {
    prints(&[0, 0, 1], |b, _| {
        let make = |name, value| {
            let id = b.declare(name, &[], &[], b.type_of(value).unwrap());
            b.define(id, value);
            same(b, b.call(id, &[], &[]), b.call(id, &[], &[]))
        };
        let null = b.zero(Type::OBJECT);
        let captures = b.bind("k", b.lit(1i64), |k| b.with_identity(giving(b, k, null)));
        let pair =
            b.declare("pair", &[], &[b.var("x", Type::I64), b.var("y", Type::I64)], Type::UNIT);
        b.define(pair, b.unit());
        let partial = b.with_identity(b.call(pair, &[], &[b.lit(1i64)]));
        let closed = b.with_identity(giving(b, b.lit(1i64), null));
        print(b, &[make("captures", captures), make("partial", partial), make("closed", closed)])
    });
}

#[test]
fn what_the_host_copies_in_is_a_new_value() {
    let b = Builder::new();
    let id = b.declare_type("Point", &[]);
    b.define_struct(id, &[Field::new("x", Type::I64)]);
    b.give_identity(id);
    let [p, q] = ["p", "q"].map(|name| b.var(name, b.named(id, &[])));
    let result = b.tuple(&[same(&b, p.get(), p.get()), same(&b, p.get(), q.get()), q.get()]);
    b.define(b.declare("test", &[], &[p, q], b.type_of(result).unwrap()), result);
    let module = b.finish().unwrap();

    let point = Value::Struct(vec![Value::I64(3)]);
    let args = [point.clone(), point.clone()];
    let expected = Value::Struct(vec![true.into(), false.into(), point]);
    let mut interpreter = Interpreter::new(&module, Imports::new()).unwrap();
    assert_eq!(interpreter.call("test", &args).unwrap(), expected);
    let program = Program::compile(&module, &Options::default()).unwrap();
    let mut instance = Instance::new(&program, Imports::new()).unwrap();
    assert_eq!(instance.call("test", &args).unwrap(), expected);
}
