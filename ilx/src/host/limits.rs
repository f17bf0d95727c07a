//! How much one instance may use.

/// How much an instance, or an interpreter, may use before it traps.
///
/// A size that is not given is that of the program's options, or else 4 GiB of heap and 512 MiB of
/// stack.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Limits {
    #[doc(hidden)]
    pub heap_bytes: Option<usize>,
    #[doc(hidden)]
    pub stack_bytes: Option<usize>,
    #[doc(hidden)]
    pub fuel: Option<u64>,
    #[doc(hidden)]
    pub yield_every: Option<u64>,
}

impl Limits {
    /// The size of the live objects, host objects included. In the interpreter an object takes about
    /// 100 bytes and a value 16.
    pub fn heap_bytes(self, bytes: usize) -> Limits {
        Limits { heap_bytes: Some(bytes), ..self }
    }

    /// The size of the stack. In the interpreter a call takes about 80 bytes and a value 16.
    pub fn stack_bytes(self, bytes: usize) -> Limits {
        Limits { stack_bytes: Some(bytes), ..self }
    }

    /// The fuel to start with, for all calls together. One that needs more than is left traps as
    /// [`OutOfFuel`](super::TrapKind::OutOfFuel). By default there is no end to it.
    ///
    /// The interpreter spends a unit on each instruction, and compiled code about one on each
    /// operation that the optimiser has left.
    pub fn fuel(self, units: u64) -> Limits {
        Limits { fuel: Some(units), ..self }
    }

    /// Makes an async call let other tasks run each time that it has spent this much fuel.
    pub fn yield_every(self, units: u64) -> Limits {
        Limits { yield_every: Some(units), ..self }
    }
}
