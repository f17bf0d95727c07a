//! What one run of the compiler adds to a program.

use serde::{Deserialize, Serialize};

use super::{Deferred, HostTables, Positions, Request, SiteTable};

/// The place of some code in its program's region. It is negative: code is below the origin.
pub type CodeOffset = i32;

/// A unit may call the code, and use the data, of those before it. Any of its parts may be empty.
#[derive(Serialize, Deserialize)]
pub struct Unit {
    /// What it was compiled for.
    pub request: Request,
    /// Its code lies from here up to the start of the previous unit's, unless it was added to a fork.
    pub code_start: CodeOffset,
    pub data: Data,
    /// What to start each static with, by its index, in order.
    pub statics: Vec<(u32, Static)>,
    /// Whether it calls a function that is compiled on first use.
    pub has_lazy_calls: bool,
    /// An ELF file that describes its code to a debugger, or nothing.
    #[serde(with = "serde_bytes")]
    pub debug_info: Vec<u8>,
    pub symbols: Deferred<Vec<Symbol>>,
    pub sites: Deferred<SiteTable>,
    pub positions: Deferred<Positions>,
    pub host_tables: Deferred<HostTables>,
}

/// Descriptors and constants, which all instances share.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Data {
    /// They follow those of the previous unit.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// More of them, for the offsets that a fork has freed.
    pub refills: Vec<(u32, Vec<u8>)>,
    /// What to write then, in order: into these bytes, or into an earlier unit's tables.
    pub patches: Vec<Patch>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Patch {
    /// The word `at` an offset gets the address of the code or data at another.
    Address { at: u32, target: i32 },
    /// The 32 bits `at` an offset get another offset.
    Offset { at: u32, target: u32 },
}

/// A word that each instance has for itself, as it starts.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Static {
    Bits(u64),
    /// The offset of a constant object, or 0 for null.
    Reference(u32),
    /// The address of some code.
    Code(CodeOffset),
}

/// A function or a thunk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Symbol {
    /// One line, such as `f12:name`.
    pub name: String,
    pub start: CodeOffset,
    pub size: u32,
}
