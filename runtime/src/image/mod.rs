//! What a compiler hands to the runtime: position-independent code, data and tables.
//!
//! A program is an [`Interface`] and a list of [`Unit`]s. The first has the entry points, and each
//! later one answers a [`Request`]. They are plain data that holds no address, so the runtime treats
//! a unit alike whether it comes from the compiler or from an [`Image`] on disk.

mod deferred;
mod file;
mod interface;
mod layout;
mod positions;
mod remote;
mod sites;
mod types;
mod unit;

pub use deferred::Deferred;
pub use file::{Image, Platform};
pub use interface::{
    Answer, Callable, Export, HostTables, Import, Interface, Request, Settings, Sort,
};
pub use layout::{Case, CaseForm, Class, ClassKind, Convention, Kind, Layout, Payload, Record};
pub use positions::{Position, PositionData, Positions};
pub use sites::{Site, SiteKind, SiteTable};
pub use types::{Type, TypeKind};
pub use unit::{CodeOffset, Data, Patch, Static, Symbol, Unit};
