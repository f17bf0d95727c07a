//! The guest's types, as far as a host can see them: erased, and without variables.

use ilx::{Name, Scalar, Space};
use serde::{Deserialize, Serialize};

use super::remote;

/// A type of one program. Its number is that of the compiler's [`ilx::Type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type(u32);

macro_rules! constants {
    ($($name:ident)*) => {
        impl Type {
            $(pub const $name: Type = Type::of(ilx::Type::$name);)*
        }
    };
}

constants!(UNIT STR OBJECT BOOL I8 I16 I32 I64 U8 U16 U32 U64 F32 F64);

impl Type {
    #[inline]
    pub const fn of(ty: ilx::Type) -> Type {
        Type(ty.index() as u32)
    }

    #[inline]
    pub fn in_compiler(self) -> ilx::Type {
        ilx::Type::new(self.0 as usize)
    }

    #[inline]
    pub fn scalar(scalar: Scalar) -> Type {
        Type::of(ilx::Type::scalar(scalar))
    }

    #[inline]
    pub fn as_scalar(self) -> Option<Scalar> {
        self.in_compiler().as_scalar()
    }
}

/// The outermost constructor of a type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeKind {
    Unit,
    Str,
    Object,
    Scalar(#[serde(with = "remote::scalar")] Scalar),
    Array(Type),
    Buffer(#[serde(with = "remote::space")] Space, Type),
    /// A struct, union or class, with its type arguments.
    Named(Name, Box<[Type]>),
    /// An `ilx.Func`, which the user wrote with an arrow.
    Func(Type, Type),
    /// One that a host cannot name, such as a `fnptr`, as text.
    Other(Name),
}

impl TypeKind {
    /// The same constructor over other parts.
    pub fn map(&self, mut change: impl FnMut(Type) -> Type) -> TypeKind {
        match *self {
            Self::Unit | Self::Str | Self::Object | Self::Scalar(_) | Self::Other(_) => {
                self.clone()
            }
            Self::Array(element) => Self::Array(change(element)),
            Self::Buffer(space, element) => Self::Buffer(space, change(element)),
            Self::Named(ref name, ref args) => {
                Self::Named(name.clone(), args.iter().copied().map(change).collect())
            }
            Self::Func(param, result) => Self::Func(change(param), change(result)),
        }
    }
}
