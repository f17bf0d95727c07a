//! Arrays as ILX closures from index to element, for the kernels of both compiling back ends.
//!
//! Nothing here merges loops. A fused operation is a closure that calls its sources' closures, and
//! `ilx-lower` makes them all vanish into the loop that calls the last.

use std::cell::{Cell, RefCell};

use ilx::FuncId;
use ilx_kernel::{Dyn, Exp, Global, ModuleBuilder, Slice, call, located, param, select, when};

use crate::function::{Capture, Captures, Function, check_index, index_at, offset_of};
use crate::graph::{Node, NodeId, Op, Outside};
use crate::inspect::{self, Conduct};
use crate::kind::{Index, Kind, Variable, at_rank, typed};
use crate::plan::Plan;

/// A function that runs part of one operation. It takes its own parameters, then its captures.
pub struct Kernel {
    pub id: FuncId,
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
    captures: RefCell<Captures>,
    conduct: Cell<Conduct>,
}

/// Defines a kernel of the node `id`. `body` must declare its own parameters before all else.
pub fn kernel(
    module: &mut ModuleBuilder,
    plan: &Plan,
    id: NodeId,
    role: &str,
    body: impl FnOnce(&Fusion),
) -> Kernel {
    let node = &plan.graph.nodes[id];
    let (captures, conduct) = (RefCell::default(), Cell::new(Conduct::Straight));
    let fusion = Fusion { plan, id, node, kind: node.kind, captures, conduct };
    let at = node.operation.location();
    let id = module.function(&format!("{role}_a{id}"), || located(at, || body(&fusion)));
    Kernel { id, conduct: fusion.conduct(), captures: fusion.captures.into_inner().into_list() }
}

impl Fusion<'_> {
    /// The array `id`: a reader of its buffer if it is stored, and else its definition.
    pub fn array(&self, id: NodeId) -> Delayed {
        if self.plan.is_stored(id) { self.view(id, id) } else { self.definition(id) }
    }

    /// What the node's result starts as: its elements, or the defaults of a `permute`.
    pub fn initial(&self) -> Delayed {
        match self.node.op {
            Op::Permute { .. } => self.array(self.node.sources[0]),
            _ => self.definition(self.id),
        }
    }

    /// The stored array `stored`, under the shape of `id`.
    fn view(&self, stored: NodeId, id: NodeId) -> Delayed {
        let (buffer, kind) =
            (self.capture(&Capture::Elements(stored)), self.plan.graph.nodes[id].kind);
        self.delay(id, self.shape(id), |index, shape| kind.load(buffer, offset_of(index, shape)))
    }

    /// The array `id` in terms of its sources.
    fn definition(&self, id: NodeId) -> Delayed {
        let node = &self.plan.graph.nodes[id];
        if matches!(node.op, Op::Reshape(_)) && self.plan.is_stored(node.sources[0]) {
            return self.view(node.sources[0], id);
        }
        let sources: Vec<_> = node.sources.iter().map(|&source| self.array(source)).collect();
        // A device takes few parameters, so a chain of maps must not add some at each step.
        let shape = match node.op {
            Op::Map(_) | Op::Stencil { .. } => {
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
                    return self.call(node.kind, element, &erased(&index));
                }
                Op::Map(ref f) => {
                    let args: Vec<_> = sources.iter().map(|source| source.at(&index)).collect();
                    return self.call(node.kind, f, &args);
                }
                Op::Stencil { ref element, ref outside } => {
                    let args = self.arguments(element, &[], |offsets| {
                        self.neighbour(&sources[0], outside, &index, offsets)
                    });
                    return node.kind.call(element.id, &args);
                }
                Op::Reshape(_) => index = index_at(offset_of(&index, shape), &sources[0].shape),
                Op::Backpermute { ref source_index, site, .. } => {
                    index = self.call_for_index(source_index, &index, sources[0].shape.len());
                    self.check(site, &index, &sources[0].shape);
                }
                Op::Replicate { axis, .. } => drop(index.remove(axis)),
                Op::Slice { axis, index: fixed } => {
                    index.insert(axis, typed(self.capture(&Capture::Size(fixed))));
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

    /// Each boundary is put in terms of the clamped index. Away from the edges clamping changes
    /// nothing, which is what lets the vectoriser take those elements together.
    fn neighbour(
        &self,
        source: &Delayed,
        outside: &Outside,
        centre: &[Exp<i64>],
        offsets: &[i64],
    ) -> Dyn {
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

    /// The seed of a fold or scan.
    pub fn seed(&self) -> Dyn {
        let (Op::Fold(reduction) | Op::Scan(reduction)) = &self.node.op else {
            unreachable!("a fold or scan")
        };
        self.call(self.kind, &reduction.seed, &[])
    }

    /// The operator of a fold, scan or `permute`.
    pub fn combine(&self, a: Dyn, b: Dyn) -> Dyn {
        self.call(self.kind, self.node.op.combine().expect("an operator"), &[a, b])
    }

    /// Combines `x` into `total`, on its right.
    pub fn add(&self, total: &Variable, x: Dyn) {
        total.set(self.combine(total.get(), x));
    }

    /// The neutral element of the operator, if elements may be combined in any order.
    pub fn neutral(&self) -> Option<Dyn> {
        Some(self.kind.neutral(&self.plan.operators(self.id)?))
    }

    /// The conduct of all that the kernel has used so far.
    pub fn conduct(&self) -> Conduct {
        self.conduct.get()
    }

    /// The shape of `id`, from the kernel's parameters.
    fn shape(&self, id: NodeId) -> Vec<Exp<i64>> {
        let axes = 0..self.plan.graph.nodes[id].rank;
        axes.map(|axis| typed(self.capture(&Capture::Extent(id, axis)))).collect()
    }

    fn check(&self, site: usize, index: &[Exp<i64>], shape: &[Exp<i64>]) {
        self.conduct.update(|so_far| so_far.max(Conduct::MayTrap));
        let report = self.plan.graph.report.expect("defined first");
        check_index(report, self.capture(&Capture::Faults), site, index, shape);
    }

    fn call(&self, result: Kind, f: &Function, args: &[Dyn]) -> Dyn {
        result.call(f.id, &self.arguments(f, args, |_| unreachable!("not a stencil")))
    }

    fn call_for_index(&self, f: &Function, index: &[Exp<i64>], count: usize) -> Vec<Exp<i64>> {
        let args = self.arguments(f, &erased(index), |_| unreachable!("not a stencil"));
        at_rank!(count, I => I::coordinates(call(f.id, &args)))
    }

    fn arguments(&self, f: &Function, args: &[Dyn], neighbour: impl Fn(&[i64]) -> Dyn) -> Vec<Dyn> {
        self.conduct.update(|so_far| so_far.max(inspect::conduct(&self.plan.functions, f.id)));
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
