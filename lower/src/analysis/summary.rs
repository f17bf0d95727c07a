//! What the callers of an optimised function need to know of it: its effects, the shapes of its
//! results, and what it does with its parameters.

use std::rc::Rc;

use cranelift_entity::EntitySet;
use ilx::CompareOp;
use smallvec::SmallVec;

use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::Shape;

type Shapes = SmallVec<[Option<Shape>; 2]>;

pub struct Summary {
    pub body: Rc<Function>,
    pub size: usize,
    pub is_leaf: bool,
    pub has_loop: bool,
    pub calls_itself: bool,
    /// False if every chain of calls that starts here is known to end.
    pub may_recur: bool,
    pub may_return: bool,
    pub may_throw: bool,
    pub may_write: bool,
    /// Whether it may return an object that it has just made, or a closure that it names.
    pub is_producer: bool,
    /// Whether it ends by calling a function that may be a producer.
    pub tail_calls_producer: bool,
    /// The shape of each result, where that is always the same. It may be shorter than the results.
    pub result_shapes: Shapes,
    /// For each parameter, whether knowing its shape could resolve a call or a load.
    pub wants_shape: SmallVec<[bool; 8]>,
    /// For each parameter, whether the object may be stored, returned or compared.
    pub escapes: SmallVec<[bool; 8]>,
}

/// A function, among the others that have been summarised.
pub struct Subject<'a> {
    pub catalog: &'a Catalog,
    pub id: Func,
    /// Whether it is on a cycle of calls.
    pub is_recursive: bool,
    /// There is no summary of a function that is still being optimised.
    pub summary_of: &'a dyn Fn(Func) -> Option<&'a Summary>,
}

impl Summary {
    pub fn new(subject: &Subject, body: Function) -> Summary {
        // A call of the function itself can do nothing that the rest of the body does not.
        let calls = || body.calls().map(|(_, call)| call).filter(|call| !subject.is_self(call));
        let calls_itself = body.calls().any(|(_, call)| subject.is_self(call));
        let is_caught = |call: &Call| matches!(call.then, Then::Catch { .. });
        let may_throw = body.blocks.values().any(|block| matches!(block.exit, Exit::Throw(_)))
            || calls().any(|call| !is_caught(call) && subject.callee_may(call, |it| it.may_throw));
        let may_write = body.insts().any(|(_, inst)| inst.op.effect() >= Effect::Writes)
            || calls().any(|call| subject.callee_may(call, |it| it.may_write));
        let may_recur =
            calls_itself || calls().any(|call| subject.callee_may(call, |it| it.may_recur));
        let tail_calls_producer = calls().any(|call| {
            matches!((call.callee, call.then), (Callee::Direct(_), Then::Return))
                && subject.callee_may(call, |it| it.is_producer || it.tail_calls_producer)
        });
        let result_shapes = subject.result_shapes(&body);
        let is_leaf = body.calls().next().is_none();
        Summary {
            size: body.size(),
            is_leaf,
            has_loop: body.has_loop(),
            calls_itself,
            may_recur,
            may_return: result_shapes.is_some(),
            may_throw,
            may_write,
            is_producer: subject.is_producer(&body),
            tail_calls_producer,
            // Given the shape, a caller would call the result's method directly, and a recursive
            // function would go on allocating a closure at each level. Left with a virtual call,
            // the caller raises the function's arity, which removes those closures.
            result_shapes: result_shapes.filter(|_| !subject.is_recursive).unwrap_or_default(),
            wants_shape: subject.wanted_shapes(&body),
            escapes: subject.escaping_params(&body),
            body: Rc::new(body),
        }
    }

    /// The function that this one does nothing but call, with the same arguments.
    pub fn forwards_to(&self) -> Option<Func> {
        let entry = &self.body.blocks[Function::ENTRY];
        let Exit::Call(Call { callee: Callee::Direct(callee), args, then: Then::Return, .. }) =
            &entry.exit
        else {
            return None;
        };
        (entry.insts.is_empty() && *args == entry.params).then_some(*callee)
    }
}

impl Subject<'_> {
    fn is_self(&self, call: &Call) -> bool {
        call.callee == Callee::Direct(self.id)
    }

    fn callee(&self, call: &Call) -> Option<&Summary> {
        let Callee::Direct(callee) = call.callee else { return None };
        (self.summary_of)(callee)
    }

    /// An unknown callee may do anything.
    fn callee_may(&self, call: &Call, does: impl Fn(&Summary) -> bool) -> bool {
        self.callee(call).is_none_or(does)
    }

    /// What all the ways of returning agree on, if there are any.
    fn result_shapes(&self, body: &Function) -> Option<Shapes> {
        let world = &self.catalog.world;
        let ways = body.blocks.values().filter_map(|block| match &block.exit {
            Exit::Return(values) => Some(values.iter().map(|&it| body.shape(world, it)).collect()),
            Exit::Call(call) if call.then == Then::Return && !self.is_self(call) => {
                match self.callee(call) {
                    Some(callee) => callee.may_return.then(|| callee.result_shapes.clone()),
                    None => Some(Shapes::new()),
                }
            }
            _ => None,
        });
        ways.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| self.catalog.join(a, b)).collect())
    }

    fn is_producer(&self, body: &Function) -> bool {
        let world = &self.catalog.world;
        let is_closure =
            |value| body.shape(world, value).is_some_and(|shape| self.catalog.info(shape).has_code);
        // A merge of different closures has no shape, yet the caller can still unbox it.
        let mut merged_closures = EntitySet::new();
        merged_closures
            .extend(body.passed().filter(|&(_, arg)| is_closure(arg)).map(|(param, _)| param));
        let mut results = body.blocks.values().flat_map(|block| match &block.exit {
            Exit::Return(values) => &values[..],
            _ => &[],
        });
        results.any(|&value| {
            merged_closures.contains(value)
                || is_closure(value)
                || body.shape(world, value).is_some_and(|shape| world.shapes[shape].has_identity)
        })
    }

    fn wanted_shapes(&self, body: &Function) -> SmallVec<[bool; 8]> {
        let mut wanted = EntitySet::with_capacity(body.values.len());
        for (_, inst) in body.insts() {
            match inst.op {
                Op::New(shape) if self.catalog.can_refine(shape) => {
                    wanted.extend(inst.args.iter().copied());
                }
                Op::Load { .. } | Op::Extends(_) | Op::HasShape(_) => {
                    wanted.insert(inst.args[0]);
                }
                _ => {}
            }
        }
        for (_, call) in body.calls() {
            for (index, &arg) in call.args.iter().enumerate() {
                let is_wanted = match call.callee {
                    Callee::Direct(_) if self.is_self(call) => arg != body.params()[index],
                    Callee::Direct(_) => self.callee_may(call, |it| it.wants_shape[index]),
                    Callee::Virtual(_) | Callee::Guarded(_) => true,
                    Callee::Code | Callee::Import(_) | Callee::Control(..) => false,
                };
                if is_wanted {
                    wanted.insert(arg);
                }
            }
        }
        // If the recursion passes something new for a parameter, a copy for its first shape would
        // serve only the first call.
        let is_static = |index: usize| {
            let mut self_calls = body.calls().filter(|(_, call)| self.is_self(call));
            self_calls.all(|(_, call)| body.params().contains(&call.args[index]))
        };
        let params = body.params().iter().enumerate();
        params.map(|(index, &param)| wanted.contains(param) && is_static(index)).collect()
    }

    fn escaping_params(&self, body: &Function) -> SmallVec<[bool; 8]> {
        let mut escaping = EntitySet::with_capacity(body.values.len());
        for (_, inst) in body.insts().filter(|(_, inst)| !only_inspects(body, inst)) {
            escaping.extend(inst.args.iter().copied());
        }
        for block in body.blocks.values() {
            let Exit::Call(call) = &block.exit else {
                escaping.extend(block.exit.uses());
                continue;
            };
            for (index, &arg) in call.args.iter().enumerate() {
                let goes_round = self.is_self(call) && arg == body.params()[index];
                if !goes_round && self.callee_may(call, |it| it.escapes[index]) {
                    escaping.insert(arg);
                }
            }
        }
        body.params().iter().map(|&param| escaping.contains(param)).collect()
    }
}

/// Whether `inst` looks at an object's shape or slots, and so cannot tell it from a copy.
pub fn only_inspects(func: &Function, inst: &ValueData) -> bool {
    match inst.op {
        Op::Load { .. } | Op::Tag | Op::ShortTag(_) | Op::Extends(_) | Op::HasShape(_) => true,
        Op::Assert(Claim::Shape(_), _) => true,
        Op::Compare(CompareOp::Eq) => func.as_const(inst.args[1]) == Some(Const::Null),
        _ => false,
    }
}
