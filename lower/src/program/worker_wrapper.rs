//! The worker/wrapper transformation: gives a function a private copy, its *worker*, that takes only
//! what it uses. The simplifier writes the wrapper at each call.
//!
//! A parameter that is merely passed round a recursion is dropped. A closure of known shape that is
//! merely loaded from is replaced by those slots, so that the caller need not allocate it. The
//! worker starts by making the closure again, which the simplifier then removes. Nothing but those
//! loads ever sees that copy, so no `ceq` can.

use std::collections::BTreeSet;

use super::Program;
use crate::budgets::specialise::WORKER_PARAMS;
use crate::catalog::Catalog;
use crate::pass::Pass;
use crate::passes::{Argument, Part, Worker};
use crate::ssa::*;
use crate::world::{Position, Shape};

impl Program<'_> {
    /// What `caller` should call in place of `id`.
    pub(super) fn worker(&mut self, id: Func, args: &[Argument], caller: Func) -> Option<Worker> {
        let summary = self.finished(id)?;
        // An exported function stays as well, so its code would be there twice. That pays only if
        // it saves an allocation, or something at each level of a recursion.
        let is_wasteful = self.survey()?.is_exported(id)
            && !summary.calls_itself
            && !args.iter().any(|arg| arg.is_fresh);
        if is_wasteful {
            return None;
        }
        if !self.workers.contains_key(&id) {
            let body = summary.body.clone();
            let worker = self.timed(Pass::WorkerWrapper, |it| it.make_worker(id, &body));
            self.workers.insert(id, worker);
        }
        self.workers[&id].clone().filter(|_| self.allows(Pass::WorkerWrapper, caller))
    }

    fn make_worker(&mut self, id: Func, body: &Function) -> Option<Worker> {
        let parts = plan(self.catalog, id, body)?;
        let mut body = taking_parts(self.catalog, body, &parts);
        let worker = Worker { id: self.derive(id, &body), parts: parts.into() };
        redirect_calls(self.catalog, &mut body, id, &worker);
        self.derived.insert(worker.id, body);
        Some(worker)
    }
}

/// The shape of a parameter that can be made again from its slots.
fn splittable(catalog: &Catalog, func: &Function, param: Value) -> Option<Shape> {
    func.values[param].shape.filter(|&shape| !catalog.world.shapes[shape].has_identity)
}

/// Whether `inst` asserts the shape of a parameter that can be split. The wrapper asserts it too.
fn asserts_splittable(catalog: &Catalog, func: &Function, inst: &ValueData) -> bool {
    matches!(inst.op, Op::Assert(Claim::Shape(shape), _)
        if func.params().contains(&inst.args[0]) && splittable(catalog, func, inst.args[0]) == Some(shape))
}

/// What the worker of `func` should take, unless that is what `func` takes.
fn plan(catalog: &Catalog, id: Func, func: &Function) -> Option<Vec<Part>> {
    let params = func.params();
    // A tidy function numbers its parameters in order.
    let index_of = |value: Value| params.binary_search(&value).ok();
    let mut loaded = vec![BTreeSet::new(); params.len()];
    let mut is_needed = vec![false; params.len()];
    for (_, inst) in func.insts().filter(|(_, inst)| !asserts_splittable(catalog, func, inst)) {
        for index in inst.args.iter().filter_map(|&arg| index_of(arg)) {
            match (inst.op, splittable(catalog, func, params[index])) {
                (Op::Load { shape: base, slot, is_mutable: false }, Some(shape))
                    if catalog.extends(shape, base) =>
                {
                    loaded[index].insert(slot);
                }
                _ => is_needed[index] = true,
            }
        }
    }
    for block in func.blocks.values() {
        let is_self_call =
            matches!(block.exit, Exit::Call(Call { callee, .. }) if callee == Callee::Direct(id));
        for (place, value) in block.exit.uses().enumerate() {
            if let Some(index) = index_of(value).filter(|&index| !is_self_call || index != place) {
                is_needed[index] = true;
            }
        }
    }

    let mut count = is_needed.iter().filter(|&&needed| needed).count();
    let mut parts = Vec::new();
    for (index, slots) in loaded.into_iter().enumerate() {
        if is_needed[index] {
            parts.push(Part::Whole(index));
        } else if let Some(shape) = func.values[params[index]].shape
            && count + slots.len() <= WORKER_PARAMS
        {
            count += slots.len();
            parts.extend(slots.into_iter().map(|slot| Part::Slot { index, shape, slot }));
        } else if !slots.is_empty() {
            count += 1;
            parts.push(Part::Whole(index));
        }
    }
    parts.iter().copied().ne((0..params.len()).map(Part::Whole)).then_some(parts)
}

/// `original`, taking `parts`. What it never reads is filled with zeros.
fn taking_parts(catalog: &Catalog, original: &Function, parts: &[Part]) -> Function {
    let mut func = original.clone();
    let is_split = |param| {
        !parts
            .iter()
            .any(|it| matches!(*it, Part::Whole(index) if original.params()[index] == param))
    };
    for block in func.blocks.values_mut() {
        block.insts.retain(|&inst| {
            let inst = &original.values[inst];
            !(asserts_splittable(catalog, original, inst) && is_split(inst.args[0]))
        });
    }
    let body = func.split_entry();
    let old_params = std::mem::take(&mut func.blocks[Function::ENTRY].params);
    let mut parts = parts.iter().peekable();
    let mut args = Values::new();
    for (index, param) in old_params.into_iter().enumerate() {
        if parts.next_if_eq(&&Part::Whole(index)).is_some() {
            func.blocks[Function::ENTRY].params.push(param);
            args.push(param);
        } else if let Some(shape) = splittable(catalog, &func, param) {
            let slot_value = |(&ty, slot)| {
                if parts.next_if_eq(&&Part::Slot { index, shape, slot }).is_none() {
                    return func.constant(Const::zero(ty));
                }
                let part = func.add_param(Function::ENTRY, ty);
                func.values[part].shape = catalog.known_slot(shape, slot);
                part
            };
            let slots: Values =
                catalog.world.shapes[shape].slots.iter().zip(0..).map(slot_value).collect();
            args.push(func.append(
                Function::ENTRY,
                Op::New(shape),
                &slots,
                Ty::Ref,
                Position::default(),
            ));
        } else {
            args.push(func.constant(Const::zero(func.ty(param))));
        }
    }
    func.blocks[Function::ENTRY].exit = Exit::Jump(Target { block: body, args });
    func
}

/// Makes each call of `original` in `func` a call of its worker.
fn redirect_calls(catalog: &Catalog, func: &mut Function, original: Func, worker: &Worker) {
    let calls = func.calls().filter(|(_, call)| call.callee == Callee::Direct(original));
    for (block, call) in calls.map(|(block, call)| (block, call.clone())).collect::<Vec<_>>() {
        let args = worker.parts.iter().map(|part| {
            let (whole, load) = part.source(catalog, &call.args);
            load.map_or(whole, |(op, ty)| func.append(block, op, &[whole], ty, Position::default()))
        });
        let call = Call { callee: Callee::Direct(worker.id), args: args.collect(), ..call };
        func.blocks[block].exit = Exit::Call(call);
    }
}
