//! The one layout of buffer elements, which hosts, devices and both engines share. It is C's, and
//! `docs/il.md` spells it out.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{DeclKind, Field, Module, Scalar, Type, TypeKind, Types, limits};

/// The size and alignment of a flat type, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    size: usize,
    align: usize,
}

impl Extent {
    /// That of a scalar of this many bytes.
    pub const fn scalar(size: usize) -> Extent {
        Extent { size, align: size }
    }

    /// That of a struct with these fields.
    pub const fn of_struct(fields: &[Extent]) -> Extent {
        let mut whole = Extent { size: 0, align: 1 };
        let mut next = 0;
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
        let mut payload = Extent { size: 0, align: 1 };
        let mut next = 0;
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
    pub const fn payload_offset(self) -> usize {
        self.align
    }

    /// The offset of a field of this extent after `end` bytes, which then include it.
    pub const fn place(self, end: &mut usize) -> usize {
        let offset = end.next_multiple_of(self.align);
        *end = offset + self.size;
        offset
    }
}

const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// How a value of one type lies in a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The distance between elements, in bytes. It may be zero.
    pub size: u32,
    /// The alignment, in bytes.
    pub align: u32,
    /// What is inside.
    pub kind: LayoutKind,
    depth: usize,
    parts: usize,
}

/// The contents of a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LayoutKind {
    /// Nothing.
    Unit,
    /// A `bool` or a number.
    Scalar(Scalar),
    /// A struct's fields.
    Struct(Vec<Part>),
    /// The fields of each case. The tag is a `u32` at offset 0.
    Union(Vec<Vec<Part>>),
}

/// A field of a struct or of a union's case.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// Its distance from the start of the struct or union, in bytes.
    pub offset: u32,
    /// Its type.
    pub ty: Type,
    /// Its own layout.
    pub layout: Arc<Layout>,
}

/// Finds and remembers the layouts of one module's types.
#[derive(Clone, Debug, Default)]
pub struct Layouts {
    known: FxHashMap<Type, Option<Arc<Layout>>>,
}

impl Layouts {
    /// The layout of `ty`, or `None` if it is not flat. A type variable counts as `unit`.
    ///
    /// `types` is the table of `module`, which must be verified, or an extension of it.
    pub fn of(&mut self, module: &Module, types: &mut Types, ty: Type) -> Option<Arc<Layout>> {
        let layout = self.nested(module, types, ty, 0);
        // A part can fail merely for lying too deep, so only the failure of a whole is kept.
        self.known.entry(ty).or_insert(layout).clone()
    }

    fn nested(
        &mut self,
        module: &Module,
        types: &mut Types,
        ty: Type,
        depth: usize,
    ) -> Option<Arc<Layout>> {
        if let Some(known) = self.known.get(&ty) {
            return known.clone();
        }
        let layout = match types[ty].clone() {
            TypeKind::Unit | TypeKind::Var(_) | TypeKind::Bound(_) => Layout::leaf(0),
            TypeKind::Scalar(scalar) => {
                Layout { kind: LayoutKind::Scalar(scalar), ..Layout::leaf(scalar.size()) }
            }
            TypeKind::Named(id, args) if depth < limits::FLAT_DEPTH && !module[id].has_identity => {
                let mut whole = Layout::leaf(0);
                let mut record = |fields: &[Field]| {
                    let mut end = 0;
                    let parts = fields.iter().map(|field| {
                        let ty = types.substitute(field.ty, &args);
                        let layout = self.nested(module, types, ty, depth + 1)?;
                        whole.include(&layout)?;
                        Some(Part { offset: layout.extent().place(&mut end) as u32, ty, layout })
                    });
                    parts.collect::<Option<Vec<Part>>>()
                };
                let extent_of = |parts: &Vec<Part>| {
                    Extent::of_struct(&Vec::from_iter(parts.iter().map(|it| it.layout.extent())))
                };
                let (extent, kind) = match &module[id].kind {
                    DeclKind::Struct => {
                        let parts = record(&module[id].fields)?;
                        (extent_of(&parts), LayoutKind::Struct(parts))
                    }
                    DeclKind::Union(cases) => {
                        let cases = cases.iter().map(|case| record(&case.fields));
                        let mut cases = cases.collect::<Option<Vec<_>>>()?;
                        let extent = Extent::of_union(&Vec::from_iter(cases.iter().map(extent_of)));
                        for part in cases.iter_mut().flatten() {
                            part.offset += extent.payload_offset() as u32;
                        }
                        (extent, LayoutKind::Union(cases))
                    }
                    _ => return None,
                };
                Layout { size: extent.size as u32, align: extent.align as u32, kind, ..whole }
            }
            _ => return None,
        };
        let layout = Arc::new(layout);
        self.known.insert(ty, Some(layout.clone()));
        Some(layout)
    }
}

impl Layout {
    fn leaf(size: u32) -> Layout {
        Layout { size, align: size.max(1), kind: LayoutKind::Unit, depth: 0, parts: 1 }
    }

    fn extent(&self) -> Extent {
        Extent { size: self.size as usize, align: self.align as usize }
    }

    /// Counts `part` as one of its own, unless that breaks a limit.
    fn include(&mut self, part: &Layout) -> Option<()> {
        self.depth = self.depth.max(part.depth + 1);
        self.parts += part.parts;
        (self.depth < limits::FLAT_DEPTH && self.parts <= limits::FLAT_PARTS).then_some(())
    }
}
