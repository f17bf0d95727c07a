//! How large the nursery gets, and what is given back after a peak.

use std::cell::RefCell;
use std::io::sink;
use std::rc::Rc;

use ilx::host::Imports;
use ilx_jit::{Instance, Options, Program};

use crate::LISTS;
use crate::crowd::resident_bytes;
use crate::system::in_real_child;

const MIB: usize = 1 << 20;

/// Each function takes a number of MiB, but for `dive`.
const SOURCE: &str = "
    union Pile { Bottom, Layer [bulk: array<u8>, below: Pile] }
    static pile: Pile
    static lasting: Pile
    static calls: i64

    // Adds to the pile, in young arrays of 4 KiB.
    fn hoard(size: i64): unit {
      ldarg size; ldc i64 256; mul; starg size
    next:
      ldc i64 4056; ldc u8 1; newarr u8; ldsfld pile; newdata Pile::Layer; stsfld pile
      ldarg size; ldc i64 1; sub; dup; starg size; ldc i64 0; cgt; brtrue next
      ldunit; ret
    }
    fn replace(size: i64): unit { ldzero Pile; stsfld pile; ldarg size; tail call hoard }
    fn keep(size: i64): unit { ldarg size; call replace; ldsfld pile; stsfld lasting; ret }
    fn waste(size: i64): unit { ldarg size; ldc i64 43691; mul; tail call churn }
    fn dive(n: i64): unit {
      ldarg n; ldc i64 0; ceq; brtrue bottom
      ldarg n; ldc i64 1; sub; call dive; pop
      ldsfld calls; ldc i64 1; add; stsfld calls
    bottom:
      ldunit; ret
    }";

struct Guest {
    instance: Instance,
    resident_at_first: usize,
}

impl Guest {
    fn new() -> Guest {
        let module =
            ilx::parse("memory.ilx", &format!("{SOURCE}{LISTS}")).unwrap().verify().unwrap();
        let entries = ["hoard", "replace", "keep", "waste", "dive"];
        let options = Options::default().optimise(false).entry_points(entries);
        let program = Program::compile(&module, &options).unwrap();
        let instance =
            Instance::new(&program, Imports::standard(Rc::new(RefCell::new(sink())))).unwrap();
        Guest { instance, resident_at_first: resident_bytes() }
    }

    fn call(&mut self, name: &str, argument: i64) {
        let function = self.instance.program().function::<(i64,), ()>(name).unwrap();
        function.call(&mut self.instance, (argument,)).unwrap();
    }

    /// How many MiB the process has gained.
    fn resident(&self) -> usize {
        resident_bytes().saturating_sub(self.resident_at_first) / MIB
    }

    /// Keeps 2 MiB, after a peak that has made the nursery and the old space large.
    fn after_a_peak() -> Guest {
        let mut guest = Guest::new();
        guest.call("keep", 70);
        (0..8).for_each(|_| guest.call("replace", 20));
        guest.call("keep", 2);
        assert!(guest.resident() > 120, "{}", guest.resident());
        guest
    }
}

#[test]
fn a_full_collection_gives_a_peak_back() {
    in_real_child("true", || {
        let mut guest = Guest::after_a_peak();
        guest.instance.collect();
        assert!(guest.resident() <= 2 * 2 + 16, "{}", guest.resident());
    });
}

#[test]
fn short_lived_data_is_enough_to_give_a_peak_back() {
    in_real_child("true", || {
        let mut guest = Guest::after_a_peak();
        guest.call("waste", 1200);
        assert!(guest.resident() <= 2 * 2 + 28, "{}", guest.resident());
    });
}

#[test]
fn a_large_heap_that_stays_live_is_left_alone() {
    let mut guest = Guest::new();
    guest.call("hoard", 30);
    guest.instance.collect();
    let before = guest.instance.stats().major_collections;
    guest.call("waste", 600);
    assert_eq!(guest.instance.stats().major_collections, before);
}

#[test]
fn the_pages_of_a_deep_recursion_are_given_back() {
    in_real_child("true", || {
        let mut guest = Guest::new();
        for is_asked in [true, false] {
            guest.call("dive", 900_000);
            assert!(guest.resident() > 12, "{}", guest.resident());
            if is_asked {
                guest.instance.collect()
            } else {
                guest.call("waste", 130)
            }
            assert!(guest.resident() < 8, "{}", guest.resident());
        }
    });
}

#[test]
fn the_nursery_grows_only_for_data_that_dies() {
    let mut guest = Guest::new();
    guest.call("hoard", 20);
    assert!(guest.instance.stats().minor_collections >= 20 / 2);

    // Each pile outlives two collections of a small nursery, but not of a large one.
    let mut guest = Guest::new();
    (0..30).for_each(|_| guest.call("replace", 3));
    let stats = guest.instance.stats();
    assert!(stats.minor_collections < 30 && stats.bytes_promoted < 30 << 20, "{stats:?}");
}
