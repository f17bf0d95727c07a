//! Guarded devirtualisation: chooses the shapes that a virtual call tests its receiver for, so as to
//! call their methods directly. The virtual call stays behind the tests, so a wrong guess costs
//! only time.

use super::Program;
use super::survey::Survey;
use crate::budgets::devirtualise::*;
use crate::pass::Pass;
use crate::ssa::{Func, Op, Value};
use crate::world::{Selector, Shape};

/// The order of the tests, least first. There is no profile, so these are hints of which receivers
/// are many and which methods gain most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Next to an allocation, the indirect call is a small part of the cost.
    allocates: bool,
    /// A closure that captures nothing is one object, where another class may have many.
    is_one_object: bool,
    size: usize,
    shape: Shape,
}

impl Program<'_> {
    /// `receiver` is a value of the first stage's body of `id`.
    pub(super) fn likely_receivers(
        &mut self,
        id: Func,
        selector: Selector,
        receiver: Value,
    ) -> Vec<Shape> {
        let Some(survey) = self.survey() else { return Vec::new() };
        let receivers = self.possible_receivers(survey, id, selector, receiver);
        let rank = |&shape: &Shape| {
            let method = survey.summary(*survey.reached.methods.get(&(shape, selector))?)?;
            let is_cheap = method.is_leaf && method.size <= CHEAP_METHOD;
            (receivers.len() <= if is_cheap { RECEIVERS } else { TESTS }).then(|| Rank {
                allocates: method.body.insts().any(|(_, inst)| matches!(inst.op, Op::New(_))),
                is_one_object: self.catalog.world.shapes[shape].slots.is_empty(),
                size: method.size,
                shape,
            })
        };
        let mut likely: Vec<Rank> = receivers.iter().filter_map(rank).collect();
        likely.sort_unstable();
        if likely.is_empty() || !self.allows(Pass::Devirtualise, id) {
            return Vec::new();
        }
        likely.into_iter().take(TESTS).map(|rank| rank.shape).collect()
    }

    fn possible_receivers(
        &self,
        survey: &Survey,
        id: Func,
        selector: Selector,
        receiver: Value,
    ) -> Vec<Shape> {
        let by_flow = survey.flow.as_ref().and_then(|flow| flow.possible(id, receiver).shapes());
        let all: Vec<Shape> = match by_flow {
            Some(shapes @ [_, ..]) => shapes.to_vec(),
            // The receiver comes from another module, so this one's classes are no guide to it.
            Some([]) if self.catalog.is_slice => Vec::new(),
            _ => [&self.shared.live, &survey.reached.live]
                .into_iter()
                .flat_map(|live| live.receivers(self.catalog, selector))
                .take(CANDIDATES)
                .collect(),
        };
        // When a recursion wraps closures in closures, only its first few levels know what they
        // wrap and get refined shapes. All the deeper ones have the plain class. So if the plain
        // class occurs, it is likely most of the objects, and its refinements are not worth a test.
        let is_rare = |shape: Shape| {
            let class = self.catalog.unrefined(shape);
            class != shape && all.contains(&class)
        };
        all.iter().copied().filter(|&shape| !is_rare(shape)).collect()
    }
}
