//! Values as the host sees them.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::{Literal, Scalar};

/// A value on its way into or out of an engine.
///
/// Strings, structs, unions and arrays are copied. Objects and closures stay in the engine, behind
/// a [`Handle`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `unit`
    Unit,
    /// `bool`
    Bool(bool),
    /// `i8`
    I8(i8),
    /// `i16`
    I16(i16),
    /// `i32`
    I32(i32),
    /// `i64`
    I64(i64),
    /// `u8`
    U8(u8),
    /// `u16`
    U16(u16),
    /// `u32`
    U32(u32),
    /// `u64`
    U64(u64),
    /// `f32`
    F32(f32),
    /// `f64`
    F64(f64),
    /// The bytes of a `str`.
    Str(Vec<u8>),
    /// The fields of a struct, in order.
    Struct(Vec<Value>),
    /// The place of a union's case in its declaration, and that case's fields.
    Union(u32, Vec<Value>),
    /// The elements of an array.
    Array(Vec<Value>),
    /// The null of an object type, a union or a `fnptr`.
    Null,
    /// A value that stays in the engine.
    Handle(Handle),
}

macro_rules! scalars {
    ($($variant:ident $rust:ident $getter:ident $from_bits:expr;)*) => {
        impl Value {
            $(
                #[doc = concat!("The `", stringify!($rust), "` that this is, if it is one.")]
                pub fn $getter(&self) -> Option<$rust> {
                    if let Value::$variant(value) = *self { Some(value) } else { None }
                }
            )*

            /// The scalar that this is, if it is one.
            #[doc(hidden)]
            #[inline]
            pub fn as_literal(&self) -> Option<Literal> {
                match *self {
                    $(Value::$variant(value) => Some(value.into()),)*
                    _ => None,
                }
            }
        }

        impl From<Literal> for Value {
            #[inline]
            fn from(literal: Literal) -> Value {
                match literal.scalar() {
                    $(Scalar::$variant => Value::$variant($from_bits(literal.bits())),)*
                }
            }
        }

        $(impl From<$rust> for Value {
            fn from(value: $rust) -> Value {
                Value::$variant(value)
            }
        })*
    };
}

scalars! {
    Bool bool as_bool |bits| bits != 0;
    I8 i8 as_i8 |bits| bits as i8;
    I16 i16 as_i16 |bits| bits as i16;
    I32 i32 as_i32 |bits| bits as i32;
    I64 i64 as_i64 |bits| bits as i64;
    U8 u8 as_u8 |bits| bits as u8;
    U16 u16 as_u16 |bits| bits as u16;
    U32 u32 as_u32 |bits| bits as u32;
    U64 u64 as_u64 |bits| bits;
    F32 f32 as_f32 |bits| f32::from_bits(bits as u32);
    F64 f64 as_f64 f64::from_bits;
}

impl Value {
    /// The bytes of the `str` that this is, if it is one.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Value::Str(bytes) = self { Some(bytes) } else { None }
    }

    /// The handle that this is, if it is one.
    pub fn as_handle(&self) -> Option<&Handle> {
        if let Value::Handle(handle) = self { Some(handle) } else { None }
    }

    /// What sort of value this is, for a message that says what was found.
    #[doc(hidden)]
    pub fn describe(&self) -> String {
        match self {
            Value::Unit => "unit".into(),
            Value::Str(_) => "str".into(),
            Value::Struct(fields) => format!("a struct of {} fields", fields.len()),
            Value::Union(case, fields) => format!("case {case} with {} fields", fields.len()),
            Value::Array(_) => "an array".into(),
            Value::Null => "null".into(),
            Value::Handle(_) => "a handle".into(),
            scalar => scalar.as_literal().expect("the rest are scalars").scalar().name().into(),
        }
    }
}

impl From<()> for Value {
    fn from((): ()) -> Value {
        Value::Unit
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Str(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Value::Str(text.into())
    }
}

impl From<Handle> for Value {
    fn from(handle: Handle) -> Value {
        Value::Handle(handle)
    }
}

/// Keeps a value alive in the engine that made it. No other engine or instance accepts it.
///
/// Two handles are equal when one is a clone of the other.
#[derive(Clone)]
pub struct Handle(Arc<dyn Any + Send + Sync>);

impl Handle {
    /// Wraps an engine's own record of a root.
    #[doc(hidden)]
    pub fn new(root: Arc<dyn Any + Send + Sync>) -> Handle {
        Handle(root)
    }

    /// The record, if an engine that uses `T` made this handle.
    #[doc(hidden)]
    pub fn root<T: Any>(&self) -> Option<&T> {
        self.0.downcast_ref()
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Handle) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
