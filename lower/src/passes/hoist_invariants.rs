//! Loop-invariant code motion: moves loads and checks that a loop cannot change to just before it.
//!
//! Cranelift hoists arithmetic itself, but no load. Only innermost loops without calls are treated,
//! since a value that lives across a call is kept in memory anyway.
//!
//! An instruction moves if it is *invariant*, giving the same result in every round, and *safe* to
//! run early. A load is only as safe as the tests before it have made it, and a check must not
//! overtake an effect, so what is safe depends on what the first round has passed to get there.

use cranelift_entity::SecondaryMap;

use crate::analysis::writes::Writes;
use crate::analysis::{Loop, Loops};
use crate::catalog::Catalog;
use crate::ssa::*;

/// What lies between the start of a loop and an instruction, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Passed {
    /// No test and no effect. The first round runs it anyway, so it is safe whatever it is.
    Nothing,
    /// Effects and bounds tests. Those never show what kind of object a value is, so if it is an
    /// array here then it was one before the loop.
    Bounds,
    /// Any other test, such as that of a union's case. Before that, a slot may hold null or an
    /// object of another case.
    Tests,
}

pub fn hoist_invariants(catalog: &Catalog, func: &mut Function) -> bool {
    if !func.has_loop() {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    let mut homes = func.defining_blocks();
    let mut changed = false;
    for (this, data) in &loops.all {
        let Some((writes, preheader)) =
            Writes::of(func, data).zip(preheader(func, &cfg, data.header))
        else {
            continue;
        };
        let mut motion =
            Motion { catalog, func, loops: &loops, this, homes: &mut homes, writes, preheader };

        // The one block that has been reached by passing no more than bounds tests.
        let mut frontier = (data.header, Passed::Nothing);
        for &block in &data.blocks {
            let mut passed = if block == frontier.0 { frontier.1 } else { Passed::Tests };
            changed |= motion.hoist_from(block, &mut passed);
            if let Exit::Branch(test, [inside, _]) = &motion.func.blocks[block].exit
                && passed < Passed::Tests
                && motion.func.values[*test].op == Op::Below
                && cfg.edges_in(inside.block).len() == 1
            {
                frontier = (inside.block, Passed::Bounds);
            }
        }
    }
    changed
}

/// The only block that enters the loop, if it goes nowhere else.
fn preheader(func: &Function, cfg: &Cfg, header: Block) -> Option<Block> {
    let mut entries = cfg.predecessors(header).filter(|&from| !cfg.goes_back(from, header));
    let only = entries.next().filter(|_| entries.next().is_none())?;
    matches!(func.blocks[only].exit, Exit::Jump(_)).then_some(only)
}

/// The motion of code out of one loop.
struct Motion<'a> {
    catalog: &'a Catalog,
    func: &'a mut Function,
    loops: &'a Loops,
    this: Loop,
    homes: &'a mut SecondaryMap<Value, Block>,
    writes: Writes,
    preheader: Block,
}

impl Motion<'_> {
    /// Tells whether it moved anything. `passed` follows the instructions that stay.
    fn hoist_from(&mut self, block: Block, passed: &mut Passed) -> bool {
        let mut changed = false;
        for inst in std::mem::take(&mut self.func.blocks[block].insts) {
            if self.is_invariant(inst) && self.is_safe(inst, *passed) {
                self.hoist(inst, *passed);
                changed = true;
                continue;
            }
            self.func.blocks[block].insts.push(inst);
            *passed = (*passed).max(match self.func.values[inst].op {
                Op::TrapIf { trap: Trap::IndexOutOfRange | Trap::StackOverflow, .. } => {
                    Passed::Bounds
                }
                Op::TrapIf { .. } => Passed::Tests,
                op if op.effect() >= Effect::Traps => Passed::Bounds,
                _ => Passed::Nothing,
            });
        }
        changed
    }

    fn is_invariant(&self, inst: Value) -> bool {
        let ValueData { op, ref args, .. } = self.func.values[inst];
        let is_outside = |&arg: &Value| self.loops.innermost(self.homes[arg]) != Some(self.this);
        args.iter().all(is_outside)
            && match op {
                Op::Load { is_mutable: true, .. } | Op::LoadGlobal(_) => {
                    self.writes.spare(self.catalog, op)
                }
                Op::TrapIf { .. } | Op::LentLength => true,
                _ => op.effect() <= Effect::Guarded,
            }
    }

    fn is_safe(&self, inst: Value, passed: Passed) -> bool {
        let ValueData { op, ref args, .. } = self.func.values[inst];
        let operand = || &self.func.values[args[0]];
        match op {
            _ if passed == Passed::Nothing => true,
            // A shape on a value holds from its definition on, whatever has been tested.
            Op::Load { shape, .. } => {
                operand().shape.is_some_and(|it| self.catalog.extends(it, shape))
            }
            // A static that starts as null may be known to hold an object at each of its loads. That
            // is not true before the first store, which the loop's tests may be waiting for.
            Op::LoadGlobal(global) => self.catalog.world.globals[global].1 != Const::Null,
            Op::Length { .. } | Op::LentLength | Op::BufferMemory => {
                passed == Passed::Bounds || matches!(operand().op, Op::NewArray(_))
            }
            _ => op.effect() == Effect::Pure,
        }
    }

    fn hoist(&mut self, inst: Value, passed: Passed) {
        // Its shape may have come from a test that it now precedes, or from a store to a static
        // that has not happened yet. Only what its operand's shape says is still true.
        if passed != Passed::Nothing {
            let ValueData { op, ref args, .. } = self.func.values[inst];
            self.func.values[inst].shape = match op {
                Op::Load { slot, .. } => {
                    self.func.values[args[0]].shape.and_then(|it| self.catalog.known_slot(it, slot))
                }
                _ => None,
            };
        }
        self.homes[inst] = self.preheader;
        self.func.blocks[self.preheader].insts.push(inst);
    }
}
