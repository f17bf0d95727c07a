//! Keeps live references where the collector finds them, at the least cost to the hot path.
//!
//! A reference is stored in its [home](super::liveness) just before the first call that it lives
//! across on a path, and loaded again at its next use. Around a slow path that rarely runs, both
//! happen in the slow path. After either, later code uses a new Cranelift value, so nothing that
//! Cranelift derived from the old address can be used again.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder};
use ilx_lower::ssa::Value;
use ilx_runtime::abi::WORD;
use ilx_runtime::image::SiteKind;
use smallvec::SmallVec;

use super::abi::{self, ADDRESS};
use super::liveness::Home;
use super::translate::Translator;

/// Where a value is. A live one is in a register, or saved in its home, or both.
#[derive(Clone, Copy, Default)]
pub(super) struct Held {
    pub register: Option<ir::Value>,
    pub is_saved: bool,
}

impl Held {
    pub const SAVED: Held = Held { register: None, is_saved: true };
}

impl Translator<'_> {
    /// Makes room for the homes and the spills. Pinned homes are roots before they are defined.
    pub fn start_frame(&mut self) {
        if self.liveness.words > 0 {
            self.frame.area = Some(abi::frame_area(self.cursor.func, self.liveness.words as usize));
        }
        if self.spills.words > 0 {
            self.spill_area = Some(abi::frame_area(self.cursor.func, self.spills.words as usize));
        }
        self.frame.pin(self.liveness.pinned.clone());
        for word in self.liveness.pinned.clone() {
            let null = self.word(0);
            self.store_home(word, null);
        }
    }

    pub fn define(&mut self, value: Value, register: ir::Value) {
        if let Some((area, offset)) = self.spill_place(value) {
            self.cursor.ins().stack_store(ADDRESS, register, area, offset);
            return;
        }
        self.held[value] = Held { register: Some(register), is_saved: false };
        if let Home::Pinned(_) = self.liveness.homes[value] {
            self.save(value);
            self.held[value] = Held::SAVED;
        }
    }

    /// `value` in a register, here.
    pub fn value(&mut self, value: Value) -> ir::Value {
        if let Some(constant) = self.ssa.as_const(value) {
            return self.constant(constant);
        }
        if let Some(register) = self.held[value].register {
            return register;
        }
        if let Some((area, offset)) = self.spill_place(value) {
            let ty = abi::clif_type(self.ssa.ty(value));
            return self.cursor.ins().stack_load(ADDRESS, ty, area, offset);
        }
        match self.liveness.homes[value] {
            Home::None => unreachable!("{value} is used before it is defined"),
            Home::Pinned(word) => self.load_home(word, None),
            Home::Shared(word) => {
                let register = self.load_home(word, self.before_quiet_loop);
                *self.held[value].register.insert(register)
            }
        }
    }

    pub fn save(&mut self, value: Value) {
        let held = &mut self.held[value];
        if !std::mem::replace(&mut held.is_saved, true) {
            let register = held.register.expect("a live value is somewhere");
            self.store_home(self.home(value), register);
        }
    }

    /// Comes just before a call that may collect, once its operands are in registers.
    pub fn save_across_call(&mut self, live: &[Value]) {
        for &value in live {
            self.save(value);
            self.held[value] = Held::SAVED;
        }
    }

    pub fn add_site(&mut self, call: ir::Inst, kind: SiteKind, live: &[Value]) {
        let homes = &self.liveness.homes;
        let roots = live.iter().filter_map(|&value| homes[value].word());
        self.frame.add_site(self.cursor.func, call, kind, self.position, roots);
    }

    /// Gives `usual`, or if `is_rare` is not zero then what `rare` computes, which may collect.
    pub fn with_slow_path(
        &mut self,
        is_rare: ir::Value,
        usual: ir::Value,
        live: &[Value],
        rare: impl FnOnce(&mut Self) -> ir::Value,
    ) -> ir::Value {
        let unsaved: SmallVec<[Value; 8]> =
            live.iter().copied().filter(|&value| !self.held[value].is_saved).collect();
        let passed = |this: &mut Self, first| -> SmallVec<[BlockArg; 8]> {
            [first].into_iter().chain(this.values(&unsaved)).map(BlockArg::Value).collect()
        };
        let (slow, join) = (self.new_block(true), self.new_block(false));
        let args = passed(self, usual);
        self.cursor.ins().brif(is_rare, slow, &[], join, &args);

        self.cursor.goto_bottom(slow);
        self.save_across_call(live);
        let result = rare(self);
        let args = passed(self, result);
        self.cursor.ins().jump(join, &args);

        self.cursor.goto_bottom(join);
        let result = self.cursor.func.dfg.append_block_param(join, ADDRESS);
        for &value in &unsaved {
            let param = self.cursor.func.dfg.append_block_param(join, ADDRESS);
            self.define(value, param);
        }
        result
    }

    fn spill_place(&self, value: Value) -> Option<(ir::StackSlot, i32)> {
        Some((self.spill_area?, self.spills.places[value]? as i32 * WORD as i32))
    }

    fn home(&self, value: Value) -> u32 {
        self.liveness.homes[value].word().expect("what lives across a call has a home")
    }

    fn store_home(&mut self, word: u32, register: ir::Value) {
        let area = self.frame.area.expect("the frame has homes");
        self.cursor.ins().stack_store(ADDRESS, register, area, word as i32 * WORD as i32);
    }

    /// Loads here, or else just `before` an earlier instruction.
    fn load_home(&mut self, word: u32, before: Option<ir::Inst>) -> ir::Value {
        let area = self.frame.area.expect("the frame has homes");
        let position = self.cursor.position();
        let mut cursor = FuncCursor::new(self.cursor.func).at_position(position);
        if let Some(inst) = before {
            cursor.goto_inst(inst);
        }
        cursor.ins().stack_load(ADDRESS, ADDRESS, area, word as i32 * WORD as i32)
    }
}
