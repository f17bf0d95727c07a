//! A seeded generator of well-typed modules, for comparing the engines.
//!
//! Code is made top-down from the type that is wanted, and declares functions and closures as it
//! goes. Each seed switches some productions off and favours others (Groce et al., "Swarm Testing"),
//! so that modules differ in kind and not only in detail.
//!
//! A module stays clear of what the language leaves open: it compares no immutable data and reads
//! the bits of no NaN. Loops are counted and recursion is on a number that falls, but a function
//! can still reach itself through a variable, so a draft counts only if the interpreter finishes it
//! within a budget.

mod calls;
mod closures;
mod control;
mod declarations;
mod expressions;
mod scalars;
mod scope;
mod shrink;
mod statements;
mod types;

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

use self::scope::{Frame, Variable};
pub use self::shrink::Sample;
use self::shrink::optional;
use self::types::{Decl, Signature, Ty};

/// The module for `seed`, which the interpreter runs to its end.
pub fn generate(seed: u64) -> Sample {
    let mut seeds = Rng::with_seed(seed);
    let mut drafts = std::iter::repeat_with(|| Generator::new(seeds.u64(..)).module());
    drafts.find(|draft| draft.expected().is_some()).expect("there is always another draft")
}

/// A piece of a body. Each instruction in it ends with `; ` or a line break.
type Code = String;

/// One way to make a `T` for a type, if it applies, and how often to try it.
type Production<T> = (u32, fn(&mut Generator, &Ty) -> Option<T>);

struct Generator {
    rng: Rng,
    /// Decides which productions this module favours.
    swarm: u64,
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
    frame: Frame,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        Generator {
            swarm: rng.u64(..),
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
        let entries = [1, 1, 2, 4][self.rng.usize(..4)];
        for name in &["main", "main2", "main3", "main4"][..entries] {
            let body = self.body(Frame::new(Vec::new(), Ty::UNIT), |g| {
                let steps = g.repeat(2..=12 / entries, Generator::top_level_step);
                format!("{steps}ldunit; ret\n")
            });
            self.declare(format!("fn {name}(): unit {body}"));
        }
        Sample::new(self.text)
    }

    /// Sets a new static, or runs a statement and shows a result.
    fn top_level_step(&mut self) -> Code {
        self.refill();
        if self.one_in(4) {
            return self.initialise_static();
        }
        let step = |g: &mut Generator| g.statement() + &g.show_something();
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

    fn name(&mut self, prefix: &str) -> String {
        format!("{prefix}{}", self.number())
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
            let mut hasher = DefaultHasher::new();
            (self.swarm, table, index).hash(&mut hasher);
            weight * [0, 1, 1, 4][hasher.finish() as usize % 4]
        };
        let mut weights: Vec<u32> = productions.iter().enumerate().map(weight).collect();
        self.budget -= 1;
        self.depth -= 1;
        let mut made = None;
        while made.is_none() && weights.iter().any(|&weight| weight > 0) {
            let mut ticket = self.rng.u32(..weights.iter().sum::<u32>());
            let spend =
                |&weight: &u32| ticket.checked_sub(weight).map(|rest| ticket = rest).is_none();
            let index = weights.iter().position(spend).expect("the ticket is below the sum");
            weights[index] = 0;
            made = productions[index].1(self, ty);
        }
        self.depth += 1;
        made
    }
}
