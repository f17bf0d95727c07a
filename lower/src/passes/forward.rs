//! Lets a handler that is not interested step aside.
//!
//! Such a `suspended` suspends in its turn, replies with what that gives, and throws into the
//! computation what that throws. Its frame then adds nothing, so the next handler may as well serve the
//! computation itself. That spares each later capture a frame and a record.

use ilx::{CompareOp, Resumption};

use crate::ssa::*;

/// How many jumps may lie between a suspension and its reply.
const JUMPS: usize = 8;

/// `func` is the adapter of a `suspended`, whose replies have been found.
pub fn forward_suspensions(func: &mut Function) {
    for &block in &Cfg::new(func).order {
        if let Exit::Call(call) = &func.blocks[block].exit
            && let Callee::Control(Control::Suspend, tag) = call.callee
            && let Then::Catch { next, handler } = call.then
            && let Some(unhandled) = passes_on(func, next, handler)
        {
            let (payload, position) = (call.args[0], func.blocks[block].position);
            let [test, forward] = [(); 2].map(|()| func.add_block());
            [test, forward].into_iter().for_each(|new| func.blocks[new].position = position);
            let [prompt, is_found] = [Ty::I64, Ty::BOOL].map(|ty| func.add_param(test, ty));
            let no_reply = func.constant(Const::zero(func.ty(func.blocks[next].params[0])));
            let otherwise =
                Target { block: next, args: [no_reply, func.literal(false)][..].into() };
            let call = |control, args: &[Value], then| {
                Exit::Call(Call::new(Callee::Control(control, tag), args.into(), then))
            };
            let found = Target { block: forward, args: Values::new() };
            func.blocks[block].exit = call(Control::Find, &[], Then::Next(test));
            func.blocks[test].exit = Exit::Branch(is_found, [found, otherwise]);
            func.blocks[forward].exit = call(Control::Forward, &[payload, prompt], Then::Return);
            func.blocks[next].exit = Exit::Jump(unhandled);
        }
    }
}

/// Where a suspension goes on if it has no handler, provided that its value, which comes to `next`,
/// and its exception, which comes to `handler`, each go straight into a reply.
fn passes_on(func: &Function, next: Block, handler: Block) -> Option<Target> {
    let BlockData { params, insts, exit: Exit::Branch(test, [handled, unhandled]), .. } =
        &func.blocks[next]
    else {
        return None;
    };
    let (block, value) = follow(func, handled, params[0]);
    let passes = (insts.is_empty() && *test == params[1])
        && only_replies(func, block, value, Resumption::Value)
        && only_replies(func, handler, func.blocks[handler].params[0], Resumption::Exception);
    passes.then(|| unhandled.clone())
}

/// The block that `target` leads to, and what `value` is called there.
fn follow(func: &Function, target: &Target, value: Value) -> (Block, Value) {
    let passed = target.args.iter().position(|&arg| arg == value);
    (target.block, passed.map_or(value, |at| func.blocks[target.block].params[at]))
}

/// Whether all that happens from `block` on is a reply with `value` that keeps the handler.
fn only_replies(func: &Function, mut block: Block, mut value: Value, with: Resumption) -> bool {
    for _ in 0..JUMPS {
        // What was thrown is not null.
        let is_idle = |&inst: &Value| match &func.values[inst] {
            ValueData { op: Op::TrapIf { when: true, .. }, args, .. } => {
                let test = &func.values[args[0]];
                (with == Resumption::Exception && test.op == Op::Compare(CompareOp::Eq))
                    && test.args[0] == value
                    && func.as_const(test.args[1]) == Some(Const::Null)
            }
            other => other.op.effect() <= Effect::Guarded,
        };
        match &func.blocks[block].exit {
            _ if !func.blocks[block].insts.iter().all(is_idle) => return false,
            Exit::Jump(target) => (block, value) = follow(func, target, value),
            Exit::Call(Call { callee: Callee::Control(control, _), args, .. }) => {
                return *control == Control::Reply(with) && args[..] == [value];
            }
            _ => return false,
        }
    }
    false
}
