//! Tries the associative law on a few elements, before a fold or scan relies on it.
//!
//! Every back end tries the same elements, on the host, so each fails alike. Only a sure
//! counterexample is an error: a trial is ignored if it traps, or if rounding could explain it.

mod bounds;
mod evaluate;

use ilx::host::Value;

use self::bounds::Bounds;
use self::evaluate::evaluate;
use crate::Error;
use crate::function::{Capture, Function};
use crate::graph::NodeId;
use crate::run::{Backend, Operand, Run};

/// A *sample* is this many windows, each of this many adjacent elements.
pub const WINDOWS: usize = 8;
pub const WINDOW: usize = 4;

/// The offset at which each window starts. The first is at the start of a row.
pub type Starts = [i64; WINDOWS];

/// Tries the operators of `members`, the folds or the scan that the pass `id` computes. Tells
/// whether there was anything to try them on.
pub fn check<B: Backend>(
    run: &Run<B::Array>,
    backend: &mut B,
    id: NodeId,
    members: &[NodeId],
) -> Result<bool, Error> {
    let (rows, width) = run.rows(id);
    if rows == 0 || width < 2 {
        return Ok(false);
    }
    let len = width.min(WINDOW as i64);
    let starts = std::array::from_fn(|window| {
        let spread = |last: i64| (i128::from(last) * window as i128 / (WINDOWS - 1) as i128) as i64;
        spread(rows - 1) * width + spread(width - len)
    });
    for (&member, sample) in members.iter().zip(backend.sample(run, id, starts)?) {
        let node = run.node(member);
        let reduction = node.op.reduction().expect("a fold or scan");
        let seed = captured(run, backend, &reduction.seed)?;
        let seed = evaluate(&run.plan.functions, reduction.seed.id, seed);
        let captures = captured(run, backend, &reduction.combine)?;
        let combine = |a: &Bounds, b: &Bounds| {
            let args = [a, b].into_iter().chain(&captures).cloned().collect();
            evaluate(&run.plan.functions, reduction.combine.id, args)
        };
        let mut windows: Vec<Vec<Bounds>> = (sample.chunks(WINDOW))
            .map(|window| window[..len as usize].iter().map(Bounds::from).collect())
            .collect();
        // The seed comes just before the first element.
        windows.extend(seed.map(|seed| [&[seed], &windows[0][..2]].concat()));
        for [a, b, c] in windows.iter().flat_map(|window| window.array_windows()) {
            let left = combine(a, b).and_then(|ab| combine(&ab, c));
            let right = combine(b, c).and_then(|bc| combine(a, &bc));
            if let (Some(left), Some(right)) = (left, right)
                && left.differs_from(&right)
            {
                let values = Box::new([a, b, c, &left, &right].map(Bounds::to_string));
                return Err(Error::NotAssociative { operation: node.operation, values });
            }
        }
    }
    Ok(true)
}

/// What `function` takes after its arguments.
fn captured<B: Backend>(
    run: &Run<B::Array>,
    backend: &mut B,
    function: &Function,
) -> Result<Vec<Bounds>, Error> {
    let value = |capture: &Capture| match *capture {
        Capture::The(array) => Ok(Bounds::from(&backend.read(run, array)?)),
        _ => Ok(match run.captured(capture) {
            Operand::Number(number) => Bounds::from(&Value::I64(number)),
            Operand::Array(_) | Operand::Faults => Bounds::Unknown,
        }),
    };
    function.captures.iter().map(value).collect()
}
