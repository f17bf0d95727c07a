//! The natural loops of a function.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::ssa::{Block, Cfg};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// The blocks that are in no inner loop, in reverse postorder, so the header first.
    pub blocks: Vec<Block>,
    pub is_innermost: bool,
}

pub struct Loops {
    /// Each loop comes before the one around it.
    pub all: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Loops {
        let mut loops = Loops { all: PrimaryMap::new(), innermost: SecondaryMap::new() };
        for &header in cfg.order.iter().rev().filter(|&&block| cfg.is_loop_header(block)) {
            let data = LoopData { header, parent: None, blocks: Vec::new(), is_innermost: true };
            let this = loops.all.push(data);
            loops.innermost[header] = Some(this);
            let mut pending: Vec<Block> =
                cfg.predecessors(header).filter(|&from| cfg.goes_back(from, header)).collect();
            while let Some(block) = pending.pop() {
                match loops.around(block).last() {
                    None => {
                        loops.innermost[block] = Some(this);
                        pending.extend(cfg.predecessors(block));
                    }
                    Some(inner) if inner != this => {
                        loops.all[inner].parent = Some(this);
                        loops.all[this].is_innermost = false;
                        pending.extend(cfg.predecessors(loops.all[inner].header));
                    }
                    Some(_) => {}
                }
            }
        }
        for &block in &cfg.order {
            if let Some(innermost) = loops.innermost[block] {
                loops.all[innermost].blocks.push(block);
            }
        }
        loops
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The loops that hold `block`, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.innermost[block], |&inner| self.all[inner].parent)
    }

    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.around(block).take_while(|&inner| inner <= outer).any(|inner| inner == outer)
    }
}
