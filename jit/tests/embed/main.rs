//! The embedding API, as a host uses it.

mod calls;
mod classes;
mod closures;
mod continuations;
mod derive;
mod futures;
mod images;
mod limits;
mod live;
mod nesting;
mod objects;
mod targets;
mod values;

use std::sync::LazyLock;

use ilx_jit::{
    HostError, Imports, Instance, Options, Program, RunError, Store, TrapKind, TypedImports, ilx,
};

fn module(text: &str) -> ilx::Verified {
    ilx::parse("guest.ilx", text).and_then(ilx::Module::verify).unwrap()
}

fn compile_text(text: &str, options: Options) -> Program {
    Program::compile(&module(text), &options).unwrap()
}

fn compile(options: Options) -> Program {
    compile_text(include_str!("guest.ilx"), options)
}

/// Every allocation moves every object, so a reference that the host forgot to root goes wrong.
static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| compile(Options::default().collect_always(true)));

fn hooked(
    program: &ilx_jit::runtime::Program,
    hook: impl Fn(&mut Store, i64) -> Result<i64, HostError> + 'static,
) -> Instance {
    let mut imports = Imports::new();
    imports.define_typed("hook", move |store, (x,)| hook(store, x));
    Instance::new(program, imports).unwrap()
}

fn instance() -> Instance {
    hooked(&PROGRAM, |_, x| Ok(x))
}

/// Calls a function from `i64` to `i64`.
fn call(store: &mut Store, name: &str, x: i64) -> Result<i64, RunError> {
    store.program().function(name)?.call(store, (x,))
}

#[track_caller]
fn trap<T>(result: Result<T, RunError>) -> TrapKind {
    result.map(drop).unwrap_err().trap().expect("a trap").kind
}

#[track_caller]
fn mismatch<T>(result: Result<T, RunError>) -> String {
    match result.map(drop) {
        Err(RunError::Mismatch(message)) => message,
        other => panic!("expected a mismatch, found {other:?}"),
    }
}
