//! Points in a function, and facts that hold at all those that one point dominates.

use std::ops::Range;

use smallvec::SmallVec;

use crate::budgets::ranges::SCOPE_STEPS;
use crate::ssa::{Block, Cfg};

/// A place between two instructions. Points are ordered by a preorder walk of the dominator tree,
/// so those that one dominates are a range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    block: u32,
    index: u32,
}

impl Point {
    /// Before the block's first instruction.
    pub(super) fn start(cfg: &Cfg, block: Block) -> Point {
        Point { block: cfg.subtree(block).start, index: 0 }
    }

    /// After its last.
    pub(super) fn end(cfg: &Cfg, block: Block) -> Point {
        Point { block: cfg.subtree(block).start, index: u32::MAX }
    }

    pub(super) fn next(self) -> Point {
        Point { index: self.index + 1, ..self }
    }

    /// The points that this one, which is in `block`, dominates.
    pub(super) fn scope(self, cfg: &Cfg, block: Block) -> Range<Point> {
        self..Point { block: cfg.subtree(block).end, index: 0 }
    }
}

/// Facts about one value. Two scopes are either nested or apart, so they make a forest.
#[derive(Clone)]
pub(super) struct Scoped<T>(SmallVec<[Node<T>; 1]>);

#[derive(Clone)]
struct Node<T> {
    scope: Range<Point>,
    /// The index of the nearest node whose scope holds this one's.
    outer: Option<usize>,
    fact: T,
}

impl<T> Default for Scoped<T> {
    fn default() -> Self {
        Scoped(SmallVec::new())
    }
}

impl<T> Scoped<T> {
    /// No scope may start before that of an earlier fact.
    pub fn push(&mut self, scope: Range<Point>, fact: T) {
        let outer = self.indices_at(scope.start).next();
        self.0.push(Node { scope, outer, fact });
    }

    /// Some of the facts that hold at `point`, the innermost first.
    pub fn at(&self, point: Point) -> impl Iterator<Item = &T> {
        self.indices_at(point).map(|index| &self.0[index].fact)
    }

    fn indices_at(&self, point: Point) -> impl Iterator<Item = usize> {
        let latest = self.0.partition_point(|node| node.scope.start <= point).checked_sub(1);
        std::iter::successors(latest, |&index| self.0[index].outer)
            .take(SCOPE_STEPS)
            .filter(move |&index| self.0[index].scope.contains(&point))
    }
}
