//! How control leaves a block.

use ilx::{FuncId, Resumption};

use super::{Block, Func, Trap, Value, Values};
use crate::world::{Selector, Shape};

/// A block, and the values for its parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub block: Block,
    pub args: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A function of the same unit.
    Direct(Func),
    /// A function of the same unit, called with all the arguments but the last two. If the stack
    /// runs out before it returns, this call throws the first of those; if the heap does, the
    /// second. It is always a [`Then::Catch`], and is never inlined: see [`Function::can_exhaust`].
    ///
    /// [`Function::can_exhaust`]: super::Function::can_exhaust
    Guarded(Func),
    /// The method that the shape of the first argument, which is not null, has for the selector.
    Virtual(Selector),
    /// The code that the first argument gives, called with the other arguments.
    Code,
    /// An import of the module. It may throw, collect and call back.
    Import(FuncId),
    /// A switch to or from a delimited computation, whose tag this shape stands for.
    Control(Control, Shape),
}

/// The calls of continuations. Each comment starts with the operands. A *handler* is three of them: an
/// object, and the code of its adapters for `returned` and `suspended`. A *word* is a reference or an
/// integer. Any code may run before one of these returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Control {
    /// (body, the code of its adapter for `run`, handler)
    Handle,
    /// (word): gives a word, and whether there was a handler to give it.
    Suspend,
    /// (continuation that is not spent, word, handler)
    Resume(Resumption),
    /// (word, handler) or, to keep the handler, (word): a tail `Resume` of the continuation that
    /// [`Op::Capture`](super::Op::Capture) would have made.
    Reply(Resumption),
    /// (): gives the prompt that a `Suspend` would reach, and whether there is one. The continuation
    /// has not been captured.
    Find,
    /// (word, prompt): in place of a `Reply`, has that prompt's handler serve the same suspension.
    Forward,
}

impl Control {
    pub const ALL: [Control; 8] = {
        use {Control::*, Resumption::*};
        [
            Handle,
            Suspend,
            Resume(Value),
            Resume(Exception),
            Reply(Value),
            Reply(Exception),
            Find,
            Forward,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Control::Handle => "call_handle",
            Control::Suspend => "call_suspend",
            Control::Resume(Resumption::Value) => "call_resume",
            Control::Resume(Resumption::Exception) => "call_resume_throw",
            Control::Reply(Resumption::Value) => "call_reply",
            Control::Reply(Resumption::Exception) => "call_reply_throw",
            Control::Find => "call_find",
            Control::Forward => "call_forward",
        }
    }
}

impl Callee {
    /// The function of the same unit that it names, if it names one.
    pub fn func(self) -> Option<Func> {
        match self {
            Callee::Direct(func) | Callee::Guarded(func) => Some(func),
            Callee::Virtual(_) | Callee::Code | Callee::Import(_) | Callee::Control(..) => None,
        }
    }

    /// The arguments of a [`Callee::Guarded`]: the function's own, and the objects to throw.
    pub fn split_guarded<T>(args: &[T]) -> (&[T], &[T; 2]) {
        args.split_last_chunk().expect("a guarded call has two objects to throw")
    }
}

/// Where a call goes on. Each block named here has no other predecessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    /// It is a tail call.
    Return,
    /// The results are the parameters of this block.
    Next(Block),
    /// As `Next`, and whatever the callee throws is the first parameter of `handler`. That may have
    /// a second, for the [origin](super::Op::Origin), which costs the throw a walk over its frames.
    Catch { next: Block, handler: Block },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub callee: Callee,
    pub args: Values,
    pub then: Then,
    /// Whether the program has a frame waiting on this call that the function no longer shows: the
    /// call was inlined into one that is not a tail call, or its function was made to apply its
    /// result. Raising arity must not make a tail call of it, or a recursion might never overflow.
    pub is_nested: bool,
}

impl Call {
    pub fn new(callee: Callee, args: Values, then: Then) -> Call {
        Call { callee, args, then, is_nested: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    Jump(Target),
    /// To the first target if the `bool` is true, else to the second.
    Branch(Value, [Target; 2]),
    /// To the target that an integer, read as unsigned, indexes; past the end, to the last.
    Switch(Value, Vec<Target>),
    Call(Call),
    Return(Values),
    /// Throws an object that is not null to a caller. A throw that the function itself catches is
    /// a jump. A second operand is its origin, if it has been thrown before, or else 0.
    Throw(Values),
    Trap(Trap),
    /// Control never gets here.
    #[default]
    Impossible,
}

impl Exit {
    /// The edges that pass arguments, which is all of them but a call's.
    pub fn targets(&self) -> &[Target] {
        match self {
            Exit::Jump(target) => std::slice::from_ref(target),
            Exit::Branch(_, targets) => targets,
            Exit::Switch(_, targets) => targets,
            Exit::Call(_) | Exit::Return(_) | Exit::Throw(_) | Exit::Trap(_) | Exit::Impossible => {
                &[]
            }
        }
    }

    pub fn targets_mut(&mut self) -> &mut [Target] {
        match self {
            Exit::Jump(target) => std::slice::from_mut(target),
            Exit::Branch(_, targets) => targets,
            Exit::Switch(_, targets) => targets,
            Exit::Call(_) | Exit::Return(_) | Exit::Throw(_) | Exit::Trap(_) | Exit::Impossible => {
                &mut []
            }
        }
    }

    /// The block at the end of each edge.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> + '_ {
        let after_call = match self {
            Exit::Call(Call { then: Then::Next(next), .. }) => [Some(*next), None],
            Exit::Call(Call { then: Then::Catch { next, handler }, .. }) => {
                [Some(*next), Some(*handler)]
            }
            _ => [None, None],
        };
        self.targets().iter().map(|target| target.block).chain(after_call.into_iter().flatten())
    }

    /// The values that the exit itself reads, without those it passes to blocks.
    pub fn operands(&self) -> &[Value] {
        match self {
            Exit::Branch(value, _) | Exit::Switch(value, _) => std::slice::from_ref(value),
            Exit::Call(Call { args, .. }) | Exit::Return(args) | Exit::Throw(args) => args,
            Exit::Jump(_) | Exit::Trap(_) | Exit::Impossible => &[],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            Exit::Branch(value, _) | Exit::Switch(value, _) => std::slice::from_mut(value),
            Exit::Call(Call { args, .. }) | Exit::Return(args) | Exit::Throw(args) => args,
            Exit::Jump(_) | Exit::Trap(_) | Exit::Impossible => &mut [],
        }
    }

    /// Every value that the exit reads or passes on.
    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands().iter().chain(self.targets().iter().flat_map(|t| &t.args)).copied()
    }

    pub fn map_uses(&mut self, mut f: impl FnMut(Value) -> Value) {
        self.operands_mut().iter_mut().for_each(|value| *value = f(*value));
        for target in self.targets_mut() {
            target.args.iter_mut().for_each(|value| *value = f(*value));
        }
    }

    pub fn map_successors(&mut self, mut f: impl FnMut(Block) -> Block) {
        self.targets_mut().iter_mut().for_each(|target| target.block = f(target.block));
        if let Exit::Call(Call { then, .. }) = self {
            *then = match *then {
                Then::Return => Then::Return,
                Then::Next(next) => Then::Next(f(next)),
                Then::Catch { next, handler } => Then::Catch { next: f(next), handler: f(handler) },
            };
        }
    }
}
