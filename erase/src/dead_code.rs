//! Code that no path reaches is dropped. It need not be well typed, so it has no translation.
//!
//! ```ilx
//! fn one(): i64 {
//!   br done
//! never:
//!   callfunc <str> (bool) : unit
//!   loc "one.ml" 1 9
//! done:
//!   ldc i64 1; ret
//! }
//! ```
//!
//! becomes
//!
//! ```ilx
//! fn one(): i64 {
//!   br done
//!   loc "one.ml" 1 9
//! done:
//!   ldc i64 1; ret
//! }
//! ```
//!
//! A `loc` mark holds until the next one in the text, so it stays if live code falls under it.

use ilx::{Body, Instr, Stacks};

/// Whether to keep each instruction of `body`.
pub(crate) fn live_code(body: &Body, stacks: Stacks) -> Vec<bool> {
    let mut is_live: Vec<bool> =
        (0..body.code.len()).map(|at| stacks.before(at).is_some()).collect();
    let mut open_tries = Vec::new();
    let mut dead_mark = None;
    for (at, (instr, _)) in body.code.iter().enumerate() {
        match instr {
            Instr::Try(_) => open_tries.push(is_live[at]),
            Instr::EndTry => is_live[at] = open_tries.pop().expect("`try` and `}` are paired"),
            Instr::Loc(_) => dead_mark = (!is_live[at]).then_some(at),
            _ if is_live[at] => dead_mark.take().into_iter().for_each(|at| is_live[at] = true),
            _ => {}
        }
    }
    is_live
}
