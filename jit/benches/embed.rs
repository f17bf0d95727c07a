//! What it costs to cross between Rust and compiled code, and whether programs free what they own.
//!
//! `docs/embedding.md` has the figures. Times are this thread's CPU time, from the best of many rounds.
//! The argument `calls` or `cycles` runs that part alone.

use std::cell::Cell;
use std::error::Error;
use std::hint::black_box;
use std::rc::Rc;

use cpu_time::ThreadTime;
use ilx_jit::{Func, Imports, Instance, Options, Program, TypedImports, Value, ilx};

const GUEST: &str = "
import fn step(x: i64): i64

closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }

fn add(a: i64, b: i64): i64 { ldarg a; ldarg b; add; ret }
fn adder(n: i64): i64 -> i64 { ldarg n; newclo Add; ret }

fn repeat_import(n: i64): i64 {
  local x: i64
again:
  ldloc x; call step; stloc x
  ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
  ldloc x; ret
}

fn repeat(f: i64 -> i64, n: i64): i64 {
  local x: i64
again:
  ldarg f; ldloc x; callfunc (i64) : i64; stloc x
  ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
  ldloc x; ret
}

fn repeat_adder(n: i64): i64 { ldc i64 1; call adder; ldarg n; tail call repeat }
";

const CALLS: i64 = 1_000_000;
const ROUNDS: usize = 30;
const CYCLES: usize = 10_000;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let is_wanted = |part| std::env::args().skip(1).all(|arg| arg == "--bench" || arg == part);
    if is_wanted("calls") {
        calls()?;
    }
    if is_wanted("cycles") {
        cycles()?;
    }
    Ok(())
}

fn compile() -> Outcome<Program> {
    Ok(Program::compile(&ilx::parse("guest.ilx", GUEST)?.verify()?, &Options::default())?)
}

/// A closure with state, which adds one.
fn step() -> impl Fn(i64) -> i64 {
    let by = Rc::new(Cell::new(black_box(1)));
    move |x| x + by.get()
}

fn instantiate(program: &Program) -> Outcome<Instance> {
    let (mut imports, step) = (Imports::new(), step());
    imports.define_typed("step", move |_, (x,)| Ok(step(x)));
    Ok(Instance::new(program, imports)?)
}

/// Prints the time of one call. `count` makes [`CALLS`] calls that each add one, and gives the sum.
fn measure(what: &str, mut count: impl FnMut() -> Outcome<i64>) -> Outcome<()> {
    let mut best = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = ThreadTime::now();
        assert_eq!(count()?, CALLS);
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{what:<44}{:>6.1} ns", best * 1e9 / CALLS as f64);
    Ok(())
}

fn calls() -> Outcome<()> {
    let program = compile()?;
    let instance = &mut instantiate(&program)?;

    let boxed: Box<dyn Fn(i64) -> i64> = black_box(Box::new(step()));
    measure("Rust calls a Box<dyn Fn>", || Ok((0..CALLS).fold(0, |x, _| boxed(x))))?;

    let add = program.function::<(i64, i64), i64>("add")?;
    measure("Rust calls a Function", || {
        Ok((0..CALLS).try_fold(0, |x, _| add.call(instance, (x, 1)))?)
    })?;

    let add = program.dynamic_function("add", &[])?;
    measure("Rust calls a DynamicFunction", || {
        let sum =
            (0..CALLS).try_fold(Value::I64(0), |x, _| add.call(instance, [x, Value::I64(1)]))?;
        Ok(sum.as_i64().ok_or("not a number")?)
    })?;

    let add: Func<(i64,), i64> = program.function("adder")?.call(instance, (1i64,))?;
    measure("Rust calls the guest's Func", || {
        Ok((0..CALLS).try_fold(0, |x, _| add.call(instance, (x,)))?)
    })?;

    let repeat = program.function("repeat_import")?;
    measure("the guest calls a typed import", || Ok(repeat.call(instance, (CALLS,))?))?;

    let (repeat, step) = (program.function("repeat")?, step());
    let step = Func::new(move |_, (x,)| Ok(step(x)));
    measure("the guest calls Rust's Func", || Ok(repeat.call(instance, (step.clone(), CALLS))?))
}

fn cycles() -> Outcome<()> {
    let start = ThreadTime::now();
    for cycle in 1..=CYCLES {
        let program = compile()?;
        let sum = instantiate(&program)?.call("repeat_adder", &[Value::I64(100)])?;
        assert_eq!(sum, Value::I64(100));
        if [CYCLES / 100, CYCLES / 10, CYCLES].contains(&cycle) {
            let status = std::fs::read_to_string("/proc/self/status")?;
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
            let what = format!("resident after {cycle} cycles");
            println!("{what:<44}{:>9}", resident.ok_or("no resident size")?.trim());
        }
    }
    let each = start.elapsed().as_secs_f64() * 1e3 / CYCLES as f64;
    println!("{:<44}{each:>6.2} ms", "a cycle of compile, run and drop");
    Ok(())
}
