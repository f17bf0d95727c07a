//! One run of a program: works out and checks shapes, and has a back end compute the elements.

use ilx::host::{Frame, TrapKind};

use crate::Error;
use crate::function::{Capture, Faults, read_faults};
use crate::graph::{Node, NodeId, Op, SizeId, SizeOp};
use crate::plan::Plan;

pub trait Backend {
    /// The elements of an array.
    type Array: Clone;
    /// Whether it computes only the arrays that the plan stores.
    const FUSES: bool = true;

    /// Computes the node `id` into `run.arrays`, and with a scan its total.
    fn compute(&mut self, run: &mut Run<Self::Array>, id: NodeId) -> Result<(), Error>;
    /// The element of a scalar array.
    fn read(&mut self, run: &Run<Self::Array>, id: NodeId) -> Result<i64, Error>;
}

pub struct Run<'p, A> {
    pub plan: &'p Plan,
    /// These grow as the run goes on.
    pub shapes: Vec<Vec<i64>>,
    sizes: Vec<i64>,
    pub arrays: Vec<Option<A>>,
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

impl<'p, A: Clone> Run<'p, A> {
    pub fn new(plan: &'p Plan) -> Self {
        let arrays = vec![None; plan.graph.nodes.len()];
        Run { plan, shapes: Vec::new(), sizes: Vec::new(), arrays }
    }

    pub fn execute<B: Backend<Array = A>>(
        &mut self,
        backend: &mut B,
        inputs: Vec<Shaped<A>>,
    ) -> Result<Vec<Shaped<A>>, Error> {
        let plan = self.plan;
        for (id, input) in inputs.into_iter().enumerate() {
            self.shapes.push(input.shape);
            self.arrays[id] = Some(input.elements);
        }
        for (id, node) in plan.graph.nodes.iter().enumerate().skip(self.shapes.len()) {
            for size in &plan.graph.sizes[self.sizes.len()..node.sizes_before] {
                let value = self.evaluate(size, backend)?;
                self.sizes.push(value);
            }
            self.shapes.push(self.shape_of(node)?);
            let is_wanted = if B::FUSES { plan.is_stored(id) } else { plan.is_used(id) };
            if is_wanted && !matches!(node.op, Op::Total) {
                backend.compute(self, id)?;
            }
            if B::FUSES {
                plan.released[id].iter().for_each(|&done| self.arrays[done] = None);
            }
        }
        let result = |&id: &NodeId| Shaped {
            shape: self.shapes[id].clone(),
            elements: self.array(id).clone(),
        };
        Ok(plan.results.iter().map(result).collect())
    }

    fn evaluate(&self, size: &SizeOp, backend: &mut impl Backend<Array = A>) -> Result<i64, Error> {
        match *size {
            SizeOp::Constant(value) => Ok(value),
            SizeOp::Extent(array, axis) => Ok(self.shapes[array][axis]),
            SizeOp::The(array) => backend.read(self, array),
            SizeOp::Arithmetic(operation, op, left, right) => {
                let (left, right) = (self.sizes[left], self.sizes[right]);
                op(left, right).ok_or(Error::SizeArithmetic { operation, left, right })
            }
        }
    }

    fn shape_of(&self, node: &Node) -> Result<Vec<i64>, Error> {
        let operation = node.operation;
        let mut shape = node.sources.first().map(|&id| self.shapes[id].clone()).unwrap_or_default();
        match node.op {
            Op::Input | Op::Stencil { .. } | Op::Scan(_) | Op::Permute { .. } => {}
            Op::Generate { shape: ref sizes, .. }
            | Op::Backpermute { shape: ref sizes, .. }
            | Op::Reshape(ref sizes) => {
                shape = sizes.iter().map(|&size| self.sizes[size]).collect()
            }
            Op::Map(_) => {
                for &source in &node.sources {
                    shape.iter_mut().zip(&self.shapes[source]).for_each(|(a, &b)| *a = b.min(*a));
                }
            }
            Op::Replicate { axis, count } => shape.insert(axis, self.sizes[count]),
            Op::Slice { axis, index } => {
                let index = self.sizes[index];
                if !(0..shape[axis]).contains(&index) {
                    return Err(Error::Index { operation, index, axis, shape });
                }
                shape.remove(axis);
            }
            Op::Fold(_) | Op::Total => shape.truncate(node.rank),
        }

        if shape.iter().any(|&extent| extent < 0) {
            return Err(Error::NegativeExtent { operation, shape });
        }
        // An empty axis excuses nothing, since a fold can remove it.
        let times = |size: isize, &extent: &i64| size.checked_mul(extent.max(1).try_into().ok()?);
        if shape.iter().try_fold(1, times).is_none() {
            return Err(Error::ShapeOverflow { operation, shape });
        }
        if matches!(node.op, Op::Reshape(_)) && self.len(node.sources[0]) != shape.iter().product()
        {
            let from = self.shapes[node.sources[0]].clone();
            return Err(Error::ShapeMismatch { operation, from, to: shape });
        }
        Ok(shape)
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
        Error::Index { operation: site.operation, index, axis: site.axis, shape }
    }

    /// The error for a trap in the loop of the node `id`: the bad index that `faults` records, or
    /// else the trap itself, in the innermost scalar function of `frames`.
    pub fn blame(&self, id: NodeId, faults: Faults, kind: TrapKind, frames: &[Frame]) -> Error {
        if let Some((site, index)) = read_faults(faults) {
            return self.bad_index(site, index);
        }
        let owner = |frame: &Frame| {
            let function = self.plan.functions.function_named(&frame.function)?;
            let owns = |node: &&Node| node.op.functions().iter().any(|f| f.id == function);
            self.plan.graph.nodes.iter().find(owns)
        };
        let operation = frames.iter().find_map(owner).unwrap_or(self.node(id)).operation;
        Error::Trap { operation, kind, at: frames.iter().find_map(|frame| frame.location.clone()) }
    }
}
