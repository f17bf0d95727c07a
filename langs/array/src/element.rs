//! The types that an array can hold, and what is done to them one scalar at a time.

use ilx::host::Value;
use ilx::{BinaryOp, Literal, Scalar};
use ilx_kernel::{Data, Dyn, Exp, Number, private_slice};
use ilx_opencl::{Extent, Layout, Record};

use crate::kind::{Table, typed};
use crate::{Bounded, greatest, least};

/// `bool`, `char`, a number, a tuple of two to eight elements, an `Option` of one, or a struct or
/// enum that [derives `Data`](macro@crate::Data).
pub trait Element: Data {}

impl<T: Data> Element for T {}

/// Evaluates `$number` with `$S` as the Rust type of `$scalar`, or `$truth` if that is `bool`.
macro_rules! at_scalar {
    ($scalar:expr, $S:ident => $number:expr, $truth:expr) => {
        at_scalar!($scalar, $S, $number, $truth;
            I8 i8 I16 i16 I32 i32 I64 i64 U8 u8 U16 u16 U32 u32 U64 u64 F32 f32 F64 f64)
    };
    ($scalar:expr, $S:ident, $number:expr, $truth:expr; $($name:ident $rust:ty)*) => {
        match $scalar {
            Scalar::Bool => $truth,
            $(Scalar::$name => {
                type $S = $rust;
                $number
            })*
        }
    };
}

/// The types that [`Exp::scalars`] gives.
pub fn scalars(layout: &Layout) -> Option<Vec<Scalar>> {
    match layout {
        Layout::Unit => Some(Vec::new()),
        Layout::Scalar(scalar) => Some(vec![*scalar]),
        Layout::Struct(record) => {
            let fields = record.fields.iter().map(|(_, field)| scalars(field));
            Some(fields.collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

pub fn bits(scalar: Scalar) -> u32 {
    if scalar == Scalar::Bool { 1 } else { 8 * scalar.size() }
}

/// These scalars side by side. They have at most 64 bits.
pub fn pack(types: &[Scalar], scalars: &[Dyn]) -> Exp<u64> {
    types.iter().zip(scalars).rfold(Exp::from(0), |word, (&ty, &scalar)| {
        let field = at_scalar!(ty,
            S => typed::<S>(scalar).bitcast::<<S as Number>::Unsigned>().cast::<u64>(),
            typed::<bool>(scalar).cast()
        );
        word << u64::from(bits(ty)) | field
    })
}

/// Undoes [`pack`], ignoring any higher bits.
pub fn unpack(types: &[Scalar], mut word: Exp<u64>) -> Vec<Dyn> {
    let next = |&ty: &Scalar| {
        let field = word;
        word = word >> u64::from(bits(ty));
        at_scalar!(ty,
            S => field.cast::<<S as Number>::Unsigned>().bitcast::<S>().erase(),
            (field & 1).ne(0).erase()
        )
    };
    types.iter().map(next).collect()
}

/// The value that `operator` leaves any other unchanged with.
pub fn neutral(ty: Scalar, operator: BinaryOp) -> Dyn {
    fn of_number<T: Number + Bounded>(operator: BinaryOp) -> Exp<T> {
        match operator {
            BinaryOp::Min => greatest(),
            BinaryOp::Max => least(),
            BinaryOp::Mul => Exp::constant(1),
            BinaryOp::And => Exp::constant(-1),
            _ => Exp::from(-0.0_f32).cast(),
        }
    }
    at_scalar!(ty, S => of_number::<S>(operator).erase(), Exp::from(operator == BinaryOp::And).erase())
}

/// A private array of one type of scalar, which vectors can load and store.
pub fn column(ty: Scalar, len: u32) -> Table<Dyn> {
    fn of<T: Data>(len: u32) -> Table<Dyn> {
        let column = private_slice::<T>(len).named("lanes");
        Table::new(move |i| column.get(i).erase(), move |i, x| column.set(i, typed::<T>(x)))
    }
    at_scalar!(ty, S => of::<S>(len), of::<bool>(len))
}

/// The interpreter's value for the bytes of an element.
pub fn read(layout: &Layout, bytes: &[u8]) -> Value {
    let fields = |record, start| places(record, start).map(|(it, at)| read(it, &bytes[at..]));
    match layout {
        &Layout::Scalar(scalar) => Literal::from_bits(scalar, word(bytes, scalar)).into(),
        Layout::Struct(record) => Value::Struct(fields(record, 0).collect()),
        Layout::Union(_, cases) => {
            let tag = word(bytes, Scalar::U32);
            let payload = fields(&cases[tag as usize], layout.extent().payload_offset());
            Value::Union(tag as u32, payload.collect())
        }
        _ => Value::Unit,
    }
}

/// Undoes [`read`].
pub fn write(layout: &Layout, value: &Value, bytes: &mut [u8]) {
    let (record, start, fields) = match (layout, value) {
        (Layout::Struct(record), Value::Struct(fields)) => (record, 0, fields),
        (Layout::Union(_, cases), Value::Union(tag, fields)) => {
            write(&Layout::Scalar(Scalar::U32), &Value::U32(*tag), bytes);
            (&cases[*tag as usize], layout.extent().payload_offset(), fields)
        }
        _ => {
            let size = layout.extent().size();
            let bits = literal(value).map_or(0, Literal::bits);
            return bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
    };
    for ((layout, at), field) in places(record, start).zip(fields) {
        write(layout, field, &mut bytes[at..]);
    }
}

/// The scalar that `value` is, if it is one.
pub fn literal(value: &Value) -> Option<Literal> {
    macro_rules! cases {
        ($($name:ident)*) => {
            match *value {
                $(Value::$name(scalar) => Some(scalar.into()),)*
                _ => None,
            }
        };
    }
    cases!(Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64)
}

fn word(bytes: &[u8], scalar: Scalar) -> u64 {
    bytes[..scalar.size() as usize].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Each field of a record that starts at `start`, with its offset.
fn places(record: &Record, mut start: usize) -> impl Iterator<Item = (&Layout, usize)> {
    record.fields.iter().map(move |(_, field)| (field, Extent::place(field.extent(), &mut start)))
}
