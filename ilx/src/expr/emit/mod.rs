//! Translates checked trees to stack code.
//!
//! Assumes that there are no mistakes. Keeps one invariant: an expression that
//! [needs an empty stack](NodeData::needs_empty_stack) starts with one, because the operands before
//! it wait in locals. So a jump never has anything to pop, and a `try` can be anywhere.

mod calls;
mod closures;
mod control;
mod frame;
mod lifting;
mod packs;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::captures::Captures;
use super::tree::{Node, NodeData, Position, Tree};
use super::{Expr, Var};
use crate::{FuncId, Instr, Name, Place, Type, TypeId};
use closures::Binding;
use frame::Frame;
use packs::Pack;

/// Gives each of the tree's definitions its body, and declares what those need.
pub(super) fn definitions(tree: &mut Tree, captures: &Captures) {
    let nodes = std::mem::take(&mut tree.nodes);
    let definitions = std::mem::take(&mut tree.definitions);
    let mut emitter = Emitter {
        bindings: vec![Binding::Value; tree.vars.len()],
        tree,
        nodes: &nodes,
        captures,
        frame: Frame::default(),
        prefix: "".into(),
        at: None,
        cell: None,
        partials: FxHashMap::default(),
        packs: FxHashMap::default(),
    };
    for (id, definition) in definitions {
        (emitter.prefix, emitter.at) = (emitter.tree.module[id].name.clone(), definition.at);
        let mut frame = emitter.new_frame(&definition.generics);
        definition.this.into_iter().for_each(|this| emitter.bind_self(&mut frame, this));
        let body = definition.body.expect("checked to be defined");
        emitter.tree.module[id].body = Some(emitter.body(frame, &definition.params, body));
    }
}

struct Emitter<'a> {
    tree: &'a mut Tree,
    nodes: &'a [NodeData],
    captures: &'a Captures,
    /// What each variable in scope stands for.
    bindings: Vec<Binding>,
    /// The body being written.
    frame: Frame,
    /// The name of the top-level function, which starts the names of all that is lifted from it.
    prefix: Name,
    at: Position,
    /// The class of cells, once one is needed.
    cell: Option<TypeId>,
    /// The closure that stands for a function with this many of its steps supplied, and with
    /// identity or without.
    partials: FxHashMap<(FuncId, usize, bool), TypeId>,
    /// By the variable that holds each.
    packs: FxHashMap<Var, Pack>,
}

/// Where the value of an expression goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dest {
    Stack,
    Nowhere,
    /// Out of the function. The stack is empty.
    Caller,
}

/// An operand whose turn to be pushed has not come.
#[derive(Clone, Copy)]
enum Waiting {
    Unevaluated(Expr),
    Local(u32),
}

type WaitingList = SmallVec<[Waiting; 4]>;

impl<'a> Emitter<'a> {
    fn node(&self, expr: Expr) -> &'a NodeData {
        &self.nodes[expr.0 as usize]
    }

    fn expr(&mut self, expr: Expr, dest: Dest) {
        let at = self.at;
        crate::with_stack(|| {
            let mut next = Some(expr);
            while let Some(expr) = next.filter(|_| self.frame.is_reachable) {
                next = self.step(expr, dest);
            }
        });
        self.at = at;
    }

    /// Emits `expr`, but for a last part whose value is its own, which it returns.
    fn step(&mut self, expr: Expr, dest: Dest) -> Option<Expr> {
        let data = self.node(expr);
        self.at = data.at.or(self.at);
        match data.node {
            _ if dest == Dest::Nowhere && self.is_inert(expr) => {}
            Node::Get(var) => self.get(var, dest),
            Node::Set(var, value) => self.set(var, value, dest),
            Node::Op(ref instr, ref operands) => self.op(instr, operands, dest),
            Node::Partial(ref instr, ref operands, otherwise) => {
                self.or_else(instr, operands, otherwise, dest)
            }
            Node::Typed(value) => return Some(value),
            Node::Let(var, value, body) => {
                self.let_(var, value);
                return Some(body);
            }
            Node::LetRec(ref group, body) => {
                self.functions(expr, group);
                return Some(body);
            }
            Node::Seq(ref exprs) => {
                let (last, rest) = exprs.split_last()?;
                rest.iter().for_each(|&expr| self.expr(expr, Dest::Nowhere));
                return Some(*last);
            }
            Node::Lambda(..) => {
                self.anonymous(expr);
                self.deliver(dest);
            }
            Node::Func(id) => self.call_known(&self.top_level(id), None, &[], dest),
            Node::Apply(..) => self.apply(expr, dest),
            Node::Object(ref object) => self.object(expr, object, dest),
            Node::If(condition, yes, no) => self.if_(condition, yes, no, dest),
            Node::Switch(value, ref arms, default) => self.switch(value, arms, default, dest),
            Node::Case(value, ref arms, default) => self.case(value, arms, default, dest),
            Node::Block { target, handler, body } => self.block(target, handler, body, dest),
            Node::Loop(target, ref initial, body) => {
                self.enter_loop(target, initial);
                return Some(body);
            }
            Node::Jump(target, ref args) => self.jump(target, args),
            Node::Try { body, thrown, handler } => self.try_(body, thrown, handler, dest),
            Node::Guard { function, body, exceptions } => {
                self.guard(expr, function, body, exceptions, dest)
            }
        }
        None
    }

    /// Sends the value on top of the stack to `dest`.
    fn deliver(&mut self, dest: Dest) {
        match dest {
            Dest::Stack => {}
            Dest::Nowhere => self.push(Instr::Pop),
            Dest::Caller => self.push(Instr::Return),
        }
    }

    fn deliver_unit(&mut self, dest: Dest) {
        if dest != Dest::Nowhere {
            self.push(Instr::Unit);
            self.deliver(dest);
        }
    }

    fn let_(&mut self, var: Var, value: Expr) {
        if matches!(self.node(value).node, Node::Lambda(..)) && !self.tree[var].is_assigned {
            return self.functions(value, &[(var, value)]);
        }
        if self.captures.usage[var.index as usize].is_used {
            self.expr(value, Dest::Stack);
            self.declare(var);
            self.initialise(var);
        } else {
            self.expr(value, Dest::Nowhere);
        }
    }

    fn get(&mut self, var: Var, dest: Dest) {
        if let Binding::Function(known) = &self.bindings[var.index as usize] {
            return self.function_value(&known.clone(), dest);
        }
        self.load(var);
        if let Some(contents) = self.cell_contents(var) {
            self.push(Instr::LoadField(contents));
        }
        self.deliver(dest);
    }

    fn set(&mut self, var: Var, value: Expr, dest: Dest) {
        if let Some(contents) = self.cell_contents(var) {
            let value = self.hoist(&[value], 0);
            self.load(var);
            self.push_waiting(&value);
            self.push(Instr::StoreField(contents));
        } else {
            self.expr(value, Dest::Stack);
            self.store(var);
        }
        self.deliver_unit(dest);
    }

    fn op(&mut self, instr: &Instr, operands: &[Expr], dest: Dest) {
        self.operands(operands);
        match instr {
            Instr::Rethrow(_) => self.rethrow(self.frame.handlers.get(&operands[0]).copied()),
            _ => self.instruction(instr.clone(), dest),
        }
    }

    /// Emits `instr`, whose operands are on the stack.
    fn instruction(&mut self, mut instr: Instr, dest: Dest) {
        instr.for_each_type_mut(|ty| *ty = self.number(*ty));
        match instr {
            Instr::Call(callee) => self.call(callee, dest),
            Instr::Store(_)
            | Instr::StoreField(_)
            | Instr::StoreData(..)
            | Instr::StoreElement
            | Instr::StorePart(_)
            | Instr::CopyElements
            | Instr::FillElements
            | Instr::KeepAlive
            | Instr::Collect
            | Instr::Barrier
            | Instr::Independent => {
                self.push_located(instr);
                self.deliver_unit(dest);
            }
            Instr::Const(_) | Instr::Unit | Instr::Str(_) | Instr::Zero(_) => {
                self.push(instr);
                self.deliver(dest);
            }
            _ => {
                self.push_located(instr);
                self.deliver(dest);
            }
        }
    }

    /// Whether `expr` has no effect and the same value whenever it is evaluated.
    fn is_inert(&self, expr: Expr) -> bool {
        match self.node(expr).node {
            Node::Get(var) => !self.tree[var].is_assigned,
            Node::Op(Instr::Const(_) | Instr::Unit | Instr::Str(_) | Instr::Zero(_), _) => true,
            Node::Lambda(..) | Node::Func(_) => true,
            _ => false,
        }
    }

    /// Pushes the values of `operands`.
    fn operands(&mut self, operands: &[Expr]) {
        if let [only] = *operands {
            return self.expr(only, Dest::Stack);
        }
        let waiting = self.hoist(operands, 0);
        self.push_waiting(&waiting);
    }

    /// Evaluates into locals the first `at_least` operands, and as many more as it takes to leave
    /// none that needs an empty stack.
    fn hoist(&mut self, operands: &[Expr], at_least: usize) -> WaitingList {
        let last = operands.iter().rposition(|&operand| self.node(operand).needs_empty_stack);
        let hoisted = last.map_or(0, |last| last + 1).max(at_least);
        let wait = |(i, &operand): (usize, &Expr)| {
            if i >= hoisted || self.is_inert(operand) {
                Waiting::Unevaluated(operand)
            } else {
                self.hold(operand)
            }
        };
        operands.iter().enumerate().map(wait).collect()
    }

    /// Evaluates `expr` now, for use later and as often as needed.
    fn hold(&mut self, expr: Expr) -> Waiting {
        self.expr(expr, Dest::Stack);
        let local = self.new_local(&"t".into(), self.node(expr).ty.unwrap_or(Type::UNIT));
        self.push(Instr::Store(Place::Local(local)));
        Waiting::Local(local)
    }

    fn push_waiting(&mut self, operands: &[Waiting]) {
        for &operand in operands {
            match operand {
                Waiting::Unevaluated(expr) => self.expr(expr, Dest::Stack),
                Waiting::Local(local) => self.push(Instr::Load(Place::Local(local))),
            }
        }
    }
}
