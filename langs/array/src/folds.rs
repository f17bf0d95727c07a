//! The operators and sources of the folds that share a loop, or of one scan, taken as one.

use ilx_kernel::{Dyn, Exp, for_range, param, select};

use crate::function::index_at;
use crate::fuse::{Delayed, Fusion, Traversal};
use crate::graph::{Node, NodeId, Reduction};
use crate::kind::{Table, Variable};
use crate::law::{WINDOW, WINDOWS};

/// A value for each member of the loop.
pub type Values = Vec<Dyn>;

pub struct Folds<'f> {
    pub fusion: &'f Fusion<'f>,
    members: &'f [NodeId],
}

/// A variable for each member.
pub struct Totals(Vec<Variable>);

impl Totals {
    pub fn get(&self) -> Values {
        self.0.iter().map(|total| total.get()).collect()
    }

    pub fn set(&self, values: Values) {
        self.0.iter().zip(values).for_each(|(total, value)| total.set(value));
    }
}

/// The source of each member. They have one shape.
pub struct Sources(Vec<Delayed>);

impl Sources {
    pub fn shape(&self) -> &[Exp<i64>] {
        &self.0[0].shape
    }

    pub fn at(&self, index: &[Exp<i64>]) -> Values {
        self.0.iter().map(|source| source.at(index)).collect()
    }
}

impl<'f> Folds<'f> {
    pub fn new(fusion: &'f Fusion<'f>) -> Folds<'f> {
        Folds { fusion, members: &fusion.plan.members[fusion.id] }
    }

    fn nodes(&self) -> impl Iterator<Item = &'f Node> {
        self.members.iter().map(|&id| &self.fusion.plan.graph.nodes[id])
    }

    /// Declares a buffer for each member, as parameters.
    pub fn buffers(&self, name: &str) -> Table<Values> {
        let buffer = |node: &Node| {
            let (kind, buffer) = (node.kind, node.kind.buffer_param(name));
            Table::new(move |i| kind.load(buffer, i), move |i, x| kind.store(buffer, i, x))
        };
        Table::side_by_side(self.nodes().map(buffer).collect())
    }

    pub fn local(&self, name: &str, len: u32) -> Table<Values> {
        Table::side_by_side(self.nodes().map(|node| node.kind.local(name, len)).collect())
    }

    pub fn columns(&self, len: u32) -> Table<Values> {
        Table::side_by_side(self.nodes().map(|node| node.kind.columns(len)).collect())
    }

    pub fn var(&self, name: &str, initial: Values) -> Totals {
        Totals(self.nodes().zip(initial).map(|(node, value)| node.kind.var(name, value)).collect())
    }

    pub fn sources(&self) -> Sources {
        Sources(self.nodes().map(|node| self.fusion.array(node.sources[0])).collect())
    }

    pub fn traverse(&self) -> Traversal {
        self.fusion.traverse(&Vec::from_iter(self.nodes().map(|node| node.sources[0])))
    }

    pub fn seed(&self) -> Values {
        self.nodes().map(|node| self.fusion.call(node.kind, &reduction(node).seed, &[])).collect()
    }

    /// The neutral elements, if elements may be combined in any order.
    pub fn neutral(&self) -> Option<Values> {
        self.members.iter().map(|&id| self.fusion.neutral_of(id)).collect()
    }

    /// The seed if `is_seeded`, and else the neutral element, which there must then be.
    pub fn start(&self, is_seeded: Exp<bool>) -> Values {
        let Some(neutral) = self.neutral() else { return self.seed() };
        let starts = self.nodes().zip(self.seed()).zip(neutral);
        starts.map(|((node, seed), neutral)| node.kind.select(is_seeded, seed, neutral)).collect()
    }

    pub fn combine(&self, a: Values, b: Values) -> Values {
        let one = |(node, (a, b)): (&Node, _)| {
            self.fusion.call(node.kind, &reduction(node).combine, &[a, b])
        };
        self.nodes().zip(a.into_iter().zip(b)).map(one).collect()
    }

    /// Combines `x` into `total`, on its right.
    pub fn add(&self, total: &Totals, x: Values) {
        total.set(self.combine(total.get(), x));
    }

    /// Folds the same range of several rows in one loop, each from its own start. Whatever they
    /// read in common is read once.
    pub fn fold_rows(
        &self,
        sources: &Sources,
        rows: Vec<(Vec<Exp<i64>>, Values)>,
        (first, last): (Exp<i64>, Exp<i64>),
    ) -> Vec<Values> {
        let rows = Vec::from_iter(rows.into_iter().map(|(row, it)| (row, self.var("total", it))));
        for_range(first, last, |k| {
            for (row, total) in &rows {
                self.add(total, sources.at(&[&row[..], &[k]].concat()));
            }
        });
        rows.iter().map(|(_, total)| total.get()).collect()
    }

    /// Declares the parameters of a kernel that takes a [sample](crate::law), and gives what
    /// computes one element of it. They are the buffers, the last offset and the windows' starts.
    pub fn sampler(&self) -> impl Fn(Exp<i64>) {
        let out = self.buffers("sample");
        let last = param::<i64>("last");
        let starts = ["start"; WINDOWS].map(param::<i64>);
        let source = self.traverse();
        move |place| {
            let window = place / WINDOW as i64;
            let choose = |start, (number, other)| select(window.eq(number), other, start);
            let start = (0_i64..).zip(starts).fold(starts[0], choose);
            let offset = (start + place % WINDOW as i64).min(last);
            out.set(place, source.at(offset, &index_at(offset, &source.domain)));
        }
    }
}

fn reduction(node: &Node) -> &Reduction {
    node.op.reduction().expect("a fold or scan")
}
