//! Building and changing a function.

use cranelift_entity::PrimaryMap;
use ilx::{Literal, Name};

use super::*;

impl Function {
    /// A function whose entry block has no parameters yet.
    pub fn new(name: Name, results: Tys) -> Function {
        let mut blocks = PrimaryMap::new();
        blocks.push(BlockData::default());
        let (values, names, constants) = Default::default();
        Function { name, results, blocks, values, names, constants }
    }

    /// A function with no code yet, and room for as much as `model` has.
    pub fn like(model: &Function) -> Function {
        let mut func = Function::new(model.name.clone(), model.results.clone());
        func.blocks.reserve(model.blocks.len());
        func.values.reserve(model.values.len());
        func.constants.reserve(model.constants.len());
        func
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

    /// Rewrites each value that `block` uses.
    pub fn map_block_uses(&mut self, block: Block, mut f: impl FnMut(Value) -> Value) {
        let block = &mut self.blocks[block];
        for &inst in &block.insts {
            self.values[inst].args.iter_mut().for_each(|arg| *arg = f(*arg));
        }
        block.exit.map_uses(f);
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
}

impl Target {
    /// A block without parameters.
    pub fn to(block: Block) -> Target {
        Target { block, args: Values::new() }
    }
}
