//! Where code spends fuel, and how much.
//!
//! Every endless run goes round a loop or makes calls without end. So fuel is spent at the head of
//! each loop, and before the first call on each path through a function. Each such *meter* costs the
//! operations on the longest path from it to the next. A path that neither loops nor calls is free,
//! since it is bounded by the size of its function. An operation that [works in bulk](is_bulk) is not,
//! so it pays by its size, and is followed by a test of its own.
//!
//! The count is in the context. A tight loop would wait each round for the store of the last, so an
//! innermost loop in which nothing else spends also *carries* it in a register.

use std::mem::offset_of;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use cranelift_entity::SecondaryMap;
use ilx::host::TrapKind;
use ilx_lower::ssa::{Block, Cfg, Exit, Function, Op};
use ilx_runtime::abi::{BYTES_PER_UNIT, Context, Stub};
use ilx_runtime::image::SiteKind;

use super::abi::{self, CHECKED};
use super::translate::Translator;

const FUEL: i32 = offset_of!(Context, fuel) as i32;

/// What each block costs if it has a meter, and otherwise 0.
pub(super) fn meters(func: &Function, cfg: &Cfg) -> SecondaryMap<Block, u32> {
    let mut has_meter = SecondaryMap::new();
    let mut has_paid = SecondaryMap::new();
    for &block in &cfg.order {
        let paid_before = cfg.idom(block).is_some_and(|dominator| has_paid[dominator]);
        let calls = matches!(func.blocks[block].exit, Exit::Call(_));
        has_meter[block] = cfg.is_loop_header(block) || calls && !paid_before;
        has_paid[block] = paid_before || has_meter[block];
    }
    let mut longest: SecondaryMap<Block, u32> = SecondaryMap::new();
    let mut costs = SecondaryMap::new();
    for &block in cfg.order.iter().rev() {
        let data = &func.blocks[block];
        let onward =
            data.exit.successors().filter(|&next| !has_meter[next]).map(|next| longest[next]);
        longest[block] = data.insts.len() as u32 + 1 + onward.max().unwrap_or(0);
        if has_meter[block] {
            costs[block] = longest[block];
        }
    }
    costs
}

/// Whether `op` spends fuel by the size of what it works on, here or in the runtime.
pub(super) fn is_bulk(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        NewArray(_)
            | NewCopy { .. }
            | NewBuffer { .. }
            | CopyElements(_)
            | FillElements(_)
            | StrCompare
            | Collect
    )
}

impl Translator<'_> {
    /// Pays for work on as many bytes as `bytes` computes, for an operation that [`is_bulk`].
    pub fn spend_on(&mut self, bytes: impl FnOnce(&mut Self) -> ir::Value) {
        if self.batch.backend.options.fuel {
            let (bytes, context) = (bytes(self), abi::context(&mut self.cursor));
            let cost = self.cursor.ins().ushr_imm_u(bytes, i64::from(BYTES_PER_UNIT.ilog2()));
            let fuel = self.cursor.ins().load(types::I64, CHECKED, context, FUEL);
            let left = self.cursor.ins().isub(fuel, cost);
            self.cursor.ins().store(CHECKED, left, context, FUEL);
        }
    }

    /// Whether `block` is the header of a loop that carries the count, as its last parameter.
    pub fn carries_fuel(&self, block: Block) -> bool {
        let spends = |&block: &Block| {
            self.ssa.blocks[block].insts.iter().any(|&inst| is_bulk(self.ssa.values[inst].op))
        };
        self.meters[block] != 0
            && self.loops.innermost(block).is_some_and(|this| {
                let data = &self.loops.all[this];
                data.header == block
                    && data.is_innermost
                    && !self.liveness.loop_collects[this]
                    && !data.blocks.iter().any(spends)
            })
    }

    pub fn load_fuel(&mut self) -> ir::Value {
        let context = abi::context(&mut self.cursor);
        self.cursor.ins().load(types::I64, CHECKED, context, FUEL)
    }

    /// Spends what the meter of `block` costs, if it has one.
    pub fn spend_fuel(&mut self, block: Block) {
        let cost = self.meters[block];
        if cost == 0 {
            return;
        }
        let carried = self.carried_fuel[block];
        let fuel = carried.unwrap_or_else(|| self.load_fuel());
        let left = self.cursor.ins().iadd_imm_s(fuel, -i64::from(cost));
        let context = abi::context(&mut self.cursor);
        self.cursor.ins().store(CHECKED, left, context, FUEL);
        self.carried_fuel[block] = self.refuel_if_spent(left, carried.is_some());
    }

    /// Goes on only if there was fuel for an operation that [`is_bulk`].
    pub fn check_fuel(&mut self) {
        if self.batch.backend.options.fuel {
            let left = self.load_fuel();
            self.refuel_if_spent(left, false);
        }
    }

    /// Asks for the next slice if `left` is below zero. With `is_carried`, gives the count after that.
    fn refuel_if_spent(&mut self, left: ir::Value, is_carried: bool) -> Option<ir::Value> {
        let is_spent = self.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
        let [spent, next] = [true, false].map(|is_cold| self.new_block(is_cold));
        let passed = Vec::from_iter(is_carried.then_some(BlockArg::Value(left)));
        self.cursor.ins().brif(is_spent, spent, &[], next, &passed);
        self.cursor.goto_bottom(spent);
        // No reference is a root here. A call that yields keeps its instance to itself, so nothing
        // collects until the call goes on or is abandoned.
        let stub = self.stub(Stub::Refuel);
        let call = self.cursor.ins().call(stub, &[]);
        self.add_site(call, SiteKind::Trap(TrapKind::OutOfFuel), &[]);
        let passed = Vec::from_iter(is_carried.then(|| BlockArg::Value(self.load_fuel())));
        self.cursor.ins().jump(next, &passed);
        self.cursor.goto_bottom(next);
        is_carried.then(|| self.cursor.func.dfg.append_block_param(next, types::I64))
    }
}
