//! Building and changing a function.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ilx::{Literal, Name};
use rustc_hash::FxHashMap;

use super::*;

impl Function {
    /// A function whose entry block has no parameters yet.
    pub fn new(name: Name, results: Tys) -> Function {
        let mut blocks = PrimaryMap::new();
        blocks.push(BlockData::default());
        let (values, names, constants) = Default::default();
        Function { name, results, blocks, values, names, constants }
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// A value that is in no block yet.
    pub fn add_value(&mut self, op: Op, args: &[Value], ty: Ty, position: Position) -> Value {
        self.values.push(ValueData {
            op,
            args: Values::from_slice(args),
            ty,
            position,
            shape: None,
        })
    }

    pub fn add_param(&mut self, block: Block, ty: Ty) -> Value {
        let param = self.add_value(Op::Param, &[], ty, Position::default());
        self.blocks[block].params.push(param);
        param
    }

    pub fn add_params(&mut self, block: Block, tys: &[Ty]) -> Values {
        tys.iter().map(|&ty| self.add_param(block, ty)).collect()
    }

    /// Adds an instruction at the end of `block`.
    pub fn append(&mut self, block: Block, op: Op, args: &[Value], ty: Ty, at: Position) -> Value {
        let value = self.add_value(op, args, ty, at);
        self.blocks[block].insts.push(value);
        value
    }

    pub fn set_exit(&mut self, block: Block, exit: Exit, position: Position) {
        self.blocks[block].exit = exit;
        self.blocks[block].position = position;
    }

    /// The one value that stands for `constant`.
    pub fn constant(&mut self, constant: Const) -> Value {
        if let Some(&value) = self.constants.get(&constant) {
            return value;
        }
        let ty = match constant {
            Const::Scalar(literal) => Ty::Scalar(literal.scalar()),
            Const::Null | Const::Object(_) => Ty::Ref,
        };
        let value = self.add_value(Op::Const(constant), &[], ty, Position::default());
        self.constants.insert(constant, value);
        value
    }

    pub fn literal(&mut self, literal: impl Into<Literal>) -> Value {
        self.constant(Const::Scalar(literal.into()))
    }

    pub fn as_literal(&self, value: Value) -> Option<Literal> {
        match self.values[value].op {
            Op::Const(Const::Scalar(literal)) => Some(literal),
            _ => None,
        }
    }

    pub fn tys(&self, values: &[Value]) -> Tys {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// The values that an edge passes; none if it leaves a call.
    pub fn edge_args(&self, edge: Edge) -> &[Value] {
        self.blocks[edge.from].exit.targets().get(edge.index).map_or(&[], |target| &target.args)
    }

    /// The target of an edge that does not leave a call.
    pub fn target_mut(&mut self, edge: Edge) -> &mut Target {
        &mut self.blocks[edge.from].exit.targets_mut()[edge.index]
    }

    /// Puts a new block on an edge that does not leave a call.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let block = self.add_block();
        let onward = std::mem::replace(self.target_mut(edge), Target::to(block));
        self.set_exit(block, Exit::Jump(onward), self.blocks[edge.from].position);
        block
    }

    /// Leads an edge past its target, if that block only jumps. Tells whether it did.
    pub fn skip_empty_block(&mut self, edge: Edge) -> bool {
        let next = &self.blocks[self.blocks[edge.from].exit.targets()[edge.index].block];
        let Exit::Jump(onward) = &next.exit else { return false };
        let is_empty = next.params.is_empty() && next.insts.is_empty();
        if is_empty {
            *self.target_mut(edge) = onward.clone();
        }
        is_empty
    }

    /// Moves the code of the entry to a new block, which can then have predecessors, and leaves a
    /// jump to it with the function's new parameters.
    pub fn split_entry(&mut self) -> Block {
        let body = std::mem::take(&mut self.blocks[Self::ENTRY]);
        let old_params = body.params.clone();
        let block = self.blocks.push(body);
        let args = old_params.iter().map(|&param| self.copy_value(param)).collect::<Values>();
        self.blocks[Self::ENTRY].params = args.clone();
        self.blocks[Self::ENTRY].exit = Exit::Jump(Target { block, args });
        block
    }

    /// A value like `value`, in no block yet.
    pub fn copy_value(&mut self, value: Value) -> Value {
        let copy = self.values.push(self.values[value].clone());
        if let Some(name) = self.names[value].clone() {
            self.names[copy] = Some(name);
        }
        copy
    }

    /// Copies `blocks`, which are in reverse postorder, with the edges and uses among them. Gives
    /// the copy of each block, and adds that of each value to `values`.
    pub fn copy_blocks(
        &mut self,
        blocks: &[Block],
        values: &mut FxHashMap<Value, Value>,
    ) -> FxHashMap<Block, Block> {
        let copies: FxHashMap<_, _> =
            blocks.iter().map(|&block| (block, self.add_block())).collect();
        for block in blocks {
            let mut data = self.blocks[*block].clone();
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let copy = self.copy_value(*value);
                for arg in &mut self.values[copy].args {
                    *arg = values.get(arg).copied().unwrap_or(*arg);
                }
                values.insert(std::mem::replace(value, copy), copy);
            }
            data.exit.map_uses(|value| values.get(&value).copied().unwrap_or(value));
            data.exit.map_successors(|next| copies.get(&next).copied().unwrap_or(next));
            self.blocks[copies[block]] = data;
        }
        copies
    }

    /// Rewrites each value that `block` uses.
    pub fn map_block_uses(&mut self, block: Block, mut f: impl FnMut(Value) -> Value) {
        let block = &mut self.blocks[block];
        for &inst in &block.insts {
            self.values[inst].args.iter_mut().for_each(|arg| *arg = f(*arg));
        }
        block.exit.map_uses(f);
    }

    /// Replaces the uses of each value that has an alias, following chains of them.
    pub fn replace_uses(&mut self, aliases: &mut Aliases) {
        for block in self.blocks.keys() {
            self.map_block_uses(block, |value| aliases.resolve(value));
        }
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

    /// Whether `block` may be copied. A barrier must stay one instruction, and the optimiser draws
    /// conclusions from the only store to a global.
    pub fn is_copyable(&self, block: Block) -> bool {
        self.blocks[block].insts.iter().all(|&inst| {
            !matches!(self.values[inst].op, Op::Barrier | Op::StoreGlobal(_) | Op::NewBuffer { .. })
        })
    }

    /// Whether any edge goes back, given blocks in reverse postorder.
    pub fn has_loop(&self) -> bool {
        self.blocks.iter().any(|(block, data)| data.exit.successors().any(|next| next <= block))
    }

    /// A measure of the code that a back end would make of it.
    pub fn size(&self) -> usize {
        let of_exit = |exit: &Exit| match exit {
            Exit::Jump(_) | Exit::Return(_) | Exit::Impossible => 0,
            Exit::Branch(..) | Exit::Trap(_) => 1,
            Exit::Switch(_, targets) => targets.len() / 2,
            Exit::Throw(_) => 2,
            Exit::Call(call) => 2 + call.args.len() / 2,
        };
        let of_inst = |(_, inst): (_, &ValueData)| match inst.op {
            Op::New(_) | Op::NewArray(_) => 2 + inst.args.len() / 2,
            Op::TrapIf(..) => 0,
            _ => 1,
        };
        self.blocks.values().map(|block| of_exit(&block.exit)).sum::<usize>()
            + self.insts().map(of_inst).sum::<usize>()
    }

    /// Ends `block` with a call whose successors jump to those of `then`, so that several calls
    /// can share them.
    pub fn add_shared_call(&mut self, block: Block, call: Call, position: Position) {
        let mut exit = Exit::Call(call);
        exit.map_successors(|shared| {
            let own = self.add_block();
            let args = self.add_params(own, &self.tys(&self.blocks[shared].params));
            self.set_exit(own, Exit::Jump(Target { block: shared, args }), position);
            own
        });
        self.set_exit(block, exit, position);
    }

    /// Makes the tail call that ends `block` return to a new block, which has no exit yet.
    pub fn continue_after_tail_call(&mut self, block: Block) -> Block {
        let next = self.add_block();
        self.add_params(next, &self.results.clone());
        if let Exit::Call(call) = &mut self.blocks[block].exit {
            call.then = Then::Next(next);
        }
        // A backtrace leaves out the frame that a tail call replaced.
        self.blocks[block].position = Position::default();
        next
    }

    /// Leads each edge, in turn, to a copy of its target block, which does not end in a call.
    pub fn give_own_copies(&mut self, edges: &[(Edge, Block)]) {
        let mut copies = Vec::new();
        for &(edge, block) in edges {
            let mut values = FxHashMap::default();
            let copy = self.copy_blocks(&[block], &mut values)[&block];
            self.target_mut(edge).block = copy;
            let BlockData { params, insts, .. } = &self.blocks[block];
            copies.extend(params.iter().chain(insts).map(|&value| (value, values[&value])));
        }
        if !edges.is_empty() {
            self.repair(copies);
        }
    }

    /// Restores SSA after blocks were copied: a use of a value outside its block gets that value
    /// or a copy of it, whichever reaches there.
    fn repair(&mut self, copies: impl IntoIterator<Item = (Value, Value)>) {
        let (homes, mut variables) = (self.defining_blocks(), Variables::default());
        let mut vars = FxHashMap::default();
        for (original, copy) in copies {
            let var = *vars.entry(original).or_insert_with(|| variables.declare(self.ty(original)));
            variables.write(homes[original], var, original);
            variables.write(homes[copy], var, copy);
        }
        for block in self.blocks.keys() {
            let is_stale = |value: &Value| homes[*value] != block && vars.contains_key(value);
            let stale: Values = self.block_uses(block).filter(is_stale).collect();
            if !stale.is_empty() {
                let mut read =
                    |value: Value| (value, variables.read_at_start(self, block, vars[&value]));
                let fresh: FxHashMap<Value, Value> = stale.into_iter().map(&mut read).collect();
                self.map_block_uses(block, |value| fresh.get(&value).copied().unwrap_or(value));
            }
        }
        variables.finish(self, Aliases::default());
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

impl Target {
    /// A block without parameters.
    pub fn to(block: Block) -> Target {
        Target { block, args: Values::new() }
    }
}

impl Const {
    /// Zero or null, for a type that has one.
    pub fn zero(ty: Ty) -> Const {
        match ty {
            Ty::Scalar(scalar) => Const::Scalar(Literal::from_bits(scalar, 0)),
            _ => Const::Null,
        }
    }
}

/// Values that stand for others.
#[derive(Default)]
pub struct Aliases(SecondaryMap<Value, Option<Value>>);

impl Aliases {
    pub fn set(&mut self, value: Value, other: Value) {
        self.0[value] = Some(other);
    }

    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.0[value] {
            // Halving the path keeps long chains cheap.
            if let Some(further) = self.0[next] {
                self.0[value] = Some(further);
            }
            value = next;
        }
        value
    }
}
