//! The machine code of arithmetic that branches on overflow.

use ilx_jit::{Options, Program, Stage};

/// The patch matches what Cranelift emits, so a new Cranelift could quietly leave it nothing to do.
#[test]
fn an_addition_is_followed_by_a_jump_on_overflow() {
    let text = "fn sum(n: i64, step: i64): i64 {
          ldc i64 0
        next:
          ldarg step; add.ovf large
          ldarg n; ldc i64 1; sub.ovf wrapped; dup; starg n; ldc i64 0; cgt; brtrue next
          ret
        wrapped: pop
        large: ldc i64 -1; ret
        }";
    let module = ilx::parse("sum.ilx", text).unwrap().verify().unwrap();
    let code = Program::listing(&module, &Options::default(), Stage::Asm).unwrap();
    assert!(code.contains("; 2 of `setcc; testb; jnz` become `jcc; nop`"), "{code}");
}
