//! Instructions that branch or have several operands, as expressions.

use ilx::expr::{Expr, Var};
use ilx::{BinaryOp, CheckedOp, Type};

use crate::{print, prints, same};

#[test]
fn an_overflow_gives_a_value_or_jumps_while_operands_wait() {
    prints(&[15, 4, 9], |b, n| {
        let large = b.lit(i64::MAX);
        let out = b.target("out", &[]);
        let leaves = b.checked(CheckedOp::Mul, n, large, b.jump(out, &[]));
        let seen = [
            b.binary(BinaryOp::Add, n, b.checked(CheckedOp::Add, n, n, b.trap())),
            b.binary(BinaryOp::Add, n, b.checked(CheckedOp::Add, n, large, b.lit(-1i64))),
            b.block(out, b.lit(9i64), b.binary(BinaryOp::Add, n, leaves)),
        ];
        print(b, &seen)
    });
}

#[test]
fn ranges_of_arrays_and_strings() {
    prints(&[97, 7, 99, 6, -1], |b, n| {
        let int = |number: i64| b.lit(number);
        let text = b.concat(b.string("ab"), b.slice(b.string("xxxxxcd"), n, int(2)));
        b.bind("bytes", b.new_bytes(b.string("------"), int(0), int(6)), |bytes| {
            let seen = [0, 1, 2].map(|index| b.element(bytes, int(index)));
            b.seq(&[
                b.copy_elements(bytes, int(0), text, int(0), int(4)),
                b.fill_elements(bytes, int(1), int(1), b.lit(7u8)),
                print(b, &seen),
                print(b, &[b.length(bytes), b.compare_strings(text, b.string("b"))]),
            ])
        })
    });
}

#[test]
fn a_weak_reference_gives_its_parts_or_else_a_default() {
    prints(&[5, 1, 1, -1], |b, n| {
        let array = b.array_type(Type::I64);
        let ty = b.weak_type(array, Type::I64);
        let held = b.declare_static("held", array);
        let key = b.load_static(held);
        let weak =
            b.seq(&[b.store_static(held, b.new_array(Type::I64, n, n)), b.new_weak(ty, key, n)]);
        b.bind("weak", weak, |weak| {
            let value = b.weak_value(weak, b.lit(-1i64));
            let found = b.weak_key(weak, b.trap());
            let hashes = [found, key].map(|it| b.identity_hash(it));
            b.seq(&[
                b.collect(),
                print(b, &[value, same(b, found, key), same(b, hashes[0], hashes[1])]),
                b.keep_alive(key),
                b.store_static(held, b.zero(array)),
                b.collect(),
                print(b, &[value]),
            ])
        })
    });
}

#[test]
fn a_rethrow_names_its_handler_unless_that_is_in_another_function() {
    let module = prints(&[5, 5], |b, n| {
        let caught = |pass_on: &dyn Fn(Var) -> Expr| {
            let [inner, outer] = ["inner", "outer"].map(|name| b.var(name, Type::OBJECT));
            let passed = b.try_(b.throw(b.box_(n)), inner, pass_on(inner));
            b.try_(passed, outer, b.unbox(Type::I64, outer.get()))
        };
        let later = |thrown| {
            let lambda = b.lambda(&[b.var("u", Type::UNIT)], Type::I64, b.rethrow(thrown));
            b.apply(lambda, &[b.unit()])
        };
        print(b, &[caught(&|thrown| b.rethrow(thrown)), caught(&later)])
    });
    assert_eq!(module.to_string().matches("rethrow").count(), 1);
}
