//! Removes what is dead, and renumbers what is left.
//!
//! Drops unreachable blocks, block parameters that only ever get one value, and values that no
//! effect depends on. Leaves the blocks in reverse postorder, which other passes assume.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::*;
use crate::budgets::rounds;

/// Tells whether a loop lost a parameter that hid a constant or an allocation from the simplifier.
pub fn tidy(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let mut aliases = single_valued_params(func, &cfg);
    let headers = cfg.order.iter().filter(|&&block| cfg.is_loop_header(block));
    let mut invariants =
        headers.flat_map(|&block| &func.blocks[block].params).map(|&param| aliases.resolve(param));
    let uncovers =
        invariants.any(|value| matches!(func.values[value].op, Op::Const(_) | Op::New(_)));
    let live = live_values(func, &cfg, &mut aliases);
    let mut old = std::mem::replace(func, Function::new(func.name.clone(), func.results.clone()));

    let mut blocks = SecondaryMap::with_default(Function::ENTRY);
    cfg.order[1..].iter().for_each(|&block| blocks[block] = func.add_block());
    let mut values = SecondaryMap::<Value, Option<Value>>::new();
    values.resize(old.values.len());
    for &block in &cfg.order {
        let mut insts = std::mem::take(&mut old.blocks[block].insts);
        let mut params = old.blocks[block].params.clone();
        params.retain(|&mut param| live.contains(param));
        insts.retain(|&inst| live.contains(inst));
        let mut rename =
            |func: &mut Function, old: &Function, values: &SecondaryMap<_, Option<_>>, value| {
                let value = aliases.resolve(value);
                values[value].unwrap_or_else(|| {
                    func.constant(old.as_const(value).expect("a use follows its definition"))
                })
            };
        for value in params.iter_mut().chain(&mut insts) {
            let mut args = std::mem::take(&mut old.values[*value].args);
            args.iter_mut().for_each(|arg| *arg = rename(func, &old, &values, *arg));
            let new = func.values.push(ValueData { args, ..old.values[*value].clone() });
            if let Some(name) = old.names.get(*value).cloned().flatten() {
                func.names[new] = Some(name);
            }
            values[std::mem::replace(value, new)] = Some(new);
        }
        let mut exit = std::mem::take(&mut old.blocks[block].exit);
        for target in exit.targets_mut() {
            let mut params = old.blocks[target.block].params.iter();
            target.args.retain(|_| params.next().is_some_and(|&param| live.contains(param)));
        }
        exit.map_uses(|value| rename(func, &old, &values, value));
        exit.map_successors(|next| blocks[next]);
        func.blocks[blocks[block]] =
            BlockData { params, insts, exit, position: old.blocks[block].position };
    }
    uncovers
}

/// Whether the parameters of a block are fixed by a signature, and not by jumps.
fn is_called(func: &Function, cfg: &Cfg, block: Block) -> bool {
    cfg.predecessors(block)
        .next()
        .is_none_or(|from| matches!(func.blocks[from].exit, Exit::Call(_)))
}

fn single_valued_params(func: &Function, cfg: &Cfg) -> Aliases {
    let mut aliases = Aliases::default();
    let has_loop = cfg.order.iter().any(|&block| cfg.is_loop_header(block));
    // An invariant of an outer loop shows only once the inner loop's parameter has gone.
    for _ in 0..if has_loop { rounds::TIDY } else { 1 } {
        let mut changed = false;
        for &block in cfg.order.iter().filter(|&&block| !is_called(func, cfg, block)) {
            for (index, &param) in func.blocks[block].params.iter().enumerate() {
                if aliases.resolve(param) != param {
                    continue;
                }
                let incoming = cfg.edges_in(block).iter().map(|&edge| func.edge_args(edge)[index]);
                let mut others =
                    incoming.map(|arg| aliases.resolve(arg)).filter(|&arg| arg != param);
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

fn live_values(func: &Function, cfg: &Cfg, aliases: &mut Aliases) -> EntitySet<Value> {
    let mut pending: Vec<Value> = Vec::new();
    let mut homes = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    for &block in &cfg.order {
        let data = &func.blocks[block];
        if is_called(func, cfg, block) {
            pending.extend(&data.params);
        } else {
            data.params
                .iter()
                .enumerate()
                .for_each(|(index, &param)| homes[param] = Some((block, index)));
        }
        let is_kept = |op: Op| op.effect() >= Effect::Traps || matches!(op, Op::Assert(..));
        pending.extend(data.insts.iter().filter(|&&inst| is_kept(func.values[inst].op)));
        pending.extend(data.exit.operands());
    }
    let mut live = EntitySet::with_capacity(func.values.len());
    while let Some(value) = pending.pop() {
        let value = aliases.resolve(value);
        if live.insert(value) {
            pending.extend(&func.values[value].args);
            if let Some((block, index)) = homes[value] {
                pending.extend(cfg.edges_in(block).iter().map(|&edge| func.edge_args(edge)[index]));
            }
        }
    }
    live
}
