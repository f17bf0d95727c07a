//! Objects, boxes, casts, arrays and strings.

use ilx::{CompareOp, FieldRef, Space, Type, TypeKind};

use super::Builder;
use crate::catalog::ShapeKey;
use crate::ssa::*;
use crate::world::Shape;

impl Builder<'_> {
    /// A new object, or the constant one if it would have neither slots nor identity.
    pub(super) fn allocate(&mut self, shape: Shape, slots: &[Value]) -> Value {
        if slots.is_empty() && !self.catalog.world.shapes[shape].has_identity {
            return self.func.constant(self.catalog.singleton(shape));
        }
        self.op(Op::New(shape), slots, Ty::Ref)
    }

    /// The shape of `class`, after checking that `object` is not null.
    pub(super) fn checked_shape(&mut self, class: Type, object: Value) -> Shape {
        self.check_not_null(object);
        self.catalog.shape(ShapeKey::Of(class))
    }

    pub(super) fn load_field(&mut self, shape: Shape, object: Value, field: u32) -> Values {
        let load = |slot: u32| {
            let data = &self.catalog.world.shapes[shape];
            let op = Op::Load { shape, slot, is_mutable: data.mutable[slot as usize] };
            self.func.append(self.block, op, &[object], data.slots[slot as usize], self.position)
        };
        self.catalog.field_slots(shape, field).map(load).collect()
    }

    pub(super) fn store_field(
        &mut self,
        shape: Shape,
        object: Value,
        field: u32,
        values: &[Value],
    ) {
        for (slot, &value) in self.catalog.field_slots(shape, field).zip(values) {
            self.op(Op::Store(shape, slot), &[object, value], Ty::Void);
        }
    }

    pub(super) fn address_of_field(&mut self, shape: Shape, object: Value, field: u32) -> Values {
        let offset = match self.catalog.field_slots(shape, field).next() {
            Some(slot) => self.op(Op::SlotOffset(shape, slot), &[], Ty::I64),
            None => self.func.literal(0i64),
        };
        [object, offset][..].into()
    }

    fn is_object_type(&self, ty: Type) -> bool {
        self.catalog.module.is_object_type(&self.catalog.types, ty)
    }

    pub(super) fn boxed(&mut self, ty: Type, value: &[Value]) -> Value {
        if self.is_object_type(ty) {
            return value[0];
        }
        let shape = self.catalog.shape(ShapeKey::Box(ty));
        self.allocate(shape, value)
    }

    pub(super) fn unboxed(&mut self, ty: Type, object: Value) -> Values {
        if self.is_object_type(ty) {
            let passes = self.test_unless_null(object, true, |this| this.holds(ty, object));
            self.trap_if(passes, false, Trap::InvalidCast);
            return [object][..].into();
        }
        self.check_not_null(object);
        let passes = self.holds(ty, object);
        self.trap_if(passes, false, Trap::InvalidCast);
        let shape = self.catalog.shape(ShapeKey::Box(ty));
        self.load_field(shape, object, 0)
    }

    pub(super) fn is_instance(&mut self, ty: Type, object: Value) -> Value {
        self.test_unless_null(object, false, |this| this.holds(ty, object))
    }

    /// Whether `object`, which is not null, is a `ty` or a box of one.
    fn holds(&mut self, ty: Type, object: Value) -> Value {
        if ty == Type::OBJECT {
            return self.func.literal(true);
        }
        let key = if self.is_object_type(ty) { ShapeKey::Of(ty) } else { ShapeKey::Box(ty) };
        let shape = self.catalog.shape(key);
        let is_exact = self.catalog.info(shape).is_final && !self.catalog.can_refine(shape);
        self.op(
            if is_exact { Op::HasShape(shape) } else { Op::Extends(shape) },
            &[object],
            Ty::BOOL,
        )
    }

    /// `args` are the length and the slots of the element.
    pub(super) fn new_array(&mut self, element: Type, args: &[Value]) -> Value {
        let zero = self.func.literal(0i64);
        let is_negative = self.op(Op::Compare(CompareOp::Lt), &[args[0], zero], Ty::BOOL);
        self.trap_if(is_negative, true, Trap::IndexOutOfRange);
        let ty = self.catalog.types.array(element);
        let shape = self.catalog.shape(ShapeKey::Of(ty));
        self.op(Op::NewArray(shape), args, Ty::Ref)
    }

    /// The length of an array, a buffer or a string, whose type is `ty`.
    pub(super) fn length(&mut self, ty: Type, sequence: Value) -> Value {
        let takes_room = match self.catalog.types[ty] {
            TypeKind::Buffer(Space::Global | Space::Constant, _) if self.catalog.keeps_frames => {
                return self.op(Op::LentLength, &[sequence], Ty::I64);
            }
            TypeKind::Array(element) | TypeKind::Buffer(_, element) => {
                !self.catalog.slots(element).is_empty()
            }
            _ => true,
        };
        self.op(Op::Length { takes_room }, &[sequence], Ty::I64)
    }

    pub(super) fn check_index(&mut self, ty: Type, sequence: Value, index: Value) {
        let length = self.length(ty, sequence);
        let is_inside = self.op(Op::Below, &[index, length], Ty::BOOL);
        self.trap_if(is_inside, false, Trap::IndexOutOfRange);
    }

    pub(super) fn load_element(&mut self, ty: Type, sequence: Value, index: Value) -> Values {
        if let TypeKind::Buffer(..) = self.catalog.types[ty] {
            return self.load_from_buffer(ty, sequence, index);
        }
        self.check_index(ty, sequence, index);
        let shape = self.catalog.shape(ShapeKey::Of(ty));
        let slots = self.catalog.world.shapes[shape].slots.clone().into_iter().zip(0..);
        let op = |slot| Op::LoadElement { shape, slot, is_mutable: ty != Type::STR };
        slots.map(|(ty, slot)| self.op(op(slot), &[sequence, index], ty)).collect()
    }

    /// Stores an element or, in a buffer, the field of it that `path` leads to.
    pub(super) fn store_element(
        &mut self,
        ty: Type,
        sequence: Value,
        index: Value,
        path: &[FieldRef],
        values: &[Value],
    ) {
        if let TypeKind::Buffer(..) = self.catalog.types[ty] {
            return self.store_in_buffer(ty, sequence, index, path, values);
        }
        self.check_index(ty, sequence, index);
        let shape = self.catalog.shape(ShapeKey::Of(ty));
        for (&value, slot) in values.iter().zip(0..) {
            self.op(Op::StoreElement(shape, slot), &[sequence, index, value], Ty::Void);
        }
    }

    pub(super) fn address_of_element(&mut self, ty: Type, array: Value, index: Value) -> Values {
        self.check_index(ty, array, index);
        let shape = self.catalog.shape(ShapeKey::Of(ty));
        [array, self.op(Op::ElementOffset(shape), &[index], Ty::I64)][..].into()
    }
}
