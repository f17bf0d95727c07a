//! Simplifies instructions on objects, arrays and globals.

use ilx::BinaryOp;

use super::Simplifier;
use super::memory::{Memory, Place};
use crate::catalog::GlobalFact;
use crate::pass::Pass;
use crate::ssa::*;
use crate::world::{Contents, Global, Shape, ShapeKind};

impl Simplifier<'_> {
    /// The value of any instruction but a check, adding as little code as it can.
    pub(super) fn inst(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        match (op, args) {
            (Op::New(shape), _) => self.new_object(shape, args),
            (Op::Load { shape, slot, is_mutable: false }, &[object]) => {
                self.load_immutable(shape, slot, object, ty)
            }
            (Op::Load { shape, slot, is_mutable: true }, &[object]) => {
                let family = self.context.catalog().family(shape);
                self.load(Place::Slot { family, object, slot }, op, args, ty)
            }
            (Op::Store(shape, slot), &[object, _]) => {
                let family = self.context.catalog().family(shape);
                self.store(Place::Slot { family, object, slot }, op, args)
            }
            (Op::LoadElement { shape, slot, is_mutable: true }, &[array, index]) => {
                self.load(Place::Element { shape, array, index, slot }, op, args, ty)
            }
            (Op::StoreElement(shape, slot), &[array, index, _]) => {
                self.store(Place::Element { shape, array, index, slot }, op, args)
            }
            (Op::CopyElements(shape) | Op::FillElements(shape), _) => {
                self.memory.overwrite(shape);
                self.emit(op, args, ty)
            }
            (Op::NewCopy { shape, .. }, &[source, _, _]) if self.is_string(shape) => {
                let string = self.emit(op, args, ty);
                self.memory.remember(Place::Source(string), source);
                string
            }
            // Reading the source may leave the copy unused.
            (Op::LoadElement { .. }, &[string, index])
                if let Some(source) = self.memory.get(Place::Source(string))
                    && let (Op::NewCopy { from, .. }, &[_, start, _]) = self.definition(string) =>
            {
                let index = self.fold(Op::Binary(BinaryOp::Add), &[index, start], Ty::I64);
                let is_mutable = !self.is_string(from);
                self.inst(
                    Op::LoadElement { shape: from, slot: 0, is_mutable },
                    &[source, index],
                    ty,
                )
            }
            (Op::LentLength, &[buffer]) => match self.definition(buffer) {
                (Op::ConstBuffer(_), _) => self.inst(Op::Length { takes_room: true }, args, ty),
                _ => self.load(Place::LentLength(buffer), op, args, ty),
            },
            (Op::LoadGlobal(global), _) => self.load_global(global, ty),
            (Op::StoreGlobal(global), &[value]) => self.store_global(global, value),
            (Op::LoadAt(skip) | Op::StoreAt(skip), &[object, offset, ref value @ ..]) => {
                let is_load = value.is_empty();
                let (op, index) = match self.definition(offset) {
                    (Op::SlotOffset(shape, slot), _) if is_load => {
                        (Op::Load { shape, slot: slot + skip, is_mutable: true }, None)
                    }
                    (Op::SlotOffset(shape, slot), _) => (Op::Store(shape, slot + skip), None),
                    (Op::ElementOffset(shape), &[i]) if is_load => {
                        (Op::LoadElement { shape, slot: skip, is_mutable: true }, Some(i))
                    }
                    (Op::ElementOffset(shape), &[i]) => (Op::StoreElement(shape, skip), Some(i)),
                    _ => {
                        self.memory = Memory::default();
                        return self.emit(op, args, ty);
                    }
                };
                self.inst(op, &[&[object], index.as_slice(), value].concat(), ty)
            }
            _ if op.effect() <= Effect::Guarded => {
                let args: Values = args.iter().map(|&arg| self.known(arg)).collect();
                self.inspect(op, &args).unwrap_or_else(|| self.fold(op, &args, ty))
            }
            _ => self.emit(op, args, ty),
        }
    }

    fn is_string(&self, shape: Shape) -> bool {
        self.context.catalog().world.shapes[shape].kind == ShapeKind::Str
    }

    fn new_object(&mut self, mut shape: Shape, slots: &[Value]) -> Value {
        for (slot, inner) in self.context.catalog().world.shapes[shape].known.clone() {
            self.learn_shape(slots[slot as usize], inner);
        }
        if self.context.may_refine() && self.context.catalog().can_refine(shape) {
            let known: Vec<_> = slots.iter().map(|&slot| self.shape_of(slot)).collect();
            shape = self.context.catalog_mut().refine(shape, known.into_iter());
        }
        if let Some(original) = self.reboxed(shape, slots) {
            return original;
        }
        let catalog = self.context.catalog_mut();
        if let Some(sole) = catalog.sole_object(shape) {
            return self.out.constant(sole);
        }
        if !catalog.world.shapes[shape].has_identity
            && let Some(slots) = slots.iter().map(|&slot| self.out.as_const(slot)).collect()
        {
            return self.out.constant(catalog.object(shape, Contents::Slots(slots)));
        }
        let object = self.out.append(self.block, Op::New(shape), slots, Ty::Ref, self.position);
        self.out.values[object].shape = Some(shape);
        for ((&value, slot), _) in
            slots.iter().zip(0..).zip(&catalog.world.shapes[shape].mutable).filter(|it| *it.1)
        {
            self.memory
                .remember(Place::Slot { family: catalog.family(shape), object, slot }, value);
        }
        object
    }

    /// The box of this shape that all of `slots` were read from, in order.
    fn reboxed(&self, shape: Shape, slots: &[Value]) -> Option<Value> {
        let data = &self.context.catalog().world.shapes[shape];
        let source = |(&value, slot)| match self.definition(value) {
            (op, &[object]) if op == (Op::Load { shape, slot, is_mutable: false }) => Some(object),
            _ => None,
        };
        let mut sources = slots.iter().zip(0..).map(source);
        let is_shared = data.kind == ShapeKind::Box && !data.has_identity;
        sources.next()?.filter(|&first| is_shared && sources.all(|own| own == Some(first)))
    }

    fn contents(&self, value: Value) -> Option<&Contents> {
        let Const::Object(object) = self.out.as_const(value)? else { return None };
        Some(&self.context.catalog().world.objects[object].contents)
    }

    fn load_immutable(&mut self, shape: Shape, slot: u32, object: Value, ty: Ty) -> Value {
        let catalog = self.context.catalog();
        // In code that never runs, a slot that the cases of a union share may hold any shape.
        let actual = self.shape_of(object).filter(|&actual| catalog.extends(actual, shape));
        let inner = actual.and_then(|actual| catalog.known_slot(actual, slot));
        let value = match (self.definition(object), self.contents(object)) {
            ((Op::New(made), slots), _) if catalog.extends(made, shape) => slots[slot as usize],
            (_, Some(Contents::Slots(slots))) if actual.is_some() => {
                self.out.constant(slots[slot as usize])
            }
            _ => {
                let load =
                    self.emit_once(Op::Load { shape, slot, is_mutable: false }, &[object], ty);
                self.annotate(load, inner);
                load
            }
        };
        inner.inspect(|&inner| self.learn_shape(value, inner));
        value
    }

    /// Records the shape of `value` for good if it has only just been made, since only then does
    /// all that is known here hold wherever it is used.
    fn annotate(&mut self, value: Value, shape: Option<Shape>) {
        if shape.is_some() && self.out.blocks[self.block].insts.last() == Some(&value) {
            self.out.values[value].shape = shape;
        }
    }

    /// Answers a question about an object from what is known of it.
    fn inspect(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let catalog = self.context.catalog();
        let bytes = |value| match self.contents(value)? {
            Contents::Bytes(bytes) => Some(&bytes[..]),
            _ => None,
        };
        let literal: ilx::Literal = match (op, args) {
            (Op::Tag | Op::ShortTag(_), &[object]) => {
                catalog.world.shapes[self.shape_of(object)?].tag.into()
            }
            (Op::Extends(base), &[object]) => catalog.extends(self.shape_of(object)?, base).into(),
            (Op::HasShape(shape), &[object]) => match self.shape_of(object)? {
                actual if actual == shape => true.into(),
                actual if catalog.unrefined(actual) != catalog.unrefined(shape) => false.into(),
                _ => return None,
            },
            (Op::Length { takes_room }, &[sequence]) => match self.definition(sequence) {
                (Op::NewArray(_), &[length, ..]) | (Op::NewCopy { .. }, &[_, _, length]) => {
                    return Some(length);
                }
                // Memory bounds both, so their sum does not wrap.
                (Op::NewCopy { .. }, &[_, _, first, _, _, second]) if takes_room => {
                    return Some(self.fold(Op::Binary(BinaryOp::Add), &[first, second], Ty::I64));
                }
                (Op::NewBuffer { length, .. }, _) => i64::from(length).into(),
                (Op::ConstBuffer(table), _) => (catalog.world.tables[table].1.len() as i64).into(),
                _ => (bytes(sequence)?.len() as i64).into(),
            },
            (Op::LoadElement { .. }, &[string, index]) => {
                (*bytes(string)?.get(self.out.as_literal(index)?.bits() as usize)?).into()
            }
            (Op::StrEqual, &[a, b]) => (a == b || bytes(a)? == bytes(b)?).into(),
            (Op::StrCompare, &[a, b]) => (bytes(a)?.cmp(bytes(b)?) as i64).into(),
            _ => return None,
        };
        Some(self.out.literal(literal))
    }

    fn load(&mut self, place: Place, op: Op, args: &[Value], ty: Ty) -> Value {
        self.memory.get(place).filter(|&value| self.out.ty(value) == ty).unwrap_or_else(|| {
            let value = self.emit(op, args, ty);
            self.memory.remember(place, value);
            value
        })
    }

    fn store(&mut self, place: Place, op: Op, args: &[Value]) -> Value {
        let is_new = |value: Value| matches!(self.out.values[value].op, Op::New(_));
        self.memory.store(place, args[args.len() - 1], |a, b| a != b && is_new(a) && is_new(b));
        self.emit(op, args, Ty::Void)
    }

    fn load_global(&mut self, global: Global, ty: Ty) -> Value {
        let shape = match self.context.catalog().global_facts[global] {
            GlobalFact::Const(constant) => {
                let constant = self.out.constant(constant);
                if self.recheck && !self.is_float(constant) {
                    let loaded = self.emit(Op::LoadGlobal(global), &[], ty);
                    self.assert(Claim::Equal, Pass::Simplify, &[loaded, constant]);
                }
                return constant;
            }
            GlobalFact::Shape(shape) => Some(shape),
            GlobalFact::None => None,
        };
        let value = self.load(Place::Global(global), Op::LoadGlobal(global), &[], ty);
        self.annotate(value, shape);
        value
    }

    fn store_global(&mut self, global: Global, value: Value) -> Value {
        if self.inlining.is_empty() && self.context.initialises(global) {
            let constant = self.out.as_const(value).map(GlobalFact::Const);
            if let Some(fact) = constant.or(self.shape_of(value).map(GlobalFact::Shape)) {
                self.context.catalog_mut().global_facts[global] = fact;
            }
        }
        self.store(Place::Global(global), Op::StoreGlobal(global), &[value])
    }
}
