//! Flat types apart from any module, so that Rust types can be compared with a kernel's.

use std::fmt;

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

/// The size and alignment of a flat type, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    size: usize,
    align: usize,
}

impl Extent {
    /// That of a scalar of this many bytes.
    pub(crate) const fn scalar(size: usize) -> Extent {
        Extent { size, align: size }
    }

    /// That of a struct with these fields.
    pub const fn of_struct(fields: &[Extent]) -> Extent {
        let (mut whole, mut next) = (Extent { size: 0, align: 1 }, 0);
        while next < fields.len() {
            let field = fields[next];
            field.place(&mut whole.size);
            whole.align = larger(whole.align, field.align);
            next += 1;
        }
        Extent { size: whole.size.next_multiple_of(whole.align), ..whole }
    }

    /// That of a union whose cases have these payloads.
    pub const fn of_union(cases: &[Extent]) -> Extent {
        let (mut payload, mut next) = (Extent { size: 0, align: 1 }, 0);
        while next < cases.len() {
            payload.size = larger(payload.size, cases[next].size);
            payload.align = larger(payload.align, cases[next].align);
            next += 1;
        }
        Extent::of_struct(&[Extent::scalar(4), payload])
    }

    /// The distance from one element of a buffer to the next.
    pub const fn size(self) -> usize {
        self.size
    }

    /// What the offset of such a value is a multiple of.
    pub const fn align(self) -> usize {
        self.align
    }

    /// Where the payload of a union of this extent starts: at the first aligned place after the
    /// tag.
    pub(crate) const fn payload_offset(self) -> usize {
        self.align
    }

    /// The offset of a field of this extent after `end` bytes, which then include it.
    pub(crate) const fn place(self, end: &mut usize) -> usize {
        let offset = end.next_multiple_of(self.align);
        *end = offset + self.size;
        offset
    }
}

const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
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
