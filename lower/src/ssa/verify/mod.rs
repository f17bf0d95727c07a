//! Checks the rules of SSA, to catch a faulty pass where it strikes. [`Rule`] lists them.

#[cfg(test)]
mod tests;
mod typing;

use cranelift_entity::SecondaryMap;

use super::*;
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rule {
    #[error("the entry has no predecessor")]
    Entry,
    #[error("control flow is reducible")]
    Reducible,
    #[error("a block lists its parameters first, and no constant")]
    Placement,
    #[error("a value is defined once")]
    SingleDefinition,
    #[error("a definition dominates its uses")]
    Dominance,
    #[error("only a reference has a shape")]
    Annotation,
    #[error("an operation suits its shape, and names a slot or lane that exists")]
    Immediate,
    #[error("operands and results have the types of their operation")]
    Typing,
    #[error("an edge passes what its target takes")]
    Edge,
    #[error("an exit's operands have the types that it needs")]
    Exit,
    #[error("a call passes and receives what its callee does")]
    Call,
    #[error("a handler takes one reference, and a guarded call has one")]
    Handler,
    #[error("each successor of a call has no other predecessor")]
    Continuation,
}

#[derive(Debug, thiserror::Error)]
#[error("{place} breaks the rule that {rule}")]
pub struct Fault {
    pub rule: Rule,
    place: String,
}

/// The parameters and results of a direct callee or an import.
pub type Signatures<'a> = &'a dyn Fn(Callee) -> (Tys, Tys);

fn ensure(holds: bool, rule: Rule, place: impl ToString) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault { rule, place: place.to_string() }) }
}

/// Looks only at the blocks that can be reached.
pub fn verify(func: &Function, world: &World, signatures: Signatures) -> Result<(), Fault> {
    let cfg = Cfg::new(func);
    ensure(cfg.edges_in(Function::ENTRY).is_empty(), Rule::Entry, Function::ENTRY)?;
    if let Some((_, header)) = cfg.irreducible_edges().next() {
        ensure(false, Rule::Reducible, header)?;
    }
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &cfg.order {
        let data = &func.blocks[block];
        let is_available = |homes: &SecondaryMap<_, Option<Block>>, value| {
            func.as_const(value).is_some()
                || homes[value].is_some_and(|home| cfg.dominates(home, block))
        };
        for (index, &value) in data.params.iter().chain(&data.insts).enumerate() {
            let inst = &func.values[value];
            let is_placed = (inst.op == Op::Param) == (index < data.params.len());
            ensure(is_placed && func.as_const(value).is_none(), Rule::Placement, value)?;
            ensure(inst.args.iter().all(|&it| is_available(&homes, it)), Rule::Dominance, value)?;
            ensure(homes[value].replace(block).is_none(), Rule::SingleDefinition, value)?;
            ensure(inst.shape.is_none() || inst.ty == Ty::Ref, Rule::Annotation, value)?;
            let args = func.tys(&inst.args);
            ensure(typing::immediates_fit(inst, &args, world), Rule::Immediate, value)?;
            ensure(typing::is_well_typed(inst, &args, world), Rule::Typing, value)?;
        }
        ensure(data.exit.uses().all(|it| is_available(&homes, it)), Rule::Dominance, block)?;
        for target in data.exit.targets() {
            ensure(func.tys(&target.args) == params_of(func, target.block), Rule::Edge, block)?;
        }
        ensure(operands_fit(func, &data.exit), Rule::Exit, block)?;
        if let Exit::Call(call) = &data.exit {
            ensure(handler_fits(func, call), Rule::Handler, block)?;
            ensure(call_fits(func, call, world, signatures), Rule::Call, block)?;
            let is_private = data.exit.successors().all(|next| cfg.edges_in(next).len() == 1);
            ensure(is_private, Rule::Continuation, block)?;
        }
    }
    Ok(())
}

fn params_of(func: &Function, block: Block) -> Tys {
    func.tys(&func.blocks[block].params)
}

fn operands_fit(func: &Function, exit: &Exit) -> bool {
    match exit {
        Exit::Jump(_) | Exit::Call(_) | Exit::Trap(_) | Exit::Impossible => true,
        Exit::Branch(condition, _) => func.ty(*condition) == Ty::BOOL,
        Exit::Switch(index, targets) => {
            func.ty(*index).as_integer().is_some() && !targets.is_empty()
        }
        Exit::Return(values) => func.tys(values) == func.results,
        Exit::Throw(thrown) => is_exception(&func.tys(thrown)),
    }
}

/// Whether these are an object, and perhaps its origin.
fn is_exception(tys: &[Ty]) -> bool {
    tys == [Ty::Ref] || tys == [Ty::Ref, Ty::I64]
}

fn handler_fits(func: &Function, call: &Call) -> bool {
    match call.then {
        Then::Catch { handler, .. } => is_exception(&params_of(func, handler)),
        Then::Return | Then::Next(_) => !matches!(call.callee, Callee::Guarded(_)),
    }
}

fn call_fits(func: &Function, call: &Call, world: &World, signatures: Signatures) -> bool {
    let args = func.tys(&call.args);
    let received = match call.then {
        Then::Return => func.results.clone(),
        Then::Next(next) | Then::Catch { next, .. } => params_of(func, next),
    };
    let expected = match call.callee {
        // Only the stub that resolves the code knows what it takes.
        Callee::Code => return args.first() == Some(&Ty::Code),
        Callee::Control(control, _) => return control_fits(control, call.then, &args, &received),
        Callee::Direct(_) | Callee::Import(_) => signatures(call.callee),
        Callee::Guarded(id) => {
            let (mut params, results) = signatures(Callee::Direct(id));
            params.extend([Ty::Ref; 2]);
            (params, results)
        }
        Callee::Virtual(id) => {
            (world.selectors[id].params.clone(), world.selectors[id].results.clone())
        }
    };
    (args, received) == expected
}

/// Only the methods of its handler know what any but a `Suspend` gives.
fn control_fits(control: Control, then: Then, args: &[Ty], received: &[Ty]) -> bool {
    const HANDLER: [Ty; 3] = [Ty::Ref, Ty::Code, Ty::Code];
    let is_word = |ty: Ty| ty == Ty::Ref || ty.as_scalar().is_some_and(|it| !it.is_float());
    match (control, args, received) {
        (Control::Handle, [Ty::Ref, Ty::Code, handler @ ..], _) => handler == HANDLER,
        (Control::Suspend, &[payload], &[reply, Ty::BOOL]) => is_word(payload) && is_word(reply),
        (Control::Find, [], [Ty::I64, Ty::BOOL]) => true,
        (Control::Forward, &[payload, Ty::I64], _) => is_word(payload) && then == Then::Return,
        (Control::Resume(_), [Ty::Ref, word, handler @ ..], _) => {
            is_word(*word) && handler == HANDLER
        }
        (Control::Reply(_), [word, handler @ ..], _) => {
            is_word(*word) && (handler.is_empty() || handler == HANDLER) && then == Then::Return
        }
        _ => false,
    }
}
