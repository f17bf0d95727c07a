//! A multi-application is unwound into steps: `Specialize` and `unbox` for a type, `Invoke` for one
//! value, and `ilx.InvokeFast2`..`5` for more. Arguments of later steps wait in locals.
//!
//! ```ilx
//! fn test(f: i64 -> forall T. T -> T -> bool): bool {
//!   ldarg f; ldc i64 1; ldstr "a"; ldstr "b"
//!   tail callfunc (i64) <str> (str) (str) : bool
//! }
//! ```
//!
//! becomes
//!
//! ```ilx
//! fn test(f: ilx.Func<i64, ilx.TypeFunc>): bool {
//!   local tmp1: str
//!   local tmp2: str
//!   ldarg f; ldc i64 1; ldstr "a"; ldstr "b"
//!   stloc tmp2; stloc tmp1
//!   callvirt ilx.Func<i64, ilx.TypeFunc>::Invoke
//!   callvirt ilx.TypeFunc::Specialize<str>; unbox ilx.Func<str, ilx.Func<str, bool>>
//!   ldloc tmp1; ldloc tmp2; tail call ilx.InvokeFast2<str, str, bool>
//! }
//! ```
//!
//! `InvokeFast` tests the closure's arity and enters it there, so a call that supplies enough
//! arguments makes no partial application. Only the last step can be a tail call.

use ilx::{Application, Callee, FuncRef, Instr, Step, Type};

use crate::code::Code;
use crate::module::Eraser;
use crate::split::Takes;

impl Eraser<'_> {
    /// Unwinds an application whose types are erased. If the callee is known, `direct` says how
    /// much of it the first call takes, and what that calls.
    pub fn unwind(
        &mut self,
        code: &mut Code,
        application: &Application,
        mut direct: Option<(Takes, Callee)>,
        tail: bool,
    ) {
        let steps = &application.steps[..];
        let types = self.types_along(steps, application.result);
        let takes_at = |at: usize| Takes::first(steps[at..].iter().map(|s| value(s).is_some()));
        let mut takes = direct.as_ref().map_or(takes_at(0), |(takes, _)| *takes);
        let mut waiting = code.set_aside(steps[takes.steps()..].iter().filter_map(value));
        let mut at = 0;
        loop {
            let next = at + takes.steps();
            let is_last = next == steps.len();
            let callee = match direct.take() {
                Some((_, callee)) => callee,
                None => self.unknown_callee(types[at], &steps[at..next], types[next]),
            };
            if let Takes::Type = takes {
                code.call(callee, false);
                code.push(Instr::Unbox(types[next]));
                if tail && is_last {
                    code.ret();
                }
            } else {
                code.call(callee, tail && is_last);
            }
            if is_last {
                return;
            }
            (at, takes) = (next, takes_at(next));
            code.extend(waiting.by_ref().take(takes.values()));
        }
    }

    /// What applies any `function` to one type or up to five values.
    fn unknown_callee(&self, function: Type, steps: &[Step], result: Type) -> Callee {
        match *steps {
            [Step::Type(ty)] => {
                let specialize = FuncRef { id: self.prelude.specialize(), type_args: [ty].into() };
                Callee::Virtual(function, specialize)
            }
            [Step::Value(_)] => {
                let invoke = FuncRef { id: self.prelude.invoke(1), type_args: [].into() };
                Callee::Virtual(function, invoke)
            }
            _ => Callee::Function(FuncRef {
                id: self.prelude.invoke_fast(steps.len()),
                type_args: steps.iter().filter_map(value).chain([result]).collect(),
            }),
        }
    }

    /// The erased type of the function before each of `steps`, and then `result`. An erased
    /// `forall` says nothing of what follows it, so these are worked out from the right.
    pub fn types_along(&mut self, steps: &[Step], result: Type) -> Vec<Type> {
        let mut types = vec![result; steps.len() + 1];
        for (at, &step) in steps.iter().enumerate().rev() {
            types[at] = self.taking(step, types[at + 1]);
        }
        types
    }
}

/// The type of the operand that `step` takes, if it takes one.
pub(crate) fn value(step: &Step) -> Option<Type> {
    if let Step::Value(ty) = *step { Some(ty) } else { None }
}
