//! The choices that are fixed when a program is compiled.

use ilx::Name;
use ilx_erase::Mode;
use ilx_lower::{Diagnostics, Pass};

use crate::{Cpu, Target};

/// How to compile a [`Program`](crate::Program), and the most that its instances may use.
/// Each can be given lower [`Limits`](crate::Limits) of its own.
///
/// ```
/// let options = ilx_jit::Options::default().entry_points(["main"]).heap_limit(64 << 20);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) optimise: bool,
    pub(crate) entry_points: Option<Vec<Name>>,
    pub(crate) live: bool,
    pub(crate) mode: Mode,
    pub(crate) target: Target,
    pub(crate) cpu: Cpu,
    pub(crate) prepare_image: bool,
    pub(crate) heap_limit: usize,
    pub(crate) stack_limit: usize,
    pub(crate) interruptible: bool,
    pub(crate) fuel: bool,
    pub(crate) perf_map: bool,
    pub(crate) debug_info: bool,
    pub(crate) diagnostics: Diagnostics,
    pub(crate) collect_always: bool,
    pub(crate) nursery_size: Option<usize>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            optimise: true,
            entry_points: None,
            live: false,
            mode: Mode::default(),
            target: Target::default(),
            cpu: Cpu::default(),
            prepare_image: false,
            heap_limit: 4 << 30,
            stack_limit: 512 << 20,
            interruptible: false,
            fuel: false,
            perf_map: false,
            debug_info: false,
            diagnostics: Diagnostics::default(),
            collect_always: false,
            nursery_size: None,
        }
    }
}

impl Options {
    /// Whether to run the optimiser. It is on by default.
    pub fn optimise(self, optimise: bool) -> Options {
        Options { optimise, ..self }
    }

    /// The only functions that the host will call. By default it may call any `fn`.
    ///
    /// Less is compiled. And if none of them is generic, and neither they nor the imports pass an
    /// object, the optimiser knows every use of a static; no closure can then cross to or from Rust.
    pub fn entry_points(self, names: impl IntoIterator<Item = impl Into<Name>>) -> Options {
        Options { entry_points: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Whether instances can be [given new modules](crate::Store::add) as they run. It is off by
    /// default.
    ///
    /// Each instance then has its own copy of the code, a `replaceable fn` is called through a cell,
    /// and the optimiser assumes nothing that another module could undo. Closures are erased to
    /// classes, whatever the [mode](Options::mode).
    pub fn live(self, live: bool) -> Options {
        Options { live, ..self }
    }

    /// How closures are erased.
    pub fn mode(self, mode: Mode) -> Options {
        Options { mode, ..self }
    }

    /// The processor and system to compile for, by default this one. A program for another can be
    /// [saved](crate::Program::save) and [listed](crate::Program::listing), but has no instances here.
    pub fn target(self, target: Target) -> Options {
        Options { target, ..self }
    }

    /// Which processors the code must run on. By default it may use all that this one has.
    pub fn cpu(self, cpu: Cpu) -> Options {
        Options { cpu, ..self }
    }

    /// Whether the program is going to be [saved](crate::Program::save). If so, compiling does what
    /// an image needs, such as printing the module, and saving need not compile it a second time.
    pub fn prepare_image(self, prepare_image: bool) -> Options {
        Options { prepare_image, ..self }
    }

    /// How many bytes of objects an instance may keep alive; 4 GiB by default. Past that it traps
    /// with `out of memory`. The young generation may add up to half as much again.
    pub fn heap_limit(self, bytes: usize) -> Options {
        Options { heap_limit: bytes, ..self }
    }

    /// How many bytes of stack an instance may use; 512 MiB by default, and at most 2 GiB. Past that
    /// it traps with `stack overflow`.
    pub fn stack_limit(self, bytes: usize) -> Options {
        Options { stack_limit: bytes, ..self }
    }

    /// Whether a token, a deadline or another thread can stop a running call. It is off by default, because it adds a test
    /// to each loop, to each function that calls another, and to each import call or bulk instruction.
    pub fn interruptible(self, interruptible: bool) -> Options {
        Options { interruptible, ..self }
    }

    /// Whether the code spends [fuel](crate::Limits::fuel), so that a host can bound its work or make
    /// it yield. It is off by default, because it adds a count to each loop and to most calls.
    pub fn fuel(self, fuel: bool) -> Options {
        Options { fuel, ..self }
    }

    /// Whether to list the compiled functions in `/tmp/perf-PID.map`, where `perf` looks for them.
    pub fn perf_map(self, perf_map: bool) -> Options {
        Options { perf_map, ..self }
    }

    /// Whether to describe the code to gdb: its functions, what was inlined into them, and the
    /// position of each instruction. The code is the same either way, and an image keeps this.
    pub fn debug_info(self, debug_info: bool) -> Options {
        Options { debug_info, ..self }
    }

    /// Whether to check the optimiser's work as the program runs. Each test that it removes, and
    /// each class that it assumes of an object, stays as an assertion. One that fails traps with
    /// [`TrapKind::FailedRecheck`](crate::TrapKind::FailedRecheck), and names the pass.
    pub fn recheck(mut self, recheck: bool) -> Options {
        self.diagnostics.recheck = recheck;
        self
    }

    /// Leaves out one more of the optimiser's passes, if it is [optional](Pass::is_optional).
    pub fn skip(mut self, pass: Pass) -> Options {
        self.diagnostics.skipped.push(pass);
        self
    }

    /// Stops optimising after this many changes. Halving it finds the change that breaks a program,
    /// which [`Program::passes`](crate::Program::passes) then names.
    pub fn max_changes(mut self, changes: usize) -> Options {
        self.diagnostics.max_changes = Some(changes);
        self
    }

    /// For tests: verify the SSA after every pass, and Cranelift's input.
    #[doc(hidden)]
    pub fn verify(mut self, verify: bool) -> Options {
        self.diagnostics.verify = verify;
        self
    }

    /// For tests: collect at every allocation, and poison what is freed.
    #[doc(hidden)]
    pub fn collect_always(self, collect_always: bool) -> Options {
        Options { collect_always, ..self }
    }

    /// For tests: keep the nursery at this size.
    #[doc(hidden)]
    pub fn nursery_size(self, bytes: usize) -> Options {
        Options { nursery_size: Some(bytes), ..self }
    }
}
