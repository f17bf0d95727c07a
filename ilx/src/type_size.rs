//! Holds types to the limits on their depth and size.

use rustc_hash::FxHashSet;

use crate::problem::Problem;
use crate::{Type, Types, limits};

/// The nodes that counting may visit for one module. It bounds the time spent on a great many
/// types that are each just within the limit.
const COUNTING_BUDGET: usize = 20_000_000;

/// Measures the types of one table.
#[derive(Default)]
pub(crate) struct TypeSizes {
    /// At least the shared size of each type. It is made exact only when it passes the limit.
    upper_bounds: Vec<u32>,
    visited: usize,
}

impl TypeSizes {
    pub fn check(&mut self, types: &Types, ty: Type) -> Result<(), Problem> {
        Problem::limit(types.depth(ty) as usize, limits::TYPE_DEPTH, "this type nests too deeply")?;
        check_count(types)?;
        for next in (self.upper_bounds.len()..=ty.index()).map(Type::new) {
            let bounds = types[next].children().filter_map(|c| self.upper_bounds.get(c.index()));
            self.upper_bounds.push(bounds.fold(1, |sum, &bound| bound.saturating_add(sum)));
        }
        if self.upper_bounds[ty.index()] as usize <= limits::TYPE_NODES {
            return Ok(());
        }
        let mut seen = FxHashSet::default();
        let mut pending = vec![ty];
        while let Some(next) = pending.pop() {
            self.visited += 1;
            if seen.insert(next) {
                pending.extend(types[next].children());
            }
            Problem::limit(seen.len(), limits::TYPE_NODES, "this type has too many nodes")?;
        }
        self.upper_bounds[ty.index()] = seen.len() as u32;
        Problem::limit(
            self.visited,
            COUNTING_BUDGET,
            "the module's large types have too many nodes",
        )
    }
}

pub(crate) fn check_count(types: &Types) -> Result<(), Problem> {
    Problem::limit(types.count(), limits::MODULE_TYPES, "the module has too many types")
}
