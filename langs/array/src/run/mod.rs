//! One run of a program: works out and checks shapes, and has a back end compute the elements.

mod shapes;

use ilx::host::{Frame, TrapKind, Value};

pub use self::shapes::check_shape;
use crate::function::{Capture, Checked, Faults, read_faults};
use crate::graph::{Node, NodeId, Op, SizeId, SizeOp};
use crate::law::{self, Starts};
use crate::plan::Plan;
use crate::{Error, Operation};

pub trait Backend {
    /// The elements of an array.
    type Array: Clone;
    /// Whether it follows the plan. If not, it computes each array that is used, by itself.
    const FUSES: bool = true;

    /// The elements of each member of the pass `id`; or of a scan, and of its total.
    fn compute(&mut self, run: &Run<Self::Array>, id: NodeId) -> Result<Vec<Self::Array>, Error>;
    /// The element of a scalar array.
    fn read(&mut self, run: &Run<Self::Array>, id: NodeId) -> Result<Value, Error>;
    /// For each member of the fold or scan `id`, the windows of its source that start here. A
    /// window that passes the end repeats the last element.
    fn sample(
        &mut self,
        run: &Run<Self::Array>,
        id: NodeId,
        starts: Starts,
    ) -> Result<Vec<Vec<Value>>, Error>;
}

pub struct Run<'p, A> {
    pub plan: &'p Plan,
    /// These are filled in as the run goes on.
    pub shapes: Vec<Vec<i64>>,
    sizes: Vec<i64>,
    pub arrays: Vec<Option<A>>,
    /// Whether it has met a `zip_with` of unequal shapes with more than one axis.
    pub is_ragged: bool,
    /// The next node whose shape is to be found.
    unshaped: NodeId,
    /// For the first node of each loop, how often that has gone round.
    rounds: Vec<i64>,
    /// For each fold or scan, whether the associative law has been tried on it.
    is_tried: Vec<bool>,
}

/// An array with its shape.
pub struct Shaped<A> {
    pub shape: Vec<i64>,
    pub elements: A,
}

/// An argument of a kernel.
pub enum Operand<'r, A> {
    Array(&'r A),
    Number(i64),
    Faults,
}

impl<A> Clone for Operand<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Operand<'_, A> {}

/// The buffers in these lists, and then the numbers.
pub fn operands<'r, A>(buffers: &[&'r [A]], numbers: &[i64]) -> Vec<Operand<'r, A>> {
    let buffers = buffers.iter().copied().flatten().map(Operand::Array);
    buffers.chain(numbers.iter().copied().map(Operand::Number)).collect()
}

impl<'p, A: Clone> Run<'p, A> {
    pub fn new(plan: &'p Plan) -> Self {
        let count = plan.graph.nodes.len();
        Run {
            plan,
            shapes: vec![Vec::new(); count],
            sizes: vec![0; plan.graph.sizes.len()],
            arrays: vec![None; count],
            is_ragged: false,
            unshaped: 0,
            rounds: vec![0; count + 1],
            is_tried: vec![false; count],
        }
    }

    pub fn execute<B: Backend<Array = A>>(
        &mut self,
        backend: &mut B,
        inputs: Vec<Shaped<A>>,
    ) -> Result<Vec<Shaped<A>>, Error> {
        let plan = self.plan;
        let mut id = inputs.len();
        self.unshaped = id;
        self.assign(0, inputs);
        while id < plan.graph.nodes.len() {
            let next = self.step(backend, id)?;
            if B::FUSES && next > id {
                plan.released[id..next].iter().flatten().for_each(|&done| self.arrays[done] = None);
            }
            id = next;
        }
        Ok(self.values(&plan.results))
    }

    /// Runs one node, and gives the next.
    fn step<B: Backend<Array = A>>(
        &mut self,
        backend: &mut B,
        id: NodeId,
    ) -> Result<NodeId, Error> {
        let plan = self.plan;
        let node = self.node(id);
        let members = match node.op {
            _ if B::FUSES => &plan.members[id][..],
            Op::Input | Op::Total | Op::Variable => &[],
            _ => &[id][..usize::from(plan.is_used(id))],
        };
        self.find_shapes(backend, members.last().copied().unwrap_or(id))?;
        match node.op {
            Op::Jump { to } => {
                self.assign(to, self.values(&node.sources));
                self.rounds[to] = if to <= id { self.rounds[to] + 1 } else { 0 };
                self.unshaped = to;
                return Ok(to);
            }
            Op::Unless { condition, to } if self.sizes[condition] == 0 => {
                self.unshaped = to;
                return Ok(to);
            }
            _ if members.is_empty() => return Ok(id + 1),
            _ => {}
        }
        // A free operator is known to be associative.
        let is_doubtful = node.op.reduction().is_some() && plan.operators(id).is_none();
        if is_doubtful && !self.is_tried[id] {
            self.is_tried[id] = law::check(self, backend, id, members)?;
        }
        let results = backend.compute(self, id)?;
        for (&id, elements) in members.iter().chain(&[id + 1]).zip(results) {
            self.arrays[id] = Some(elements);
        }
        Ok(id + 1)
    }

    fn values(&self, ids: &[NodeId]) -> Vec<Shaped<A>> {
        let value = |&id: &NodeId| Shaped {
            shape: self.shapes[id].clone(),
            elements: self.array(id).clone(),
        };
        ids.iter().map(value).collect()
    }

    fn assign(&mut self, first: NodeId, values: Vec<Shaped<A>>) {
        for (id, value) in (first..).zip(values) {
            self.shapes[id] = value.shape;
            self.arrays[id] = Some(value.elements);
        }
    }

    /// Works out the sizes and shapes up to those of the node `last`.
    fn find_shapes(
        &mut self,
        backend: &mut impl Backend<Array = A>,
        last: NodeId,
    ) -> Result<(), Error> {
        for id in self.unshaped..=last {
            for size in self.plan.graph.sizes_before(id) {
                self.sizes[size] = self.evaluate(&self.plan.graph.sizes[size], backend)?;
            }
            if !matches!(self.node(id).op, Op::Variable | Op::Jump { .. } | Op::Unless { .. }) {
                self.shapes[id] = self.shape_of(self.node(id))?;
            }
            self.unshaped = id + 1;
        }
        Ok(())
    }

    fn evaluate(&self, size: &SizeOp, backend: &mut impl Backend<Array = A>) -> Result<i64, Error> {
        match *size {
            SizeOp::Constant(value) => Ok(value),
            SizeOp::Extent(array, axis) => Ok(self.shapes[array][axis]),
            SizeOp::The(array) => {
                let value = backend.read(self, array)?;
                Ok(value.as_i64().unwrap_or((value == Value::Bool(true)).into()))
            }
            SizeOp::Arithmetic(operation, op, left, right) => {
                let (left, right) = (self.sizes[left], self.sizes[right]);
                op(left, right).ok_or(Error::SizeArithmetic { operation, left, right })
            }
            SizeOp::Round(start) => Ok(self.rounds[start]),
            SizeOp::Countable(operation, array) => match self.len(array) {
                len if len > u32::MAX.into() => Err(Error::TooManyElements { operation, len }),
                len => Ok(len),
            },
            SizeOp::Collision { operation, array, offset } => match self.sizes[offset] {
                offset if offset < self.len(array) => Err(Error::Collision {
                    operation,
                    index: index_of(offset, &self.shapes[array]),
                }),
                none => Ok(none),
            },
        }
    }

    pub fn node(&self, id: NodeId) -> &'p Node {
        &self.plan.graph.nodes[id]
    }

    pub fn array(&self, id: NodeId) -> &A {
        self.arrays[id].as_ref().expect("an array is kept until its last use")
    }

    pub fn size(&self, id: SizeId) -> i64 {
        self.sizes[id]
    }

    pub fn len(&self, id: NodeId) -> i64 {
        self.shapes[id].iter().product()
    }

    /// How many rows the fold or scan `id` has, and how long each is.
    pub fn rows(&self, id: NodeId) -> (i64, i64) {
        let node = self.node(id);
        let (outer, inner) = self.shapes[node.sources[0]].split_at(node.kept_axes());
        (outer.iter().product(), inner.iter().product())
    }

    pub fn captured(&self, capture: &Capture) -> Operand<'_, A> {
        match *capture {
            Capture::Elements(array) => Operand::Array(self.array(array)),
            Capture::Extent(array, axis) => Operand::Number(self.shapes[array][axis]),
            Capture::Size(size) => Operand::Number(self.sizes[size]),
            Capture::Faults => Operand::Faults,
            Capture::The(_) | Capture::Neighbour(_) => {
                unreachable!("a kernel loads its own elements")
            }
        }
    }

    /// The error of the check at `site`, counted from 0.
    pub fn bad_index(&self, site: usize, index: i64) -> Error {
        let site = self.plan.graph.sites[site];
        let shape = self.shapes[site.array].clone();
        match site.checks {
            Checked::Axis(axis) => Error::Index { operation: site.operation, index, axis, shape },
            Checked::Offset => {
                Error::Offset { operation: site.operation, offset: index, len: shape[0] }
            }
        }
    }

    /// The error for a trap in the loop of the node `id`: the bad index that `faults` records, or
    /// else the trap itself, in the innermost scalar function of `frames`.
    pub fn blame(&self, id: NodeId, faults: Faults, kind: TrapKind, frames: &[Frame]) -> Error {
        // On a device, a later kernel may have filled in the record after another kind of trap.
        if let Some((site, index)) = read_faults(faults).filter(|_| kind == TrapKind::Unreachable) {
            return self.bad_index(site, index);
        }
        let (operation, at) = self.plan.locate(id, frames);
        Error::Trap { operation, kind, at }
    }
}

impl Plan {
    /// The operation whose scalar function is innermost in `frames`, which are from the loop of the
    /// node `id`, and the innermost position.
    pub fn locate(&self, id: NodeId, frames: &[Frame]) -> (Operation, Option<ilx::Location>) {
        let owner = |frame: &Frame| {
            let function = self.functions.function_named(&frame.function)?;
            let owns = |node: &&Node| node.op.functions().iter().any(|f| f.id == function);
            self.graph.nodes.iter().find(owns)
        };
        let node = frames.iter().find_map(owner).unwrap_or(&self.graph.nodes[id]);
        (node.operation, frames.iter().find_map(|frame| frame.location.clone()))
    }
}

/// The index of the element at `offset`, in row-major order.
pub fn index_of(mut offset: i64, shape: &[i64]) -> Vec<i64> {
    let mut index = vec![0; shape.len()];
    for (i, extent) in index.iter_mut().zip(shape).rev() {
        *i = offset % extent;
        offset /= extent;
    }
    index
}
