//! Keeps each `independent` with the loop that it was written in.
//!
//! The optimiser can find that a loop never repeats, or inline a function into another loop, and a
//! bare mark would then make its promise about the wrong one. So a marked loop's header gets a
//! parameter that is true from the second round on, and the mark takes that as its operand. Once
//! the loop is gone the operand is a constant, and the mark means nothing.

use rustc_hash::FxHashMap;

use crate::analysis::{Loop, Loops};
use crate::ssa::{Cfg, Function, Op, Ty};

/// Gives each mark that has no operand yet its operand. Tells whether there was one.
pub fn tie_marks(func: &mut Function) -> bool {
    let is_loose = |func: &Function, inst| {
        let data = &func.values[inst];
        data.op == Op::Independent && data.args.is_empty()
    };
    if !func.insts().any(|(inst, _)| is_loose(func, inst)) {
        return false;
    }
    let cfg = Cfg::new(func);
    let (loops, mut tokens) = (Loops::new(&cfg), FxHashMap::default());
    for &block in &cfg.order {
        let mut marks = func.blocks[block].insts.clone();
        marks.retain(|&inst| is_loose(func, inst));
        for mark in marks {
            let token = match loops.innermost(block).map(|id| loops.all[id].header) {
                None => func.literal(false),
                Some(header) => *tokens.entry(header).or_insert_with(|| {
                    for &edge in cfg.edges_in(header) {
                        let repeats = func.literal(cfg.goes_back(edge.from, header));
                        func.target_mut(edge).args.push(repeats);
                    }
                    func.add_param(header, Ty::BOOL)
                }),
            };
            func.values[mark].args.push(token);
        }
    }
    true
}

/// Removes the marks and their parameters, and gives the loops that had one.
pub fn take_marks(func: &mut Function, cfg: &Cfg, loops: &Loops) -> Vec<Loop> {
    let marks = func.insts().filter(|(_, inst)| inst.op == Op::Independent);
    let tokens: Vec<_> = marks.flat_map(|(_, mark)| mark.args.clone()).collect();
    for block in func.blocks.values_mut() {
        block.insts.retain(|&inst| func.values[inst].op != Op::Independent);
    }
    let uses = func.use_counts();
    let mut take_token = |id: Loop| {
        let header = loops.all[id].header;
        let is_token = |param: &_| tokens.contains(param) && uses[*param] == 0;
        let place = func.blocks[header].params.iter().position(is_token)?;
        func.blocks[header].params.remove(place);
        cfg.edges_in(header).iter().for_each(|&edge| _ = func.target_mut(edge).args.remove(place));
        Some(id)
    };
    loops.all.keys().filter_map(&mut take_token).collect()
}
