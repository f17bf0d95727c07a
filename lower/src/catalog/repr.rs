//! Decides the slots that hold each type.

use std::sync::Arc;

use ilx::{Case, DeclKind, Type, TypeId, TypeKind};
use smallvec::smallvec;

use super::{Catalog, ShapeKey, packing};
use crate::ssa::{Ty, Tys};
use crate::world::{BoxedCase, FlatCase, Form, Repr};

/// The part of a [`Repr`] that needs no shapes, which need it in turn.
#[derive(Clone)]
pub(super) struct Slots {
    tys: Tys,
    strategy: Strategy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    Inline,
    Packed,
    Boxed,
}

impl Catalog {
    pub fn slots(&mut self, ty: Type) -> Tys {
        self.decide(ty).tys
    }

    pub fn slots_of_all(&mut self, tys: &[Type]) -> Tys {
        tys.iter().flat_map(|&ty| self.slots(ty)).collect()
    }

    pub fn repr(&mut self, ty: Type) -> Arc<Repr> {
        if let Some(repr) = self.reprs.get(&ty) {
            return repr.clone();
        }
        let Slots { tys: slots, strategy } = self.decide(ty);
        let module = self.module.clone();
        let form = match self.types[ty] {
            TypeKind::Unit | TypeKind::Scalar(_) | TypeKind::Address(_) => Form::Plain,
            TypeKind::Object | TypeKind::Buffer(..) => Form::Reference(None),
            TypeKind::Named(id, _) if matches!(module[id].kind, DeclKind::Struct) => Form::Struct {
                fields: self.field_types(ty).into(),
                boxed: (strategy == Strategy::Boxed).then(|| self.shape(ShapeKey::Of(ty))),
            },
            TypeKind::Named(id, _) if matches!(module[id].kind, DeclKind::Union(_)) => {
                match strategy {
                    Strategy::Inline => Form::FlatUnion { cases: self.share_slots(ty).1 },
                    Strategy::Packed => self.packed_union(ty),
                    Strategy::Boxed => self.boxed_union(ty),
                }
            }
            _ => Form::Reference(Some(self.shape(ShapeKey::Of(ty)))),
        };
        let can_be_null = match &form {
            Form::FlatUnion { cases } => cases.iter().all(|case| !case.fields.is_empty()),
            Form::PackedUnion { cases } => cases.iter().all(|case| !case.fields.is_empty()),
            Form::BoxedUnion { zero, .. } => zero.is_none(),
            Form::Plain | Form::Reference(_) | Form::Struct { .. } => false,
        };
        let repr = Arc::new(Repr { slots, form, can_be_null });
        self.reprs.insert(ty, repr.clone());
        repr
    }

    /// The types of the fields of a struct or class, a base's first.
    pub fn field_types(&mut self, ty: Type) -> Vec<Type> {
        self.module.fields(&mut self.types, ty).into_iter().map(|(_, ty)| ty).collect()
    }

    fn decide(&mut self, ty: Type) -> Slots {
        let inline = |tys| Slots { tys, strategy: Strategy::Inline };
        let boxed = Slots { tys: smallvec![Ty::Ref], strategy: Strategy::Boxed };
        let id = match self.types[ty] {
            TypeKind::Unit => return inline(Tys::new()),
            TypeKind::Scalar(scalar) => return inline(smallvec![Ty::Scalar(scalar)]),
            TypeKind::Address(_) => return inline(smallvec![Ty::Ref, Ty::I64]),
            TypeKind::Named(id, _) => id,
            _ => return inline(boxed.tys),
        };
        if let Some(slots) = self.slots.get(&ty) {
            return slots.clone();
        }
        let tys = crate::deep(|| match self.module[id].kind {
            _ if self.always_boxed[id.index()] => None,
            DeclKind::Struct => {
                let fields = self.field_types(ty);
                Some(self.slots_of_all(&fields))
            }
            DeclKind::Union(_) => Some(self.share_slots(ty).0),
            _ => Some(boxed.tys.clone()),
        });
        let mut slots = tys.filter(|tys| tys.len() <= self.slot_limit).map_or(boxed, inline);
        if self.is_better_packed(id, ty, slots.strategy) {
            slots = Slots { tys: smallvec![Ty::Ref, Ty::I64], strategy: Strategy::Packed };
        }
        self.slots.insert(ty, slots.clone());
        slots
    }

    /// Whether `ty`, which `id` declares, is a union to pack in place of its `usual` strategy.
    fn is_better_packed(&mut self, id: TypeId, ty: Type, usual: Strategy) -> bool {
        let decl = &self.module[id];
        if !self.packs_unions || decl.has_identity || !matches!(decl.kind, DeclKind::Union(_)) {
            return false;
        }
        if usual == Strategy::Boxed {
            return packing::packs_boxed_union(&self.case_types(ty));
        }
        let (slots, cases) = self.share_slots(ty);
        packing::packs_flat_union(&slots, &cases)
    }

    pub(super) fn cases(&self, union: Type) -> &[Case] {
        match self.types.as_named(union).map(|(id, _)| &self.module[id].kind) {
            Some(DeclKind::Union(cases)) => cases,
            _ => unreachable!("only a union has cases"),
        }
    }

    pub(super) fn case_types(&mut self, union: Type) -> Vec<Box<[Type]>> {
        let count = self.cases(union).len() as u32;
        (0..count)
            .map(|case| self.module.case_fields(&mut self.types, union, case).into())
            .collect()
    }

    /// Lays the cases of a union over each other. Only slots of one type are shared, so a
    /// reference never meets a scalar.
    fn share_slots(&mut self, union: Type) -> (Tys, Box<[FlatCase]>) {
        let mut shared: Tys = smallvec![Ty::TAG];
        let cases = self.case_types(union).into_iter().map(|fields| {
            let mut is_taken = vec![false; shared.len()];
            let mut place = |ty| {
                let free = (1..is_taken.len()).find(|&slot| !is_taken[slot] && shared[slot] == ty);
                free.inspect(|&slot| is_taken[slot] = true).unwrap_or_else(|| {
                    shared.push(ty);
                    shared.len() - 1
                }) as u32
            };
            FlatCase {
                slots: self.slots_of_all(&fields).into_iter().map(&mut place).collect(),
                fields,
            }
        });
        let cases = cases.collect();
        (shared, cases)
    }

    fn boxed_union(&mut self, union: Type) -> Form {
        let cases = self.case_types(union);
        let zero = cases.iter().position(|fields| fields.is_empty()).map(|case| case as u32);
        let cases = cases.into_iter().zip(0..);
        let shape =
            |(fields, case)| BoxedCase { fields, shape: self.shape(ShapeKey::Case(union, case)) };
        Form::BoxedUnion { cases: cases.map(shape).collect(), zero }
    }
}
