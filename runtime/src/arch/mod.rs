//! All that depends on the processor: the stubs between compiled code and Rust, and its features.

mod x86_64;

pub use x86_64::*;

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
