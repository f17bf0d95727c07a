//! What a few mutable places are known to hold at one point of one path.

use std::cell::OnceCell;

use crate::analysis::Loops;
use crate::budgets::simplify::PLACES;
use crate::ssa::*;
use crate::world::{Global, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Objects of two families share no slot.
    Slot {
        family: Shape,
        object: Value,
        slot: u32,
    },
    Element {
        shape: Shape,
        array: Value,
        index: Value,
        slot: u32,
    },
    Global(Global),
    /// The array or string of which this string is a slice, as long as that is unchanged.
    Source(Value),
    /// The length of a buffer that may be on loan.
    LentLength(Value),
}

#[derive(Clone, Default)]
pub struct Memory(Vec<(Place, Value)>);

impl Memory {
    pub fn get(&self, place: Place) -> Option<Value> {
        self.0.iter().find(|entry| entry.0 == place).map(|entry| entry.1)
    }

    pub fn remember(&mut self, place: Place, value: Value) {
        if self.0.len() == PLACES {
            self.0.remove(0);
        }
        self.0.push((place, value));
    }

    /// Records a store. `are_distinct` tells two objects that cannot be one.
    pub fn store(
        &mut self,
        place: Place,
        value: Value,
        are_distinct: impl Fn(Value, Value) -> bool,
    ) {
        self.0.retain(|&(other, _)| match (place, other) {
            (
                Place::Slot { family: f, object: a, slot: x },
                Place::Slot { family: g, object: b, slot: y },
            ) => (f, x) != (g, y) || are_distinct(a, b),
            (
                Place::Element { shape: a, slot: x, .. },
                Place::Element { shape: b, slot: y, .. },
            ) => (a, x) != (b, y),
            (Place::Element { .. }, Place::Source(_)) => false,
            _ => place != other,
        });
        self.remember(place, value);
    }

    /// Records a store to any elements of any array of `shape`.
    pub fn overwrite(&mut self, shape: Shape) {
        self.0.retain(|&(place, _)| match place {
            Place::Element { shape: other, .. } => other != shape,
            Place::Source(_) => false,
            Place::Slot { .. } | Place::Global(_) | Place::LentLength(_) => true,
        });
    }

    /// Forgets all that the loop at `header` might change. Globals outlast an innermost loop without
    /// calls, so that an array that is tested before it is known to be the one inside it.
    pub fn enter_loop(&mut self, func: &Function, header: Block, loops: &OnceCell<Loops>) {
        self.0.retain(|(place, _)| matches!(place, Place::Global(_)));
        if self.0.is_empty() {
            return;
        }
        let loops = loops.get_or_init(|| Loops::new(&Cfg::new(func)));
        let keeps_globals = |&block: &Block| {
            let BlockData { insts, exit, .. } = &func.blocks[block];
            let stores = |&inst: &Value| matches!(func.values[inst].op, Op::StoreGlobal(_));
            !matches!(exit, Exit::Call(_)) && !insts.iter().any(stores)
        };
        let this = loops.innermost(header).map(|this| &loops.all[this]);
        if !this.is_some_and(|it| {
            it.header == header && it.is_innermost && it.blocks.iter().all(keeps_globals)
        }) {
            self.0.clear();
        }
    }

    /// What all of several paths agree on.
    pub fn common(paths: impl Iterator<Item = Memory>) -> Memory {
        let intersect = |mut a: Memory, b: Memory| {
            a.0.retain(|entry| b.0.contains(entry));
            a
        };
        paths.reduce(intersect).unwrap_or_default()
    }
}
