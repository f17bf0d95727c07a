//! Raises the arity of functions that return closures: `f(a)(b)` becomes `f.applied(a, b)`.
//!
//! `f.applied` is `f` with the application moved to each of its returns, where the closure is
//! usually made and so need not be. This is what flattens monadic and combinator code. The two
//! calls must be neighbours, with only effect-free code between, so no effect moves or repeats.
//!
//! Erasure splits a long application of an unknown closure into steps, and each step but the last
//! makes a closure. Those are joined too, into one virtual call, for which each shape has a method.
//!
//! If the application is a tail call, the joined call is one too, and `f` loses its frame. That
//! could turn a runaway recursion into an endless loop: `f(n) = { g = f(n + 1); g }` would give
//! `f.applied(n, x) = tail f.applied(n + 1, x)`. So in an applied function a call that was
//! [nested](Call::is_nested) in the original does not become a tail call, if it may recur.

use ilx::CompareOp;

use super::Job;
use crate::budgets::specialise::{APPLIED_ARGUMENTS, RAISED_PARAMS, RAISINGS, SIZE};
use crate::functions::Origin;
use crate::ssa::*;
use crate::world::{Position, Selector, World};

pub fn raise_arities(job: &mut Job, func: &mut Function) -> bool {
    // A kernel inlines every producer but a recursive one, whose copies it would inline without end.
    if job.is_kernel() {
        return false;
    }
    let mut uses = None;
    let mut changed = false;
    for block in func.blocks.keys() {
        while let Some(pair) = Pair::at(func, block) {
            let uses = uses.get_or_insert_with(|| func.use_counts());
            let is_private = uses[pair.closure] == 1 + u32::from(pair.check.is_some())
                && pair.check.is_none_or(|check| uses[check.test] == 1);
            let joined = match pair.producer {
                Callee::Direct(id) if is_private => {
                    applied(job, func, &pair, id).map(Callee::Direct)
                }
                // One call has one position, which must be right for a trap in any step.
                Callee::Virtual(first)
                    if is_private
                        && func.blocks[block].position == func.blocks[pair.next].position =>
                {
                    joined_selector(job, func, &pair, first).map(Callee::Virtual)
                }
                _ => None,
            };
            let Some(joined) = joined else { break };
            pair.join(func, block, joined);
            changed = true;
        }
    }
    changed
}

/// The selector that does both calls of `pair`, the first of which is of `first`.
fn joined_selector(
    job: &mut Job,
    func: &Function,
    pair: &Pair,
    first: Selector,
) -> Option<Selector> {
    let program = &mut *job.program;
    // The host and other modules make closures whose tables have only the prelude's methods.
    let is_closed = !program.options.open_world && !program.catalog.is_slice;
    // The method of that selector starts as these two calls, and must not become a call of itself.
    let is_method = program.functions.is_apply(job.id)
        || pair.receiver.is_some_and(|it| func.shape(&program.catalog.world, it).is_some());
    let may_run_away = pair.drops_frame && program.functions.raisings(job.id) > 0;
    if !is_closed || is_method || may_run_away || !program.copies.has_room() {
        return None;
    }
    program.catalog.joined(first, pair.selector, APPLIED_ARGUMENTS)
}

/// The function that does both calls of `pair`, the first of which is of `id`, if it is worth having.
fn applied(job: &mut Job, func: &Function, pair: &Pair, id: Func) -> Option<Func> {
    let program = &mut *job.program;
    let producer = program.finished(id);
    if pair.drops_frame
        && program.functions.raisings(job.id) > 0
        && producer.is_none_or(|producer| producer.may_recur)
    {
        return None;
    }
    // A generic method with arguments opens a package for a visitor. A copy of a recursive producer
    // would show the visitor each type that it returns, and so ask for itself at all of those.
    let is_opening = program.catalog.is_generic_method(pair.selector)
        && program.catalog.world.selectors[pair.selector].params.len() > 1;
    if is_opening && producer.is_none_or(|producer| producer.may_recur) {
        return None;
    }
    let declaration = &program.functions.entries[id];
    let is_useful = match (producer, &declaration.origin) {
        (Some(it), _) => it.is_producer && it.size <= SIZE || it.tail_calls_producer,
        // The copy would be built afresh, with a second store to a static that is known by its first.
        (None, Origin::Instance(it)) if program.shared.statics.is_initialiser(it.id) => false,
        // Nothing is known of a producer that is in progress, but it is recursive, and so gains most.
        (None, _) => true,
    };
    let has_room = declaration.signature.params.len() < RAISED_PARAMS
        && program.functions.raisings(id) < RAISINGS;
    let position = pair.check.map_or(Position::default(), |check| func.values[check.trap].position);
    let origin = Origin::Applied(id, pair.selector, program.catalog.innermost(position));
    program.functions.get(&origin).or_else(|| {
        (is_useful && has_room && program.copies.has_room())
            .then(|| program.functions.request(program.catalog, origin, Some(job.id)))
    })
}

/// A call of `producer`, and in `next` a virtual call on its result.
struct Pair {
    producer: Callee,
    /// The first operand of the first call.
    receiver: Option<Value>,
    next: Block,
    closure: Value,
    selector: Selector,
    check: Option<NullCheck>,
    /// Whether the first call is nested, and the second a tail call.
    drops_frame: bool,
}

#[derive(Clone, Copy)]
struct NullCheck {
    test: Value,
    trap: Value,
}

impl Pair {
    fn at(func: &Function, block: Block) -> Option<Pair> {
        let Exit::Call(first) = &func.blocks[block].exit else { return None };
        let (producer @ (Callee::Direct(_) | Callee::Virtual(_)), Then::Next(next)) =
            (first.callee, first.then)
        else {
            return None;
        };
        let BlockData { params, insts, exit: Exit::Call(second), .. } = &func.blocks[next] else {
            return None;
        };
        let Callee::Virtual(selector) = second.callee else { return None };
        if params[..] != second.args[..1] || matches!(second.then, Then::Catch { .. }) {
            return None;
        }
        let closure = params[0];
        let mut check = None;
        for &inst in insts {
            let ValueData { op, args, .. } = &func.values[inst];
            match op {
                Op::TrapIf { when: true, trap: Trap::NullReference } if check.is_none() => {
                    let test = &func.values[args[0]];
                    let is_null_test = test.op == Op::Compare(CompareOp::Eq)
                        && test.args[0] == closure
                        && func.as_const(test.args[1]) == Some(Const::Null);
                    check = Some(is_null_test.then_some(NullCheck { test: args[0], trap: inst })?);
                }
                Op::New(_) => {}
                _ if op.effect() <= Effect::Guarded => {}
                _ => return None,
            }
        }
        let drops_frame = first.is_nested && second.then == Then::Return;
        let receiver = first.args.first().copied();
        Some(Pair { producer, receiver, next, closure, selector, check, drops_frame })
    }

    /// Makes the call that ends `block` one of `joined`.
    fn join(&self, func: &mut Function, block: Block, joined: Callee) {
        let BlockData { mut insts, exit, .. } = std::mem::take(&mut func.blocks[self.next]);
        insts.retain(|&inst| self.check.is_none_or(|it| inst != it.test && inst != it.trap));
        func.blocks[block].insts.extend(insts);
        let (Exit::Call(first), Exit::Call(second)) = (&mut func.blocks[block].exit, exit) else {
            unreachable!("a pair is two calls");
        };
        first.callee = joined;
        first.args.extend_from_slice(&second.args[1..]);
        first.then = second.then;
        first.is_nested = second.then != Then::Return && (first.is_nested || second.is_nested);
    }
}

/// Makes `func` call `selector` on what it would return, with further parameters as arguments.
pub fn apply_results(func: &mut Function, world: &World, selector: Selector, position: Position) {
    let method = &world.selectors[selector];
    let later = func.add_params(Function::ENTRY, &method.params[1..]);
    for block in func.blocks.keys() {
        let (block, closure) = match &mut func.blocks[block].exit {
            Exit::Return(values) => (block, values[0]),
            Exit::Call(Call { then: Then::Return, .. }) => {
                let next = func.continue_after_tail_call(block);
                (next, func.blocks[next].params[0])
            }
            Exit::Call(call) => {
                call.is_nested = true;
                continue;
            }
            _ => continue,
        };
        let null = func.constant(Const::Null);
        let is_null =
            func.append(block, Op::Compare(CompareOp::Eq), &[closure, null], Ty::BOOL, position);
        let check = Op::TrapIf { when: true, trap: Trap::NullReference };
        func.append(block, check, &[is_null], Ty::Void, position);
        let args = [closure].into_iter().chain(later.iter().copied()).collect();
        let call = Call::new(Callee::Virtual(selector), args, Then::Return);
        func.set_exit(block, Exit::Call(call), position);
    }
    func.results = method.results.clone();
}
