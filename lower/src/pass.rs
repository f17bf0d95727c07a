//! The name of each pass. [`pipeline`](crate::pipeline) has the order in which they run.

macro_rules! passes {
    ($($variant:ident $name:literal $summary:literal)*) => {
        /// A step of the optimiser, which can be timed, skipped and printed after.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Pass {
            $(#[doc = $summary] $variant,)*
        }

        impl Pass {
            /// Every pass, in the order in which each first runs on a function.
            pub const ALL: &[Pass] = &[$(Pass::$variant),*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Pass::$variant => $name,)*
                }
            }

            /// What it does, in a line.
            pub fn summary(self) -> &'static str {
                match self {
                    $(Pass::$variant => $summary,)*
                }
            }
        }
    };
}

passes! {
    Build "build" "Instantiates a function as SSA, or copies another to start from"
    Tidy "tidy" "Removes dead code, after each pass that changed something"
    TieMarks "tie-marks" "Ties each `independent` to the loop that it was written in"
    Simplify "simplify" "Folds constants, numbers values, forwards stores and resolves calls"
    Specialise "specialise" "Copies a function for the shapes of its arguments"
    Inline "inline" "Replaces a call by the body of its callee"
    SelfTailCalls "self-tail-calls" "Turns a function's tail calls of itself into a loop"
    RaiseArity "raise-arity" "Turns `f(a)(b)` into one call of a copy of `f`"
    ScalarReplace "scalar-replace" "Keeps an object that does not escape in variables"
    UnboxMerges "unbox-merges" "Passes a tag and slots where objects meet at a merge"
    ThreadJumps "thread-jumps" "Copies a test to the edges that decide it"
    Flow "flow" "Follows shapes and null through the whole unit"
    Devirtualise "devirtualise" "Tests for the likely receivers of a virtual call"
    WorkerWrapper "worker-wrapper" "Passes a closure's captures in its place, and drops unused parameters"
    Ranges "ranges" "Drops the tests and shifts that the ranges of integers make idle"
    RotateLoops "rotate-loops" "Moves a loop's test to its bottom"
    PeelLoops "peel-loops" "Copies a loop's first round, so that the others lose its invariant tests"
    PeelRecursion "peel-recursion" "Tests the base case of a recursion at the call site"
    DecideTests "decide-tests" "Drops the tests and virtual calls that `flow` decides"
    ModuloCons "modulo-cons" "Builds `x :: f(rest)` front to back, in a loop"
    HoistInvariants "hoist-invariants" "Moves loads and checks that a loop cannot change out of it"
    Sink "sink" "Moves an allocation into the arm that uses it"
    DeferCapture "defer-capture" "Makes a continuation only on the paths that keep it"
    Select "select" "Turns a branch between cheap values into a conditional move"
    Straighten "straighten" "Joins blocks, and jumps over empty ones"
    Vectorise "vectorise" "Runs several rounds of an `independent` loop at once"
}

impl Pass {
    /// The pass with this [`name`](Pass::name).
    pub fn named(name: &str) -> Option<Pass> {
        Pass::ALL.iter().copied().find(|pass| pass.name() == name)
    }

    /// Whether code can be made without it. Asking to skip any other pass does nothing.
    pub fn is_optional(self) -> bool {
        !matches!(self, Pass::Build | Pass::Tidy | Pass::TieMarks)
    }
}

impl std::fmt::Display for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(self.name())
    }
}
