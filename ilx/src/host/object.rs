//! Rust values that guest values own.

use std::any::{Any, type_name};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::wire::{Sink, Source};
use super::{FromGuest, GuestType, Result, RunError, ToGuest, ValueType};

/// A *host object*: a Rust value that the guest can hold and pass back, but cannot look into or forge.
///
/// It crosses as an `object`, or as any `identity struct` without fields. Clones share the value, as
/// those of an `Arc` do. It is dropped once the last clone is, and the guest's value has been found
/// dead. Each crossing into the guest makes a new value there, which counts against the heap
/// by itself. To give the guest one value many times, keep a [`Handle`](super::Handle) to it.
///
/// ```
/// use std::{fs::File, io::Write};
/// use ilx::host::{Host, Imports};
///
/// // identity struct File []
/// let mut imports = Imports::new();
/// imports.define_leaf("create", |_, (path,): (String,)| Ok(Host::new(File::create(path)?)));
/// imports.define_leaf("write", |_, (file, text): (Host<File>, Vec<u8>)| Ok((&*file).write_all(&text)?));
/// ```
pub struct Host<X> {
    value: Arc<X>,
    stated_size: Option<usize>,
    is_send: bool,
}

impl<X: 'static> Host<X> {
    /// A host object for any instance.
    pub fn new(value: X) -> Host<X>
    where
        X: Send + Sync,
    {
        Host { is_send: true, ..Host::local(value) }
    }

    /// A host object for an instance that stays on its thread. One that is `Send` refuses it.
    pub fn local(value: X) -> Host<X> {
        Host { value: Arc::new(value), stated_size: None, is_send: false }
    }

    /// Says that the value owns this many bytes, which count against the instance's heap.
    ///
    /// Without this, a value that has a destructor is taken to own something scarce, such as a file.
    /// The instance then collects after every few hundred of them, however small they are.
    #[must_use]
    pub fn with_size(self, bytes: usize) -> Host<X> {
        Host { stated_size: Some(bytes), ..self }
    }

    /// Whether the two share one value.
    pub fn ptr_eq(this: &Host<X>, other: &Host<X>) -> bool {
        Arc::ptr_eq(&this.value, &other.value)
    }
}

impl<X> Clone for Host<X> {
    fn clone(&self) -> Host<X> {
        Host { value: Arc::clone(&self.value), ..*self }
    }
}

impl<X> Deref for Host<X> {
    type Target = X;

    fn deref(&self) -> &X {
        &self.value
    }
}

impl<X: fmt::Debug> fmt::Debug for Host<X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.value).finish()
    }
}

impl<X: 'static> GuestType for Host<X> {
    fn value_type() -> ValueType {
        ValueType::Host
    }
}

impl<X: 'static> ToGuest for Host<X> {
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a,
    {
        sink.host(Owned {
            size: size_of::<X>().saturating_add(self.stated_size.unwrap_or(0)),
            is_scarce: self.stated_size.is_none() && std::mem::needs_drop::<X>(),
            is_send: self.is_send,
            type_name: type_name::<X>(),
            host: Box::new(self),
        })
    }
}

impl<X: 'static> FromGuest for Host<X> {
    fn read(source: &mut dyn Source) -> Result<Host<X>> {
        let owned = source.host()?;
        owned.host.downcast_ref().cloned().ok_or_else(|| {
            let expected = type_name::<X>();
            RunError::Mismatch(format!(
                "expected a host's `{expected}`, found its `{}`",
                owned.type_name
            ))
        })
    }
}

/// A [`Host`] of any type, as an engine keeps it.
pub struct Owned {
    host: Box<dyn Any>,
    type_name: &'static str,
    size: usize,
    is_scarce: bool,
    is_send: bool,
}

impl Owned {
    /// The bytes to count against the heap.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether it may own more than its size says.
    pub fn is_scarce(&self) -> bool {
        self.is_scarce
    }

    /// Whether the value is known to be `Send` and `Sync`.
    pub fn is_send(&self) -> bool {
        self.is_send
    }

    /// The name of the value's Rust type.
    pub fn type_name(&self) -> &'static str {
        self.type_name
    }
}
