//! Dead code elimination, which also renumbers what is left.
//!
//! Drops unreachable blocks, block parameters that only ever get one value, and values that no
//! effect depends on. Leaves the blocks in reverse postorder, and the values in the order of their
//! definitions, which other passes assume. It runs after every change, so it works in place.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::ReservedValue;

use super::*;
use crate::budgets::rounds;

/// Tells whether a loop lost a parameter that hid a constant or an allocation from the simplifier.
pub fn tidy(func: &mut Function) -> bool {
    let edges = Edges::new(func);
    let merges = edges.order.iter().copied();
    let merges: Vec<Block> = merges.filter(|&block| takes_jumps(func, &edges, block)).collect();
    let mut aliases = single_valued_params(func, &edges, &merges);
    let headers = merges.iter().filter(|&&block| edges.is_loop_header(block));
    let mut invariants =
        headers.flat_map(|&block| &func.blocks[block].params).map(|&param| aliases.resolve(param));
    let uncovers =
        invariants.any(|value| matches!(func.values[value].op, Op::Const(_) | Op::New(_)));

    let is_live = live_values(func, &edges, &merges, &mut aliases);
    for &block in &merges {
        let params = std::mem::take(&mut func.blocks[block].params);
        if !params.iter().all(|param| is_live[param.index()]) {
            for &edge in edges.edges_in(block) {
                let mut kept = params.iter().map(|param| is_live[param.index()]);
                func.target_mut(edge).args.retain(|_| kept.next() == Some(true));
            }
        }
        func.blocks[block].params = params;
    }
    renumber(func, &edges, &is_live, &mut aliases);
    uncovers
}

/// Whether `block` has parameters that jumps set. A signature fixes those of the entry, and those
/// of a call's successors.
fn takes_jumps(func: &Function, edges: &Edges, block: Block) -> bool {
    let is_jump = |from: Block| !matches!(func.blocks[from].exit, Exit::Call(_));
    !func.blocks[block].params.is_empty() && edges.predecessors(block).next().is_some_and(is_jump)
}

fn single_valued_params(func: &Function, edges: &Edges, merges: &[Block]) -> Aliases {
    let mut aliases = Aliases::default();
    let has_loop = merges.iter().any(|&block| edges.is_loop_header(block));
    // An invariant of an outer loop shows only once the inner loop's parameter has gone.
    for _ in 0..if has_loop { rounds::TIDY } else { 1 } {
        let mut changed = false;
        for &block in merges {
            for (index, &param) in func.blocks[block].params.iter().enumerate() {
                if aliases.resolve(param) != param {
                    continue;
                }
                let passed = edges.edges_in(block).iter().map(|&edge| func.edge_args(edge)[index]);
                let mut others = passed.map(|arg| aliases.resolve(arg)).filter(|&arg| arg != param);
                if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                    aliases.set(param, only);
                    changed = true;
                }
            }
        }
        if !changed {
            break;
        }
    }
    aliases
}

/// By the index of each value, whether an effect, an exit or a signature needs it.
fn live_values(
    func: &Function,
    edges: &Edges,
    merges: &[Block],
    aliases: &mut Aliases,
) -> Vec<bool> {
    // For each parameter that jumps set, its block and its place there.
    let mut places = vec![None; func.values.len()];
    for &block in merges {
        for (param, index) in func.blocks[block].params.iter().zip(0u32..) {
            places[param.index()] = Some((block, index));
        }
    }
    let is_kept =
        |op: Op| op.effect() >= Effect::Traps || matches!(op, Op::Assert(..) | Op::KeepAlive);
    let mut pending: Vec<Value> = Vec::with_capacity(func.values.len());
    for &block in &edges.order {
        let data = &func.blocks[block];
        pending.extend(data.params.iter().filter(|param| places[param.index()].is_none()));
        pending.extend(data.insts.iter().filter(|&&inst| is_kept(func.values[inst].op)));
        pending.extend_from_slice(data.exit.operands());
    }
    pending.extend(merges.iter().flat_map(|&block| growing_params(func, edges, block)));
    let mut is_live = vec![false; func.values.len()];
    while let Some(value) = pending.pop() {
        let value = aliases.resolve(value);
        if std::mem::replace(&mut is_live[value.index()], true) {
            continue;
        }
        pending.extend(func.values[value].args.iter().filter(|arg| !is_live[arg.index()]));
        if let Some((block, index)) = places[value.index()] {
            let passed = edges.edges_in(block).iter().map(|&edge| func.edge_args(edge));
            pending.extend(passed.map(|args| args[index as usize]));
        }
    }
    is_live
}

/// The parameters of `block` that a back edge wraps in a new object, as a list that grows in each
/// round. Even if nothing reads it, dropping it could turn `out of memory` into an endless loop.
fn growing_params(func: &Function, edges: &Edges, block: Block) -> impl Iterator<Item = Value> {
    let back_edges = edges.edges_in(block).iter().filter(move |it| edges.goes_back(it.from, block));
    let passed =
        back_edges.flat_map(move |&it| func.blocks[block].params.iter().zip(func.edge_args(it)));
    passed.filter_map(|(&param, &arg)| {
        let ValueData { op, args, .. } = &func.values[arg];
        (matches!(op, Op::New(_)) && args.contains(&param)).then_some(param)
    })
}

fn renumber(func: &mut Function, edges: &Edges, is_live: &[bool], aliases: &mut Aliases) {
    let live_count = is_live.iter().filter(|&&is_live| is_live).count();
    let mut old_blocks =
        std::mem::replace(&mut func.blocks, PrimaryMap::with_capacity(edges.order.len()));
    let old = std::mem::replace(&mut func.values, PrimaryMap::with_capacity(live_count));
    let old_names = std::mem::take(&mut func.names);
    func.constants.clear();
    let mut values =
        Renumbering { numbers: vec![Value::reserved_value(); old.len()], old, aliases };
    for &block in &edges.order {
        let mut data = std::mem::take(&mut old_blocks[block]);
        data.params.retain(|param| is_live[param.index()]);
        data.insts.retain(|inst| is_live[inst.index()]);
        for value in data.params.iter_mut().chain(&mut data.insts) {
            let new = values.define(func, *value);
            if let Some(Some(name)) = old_names.get(*value) {
                func.names[new] = Some(name.clone());
            }
            *value = new;
        }
        data.exit.map_uses(|value| values.operand(func, value));
        data.exit.map_successors(|next| Block::new(edges.rank(next)));
        func.blocks.push(data);
    }
}

/// Moves values from their old table to a function's new one.
struct Renumbering<'a> {
    old: PrimaryMap<Value, ValueData>,
    /// By the index of each old value, its new number once it has one.
    numbers: Vec<Value>,
    aliases: &'a mut Aliases,
}

impl Renumbering<'_> {
    fn define(&mut self, func: &mut Function, value: Value) -> Value {
        let mut args = std::mem::take(&mut self.old[value].args);
        args.iter_mut().for_each(|arg| *arg = self.operand(func, *arg));
        self.numbers[value.index()] = func.values.push(ValueData { args, ..self.old[value] });
        self.numbers[value.index()]
    }

    /// A constant is moved where it is first used.
    fn operand(&mut self, func: &mut Function, value: Value) -> Value {
        let value = self.aliases.resolve(value);
        if self.numbers[value.index()].is_reserved_value() {
            let Op::Const(constant) = self.old[value].op else {
                panic!("{value} is used before it is defined");
            };
            self.numbers[value.index()] = func.constant(constant);
        }
        self.numbers[value.index()]
    }
}
