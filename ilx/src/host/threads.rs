//! Which Rust values an instance may hold. The type of its host data decides.

use std::any::Any;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;

use super::HostError;

/// The type of the data that a host keeps in an instance: any that is `Send`, or a [`Local`].
///
/// An instance is `Send` exactly if its data is. It then [admits](Admitted) only what is `Send`.
#[diagnostic::on_unimplemented(
    note = "for an instance that stays on its thread, use `Local<{Self}>`"
)]
pub trait HostData: Sized + 'static {
    /// What an async import returns: the `Box::pin` of a future, which is `Send` if this is.
    type Future<'a, R: 'a>: Future<Output = Result<R, HostError>> + 'a;

    /// `dyn Any`, and `Send` if this is.
    #[doc(hidden)]
    type Any: ?Sized;

    #[doc(hidden)]
    const IS_SEND: bool;

    #[doc(hidden)]
    fn into_any(boxed: Box<Self::Any>, _: Seal) -> Box<dyn Any>;
}

/// What may be given to an instance whose host data is a `T`: anything if that is [`Local`], and
/// otherwise what is `Send`.
pub trait Admitted<T: HostData> {
    #[doc(hidden)]
    fn boxed(self, _: Seal) -> Box<T::Any>
    where
        Self: 'static;
}

/// No other crate can name this, so none can implement the traits that mention it.
pub struct Seal;

impl<T: Send + 'static> HostData for T {
    type Future<'a, R: 'a> = Pin<Box<dyn Future<Output = Result<R, HostError>> + Send + 'a>>;
    type Any = dyn Any + Send;
    const IS_SEND: bool = true;

    fn into_any(boxed: Box<Self::Any>, _: Seal) -> Box<dyn Any> {
        boxed
    }
}

impl<T: Send + 'static, X: Send> Admitted<T> for X {
    fn boxed(self, _: Seal) -> Box<dyn Any + Send>
    where
        Self: 'static,
    {
        Box::new(self)
    }
}

impl<T: 'static> HostData for Local<T> {
    type Future<'a, R: 'a> = Pin<Box<dyn Future<Output = Result<R, HostError>> + 'a>>;
    type Any = dyn Any;
    const IS_SEND: bool = false;

    fn into_any(boxed: Box<dyn Any>, _: Seal) -> Box<dyn Any> {
        boxed
    }
}

impl<T: 'static, X> Admitted<Local<T>> for X {
    fn boxed(self, _: Seal) -> Box<dyn Any>
    where
        Self: 'static,
    {
        Box::new(self)
    }
}

/// The host data of an instance that stays on its thread, and so may be given an `Rc`. It
/// dereferences to the `T` inside.
pub struct Local<T = ()> {
    data: T,
    /// A reference to a trait of this crate is the one thing that Rust's rules of coherence know will
    /// never be `Send`. With the usual raw pointer, the implementations above would overlap.
    _thread: &'static dyn NotSync,
}

trait NotSync {}

impl NotSync for () {}

impl<T> Local<T> {
    /// Wraps `data`.
    pub fn new(data: T) -> Local<T> {
        Local { data, _thread: &() }
    }

    /// The data inside.
    pub fn into_inner(self) -> T {
        self.data
    }
}

impl<T: Default> Default for Local<T> {
    fn default() -> Local<T> {
        Local::new(T::default())
    }
}

impl<T> Deref for Local<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for Local<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}

impl<T: fmt::Debug> fmt::Debug for Local<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Local").field(&self.data).finish()
    }
}
