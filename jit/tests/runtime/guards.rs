//! A guarded call catches the exhaustion of a small stack or heap, again and again.

use ilx::host::TrapKind;
use ilx_jit::Options;

use crate::{Runner, triangle};

/// Twenty times: guards `work`, prints which object was thrown, and sums a list made beforehand.
const REPEAT: &str = "
class Code [n: i64] {}
fn main(): unit {
  local round: i64
  local kept: List
again:
  ldc i64 100; call upto; stloc kept
  try caught { ldloc round; ldc i64 1; newobj Code; ldc i64 2; newobj Code; callguard work; trap }
caught:
  castclass Code; ldfld Code::n; call print_i64; pop
  ldc i64 500; call churn; pop
  ldloc kept; call sum; call print_i64; pop
  ldloc round; ldc i64 1; add; dup; stloc round; ldc i64 20; clt; brtrue again
  ldunit; ret
}";

#[track_caller]
fn each_round_throws(code: i64, work: &str) {
    for optimise in [false, true] {
        let options = Options::default().optimise(optimise).nursery_size(4 << 10);
        let options = options.stack_limit(256 << 10).heap_limit(1 << 20);
        let printed = Runner::new(&format!("{work}{REPEAT}"), &options).run();
        assert_eq!(printed, Ok([code, triangle(100)].repeat(20)), "{options:?}");
    }
}

/// Each frame holds a young list, so collections mark the frames that the guard then drops.
#[test]
fn a_recursion_that_allocates_overflows() {
    each_round_throws(
        1,
        "fn work(n: i64): i64 {
           ldc i64 1; call upto; ldarg n; call work; starg n; call sum; ldarg n; div; ret
         }",
    );
}

#[test]
fn a_recursion_that_became_a_loop_overflows() {
    for work in [
        "fn work(n: i64): i64 { ldarg n; dup; ldc i64 1; add; call work; add; ret }",
        "fn work(n: i64): List { ldarg n; dup; ldc i64 1; add; call work; newdata List::Cons; ret }",
    ] {
        each_round_throws(1, work);
    }
}

#[test]
fn a_loop_without_calls_fills_the_heap() {
    each_round_throws(
        2,
        "fn work(n: i64): List {
           local list: List
         more:
           ldarg n; ldloc list; newdata List::Cons; stloc list
           ldarg n; ldc i64 1; add; dup; starg n; ldc i64 0; cgt; brtrue more
           ldloc list; ret
         }",
    );
}

#[test]
fn strings_fill_the_heap() {
    each_round_throws(
        2,
        "union Texts { End, More [text: str, rest: Texts] }
         fn work(n: i64): Texts {
           local texts: Texts
         more:
           ldc i64 9000; ldc u8 0; newarr u8; ldc i64 0; ldc i64 9000; newstr
           ldloc texts; newdata Texts::More; stloc texts
           ldarg n; ldc i64 1; add; dup; starg n; ldc i64 0; cgt; brtrue more
           ldloc texts; ret
         }",
    );
}

#[test]
fn a_handler_gets_no_more_than_the_limit() {
    let source = "
      class Code {}
      static all: List
      fn grow(): unit { ldc i64 1; ldsfld all; newdata List::Cons; stsfld all; tail call grow }
      fn main(): unit {
        try caught { newobj Code; dup; callguard grow; ret }
      caught:
        pop; ldc i64 1; call print_i64; pop
        tail call grow
      }";
    let mut runner = Runner::new(source, &Options::default().heap_limit(1 << 20));
    assert_eq!(runner.run(), Err(TrapKind::OutOfMemory));
    assert!(runner.stats().bytes_allocated < 2 << 20);
}
