//! The Rust types that cross to a device and back.

use ilx::Scalar;

use crate::{Extent, Layout, Record};

/// A Rust type with a flat layout: `()`, `bool`, `char`, a number, a tuple or `Option` of
/// elements, or a struct or enum that derives `ilx_kernel::Data`.
///
/// Values cross field by field, so padding is never read, and nothing that a device wrote becomes
/// a `bool` or an enum unchecked. A wrong implementation gives wrong values, not undefined
/// behaviour.
pub trait Element: Copy + Send + Sync + 'static {
    /// The extent of [`Element::layout`].
    const EXTENT: Extent;

    /// The type as a device sees it.
    fn layout() -> Layout;

    /// Writes the value into `bytes`, of the size of [`Element::EXTENT`], leaving padding alone.
    fn encode(&self, bytes: &mut [u8]);

    /// Reads a value from such bytes, unless they hold a bad `bool`, `char` or tag.
    fn decode(bytes: &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($rust:ty => $scalar:ident),*) => {$(
        impl Element for $rust {
            const EXTENT: Extent = Extent::scalar(size_of::<$rust>());

            fn layout() -> Layout {
                Layout::Scalar(Scalar::$scalar)
            }

            #[inline]
            fn encode(&self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_ne_bytes());
            }

            #[inline]
            fn decode(bytes: &[u8]) -> Option<Self> {
                Some(Self::from_ne_bytes(bytes.try_into().ok()?))
            }
        }
    )*};
}

numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, f32 => F32);
numbers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, f64 => F64);

impl Element for bool {
    const EXTENT: Extent = Extent::scalar(1);

    fn layout() -> Layout {
        Layout::Scalar(Scalar::Bool)
    }

    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        bytes[0] = u8::from(*self);
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Option<bool> {
        (bytes[0] <= 1).then_some(bytes[0] == 1)
    }
}

impl Element for char {
    const EXTENT: Extent = u32::EXTENT;

    fn layout() -> Layout {
        u32::layout()
    }

    fn encode(&self, bytes: &mut [u8]) {
        u32::from(*self).encode(bytes);
    }

    fn decode(bytes: &[u8]) -> Option<char> {
        char::from_u32(u32::decode(bytes)?)
    }
}

impl Element for () {
    const EXTENT: Extent = Extent::of_struct(&[]);

    fn layout() -> Layout {
        Layout::Unit
    }

    fn encode(&self, _: &mut [u8]) {}

    fn decode(_: &[u8]) -> Option<()> {
        Some(())
    }
}

impl<T: Element> Element for Option<T> {
    const EXTENT: Extent = Extent::of_union(&[T::EXTENT]);

    fn layout() -> Layout {
        let some = Record::new("Some", [("value", T::layout())]);
        Layout::Union("Option".into(), vec![Record::new("None", []), some])
    }

    fn encode(&self, bytes: &mut [u8]) {
        let mut fields = FieldWriter::of_case::<Self>(bytes, u32::from(self.is_some()));
        if let Some(value) = self {
            fields.write(value);
        }
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        match FieldReader::of_case::<Self>(bytes)? {
            (0, _) => Some(None),
            (1, mut fields) => fields.read().map(Some),
            _ => None,
        }
    }
}

macro_rules! tuples {
    ($(($($index:tt $T:ident),*))*) => {$(
        impl<$($T: Element),*> Element for ($($T,)*) {
            const EXTENT: Extent = Extent::of_struct(&[$($T::EXTENT),*]);

            fn layout() -> Layout {
                Layout::Struct(Record::new("Tuple", [$((stringify!($index), $T::layout())),*]))
            }

            fn encode(&self, bytes: &mut [u8]) {
                let mut fields = FieldWriter::of_struct(bytes);
                $(fields.write(&self.$index);)*
            }

            fn decode(bytes: &[u8]) -> Option<Self> {
                let mut fields = FieldReader::of_struct(bytes);
                Some(($(fields.read::<$T>()?,)*))
            }
        }
    )*};
}

tuples! {
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
    (0 A, 1 B, 2 C, 3 D, 4 E)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H)
}

/// Encodes the fields of a record in order, for an implementation of [`Element::encode`].
pub struct FieldWriter<'a> {
    bytes: &'a mut [u8],
    end: usize,
}

impl FieldWriter<'_> {
    /// Starts at the first field of a struct.
    #[inline]
    pub fn of_struct(bytes: &mut [u8]) -> FieldWriter<'_> {
        FieldWriter { bytes, end: 0 }
    }

    /// Writes the tag of a `Union`, and goes on to its payload.
    pub fn of_case<Union: Element>(bytes: &mut [u8], tag: u32) -> FieldWriter<'_> {
        tag.encode(&mut bytes[..4]);
        FieldWriter { bytes, end: Union::EXTENT.payload_offset() }
    }

    /// Writes the next field.
    pub fn write<T: Element>(&mut self, field: &T) {
        let start = T::EXTENT.place(&mut self.end);
        field.encode(&mut self.bytes[start..self.end]);
    }
}

/// Decodes the fields of a record in order, for an implementation of [`Element::decode`].
pub struct FieldReader<'a> {
    bytes: &'a [u8],
    end: usize,
}

impl FieldReader<'_> {
    /// Starts at the first field of a struct.
    #[inline]
    pub fn of_struct(bytes: &[u8]) -> FieldReader<'_> {
        FieldReader { bytes, end: 0 }
    }

    /// The tag of a `Union`, and its payload.
    pub fn of_case<Union: Element>(bytes: &[u8]) -> Option<(u32, FieldReader<'_>)> {
        let payload = FieldReader { bytes, end: Union::EXTENT.payload_offset() };
        Some((u32::decode(&bytes[..4])?, payload))
    }

    /// Reads the next field, unless its bytes are no `T`.
    pub fn read<T: Element>(&mut self) -> Option<T> {
        let start = T::EXTENT.place(&mut self.end);
        T::decode(&self.bytes[start..self.end])
    }
}
