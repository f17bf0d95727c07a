//! Every way of running a module, behind one call.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use ilx::Verified;
use ilx::host::{Imports, RunError, TrapKind, Value};
use ilx::interpret::{Interpreter, Limits};
use ilx_erase::{Mode, erase_with};
use ilx_jit::{Instance, Options, Program};

/// A way of running a module. All must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The interpreter, which defines the meaning.
    Interpreted,
    /// The interpreter, after erasure.
    Erased(Mode),
    /// Native code, without the optimiser.
    Unoptimised,
    /// Optimised native code, in a world closed but for the entries that are called.
    Optimised(Mode),
    /// Optimised native code in which every `fn` is an entry, as it is by default when embedded.
    OpenWorld,
    /// Optimised native code that collects at every allocation, and poisons what it frees.
    Collecting,
}

impl Engine {
    /// All of them, the simplest first.
    pub const ALL: &[Engine] = &[
        Engine::Interpreted,
        Engine::Erased(Mode::Classes),
        Engine::Erased(Mode::Pointers),
        Engine::Unoptimised,
        Engine::Optimised(Mode::Classes),
        Engine::Optimised(Mode::Pointers),
        Engine::OpenWorld,
        Engine::Collecting,
    ];

    /// Runs `main` with the imports of `ilx run`.
    pub fn run(self, module: &Verified) -> Outcome {
        self.run_each(module, &["main"]).remove(0)
    }

    /// Calls each of `entries` in turn, in one instance. The compiler verifies its SSA after each pass.
    pub fn run_each(self, module: &Verified, entries: &[&str]) -> Vec<Outcome> {
        // For the slow engines: enough for any test, and quick to fill in one that overflows it.
        const STACK_BYTES: usize = 16 << 20;
        let limits = Limits::default().stack_bytes(STACK_BYTES);
        let open = Options::default().verify(true);
        let closed = open.clone().entry_points(entries.iter().copied());
        match self {
            Engine::Interpreted => interpret(module, entries, limits),
            Engine::Erased(mode) => interpret(&erase_with(module, mode), entries, limits),
            Engine::Unoptimised => compile(module, entries, &closed.optimise(false)),
            Engine::Optimised(mode) => compile(module, entries, &closed.mode(mode)),
            Engine::OpenWorld => compile(module, entries, &open),
            Engine::Collecting => {
                compile(module, entries, &closed.collect_always(true).stack_limit(STACK_BYTES))
            }
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, mode) = match *self {
            Engine::Interpreted => ("interpreted", Mode::Classes),
            Engine::Erased(mode) => ("erased", mode),
            Engine::Unoptimised => ("unoptimised", Mode::Classes),
            Engine::Optimised(mode) => ("optimised", mode),
            Engine::OpenWorld => ("open_world", Mode::Classes),
            Engine::Collecting => ("collecting", Mode::Classes),
        };
        write!(f, "{name}{}", if mode == Mode::Pointers { "_pointers" } else { "" })
    }
}

/// Interprets `entries` under limits that stop a runaway within a fraction of a second.
pub fn interpret_briefly(module: &Verified, entries: &[&str]) -> Vec<Outcome> {
    let limits = Limits::default().steps(50_000).stack_bytes(1 << 20).heap_bytes(16 << 20);
    interpret(module, entries, limits)
}

fn interpret(module: &Verified, entries: &[&str], limits: Limits) -> Vec<Outcome> {
    let output = Output::default();
    let imports = Imports::standard(output.clone());
    let mut interpreter = Interpreter::with_limits(module, imports, limits).expect("it links");
    entries.iter().map(|entry| Outcome::new(interpreter.call(entry, &[]), &output)).collect()
}

fn compile(module: &Verified, entries: &[&str], options: &Options) -> Vec<Outcome> {
    let output = Output::default();
    let program = Program::compile(module, options).expect("it compiles");
    let mut instance =
        Instance::new(&program, Imports::standard(output.clone())).expect("it links");
    entries.iter().map(|entry| Outcome::new(instance.call(entry, &[]), &output)).collect()
}

type Output = Rc<RefCell<Vec<u8>>>;

/// What one call printed, and how it ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The bytes that it printed.
    pub output: Vec<u8>,
    /// The trap that ended it, if one did.
    pub trap: Option<TrapKind>,
}

impl Outcome {
    fn new(result: Result<Value, RunError>, output: &Output) -> Outcome {
        let trap = result.err().map(|error| match error.trap() {
            Some(trap) => trap.kind,
            None => panic!("the call failed without a trap: {error}"),
        });
        Outcome { output: output.take(), trap }
    }

    /// Whether it did not end by running out of something, which engines do at different points.
    pub fn is_fixed_by_the_language(&self) -> bool {
        use TrapKind::{Interrupted, OutOfMemory, StackOverflow};
        !matches!(self.trap, Some(Interrupted | OutOfMemory | StackOverflow))
    }

    /// Says where `found` first departs from this outcome.
    pub fn difference(&self, found: &Outcome) -> String {
        let [expected, found] = [self, found].map(Outcome::lines);
        match expected.iter().zip(&found).zip(1..).find(|((expected, found), _)| expected != found)
        {
            Some(((expected, found), line)) => {
                format!("line {line}: expected {expected}, found {found}")
            }
            None => "no difference".into(),
        }
    }

    /// Panics, saying where, unless `found` is this outcome.
    #[track_caller]
    pub fn assert_is(&self, found: &Outcome) {
        assert!(self == found, "{}", self.difference(found));
    }

    fn lines(&self) -> Vec<String> {
        let lines = self.output.split_inclusive(|&byte| byte == b'\n');
        let end = self.trap.map_or("the end".into(), |trap| format!("trap: {trap}"));
        lines.map(|line| format!("`{}`", line.escape_ascii())).chain([end]).collect()
    }
}
