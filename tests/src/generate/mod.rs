//! A seeded generator of well-typed modules, for comparing the engines.
//!
//! Code is made top-down from the type that is wanted, and declares functions and closures as it
//! goes. A module also has *probes*: small functions that are dense in tests which an optimiser would
//! like to remove. A trap ends a call, so the host calls each probe many times, with arguments
//! that the optimiser cannot see.
//!
//! A module's output never depends on what the language leaves open. Loops are counted and recursion
//! is on a number that falls, but a function can still reach itself through a variable, so a draft
//! counts only if the interpreter finishes it within a budget.

mod calls;
mod casts;
mod closures;
mod continuations;
mod control;
mod declarations;
mod expressions;
mod identity;
mod ranges;
mod runaway;
mod scalars;
mod scope;
mod script;
mod sequences;
mod statements;
mod types;
mod unfixed;
mod weak;

use fastrand::Rng;

use self::scope::{Frame, Variable};
pub use self::script::Script;
use self::types::{Decl, Signature, Ty};
use crate::shrink::{Sample, optional};
use crate::swarm::{Swarm, draw};

/// The module for `seed`, whose every result the language fixes. [`Script`] runs it.
pub fn generate(seed: u64) -> Sample {
    let mut seeds = Rng::with_seed(seed);
    let mut drafts = std::iter::repeat_with(|| Generator::new(seeds.u64(..)).module());
    let is_fixed = |draft: &Sample| {
        let text = draft.text();
        let script = Script::parse(&text).unwrap_or_else(|error| panic!("{error}"));
        script.expected().is_some()
    };
    drafts.find(is_fixed).expect("there is always another draft")
}

/// A piece of a body. Each instruction in it ends with `; ` or a line break.
type Code = String;

/// Mixes the `i64` on the stack into a static that is printed at the end. Unlike printing it makes
/// no call, which would end the block and make the optimiser forget what is in memory.
const NOTE: &str = "ldsfld notes; ldc i64 31; mul; add; ldc i64 1; add; stsfld notes\n";

/// One way to make a `T` for a type, if it applies, and how often to try it.
type Production<T> = (u32, fn(&mut Generator, &Ty) -> Option<T>);

struct Generator {
    rng: Rng,
    swarm: Swarm,
    /// Out of 1,000, how often to write what may trap.
    risk: u32,
    /// How much deeper expressions may nest.
    depth: u32,
    /// How many more expressions may be other than leaves.
    budget: u32,
    /// How many values have been made since the budget was last filled.
    constructions: u32,
    /// The last number used in a name.
    names: u32,
    text: String,
    decls: Vec<Decl>,
    /// The types that the module uses again and again, so that what one part makes another needs.
    favourites: Vec<Ty>,
    /// The functions that are complete, which any code may call.
    functions: Vec<Signature>,
    /// The closures that are complete: each takes its captures and gives its function type.
    closures: Vec<Signature>,
    statics: Vec<Variable>,
    tags: Vec<continuations::Tag>,
    frame: Frame,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        Generator {
            swarm: Swarm(rng.u64(..)),
            risk: [0, 0, 10, 60][rng.usize(..4)],
            rng,
            depth: 0,
            budget: 0,
            constructions: 0,
            names: 9,
            text: String::new(),
            decls: Vec::new(),
            favourites: vec![Ty::I64, Ty::I64, Ty::func(Ty::I64, Ty::I64)],
            functions: Vec::new(),
            closures: Vec::new(),
            statics: Vec::new(),
            tags: Vec::new(),
            frame: Frame::new(Vec::new(), Ty::UNIT),
        }
    }

    fn module(mut self) -> Sample {
        self.library();
        for _ in 0..self.rng.u32(..3) {
            let ty = Ty::scalar(self.scalar());
            let variable = self.new_static(ty);
            self.statics.push(variable);
        }
        for _ in 0..self.rng.u32(2..8) {
            self.refill();
            if self.one_in(2) {
                self.new_type();
            }
            let ty = self.fresh_type(2);
            self.favourites.push(ty);
        }
        // Most modules are small. They are cheap, and the optimiser can know more about them.
        let (most_steps, probes) = match self.rng.u32(..8) {
            0 => (12, self.rng.u32(..2)),
            1..4 => (4, 0),
            4 => (2, 1),
            _ => (0, self.rng.u32(1..=3)),
        };
        if most_steps > 0 {
            self.choose_tags();
            self.entries(most_steps);
        }
        for _ in 0..probes {
            if self.one_in(3) { self.cast_probe() } else { self.range_probe() }
        }
        self.declare(script::call("notes.show", &[]));
        Sample::new(self.text)
    }

    /// Declares `main` and perhaps other entries, with up to `most_steps` among them.
    fn entries(&mut self, most_steps: usize) {
        let count = [1, 1, 2, 4][self.rng.usize(..4)].min(most_steps / 2);
        let entries = &["main", "main2", "main3", "main4"][..count];
        for name in entries {
            let body = self.body(Frame::new(Vec::new(), Ty::UNIT), |g| {
                let steps = g.repeat(2..=most_steps / count, Generator::top_level_step);
                let last = if g.one_in(16) { g.runaway() } else { Code::new() };
                format!("{steps}{last}ldunit; ret\n")
            });
            self.declare(format!("fn {name}(): unit {body}"));
        }
        // The second call of `main` meets the statics that the first has set.
        for name in entries.iter().chain(&["main"]) {
            self.declare(script::call(name, &[]));
        }
    }

    /// Declares a probe of three `i64`s, and has the host call it with what `argument` chooses.
    fn probe(
        &mut self,
        calls: usize,
        mut argument: impl FnMut(&mut Generator) -> i64,
        write: impl FnOnce(&mut Generator) -> Code,
    ) {
        let params = vec![Ty::I64; 3];
        let name = self.name("probe");
        let signature = Signature { name, generics: Vec::new(), params, result: Ty::UNIT };
        self.refill();
        self.define(&signature, |g| write(g) + "ldunit; ret\n");
        for _ in 0..calls {
            let args = [(); 3].map(|()| argument(self));
            self.declare(script::call(&signature.name, &args));
        }
        // A caller that passes constants gives the optimiser more to reason from.
        if self.one_in(4) {
            let operands: Code = (0..3).map(|_| format!("ldc i64 {}; ", argument(self))).collect();
            let name = &signature.name;
            self.declare(format!("fn {name}.known(): unit {{ {operands}tail call {name} }}"));
            self.declare(script::call(&format!("{name}.known"), &[]));
        }
    }

    /// Sets a new static, or runs a statement and shows a result.
    fn top_level_step(&mut self) -> Code {
        self.refill();
        if self.one_in(4) {
            return self.initialise_static();
        }
        let step = |g: &mut Generator| {
            let is_handled = !g.tags.is_empty() && g.rng.bool();
            let handled = is_handled.then(|| g.over_operands(|g| g.handled(&Ty::I64))).flatten();
            let first =
                handled.map_or_else(|| g.statement(), |code| code + "call print_i64; pop\n");
            first + &g.show_something()
        };
        if self.one_in(3) { self.try_around(step) } else { step(self) }
    }

    fn refill(&mut self) {
        self.constructions = 0;
        (self.depth, self.budget) = (self.rng.u32(3..7), self.rng.u32(8..40));
    }

    fn declare(&mut self, declaration: String) {
        self.text += &optional("", &(declaration + "\n"));
    }

    fn number(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    /// The underscore keeps it from being a built-in name, such as `f64`.
    fn name(&mut self, prefix: &str) -> String {
        format!("{prefix}_{}", self.number())
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    /// Whether to write something here that may trap.
    fn is_risky(&mut self) -> bool {
        self.rng.u32(..1000) < self.risk
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        self.rng.choice(items).cloned()
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>()).expect("there is a word")
    }

    fn several<T>(
        &mut self,
        count: std::ops::RangeInclusive<usize>,
        mut make: impl FnMut(&mut Generator) -> T,
    ) -> Vec<T> {
        (0..self.rng.usize(count)).map(|_| make(self)).collect()
    }

    fn repeat(
        &mut self,
        count: std::ops::RangeInclusive<usize>,
        make: impl FnMut(&mut Generator) -> Code,
    ) -> Code {
        self.several(count, make).concat()
    }

    /// Tries `productions` at random, one level deeper, unless the depth or the budget is spent.
    fn produce<T>(&mut self, table: &str, productions: &[Production<T>], ty: &Ty) -> Option<T> {
        if self.depth == 0 || self.budget == 0 {
            return None;
        }
        let weight = |(index, (weight, _)): (usize, &Production<T>)| {
            weight * self.swarm.favour((table, index))
        };
        let mut weights: Vec<u32> = productions.iter().enumerate().map(weight).collect();
        self.budget -= 1;
        self.depth -= 1;
        let mut made = None;
        while made.is_none()
            && let Some(index) = draw(&mut self.rng, &mut weights)
        {
            made = productions[index].1(self, ty);
        }
        self.depth += 1;
        made
    }
}
