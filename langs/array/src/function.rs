//! Scalar functions. Each Rust closure is traced once, as an ILX `fn` that takes its arguments and
//! then whatever it uses of the program's arrays and sizes.

use ilx::FuncId;
use ilx_kernel::{Dyn, Exp, Slice, Ty, call, param, trap, when};

use crate::graph::{self, NodeId, SizeId};
use crate::{Error, Operation};

#[derive(Clone)]
pub struct Function {
    pub id: FuncId,
    /// How many parameters come before the captures.
    pub arity: usize,
    pub captures: Vec<Capture>,
    /// For a function of an index: what [`axes_of`] gave for each element that it gets.
    pub reads: Vec<Vec<Option<usize>>>,
}

/// A scalar function that is being traced.
#[derive(Default)]
pub struct Open {
    captures: Captures,
    /// Its arguments, if they are an index.
    index: Vec<Dyn>,
    reads: Vec<Vec<Option<usize>>>,
}

/// A parameter that whoever calls a scalar function or a kernel must find.
#[derive(Clone, Debug, PartialEq)]
pub enum Capture {
    /// The buffer of a stored array.
    Elements(NodeId),
    /// The element of a stored array of rank 0.
    The(NodeId),
    Extent(NodeId, usize),
    Size(SizeId),
    /// The record of the first bad index: see [`Faults`].
    Faults,
    /// For a stencil, the element of its source at this offset.
    Neighbour(Vec<i64>),
}

/// The captures of a function that is being traced.
#[derive(Default)]
pub struct Captures(Vec<(Capture, Dyn)>);

impl Captures {
    /// The parameter for `capture`, which `declare` makes under the given name on first use.
    pub fn get(&mut self, capture: Capture, declare: impl FnOnce(&str) -> Dyn) -> Dyn {
        if let Some(&(_, known)) = self.0.iter().find(|(known, _)| *known == capture) {
            return known;
        }
        let declared = declare(&match capture {
            Capture::Elements(node) => format!("a{node}"),
            Capture::The(node) => format!("the_a{node}"),
            Capture::Extent(node, axis) => format!("a{node}_extent{axis}"),
            Capture::Size(size) => format!("size{size}"),
            Capture::Faults => "faults".into(),
            Capture::Neighbour(_) => format!("neighbour{}", self.0.len()),
        });
        self.0.push((capture, declared));
        declared
    }

    pub fn into_list(self) -> Vec<Capture> {
        self.0.into_iter().map(|(capture, _)| capture).collect()
    }
}

/// Traces `body`, which must begin by declaring `arity` parameters.
#[track_caller]
pub fn trace<T: Ty>(operation: Operation, arity: usize, body: impl FnOnce() -> Exp<T>) -> Function {
    let mut module = graph::with(|recording| {
        recording.open.push(Open::default());
        recording.module.take()
    });
    // Were a capture another function's parameter, one of the user's own could get its buffer.
    let body = || {
        let result = body();
        graph::with(|recording| {
            let Captures(captures) = &recording.open.last().expect("this function").captures;
            if !captures.iter().all(|(_, param)| param.is_in_scope()) {
                let what = "an array or size inside a function that it defines";
                recording.fail(Error::NotScalar { what, at: Some(operation.location()) });
            }
        });
        result
    };
    let id = match &mut module {
        Some(module) => Ok(module.function(operation.name(), body)),
        None => ilx_kernel::define(operation.name(), body),
    };
    graph::with(|recording| {
        recording.module = module;
        let Open { captures, reads, .. } = recording.open.pop().expect("functions nest");
        // Any function will do in a program that has failed.
        let id = id.unwrap_or_else(|_| {
            recording.fail(Error::Nested(operation));
            recording.graph.report.expect("defined first")
        });
        Function { id, arity, captures: captures.into_list(), reads }
    })
}

/// Whether a scalar function is being traced. If not, the program fails at `user`.
pub fn is_open(user: Operation) -> bool {
    graph::with(|recording| {
        if recording.open.is_empty() {
            recording.fail(Error::OutsideScalarFunction { at: user.location() });
        }
        !recording.open.is_empty()
    })
}

fn innermost<R>(work: impl FnOnce(&mut Open) -> R) -> R {
    graph::with(|recording| work(recording.open.last_mut().expect("a scalar function is open")))
}

/// The parameter through which the innermost scalar function gets `capture`.
#[track_caller]
pub fn capture<T: Ty>(capture: Capture) -> Exp<T> {
    let found = innermost(|open| open.captures.get(capture, |name| param::<T>(name).erase()));
    // An array of another program can have this one's number and another type.
    found.typed().unwrap_or_else(trap)
}

/// Says that the arguments of the innermost function are an index.
pub fn note_index(index: &[Exp<i64>]) {
    innermost(|open| open.index = index.iter().map(|coordinate| coordinate.erase()).collect());
}

/// For each of these coordinates, the axis of the innermost function's own index that it is, if any.
pub fn axes_of(index: &[Exp<i64>]) -> Vec<Option<usize>> {
    innermost(|open| {
        index.iter().map(|it| open.index.iter().position(|own| own.is(it.erase()))).collect()
    })
}

pub fn note_read(index: &[Exp<i64>]) {
    let axes = axes_of(index);
    innermost(|open| open.reads.push(axes));
}

/// A check of one coordinate against the shape of `array`.
#[derive(Clone, Copy)]
pub struct Site {
    pub operation: Operation,
    pub array: NodeId,
    pub checks: Checked,
}

#[derive(Clone, Copy)]
pub enum Checked {
    Axis(usize),
    /// The start or end of a segment.
    Offset,
}

/// Adds a site for each axis of `array`, and gives the number of the first.
pub fn add_sites(operation: Operation, array: NodeId, rank: usize) -> usize {
    add_checks(operation, array, (0..rank).map(Checked::Axis))
}

/// As [`add_sites`], for any checks.
pub fn add_checks(
    operation: Operation,
    array: NodeId,
    checks: impl IntoIterator<Item = Checked>,
) -> usize {
    graph::with(|recording| {
        let sites = &mut recording.graph.sites;
        let first = sites.len() + 1;
        sites.extend(checks.into_iter().map(|checks| Site { operation, array, checks }));
        first
    })
}

/// A site's number, or 0, and the halves of the index. Not every device has atomics on 64 bits.
pub type Faults = [u32; 3];

/// The index, in `sites`, of the check that failed, and its coordinate.
pub fn read_faults([site, low, high]: Faults) -> Option<(usize, i64)> {
    Some((site.checked_sub(1)? as usize, (u64::from(high) << 32 | u64::from(low)) as i64))
}

/// The body of the function that records a bad index, unless one has been recorded. It has no
/// branch, so that in OpenCL C each check is one short `if`, and many checks do not nest.
pub fn report() {
    let faults = param::<Slice<u32>>("faults");
    let (site, index) = (param::<u32>("site"), param::<i64>("index"));
    let is_first = faults.at(0).atomic_compare_exchange(0, site).eq(0);
    let index = index * is_first.cast::<i64>();
    faults.at(1).atomic_or(index.cast::<u32>());
    faults.at(2).atomic_or((index >> 32).cast::<u32>());
}

/// Reports and traps unless `index` is inside `shape`. Its first axis has the number `site`.
pub fn check_index(
    report: FuncId,
    faults: Dyn,
    site: usize,
    index: &[Exp<i64>],
    shape: &[Exp<i64>],
) {
    for ((site, &coordinate), extent) in (site..).zip(index).zip(shape) {
        when(!coordinate.cast::<u64>().lt(extent.cast::<u64>()), || {
            fail(report, faults, site, coordinate);
        });
    }
}

/// Reports that `coordinate` has failed the check at `site`, and traps.
pub fn fail(report: FuncId, faults: Dyn, site: usize, coordinate: Exp<i64>) {
    call::<()>(report, &[faults, Exp::from(site as u32).erase(), coordinate.erase()]);
    trap::<()>();
}

/// Where `index` is among the elements of `shape`, in row-major order.
pub fn offset_of(index: &[Exp<i64>], shape: &[Exp<i64>]) -> Exp<i64> {
    let Some((&first, rest)) = index.split_first() else { return 0.into() };
    rest.iter().zip(&shape[1..]).fold(first, |offset, (&i, &extent)| offset * extent + i)
}

/// Undoes [`offset_of`].
pub fn index_at(mut offset: Exp<i64>, shape: &[Exp<i64>]) -> Vec<Exp<i64>> {
    let mut index = vec![offset; shape.len()];
    for axis in (1..shape.len()).rev() {
        let outer = (offset.cast::<u64>() / shape[axis].cast::<u64>()).cast::<i64>();
        (index[axis], index[axis - 1]) = (offset - outer * shape[axis], outer);
        offset = outer;
    }
    index
}
