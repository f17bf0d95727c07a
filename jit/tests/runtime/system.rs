//! Running where the system rations addresses, memory or executable pages.

use std::process::Command;

use ilx::host::{Imports, TrapKind};
use ilx_jit::{Error, Instance, Options, Program};

use crate::{Runner, repeat, triangle};

const IS_CHILD: &str = "ILX_TEST_CHILD";
/// Names the emulator that the tests run in, if they do.
const RUNNER: &str = "ILX_TEST_RUNNER";

/// Runs `test` in a process of its own, after the shell command `setup`.
fn in_child(setup: &str, test: impl FnOnce()) {
    in_child_by(&format!("{setup} && exec ${RUNNER}"), test);
}

/// As [`in_child`], for a test that limits or measures the memory of its process. In an emulator that
/// would be the emulator's.
pub fn in_real_child(setup: &str, test: impl FnOnce()) {
    match std::env::var_os(RUNNER) {
        Some(_) => eprintln!("skipped: an emulator's own memory would count"),
        None => in_child(setup, test),
    }
}

/// `launcher` is the start of a shell command, which the path of this program continues.
fn in_child_by(launcher: &str, test: impl FnOnce()) {
    if std::env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let name = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut child = Command::new("sh");
    child.args(["-c", &format!("{launcher} \"$0\" --exact {name} --nocapture")]);
    let output = child.arg(std::env::current_exe().unwrap()).env(IS_CHILD, "1").output().unwrap();
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(printed.contains("1 passed"), "{}\n{printed}{errors}", output.status);
    eprint!("{errors}");
}

/// Keeps `count` arrays of 8 MiB, each with a list, and sums the lists.
fn hoard(count: i64) -> String {
    format!(
        "union Pile {{ Bottom, Layer [bulk: array<u8>, list: List, below: Pile] }}
         fn main(): unit {{
           local pile: Pile
           local i: i64
         grow:
           ldc i64 8388608; ldc u8 1; newarr u8; ldc i64 100; call upto; ldloc pile
           newdata Pile::Layer; stloc pile
           ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 {count}; clt; brtrue grow
           ldc i64 0
         next:
           ldloc pile; isdata Pile::Bottom; brtrue done
           ldloc pile; lddata Pile::Layer::list; call sum; add
           ldloc pile; lddata Pile::Layer::below; stloc pile; br next
         done:
           tail call print_i64
         }}"
    )
}

/// Recurses `depth` deep, and prints that number.
fn dive(depth: i64) -> String {
    format!(
        "static calls: i64
         fn dive(n: i64): unit {{
           ldarg n; ldc i64 0; ceq; brtrue bottom
           ldarg n; ldc i64 1; sub; call dive; pop
           ldsfld calls; ldc i64 1; add; stsfld calls
         bottom:
           ldunit; ret
         }}
         fn main(): unit {{ ldc i64 {depth}; call dive; pop; ldsfld calls; tail call print_i64 }}"
    )
}

fn run(source: &str) -> Result<Vec<i64>, TrapKind> {
    Runner::new(source, &Options::default().optimise(false)).run()
}

/// Under a limit far below the defaults, what fits runs, and what does not traps.
fn use_what_there_is() {
    assert_eq!(run(&hoard(6)), Ok(vec![6 * triangle(100)]));
    assert_eq!(run(&hoard(i64::MAX)), Err(TrapKind::OutOfMemory));
    assert_eq!(run(&dive(2_000_000)), Ok(vec![2_000_000]));
    assert_eq!(run(&dive(i64::MAX)), Err(TrapKind::StackOverflow));
    assert_eq!(run(&hoard(6)), Ok(vec![6 * triangle(100)]));
}

#[test]
fn a_limit_on_data_counts_only_what_is_used() {
    in_real_child("ulimit -d 200000", use_what_there_is);
}

#[test]
fn a_limit_on_addresses_counts_little_more() {
    in_real_child("ulimit -v 524288", use_what_there_is);
}

/// Overflows the stack under a guard, and then makes an array of 64 MiB.
fn allocate_after_an_overflow() {
    let source = "
        fn dive(n: i64): i64 { ldarg n; call dive; ldarg n; div; ret }
        fn main(): unit {
          try caught { ldc i64 1; ldunit; box unit; dup; callguard dive; trap }
        caught:
          pop; ldc i64 67108864; ldc u8 0; newarr u8; ldlen; tail call print_i64
        }";
    assert_eq!(run(source), Ok(vec![64 << 20]));
}

#[test]
fn a_caught_overflow_gives_its_memory_back() {
    in_real_child("ulimit -d 220000", allocate_after_an_overflow);
}

#[test]
fn a_caught_overflow_gives_its_addresses_back() {
    in_real_child("ulimit -v 524288", allocate_after_an_overflow);
}

#[test]
fn a_guard_catches_late_code_that_is_refused_memory() {
    in_real_child("ulimit -d 54000", || {
        let source = "
            class Nest<T> [inner: T] {}
            fn descend<T>(x: T): i64 { ldarg x; newobj Nest<T>; tail call descend<Nest<T>> }
            fn main(): unit {
              try caught { ldunit; ldunit; box unit; dup; callguard descend<unit>; trap }
            caught:
              pop; ldc i64 1; tail call print_i64
            }";
        let mut runner = Runner::new(source, &Options::default().optimise(false));
        assert_eq!(runner.run(), Ok(vec![1]));
    });
}

#[test]
fn instances_on_many_threads_share_a_limit_on_addresses() {
    in_real_child("ulimit -v 4194304", || {
        let all_have_run = std::sync::Barrier::new(8);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let outcome = std::panic::catch_unwind(|| {
                        let mut runner = Runner::new(&hoard(1), &Options::default());
                        (runner.run(), runner)
                    });
                    all_have_run.wait();
                    assert_eq!(outcome.unwrap().0, Ok(vec![triangle(100)]));
                });
            }
        });
    });
}

/// The lines of `/proc/self/smaps` that start with `field`, and the sum of their numbers.
fn mappings(field: &str) -> (usize, usize) {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let numbers =
        maps.lines().filter_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    numbers.fold((0, 0), |(count, sum), number| (count + 1, sum + number.parse::<usize>().unwrap()))
}

#[test]
fn an_idle_instance_has_three_mappings_and_no_huge_page() {
    in_real_child("true", || {
        const COUNT: usize = 200;
        let text = "static kept: object
                    fn main(): unit { ldc i64 1; ldc i64 2; newarr i64; box array<i64>; stsfld kept; ldunit; ret }";
        let module = ilx::parse("idle.ilx", text).unwrap().verify().unwrap();
        let program = Program::compile(&module, &Options::default()).unwrap();
        let used = || {
            let mut instance = Instance::new(&program, Imports::new()).unwrap();
            instance.run_main().unwrap();
            instance.collect();
            instance
        };
        let _first = used();
        let (count, resident) = mappings("Rss:");
        let _others: Vec<Instance> = std::iter::repeat_with(used).take(COUNT).collect();
        let (new_count, new_resident) = mappings("Rss:");
        assert!(new_count - count <= 3 * COUNT + 2, "{} more mappings", new_count - count);
        assert!(new_resident - resident < 64 * COUNT, "{} KiB more", new_resident - resident);
    });
}

#[test]
fn refused_executable_memory_is_an_error() {
    in_child("true", || {
        // SAFETY: it only stops this process, which is the test's own, from making code.
        if unsafe { libc::prctl(libc::PR_SET_MDWE, libc::PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0) } != 0 {
            return eprintln!("skipped: only Linux 6.3 and later can refuse executable memory");
        }
        let module = ilx::parse("a.ilx", "fn main(): unit { ldunit; ret }").unwrap();
        let compiled = Program::compile(&module.verify().unwrap(), &Options::default());
        assert!(matches!(compiled, Err(Error::NotExecutable(_))), "{compiled:?}");
    });
}

/// qemu gives no low addresses, and its Core 2 has no instruction that rounds.
#[test]
#[cfg(target_arch = "x86_64")]
fn code_runs_under_an_emulator_of_an_old_cpu() {
    let is_child = std::env::var_os(IS_CHILD).is_some();
    if !is_child && Command::new("qemu-x86_64").arg("--version").output().is_err() {
        assert!(std::env::var_os("CI").is_none_or(|ci| ci != "true"), "qemu-x86_64 is missing");
        return eprintln!("skipped: qemu-x86_64 is not on PATH");
    }
    in_child_by("exec qemu-x86_64 -cpu core2duo", || {
        let source = "
            closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
            fn main(): unit {
              ldc i64 40; newclo Add; ldc f64 2.5; floor; conv i64; callfunc (i64) : i64
              ldc i64 100; call churn; pop; tail call print_i64
            }";
        let options = Options::default().optimise(false).nursery_size(256);
        assert_eq!(Runner::new(source, &options).run(), Ok(vec![42]));
    });
}

#[test]
fn thousands_of_statics_are_roots() {
    // Each takes four words, so the last are beyond those that fit beside the context.
    let statics = repeat(1600, |i| format!("static s{i}: Four\n"));
    let stores = repeat(1600, |i| format!("ldloc four; stsfld s{i}\n"));
    let source = format!(
        "struct Four [a: i64, b: i64, c: i64, list: List]
         {statics}
         fn main(): unit {{
           local four: Four
           ldc i64 0; dup; dup; ldc i64 3; call upto; newobj Four; stloc four
           {stores} ldc i64 500; call churn; pop
           ldsfld s1599; ldfld Four::list; call sum; tail call print_i64
         }}"
    );
    let options = Options::default().optimise(false).nursery_size(256);
    assert_eq!(Runner::new(&source, &options).run(), Ok(vec![triangle(3)]));
}
