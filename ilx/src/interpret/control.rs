//! The machine's two stacks, and the calls, returns and throws that move between frames.

use std::rc::Rc;

use super::apply::Progress;
use super::heap::{Val, is_available};
use super::routine::{RoutineId, describe};
use super::{Served, State};
use crate::host::{Frame, RunError, Trap, TrapKind};
use crate::{BodyId, Callee, FileSpan, FuncId, Instr, Label, Type, Verified};

/// One call from the host.
pub(super) struct Machine<'a> {
    pub module: &'a Verified,
    pub state: &'a mut State,
    /// For each frame: `self` if it has one, its parameters, its locals, and then its operands.
    pub stack: Vec<Val>,
    pub frame: Activation<'a>,
    /// The frames below, the first of which stands for the host and has no code.
    pub callers: Vec<Activation<'a>>,
    /// The `callguard`s that are running, outermost first.
    pub guards: Vec<Guard>,
    /// How much of the stack the calls that wait for an import have used.
    outer_bytes: usize,
}

/// How far a call from the host has got.
pub(super) enum Outcome {
    Returned(Val),
    Waiting(Box<Waiting>),
}

/// A machine that has stopped at an import which is [given the interpreter](super::reenter).
pub(super) struct Waiting {
    pub import: FuncId,
    pub args: Vec<Val>,
    is_tail: bool,
    stack: Vec<Val>,
    /// The callers and then the running frame, without their code.
    frames: Vec<Activation<'static>>,
    guards: Vec<Guard>,
    /// How much of the stack it and those outside it have used.
    bytes: usize,
}

/// What a call of such an import counts as, for the frames of Rust that it takes.
const REENTRY_BYTES: usize = 16 << 10;

impl Waiting {
    pub fn values(&self) -> impl Iterator<Item = &Val> {
        let guards =
            self.guards.iter().flat_map(|it| [&it.on_stack_overflow, &it.on_out_of_memory]);
        self.stack.iter().chain(&self.args).chain(guards)
    }

    pub fn routines(&self) -> impl Iterator<Item = RoutineId> {
        self.frames.iter().map(|frame| frame.routine)
    }
}

/// A running `callguard`.
pub(super) struct Guard {
    /// How many callers the frame that waits for it has.
    pub depth: usize,
    pub on_stack_overflow: Val,
    pub on_out_of_memory: Val,
}

#[derive(Clone, Copy)]
pub(super) struct Activation<'a> {
    pub routine: RoutineId,
    pub code: &'a [(Instr, FileSpan)],
    /// The instruction after the one that is running.
    pub next: usize,
    /// Where its part of the stack starts, and where its parameters and locals do.
    pub base: usize,
    pub params: usize,
    pub locals: usize,
    /// The multi-application that waits for the frame above to return.
    pub applying: Option<Progress>,
}

/// The frames that a backtrace shows, innermost first: each one's body, and its running instruction.
pub(super) struct Origin(pub Vec<(BodyId, usize)>);

/// Why the machine stopped.
pub(super) enum Stop {
    Returned,
    Trap(TrapKind),
    Failed(Box<RunError>),
    /// At an import that is given the interpreter, with its arguments on the stack. It says whether
    /// that is a tail call.
    Reenter(FuncId, bool),
}

impl From<TrapKind> for Stop {
    fn from(kind: TrapKind) -> Stop {
        Stop::Trap(kind)
    }
}

pub(super) type Flow = Result<(), Stop>;

impl<'a> Machine<'a> {
    /// Calls the function `id` on `args`.
    pub fn call(
        module: &'a Verified,
        state: &'a mut State,
        (id, type_args): (FuncId, &[Type]),
        args: Vec<Val>,
    ) -> Result<Outcome, RunError> {
        let routine = state.function(id, type_args);
        let frame = Activation {
            routine,
            code: &[],
            next: 0,
            base: 0,
            params: 0,
            locals: 0,
            applying: None,
        };
        let outer_bytes = state.waiting.last().map_or(0, |waiting| waiting.bytes);
        let (callers, guards) = Default::default();
        let mut machine =
            Machine { module, state, stack: args, frame, callers, guards, outer_bytes };
        let flow = machine.enter(routine, false);
        machine.finish(flow)
    }

    /// Goes on from `waiting`, whose import has given `result`. `module` may have grown since.
    pub fn go_on(
        module: &'a Verified,
        state: &'a mut State,
        waiting: Waiting,
        result: Result<Val, RunError>,
    ) -> Result<Outcome, RunError> {
        let Waiting { is_tail, stack, frames, guards, .. } = waiting;
        let restore = |(depth, frame): (usize, Activation)| {
            // Only a prompt has not begun.
            let body = module.body(state.routines[frame.routine].source);
            let body = body.filter(|_| depth > 0 && frame.next > 0);
            frame.moved(0, body.map_or(&[], |body| &body.code))
        };
        let mut callers: Vec<Activation> = frames.into_iter().enumerate().map(restore).collect();
        let frame = callers.pop().expect("there is the host's frame at least");
        let outer_bytes = state.waiting.last().map_or(0, |waiting| waiting.bytes);
        let mut machine = Machine { module, state, stack, frame, callers, guards, outer_bytes };
        let thrown = result.as_ref().err().and_then(|it| machine.state.roots.get(it.exception()?));
        let flow = match thrown {
            Some((exception, _)) => {
                machine.stack.push(exception);
                machine.throw(None)
            }
            None => machine.return_from_import(result, is_tail),
        };
        machine.finish(flow)
    }

    /// Runs for as long as it can, after a first step that has come to `flow`.
    fn finish(mut self, flow: Flow) -> Result<Outcome, RunError> {
        match flow.or_else(|stop| self.recover(stop)).and_then(|()| self.run()) {
            Ok(()) | Err(Stop::Returned) => Ok(Outcome::Returned(self.pop())),
            Err(Stop::Trap(kind)) => Err(self.trap(kind, &self.here()).into()),
            Err(Stop::Failed(error)) => Err(*error),
            Err(Stop::Reenter(import, is_tail)) => {
                let bytes = self.stack_used() + REENTRY_BYTES;
                let Machine { module, mut stack, frame, callers, guards, .. } = self;
                let args = stack.split_off(stack.len() - module[import].params.len());
                let frames =
                    callers.into_iter().chain([frame]).map(|it| it.moved(0, &[])).collect();
                let waiting = Waiting { import, args, is_tail, stack, frames, guards, bytes };
                Ok(Outcome::Waiting(Box::new(waiting)))
            }
        }
    }

    fn return_from_import(&mut self, result: Result<Val, RunError>, tail: bool) -> Flow {
        let result = result.map_err(|error| error.traced(|| self.backtrace(&self.here())));
        self.stack.push(result.map_err(|error| Stop::Failed(error.into()))?);
        self.state.heap.reserve(0)?;
        self.end_guards();
        if tail { self.leave() } else { Ok(()) }
    }

    fn run(&mut self) -> Flow {
        // The host called an import, which has returned already.
        if self.callers.is_empty() {
            return Ok(());
        }
        while self.state.fuel > 0 {
            self.state.fuel -= 1;
            let (instr, _) = &self.frame.code[self.frame.next];
            self.frame.next += 1;
            if let Err(stop) = self.step(instr) {
                self.recover(stop)?;
            }
        }
        Err(TrapKind::OutOfFuel.into())
    }

    /// Throws from the innermost `callguard`, if there is one and the stack or the heap has run out.
    #[cold]
    fn recover(&mut self, stop: Stop) -> Flow {
        let Stop::Trap(kind @ (TrapKind::StackOverflow | TrapKind::OutOfMemory)) = stop else {
            return Err(stop);
        };
        let guard = self.guards.pop().ok_or(stop)?;
        if let Some(&frame) = self.callers.get(guard.depth) {
            self.frame = frame;
            self.callers.truncate(guard.depth);
        }
        let is_overflow = kind == TrapKind::StackOverflow;
        self.stack.push(if is_overflow { guard.on_stack_overflow } else { guard.on_out_of_memory });
        self.throw(None)?;
        // The memory that a runaway recursion took goes back to the system.
        self.stack.shrink_to(2 * self.stack.len() + self.frame.code.len());
        self.callers.shrink_to(2 * self.callers.len());
        Ok(())
    }

    /// Forgets the `callguard`s that have ended, now that the current frame goes on.
    #[inline]
    fn end_guards(&mut self) {
        while self.guards.pop_if(|guard| guard.depth >= self.callers.len()).is_some() {}
    }

    #[inline]
    pub fn pop(&mut self) -> Val {
        self.stack.pop().expect("verified code has its operands")
    }

    pub fn jump(&mut self, label: Label) {
        self.frame.next = self.state.routines[self.frame.routine].targets.labels[label.index()];
    }

    /// Any call instruction.
    pub fn invoke(&mut self, callee: &Callee, tail: bool) -> Flow {
        let site = (self.frame.routine, self.frame.next);
        let routine = match callee {
            Callee::Func(_) | Callee::Closure(..) => return self.apply(),
            Callee::Handle(..) => return self.handle(tail),
            &Callee::Resume(with, _, spent) => return self.resume_continuation(with, spent, tail),
            Callee::Pointer(_) => match self.pop() {
                Val::Pointer(_, _, routine) => routine,
                _ => return Err(TrapKind::NullReference.into()),
            },
            Callee::Function(_) => self.state.callee(site, callee, Type::UNIT),
            Callee::Guarded(_) => {
                let on_out_of_memory = self.pop();
                let on_stack_overflow = self.pop();
                on_stack_overflow.node().and(on_out_of_memory.node())?;
                let depth = self.callers.len();
                self.guards.push(Guard { depth, on_stack_overflow, on_out_of_memory });
                self.state.callee(site, callee, Type::UNIT)
            }
            Callee::Method(_, method) | Callee::Virtual(_, method) => {
                let params = self.module[method.id].params.len();
                let receiver = &self.stack[self.stack.len() - params - 1];
                receiver.node()?;
                self.state.callee(site, callee, receiver.class())
            }
        };
        self.enter(routine, tail)
    }

    /// Starts `id` on the operands at the top of the stack, in place of this frame if `tail`.
    pub fn enter(&mut self, id: RoutineId, tail: bool) -> Flow {
        let id = self.state.routines[id].replacement.unwrap_or(id);
        let routine = &self.state.routines[id];
        let mut base = self.stack.len() - routine.arity;
        let Some(body) = self.module.body(routine.source) else {
            let BodyId::Function(import) = routine.source else {
                unreachable!("a closure has code")
            };
            let leaf = match &self.state.imports[&import] {
                Served::Leaf(leaf) => Rc::clone(leaf),
                Served::Reentrant(_) => return Err(Stop::Reenter(import, tail)),
            };
            let args = self.stack.split_off(base);
            let result = self.state.call_import(&self.module[import], &leaf, &args);
            return self.return_from_import(result, tail);
        };

        // No instruction pushes more than one operand.
        let values = routine.locals.len() + body.code.len();
        if self.stack_used() + size_of_val(&*routine.locals) > self.state.stack_bytes
            || !has_room(&mut self.stack, values)
            || !has_room(&mut self.callers, 1)
        {
            return Err(TrapKind::StackOverflow.into());
        }
        if tail {
            self.stack.drain(self.frame.base..base);
            base = self.frame.base;
        } else {
            self.callers.push(self.frame);
        }
        let params = base + usize::from(routine.has_self);
        let locals = self.stack.len();
        self.stack.extend_from_slice(&routine.locals);
        self.frame = Activation {
            routine: id,
            code: &body.code,
            next: 0,
            base,
            params,
            locals,
            applying: None,
        };
        Ok(())
    }

    #[inline]
    pub fn stack_used(&self) -> usize {
        self.outer_bytes + size_of_val(&*self.callers) + size_of_val(&*self.stack)
    }

    /// Returns the top of the stack, through each caller whose own tail call that completes.
    pub fn leave(&mut self) -> Flow {
        loop {
            let result = self.pop();
            self.stack.truncate(self.frame.base);
            self.stack.push(result);
            self.frame = self.callers.pop().expect("the host's frame never returns");
            self.end_guards();
            if self.callers.is_empty() {
                return Err(Stop::Returned);
            }
            if self.frame.is_prompt() {
                return self.leave_prompt();
            }
            let Some(progress) = self.frame.applying.take() else { return Ok(()) };
            if !self.resume(progress)? {
                return Ok(());
            }
        }
    }

    pub fn rethrow(&mut self, handler: Label) -> Flow {
        let local = self.state.routines[self.frame.routine].targets.origins[&handler];
        match &self.stack[self.frame.locals + local] {
            Val::Origin(origin) => self.throw(Some(Rc::clone(origin))),
            _ => self.throw(None),
        }
    }

    /// Throws the top of the stack to the innermost `try` of any frame. It began at `origin`, or
    /// else here.
    pub fn throw(&mut self, origin: Option<Rc<Origin>>) -> Flow {
        let exception = self.pop();
        exception.node()?;
        let handler = self.frames().enumerate().find_map(|(above, frame)| {
            let handlers = &self.state.routines[frame.routine].targets.handlers;
            Some((above, *frame, handlers[frame.next.checked_sub(1)?]?))
        });
        let Some((above, frame, label)) = handler else {
            let origin = origin.unwrap_or_else(|| self.here().into());
            let mut trap = self.trap(TrapKind::UncaughtException, &origin);
            let thrown = self.state.export_value(&exception, Type::OBJECT);
            trap.exception = thrown.ok().and_then(|thrown| thrown.as_handle().cloned());
            return Err(Stop::Failed(Box::new(trap.into())));
        };
        if let Some(local) = self.state.routines[frame.routine].targets.origins.get(&label) {
            let origin = origin.unwrap_or_else(|| self.here().into());
            self.stack[frame.locals + local] = Val::Origin(origin);
        }
        self.callers.truncate(self.callers.len() - above);
        self.end_guards();
        self.frame = Activation { applying: None, ..frame };
        self.stack.truncate(frame.locals + self.state.routines[frame.routine].locals.len());
        self.stack.push(exception);
        self.jump(label);
        Ok(())
    }

    /// The frames above the host's, innermost first.
    fn frames(&self) -> impl Iterator<Item = &Activation<'a>> {
        [&self.frame].into_iter().chain(self.callers.iter().rev()).take(self.callers.len())
    }

    fn here(&self) -> Origin {
        // Those that wait are without their code. Only a prompt among them has not begun.
        let outer = self.state.waiting.iter().rev().flat_map(|it| it.frames[1..].iter().rev());
        let frames = self
            .frames()
            .filter(|frame| !frame.is_prompt())
            .chain(outer.filter(|frame| frame.next > 0))
            .map(|frame| (self.state.routines[frame.routine].source, frame.next.saturating_sub(1)));
        let is_shown = |(source, _): &(BodyId, usize)| !matches!(*source, BodyId::Function(id) if self.module.is_prelude_function(id));
        Origin(frames.filter(is_shown).take(Trap::MAX_FRAMES).collect())
    }

    fn trap(&self, kind: TrapKind, origin: &Origin) -> Trap {
        Trap::new(kind, self.backtrace(origin))
    }

    fn backtrace(&self, origin: &Origin) -> Vec<Frame> {
        origin.0.iter().filter_map(|&(source, at)| describe(self.module, source, at)).collect()
    }
}

/// Whether `stack` can take `count` more entries, if need be by growing as far as the system allows.
#[inline]
pub(super) fn has_room<T>(stack: &mut Vec<T>, count: usize) -> bool {
    stack.capacity() - stack.len() >= count
        || stack.len() * size_of::<T>() < 1 << 20
        || is_available((stack.len() + count) * size_of::<T>()) && stack.try_reserve(count).is_ok()
}
