//! Multi-application: `callfunc` and `callclo`.
//!
//! A closure takes the steps one at a time. When it has all its binders its body runs, and what
//! that returns takes the remaining steps. The applying frame waits meanwhile with its unused
//! arguments on the stack, unless the body is the last thing that a tail call does.

use std::mem;

use super::control::{Flow, Machine, Stop};
use super::heap::Kind;
use super::routine::closure;
use super::types::TypeVec;
use crate::host::TrapKind;
use crate::{Application, BodyId, Callee, Instr, Step, Type};

/// How far a multi-application has got.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    /// Where its operands start on the stack.
    start: usize,
    /// How many of its steps are done, and how many of those were values.
    steps: u32,
    values: u32,
    /// The result type of the running body, if a type application started it.
    produces: Option<Type>,
}

impl Progress {
    /// For a frame that has moved on the stack by `distance`, which may wrap.
    pub fn moved(self, distance: usize) -> Progress {
        Progress { start: self.start.wrapping_add(distance), ..self }
    }
}

impl<'a> Machine<'a> {
    /// The running instruction's steps, and whether it is a tail call.
    fn application(&self) -> (&'a Application, bool) {
        match &self.frame.code[self.frame.next - 1].0 {
            Instr::Call(Callee::Func(steps) | Callee::Closure(_, steps)) => (steps, false),
            Instr::TailCall(Callee::Func(steps) | Callee::Closure(_, steps)) => (steps, true),
            _ => unreachable!("expected a multi-application"),
        }
    }

    pub fn apply(&mut self) -> Flow {
        let steps = self.application().0.steps.iter();
        let start = self.stack.len() - steps.filter(|s| matches!(s, Step::Value(_))).count() - 1;
        let function = mem::take(&mut self.stack[start]);
        self.stack.push(function);
        let returns = self.resume(Progress { start, steps: 0, values: 0, produces: None })?;
        if returns { self.leave() } else { Ok(()) }
    }

    /// Applies the top of the stack to the steps that are left, until a body must run or none is.
    /// Says whether this frame has finished a tail call, and must now return the result.
    pub fn resume(&mut self, mut at: Progress) -> Result<bool, Stop> {
        let (application, tail) = self.application();
        let steps = &application.steps;
        let scope = self.state.routines[self.frame.routine].type_args;
        let mut function = self.pop();

        if let Some(produced) = at.produces.take() {
            let types = &mut self.state.types;
            let expected = types.taking(&steps[at.steps as usize..], application.result, scope);
            if produced != expected {
                let boxed = types.boxed(function, produced, &self.state.heap);
                function = types.unboxed(boxed, expected)?;
            }
        }
        if at.steps as usize == steps.len() {
            self.stack.truncate(at.start);
            self.stack.push(function);
            return Ok(tail);
        }

        // Lay out the start of the closure's frame: `self`, then the values that it has so far.
        let saved = self.stack.len();
        let node = function.node()?;
        let (mut taken, mut types) = match node.kind {
            Kind::Partial { taken, types } => {
                self.stack.extend_from_slice(&node.parts.borrow());
                (taken as usize, TypeVec::from(&self.state.types[types]))
            }
            _ => {
                let (_, types) = self.state.types.named(function.class());
                self.stack.push(function);
                (0, types)
            }
        };
        let (id, _) = self.state.types.named(self.stack[saved].class());
        let closure = closure(self.module, id);

        while let Some(&step) = steps.get(at.steps as usize) {
            (at.steps, taken) = (at.steps + 1, taken + 1);
            let rest = &steps[at.steps as usize..];
            match step {
                Step::Type(ty) => types.push(self.state.types.resolve_in(ty, scope)),
                Step::Value(_) => {
                    at.values += 1;
                    let argument = mem::take(&mut self.stack[at.start + at.values as usize]);
                    self.stack.push(argument);
                }
            }
            let is_type = matches!(step, Step::Type(_));
            let is_last = taken == closure.binders.len();
            if !is_type && !is_last {
                continue;
            }
            // All `forall` types are one, so the type that a type application gives is checked.
            let types = self.state.types.list(&types);
            at.produces = is_type.then(|| self.state.types.awaiting(id, taken, types));
            if is_last {
                let routine = self.state.routine(BodyId::Closure(id), types);
                self.frame.applying = Some(at);
                self.enter(routine, tail && rest.is_empty() && !is_type)?;
                return Ok(false);
            }
            let expected = self.state.types.taking(rest, application.result, scope);
            if at.produces.take() != Some(expected) && expected != Type::OBJECT {
                return Err(TrapKind::InvalidCast.into());
            }
        }

        let kind = Kind::Partial { taken: taken as u32, types: self.state.types.list(&types) };
        let partial = self.construct(kind, self.stack.len() - saved)?;
        self.stack.truncate(at.start);
        self.stack.push(partial);
        Ok(tail)
    }
}
