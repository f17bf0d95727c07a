//! Which kernels each operation has on a device.

use std::sync::OnceLock;

use ilx::Verified;
use ilx_kernel::{
    Device, DeviceInfo, DeviceKind, Exp, ModuleBuilder, Options, Source, global_id, group_id,
    local_id, param, when,
};
use rustc_hash::FxHashMap;

use super::across::{self, Across};
use super::permute::{self, Word};
use super::product::{self, Tile};
use super::reduce::{self, Layout, Level, scan_share};
use super::{compact, segments, stencil};
use crate::Error;
use crate::folds::Folds;
use crate::fuse::{Builder, Fusion, Kernel};
use crate::graph::{NodeId, Op, Shapes};
use crate::inspect::Conduct;
use crate::kind::{Kind, kind};
use crate::plan::Plan;

/// An index into [`Translated::kernels`].
pub type KernelId = usize;

/// A program as OpenCL C.
pub struct Translated {
    pub passes: FxHashMap<NodeId, Pass>,
    pub kernels: Vec<DeviceKernel>,
    /// The size of every work-group, a power of two.
    pub group: u32,
}

impl Translated {
    pub fn new(
        plan: &Plan,
        device: &DeviceInfo,
        module: ModuleBuilder,
        shapes: Shapes,
    ) -> Result<Translated, Error> {
        let group = reduce::group_size(plan, device);
        let builder = Builder { module, plan, shapes };
        let mut kernels = Kernels { builder, plan, device, group, all: Vec::new() };
        let passes = plan.passes().map(|(id, _)| (id, kernels.pass(id))).collect();
        // Erasing once spares the translator from doing so for each kernel.
        let module = ilx_jit::erase::erase(&kernels.builder.module.finish()?);
        let kernels = kernels.all.into_iter().map(|it| DeviceKernel::new(plan, &module, it, group));
        Ok(Translated { passes, kernels: kernels.collect::<Result<_, _>>()?, group })
    }
}

pub struct DeviceKernel {
    pub kernel: Kernel,
    pub source: Source,
    built: OnceLock<ilx_opencl::Kernel>,
}

impl DeviceKernel {
    fn new(plan: &Plan, module: &Verified, kernel: Kernel, group: u32) -> Result<Self, Error> {
        let mut options = Options::default().with_group_size([group as usize]);
        // Debug builds keep the checks, so that tests would find a wrong index.
        if kernel.conduct == Conduct::Straight && !cfg!(debug_assertions) {
            // SAFETY: its scalar code cannot trap, and its own indices come from checked shapes.
            options = unsafe { options.without_checks() };
        }
        let source = ilx_opencl::translate(module, &module[kernel.id].name, &options);
        let source = source.map_err(|error| refusal(plan, kernel.node, error))?;
        Ok(DeviceKernel { kernel, source, built: OnceLock::new() })
    }

    /// Has the driver build it, the first time.
    pub fn build(&self, plan: &Plan, device: &Device) -> Result<&ilx_opencl::Kernel, Error> {
        if let Some(built) = self.built.get() {
            return Ok(built);
        }
        let built = device.compile(&self.source);
        let built = built.map_err(|error| refusal(plan, self.kernel.node, error))?;
        Ok(self.built.get_or_init(|| built))
    }
}

/// Puts an error about a kernel of the node `id` in terms of the user's operations.
fn refusal(plan: &Plan, id: NodeId, error: ilx_kernel::Error) -> Error {
    let (reason, frames) = match error {
        ilx_kernel::Error::Refused(finding) => (finding.reason, finding.frames),
        ilx_kernel::Error::Build { log, .. } => {
            (format!("the driver could not build the OpenCL C ({log})"), Vec::new())
        }
        other => return other.into(),
    };
    let (operation, at) = plan.locate(id, &frames);
    Error::Refused { operation, reason, at }
}

/// The kernels of one operation. An array of two has one for each [`Level`].
pub enum Pass {
    Store(Store),
    /// `bands` is for large arrays.
    Stencil {
        small: Store,
        bands: KernelId,
    },
    /// It has `across` if it keeps an axis, `products` if it is shaped like a matrix product, and
    /// `sample` unless its order is free.
    Fold {
        fold: [KernelId; 2],
        share: i64,
        across: Option<Across>,
        products: Vec<(Tile, KernelId)>,
        sample: Option<KernelId>,
    },
    Scan {
        fold: [KernelId; 2],
        scan: [KernelId; 2],
        share: i64,
        sample: Option<KernelId>,
    },
    Compact(KernelId),
    Order {
        number: KernelId,
        merge: KernelId,
    },
    /// A `permute` without collisions.
    Scatter {
        defaults: Store,
        scatter: KernelId,
    },
    /// It has no `unpack` if an element is a `word` already.
    Atomic {
        word: Kind,
        pack: KernelId,
        scatter: KernelId,
        tally: Option<KernelId>,
        unpack: Option<KernelId>,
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

struct Kernels<'p> {
    builder: Builder<'p>,
    plan: &'p Plan,
    device: &'p DeviceInfo,
    group: u32,
    all: Vec<Kernel>,
}

impl Kernels<'_> {
    fn pass(&mut self, id: NodeId) -> Pass {
        let node = &self.plan.graph.nodes[id];
        let is_free = self.plan.operators(id).is_some();
        match node.op {
            Op::Fold(_) => {
                // Where order matters an item reads adjacent elements, which is fast only for a few.
                let share = if is_free { 64 } else { 8 };
                let across = (node.rank > 0).then(|| self.across(id));
                let is_blocked = across.as_ref().is_some_and(|it| {
                    it.tile != [1, 1] && self.all[it.kernel].conduct == Conduct::Straight
                });
                Pass::Fold {
                    fold: self.levels(id, "fold", share, reduce::fold),
                    share,
                    across,
                    products: if is_blocked { self.products(id) } else { Vec::new() },
                    sample: (!is_free).then(|| self.sample(id)),
                }
            }
            Op::Scan(..) => {
                let share = scan_share(node.kind.size(), self.group);
                Pass::Scan {
                    fold: self.levels(id, "fold", share, reduce::fold),
                    scan: self.levels(id, "scan", share, reduce::scan),
                    share,
                    sample: (!is_free).then(|| self.sample(id)),
                }
            }
            Op::Compact { .. } => {
                let group = self.group;
                Pass::Compact(self.define(id, "compact", |it| compact::compact(it, group)))
            }
            Op::Order => Pass::Order {
                number: self.define(id, "number", permute::number),
                merge: self.define(id, "merge", permute::merge),
            },
            Op::Permute { combine: None, .. } => Pass::Scatter {
                defaults: self.store(id),
                scatter: self.define(id, "scatter", permute::scatter),
            },
            Op::Permute { .. } => match node.kind.bits() {
                _ if node.kind.id() == kind::<i32>().id() => self.atomic::<i32>(id),
                _ if node.kind.id() == kind::<i64>().id() && self.device.has_atomics_64() => {
                    self.atomic::<i64>(id)
                }
                Some(..=32) => self.atomic::<u32>(id),
                Some(33..=64) if self.device.has_atomics_64() => self.atomic::<u64>(id),
                _ => Pass::Sort {
                    route: self.define(id, "route", permute::route),
                    merge: self.define(id, "merge", permute::merge),
                    deliver: self.define(id, "deliver", permute::deliver),
                },
            },
            _ => self.elementwise(id),
        }
    }

    fn elementwise(&mut self, id: NodeId) -> Pass {
        if let Some((operand, share)) = segments::find(self.plan, id, self.group) {
            let layout = self.layout(share);
            let kernel = self.define(id, "segments", |it| segments::store(it, operand, layout));
            return Pass::Store(Store { kernel, share: 1 });
        }
        let store = self.store(id);
        if self.all[store.kernel].conduct == Conduct::Loops || !stencil::suits(self.plan, id) {
            return Pass::Store(store);
        }
        Pass::Stencil { small: store, bands: self.define(id, "stencil", stencil::store) }
    }

    fn layout(&self, share: i64) -> Layout {
        Layout { group: self.group, share, unrolls: self.device.kind() != DeviceKind::Cpu }
    }

    fn products(&mut self, id: NodeId) -> Vec<(Tile, KernelId)> {
        let tiles = product::tiles(self.plan, id, self.group, self.device.kind()).into_iter();
        tiles.map(|tile| (tile, self.define(id, "product", |it| product::fold(it, tile)))).collect()
    }

    fn levels(
        &mut self,
        id: NodeId,
        role: &str,
        share: i64,
        body: fn(&Fusion, Level, Layout),
    ) -> [KernelId; 2] {
        let layout = self.layout(share);
        [Level::Source, Level::Tiles]
            .map(|level| self.define(id, role, |it| body(it, level, layout)))
    }

    fn across(&mut self, id: NodeId) -> Across {
        let mut tile = [1, 1];
        let kernel = self.define(id, "across", |fusion| tile = across::fold(fusion));
        let is_preferred = self.plan.folds_across(id) || tile != [1, 1];
        Across { kernel, tile, is_preferred, is_free: self.plan.operators(id).is_some() }
    }

    fn sample(&mut self, id: NodeId) -> KernelId {
        self.define(id, "sample", |fusion| Folds::new(fusion).sampler()(global_id(0)))
    }

    fn atomic<W: Word>(&mut self, id: NodeId) -> Pass {
        let word = kind::<W>();
        let is_packed = self.plan.graph.nodes[id].kind.id() != word.id();
        Pass::Atomic {
            word,
            pack: self.define(id, "pack", permute::pack::<W>),
            scatter: self.define(id, "scatter", permute::scatter_words::<W>),
            tally: self
                .plan
                .operators(id)
                .map(|_| self.define(id, "tally", permute::tally_words::<W>)),
            unpack: is_packed.then(|| self.define(id, "unpack", permute::unpack::<W>)),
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
                let element = |offset: &Exp<i64>| array.element(offset.min(len - 1));
                let elements: Vec<_> = offsets.iter().map(element).collect();
                for (offset, element) in offsets.into_iter().zip(elements) {
                    when(offset.lt(len), || fusion.kind.store(out, offset, element));
                }
            });
        });
        Store { kernel, share }
    }

    fn define(&mut self, id: NodeId, role: &str, body: impl FnOnce(&Fusion)) -> KernelId {
        self.all.push(self.builder.kernel(id, role, body));
        self.all.len() - 1
    }
}
