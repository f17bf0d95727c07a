//! Tuples, structs and unions: taking them apart and putting them together.

use std::mem::offset_of;

use ilx::Type;
use ilx::expr::{Arm, Builder, Expr};

use crate::trace::{self, PathStep, close_scope, emit, open_scope};
use crate::ty::{Declarer, lies_in_order};
use crate::{Dyn, Element, Exp, Native, Ty, Var};

/// A tuple, or a struct that derives [`Data`](macro@crate::Data).
pub trait Struct: Ty + Sized {
    /// Its fields as values: a tuple of [`Exp`]s, or `PointExp` for a struct `Point`.
    type Exps: Into<Exp<Self>>;
    /// Its fields as places: a tuple of [`Var`]s, or `PointVar` for a struct `Point`.
    type Vars;

    #[doc(hidden)]
    fn exps(whole: Exp<Self>) -> Self::Exps;
    #[doc(hidden)]
    fn vars(whole: Var<Self>) -> Self::Vars;
}

/// An `Option`, or an enum that derives [`Data`](macro@crate::Data).
pub trait Union: Ty + Sized {
    /// Its cases with [`Exp`]s for fields: `Option<Exp<T>>`, or `ShapeExp` for an enum `Shape`.
    type Cases: Into<Exp<Self>>;

    #[doc(hidden)]
    const COUNT: u32;
    #[doc(hidden)]
    fn case(whole: Exp<Self>, case: u32) -> Self::Cases;
}

impl<T: Struct> Exp<T> {
    /// Its fields. They convert back with `into`.
    #[track_caller]
    pub fn split(self) -> T::Exps {
        T::exps(self)
    }
}

impl<T: Struct, S> Var<T, S> {
    /// Its fields, each of which can be assigned alone.
    #[track_caller]
    pub fn split(self) -> T::Vars {
        T::vars(Var::new(self.place))
    }
}

impl<T: Union> Exp<T> {
    /// A `match` when the kernel runs. `arm` is called once for each case, and uses Rust's `match`
    /// to tell which.
    #[track_caller]
    pub fn match_with<U: Ty, R: Into<Exp<U>>>(self, mut arm: impl FnMut(T::Cases) -> R) -> Exp<U> {
        let mut arms = Vec::new();
        for case in 0..T::COUNT {
            open_scope();
            arms.push(Arm::new(case, &[], close_scope(arm(T::case(self, case)))));
        }
        emit([self.atom], |b, [whole]| b.case(whole, &arms, None))
    }
}

#[track_caller]
fn assemble<T: Ty>(fields: &[Dyn], make: impl FnOnce(&Builder, Type, &[Expr]) -> Expr) -> Exp<T> {
    trace::with(|trace| {
        let fields: Vec<_> = fields.iter().map(|field| trace.get(field.atom)).collect();
        let ty = trace.ty::<T>();
        let whole = make(&trace.builder, ty, &fields);
        trace.bind(whole)
    })
}

/// The struct with these fields.
///
/// # Safety
///
/// The Rust types are those that the fields were declared with.
#[track_caller]
pub unsafe fn construct<T: Struct>(fields: &[Dyn]) -> Exp<T> {
    assemble(fields, |b, ty, fields| b.construct(ty, fields))
}

/// The case of a union with these fields.
///
/// # Safety
///
/// The Rust types are those that the fields were declared with.
#[track_caller]
pub unsafe fn variant<T: Union>(case: u32, fields: &[Dyn]) -> Exp<T> {
    assemble(fields, |b, ty, fields| b.variant(ty, case, fields))
}

/// A field of a struct.
///
/// # Safety
///
/// The Rust types are those that the fields were declared with.
#[track_caller]
pub unsafe fn field<T: Struct, F: Ty>(whole: Exp<T>, index: u32) -> Exp<F> {
    emit([whole.atom], |b, [whole]| b.field(whole, index))
}

/// A field of a union that is known to be in this case.
///
/// # Safety
///
/// The Rust types are those that the fields were declared with.
#[track_caller]
pub unsafe fn case_field<T: Union, F: Ty>(whole: Exp<T>, case: u32, index: u32) -> Exp<F> {
    emit([whole.atom], |b, [whole]| b.case_field(whole, case, index))
}

/// One of the `count` fields of a struct, as a place.
///
/// # Safety
///
/// The Rust types are those that the fields were declared with.
#[track_caller]
pub unsafe fn field_var<T: Struct, F: Ty>(whole: Var<T>, index: u32, count: u32) -> Var<F> {
    trace::with(|trace| {
        let Some(mut place) = trace.place(whole.place) else { return Var::new(whole.place) };
        place.path.push(PathStep { owner: trace.ty::<T>(), index, count });
        Var::new(trace.add_place(place))
    })
}

macro_rules! tuples {
    ($($count:literal: ($($index:tt $T:ident $Given:ident),*))*) => {$(
        impl<$($T: Ty),*> Ty for ($($T,)*) {
            fn declare(types: &mut Declarer) -> Type {
                let fields = [$(types.of::<$T>()),*];
                types.builder.tuple_type(&fields)
            }
        }

        // SAFETY: it compares each offset, the size and the alignment.
        unsafe impl<$($T: Native + Element),*> Native for ($($T,)*) {
            const IS_NATIVE: bool = $($T::IS_NATIVE &&)*
                lies_in_order::<Self>(&[$(($T::EXTENT, offset_of!(Self, $index))),*]);
        }

        impl<$($T: Ty),*> Struct for ($($T,)*) {
            type Exps = ($(Exp<$T>,)*);
            type Vars = ($(Var<$T>,)*);

            #[track_caller]
            fn exps(whole: Exp<Self>) -> Self::Exps {
                // SAFETY: each field has the tuple's own type for it.
                unsafe { ($(field(whole, $index),)*) }
            }

            #[track_caller]
            fn vars(whole: Var<Self>) -> Self::Vars {
                // SAFETY: as above.
                unsafe { ($(field_var(whole, $index, $count),)*) }
            }
        }

        impl<$($T: Ty, $Given: Into<Exp<$T>>),*> From<($($Given,)*)> for Exp<($($T,)*)> {
            #[track_caller]
            fn from(fields: ($($Given,)*)) -> Self {
                let fields = [$(fields.$index.into().erase()),*];
                // SAFETY: each has been converted to its field's type.
                unsafe { construct(&fields) }
            }
        }
    )*};
}

tuples! {
    2: (0 A S, 1 B T)
    3: (0 A S, 1 B T, 2 C U)
    4: (0 A S, 1 B T, 2 C U, 3 D V)
    5: (0 A S, 1 B T, 2 C U, 3 D V, 4 E W)
    6: (0 A S, 1 B T, 2 C U, 3 D V, 4 E W, 5 F X)
    7: (0 A S, 1 B T, 2 C U, 3 D V, 4 E W, 5 F X, 6 G Y)
    8: (0 A S, 1 B T, 2 C U, 3 D V, 4 E W, 5 F X, 6 G Y, 7 H Z)
}

impl<T: Ty> Union for Option<T> {
    type Cases = Option<Exp<T>>;

    const COUNT: u32 = 2;

    #[track_caller]
    fn case(whole: Exp<Self>, case: u32) -> Option<Exp<T>> {
        // SAFETY: `Some` holds a `T`.
        if case == 1 { Some(unsafe { case_field(whole, 1, 0) }) } else { None }
    }
}

impl<T: Ty, Given: Into<Exp<T>>> From<Option<Given>> for Exp<Option<T>> {
    #[track_caller]
    fn from(option: Option<Given>) -> Self {
        match option {
            None => Exp::none(),
            // SAFETY: `Some` holds a `T`.
            Some(value) => unsafe { variant(1, &[value.into().erase()]) },
        }
    }
}

impl<T: Ty> Exp<Option<T>> {
    /// `None`, which converts only where Rust can tell what a `Some` would have held.
    #[track_caller]
    pub fn none() -> Self {
        // SAFETY: it has no fields.
        unsafe { variant(0, &[]) }
    }
}
