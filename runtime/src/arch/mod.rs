//! All that depends on the processor: the stubs between compiled code and Rust, and its features.
//!
//! Each processor has a module with the same items. What its compiler must know is in `ilx-jit`.

/// `naked_asm!`, with names for the fields of the context.
macro_rules! stub {
    ($($line:expr),*; $($operands:tt)*) => {
        naked_asm!(
            "/* {mask} {young} {exit_frame} {entry} {handler} */",
            $($line,)*
            mask = const -(WINDOW as isize),
            young = const offset_of!(Context, young),
            exit_frame = const offset_of!(Context, exit_frame),
            entry = const offset_of!(Context, entry),
            handler = const offset_of!(Context, handler),
            $($operands)*
        )
    };
}

/// `stub!`, with names for the fields of a record too.
macro_rules! prompt_stub {
    ($($line:expr),*; $($operands:tt)*) => {
        stub!(
            "/* {prompt} {outer_handler} {tag} {marked_frame} {outer} {visible} {rest} {object} */",
            "/* {returned} {suspended} {target} {caller_handler} {registers} {frame} {is_prompt} */",
            $($line),*;
            prompt = const offset_of!(Context, prompt),
            outer_handler = const offset_of!(Prompt, outer_handler),
            tag = const offset_of!(Prompt, tag),
            marked_frame = const offset_of!(Prompt, marked_frame),
            outer = const offset_of!(Prompt, caller.prompt),
            visible = const offset_of!(Prompt, visible),
            rest = const offset_of!(Prompt, rest),
            object = const offset_of!(Prompt, object),
            returned = const offset_of!(Prompt, returned),
            suspended = const offset_of!(Prompt, suspended),
            target = const offset_of!(Prompt, target),
            caller_handler = const offset_of!(Prompt, caller.handler),
            registers = const offset_of!(Prompt, caller.registers),
            frame = const Prompt::FRAME,
            is_prompt = const Handler::PROMPT,
            $($operands)*
        )
    };
}

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use aarch64 as processor;
pub(crate) use processor::continuations::prompt_return;
pub(crate) use processor::{
    INSTRUCTION_ALIGNMENT, SAVED_REGISTERS, enter, entry_below, has_feature, marked_return, park,
    prefetch, refetch_instructions, resume,
};
#[cfg(target_arch = "x86_64")]
use x86_64 as processor;

/// A way out of compiled code. Those that take `(a, b)` call the function of
/// `vm::services` or `vm::sequences` that has their name, which may collect, throw or trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stub {
    /// `()`, keeping every register: makes room in the nursery for what the call site needs.
    Collect,
    /// `(slot, value)`, keeping every register: comes before a store outside the young objects.
    Barrier,
    /// `(exception, origin)`, never returning. The handler gets both.
    Throw,
    /// `(word)`, keeping every register: writes its return address there.
    Origin,
    /// `()`, never returning. The call site says which trap.
    Trap,
    /// `()`, keeping every register: finds room for a deep stack, or else is [`Stub::Trap`].
    CheckStack,
    /// `()`, keeping every register: starts the next slice of fuel, and may yield or trap.
    Refuel,
    /// `(index, slots) -> word`
    CallHost,
    /// `(lazy, cell) -> code`
    Resolve,
    /// `(selector, receiver) -> code`
    ResolveMethod,
    /// `(header, operands) -> array`
    NewArray,
    /// `(header, operands) -> array or string`, of one range.
    NewSlice,
    /// Likewise, of two.
    NewConcat,
    /// `(header, length) -> buffer`
    NewBuffer,
    /// `(header, operands) -> ephemeron`
    NewWeak,
    /// `(unused, unused) -> unused`: frees every dead object.
    CollectAll,
    /// `(body, run, handler, tag)`, where a handler is an object and the code of two methods.
    Handle,
    /// `(word, tag) -> (word, is_handled)`
    Suspend,
    /// `(tag) -> (prompt, is_found)`, from a `suspended`.
    Find,
    /// `(word, prompt, tag)`, as a tail call.
    Forward,
    /// `(continuation, word, handler, tag)`
    Resume,
    /// Likewise, with an exception.
    ResumeThrow,
    /// `(word, handler, tag)`, or `(word, 0)` to keep the handler, as a tail call.
    Reply,
    /// Likewise, with an exception.
    ReplyThrow,
    /// `(_, _) -> continuation`, which moves its caller's frame.
    Capture,
    /// Likewise, but makes nothing.
    Abandon,
}

impl Stub {
    /// In the order of declaration.
    pub(crate) const ALL: [Stub; 26] = {
        use Stub::*;
        [
            Collect,
            Barrier,
            Throw,
            Origin,
            Trap,
            CheckStack,
            Refuel,
            CallHost,
            Resolve,
            ResolveMethod,
            NewArray,
            NewSlice,
            NewConcat,
            NewBuffer,
            NewWeak,
            CollectAll,
            Handle,
            Suspend,
            Find,
            Forward,
            Resume,
            ResumeThrow,
            Reply,
            ReplyThrow,
            Capture,
            Abandon,
        ]
    };
}

pub(crate) fn stub_address(stub: Stub) -> usize {
    use processor::*;
    let code: unsafe extern "C" fn() = match stub {
        Stub::Collect => collect,
        Stub::Barrier => barrier,
        Stub::Throw => throw,
        Stub::Origin => origin,
        Stub::Trap => trap,
        Stub::CheckStack => check_stack,
        Stub::Refuel => refuel,
        Stub::CallHost => call_host,
        Stub::Resolve => resolve,
        Stub::ResolveMethod => resolve_method,
        Stub::NewArray => new_array,
        Stub::NewSlice => new_slice,
        Stub::NewConcat => new_concat,
        Stub::NewBuffer => new_buffer,
        Stub::NewWeak => new_weak,
        Stub::Handle => continuations::handle,
        Stub::Suspend => continuations::suspend,
        Stub::Find => continuations::find,
        Stub::Forward => continuations::forward,
        Stub::Resume => continuations::resume,
        Stub::ResumeThrow => continuations::resume_throw,
        Stub::Reply => continuations::reply,
        Stub::ReplyThrow => continuations::reply_throw,
        Stub::Capture => continuations::capture,
        Stub::Abandon => continuations::abandon,
        Stub::CollectAll => collect_all,
    };
    code as usize
}
