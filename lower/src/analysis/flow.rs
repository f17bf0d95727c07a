//! Finds what each reference of a unit may be, by variable type analysis (Sundaresan and others,
//! 2000): shapes, lengths and null flow along a graph of values, slots, globals and signatures.
//!
//! A slot has one node for all objects and a selector one for all its methods, and a node lists only
//! a few shapes, so the cost is linear. The result is true only of exactly this code, and only if
//! there is no other. Of anything else it is a good guess.

use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::reach::Reached;
use super::statics::Statics;
use crate::budgets::devirtualise::FLOW_SHAPES;
use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::{Contents, Global, Object, Selector, Shape, ShapeKind};

/// What a reference may be.
#[derive(Clone, Default)]
pub struct Possible {
    pub null: bool,
    /// Exact shapes that have methods.
    shapes: Vec<Shape>,
    /// An object of any other shape.
    others: bool,
    /// Data that the host made, whose slots may hold anything. It makes no object of a class.
    foreign: bool,
    /// Unless it is `None`, each array that it may be has this length.
    length: Option<u64>,
}

impl Possible {
    const NOTHING: Possible = Possible::without_shapes(false, false, false);
    const NULL: Possible = Possible::without_shapes(true, false, false);
    const DATA: Possible = Possible::without_shapes(false, true, false);
    const ANYTHING: Possible = Possible::without_shapes(true, true, true);

    const fn without_shapes(null: bool, others: bool, foreign: bool) -> Possible {
        Possible { null, shapes: Vec::new(), others, foreign, length: None }
    }

    /// The exact shape of every object that it may be, if those are known.
    pub fn shapes(&self) -> Option<&[Shape]> {
        (!self.others).then_some(&self.shapes)
    }

    /// The length of every array that it may be, if they have just one.
    pub fn length(&self) -> Option<u64> {
        self.length
    }

    /// Tells whether that was news.
    fn add(&mut self, more: &Possible) -> bool {
        let extent = |it: &Possible| (it.null, it.others, it.foreign, it.shapes.len(), it.length);
        let before = extent(self);
        if more.others {
            self.length = more.length.filter(|_| !self.others || self.length == more.length);
        }
        self.null |= more.null;
        self.foreign |= more.foreign;
        for shape in &more.shapes {
            if !self.shapes.contains(shape) {
                self.shapes.push(*shape);
            }
        }
        self.others |= more.others || self.shapes.len() > FLOW_SHAPES;
        if self.others {
            self.shapes.clear();
        }
        extent(self) != before
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(Func, Value),
    /// A slot of every object or element of a family of shapes.
    Slot(Shape, u32),
    Global(Global),
    Result(Func, usize),
    SelectorParam(Selector, usize),
    SelectorResult(Selector, usize),
}

#[derive(Default)]
struct NodeData {
    possible: Possible,
    /// The nodes that get what this one has.
    copies: SmallVec<[u32; 2]>,
    /// The nodes that get what is loaded from it, if it is data.
    loads: SmallVec<[u32; 2]>,
}

pub struct Flow {
    nodes: Nodes,
}

/// Nearly all nodes are values, which are numbered without hashing.
#[derive(Default)]
struct Nodes {
    data: Vec<NodeData>,
    of_values: SecondaryMap<Func, SecondaryMap<Value, Option<u32>>>,
    others: FxHashMap<Node, Option<u32>>,
}

impl Nodes {
    fn index(&mut self, node: Node) -> u32 {
        let index = match node {
            Node::Value(id, value) => &mut self.of_values[id][value],
            _ => self.others.entry(node).or_default(),
        };
        *index.get_or_insert_with(|| {
            self.data.push(NodeData::default());
            self.data.len() as u32 - 1
        })
    }

    fn get_mut(&mut self, node: Node) -> &mut NodeData {
        let index = self.index(node);
        &mut self.data[index as usize]
    }
}

impl Flow {
    /// `bodies` are those of `reached.functions`.
    pub fn new(
        catalog: &Catalog,
        statics: &Statics,
        roots: &[Func],
        reached: &Reached,
        bodies: &[Rc<Function>],
    ) -> Flow {
        let bodies: IndexMap<Func, &Function, FxBuildHasher> =
            reached.functions.iter().copied().zip(bodies.iter().map(|body| &**body)).collect();
        let mut graph = Graph { catalog, nodes: Nodes::default(), objects: EntitySet::new() };
        for (global, &(_, initial)) in &catalog.world.globals {
            if statics.initialiser(global).is_none() {
                graph.constant(initial, Node::Global(global));
            }
        }
        for &root in roots {
            for &param in bodies[&root].params() {
                graph.seed(Node::Value(root, param), &Possible::ANYTHING);
            }
        }
        for (&(shape, selector), &method) in &reached.methods {
            graph.method(shape, selector, method, bodies[&method]);
        }
        for (&id, func) in &bodies {
            graph.values(id, func);
            func.blocks.values().for_each(|block| graph.exit(id, func, &block.exit, &bodies));
        }
        graph.solve()
    }

    /// What a value of type [`Ty::Ref`] may be.
    pub fn possible(&self, id: Func, value: Value) -> &Possible {
        static NOTHING: Possible = Possible::NOTHING;
        let index = self.nodes.of_values[id][value];
        index.map_or(&NOTHING, |index| &self.nodes.data[index as usize].possible)
    }
}

struct Graph<'a> {
    catalog: &'a Catalog,
    nodes: Nodes,
    /// The constants whose slots have been seeded.
    objects: EntitySet<Object>,
}

/// The references among `values`, each with its index.
fn references<'a>(
    func: &'a Function,
    values: &'a [Value],
) -> impl Iterator<Item = (usize, Value)> + 'a {
    values.iter().copied().enumerate().filter(|&(_, value)| func.ty(value) == Ty::Ref)
}

impl Graph<'_> {
    fn seed(&mut self, node: Node, possible: &Possible) {
        self.nodes.get_mut(node).possible.add(possible);
    }

    fn seed_object(&mut self, node: Node, shape: Shape) {
        if self.catalog.info(shape).has_code {
            self.seed(node, &Possible { shapes: vec![shape], ..Possible::NOTHING });
        } else {
            self.seed(node, &Possible::DATA);
        }
    }

    fn copy(&mut self, from: Node, to: Node) {
        let to = self.nodes.index(to);
        self.nodes.get_mut(from).copies.push(to);
    }

    fn slot(&self, shape: Shape, slot: usize) -> Node {
        Node::Slot(self.catalog.family(shape), slot as u32)
    }

    fn constant(&mut self, constant: Const, node: Node) {
        let mut pending = vec![(constant, node)];
        while let Some((constant, node)) = pending.pop() {
            match constant {
                Const::Scalar(_) => {}
                Const::Null => self.seed(node, &Possible::NULL),
                Const::Object(object) => {
                    let data = &self.catalog.world.objects[object];
                    self.seed_object(node, data.shape);
                    if let Contents::Slots(slots) = &data.contents
                        && self.objects.insert(object)
                    {
                        let nodes = (0..slots.len()).map(|slot| self.slot(data.shape, slot));
                        pending.extend(slots.iter().copied().zip(nodes));
                    }
                }
            }
        }
    }

    fn method(&mut self, shape: Shape, selector: Selector, id: Func, func: &Function) {
        for (index, param) in references(func, func.params()) {
            match index {
                0 => self.seed_object(Node::Value(id, param), shape),
                _ => self.copy(Node::SelectorParam(selector, index), Node::Value(id, param)),
            }
        }
        for index in (0..func.results.len()).filter(|&index| func.results[index] == Ty::Ref) {
            self.copy(Node::Result(id, index), Node::SelectorResult(selector, index));
        }
    }

    /// `func` is tidy, so that it holds no value that it does not use.
    fn values(&mut self, id: Func, func: &Function) {
        for (value, ValueData { op, args, ty, .. }) in &func.values {
            let node = Node::Value(id, value);
            let mut store = |operands: &[Value], to: &dyn Fn(&Self, usize) -> Node| {
                for (index, operand) in references(func, operands) {
                    self.copy(Node::Value(id, operand), to(self, index));
                }
            };
            match *op {
                Op::New(shape) => {
                    store(args, &|this, slot| this.slot(shape, slot));
                    self.seed_object(node, shape);
                }
                Op::NewArray(shape) => {
                    store(&args[1..], &|this, slot| this.slot(shape, slot));
                    let length = func.as_literal(args[0]).map(|length| length.bits());
                    self.seed(node, &Possible { length, ..Possible::DATA });
                }
                Op::NewCopy { shape, .. } => {
                    self.seed(node, &Possible::DATA);
                    args.iter()
                        .step_by(3)
                        .for_each(|&it| self.copy_elements(Node::Value(id, it), shape));
                }
                Op::CopyElements(shape) => self.copy_elements(Node::Value(id, args[2]), shape),
                Op::FillElements(shape) => store(&args[3..], &|this, slot| this.slot(shape, slot)),
                Op::Store(shape, slot) | Op::StoreElement(shape, slot) => {
                    store(&args[args.len() - 1..], &|this, _| this.slot(shape, slot as usize));
                }
                Op::StoreGlobal(global) => store(args, &|_, _| Node::Global(global)),
                Op::Select => store(args, &|_, _| node),
                Op::SlotOffset(shape, first) => self.expose(shape, first as usize),
                Op::ElementOffset(shape) => self.expose(shape, 0),
                // The runtime passes an adapter its word.
                Op::Method(selector) => {
                    self.seed(Node::SelectorParam(selector, 1), &Possible::ANYTHING)
                }
                _ if *ty != Ty::Ref => {}
                Op::Param => {}
                Op::Const(constant) => self.constant(constant, node),
                Op::LoadGlobal(global) => self.copy(Node::Global(global), node),
                Op::Load { shape, slot, .. } | Op::LoadElement { shape, slot, .. } => {
                    self.copy(self.slot(shape, slot as usize), node);
                    if self.catalog.world.shapes[shape].kind != ShapeKind::Class {
                        let load = self.nodes.index(node);
                        self.nodes.get_mut(Node::Value(id, args[0])).loads.push(load);
                    }
                }
                Op::NewWeak(_) => self.seed(node, &Possible::DATA),
                _ => self.seed(node, &Possible::ANYTHING),
            }
        }
    }

    /// Notes that elements of `source` are copied to an array of `shape`. Those have come through its
    /// slots already, unless the host made `source`.
    fn copy_elements(&mut self, source: Node, shape: Shape) {
        for slot in 0..self.catalog.world.shapes[shape].slots.len() {
            let target = self.nodes.index(self.slot(shape, slot));
            self.nodes.get_mut(source).loads.push(target);
        }
    }

    /// Notes that anything may be stored through an address to the slots from `first` on.
    fn expose(&mut self, shape: Shape, first: usize) {
        for slot in first..self.catalog.world.shapes[shape].slots.len() {
            self.seed(self.slot(shape, slot), &Possible::ANYTHING);
        }
    }

    fn exit(
        &mut self,
        id: Func,
        func: &Function,
        exit: &Exit,
        bodies: &IndexMap<Func, &Function, FxBuildHasher>,
    ) {
        let node = |value| Node::Value(id, value);
        for Target { block, args } in exit.targets() {
            for (index, arg) in references(func, args) {
                self.copy(node(arg), node(func.blocks[*block].params[index]));
            }
        }
        if let Exit::Return(values) = exit {
            references(func, values).for_each(|(i, it)| self.copy(node(it), Node::Result(id, i)));
        }
        let Exit::Call(Call { callee, args, then, .. }) = exit else { return };
        for (index, arg) in references(func, args) {
            match *callee {
                // The objects to throw go to the handler, which may get anything.
                Callee::Guarded(to) if index >= bodies[&to].params().len() => {}
                Callee::Direct(to) | Callee::Guarded(to) => {
                    self.copy(node(arg), Node::Value(to, bodies[&to].params()[index]))
                }
                Callee::Virtual(to) => self.copy(node(arg), Node::SelectorParam(to, index)),
                Callee::Code | Callee::Import(_) | Callee::Control(..) => {}
            }
        }
        let results: SmallVec<[(usize, Node); 2]> = match *then {
            Then::Return => (0..func.results.len())
                .filter(|&index| func.results[index] == Ty::Ref)
                .map(|index| (index, Node::Result(id, index)))
                .collect(),
            Then::Next(next) | Then::Catch { next, .. } => {
                references(func, &func.blocks[next].params).map(|(i, it)| (i, node(it))).collect()
            }
        };
        for (index, result) in results {
            match *callee {
                Callee::Direct(from) | Callee::Guarded(from) => {
                    self.copy(Node::Result(from, index), result)
                }
                Callee::Virtual(from) => self.copy(Node::SelectorResult(from, index), result),
                Callee::Code | Callee::Import(_) | Callee::Control(..) => {
                    self.seed(result, &Possible::ANYTHING)
                }
            }
        }
        if let Then::Catch { handler, .. } = *then {
            self.seed(node(func.blocks[handler].params[0]), &Possible::ANYTHING);
        }
    }

    fn solve(mut self) -> Flow {
        let nodes = &mut self.nodes.data;
        let mut pending: Vec<usize> = (0..nodes.len()).rev().collect();
        while let Some(index) = pending.pop() {
            let node = &mut nodes[index];
            let (possible, copies) = (node.possible.clone(), std::mem::take(&mut node.copies));
            let loads =
                if possible.foreign { std::mem::take(&mut node.loads) } else { SmallVec::new() };
            for (targets, more) in [(&copies, &possible), (&loads, &Possible::ANYTHING)] {
                let targets = targets.iter().map(|&to| to as usize);
                pending.extend(targets.filter(|&to| nodes[to].possible.add(more)));
            }
            nodes[index].copies = copies;
        }
        Flow { nodes: self.nodes }
    }
}
