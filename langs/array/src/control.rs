//! Loops and conditionals over whole arrays. The host follows them, so on a device no array moves.

use crate::graph::{self, NodeId, Op, SizeOp};
use crate::{Arrays, Operation, Scalar, Size};

/// Applies `body` to `initial` `count` times, or not at all if that is negative. It is also given
/// the number of the round, from 0. Shapes may change from round to round.
///
/// A round uses the memory that the rounds before it have finished with, and a device does not
/// wait for the host between rounds.
///
/// ```
/// # use ilx_array::{*, ndarray::arr1};
/// let powers = Program::new(|xs: Array<i32, 1>| repeat(3, xs, |_, power| power * xs))?;
/// assert_eq!(powers.cpu()?.run(&[2, 3])?, arr1(&[16, 81]));
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn repeat<S: Arrays>(count: impl Into<Size>, initial: S, body: impl FnOnce(Size, S) -> S) -> S {
    let operation = Operation::here("repeat");
    let count = count.into();
    let is_left = |round: Size, _| round.compute(operation, |a, b| Some((a < b).into()), count);
    add_loop(operation, initial, is_left, body)
}

/// Applies `body` to `initial` for as long as `condition` holds of the result so far.
///
/// The host reads each condition from a device. If rounds are short, [`repeat`] several in `body`.
#[track_caller]
pub fn repeat_while<S: Arrays>(
    initial: S,
    condition: impl FnOnce(S) -> Scalar<bool>,
    body: impl FnOnce(S) -> S,
) -> S {
    let operation = Operation::here("repeat_while");
    let holds = |_, state| Size::computed(SizeOp::The(condition(state).id(operation)));
    add_loop(operation, initial, holds, |_, state| body(state))
}

/// The arrays of `then` if `condition` holds, and else those of `otherwise`. Only that arm runs,
/// and the two may differ in shape.
#[track_caller]
pub fn branch<S: Arrays>(
    condition: Scalar<bool>,
    then: impl FnOnce() -> S,
    otherwise: impl FnOnce() -> S,
) -> S {
    let operation = Operation::here("branch");
    let test = add_test(operation, Size::computed(SizeOp::The(condition.id(operation))));
    let first = in_region(|| add_jump(operation, then()));
    aim(test, next_node());
    let second = in_region(|| add_jump(operation, otherwise()));
    aim(first, next_node());
    aim(second, next_node());
    S::declare(operation, || Op::Variable)
}

fn add_loop<S: Arrays>(
    operation: Operation,
    initial: S,
    goes_on: impl FnOnce(Size, S) -> Size,
    body: impl FnOnce(Size, S) -> S,
) -> S {
    let entry = add_jump(operation, initial);
    let start = next_node();
    aim(entry, start);
    let state = S::declare(operation, || Op::Variable);
    in_region(|| {
        let round = Size::computed(SizeOp::Round(start));
        let test = add_test(operation, goes_on(round, state));
        aim(add_jump(operation, body(round, state)), start);
        aim(test, next_node());
    });
    state
}

fn add_jump(operation: Operation, values: impl Arrays) -> NodeId {
    let mut sources = Vec::new();
    values.list(operation, &mut sources);
    Scalar::<bool>::node(operation, Op::Jump { to: 0 }, sources).id(operation)
}

fn add_test(operation: Operation, condition: Size) -> NodeId {
    let op = Op::Unless { condition: condition.id(operation), to: 0 };
    Scalar::<bool>::node(operation, op, Vec::new()).id(operation)
}

fn aim(jump: NodeId, target: NodeId) {
    graph::with(|recording| match &mut recording.graph.nodes[jump].op {
        Op::Jump { to } | Op::Unless { to, .. } => *to = target,
        _ => unreachable!("only these have a target"),
    });
}

fn next_node() -> NodeId {
    graph::with(|recording| recording.graph.nodes.len())
}

/// The arrays and sizes that `define` makes cannot be used after it.
fn in_region<R>(define: impl FnOnce() -> R) -> R {
    graph::with(|recording| recording.regions.push(recording.graph.nodes.len()));
    let result = define();
    graph::with(|recording| recording.regions.pop());
    result
}
