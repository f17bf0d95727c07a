//! The operations of a program, recorded in the order that Rust calls them.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use ilx::FuncId;
use ilx_kernel::ModuleBuilder;

use crate::function::{Function, Open, Site};
use crate::kind::Kind;
use crate::{Error, Operation};

/// An index into [`Graph::nodes`]. A node uses only nodes and sizes that were made before it.
pub type NodeId = usize;
/// An index into [`Graph::sizes`].
pub type SizeId = usize;

/// How many elements of the source of an [`Op::Compact`] share a place to start.
pub const BLOCK: i64 = 128;

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub sizes: Vec<SizeOp>,
    /// The checks of indices, numbered from 1 in a fault record.
    pub sites: Vec<Site>,
    /// The function that fills in a fault record.
    pub report: Option<FuncId>,
}

/// An array, or a jump.
pub struct Node {
    pub operation: Operation,
    pub op: Op,
    pub kind: Kind,
    pub rank: usize,
    /// The arrays whose elements it is made from.
    pub sources: Vec<NodeId>,
    /// Whether computing an element twice costs no more than storing it.
    pub is_cheap: bool,
    /// How many sizes had been made when it was.
    pub sizes_before: usize,
}

pub enum Op {
    Input,
    /// `element` takes the index, or nothing if every element is the same.
    Generate {
        shape: Vec<SizeId>,
        element: Function,
    },
    /// Applies a function to an element of each of its sources.
    Map(Function, Shapes),
    /// `axes` says which coordinates of the source are simply copies of the result's.
    Backpermute {
        shape: Vec<SizeId>,
        source_index: Function,
        axes: Vec<Option<usize>>,
        site: usize,
    },
    Reshape(Vec<SizeId>),
    /// Each coordinate of the source follows from the index by a rule that the host can check.
    View {
        shape: Vec<SizeId>,
        coordinates: Vec<Coordinate>,
    },
    Concatenate {
        axis: usize,
    },
    Stencil {
        element: Function,
        outside: Outside,
    },
    /// Folds its first source, in order, between each two neighbours of its second.
    Segments {
        reduction: Reduction,
        site: usize,
    },
    /// To a scalar if its rank is 0, and else along the last axis.
    Fold(Reduction),
    /// Along the last axis. The next node is its [`Op::Total`].
    Scan(Reduction, Prefix),
    Total,
    /// Its sources are the defaults and the elements to send. `target` gives the index and then 1
    /// to keep or 0 to drop. Without `combine`, no two elements have one target.
    Permute {
        combine: Option<Function>,
        target: Function,
        site: usize,
    },
    /// The elements of its first source for which its second is true. The third says how many of
    /// those come before each [`BLOCK`].
    Compact {
        count: SizeId,
    },
    /// The indices of its source, which holds `i64`s, in the order of a stable sort.
    Order,
    /// The state of a loop, or the result of a conditional.
    Variable,
    /// Goes on at `to`, and gives its sources to the variables that start there.
    Jump {
        to: NodeId,
    },
    /// Goes on at `to` if `condition` is 0.
    Unless {
        condition: SizeId,
        to: NodeId,
    },
}

/// What a [`Op::Map`] asks of the shapes of its sources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shapes {
    Equal,
    Intersected,
}

/// Whether each result of a scan takes in the element at its own index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefix {
    Exclusive,
    Inclusive,
}

/// A coordinate of the source of a view, in terms of an axis of the result.
#[derive(Clone, Copy)]
pub enum Coordinate {
    Axis(usize),
    Reversed(usize),
    /// That of the axis, plus a size.
    From(SizeId, usize),
    Fixed(SizeId),
}

pub struct Reduction {
    pub seed: Function,
    pub combine: Function,
}

/// What a stencil finds past an edge.
pub enum Outside {
    Clamp,
    Wrap,
    Constant(Function),
}

pub enum SizeOp {
    Constant(i64),
    Extent(NodeId, usize),
    /// The element of a scalar array, which is an `i64` or a `bool`.
    The(NodeId),
    Arithmetic(Operation, fn(i64, i64) -> Option<i64>, SizeId, SizeId),
    /// How often the loop that starts at this node has gone round.
    Round(NodeId),
    /// Fails if the source of a `scatter` has so many elements that a `u32` could not count them.
    Countable(Operation, NodeId),
    /// Fails if `offset` is inside `array`: two elements of a `scatter` go there.
    Collision {
        operation: Operation,
        array: NodeId,
        offset: SizeId,
    },
}

impl Graph {
    /// The sizes that were made just before the node `id`.
    pub fn sizes_before(&self, id: NodeId) -> Range<SizeId> {
        let start = id.checked_sub(1).map_or(0, |before| self.nodes[before].sizes_before);
        start..self.nodes[id].sizes_before
    }
}

impl Node {
    /// How many axes of its source a fold or scan does not go along.
    pub fn kept_axes(&self) -> usize {
        self.rank - usize::from(matches!(self.op, Op::Scan(..)))
    }
}

impl Coordinate {
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Axis(axis) | Self::Reversed(axis) | Self::From(_, axis) => Some(axis),
            Self::Fixed(_) => None,
        }
    }
}

impl Op {
    /// The seed and operator of a fold or scan, which must be associative.
    pub fn reduction(&self) -> Option<&Reduction> {
        match self {
            Op::Fold(reduction) | Op::Scan(reduction, _) => Some(reduction),
            _ => None,
        }
    }

    /// The operator of a fold, scan or `permute`.
    pub fn combine(&self) -> Option<&Function> {
        match self {
            Op::Permute { combine, .. } => combine.as_ref(),
            _ => Some(&self.reduction()?.combine),
        }
    }

    /// Its scalar functions.
    pub fn functions(&self) -> Vec<&Function> {
        match self {
            Op::Input | Op::Reshape(_) | Op::View { .. } | Op::Concatenate { .. } => vec![],
            Op::Total | Op::Compact { .. } | Op::Order => vec![],
            Op::Variable | Op::Jump { .. } | Op::Unless { .. } => vec![],
            Op::Stencil { element, outside: Outside::Constant(value) } => vec![element, value],
            Op::Generate { element, .. } | Op::Map(element, _) | Op::Stencil { element, .. } => {
                vec![element]
            }
            Op::Backpermute { source_index, .. } => vec![source_index],
            Op::Fold(reduction) | Op::Scan(reduction, _) | Op::Segments { reduction, .. } => {
                vec![&reduction.seed, &reduction.combine]
            }
            Op::Permute { combine, target, .. } => combine.iter().chain([target]).collect(),
        }
    }
}

/// A node or size of one recording.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    recording: u64,
    /// The innermost of [`Recording::regions`] when it was made.
    region: Option<NodeId>,
    index: usize,
}

/// The program that is being defined on this thread.
pub struct Recording {
    id: u64,
    pub graph: Graph,
    /// Holds the scalar functions. It is lent out while one is being traced.
    pub module: Option<ModuleBuilder>,
    /// The scalar functions that are being traced, outermost first.
    pub open: Vec<Open>,
    /// The loops and arms that are being defined, each named by the number of nodes before it.
    pub regions: Vec<NodeId>,
    pub error: Option<Error>,
}

thread_local! {
    static CURRENT: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Records what `define` does with arrays.
pub fn record<R>(define: impl FnOnce() -> R) -> (R, Recording) {
    /// Puts back any outer recording, even on a panic.
    struct Outer(Option<Recording>);
    impl Drop for Outer {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    static RECORDINGS: AtomicU64 = AtomicU64::new(0);
    let _outer = Outer(CURRENT.replace(Some(Recording {
        id: RECORDINGS.fetch_add(1, Ordering::Relaxed),
        graph: Graph::default(),
        module: Some(ModuleBuilder::new()),
        open: Vec::new(),
        regions: Vec::new(),
        error: None,
    })));
    (define(), CURRENT.take().expect("recordings nest"))
}

#[track_caller]
pub fn with<R>(work: impl FnOnce(&mut Recording) -> R) -> R {
    let result = CURRENT.with_borrow_mut(|recording| recording.as_mut().map(work));
    result.expect("an operation on an `Array` or `Size` belongs inside `Program::new`")
}

impl Recording {
    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    pub fn handle(&self, index: usize) -> Handle {
        Handle { recording: self.id, region: self.regions.last().copied(), index }
    }

    /// The index of a handle. That of another recording is meaningless, and fails this one.
    pub fn index(&mut self, handle: Handle, user: Operation) -> usize {
        if handle.recording != self.id {
            self.fail(Error::OtherProgram(user));
        } else if handle.region.is_some_and(|region| !self.regions.contains(&region)) {
            self.fail(Error::OutOfScope(user));
        }
        handle.index
    }

    pub fn add_size(&mut self, size: SizeOp) -> SizeId {
        self.graph.sizes.push(size);
        self.graph.sizes.len() - 1
    }
}
