//! Chooses the unions that are [packed](Form::PackedUnion) into a reference and 64 bits.
//!
//! The values of a dynamic language are the usual example. As a flat union they would take a slot
//! for the tag and one for each type of scalar, in every variable, field and call. If they contain
//! themselves they would be boxed, and each number with them.

use ilx::Type;

use super::{Catalog, ShapeKey};
use crate::ssa::Ty;
use crate::world::{FlatCase, Form, PackedCase, Payload};

/// Whether to pack a union that would otherwise have these `slots` and `cases`.
///
/// It must save a slot and cost no allocation. Without a reference it has nothing to gain from the
/// slot for one. With two cases it is mostly a result on its way to a test, which a tag serves best.
pub fn packs_flat_union(slots: &[Ty], cases: &[FlatCase]) -> bool {
    let fit = cases.iter().all(|case| case.slots.len() <= 1);
    fit && cases.len() > 2 && slots.len() > 2 && slots.contains(&Ty::Ref)
}

/// Whether to pack a union that would otherwise be boxed, whose cases have these fields.
///
/// Packing spares its scalars their objects, and doubles the size of each field that holds it. Lone
/// scalars of two types mark a union of values, where that pays, apart from a list or a tree. This
/// asks for no type's slots, since the union may contain itself.
pub fn packs_boxed_union(cases: &[Box<[Type]>]) -> bool {
    let mut scalars = cases.iter().filter_map(|fields| match **fields {
        [field] => field.as_scalar(),
        _ => None,
    });
    scalars.next().is_some_and(|first| scalars.any(|other| other != first))
}

impl Catalog {
    pub(super) fn packed_union(&mut self, union: Type) -> Form {
        let cases = self.case_types(union).into_iter().zip(0..).map(|(fields, case)| {
            let slots = self.slots_of_all(&fields);
            let payload = match slots[..] {
                [] | [Ty::Scalar(_)] => Payload::Bits {
                    marker: self.shape(ShapeKey::Marker(union, case)),
                    scalar: slots.first().and_then(|slot| slot.as_scalar()),
                },
                [Ty::Ref] => Payload::Reference,
                _ => Payload::Boxed(self.shape(ShapeKey::Case(union, case))),
            };
            PackedCase { fields, payload }
        });
        Form::PackedUnion { cases: cases.collect() }
    }
}
