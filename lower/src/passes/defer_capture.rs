//! Makes a continuation only on the paths that need one.
//!
//! The adapter of a handler's `suspended` runs on top of the frames that suspended, and starts with
//! the `capture` that moves them to the heap. Once the method has been inlined there, this moves the
//! capture down each path to the continuation's first use.
//!
//! - If that is a tail `resume`, the frames are still in place, so it becomes a `reply`, which returns
//!   to them. This is tail resumption (Leijen, 2017), found by path and not by handler.
//! - Where no use is left, the frames are dropped by `abandon`.
//!
//! No program can tell: until the capture, the runtime hides those frames from throws, guards,
//! suspensions and backtraces. A continuation that has not been made cannot have been spent.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ssa::*;

/// `receiver` gives the constant that has taken the place of the handler, if one has.
pub fn defer_capture(func: &mut Function, receiver: impl FnOnce() -> Option<Const>) -> bool {
    let entry = &func.blocks[Function::ENTRY];
    let Some(at) = entry.insts.iter().position(|&inst| func.values[inst].op == Op::Capture) else {
        return false;
    };
    let continuation = entry.insts[at];
    if entry.insts.iter().any(|&inst| needs_object(&func.values[inst], continuation)) {
        return false;
    }
    func.blocks[Function::ENTRY].insts.remove(at);
    let cfg = Cfg::new(func);
    let mut variables = Variables::default();
    let var = variables.declare(Ty::Ref);
    let is_live = live_blocks(func, &cfg, continuation);
    let this = receiver().map_or(func.params()[0], |constant| func.constant(constant));
    let mut deferral =
        Deferral { func, this, continuation, is_live, variables, var, aliases: Aliases::default() };
    let is_pending = deferral.pending_blocks(&cfg);
    for &block in &cfg.order {
        deferral.rewrite(block, &is_pending);
    }
    let Deferral { func, variables, aliases, .. } = deferral;
    variables.finish(func, aliases);
    super::forward::forward_suspensions(func);
    true
}

fn needs_object(inst: &ValueData, continuation: Value) -> bool {
    inst.op != Op::IsSpent && inst.args.contains(&continuation)
}

/// The blocks from whose start some path uses `value`.
fn live_blocks(func: &Function, cfg: &Cfg, value: Value) -> EntitySet<Block> {
    let uses = |&block: &Block| {
        let data = &func.blocks[block];
        data.insts.iter().any(|&inst| func.values[inst].args.contains(&value))
            || data.exit.uses().any(|used| used == value)
    };
    let mut pending: Vec<Block> = cfg.order.iter().copied().filter(uses).collect();
    let mut is_live = EntitySet::new();
    while let Some(block) = pending.pop() {
        if is_live.insert(block) {
            pending.extend(cfg.predecessors(block));
        }
    }
    is_live
}

struct Deferral<'a> {
    func: &'a mut Function,
    /// The handler that is running.
    this: Value,
    /// The capture that has been removed, which stands for the continuation until the end.
    continuation: Value,
    is_live: EntitySet<Block>,
    variables: Variables,
    var: Var,
    aliases: Aliases,
}

impl Deferral<'_> {
    /// The blocks that are always entered before the capture, and can still use it.
    fn pending_blocks(&self, cfg: &Cfg) -> SecondaryMap<Block, bool> {
        let captures = |block: Block| {
            let data = &self.func.blocks[block];
            data.insts.iter().any(|&inst| needs_object(&self.func.values[inst], self.continuation))
                || data.exit.uses().any(|used| used == self.continuation)
        };
        let mut is_pending = SecondaryMap::new();
        let mut left = Vec::new();
        for &block in &cfg.order {
            is_pending[block] = block == Function::ENTRY || self.is_live.contains(block);
            if captures(block) {
                left.push(block);
            }
        }
        while let Some(block) = left.pop() {
            let successors = self.func.blocks[block].exit.successors();
            left.extend(successors.filter(|&next| std::mem::take(&mut is_pending[next])));
        }
        is_pending
    }

    fn rewrite(&mut self, block: Block, is_pending: &SecondaryMap<Block, bool>) {
        let mut waits = is_pending[block];
        let insts = std::mem::take(&mut self.func.blocks[block].insts);
        for inst in insts {
            let data = &self.func.values[inst];
            if waits && data.op == Op::IsSpent && data.args[0] == self.continuation {
                self.aliases.set(inst, self.func.literal(false));
                continue;
            }
            if self.func.values[inst].args.contains(&self.continuation) {
                if std::mem::take(&mut waits) {
                    self.leave_frames(block, true);
                }
                let made = self.variables.read(self.func, block, self.var);
                let args = self.func.values[inst].args.iter_mut();
                args.filter(|arg| **arg == self.continuation).for_each(|arg| *arg = made);
            }
            self.func.blocks[block].insts.push(inst);
        }

        if waits && self.reply(block) {
            return;
        }
        let continuation = self.continuation;
        if self.func.blocks[block].exit.uses().any(|used| used == continuation) {
            if std::mem::take(&mut waits) {
                self.leave_frames(block, true);
            }
            let made = self.variables.read(self.func, block, self.var);
            self.func.blocks[block].exit.map_uses(|it| if it == continuation { made } else { it });
        }
        if waits {
            self.leave_on_edges(block, is_pending);
        }
    }

    /// Appends to `block` a capture, or else an `abandon`.
    fn leave_frames(&mut self, block: Block, is_needed: bool) {
        let position = self.func.values[self.continuation].position;
        if is_needed {
            let made = self.func.append(block, Op::Capture, &[], Ty::Ref, position);
            self.variables.write(block, self.var, made);
        } else {
            self.func.append(block, Op::Abandon, &[], Ty::Void, position);
        }
    }

    /// `block` ends before the capture. Leaves the frames on each way out that does not wait too.
    fn leave_on_edges(&mut self, block: Block, is_pending: &SecondaryMap<Block, bool>) {
        if let Exit::Branch(condition, targets) = &self.func.blocks[block].exit
            && self.aliases.resolve(*condition) != *condition
        {
            self.func.blocks[block].exit = Exit::Jump(targets[1].clone());
        }
        let successors: Vec<Block> = self.func.blocks[block].exit.successors().collect();
        if !successors.iter().any(|&next| self.is_live.contains(next)) {
            return self.leave_frames(block, false);
        }
        for (index, next) in successors.into_iter().enumerate().filter(|it| !is_pending[it.1]) {
            if let Exit::Call(_) = self.func.blocks[block].exit {
                // Nothing else leads there, so it would wait if it had a use for the continuation.
                self.leave_frames(next, false);
                self.func.blocks[next].insts.rotate_right(1);
            } else {
                let between = self.func.split_edge(Edge { from: block, index });
                self.leave_frames(between, self.is_live.contains(next));
            }
        }
    }

    /// Turns a tail `resume` of the continuation that ends `block` into a `reply`, if there is one.
    fn reply(&mut self, block: Block) -> bool {
        let Exit::Call(call) = &mut self.func.blocks[block].exit else { return false };
        let (Callee::Control(Control::Resume(with), tag), Then::Return) = (call.callee, call.then)
        else {
            return false;
        };
        if call.args[0] != self.continuation || call.args[1..].contains(&self.continuation) {
            return false;
        }
        call.callee = Callee::Control(Control::Reply(with), tag);
        call.args.remove(0);
        if call.args[1] == self.this {
            call.args.truncate(1);
        }
        true
    }
}
