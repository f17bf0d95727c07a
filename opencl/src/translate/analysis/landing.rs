//! Where a work-item goes when it traps.
//!
//! It cannot simply return while the rest of its group may be heading for a barrier, and it cannot
//! go on, as it has no values to go on with. So it raises a flag in local memory and jumps to its
//! *landing*: the first place ahead that the whole group must pass together. There the group takes
//! a barrier, tests the flag, and returns as one. Futhark checks bounds this way (Henriksen,
//! "Bounds Checking on GPU").
//!
//! A landing is a barrier, a branch that decides whether a barrier is reached (which the launcher
//! promises is uniform), or an edge to the top of a loop with barriers. Going along the chain of
//! post-dominators to the first of those skips no barrier.

use cranelift_entity::{EntityRef, SecondaryMap};
use ilx::Space;
use ilx_lower::ssa::{Block, Call, Cfg, Exit, Function, Op, Then, Value};

use crate::translate::Kernel;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Landing {
    /// An instruction that is a barrier already.
    Barrier(Value),
    /// Just before the exit of this block.
    Branch(Block),
    /// Just before the loop with this header.
    BeforeLoop(Block),
    /// The end of each round of that loop. At its start, the jumps would be back edges of their
    /// own, which NVIDIA's compiler takes for another loop; the group then deadlocks.
    EachRound(Block),
}

/// Whether `op` waits for the group. Local memory is zeroed by the group together: once at the
/// start of the kernel, unless it is made in a loop.
pub fn is_barrier(op: Op, in_loop: bool) -> bool {
    op == Op::Barrier || in_loop && matches!(op, Op::NewBuffer { space: Space::Local, .. })
}

/// The blocks from which an item can still return or reach a barrier.
pub fn survivors(
    func: &Function,
    cfg: &Cfg,
    is_barrier: impl Fn(Block, Op) -> bool,
) -> SecondaryMap<Block, bool> {
    let is_goal = |&block: &Block| {
        let data = &func.blocks[block];
        matches!(data.exit, Exit::Return(_) | Exit::Call(Call { then: Then::Return, .. }))
            || data.insts.iter().any(|&inst| is_barrier(block, func.values[inst].op))
    };
    let mut survives = SecondaryMap::new();
    let mut pending: Vec<Block> = cfg.order.iter().copied().filter(is_goal).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut survives[block], true) {
            pending.extend(cfg.predecessors(block));
        }
    }
    survives
}

#[derive(Default)]
pub struct Landings {
    /// For a trap after the last barrier of a block. None if the item can just return.
    at_exit: SecondaryMap<Block, Option<Landing>>,
    barriers: SecondaryMap<Block, Vec<Value>>,
}

impl Landings {
    pub fn new(Kernel { func, cfg, loops, .. }: &Kernel) -> Landings {
        let mut landings = Landings::default();
        let waits = |block, op| is_barrier(op, loops.innermost(block).is_some());
        let mut heads_barriers = SecondaryMap::<Block, bool>::new();
        for &block in &cfg.order {
            for &inst in
                func.blocks[block].insts.iter().filter(|&&i| waits(block, func.values[i].op))
            {
                landings.barriers[block].push(inst);
                loops
                    .around(block)
                    .for_each(|outer| heads_barriers[loops.all[outer].header] = true);
            }
        }
        if !landings.has_barriers() {
            return landings;
        }
        let survives = survivors(func, cfg, waits);
        let tree = PostDominators::new(func, cfg, &survives);
        let deciders = tree.deciders(func, &survives);
        let mut is_uniform = SecondaryMap::<Block, bool>::new();
        let with_barriers = cfg.order.iter().filter(|&&block| !landings.barriers[block].is_empty());
        let mut pending: Vec<Block> = with_barriers.flat_map(|&b| &deciders[b]).copied().collect();
        while let Some(branch) = pending.pop() {
            if !std::mem::replace(&mut is_uniform[branch], true) {
                pending.extend(&deciders[branch]);
            }
        }

        for &block in &tree.order {
            landings.at_exit[block] = match tree.parent[block] {
                _ if is_uniform[block] => Some(Landing::Branch(block)),
                None => None,
                Some(next) if heads_barriers[next] && !cfg.dominates(next, block) => {
                    Some(Landing::BeforeLoop(next))
                }
                Some(next)
                    if heads_barriers[next] && deciders[next].iter().all(|&d| is_uniform[d]) =>
                {
                    Some(Landing::EachRound(next))
                }
                Some(next) => landings.after(next, 0),
            };
        }
        // Code that must trap lands where the block that led to it would. If that ended in a
        // uniform branch, the whole group is here.
        for &block in cfg.order.iter().filter(|&&block| !survives[block]) {
            let from = cfg.predecessors(block).next().filter(|&from| !is_uniform[from]);
            landings.at_exit[block] = from.and_then(|from| landings.at_exit[from]);
        }
        landings
    }

    pub fn has_barriers(&self) -> bool {
        self.barriers.values().any(|barriers| !barriers.is_empty())
    }

    /// The landing for a trap in `block`, after this many of its barriers.
    pub fn after(&self, block: Block, barriers: usize) -> Option<Landing> {
        self.barriers[block].get(barriers).copied().map(Landing::Barrier).or(self.at_exit[block])
    }
}

/// The post-dominator tree of the surviving blocks, by Cooper, Harvey and Kennedy's iteration.
struct PostDominators {
    /// Each block comes after its parent.
    order: Vec<Block>,
    /// None for a child of the exit.
    parent: SecondaryMap<Block, Option<Block>>,
}

impl PostDominators {
    fn new(func: &Function, cfg: &Cfg, survives: &SecondaryMap<Block, bool>) -> PostDominators {
        let onward = |block: Block| func.blocks[block].exit.successors().filter(|&b| survives[b]);
        // A loop that is never left counts as leaving from its last block.
        let latest_first = || cfg.order.iter().rev().copied().filter(|&block| survives[block]);
        let ends = latest_first().filter(|&block| onward(block).next().is_none());
        let (mut order, mut is_end) = (Vec::new(), SecondaryMap::<Block, bool>::new());
        let mut seen = vec![false; func.blocks.len()];
        for end in ends.chain(latest_first()) {
            is_end[end] |= !seen[end.index()];
            let mut stack = vec![(end, false)];
            while let Some((block, is_finished)) = stack.pop() {
                if is_finished {
                    order.push(block);
                } else if !std::mem::replace(&mut seen[block.index()], true) {
                    stack.push((block, true));
                    stack.extend(cfg.predecessors(block).map(|from| (from, false)));
                }
            }
        }
        order.reverse();

        // By rank in `order`, from 1; the exit is 0.
        let mut rank = SecondaryMap::<Block, usize>::new();
        order.iter().zip(1..).for_each(|(&block, place)| rank[block] = place);
        let mut parents: Vec<Option<usize>> = vec![None; order.len() + 1];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &order {
                let known = onward(block).map(|b| rank[b]).filter(|&next| parents[next].is_some());
                let parent = known.chain(is_end[block].then_some(0)).reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = parents[*later].expect("an ancestor has a parent");
                    }
                    a
                });
                changed |= std::mem::replace(&mut parents[rank[block]], parent) != parent;
            }
        }
        let mut parent = SecondaryMap::new();
        for &block in &order {
            parent[block] = parents[rank[block]].and_then(|p| p.checked_sub(1)).map(|p| order[p]);
        }
        PostDominators { order, parent }
    }

    /// For each block, the branches that it is directly control dependent on.
    fn deciders(
        &self,
        func: &Function,
        survives: &SecondaryMap<Block, bool>,
    ) -> SecondaryMap<Block, Vec<Block>> {
        let mut deciders = SecondaryMap::<Block, Vec<Block>>::new();
        for &branch in &self.order {
            let sides = || func.blocks[branch].exit.successors().filter(|&side| survives[side]);
            if sides().min() == sides().max() {
                continue;
            }
            for side in sides() {
                let chain = std::iter::successors(Some(side), |&block| self.parent[block]);
                for block in chain.take_while(|&block| Some(block) != self.parent[branch]) {
                    deciders[block].push(branch);
                }
            }
        }
        deciders
    }
}
