//! Copying values and blocks within a function, and keeping it in SSA form.

use rustc_hash::FxHashMap;

use super::*;

impl Function {
    /// Whether `block` may be copied. A barrier must stay one instruction, and the optimiser draws
    /// conclusions from the only store to a global.
    pub fn is_copyable(&self, block: Block) -> bool {
        self.blocks[block].insts.iter().all(|&inst| {
            !matches!(self.values[inst].op, Op::Barrier | Op::StoreGlobal(_) | Op::NewBuffer { .. })
        })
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
    pub fn repair(&mut self, copies: impl IntoIterator<Item = (Value, Value)>) {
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
}
