//! `callclo` names its closure, so when the steps cover the first entry, that is called directly.
//! Steps beyond it, and an application that falls short of it, are unwound as for `callfunc`.
//!
//! ```ilx
//! closure Sub [] (a: i64) (b: i64) : i64 { ldarg a; ldarg b; sub; ret }
//! fn whole(f: Sub): i64 { ldarg f; ldc i64 5; ldc i64 3; tail callclo Sub (i64) (i64) : i64 }
//! fn half(f: Sub): i64 -> i64 { ldarg f; ldc i64 5; tail callclo Sub (i64) : i64 -> i64 }
//! ```
//!
//! becomes
//!
//! ```ilx
//! class Sub extends ilx.Func2<i64, i64, i64> {
//!   override fn Invoke2(a: i64, b: i64): i64 { ldarg a; ldarg b; sub; ret }
//! }
//! fn whole(f: Sub): i64 { ldarg f; ldc i64 5; ldc i64 3; tail call Sub::Invoke2 }
//! fn half(f: Sub): ilx.Func<i64, i64> {
//!   ldarg f; ldc i64 5; tail callvirt ilx.Func<i64, ilx.Func<i64, i64>>::Invoke
//! }
//! ```

use ilx::{Application, Callee, FuncRef, Step, Type};

use crate::module::Eraser;
use crate::split::Takes;

impl Eraser<'_> {
    /// How an erased `application` enters the input's `closure`, if it supplies enough to do so.
    pub fn direct_entry(
        &mut self,
        closure: Type,
        application: &Application,
    ) -> Option<(Takes, Callee)> {
        let (entry, type_args) = self.closure(closure).expect("`callclo` names a closure");
        // The steps follow the binders, so it is enough to count them.
        let covered = application.steps.get(..entry.takes.steps())?;
        let entry = self.instantiate(entry, &type_args);
        let callee = match (entry.template, covered) {
            (Some(template), _) => template.enter(entry, type_args),
            (None, &[Step::Type(ty)]) => {
                Callee::Method(entry.ty, FuncRef { id: entry.code, type_args: [ty].into() })
            }
            (None, _) => Callee::Method(entry.ty, FuncRef { id: entry.code, type_args: [].into() }),
        };
        Some((entry.takes, callee))
    }
}
