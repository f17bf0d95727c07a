//! Resolves, specialises and inlines calls. The [`Optimiser`](crate::optimiser::Optimiser) decides
//! what is worth it.

use ilx::CompareOp;

use super::memory::Memory;
use super::{Outcome, Simplifier, Site};
use crate::optimiser::{Argument, Template};
use crate::passes::split_parameters::Part;
use crate::ssa::*;
use crate::world::{Selector, Shape};

/// The deepest nest of inlined bodies.
const MAX_DEPTH: usize = 200;

impl Simplifier<'_, '_> {
    pub(super) fn call(
        &mut self,
        source: &Call,
        args: Values,
        results: &[Ty],
        site: Site,
    ) -> Outcome {
        let callee = source.callee;
        match (callee, self.replacement) {
            (Callee::Direct(func), Some((replaced, body)))
                if func == replaced && self.inlining.is_empty() =>
            {
                self.inline(func, body, args, site)
            }
            (_, Some(_)) | (Callee::Code | Callee::Import(_), _) => {
                self.emit_call(callee, args, results, site, None)
            }
            (Callee::Direct(func), None) => self.call_direct(func, args, results, site),
            (Callee::Guarded(func), None) => self.call_guarded(func, args, results, site),
            (Callee::Virtual(selector), None) => {
                // An inlined body has had its calls guarded already.
                let likely = match self.inlining.is_empty() {
                    true => self.optimiser.likely_receivers(self.id, selector, source.args[0]),
                    false => Vec::new(),
                };
                self.call_virtual(selector, &likely, args, results, site)
            }
        }
    }

    fn call_virtual(
        &mut self,
        selector: Selector,
        likely: &[Shape],
        args: Values,
        results: &[Ty],
        site: Site,
    ) -> Outcome {
        let receiver = args[0];
        let catalog = &self.optimiser.catalog;
        let owner = catalog.world.selectors[selector].owner;
        if let Some(shape) = self.shape_of(receiver).filter(|&shape| catalog.extends(shape, owner))
        {
            let method = self.optimiser.method(shape, selector, self.id);
            return self.call_direct(method, args, results, site);
        }
        let mut outcome = Outcome::default();
        let mut add = |more: Outcome| {
            outcome.returns.extend(more.returns);
            outcome.throws.extend(more.throws);
        };
        for &shape in likely {
            let is_shape = self.inst(Op::HasShape(shape), &[receiver], Ty::BOOL);
            if self.out.as_const(is_shape).is_none() {
                let ([if_so, if_not], memory, position) =
                    (self.branch(is_shape), self.memory.clone(), self.position);
                self.block = if_so;
                add(self.call_virtual(selector, &[], args.clone(), results, site));
                (self.block, self.memory, self.position) = (if_not, memory, position);
            }
        }
        add(self.emit_call(Callee::Virtual(selector), args, results, site, None));
        outcome
    }

    /// The guard covers only the frames above this one, so the callee can be specialised but must
    /// stay a function, unless there is nothing to guard against.
    fn call_guarded(&mut self, func: Func, args: Values, results: &[Ty], site: Site) -> Outcome {
        let (own, _) = Callee::split_guarded(&args);
        let described = self.describe(own);
        let (func, template) = self.optimiser.best_version(func, &described, self.id);
        if template.is_some_and(|template| !template.body.can_exhaust()) {
            return self.call_direct(func, own.into(), results, site);
        }
        self.emit_call(Callee::Guarded(func), args, results, site, None)
    }

    fn describe(&self, args: &[Value]) -> Vec<Argument> {
        let describe = |&arg: &Value| Argument {
            shape: self.shape_of(arg),
            is_constant: self.out.as_const(arg).is_some(),
            is_fresh: matches!(self.definition(arg).0, Op::New(_)),
        };
        args.iter().map(describe).collect()
    }

    fn call_direct(&mut self, func: Func, args: Values, results: &[Ty], site: Site) -> Outcome {
        let described = self.describe(&args);
        let (func, template) = self.optimiser.best_version(func, &described, self.id);
        if let Some(template) = &template
            && self.inlining.len() < MAX_DEPTH
            && !self.inlining.contains(&func)
            && self.optimiser.should_inline(func, template, &described, self.id)
        {
            return self.inline(func, &template.body, args, site);
        }
        let Some((worker, parts)) = self.optimiser.worker(func, &described) else {
            return self.emit_call(Callee::Direct(func), args, results, site, template.as_deref());
        };
        let part = |part: &Part| match *part {
            Part::Whole(index) => args[index],
            Part::Slot(index, shape, slot) => {
                let ty = self.optimiser.catalog.world.shapes[shape].slots[slot as usize];
                self.inst(Op::Load(shape, slot, false), &[args[index]], ty)
            }
        };
        let args = parts.iter().map(part).collect();
        self.call_direct(worker, args, results, site)
    }

    fn inline(&mut self, func: Func, body: &Function, args: Values, site: Site) -> Outcome {
        self.inlining.push(func);
        let outcome = crate::deep(|| self.walk(body, args, site));
        self.inlining.pop();
        outcome
    }

    fn emit_call(
        &mut self,
        callee: Callee,
        args: Values,
        results: &[Ty],
        site: Site,
        template: Option<&Template>,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        if site.is_tail {
            self.exit(Exit::Call(Call { callee, args, then: Then::Return }));
            return outcome;
        }
        if template.is_none_or(|template| template.writes) {
            self.memory = Memory::default();
        }
        let (caller, next) = (self.block, self.add_block(self.block));
        let params = self.out.add_params(next, results);
        for (&param, &shape) in params.iter().zip(template.iter().flat_map(|it| &it.result_shapes))
        {
            self.out.values[param].shape = shape;
        }
        if template.is_none_or(|template| template.returns) {
            outcome.returns.push(self.arrival(next, params));
        }
        let mut then = Then::Next(next);
        if site.catches && template.is_none_or(|template| template.throws) {
            let handler = self.add_block(caller);
            let (thrown, null) =
                (self.out.add_param(handler, Ty::Ref), self.out.constant(Const::Null));
            self.block = handler;
            let is_null = self.emit_once(Op::Compare(CompareOp::Eq), &[thrown, null], Ty::BOOL);
            self.learn(handler, is_null, false.into());
            outcome.throws.push(self.arrival(handler, [thrown][..].into()));
            then = Then::Catch { next, handler };
        }
        self.out.set_exit(caller, Exit::Call(Call { callee, args, then }), self.position);
        outcome
    }
}
