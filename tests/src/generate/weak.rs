//! Weak references and hashes, as far as the language fixes their results: a key that is used later
//! is still there, and a value's hash never changes.

use super::types::Ty;
use super::{Code, Generator};

impl Generator {
    /// Code that takes the `ty` on the stack through a weak reference, and leaves it there again.
    /// Only the modules that do so have a `weak` type, which changes how they are optimised.
    pub fn travel_weakly(&mut self, ty: &Ty) -> Code {
        let name = self.name("f");
        let wait =
            self.word("collect; call.next; call.next;").replace("call.next", "call next; pop");
        let body = match self.rng.u32(..3) {
            0 => format!(
                "ldarg x; ldunit; newweak weak<T>; {wait} ldkey gone; ldarg x; keepalive; ret"
            ),
            // Only the value refers to the second key, and the first is only looked into.
            1 => format!(
                "local key: Cell<i64>; local inner: weak<Cell<T>, T>
                 ldc i64 1; newobj Cell<i64>; dup; stloc key
                 ldarg x; newobj Cell<T>; dup; ldarg x; newweak weak<Cell<T>, T>; stloc inner
                 newweak weak<Cell<i64>, Cell<T>>; {wait} ldloc inner; ldvalue lost; starg x
                 keepalive; ldloc key; ldfld Cell<i64>::value; pop; ldarg x; ret
                 lost: trap"
            ),
            _ => format!(
                "ldarg x; idhash T; {wait} ldarg x; idhash T; cne; brtrue gone; ldarg x; ret"
            ),
        };
        self.declare(format!("fn {name}<T>(x: T): T {{\n{body}\ngone: trap\n}}"));
        format!("call {name}<{ty}>; ")
    }
}
