//! What the host's side needs to know of a type to take its values apart and to make them.

use ilx::{Name, Space};
use serde::{Deserialize, Serialize};

use super::{Type, remote};
use crate::vm::object::Header;

/// Values that lie one after another in slots: fields, parameters, or a single value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// Each value's type and number of slots.
    pub parts: Box<[(Type, usize)]>,
    /// Which slots are references.
    pub is_ref: Box<[bool]>,
    /// The name of each value, if they are fields.
    pub names: Box<[Name]>,
}

impl Record {
    /// How many slots it takes.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.is_ref.len()
    }
}

/// What a function takes and gives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Convention {
    pub params: Record,
    pub result: Record,
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    /// One value of the type.
    pub whole: Record,
    pub kind: Kind,
    /// The header of a host object, if a value of the type can be one.
    pub host_object: Option<Header>,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    /// `unit` or a scalar.
    Plain,
    Str(Header),
    Array(Header, Record),
    /// Its fields, and the header of its object if it is boxed.
    Struct(Record, Option<Header>),
    /// `null` is what the first slot of the null union holds, if there is such a value.
    Union {
        cases: Box<[Case]>,
        null: Option<u64>,
    },
    /// With the header of the shape that all its values extend, unless it is `object`.
    Object(Option<Header>),
    Pointer,
    Weak,
    /// `lent` is the header of a buffer whose memory is the host's.
    Buffer {
        #[serde(with = "remote::space")]
        space: Space,
        element: Type,
        lent: Header,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub name: Name,
    pub fields: Record,
    pub form: CaseForm,
}

#[derive(Serialize, Deserialize)]
pub enum CaseForm {
    /// After a tag, in these slots of the union.
    Flat(Box<[u32]>),
    Object(Header),
    /// The offset of a constant object, or 0 for null.
    Constant(u32),
    /// In a union of two slots, a reference and 64 bits. With neither a marker nor the number of a
    /// case, it is the null union: null, and all bits set.
    Packed(Payload),
}

/// Where a case of a packed union keeps its fields.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Payload {
    /// The reference is the constant object at the offset `marker`. The bits hold at most one scalar,
    /// of this many `bytes`. Unless it fills them, it is extended with zeros and then inverted.
    Bits { marker: u32, bytes: u32 },
    /// The reference is its one slot, and the bits are the number of the case.
    Reference,
    /// The reference is an object with its slots, and the bits are the number of the case.
    Boxed(Header),
}

/// The objects of one shape, as a host that holds one by an object type sees them.
#[derive(Serialize, Deserialize)]
pub struct Class {
    pub kind: ClassKind,
    /// Their type; or for a box, the type inside.
    pub ty: Type,
    /// The class at the top of their hierarchy, which for a closure is its function type.
    pub top: Type,
    /// Their slots: the fields, a base's first, or the one value in a box.
    pub fields: Record,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClassKind {
    Box,
    Closure,
    Plain,
}
