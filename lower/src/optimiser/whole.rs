//! The decisions that need a view of the whole unit.

use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Argument, Flow, Optimiser, State, Template};
use crate::catalog::Signature;
use crate::passes::split_parameters::{self, Part};
use crate::reach::Reached;
use crate::ssa::*;
use crate::world::{Selector, Shape};

/// The most tests before a virtual call. One with no more possible receivers tests for each.
const MAX_TESTS: usize = 3;
/// A virtual call with no more than this many tests for those whose method is next to nothing.
const SOME_RECEIVERS: usize = 16;
const CHEAP_METHOD: usize = 10;

/// A private copy of a function, and what to pass it.
pub type Worker = (Func, Rc<[Part]>);

/// What the first stage found.
pub struct Census {
    templates: SecondaryMap<Func, State>,
    reached: Reached,
    flow: Flow,
    call_counts: SecondaryMap<Func, u32>,
    /// The roots and methods, whose code stays whatever becomes of the direct calls.
    exported: EntitySet<Func>,
}

impl Census {
    pub(super) fn new(
        templates: SecondaryMap<Func, State>,
        roots: &[Func],
        reached: Reached,
        flow: Flow,
    ) -> Census {
        let mut exported = EntitySet::new();
        exported.extend(roots.iter().chain(reached.methods.values()).copied());
        let mut census =
            Census { templates, reached, flow, call_counts: SecondaryMap::new(), exported };
        for &id in &census.reached.functions {
            for (_, call) in census.template(id).expect("it was reached").body.calls() {
                if let Some(callee) = call.callee.func() {
                    census.call_counts[callee] += 1;
                }
            }
        }
        census
    }

    pub fn template(&self, id: Func) -> Option<Rc<Template>> {
        match &self.templates[id] {
            State::Finished(template) => Some(template.clone()),
            State::Unbuilt | State::InProgress => None,
        }
    }

    pub fn is_called_once(&self, id: Func) -> bool {
        self.call_counts[id] == 1 && !self.exported.contains(id)
    }
}

impl Optimiser<'_> {
    /// The shapes that a call of `selector` should test for, so as to call their methods directly.
    /// The virtual call stays behind the tests, so a shape that comes later is no error.
    /// `receiver` is a value of the first stage's body of `id`.
    pub fn likely_receivers(&self, id: Func, selector: Selector, receiver: Value) -> Vec<Shape> {
        let Some(census) =
            self.census.as_ref().filter(|_| self.jobs.last().is_some_and(|job| job.may_guard))
        else {
            return Vec::new();
        };
        let mut receivers: Vec<Shape> = match census.flow.possible(id, receiver).shapes() {
            Some(shapes @ [_, ..]) => shapes.to_vec(),
            _ => [self.earlier, &census.reached.met]
                .into_iter()
                .flat_map(|met| met.receivers(self.catalog, selector))
                .take(4 * SOME_RECEIVERS)
                .collect(),
        };
        // A class that comes refined and plain is likely made by a recursion, and refined only in
        // its first rounds.
        let all = receivers.clone();
        receivers.retain(|&shape| {
            let class = self.catalog.unrefined(shape);
            class == shape || !all.contains(&class)
        });
        let count = receivers.len();
        let rank = |shape: Shape| {
            let method = census.template(*census.reached.methods.get(&(shape, selector))?)?;
            let is_cheap = method.is_leaf && method.size <= CHEAP_METHOD;
            // A closure that captures nothing is one object, where another class may have many.
            let is_one_object = self.catalog.world.shapes[shape].slots.is_empty();
            (count <= MAX_TESTS || is_cheap && count <= SOME_RECEIVERS).then_some((
                method.body.insts().any(|it| matches!(it.1.op, Op::New(_))),
                is_one_object,
                method.size,
                shape,
            ))
        };
        let mut likely: Vec<_> = receivers.into_iter().filter_map(rank).collect();
        likely.sort_unstable();
        likely.into_iter().take(MAX_TESTS).map(|(.., shape)| shape).collect()
    }

    /// What to call in place of `id`.
    pub fn worker(&mut self, id: Func, args: &[Argument]) -> Option<Worker> {
        let (census, template) = (self.census.as_ref()?, self.finished(id)?);
        // An exported function's code would be there twice.
        if census.exported.contains(id)
            && !template.calls_itself
            && !args.iter().any(|arg| arg.is_fresh)
        {
            return None;
        }
        if !self.workers.contains_key(&id) {
            let body = template.body.clone();
            let worker = split_parameters::plan(self.catalog, id, &body).map(|parts| {
                let mut draft = split_parameters::worker(self.catalog, &body, &parts);
                let worker = self.derive(id, &draft);
                split_parameters::redirect_calls(self.catalog, &mut draft, id, worker, &parts);
                self.drafts.insert(worker, draft);
                (worker, parts.into())
            });
            self.workers.insert(id, worker);
        }
        self.workers[&id].clone()
    }

    /// A new function with the name of `from` and the signature of `body`.
    pub fn derive(&mut self, from: Func, body: &Function) -> Func {
        self.functions.derive(
            from,
            Signature { params: body.tys(body.params()), results: body.results.clone() },
        )
    }
}
