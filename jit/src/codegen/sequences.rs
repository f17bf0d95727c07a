//! Operations on many elements at once: copying, filling and comparing.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use ilx_lower::ssa::{Const, Value};
use ilx_lower::world::{Contents, Shape};
use ilx_runtime::abi::{ELEMENTS, Helper, LENGTH, Routine, WORD};
use smallvec::SmallVec;

use super::abi::{self, CHECKED};
use super::translate::Translator;
use crate::layout::{is_reference, stride};

/// The most bytes that a copy of constant size moves without a call. They all wait in registers.
const MAX_INLINE_COPY: u64 = 32;
/// The longest constant string that is compared without a loop.
const MAX_UNROLLED_STRING: usize = 32;

impl Translator<'_> {
    /// `args` are an array, an index in it, and a range of another or of a string.
    pub fn copy_elements(&mut self, inst: Value, shape: Shape, args: &[ir::Value]) {
        let shape = &self.batch.world.shapes[shape];
        let stride = stride(shape);
        let to = self.element_address(args[0], args[1], stride);
        let from = self.element_address(args[2], args[3], stride);
        let count = self.ssa.as_literal(self.ssa.values[inst].args[4]);
        let size = count.and_then(|count| count.bits().checked_mul(stride as u64));
        let bytes = self.cursor.ins().imul_imm_u(args[4], stride as i64);
        self.spend_on(|_| bytes);
        if shape.slots.iter().copied().any(is_reference) {
            let context = abi::context(&mut self.cursor);
            self.call_for_effect(Helper::CopyReferences, &[to, from, bytes, args[0], context]);
        } else if let Some(size @ 1..=MAX_INLINE_COPY) = size {
            self.copy_inline(to, from, size as usize);
        } else {
            self.call_for_effect(Helper::CopyBytes, &[to, from, bytes]);
        }
    }

    /// Loads everything before it stores, so the two may overlap.
    fn copy_inline(&mut self, to: ir::Value, from: ir::Value, size: usize) {
        let (ty, offsets) = pieces(size);
        let pieces: SmallVec<[_; 4]> = offsets.map(|at| (at, self.load(ty, from, at))).collect();
        for (offset, value) in pieces {
            self.cursor.ins().store(CHECKED, value, to, offset as i32);
        }
    }

    /// `args` are a range of an array, and the slots of an element.
    pub fn fill_elements(&mut self, shape: Shape, args: &[ir::Value]) {
        let stride = stride(&self.batch.world.shapes[shape]);
        let to = self.element_address(args[0], args[1], stride);
        self.spend_on(|this| this.cursor.ins().imul_imm_u(args[2], stride as i64));
        let element = self.operand_area(args.len() - 3);
        abi::store_slots(&mut self.cursor, element, &args[3..]);
        let context = abi::context(&mut self.cursor);
        self.call_for_effect(Helper::Fill, &[to, element, args[2], args[0], context]);
    }

    /// Most strings are short or differ in their first word, and those need no call.
    pub fn compare_strings(&mut self, args: &[ir::Value]) -> ir::Value {
        self.spend_on(|this| this.load(types::I64, args[0], LENGTH));
        let [word, same, order, done] = [(); 4].map(|()| self.new_block(false));
        let long = self.new_block(true);
        let lengths = [0, 1].map(|side| self.load(types::I64, args[side], LENGTH));
        let shared = self.cursor.ins().umin(lengths[0], lengths[1]);
        self.cursor.ins().brif(shared, word, &[], order, &lengths.map(Into::into));

        // The bytes past the end of the shorter string mean nothing, and are shifted out.
        self.cursor.goto_bottom(word);
        let size = self.word(WORD);
        let used = self.cursor.ins().umin(shared, size);
        let excess = self.cursor.ins().isub(size, used);
        let excess = self.cursor.ins().ishl_imm_u(excess, 3);
        let words = [0, 1].map(|side| {
            let word = self.load(types::I64, args[side], ELEMENTS);
            let word = self.cursor.ins().bswap(word);
            self.cursor.ins().ushr(word, excess)
        });
        let differ = self.cursor.ins().icmp(IntCC::NotEqual, words[0], words[1]);
        self.cursor.ins().brif(differ, order, &words.map(Into::into), same, &[]);

        self.cursor.goto_bottom(same);
        let has_more = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, shared, size);
        self.cursor.ins().brif(has_more, long, &[], order, &lengths.map(Into::into));

        self.cursor.goto_bottom(long);
        let answer = self.call_c(Routine::of(Helper::CompareStrings), args, types::I64);
        self.cursor.ins().jump(done, &[answer.into()]);

        self.cursor.goto_bottom(order);
        let [a, b] = [(); 2].map(|()| self.cursor.func.dfg.append_block_param(order, types::I64));
        let [above, below] = [IntCC::UnsignedGreaterThan, IntCC::UnsignedLessThan].map(|test| {
            let holds = self.cursor.ins().icmp(test, a, b);
            self.cursor.ins().uextend(types::I64, holds)
        });
        let answer = self.cursor.ins().isub(above, below);
        self.cursor.ins().jump(done, &[answer.into()]);

        self.cursor.goto_bottom(done);
        self.cursor.func.dfg.append_block_param(done, types::I64)
    }

    fn element_address(&mut self, array: ir::Value, index: ir::Value, stride: usize) -> ir::Value {
        let base = self.element(array, index, stride);
        self.cursor.ins().iadd_imm_s(base, ELEMENTS as i64)
    }

    fn call_for_effect(&mut self, helper: Helper, args: &[ir::Value]) {
        self.call_routine(Routine::of(helper), args, None);
    }

    /// If one of two strings is a short constant, whether the other has its length and its words.
    pub fn equals_short_constant(&mut self, strings: &[Value]) -> Option<ir::Value> {
        let (ssa, world) = (self.ssa, self.batch.world);
        let (bytes, other) = [0, 1].into_iter().find_map(|at| {
            let Const::Object(object) = ssa.as_const(strings[at])? else { return None };
            let Contents::Bytes(bytes) = &world.objects[object].contents else { return None };
            (bytes.len() <= MAX_UNROLLED_STRING).then_some((bytes, strings[1 - at]))
        })?;
        let string = self.value(other);
        let length = self.load(types::I64, string, LENGTH);
        let mut is_equal = self.cursor.ins().icmp_imm_u(IntCC::Equal, length, bytes.len() as i64);
        if bytes.is_empty() {
            return Some(is_equal);
        }
        let [words, done] = [(); 2].map(|()| self.new_block(false));
        let no = self.integer(types::I8, 0);
        self.cursor.ins().brif(is_equal, words, &[], done, &[no.into()]);
        self.cursor.goto_bottom(words);
        let (ty, offsets) = pieces(bytes.len());
        for (index, at) in offsets.enumerate() {
            let piece = bytes[at..][..ty.bytes() as usize].iter();
            let wanted = self.integer(ty, piece.rfold(0, |word, &it| word << 8 | i64::from(it)));
            let found = self.load(ty, string, ELEMENTS + at);
            let agrees = self.cursor.ins().icmp(IntCC::Equal, found, wanted);
            is_equal = if index == 0 { agrees } else { self.cursor.ins().band(is_equal, agrees) };
        }
        self.cursor.ins().jump(done, &[is_equal.into()]);

        self.cursor.goto_bottom(done);
        Some(self.cursor.func.dfg.append_block_param(done, types::I8))
    }

    /// Compares a word at a time. Most strings are short, and a call would spill registers.
    pub fn strings_equal(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let [distinct, next, word, done] = [(); 4].map(|()| self.new_block(false));
        let [no, yes] = [0, 1].map(|answer| self.integer(types::I8, answer).into());
        let is_same = self.cursor.ins().icmp(IntCC::Equal, a, b);
        self.cursor.ins().brif(is_same, done, &[yes], distinct, &[]);

        self.cursor.goto_bottom(distinct);
        let [length, other] = [a, b].map(|string| self.load(types::I64, string, LENGTH));
        let (differ, start) =
            (self.cursor.ins().icmp(IntCC::NotEqual, length, other), self.word(0));
        self.cursor.ins().brif(differ, done, &[no], next, &[start.into()]);

        self.cursor.goto_bottom(next);
        let offset = self.cursor.func.dfg.append_block_param(next, types::I64);
        let is_end = self.cursor.ins().icmp(IntCC::SignedGreaterThanOrEqual, offset, length);
        self.cursor.ins().brif(is_end, done, &[yes], word, &[]);

        self.cursor.goto_bottom(word);
        let [x, y] = [a, b].map(|string| {
            let address = self.cursor.ins().iadd(string, offset);
            self.load(types::I64, address, ELEMENTS)
        });
        // The bytes past the end of a string mean nothing, and are shifted out.
        let (bits, after) =
            (self.cursor.ins().bxor(x, y), self.cursor.ins().iadd_imm_s(offset, WORD as i64));
        let excess = self.cursor.ins().isub(after, length);
        let excess = self.cursor.ins().smax(excess, start);
        let excess = self.cursor.ins().ishl_imm_u(excess, 3);
        let bits = self.cursor.ins().ishl(bits, excess);
        self.cursor.ins().brif(bits, done, &[no], next, &[after.into()]);

        self.cursor.goto_bottom(done);
        self.cursor.func.dfg.append_block_param(done, types::I8)
    }
}

/// The type and the offsets of pieces that cover `size` bytes and no more. The last two may overlap.
fn pieces(size: usize) -> (ir::Type, impl Iterator<Item = usize>) {
    let piece = WORD.min(1 << size.ilog2());
    let ty = ir::Type::int_with_byte_size(piece as u16).expect("it is a power of two");
    (ty, (0..size).step_by(piece).map(move |offset| offset.min(size - piece)))
}
