//! Rust's own types with parts: vectors, arrays, options and results.

use super::wire::{Case, Declaration, Fields, Sink, Source, derived, read_case, write_case};
use super::{FromGuest, GuestType, Result, RunError, ToGuest, ValueType};

impl<T: GuestType> GuestType for Vec<T> {
    fn value_type() -> ValueType {
        match T::value_type() {
            ValueType::U8 => ValueType::Bytes,
            element => ValueType::array(element),
        }
    }
}

impl<T: ToGuest> ToGuest for Vec<T> {
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a,
    {
        T::write_array(self.into_iter(), sink)
    }
}

impl<T: FromGuest> FromGuest for Vec<T> {
    fn read(source: &mut dyn Source) -> Result<Vec<T>> {
        T::read_array(source)
    }
}

impl<T: GuestType, const N: usize> GuestType for [T; N] {
    fn value_type() -> ValueType {
        Vec::<T>::value_type()
    }
}

impl<T: ToGuest, const N: usize> ToGuest for [T; N] {
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a,
    {
        T::write_array(self.into_iter(), sink)
    }
}

impl<T: FromGuest, const N: usize> FromGuest for [T; N] {
    fn read(source: &mut dyn Source) -> Result<[T; N]> {
        T::read_array(source)?.try_into().map_err(|found: Vec<T>| {
            RunError::Mismatch(format!("expected {N} elements, found {}", found.len()))
        })
    }
}

static OPTION: Declaration = Declaration {
    name: "Option",
    fits_any_name: true,
    is_union: true,
    cases: &[
        Case { names: &["None"], fields: Fields::Numbered(0) },
        Case { names: &["Some"], fields: Fields::Numbered(1) },
    ],
};

impl<T: GuestType> GuestType for Option<T> {
    fn value_type() -> ValueType {
        derived(&OPTION, vec![T::value_type()], || vec![vec![], vec![T::value_type()]])
    }
}

impl<T: ToGuest> ToGuest for Option<T> {
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a,
    {
        match self {
            None => write_case(sink, &OPTION, 0, |_| Ok(())),
            Some(value) => write_case(sink, &OPTION, 1, |fields| value.write(fields)),
        }
    }
}

impl<T: FromGuest> FromGuest for Option<T> {
    fn read(source: &mut dyn Source) -> Result<Option<T>> {
        read_case(source, &OPTION, |case, fields| (case == 1).then(|| T::read(fields)).transpose())
    }
}

static RESULT: Declaration = Declaration {
    name: "Result",
    fits_any_name: true,
    is_union: true,
    cases: &[
        Case { names: &["Ok"], fields: Fields::Numbered(1) },
        Case { names: &["Err", "Error"], fields: Fields::Numbered(1) },
    ],
};

impl<T: GuestType, E: GuestType> GuestType for Result<T, E> {
    fn value_type() -> ValueType {
        let args = vec![T::value_type(), E::value_type()];
        derived(&RESULT, args, || vec![vec![T::value_type()], vec![E::value_type()]])
    }
}

impl<T: ToGuest, E: ToGuest> ToGuest for Result<T, E> {
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a,
    {
        match self {
            Ok(value) => write_case(sink, &RESULT, 0, |fields| value.write(fields)),
            Err(error) => write_case(sink, &RESULT, 1, |fields| error.write(fields)),
        }
    }
}

impl<T: FromGuest, E: FromGuest> FromGuest for Result<T, E> {
    fn read(source: &mut dyn Source) -> Result<Result<T, E>> {
        read_case(source, &RESULT, |case, fields| match case {
            0 => T::read(fields).map(Ok),
            _ => E::read(fields).map(Err),
        })
    }
}
