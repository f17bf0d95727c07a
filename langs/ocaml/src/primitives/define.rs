//! Derives an import's signature from the type of a Rust closure.

use ilx::Scalar;
use ilx::host::{HostError, Imports, Signature, Value, ValueType};

/// An OCaml string.
pub type Bytes = Vec<u8>;

pub trait Define {
    /// Offers `function`, which takes its arguments as a tuple.
    fn offer<A: Arguments, R: Outcome>(&mut self, name: &str, function: impl Fn(A) -> R + 'static);
}

impl Define for Imports {
    fn offer<A: Arguments, R: Outcome>(&mut self, name: &str, function: impl Fn(A) -> R + 'static) {
        let signature = Signature::new(A::types(), R::TYPE);
        self.define(format!("ocaml.{name}"), signature, move |args| {
            function(A::read(args)).into_result()
        });
    }
}

pub trait Argument: Outcome {
    fn read(value: &Value) -> Self;
}

pub trait Arguments {
    fn types() -> Vec<ValueType>;
    fn read(values: &[Value]) -> Self;
}

pub trait Outcome {
    const TYPE: ValueType;
    fn into_result(self) -> Result<Value, HostError>;
}

impl Outcome for () {
    const TYPE: ValueType = ValueType::Unit;
    fn into_result(self) -> Result<Value, HostError> {
        Ok(Value::Unit)
    }
}

impl<T: Outcome, E: Into<HostError>> Outcome for Result<T, E> {
    const TYPE: ValueType = T::TYPE;
    fn into_result(self) -> Result<Value, HostError> {
        self.map_err(Into::into)?.into_result()
    }
}

macro_rules! values {
    ($($rust:ty, $variant:ident, $ty:expr;)*) => {$(
        impl Outcome for $rust {
            const TYPE: ValueType = $ty;
            fn into_result(self) -> Result<Value, HostError> {
                Ok(Value::$variant(self))
            }
        }

        impl Argument for $rust {
            fn read(value: &Value) -> Self {
                let Value::$variant(value) = value else { unreachable!("linking checked the type") };
                value.to_owned()
            }
        }
    )*};
}

values! {
    bool, Bool, ValueType::BOOL;
    u8, U8, ValueType::Scalar(Scalar::U8);
    i64, I64, ValueType::I64;
    f64, F64, ValueType::F64;
    Bytes, Str, ValueType::Str;
}

macro_rules! tuples {
    ($(($($index:tt $name:ident)*))*) => {$(
        impl<$($name: Argument),*> Arguments for ($($name,)*) {
            fn types() -> Vec<ValueType> {
                vec![$($name::TYPE),*]
            }

            #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple reads nothing")]
            fn read(values: &[Value]) -> Self {
                ($($name::read(&values[$index]),)*)
            }
        }
    )*};
}

tuples! { () (0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) }
