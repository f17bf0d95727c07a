//! Members by name, the names of classes and imports, and the kinds of mistakes.

use ilx::expr::{Arm, Builder, Expr, Method};
use ilx::{Case, Dispatch, ErrorKind, Field, Type};

use crate::{print, prints};

fn mutable(name: &str) -> Field {
    let mut field = Field::new(name, Type::I64);
    field.mutable = true;
    field
}

/// `Point`, whose base has the field `x`.
fn point(b: &Builder) -> Expr {
    let (base, point) = (b.declare_type("Base", &[]), b.declare_type("Point", &[]));
    b.define_class(base, None, &[Field::new("x", Type::I64)]);
    b.define_class(point, Some(b.named(base, &[])), &[Field::new("y", Type::I64), mutable("z")]);
    b.construct(b.named(point, &[]), &[1i64, 2, 3].map(|number| b.lit(number)))
}

fn rectangle(b: &Builder) -> Expr {
    let shape = b.declare_type("Shape", &[]);
    let sides = vec![Field::new("width", Type::I64), mutable("height")];
    b.define_union(shape, &[Case::new("Dot", Vec::new()), Case::new("Rectangle", sides)]);
    b.give_identity(shape);
    b.variant(b.named(shape, &[]), "Rectangle", &[b.lit(3i64), b.lit(4i64)])
}

#[test]
fn fields_by_name() {
    prints(&[1, 2, 5, 5], |b, n| {
        b.bind("p", point(b), |p| {
            let seen =
                [b.field(p, "x"), b.field(p, String::from("y")), b.field(p, "z"), b.field(p, 2)];
            b.seq(&[b.set_field(p, "z", n), print(b, &seen)])
        })
    });
}

#[test]
fn cases_by_name() {
    prints(&[0, 3, 5, 8], |b, n| {
        b.bind("r", rectangle(b), |r| {
            let arms = [Arm::new("Rectangle", &[], b.lit(8i64)), Arm::new(0, &[], n)];
            let seen = [
                b.is_case(r, "Dot"),
                b.case_field(r, "Rectangle", "width"),
                b.case_field(r, 1, "height"),
                b.case(r, &arms, None),
            ];
            b.seq(&[b.set_case_field(r, "Rectangle", "height", n), print(b, &seen)])
        })
    });
}

#[test]
fn an_object_expression_takes_the_name_that_it_is_given() {
    let module = prints(&[5, 5], |b, n| {
        let id = b.declare_type("Counter", &[]);
        b.define_abstract_class(id, None, &[]);
        let this = b.var("this", b.named(id, &[]));
        b.declare_method(id, Dispatch::Abstract, "count", &[], this, &[], Type::I64);
        let count = |_| {
            let object = b.object(this, &[], &[Method::new("count", &[], &[], n)], None);
            b.call_method(b.with_name(object, "Fixed"), "count", &[], &[])
        };
        print(b, &[(); 2].map(count))
    });
    assert!(module.type_named("Fixed").and(module.type_named("Fixed_2")).is_some(), "{module}");
}

#[test]
fn an_import_takes_its_name_from_an_earlier_function() {
    let module = prints(&[7], |b, _| {
        let own = b.declare("print_i64", &[], &[], Type::I64);
        b.define(own, b.lit(7i64));
        print(b, &[b.call(own, &[], &[])])
    });
    assert!(module.function_named("print_i64_2").is_some());
}

#[test]
fn mistakes_have_kinds() {
    let check = |kind, message: &str, body: fn(&Builder) -> Expr| {
        let b = Builder::new();
        b.define(b.declare("main", &[], &[], Type::UNIT), b.seq(&[body(&b), b.unit()]));
        let error = ilx::Error::from(b.finish().unwrap_err());
        assert_eq!((error.kind(), &*error.message()), (kind, message));
    };
    check(ErrorKind::UnknownName, "`Point` has no field `w`", |b| b.field(point(b), "w"));
    check(ErrorKind::UnknownName, "`Shape` has no case `Line`", |b| {
        b.is_case(rectangle(b), "Line")
    });
    check(ErrorKind::UnknownName, "`Dot` has no field `width`", |b| {
        b.case_field(rectangle(b), "Dot", "width")
    });
    check(ErrorKind::UnknownName, "the variable `x` is not in scope", |b| {
        b.var("x", Type::I64).get()
    });
    check(ErrorKind::Type, "expected a union, found `Point`", |b| b.is_case(point(b), "Dot"));
    check(ErrorKind::Immutable, "the field `x` is not mutable", |b| {
        b.set_field(point(b), "x", b.lit(0i64))
    });
    check(ErrorKind::ControlFlow, "`Dot` has two arms", |b| {
        let arms = [Arm::new("Dot", &[], b.unit()), Arm::new(0, &[], b.unit())];
        b.case(rectangle(b), &arms, None)
    });
    check(ErrorKind::Other, "mine", |b| b.mistake("mine"));
}
