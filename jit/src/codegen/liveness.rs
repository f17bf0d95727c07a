//! Finds where a function can collect, which references are live there, and a *home* in the frame
//! for each of those. References that are never live together share a home.
//!
//! Sets of live references would make a huge function quadratic. Where one passes [`MAX_LIVE`], the
//! excess is *pinned*: it lives in its home from its definition on, and is a root at every site.

use std::ops::Range;

use cranelift_entity::{SecondaryMap, SparseSet};
use ilx_lower::analysis::{Loop, Loops};
use ilx_lower::ssa::{Block, Callee, Cfg, Exit, Function, Then, Value};
use ilx_lower::world::World;
use smallvec::SmallVec;

use super::objects::inline_size;
use crate::layout::is_reference;

const MAX_LIVE: usize = 96;

/// The most that neighbouring allocations take with one test of the nursery.
const MAX_GROUP_BYTES: usize = 1 << 10;

type List = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Home {
    #[default]
    None,
    /// This word of the frame's references, while it is live.
    Shared(u32),
    Pinned(u32),
}

/// An instruction that may collect.
#[derive(Clone, Default)]
pub(super) struct Safepoint {
    /// If it is the first of a group of inline allocations, their total size.
    pub group_bytes: usize,
    /// A group collects before its first instruction reads its operands; any other, after.
    pub live: List,
}

#[derive(Default)]
pub(super) struct Liveness {
    pub homes: SecondaryMap<Value, Home>,
    /// The references with shared homes that are live into each block, less its parameters.
    pub live_in: SecondaryMap<Block, List>,
    pub safepoints: SecondaryMap<Value, Option<Box<Safepoint>>>,
    /// Those that are live across the call that ends a block.
    pub across_exit: SecondaryMap<Block, List>,
    /// Whether a loop, or one inside it, has a safepoint or a call.
    pub loop_collects: SecondaryMap<Loop, bool>,
    /// The pinned homes, which come first.
    pub pinned: Range<u32>,
    /// How many homes there are.
    pub words: u32,
}

impl Liveness {
    pub fn new(func: &Function, world: &World, cfg: &Cfg, loops: &Loops) -> Liveness {
        let mut this = Liveness::default();
        if !this.find_safepoints(func, world, cfg, loops) {
            return this;
        }
        // In a reducible graph, a pass over the forward edges misses only what is live into a
        // loop's header, which is live throughout the loop.
        let mut live = SparseSet::new();
        for &block in cfg.order.iter().rev() {
            this.scan(func, block, &mut live);
            this.live_in[block] = this.bounded(&mut live);
        }
        for (_, data) in loops.all.iter().rev() {
            for &block in &data.blocks {
                let source = match data.parent {
                    Some(parent) if block == data.header => loops.all[parent].header,
                    _ => data.header,
                };
                live.clear();
                this.live_in[block]
                    .iter()
                    .chain(&this.live_in[source])
                    .for_each(|&v| _ = live.insert(v));
                this.live_in[block] = this.bounded(&mut live);
            }
        }
        for &block in loops.all.values().flat_map(|data| &data.blocks) {
            this.scan(func, block, &mut live);
        }
        this.assign_homes(func, cfg);
        this
    }

    /// Says whether there are any.
    fn find_safepoints(
        &mut self,
        func: &Function,
        world: &World,
        cfg: &Cfg,
        loops: &Loops,
    ) -> bool {
        let mut any = false;
        for &block in &cfg.order {
            let data = &func.blocks[block];
            let mut collects = matches!(&data.exit, Exit::Call(call) if call.then != Then::Return);
            let mut group: Option<Value> = None;
            for &inst in &data.insts {
                let size = inline_size(func, world, inst);
                let open = group.and_then(|first| self.safepoints[first].as_mut());
                match (size, open, func.values[inst].op) {
                    (Some(size), Some(open), _) if open.group_bytes + size <= MAX_GROUP_BYTES => {
                        open.group_bytes += size;
                    }
                    (.., op) if op.may_collect() => {
                        let point = Safepoint { group_bytes: size.unwrap_or(0), live: List::new() };
                        self.safepoints[inst] = Some(Box::new(point));
                        group = size.map(|_| inst);
                        collects = true;
                    }
                    _ => {}
                }
            }
            any |= collects;
            if let Some(innermost) = loops.innermost(block) {
                self.loop_collects[innermost] |= collects;
            }
        }
        for (inner, data) in &loops.all {
            if let Some(parent) = data.parent {
                let collects = self.loop_collects[inner];
                self.loop_collects[parent] |= collects;
            }
        }
        any
    }

    /// Records what is live at the safepoints of `block`, and leaves in `live` what is live into it.
    fn scan(&mut self, func: &Function, block: Block, live: &mut SparseSet<Value>) {
        let data = &func.blocks[block];
        let use_all = |live: &mut SparseSet<Value>, values: &mut dyn Iterator<Item = Value>| {
            let references =
                values.filter(|&v| is_reference(func.ty(v)) && func.as_const(v).is_none());
            references.for_each(|value| _ = live.insert(value));
        };
        live.clear();
        data.exit.successors().flat_map(|to| &self.live_in[to]).for_each(|&v| _ = live.insert(v));
        if let Exit::Call(call) = &data.exit {
            if let Callee::Guarded(_) = call.callee {
                use_all(live, &mut Callee::split_guarded(&call.args).1.iter().copied());
            }
            self.across_exit[block] = self.bounded(live);
        }
        use_all(live, &mut data.exit.uses());
        for &inst in data.insts.iter().rev() {
            live.remove(inst);
            let args = &func.values[inst].args;
            if let Some(group_bytes) = self.safepoints[inst].as_ref().map(|point| point.group_bytes)
            {
                if group_bytes != 0 {
                    use_all(live, &mut args.iter().copied());
                }
                let point = Safepoint { group_bytes, live: self.bounded(live) };
                self.safepoints[inst] = Some(Box::new(point));
            }
            use_all(live, &mut args.iter().copied());
        }
        data.params.iter().for_each(|&param| _ = live.remove(param));
    }

    /// The references in `live` that are not pinned, after pinning any excess.
    fn bounded(&mut self, live: &mut SparseSet<Value>) -> List {
        let mut kept = List::new();
        for &value in live.values() {
            match self.homes[value] {
                Home::Pinned(_) => {}
                _ if kept.len() < MAX_LIVE => kept.push(value),
                _ => {
                    self.homes[value] = Home::Pinned(self.pinned.end);
                    self.pinned.end += 1;
                }
            }
        }
        if kept.len() < live.len() {
            live.clear();
            kept.iter().for_each(|&value| _ = live.insert(value));
        }
        kept
    }

    /// Definitions dominate uses, so giving each the lowest free home in that order is enough.
    fn assign_homes(&mut self, func: &Function, cfg: &Cfg) {
        let homes = &mut self.homes;
        let points = self.safepoints.values_mut().flatten().map(|point| &mut point.live);
        for list in points.chain(self.across_exit.values_mut()) {
            list.retain(|value| !matches!(homes[*value], Home::Pinned(_)));
            list.iter().for_each(|&value| homes[value] = Home::Shared(u32::MAX));
        }
        for list in self.live_in.values_mut() {
            list.retain(|value| matches!(homes[*value], Home::Shared(_)));
        }
        self.words = self.pinned.end;
        let mut free = FreeHomes { next: 0, taken: Vec::new() };
        for &block in &cfg.order {
            let data = &func.blocks[block];
            free.reset(self.pinned.end, &self.live_in[block], homes);
            for &value in data.params.iter().chain(&data.insts) {
                if let Some(Some(point)) = self.safepoints.get(value) {
                    free.reset(self.pinned.end, &point.live, homes);
                }
                if let Some(Home::Shared(_)) = homes.get(value) {
                    homes[value] = Home::Shared(free.take());
                    self.words = self.words.max(free.next);
                }
            }
        }
    }
}

struct FreeHomes {
    next: u32,
    /// Descending, and none below `next`.
    taken: Vec<u32>,
}

impl FreeHomes {
    /// Frees every home from `first` on but those of `live`.
    fn reset(&mut self, first: u32, live: &[Value], homes: &SecondaryMap<Value, Home>) {
        self.next = first;
        self.taken.clear();
        self.taken.extend(live.iter().filter_map(|&value| homes[value].word()));
        self.taken.sort_unstable_by(|a, b| b.cmp(a));
    }

    fn take(&mut self) -> u32 {
        while self.taken.pop_if(|word| *word == self.next).is_some() {
            self.next += 1;
        }
        self.next += 1;
        self.next - 1
    }
}

impl Home {
    pub fn word(self) -> Option<u32> {
        match self {
            Home::None => None,
            Home::Shared(word) | Home::Pinned(word) => Some(word),
        }
    }
}
