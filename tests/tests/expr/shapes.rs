//! The code that each kind of tree becomes, and that it gives the right answer.

use ilx::expr::{Builder, Expr, Method, Var};
use ilx::host::{Imports, Value};
use ilx::interpret::Interpreter;
use ilx::{BinaryOp, CompareOp, Dispatch, Field, Type};

/// The text of a `main(n: i64): i64` with this body, which must give `expected` for 5.
fn listing(expected: i64, body: impl FnOnce(&Builder, Expr) -> Expr) -> String {
    let b = Builder::new();
    let n = b.var("n", Type::I64);
    b.define(b.declare("main", &[], &[n], Type::I64), body(&b, n.get()));
    let module = b.finish().unwrap_or_else(|error| panic!("{error}"));
    let result = Interpreter::new(&module, Imports::new()).unwrap().call("main", &[Value::I64(5)]);
    assert_eq!(result.unwrap(), Value::I64(expected));
    module.to_string()
}

fn add(b: &Builder, x: Expr, y: Expr) -> Expr {
    b.binary(BinaryOp::Add, x, y)
}

fn int_function(b: &Builder, name: &str) -> Var {
    b.var(name, b.func_type(&[Type::I64], Type::I64))
}

/// `fun x -> if x == 0 then base else next (x - 1)`
fn count_down(b: &Builder, base: Expr, next: Var) -> Expr {
    let x = b.var("x", Type::I64);
    let again = b.apply(next.get(), &[add(b, x.get(), b.lit(-1i64))]);
    b.lambda(&[x], Type::I64, b.if_(b.compare(CompareOp::Eq, x.get(), b.lit(0i64)), base, again))
}

/// Applies `function` to `arg` without the translation seeing which function it is.
fn apply_opaquely(b: &Builder, function: Expr, arg: Expr) -> Expr {
    b.bind("opaque", function, |function| b.apply(function, &[arg]))
}

#[test]
fn a_recursive_group_becomes_direct_functions() {
    insta::assert_snapshot!(listing(0, |b, n| {
        let (even, odd) = (int_function(b, "even"), int_function(b, "odd"));
        let group = [(even, count_down(b, n, odd)), (odd, count_down(b, b.lit(0i64), even))];
        b.let_rec(&group, b.apply(even.get(), &[n]))
    }));
}

#[test]
fn many_captures_share_an_immutable_environment() {
    insta::assert_snapshot!(listing(40, |b, n| {
        let vars = ["a", "b", "c", "d", "e", "f", "g"].map(|name| b.var(name, Type::I64));
        let sum = vars.iter().fold(n, |sum, var| add(b, sum, var.get()));
        let go = int_function(b, "go");
        let body = b.let_rec(&[(go, count_down(b, sum, go))], b.apply(go.get(), &[n]));
        vars.iter().rfold(body, |body, &var| b.let_(var, n, body))
    }));
}

#[test]
fn a_function_that_escapes_is_one_closure_that_recurses_through_self() {
    insta::assert_snapshot!(listing(10, |b, n| {
        let go = int_function(b, "go");
        let both = add(b, b.apply(go.get(), &[n]), apply_opaquely(b, go.get(), n));
        b.let_rec(&[(go, count_down(b, n, go))], both)
    }));
}

#[test]
fn a_polymorphic_function_is_generic_and_a_partial_application_is_one_closure() {
    insta::assert_snapshot!(listing(5, |b, n| {
        let (t, u) = (b.type_var("T"), b.type_var("U"));
        let (x, y) = (b.var("x", t), b.var("y", u));
        let constant = b.type_lambda(&[t, u], b.lambda(&[x, y], t, x.get()));
        b.bind("constant", constant, |constant| {
            let partial = b.apply(b.instantiate(constant, &[Type::I64, Type::STR]), &[n]);
            apply_opaquely(b, partial, b.string("ignored"))
        })
    }));
}

#[test]
fn only_a_variable_that_is_both_assigned_and_captured_has_a_cell() {
    insta::assert_snapshot!(listing(10, |b, n| {
        let [total, i, step] = ["total", "i", "step"].map(|name| b.mutable(name, Type::I64));
        let x = b.var("x", Type::I64);
        let bump = b.set(total, add(b, total.get(), b.binary(BinaryOp::Mul, x.get(), step.get())));
        let run = b.bind("bump", b.lambda(&[x], Type::UNIT, bump), |bump| {
            let body = b.seq(&[b.apply(bump, &[i.get()]), b.set(i, add(b, i.get(), step.get()))]);
            b.seq(&[b.while_(b.compare(CompareOp::Lt, i.get(), n), body), total.get()])
        });
        let starts = [(total, 0i64), (i, 0), (step, 1)];
        starts.iter().rfold(run, |body, &(var, start)| b.let_(var, b.lit(start), body))
    }));
}

#[test]
fn operands_wait_in_locals_around_a_try() {
    insta::assert_snapshot!(listing(15, |b, n| {
        let thrown = b.var("thrown", Type::OBJECT);
        let caught = b.try_(b.throw(b.box_(n)), thrown, b.unbox(Type::I64, thrown.get()));
        add(b.at("sum.ml", 3, 7), add(b, n, n), caught)
    }));
}

#[test]
fn an_expression_that_binds_can_be_used_twice() {
    listing(20, |b, n| {
        let x = b.var("x", Type::I64);
        let plus_n = b.lambda(&[x], Type::I64, add(b, x.get(), n));
        let shared = b.bind("f", plus_n, |f| b.apply(f, &[n]));
        add(b, shared, shared)
    });
}

#[test]
fn a_function_takes_any_number_of_arguments() {
    listing(18, |b, n| {
        let [x, y, z] = ["x", "y", "z"].map(|name| b.var(name, Type::I64));
        let sum = b.declare("sum", &[], &[x, y], b.func_type(&[Type::I64], Type::I64));
        b.define(sum, b.lambda(&[z], Type::I64, add(b, add(b, x.get(), y.get()), z.get())));
        let one = b.lit(1i64);
        let through_pointer = b.call_ptr(b.func_ptr(sum, &[]), &[one, one]);
        let partial = b.bind("f", b.call(sum, &[], &[n]), |f| b.apply(f, &[one, one]));
        b.call(sum, &[], &[partial, b.apply(through_pointer, &[add(b, n, b.lit(-1i64))]), n])
    });
}

#[test]
fn a_generic_function_has_cases() {
    listing(2, |b, _| {
        let t = b.type_var("T");
        let (value, array) = (b.var("value", t), b.var("array", b.array_type(t)));
        let depth = b.declare("depth", &[t], &[value], Type::I64);
        let of_array = b.declare("depth_of_array", &[t], &[array], Type::I64);
        b.add_case(depth, b.array_type(t), of_array);
        b.define(depth, b.lit(0i64));
        let inner = b.call(depth, &[t], &[b.element(array.get(), b.lit(1i64))]);
        b.define(of_array, add(b, inner, b.lit(1i64)));
        let row = b.array(Type::STR, &[b.string("a"), b.string("b")]);
        let row_type = b.array_type(Type::STR);
        b.call(depth, &[b.array_type(row_type)], &[b.array(row_type, &[row, row])])
    });
}

#[test]
fn a_generic_class_has_methods_and_subclasses() {
    listing(6, |b, n| {
        let (t, u) = (b.type_var("T"), b.type_var("U"));
        let (holder, counter) = (b.declare_type("Holder", &[t]), b.declare_type("i64", &[]));
        b.define_class(holder, None, &[Field::mutable("value", t)]);
        let base = b.named(holder, &[Type::I64]);
        b.define_class(counter, Some(base), &[Field::new("step", Type::I64)]);

        let (this, f) = (b.var("this", b.named(holder, &[t])), b.var("f", b.func_type(&[t], u)));
        let map = b.declare_method(holder, Dispatch::Virtual, "map", &[u], this, &[f], u);
        b.define(map, b.apply(f.get(), &[b.field(this.get(), 0)]));

        let object = b.construct(b.named(counter, &[]), &[b.lit(0i64), b.lit(1i64)]);
        b.bind("object", object, |object| {
            let x = b.var("x", Type::I64);
            let next = b.lambda(&[x], Type::I64, add(b, x.get(), b.field(object, 1)));
            let either = b.if_(b.lit(true), object, b.zero(base));
            b.seq(&[b.set_field(object, 0, n), b.call_method(either, "map", &[Type::I64], &[next])])
        })
    });
}

#[test]
fn a_builder_extends_a_parsed_module() {
    let text = "fn double(x: i64): i64 { ldarg x; dup; add; ret }";
    let module = ilx::parse("library.ilx", text).unwrap();
    let double = module.function_ids().next().unwrap();
    let b = Builder::from(module);
    b.define(b.declare("double", &[], &[], Type::I64), b.call(double, &[], &[b.lit(4i64)]));
    let mut interpreter = Interpreter::new(&b.finish().unwrap(), Imports::new()).unwrap();
    assert_eq!(interpreter.call("double_2", &[]).unwrap(), Value::I64(8));
}

#[test]
fn a_closure_of_a_library_is_a_function() {
    let text = "
        closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
        fn adder(n: i64): Add { ldarg n; newclo Add; ret }
        fn at_ten(f: i64 -> i64): i64 { ldarg f; ldc i64 10; tail callfunc (i64) : i64 }";
    let library = ilx::parse("library.ilx", text).unwrap().verify().unwrap();
    let [adder, at_ten] = ["adder", "at_ten"].map(|name| library.function_named(name).unwrap());
    let b = Builder::from(&library);
    let add_one = b.apply(b.func(adder), &[b.lit(1i64)]);
    let body = b.apply(add_one, &[b.call(at_ten, &[], &[add_one])]);
    b.define(b.declare("main", &[], &[], Type::I64), body);
    let mut interpreter = Interpreter::new(&b.finish().unwrap(), Imports::new()).unwrap();
    assert_eq!(interpreter.call("main", &[]).unwrap(), Value::I64(12));
}

#[test]
fn an_override_calls_the_method_of_its_base() {
    listing(16, |b, n| {
        let class = b.declare_type("Counter", &[]);
        b.define_class(class, None, &[Field::new("start", Type::I64)]);
        let [own, this] = ["own", "this"].map(|name| b.var(name, b.named(class, &[])));
        let next = b.declare_method(class, Dispatch::Virtual, "next", &[], own, &[], Type::I64);
        b.define(next, add(b, b.field(own.get(), 0), b.lit(1i64)));
        let more = add(b, b.call_base_method(this.get(), "next", &[], &[]), b.lit(10i64));
        let object = b.object(this, &[n], &[Method::new("next", &[], &[], more)], None);
        b.call_method(object, "next", &[], &[])
    });
}
