//! One block as statements.
//!
//! A value that has no name and one use, in its own block, is written where it is used. So a load
//! moves later, but never past anything that writes. A block parameter is a variable, assigned on
//! each edge.

use ilx::{CompareOp, Literal, Scalar, WorkItem};
use ilx_lower::ssa::{Block, Call, Callee, Exit, Op, Target, Then, Trap, Ty, Value};

use super::{Emitter, Facet, grid_size};
use crate::translate::analysis::{Kind, Landing, is_barrier};
use crate::translate::c::{Assign, Expr, Stmt, Var, scalar_type};
use crate::translate::refuse::c_function;
use crate::translate::structure::{Arm, Node};

/// An expression with more parts than this gets a variable, to keep lines short.
const LARGEST_EXPRESSION: usize = 16;

/// The most values that wait at once, which keeps finding one quick.
const MOST_WAITING: usize = 32;

impl<'a> Emitter<'a> {
    pub(super) fn block(&mut self, block: Block) -> Node {
        let (func, facts) = (&self.kernel.func, self.facts);
        let in_loop = self.kernel.loops.innermost(block).is_some();
        let (mut code, mut barriers) = (Vec::new(), 0);
        for &inst in &func.blocks[block].insts {
            let op = func.values[inst].op;
            if is_barrier(op, in_loop) {
                self.settle_loads(&mut code);
                self.barrier(Landing::Barrier(inst), &mut code);
                barriers += 1;
            }
            match op {
                _ if !facts.uses.is_needed[inst] => {}
                Op::Barrier => {}
                Op::TrapIf { .. } => {
                    code.push(self.check(inst, facts.landings.after(block, barriers)))
                }
                Op::StoreBuffer(_) => {
                    let store = self.store(inst);
                    self.settle_loads(&mut code);
                    code.push(store);
                }
                Op::Atomic(..) => {
                    let atomic = self.atomic(inst);
                    self.effect(Some(inst), atomic, &mut code);
                }
                Op::NewBuffer { .. } => self.new_buffer(inst, in_loop, &mut code),
                Op::ConstBuffer(table) => self.constant_buffer(inst, table),
                _ => self.compute(inst, block, &mut code),
            }
        }
        let landing = facts.landings.after(block, barriers);
        if landing == Some(Landing::Branch(block)) {
            self.settle_loads(&mut code);
        }
        let arms = self.exit(block, landing, &mut code);
        Node { code, arms, ..Node::default() }
    }

    /// The expression for a scalar, or for the length of a buffer.
    pub(super) fn number(&mut self, value: Value) -> Expr {
        self.facet(value, Facet::Number)
    }

    pub(super) fn facet(&mut self, value: Value, facet: Facet) -> Expr {
        if let Some(index) = self.waiting.iter().position(|(waiting, _)| *waiting == value) {
            return self.waiting.remove(index).1;
        }
        match (self.kernel.func.as_literal(value), self.known.get(&(value, facet)), facet) {
            (Some(literal), ..) => Expr::Literal(literal),
            (_, Some(known), _) => known.clone(),
            // What is left is an empty buffer, or one of another kind in a slot that cases share.
            (_, None, Facet::Number) => Expr::int(0),
            (_, None, Facet::Pointer(kind)) => Expr::int(0).cast(&self.pointer_type(value, kind)),
        }
    }

    fn facets(&self, value: Value) -> Vec<Facet> {
        let pointers = self.facts.buffers.kinds(value).into_iter().map(Facet::Pointer);
        let is_memory = matches!(self.kernel.func.ty(value), Ty::Memory(_));
        pointers.chain((!is_memory).then_some(Facet::Number)).collect()
    }

    /// An instruction without an effect.
    fn compute(&mut self, inst: Value, block: Block, code: &mut Vec<Stmt>) {
        let (func, uses) = (&self.kernel.func, &self.facts.uses);
        let data = &func.values[inst];
        if matches!(data.op, Op::Length { .. } | Op::BufferMemory) {
            for facet in self.facets(inst) {
                let same = self.facet(data.args[0], facet);
                let same = match same {
                    Expr::Literal(_) => same.exactly(Scalar::I64),
                    _ => same,
                };
                self.known.insert((inst, facet), same);
            }
        } else if !matches!(data.ty, Ty::Scalar(_)) {
            let mut condition = self.number(data.args[0]);
            if !matches!(condition, Expr::Var(_)) {
                self.assign(data.args[0], condition, code);
                condition = self.number(data.args[0]);
            }
            for facet in self.facets(inst) {
                let [a, b] = [1, 2].map(|side| self.facet(data.args[side], facet));
                let chosen = Expr::Choose([condition.clone(), a, b].into());
                code.push(Stmt::Assign(Assign(self.variable_for(inst, facet), chosen)));
            }
        } else {
            let value = match data.op {
                Op::LoadBuffer(_) => self.load(inst),
                Op::WorkItem(question, dimension) => self.work_item(question, dimension),
                _ => self.arithmetic(inst),
            };
            let is_widened_variable = data.op == Op::Convert
                && self.facts.ranges.never_wraps(inst)
                && matches!(&value, Expr::Prefix(_, operand) if matches!(**operand, Expr::Var(_)));
            let is_small = value.count(|_| true) <= LARGEST_EXPRESSION;
            let is_used_once = uses.count[inst] == 1 && !uses.escapes[inst];
            if self.name_of(inst).is_some() && !(is_used_once && self.passes_on_name(inst, block)) {
                self.assign(inst, value, code);
            } else if is_widened_variable {
                self.known.insert((inst, Facet::Number), value);
            } else if is_used_once && is_small {
                self.waiting.push((inst, value));
            } else {
                self.assign(inst, value, code);
            }
            if self.waiting.len() > MOST_WAITING {
                let (oldest, value) = self.waiting.remove(0);
                self.assign(oldest, value, code);
            }
        }
    }

    /// Whether `block` passes `value` to a parameter of the same name, which can stand for both.
    fn passes_on_name(&self, value: Value, block: Block) -> bool {
        let func = &self.kernel.func;
        let Exit::Jump(Target { block: next, args }) = &func.blocks[block].exit else {
            return false;
        };
        let mut moves = args.iter().zip(&func.blocks[*next].params);
        moves.any(|(&arg, &param)| arg == value && self.name_of(param) == self.name_of(value))
    }

    fn work_item(&self, question: WorkItem, dimension: u8) -> Expr {
        let function = match question {
            WorkItem::GlobalSize if usize::from(dimension) < self.masked_dimensions => {
                return Expr::Atom(grid_size(dimension.into()));
            }
            WorkItem::GroupCount => "num_groups",
            _ => question.name(),
        };
        Expr::Atom(format!("get_{function}({dimension})")).cast("long")
    }

    /// A call that may write memory, and the value that receives what it gives.
    fn effect(&mut self, result: Option<Value>, call: Expr, code: &mut Vec<Stmt>) {
        self.settle_loads(code);
        match result.filter(|&result| self.facts.uses.count[result] > 0) {
            Some(result) => self.assign(result, call, code),
            None => code.push(Stmt::Do(call)),
        }
    }

    /// Gives a variable to each waiting value that reads memory.
    fn settle_loads(&mut self, code: &mut Vec<Stmt>) {
        let reads =
            |(_, value): &mut (Value, Expr)| value.count(|e| matches!(e, Expr::Element(..))) > 0;
        for (inst, value) in self.waiting.extract_if(.., reads).collect::<Vec<_>>() {
            self.assign(inst, value, code);
        }
    }

    fn assign(&mut self, inst: Value, value: Expr, code: &mut Vec<Stmt>) {
        code.push(Stmt::Assign(Assign(self.variable_for(inst, Facet::Number), value)));
    }

    /// The user's name for a value. One that starts with `_` is a compiler's temporary.
    pub(super) fn name_of(&self, value: Value) -> Option<&'a str> {
        self.kernel.func.names[value].as_deref().filter(|name| !name.starts_with('_'))
    }

    fn variable_for(&mut self, value: Value, facet: Facet) -> Var {
        if let Some(&Expr::Var(var)) = self.known.get(&(value, facet)) {
            return var;
        }
        let data = &self.kernel.func.values[value];
        let name = match (self.name_of(value), data.op) {
            (Some(name), _) => name.into(),
            (None, Op::WorkItem(question, dimension)) => format!("{}{dimension}", question.name()),
            (None, _) => format!("t{}", self.vars.len()),
        };
        let (name, ty) = match (facet, data.ty) {
            (Facet::Pointer(kind), _) => (name, self.pointer_type(value, kind)),
            (Facet::Number, Ty::Scalar(scalar)) => (name, format!("{} ", scalar_type(scalar))),
            (Facet::Number, _) => (name + "_len", "long ".into()),
        };
        let var = self.variable(&name, Some(ty));
        self.known.insert((value, facet), Expr::Var(var));
        var
    }

    fn exit(&mut self, block: Block, landing: Option<Landing>, code: &mut Vec<Stmt>) -> Vec<Arm> {
        let data = &self.kernel.func.blocks[block];
        let onward = |to| vec![Arm { condition: None, moves: Vec::new(), to }];
        match data.exit {
            Exit::Return(_) => onward(None),
            Exit::Jump(ref target) => vec![self.arm(None, target)],
            Exit::Branch(condition, [ref then, ref otherwise]) => {
                let condition = self.number(condition);
                vec![self.arm(Some(condition), then), self.arm(None, otherwise)]
            }
            Exit::Switch(value, ref targets) => self.switch(value, targets),
            Exit::Call(ref call) => onward(self.call(call, code)),
            Exit::Trap(trap) => {
                code.extend(self.trap(trap, data.position, None, landing));
                Vec::new()
            }
            Exit::Impossible => {
                code.extend(self.trap(Trap::Unreachable, data.position, None, landing));
                Vec::new()
            }
            Exit::Throw(_) => unreachable!("throws are refused"),
        }
    }

    fn switch(&mut self, value: Value, targets: &[Target]) -> Vec<Arm> {
        let (scalar, value) = (self.scalar(value), self.number(value));
        let (otherwise, cases) = targets.split_last().expect("a switch has a last target");
        let mut arms = Vec::new();
        let mut first = 0;
        for run in cases.chunk_by(|a, b| a == b) {
            let key = |index: usize| Expr::Literal(Literal::from_bits(scalar, index as u64));
            // Short runs share an arm; the rest would make an expression of any depth.
            for keys in (first..first + run.len()).collect::<Vec<_>>().chunks(LARGEST_EXPRESSION) {
                let tests =
                    keys.iter().map(|&index| value.clone().compare(CompareOp::Eq, key(index)));
                if run[0] != *otherwise {
                    arms.push(self.arm(tests.reduce(|any, test| any.infix("||", test)), &run[0]));
                }
            }
            first += run.len();
        }
        arms.push(self.arm(None, otherwise));
        arms
    }

    /// Gives the block that follows, unless it is a tail call.
    fn call(&mut self, call: &Call, code: &mut Vec<Stmt>) -> Option<Block> {
        let Callee::Import(import) = call.callee else { unreachable!("other calls are refused") };
        let lowerer = &self.kernel.lowerer;
        let import = &lowerer.module()[import];
        let args = call.args.iter().zip(&import.params).map(|(&arg, param)| {
            match Kind::of(&lowerer.types()[param.ty]) {
                Some(kind) => self.facet(arg, Facet::Pointer(kind)),
                None => {
                    let operand = self.number(arg).exactly(self.scalar(arg));
                    self.library_operand(operand, self.scalar(arg))
                }
            }
        });
        let invocation = Expr::Call(c_function(&import.name).into(), args.collect());
        let Then::Next(next) = call.then else {
            self.effect(None, invocation, code);
            return None;
        };
        self.effect(self.kernel.func.blocks[next].params.first().copied(), invocation, code);
        Some(next)
    }

    fn arm(&mut self, condition: Option<Expr>, target: &Target) -> Arm {
        let mut moves = Vec::new();
        let params = self.kernel.func.blocks[target.block].params.iter().zip(&target.args);
        for (&param, &arg) in params.filter(|(param, _)| self.facts.uses.is_needed[**param]) {
            for facet in self.facets(param) {
                let (var, value) = (self.variable_for(param, facet), self.facet(arg, facet));
                if value != Expr::Var(var) {
                    moves.push(Assign(var, value));
                }
            }
        }
        Arm { condition, moves: self.in_sequence(moves), to: Some(target.block) }
    }

    /// Orders assignments that are meant to happen at once, saving values to break cycles.
    fn in_sequence(&mut self, mut moves: Vec<Assign>) -> Vec<Stmt> {
        let (mut out, mut saved) = (Vec::new(), Vec::new());
        while !moves.is_empty() {
            let is_free = |index: &usize| {
                let others = moves.iter().enumerate().filter(|(other, _)| other != index);
                !others.into_iter().any(|(_, Assign(_, value))| value.mentions(moves[*index].0))
            };
            match (0..moves.len()).find(is_free) {
                Some(index) => out.push(moves.remove(index)),
                None => {
                    let Assign(var, value) = moves.remove(0);
                    let (name, ty) =
                        (format!("next_{}", self.vars[var].name), self.vars[var].ty.clone());
                    let next = self.variable(&name, ty);
                    out.push(Assign(next, value));
                    saved.push(Assign(var, Expr::Var(next)));
                }
            }
        }
        out.into_iter().chain(saved).map(Stmt::Assign).collect()
    }

    pub(super) fn scalar(&self, value: Value) -> Scalar {
        let Ty::Scalar(scalar) = self.kernel.func.ty(value) else { unreachable!("it is a scalar") };
        scalar
    }
}
