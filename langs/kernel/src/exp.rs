//! Typed values of the function that is being defined.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use crate::Ty;
use crate::trace::{self, Atom};

/// A `T` that a kernel will have computed when it gets this far.
///
/// It is a handle, valid until the branch, loop, lambda or function that made it ends. Constants
/// convert to it with `into`, and so do tuples of `Exp`s; most operations do that themselves.
pub struct Exp<T> {
    pub(crate) atom: Atom,
    ty: PhantomData<fn() -> T>,
}

impl<T> Clone for Exp<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Exp<T> {}

impl<T> fmt::Debug for Exp<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Exp<{}>", std::any::type_name::<T>())
    }
}

impl<T> Exp<T> {
    pub(crate) fn new(atom: Atom) -> Exp<T> {
        Exp { atom, ty: PhantomData }
    }
}

impl<T: Ty> Exp<T> {
    /// Names the value in the generated code, if it has not been used yet.
    #[track_caller]
    pub fn named(self, name: &str) -> Exp<T> {
        trace::with(|trace| trace.rename(self.atom, name));
        self
    }

    /// The same value, with its type known only at run time.
    pub fn erase(self) -> Dyn {
        Dyn { atom: self.atom, id: TypeId::of::<T>(), ty: trace::Trace::ty::<T> }
    }
}

impl From<()> for Exp<()> {
    fn from((): ()) -> Exp<()> {
        Exp::new(Atom::Unit)
    }
}

/// An [`Exp`] of any type.
#[derive(Clone, Copy, Debug)]
pub struct Dyn {
    pub(crate) atom: Atom,
    pub(crate) ty: fn(&mut trace::Trace) -> ilx::Type,
    pub(crate) id: TypeId,
}

impl Dyn {
    /// The `Exp` that it was erased from, if that is a `T`.
    pub fn typed<T: Ty>(self) -> Option<Exp<T>> {
        (self.id == TypeId::of::<T>()).then(|| Exp::new(self.atom))
    }

    /// Whether the two are copies of one `Exp` that is not a constant.
    pub fn is(self, other: Dyn) -> bool {
        matches!((self.atom, other.atom), (Atom::Bound(a), Atom::Bound(b)) if a.is(b))
    }

    /// Whether it can be used here: the branch, loop, lambda or function that made it is open.
    #[track_caller]
    pub fn is_in_scope(self) -> bool {
        let Atom::Bound(handle) = self.atom else { return true };
        trace::with(|trace| trace.is_open(handle))
    }
}
