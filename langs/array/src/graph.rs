//! The operations of a program, recorded in the order that Rust calls them.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use ilx::FuncId;
use ilx_kernel::ModuleBuilder;

use crate::function::{Captures, Function, Site};
use crate::kind::Kind;
use crate::{Error, Operation};

/// An index into [`Graph::nodes`]. A node uses only nodes and sizes that were made before it.
pub type NodeId = usize;
/// An index into [`Graph::sizes`].
pub type SizeId = usize;

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub sizes: Vec<SizeOp>,
    /// The checks of indices, numbered from 1 in a fault record.
    pub sites: Vec<Site>,
    /// The function that fills in a fault record.
    pub report: Option<FuncId>,
}

/// An array.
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
    Generate {
        shape: Vec<SizeId>,
        element: Function,
    },
    /// `map` or `zip_with`, over the intersection of any number of sources.
    Map(Function),
    Backpermute {
        shape: Vec<SizeId>,
        source_index: Function,
        site: usize,
    },
    Reshape(Vec<SizeId>),
    Replicate {
        axis: usize,
        count: SizeId,
    },
    Slice {
        axis: usize,
        index: SizeId,
    },
    Stencil {
        element: Function,
        outside: Outside,
    },
    /// To a scalar if its rank is 0, and else along the last axis.
    Fold(Reduction),
    /// Along the last axis. The next node is its [`Op::Total`].
    Scan(Reduction),
    Total,
    /// Its sources are the defaults and the elements to send. `target` gives the index and then 1
    /// to keep or 0 to drop. Without `combine`, no two elements have one target.
    Permute {
        combine: Option<Function>,
        target: Function,
        site: usize,
    },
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
    /// The element of a scalar array.
    The(NodeId),
    Arithmetic(Operation, fn(i64, i64) -> Option<i64>, SizeId, SizeId),
}

impl Node {
    /// How many axes of its source a fold or scan does not go along.
    pub fn kept_axes(&self) -> usize {
        self.rank - usize::from(matches!(self.op, Op::Scan(_)))
    }
}

impl Op {
    /// The operator of a fold, scan or `permute`.
    pub fn combine(&self) -> Option<&Function> {
        match self {
            Op::Fold(reduction) | Op::Scan(reduction) => Some(&reduction.combine),
            Op::Permute { combine, .. } => combine.as_ref(),
            _ => None,
        }
    }

    /// Its scalar functions.
    pub fn functions(&self) -> Vec<&Function> {
        match self {
            Op::Input | Op::Reshape(_) | Op::Replicate { .. } | Op::Slice { .. } | Op::Total => {
                vec![]
            }
            Op::Stencil { element, outside: Outside::Constant(value) } => vec![element, value],
            Op::Generate { element, .. } | Op::Map(element) | Op::Stencil { element, .. } => {
                vec![element]
            }
            Op::Backpermute { source_index, .. } => vec![source_index],
            Op::Fold(Reduction { seed, combine }) | Op::Scan(Reduction { seed, combine }) => {
                vec![seed, combine]
            }
            Op::Permute { combine, target, .. } => combine.iter().chain([target]).collect(),
        }
    }
}

/// A node or size of one recording.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    recording: u64,
    index: usize,
}

/// The program that is being defined on this thread.
pub struct Recording {
    id: u64,
    pub graph: Graph,
    /// Holds the scalar functions. It is lent out while one is being traced.
    pub module: Option<ModuleBuilder>,
    /// The scalar functions that are being traced, outermost first.
    pub open: Vec<Captures>,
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
        Handle { recording: self.id, index }
    }

    /// The index of a handle. That of another recording is meaningless, and fails this one.
    pub fn index(&mut self, handle: Handle, user: Operation) -> usize {
        if handle.recording != self.id {
            self.fail(Error::OtherProgram(user));
        }
        handle.index
    }

    pub fn add_size(&mut self, size: SizeOp) -> SizeId {
        self.graph.sizes.push(size);
        self.graph.sizes.len() - 1
    }
}
