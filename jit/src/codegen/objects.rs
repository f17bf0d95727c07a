//! Objects, arrays, statics and buffers: allocation, access, and the write barrier.

use std::mem::offset_of;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, types};
use ilx::{AtomicOp, Scalar};
use ilx_lower::ssa::{Const, Function, Op, Ty, Value};
use ilx_lower::world::{Shape, World};
use ilx_runtime::abi::{
    Descriptor, ELEMENTS, Header, Helper, LENGTH, MEMORY, NURSERY, NURSERY_BITS, Routine, Stub,
    WINDOW, WORD, slot_offset,
};
use ilx_runtime::image::SiteKind;
use smallvec::SmallVec;

use super::abi::{self, ADDRESS, CHECKED, clif_type, scalar_type};
use super::translate::Translator;
use crate::layout::{StaticKey, is_reference, stride};

/// The most stores that fill an array inline.
const MAX_INLINE_STORES: u64 = 16;

/// Neighbouring allocations, which took their memory together.
#[derive(Default)]
pub(super) struct Group {
    /// The start of the memory, and how much of it is unused.
    memory: Option<(ir::Value, usize)>,
    /// The objects so far. They are young, so a store into one needs no barrier.
    objects: SmallVec<[Value; 4]>,
}

/// The size of what `inst` allocates, if it does so inline.
pub(super) fn inline_size(func: &Function, world: &World, inst: Value) -> Option<usize> {
    let data = &func.values[inst];
    match data.op {
        Op::New(_) => Some(slot_offset(data.args.len() as u32)),
        Op::NewArray(shape) => {
            let elements = inline_length(func, world, inst)? * stride(&world.shapes[shape]);
            Some(ELEMENTS + elements.next_multiple_of(WORD))
        }
        _ => None,
    }
}

fn inline_length(func: &Function, world: &World, array: Value) -> Option<usize> {
    let args = &func.values[array].args;
    let Const::Scalar(length) = func.as_const(args[0])? else { return None };
    let stores = match repeated_word(func, world, array) {
        Some((_, per_word)) => length.bits().div_ceil(per_word as u64),
        None => length.bits().checked_mul((args.len() as u64 - 1).max(1))?,
    };
    (stores <= MAX_INLINE_STORES).then_some(length.bits() as usize)
}

/// If the element of a new array is a constant scalar, a word of copies of it, and their number.
fn repeated_word(func: &Function, world: &World, array: Value) -> Option<(usize, usize)> {
    let data = &func.values[array];
    let (Op::NewArray(shape), &[_, element]) = (data.op, &data.args[..]) else { return None };
    let (bytes, stride) =
        (func.as_literal(element)?.bits().to_le_bytes(), stride(&world.shapes[shape]));
    Some((usize::from_le_bytes(std::array::from_fn(|at| bytes[at % stride])), WORD / stride))
}

impl Translator<'_> {
    pub fn memory_instruction(&mut self, inst: Value) -> Option<ir::Value> {
        let (data, layouts) = (&self.ssa.values[inst], self.batch.layouts);
        if let Some(size) = inline_size(self.ssa, self.batch.world, inst) {
            return Some(self.allocate(inst, size));
        }
        if data.op == Op::StrEqual
            && let Some(answer) = self.equals_short_constant(&data.args)
        {
            return Some(answer);
        }
        let args = self.values(&data.args);
        let ty = || clif_type(data.ty);
        Some(match data.op {
            Op::Load { slot, .. } => self.load(ty(), args[0], slot_offset(slot)),
            Op::Store(_, slot) => return self.store(inst, &args, args[0], slot_offset(slot)),
            Op::Tag => self.load(types::I32, args[0], Header::TAG_OFFSET),
            Op::Extends(shape) => self.extends(args[0], shape),
            Op::HasShape(shape) => self.names_shape(args[0], 0, shape),

            Op::ShortTag(bytes) => {
                let ty = ir::Type::int_with_byte_size(bytes.into()).expect("it is 1 or 2");
                let tag = self.load(ty, args[0], Header::TAG_OFFSET);
                self.cursor.ins().uextend(types::I32, tag)
            }
            Op::Hash(tag_bytes) => self.identity_hash(args[0], tag_bytes),

            Op::NewArray(shape) => self.new_object(inst, Stub::NewArray, shape, &args),
            Op::NewCopy { shape, .. } => {
                let stub = if args.len() == 3 { Stub::NewSlice } else { Stub::NewConcat };
                self.new_object(inst, stub, shape, &args)
            }
            Op::Length { .. } | Op::LentLength => self.load(types::I64, args[0], LENGTH),
            Op::LoadElement { shape, slot, .. } => {
                let (base, offset) = self.element_place(inst, shape, &args);
                self.load(ty(), base, offset + slot as usize * WORD)
            }
            Op::StoreElement(shape, slot) => {
                let (base, offset) = self.element_place(inst, shape, &args);
                return self.store(inst, &args, base, offset + slot as usize * WORD);
            }
            Op::StrEqual => self.strings_equal(args[0], args[1]),
            Op::StrCompare => self.compare_strings(&args),
            Op::CopyElements(shape) => {
                self.copy_elements(inst, shape, &args);
                return None;
            }
            Op::FillElements(shape) => {
                self.fill_elements(shape, &args);
                return None;
            }

            Op::NewWeak(shape) => self.new_object(inst, Stub::NewWeak, shape, &args),
            Op::LoadWeak(part) => self.load(ty(), args[0], slot_offset(part as u32)),
            Op::Collect => {
                let unused = self.word(0);
                self.group = Group::default();
                self.service(inst, Stub::CollectAll, 0, unused);
                return None;
            }

            Op::SlotOffset(_, slot) => self.word(slot_offset(slot)),
            Op::ElementOffset(shape) => {
                let first = self.word(ELEMENTS);
                self.element(first, args[0], stride(&self.batch.world.shapes[shape]))
            }
            Op::LoadAt(slot) => {
                let address = self.cursor.ins().iadd(args[0], args[1]);
                self.load(ty(), address, slot as usize * WORD)
            }
            Op::StoreAt(slot) => {
                let address = self.cursor.ins().iadd(args[0], args[1]);
                return self.store(inst, &args, address, slot as usize * WORD);
            }

            Op::LoadGlobal(global) => {
                let context = abi::context(&mut self.cursor);
                self.load(ty(), context, layouts.static_offset(StaticKey::Global(global)))
            }
            Op::StoreGlobal(global) => {
                let context = abi::context(&mut self.cursor);
                let offset = layouts.static_offset(StaticKey::Global(global));
                if self.may_be_young(data.args[0]) {
                    self.call_barrier(context, offset, args[0]);
                }
                self.cursor.ins().store(CHECKED, args[0], context, offset as i32);
                return None;
            }

            Op::NewBuffer { stride, length, .. } => {
                let length = self.word(length as usize);
                self.group = Group::default();
                self.service(inst, Stub::NewBuffer, layouts.buffer_header(stride).0, length)
            }
            Op::ConstBuffer(table) => abi::data_address(&mut self.cursor, layouts.table(table)),
            Op::BufferMemory if is_reference(data.ty) => args[0],
            Op::BufferMemory => self.load(ADDRESS, args[0], MEMORY),
            Op::LoadBuffer(part) => {
                let (element, offset) = self.buffer_element(inst, &args, part.stride);
                let value = self.load(ty(), element, offset + part.offset as usize);
                match data.ty {
                    Ty::BOOL => self.cursor.ins().icmp_imm_s(IntCC::NotEqual, value, 0),
                    _ => value,
                }
            }
            Op::StoreBuffer(part) => {
                let (element, offset) = self.buffer_element(inst, &args, part.stride);
                self.cursor.ins().store(
                    CHECKED,
                    args[2],
                    element,
                    offset as i32 + part.offset as i32,
                );
                return None;
            }
            Op::Atomic(op, scalar) => {
                let (element, offset) = self.buffer_element(inst, &args, scalar.size());
                let address = self.cursor.ins().iadd_imm_s(element, offset as i64);
                self.atomic(op, scalar, address, &args[2..])
            }
            op => unreachable!("{op:?} is not about memory"),
        })
    }

    pub fn load(&mut self, ty: ir::Type, base: ir::Value, offset: usize) -> ir::Value {
        self.cursor.ins().load(ty, CHECKED, base, offset as i32)
    }

    pub fn descriptor(&mut self, object: ir::Value) -> ir::Value {
        let origin = abi::data_address(&mut self.cursor, 0);
        let offset = self.cursor.ins().uload32(CHECKED, object, 0);
        self.cursor.ins().iadd(origin, offset)
    }

    pub fn element(&mut self, base: ir::Value, index: ir::Value, stride: usize) -> ir::Value {
        let offset = match stride {
            1 => index,
            _ if stride.is_power_of_two() => {
                self.cursor.ins().ishl_imm_u(index, i64::from(stride.ilog2()))
            }
            _ => self.cursor.ins().imul_imm_u(index, stride as i64),
        };
        self.cursor.ins().iadd(base, offset)
    }

    /// An address and an offset for an element of an array. A small constant index takes no register.
    fn element_place(
        &mut self,
        inst: Value,
        shape: Shape,
        args: &[ir::Value],
    ) -> (ir::Value, usize) {
        let stride = stride(&self.batch.world.shapes[shape]);
        let index = self.ssa.as_literal(self.ssa.values[inst].args[1]);
        match index.and_then(|index| u16::try_from(index.bits()).ok()) {
            Some(index) => (args[0], ELEMENTS + usize::from(index) * stride),
            None => (self.element(args[0], args[1], stride), ELEMENTS),
        }
    }

    /// An address and an offset for the element that the first two operands of `inst` choose.
    pub fn buffer_element(
        &mut self,
        inst: Value,
        args: &[ir::Value],
        stride: u32,
    ) -> (ir::Value, usize) {
        let is_object = is_reference(self.ssa.ty(self.ssa.values[inst].args[0]));
        (self.element(args[0], args[1], stride as usize), if is_object { ELEMENTS } else { 0 })
    }

    /// Has the runtime make an object of `shape` from `args`.
    fn new_object(
        &mut self,
        inst: Value,
        stub: Stub,
        shape: Shape,
        args: &[ir::Value],
    ) -> ir::Value {
        let operands = self.operand_area(args.len());
        abi::store_slots(&mut self.cursor, operands, args);
        self.group = Group::default();
        self.service(inst, stub, self.batch.layouts.header(shape).0, operands)
    }

    /// The bits of the header above the tag, unless they are zero.
    fn identity_hash(&mut self, object: ir::Value, tag_bytes: u8) -> ir::Value {
        let shift = 8 * (Header::TAG_OFFSET + usize::from(tag_bytes));
        let header = self.load(types::I64, object, 0);
        let hash = self.cursor.ins().ushr_imm_u(header, shift as i64);
        let (missing, done) = (self.new_block(true), self.new_block(false));
        self.cursor.ins().brif(hash, done, &[hash.into()], missing, &[]);

        self.cursor.goto_bottom(missing);
        let args = [abi::context(&mut self.cursor), object, self.word(shift)];
        let hash = self.call_c(Routine::of(Helper::AssignHash), &args, types::I64);
        self.cursor.ins().jump(done, &[hash.into()]);

        self.cursor.goto_bottom(done);
        self.cursor.func.dfg.append_block_param(done, types::I64)
    }

    fn allocate(&mut self, inst: Value, size: usize) -> ir::Value {
        if let Some(point) = &self.liveness.safepoints[inst] {
            let memory = self.reserve(point.group_bytes, &point.live);
            self.group = Group { memory: Some((memory, point.group_bytes)), ..Group::default() };
        }
        self.group.objects.push(inst);
        let (memory, unused) = self.group.memory.as_mut().expect("a group starts at a safepoint");
        *unused -= size;
        let (memory, start) = (*memory, *unused);

        let data = &self.ssa.values[inst];
        let (Op::New(shape) | Op::NewArray(shape)) = data.op else { unreachable!("it is inline") };
        let (header, args) =
            (self.word(self.batch.layouts.header(shape).0), self.values(&data.args));
        let world = self.batch.world;
        let repeated = repeated_word(self.ssa, world, inst);
        let repeated = repeated.map(|(word, per_word)| ([self.word(word)], per_word));
        let mut fill = |offset: usize, words: &[ir::Value]| {
            for (&word, offset) in words.iter().zip((start + offset..).step_by(WORD)) {
                self.cursor.ins().store(CHECKED, word, memory, offset as i32);
            }
        };
        fill(0, &[header]);
        if let Op::NewArray(_) = data.op {
            fill(LENGTH, &args[..1]);
            let (words, step) = repeated.as_ref().map_or((&args[1..], 1), |(word, n)| (word, *n));
            let length = inline_length(self.ssa, world, inst).expect("it is inline");
            for index in (0..length).step_by(step) {
                fill(ELEMENTS + index * stride(&world.shapes[shape]), words);
            }
        } else {
            fill(slot_offset(0), &args);
        }
        if start == 0 { memory } else { self.cursor.ins().iadd_imm_s(memory, start as i64) }
    }

    /// Moves the allocation pointer down by `size`, after a collection if the nursery is full.
    fn reserve(&mut self, size: usize, live: &[Value]) -> ir::Value {
        let below = |this: &mut Self| {
            let young = this.cursor.ins().get_pinned_reg(ADDRESS);
            this.cursor.ins().iadd_imm_s(young, -(size as i64))
        };
        let memory = below(self);
        let is_full = if self.batch.backend.options.collect_always {
            memory
        } else if size <= NURSERY {
            let room = self.cursor.ins().band_imm_s(memory, NURSERY_BITS as i64);
            self.cursor.ins().icmp_imm_s(IntCC::Equal, room, 0)
        } else {
            // So large a step could leave the window, where those bits mean nothing.
            let context = abi::context(&mut self.cursor);
            let start = self.cursor.ins().iadd_imm_s(context, NURSERY as i64);
            self.cursor.ins().icmp(IntCC::SignedLessThan, memory, start)
        };
        let memory = self.with_slow_path(is_full, memory, live, |this| {
            let stub = this.stub(Stub::Collect);
            let call = this.cursor.ins().call(stub, &[]);
            this.add_site(call, SiteKind::Allocation(size as u32), live);
            below(this)
        });
        self.cursor.ins().set_pinned_reg(memory);
        memory
    }

    fn may_be_young(&self, value: Value) -> bool {
        is_reference(self.ssa.ty(value)) && self.ssa.as_const(value).is_none()
    }

    /// Stores the last operand of `inst` into the object that is its first.
    fn store(
        &mut self,
        inst: Value,
        args: &[ir::Value],
        base: ir::Value,
        offset: usize,
    ) -> Option<ir::Value> {
        let (operands, last) = (&self.ssa.values[inst].args, args.len() - 1);
        if self.may_be_young(operands[last]) && !self.group.objects.contains(&operands[0]) {
            let young = self.cursor.ins().get_pinned_reg(ADDRESS);
            let distance = self.cursor.ins().bxor(young, args[0]);
            let is_old = self.cursor.ins().icmp_imm_u(
                IntCC::UnsignedGreaterThanOrEqual,
                distance,
                WINDOW as i64,
            );
            let (slow, next) = (self.new_block(true), self.new_block(false));
            self.cursor.ins().brif(is_old, slow, &[], next, &[]);
            self.cursor.goto_bottom(slow);
            self.call_barrier(base, offset, args[last]);
            self.cursor.ins().jump(next, &[]);
            self.cursor.goto_bottom(next);
        }
        self.cursor.ins().store(CHECKED, args[last], base, offset as i32);
        None
    }

    fn call_barrier(&mut self, base: ir::Value, offset: usize, value: ir::Value) {
        let (stub, slot) =
            (self.stub(Stub::Barrier), self.cursor.ins().iadd_imm_s(base, offset as i64));
        self.cursor.ins().call(stub, &[slot, value]);
    }

    /// Whether the 32 bits at an address are the offset of the descriptor of `shape`.
    fn names_shape(&mut self, base: ir::Value, offset: usize, shape: Shape) -> ir::Value {
        let found = self.load(types::I32, base, offset);
        let wanted = self.batch.layouts.header(shape).descriptor_offset();
        self.cursor.ins().icmp_imm_u(IntCC::Equal, found, i64::from(wanted))
    }

    fn extends(&mut self, object: ir::Value, shape: Shape) -> ir::Value {
        let (descriptor, depth) =
            (self.descriptor(object), self.batch.world.shapes[shape].depth as usize);
        if depth < Descriptor::DISPLAY {
            let offset = offset_of!(Descriptor, display) + depth * size_of::<u32>();
            return self.names_shape(descriptor, offset, shape);
        }
        let ancestor = self.batch.layouts.header(shape).descriptor_offset();
        let ancestor = abi::data_address(&mut self.cursor, ancestor);
        self.call_c(Routine::of(Helper::Extends), &[descriptor, ancestor], types::I8)
    }

    /// Floats are exchanged by their bits.
    fn atomic(
        &mut self,
        op: AtomicOp,
        scalar: Scalar,
        address: ir::Value,
        operands: &[ir::Value],
    ) -> ir::Value {
        let (ty, is_signed) = (scalar_type(scalar), scalar.is_signed());
        let bits: SmallVec<[_; 2]> =
            operands.iter().map(|&v| self.bitcast(v, ty.as_int())).collect();
        let op = match op {
            AtomicOp::CompareExchange => None,
            AtomicOp::Add => Some(AtomicRmwOp::Add),
            AtomicOp::Sub => Some(AtomicRmwOp::Sub),
            AtomicOp::Min => Some(if is_signed { AtomicRmwOp::Smin } else { AtomicRmwOp::Umin }),
            AtomicOp::Max => Some(if is_signed { AtomicRmwOp::Smax } else { AtomicRmwOp::Umax }),
            AtomicOp::And => Some(AtomicRmwOp::And),
            AtomicOp::Or => Some(AtomicRmwOp::Or),
            AtomicOp::Xor => Some(AtomicRmwOp::Xor),
            AtomicOp::Exchange => Some(AtomicRmwOp::Xchg),
        };
        let old = match op {
            Some(op) => self.cursor.ins().atomic_rmw(ty.as_int(), CHECKED, op, address, bits[0]),
            None => self.cursor.ins().atomic_cas(CHECKED, address, bits[0], bits[1]),
        };
        self.bitcast(old, ty)
    }
}
