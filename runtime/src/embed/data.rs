//! The Rust types that stand for ILX types.

use ilx::Literal;
use ilx::host::{Handle, RunError, Value, ValueType};

use super::reader::{Fields, Held};
use super::types::unexpected;
use super::writer::Writer;
use super::{Result, Store};
use crate::image::{Record, Type};

/// A Rust type that stands for an ILX type.
///
/// | Rust | ILX | crosses |
/// |---|---|---|
/// | `()`, `bool`, `i8` to `u64`, `f32`, `f64` | `unit`, and the scalar of that name | by copy |
/// | `String`; going in, `&str` too | `str` | by copy; bytes that are not UTF-8 are an error |
/// | `Vec<u8>` | `array<u8>`, or any `str` | by copy |
/// | a tuple | any struct with such fields | by copy |
/// | `Vec<T>` | `array<T>` | by copy |
/// | a type that implements [`Convert`] | what it says, such as a union | by copy |
/// | [`Value`] | any, checked each time | by copy, but for objects |
/// | [`Handle`] | any, checked each time | stays in the instance |
/// | [`Func`](super::Func) | `A -> B` | stays where it was made |
/// | `&[T]`, `&mut [T]`, a slice of atomics | a buffer: see [`Arg`](super::Arg) | lent for a call |
pub trait GuestType {
    /// The ILX type.
    fn value_type() -> ValueType;
}

/// A type that can go from Rust into the guest. Implement [`Convert`] to add one.
pub trait ToGuest: GuestType {
    #[doc(hidden)]
    fn write(self, writer: &mut Writer, ty: Type) -> Result<()>;

    /// Its bits, if it is a scalar or `unit` of type `ty`. Such a value needs no [`Writer`].
    #[doc(hidden)]
    #[inline(always)]
    fn to_bits(&self, _ty: Type) -> Option<u64> {
        None
    }
}

/// A type that can come from the guest out to Rust. Implement [`Convert`] to add one.
pub trait FromGuest: GuestType + Sized {
    #[doc(hidden)]
    fn read(store: &mut Store, held: Held) -> Result<Self>;
}

/// Lets a type of your own cross in both directions, by way of a [`Value`].
///
/// ```
/// use ilx_runtime::{Value, ValueType};
///
/// // union Shape { Dot, Circle [radius: f64] }
/// enum Shape { Dot, Circle(f64) }
///
/// impl ilx_runtime::Convert for Shape {
///     fn value_type() -> ValueType {
///         ValueType::named("Shape")
///     }
///
///     fn into_value(self) -> Value {
///         match self {
///             Shape::Dot => Value::Union(0, vec![]),
///             Shape::Circle(radius) => Value::Union(1, vec![radius.into()]),
///         }
///     }
///
///     fn from_value(value: Value) -> Option<Shape> {
///         match value {
///             Value::Union(0, _) => Some(Shape::Dot),
///             Value::Union(1, fields) => Some(Shape::Circle(fields.first()?.as_f64()?)),
///             _ => None,
///         }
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
    fn write(self, writer: &mut Writer, ty: Type) -> Result<()> {
        writer.value(ty, &self.into_value())
    }
}

impl<T: Convert> FromGuest for T {
    fn read(store: &mut Store, held: Held) -> Result<T> {
        let refused =
            || RunError::Mismatch(format!("the value is not a `{}`", std::any::type_name::<T>()));
        T::from_value(store.read_value(held)?).ok_or_else(refused)
    }
}

/// Implements the traits for going in, and for coming out if there is a way to read.
macro_rules! crosses {
    ($(
        $rust:ty: $value_type:expr,
        write |$this:ident, $writer:ident, $ty:ident| $write:expr
        $(, to_bits $to_bits:expr)?
        $(, read |$store:ident, $held:ident| $read:expr)?;
    )*) => {$(
        impl GuestType for $rust {
            fn value_type() -> ValueType {
                $value_type
            }
        }

        impl ToGuest for $rust {
            #[inline(always)]
            fn write(self, $writer: &mut Writer, $ty: Type) -> Result<()> {
                let $this = self;
                $write
            }

            $(#[inline(always)]
            fn to_bits(&self, $ty: Type) -> Option<u64> {
                let $this = *self;
                $to_bits
            })?
        }

        $(impl FromGuest for $rust {
            #[inline(always)]
            fn read($store: &mut Store, $held: Held) -> Result<$rust> {
                $read
            }
        })?
    )*};
}

crosses! {
    (): ValueType::Unit,
        write |_unit, writer, ty| writer.unit(ty),
        to_bits (ty == Type::UNIT).then_some(0),
        read |_store, _held| Ok(());
    &str: ValueType::Str,
        write |text, writer, ty| writer.str(ty, text.as_bytes());
    String: ValueType::Str,
        write |text, writer, ty| writer.str(ty, text.as_bytes()),
        read |store, held| String::from_utf8(store.read_str(held)?).map_err(not_utf8);
    Handle: ValueType::Any,
        write |handle, writer, ty| writer.handle(ty, &handle),
        read |store, held| store.keep(held);
    Value: ValueType::Any,
        write |value, writer, ty| writer.value(ty, &value),
        read |store, held| store.read_value(held);
}

#[cold]
fn not_utf8(error: std::string::FromUtf8Error) -> RunError {
    let offset = error.utf8_error().valid_up_to();
    RunError::Mismatch(format!("the `str` is not UTF-8 at byte {offset}: read it as a `Vec<u8>`"))
}

macro_rules! scalars {
    ($($rust:ident $scalar:ident $from_bits:expr;)*) => {
        crosses! {$(
            $rust: ValueType::$scalar,
                write |value, writer, ty| writer.scalar(ty, value.into()),
                to_bits (ty == Type::$scalar).then(|| Literal::from(value).bits()),
                read |store, held| store.read_scalar(held, Type::$scalar).map($from_bits);
        )*}
    };
}

scalars! {
    bool BOOL |bits| bits as u8 != 0;
    i8 I8 |bits| bits as i8;
    i16 I16 |bits| bits as i16;
    i32 I32 |bits| bits as i32;
    i64 I64 |bits| bits as i64;
    u8 U8 |bits| bits as u8;
    u16 U16 |bits| bits as u16;
    u32 U32 |bits| bits as u32;
    u64 U64 |bits| bits;
    f32 F32 |bits| f32::from_bits(bits as u32);
    f64 F64 f64::from_bits;
}

impl<T: GuestType> GuestType for Vec<T> {
    fn value_type() -> ValueType {
        match T::value_type() {
            ValueType::U8 => ValueType::Bytes,
            element => ValueType::array(element),
        }
    }
}

impl<T: ToGuest> ToGuest for Vec<T> {
    fn write(self, writer: &mut Writer, ty: Type) -> Result<()> {
        if ty == Type::STR && T::value_type() == ValueType::U8 {
            return writer.str_of(self.into_iter(), |writer, ty, byte| byte.write(writer, ty));
        }
        writer.array(ty, self.into_iter(), |writer, ty, element| element.write(writer, ty))
    }
}

impl<T: FromGuest> FromGuest for Vec<T> {
    fn read(store: &mut Store, held: Held) -> Result<Vec<T>> {
        if held.ty() == Type::STR && T::value_type() == ValueType::U8 {
            return store.read_sequence(held, &Record::byte(), 1, usize::MAX, T::read);
        }
        store.read_array(held, T::read)
    }
}

/// A tuple of up to 12 [`GuestType`]s, as a list of parameters. One alone is `(T,)`.
pub trait Params {
    #[doc(hidden)]
    const COUNT: usize;

    #[doc(hidden)]
    fn value_types() -> Vec<ValueType>;
}

/// Parameters that Rust can pass.
pub trait ToParams: Params {
    #[doc(hidden)]
    fn write_each(self, writer: &mut Writer, parts: &[(Type, usize)]) -> Result<()>;

    /// Their slots, if they are scalars of the types of `parts`.
    #[doc(hidden)]
    fn to_scalars(&self, parts: &[(Type, usize)]) -> Option<Scalars>;
}

/// Room for the longest tuple.
pub(super) type Scalars = [u64; 12];

/// Parameters that Rust can take.
pub trait FromParams: Params + Sized {
    #[doc(hidden)]
    fn read_each(store: &mut Store, fields: Fields) -> Result<Self>;
}

macro_rules! params {
    ($($T:ident $index:tt)*) => {
        impl<$($T: GuestType),*> Params for ($($T,)*) {
            const COUNT: usize = <[usize]>::len(&[$($index),*]);

            fn value_types() -> Vec<ValueType> {
                vec![$($T::value_type()),*]
            }
        }

        #[allow(unused, reason = "the empty tuple uses nothing")]
        impl<$($T: ToGuest),*> ToParams for ($($T,)*) {
            #[inline(always)]
            fn write_each(self, writer: &mut Writer, parts: &[(Type, usize)]) -> Result<()> {
                $(self.$index.write(writer, parts[$index].0)?;)*
                Ok(())
            }

            #[inline(always)]
            fn to_scalars(&self, parts: &[(Type, usize)]) -> Option<Scalars> {
                let mut slots = Scalars::default();
                $(
                    let (ty, 1) = parts[$index] else { return None };
                    slots[$index] = self.$index.to_bits(ty)?;
                )*
                (parts.len() == Self::COUNT).then_some(slots)
            }
        }

        #[allow(unused, reason = "the empty tuple uses nothing")]
        impl<$($T: FromGuest),*> FromParams for ($($T,)*) {
            #[inline(always)]
            fn read_each(store: &mut Store, mut fields: Fields) -> Result<Self> {
                Ok(($($T::read(store, fields.next().expect("they were counted"))?,)*))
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
            fn write(self, writer: &mut Writer, ty: Type) -> Result<()> {
                writer.structure(ty, Self::COUNT, |writer, fields| self.write_each(writer, &fields.parts))
            }
        }

        impl<$($T: FromGuest,)* $Next: FromGuest> FromGuest for ($($T,)* $Next,) {
            fn read(store: &mut Store, held: Held) -> Result<Self> {
                store.read_struct(held, |store, fields| match fields.len() == Self::COUNT {
                    true => Self::read_each(store, fields),
                    false => Err(unexpected(store.program(), "a struct of other fields", held.ty())),
                })
            }
        }

        tuples!([$($T $index)* $Next $next] $($rest)*);
    };
}

params!();
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
