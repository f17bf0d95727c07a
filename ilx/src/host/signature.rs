//! Types as a host states them, without a module at hand.

use std::fmt;

use super::wire::{Derived, Schema, fits};
use crate::{Name, Scalar, Space};

/// The type of a [`Value`](super::Value). It matches a module's type before and after erasure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueType {
    /// `unit`
    Unit,
    /// `str`
    Str,
    /// `object`
    Object,
    /// `bool` or a number.
    Scalar(Scalar),
    /// `array<T>`
    Array(Box<ValueType>),
    /// `buffer<T>`, in an address space.
    Buffer(Space, Box<ValueType>),
    /// The declared type of this name, at these type arguments.
    Named(Name, Vec<ValueType>),
    /// Any struct whose fields have these types.
    Struct(Vec<ValueType>),
    /// `A -> B`
    Func(Box<ValueType>, Box<ValueType>),
    /// `array<u8>` or `str`. Where one type must be chosen, it is the array.
    Bytes,
    /// What a [`Host`](super::Host) can be: `object`, or an `identity struct` without fields. Where one
    /// type must be chosen, it is `object`.
    Host,
    /// A struct or a union with the names of a Rust type, as `#[derive(Guest)]` gives it.
    #[doc(hidden)]
    Derived(Box<Derived>),
    /// Any type at all.
    Any,
}

macro_rules! scalars {
    ($($constant:ident $scalar:ident $name:literal)*) => {
        impl ValueType {$(
            #[doc = concat!("`", $name, "`")]
            pub const $constant: ValueType = ValueType::Scalar(Scalar::$scalar);
        )*}
    };
}

scalars! {
    BOOL Bool "bool" F32 F32 "f32" F64 F64 "f64"
    I8 I8 "i8" I16 I16 "i16" I32 I32 "i32" I64 I64 "i64"
    U8 U8 "u8" U16 U16 "u16" U32 U32 "u32" U64 U64 "u64"
}

impl ValueType {
    /// `array<element>`
    pub fn array(element: ValueType) -> ValueType {
        ValueType::Array(Box::new(element))
    }

    /// `param -> result`
    pub fn func(param: ValueType, result: ValueType) -> ValueType {
        ValueType::Func(Box::new(param), Box::new(result))
    }

    /// The declared type of this name, which has no type variables.
    pub fn named(name: impl Into<Name>) -> ValueType {
        ValueType::Named(name.into(), Vec::new())
    }
}

/// What an import takes and returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    params: Vec<ValueType>,
    result: ValueType,
}

impl Signature {
    /// `(params): result`
    pub fn new(params: impl IntoIterator<Item = ValueType>, result: ValueType) -> Signature {
        Signature { params: params.into_iter().collect(), result }
    }

    /// What it takes.
    pub fn params(&self) -> &[ValueType] {
        &self.params
    }

    /// What it returns.
    pub fn result(&self) -> &ValueType {
        &self.result
    }

    /// Whether this describes a function of the guest's, and if not, what [`fits`] says.
    #[doc(hidden)]
    pub fn fits<S: Schema>(
        &self,
        schema: &mut S,
        params: impl ExactSizeIterator<Item = S::Type>,
        result: S::Type,
    ) -> Result<(), Option<String>> {
        if self.params.len() != params.len() {
            return Err(None);
        }
        self.params.iter().zip(params).try_for_each(|(stated, ty)| fits(schema, stated, ty))?;
        fits(schema, &self.result, result)
    }
}

fn list(types: &[ValueType]) -> String {
    types.iter().map(ValueType::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("unit"),
            Self::Str => f.write_str("str"),
            Self::Object => f.write_str("object"),
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Buffer(space, element) => write!(f, "{}<{element}>", space.type_name()),
            Self::Named(name, args) if args.is_empty() => f.write_str(name),
            Self::Named(name, args) => write!(f, "{name}<{}>", list(args)),
            Self::Struct(fields) => write!(f, "[{}]", list(fields)),
            Self::Func(a, r) if matches!(**a, Self::Func(..)) => write!(f, "({a}) -> {r}"),
            Self::Func(a, r) => write!(f, "{a} -> {r}"),
            Self::Bytes => f.write_str("array<u8>"),
            Self::Host => f.write_str("<host object>"),
            Self::Derived(derived) => {
                Self::Named(derived.declaration.name.into(), derived.args.clone()).fmt(f)
            }
            Self::Any => f.write_str("_"),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}): {}", list(&self.params), self.result)
    }
}
