//! Questions about a function.

use cranelift_entity::SecondaryMap;
use ilx::Literal;

use super::*;
use crate::world::World;

impl Function {
    pub fn params(&self) -> &[Value] {
        &self.blocks[Self::ENTRY].params
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.values[value].ty
    }

    pub fn as_const(&self, value: Value) -> Option<Const> {
        match self.values[value].op {
            Op::Const(constant) => Some(constant),
            _ => None,
        }
    }

    pub fn as_literal(&self, value: Value) -> Option<Literal> {
        match self.values[value].op {
            Op::Const(Const::Scalar(literal)) => Some(literal),
            _ => None,
        }
    }

    /// The shape that a value has wherever it is used, if that is known.
    pub fn shape(&self, world: &World, value: Value) -> Option<Shape> {
        match self.values[value].op {
            Op::Const(Const::Object(object)) => Some(world.objects[object].shape),
            _ => self.values[value].shape,
        }
    }

    /// Each block parameter that an edge sets, with the value that it passes.
    pub fn passed(&self) -> impl Iterator<Item = (Value, Value)> {
        let targets = self.blocks.values().flat_map(|block| block.exit.targets());
        targets.flat_map(|to| {
            self.blocks[to.block].params.iter().copied().zip(to.args.iter().copied())
        })
    }

    pub fn tys(&self, values: &[Value]) -> Tys {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// The values that an edge passes; none if it leaves a call.
    pub fn edge_args(&self, edge: Edge) -> &[Value] {
        self.blocks[edge.from].exit.targets().get(edge.index).map_or(&[], |target| &target.args)
    }

    /// The values that `block` uses, once for each use.
    pub fn block_uses(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        let block = &self.blocks[block];
        let by_insts = block.insts.iter().flat_map(|&inst| &self.values[inst].args);
        by_insts.copied().chain(block.exit.uses())
    }

    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::new();
        counts.resize(self.values.len());
        for block in self.blocks.keys() {
            self.block_uses(block).for_each(|value| counts[value] += 1);
        }
        counts
    }

    /// The block that defines each value; the entry for a constant.
    pub fn defining_blocks(&self) -> SecondaryMap<Value, Block> {
        let mut blocks = SecondaryMap::with_default(Self::ENTRY);
        blocks.resize(self.values.len());
        for (block, data) in &self.blocks {
            data.params.iter().chain(&data.insts).for_each(|&value| blocks[value] = block);
        }
        blocks
    }

    /// Whether `block` says only that control never gets there.
    pub fn is_impossible(&self, block: Block) -> bool {
        self.blocks[block].exit == Exit::Impossible && self.blocks[block].insts.is_empty()
    }

    /// What `block` returns, itself or by a jump to a block that does nothing else.
    pub fn returned_by(&self, block: Block) -> Option<&[Value]> {
        match &self.blocks[block].exit {
            Exit::Return(values) => Some(values),
            Exit::Jump(Target { block, args }) => {
                let BlockData { params, insts, exit, .. } = &self.blocks[*block];
                (insts.is_empty() && matches!(exit, Exit::Return(values) if values == params))
                    .then_some(args)
            }
            _ => None,
        }
    }

    /// Whether any edge goes back, given blocks in reverse postorder.
    pub fn has_loop(&self) -> bool {
        self.blocks.iter().any(|(block, data)| data.exit.successors().any(|next| next <= block))
    }

    /// Whether running it may use up the stack or the heap. If not, a guarded call of it is as good
    /// as a direct one.
    pub fn can_exhaust(&self) -> bool {
        let by_inst = self.insts().any(|(_, inst)| {
            inst.op.may_collect() || matches!(inst.op, Op::TrapIf { trap: Trap::StackOverflow, .. })
        });
        let mut exits = self.blocks.values().map(|block| &block.exit);
        by_inst || exits.any(|exit| matches!(exit, Exit::Call(_) | Exit::Trap(Trap::StackOverflow)))
    }

    /// Whether computing `inst` again from the same operands must give the same result.
    ///
    /// The language leaves some results open, and one copy of the code may be folded where another
    /// is not: whether two immutable objects are the same, and the bits of a NaN. So does SSA, of
    /// whether a refined object has the shape of its class. A pass that tests one evaluation of
    /// these must not use another.
    pub fn is_repeatable(&self, inst: Value) -> bool {
        let ValueData { op, args, .. } = &self.values[inst];
        match op {
            Op::Compare(_) if self.ty(args[0]) == Ty::Ref => {
                args.iter().any(|&arg| self.as_const(arg) == Some(Const::Null))
            }
            Op::Bitcast => self.ty(args[0]).as_integer().is_some(),
            Op::HasShape(_) => false,
            _ => op.effect() <= Effect::Guarded,
        }
    }

    /// How many instructions `block` has. Assertions do not count, here or in [`Function::size`],
    /// so that a program is optimised alike with them and without. Nor does [`Op::KeepAlive`].
    pub fn inst_count(&self, block: Block) -> usize {
        let insts = self.blocks[block].insts.iter();
        insts
            .filter(|&&inst| !matches!(self.values[inst].op, Op::Assert(..) | Op::KeepAlive))
            .count()
    }

    /// A measure of the code that a back end would make of it.
    pub fn size(&self) -> usize {
        let of_exit = |exit: &Exit| match exit {
            Exit::Jump(_) | Exit::Return(_) | Exit::Impossible | Exit::Trap(Trap::Recheck(_)) => 0,
            Exit::Branch(..) | Exit::Trap(_) => 1,
            Exit::Switch(_, targets) => targets.len() / 2,
            Exit::Throw(_) => 2,
            Exit::Call(call) => 2 + call.args.len() / 2,
        };
        let of_inst = |(_, inst): (_, &ValueData)| match inst.op {
            Op::New(_) | Op::NewArray(_) => 2 + inst.args.len() / 2,
            Op::TrapIf { .. } | Op::Assert(..) | Op::KeepAlive => 0,
            _ => 1,
        };
        self.blocks.values().map(|block| of_exit(&block.exit)).sum::<usize>()
            + self.insts().map(of_inst).sum::<usize>()
    }

    /// Every instruction.
    pub fn insts(&self) -> impl Iterator<Item = (Value, &ValueData)> {
        self.blocks.values().flat_map(|block| &block.insts).map(|&inst| (inst, &self.values[inst]))
    }

    /// Every call, with the block that it ends.
    pub fn calls(&self) -> impl Iterator<Item = (Block, &Call)> {
        self.blocks.iter().filter_map(|(block, data)| match &data.exit {
            Exit::Call(call) => Some((block, call)),
            _ => None,
        })
    }
}
