//! The runtime under the rules of systems that the tests do not run on.

// The real kernel must have the smallest pages, and more addresses than any of them.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod kernel;

use ilx::host::{Imports, RunError, TrapKind, Value};
use ilx_jit::{Instance, Options, Program};

use kernel::{System, calls};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// The real kernel keeps the thread's first mappings above all of these.
const LINUX_4: System =
    System { page: 4 * KIB, addresses: MIB..1 << 39, takes_hints: true, has_shortcuts: true };
const LINUX_16: System = System { page: 16 * KIB, ..LINUX_4 };
const LINUX_64: System = System { page: 64 * KIB, ..LINUX_4 };
const MACOS: System =
    System { page: 16 * KIB, addresses: 4 * GIB..1 << 46, takes_hints: true, has_shortcuts: false };
/// No mapping can grow where it is.
const WITHOUT_HINTS: System = System { takes_hints: false, ..MACOS };

const SYSTEMS: [&System; 5] = [&LINUX_4, &LINUX_16, &LINUX_64, &MACOS, &WITHOUT_HINTS];

const GUEST: &str = "
    union Pile { Bottom, Layer [number: i64, bulk: array<i64>, below: Pile] }
    static pile: Pile

    // Adds layers of 256 KiB, numbered from n down to 1.
    fn heap_up(n: i64): i64 {
    next:
      ldarg n; ldc i64 32768; ldarg n; newarr i64; ldsfld pile; newdata Pile::Layer; stsfld pile
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue next
      ldc i64 0; ret
    }
    // Takes n layers off, and sums their numbers and the last element of each.
    fn take(n: i64): i64 {
      ldc i64 0
    next:
      ldsfld pile; lddata Pile::Layer::number; add
      ldsfld pile; lddata Pile::Layer::bulk; ldc i64 32767; ldelem; add
      ldsfld pile; lddata Pile::Layer::below; stsfld pile
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue next
      ret
    }
    fn dive(n: i64): i64 {
      ldarg n; ldc i64 0; ceq; brtrue bottom
      ldarg n; ldc i64 1; sub; call dive; ldc i64 1; add; ret
    bottom:
      ldc i64 0; ret
    }
    // Each level is compiled when it is first reached.
    class Nest<T> [inner: T] {}
    fn descend<T>(x: T, n: i64): i64 {
      ldarg n; ldc i64 0; ceq; brtrue bottom
      ldarg x; newobj Nest<T>; ldarg n; ldc i64 1; sub; call descend<Nest<T>>; ldarg n; add; ret
    bottom:
      ldc i64 0; ret
    }
    fn nest(n: i64): i64 { ldunit; ldarg n; tail call descend<unit> }";

fn compile(options: Options) -> Program {
    let module = ilx::parse("guest.ilx", GUEST).unwrap().verify().unwrap();
    Program::compile(&module, &options.optimise(false)).unwrap()
}

fn start(program: &Program) -> Instance {
    Instance::new(program, Imports::new()).unwrap()
}

fn call(instance: &mut Instance, name: &str, n: i64) -> Result<i64, TrapKind> {
    match instance.call(name, &[n.into()]) {
        Ok(value) => Ok(value.as_i64().unwrap()),
        Err(RunError::Trap(trap)) => Err(trap.kind),
        Err(error) => panic!("{error}"),
    }
}

fn on_each_system(test: impl Fn() + Sync) {
    for system in SYSTEMS {
        println!("{system:?}");
        system.run(&test);
    }
}

#[test]
fn the_heap_grows_moves_and_shrinks() {
    on_each_system(|| {
        let mut instance = start(&compile(Options::default()));
        for _ in 0..2 {
            call(&mut instance, "heap_up", 200).unwrap();
            assert_eq!(call(&mut instance, "take", 190), Ok(190 * 191));
            instance.shrink();
            assert_eq!(call(&mut instance, "take", 10), Ok(200 * 201 - 190 * 191));
        }
        assert!(calls().remaps >= 4 && calls().released_bytes > MIB, "{:?}", calls());
    });
}

#[test]
fn the_stack_grows_and_overflows() {
    on_each_system(|| {
        let mut instance = start(&compile(Options::default().stack_limit(100 * MIB + 8)));
        assert_eq!(call(&mut instance, "dive", -1), Err(TrapKind::StackOverflow));
        assert_eq!(call(&mut instance, "dive", 2_500_000), Ok(2_500_000));

        let mut instance = start(&compile(Options::default().stack_limit(1000)));
        assert_eq!(call(&mut instance, "dive", -1), Err(TrapKind::StackOverflow));
        assert_eq!(call(&mut instance, "dive", 10), Ok(10));
    });
}

#[test]
fn added_code_is_freed_and_its_pages_are_used_again() {
    on_each_system(|| {
        let mut instance = start(&compile(Options::default().live(true)));
        for n in 1..=10_i64 {
            let text = format!("fn it(): i64 {{ ldc i64 {n}; tail call dive }}");
            let module =
                instance.scope().unwrap().parse("added.ilx", &text).unwrap().verify().unwrap();
            let it = instance.add_unnamed(&module).unwrap().dynamic_function("it", &[]).unwrap();
            assert_eq!(it.call(&mut instance, &[] as &[Value]).unwrap(), n.into());
            drop(it);
            let before = calls().released_bytes;
            instance.collect();
            assert!(calls().released_bytes > before);
        }
        assert!(calls().made_executable > 10);
    });
}

#[test]
fn an_image_runs_and_grows_with_pages_of_another_size() {
    for (saver, loader) in [(&LINUX_4, &LINUX_64), (&LINUX_64, &LINUX_4), (&LINUX_4, &MACOS)] {
        for is_live in [false, true] {
            let image = saver.run(|| {
                let program = compile(Options::default().live(is_live).prepare_image(true));
                assert_eq!(call(&mut start(&program), "nest", 8), Ok(36));
                program.save().unwrap()
            });
            loader.run(|| {
                // SAFETY: `save` has just made it.
                let program = unsafe { Program::load(&image) }.unwrap();
                let mut instance = start(&program);
                assert_eq!(call(&mut instance, "dive", 8), Ok(8));
                let before = calls().made_executable;
                assert_eq!(call(&mut instance, "nest", 20), Ok(210));
                assert!(calls().made_executable > before);
            });
        }
    }
}

/// Each stack needs its own 4 GiB of addresses, so this system has room for at most 16.
#[test]
fn a_call_with_no_addresses_for_its_stack_traps() {
    // No hint of the runtime's is near here, so the other tests stay away.
    const TINY: System = System { addresses: 1 << 42..(1 << 42) + 64 * GIB, ..WITHOUT_HINTS };
    TINY.run(|| {
        let text =
            "import fn again(n: i64): i64  fn enter(n: i64): i64 { ldarg n; tail call again }";
        let module = ilx::parse("nested.ilx", text).unwrap().verify().unwrap();
        let program = Program::compile(&module, &Options::default()).unwrap();
        assert_eq!(enter(&program, 2), Ok(0));
        assert_eq!(enter(&program, 16), Err(TrapKind::OutOfMemory));
        assert_eq!(enter(&program, 2), Ok(0));
    });
}

/// Has `depth` more instances in calls at once. The innermost trap is that of them all.
fn enter(program: &Program, depth: i64) -> Result<i64, TrapKind> {
    let inner = std::rc::Rc::new(std::cell::Cell::new(Ok(0)));
    let (shared, outcome) = (program.clone(), inner.clone());
    let mut imports = Imports::new();
    imports.define_leaf("again", move |_, (n,): (i64,)| {
        if n > 0 {
            outcome.set(enter(&shared, n - 1));
        }
        Ok(0_i64)
    });
    call(&mut Instance::new(program, imports).unwrap(), "enter", depth)?;
    inner.get()
}
