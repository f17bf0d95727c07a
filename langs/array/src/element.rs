//! The types that an array can hold.

use std::mem::offset_of;
use std::rc::Rc;

use ilx::BinaryOp;
use ilx::host::Value;
use ilx_kernel::{Data, Exp, Number, private_slice};
use ilx_opencl::Extent;

use crate::{Bounded, greatest, least};

/// `bool`, `char`, a number, or a tuple of two to eight elements.
pub trait Element: Data + Parts {}

impl<T: Data + Parts> Element for T {}

/// The operator of each scalar of an element, in order.
pub type Operators<'a> = std::slice::Iter<'a, BinaryOp>;

/// Reads and writes an array that is made inside a kernel.
#[derive(Clone)]
pub struct Table<V> {
    get: Rc<dyn Fn(Exp<i64>) -> V>,
    set: Rc<dyn Fn(Exp<i64>, V)>,
}

impl<V> Table<V> {
    pub fn new(get: impl Fn(Exp<i64>) -> V + 'static, set: impl Fn(Exp<i64>, V) + 'static) -> Self {
        Table { get: Rc::new(get), set: Rc::new(set) }
    }

    pub fn get(&self, index: Exp<i64>) -> V {
        (self.get)(index)
    }

    pub fn set(&self, index: Exp<i64>, value: V) {
        (self.set)(index, value);
    }
}

/// What is done to an element one scalar at a time.
pub trait Parts: Data {
    /// The bits of all its scalars.
    const BITS: u32;
    /// Whether Rust lays it out as a buffer does.
    const IS_FLAT: bool = true;

    /// Its scalars side by side, if `BITS` is at most 64.
    fn pack(value: Exp<Self>) -> Exp<u64>;
    /// Undoes `pack`, ignoring any higher bits.
    fn unpack(word: Exp<u64>) -> Exp<Self>;
    /// The value that these operators leave any other unchanged with.
    fn neutral(operators: &mut Operators) -> Exp<Self>;
    /// A private array, with each scalar in an array of its own so that vectors can hold them.
    fn columns(len: u32) -> Table<Exp<Self>> {
        let column = private_slice::<Self>(len).named("lanes");
        Table::new(move |i| column.get(i), move |i, x| column.set(i, x))
    }
    fn to_value(self) -> Value;
    fn from_value(value: &Value) -> Option<Self>;
}

fn neutral_number<T: Number + Bounded>(operators: &mut Operators) -> Exp<T> {
    match operators.next() {
        Some(BinaryOp::Min) => greatest(),
        Some(BinaryOp::Max) => least(),
        Some(BinaryOp::Mul) => Exp::constant(1),
        Some(BinaryOp::And) => Exp::constant(-1),
        _ => Exp::from(-0.0_f32).cast(),
    }
}

macro_rules! numbers {
    ($($rust:ident $getter:ident)*) => {$(
        impl Parts for $rust {
            const BITS: u32 = 8 * size_of::<$rust>() as u32;

            fn pack(value: Exp<$rust>) -> Exp<u64> {
                value.bitcast::<<$rust as Number>::Unsigned>().cast()
            }

            fn unpack(word: Exp<u64>) -> Exp<$rust> {
                word.cast::<<$rust as Number>::Unsigned>().bitcast()
            }

            fn neutral(operators: &mut Operators) -> Exp<$rust> {
                neutral_number(operators)
            }

            fn to_value(self) -> Value {
                self.into()
            }

            fn from_value(value: &Value) -> Option<$rust> {
                value.$getter()
            }
        }
    )*};
}

numbers!(i8 as_i8 i16 as_i16 i32 as_i32 i64 as_i64 f32 as_f32);
numbers!(u8 as_u8 u16 as_u16 u32 as_u32 u64 as_u64 f64 as_f64);

impl Parts for bool {
    const BITS: u32 = 1;

    fn pack(value: Exp<bool>) -> Exp<u64> {
        value.cast()
    }

    fn unpack(word: Exp<u64>) -> Exp<bool> {
        (word & 1).ne(0)
    }

    fn neutral(operators: &mut Operators) -> Exp<bool> {
        (operators.next() == Some(&BinaryOp::And)).into()
    }

    fn to_value(self) -> Value {
        self.into()
    }

    fn from_value(value: &Value) -> Option<bool> {
        value.as_bool()
    }
}

impl Parts for char {
    const BITS: u32 = 32;

    fn pack(value: Exp<char>) -> Exp<u64> {
        value.code().cast()
    }

    fn unpack(word: Exp<u64>) -> Exp<char> {
        Exp::from_code(word.cast::<u32>())
    }

    fn neutral(_: &mut Operators) -> Exp<char> {
        unreachable!("no plain operator gives a `char`")
    }

    fn to_value(self) -> Value {
        u32::from(self).into()
    }

    fn from_value(value: &Value) -> Option<char> {
        char::from_u32(value.as_u32()?)
    }
}

/// Whether fields of these extents are at these offsets when laid out in order.
const fn in_order(extents: &[Extent], offsets: &[usize]) -> bool {
    let (mut field, mut end) = (0, 0_usize);
    while field < extents.len() {
        if offsets[field] != end.next_multiple_of(extents[field].align()) {
            return false;
        }
        end = offsets[field] + extents[field].size();
        field += 1;
    }
    true
}

macro_rules! tuples {
    ($(($($index:tt $T:ident),*))*) => {$(
        impl<$($T: Element),*> Parts for ($($T,)*) {
            const BITS: u32 = 0 $(+ $T::BITS)*;
            const IS_FLAT: bool = $($T::IS_FLAT &&)*
                size_of::<Self>() == <Self as ilx_kernel::Element>::EXTENT.size()
                && in_order(&[$($T::EXTENT),*], &[$(offset_of!(Self, $index)),*]);

            fn pack(value: Exp<Self>) -> Exp<u64> {
                let fields = value.split();
                let fields = [$(($T::pack(fields.$index), u64::from($T::BITS))),*];
                fields.into_iter().rfold(Exp::from(0), |word, (field, bits)| word << bits | field)
            }

            fn unpack(word: Exp<u64>) -> Exp<Self> {
                let bits = [$(u64::from($T::BITS)),*];
                ($($T::unpack(word >> bits[..$index].iter().sum::<u64>()),)*).into()
            }

            fn neutral(operators: &mut Operators) -> Exp<Self> {
                ($($T::neutral(operators),)*).into()
            }

            fn columns(len: u32) -> Table<Exp<Self>> {
                let readers = ($($T::columns(len),)*);
                let writers = readers.clone();
                let set = move |i, value: Exp<Self>| {
                    let fields = value.split();
                    $(writers.$index.set(i, fields.$index);)*
                };
                Table::new(move |i| ($(readers.$index.get(i),)*).into(), set)
            }

            fn to_value(self) -> Value {
                Value::Struct(vec![$(self.$index.to_value()),*])
            }

            fn from_value(value: &Value) -> Option<Self> {
                let Value::Struct(fields) = value else { return None };
                Some(($($T::from_value(fields.get($index)?)?,)*))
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
