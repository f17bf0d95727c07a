//! Tuples, as lists of parameters and as structs.

use super::wire::{Sink, Source, Word, capture, once};
use super::{FromGuest, GuestType, Result, ToGuest, ValueType};

/// A tuple of up to 12 [`GuestType`]s, as a list of parameters. One alone is `(T,)`.
pub trait Params: sealed::Tuple {
    /// What each is, if it is a word.
    #[doc(hidden)]
    const WORDS: &'static [Option<Word>];

    #[doc(hidden)]
    const COUNT: usize = Self::WORDS.len();

    /// Whether all are words.
    #[doc(hidden)]
    const ARE_WORDS: bool;

    #[doc(hidden)]
    fn value_types() -> Vec<ValueType>;
}

mod sealed {
    pub trait Tuple {}
}

/// Parameters that Rust can pass.
pub trait ToParams: Params {
    #[doc(hidden)]
    fn write_each<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a;

    /// The words of those that are scalars, one after another, and then zeros.
    #[doc(hidden)]
    fn to_words(&self) -> [u64; 12];
}

/// Parameters that Rust can take.
pub trait FromParams: Params + Sized {
    #[doc(hidden)]
    fn read_each(source: &mut dyn Source) -> Result<Self>;

    /// All of them are words.
    #[doc(hidden)]
    fn from_words(words: &[u64]) -> Self;
}

macro_rules! params {
    ($($T:ident $index:tt)*) => {
        impl<$($T),*> sealed::Tuple for ($($T,)*) {}

        impl<$($T: GuestType),*> Params for ($($T,)*) {
            const WORDS: &'static [Option<Word>] = &[$($T::WORD),*];
            const ARE_WORDS: bool = true $(&& $T::WORD.is_some())*;

            fn value_types() -> Vec<ValueType> {
                vec![$($T::value_type()),*]
            }
        }

        #[allow(unused, reason = "the empty tuple uses nothing")]
        impl<$($T: ToGuest),*> ToParams for ($($T,)*) {
            #[inline]
            fn write_each<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
            where
                Self: 'a,
            {
                $(self.$index.write(sink)?;)*
                Ok(())
            }

            #[inline(always)]
            fn to_words(&self) -> [u64; 12] {
                let mut words = [0; 12];
                let mut count = 0;
                $(if let Some(Word::Scalar(_)) = $T::WORD {
                    words[count] = Word::of(&self.$index);
                    count += 1;
                })*
                words
            }
        }

        #[allow(unused, clippy::unused_unit, reason = "the empty tuple uses nothing")]
        impl<$($T: FromGuest),*> FromParams for ($($T,)*) {
            #[inline]
            fn read_each(source: &mut dyn Source) -> Result<Self> {
                Ok(($($T::read(source)?,)*))
            }

            #[inline(always)]
            fn from_words(mut words: &[u64]) -> Self {
                ($(Word::take::<$T>(&mut words),)*)
            }
        }
    };
}

/// Each tuple is a list of parameters, and also a struct.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($T:ident $index:tt)*] $Next:ident $next:tt $($rest:tt)*) => {
        params!($($T $index)* $Next $next);

        impl<$($T: GuestType,)* $Next: GuestType> GuestType for ($($T,)* $Next,) {
            fn value_type() -> ValueType {
                ValueType::Struct(Self::value_types())
            }
        }

        impl<$($T: ToGuest,)* $Next: ToGuest> ToGuest for ($($T,)* $Next,) {
            fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
            where
                Self: 'a,
            {
                sink.tuple(Self::COUNT, &mut once(|fields| self.write_each(fields)))
            }
        }

        impl<$($T: FromGuest,)* $Next: FromGuest> FromGuest for ($($T,)* $Next,) {
            fn read(source: &mut dyn Source) -> Result<Self> {
                capture(|_, fields| Self::read_each(fields), |parts| source.tuple(Self::COUNT, parts))
            }
        }

        tuples!([$($T $index)* $Next $next] $($rest)*);
    };
}

params!();
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
