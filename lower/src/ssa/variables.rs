//! Turns reads and writes of mutable variables into SSA values.
//!
//! The builder uses this for locals, and passes use it for fields and to repair SSA after copying
//! code. Parameters go on iterated dominance frontiers (Cytron et al., 1991), but only where a read
//! reaches one, so the cost follows the reads and writes and not how long a variable lives.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Var(u32);
entity_impl!(Var);

struct VarData {
    ty: Ty,
    name: Option<Name>,
    written_in: Vec<Block>,
    /// Reads that no write precedes in their block, each with the value that stands in for it.
    reads: Vec<(Block, Value)>,
}

/// Record each block's accesses in order, then call [`Variables::finish`]. A variable that was
/// never written reads as zero.
#[derive(Default)]
pub struct Variables {
    vars: PrimaryMap<Var, VarData>,
    last_write: FxHashMap<(Var, Block), Value>,
    first_read: FxHashMap<(Var, Block), Value>,
}

impl Variables {
    pub fn declare(&mut self, ty: Ty) -> Var {
        self.vars.push(VarData { ty, name: None, written_in: Vec::new(), reads: Vec::new() })
    }

    /// Names the block parameters that `var` will need.
    pub fn name(&mut self, var: Var, name: &Name) {
        self.vars[var].name = Some(name.clone());
    }

    pub fn write(&mut self, block: Block, var: Var, value: Value) {
        if self.last_write.insert((var, block), value).is_none() {
            self.vars[var].written_in.push(block);
        }
    }

    pub fn read(&mut self, func: &mut Function, block: Block, var: Var) -> Value {
        let written = self.last_write.get(&(var, block)).copied();
        written.unwrap_or_else(|| self.read_at_start(func, block, var))
    }

    /// The value that `var` has as `block` begins.
    pub fn read_at_start(&mut self, func: &mut Function, block: Block, var: Var) -> Value {
        *self.first_read.entry((var, block)).or_insert_with(|| {
            let stand_in = func.add_value(Op::Param, &[], self.vars[var].ty, Position::default());
            self.vars[var].reads.push((block, stand_in));
            stand_in
        })
    }

    /// Replaces every read, and every use of one of `aliases`.
    pub fn finish(self, func: &mut Function, mut aliases: Aliases) {
        let cfg = Cfg::new(func);
        let frontiers = dominance_frontiers(&cfg);
        for (var, data) in self.vars.iter().filter(|(_, data)| !data.reads.is_empty()) {
            let written_in = data.written_in.iter().filter(|&&block| cfg.is_reachable(block));
            let writes = written_in.map(|&block| (block, self.last_write[&(var, block)]));
            let mut reaching = Reaching::new(&cfg, &frontiers, data.ty, writes);
            for &(block, stand_in) in data.reads.iter().filter(|read| cfg.is_reachable(read.0)) {
                aliases.set(stand_in, reaching.at_start(func, block));
            }
            while let Some(merge) = reaching.unfilled.pop() {
                if let (Some(name), Some(param)) = (&data.name, reaching.sites[&merge].param) {
                    func.names[param] = Some(name.clone());
                }
                for &edge in cfg.edges_in(merge) {
                    let arg = reaching.at_end(func, edge.from);
                    func.target_mut(edge).args.push(arg);
                }
            }
        }
        func.replace_uses(&mut aliases);
    }
}

fn dominance_frontiers(cfg: &Cfg) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
    let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
    for &merge in cfg.order.iter().filter(|&&block| cfg.edges_in(block).len() > 1) {
        for source in cfg.predecessors(merge) {
            for block in std::iter::successors(Some(source), |&block| cfg.idom(block)) {
                if Some(block) == cfg.idom(merge) || frontiers[block].last() == Some(&merge) {
                    break;
                }
                frontiers[block].push(merge);
            }
        }
    }
    frontiers
}

/// A block that changes a variable: by writing it, by merging different values of it, or both.
#[derive(Default)]
struct Site {
    write: Option<Value>,
    merges: bool,
    param: Option<Value>,
}

/// Finds the definition of one variable that reaches a block.
struct Reaching<'a> {
    cfg: &'a Cfg,
    ty: Ty,
    sites: FxHashMap<Block, Site>,
    /// From each preorder number of the dominator tree up to the next, the nearest site above.
    nearest: Vec<(u32, Option<Block>)>,
    /// Blocks whose new parameter has no arguments yet.
    unfilled: Vec<Block>,
}

impl<'a> Reaching<'a> {
    fn new(
        cfg: &'a Cfg,
        frontiers: &SecondaryMap<Block, SmallVec<[Block; 2]>>,
        ty: Ty,
        writes: impl Iterator<Item = (Block, Value)>,
    ) -> Self {
        let mut sites = FxHashMap::<Block, Site>::default();
        let mut blocks = Vec::new();
        for (block, value) in writes {
            sites.entry(block).or_default().write = Some(value);
            blocks.push(block);
        }
        let mut visited = 0;
        while let Some(&block) = blocks.get(visited) {
            visited += 1;
            for &merge in &frontiers[block] {
                let site = sites.entry(merge).or_insert_with(|| {
                    blocks.push(merge);
                    Site::default()
                });
                site.merges = true;
            }
        }

        blocks.sort_unstable_by_key(|&block| cfg.subtree(block).start);
        let mut nearest = vec![(0, None)];
        let mut open: Vec<Block> = Vec::new();
        for next in blocks.into_iter().map(Some).chain([None]) {
            let start = next.map_or(u32::MAX, |block| cfg.subtree(block).start);
            while let Some(closed) = open.pop_if(|block| cfg.subtree(*block).end <= start) {
                nearest.push((cfg.subtree(closed).end, open.last().copied()));
            }
            open.extend(next);
            nearest.push((start, next));
        }
        Reaching { cfg, ty, sites, nearest, unfilled: Vec::new() }
    }

    fn at_start(&mut self, func: &mut Function, block: Block) -> Value {
        match (self.sites.get_mut(&block), self.cfg.idom(block)) {
            (Some(Site { merges: true, param, .. }), _) => *param.get_or_insert_with(|| {
                self.unfilled.push(block);
                func.add_param(block, self.ty)
            }),
            (_, Some(idom)) => self.at_end(func, idom),
            (_, None) => func.constant(Const::zero(self.ty)),
        }
    }

    fn at_end(&mut self, func: &mut Function, block: Block) -> Value {
        let number = self.cfg.subtree(block).start;
        match self.nearest[self.nearest.partition_point(|&(from, _)| from <= number) - 1].1 {
            Some(site) => self.sites[&site].write.unwrap_or_else(|| self.at_start(func, site)),
            None => func.constant(Const::zero(self.ty)),
        }
    }
}
