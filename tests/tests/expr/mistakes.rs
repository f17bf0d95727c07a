//! A wrong tree gives an error at the user's position.

use ilx::expr::{Arm, Builder, Expr, Method};
use ilx::{BinaryOp, Case, Dispatch, Field, Type};

/// The mistakes in a `main(): i64`, declared at line 1, whose body is made at line 2.
fn mistakes(body: impl FnOnce(&Builder) -> Expr) -> String {
    let b = Builder::new();
    let main = b.at("t.ml", 1, 1).declare("main", &[], &[], Type::I64);
    b.define(main, body(b.at("t.ml", 2, 5)));
    b.finish().map(drop).unwrap_err().to_string()
}

fn one(b: &Builder) -> Expr {
    b.lit(1i64)
}

#[test]
fn each_mistake_is_reported_once_in_its_place() {
    let found = mistakes(|b| {
        let sum = b.binary(BinaryOp::Add, one(b), b.lit(true));
        let call = b.at("other.ml", 7, 9).apply(one(b), &[one(b)]);
        b.field(b.binary(BinaryOp::Mul, sum, call), 3)
    });
    insta::assert_snapshot!(found, @r"
    t.ml:2:5: expected `i64` for operand 2 of add, found `bool`
    other.ml:7:9: expected a function to take argument 1, found `i64`
    ");
}

#[test]
fn ill_typed_trees_are_refused() {
    let option = |b: &Builder| {
        let id = b.declare_type("Option", &[]);
        let some = Case::new("Some", vec![Field::new("value", Type::I64)]);
        b.define_union(id, &[Case::new("None", vec![]), some]);
        b.variant(b.named(id, &[]), 0, &[])
    };
    let found = [
        mistakes(|b| b.string("text")),
        mistakes(|b| b.if_(one(b), one(b), one(b))),
        mistakes(|b| b.if_(b.lit(true), one(b), b.unit())),
        mistakes(|b| b.set(b.var("x", Type::I64), one(b))),
        mistakes(|b| {
            let x = b.var("x", Type::I64);
            b.let_rec(&[(x, b.binary(BinaryOp::Add, x.get(), one(b)))], one(b))
        }),
        mistakes(|b| b.lambda(&[], Type::I64, one(b))),
        mistakes(|b| b.type_lambda(&[b.type_var("T")], b.trap())),
        mistakes(|b| b.type_lambda(&[Type::I64], one(b))),
        mistakes(|b| b.instantiate(one(b), &[Type::I64])),
        mistakes(|b| b.switch(b.lit(1u8), &[(256, one(b))], one(b))),
        mistakes(|b| b.switch(one(b), &[(3, one(b)), (3, one(b))], one(b))),
        mistakes(|b| b.case(option(b), &[Arm::new(0, &[], one(b))], None)),
        mistakes(|b| b.case(option(b), &[Arm::new(2, &[], one(b))], Some(one(b)))),
        mistakes(|b| b.case(option(b), &[Arm::new(1, &[b.var("x", Type::STR)], one(b))], None)),
        mistakes(|b| b.jump(b.target("out", &[]), &[one(b)])),
        mistakes(|b| b.throw(one(b))),
        mistakes(|b| b.set_element(b.string(""), one(b), b.lit(0u8))),
        mistakes(|b| b.set_field(b.tuple(&[one(b)]), 0, one(b))),
        mistakes(|b| b.call(b.import("f", &[], Type::I64), &[Type::I64], &[])),
        mistakes(|b| b.call_method(one(b), "size", &[], &[])),
    ];
    insta::assert_snapshot!(found.join("\n"));
}

#[test]
fn scopes_are_checked() {
    let found = [
        mistakes(|b| b.binary(BinaryOp::Add, b.var("x", Type::I64).get(), one(b))),
        mistakes(|b| b.seq(&[b.zero(b.type_var("T")), one(b)])),
        mistakes(|b| b.jump(b.target("out", &[]), &[])),
        mistakes(|b| {
            let x = b.var("x", Type::I64);
            b.let_(x, one(b), b.let_(x, one(b), x.get()))
        }),
        mistakes(|b| {
            let out = b.target("out", &[]);
            let leave = b.lambda(&[b.var("x", Type::I64)], Type::I64, b.jump(out, &[]));
            b.block(out, one(b), b.apply(leave, &[one(b)]))
        }),
    ];
    insta::assert_snapshot!(found.join("\n"), @r"
    t.ml:2:5: the variable `x` is not in scope
    t.ml:2:5: the type variable `T` is not in scope
    t.ml:2:5: the target `out` is not in scope
    t.ml:2:5: the variable `x` is bound inside its own scope
    t.ml:2:5: the target `out` is in another function
    ");
}

#[test]
fn declarations_are_checked() {
    let declaring = |declare: fn(&Builder)| {
        mistakes(|b| {
            declare(b);
            one(b)
        })
    };
    let found = [
        declaring(|b| _ = b.declare("f", &[], &[], Type::UNIT)),
        declaring(|b| _ = b.declare_type("Shape", &[])),
        declaring(|b| _ = b.declare_static("s", b.type_var("T"))),
        declaring(|b| _ = (b.import("f", &[], Type::I64), b.import("f", &[], Type::STR))),
        declaring(|b| _ = b.import("ilx.main", &[], Type::I64)),
        declaring(|b| {
            let id = b.declare_type("Loop", &[]);
            b.define_class(id, Some(b.named(id, &[])), &[]);
        }),
        declaring(|b| {
            let id = b.declare_type("Endless", &[]);
            b.define_struct(id, &[Field::new("again", b.named(id, &[]))]);
        }),
        mistakes(|b| {
            let id = b.declare_type("Shape", &[]);
            b.define_abstract_class(id, None, &[]);
            let this = b.var("this", b.named(id, &[]));
            b.declare_method(id, Dispatch::Abstract, "area", &[], this, &[], Type::F64);
            b.object(this, &[], &[Method::new("area", &[], &[], one(b))], None)
        }),
    ];
    insta::assert_snapshot!(found.join("\n"));
}

#[test]
fn sharing_that_would_explode_is_refused() {
    let found = mistakes(|b| (0..100).fold(one(b), |x, _| b.binary(BinaryOp::Add, x, x)));
    assert!(found.starts_with("t.ml:1:1: more than 20000000 expressions"), "{found}");
}

#[test]
fn an_abstract_method_has_no_body_to_call() {
    let found = mistakes(|b| {
        let id = b.declare_type("Shape", &[]);
        b.define_abstract_class(id, None, &[]);
        let this = b.var("this", b.named(id, &[]));
        b.declare_method(id, Dispatch::Abstract, "sides", &[], this, &[], Type::I64);
        b.call_base_method(b.zero(b.named(id, &[])), "sides", &[], &[])
    });
    assert_eq!(found, "t.ml:2:5: `sides` is abstract in `Shape`");
}

#[test]
fn a_missing_import_is_blamed_on_the_users_file() {
    let b = Builder::new();
    b.at("t.ml", 3, 1).import("clock", &[], Type::I64);
    let error = ilx::host::Imports::new().check(&b.finish().unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "t.ml:3:1: the host has no import named `clock`");
}

#[test]
fn a_type_with_too_many_arguments_is_one_mistake() {
    let found = mistakes(|b| {
        let id = b.declare_type("Metres", &[]);
        b.define_struct(id, &[Field::new("value", Type::I64)]);
        b.field(b.construct(b.named(id, &[Type::I64]), &[one(b)]), 0)
    });
    assert_eq!(found, "t.ml:2:5: wrong number of type arguments for Metres: expected 0, found 1");
}

#[test]
fn a_library_is_not_blamed_for_a_later_file_at_the_same_place() {
    let found = mistakes(|b| {
        b.at("library.ml", 4, 1).declare_static("ready", Type::BOOL);
        let id = b.at("t.ml", 4, 1).declare_type("Point", &[]);
        b.define_struct(id, &[Field::new("x", Type::I64), Field::new("x", Type::I64)]);
        one(b)
    });
    assert_eq!(found, "t.ml:4:1: the field or method `x` is declared twice");
}

#[test]
fn each_error_names_its_own_file_among_several_at_the_same_place() {
    let found = mistakes(|b| {
        let id = b.at("first.ml", 4, 1).declare_type("Point", &[]);
        b.define_struct(id, &[Field::new("x", Type::I64), Field::new("x", Type::I64)]);
        b.at("second.ml", 4, 1).declare_static("ready", Type::BOOL);
        one(b)
    });
    assert_eq!(found, "first.ml:4:1: the field or method `x` is declared twice");

    let b = Builder::new();
    b.at("first.ml", 3, 1).import("clock", &[], Type::I64);
    b.at("second.ml", 3, 1).declare_static("ready", Type::BOOL);
    let erased = ilx_erase::erase(&b.finish().unwrap());
    let error = ilx::host::Imports::new().check(&erased).unwrap_err();
    assert_eq!(error.to_string(), "first.ml:3:1: the host has no import named `clock`");
}
