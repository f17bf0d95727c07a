//! Types as a host states them, without a module at hand.

use std::fmt;

use crate::{Function, Module, Name, Scalar, Space, Type, TypeKind};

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

    /// Whether this describes `ty`, a type of `module`.
    fn matches(&self, module: &Module, ty: Type) -> bool {
        self.matches_in(module, ty, None)
    }

    fn matches_in(&self, module: &Module, ty: Type, scope: Option<&Scope<'_>>) -> bool {
        let all = |expected: &[ValueType], found: &[Type], scope: Option<&Scope<'_>>| {
            expected.len() == found.len()
                && expected.iter().zip(found).all(|(e, &f)| e.matches_in(module, f, scope))
        };
        let function = |a: &ValueType, r: &ValueType, param, result| {
            a.matches_in(module, param, scope) && r.matches_in(module, result, scope)
        };
        match (self, &module.types[ty]) {
            (Self::Any, _) => true,
            (_, &TypeKind::Var(i)) => {
                scope.is_some_and(|s| self.matches_in(module, s.args[i as usize], s.outer))
            }
            (Self::Unit, TypeKind::Unit) | (Self::Str, TypeKind::Str) => true,
            (Self::Object, TypeKind::Object) | (Self::Bytes, TypeKind::Str) => true,
            (Self::Bytes, &TypeKind::Array(found)) => Self::U8.matches_in(module, found, scope),
            (Self::Scalar(expected), TypeKind::Scalar(found)) => expected == found,
            (Self::Array(expected), &TypeKind::Array(found)) => {
                expected.matches_in(module, found, scope)
            }
            (Self::Buffer(space, expected), &TypeKind::Buffer(found_space, found)) => {
                *space == found_space && expected.matches_in(module, found, scope)
            }
            (Self::Func(a, r), &TypeKind::Func(param, result)) => function(a, r, param, result),
            (Self::Func(a, r), TypeKind::Named(id, args)) => {
                &*module[*id].name == "ilx.Func" && function(a, r, args[0], args[1])
            }
            (Self::Named(name, expected), TypeKind::Named(id, args)) => {
                module[*id].name == *name && all(expected, args, scope)
            }
            (Self::Struct(expected), TypeKind::Named(id, args)) => {
                let fields: Vec<Type> = module[*id].fields.iter().map(|field| field.ty).collect();
                matches!(module[*id].kind, crate::DeclKind::Struct)
                    && all(expected, &fields, Some(&Scope { args, outer: scope }))
            }
            _ => false,
        }
    }
}

/// The type arguments of a struct whose fields are being matched, and what they are written in.
struct Scope<'a> {
    args: &'a [Type],
    outer: Option<&'a Scope<'a>>,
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

    /// Whether this describes `function`, which `module` declares.
    pub(super) fn matches(&self, module: &Module, function: &Function) -> bool {
        self.params.len() == function.params.len()
            && self.params.iter().zip(&function.params).all(|(ty, p)| ty.matches(module, p.ty))
            && self.result.matches(module, function.result)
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
            Self::Any => f.write_str("_"),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}): {}", list(&self.params), self.result)
    }
}
