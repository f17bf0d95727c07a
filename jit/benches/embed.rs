//! What it costs to cross between Rust and compiled code, and whether programs free what they own.
//!
//! `docs/embedding.md` has the figures. Times are this thread's CPU time, from the best of many rounds.
//! The argument `calls`, `instances`, `idle` or `cycles` runs that part alone.

use std::cell::Cell;
use std::error::Error;
use std::hint::black_box;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use cpu_time::ThreadTime;
use ilx_jit::{
    Func, Host, Imports, Instance, Limits, Local, Options, Program, TypedImports, Value, ilx,
};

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

// Makes `n` small arrays, and keeps the last.
static kept: array<i64>
fn churn(n: i64): i64 {
again:
  ldc i64 6; ldarg n; newarr i64; stsfld kept
  ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
  ldsfld kept; ldc i64 0; ldelem; ret
}
";

const WITH_HOST_OBJECT: &str = "
identity struct Step []
import fn size(step: Step): i64

fn repeat(step: Step, n: i64): i64 {
  local x: i64
again:
  ldarg step; call size; ldloc x; add; stloc x
  ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
  ldloc x; ret
}
";

const CALLS: i64 = 1_000_000;
const ROUNDS: usize = 30;
const INSTANCES: usize = 20_000;
const CYCLES: usize = 10_000;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let is_wanted = |part| std::env::args().skip(1).all(|arg| arg == "--bench" || arg == part);
    if is_wanted("calls") {
        calls()?;
    }
    if is_wanted("instances") {
        instances()?;
    }
    if is_wanted("idle") {
        idle()?;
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

fn imports() -> Imports {
    let (mut imports, step) = (Imports::new(), step());
    imports.define_typed("step", move |_, (x,)| Ok(step(x)));
    imports
}

fn instantiate(program: &Program) -> Outcome<Instance> {
    Ok(Instance::new(program, imports())?)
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

    let (mut imports, leaf) = (Imports::new(), step());
    imports.define_leaf("step", move |_, (x,)| Ok(leaf(x)));
    let other = &mut Instance::new(&program, imports)?;
    measure("the guest calls a leaf import", || Ok(repeat.call(other, (CALLS,))?))?;

    let mut imports = Imports::new();
    imports.define_async("step", |_, (x,): (i64,)| Box::pin(async move { Ok(x + 1) }));
    let other = &mut Instance::new(&program, imports)?;
    measure("the guest awaits an import that is ready", || {
        let call = pin!(repeat.call_async(other, (CALLS,)));
        let Poll::Ready(sum) = call.poll(&mut Context::from_waker(Waker::noop())) else {
            return Err("the call waited".into());
        };
        Ok(sum?)
    })?;

    let module = ilx::parse("step.ilx", WITH_HOST_OBJECT)?.verify()?;
    let mut imports = Imports::new();
    imports.define_leaf("size", |_, (step,): (Host<i64>,)| Ok(*step));
    let other = &mut Instance::new(&Program::compile(&module, &Options::default())?, imports)?;
    let repeat = other.program().function("repeat")?;
    measure("the guest passes a host object to an import", || {
        Ok(repeat.call(other, (Host::new(1i64), CALLS))?)
    })?;

    let (repeat, step) = (program.function("repeat")?, step());
    let step = Func::new(move |_, (x,)| Ok(step(x)));
    measure("the guest calls Rust's Func", || Ok(repeat.call(instance, (step.clone(), CALLS))?))
}

fn instances() -> Outcome<()> {
    const EACH_ROUND: u32 = 2000;
    let program = compile()?;
    let add = program.function::<(i64, i64), i64>("add")?;
    let mut best = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = ThreadTime::now();
        for _ in 0..EACH_ROUND {
            assert_eq!(add.call(&mut instantiate(&program)?, (40, 2))?, 42);
        }
        best = best.min((start.elapsed() / EACH_ROUND).as_secs_f64());
    }
    println!("{:<44}{:>6.2} µs", "make an instance, call it and drop it", best * 1e6);
    Ok(())
}

/// Keeps many instances at once, each after a call that has allocated so much.
fn idle() -> Outcome<()> {
    let program = compile()?;
    let churn = program.function::<(i64,), i64>("churn")?;
    let limits = Limits::default().heap_bytes(1 << 20).stack_bytes(64 << 10);
    let before = [kilobytes("VmRSS:")?, kilobytes("VmPTE:")?];
    for bytes in [64, 7 << 10, 1 << 20] {
        let start = ThreadTime::now();
        let mut instances = Vec::new();
        for _ in 0..INSTANCES {
            let mut instance =
                Instance::with_limits(&program, imports(), Local::default(), limits)?;
            assert_eq!(churn.call(&mut instance, (bytes / 64,))?, 1);
            instances.push(instance);
        }
        let each = |total: f64| total / INSTANCES as f64;
        println!(
            "{INSTANCES} idle after allocating {bytes} bytes: each {:.1} µs, {:.1} KiB resident, {:.1} KiB of page tables, {:.2} mappings",
            each(start.elapsed().as_secs_f64() * 1e6),
            each(kilobytes("VmRSS:")? - before[0]),
            each(kilobytes("VmPTE:")? - before[1]),
            each(std::fs::read_to_string("/proc/self/maps")?.lines().count() as f64),
        );
    }
    Ok(())
}

/// A figure of this process's memory.
fn kilobytes(name: &str) -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)).ok_or("no such figure")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn cycles() -> Outcome<()> {
    let start = ThreadTime::now();
    for cycle in 1..=CYCLES {
        let program = compile()?;
        let sum = instantiate(&program)?.call("repeat_adder", &[Value::I64(100)])?;
        assert_eq!(sum, Value::I64(100));
        if [CYCLES / 100, CYCLES / 10, CYCLES].contains(&cycle) {
            let what = format!("resident after {cycle} cycles");
            println!("{what:<44}{:>6} KiB", kilobytes("VmRSS:")?);
        }
    }
    let each = start.elapsed().as_secs_f64() * 1e3 / CYCLES as f64;
    println!("{:<44}{each:>6.2} ms", "a cycle of compile, run and drop");
    Ok(())
}
