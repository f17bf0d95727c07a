//! What the runtime must know of each call in compiled code.

use std::ops::Range;

use ilx::host::TrapKind;
use serde::{Deserialize, Serialize};

use super::{CodeOffset, Position, remote};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SiteKind {
    Call,
    /// A thunk's call of the function that the host asked for.
    Entry,
    /// What a record of a continuation waits at. No unit has one.
    Prompt,
    /// A call of the collector, for this many bytes.
    Allocation(u32),
    Trap(#[serde(with = "remote::trap_kind")] TrapKind),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub kind: SiteKind,
    pub position: Position,
    /// The part of [`SiteTable::roots`] that lists the references live across the call.
    pub roots: Range<u32>,
    /// Likewise for the references that are roots at every site of the function.
    pub pinned: Range<u32>,
    /// How far the frame reaches beyond its return address, for arguments.
    pub argument_bytes: u32,
}

/// The sites of one unit.
#[derive(Default, Serialize, Deserialize)]
pub struct SiteTable {
    /// Ascending, and one for each of `sites`.
    pub return_addresses: Vec<CodeOffset>,
    pub sites: Vec<Site>,
    /// Offsets below the frame pointer.
    pub roots: Vec<u32>,
}
