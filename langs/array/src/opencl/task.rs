//! The launches that compute one pass.

use super::across::Across;
use super::kernels::{KernelId, Pass, Store, Translated};
use super::permute::LOCAL_TABLE;
use super::product::{self, Tile};
use super::queue::{Buffer, Operands, Queue};
use super::reduce::Tiling;
use super::{Run, compact, stencil};
use crate::Error;
use crate::graph::NodeId;
use crate::kind::kind;
use crate::law::{Starts, WINDOW, WINDOWS};
use crate::run::Operand::{Array, Number};
use crate::run::operands;

pub struct Task<'t, 'p> {
    pub queue: &'t mut Queue<'p>,
    pub translated: &'t Translated,
    pub run: &'t Run<'t>,
    pub id: NodeId,
}

impl Task<'_, '_> {
    pub fn compute(&mut self) -> Result<Vec<Buffer>, Error> {
        let Task { run, id, translated, .. } = *self;
        let (node, len) = (run.node(id), run.len(id));
        let mut results = self.allocate(len)?;
        let out = &results[0];
        let sent = node.sources.last().map_or(0, |&source| run.len(source));
        match translated.passes[&id] {
            Pass::Store(ref store) => self.store(store, out)?,
            Pass::Stencil { ref small, bands } => match stencil::cut(&run.shapes[id]) {
                Some([items, count]) => self.launch(bands, items, &[Array(out), Number(count)])?,
                None => self.store(small, out)?,
            },
            Pass::Fold { fold, share, ref across, ref products, .. } => {
                match self.product(products) {
                    Some((kernel, cut)) => {
                        self.launch(kernel, cut.items, &operands(&[&results], &cut.blocks))?
                    }
                    None => self.fold(fold, share, across.as_ref(), &results)?,
                }
            }
            Pass::Scan { fold, scan, share, .. } => {
                let (rows, width) = run.rows(id);
                let totals = self.allocate(rows)?;
                self.scan([fold, scan], self.tiling(width, share), None, [&results, &totals])?;
                results.extend(totals);
            }
            Pass::Compact(kernel) => {
                let share = compact::share(translated.group) as u64;
                let items = (run.len(node.sources[0]) as u64).div_ceil(share) as i64;
                self.launch_groups(kernel, items, &[Array(out)])?
            }
            Pass::Order { number, merge } => {
                let keys = self.queue.allocate(kind::<i64>(), len)?;
                self.launch(number, len, &[Array(&keys), Array(out)])?;
                let [_, order] = self.sort(merge, [keys, results.remove(0)])?;
                results.push(order);
            }
            Pass::Scatter { ref defaults, scatter } => {
                self.store(defaults, out)?;
                self.stride(scatter, sent, out)?;
            }
            Pass::Atomic { word, pack, scatter, tally, unpack } => {
                let words = match unpack {
                    Some(_) => self.queue.allocate(word, len)?,
                    None => out.clone(),
                };
                let tally = tally.filter(|_| len <= LOCAL_TABLE.into());
                self.launch(pack, len, &[Array(&words)])?;
                self.stride(tally.unwrap_or(scatter), sent, &words)?;
                if let Some(unpack) = unpack {
                    self.launch(unpack, len, &[Array(out), Array(&words)])?;
                }
            }
            Pass::Sort { route, merge, deliver } => {
                let [targets, order] = self.numbers(sent)?;
                let values = self.queue.allocate(node.kind, sent)?;
                self.launch(route, sent, &[&targets, &order, &values].map(Array))?;
                // A trap leaves `order` unwritten, and what follows uses it without checks.
                self.queue.wait(run)?;
                let [targets, order] = self.sort(merge, [targets, order])?;
                self.launch(deliver, len, &[out, &targets, &order, &values].map(Array))?;
            }
        }
        Ok(results)
    }

    pub fn sample(&mut self, starts: Starts) -> Result<Vec<Buffer>, Error> {
        let (Pass::Fold { sample: Some(sample), .. } | Pass::Scan { sample: Some(sample), .. }) =
            self.translated.passes[&self.id]
        else {
            unreachable!("only an operator whose order is not free is tried")
        };
        let (rows, width) = self.run.rows(self.id);
        let len = (WINDOWS * WINDOW) as i64;
        let samples = self.allocate(len)?;
        let numbers = [&[rows * width - 1], &starts[..]].concat();
        self.launch(sample, len, &operands(&[&samples], &numbers))?;
        self.queue.wait(self.run)?;
        Ok(samples)
    }

    /// A buffer for each member.
    fn allocate(&mut self, len: i64) -> Result<Vec<Buffer>, Error> {
        let members = self.run.plan.members[self.id].iter();
        members.map(|&member| self.queue.allocate(self.run.node(member).kind, len)).collect()
    }

    fn numbers(&mut self, len: i64) -> Result<[Buffer; 2], Error> {
        Ok([self.queue.allocate(kind::<i64>(), len)?, self.queue.allocate(kind::<i64>(), len)?])
    }

    fn tiling(&self, width: i64, share: i64) -> Tiling {
        Tiling::new(width, share, self.translated.group)
    }

    fn launch(&mut self, kernel: KernelId, items: i64, operands: Operands) -> Result<(), Error> {
        let grid = [items as usize, self.translated.group as usize];
        self.queue.launch(self.run, &self.translated.kernels[kernel], grid, operands)
    }

    /// Launches the fewest whole groups that have this many items.
    fn launch_groups(
        &mut self,
        kernel: KernelId,
        items: i64,
        operands: Operands,
    ) -> Result<(), Error> {
        let items = (items as u64).next_multiple_of(self.translated.group.into());
        self.launch(kernel, items as i64, operands)
    }

    fn store(&mut self, store: &Store, out: &Buffer) -> Result<(), Error> {
        let items = out.len().div_ceil(store.share as usize) as i64;
        self.launch_groups(store.kernel, items, &[Array(out), Number(out.len() as i64)])
    }

    /// How many items fill the device.
    fn resident(&self) -> i64 {
        8 * i64::from(self.queue.device.info().compute_units() * self.translated.group)
    }

    /// Launches enough items to fill the device, which stride over `len` elements.
    fn stride(&mut self, kernel: KernelId, len: i64, out: &Buffer) -> Result<(), Error> {
        self.launch_groups(kernel, len.min(self.resident()), &[Array(out), Number(len)])
    }

    /// Launches teams over the rows of `tiles`, or else of the source.
    fn teams(
        &mut self,
        kernels: [KernelId; 2],
        buffers: &[&[Buffer]],
        Tiling { width, parts, shift, .. }: Tiling,
        tiles: Option<&[Buffer]>,
    ) -> Result<(), Error> {
        let (rows, _) = self.run.rows(self.id);
        let mut operands = operands(buffers, &[rows, width, parts, shift]);
        operands.extend(tiles.into_iter().flatten().map(Array));
        self.launch_groups(
            kernels[usize::from(tiles.is_some())],
            (rows * parts) << shift,
            &operands,
        )
    }

    /// The fastest of these kernels for the shape of this run, if any suits it. A small device may
    /// lack the local memory or the registers for one.
    fn product(&self, kernels: &[(Tile, KernelId)]) -> Option<(KernelId, product::Cut)> {
        let (shape, (_, width)) = (&self.run.shapes[self.id], self.run.rows(self.id));
        let units = self.queue.device.info().compute_units();
        let cut = |&(tile, kernel)| Some((kernel, product::cut(tile, shape, width, units)?));
        let mut cuts = Vec::from_iter(kernels.iter().filter_map(cut));
        cuts.sort_by_key(|(_, cut)| cut.cost);
        cuts.into_iter().find(|&(kernel, _)| {
            let built = self.translated.kernels[kernel].build(self.run.plan, self.queue.device);
            built.is_ok_and(|it| it.max_group_size() >= self.translated.group as usize)
        })
    }

    fn fold(
        &mut self,
        fold: [KernelId; 2],
        share: i64,
        across: Option<&Across>,
        out: &[Buffer],
    ) -> Result<(), Error> {
        let (rows, mut width) = self.run.rows(self.id);
        let mut tiles = None;
        if let Some(across) = across
            && let Some(cut) = across.cut(&self.run.shapes[self.id], width)
        {
            let sums = if cut.parts > 1 { self.allocate(rows * cut.parts)? } else { out.to_vec() };
            self.launch(across.kernel, cut.items, &operands(&[&sums], &cut.numbers))?;
            if cut.parts == 1 {
                return Ok(());
            }
            (width, tiles) = (cut.parts, Some(sums));
        }
        let mut tiling = self.tiling(width, share);
        while tiling.parts > 1 {
            let sums = self.allocate(rows * tiling.parts)?;
            self.teams(fold, &[&sums], tiling, tiles.as_deref())?;
            (tiling, tiles) = (self.tiling(tiling.parts, share), Some(sums));
        }
        self.teams(fold, &[out], tiling, tiles.as_deref())
    }

    /// Folds each tile, scans those folds, and scans each tile from what came before it.
    fn scan(
        &mut self,
        [fold, scan]: [[KernelId; 2]; 2],
        tiling: Tiling,
        tiles: Option<&[Buffer]>,
        [out, totals]: [&[Buffer]; 2],
    ) -> Result<(), Error> {
        let count = if tiling.parts > 1 { self.run.rows(self.id).0 * tiling.parts } else { 0 };
        let carries = self.allocate(count)?;
        if count > 0 {
            let (sums, above) = (self.allocate(count)?, self.tiling(tiling.parts, tiling.share));
            self.teams(fold, &[&sums], tiling, tiles)?;
            self.scan([fold, scan], above, Some(&sums), [&carries, totals])?;
        }
        self.teams(scan, &[out, totals, &carries], tiling, tiles)
    }

    /// Sorts keys, and a second buffer with them.
    fn sort(&mut self, merge: KernelId, mut sorted: [Buffer; 2]) -> Result<[Buffer; 2], Error> {
        let len = sorted[0].len() as i64;
        let mut spare = self.numbers(len)?;
        for run in (0..63).map(|round| 1 << round).take_while(|&run| run < len) {
            self.launch(merge, len, &operands(&[&spare, &sorted], &[run]))?;
            (sorted, spare) = (spare, sorted);
        }
        Ok(sorted)
    }
}
