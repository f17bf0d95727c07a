//! Refined shapes: classes specialised on the closures that they capture.
//!
//! `Bind [m, k]` made from a `Get` and a `Next` has the shape `Bind{Get, Next}`, whose methods are
//! compiled knowing what `m` and `k` are. A shape is thus a whole tree of closures in one id, and
//! to specialise a function on its arguments' shapes is to specialise it on those trees.

use smallvec::SmallVec;

use super::{Catalog, ShapeInfo, ShapeKey};
use crate::budgets::specialise::SHAPE_WEIGHT;
use crate::ssa::{Const, Ty};
use crate::world::{Contents, Shape, ShapeData, ShapeKind};

impl Catalog {
    /// The shape that `shape` refines, or else itself.
    pub fn unrefined(&self, shape: Shape) -> Shape {
        match self.info(shape).key {
            ShapeKey::Refined(base, _) => base,
            _ => shape,
        }
    }

    /// The shape of the value in one slot, if `shape` fixes it.
    pub fn known_slot(&self, shape: Shape, slot: u32) -> Option<Shape> {
        let known = &self.world.shapes[shape].known;
        known.iter().find(|&&(index, _)| index == slot).map(|&(_, shape)| shape)
    }

    /// Whether an object of this class may be given a refined shape instead.
    pub fn can_refine(&self, shape: Shape) -> bool {
        let ShapeData { kind, slots, mutable, .. } = &self.world.shapes[shape];
        matches!(kind, ShapeKind::Class | ShapeKind::Struct)
            && (*kind == ShapeKind::Struct || self.info(shape).has_code)
            && slots.iter().zip(mutable).any(|(&ty, &is_mutable)| ty == Ty::Ref && !is_mutable)
    }

    /// The shape for a new object of `shape`, given what is known of each of its slots.
    pub fn refine(&mut self, shape: Shape, slots: impl Iterator<Item = Option<Shape>>) -> Shape {
        if !self.can_refine(shape) {
            return shape;
        }
        let mut weight = 1;
        let mut known = SmallVec::new();
        for (inner, slot) in slots.zip(0..) {
            let Some(inner) = inner.or_else(|| self.known_slot(shape, slot)) else { continue };
            if !self.info(inner).has_code || self.world.shapes[shape].mutable[slot as usize] {
                continue;
            }
            let fits = |&inner: &Shape| weight + self.info(inner).weight <= SHAPE_WEIGHT;
            if let Some(inner) = [inner, self.unrefined(inner)].into_iter().find(fits) {
                weight += self.info(inner).weight;
                known.push((slot, inner));
            }
        }
        let base = self.unrefined(shape);
        if known.is_empty() { base } else { self.shape(ShapeKey::Refined(base, known)) }
    }

    /// The only object of `shape`, if they would all be alike. The simplifier never gives such a
    /// shape to another, so putting the constant for a value of that shape changes no `ceq`.
    pub fn sole_object(&mut self, shape: Shape) -> Option<Const> {
        let data = &self.world.shapes[shape];
        let is_sequence = matches!(data.kind, ShapeKind::Array | ShapeKind::Str);
        if data.known.len() != data.slots.len() || is_sequence || data.has_identity {
            return None;
        }
        let slots = data.known.clone().into_iter().map(|(_, inner)| self.sole_object(inner));
        let slots = slots.collect::<Option<_>>()?;
        Some(self.object(shape, Contents::Slots(slots)))
    }

    /// Whether `part` occurs in the tree below `whole`.
    pub fn encloses(&self, whole: Shape, part: Shape) -> bool {
        let mut inner = self.world.shapes[whole].known.iter();
        inner.any(|&(_, inner)| inner == part || self.encloses(inner, part))
    }

    /// What is true of a value that has one of two shapes.
    pub fn join(&self, a: Option<Shape>, b: Option<Shape>) -> Option<Shape> {
        let (a, b) = (a?, b?);
        let base = self.unrefined(a);
        if a == b { Some(a) } else { (base == self.unrefined(b)).then_some(base) }
    }

    pub(super) fn describe_refined(
        &self,
        key: &ShapeKey,
        base: Shape,
        known: &[(u32, Shape)],
    ) -> (ShapeData, ShapeInfo) {
        let (data, info) = (self.world.shapes[base].clone(), self.info(base).clone());
        let inner = known.iter().map(|&(_, inner)| inner);
        let names: Vec<&str> = inner.clone().map(|inner| &*self.world.shapes[inner].name).collect();
        let name = format!("{}{{{}}}", data.name, names.join(", ")).into();
        let weight = 1 + inner.map(|inner| self.info(inner).weight).sum::<u32>();
        (
            ShapeData {
                name,
                base: Some(base),
                depth: data.depth + 1,
                known: known.into(),
                ..data
            },
            ShapeInfo { key: key.clone(), has_code: true, weight, ..info },
        )
    }
}
