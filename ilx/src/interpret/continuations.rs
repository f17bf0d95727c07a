//! `handle`, `suspend` and `resume`.
//!
//! A *prompt* is a frame without code, whose one value is its handler and whose routine is that
//! handler's `suspended`. A continuation is all that lay above a prompt, moved into a node.

use std::mem;
use std::rc::Rc;

use super::control::{Activation, Flow, Guard, Machine, has_room};
use super::heap::{Charge, Kind, Parts, Val};
use super::routine::RoutineId;
use crate::host::TrapKind;
use crate::{BodyId, Label, Resumption, Role, Type, TypeKind};

/// The last part of a continuation that is not spent. Before it come the values of these frames, and
/// then the two objects of each guard.
pub(super) struct Frames {
    /// Outermost first, without their code, and as if their values began the stack.
    activations: Vec<Activation<'static>>,
    /// For each guard, which of them waits for it.
    guards: Vec<usize>,
    _charge: Charge,
}

impl Frames {
    pub fn routines(&self) -> impl Iterator<Item = RoutineId> {
        self.activations.iter().map(|frame| frame.routine)
    }
}

impl Activation<'_> {
    /// Whether it is a prompt, given that it is not the host's frame.
    pub fn is_prompt(&self) -> bool {
        self.code.is_empty()
    }

    /// The frame, with `distance` added to each of its places on the stack. That may wrap.
    pub fn moved<'b>(
        &self,
        distance: usize,
        code: &'b [(crate::Instr, crate::FileSpan)],
    ) -> Activation<'b> {
        Activation {
            code,
            base: self.base.wrapping_add(distance),
            params: self.params.wrapping_add(distance),
            locals: self.locals.wrapping_add(distance),
            applying: self.applying.map(|progress| progress.moved(distance)),
            routine: self.routine,
            next: self.next,
        }
    }
}

/// An address points into the continuation that holds it, since `handle` passes none.
fn moved(value: Val, distance: usize) -> Val {
    match value {
        Val::Slot(slot) => Val::Slot(slot.wrapping_add(distance)),
        other => other,
    }
}

impl Machine<'_> {
    pub fn handle(&mut self, tail: bool) -> Flow {
        let handler = self.pop();
        let body = self.pop();
        body.node().and(handler.node())?;
        self.push_prompt(handler, tail);
        let run = self.role(&body, Role::Run);
        self.stack.push(body);
        self.enter(run, false)
    }

    /// Calls `returned` in place of the current frame, which is a prompt that has been returned to.
    pub fn leave_prompt(&mut self) -> Flow {
        let handler = self.stack[self.frame.base].clone();
        let returned = self.role(&handler, Role::Returned);
        self.enter(returned, true)
    }

    pub fn suspend(&mut self, tag: [Type; 2], unhandled: Label) -> Flow {
        let payload = self.pop();
        let mut depths = (1..self.callers.len()).rev();
        let Some(depth) = depths.find(|&depth| self.tag_at(depth) == Some(tag)) else {
            self.jump(unhandled);
            return Ok(());
        };
        let prompt = self.callers[depth];
        let start = prompt.base + 1;
        let frame_bytes = (self.callers.len() - depth) * size_of::<Activation>();
        self.state.heap.reserve(self.stack.len() - start + frame_bytes / size_of::<Val>())?;

        let back = start.wrapping_neg();
        let activations = self.callers.drain(depth..).skip(1).chain([self.frame]);
        let activations = activations.map(|frame| frame.moved(back, &[])).collect();
        let mut parts: Parts = self.stack.drain(start..).map(|value| moved(value, back)).collect();
        let mut guards = Vec::new();
        for guard in self.guards.drain(self.guards.partition_point(|it| it.depth < depth)..) {
            guards.push(guard.depth - depth - 1);
            parts.extend([guard.on_stack_overflow, guard.on_out_of_memory]);
        }
        let _charge = self.state.heap.charge(frame_bytes);
        parts.push(Val::Frames(Rc::new(Frames { activations, guards, _charge })));
        let continuation = self.state.heap.node(Kind::Continuation, parts);

        self.frame = prompt;
        self.stack.extend([payload, continuation]);
        self.enter(prompt.routine, true)
    }

    pub fn resume_continuation(&mut self, with: Resumption, spent: Label, tail: bool) -> Flow {
        let handler = self.pop();
        let passed = self.pop();
        let continuation = self.pop();
        handler.node()?;
        if with == Resumption::Exception {
            passed.node()?;
        }
        let mut parts = continuation.node().map(|node| node.parts.take()).unwrap_or_default();
        let Some(Val::Frames(frames)) = parts.pop() else {
            self.jump(spent);
            return Ok(());
        };
        let count = frames.activations.len();
        let added = count * size_of::<Activation>() + size_of_val(&*parts);
        if self.stack_used() + added > self.state.stack_bytes
            || !has_room(&mut self.stack, parts.len())
            || !has_room(&mut self.callers, count)
        {
            return Err(TrapKind::StackOverflow.into());
        }

        self.push_prompt(handler, tail);
        let start = self.stack.len();
        let first = self.callers.len() + 1;
        let mut objects = parts.drain(parts.len() - 2 * frames.guards.len()..);
        for depth in &frames.guards {
            let mut next = || objects.next().expect("a guard has two");
            self.guards.push(Guard {
                depth: first + depth,
                on_stack_overflow: next(),
                on_out_of_memory: next(),
            });
        }
        drop(objects);
        self.stack.extend(parts.into_iter().map(|value| moved(value, start)));
        for frame in &frames.activations {
            // Only a prompt has not begun.
            let body = self.module.body(self.state.routines[frame.routine].source);
            let code = body.filter(|_| frame.next > 0).map_or(&[][..], |body| &body.code);
            self.callers.push(mem::replace(&mut self.frame, frame.moved(start, code)));
        }
        self.stack.push(passed);
        if with == Resumption::Exception { self.throw(None) } else { Ok(()) }
    }

    /// Makes a prompt the current frame, in place of the running one if `tail`.
    fn push_prompt(&mut self, handler: Val, tail: bool) {
        if tail {
            self.stack.truncate(self.frame.base);
        } else {
            self.callers.push(self.frame);
        }
        let routine = self.role(&handler, Role::Suspended);
        let base = self.stack.len();
        self.stack.push(handler);
        self.frame = Activation {
            routine,
            code: &[],
            next: 0,
            base,
            params: base,
            locals: base,
            applying: None,
        };
    }

    fn role(&mut self, object: &Val, role: Role) -> RoutineId {
        let class = object.class();
        let method = self.module.method_named(self.state.types.named(class).0, role.name());
        self.state.method(class, method.expect("the verifier found it"), &[])
    }

    /// The tag that the caller at `depth` serves, if it is a prompt.
    fn tag_at(&mut self, depth: usize) -> Option<[Type; 2]> {
        let frame = Some(self.callers[depth]).filter(Activation::is_prompt)?;
        let routine = &self.state.routines[frame.routine];
        let BodyId::Function(suspended) = routine.source else { unreachable!("it is a method") };
        let params = &self.module[suspended].params;
        let scope = routine.type_args;
        let [payload, rest] = [0, 1].map(|at| self.state.types.resolve_in(params[at].ty, scope));
        let TypeKind::Continuation(reply, _) = self.state.types.table[rest] else {
            unreachable!("the verifier checked its signature")
        };
        Some([payload, reply])
    }
}
