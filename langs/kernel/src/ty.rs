//! The Rust types that stand for ILX types.

use std::any::TypeId;

use ilx::expr::Builder;
use ilx::{Case, Field, Type};
use ilx_opencl::{Element, Extent};
use rustc_hash::FxHashMap;

use crate::Exp;

/// A type that an [`Exp`] can have: any [`Data`], a [`Slice`](crate::Slice), a
/// [`Func`](crate::Func), a [`Forall`](crate::Forall), or a tuple or `Option` of these.
pub trait Ty: 'static {
    #[doc(hidden)]
    fn declare(types: &mut Declarer) -> Type;
}

/// Plain data, which a buffer can hold and the host can pass: `()`, `bool`, `char`, the numbers,
/// tuples and `Option`s of data, and structs and enums that [derive it](macro@crate::Data).
pub trait Data: Ty + Element + Native + Into<Exp<Self>> {}

impl<T: Ty + Element + Native + Into<Exp<T>>> Data for T {}

/// How Rust's own layout of some [`Data`] compares with a buffer's.
///
/// # Safety
///
/// Only this crate and its derive implement it. The type's [`Ty`] and [`Element`] describe it truly.
pub unsafe trait Native {
    /// Whether they are the same, so that a slice of it can be lent as it is.
    const IS_NATIVE: bool;
}

macro_rules! native {
    ($($rust:ty)*) => {$(
        // SAFETY: a buffer holds it as Rust does.
        unsafe impl Native for $rust {
            const IS_NATIVE: bool = true;
        }
    )*};
}

native!(() bool char i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);

// SAFETY: it claims nothing of the layout.
unsafe impl<T: Native> Native for Option<T> {
    const IS_NATIVE: bool = false;
}

/// Whether a struct whose fields have these extents and offsets is laid out as in a buffer.
pub const fn lies_in_order<T: Element>(fields: &[(Extent, usize)]) -> bool {
    let mut end = 0;
    let mut rest = fields;
    while let [(extent, offset), others @ ..] = rest {
        if extent.place(&mut end) != *offset {
            return false;
        }
        rest = others;
    }
    size_of::<T>() == T::EXTENT.size() && align_of::<T>() == T::EXTENT.align()
}

pub type KnownTypes = FxHashMap<TypeId, Type>;

/// Declares each Rust type in a module once.
pub struct Declarer<'a> {
    pub(crate) builder: &'a Builder,
    known: &'a mut KnownTypes,
}

#[allow(missing_docs, reason = "for derived code")]
impl<'a> Declarer<'a> {
    pub(crate) fn new(builder: &'a Builder, known: &'a mut KnownTypes) -> Declarer<'a> {
        Declarer { builder, known }
    }

    pub fn of<T: Ty>(&mut self) -> Type {
        if let Some(&ty) = self.known.get(&TypeId::of::<T>()) {
            return ty;
        }
        let ty = T::declare(self);
        self.known.insert(TypeId::of::<T>(), ty);
        ty
    }

    pub fn structure(&self, name: &str, fields: &[(&str, Type)]) -> Type {
        let id = self.builder.declare_type(name, &[]);
        self.builder.define_struct(id, &fields_of(fields));
        self.builder.named(id, &[])
    }

    pub fn union(&self, name: &str, cases: &[(&str, &[(&str, Type)])]) -> Type {
        let id = self.builder.declare_type(name, &[]);
        let case = |&(name, fields): &(&str, _)| Case::new(name, fields_of(fields));
        self.builder.define_union(id, &cases.iter().map(case).collect::<Vec<_>>());
        self.builder.named(id, &[])
    }
}

fn fields_of(fields: &[(&str, Type)]) -> Vec<Field> {
    fields.iter().map(|&(name, ty)| Field::new(name, ty)).collect()
}

impl Ty for () {
    fn declare(_: &mut Declarer) -> Type {
        Type::UNIT
    }
}

impl<T: Ty> Ty for Option<T> {
    fn declare(types: &mut Declarer) -> Type {
        // It is generic, as `T` may be a type variable.
        struct Declaration;
        impl Ty for Declaration {
            fn declare(Declarer { builder, .. }: &mut Declarer) -> Type {
                let value = builder.type_var("T");
                let id = builder.declare_type("Option", &[value]);
                let some = Case::new("Some", fields_of(&[("value", value)]));
                builder.define_union(id, &[Case::new("None", Vec::new()), some]);
                builder.named(id, &[Type::UNIT])
            }
        }
        let (sample, value) = (types.of::<Declaration>(), types.of::<T>());
        let ilx::TypeKind::Named(id, _) = types.builder.kind(sample) else {
            unreachable!("`Option` is a declared type")
        };
        types.builder.named(id, &[value])
    }
}
