//! The one layout of buffer elements, which hosts, devices and both engines share. It is C's, and
//! `docs/il.md` spells it out.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{DeclKind, Field, Module, Scalar, Type, TypeKind, Types, limits};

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
                    let mut end = 0u32;
                    let parts = fields.iter().map(|field| {
                        let ty = types.substitute(field.ty, &args);
                        let layout = self.nested(module, types, ty, depth + 1)?;
                        let offset = end.next_multiple_of(layout.align);
                        end = offset + layout.size;
                        whole.include(&layout, end)?;
                        Some(Part { offset, ty, layout })
                    });
                    parts.collect::<Option<Vec<Part>>>()
                };
                match &module[id].kind {
                    DeclKind::Struct => {
                        whole.kind = LayoutKind::Struct(record(&module[id].fields)?)
                    }
                    DeclKind::Union(cases) => {
                        let cases = cases.iter().map(|case| record(&case.fields));
                        let mut cases = cases.collect::<Option<Vec<_>>>()?;
                        whole.align = whole.align.max(Scalar::U32.size());
                        cases.iter_mut().flatten().for_each(|part| part.offset += whole.align);
                        whole.size += whole.align;
                        whole.kind = LayoutKind::Union(cases);
                    }
                    _ => return None,
                }
                whole.size = whole.size.next_multiple_of(whole.align);
                whole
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

    /// Makes room for `part`, which ends at offset `end`, unless that breaks a limit.
    fn include(&mut self, part: &Layout, end: u32) -> Option<()> {
        self.size = self.size.max(end);
        self.align = self.align.max(part.align);
        self.depth = self.depth.max(part.depth + 1);
        self.parts += part.parts;
        (self.depth < limits::FLAT_DEPTH && self.parts <= limits::FLAT_PARTS).then_some(())
    }
}
