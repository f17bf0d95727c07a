//! The traits of the Rust types that stand for ILX types, and the types that have no parts.

use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use super::wire::{Access, Loan, Sink, Source, Word};
use super::{Handle, Result, RunError, Value, ValueType};
use crate::{Literal, Scalar, Space};

/// A Rust type that stands for an ILX type.
///
/// | Rust | ILX | crosses |
/// |---|---|---|
/// | `()`, `bool`, `i8` to `u64`, `f32`, `f64` | `unit`, and the scalar of that name | by copy |
/// | `String`; going in, `&str` too | `str` | by copy; bytes that are not UTF-8 are an error |
/// | `Vec<u8>` | `array<u8>`, or any `str` | by copy |
/// | `Vec<T>`, `[T; N]` | `array<T>` | by copy |
/// | a struct or an enum with `#[derive(Guest)]` | the struct or union of that name | by copy |
/// | `Option<T>` | any union of `None` and `Some` | by copy |
/// | `Result<T, E>` | any union of `Ok`, and `Err` or `Error` | by copy |
/// | a tuple | any struct with such fields, in that order | by copy |
/// | a type that implements [`Convert`] | what it says | by copy |
/// | [`Host<X>`](super::Host) | `object`, or an `identity struct` without fields | stays in Rust |
/// | [`Value`] | any, checked each time | by copy, but for objects |
/// | [`Handle`] | any, checked each time | stays in the guest |
/// | the `Func` of compiled code | `A -> B` | stays where it was made |
/// | `&[T]`, `&mut [T]`, a slice of atomics | a buffer | lent for a call of compiled code |
///
/// # Deriving
///
/// The type, its cases and its named fields are matched with the guest's by name, in any order, and
/// both sides must have the same ones. The fields of a tuple struct or a tuple case are matched by
/// position. `#[ilx(name = "..")]` gives any of them another name in the guest.
///
/// ```
/// #[derive(ilx::host::Guest)]
/// #[ilx(name = "command")]
/// enum Command {
///     Wait,
///     Heal { points: i64 },
///     Twice(Box<Command>),
/// }
/// ```
pub trait GuestType {
    /// The ILX type.
    fn value_type() -> ValueType;

    #[doc(hidden)]
    const WORD: Option<Word> = None;
}

/// A type that can go from Rust into the guest. Derive `Guest`, or implement [`Convert`], to add one.
pub trait ToGuest: GuestType + Sized {
    #[doc(hidden)]
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a;

    #[doc(hidden)]
    fn write_array<'a>(
        mut elements: impl ExactSizeIterator<Item = Self>,
        sink: &mut dyn Sink<'a>,
    ) -> Result<()>
    where
        Self: 'a,
    {
        sink.array(elements.len(), &mut |sink| {
            elements.next().ok_or_else(super::wire::miscounted)?.write(sink)
        })
    }

    #[doc(hidden)]
    #[inline(always)]
    fn to_word(&self) -> u64 {
        0
    }
}

/// A type that can come from the guest out to Rust. Derive `Guest`, or implement [`Convert`], to add
/// one.
pub trait FromGuest: GuestType + Sized {
    #[doc(hidden)]
    fn read(source: &mut dyn Source) -> Result<Self>;

    #[doc(hidden)]
    fn read_array(source: &mut dyn Source) -> Result<Vec<Self>> {
        let mut elements = Vec::new();
        source.array(&mut |length, source| {
            if elements.is_empty() {
                let refused = |_| super::Trap::new(super::TrapKind::OutOfMemory, Vec::new());
                elements.try_reserve_exact(length).map_err(refused)?;
            }
            Self::read(source).map(|element| elements.push(element))
        })?;
        Ok(elements)
    }

    #[doc(hidden)]
    #[inline(always)]
    fn from_word(_word: u64) -> Option<Self> {
        None
    }
}

/// Lets a type of your own cross in both directions, by way of a [`Value`].
///
/// A `Value` has the cases and fields of a declared type by position, so it is right only for the
/// order that the guest has today. For a struct or an enum, [derive](GuestType#deriving) instead.
///
/// ```
/// use std::time::Duration;
/// use ilx::host::{Convert, Value, ValueType};
///
/// struct Seconds(Duration);
///
/// impl Convert for Seconds {
///     fn value_type() -> ValueType {
///         ValueType::F64
///     }
///
///     fn into_value(self) -> Value {
///         self.0.as_secs_f64().into()
///     }
///
///     fn from_value(value: Value) -> Option<Seconds> {
///         Duration::try_from_secs_f64(value.as_f64()?).ok().map(Seconds)
///     }
/// }
/// ```
pub trait Convert: Sized {
    /// The ILX type that this stands for.
    fn value_type() -> ValueType;

    /// The value to pass. One that does not fit the type is an error of the call.
    fn into_value(self) -> Value;

    /// What `value` stands for. `None` is an error of the call.
    fn from_value(value: Value) -> Option<Self>;
}

impl<T: Convert> GuestType for T {
    fn value_type() -> ValueType {
        <T as Convert>::value_type()
    }
}

impl<T: Convert> ToGuest for T {
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a,
    {
        sink.value(&self.into_value())
    }
}

impl<T: Convert> FromGuest for T {
    fn read(source: &mut dyn Source) -> Result<T> {
        let refused =
            || RunError::Mismatch(format!("the value is not a `{}`", std::any::type_name::<T>()));
        T::from_value(source.value()?).ok_or_else(refused)
    }
}

/// Implements the traits for going in, and for coming out if there is a way to read. What is in
/// braces goes into that trait's implementation.
macro_rules! crosses {
    ($(
        $rust:ty: $value_type:expr, { $($described:item)* }
        write |$this:ident, $sink:ident| $write:expr, { $($written:item)* }
        $(read |$source:ident| $read:expr, { $($more_read:item)* })?;
    )*) => {$(
        impl GuestType for $rust {
            fn value_type() -> ValueType {
                $value_type
            }

            $($described)*
        }

        impl ToGuest for $rust {
            #[inline]
            fn write<'a>(self, $sink: &mut dyn Sink<'a>) -> Result<()>
            where
                Self: 'a,
            {
                let $this = self;
                $write
            }

            $($written)*
        }

        $(impl FromGuest for $rust {
            #[inline]
            fn read($source: &mut dyn Source) -> Result<$rust> {
                $read
            }

            $($more_read)*
        })?
    )*};
}

crosses! {
    (): ValueType::Unit, { const WORD: Option<Word> = Some(Word::Unit); }
        write |_unit, sink| sink.value(&Value::Unit), {}
        read |source| source.unit(), {
            #[inline(always)]
            fn from_word(_: u64) -> Option<()> {
                Some(())
            }
        };
    &str: ValueType::Str, {}
        write |text, sink| sink.str(text.as_bytes()), {};
    String: ValueType::Str, {}
        write |text, sink| sink.str(text.as_bytes()), {}
        read |source| String::from_utf8(source.bytes()?).map_err(|error| not_utf8(error.utf8_error())), {};
    Handle: ValueType::Any, {}
        write |handle, sink| sink.value(&Value::Handle(handle)), {}
        read |source| source.handle(), {};
    Value: ValueType::Any, {}
        write |value, sink| sink.value(&value), {}
        read |source| source.value(), {};
}

#[cold]
fn not_utf8(error: std::str::Utf8Error) -> RunError {
    let offset = error.valid_up_to();
    RunError::Mismatch(format!("the `str` is not UTF-8 at byte {offset}: read it as a `Vec<u8>`"))
}

/// `bool` or a number: what a slice can hold, if it is lent to the guest or borrowed from it.
pub trait Element: GuestType + Copy + sealed::Scalar {}

mod sealed {
    pub trait Scalar {
        const SCALAR: crate::Scalar;
    }
}

macro_rules! scalars {
    ($($rust:ident $scalar:ident $from_bits:expr $(, $write_array:item $read_array:item)?;)*) => {$(
        impl Element for $rust {}

        impl sealed::Scalar for $rust {
            const SCALAR: Scalar = Scalar::$scalar;
        }

        crosses! {
            $rust: ValueType::Scalar(Scalar::$scalar), {
                const WORD: Option<Word> = Some(Word::Scalar(Scalar::$scalar));
            }
            write |value, sink| sink.value(&value.into()), {
                #[inline(always)]
                fn to_word(&self) -> u64 {
                    Literal::from(*self).bits()
                }

                $($write_array)?
            }
            read |source| source.scalar(Scalar::$scalar).map($from_bits), {
                #[inline(always)]
                fn from_word(word: u64) -> Option<$rust> {
                    Some(word).map($from_bits)
                }

                $($read_array)?
            };
        }
    )*};
}

scalars! {
    bool Bool |bits| bits as u8 != 0;
    i8 I8 |bits| bits as i8;
    i16 I16 |bits| bits as i16;
    i32 I32 |bits| bits as i32;
    i64 I64 |bits| bits as i64;
    u8 U8 |bits| bits as u8,
        fn write_array<'a>(bytes: impl ExactSizeIterator<Item = u8>, sink: &mut dyn Sink<'a>) -> Result<()>
        where
            Self: 'a,
        {
            // Collecting a vector's own iterator reuses its memory.
            sink.bytes(&bytes.collect::<Vec<u8>>())
        }
        fn read_array(source: &mut dyn Source) -> Result<Vec<u8>> {
            source.bytes()
        };
    u16 U16 |bits| bits as u16;
    u32 U32 |bits| bits as u32;
    u64 U64 u64::from;
    f32 F32 |bits| f32::from_bits(bits as u32);
    f64 F64 f64::from_bits;
}

macro_rules! slices {
    ($(impl<$s:lifetime $(, $T:ident)?> $slice:ty: $pointer:ident, $space:ident, $access:ident($scalar:expr);)*) => {$(
        impl<$s $(, $T: Element)?> From<$slice> for Loan<$s> {
            fn from(slice: $slice) -> Loan<$s> {
                Loan::new(slice.$pointer().cast(), slice.len(), Access::$access($scalar))
            }
        }

        impl<$s $(, $T: Element)?> GuestType for $slice {
            fn value_type() -> ValueType {
                ValueType::Buffer(Space::$space, Box::new(ValueType::Scalar($scalar)))
            }
        }

        impl<$s $(, $T: Element)?> ToGuest for $slice {
            fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
            where
                Self: 'a,
            {
                sink.lend(self.into())
            }
        }
    )*};
}

slices! {
    impl<'s, T> &'s [T]: as_ptr, Constant, Read(T::SCALAR);
    impl<'s, T> &'s mut [T]: as_mut_ptr, Global, Write(T::SCALAR);
    impl<'s> &'s [AtomicI32]: as_ptr, Global, Atomic(Scalar::I32);
    impl<'s> &'s [AtomicU32]: as_ptr, Global, Atomic(Scalar::U32);
    impl<'s> &'s [AtomicI64]: as_ptr, Global, Atomic(Scalar::I64);
    impl<'s> &'s [AtomicU64]: as_ptr, Global, Atomic(Scalar::U64);
}
