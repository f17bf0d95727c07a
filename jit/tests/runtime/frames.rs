//! Deep stacks, large frames, and calls with many operands.

use ilx::host::TrapKind;
use ilx_jit::Options;

use crate::{Runner, check, repeat, triangle};

#[test]
fn throws_and_returns_pass_through_scanned_frames() {
    // Each frame holds a list. The innermost throws; every 37th catches, allocates and goes down
    // again, where the frames that the collector had marked used to be.
    let source = "
        fn dive(n: i64, throws: bool): i64 {
          local mine: List
          ldc i64 2; call upto; stloc mine
          ldarg n; ldc i64 0; cgt; brtrue deeper
          ldc i64 30; call churn; pop
          ldarg throws; brfalse bottom
          ldloc mine; box List; throw
        bottom:
          ldc i64 0; ret
        deeper:
          ldarg n; ldc i64 37; rem; ldc i64 0; ceq; brtrue guarded
          ldarg n; ldc i64 1; sub; ldarg throws; call dive; ldloc mine; call sum; add; ret
        guarded:
          try caught {
            ldarg n; ldc i64 1; sub; ldarg throws; call dive; ldloc mine; call sum; add; ret
          }
        caught:
          unbox List; stloc mine
          ldarg n; ldc i64 1; sub; ldc bool false; call dive; ldloc mine; call sum; add; ret
        }
        fn main(): unit { ldc i64 700; ldc bool true; call dive; tail call print_i64 }";
    check(source, &[700 * triangle(2)]);
}

#[test]
fn hundreds_of_references_live_at_once() {
    let locals = repeat(300, |i| format!("local list{i}: List\n"));
    let make =
        repeat(300, |i| format!("ldloc round; ldloc list{i}; newdata List::Cons; stloc list{i}\n"));
    let sums = repeat(300, |i| format!("ldloc list{i}; call sum; add\n"));
    let source = format!(
        "fn main(): unit {{
           local round: i64
           {locals}
         again:
           ldloc round; ldc i64 1; add; stloc round
           {make}
           ldc i64 20; call churn; pop
           ldloc round; ldc i64 3; clt; brtrue again
           ldc i64 0; {sums} tail call print_i64
         }}"
    );
    check(&source, &[300 * triangle(3)]);
}

#[test]
fn many_arguments_survive_collections_and_tail_calls() {
    let params = repeat(20, |i| format!("list{i}: List, x{i}: f64, "));
    let rotated = repeat(19, |i| format!("ldarg list{0}; ldarg x{0}\n", i + 1));
    let sums = repeat(20, |i| format!("ldarg list{i}; call sum; add; ldarg x{i}; conv i64; add\n"));
    let first = repeat(20, |_| "ldzero List; ldc f64 2\n".into());
    let source = format!(
        "fn spin(n: i64, {params}): i64 {{
           ldarg n; ldc i64 0; cgt; brtrue again
           ldc i64 0; {sums} ret
         again:
           ldarg n; ldc i64 1; sub; {rotated}
           ldarg n; ldarg list0; newdata List::Cons; ldarg x0
           ldftn spin; tail calli fnptr(i64, {types}): i64
         }}
         fn main(): unit {{ ldc i64 100; {first} call spin; tail call print_i64 }}",
        types = "List, f64, ".repeat(20),
    );
    check(&source, &[triangle(100) + 40]);
}

#[test]
fn casts_see_through_deep_and_branching_hierarchies() {
    let classes = repeat(40, |i| {
        format!("class Main{0} extends Main{i} {{}}\nclass Side{0} extends Main{i} {{}}\n", i + 1)
    });
    let tests = repeat(40, |i| {
        format!(
            "ldarg o; isinst Main{0}; conv i64; add; ldarg o; isinst Side{0}; conv i64; add\n",
            i + 1
        )
    });
    let objects = ["Main3", "Side6", "Main6", "Side7", "Main40", "Side40", "Side20"];
    let calls = repeat(objects.len(), |i| format!("newobj {}; call count; pop\n", objects[i]));
    let source = format!(
        "class Main0 {{}}
         {classes}
         fn count(o: object): unit {{ ldc i64 0; {tests} tail call print_i64 }}
         fn main(): unit {{ {calls} ldunit; ret }}"
    );
    check(&source, &[3, 6, 6, 7, 40, 40, 20]);
}

#[test]
fn an_instance_recovers_from_a_stack_overflow() {
    let source = "
        static overflowed: bool
        fn depth(n: i64): List {
          ldarg n; ldc i64 0; ceq; brfalse deeper
          ldzero List; ret
        deeper:
          ldc i64 1; call upto; ldarg n; ldc i64 1; sub; call depth; call sum
          ldarg n; add; starg n; call sum; ldarg n; mul; ldzero List; newdata List::Cons; ret
        }
        fn main(): unit {
          ldsfld overflowed; dup; not; stsfld overflowed; brtrue shallow
          ldc i64 -1; call depth; call sum; tail call print_i64
        shallow:
          ldc i64 2000; call depth; call sum; tail call print_i64
        }";
    let mut runner =
        Runner::new(source, &Options::default().stack_limit(1 << 20).nursery_size(4096));
    for _ in 0..3 {
        assert_eq!(runner.run(), Err(TrapKind::StackOverflow));
        assert_eq!(runner.run(), Ok(vec![triangle(2000)]));
    }
}

#[test]
fn compiling_on_first_use_works_at_the_stack_limit() {
    // Each level is a new instance, and takes stack until the limit stops one that was just made.
    let source = "
        class Nest<T> [inner: T] {}
        fn descend<T>(x: T, pad: i64): i64 {
          ldarg pad; ldc i64 0; ceq; brtrue nest
          ldarg x; ldarg pad; ldc i64 1; sub; call descend<T>; ldarg pad; rem; ret
        nest:
          ldarg x; newobj Nest<T>; ldc i64 40; call descend<Nest<T>>; ldc i64 7; rem; ret
        }
        fn main(): unit { ldc i64 0; ldc i64 0; call descend<i64>; tail call print_i64 }";
    let mut runner =
        Runner::new(source, &Options::default().optimise(false).stack_limit(128 << 10));
    for _ in 0..2 {
        assert_eq!(runner.run(), Err(TrapKind::StackOverflow));
    }
    assert!(!runner.stats().lazy_compile_time.is_zero());
}
