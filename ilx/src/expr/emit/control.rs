//! Branches, loops, jumps and handlers.

use super::frame::Mark;
use super::{Dest, Emitter, Waiting};
use crate::expr::tree::Branch;
use crate::expr::tree::Node;
use crate::expr::{Expr, Target, Var};
use crate::{BinaryOp, Callee, CaseRef, CompareOp, FuncRef, Instr, Place, Scalar, Type, UnaryOp};

/// Up to this many keys are tested one by one.
const FEW_KEYS: usize = 3;
/// A jump table may have this many entries for each key.
const TABLE_SLACK: u64 = 4;

impl Emitter<'_> {
    pub fn if_(&mut self, condition: Expr, yes: Expr, no: Expr, dest: Dest) {
        let (otherwise, end) = (self.new_mark("else"), self.new_mark("end"));
        self.branch_when(condition, false, otherwise);
        self.expr(yes, dest);
        self.goto(end);
        self.place(otherwise);
        self.expr(no, dest);
        self.place(end);
    }

    /// `instr` gives the value, unless it branches: then `otherwise` does.
    pub fn or_else(&mut self, instr: &Instr, operands: &[Expr], otherwise: Expr, dest: Dest) {
        let (failed, end) = (self.new_mark("else"), self.new_mark("end"));
        self.operands(operands);
        if self.frame.is_reachable {
            let mut instr = instr.clone();
            let label = self.label(failed);
            instr.for_each_label_mut(|placeholder| *placeholder = label);
            self.instruction(instr, dest);
        }
        self.goto(end);
        self.place(failed);
        self.expr(otherwise, dest);
        self.place(end);
    }

    /// Goes to `mark` if `condition` is `sense`, without making a `bool` where it can.
    fn branch_when(&mut self, condition: Expr, sense: bool, mark: Mark) {
        crate::with_stack(|| match self.node(condition).node {
            Node::Op(Instr::Const(value), _) if (value.bits() != 0) == sense => self.goto(mark),
            Node::Op(Instr::Const(_), _) => {}
            Node::Op(Instr::Unary(UnaryOp::Not), ref operand) => {
                self.branch_when(operand[0], !sense, mark)
            }
            Node::If(test, yes, no) => {
                let end = self.new_mark("end");
                let outcome = |arm| match self.node(arm).node {
                    Node::Op(Instr::Const(value), _) if (value.bits() != 0) == sense => Some(mark),
                    Node::Op(Instr::Const(_), _) => Some(end),
                    _ => None,
                };
                let rest = match (outcome(yes), outcome(no)) {
                    (Some(decided), _) => {
                        self.branch_when(test, true, decided);
                        no
                    }
                    (None, Some(decided)) => {
                        self.branch_when(test, false, decided);
                        yes
                    }
                    (None, None) => {
                        let otherwise = self.new_mark("else");
                        self.branch_when(test, false, otherwise);
                        self.branch_when(yes, sense, mark);
                        self.goto(end);
                        self.place(otherwise);
                        no
                    }
                };
                self.branch_when(rest, sense, mark);
                self.place(end);
            }
            _ => {
                self.expr(condition, Dest::Stack);
                self.branch(mark, |label| Instr::BranchIf(sense, label));
            }
        })
    }

    pub fn switch(&mut self, value: Expr, arms: &[(i64, Expr)], default: Expr, dest: Dest) {
        self.expr(value, Dest::Stack);
        if self.node(value).ty != Some(Type::I64) {
            self.push(Instr::Convert(Scalar::I64));
        }
        let key = Place::Local(self.new_local(&"key".into(), Type::I64));
        self.push(Instr::Store(key));
        let marks: Vec<_> = arms.iter().map(|arm| (arm.0, self.new_mark("arm"))).collect();
        let (otherwise, end) = (self.new_mark("default"), self.new_mark("end"));
        if self.frame.is_reachable {
            self.search(key, &marks, otherwise);
        }
        let bodies = marks.iter().zip(arms).map(|(mark, arm)| (mark.1, arm.1));
        for (mark, body) in [(otherwise, default)].into_iter().chain(bodies) {
            self.place(mark);
            self.expr(body, dest);
            self.goto(end);
        }
        self.place(end);
    }

    /// Goes to the mark for `key` among the sorted `arms`, by tables where they are dense and by
    /// halving where they are not.
    fn search(&mut self, key: Place, arms: &[(i64, Mark)], otherwise: Mark) {
        if arms.len() <= FEW_KEYS {
            arms.iter().for_each(|&(value, mark)| self.test(key, CompareOp::Eq, value, mark));
            return self.goto(otherwise);
        }
        let low = arms[0].0;
        let span = arms[arms.len() - 1].0.abs_diff(low);
        if span < TABLE_SLACK * arms.len() as u64 {
            let mut table = vec![self.label(otherwise); span as usize + 1];
            for &(value, mark) in arms {
                table[value.abs_diff(low) as usize] = self.label(mark);
            }
            self.push(Instr::Load(key));
            if low != 0 {
                self.push(Instr::Const(low.into()));
                self.push(Instr::Binary(BinaryOp::Sub));
            }
            self.push(Instr::Switch(table.into()));
            return self.goto(otherwise);
        }
        let (lower, upper) = arms.split_at(arms.len() / 2);
        let above = self.new_mark("above");
        self.test(key, CompareOp::Ge, upper[0].0, above);
        self.search(key, lower, otherwise);
        self.place(above);
        self.search(key, upper, otherwise);
    }

    fn test(&mut self, key: Place, op: CompareOp, value: i64, mark: Mark) {
        self.push(Instr::Load(key));
        self.push(Instr::Const(value.into()));
        self.push(Instr::Compare(op));
        self.branch(mark, |label| Instr::BranchIf(true, label));
    }

    pub fn case(&mut self, value: Expr, arms: &[Branch], default: Option<Expr>, dest: Dest) {
        let held =
            if self.is_inert(value) { Waiting::Unevaluated(value) } else { self.hold(value) };
        let Some(ty) = self.node(value).ty.filter(|_| self.frame.is_reachable) else { return };
        let union = self.number(ty);
        let end = self.new_mark("end");
        let cases = self.tree.cases(ty).unwrap_or_default();
        let names: Vec<_> = arms.iter().map(|arm| cases[arm.case as usize].name.clone()).collect();
        let marks: Vec<_> = names.into_iter().map(|name| self.new_mark(name)).collect();
        // Without a default, the first arm is the one that is fallen into.
        let listed = arms.iter().zip(&marks).skip(usize::from(default.is_none()));
        let table = listed.map(|(arm, &mark)| (arm.case, self.label(mark))).collect();
        self.push_waiting(&[held]);
        self.push_located(Instr::DataCase(union, table));
        if let Some(default) = default {
            self.expr(default, dest);
            self.goto(end);
        }
        for (arm, mark) in arms.iter().zip(marks) {
            self.place(mark);
            for (index, &var) in (0..).zip(&arm.fields) {
                if self.captures.usage[var.index as usize].is_used {
                    self.push_waiting(&[held]);
                    self.push(Instr::LoadData(CaseRef { union, index: arm.case }, index));
                    self.declare(var);
                    self.initialise(var);
                }
            }
            self.expr(arm.body, dest);
            self.goto(end);
        }
        self.place(end);
    }

    /// Gives `target` a mark, and its parameters their locals.
    fn open_target(&mut self, target: Target) -> Mark {
        let mark = self.new_mark(self.tree[target].name.clone());
        let storages =
            self.tree[target].params.clone().iter().map(|&var| self.declare(var)).collect();
        self.frame.targets.insert(target, (mark, storages));
        mark
    }

    /// Pops the values of the parameters of `target`.
    fn pass_to(&mut self, target: Target) -> Mark {
        let (mark, storages) = self.frame.targets[&target].clone();
        for (&var, storage) in self.tree[target].params.clone().iter().zip(storages).rev() {
            self.initialise_at(var, storage);
        }
        mark
    }

    pub fn block(&mut self, target: Target, handler: Expr, body: Expr, dest: Dest) {
        let mark = self.open_target(target);
        let end = self.new_mark("end");
        self.expr(body, dest);
        self.goto(end);
        self.place(mark);
        // The parameters are not in scope in the body, which may have bound them for itself.
        self.rebind(&self.tree[target].params.clone(), &self.frame.targets[&target].1.clone());
        self.expr(handler, dest);
        self.place(end);
    }

    pub fn enter_loop(&mut self, target: Target, initial: &[Expr]) {
        self.operands(initial);
        if self.frame.is_reachable {
            let mark = self.open_target(target);
            self.pass_to(target);
            self.label(mark);
            self.place(mark);
        }
    }

    pub fn jump(&mut self, target: Target, args: &[Expr]) {
        self.operands(args);
        let mark = self.pass_to(target);
        self.goto(mark);
    }

    pub fn try_(&mut self, body: Expr, thrown: Var, handler: Expr, dest: Dest) {
        let (catch, end) = (self.new_mark("catch"), self.new_mark("end"));
        self.branch(catch, Instr::Try);
        self.frame.open_tries += 1;
        self.expr(body, dest);
        self.goto(end);
        self.frame.open_tries -= 1;
        self.push_anyway(Instr::EndTry);
        self.place(catch);
        self.declare(thrown);
        self.initialise(thrown);
        if self.frame.is_reachable {
            self.frame.handlers.insert(thrown.get(), catch);
        }
        self.expr(handler, dest);
        self.frame.handlers.remove(&thrown.get());
        self.place(end);
    }

    /// Throws the top of the stack, with the backtrace of what `handler` has caught.
    pub fn rethrow(&mut self, handler: Option<Mark>) {
        if self.frame.is_reachable {
            let instr = handler.map_or(Instr::Throw, |mark| Instr::Rethrow(self.label(mark)));
            self.push_located(instr);
        }
    }

    /// `expr` is the guard itself, and `function` stands for the `fn` that `body` becomes.
    pub fn guard(
        &mut self,
        expr: Expr,
        function: Var,
        body: Expr,
        exceptions: [Expr; 2],
        dest: Dest,
    ) {
        let exceptions = self.hoist(&exceptions, exceptions.len());
        if !self.frame.is_reachable {
            return;
        }
        let known = self.lift_guarded(expr, function, body);
        let call = |this: &mut Self| {
            known.captures.iter().for_each(|&var| this.load(var));
            this.push_waiting(&exceptions);
            let type_args = known.type_args.iter().map(|&ty| this.number(ty)).collect();
            this.push_located(Instr::Call(Callee::Guarded(FuncRef { id: known.id, type_args })));
            if this.node(body).ty.is_some() { this.deliver(dest) } else { this.push(Instr::Trap) }
        };
        if self.frame.open_tries > 0 {
            return call(self);
        }
        // `callguard` needs a `try` in its own function, so this one passes on what it catches.
        let (catch, end) = (self.new_mark("catch"), self.new_mark("end"));
        self.branch(catch, Instr::Try);
        call(self);
        self.goto(end);
        self.push_anyway(Instr::EndTry);
        self.place(catch);
        self.rethrow(Some(catch));
        self.place(end);
    }
}
