//! Imports, as an engine receives them.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use smallvec::SmallVec;

use super::{Sink, Source, Word};
use crate::Name;
use crate::host::threads::Seal;
use crate::host::{
    Admitted, FromParams, HostData, HostError, Result, RunError, Signature, ToGuest, Value,
};

/// An import that is not linked yet. It is `Send` if `T` is.
pub struct Import<T: HostData> {
    signature: Signature,
    /// Its type is hidden behind `Any`, since that is where `T` can say whether it is `Send`.
    closure: Box<T::Any>,
    open: Open<T>,
}

/// Recovers the type of an import's closure.
enum Open<T> {
    Leaf(fn(Box<dyn Any>, Name, &Signature) -> SharedLeaf<T>),
    Native(fn(Box<dyn Any>) -> Box<dyn Any>),
}

/// What serves an import.
pub enum Body<T> {
    Leaf(SharedLeaf<T>),
    /// What only the runtime of compiled code knows, by its Rust type.
    Native(Box<dyn Any>),
}

impl<T: HostData> Import<T> {
    pub(in crate::host) fn leaf<F: Admitted<T> + 'static, L: LeafOf<T, F>>(
        signature: Signature,
        closure: F,
    ) -> Self {
        let open = Open::Leaf(|closure, name, signature| {
            let closure = closure.downcast().expect("it is the closure that was boxed");
            Rc::new(RefCell::new(L::new(*closure, name, signature)))
        });
        Import { signature, closure: closure.boxed(Seal), open }
    }

    /// `open` is given `closure`, and makes a [`Body::Native`] of it.
    pub fn native<F: Admitted<T> + 'static>(
        signature: Signature,
        closure: F,
        open: fn(Box<dyn Any>) -> Box<dyn Any>,
    ) -> Self {
        Import { signature, closure: closure.boxed(Seal), open: Open::Native(open) }
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn into_body(self, name: Name) -> Body<T> {
        let closure = T::into_any(self.closure, Seal);
        match self.open {
            Open::Leaf(open) => Body::Leaf(open(closure, name, &self.signature)),
            Open::Native(open) => Body::Native(open(closure)),
        }
    }
}

impl<T: HostData> fmt::Debug for Import<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fn{}", self.signature)
    }
}

/// An import that does not call back. It runs in two steps, because writing its result may move its
/// arguments.
pub trait Leaf<T> {
    /// What each parameter is, if it is a word, and likewise the result.
    fn words(&self) -> (Option<&'static [Option<Word>]>, Option<Word>);

    /// Runs it, and keeps its result. If that is a word, it also gives that.
    fn call(&mut self, data: &mut T, args: &mut dyn Source) -> Result<u64, HostError>;

    /// As [`Leaf::call`], if every parameter is a word.
    fn call_on_words(&mut self, data: &mut T, args: &[u64]) -> Result<u64, HostError>;

    /// Writes the result that it has kept.
    fn write_result(&mut self, sink: &mut dyn Sink<'_>) -> Result<()>;
}

/// An engine borrows it for each call. Since it cannot call back, it is never borrowed twice.
pub type SharedLeaf<T> = Rc<RefCell<dyn Leaf<T>>>;

/// A leaf that is made of a closure `F`.
pub(in crate::host) trait LeafOf<T, F>: Leaf<T> + 'static {
    fn new(closure: F, name: Name, signature: &Signature) -> Self;
}

/// Says that an argument of the import `name` does not fit.
#[cold]
fn in_argument(error: RunError, name: &str) -> HostError {
    error.within(format_args!("an argument of import `{name}`")).into()
}

/// A closure on the tuple `P`.
pub(in crate::host) struct Typed<F, P, R> {
    closure: F,
    name: Name,
    result: Option<R>,
    params: PhantomData<P>,
}

impl<F, P, R: ToGuest> Typed<F, P, R> {
    #[inline(always)]
    fn keep(&mut self, result: R) -> u64 {
        Word::of(self.result.insert(result))
    }
}

impl<T, F, P, R> LeafOf<T, F> for Typed<F, P, R>
where
    Self: Leaf<T> + 'static,
{
    fn new(closure: F, name: Name, _: &Signature) -> Self {
        Typed { closure, name, result: None, params: PhantomData }
    }
}

impl<T, F, P: FromParams, R: ToGuest + 'static> Leaf<T> for Typed<F, P, R>
where
    F: FnMut(&mut T, P) -> Result<R, HostError>,
{
    fn words(&self) -> (Option<&'static [Option<Word>]>, Option<Word>) {
        (Some(P::WORDS), R::WORD)
    }

    fn call(&mut self, data: &mut T, args: &mut dyn Source) -> Result<u64, HostError> {
        let args = P::read_each(args).map_err(|error| in_argument(error, &self.name))?;
        (self.closure)(data, args).map(|result| self.keep(result))
    }

    fn call_on_words(&mut self, data: &mut T, args: &[u64]) -> Result<u64, HostError> {
        (self.closure)(data, P::from_words(args)).map(|result| self.keep(result))
    }

    fn write_result(&mut self, sink: &mut dyn Sink<'_>) -> Result<()> {
        self.result.take().expect("it has been called").write(sink)
    }
}

/// A closure on [`Value`]s.
pub(in crate::host) struct Dynamic<F> {
    closure: F,
    name: Name,
    param_count: usize,
    result: Value,
}

impl<T, F> LeafOf<T, F> for Dynamic<F>
where
    Self: Leaf<T> + 'static,
{
    fn new(closure: F, name: Name, signature: &Signature) -> Self {
        Dynamic { closure, name, param_count: signature.params().len(), result: Value::Unit }
    }
}

impl<T, F: FnMut(&[Value]) -> Result<Value, HostError>> Leaf<T> for Dynamic<F> {
    fn words(&self) -> (Option<&'static [Option<Word>]>, Option<Word>) {
        (None, None)
    }

    fn call(&mut self, _: &mut T, args: &mut dyn Source) -> Result<u64, HostError> {
        let mut values = SmallVec::<[Value; 4]>::new();
        for _ in 0..self.param_count {
            values.push(args.value().map_err(|error| in_argument(error, &self.name))?);
        }
        self.result = (self.closure)(&values)?;
        Ok(0)
    }

    fn call_on_words(&mut self, _: &mut T, _: &[u64]) -> Result<u64, HostError> {
        unreachable!("it has no words")
    }

    fn write_result(&mut self, sink: &mut dyn Sink<'_>) -> Result<()> {
        sink.value(&std::mem::replace(&mut self.result, Value::Unit))
    }
}
