//! The places in the source that a unit's calls stand for.

use ilx::host::Frame;
use ilx::{Location, Name};
use serde::{Deserialize, Serialize};

/// An index of [`Positions::entries`].
pub type Position = u32;

#[derive(Default, Serialize, Deserialize)]
pub struct Positions {
    pub entries: Vec<PositionData>,
    /// Of functions and files.
    pub names: Vec<Name>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum PositionData {
    /// In code that the user did not write.
    Nowhere,
    /// `function` and `file` are indices of [`Positions::names`]. Line 0 is an unknown place.
    Source { function: u32, file: u32, line: u32, column: u32 },
    /// `inner`, in a body that was inlined at `call`.
    Inlined { inner: Position, call: Position },
}

impl Positions {
    /// The frames that `position` stands for, innermost first.
    pub fn frames(&self, position: Position) -> impl Iterator<Item = Frame> {
        let name = |index: u32| self.names[index as usize].clone();
        let mut pending = vec![position];
        std::iter::from_fn(move || {
            loop {
                match self.entries[pending.pop()? as usize] {
                    PositionData::Nowhere => {}
                    PositionData::Source { function, file, line, column } => {
                        let location =
                            (line != 0).then(|| Location { file: name(file), line, column });
                        return Some(Frame::new(name(function), location));
                    }
                    PositionData::Inlined { inner, call } => pending.extend([call, inner]),
                }
            }
        })
    }
}
