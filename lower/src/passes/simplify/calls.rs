//! Resolves, specialises and inlines calls. The [`Context`](super::Context) says what is worth it.

use ilx::CompareOp;

use super::memory::Memory;
use super::{Argument, Outcome, Part, Simplifier, Site};
use crate::analysis::summary::Summary;
use crate::pass::Pass;
use crate::ssa::*;
use crate::world::{Selector, Shape};

impl Simplifier<'_> {
    /// `args` are the copies of those of `source`.
    pub(super) fn call(&mut self, source: &Call, args: Values, site: &Site) -> Outcome {
        self.assert_shapes(&args);
        match source.callee {
            Callee::Direct(func) => self.call_direct(func, args, site),
            Callee::Guarded(func) => self.call_guarded(func, args, site),
            // An inlined body has its tests for likely receivers already.
            Callee::Virtual(selector) if self.inlining.is_empty() => {
                self.call_virtual(selector, Some(source.args[0]), args, site)
            }
            Callee::Virtual(selector) => self.call_virtual(selector, None, args, site),
            Callee::Code | Callee::Import(_) | Callee::Control(..) => {
                self.emit_call(source.callee, args, site, None)
            }
        }
    }

    /// `surveyed` is the receiver in the source, if the context may be asked about it.
    fn call_virtual(
        &mut self,
        selector: Selector,
        surveyed: Option<Value>,
        args: Values,
        site: &Site,
    ) -> Outcome {
        if let Some(method) = self.resolve(selector, args[0]) {
            return self.call_direct(method, args, site);
        }
        let likely = surveyed.map(|receiver| self.context.likely_receivers(selector, receiver));
        let mut outcome = Outcome::default();
        for shape in likely.into_iter().flatten() {
            outcome.extend(self.call_if_shape(shape, selector, &args, site));
        }
        outcome.extend(self.emit_call(Callee::Virtual(selector), args, site, None));
        outcome
    }

    fn resolve(&mut self, selector: Selector, receiver: Value) -> Option<Func> {
        let catalog = self.context.catalog();
        let owner = catalog.world.selectors[selector].owner;
        let shape = self.shape_of(receiver).filter(|&shape| catalog.extends(shape, owner))?;
        self.context.method(shape, selector)
    }

    /// Makes the call on a path where the receiver has `shape`, and goes on where it has not.
    fn call_if_shape(
        &mut self,
        shape: Shape,
        selector: Selector,
        args: &Values,
        site: &Site,
    ) -> Outcome {
        let is_shape = self.inst(Op::HasShape(shape), &args[..1], Ty::BOOL);
        if self.out.as_const(is_shape).is_some() {
            return Outcome::default();
        }
        let [if_so, if_not] = self.branch(is_shape);
        let memory = self.memory.clone();
        let position = self.position;
        self.block = if_so;
        let outcome = self.call_virtual(selector, None, args.clone(), site);
        self.block = if_not;
        self.memory = memory;
        self.position = position;
        outcome
    }

    /// The guard covers only the frames above this one, so the callee can be specialised but must
    /// stay a function, unless there is nothing to guard against.
    fn call_guarded(&mut self, func: Func, args: Values, site: &Site) -> Outcome {
        let (own, _) = Callee::split_guarded(&args);
        let described = self.describe(own);
        let (func, summary) = self.context.best_version(func, &described);
        if summary.is_some_and(|summary| !summary.body.can_exhaust()) {
            return self.call_direct(func, own.into(), site);
        }
        self.emit_call(Callee::Guarded(func), args, site, None)
    }

    fn describe(&self, args: &[Value]) -> Vec<Argument> {
        let describe = |&arg: &Value| Argument {
            shape: self.shape_of(arg),
            is_constant: self.out.as_const(arg).is_some(),
            is_fresh: matches!(self.definition(arg).0, Op::New(_)),
            has_escaped: self.escaped.contains(arg) && self.has_identity(arg),
            is_continuation: self.definition(arg).0 == Op::Capture,
        };
        args.iter().map(describe).collect()
    }

    fn has_identity(&self, value: Value) -> bool {
        let shapes = &self.context.catalog().world.shapes;
        matches!(self.definition(value).0, Op::New(shape) if shapes[shape].has_identity)
    }

    /// Notes that code which is out of sight can reach the new objects among `values`, and in them.
    fn note_escapes(&mut self, values: &[Value]) {
        let mut pending = Values::from_slice(values);
        while let Some(value) = pending.pop() {
            let ValueData { op, args, .. } = &self.out.values[value];
            if matches!(op, Op::New(_)) && self.escaped.insert(value) {
                pending.extend_from_slice(args);
            }
        }
    }

    fn call_direct(&mut self, func: Func, args: Values, site: &Site) -> Outcome {
        let described = self.describe(&args);
        let (func, summary) = self.context.best_version(func, &described);
        let summary = summary.as_deref();
        if let Some(body) = self.context.body_to_inline(func, summary, &described, &self.inlining) {
            self.inlining.push(func);
            let outcome = crate::deep(|| self.walk(&body, args, site));
            self.inlining.pop();
            self.context.end_inlining();
            return outcome;
        }
        let Some(worker) = self.context.worker(func, &described) else {
            return self.emit_call(Callee::Direct(func), args, site, summary);
        };
        let args = worker.parts.iter().map(|&part| self.pass_part(part, &args)).collect();
        self.call_direct(worker.id, args, site)
    }

    fn pass_part(&mut self, part: Part, args: &[Value]) -> Value {
        let (whole, load) = part.source(self.context.catalog(), args);
        if let Part::Slot { shape, .. } = part {
            self.assert(Claim::Shape(shape), Pass::WorkerWrapper, &[whole]);
        }
        load.map_or(whole, |(op, ty)| self.inst(op, &[whole], ty))
    }

    fn emit_call(
        &mut self,
        callee: Callee,
        args: Values,
        site: &Site,
        summary: Option<&Summary>,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        if site.is_tail {
            self.exit(Exit::Call(Call::new(callee, args, Then::Return)));
            return outcome;
        }
        self.note_escapes(&args);
        if summary.is_none_or(|summary| summary.may_write) {
            self.memory = Memory::default();
        }
        let caller = self.block;
        let next = self.add_block(caller);
        let results = self.out.add_params(next, site.results);
        for (&result, &shape) in results.iter().zip(summary.iter().flat_map(|it| &it.result_shapes))
        {
            self.out.values[result].shape = shape;
        }
        if summary.is_none_or(|summary| summary.may_return) {
            outcome.returns.push(self.arrival(next, results));
        }
        let mut then = Then::Next(next);
        if site.catches && summary.is_none_or(|summary| summary.may_throw) {
            let handler = self.add_block(caller);
            let tys = &[Ty::Ref, Ty::I64][..1 + usize::from(site.wants_origin)];
            let caught = self.out.add_params(handler, tys);
            let thrown = caught[0];
            let null = self.out.constant(Const::Null);
            self.block = handler;
            let is_null = self.emit_once(Op::Compare(CompareOp::Eq), &[thrown, null], Ty::BOOL);
            self.learn(handler, is_null, false.into());
            outcome.throws.push(self.arrival(handler, caught));
            then = Then::Catch { next, handler };
        }
        let call = Call { callee, args, then, is_nested: site.is_nested };
        self.out.set_exit(caller, Exit::Call(call), self.position);
        outcome
    }
}
