//! Which kernels each operation has on a device.

use ilx_kernel::{DeviceInfo, Exp, ModuleBuilder, group_id, local_id, param, when};

use super::permute::{self, Word};
use super::reduce::{self, Level, scan_share};
use crate::function::index_at;
use crate::fuse::{Fusion, Kernel, kernel};
use crate::graph::{NodeId, Op};
use crate::inspect::Conduct;
use crate::plan::Plan;

/// An index into [`Kernels::all`].
pub type KernelId = usize;

/// The kernels of one operation. An array of two has one for each [`Level`].
pub enum Pass {
    Store(Store),
    Fold {
        fold: [KernelId; 2],
        share: i64,
    },
    Scan {
        fold: [KernelId; 2],
        scan: [KernelId; 2],
        share: i64,
    },
    /// A `permute` without collisions.
    Scatter {
        defaults: Store,
        scatter: KernelId,
    },
    Atomic {
        is_wide: bool,
        pack: KernelId,
        scatter: KernelId,
        tally: Option<KernelId>,
        unpack: KernelId,
    },
    Sort {
        route: KernelId,
        merge: KernelId,
        deliver: KernelId,
    },
}

/// A kernel that computes `share` elements in each item.
pub struct Store {
    pub kernel: KernelId,
    pub share: i64,
}

pub struct Kernels<'p> {
    pub module: ModuleBuilder,
    pub plan: &'p Plan,
    pub device: &'p DeviceInfo,
    /// The size of every work-group, a power of two.
    pub group: u32,
    pub all: Vec<Kernel>,
}

impl Kernels<'_> {
    pub fn pass(&mut self, id: NodeId) -> Pass {
        let (node, group) = (&self.plan.graph.nodes[id], self.group);
        let mut levels = |role, body: fn(&Fusion, Level, u32)| {
            [Level::Source, Level::Tiles]
                .map(|level| self.define(id, role, |f| body(f, level, group)))
        };
        match node.op {
            Op::Fold(_) => {
                let fold = levels("fold", reduce::fold);
                // Where order matters an item reads adjacent elements, which is fast only for a few.
                Pass::Fold { fold, share: if self.plan.operators(id).is_some() { 64 } else { 8 } }
            }
            Op::Scan(_) => Pass::Scan {
                fold: levels("fold", reduce::fold),
                scan: levels("scan", reduce::scan),
                share: scan_share(node.kind, group),
            },
            Op::Permute { combine: None, .. } => Pass::Scatter {
                defaults: self.store(id),
                scatter: self.define(id, "scatter", permute::scatter),
            },
            Op::Permute { .. } => match node.kind.bits() {
                ..=32 => self.atomic::<u32>(id),
                33..=64 if self.device.has_atomics_64() => self.atomic::<u64>(id),
                _ => Pass::Sort {
                    route: self.define(id, "route", permute::route),
                    merge: self.define(id, "merge", permute::merge),
                    deliver: self.define(id, "deliver", permute::deliver),
                },
            },
            _ => Pass::Store(self.store(id)),
        }
    }

    fn atomic<W: Word>(&mut self, id: NodeId) -> Pass {
        Pass::Atomic {
            is_wide: size_of::<W>() == 8,
            pack: self.define(id, "pack", permute::pack::<W>),
            scatter: self.define(id, "scatter", permute::scatter_words::<W>),
            tally: self
                .plan
                .operators(id)
                .map(|_| self.define(id, "tally", permute::tally_words::<W>)),
            unpack: self.define(id, "unpack", permute::unpack::<W>),
        }
    }

    /// A GPU reaches its bandwidth only with several loads in flight from each item, so an item
    /// computes a few elements before it stores any, unless they take loops.
    fn store(&mut self, id: NodeId) -> Store {
        let (group, mut share) = (i64::from(self.group), 1);
        let kernel = self.define(id, "store", |fusion| {
            let (out, len) = (fusion.kind.buffer_param("out"), param::<i64>("len"));
            let array = fusion.initial();
            share = if fusion.conduct() == Conduct::Loops { 1 } else { 4 };
            let first = group_id(0) * (group * share) + local_id(0);
            when(first.lt(len), || {
                let offsets: Vec<_> = (0..share).map(|round| first + round * group).collect();
                let element =
                    |offset: &Exp<i64>| array.at(&index_at(offset.min(len - 1), &array.shape));
                let elements: Vec<_> = offsets.iter().map(element).collect();
                for (offset, element) in offsets.into_iter().zip(elements) {
                    when(offset.lt(len), || fusion.kind.store(out, offset, element));
                }
            });
        });
        Store { kernel, share }
    }

    fn define(&mut self, id: NodeId, role: &str, body: impl FnOnce(&Fusion)) -> KernelId {
        self.all.push(kernel(&mut self.module, self.plan, id, role, body));
        self.all.len() - 1
    }
}
