//! Flat types apart from any module, so that Rust types can be compared with a kernel's.

use std::fmt;

use ilx::flat::Extent;
use ilx::{Name, Scalar};

/// A type that a buffer can hold, laid out as [`ilx::flat`] says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// `unit`, which takes no space.
    Unit,
    /// `bool` or a number.
    Scalar(Scalar),
    /// Fields one after another, as in `#[repr(C)]`.
    Struct(Record),
    /// A name and its cases: a `u32` tag, then overlapping payloads, as in `#[repr(C, u32)]`.
    Union(Name, Vec<Record>),
}

/// A struct, or one case of a union.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Record {
    /// Its name.
    pub name: Name,
    /// The name and type of each field.
    pub fields: Vec<(Name, Layout)>,
}

impl Record {
    /// A record from its parts.
    pub fn new<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, Layout)>) -> Record {
        let fields = fields.into_iter().map(|(name, layout)| (name.into(), layout)).collect();
        Record { name: name.into(), fields }
    }

    pub(crate) fn extent(&self) -> Extent {
        Extent::of_struct(&self.fields.iter().map(|(_, field)| field.extent()).collect::<Vec<_>>())
    }

    /// Each field with its offset, when the record starts at `start`.
    pub(crate) fn placed(&self, start: usize) -> impl Iterator<Item = (&Name, &Layout, usize)> {
        let mut end = start;
        self.fields.iter().map(move |(name, field)| (name, field, field.extent().place(&mut end)))
    }

    fn fits(&self, other: &Record) -> bool {
        self.fields.len() == other.fields.len()
            && self.fields.iter().zip(&other.fields).all(|((_, a), (_, b))| a.fits(b))
    }
}

impl Layout {
    /// Its size and alignment.
    pub fn extent(&self) -> Extent {
        match self {
            Layout::Unit => Extent::of_struct(&[]),
            Layout::Scalar(scalar) => Extent::scalar(scalar.size() as usize),
            Layout::Struct(record) => record.extent(),
            Layout::Union(_, cases) => {
                Extent::of_union(&cases.iter().map(Record::extent).collect::<Vec<_>>())
            }
        }
    }

    /// Whether the two are the same but for names.
    pub(crate) fn fits(&self, other: &Layout) -> bool {
        match (self, other) {
            (Layout::Struct(a), Layout::Struct(b)) => a.fits(b),
            (Layout::Union(_, a), Layout::Union(_, b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.fits(b))
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.fields.iter().map(|(name, field)| format!("{name}: {field}"));
        write!(f, "{}[{}]", self.name, fields.collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Layout::Unit => f.write_str("unit"),
            Layout::Scalar(scalar) => f.write_str(scalar.name()),
            Layout::Struct(record) => record.fmt(f),
            Layout::Union(name, cases) => {
                let cases: Vec<_> = cases.iter().map(Record::to_string).collect();
                write!(f, "{name} {{ {} }}", cases.join(", "))
            }
        }
    }
}
