//! Replacing many values at once.

use cranelift_entity::SecondaryMap;

use super::{Function, Value};

/// Values that stand for others.
#[derive(Default)]
pub struct Aliases(SecondaryMap<Value, Option<Value>>);

impl Aliases {
    pub fn set(&mut self, value: Value, other: Value) {
        self.0[value] = Some(other);
    }

    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(&Some(next)) = self.0.get(value) {
            // Halving the path keeps long chains cheap.
            if let Some(further) = self.0[next] {
                self.0[value] = Some(further);
            }
            value = next;
        }
        value
    }
}

impl Function {
    /// Replaces the uses of each value that has an alias, following chains of them.
    pub fn replace_uses(&mut self, aliases: &mut Aliases) {
        for block in self.blocks.keys() {
            self.map_block_uses(block, |value| aliases.resolve(value));
        }
    }
}
