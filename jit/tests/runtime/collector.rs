//! Large objects, the barrier, promotion, and the heap's limit.

use ilx::host::TrapKind;
use ilx_jit::Options;

use crate::{Runner, check, repeat, triangle};

#[test]
fn an_array_larger_than_the_nursery_keeps_its_young_elements() {
    let source = "
        struct Entry [key: i64, list: List]
        fn main(): unit {
          local all: array<Entry>
          local i: i64
          ldc i64 300; ldc i64 7; ldc i64 3; call upto; newobj Entry; newarr Entry; stloc all
        fill:
          ldloc all; ldloc i; ldloc i; ldc i64 4; call upto; newobj Entry; stelem
          ldloc i; ldc i64 2; add; dup; stloc i; ldc i64 300; clt; brtrue fill
          ldc i64 100; call churn; pop
          ldc i64 0
        total:
          ldloc i; ldc i64 1; sub; stloc i
          ldloc all; ldloc i; ldelem; ldfld Entry::list; call sum; add
          ldloc i; ldc i64 0; cgt; brtrue total
          tail call print_i64
        }";
    check(source, &[150 * triangle(3) + 150 * triangle(4)]);
}

#[test]
fn arrays_of_narrow_elements_are_filled_whole() {
    for (ty, value) in [("i8", -3), ("u16", 65_000), ("i32", -70_000), ("i64", -1 << 40)] {
        let source = format!(
            "static length: i64
             fn main(): unit {{
               local a: array<{ty}>
               ldsfld length; ldc i64 11; add; dup; stsfld length; ldc {ty} {value}; newarr {ty}; stloc a
               ldc i64 20; call churn; pop
               ldloc a; ldc i64 5; ldelem; conv i64; call print_i64; pop
               ldloc a; ldc i64 10; ldelem; conv i64; tail call print_i64
             }}"
        );
        check(&source, &[value, value]);
    }
}

#[test]
fn an_object_of_many_slots_is_traced() {
    let fields = repeat(100, |i| format!("n{i}: i64, list{i}: List, "));
    let values = repeat(100, |i| format!("ldc i64 {i}; ldc i64 {}; call upto\n", i % 4));
    let sums = repeat(100, |i| format!("ldsfld wide; ldfld Wide::list{i}; call sum; add\n"));
    let source = format!(
        "class Wide [{fields}] {{}}
         static wide: Wide
         fn main(): unit {{
           {values} newobj Wide; stsfld wide
           ldc i64 100; call churn; pop
           ldc i64 0; {sums} tail call print_i64
         }}"
    );
    check(&source, &[25 * (triangle(1) + triangle(2) + triangle(3))]);
}

/// One call fills the heap. The next counts what was kept, drops it, and allocates again.
const HOARD: &str = "
    static kept: List
    static overshot: bool
    fn main(): unit {
      ldsfld overshot; brtrue recover
      ldc bool true; stsfld overshot
    grow:
      ldc i64 1; ldsfld kept; newdata List::Cons; stsfld kept; br grow
    recover:
      ldc bool false; stsfld overshot
      ldsfld kept; call sum; call print_i64; pop
      ldc i64 0; call upto; stsfld kept
      ldc i64 20000; call upto; ldc i64 100000; call churn; pop
      call sum; tail call print_i64
    }";

#[test]
fn an_instance_recovers_from_its_heap_limit() {
    const LIMIT: usize = 1 << 20;
    let mut runner = Runner::new(HOARD, &Options::default().heap_limit(LIMIT));
    for _ in 0..3 {
        assert_eq!(runner.run(), Err(TrapKind::OutOfMemory));
        let printed = runner.run().unwrap();
        let kept = printed[0] as usize * 24;
        assert!((LIMIT..LIMIT * 3 / 2).contains(&kept), "{kept} bytes were live");
        assert_eq!(printed[1], triangle(20_000));
    }
}

#[test]
fn calls_after_the_limit_keep_nothing_more() {
    let source = "
        static kept: List
        fn main(): unit {
        grow:
          ldc i64 1; ldsfld kept; newdata List::Cons; stsfld kept; br grow
        }";
    let mut runner = Runner::new(source, &Options::default().heap_limit(1 << 16));
    let mut allocated = || {
        assert_eq!(runner.run(), Err(TrapKind::OutOfMemory));
        runner.stats().bytes_allocated
    };
    assert_eq!(allocated(), allocated());
}

#[test]
fn an_array_beyond_any_heap_traps() {
    for length in [1_i64 << 20, 1 << 61, i64::MAX] {
        let source = format!(
            "fn main(): unit {{ ldc i64 {length}; ldc i64 2; call upto; newarr List; ldlen; tail call print_i64 }}"
        );
        let mut runner = Runner::new(&source, &Options::default().heap_limit(1 << 20));
        assert_eq!(runner.run(), Err(TrapKind::OutOfMemory));
    }
}

#[test]
fn dead_large_arrays_do_not_count_against_the_limit() {
    let source = "
        static last: array<i64>
        fn main(): unit {
          local i: i64
        next:
          ldc i64 50000; ldloc i; newarr i64; stsfld last
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 40; clt; brtrue next
          ldsfld last; ldc i64 49999; ldelem; tail call print_i64
        }";
    assert_eq!(Runner::new(source, &Options::default().heap_limit(1 << 20)).run(), Ok(vec![39]));
}

#[test]
fn a_slot_that_is_remembered_again_and_again_stays_right() {
    let source = "
        class Holder [mut list: List] {}
        static holder: Holder
        fn set(list: List): unit { ldsfld holder; ldarg list; stfld Holder::list; ldunit; ret }
        fn main(): unit {
          local young: List
          local i: i64
          ldzero List; newobj Holder; stsfld holder
          ldc i64 100000; call churn; pop
          ldc i64 5; call upto; stloc young
        next:
          ldzero List; call set; pop
          ldloc young; call set; pop
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 10000; clt; brtrue next
          ldc i64 100000; call churn; pop
          ldsfld holder; ldfld Holder::list; call sum; tail call print_i64
        }";
    let mut runner = Runner::new(source, &Options::default().optimise(false));
    assert_eq!(runner.run(), Ok(vec![triangle(5)]));
}

#[test]
fn a_stream_whose_head_is_dropped_is_never_promoted() {
    let source = "
        class Link [mut next: Link] {}
        static last: Link
        fn main(): unit {
          local i: i64
          ldzero Link; newobj Link; stsfld last
        next:
          ldsfld last; ldzero Link; newobj Link; dup; stsfld last; stfld Link::next
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 1000000; clt; brtrue next
          ldunit; ret
        }";
    let mut runner = Runner::new(source, &Options::default());
    runner.run().unwrap();
    let stats = runner.stats();
    assert_eq!((stats.bytes_allocated, stats.bytes_promoted), (1_000_001 * 16, 0));
    assert!(stats.minor_collections > 10, "{stats:?}");
}

#[test]
fn a_dead_variable_is_no_root() {
    let source = "
        fn use(list: List): i64 {
          ldarg list; call sum
          ldc i64 30000; call upto; ldc i64 100000; call churn; pop
          call sum; add; ret
        }
        fn main(): unit { ldc i64 30000; call upto; call use; tail call print_i64 }";
    // Either list takes more than half of the heap.
    let options = Options::default().optimise(false).heap_limit(1 << 20);
    assert_eq!(Runner::new(source, &options).run(), Ok(vec![2 * triangle(30_000)]));
}

#[test]
fn a_private_buffer_may_move() {
    let source = "
        fn main(): unit {
          local b: buffer.private<i32>
          newbuf private i32 5; stloc b
          ldloc b; ldc i64 4; ldc i32 42; stelem
          ldc i64 50; call churn; pop
          ldloc b; ldc i64 4; ldelem; ldloc b; ldc i64 3; ldelem; add; conv i64; tail call print_i64
        }";
    check(source, &[42]);
}

#[test]
fn the_collector_finds_the_stores_that_it_had_no_room_to_remember() {
    let source = "
        static kept: List
        fn main(): unit {
          local lists: array<List>
          local young: List
          local i: i64
          ldc i64 400000; ldzero List; newarr List; stloc lists
          ldc i64 3; call upto; stloc young; ldc i64 4; call upto; stsfld kept
        fill:
          ldloc lists; ldloc i; ldloc young; stelem
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 399999; clt; brtrue fill
          ldloc lists; ldloc i; ldc i64 5; call upto; stelem
          ldc i64 100000; call churn; pop
          ldc i64 8000000; ldc u8 0; newarr u8; pop
          ldc i64 100000; call churn; pop
          ldloc lists; ldc i64 7; ldelem; call sum; call print_i64; pop
          ldsfld kept; call sum; call print_i64; pop
          ldloc lists; ldloc i; ldelem; call sum; tail call print_i64
        }";
    let mut runner = Runner::new(source, &Options::default().optimise(false));
    assert_eq!(runner.run(), Ok(vec![triangle(3), triangle(4), triangle(5)]));
    assert!(runner.stats().major_collections > 0);
}

/// The marker follows `rest` first, so each link leaves four entries on its work list.
#[test]
fn the_marker_finds_what_its_work_list_has_no_room_for() {
    let source = "
        union Chain { End, Link [rest: Chain, list: List, b: List, c: List, d: List] }
        static kept: Chain
        fn main(): unit {
          local chain: Chain
          local i: i64
        grow:
          ldsfld kept; ldc i64 1; call upto; dup; dup; dup; newdata Chain::Link; stsfld kept
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 20000; clt; brtrue grow
          ldsfld kept; stloc chain; ldc i64 0
        next:
          ldloc chain; isdata Chain::End; brtrue done
          ldloc chain; lddata Chain::Link::list; call sum; add
          ldloc chain; lddata Chain::Link::rest; stloc chain; br next
        done:
          tail call print_i64
        }";
    let mut runner = Runner::new(source, &Options::default());
    for round in 1..4 {
        assert_eq!(runner.run(), Ok(vec![round * 20_000]));
        runner.instance.collect();
    }
}

/// The cells settle at the bottom of the old space. A few get new lists, which leaves holes among the
/// rest, and references from there to objects that move. Then the remembered set overflows, so that
/// a minor collection walks over the holes.
#[test]
fn settled_objects_follow_those_that_move() {
    let source = "
        class Cell [mut list: List] {}
        static cells: array<Cell>
        static slots: array<List>
        fn main(): unit {
          local i: i64
          local round: i64
          local young: List
          ldc i64 300000; ldzero List; newarr List; stsfld slots
          ldc i64 2000; ldzero Cell; newarr Cell; stsfld cells
        fill:
          ldsfld cells; ldloc i; ldc i64 20; call upto; newobj Cell; stelem
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 2000; clt; brtrue fill
        next:
          ldc i64 50000; call churn; pop
          ldsfld cells; ldloc round; ldc i64 111; mul; ldelem; ldc i64 30; call upto; stfld Cell::list
          ldc i64 50000; call churn; pop
          ldc i64 3000000; ldc u8 0; newarr u8; pop
          ldloc round; ldc i64 1; add; dup; stloc round; ldc i64 12; clt; brtrue next
          ldc i64 3; call upto; stloc young; ldc i64 0; stloc i
        store:
          ldsfld slots; ldloc i; ldloc young; stelem
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 300000; clt; brtrue store
          ldc i64 100000; call churn; pop
          ldsfld slots; ldc i64 7; ldelem; call sum; call print_i64; pop
          ldc i64 0; dup; stloc i
        total:
          ldsfld cells; ldloc i; ldelem; ldfld Cell::list; call sum; add
          ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 2000; clt; brtrue total
          tail call print_i64
        }";
    let mut runner = Runner::new(source, &Options::default().optimise(false).nursery_size(1 << 19));
    assert_eq!(runner.run(), Ok(vec![triangle(3), 1988 * triangle(20) + 12 * triangle(30)]));
    let stats = runner.stats();
    assert!(stats.major_collections >= 3, "{stats:?}");
    assert!(!stats.longest_pause.is_zero() && stats.longest_pause < stats.collection_time);
}
