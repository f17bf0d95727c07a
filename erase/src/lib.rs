//! Erases the closures of an ILX module, leaving classes and virtual calls.
//!
//! ```
//! let module = ilx::parse("add.ilx", "
//!     closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
//! ")?;
//! let erased = ilx_erase::erase(&module.verify()?);
//! assert!(erased.to_string().contains("class Add [n: i64] extends ilx.Func<i64, i64>"));
//! # Ok::<(), ilx::Error>(())
//! ```
//!
//! The result means exactly what the input does, keeps its names and source positions, and is the
//! same text every time. Erasing it again changes nothing.
//!
//! The translation is the one in Don Syme's "ILX: Extending the .NET Common IL for Functional
//! Language Interoperability" (2001). Each rule has one file in the source, which opens with an
//! example of it; the crate's tests erase those examples.
//!
//! | file | before | after |
//! |---|---|---|
//! | `types.rs` | `A -> B`, `forall T. B` | `ilx.Func<A, B>`, `ilx.TypeFunc` |
//! | `function.rs` | a closure of 1 to 5 values | a class with `Invoke`..`Invoke5` |
//! | `type_function.rs` | a closure of one `forall` | a class with `Specialize` |
//! | `split.rs` | any longer closure | a chain of those |
//! | `object.rs` | a closure without binders | a class |
//! | `captures.rs` | `ldenv`, `stenv`, `ldenva` | fields of `self` |
//! | `callfunc.rs` | `callfunc` | a call for each step |
//! | `callclo.rs` | `callclo` | a direct call |
//! | `dead_code.rs` | what no path reaches | nothing |
//! | `names.rs` | a name that would collide | the name with a prime |
//! | `pointers.rs` | in [`Mode::Pointers`], a closure of values | a `fn` and a shared template |

#![forbid(unsafe_code)]

mod body;
mod callclo;
mod callfunc;
mod captures;
mod code;
mod dead_code;
mod function;
mod module;
mod names;
mod object;
mod pointers;
mod split;
mod type_function;
mod types;

use ilx::Verified;

/// Erases the closures of `module` to classes.
///
/// Every type, function and static keeps its id, and what is generated comes after them. Modules
/// that use each other can be erased one at a time, and the results [link](ilx::link()).
pub fn erase(module: &Verified) -> Verified {
    erase_with(module, Mode::Classes)
}

/// Erases the closures of `module` in the given mode.
pub fn erase_with(module: &Verified, mode: Mode) -> Verified {
    run(module, mode, module.check_complete().is_err())
}

/// As [`erase_with`], for a module that others will use. The two differ only in
/// [`Mode::Pointers`], where this leaves a class for each closure that another module could name.
pub fn erase_library(module: &Verified, mode: Mode) -> Verified {
    run(module, mode, true)
}

fn run(module: &Verified, mode: Mode, is_separate: bool) -> Verified {
    module::erase_module(module, mode, is_separate)
        .verify_derived()
        .unwrap_or_else(|error| panic!("erasure made a module that does not verify: {error}"))
}

/// What a closure of values becomes. Both modes give a module the same meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// A class of its own, with the body as a method.
    #[default]
    Classes,
    /// A `fn`, whose address is stored with the captures in one of a few shared classes. This is
    /// for targets where classes are expensive. Functions and statics keep their ids; types do not.
    Pointers,
}
