//! Every way of running a module, behind one call.

use std::cell::RefCell;
use std::fmt;
use std::pin::pin;
use std::rc::Rc;
use std::str::FromStr;
use std::task::{Context, Poll, Waker};

use ilx::host::{Imports, Local, RunError, TrapKind, Value};
use ilx::interpret::{Interpreter, Limits};
use ilx::{Scope, Verified};
use ilx_erase::{Mode, erase_library, erase_with};
use ilx_jit::{Instance, Options, Program};

use crate::split::Split;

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
    /// The same, with an assertion in place of each test that the optimiser has removed. It also
    /// spends fuel, in an async call that yields often.
    Rechecking,
    /// Optimised native code in which every `fn` is an entry, as it is by default when embedded.
    OpenWorld,
    /// Optimised native code that collects at every allocation, and poisons what it frees.
    Collecting,
    /// Split into modules, which are erased one at a time, linked, and then optimised.
    Linked(Mode),
    /// Split into modules, which the interpreter is given as the calls come to need them.
    LiveInterpreted,
    /// Likewise for optimised native code. A copy of each is added too, and freed.
    Live,
    /// The same, without the optimiser, collecting at every allocation.
    LiveCollecting,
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
        Engine::Rechecking,
        Engine::OpenWorld,
        Engine::Collecting,
    ];

    /// Those that split the module first, at random points.
    pub const SPLIT: &[Engine] = &[
        Engine::Linked(Mode::Classes),
        Engine::Linked(Mode::Pointers),
        Engine::LiveInterpreted,
        Engine::Live,
        Engine::LiveCollecting,
    ];

    /// Runs `main` with the imports of `ilx run`.
    pub fn run(self, module: &Verified) -> Outcome {
        self.run_each(module, &[Call::to("main")], Room::Ample).remove(0)
    }

    /// Makes each of `calls` in turn, in one instance, going on after a trap.
    pub fn run_each(self, module: &Verified, calls: &[Call], room: Room) -> Vec<Outcome> {
        let mut entries: Vec<&str> = calls.iter().map(|call| &*call.name).collect();
        entries.sort_unstable();
        entries.dedup();
        outcomes(calls, |imports| self.load(module, imports, &entries, room))
    }

    /// Whether it collects at every allocation.
    pub fn collects_always(self) -> bool {
        matches!(self, Engine::Collecting | Engine::LiveCollecting)
    }

    /// Makes `entries` ready to call. The compiler verifies its SSA after each pass.
    pub fn load(self, module: &Verified, imports: Imports, entries: &[&str], room: Room) -> Loaded {
        // For the slow engines: enough for any test, and quick to fill in one that overflows it.
        const SLOW_STACK_BYTES: usize = 16 << 20;
        let mut limits = Limits::default().stack_bytes(SLOW_STACK_BYTES);
        let mut open = Options::default().verify(true);
        if self.collects_always() {
            open = open.stack_limit(SLOW_STACK_BYTES);
        }
        if room == Room::Little {
            limits = limits.stack_bytes(LITTLE_STACK_BYTES).heap_bytes(LITTLE_HEAP_BYTES);
            open = open.stack_limit(LITTLE_STACK_BYTES).heap_limit(LITTLE_HEAP_BYTES);
        }
        let closed = open.clone().entry_points(entries.iter().copied());
        match self {
            Engine::Interpreted => interpret(module, imports, limits),
            Engine::Erased(mode) => interpret(&erase_with(module, mode), imports, limits),
            Engine::Unoptimised => compile(module, imports, &closed.optimise(false)),
            Engine::Optimised(mode) => compile(module, imports, &closed.mode(mode)),
            Engine::Rechecking => compile_yielding(module, imports, closed.recheck(true)),
            Engine::OpenWorld => compile(module, imports, &open),
            Engine::Collecting => compile(module, imports, &closed.collect_always(true)),
            Engine::Linked(mode) => {
                let parts = Split::new(module, entries).modules();
                let erased: Vec<_> = parts.iter().map(|part| erase_library(part, mode)).collect();
                compile(&ilx::link(&erased).expect("they link"), imports, &closed)
            }
            Engine::LiveInterpreted => interpret_live(Split::new(module, entries), imports, limits),
            Engine::Live => compile_live(Split::new(module, entries), imports, open),
            Engine::LiveCollecting => {
                let options = open.optimise(false).collect_always(true);
                compile_live(Split::new(module, entries), imports, options)
            }
        }
    }
}

impl FromStr for Engine {
    type Err = String;

    fn from_str(name: &str) -> Result<Engine, String> {
        let all = [Engine::ALL, Engine::SPLIT].concat();
        let names: Vec<String> = all.iter().map(Engine::to_string).collect();
        let index = names.iter().position(|known| known == name);
        index.map(|index| all[index]).ok_or_else(|| format!("try {}", names.join(", ")))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, mode) = match *self {
            Engine::Interpreted => ("interpreted", Mode::Classes),
            Engine::Erased(mode) => ("erased", mode),
            Engine::Unoptimised => ("unoptimised", Mode::Classes),
            Engine::Optimised(mode) => ("optimised", mode),
            Engine::Rechecking => ("rechecking", Mode::Classes),
            Engine::OpenWorld => ("open_world", Mode::Classes),
            Engine::Collecting => ("collecting", Mode::Classes),
            Engine::Linked(mode) => ("linked", mode),
            Engine::LiveInterpreted => ("live_interpreted", Mode::Classes),
            Engine::Live => ("live", Mode::Classes),
            Engine::LiveCollecting => ("live_collecting", Mode::Classes),
        };
        write!(f, "{name}{}", if mode == Mode::Pointers { "_pointers" } else { "" })
    }
}

/// How much stack and heap a run gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    /// Enough for any fixture.
    Ample,
    /// Plenty for what [`interpret_briefly`] finishes, and quickly filled by a runaway.
    Little,
}

const LITTLE_STACK_BYTES: usize = 512 << 10;
const LITTLE_HEAP_BYTES: usize = 64 << 20;

/// A call from the host of a function whose parameters are `i64`s.
#[derive(Clone)]
pub struct Call {
    /// The function.
    pub name: String,
    /// Its arguments.
    pub args: Vec<i64>,
}

impl Call {
    /// A call without arguments.
    pub fn to(name: &str) -> Call {
        Call { name: name.into(), args: Vec::new() }
    }
}

/// An instance of a module on some engine, which calls a function by name.
pub type Loaded = Box<dyn FnMut(&str, &[Value]) -> Result<Value, RunError>>;

/// Interprets `calls` under limits that stop a runaway within a fraction of a second.
pub fn interpret_briefly(module: &Verified, calls: &[Call]) -> Vec<Outcome> {
    let limits = Limits::default()
        .fuel(50_000)
        .stack_bytes(LITTLE_STACK_BYTES / 8)
        .heap_bytes(LITTLE_HEAP_BYTES / 8);
    outcomes(calls, |imports| interpret(module, imports, limits))
}

fn interpret(module: &Verified, imports: Imports, limits: Limits) -> Loaded {
    let mut interpreter = Interpreter::with_limits(module, imports, limits).expect("it links");
    Box::new(move |name, args| interpreter.call(name, args))
}

fn compile(module: &Verified, imports: Imports, options: &Options) -> Loaded {
    let program = Program::compile(module, options).expect("it compiles");
    let mut instance = Instance::new(&program, imports).expect("it links");
    Box::new(move |name, args| instance.call(name, args))
}

fn compile_yielding(module: &Verified, imports: Imports, options: Options) -> Loaded {
    /// A prime, so that a long run yields at each place where it can.
    const SLICE: u64 = 211;
    let program = Program::compile(module, &options.fuel(true)).expect("it compiles");
    let limits = Limits::default().yield_every(SLICE);
    let mut instance =
        Instance::with_limits(&program, imports, Local::default(), limits).expect("it links");
    Box::new(move |name, args| {
        let mut call = pin!(instance.call_async(name, args));
        loop {
            if let Poll::Ready(result) = call.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return result;
            }
        }
    })
}

fn interpret_live(split: Split, imports: Imports, limits: Limits) -> Loaded {
    let first = split.part(0, &Scope::new());
    let mut interpreter = Interpreter::with_limits(&first, imports, limits).expect("it links");
    let mut added = 1;
    Box::new(move |name, args| {
        while added < split.parts_needed(name) {
            let part = split.part(added, &interpreter.scope());
            interpreter.add_unnamed(&part).expect("it is added");
            interpreter.add(&part).expect("it is added");
            interpreter.collect();
            added += 1;
        }
        interpreter.call(name, args)
    })
}

fn compile_live(split: Split, imports: Imports, options: Options) -> Loaded {
    let first = split.part(0, &Scope::new());
    let program = Program::compile(&first, &options.live(true)).expect("it compiles");
    let mut instance = Instance::new(&program, imports).expect("it links");
    let mut added = 1;
    // The copies leave methods and constants for the others to use, and take them away again.
    let mut copies = Vec::new();
    Box::new(move |name, args| {
        while added < split.parts_needed(name) {
            let part = split.part(added, &instance.scope().expect("it is live"));
            copies.push(instance.add_unnamed(&part).expect("it is added"));
            instance.add(&part).expect("it is added");
            added += 1;
        }
        let result = instance.call(name, args);
        if copies.pop().is_some() {
            instance.collect();
        }
        result
    })
}

fn outcomes(calls: &[Call], load: impl FnOnce(Imports) -> Loaded) -> Vec<Outcome> {
    let output = Output::default();
    let mut loaded = load(Imports::standard(output.clone()));
    let outcome = |call: &Call| {
        let args: Vec<Value> = call.args.iter().copied().map(Value::I64).collect();
        Outcome::new(loaded(&call.name, &args), &output)
    };
    calls.iter().map(outcome).collect()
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
            // This is never the right outcome, and its message names the pass.
            Some(trap) if trap.kind == TrapKind::FailedRecheck => panic!("{error}"),
            Some(trap) => trap.kind,
            None => panic!("the call failed without a trap: {error}"),
        });
        Outcome { output: output.take(), trap }
    }

    /// Whether it did not end by running out of something, which engines do at different points.
    pub fn is_fixed_by_the_language(&self) -> bool {
        use TrapKind::{OutOfFuel, OutOfMemory, StackOverflow};
        !matches!(self.trap, Some(OutOfFuel | OutOfMemory | StackOverflow))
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

    /// Each line of output, quoted, and then how it ended.
    pub fn lines(&self) -> Vec<String> {
        let lines = self.output.split_inclusive(|&byte| byte == b'\n');
        let end = self.trap.map_or("the end".into(), |trap| format!("trap: {trap}"));
        lines.map(|line| format!("`{}`", line.escape_ascii())).chain([end]).collect()
    }
}
