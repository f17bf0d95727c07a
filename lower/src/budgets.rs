//! Every number that bounds the optimiser's work or the growth of code, with its reason.
//!
//! None of them bears on what a program means: with any other value the code is still right. Sizes
//! are in the units of [`Function::size`](crate::ssa::Function::size), about one for each machine
//! instruction. A *kernel* is a function for a device, or one with a loop to vectorise; a call left
//! in it is an error or a cliff, so most of these do not apply there.

/// How far instantiation runs ahead of the program. Past these an instance is compiled on first use.
pub mod instances {
    /// Levels of polymorphic recursion. Nested data is seldom deeper, and each level may double.
    pub const RECURSION_DEPTH: u32 = 3;
    /// Instances in all for polymorphic recursion, in case it branches.
    pub const RECURSIVE: usize = 200;
    /// Those of them that are past the first level, and are reached through a generic virtual method.
    /// Such a recursion branches at each type that the method is called at, and every class that it
    /// makes needs an entry for each. A program that is finite seldom has any.
    pub const BRANCHES: usize = 2;
    /// Instances of generic virtual methods that are made only because a call *might* reach them,
    /// besides one for each function of the module. Most such pairs of class and type never meet.
    pub const SPECULATIVE: usize = 100;
    /// Functions in one unit, besides [`PER_FUNCTION`] for each of the module's. This stops growth
    /// round a cycle that is longer than [`ANCESTRY`], and is far above what real programs need.
    pub const PER_UNIT: usize = 8_000;
    pub const PER_FUNCTION: usize = 16;
    /// Functions in a unit that the running program waits for, which should be a short wait.
    pub const PER_LAZY_UNIT: usize = 500;
    /// The size, with all that it calls, past which a later unit calls an instance and does not
    /// compile it again. Nothing so large is inlined for the sake of an allocation.
    pub const HEAVY: usize = 160;
    /// How far back the chain of requests is searched for signs of endless growth. The search runs
    /// for each request, so it must not depend on the size of the program.
    pub const ANCESTRY: usize = 48;
}

/// How often the passes run.
pub mod rounds {
    /// Of the simplifier and the passes that feed it, on one function. Each costs a whole walk.
    pub const ORDINARY: usize = 6;
    /// The same for a kernel, where each round may peel only one layer of closures.
    pub const KERNEL: usize = 64;
    /// Functions that wait for a callee to be optimised. Each holds its half-made body, so a deeper
    /// callee is put off, and not inlined.
    pub const WAITING: usize = 400;
    /// Searches for block parameters with one value. Each finds those of one more level of loops.
    pub const TIDY: usize = 8;
    /// Of folding by ranges for a device, where a branch that has gone may uncover another guard.
    pub const DEVICE_RANGES: usize = 4;
}

/// The largest callee that is inlined, by what inlining it is likely to save.
pub mod inline {
    /// One without calls that is no larger than the call itself, whatever the budget.
    pub const FREE: usize = 8;
    /// One that never returns. It only reports an error, so its speed does not matter.
    pub const COLD: usize = 4;
    /// Any, while the call with its spills and its test of the stack is much of its cost.
    pub const SMALL: usize = 24;
    /// What each constant argument adds to that, for the test and the arm that it may remove.
    pub const PER_CONSTANT: usize = 6;
    /// One that returns a new object, which the caller may take apart and so never allocate.
    pub const PRODUCER: usize = 80;
    /// One that looks inside an argument that the caller allocates. That saves the allocation and
    /// usually an indirect call too.
    pub const CONSUMER: usize = 160;
    /// One with a single call site, so that no code is duplicated. Not one with a loop, which does
    /// better with the registers to itself.
    pub const SINGLE_USE: usize = 300;

    /// What inlining may add to a function, besides [`GROWTH_FACTOR`] times its own size. So the
    /// program grows by a constant factor at most.
    pub const GROWTH: usize = 600;
    pub const GROWTH_FACTOR: usize = 2;
    /// The same for a kernel. It only keeps an exponential nest of calls from filling memory.
    pub const KERNEL_GROWTH: usize = 200_000;
    /// What one callee may add to one caller. A long run of calls to the same function, as in
    /// code that prints, is seldom hot and would use up the whole budget.
    pub const REPEATED: usize = 300;
    /// Bodies inlined within each other. The check for recursion searches them all.
    pub const DEPTH: usize = 200;
}

/// Copies of a function for the shapes of its arguments.
pub mod specialise {
    /// The size of all the copies, besides [`GROWTH_FACTOR`] times that of the originals. A small
    /// program may thus be specialised through and through, and a large one grows linearly.
    pub const GROWTH: usize = 12_000;
    pub const GROWTH_FACTOR: usize = 2;
    /// What a copy is charged besides its size, so that tiny ones cannot multiply for free.
    pub const OVERHEAD: usize = 8;
    /// The largest function that is copied. One copy should not take much of the budget.
    pub const SIZE: usize = 1_500;
    /// Copies of one function that each asked for the next. A longer series is likely endless.
    pub const NESTED: usize = 10;
    /// Refinements of a class that are made by methods of its other refinements, and still get
    /// methods of their own. A closure that wraps another step round itself starts such a series,
    /// whose later members would each run only briefly.
    pub const SELF_MADE: usize = 2;
    /// Shapes in the tree of one refined shape. Without a bound recursion would grow it for ever.
    pub const SHAPE_WEIGHT: u32 = 48;
    /// Parameters up to which a function's arity is raised. By then most are passed in memory.
    pub const RAISED_PARAMS: usize = 16;
    /// Times that it is raised. A recursion that applies its own result would go on for ever.
    pub const RAISINGS: usize = 6;
    /// Arguments of one call of an unknown closure. Each further count is a method for every shape.
    pub const APPLIED_ARGUMENTS: usize = 15;
    /// Parameters of a worker. Further ones would be passed in memory, like the closure's slots.
    pub const WORKER_PARAMS: usize = 8;
}

/// What a large module is allowed instead. Most of its code runs seldom, so the generous budgets
/// are kept for the functions that *repeat*: those that loop or call themselves.
pub mod large {
    /// Instructions of ILX past which a module is large. That is some thousand lines of source that
    /// are in use, below which even the generous budgets take little time.
    pub const MODULE: usize = 12_000;

    /// What inlining may add to a function that does not repeat, besides its own size again.
    pub const GROWTH: usize = 150;
    /// What one callee may add to it.
    pub const REPEATED: usize = 100;
    /// Bodies inlined within each other, past which a function that may recur is inlined only for
    /// an argument of known shape. Small functions that call each other would otherwise be unrolled
    /// into every one of them, until its budget ran out.
    pub const RECURSIVE_DEPTH: usize = 2;

    /// Copies of functions that do not repeat, and refined shapes, stop when one part in this many
    /// of the budget for copies is spent. The rest is kept for the likes of `map` and `fold`.
    pub const SHARE: usize = 4;
    /// What each copy of a function may duplicate for free: about the call that it saves. A larger
    /// function that does not repeat has just one copy, which often replaces it.
    pub const FREE_COPY: usize = 24;
    /// What all the copies of one that repeats may duplicate beyond that.
    pub const DUPLICATED: usize = 600;

    /// What the copies of its leaves may add to a walk over a tree, however large that is.
    pub const LEAVES_IN_ALL: usize = 40;
}

/// Tests for the likely receivers of a virtual call.
pub mod devirtualise {
    /// Tests before one call. Each is paid for by every receiver that comes after it.
    pub const TESTS: usize = 3;
    /// With up to this many possible receivers, those with a [`CHEAP_METHOD`] are still tested for:
    /// the leaves of an interpreter's tree are most of its nodes.
    pub const RECEIVERS: usize = 16;
    /// The size of a method that costs less than calling it.
    pub const CHEAP_METHOD: usize = 10;
    /// Receivers that are listed at all, so that a call's cost does not grow with the program. It
    /// is above [`RECEIVERS`] because refinements of a listed class are then left out.
    pub const CANDIDATES: usize = 64;
    /// Shapes that flow analysis lists for one value. It bounds how often a node can change.
    /// With fewer than [`RECEIVERS`], calls would test for shapes that never reach them.
    pub const FLOW_SHAPES: usize = RECEIVERS;
}

/// What the simplifier remembers. Each bound keeps its walk linear in a very large function.
pub mod simplify {
    /// Facts about one value or expression that are searched, the latest first.
    pub const RECENT_FACTS: usize = 8;
    /// Mutable places whose contents are known. Each branch copies the list.
    pub const PLACES: usize = 12;
    /// Instructions between a comparison and the tests that it is made of. A three-way comparison
    /// is two conversions, a subtraction and perhaps a scaling.
    pub const CASE_DEPTH: u32 = 3;
}

/// The analysis of integer ranges. Running out of any of these leaves a check in place.
pub mod ranges {
    /// Walks over a function before the guesses about its loops are given up. Each settles one more
    /// variable that depends on another.
    pub const GUESSES: usize = 4;
    /// Steps through the facts about one value to those that hold at a point.
    pub const SCOPE_STEPS: usize = 32;
    /// Parts of a conjunction that are learnt from.
    pub const CONJUNCTS: usize = 8;
    /// Instructions that are looked through to write a value as a sum.
    pub const SUM_DEPTH: u32 = 4;
    /// Terms in an inequality. Indices are seldom made of more than a row, a column and an offset.
    pub const TERMS: usize = 4;
    /// Steps of search for a proof that removes a check. It allows an induction over a loop,
    /// with the side proofs that its sums do not wrap.
    pub const THOROUGH_PROOF: u32 = 80;
    /// The same for any other comparison. Most cannot be decided, and all their steps are wasted.
    pub const QUICK_PROOF: u32 = 3;
    /// Steps of one proof that wait on each other, so that a dead end does not take all the rest.
    pub const PROOF_DEPTH: u32 = 10;
}

/// Passing the slots of an object where paths meet, on a CPU. Each slot takes a register.
pub mod unbox {
    /// Shapes at one merge. A call becomes a switch with a copy of the method for each.
    pub const CASES: usize = 4;
    /// The slots of them all: about as many as there are free registers.
    pub const SLOTS: usize = 12;
}

/// Copying a block to the edges that decide its test.
pub mod thread {
    /// Instructions in the block. A larger one gains little from losing one branch.
    pub const BLOCK: usize = 10;
    /// Instructions that all its copies add.
    pub const GROWTH: usize = 120;
    /// Instructions from a parameter to the test: a tag, a conversion, a comparison and a `not`.
    pub const TEST_DEPTH: usize = 4;
}

pub mod loops {
    /// Instructions in all the copies of a header that rotation makes, to save one jump a round.
    pub const ROTATED: usize = 32;
    /// Instructions after a loop's last test that still leave it at the bottom: the counters' steps.
    pub const LATCH: usize = 2;
    /// Instructions in a loop whose first round is copied, and in all such loops of one function.
    pub const PEELED: usize = 160;
    pub const PEELED_IN_ALL: usize = 640;
    /// Instructions that may be copied for each one that the later rounds lose.
    pub const PEELED_PER_SAVED: usize = 12;
    /// Writes in a loop that each load is compared with. With more, no mutable load is hoisted.
    pub const WRITES: usize = 32;
    /// Instructions in a loop that is vectorised. Widening may copy each one sixteen times.
    pub const VECTORISED: usize = 2_000;
    /// A vector loop is unrolled until it has about this many, which hides its own overhead.
    pub const UNROLLED: usize = 64;
    /// But at most this often, so that short arrays still reach it.
    pub const UNROLL_FACTOR: usize = 4;
    /// And only while what it loads leaves a few of the sixteen registers free.
    pub const LOADED_VECTORS: usize = 12;
    /// Elements between two loads that share an address. Few stencils are wider, and the distance
    /// in bytes must fit an instruction.
    pub const ANCHOR_REACH: u64 = 64;
    /// Vectors that the inner loops of a vector loop carry: half of the registers.
    pub const CARRIED_VECTORS: u32 = 8;
    /// Rounds that such a loop does at once, if they fit. Four vectors hide the wait for a sum.
    pub const NESTED_WIDTH: u32 = 16;
}

pub mod recursion {
    /// Instructions in the test for a base case, and in the base case. Both go to every call site.
    pub const GUARD: usize = 6;
    /// The same where types are tested first, with one more for each block. It has room for the tests
    /// of three arguments, most of which fold at the call site.
    pub const TYPED_GUARD: usize = 14;
    /// The same for a switch with the arms that call nothing. It has room for a search of a list.
    pub const LEAVES: usize = 30;
    /// What its copies may add to the function, besides its own size again. Each call of itself gets one.
    pub const LEAVES_IN_ALL: usize = 100;
    /// The size that a function may reach by being inlined into itself, which halves its calls.
    pub const UNROLLED: usize = 100;
    /// The largest function that is copied for tail recursion modulo cons.
    pub const MODULO_CONS: usize = 400;
}

pub mod branches {
    /// Instructions in both arms of a branch that becomes a `select`. Both arms then always run.
    pub const SELECT_INSTS: usize = 2;
    /// Values that it chooses. Each is a conditional move that waits for the test.
    pub const SELECTS: usize = 2;
    /// Levels of the dominator tree that an allocation sinks. The path is walked for each one.
    pub const SINK_DISTANCE: usize = 32;
}
