//! Jump threading: an edge that decides the test at the end of its target gets its own copy of that
//! block, in which the simplifier then folds the test. This is case-of-known-constructor.
//!
//! A loop's header is never copied, so control flow stays reducible. In a function with a barrier
//! nothing is: work-items that met at a merge must still meet there.

use cranelift_entity::SecondaryMap;

use crate::budgets::thread::{BLOCK, GROWTH, TEST_DEPTH};
use crate::ssa::*;

pub fn thread_jumps(func: &mut Function) -> bool {
    let passes_known = |target: &Target| target.args.iter().any(|&arg| is_known(func, arg));
    if !func.blocks.values().any(|block| block.exit.targets().iter().any(passes_known))
        || func.insts().any(|(_, inst)| inst.op == Op::Barrier)
    {
        return false;
    }
    let graph = Edges::new(func);
    // For each block, the parameters on which it or a block that it jumps to branches.
    let mut decisive = SecondaryMap::<Block, Vec<usize>>::new();
    let mut threaded = Vec::new();
    for &block in graph.order.iter().rev() {
        let BlockData { params, exit, .. } = &func.blocks[block];
        let size = func.inst_count(block);
        let edges = graph.edges_in(block);
        if size > BLOCK || graph.is_loop_header(block) || !func.is_copyable(block) {
            continue;
        }
        let tested: Values = match exit {
            Exit::Branch(value, _) | Exit::Switch(value, _) => [*value][..].into(),
            Exit::Jump(target) => {
                decisive[target.block].iter().map(|&index| target.args[index]).collect()
            }
            _ => continue,
        };
        let position =
            |value| params.iter().position(|&param| Some(param) == tested_value(func, value));
        decisive[block] = tested.into_iter().filter_map(position).collect();
        let decides = |&&edge: &&Edge| {
            decisive[block].iter().any(|&i| is_known(func, func.edge_args(edge)[i]))
        };
        if edges.len() > 1 && edges.len() * (size + exit.targets().len() / 4) <= GROWTH {
            threaded.extend(edges.iter().filter(decides).map(|&edge| (edge, block)));
        }
    }

    // Later blocks come first, so that a copy of an earlier one inherits the threaded edge.
    func.give_own_copies(&threaded);
    !threaded.is_empty()
}

fn is_known(func: &Function, value: Value) -> bool {
    func.as_const(value).is_some() || func.values[value].shape.is_some()
}

/// The one value that is not a constant on which `test` depends.
fn tested_value(func: &Function, mut test: Value) -> Option<Value> {
    for _ in 0..TEST_DEPTH {
        let ValueData { op, args, .. } = &func.values[test];
        let mut unknown = args.iter().filter(|&&arg| func.as_const(arg).is_none());
        match (op, unknown.next(), unknown.next()) {
            (Op::Param, ..) => return Some(test),
            (
                Op::Compare(_)
                | Op::Unary(_)
                | Op::Convert
                | Op::Tag
                | Op::Extends(_)
                | Op::HasShape(_),
                Some(&arg),
                None,
            ) => test = arg,
            _ => break,
        }
    }
    None
}
