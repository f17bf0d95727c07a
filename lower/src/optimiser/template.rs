//! An optimised function, with what its callers need to know of it.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Optimiser;
use crate::ssa::*;
use crate::world::Shape;

pub struct Template {
    pub body: Rc<Function>,
    pub size: usize,
    pub calls_itself: bool,
    pub is_leaf: bool,
    pub has_loop: bool,
    /// Whether a call may return, throw, or change memory.
    pub returns: bool,
    pub throws: bool,
    pub writes: bool,
    /// Whether it may return an object that it has just made, or a closure that it names.
    pub returns_fresh: bool,
    /// Whether it ends by calling a function that may do so.
    pub tail_calls_maker: bool,
    pub result_shapes: SmallVec<[Option<Shape>; 2]>,
    /// For each parameter, whether knowing its shape could resolve a call.
    pub wants_shape: SmallVec<[bool; 8]>,
}

impl Template {
    /// `is_recursive` says that `id` is on a cycle of calls.
    pub fn new(optimiser: &Optimiser, id: Func, body: Function, is_recursive: bool) -> Template {
        let catalog = &optimiser.catalog;
        let shape_of = |value: Value| match body.values[value].op {
            Op::Const(Const::Object(object)) => Some(catalog.world.objects[object].shape),
            _ => body.values[value].shape,
        };
        let (mut throws, mut returns_fresh, mut tail_calls_maker) = (false, false, false);
        let mut writes = body.insts().any(|(_, inst)| inst.op.effect() >= Effect::Writes);
        let edges = body.blocks.values().flat_map(|block| block.exit.targets());
        let passed =
            edges.flat_map(|target| body.blocks[target.block].params.iter().zip(&target.args));
        let is_closure = |value| shape_of(value).is_some_and(|shape| catalog.info(shape).has_code);
        let merged: rustc_hash::FxHashSet<Value> =
            passed.filter(|it| is_closure(*it.1)).map(|it| *it.0).collect();
        let mut results: Vec<SmallVec<[Option<Shape>; 2]>> = Vec::new();
        for block in body.blocks.values() {
            match &block.exit {
                Exit::Return(values) => {
                    results.push(values.iter().map(|&value| shape_of(value)).collect());
                    returns_fresh |= values.iter().any(|&value| {
                        merged.contains(&value)
                            || shape_of(value).is_some_and(|it| {
                                catalog.info(it).has_code || catalog.info(it).has_identity
                            })
                    });
                }
                Exit::Throw(_) => throws = true,
                Exit::Call(Call { callee: Callee::Direct(callee), .. }) if *callee == id => {}
                Exit::Call(Call { callee, then, .. }) => {
                    let is_direct = matches!(callee, Callee::Direct(_));
                    let callee = if let Callee::Direct(callee) = callee {
                        optimiser.finished(*callee)
                    } else {
                        None
                    };
                    writes |= callee.is_none_or(|it| it.writes);
                    throws |=
                        callee.is_none_or(|it| it.throws) && !matches!(then, Then::Catch { .. });
                    if *then == Then::Return && callee.is_none_or(|it| it.returns) {
                        tail_calls_maker |= is_direct
                            && callee.is_none_or(|it| it.returns_fresh || it.tail_calls_maker);
                        let unknown = || body.results.iter().map(|_| None).collect();
                        results.push(
                            callee
                                .map(|it| it.result_shapes.clone())
                                .filter(|it| !it.is_empty())
                                .unwrap_or_else(unknown),
                        );
                    }
                }
                _ => {}
            }
        }
        let returns = !results.is_empty();
        let joined = results
            .into_iter()
            .reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| catalog.join(a, b)).collect());
        let body = Rc::new(body);
        Template {
            size: body.size(),
            calls_itself: body.calls().any(|(_, call)| call.callee == Callee::Direct(id)),
            is_leaf: body.calls().next().is_none(),
            has_loop: body.has_loop(),
            returns,
            throws,
            writes,
            returns_fresh,
            tail_calls_maker,
            // The callers of a recursive function do better to raise its arity, which needs a
            // virtual call on its result.
            result_shapes: joined.filter(|_| !is_recursive).unwrap_or_default(),
            wants_shape: wanted_shapes(optimiser, id, &body),
            body: body.clone(),
        }
    }

    /// The function that this one does nothing but call, with the same arguments.
    pub fn forwards_to(&self) -> Option<Func> {
        let entry = &self.body.blocks[Function::ENTRY];
        match entry.exit {
            Exit::Call(Call { callee: Callee::Direct(callee), ref args, then: Then::Return }) => {
                (entry.insts.is_empty() && *args == entry.params).then_some(callee)
            }
            _ => None,
        }
    }
}

fn wanted_shapes(optimiser: &Optimiser, id: Func, body: &Function) -> SmallVec<[bool; 8]> {
    let mut is_wanted = cranelift_entity::EntitySet::with_capacity(body.values.len());
    for (_, inst) in body.insts() {
        match inst.op {
            Op::New(shape) if optimiser.catalog.can_refine(shape) => {
                is_wanted.extend(inst.args.iter().copied())
            }
            Op::Load(..) | Op::Extends(_) | Op::HasShape(_) => is_wanted.extend([inst.args[0]]),
            _ => {}
        }
    }
    for block in body.blocks.values() {
        match &block.exit {
            Exit::Call(Call { callee: Callee::Direct(callee), args, .. }) => {
                let wants = |index: usize| match optimiser.finished(*callee) {
                    Some(callee) => callee.wants_shape[index],
                    None => *callee != id || args[index] != body.params()[index],
                };
                is_wanted
                    .extend((0..args.len()).filter(|&index| wants(index)).map(|index| args[index]));
            }
            Exit::Call(Call { callee: Callee::Virtual(_), args, .. }) => {
                is_wanted.extend(args.iter().copied())
            }
            _ => {}
        }
    }
    // Like a loop's, a parameter that the recursion replaces is known for one round at most.
    let self_calls = || body.calls().filter(|(_, call)| call.callee == Callee::Direct(id));
    let is_kept =
        |index: usize| self_calls().all(|(_, call)| body.params().contains(&call.args[index]));
    body.params()
        .iter()
        .enumerate()
        .map(|(index, &param)| is_wanted.contains(param) && is_kept(index))
        .collect()
}
