//! Many instances in one process.

use ilx_jit::{Handle, Imports, Instance, Limits, Options, Program, ilx};

use crate::system::in_real_child;

const GUEST: &str = "
    static total: i64
    static kept: array<i64>
    fn churn(n: i64): array<i64> {
    again:
      ldsfld total; ldc i64 1; add; stsfld total
      ldc i64 30; ldsfld total; newarr i64; stsfld kept
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
      ldsfld kept; ret
    }";

fn program() -> Program {
    let module = ilx::parse("crowd.ilx", GUEST).unwrap().verify().unwrap();
    Program::compile(&module, &Options::default()).unwrap()
}

fn instance(program: &Program) -> Instance<()> {
    let limits = Limits::default().heap_bytes(1 << 20).stack_bytes(64 << 10);
    Instance::with_limits(program, Imports::default(), (), limits).unwrap()
}

/// Allocates `arrays` of 256 bytes, and says how many the instance has made in all.
fn churn(instance: &mut Instance<()>, arrays: i64) -> i64 {
    let churn = instance.program().function::<(i64,), Handle>("churn").unwrap();
    let last = churn.call(instance, (arrays,)).unwrap();
    instance.slice::<i64>(&last).unwrap()[29]
}

pub fn resident_bytes() -> usize {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    // SAFETY: it only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * page
}

#[test]
fn idle_instances_hold_little_and_keep_their_state() {
    in_real_child("true", || {
        let program = program();
        let busy_once = |_| {
            let mut instance = instance(&program);
            assert_eq!(churn(&mut instance, 400), 400);
            instance
        };
        let _first: Vec<_> = (0..100).map(busy_once).collect();
        let before = resident_bytes();
        let mut rest: Vec<_> = (0..500).map(busy_once).collect();
        rest.iter_mut().for_each(|instance| assert_eq!(churn(instance, 400), 800));
        assert!(resident_bytes() - before < rest.len() * (32 << 10));

        // One that is called again and again stops paying for that.
        let busy = &mut rest[0];
        (0..500).for_each(|_| _ = churn(busy, 40));
        let collections = busy.stats().minor_collections;
        assert!(collections < 100, "{collections}");
    });
}

#[test]
fn a_new_instance_has_nothing_of_the_last() {
    let program = program();
    for arrays in [1, 5000, 1, 100] {
        let mut instance = instance(&program);
        assert_eq!(churn(&mut instance, arrays), arrays);
        instance.shrink();
        assert_eq!(churn(&mut instance, 5000), arrays + 5000);
    }
}
