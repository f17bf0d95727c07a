//! The meaning of each operation. Every array is computed whole, one element after another, and
//! scalar functions run in ILX's interpreter.

use std::rc::Rc;

use ilx::Verified;
use ilx::host::{Imports, RunError, Value};
use ilx::interpret::{Argument, Interpreter};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::function::{Capture, Function};
use crate::graph::{Coordinate, NodeId, Op, Outside, Prefix, Reduction};
use crate::law::{Starts, WINDOW};
use crate::run::{Backend, Operand, index_of};

type Elements = Rc<[Value]>;
type Run<'p> = crate::run::Run<'p, Elements>;

pub struct Reference {
    module: Verified,
    interpreter: Interpreter,
    /// The arrays that scalar code has indexed, as buffers of the interpreter.
    buffers: FxHashMap<NodeId, Value>,
}

impl Backend for Reference {
    type Array = Elements;
    const FUSES: bool = false;

    fn compute(&mut self, run: &Run, id: NodeId) -> Result<Vec<Elements>, Error> {
        // A loop or a conditional may have given new elements to any array.
        self.buffers.clear();
        let sources = &run.node(id).sources;
        let elements = match &run.node(id).op {
            Op::Fold(reduction) => self.scan(run, id, reduction, Prefix::Exclusive)?.1,
            Op::Scan(reduction, prefix) => {
                let (prefixes, totals) = self.scan(run, id, reduction, *prefix)?;
                return Ok(vec![prefixes.into(), totals.into()]);
            }
            Op::Permute { combine, target, site } => {
                self.permute(run, id, combine, target, *site)?
            }
            Op::Compact { .. } => {
                let flagged = run.array(sources[0]).iter().zip(run.array(sources[1]).iter());
                flagged.filter(|(_, kept)| **kept == true.into()).map(|(x, _)| x.clone()).collect()
            }
            Op::Order => {
                let mut order: Vec<i64> = (0..run.len(id)).collect();
                order.sort_by_key(|&i| run.array(sources[0])[i as usize].as_i64());
                values(&order)
            }
            _ => {
                let mut elements = Vec::new();
                reserve(&mut elements, run, id, run.len(id))?;
                for index in indices(&run.shapes[id]) {
                    elements.push(self.element(run, id, index)?);
                }
                elements
            }
        };
        Ok(vec![elements.into()])
    }

    fn read(&mut self, run: &Run, id: NodeId) -> Result<Value, Error> {
        Ok(run.array(id)[0].clone())
    }

    fn sample(&mut self, run: &Run, id: NodeId, starts: Starts) -> Result<Vec<Vec<Value>>, Error> {
        let source = run.array(run.node(id).sources[0]);
        let offsets = starts.iter().flat_map(|&start| (start as usize..).take(WINDOW));
        Ok(vec![offsets.map(|offset| source[offset.min(source.len() - 1)].clone()).collect()])
    }
}

impl Reference {
    pub fn new(module: Verified) -> Result<Reference, Error> {
        let interpreter = Interpreter::new(&module, Imports::new()).map_err(Error::engine)?;
        Ok(Reference { module, interpreter, buffers: FxHashMap::default() })
    }

    fn element(&mut self, run: &Run, id: NodeId, mut index: Vec<i64>) -> Result<Value, Error> {
        let sources = &run.node(id).sources;
        match run.node(id).op {
            Op::Generate { ref element, .. } => {
                return self.call(run, id, element, values(&index[..element.arity]));
            }
            Op::Map(ref f, _) => {
                let args = sources.iter().map(|&source| get(run, source, &index));
                return self.call(run, id, f, args.collect());
            }
            Op::Stencil { ref element, ref outside } => {
                return self.call_at(run, id, element, Vec::new(), Some((outside, &index)));
            }
            Op::Reshape(_) => {
                return Ok(run.array(sources[0])[offset(&run.shapes[id], &index)].clone());
            }
            Op::Backpermute { ref source_index, site, .. } => {
                index = numbers(self.call(run, id, source_index, values(&index))?);
                index.truncate(run.shapes[sources[0]].len());
                check(run, site, sources[0], &index)?;
            }
            Op::View { ref coordinates, .. } => {
                let coordinate = |coordinate: &Coordinate| match *coordinate {
                    Coordinate::Axis(axis) => index[axis],
                    Coordinate::Reversed(axis) => run.shapes[id][axis] - 1 - index[axis],
                    Coordinate::From(start, axis) => run.size(start) + index[axis],
                    Coordinate::Fixed(fixed) => run.size(fixed),
                };
                index = coordinates.iter().map(coordinate).collect();
            }
            Op::Concatenate { axis } => {
                let extent = run.shapes[sources[0]][axis];
                if index[axis] >= extent {
                    index[axis] -= extent;
                    return Ok(get(run, sources[1], &index));
                }
            }
            Op::Segments { ref reduction, site } => {
                let [start, end] =
                    [0, 1].map(|it| numbers(get(run, sources[1], &[index[0] + it]))[0]);
                for (offset, least) in [(start, 0), (end, start)] {
                    if !(least..=run.len(sources[0])).contains(&offset) {
                        return Err(run.bad_index(site - 1, offset));
                    }
                }
                let seed = self.call(run, id, &reduction.seed, Vec::new())?;
                let mut segment = run.array(sources[0])[start as usize..end as usize].iter();
                return segment.try_fold(seed, |total, element| {
                    self.call(run, id, &reduction.combine, vec![total, element.clone()])
                });
            }
            _ => unreachable!("the other operations make whole arrays"),
        }
        Ok(get(run, sources[0], &index))
    }

    /// The prefix at each element of each row, and the whole of each row.
    fn scan(
        &mut self,
        run: &Run,
        id: NodeId,
        Reduction { seed, combine }: &Reduction,
        prefix: Prefix,
    ) -> Result<(Vec<Value>, Vec<Value>), Error> {
        let (rows, width) = run.rows(id);
        let mut elements = run.array(run.node(id).sources[0]).iter();
        let (mut prefixes, mut totals) = (Vec::new(), Vec::new());
        reserve(&mut totals, run, id, rows)?;
        for _ in 0..rows {
            let mut total = self.call(run, id, seed, Vec::new())?;
            for element in elements.by_ref().take(width as usize) {
                let before = total.clone();
                total = self.call(run, id, combine, vec![total, element.clone()])?;
                prefixes.push(if prefix == Prefix::Inclusive { total.clone() } else { before });
            }
            totals.push(total);
        }
        Ok((prefixes, totals))
    }

    fn permute(
        &mut self,
        run: &Run,
        id: NodeId,
        combine: &Option<Function>,
        target: &Function,
        site: usize,
    ) -> Result<Vec<Value>, Error> {
        let (defaults, source) = (run.node(id).sources[0], run.node(id).sources[1]);
        let mut result = run.array(defaults).to_vec();
        for (index, new) in indices(&run.shapes[source]).zip(run.array(source).iter()) {
            let mut index = numbers(self.call(run, id, target, values(&index))?);
            index.truncate(run.shapes[defaults].len() + 1);
            if index.pop() == Some(0) {
                continue;
            }
            check(run, site, defaults, &index)?;
            let old = &mut result[offset(&run.shapes[defaults], &index)];
            *old = match combine {
                Some(combine) => self.call(run, id, combine, vec![new.clone(), old.clone()])?,
                None => new.clone(),
            };
        }
        Ok(result)
    }

    fn neighbour(
        &mut self,
        run: &Run,
        id: NodeId,
        (outside, centre): (&Outside, &[i64]),
        offsets: &[i64],
    ) -> Result<Value, Error> {
        let mut index = Vec::new();
        for ((centre, offset), &extent) in centre.iter().zip(offsets).zip(&run.shapes[id]) {
            let i = centre + offset;
            index.push(match outside {
                _ if (0..extent).contains(&i) => i,
                Outside::Clamp => i.clamp(0, extent - 1),
                Outside::Wrap => i.rem_euclid(extent),
                Outside::Constant(value) => return self.call(run, id, value, Vec::new()),
            });
        }
        Ok(get(run, run.node(id).sources[0], &index))
    }

    fn call(
        &mut self,
        run: &Run,
        id: NodeId,
        f: &Function,
        args: Vec<Value>,
    ) -> Result<Value, Error> {
        self.call_at(run, id, f, args, None)
    }

    /// Calls a scalar function of the node `id`. A stencil's needs its boundary and its centre.
    fn call_at(
        &mut self,
        run: &Run,
        id: NodeId,
        f: &Function,
        args: Vec<Value>,
        stencil: Option<(&Outside, &[i64])>,
    ) -> Result<Value, Error> {
        let module = self.module.clone();
        let function = &module[f.id];
        let mut record = [0, 0, 0].map(Value::U32);
        let mut faults = Some(&mut record);
        let mut args: Vec<_> = args.into_iter().map(Argument::Value).collect();
        for (capture, param) in f.captures.iter().zip(&function.params[f.arity..]) {
            args.push(match *capture {
                Capture::Neighbour(ref offsets) => Argument::Value(self.neighbour(
                    run,
                    id,
                    stencil.expect("a stencil"),
                    offsets,
                )?),
                Capture::The(array) => Argument::Value(run.array(array)[0].clone()),
                Capture::Elements(array) => {
                    let buffer = self.buffers.entry(array).or_insert_with(|| {
                        self.interpreter.buffer(param.ty, run.array(array)).expect("types agree")
                    });
                    Argument::Value(buffer.clone())
                }
                _ => match run.captured(capture) {
                    Operand::Number(number) => Argument::Value(number.into()),
                    _ => Argument::Buffer(faults.take().expect("one record")),
                },
            });
        }
        let result = self.interpreter.call_with(&function.name, &[], &mut args);
        result.map_err(|error| match error {
            RunError::Trap(trap) => {
                let faults = record.map(|word| word.as_u32().expect("a word"));
                run.blame(id, faults, trap.kind, &trap.backtrace)
            }
            error => Error::engine(error),
        })
    }
}

/// Every index of `shape`, in row-major order.
fn indices(shape: &[i64]) -> impl Iterator<Item = Vec<i64>> {
    (0..shape.iter().product()).map(|offset| index_of(offset, shape))
}

fn offset(shape: &[i64], index: &[i64]) -> usize {
    index.iter().zip(shape).fold(0, |offset, (i, extent)| offset * extent + i) as usize
}

fn get(run: &Run, array: NodeId, index: &[i64]) -> Value {
    run.array(array)[offset(&run.shapes[array], index)].clone()
}

fn check(run: &Run, site: usize, array: NodeId, index: &[i64]) -> Result<(), Error> {
    match index.iter().zip(&run.shapes[array]).position(|(i, &extent)| !(0..extent).contains(i)) {
        Some(axis) => Err(run.bad_index(site - 1 + axis, index[axis])),
        None => Ok(()),
    }
}

fn reserve(values: &mut Vec<Value>, run: &Run, id: NodeId, len: i64) -> Result<(), Error> {
    let (len, element) = (len as usize, run.node(id).kind.name());
    values.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { len, element })
}

fn values(index: &[i64]) -> Vec<Value> {
    index.iter().copied().map(Value::I64).collect()
}

/// The coordinates of an index that a scalar function gave, and perhaps some zeros.
fn numbers(index: Value) -> Vec<i64> {
    match index {
        Value::Struct(coordinates) => coordinates.iter().filter_map(Value::as_i64).collect(),
        other => other.as_i64().into_iter().collect(),
    }
}
