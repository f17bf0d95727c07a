//! Scalar functions. Each Rust closure is traced once, as an ILX `fn` that takes its arguments and
//! then whatever it uses of the program's arrays and sizes.

use ilx::FuncId;
use ilx_kernel::{Dyn, Exp, Global, Slice, Ty, call, param, trap, when};

use crate::graph::{self, NodeId, SizeId};
use crate::kind::typed;
use crate::{Error, Operation};

pub struct Function {
    pub id: FuncId,
    /// How many parameters come before the captures.
    pub arity: usize,
    pub captures: Vec<Capture>,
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
        recording.open.push(Captures::default());
        recording.module.take()
    });
    // Were a capture another function's parameter, one of the user's own could get its buffer.
    let body = || {
        let result = body();
        graph::with(|recording| {
            let Captures(captures) = recording.open.last().expect("this function");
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
        let captures = recording.open.pop().expect("functions nest").into_list();
        // Any function will do in a program that has failed.
        let id = id.unwrap_or_else(|_| {
            recording.fail(Error::Nested(operation));
            recording.graph.report.expect("defined first")
        });
        Function { id, arity, captures }
    })
}

/// The parameter through which the innermost scalar function gets `capture`.
#[track_caller]
pub fn capture<T: Ty>(capture: Capture) -> Exp<T> {
    let found = graph::with(|recording| {
        Some(recording.open.last_mut()?.get(capture, |name| param::<T>(name).erase()))
    });
    let found =
        found.expect("an array's elements and sizes become `Exp`s only in a scalar function");
    // An array of another program can have this one's number and another type.
    found.typed().unwrap_or_else(trap)
}

/// A check of one coordinate against the shape of `array`.
#[derive(Clone, Copy)]
pub struct Site {
    pub operation: Operation,
    pub array: NodeId,
    pub axis: usize,
}

/// Adds a site for each axis of `array`, and gives the number of the first.
pub fn add_sites(operation: Operation, array: NodeId, rank: usize) -> usize {
    graph::with(|recording| {
        let sites = &mut recording.graph.sites;
        sites.extend((0..rank).map(|axis| Site { operation, array, axis }));
        sites.len() - rank + 1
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
    let faults: Global<u32> = typed(faults);
    for ((site, &coordinate), extent) in (site as u32..).zip(index).zip(shape) {
        when(!coordinate.cast::<u64>().lt(extent.cast::<u64>()), || {
            call::<()>(report, &[faults.erase(), Exp::from(site).erase(), coordinate.erase()]);
            trap::<()>();
        });
    }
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
