//! Buffers, whose elements lie as [`ilx::flat`] says and are read and written a scalar at a time.

use std::sync::Arc;

use ilx::flat::{Layout, LayoutKind, Part};
use ilx::{AtomicOp, FieldRef, Space, Type, TypeKind};

use super::Builder;
use crate::ssa::*;

/// A place inside one element of a buffer.
#[derive(Clone, Copy)]
struct Spot {
    memory: Value,
    index: Value,
    part: BufferPart,
}

impl Spot {
    fn inside(mut self, part: &Part) -> Spot {
        self.part.offset += part.offset;
        self
    }
}

impl Builder<'_> {
    /// The layout of `element`. If it has none the code traps here, and what follows is dead.
    fn layout(&mut self, element: Type) -> Option<Arc<Layout>> {
        let layout = self.catalog.flat.of(&self.catalog.module, &mut self.catalog.types, element);
        if layout.is_none() {
            self.exit(Exit::Trap(Trap::InvalidCast));
            self.block = self.func.add_block();
        }
        layout
    }

    fn element_type(&self, buffer: Type) -> (Space, Type) {
        let TypeKind::Buffer(space, element) = self.catalog.types[buffer] else {
            unreachable!("the operand is a buffer");
        };
        (space, element)
    }

    /// Checks an access, and finds the element.
    fn locate(&mut self, ty: Type, buffer: Value, index: Value) -> Option<(Spot, Arc<Layout>)> {
        let (space, element) = self.element_type(ty);
        let layout = self.layout(element)?;
        let memory = self.op(Op::BufferMemory, &[buffer], Ty::Memory(space));
        self.check_index(ty, buffer, index);
        let part = BufferPart { element, stride: layout.size, offset: 0 };
        Some((Spot { memory, index, part }, layout))
    }

    pub(super) fn new_buffer(&mut self, space: Space, element: Type, length: u32) -> Value {
        match self.layout(element) {
            Some(layout) => {
                self.op(Op::NewBuffer { space, element, stride: layout.size, length }, &[], Ty::Ref)
            }
            None => self.func.constant(Const::Null),
        }
    }

    /// `args` are the buffer, the index and the values.
    pub(super) fn atomic(&mut self, op: AtomicOp, ty: Type, mut args: Values) -> Value {
        let scalar = self.element_type(ty).1.as_scalar().expect("an atomic is on scalars");
        args[0] = self.locate(ty, args[0], args[1]).expect("a scalar is flat").0.memory;
        self.op(Op::Atomic(op, scalar), &args, Ty::Scalar(scalar))
    }

    pub(super) fn load_from_buffer(&mut self, ty: Type, buffer: Value, index: Value) -> Values {
        let (_, element) = self.element_type(ty);
        match self.locate(ty, buffer, index) {
            Some((spot, layout)) => self.read(spot, element, &layout),
            None => self.zero(element),
        }
    }

    pub(super) fn store_in_buffer(
        &mut self,
        ty: Type,
        buffer: Value,
        index: Value,
        path: &[FieldRef],
        values: &[Value],
    ) {
        let Some((mut spot, whole)) = self.locate(ty, buffer, index) else { return };
        let (mut ty, mut layout) = (spot.part.element, &whole);
        for field in path {
            let LayoutKind::Struct(parts) = &layout.kind else {
                unreachable!("a path is of structs")
            };
            let part = &parts[field.index as usize];
            (spot, ty, layout) = (spot.inside(part), part.ty, &part.layout);
        }
        self.write(spot, ty, layout, values);
    }

    fn read_scalar(&mut self, spot: Spot, ty: Ty) -> Value {
        self.op(Op::LoadBuffer(spot.part), &[spot.memory, spot.index], ty)
    }

    fn write_scalar(&mut self, spot: Spot, value: Value) {
        self.op(Op::StoreBuffer(spot.part), &[spot.memory, spot.index, value], Ty::Void);
    }

    fn read_parts(&mut self, spot: Spot, parts: &[Part]) -> Values {
        parts.iter().flat_map(|part| self.read(spot.inside(part), part.ty, &part.layout)).collect()
    }

    fn read(&mut self, spot: Spot, ty: Type, layout: &Layout) -> Values {
        match &layout.kind {
            LayoutKind::Unit => Values::new(),
            LayoutKind::Scalar(scalar) => [self.read_scalar(spot, Ty::Scalar(*scalar))][..].into(),
            LayoutKind::Struct(parts) => {
                let slots = self.read_parts(spot, parts);
                self.new_object(ty, slots)
            }
            LayoutKind::Union(cases) => {
                let tag = self.read_scalar(spot, Ty::TAG);
                let blocks: Vec<Block> = (0..=cases.len()).map(|_| self.func.add_block()).collect();
                self.exit(Exit::Switch(tag, blocks.iter().copied().map(Target::to).collect()));
                let tys = self.catalog.slots(ty);
                self.merge(&blocks, &tys, |this, case| {
                    let Some(parts) = cases.get(case) else { return this.zero(ty) };
                    let slots = this.read_parts(spot, parts);
                    this.new_case(ty, case as u32, &slots)
                })
            }
        }
    }

    fn write(&mut self, spot: Spot, ty: Type, layout: &Layout, value: &[Value]) {
        match &layout.kind {
            LayoutKind::Unit => {}
            LayoutKind::Scalar(_) => self.write_scalar(spot, value[0]),
            LayoutKind::Struct(parts) => {
                for (part, field) in parts.iter().zip(0..) {
                    let field = self.field(ty, value, field);
                    self.write(spot.inside(part), part.ty, &part.layout, &field);
                }
            }
            LayoutKind::Union(cases) => {
                let count = cases.len() + usize::from(self.catalog.repr(ty).can_be_null);
                let blocks: Vec<Block> = (0..count).map(|_| self.func.add_block()).collect();
                self.switch_on_case(
                    ty,
                    value,
                    &blocks[..cases.len()],
                    blocks.get(cases.len()).copied(),
                );
                self.merge(&blocks, &[], |this, case| {
                    let tag = this.func.literal(case as u32);
                    this.write_scalar(spot, tag);
                    for (part, field) in cases.get(case).into_iter().flatten().zip(0..) {
                        let field = this.case_field(ty, value, case as u32, field);
                        this.write(spot.inside(part), part.ty, &part.layout, &field);
                    }
                    Values::new()
                });
            }
        }
    }
}
