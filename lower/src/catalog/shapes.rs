//! The shapes of objects.

use ilx::{DeclKind, Name, Type, TypeKind};
use smallvec::SmallVec;

use super::{Catalog, Instance};
use crate::ssa::Tys;
use crate::world::{Shape, ShapeData, ShapeKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ShapeKey {
    /// The values of a class, a boxed struct, an array, `str`, a buffer or an `fnptr` type.
    Of(Type),
    Case(Type, u32),
    /// The constant object that stands for a case of a packed union.
    Marker(Type, u32),
    Box(Type),
    /// The home of a variable whose address is taken.
    Cell(Type),
    /// One function as a value of an `fnptr` type.
    Function(Type, Instance),
    /// A shape with some of its slots' shapes known.
    Refined(Shape, SmallVec<[(u32, Shape); 2]>),
}

/// What the optimiser knows of a shape, beyond what a back end needs.
#[derive(Clone)]
pub struct ShapeInfo {
    pub key: ShapeKey,
    /// The first slot of each field, and then the number of slots.
    pub field_starts: SmallVec<[u32; 4]>,
    /// Whether knowing that a value has this shape resolves calls.
    pub has_code: bool,
    /// Whether no class extends it.
    pub is_final: bool,
    /// How many shapes its refinements mention, itself included.
    pub weight: u32,
    /// The nearest of its ancestors, itself included, that selectors may belong to.
    pub(super) selector_owner: Option<Shape>,
    /// The highest of its bases that has any slot.
    pub(super) slot_owner: Option<Shape>,
}

impl Catalog {
    pub fn info(&self, shape: Shape) -> &ShapeInfo {
        &self.shape_info[shape]
    }

    /// The slots of one field.
    pub fn field_slots(&self, shape: Shape, field: u32) -> std::ops::Range<u32> {
        let starts = &self.shape_info[shape].field_starts;
        starts[field as usize]..starts[field as usize + 1]
    }

    /// Whether `shape` is `base` or extends it.
    pub fn extends(&self, shape: Shape, base: Shape) -> bool {
        let depth = self.world.shapes[base].depth;
        self.ancestors(shape).find(|&above| self.world.shapes[above].depth <= depth) == Some(base)
    }

    /// `shape`, and then each shape that it extends.
    fn ancestors(&self, shape: Shape) -> impl Iterator<Item = Shape> + '_ {
        std::iter::successors(Some(shape), |&shape| self.world.shapes[shape].base)
    }

    /// The ancestors of `shape` that selectors may belong to, in a step for each.
    pub fn selector_owners(&self, shape: Shape) -> impl Iterator<Item = Shape> + '_ {
        std::iter::successors(self.info(shape).selector_owner, |&owner| {
            self.info(self.world.shapes[owner].base?).selector_owner
        })
    }

    /// The highest of `shape` and its bases that has any slot, or else `shape`. Shapes that share a
    /// slot have one family.
    pub fn family(&self, shape: Shape) -> Shape {
        self.info(shape).slot_owner.unwrap_or(shape)
    }

    pub fn shape(&mut self, key: ShapeKey) -> Shape {
        if let Some(&shape) = self.shapes.get(&key) {
            return shape;
        }
        let (data, mut info) = crate::deep(|| self.describe(&key));
        info.selector_owner = match self.introduces_selectors(&key) {
            true => Some(self.world.shapes.next_key()),
            false => data.base.and_then(|base| self.info(base).selector_owner),
        };
        let base = data.base.filter(|&base| !self.world.shapes[base].slots.is_empty());
        info.slot_owner = base.map(|base| self.family(base));
        self.shape_info.push(info);
        let shape = self.world.shapes.push(data);
        self.shapes.insert(key, shape);
        shape
    }

    fn introduces_selectors(&self, key: &ShapeKey) -> bool {
        let &ShapeKey::Of(ty) = key else { return false };
        match self.types[ty] {
            TypeKind::Named(id, _) => self.virtual_methods(id).next().is_some(),
            ref kind => matches!(kind, TypeKind::FnPtr(..)),
        }
    }

    fn describe(&mut self, key: &ShapeKey) -> (ShapeData, ShapeInfo) {
        let module = self.module.clone();
        let mut new = |name: &str, ty, kind, fields: &[(Type, bool)]| {
            self.with_fields(key, name.into(), ty, kind, fields)
        };
        match *key {
            ShapeKey::Box(ty) => new("box", ty, ShapeKind::Box, &[(ty, false)]),
            ShapeKey::Cell(ty) => new("cell", ty, ShapeKind::Class, &[(ty, true)]),
            ShapeKey::Refined(base, ref known) => self.describe_refined(key, base, known),
            ShapeKey::Function(ty, ref instance) => {
                let (mut data, info) = new(&module[instance.id].name, ty, ShapeKind::Function, &[]);
                data.base = Some(self.shape(ShapeKey::Of(ty)));
                (
                    ShapeData { depth: 1, method_count: 1, ..data },
                    ShapeInfo { has_code: true, ..info },
                )
            }
            ShapeKey::Marker(union, tag) => {
                let name = self.cases(union)[tag as usize].name.clone();
                let (data, info) = self.with_fields(key, name, union, ShapeKind::Case, &[]);
                (ShapeData { tag, ..data }, info)
            }
            ShapeKey::Case(union, tag) => {
                let (id, _) = self.types.as_named(union).expect("a union is a declared type");
                let DeclKind::Union(cases) = &module[id].kind else { unreachable!("it has cases") };
                let fields = module.case_fields(&mut self.types, union, tag);
                let case = &cases[tag as usize];
                let mutable = case.fields.iter().map(|field| field.mutable);
                let fields: Vec<_> = fields.into_iter().zip(mutable).collect();
                let (data, info) =
                    self.with_fields(key, case.name.clone(), union, ShapeKind::Case, &fields);
                let has_identity = module[id].has_identity && !fields.is_empty();
                (ShapeData { tag, has_identity, ..data }, info)
            }
            ShapeKey::Of(ty) => self.describe_type(key, ty),
        }
    }

    fn describe_type(&mut self, key: &ShapeKey, ty: Type) -> (ShapeData, ShapeInfo) {
        let module = self.module.clone();
        let (name, kind, element) = match self.types[ty] {
            TypeKind::Str => ("str", ShapeKind::Str, Some((Type::U8, false))),
            TypeKind::Array(element) => ("array", ShapeKind::Array, Some((element, true))),
            TypeKind::Buffer(..) => ("buffer", ShapeKind::Array, None),
            TypeKind::FnPtr(..) => ("fnptr", ShapeKind::Function, None),
            TypeKind::Continuation(..) => {
                ("cont", ShapeKind::Continuation, Some((Type::I64, true)))
            }
            TypeKind::Weak(held, value) => {
                // The collector's descriptor of an ephemeron lists no references.
                let fields: &[_] = match module.can_have_identity(&self.types, held) {
                    true => &[(Type::I64, false); 3],
                    false => &[(held, false), (value, false)],
                };
                return self.with_fields(key, "weak".into(), ty, ShapeKind::Struct, fields);
            }
            TypeKind::Named(id, _) => {
                let fields = module.fields(&mut self.types, ty).into_iter();
                let fields: Vec<_> = fields.map(|(field, ty)| (ty, field.mutable)).collect();
                let is_struct = matches!(module[id].kind, DeclKind::Struct);
                let kind = if is_struct { ShapeKind::Struct } else { ShapeKind::Class };
                let name = module[id].name.clone();
                let (mut data, mut info) = self.with_fields(key, name, ty, kind, &fields);
                if let Some(base) = module.base_type(&mut self.types, ty) {
                    let base = self.shape(ShapeKey::Of(base));
                    data.base = Some(base);
                    data.depth = self.world.shapes[base].depth + 1;
                    data.method_count = self.world.shapes[base].method_count;
                    info.has_code = self.info(base).has_code;
                }
                data.has_identity |= module.has_identity(id);
                data.method_count += self.entries_introduced(id);
                info.has_code |= self.virtual_methods(id).next().is_some();
                info.is_final = !self.extended[id.index()];
                return (data, info);
            }
            _ => unreachable!("only a type of references has a shape"),
        };
        self.with_fields(key, name.into(), ty, kind, element.as_slice())
    }

    /// A shape without a base or methods, from the type and mutability of each field.
    fn with_fields(
        &mut self,
        key: &ShapeKey,
        name: Name,
        ty: Type,
        kind: ShapeKind,
        fields: &[(Type, bool)],
    ) -> (ShapeData, ShapeInfo) {
        let (mut slots, mut mutable, mut field_starts) =
            (Tys::new(), SmallVec::new(), SmallVec::new());
        for &(ty, is_mutable) in fields {
            field_starts.push(slots.len() as u32);
            slots.extend(self.slots(ty));
            mutable.resize(slots.len(), is_mutable);
        }
        field_starts.push(slots.len() as u32);
        let has_identity = fields.iter().any(|&(_, is_mutable)| is_mutable);
        let data = ShapeData {
            name,
            ty,
            kind,
            slots,
            mutable,
            has_identity,
            base: None,
            depth: 0,
            tag: 0,
            method_count: 0,
            known: SmallVec::new(),
        };
        let key = key.clone();
        (
            data,
            ShapeInfo {
                key,
                field_starts,
                has_code: false,
                is_final: true,
                weight: 1,
                selector_owner: None,
                slot_owner: None,
            },
        )
    }
}
