//! Whether a REPL's definitions stay cheap, and whether its throwaway expressions are freed.
//!
//! `docs/benchmarks.md` has the figures. Times are the process's CPU time, from text to result. The
//! argument `definitions` or `evaluations` runs that part alone.

use std::error::Error;
use std::time::Duration;

use cpu_time::ProcessTime;
use ilx_jit::{Imports, Instance, Options, Program, Value, ilx};

const LIBRARY: &str = "
union List<T> { Nil, Cons [head: T, tail: List<T>] }

fn twice<T>(f: T -> T, x: T): T {
  ldarg f; ldarg f; ldarg x; callfunc (T) : T; tail callfunc (T) : T
}
fn single<T>(x: T): List<T> { ldarg x; newdata List<T>::Nil; newdata List<T>::Cons; ret }

static last: object
fn f0(x: i64): i64 { ldarg x; ret }
";

const DEFINITIONS: usize = 5_000;
const EVALUATIONS: usize = 100_000;
/// How many steps on each side of a reported one go into its median.
const WINDOW: usize = 25;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let is_wanted = |part| std::env::args().skip(1).all(|arg| arg == "--bench" || arg == part);
    let library = ilx::parse("library.ilx", LIBRARY)?.verify()?;
    let program = Program::compile(&library, &Options::default().live(true))?;
    if is_wanted("evaluations") {
        let mut instance = Instance::new(&program, Imports::new())?;
        let marks = [1_000, 10_000, 50_000, EVALUATIONS];
        measure("evaluation", &marks, |n| evaluate(&mut instance, n))?;
    }
    if is_wanted("definitions") {
        let mut instance = Instance::new(&program, Imports::new())?;
        measure("definition", &[50, 500, DEFINITIONS], |n| define(&mut instance, n))?;
    }
    Ok(())
}

/// Defines and calls a function with a closure and a static of its own. It uses a generic function,
/// and the definition before it.
fn define(instance: &mut Instance, n: usize) -> Outcome<()> {
    let before = n - 1;
    let text = format!(
        "static calls{n}: i64
         closure Add{n} [n: i64] (x: i64) : i64 {{ ldarg x; ldenv n; add; ret }}
         fn f{n}(x: i64): i64 {{
           ldsfld calls{n}; ldc i64 1; add; stsfld calls{n}
           ldarg x; ldc i64 0; clt; brtrue earlier
           ldc i64 {n}; newclo Add{n}; ldarg x; tail call twice<i64>
         earlier:
           ldarg x; ldc i64 1; add; tail call f{before}
         }}"
    );
    let module = instance.scope()?.parse("repl", &text)?.verify()?;
    instance.add(&module)?;
    assert_eq!(instance.call(&format!("f{n}"), &[Value::I64(1)])?, Value::I64(1 + 2 * n as i64));
    Ok(())
}

/// Evaluates an expression with a type, a closure, a string and a generic instance of its own. Its
/// value outlives it until the next.
fn evaluate(instance: &mut Instance, n: usize) -> Outcome<()> {
    let text = format!(
        r#"struct Note [text: str, count: i64]
           closure Add [n: i64] (x: i64) : i64 {{ ldarg x; ldenv n; add; ret }}
           fn it(): i64 {{
             ldstr "note {n}"; ldc i64 {n}; newobj Note; call single<Note>
             box List<Note>; stsfld last
             ldc i64 {n}; newclo Add; ldc i64 1; tail call twice<i64>
           }}"#
    );
    let module = instance.scope()?.parse("repl", &text)?.verify()?;
    let it = instance.add_unnamed(&module)?.function::<(), i64>("it")?;
    assert_eq!(it.call(instance, ())?, 1 + 2 * n as i64);
    Ok(())
}

/// Runs `step` from 1 to a little past the last of `marks`, and reports on each of those.
fn measure(what: &str, marks: &[usize], mut step: impl FnMut(usize) -> Outcome<()>) -> Outcome<()> {
    let steps = marks[marks.len() - 1] + WINDOW;
    let mut recent = [Duration::ZERO; 2 * WINDOW + 1];
    let mut slowest = Duration::ZERO;
    let start = ProcessTime::now();
    for n in 1..=steps {
        let start = ProcessTime::now();
        step(n)?;
        let time = start.elapsed();
        recent[n % recent.len()] = time;
        slowest = slowest.max(time);
        if let Some(mark) = marks.iter().find(|&mark| mark + WINDOW == n) {
            let mut sorted = recent;
            sorted.sort();
            let status = std::fs::read_to_string("/proc/self/status")?;
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
            let resident = resident.ok_or("no resident size")?.trim();
            let mappings = std::fs::read_to_string("/proc/self/maps")?.lines().count();
            let median = sorted[WINDOW];
            println!(
                "{what} {mark:<8}{median:>10.2?}{resident:>12} resident{mappings:>6} mappings"
            );
        }
    }
    println!("mean {:.2?}, slowest {slowest:.2?}", start.elapsed() / steps as u32);
    Ok(())
}
