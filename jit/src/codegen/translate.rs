//! Translates one SSA function to Cranelift's IR, in a single pass over its blocks.
//!
//! The other files of this module add to [`Translator`]: [`control`](super::control) has the edges,
//! [`references`](super::references) what the collector must find, and the rest the operations.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_entity::{EntitySet, SecondaryMap};
use ilx::host::TrapKind;
use ilx::{Scalar, WorkItem};
use ilx_lower::analysis::{Loop, Loops};
use ilx_lower::ssa::{Block, Cfg, Const, Function, Op, Value};
use ilx_lower::world::Position;
use ilx_runtime::abi::{MAX_INLINE_BYTES, Stub};
use ilx_runtime::image::SiteKind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Batch;
use super::abi::{self, ADDRESS, Operands, Symbol, clif_type};
use super::control::{Edge, cold_blocks, shared_stack_check};
use super::fuel::meters;
use super::liveness::Liveness;
use super::objects::Group;
use super::references::Held;
use super::sites::FrameMap;
use super::spills::Spills;
use crate::target::Processor;

pub(super) struct Translator<'a> {
    pub batch: &'a Batch<'a>,
    pub processor: &'static Processor,
    pub ssa: &'a Function,
    pub cfg: &'a Cfg,
    pub loops: &'a Loops,
    pub liveness: &'a Liveness,
    pub spills: Spills,
    pub is_cold: SecondaryMap<Block, bool>,
    pub stack_check: Option<Block>,
    /// The fuel that each block spends as it starts.
    pub meters: SecondaryMap<Block, u32>,
    /// The count of fuel in the loop with this header, if that carries it.
    pub carried_fuel: SecondaryMap<Block, Option<ir::Value>>,

    /// At the end of the block that is being filled.
    pub cursor: FuncCursor<'a>,
    pub frame: FrameMap,
    pub symbols: FxHashMap<Symbol, ir::FuncRef>,
    /// The parts of the frame for spills, for the operands of a service, and for a handler.
    pub spill_area: Option<ir::StackSlot>,
    pub operand_area: Option<ir::StackSlot>,
    pub handler_area: Option<ir::StackSlot>,

    /// Where each value is on the path that is being translated.
    pub held: SecondaryMap<Value, Held>,
    /// The arithmetic whose result came with its test for overflow.
    pub computed_early: EntitySet<Value>,
    pub position: Position,
    pub group: Group,
    /// If no collection can happen in the loop being translated, the jump that enters it.
    pub before_quiet_loop: Option<ir::Inst>,

    /// The edges into each block that has not been reached yet.
    pub edges: SecondaryMap<Block, SmallVec<[Edge; 1]>>,
    /// The target of each loop's back edges, and its `before_quiet_loop`.
    pub headers: SecondaryMap<Loop, Option<(ir::Block, Option<ir::Inst>)>>,
}

/// Fills in `clif`, unless `ssa` is too large for the runtime.
pub(super) fn translate(
    batch: &Batch,
    ssa: &Function,
    clif: &mut ir::Function,
) -> Option<FrameMap> {
    let cfg = Cfg::new(ssa);
    let loops = Loops::new(&cfg);
    let liveness = Liveness::new(ssa, batch.world, &cfg, &loops);
    let mut safepoints = liveness.safepoints.values().flatten();
    if !abi::results_fit(&ssa.results) || safepoints.any(|s| s.group_bytes > MAX_INLINE_BYTES) {
        return None;
    }
    let processor = batch.backend.processor;
    clif.signature =
        abi::signature(processor, ssa.params().iter().map(|&param| ssa.ty(param)), &ssa.results);
    let is_cold = cold_blocks(ssa, &cfg);
    let mut translator = Translator {
        batch,
        processor,
        ssa,
        cfg: &cfg,
        loops: &loops,
        liveness: &liveness,
        spills: Spills::new(ssa, &cfg),
        stack_check: shared_stack_check(ssa, &cfg, &loops, &is_cold),
        meters: if batch.backend.options.fuel { meters(ssa, &cfg) } else { SecondaryMap::new() },
        carried_fuel: SecondaryMap::new(),
        is_cold,
        cursor: FuncCursor::new(clif),
        frame: FrameMap::default(),
        symbols: FxHashMap::default(),
        spill_area: None,
        operand_area: None,
        handler_area: None,
        held: SecondaryMap::with_capacity(ssa.values.len()),
        computed_early: EntitySet::new(),
        position: Position::default(),
        group: Group::default(),
        before_quiet_loop: None,
        edges: SecondaryMap::new(),
        headers: SecondaryMap::new(),
    };
    translator.frame.hold_arguments(processor, &translator.cursor.func.signature);
    for &block in &cfg.order {
        // What joins the edges into a block belongs to no line.
        translator.locate(Position::default());
        if translator.enter(block) {
            translator.spend_fuel(block);
            translator.group = Group::default();
            ssa.blocks[block].insts.iter().for_each(|&inst| translator.instruction(inst));
            translator.locate(ssa.blocks[block].position);
            translator.exit(block);
        }
    }
    Some(translator.frame)
}

impl Translator<'_> {
    /// Makes `position` that of what is translated next.
    fn locate(&mut self, position: Position) {
        self.position = position;
        if self.batch.backend.options.debug_info {
            self.cursor.set_srcloc(super::sites::source_location(position));
        }
    }

    fn instruction(&mut self, inst: Value) {
        let data = &self.ssa.values[inst];
        let args = &data.args[..];
        self.locate(data.position);
        let result = match data.op {
            Op::Param | Op::Const(_) => unreachable!("no block lists a parameter or a constant"),
            Op::Assert(..) => unreachable!("assertions have become checks"),
            Op::Independent | Op::Barrier | Op::KeepAlive => None,
            Op::Opaque => Some(self.opaque(args[0])),
            Op::Origin => Some(self.origin()),
            // A CPU runs a kernel as the only work-item.
            Op::WorkItem(query, _) => {
                let is_id =
                    matches!(query, WorkItem::GlobalId | WorkItem::LocalId | WorkItem::GroupId);
                Some(self.word(usize::from(!is_id)))
            }
            Op::TrapIf { when, trap } => {
                let condition = self.condition(args[0], when);
                self.trap_if(condition, trap.kind());
                None
            }
            Op::Method(selector) => {
                let object = self.value(args[0]);
                Some(self.method(object, selector, true))
            }
            Op::Capture => Some(self.leave_frames(inst, Stub::Capture)),
            Op::Abandon => {
                self.leave_frames(inst, Stub::Abandon);
                None
            }
            Op::IsSpent => Some(self.is_spent(args[0])),
            Op::Resolve(lazy) => Some(self.resolve(inst, lazy)),
            Op::Vector(op) => self.vector(inst, op),

            Op::Unary(op) => Some(self.unary(op, args[0])),
            Op::Binary(_) if self.computed_early.contains(inst) => None,
            Op::Overflows(op) => Some(self.checked(op, inst).1),
            Op::Binary(op) => Some(self.binary(op, args[0], args[1])),
            Op::Compare(op) => Some(self.compare(op, args[0], args[1])),
            Op::Below => Some(self.below(args[0], args[1])),
            Op::Convert => Some(self.convert(args[0], self.scalar(inst))),
            Op::Bitcast => {
                let value = self.value(args[0]);
                Some(self.bitcast(value, clif_type(data.ty)))
            }
            Op::Math(op) => Some(self.math(op, args)),
            Op::Select => {
                let values = self.values(args);
                Some(self.cursor.ins().select(values[0], values[1], values[2]))
            }
            _ => self.memory_instruction(inst),
        };
        if let Some(result) = result {
            self.define(inst, result);
        }
        // Straight code can hold any number of these, and each may pass over the whole heap.
        if super::fuel::is_bulk(data.op) {
            self.check_fuel();
            self.check_interrupt();
        } else if data.op == Op::StrEqual {
            self.check_interrupt();
        }
    }

    pub fn constant(&mut self, constant: Const) -> ir::Value {
        match constant {
            Const::Null => self.word(0),
            Const::Object(object) => {
                abi::data_address(&mut self.cursor, self.batch.layouts.object(object))
            }
            Const::Scalar(literal) => match (literal.scalar(), literal.bits()) {
                (Scalar::F32, bits) => self.cursor.ins().f32const(f32::from_bits(bits as u32)),
                (Scalar::F64, bits) => self.cursor.ins().f64const(f64::from_bits(bits)),
                (scalar, bits) => self.integer(abi::scalar_type(scalar), bits as i64),
            },
        }
    }

    pub fn integer(&mut self, ty: ir::Type, value: i64) -> ir::Value {
        self.cursor.ins().iconst(ty, value & (u64::MAX >> (64 - ty.bits())) as i64)
    }

    pub fn word(&mut self, word: usize) -> ir::Value {
        self.cursor.ins().iconst(ADDRESS, word as i64)
    }

    pub fn values(&mut self, values: &[Value]) -> Operands {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub fn result(&self, inst: ir::Inst) -> ir::Value {
        self.cursor.func.dfg.first_result(inst)
    }

    pub fn current_block(&self) -> ir::Block {
        self.cursor.current_block().expect("a block is being filled")
    }

    /// A new block, which is cold if asked or if the current one is.
    pub fn new_block(&mut self, is_cold: bool) -> ir::Block {
        let current = self.cursor.current_block();
        let func = &mut *self.cursor.func;
        let block = func.dfg.make_block();
        func.layout.append_block(block);
        if is_cold || current.is_some_and(|current| func.layout.is_cold(current)) {
            func.layout.set_cold(block);
        }
        block
    }

    pub fn stub(&mut self, stub: Stub) -> ir::FuncRef {
        let (symbol, func) = (Symbol::stub(stub), &mut *self.cursor.func);
        *self
            .symbols
            .entry(symbol)
            .or_insert_with(|| symbol.import(func, abi::stub_signature(stub)))
    }

    /// Goes on only if `condition` is zero.
    pub fn trap_if(&mut self, condition: ir::Value, kind: TrapKind) {
        let (failure, next) = (self.new_block(true), self.new_block(false));
        self.cursor.ins().brif(condition, failure, &[], next, &[]);
        self.cursor.goto_bottom(failure);
        self.trap(kind);
        self.cursor.goto_bottom(next);
    }

    pub fn trap(&mut self, kind: TrapKind) {
        self.leave_through(Stub::Trap, &[], SiteKind::Trap(kind));
    }

    /// Ends the block with a call of a stub that does not return.
    pub fn leave_through(&mut self, stub: Stub, args: &[ir::Value], kind: SiteKind) {
        let stub = self.stub(stub);
        let call = self.cursor.ins().call(stub, args);
        self.add_site(call, kind, &[]);
        self.cursor.ins().trap(ir::TrapCode::unwrap_user(1));
    }
}
