//! Follows every path through a body until the stack at each label stops widening.
//!
//! A stack only widens, and what an instruction refuses it also refuses when widened, so an error
//! found on the way is an error at the fixed point.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::references::Outline;
use super::typing::Typing;
use super::{Site, Verifier};
use crate::context::Context;
use crate::problem::Problem;
use crate::stack::StackId;
use crate::subtype::Supertypes;
use crate::verified::BodyStacks;
use crate::{Body, BodyId, Callee, Error, Instr, Label, Type, limits};

/// The steps that any body may take, however short it is.
const FREE_STEPS: usize = 1 << 16;

pub(super) fn check(
    v: &mut Verifier,
    supertypes: &Supertypes,
    id: BodyId,
    context: &Context,
    body: &Body,
    outline: &Outline,
    stacks: &mut BodyStacks,
) -> Result<(), Error> {
    if body.code.is_empty() {
        return Err(v.error(Site::in_body(id, context.span), Problem::RunsOffEnd));
    }
    let range = stacks.before.len()..stacks.before.len() + body.code.len();
    stacks.before.resize(range.end, StackId::UNREACHED);
    stacks.ranges.insert(id, range.clone());

    let mut in_try = vec![false; if outline.tries.is_empty() { 0 } else { body.code.len() }];
    let mut covered = 0;
    for &(start, end) in &outline.tries {
        in_try[covered.max(start).min(end)..end].fill(true);
        covered = covered.max(end);
    }
    let typing = Typing::new(v, supertypes, context, body, &mut stacks.table);
    let before = &mut stacks.before[range];
    let mut flow = Flow { typing, body, outline, in_try, before, pending: BinaryHeap::new() };
    flow.run().map_err(|(index, problem)| v.error(Site::Instr(id, index), problem))
}

struct Flow<'a, 'm> {
    typing: Typing<'a, 'm>,
    body: &'a Body,
    outline: &'a Outline,
    /// For each instruction; empty if the body has no `try`.
    in_try: Vec<bool>,
    before: &'a mut [StackId],
    /// Instructions whose stack has changed, each with that stack. The earliest goes first, so that
    /// a label is usually visited once, after all the paths to it.
    pending: BinaryHeap<(Reverse<usize>, StackId)>,
}

impl Flow<'_, '_> {
    fn run(&mut self) -> Result<(), (usize, Problem)> {
        let size =
            self.body.code.iter().map(|(instr, _)| 1 + targets(instr).count()).sum::<usize>();
        let budget = FREE_STEPS + limits::VERIFIER_STEPS * size;
        self.before[0] = StackId::EMPTY;
        self.pending.push((Reverse(0), StackId::EMPTY));
        while let Some((Reverse(mut index), stack)) = self.pending.pop() {
            if self.before[index] != stack {
                continue;
            }
            self.typing.stack = stack;
            while self.step(index, budget).map_err(|problem| (index, problem))? {
                index += 1;
                if let Instr::Label(label) = self.body.code[index].0 {
                    self.merge(label, index, self.typing.stack)
                        .map_err(|problem| (index, problem))?;
                    break;
                }
                self.before[index] = self.typing.stack;
            }
        }
        Ok(())
    }

    /// Checks one instruction and its branches, and tells whether control goes on to the next.
    fn step(&mut self, index: usize, budget: usize) -> Result<bool, Problem> {
        let instr = &self.body.code[index].0;
        self.typing.instruction(instr)?;
        self.typing.v.limit(
            self.typing.steps,
            budget,
            "checking this body takes too many steps",
        )?;
        self.typing.v.check_type_count()?;

        let mut stack = self.typing.stack;
        let is_in_try = self.in_try.get(index) == Some(&true);
        match instr {
            Instr::TailCall(_) if is_in_try => return Err(Problem::TailInTry),
            Instr::Call(Callee::Guarded(_)) | Instr::TailCall(Callee::Guarded(_)) if !is_in_try => {
                return Err(Problem::GuardOutsideTry);
            }
            Instr::Try(_) => stack = self.typing.table.push(StackId::EMPTY, Type::OBJECT),
            // These branch for want of a result.
            Instr::Checked(..)
            | Instr::LoadKey(_)
            | Instr::LoadValue(_)
            | Instr::Suspend(..)
            | Instr::Call(Callee::Resume(..)) => {
                stack = self.typing.table.pop(stack).expect("it has a result").1
            }
            _ => {}
        }
        for label in targets(instr) {
            self.branch(index, label, stack)?;
        }
        let falls_through = instr.falls_through();
        if falls_through && index + 1 == self.body.code.len() {
            Err(Problem::RunsOffEnd)
        } else {
            Ok(falls_through)
        }
    }

    fn branch(&mut self, from: usize, label: Label, stack: StackId) -> Result<(), Problem> {
        let (target, around) = self.outline.labels[label.index()].expect("the label is placed");
        let name = || self.body.labels[label.index()].clone();
        match around.map(|index| self.outline.tries[index]) {
            Some((start, _)) if start == from => Err(Problem::HandlerInsideTry(name())),
            Some((start, end)) if from < start || end < from => Err(Problem::BranchIntoTry(name())),
            _ => self.merge(label, target, stack),
        }
    }

    /// Joins `stack` into the stack at `label`, and revisits the label if that changes it.
    fn merge(&mut self, label: Label, index: usize, stack: StackId) -> Result<(), Problem> {
        let known = self.before[index];
        let joined =
            if known == StackId::UNREACHED { Some(stack) } else { self.typing.join(known, stack) };
        let joined = joined.ok_or_else(|| Problem::Join {
            label: self.body.labels[label.index()].clone(),
            first: self.typing.show_stack(known),
            second: self.typing.show_stack(stack),
        })?;
        if joined != known {
            self.before[index] = joined;
            self.pending.push((Reverse(index), joined));
        }
        Ok(())
    }
}

/// The labels that `instr` can lead to.
fn targets(instr: &Instr) -> impl Iterator<Item = Label> {
    let (labels, arms): (&[Label], &[(u32, Label)]) = match instr {
        Instr::Try(label)
        | Instr::Branch(label)
        | Instr::BranchIf(_, label)
        | Instr::LoadKey(label)
        | Instr::LoadValue(label)
        | Instr::Suspend(_, _, label)
        | Instr::Call(Callee::Resume(_, _, label))
        | Instr::TailCall(Callee::Resume(_, _, label))
        | Instr::Checked(_, label) => (std::slice::from_ref(label), &[]),
        Instr::Switch(labels) => (labels, &[]),
        Instr::DataCase(_, arms) => (&[], arms),
        _ => (&[], &[]),
    };
    labels.iter().copied().chain(arms.iter().map(|&(_, label)| label))
}
