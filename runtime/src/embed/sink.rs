//! Takes Rust's typed values into an instance, by way of the [`Writer`].

use std::any::Any;

use ilx::host::wire::{Declaration, Loan, Owned, Sink, WriteParts, miscounted};
use ilx::host::{RunError, ToGuest, ToParams, Value};
use smallvec::SmallVec;

use super::closure::RustClosure;
use super::reader::{Slots, at_depth};
use super::types::{are_words, scalar_count};
use super::writer::Writer;
use super::{Arg, Result};
use crate::image::{Record, Type};

impl<'a> Writer<'a> {
    /// Writes `value` as a `ty`.
    #[inline]
    pub fn one(&mut self, ty: Type, value: impl ToGuest + 'a) -> Result<()> {
        self.parts(&[(ty, 0)], |sink| value.write(sink))
    }

    /// Writes `args` as the `params` of a call.
    #[inline]
    pub fn arguments<P: ToParams + 'a>(&mut self, params: &[(Type, usize)], args: P) -> Result<()> {
        if P::ARE_WORDS && are_words(P::WORDS, params) {
            let count = scalar_count(P::WORDS);
            args.to_words()[..count].iter().for_each(|&word| self.slots.push(word));
            return Ok(());
        }
        self.parts(params, |sink| args.write_each(sink))
    }

    /// Has `write` write exactly one value of each of the types of `parts`.
    #[inline]
    pub fn parts(
        &mut self,
        parts: &[(Type, usize)],
        write: impl FnOnce(&mut dyn Sink<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut sink = Parts { writer: self, left: parts, has_failed: false };
        write(&mut sink)?;
        if sink.left.is_empty() && !sink.has_failed { Ok(()) } else { Err(miscounted()) }
    }

    /// Writes the fields of `record`, which `write` gives in the order of their `places`.
    fn arranged(
        &mut self,
        record: &Record,
        places: &[usize],
        write: WriteParts<'_, 'a>,
    ) -> Result<()> {
        if places.is_sorted() {
            return self.parts(&record.parts, write);
        }
        let parts: SmallVec<[_; 8]> = places.iter().map(|&place| record.parts[place]).collect();
        let start = self.slots.len();
        self.parts(&parts, write)?;
        let written = Slots::from_slice(&self.slots[start..]);
        let mut written = written.as_slice();
        for &place in places {
            let offset: usize = record.parts[..place].iter().map(|&(_, count)| count).sum();
            let slots = written.split_off(..record.parts[place].1).expect("each part was written");
            self.slots[start + offset..][..slots.len()].copy_from_slice(slots);
        }
        Ok(())
    }
}

/// The values that a writer is yet to be given.
struct Parts<'w, 'a> {
    writer: &'w mut Writer<'a>,
    left: &'w [(Type, usize)],
    /// Whether a value was begun and not finished. The slots are then of no use, even if the error
    /// or the panic goes no further.
    has_failed: bool,
}

impl<'a> Parts<'_, 'a> {
    #[inline(always)]
    fn next(&mut self, write: impl FnOnce(&mut Writer<'a>, Type) -> Result<()>) -> Result<()> {
        let next = self.left.split_off_first().filter(|_| !self.has_failed);
        self.has_failed = true;
        write(self.writer, next.ok_or_else(miscounted)?.0)?;
        self.has_failed = false;
        Ok(())
    }
}

impl<'a> Sink<'a> for Parts<'_, 'a> {
    fn value(&mut self, value: &Value) -> Result<()> {
        self.next(|writer, ty| writer.value(ty, value))
    }

    fn str(&mut self, bytes: &[u8]) -> Result<()> {
        self.next(|writer, ty| writer.str(ty, bytes))
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.next(|writer, ty| writer.bytes(ty, bytes))
    }

    fn array(&mut self, length: usize, element: WriteParts<'_, 'a>) -> Result<()> {
        self.next(|writer, ty| {
            writer.array(ty, 0..length, |writer, ty, _| writer.parts(&[(ty, 0)], &mut *element))
        })
    }

    fn tuple(&mut self, count: usize, fields: WriteParts<'_, 'a>) -> Result<()> {
        self.next(|writer, ty| {
            writer.structure(ty, count, |writer, record| writer.parts(&record.parts, fields))
        })
    }

    fn case(
        &mut self,
        declaration: &'static Declaration,
        case: usize,
        fields: WriteParts<'_, 'a>,
    ) -> Result<()> {
        self.next(|writer, ty| {
            let arrangement = writer.machine.arrangement(declaration, ty)?;
            let (case, places) = arrangement.cases.get(case).ok_or_else(miscounted)?;
            let fields =
                |writer: &mut Writer<'a>, record: &Record| writer.arranged(record, places, fields);
            writer.depth += 1;
            let written = at_depth(writer.depth, || match declaration.is_union {
                true => writer.case(ty, *case, places.len(), fields),
                false => writer.structure(ty, places.len(), fields),
            });
            writer.depth -= 1;
            written
        })
    }

    fn host(&mut self, owned: Owned) -> Result<()> {
        self.next(|writer, ty| writer.host_object(ty, owned))
    }

    fn lend(&mut self, loan: Loan<'a>) -> Result<()> {
        self.next(|writer, ty| Arg::lent(loan).write(writer, ty))
    }

    fn native(&mut self, native: Box<dyn Any>) -> Result<()> {
        self.next(|writer, ty| match native.downcast::<RustClosure>() {
            Ok(closure) => closure.write(writer, ty),
            Err(_) => Err(RunError::Mismatch("the value is for another engine".into())),
        })
    }
}
