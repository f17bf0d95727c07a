//! Decides tests of references by the [`Flow`] of a whole program: a null that cannot get there, a
//! shape that must or cannot, a virtual call that has only one method to choose, and the length of an
//! array when all that can get there were made with one constant.
//!
//! That is sound because the flow is of a closed world, and of exactly this code: nothing is inlined
//! or copied later.

use ilx::{BinaryOp, CompareOp};
use smallvec::SmallVec;

use super::replace::replace_results;
use crate::analysis::flow::Flow;
use crate::analysis::reach::Methods;
use crate::pass::Pass;
use crate::ssa::*;
use crate::world::Shape;

type Shapes = SmallVec<[Shape; 4]>;

pub fn decide_tests(
    flow: &Flow,
    methods: &Methods,
    id: Func,
    func: &mut Function,
    recheck: bool,
) -> bool {
    let graph = Edges::new(func);
    let shapes_in = |func: &Function, block, object| {
        let mut shapes: Shapes = flow.possible(id, object).shapes()?.into();
        let ruled_out = failed_tests(func, &graph, block, object).take(shapes.len());
        ruled_out.for_each(|failed| shapes.retain(|shape| *shape != failed));
        Some(shapes)
    };
    let only_method = |(block, call): (Block, &Call)| {
        let Callee::Virtual(selector) = call.callee else { return None };
        let shapes = shapes_in(func, block, call.args[0])?;
        let mut callees = shapes.iter().filter_map(|&shape| methods.get(&(shape, selector)));
        let &method = callees.next().filter(|&first| callees.all(|other| other == first))?;
        Some((block, method, shapes))
    };
    let direct_calls: Vec<_> = func.calls().filter_map(only_method).collect();

    let changed =
        replace_results(func, recheck.then_some(Pass::DecideTests), |func, block, inst| {
            let answer = match (func.values[inst].op, &func.values[inst].args[..]) {
                (Op::Compare(CompareOp::Eq), &[a, b]) if func.as_const(b) == Some(Const::Null) => {
                    (!flow.possible(id, a).null).then_some(false)?
                }
                (Op::Length { .. }, &[array]) => {
                    return flow.possible(id, array).length().map(|it| func.literal(it as i64));
                }
                (Op::HasShape(shape), &[object]) => {
                    let shapes = shapes_in(func, block, object)?;
                    let may_have = shapes.contains(&shape);
                    (!may_have || shapes.len() == 1).then_some(may_have)?
                }
                _ => return None,
            };
            Some(func.literal(answer))
        });
    for (block, method, shapes) in &direct_calls {
        if recheck {
            assert_receiver(func, *block, shapes);
        }
        if let Exit::Call(call) = &mut func.blocks[*block].exit {
            call.callee = Callee::Direct(*method);
        }
    }
    changed || !direct_calls.is_empty()
}

/// The shapes that `object` was just found not to have, on the only way to `block`.
fn failed_tests(
    func: &Function,
    graph: &Edges,
    mut block: Block,
    object: Value,
) -> impl Iterator<Item = Shape> {
    std::iter::from_fn(move || {
        let &[Edge { from, index: 1 }] = graph.edges_in(block) else { return None };
        let Exit::Branch(test, _) = func.blocks[from].exit else { return None };
        let ValueData { op: Op::HasShape(shape), ref args, .. } = func.values[test] else {
            return None;
        };
        block = from;
        (args[0] == object).then_some(shape)
    })
}

/// Asserts that the receiver of the call that ends `block` has one of `shapes`.
fn assert_receiver(func: &mut Function, block: Block, shapes: &[Shape]) {
    let receiver = func.blocks[block].exit.operands()[0];
    let position = func.blocks[block].position;
    let [mut has_any, truth] = [false, true].map(|it| func.literal(it));
    for &shape in shapes {
        let has = func.append(block, Op::HasShape(shape), &[receiver], Ty::BOOL, position);
        has_any = func.append(block, Op::Binary(BinaryOp::Or), &[has_any, has], Ty::BOOL, position);
    }
    func.append(
        block,
        Op::Assert(Claim::Equal, Pass::DecideTests),
        &[has_any, truth],
        Ty::Void,
        position,
    );
}
