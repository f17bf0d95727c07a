//! The optimisation of one function, and the answers that its simplifier gets from the program.

use std::rc::Rc;

use super::inline::Allowance;
use super::{Program, Stage};
use crate::analysis::summary::Summary;
use crate::catalog::Catalog;
use crate::functions::Origin;
use crate::options::Platform;
use crate::pass::Pass;
use crate::passes::{Argument, Context, Worker, simplify};
use crate::ssa::{Const, Func, Function, Op, Value};
use crate::world::{Global, Selector, Shape};

pub struct Job<'p, 'a> {
    pub program: &'p mut Program<'a>,
    pub id: Func,
    allowance: Allowance,
    /// Whether the body is still the first stage's, whose values the survey's flow describes.
    is_as_surveyed: bool,
}

impl<'p, 'a> Job<'p, 'a> {
    pub fn new(program: &'p mut Program<'a>, id: Func, func: &Function) -> Self {
        let is_as_surveyed = program.first_summary(id).is_some();
        let allowance = Allowance::new(id, func, program.is_module_large);
        Job { program, id, allowance, is_as_surveyed }
    }

    /// Whether the function runs on a device or holds a loop to vectorise, so that no call should
    /// remain in it.
    pub fn is_kernel(&self) -> bool {
        self.allowance.is_for_kernel()
    }

    /// The only object that this method, or this adapter of one, can be called on.
    pub fn sole_receiver(&mut self) -> Option<Const> {
        let Program { functions, catalog, .. } = &mut *self.program;
        let mut id = self.id;
        let shape = loop {
            match &functions.entries[id].origin {
                Origin::Specialised(_, shapes) => break shapes.first().copied()?,
                Origin::Instance(method) => break catalog.receiver_shape(method),
                Origin::Adapter(_, method, _) => id = *method,
                _ => return None,
            }
        };
        catalog.sole_object(shape?)
    }

    /// Inlining may bring in a loop to vectorise, so this is asked at each round.
    pub fn notice_kernel(&mut self, func: &Function) {
        let is_marked = || func.insts().any(|(_, inst)| inst.op == Op::Independent);
        if !self.is_kernel() && (self.program.options.platform == Platform::Device || is_marked()) {
            self.allowance.extend_for_kernel();
        }
    }

    /// Runs `change` as `pass`, unless that is skipped. Both tell whether `func` was changed.
    pub fn run(
        &mut self,
        pass: Pass,
        func: &mut Function,
        change: impl FnOnce(&mut Self, &mut Function) -> bool,
    ) -> bool {
        if !self.program.runner.start(pass) {
            return false;
        }
        let changed = change(self, func);
        if changed {
            self.is_as_surveyed = false;
            self.program.end_pass(self.id, func);
        } else {
            self.program.runner.end_unchanged();
        }
        changed
    }

    /// Tells whether another run could do more.
    pub fn simplify(&mut self, func: &mut Function) -> bool {
        if !self.program.runner.start(Pass::Simplify) {
            return false;
        }
        let learned = simplify(self, func);
        self.is_as_surveyed = false;
        self.program.end_pass(self.id, func) || learned
    }
}

impl Context for Job<'_, '_> {
    fn catalog(&self) -> &Catalog {
        self.program.catalog
    }

    fn catalog_mut(&mut self) -> &mut Catalog {
        self.program.catalog
    }

    fn rechecks(&self) -> bool {
        self.program.runner.rechecks()
    }

    /// The second stage has counted the shapes, so it makes no more.
    fn may_refine(&self) -> bool {
        matches!(self.program.stage, Stage::Local)
            && (self.program.copies.has_room() || self.is_kernel())
    }

    fn initialises(&self, global: Global) -> bool {
        let Program { functions, stage, recursive, shared, .. } = &*self.program;
        let Origin::Instance(instance) = &functions.entries[self.id].origin else { return false };
        matches!(stage, Stage::Local)
            && !recursive.contains(self.id)
            && shared.statics.initialiser(global) == Some(instance.id)
    }

    fn method(&mut self, shape: Shape, selector: Selector) -> Option<Func> {
        Some(self.program.functions.method(self.program.catalog, shape, selector, Some(self.id)))
    }

    fn likely_receivers(&mut self, selector: Selector, receiver: Value) -> Vec<Shape> {
        if !self.is_as_surveyed {
            return Vec::new();
        }
        self.program
            .timed(Pass::Devirtualise, |it| it.likely_receivers(self.id, selector, receiver))
    }

    fn best_version(&mut self, callee: Func, args: &[Argument]) -> (Func, Option<Rc<Summary>>) {
        // The steps of a long application are inlined, and then resolved as if they had never been
        // joined. Its original has nothing but those steps, so that cannot go on for ever.
        if self.program.functions.is_apply(callee) {
            return (callee, self.program.original(callee));
        }
        self.program.best_version(callee, args, self.id, self.is_kernel())
    }

    fn body_to_inline(
        &mut self,
        callee: Func,
        summary: Option<&Summary>,
        args: &[Argument],
        inlining: &[Func],
    ) -> Option<Rc<Function>> {
        let summary = summary?;
        let is_recursive = summary.calls_itself || callee == self.id || inlining.contains(&callee);
        let is_only_call = self.program.survey().is_some_and(|it| it.is_called_once(callee));
        let is_wanted = self.program.functions.is_apply(callee)
            || !is_recursive
                && self.allowance.admits(callee, summary, args, inlining.len(), is_only_call);
        let is_inlined = is_wanted && self.program.allows(Pass::Inline, self.id);
        is_inlined.then(|| {
            self.allowance.spend(callee, summary);
            self.program.runner.start_timing(Pass::Inline);
            summary.body.clone()
        })
    }

    fn end_inlining(&mut self) {
        self.program.runner.stop_timing();
    }

    fn worker(&mut self, callee: Func, args: &[Argument]) -> Option<Worker> {
        self.program.worker(callee, args, self.id)
    }
}
