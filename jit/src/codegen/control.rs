//! Blocks and the edges between them.
//!
//! An edge is left open, as an unfinished Cranelift block with a note of where the references are,
//! until its target is reached. By then all the forward edges are known, so the target can choose
//! where it wants each reference, and finish each edge to suit.

use std::mem::offset_of;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use cranelift_entity::SecondaryMap;
use ilx::host::TrapKind;
use ilx_lower::analysis::Loops;
use ilx_lower::ssa::{Block, Callee, Cfg, Control, Exit, Function, Target, Then, Value, Values};
use ilx_runtime::abi::{Context, Stub};
use ilx_runtime::image::SiteKind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::abi::{self, ADDRESS, CHECKED, clif_type};
use super::overflow::overflow_test;
use super::references::Held;
use super::translate::Translator;

/// The most cases that are tested one by one rather than through a table.
const MAX_TESTED_CASES: usize = 4;

#[derive(Clone)]
pub(super) struct Edge {
    block: ir::Block,
    args: Values,
    /// Where the target's live references are, and then the arguments.
    held: SmallVec<[Held; 4]>,
}

/// The blocks from which every path traps or throws, and those that only an overflow leads to.
pub(super) fn cold_blocks(func: &Function, cfg: &Cfg) -> SecondaryMap<Block, bool> {
    let mut is_cold = SecondaryMap::<Block, bool>::new();
    for &block in &cfg.order[1..] {
        let mut entries = cfg.edges_in(block).iter().filter(|it| !cfg.goes_back(it.from, block));
        is_cold[block] = entries
            .all(|it| is_cold[it.from] || it.index == 0 && overflow_test(func, it.from).is_some());
    }
    for &block in cfg.order.iter().rev() {
        let exit = &func.blocks[block].exit;
        is_cold[block] = is_cold[block]
            || match exit {
                Exit::Trap(_) | Exit::Throw(_) | Exit::Impossible => true,
                _ => exit.successors().next().is_some() && exit.successors().all(|to| is_cold[to]),
            };
    }
    is_cold
}

/// Whether `block` ends in a call that makes a compiled frame below this one.
fn deepens_stack(func: &Function, block: Block) -> bool {
    let Exit::Call(call) = &func.blocks[block].exit else { return false };
    match call.callee {
        Callee::Import(_) => false,
        Callee::Control(Control::Reply(_) | Control::Find | Control::Forward, _) => false,
        // Even a tail call of one leaves a prompt.
        Callee::Control(..) => true,
        _ => call.then != Then::Return,
    }
}

/// The latest block outside any loop where one test of the stack serves all the likely calls.
pub(super) fn shared_stack_check(
    func: &Function,
    cfg: &Cfg,
    loops: &Loops,
    is_cold: &SecondaryMap<Block, bool>,
) -> Option<Block> {
    let calls = cfg.order.iter().rev().copied().filter(|&b| deepens_stack(func, b) && !is_cold[b]);
    let mut block =
        calls.reduce(|a, b| if cfg.dominates(a, b) { a } else { cfg.common_dominator(a, b) })?;
    while let Some(around) = loops.innermost(block) {
        block = cfg.idom(loops.all[around].header).expect("the entry is in no loop");
    }
    Some(block)
}

impl Translator<'_> {
    /// Moves to the start of `block`, unless no edge leads there.
    pub fn enter(&mut self, block: Block) -> bool {
        self.position = self.ssa.blocks[block].position;
        self.before_quiet_loop = None;
        if block == Function::ENTRY {
            self.enter_function();
            return true;
        }
        let edges = std::mem::take(&mut self.edges[block]);
        let innermost = self.loops.innermost(block);
        match &*edges {
            [] => return false,
            _ if self.cfg.is_loop_header(block) => self.enter_loop(block, &edges),
            [edge] => {
                self.resume(block, edge);
                for (&param, &arg) in self.ssa.blocks[block].params.iter().zip(&edge.args) {
                    let value = self.value(arg);
                    self.define(param, value);
                }
            }
            _ => _ = self.merge(block, &edges, false),
        }
        self.before_quiet_loop = innermost.and_then(|inner| self.headers[inner]?.1);
        true
    }

    fn enter_function(&mut self) {
        let entry = self.new_block(false);
        self.cursor.goto_bottom(entry);
        self.start_frame();
        self.define_params(Function::ENTRY, entry);
        if self.ssa.blocks.values().any(|block| matches!(block.exit, Exit::Call(_))) {
            self.check_interrupt();
        }
    }

    fn define_params(&mut self, block: Block, clif: ir::Block) {
        for &param in &self.ssa.blocks[block].params {
            let value =
                self.cursor.func.dfg.append_block_param(clif, clif_type(self.ssa.ty(param)));
            self.define(param, value);
        }
    }

    /// If the loop may collect, the references that live through it wait in their homes. If not,
    /// nothing moves them. Either way a back edge has only its arguments to pass.
    fn enter_loop(&mut self, header: Block, edges: &[Edge]) {
        let this = self.loops.innermost(header).expect("a header is in its loop");
        let collects = self.liveness.loop_collects[this];
        let (clif, mut jump) = self.merge(header, edges, collects);
        if !self.liveness.live_in[header].is_empty() && edges.len() == 1 && !collects {
            let outer = self.loops.all[this].parent.and_then(|parent| self.headers[parent]?.1);
            jump = outer.or(jump);
        } else {
            jump = None;
        }
        self.headers[this] = Some((clif, jump));
        self.check_interrupt();
    }

    /// Finishes `edges` and starts `block`. Gives its Cranelift block and the last jump to it.
    fn merge(
        &mut self,
        block: Block,
        edges: &[Edge],
        save_all: bool,
    ) -> (ir::Block, Option<ir::Inst>) {
        let live = &self.liveness.live_in[block];
        let layout = &self.cursor.func.layout;
        let all_cold = edges.iter().all(|edge| layout.is_cold(edge.block));
        let hot: SmallVec<[&Edge; 4]> =
            edges.iter().filter(|edge| all_cold || !layout.is_cold(edge.block)).collect();
        let is_header = self.cfg.is_loop_header(block);
        // Where the block wants each reference, and whether that takes a parameter.
        let wants = (0..live.len()).map(|index| {
            let register = edges[0].held[index].register;
            let is_saved = hot.iter().all(|edge| edge.held[index].is_saved);
            if save_all {
                (Held::SAVED, false)
            } else if register.is_some() && edges.iter().all(|e| e.held[index].register == register)
            {
                (Held { register, is_saved }, false)
            } else {
                // A loop's parameters are its own; a reference that only passes through is saved.
                let needs_param = !is_saved && !is_header;
                (Held { register: None, is_saved: !needs_param }, needs_param)
            }
        });
        let wants: SmallVec<[(Held, bool); 8]> = wants.collect();
        let passed = live.iter().zip(&wants).filter(|(_, want)| want.1).map(|(&value, _)| value);

        let func = &mut *self.cursor.func;
        let clif = func.dfg.make_block();
        func.layout.append_block(clif);
        if self.is_cold[block] || all_cold {
            func.layout.set_cold(clif);
        }
        let carries_fuel = self.carries_fuel(block);
        let mut jump = None;
        for edge in edges {
            self.resume(block, edge);
            for (&value, _) in live.iter().zip(&wants).filter(|(_, want)| want.0.is_saved) {
                self.save(value);
            }
            let mut args = self.block_args(edge.args.iter().copied().chain(passed.clone()));
            if carries_fuel {
                args.push(self.load_fuel().into());
            }
            jump = Some(self.cursor.ins().jump(clif, &args));
        }

        self.cursor.goto_bottom(clif);
        self.define_params(block, clif);
        for (&value, &(held, needs_param)) in live.iter().zip(&wants) {
            self.held[value] = held;
            if needs_param {
                let param = self.cursor.func.dfg.append_block_param(clif, ADDRESS);
                self.define(value, param);
            }
        }
        if carries_fuel {
            self.carried_fuel[block] =
                Some(self.cursor.func.dfg.append_block_param(clif, types::I64));
        }
        (clif, jump)
    }

    fn resume(&mut self, target: Block, edge: &Edge) {
        self.cursor.goto_bottom(edge.block);
        for (&value, &held) in
            self.liveness.live_in[target].iter().chain(&edge.args).zip(&edge.held)
        {
            self.held[value] = held;
        }
    }

    fn block_args(&mut self, values: impl Iterator<Item = Value>) -> SmallVec<[BlockArg; 8]> {
        values.map(|value| BlockArg::Value(self.value(value))).collect()
    }

    /// Makes the empty or unfinished Cranelift block `from` lead to `target`.
    pub fn leave(&mut self, from: ir::Block, target: Block, args: &[Value]) {
        let header = self.loops.innermost(target).filter(|_| self.cfg.is_loop_header(target));
        if let Some((header, _)) = header.and_then(|this| self.headers[this]) {
            let (position, before) =
                (self.cursor.position(), args.iter().map(|&arg| self.held[arg]));
            let before: SmallVec<[Held; 8]> = before.collect();
            self.cursor.goto_bottom(from);
            let mut values = self.block_args(args.iter().copied());
            values.extend(self.carried_fuel[target].map(BlockArg::Value));
            self.cursor.ins().jump(header, &values);
            // The block's other edges do not see what this one loaded.
            args.iter().zip(before).for_each(|(&arg, held)| self.held[arg] = held);
            self.cursor.set_position(position);
            return;
        }
        let held = self.liveness.live_in[target].iter().chain(args).map(|&value| self.held[value]);
        self.edges[target].push(Edge { block: from, args: args.into(), held: held.collect() });
    }

    /// A new block that leads to `target`.
    pub fn edge_to(&mut self, target: &Target) -> ir::Block {
        let block = self.new_block(self.is_cold[target.block]);
        self.leave(block, target.block, &target.args);
        block
    }

    pub fn exit(&mut self, block: Block) {
        self.check_stack(block);
        match &self.ssa.blocks[block].exit {
            Exit::Jump(target) => self.leave(self.current_block(), target.block, &target.args),
            Exit::Branch(_, targets) if let Some((op, test)) = overflow_test(self.ssa, block) => {
                self.branch_on_overflow(op, test, targets)
            }
            Exit::Branch(condition, targets) => self.branch(block, *condition, targets),
            Exit::Switch(index, targets) => self.switch(*index, targets),
            Exit::Call(call) => self.call(block, call),
            Exit::Return(values) => {
                let values = self.values(values);
                abi::return_results(self.processor, &mut self.cursor, &self.ssa.results, &values);
            }
            Exit::Throw(operands) => {
                let mut args = self.values(operands);
                args.resize_with(2, || self.word(0));
                self.leave_through(Stub::Throw, &args, SiteKind::Call);
            }
            Exit::Trap(trap) => self.trap(trap.kind()),
            Exit::Impossible => self.trap(TrapKind::Unreachable),
        }
    }

    /// Cranelift falls through to a `brif`'s second target, and hoists out of a loop only when the
    /// way out is the first.
    fn branch(&mut self, block: Block, condition: Value, targets: &[Target; 2]) {
        let unlikeliness = |target: &Target| {
            let leaves =
                self.loops.innermost(block).is_some_and(|l| !self.loops.contains(l, target.block));
            (self.is_cold[target.block], leaves, self.cfg.rank(target.block))
        };
        let first = usize::from(unlikeliness(&targets[1]) > unlikeliness(&targets[0]));
        let condition = self.condition(condition, first == 0);
        let (taken, next) = (self.edge_to(&targets[first]), self.edge_to(&targets[1 - first]));
        self.cursor.ins().brif(condition, taken, &[], next, &[]);
    }

    fn switch(&mut self, index: Value, targets: &[Target]) {
        let index = self.value(index);
        let ty = self.cursor.func.dfg.value_type(index);
        let is_possible = |target: &Target| {
            let data = &self.ssa.blocks[target.block];
            data.exit != Exit::Impossible || !data.insts.is_empty()
        };
        let last = targets.last().expect("a switch has a default");
        let default = match is_possible(last) {
            true => last,
            // Any target will do, and the commonest saves the most tests.
            false => {
                let mut counts = FxHashMap::<&Target, usize>::default();
                targets.iter().for_each(|target| *counts.entry(target).or_default() += 1);
                let possible = targets.iter().filter(|target| is_possible(target));
                possible.max_by_key(|target| counts[target]).unwrap_or(last)
            }
        };
        let reachable = (targets.len() - 1).min(1 << ty.bits().min(32));
        let cases: Vec<(usize, &Target)> = (targets[..reachable].iter().enumerate())
            .filter(|&(_, target)| target != default && is_possible(target))
            .collect();

        let default = self.edge_to(default);
        let mut made = FxHashMap::default();
        let mut edge = |this: &mut Self, target: &Target| {
            *made.entry((target.block, target.args.clone())).or_insert_with(|| this.edge_to(target))
        };
        if cases.len() <= MAX_TESTED_CASES {
            for (case, target) in cases {
                let (taken, next) = (edge(self, target), self.new_block(false));
                let case = self.integer(ty, case as i64);
                let matches = self.cursor.ins().icmp(IntCC::Equal, index, case);
                self.cursor.ins().brif(matches, taken, &[], next, &[]);
                self.cursor.goto_bottom(next);
            }
            self.cursor.ins().jump(default, &[]);
            return;
        }
        let mut blocks = vec![default; reachable];
        cases.into_iter().for_each(|(case, target)| blocks[case] = edge(self, target));
        let index = match ty {
            types::I32 => index,
            types::I64 => {
                let end = self.word(blocks.len());
                let index = self.cursor.ins().umin(index, end);
                self.cursor.ins().ireduce(types::I32, index)
            }
            _ => self.cursor.ins().uextend(types::I32, index),
        };
        let dfg = &mut self.cursor.func.dfg;
        let entries: Vec<_> = blocks.into_iter().map(|block| dfg.block_call(block, &[])).collect();
        let table = ir::JumpTableData::new(dfg.block_call(default, &[]), &entries);
        let table = self.cursor.func.create_jump_table(table);
        self.cursor.ins().br_table(index, table);
    }

    /// Tests the stack's limit if the call that ends `block`, or a later one, needs that done here.
    /// While the stack is shallow, the low half of its pointer is negative, and that is enough.
    fn check_stack(&mut self, block: Block) {
        let is_covered = self.stack_check.is_some_and(|shared| self.cfg.dominates(shared, block));
        if self.stack_check == Some(block) || !is_covered && deepens_stack(self.ssa, block) {
            let pointer = self.cursor.ins().get_stack_pointer(ADDRESS);
            let low = self.cursor.ins().ireduce(types::I32, pointer);
            let is_deep = self.cursor.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, low, 0);
            let [deep, next] = [true, false].map(|is_cold| self.new_block(is_cold));
            self.cursor.ins().brif(is_deep, deep, &[], next, &[]);
            self.cursor.goto_bottom(deep);
            let stub = self.stub(Stub::CheckStack);
            let call = self.cursor.ins().call(stub, &[]);
            self.add_site(call, SiteKind::Trap(TrapKind::StackOverflow), &[]);
            self.cursor.ins().jump(next, &[]);
            self.cursor.goto_bottom(next);
        }
    }

    pub fn check_interrupt(&mut self) {
        if self.batch.backend.options.interruptible {
            let context = abi::context(&mut self.cursor);
            let offset = offset_of!(Context, interrupt) as i32;
            let flag = self.cursor.ins().load(ADDRESS, CHECKED, context, offset);
            let is_set = self.cursor.ins().atomic_load(types::I32, CHECKED, flag);
            self.trap_if(is_set, TrapKind::Interrupted);
        }
    }
}
