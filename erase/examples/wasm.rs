//! The verifier, the eraser and the interpreter as a WebAssembly module, which `wasm.mjs` calls.
//!
//! ```sh
//! cargo build -p ilx-erase --example wasm --target wasm32-unknown-unknown
//! node erase/examples/wasm.mjs target/wasm32-unknown-unknown/debug/examples/wasm.wasm program.ilx
//! ```

use std::cell::RefCell;
use std::rc::Rc;

use ilx::host::{Imports, RunError};
use ilx::interpret::Interpreter;
use ilx_erase::{Mode, erase_with};

thread_local! {
    /// Holds a module's text, and then the report of its run.
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Gives the buffer this size, and returns its address.
#[unsafe(no_mangle)]
pub extern "C" fn buffer(size: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|bytes| {
        bytes.resize(size, 0);
        bytes.as_mut_ptr()
    })
}

/// Runs the `main` in the buffer: as it is for 0, erased to classes for 1, and to pointers for 2.
/// Leaves its output there, followed by `trap: KIND` or `refused: LINE` if it failed, and returns the
/// size of that.
#[unsafe(no_mangle)]
pub extern "C" fn run(erasure: usize) -> usize {
    let mode = [None, Some(Mode::Classes), Some(Mode::Pointers)][erasure];
    let output = Rc::new(RefCell::new(Vec::new()));
    let text = BUFFER.take();
    let outcome =
        interpret(&String::from_utf8_lossy(&text), mode, Imports::standard(output.clone()));
    let mut report = output.take();
    if let Err(failure) = outcome {
        report.extend(failure.bytes().chain(*b"\n"));
    }
    let size = report.len();
    BUFFER.set(report);
    size
}

fn interpret(text: &str, mode: Option<Mode>, imports: Imports) -> Result<(), String> {
    let refused = |span: ilx::Span| format!("refused: {}", span.line);
    let module = ilx::parse("input.ilx", text).and_then(ilx::Module::verify);
    let mut module = module.map_err(|error| refused(error.span()))?;
    if let Some(mode) = mode {
        module = erase_with(&module, mode);
    }
    let mut interpreter =
        Interpreter::new(&module, imports).map_err(|error| refused(error.span))?;
    match interpreter.call("main", &[]) {
        Ok(_) => Ok(()),
        Err(RunError::Trap(trap)) => Err(format!("trap: {}", trap.kind.name())),
        Err(error) => Err(format!("error: {error}")),
    }
}
