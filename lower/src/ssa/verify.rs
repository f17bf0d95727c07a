//! Checks the rules of SSA, to catch a faulty pass where it strikes.
//!
//! - Each value is defined once, and before every use on every path.
//! - Operands, block arguments, call arguments and results have the types expected of them.
//! - Control flow is reducible; the entry has no predecessor, and a call's successors only one.

use cranelift_entity::SecondaryMap;

use super::*;
use crate::world::World;

/// The parameters and results of a callee, where they are known.
pub type Signatures<'a> = &'a dyn Fn(Callee) -> Option<(Tys, Tys)>;

macro_rules! ensure {
    ($holds:expr, $($complaint:tt)*) => {
        if !$holds {
            return Err(format!($($complaint)*));
        }
    };
}

pub fn verify(func: &Function, world: &World, signatures: Signatures) -> Result<(), String> {
    let cfg = Cfg::new(func);
    ensure!(cfg.edges_in(Function::ENTRY).is_empty(), "the entry has a predecessor");
    ensure!(cfg.irreducible_edges().next().is_none(), "control flow is irreducible");
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &cfg.order {
        let data = &func.blocks[block];
        let is_available = |homes: &SecondaryMap<_, Option<Block>>, value| {
            func.as_const(value).is_some()
                || homes[value].is_some_and(|home| cfg.dominates(home, block))
        };
        for (index, &value) in data.params.iter().chain(&data.insts).enumerate() {
            let inst = &func.values[value];
            ensure!((inst.op == Op::Param) == (index < data.params.len()), "{value} is misplaced");
            for &arg in &inst.args {
                ensure!(is_available(&homes, arg), "{value} uses {arg}, which may be undefined");
            }
            ensure!(is_well_typed(inst, &func.tys(&inst.args), world), "{value} is ill-typed");
            ensure!(homes[value].replace(block).is_none(), "{value} is defined twice");
        }
        for value in data.exit.uses() {
            ensure!(is_available(&homes, value), "{block} uses {value}, which may be undefined");
        }
        ensure!(exit_fits(func, &data.exit, world, signatures), "{block} has an ill-typed exit");
        if let Exit::Call(_) = data.exit {
            let is_shared = data.exit.successors().any(|next| cfg.edges_in(next).len() > 1);
            ensure!(!is_shared, "the call in {block} shares a successor");
        }
    }
    Ok(())
}

fn is_well_typed(inst: &ValueData, args: &[Ty], world: &World) -> bool {
    use Ty::{Ref, Void};
    let slot = |shape, index: u32| world.shapes[shape].slots[index as usize];
    let is = |params: &[Ty], result: Ty| args == params && inst.ty == result;
    let (own, first) = (inst.ty, args.first().copied().unwrap_or(Void));
    if args.iter().chain([&own]).any(|ty| matches!(ty, Ty::Vector(_))) {
        return true;
    }
    match inst.op {
        Op::Const(_) => false,
        Op::Unary(_) => is(&[own], own),
        Op::Binary(_) => is(&[own, own], own),
        Op::Math(op) => is(&[own, own][..op.arity()], own),
        Op::Compare(_) => is(&[first, first], Ty::BOOL),
        Op::Below => is(&[Ty::I64, Ty::I64], Ty::BOOL),
        Op::Convert | Op::Bitcast => matches!((args, own), ([Ty::Scalar(_)], Ty::Scalar(_))),
        Op::Select => is(&[Ty::BOOL, own, own], own),
        Op::TrapIf(..) => is(&[Ty::BOOL], Void),
        Op::New(shape) => is(&world.shapes[shape].slots, Ref),
        Op::Load(shape, index, _) => is(&[Ref], slot(shape, index)),
        Op::Store(shape, index) => is(&[Ref, slot(shape, index)], Void),
        Op::Tag => is(&[Ref], Ty::TAG),
        Op::Extends(_) | Op::HasShape(_) => is(&[Ref], Ty::BOOL),
        Op::NewArray(shape) => is(&[&[Ty::I64], &world.shapes[shape].slots[..]].concat(), Ref),
        Op::NewStr(_) => is(&[Ref, Ty::I64, Ty::I64], Ref),
        Op::Length => is(&[Ref], Ty::I64),
        Op::LoadElement(shape, index, _) => is(&[Ref, Ty::I64], slot(shape, index)),
        Op::StoreElement(shape, index) => is(&[Ref, Ty::I64, slot(shape, index)], Void),
        Op::StrEqual => is(&[Ref, Ref], Ty::BOOL),
        Op::LoadAt(_) => is(&[Ref, Ty::I64], own),
        Op::StoreAt(_) => matches!(args, [Ref, Ty::I64, _]),
        Op::LoadGlobal(global) => is(&[], world.globals[global].0),
        Op::StoreGlobal(global) => is(&[world.globals[global].0], Void),
        Op::LoadBuffer(_) | Op::StoreBuffer(_) | Op::Atomic(..) => {
            matches!(args, [Ty::Memory(_), Ty::I64, ..])
        }
        _ => true,
    }
}

fn exit_fits(func: &Function, exit: &Exit, world: &World, signatures: Signatures) -> bool {
    let params_of = |block: Block| func.tys(&func.blocks[block].params);
    let operands = func.tys(exit.operands());
    let edges_fit = exit.targets().iter().all(|t| func.tys(&t.args) == params_of(t.block));
    let operands_fit = match exit {
        Exit::Jump(_) | Exit::Trap(_) | Exit::Impossible => true,
        Exit::Branch(..) => operands[0] == Ty::BOOL,
        Exit::Switch(_, targets) => {
            matches!(operands[0], Ty::Scalar(scalar) if scalar.is_integer()) && !targets.is_empty()
        }
        Exit::Return(_) => operands == func.results,
        Exit::Throw(_) => operands[0] == Ty::Ref,
        Exit::Call(Call { callee, then, .. }) => {
            let expected = match *then {
                Then::Return => func.results.clone(),
                Then::Next(next) => params_of(next),
                Then::Catch { next, handler } if params_of(handler)[..] == [Ty::Ref] => {
                    params_of(next)
                }
                Then::Catch { .. } => return false,
            };
            match *callee {
                Callee::Code => operands.first() == Some(&Ty::Code),
                Callee::Virtual(id) => {
                    world.selectors[id].params == operands
                        && world.selectors[id].results == expected
                }
                Callee::Guarded(id) => {
                    let Some((own, &[Ty::Ref, Ty::Ref])) = operands.split_last_chunk() else {
                        return false;
                    };
                    matches!(then, Then::Catch { .. })
                        && signatures(Callee::Direct(id))
                            .is_none_or(|it| it == (own.into(), expected))
                }
                Callee::Direct(_) | Callee::Import(_) => {
                    signatures(*callee).is_none_or(|it| it == (operands, expected))
                }
            }
        }
    };
    edges_fit && operands_fit
}
