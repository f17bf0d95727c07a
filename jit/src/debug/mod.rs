//! Debug information: for each unit, an ELF object file that describes its code to a debugger.
//!
//! The file holds no code and no absolute address. Its first section stands for the unit's code, and
//! everything else is relocated against that, so whoever loads the unit has one address to fill in.
//! The same bytes therefore serve a fresh compilation, a saved image and an executable.
//!
//! | module | writes |
//! |---|---|
//! | [`dwarf`] | the line table, and the functions with what was inlined into them |
//! | [`scopes`] | the tree of those functions, from the position of each instruction |
//! | [`calls`] | rows for the lines that hold nothing but an inlined call |
//! | [`frames`] | how to find each frame's caller |
//! | [`elf`] | the symbols, and the file around all of these |

mod calls;
mod dwarf;
mod elf;
mod frames;
mod scopes;

use std::ops::Range;

use gimli::write::{Address, Sections};
use ilx::Name;
use ilx_lower::world::{Position, World};

use crate::target::Processor;

/// A piece of a unit's machine code that is called.
pub(crate) struct Symbol<'a> {
    pub name: Name,
    /// Where it is, counting from the start of the unit's code.
    pub code: Range<u32>,
    pub kind: SymbolKind<'a>,
}

pub(crate) enum SymbolKind<'a> {
    /// A function, with the offsets in it at which the position changes, ascending.
    Function(&'a [(u32, Position)]),
    /// An adapter between the host and compiled code. It has a frame, but no source.
    Thunk,
}

/// The object file for a unit whose code is `symbols`, in ascending order.
pub(crate) fn object_file(processor: &Processor, world: &World, symbols: &[Symbol]) -> Vec<u8> {
    let mut sections = Sections::new(elf::Section::default());
    dwarf::write(world, symbols, &mut sections).expect("the entries are well formed");
    frames::write(&processor.frames, symbols, &mut sections).expect("the rules are well formed");
    elf::write(processor.elf, symbols, &sections)
}

/// The address of the code at `offset` in the unit.
fn address(offset: u32) -> Address {
    Address::Symbol { symbol: 0, addend: offset.into() }
}

/// A name as these formats can hold it: they end at a zero byte, and may not be empty.
fn c_string(name: &str) -> Vec<u8> {
    if name.is_empty() { b"_".into() } else { name.replace('\0', "\\0").into() }
}
