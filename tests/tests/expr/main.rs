//! Expression trees mean what a direct evaluator says, in every engine and at any size.

mod careless;
mod generate;
mod guards;
mod identity;
mod instructions;
mod math;
mod mistakes;
mod names;
mod recursion;
mod shapes;
mod term;
mod translate;

use std::cell::RefCell;
use std::rc::Rc;

use ilx::expr::{Builder, Expr};
use ilx::host::{Imports, Signature, Value, ValueType};
use ilx::interpret::Interpreter;
use ilx::{BinaryOp, CompareOp, Scalar, Type, Verified};
use ilx_jit::{Instance, Options, Program};
use ilx_tests::{Engine, Outcome};

/// What `main` passes to `print_i64`, when `run` calls it with these imports.
fn log_of(run: impl FnOnce(Imports)) -> Vec<i64> {
    let log = Rc::new(RefCell::new(Vec::new()));
    let (mut imports, writer) = (Imports::new(), Rc::clone(&log));
    imports.define("print_i64", Signature::new([ValueType::I64], ValueType::Unit), move |args| {
        writer.borrow_mut().extend(args[0].as_i64());
        Ok(Value::Unit)
    });
    run(imports);
    log.take()
}

fn interpreted(module: &Verified) -> Vec<i64> {
    log_of(|imports| drop(Interpreter::new(module, imports).unwrap().call("main", &[]).unwrap()))
}

fn compiled(module: &Verified) -> Vec<i64> {
    let options = Options::default().entry_points(["main"]).collect_always(true);
    let program = Program::compile(module, &options).unwrap();
    log_of(|imports| drop(Instance::new(&program, imports).unwrap().call("main", &[]).unwrap()))
}

/// Checks that in every engine `main` prints `expected`. Its body is given an `i64` of 5 that the
/// optimiser cannot see.
#[track_caller]
fn prints(expected: &[i64], body: impl FnOnce(&Builder, Expr) -> Expr) -> Verified {
    let b = Builder::new();
    let count = b.declare_static("count", Type::I64);
    let next = b.store_static(count, b.binary(BinaryOp::Add, b.load_static(count), b.lit(5i64)));
    let run = b.bind("n", b.load_static(count), |n| body(&b, n));
    b.define(b.declare("main", &[], &[], Type::UNIT), b.seq(&[next, run]));
    let module = b.finish().unwrap_or_else(|error| panic!("{error}"));
    let output = expected.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect();
    let expected = Outcome { output, trap: None };
    for engine in Engine::ALL {
        assert_eq!(engine.run(&module), expected, "{engine}:\n{module}");
    }
    module
}

/// Prints each of these integers or `bool`s.
fn print(b: &Builder, values: &[Expr]) -> Expr {
    let import = b.import("print_i64", &[Type::I64], Type::UNIT);
    let print = |&value| b.call(import, &[], &[b.convert(Scalar::I64, value)]);
    b.seq(&values.iter().map(print).collect::<Vec<_>>())
}

fn same(b: &Builder, x: Expr, y: Expr) -> Expr {
    b.compare(CompareOp::Eq, x, y)
}

/// How many seeds a test tries. `ILX_SEEDS=n` asks for `n` in place of the usual number.
fn seeds(usual: u64) -> u64 {
    std::env::var("ILX_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

fn agrees_with_the_evaluator(seeds: u64, engine: fn(&Verified) -> Vec<i64>) {
    let mut entries = 0;
    for seed in 0..seeds {
        let program = generate::program(seed);
        let module = translate::translate(&program).unwrap_or_else(|e| panic!("seed {seed}: {e}"));
        let expected = term::evaluate(&program);
        assert_eq!(engine(&module), expected, "seed {seed}:\n{}", *module);
        entries += expected.len() as u64;
    }
    assert!(entries > 10 * seeds, "the programs log too little to tell a wrong translation");
}

#[test]
fn random_trees_interpret_as_they_evaluate() {
    agrees_with_the_evaluator(seeds(200), interpreted);
}

#[test]
fn random_trees_compile_as_they_evaluate() {
    agrees_with_the_evaluator(seeds(16), compiled);
}

#[test]
fn random_trees_print_as_text_that_parses_back() {
    for seed in 0..20 {
        let text = translate::translate(&generate::program(seed)).unwrap().to_string();
        assert_eq!(ilx::parse("printed.ilx", &text).unwrap().verify().unwrap().to_string(), text);
    }
}

/// Builds, compiles, runs and drops a function of one number, all on a 2 MiB thread.
fn on_a_small_stack(argument: i64, body: fn(&Builder, Expr) -> Expr) -> i64 {
    let work = move || {
        let b = Builder::new();
        let n = b.var("n", Type::I64);
        b.define(b.declare("main", &[], &[n], Type::I64), body(&b, n.get()));
        let program = Program::compile(&b.finish().unwrap(), &Options::default()).unwrap();
        let mut instance = Instance::new(&program, Imports::new()).unwrap();
        program.function("main").unwrap().call(&mut instance, (argument,)).unwrap()
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

/// The sum depends on the argument, so all of it reaches the code generator.
#[test]
fn a_hundred_thousand_lets_nest_in_their_bodies() {
    fn nest(b: &Builder, depth: u32, x: Expr, n: Expr) -> Expr {
        match depth {
            0 => x,
            _ => b.bind("x", b.binary(BinaryOp::Add, x, n), |x| nest(b, depth - 1, x, n)),
        }
    }
    assert_eq!(on_a_small_stack(3, |b, n| nest(b, 100_000, b.lit(0i64), n)), 300_000);
}

#[test]
fn a_hundred_thousand_lets_nest_in_their_values() {
    let nest = |b: &Builder, n| (0..100_000).fold(n, |value, _| b.bind("x", value, |x| x));
    assert_eq!(on_a_small_stack(3, nest), 3);
}
