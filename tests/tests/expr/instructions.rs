//! Instructions that branch or have several operands, as expressions.

use ilx::{BinaryOp, CheckedOp};

use crate::{print, prints};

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
