//! Offers a Rust closure as one of the library's primitives.

use ilx::host::{FromParams, Host, HostError, Imports, ToGuest};

/// An OCaml string.
pub type Bytes = Vec<u8>;

pub trait Define {
    /// Offers `function`, which takes its arguments as a tuple.
    fn offer<A: Arguments, R: Outcome>(&mut self, name: &str, function: impl Fn(A) -> R + 'static);
}

impl Define for Imports {
    fn offer<A: Arguments, R: Outcome>(&mut self, name: &str, function: impl Fn(A) -> R + 'static) {
        self.define_leaf(format!("ocaml.{name}"), move |_, args| function(args).into_result());
    }
}

pub trait Arguments: FromParams + 'static {}

impl<A: FromParams + 'static> Arguments for A {}

/// What a primitive gives: a value, or a `Result` whose error ends the run.
pub trait Outcome {
    type Value: ToGuest + 'static;

    fn into_result(self) -> Result<Self::Value, HostError>;
}

impl<T: ToGuest + 'static, E: Into<HostError>> Outcome for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, HostError> {
        self.map_err(Into::into)
    }
}

macro_rules! values {
    ($($rust:ty $(where $T:ident)?;)*) => {$(
        impl$(<$T: 'static>)? Outcome for $rust {
            type Value = Self;

            fn into_result(self) -> Result<Self, HostError> {
                Ok(self)
            }
        }
    )*};
}

values! { (); bool; u8; i64; f64; Bytes; Host<T> where T; }
