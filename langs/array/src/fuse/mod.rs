//! Arrays as ILX closures from index to element, for the kernels of both compiling back ends.
//!
//! Nothing here merges loops. A fused operation is a closure that calls its sources' closures, and
//! `ilx-lower` makes them all vanish into the loop that calls the last.

mod traverse;

use std::cell::{Cell, RefCell};

use ilx::FuncId;
use ilx_kernel::{
    Dyn, Exp, Global, ModuleBuilder, Slice, call, for_range, if_else, param, select, var, when,
    while_loop,
};

pub use self::traverse::Traversal;
use crate::function::{Capture, Captures, Function, check_index, fail, offset_of};
use crate::graph::{BLOCK, Coordinate, Node, NodeId, Op, Outside, Reduction, Shapes};
use crate::inspect::{self, Conduct};
use crate::kind::{Index, Kind, at_rank, typed};
use crate::plan::Plan;

/// A function that runs part of one operation. It takes its own parameters, then its captures.
pub struct Kernel {
    pub id: FuncId,
    pub node: NodeId,
    pub captures: Vec<Capture>,
    /// That of its scalar code. Checking an index that scalar code gave may trap.
    pub conduct: Conduct,
}

/// An array inside a kernel.
pub struct Delayed {
    pub shape: Vec<Exp<i64>>,
    kind: Kind,
    /// The shape and the closure, as one ILX value.
    value: Dyn,
}

impl Delayed {
    pub fn at(&self, index: &[Exp<i64>]) -> Dyn {
        self.kind.element(self.value, index)
    }
}

/// The kernel that is being defined for the node `id`.
pub struct Fusion<'p> {
    pub plan: &'p Plan,
    pub id: NodeId,
    pub node: &'p Node,
    /// The type of the node's elements.
    pub kind: Kind,
    /// What the kernel may assume of the shapes that a `zip_with` of several axes is given.
    shapes: Shapes,
    captures: RefCell<Captures>,
    conduct: Cell<Conduct>,
    /// The furthest that a stencil in the kernel looks along its last axis.
    pub reach: Cell<i64>,
}

/// The module that a back end adds its kernels to.
pub struct Builder<'p> {
    pub module: ModuleBuilder,
    pub plan: &'p Plan,
    pub shapes: Shapes,
}

impl Builder<'_> {
    /// Defines a kernel of the node `id`. `body` must declare its own parameters before all else.
    pub fn kernel(&mut self, id: NodeId, role: &str, body: impl FnOnce(&Fusion)) -> Kernel {
        let Builder { plan, shapes, .. } = *self;
        let node = &plan.graph.nodes[id];
        let (captures, conduct) = (RefCell::default(), Cell::new(Conduct::Straight));
        let reach = Cell::new(0);
        let fusion = Fusion { plan, id, node, kind: node.kind, shapes, captures, conduct, reach };
        let name = format!("{role}_a{id}");
        let function = self.module.function(&name, || node.operation.blamed(|| body(&fusion)));
        let conduct = fusion.conduct();
        Kernel {
            id: function,
            node: id,
            conduct,
            captures: fusion.captures.into_inner().into_list(),
        }
    }
}

impl Fusion<'_> {
    /// The array `id`: a reader of its buffer if it is stored, and else its definition.
    pub fn array(&self, id: NodeId) -> Delayed {
        if self.plan.is_stored(id) { self.view(id, id) } else { self.definition(id) }
    }

    /// An element of `id`, given the element of each of its [operands](Plan::operands).
    pub fn of_operands(&self, id: NodeId, operands: &[(NodeId, Dyn)]) -> Dyn {
        if let Some(&(_, element)) = operands.iter().find(|(operand, _)| *operand == id) {
            return element;
        }
        let node = &self.plan.graph.nodes[id];
        let Op::Map(f, _) = &node.op else { unreachable!("any other array is an operand") };
        let args = node.sources.iter().map(|&source| self.of_operands(source, operands));
        self.call(node.kind, f, &Vec::from_iter(args))
    }

    /// The stored array `stored`, under the shape of `id`.
    fn view(&self, stored: NodeId, id: NodeId) -> Delayed {
        let (buffer, kind) =
            (self.capture(&Capture::Elements(stored)), self.plan.graph.nodes[id].kind);
        // A check against the buffer's own length lets the optimiser drop its second check.
        let is_vector = self.plan.graph.nodes[id].rank == 1;
        let shape = if is_vector { vec![kind.len(buffer)] } else { self.shape(id) };
        self.delay(id, shape, |index, shape| kind.load(buffer, offset_of(index, shape)))
    }

    /// The array `id` in terms of its sources.
    fn definition(&self, id: NodeId) -> Delayed {
        let node = &self.plan.graph.nodes[id];
        if matches!(node.op, Op::Reshape(_)) && self.plan.is_stored(node.sources[0]) {
            return self.view(node.sources[0], id);
        } else if matches!(node.op, Op::Reshape(_)) {
            let source = self.traverse(&node.sources);
            return self
                .delay(id, self.shape(id), |index, shape| source.element(offset_of(index, shape)));
        }
        let sources: Vec<_> = node.sources.iter().map(|&source| self.array(source)).collect();
        // A device takes few parameters, so a chain of maps must not add some at each step.
        let shape = match node.op {
            Op::Map(..) | Op::Stencil { .. } => {
                let extent =
                    |axis| sources.iter().map(|source| source.shape[axis]).reduce(Exp::min);
                (0..node.rank).filter_map(extent).collect()
            }
            _ => self.shape(id),
        };
        self.delay(id, shape, |index, shape| {
            let mut index = index.to_vec();
            match node.op {
                Op::Generate { ref element, .. } => {
                    return self.call(node.kind, element, &erased(&index[..element.arity]));
                }
                Op::Map(ref f, _) => {
                    let args: Vec<_> = sources.iter().map(|source| source.at(&index)).collect();
                    return self.call(node.kind, f, &args);
                }
                Op::Stencil { .. } => return self.stencil(id, &sources[0], &index, None),
                Op::Backpermute { ref source_index, site, .. } => {
                    index = self.call_for_index(source_index, &index, sources[0].shape.len());
                    self.check(site, &index, &sources[0].shape);
                }
                Op::View { ref coordinates, .. } => {
                    let size = |size| typed::<i64>(self.capture(&Capture::Size(size)));
                    let coordinate = |coordinate: &Coordinate| match *coordinate {
                        Coordinate::Axis(axis) => index[axis],
                        Coordinate::Reversed(axis) => shape[axis] - 1 - index[axis],
                        Coordinate::From(start, axis) => size(start) + index[axis],
                        Coordinate::Fixed(fixed) => size(fixed),
                    };
                    index = coordinates.iter().map(coordinate).collect();
                }
                Op::Concatenate { axis } => {
                    let mut beyond = index.clone();
                    beyond[axis] = index[axis] - sources[0].shape[axis];
                    let first = || sources[0].at(&index);
                    return node
                        .kind
                        .if_else(beyond[axis].lt(0), &first, &|| sources[1].at(&beyond));
                }
                Op::Segments { reduction: Reduction { ref seed, ref combine }, site } => {
                    let [start, end] = self.segment(&sources[0], &sources[1], index[0], site);
                    let total = node.kind.var("total", self.call(node.kind, seed, &[]));
                    for_range(start, end, |i| {
                        let args = [total.get(), sources[0].at(&[i])];
                        total.set(self.call(node.kind, combine, &args))
                    });
                    return total.get();
                }
                _ => unreachable!("the other operations are stored"),
            }
            sources[0].at(&index)
        })
    }

    fn delay(
        &self,
        id: NodeId,
        shape: Vec<Exp<i64>>,
        element: impl Fn(&[Exp<i64>], &[Exp<i64>]) -> Dyn,
    ) -> Delayed {
        let (node, name) = (&self.plan.graph.nodes[id], format!("delayed_a{id}"));
        let value = node.kind.delay(&name, &shape, &|index| element(index, &shape));
        Delayed { shape, kind: node.kind, value }
    }

    /// Where the segment with this `number` starts and ends, which is checked to be in `source`.
    pub fn segment(
        &self,
        source: &Delayed,
        offsets: &Delayed,
        number: Exp<i64>,
        site: usize,
    ) -> [Exp<i64>; 2] {
        self.conduct.set(Conduct::Loops);
        let faults = self.capture(&Capture::Faults);
        let [start, end] = [0, 1].map(|step| typed::<i64>(offsets.at(&[number + step])));
        for (offset, least) in [(start, 0.into()), (end, start)] {
            let is_bad = offset.lt(least) | offset.gt(source.shape[0]);
            when(is_bad, || fail(self.report(), faults, site, offset));
        }
        [start, end]
    }

    /// Declares the one parameter of an [`Op::Compact`], and gives what writes one block of it.
    ///
    /// Each element is written at the next free place, which moves on only if it is kept. So there
    /// is no branch on the data, but for the one that ends the block at its last kept element.
    pub fn compactor(&self) -> impl Fn(Exp<i64>) {
        let out = self.kind.buffer_param("out");
        let [source, flags, starts] = [0, 1, 2].map(|it| self.array(self.node.sources[it]));
        self.conduct.set(Conduct::Loops);
        move |block| {
            let start_of = |block| typed::<i64>(starts.at(&[block]));
            let is_last = (block + 1).eq(starts.shape[0]);
            let end: Exp<i64> = if_else(is_last, || self.kind.len(out), || start_of(block + 1));
            let place = var::<i64>("place", start_of(block));
            let next = var::<i64>("next", block * BLOCK);
            let step = || {
                let index = [next.get()];
                self.kind.store(out, place.get(), source.at(&index));
                place.update(|place| place + typed::<bool>(flags.at(&index)).cast::<i64>());
                next.set(index[0] + 1);
            };
            while_loop(|| place.get().lt(end), step);
        }
    }

    /// An element of the stencil `id`. The caller may name an axis along which it has made sure that
    /// every neighbour is `inside` the source.
    pub fn stencil(
        &self,
        id: NodeId,
        source: &Delayed,
        centre: &[Exp<i64>],
        inside: Option<usize>,
    ) -> Dyn {
        let node = &self.plan.graph.nodes[id];
        let Op::Stencil { element, outside } = &node.op else { unreachable!("a stencil") };
        let args = self.arguments(element, &[], |offsets| {
            let (mut centre, mut offsets) = (centre.to_vec(), offsets.to_vec());
            if let Some(axis) = inside {
                centre[axis] = centre[axis] + std::mem::take(&mut offsets[axis]);
            }
            self.neighbour(source, outside, &centre, &offsets)
        });
        node.kind.call(element.id, &args)
    }

    /// Each boundary is put in terms of the clamped index. Away from the edges clamping changes
    /// nothing, which is what lets the vectoriser take those elements together.
    fn neighbour(
        &self,
        source: &Delayed,
        outside: &Outside,
        centre: &[Exp<i64>],
        offsets: &[i64],
    ) -> Dyn {
        self.reach.update(|reach| offsets.last().map_or(reach, |last| reach.max(last.abs())));
        let mut is_inside = Exp::from(true);
        let axes = centre.iter().zip(offsets).zip(&source.shape);
        let index = axes.map(|((&centre, &offset), &extent)| {
            if offset == 0 {
                return centre;
            }
            let wraps_far = matches!(outside, Outside::Wrap) && offset.abs() > 1;
            let wanted = centre + if wraps_far { offset % extent } else { offset.into() };
            let clamped = if offset < 0 { wanted.max(0) } else { wanted.min(extent - 1) };
            match outside {
                Outside::Clamp => clamped,
                Outside::Wrap => {
                    select(clamped.eq(wanted), clamped, wanted - extent * offset.signum())
                }
                Outside::Constant(_) => {
                    is_inside = is_inside & clamped.eq(wanted);
                    clamped
                }
            }
        });
        let element = source.at(&index.collect::<Vec<_>>());
        match outside {
            Outside::Constant(value) => {
                source.kind.select(is_inside, element, self.call(source.kind, value, &[]))
            }
            Outside::Clamp | Outside::Wrap => element,
        }
    }

    /// For a `permute`, runs `kept` on the offset that the element at `index` goes to, if any.
    pub fn send(&self, index: &[Exp<i64>], kept: impl FnOnce(Exp<i64>)) {
        let Op::Permute { ref target, site, .. } = self.node.op else { unreachable!("a permute") };
        let shape = self.shape(self.id);
        let mut target = self.call_for_index(target, index, shape.len() + 1);
        when(target.pop().expect("whether to keep").ne(0), || {
            self.check(site, &target, &shape);
            kept(offset_of(&target, &shape));
        });
    }

    /// Writes down one element of a `permute` and its target, which is -1 if it is dropped.
    pub fn route(
        &self,
        source: &Delayed,
        (offset, index): (Exp<i64>, &[Exp<i64>]),
        targets: Global<i64>,
        values: Dyn,
    ) {
        targets.set(offset, -1);
        self.send(index, |target| {
            targets.set(offset, target);
            self.kind.store(values, offset, source.at(index));
        });
    }

    /// The operator of a `permute`.
    pub fn combine(&self, new: Dyn, old: Dyn) -> Dyn {
        self.call(self.kind, self.node.op.combine().expect("an operator"), &[new, old])
    }

    /// The neutral element of the operator of `id`, if elements may be combined in any order.
    pub fn neutral_of(&self, id: NodeId) -> Option<Dyn> {
        Some(self.plan.graph.nodes[id].kind.neutral(self.plan.operators(id)?))
    }

    /// The conduct of all that the kernel has used so far.
    pub fn conduct(&self) -> Conduct {
        self.conduct.get()
    }

    /// The shape of `id`, from the kernel's parameters.
    pub fn shape(&self, id: NodeId) -> Vec<Exp<i64>> {
        let axes = 0..self.plan.graph.nodes[id].rank;
        axes.map(|axis| typed(self.capture(&Capture::Extent(id, axis)))).collect()
    }

    fn check(&self, site: usize, index: &[Exp<i64>], shape: &[Exp<i64>]) {
        self.conduct.update(|so_far| so_far.max(Conduct::MayTrap));
        check_index(self.report(), self.capture(&Capture::Faults), site, index, shape);
    }

    fn report(&self) -> FuncId {
        self.plan.graph.report.expect("defined first")
    }

    pub fn call(&self, result: Kind, f: &Function, args: &[Dyn]) -> Dyn {
        result.call(f.id, &self.arguments(f, args, |_| unreachable!("not a stencil")))
    }

    fn call_for_index(&self, f: &Function, index: &[Exp<i64>], count: usize) -> Vec<Exp<i64>> {
        let args = self.arguments(f, &erased(index), |_| unreachable!("not a stencil"));
        at_rank!(count, I => I::coordinates(call(f.id, &args), count))
    }

    fn arguments(&self, f: &Function, args: &[Dyn], neighbour: impl Fn(&[i64]) -> Dyn) -> Vec<Dyn> {
        let conduct = inspect::conduct(&self.plan.functions, f.id, self.report());
        self.conduct.update(|so_far| so_far.max(conduct));
        let captures = f.captures.iter().map(|capture| match capture {
            Capture::Neighbour(offsets) => neighbour(offsets),
            &Capture::The(array) => {
                let buffer = self.capture(&Capture::Elements(array));
                self.plan.graph.nodes[array].kind.load(buffer, 0.into())
            }
            _ => self.capture(capture),
        });
        args.iter().copied().chain(captures).collect()
    }

    fn capture(&self, capture: &Capture) -> Dyn {
        self.captures.borrow_mut().get(capture.clone(), |name| match *capture {
            Capture::Elements(array) => self.plan.graph.nodes[array].kind.buffer_param(name),
            Capture::Faults => param::<Slice<u32>>(name).erase(),
            _ => param::<i64>(name).erase(),
        })
    }
}

fn erased(index: &[Exp<i64>]) -> Vec<Dyn> {
    index.iter().map(|coordinate| coordinate.erase()).collect()
}
