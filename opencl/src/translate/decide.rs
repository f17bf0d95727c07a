//! Replaces what the ranges of integers decide by constants, and drops the choices that they make.
//!
//! The optimiser does not know that ids and sizes are small and never negative. With that, a loop
//! which guards against a negative step and a counter that wraps becomes a plain `for`.

use ilx::{BinaryOp, Literal, Scalar, UnaryOp};
use ilx_lower::ssa::{Aliases, Block, Cfg, Effect, Exit, Function, Op, Ty, Value};

use super::Options;
use super::analysis::Ranges;

/// A choice that is gone may uncover a guard, which decides another.
const ROUNDS: usize = 4;

pub fn by_ranges(func: &mut Function, options: &Options) {
    for _ in 0..ROUNDS {
        if !round(func, options) {
            break;
        }
        ilx_lower::clean_up(func);
    }
}

/// Tells whether it changed `func`.
fn round(func: &mut Function, options: &Options) -> bool {
    let cfg = Cfg::new(func);
    let ranges = Ranges::new(func, &cfg, options);
    let (mut aliases, mut changed) = (Aliases::default(), false);
    for &block in &cfg.order {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            func.values[inst].args.iter_mut().for_each(|arg| *arg = aliases.resolve(*arg));
            if let Op::TrapIf(failing, _) = func.values[inst].op
                && truth(func, func.values[inst].args[0]) == Some(!failing)
            {
                changed = true;
            } else if let Some(same) = decided(func, &ranges, inst, block) {
                aliases.set(inst, same);
                changed = true;
            } else {
                func.blocks[block].insts.push(inst);
            }
        }
        if let Exit::Branch(condition, ref targets) = func.blocks[block].exit
            && let Some(holds) = truth(func, aliases.resolve(condition))
        {
            func.blocks[block].exit = Exit::Jump(targets[usize::from(!holds)].clone());
            changed = true;
        }
    }
    func.replace_uses(&mut aliases);
    changed
}

/// A constant or an operand that `inst` always equals.
fn decided(func: &mut Function, ranges: &Ranges, inst: Value, block: Block) -> Option<Value> {
    let data = &func.values[inst];
    let (args, truth) = (&data.args, |operand: usize| truth(func, data.args[operand]));
    let constant: Literal = match (data.op, data.ty) {
        (Op::Select, _) => return Some(args[if truth(0)? { 1 } else { 2 }]),
        (Op::Compare(op), _) => ranges.compare(func, op, [args[0], args[1]], block)?.into(),
        (Op::Unary(UnaryOp::Not), Ty::BOOL) => (!truth(0)?).into(),
        (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), Ty::BOOL) => {
            let (known, value) = [0, 1].into_iter().find_map(|side| Some((side, truth(side)?)))?;
            let settles = value == (op == BinaryOp::Or);
            return Some(args[if settles { known } else { 1 - known }]);
        }
        (op, Ty::Scalar(scalar)) if op.effect() == Effect::Pure && scalar.is_integer() => {
            let range = ranges.at(func, inst, block);
            (range.low == range.high).then(|| Literal::from_bits(scalar, range.low as u64))?
        }
        _ => return None,
    };
    Some(func.literal(constant))
}

fn truth(func: &Function, condition: Value) -> Option<bool> {
    let literal = func.as_literal(condition).filter(|literal| literal.scalar() == Scalar::Bool)?;
    Some(literal.bits() != 0)
}
