//! Keeps what the optimiser assumes as assertions that run, each of which names its pass.
//!
//! A pass that removes a test leaves an [`Op::Assert`] of the answer. Two other kinds of assumption
//! show in the code itself, so they are asserted here for every pass: the shape on a value, and a
//! block that is said to be impossible. No pass learns from an assertion, or decides one by
//! reasoning. At the very end each becomes an ordinary check.

use ilx::{CompareOp, Location};
use rustc_hash::FxHashSet;

use crate::catalog::Catalog;
use crate::pass::Pass;
use crate::ssa::*;
use crate::world::{Position, PositionData, Shape};

/// Asserts, in the name of `pass`, the assumptions that nothing asserts yet. Tells whether there
/// were any.
pub fn assert_assumptions(func: &mut Function, pass: Pass) -> bool {
    let mut changed = false;
    for block in func.blocks.keys() {
        let BlockData { params, insts, exit, .. } = &mut func.blocks[block];
        if *exit == Exit::Impossible {
            *exit = Exit::Trap(Trap::Recheck(pass));
            changed = true;
        }
        let (params, insts) = (params.clone(), std::mem::take(insts));
        let asserted: FxHashSet<(Value, Shape)> = (insts.iter().map(|&inst| &func.values[inst]))
            .filter_map(|inst| match inst.op {
                Op::Assert(Claim::Shape(shape), _) => Some((inst.args[0], shape)),
                _ => None,
            })
            .collect();
        for value in params.into_iter().chain(insts) {
            let ValueData { op, shape, position, .. } = func.values[value];
            if op != Op::Param {
                func.blocks[block].insts.push(value);
            }
            if let Some(shape) = shape
                && !matches!(op, Op::New(_))
                && !asserted.contains(&(value, shape))
            {
                func.append(
                    block,
                    Op::Assert(Claim::Shape(shape), pass),
                    &[value],
                    Ty::Void,
                    position,
                );
                changed = true;
            }
        }
    }
    changed
}

/// Turns assertions into checks. A failed one has its pass as the innermost frame of its backtrace.
pub fn lower_assertions(catalog: &mut Catalog, func: &mut Function) {
    for block in func.blocks.keys() {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            let ValueData { op: Op::Assert(claim, pass), args, position, .. } =
                func.values[inst].clone()
            else {
                func.blocks[block].insts.push(inst);
                continue;
            };
            let position = blame(catalog, pass, position);
            let mut checks = Checks { catalog, func, block, pass, position };
            match claim {
                Claim::Equal => checks.require(Op::Compare(CompareOp::Eq), &args, true),
                Claim::Shape(shape) => checks.require_shape(args[0], shape),
            }
        }
        let BlockData { exit, position, .. } = &mut func.blocks[block];
        if let Exit::Trap(Trap::Recheck(pass)) = *exit {
            *position = blame(catalog, pass, *position);
        }
    }
}

fn blame(catalog: &mut Catalog, pass: Pass, position: Position) -> Position {
    let function = format!("an assumption of the pass `{pass}`").into();
    let location = Location { file: "".into(), line: 0, column: 0 };
    let frame = catalog.world.positions.push(PositionData::Source { function, location });
    catalog.inlined(frame, position)
}

/// Appends the checks for one assertion.
struct Checks<'a> {
    catalog: &'a Catalog,
    func: &'a mut Function,
    block: Block,
    pass: Pass,
    position: Position,
}

impl Checks<'_> {
    fn append(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.func.append(self.block, op, args, ty, self.position)
    }

    fn require(&mut self, test: Op, args: &[Value], outcome: bool) {
        let result = self.append(test, args, Ty::BOOL);
        self.append(
            Op::TrapIf { when: !outcome, trap: Trap::Recheck(self.pass) },
            &[result],
            Ty::Void,
        );
    }

    /// A refined shape is a claim about the object's slots. Its header may say more of them, or less.
    fn require_shape(&mut self, object: Value, shape: Shape) {
        let null = self.func.constant(Const::Null);
        self.require(Op::Compare(CompareOp::Eq), &[object, null], false);
        let class = self.catalog.unrefined(shape);
        let test =
            if self.catalog.can_refine(class) { Op::Extends(class) } else { Op::HasShape(class) };
        self.require(test, &[object], true);
        for &(slot, inner) in &self.catalog.world.shapes[shape].known {
            let held =
                self.append(Op::Load { shape: class, slot, is_mutable: false }, &[object], Ty::Ref);
            self.require_shape(held, inner);
        }
    }
}
