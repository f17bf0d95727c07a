//! The calls that compute one pass.

use std::sync::Arc;

use rayon::prelude::*;

use super::Buffer;
use super::kernels::Pass;
use super::launch::{Launcher, piece, pieces, threads};
use super::reduce::{Chunks, SHORT_ROW, TILE};
use crate::Error;
use crate::fuse::Kernel;
use crate::kind::{Kind, kind};
use crate::law::{Starts, WINDOW, WINDOWS};
use crate::memory::Memory;
use crate::pool::Pool;
use crate::run::Operand::{Array, Number};
use crate::run::operands;

pub struct Task<'r, 'a> {
    pub launcher: Launcher<'r, 'a>,
    pub pass: &'r Pass,
    pub pool: &'r mut Pool<Buffer<'static>>,
}

impl<'a> Task<'_, 'a> {
    pub fn compute(&mut self) -> Result<Vec<Buffer<'a>>, Error> {
        let launcher @ Launcher { run, id, .. } = self.launcher;
        let (node, len) = (run.node(id), run.len(id));
        if let Pass::Order = self.pass {
            return Ok(vec![Arc::new(order(&run.array(node.sources[0]).elements())?)]);
        }
        let mut results = self.allocate(len)?;
        let out = Array(&results[0]);
        let sent = node.sources.last().map_or(0, |&source| run.len(source));
        match self.pass {
            Pass::Order => unreachable!("it has no kernel"),
            Pass::Store(store) => launcher.each(store, len, &[out])?,
            Pass::Fold { along, across, rows, .. } => match (along, across) {
                (Some(along), None) => self.fold_along(along, rows, &results)?,
                (Some(along), _) if run.rows(id).1 >= SHORT_ROW => {
                    self.fold_along(along, rows, &results)?
                }
                _ => self.fold_across(across.as_ref().expect("it has one"), rows, &results)?,
            },
            Pass::Scan { along, rows, scan, .. } => {
                let totals = self.scan([along, rows, scan], &results[0])?;
                results.push(totals);
            }
            Pass::Compact(compact) => {
                let work = run.len(node.sources[0]) / 256;
                launcher.split(compact, sent, pieces(compact, work), &[out])?;
            }
            Pass::Scatter { defaults, scatter } => {
                launcher.each(defaults, len, &[out])?;
                launcher.each(scatter, sent, &[out])?;
            }
            Pass::Tally { defaults, scatter, clear, merge } => {
                launcher.each(defaults, len, &[out])?;
                // A table is worth making only for more elements than it has.
                let count = (sent / len.max(1)).clamp(1, pieces(scatter, sent).min(threads()));
                let mut tables = results.clone();
                for _ in 1..count {
                    tables.extend(self.allocate(len)?);
                }
                launcher.in_parallel(count, |number| {
                    let table = [Array(&tables[number as usize])];
                    if number > 0 {
                        launcher.call(clear, 0..len, &table)?;
                    }
                    launcher.call(scatter, piece(sent, count, number), &table)
                })?;
                for table in &tables[1..] {
                    launcher.each(merge, len, &[out, Array(table)])?;
                }
            }
            Pass::Route { defaults, route, deliver } => {
                launcher.each(defaults, len, &[out])?;
                let targets = self.buffer(kind::<i64>(), sent)?;
                let operands = [out, Array(&targets), Array(&self.buffer(node.kind, sent)?)];
                launcher.each(route, sent, &operands[1..])?;
                launcher.split(deliver, len, pieces(deliver, sent).min(threads()), &operands)?;
            }
        }
        Ok(results)
    }

    pub fn sample(&mut self, starts: Starts) -> Result<Vec<Buffer<'a>>, Error> {
        let (Pass::Fold { sample: Some(sample), .. } | Pass::Scan { sample: Some(sample), .. }) =
            self.pass
        else {
            unreachable!("only an operator whose order is not free is tried")
        };
        let (rows, width) = self.launcher.run.rows(self.launcher.id);
        let len = (WINDOWS * WINDOW) as i64;
        let samples = self.allocate(len)?;
        let numbers = [&[rows * width - 1], &starts[..]].concat();
        self.launcher.call(sample, 0..len, &operands(&[&samples], &numbers))?;
        Ok(samples)
    }

    fn fold_along(
        &mut self,
        along: &Kernel,
        finish: &Kernel,
        out: &[Buffer<'a>],
    ) -> Result<(), Error> {
        let (rows, width) = self.launcher.run.rows(self.launcher.id);
        let Chunks { len, parts } = Chunks::along(rows, width, along.conduct);
        let sums = if parts > 1 { self.allocate(rows * parts)? } else { out.to_vec() };
        let pieces = pieces(along, rows * width.max(1));
        self.launcher.split(
            along,
            rows * parts,
            pieces,
            &operands(&[&sums], &[width, len, parts]),
        )?;
        if parts > 1 {
            self.launcher.each(finish, rows, &operands(&[&sums, out], &[parts, 0]))?;
        }
        Ok(())
    }

    fn fold_across(
        &mut self,
        across: &Kernel,
        finish: &Kernel,
        out: &[Buffer<'a>],
    ) -> Result<(), Error> {
        let Launcher { run, id, .. } = self.launcher;
        let (rows, width) = run.rows(id);
        let (&columns, outer) = run.shapes[id].split_last().expect("it keeps an axis");
        let lines: i64 = outer.iter().product();
        let [bands, strips] = [(lines, TILE[0]), (columns, TILE[1])]
            .map(|(extent, side)| (extent as u64).div_ceil(side as u64) as i64);
        let Chunks { len, parts } = match run.plan.operators(id) {
            Some(_) => Chunks::across(bands * strips, width),
            None => Chunks::of(width.max(1), width),
        };
        let sums = if parts > 1 { self.allocate(rows * parts)? } else { out.to_vec() };
        let pieces = pieces(across, rows * width.max(1));
        let numbers = [width, len, parts, lines, strips];
        self.launcher.split(
            across,
            bands * strips * parts,
            pieces,
            &operands(&[&sums], &numbers),
        )?;
        if parts > 1 {
            self.launcher.each(finish, rows, &operands(&[&sums, out], &[parts, rows]))?;
        }
        Ok(())
    }

    /// Gives the totals.
    fn scan(
        &mut self,
        [along, carry, scan]: [&Kernel; 3],
        out: &Buffer<'a>,
    ) -> Result<Buffer<'a>, Error> {
        let launcher @ Launcher { run, id, .. } = self.launcher;
        let (rows, width) = run.rows(id);
        let Chunks { len, parts } = Chunks::along(rows, width, along.conduct);
        let sums = self.buffer(run.node(id).kind, if parts > 1 { rows * parts } else { 0 })?;
        let totals = self.buffer(run.node(id).kind, rows)?;
        let pieces = pieces(scan, rows * width.max(1));
        let buffers = [out, &totals, &sums].map(Array);
        let operands = [buffers, [width, len, parts].map(Number)].concat();
        if parts > 1 {
            launcher.split(along, rows * parts, pieces, &operands[2..])?;
            launcher.each(
                carry,
                rows,
                &[Array(&sums), Array(&totals), Number(parts), Number(0)],
            )?;
        }
        launcher.split(scan, rows * parts, pieces, &operands)?;
        Ok(totals)
    }

    /// A buffer for each member.
    fn allocate(&mut self, len: i64) -> Result<Vec<Buffer<'a>>, Error> {
        let Launcher { run, id, .. } = self.launcher;
        run.plan.members[id].iter().map(|&member| self.buffer(run.node(member).kind, len)).collect()
    }

    fn buffer(&mut self, kind: Kind, len: i64) -> Result<Buffer<'a>, Error> {
        let Launcher { run, id, .. } = self.launcher;
        let len = len as usize;
        if !run.plan.results.contains(&id) {
            let colour = Some(self.pool.len());
            return self.pool.take(kind, len, || Ok(Arc::new(kind.allocate(len, colour)?)));
        }
        // A result has no colour, but an allocator puts it elsewhere if its first place is taken.
        let first = kind.allocate(len, None)?;
        if !run.arrays.iter().flatten().any(|array| array.looks_like(&first)) {
            return Ok(Arc::new(first));
        }
        let _spacer = first.into_spacer();
        Ok(Arc::new(kind.allocate(len, None)?))
    }
}

/// The indices of `keys`, in the order of a stable sort.
fn order<'a>(keys: &[i64]) -> Result<Memory<'a>, Error> {
    let mut pairs: Vec<(i64, i64)> = Vec::new();
    let no_room = |_| Error::OutOfMemory { len: keys.len(), element: "(i64, i64)" };
    pairs.try_reserve_exact(keys.len()).map_err(no_room)?;
    pairs.extend(keys.iter().copied().zip(0..));
    pairs.par_sort_unstable();
    Memory::from_vec(pairs.into_iter().map(|(_, index)| index).collect())
}
