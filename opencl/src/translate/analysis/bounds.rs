//! What the analysis of ranges can assume on a device, and which checks it then rules out.
//!
//! C leaves signed overflow undefined, so ILX's wrapping arithmetic must go through unsigned types
//! unless it is known not to wrap. Knowing so gives `i + 1` where the C would otherwise be hard to
//! read, and for the driver hard to optimise.

use ilx::WorkItem;
use ilx_lower::analysis::ranges::{Effort, Interval, Ranges};
use ilx_lower::ssa::{Function, Op, Value};

use crate::buffer::MAX_LENGTH;
use crate::grid::{MAX_GROUP, MAX_ITEMS};
use crate::translate::Options;

/// The results of `op` that a launch allows, if it limits them.
pub fn launch_bounds(options: &Options, op: Op) -> Option<Interval> {
    let side = |dimension: u8| options.group.map(|group| group[usize::from(dimension)] as u64);
    let (low, high) = match op {
        Op::Length { .. } => (0, MAX_LENGTH),
        Op::WorkItem(WorkItem::LocalId, d) => (0, side(d).unwrap_or(MAX_GROUP) - 1),
        Op::WorkItem(WorkItem::LocalSize, d) => side(d).map_or((1, MAX_GROUP), |side| (side, side)),
        Op::WorkItem(WorkItem::GlobalId | WorkItem::GroupId, _) => (0, MAX_ITEMS - 1),
        Op::WorkItem(WorkItem::GlobalSize | WorkItem::GroupCount, _) => (1, MAX_ITEMS),
        _ => return None,
    };
    Some(Interval::new(low.into(), high.into()))
}

/// Whether the instruction `check` can trap.
pub fn may_trap(func: &Function, ranges: &Ranges, check: Value) -> bool {
    let data = &func.values[check];
    let Op::TrapIf { when, .. } = data.op else { return false };
    ranges.decide(func, data.args[0], ranges.before(check), Effort::Thorough) != Some(!when)
}
