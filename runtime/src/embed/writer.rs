//! Makes values in an instance, checking each against the type that is wanted.
//!
//! Making one value may move the others, so a reference that is waiting is kept as a scratch root.
//! Its slot holds the root's index plus one, or 0 for null, until [`Writer::settle`].

use ilx::Literal;
use ilx::host::{Handle, RunError, Value};

use super::Result;
use super::handle::{Kept, Root};
use super::reader::{Slots, at_depth};
use super::types::misfit;
use crate::image::{CaseForm, Kind, Payload, Record, Type};
use crate::vm::Machine;
use crate::vm::memory::{WORD, write};
use crate::vm::object::{ELEMENTS, Header, LENGTH, Ref};

/// Values on their way in. Dropping it ends the loan of any buffers among them.
pub(super) struct Writer<'a> {
    pub machine: &'a mut Machine,
    pub slots: Slots,
    /// How many scratch roots there were before its own.
    outer_roots: usize,
    /// The roots of the buffers that it has lent.
    pub loans: Vec<usize>,
    /// Whether it writes the arguments of a call, for which a slice can be lent.
    pub may_lend: bool,
    /// Whether a struct may stand for a new object of a class, as it may in a value that is rooted.
    pub may_construct: bool,
    pub depth: usize,
}

impl Drop for Writer<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.machine.roots().scratch.truncate(self.outer_roots);
        if !self.loans.is_empty() {
            end_loans(self.machine, &self.loans);
        }
    }
}

fn end_loans(machine: &mut Machine, loans: &[usize]) {
    let roots = machine.roots();
    for &loan in loans {
        // SAFETY: the root is a buffer. With no elements, its memory is out of reach.
        unsafe { write(roots.get(loan) + LENGTH, 0) };
        roots.remove(loan);
    }
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(machine: &'a mut Machine) -> Writer<'a> {
        let outer_roots = machine.roots().scratch.len();
        Writer {
            machine,
            slots: Slots::new(),
            outer_roots,
            loans: Vec::new(),
            may_lend: false,
            may_construct: false,
            depth: 0,
        }
    }

    /// Turns all that was written, which is one `record`, into values that compiled code can use.
    /// They are good until the next allocation.
    #[inline(always)]
    pub fn settle(&mut self, record: &Record) {
        assert!(self.slots.len() == record.len(), "each part was written at its type");
        let scratch = &mut self.machine.roots().scratch;
        if scratch.len() > self.outer_roots {
            let references = self.slots.iter_mut().zip(&record.is_ref).filter(|slot| *slot.1);
            references.for_each(|(slot, _)| *slot = waiting(scratch, *slot) as u64);
            scratch.truncate(self.outer_roots);
        }
    }

    #[cold]
    pub fn misfit(&self, ty: Type, found: &str) -> RunError {
        misfit(self.machine.program(), ty, found)
    }

    pub fn reference(&mut self, object: Ref) {
        let scratch = &mut self.machine.roots().scratch;
        scratch.push(object);
        self.slots.push(scratch.len() as u64);
    }

    pub fn allocate(&mut self, header: Header, length: usize) -> Result<Ref> {
        // SAFETY: the embedding API has headers only from the store's own program.
        unsafe { self.machine.allocate(header, length) }.map_err(|stop| self.machine.stopped(*stop))
    }

    #[inline(always)]
    pub fn scalar(&mut self, ty: Type, literal: Literal) -> Result<()> {
        if ty != Type::scalar(literal.scalar()) {
            return Err(self.misfit(ty, literal.scalar().name()));
        }
        self.slots.push(literal.bits());
        Ok(())
    }

    #[inline(always)]
    pub fn unit(&mut self, ty: Type) -> Result<()> {
        if ty == Type::UNIT { Ok(()) } else { Err(self.misfit(ty, "unit")) }
    }

    pub fn str(&mut self, ty: Type, bytes: &[u8]) -> Result<()> {
        let Kind::Str(header) = self.machine.layout(ty)?.kind else {
            return Err(self.misfit(ty, "str"));
        };
        self.copy_of(header, bytes)
    }

    /// Writes a `str` or an `array<u8>`.
    pub fn bytes(&mut self, ty: Type, bytes: &[u8]) -> Result<()> {
        match &self.machine.layout(ty)?.kind {
            Kind::Str(header) => self.copy_of(*header, bytes),
            Kind::Array(header, element) if element.parts[0].0 == Type::U8 => {
                self.copy_of(*header, bytes)
            }
            _ => Err(self.misfit(ty, "bytes")),
        }
    }

    /// `header` is that of a string, or of an array of bytes.
    fn copy_of(&mut self, header: Header, bytes: &[u8]) -> Result<()> {
        let string = self.allocate(header, bytes.len())?;
        // SAFETY: the new object has room for as many bytes.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping((string + ELEMENTS) as _, bytes.len()) };
        self.reference(string);
        Ok(())
    }

    /// Writes a struct of `count` fields, which `fields` writes.
    pub fn structure(
        &mut self,
        ty: Type,
        count: usize,
        fields: impl FnOnce(&mut Self, &Record) -> Result<()>,
    ) -> Result<()> {
        match &self.machine.layout(ty)?.kind {
            Kind::Struct(record, boxed) if record.parts.len() == count => match *boxed {
                Some(header) => self.object(header, record, |writer| fields(writer, record)),
                None => fields(self, record),
            },
            Kind::Object(_)
                if self.may_construct
                    && let Some(class) = self.machine.program().plain_class(ty)
                    && class.fields.parts.len() == count =>
            {
                self.construct(&class, fields)
            }
            _ => Err(self.misfit(ty, &format!("a struct of {count} fields"))),
        }
    }

    /// Writes a new object of `header`, whose slots are `record`, which `fields` writes.
    pub fn object(
        &mut self,
        header: Header,
        record: &Record,
        fields: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mark = self.mark();
        fields(self)?;
        let object = self.allocate(header, 0)?;
        // SAFETY: the object has these slots.
        unsafe { self.move_into(mark, record, object + WORD, WORD) };
        self.reference(object);
        Ok(())
    }

    /// Writes case number `index` of a packed union. Its slots are `record`, which `fields` writes.
    fn packed(
        &mut self,
        payload: Payload,
        index: u32,
        record: &Record,
        fields: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let start = self.slots.len();
        let mut bits = u64::from(index);
        match payload {
            Payload::Reference => fields(self)?,
            Payload::Boxed(header) => self.object(header, record, fields)?,
            Payload::Bits { marker, bytes } => {
                fields(self)?;
                let scalar = self.slots.drain(start..).next().unwrap_or(0);
                bits = if bytes == 8 { scalar } else { !scalar | !0 << (8 * bytes) };
                self.reference(self.machine.origin().object(marker));
            }
        }
        self.slots.push(bits);
        Ok(())
    }

    pub fn array<T>(
        &mut self,
        ty: Type,
        elements: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(&mut Self, Type, T) -> Result<()>,
    ) -> Result<()> {
        let layout = self.machine.layout(ty)?;
        let Kind::Array(header, element) = &layout.kind else {
            return Err(self.misfit(ty, "an array"));
        };
        let header = *header;
        let length = elements.len();
        let array = self.allocate(header, length)?;
        self.reference(array);
        let stride = self.machine.descriptor(header).stride as usize;
        let mark = self.mark();
        for (index, value) in (0..length).zip(elements) {
            write(self, element.parts[0].0, value)?;
            let array = self.machine.roots().scratch[mark.1 - 1];
            // SAFETY: the element is in bounds, and is a word for each slot unless it has only one.
            unsafe {
                self.move_into(mark, element, array + ELEMENTS + index * stride, stride.min(WORD))
            };
        }
        Ok(())
    }

    /// How many slots and scratch roots there are.
    pub fn mark(&mut self) -> (usize, usize) {
        (self.slots.len(), self.machine.roots().scratch.len())
    }

    /// Takes away what was written since `mark`, which is one `record`, and [settles](Self::settle) it.
    pub fn take_since(&mut self, mark: (usize, usize), record: &Record) -> Slots {
        let scratch = &mut self.machine.roots().scratch;
        let settle = |(bits, &is_ref)| if is_ref { waiting(scratch, bits) as u64 } else { bits };
        let slots = self.slots.drain(mark.0..).zip(&record.is_ref).map(settle).collect();
        scratch.truncate(mark.1);
        slots
    }

    /// Moves what was written since `mark`, which is one `record`, into an object.
    ///
    /// # Safety
    /// `address` is where a live object has such slots, a word apart, of `width` bytes each.
    unsafe fn move_into(
        &mut self,
        mark: (usize, usize),
        record: &Record,
        address: usize,
        width: usize,
    ) {
        let machine = &mut *self.machine;
        for (index, (bits, &is_ref)) in self.slots.drain(mark.0..).zip(&record.is_ref).enumerate() {
            let slot = address + index * WORD;
            if is_ref {
                let object = waiting(&machine.roots().scratch, bits);
                // SAFETY: the caller's promise.
                unsafe { machine.store(slot, object) };
            } else {
                let bytes = bits.to_le_bytes();
                // SAFETY: the caller's promise.
                unsafe { bytes.as_ptr().copy_to_nonoverlapping(slot as _, width) };
            }
        }
        machine.roots().scratch.truncate(mark.1);
    }

    pub fn handle(&mut self, ty: Type, handle: &Handle) -> Result<()> {
        let root = self.machine.root_of(handle)?;
        self.root(ty, root)
    }

    /// `root` is from [`Machine::root_of`] on this writer's machine.
    pub fn root(&mut self, ty: Type, root: &Root) -> Result<()> {
        if root.ty != ty && !self.machine.is_instance(root, ty)? {
            return Err(self.misfit(ty, "a handle of another type"));
        }
        for &kept in &root.slots {
            match kept {
                Kept::Bits(bits) => self.slots.push(bits),
                Kept::Root(index) => {
                    let object = self.machine.roots().get(index);
                    self.reference(object);
                }
            }
        }
        Ok(())
    }

    pub fn value(&mut self, ty: Type, value: &Value) -> Result<()> {
        if let Some(literal) = value.as_literal() {
            return self.scalar(ty, literal);
        }
        self.depth += 1;
        let written = at_depth(self.depth, || match value {
            Value::Unit => self.unit(ty),
            Value::Str(bytes) => self.str(ty, bytes),
            Value::Handle(handle) => self.handle(ty, handle),
            Value::Array(elements) => self.array(ty, elements.iter(), Writer::value),
            Value::Struct(fields) => {
                self.structure(ty, fields.len(), |w, record| w.values(&record.parts, fields))
            }
            Value::Union(index, fields) => {
                self.case(ty, *index as usize, fields.len(), |w, record| {
                    w.values(&record.parts, fields)
                })
            }
            _ => self.null(ty),
        });
        self.depth -= 1;
        written
    }

    pub fn values(&mut self, parts: &[(Type, usize)], values: &[Value]) -> Result<()> {
        parts.iter().zip(values).try_for_each(|(&(ty, _), value)| self.value(ty, value))
    }

    fn null(&mut self, ty: Type) -> Result<()> {
        let layout = self.machine.layout(ty)?;
        let end = self.slots.len() + layout.whole.len();
        match layout.kind {
            Kind::Object(_) | Kind::Pointer | Kind::Weak => self.slots.push(0),
            Kind::Union { null: Some(_), ref cases }
                if matches!(cases[0].form, CaseForm::Packed(_)) =>
            {
                self.slots.extend([0, !0])
            }
            Kind::Union { null: Some(first), .. } => self.slots.push(first),
            _ => return Err(self.misfit(ty, "null")),
        }
        self.slots.resize(end, 0);
        Ok(())
    }

    /// Writes the case of a union with this `index`. It has `count` fields, which `fields` writes.
    pub fn case(
        &mut self,
        ty: Type,
        index: usize,
        count: usize,
        fields: impl FnOnce(&mut Self, &Record) -> Result<()>,
    ) -> Result<()> {
        let layout = self.machine.layout(ty)?;
        let start = self.slots.len();
        let case = match &layout.kind {
            Kind::Union { cases, .. } => {
                cases.get(index).filter(|case| case.fields.parts.len() == count)
            }
            _ => None,
        };
        let case =
            case.ok_or_else(|| self.misfit(ty, &format!("case {index} with {count} fields")))?;
        match &case.form {
            CaseForm::Constant(object) => self.reference(self.machine.origin().object(*object)),
            CaseForm::Object(header) => {
                self.object(*header, &case.fields, |writer| fields(writer, &case.fields))?
            }
            &CaseForm::Packed(payload) => {
                self.packed(payload, index as u32, &case.fields, |writer| {
                    fields(writer, &case.fields)
                })?
            }
            CaseForm::Flat(places) => {
                self.slots.push(index as u64);
                self.slots.resize(start + layout.whole.len(), 0);
                fields(self, &case.fields)?;
                for &place in places.iter().rev() {
                    let bits = self.slots.pop().expect("a case has a place for each slot");
                    self.slots[start + place as usize] = bits;
                }
            }
        }
        Ok(())
    }
}

/// The object that a waiting reference's slot stands for.
fn waiting(scratch: &[Ref], slot: u64) -> Ref {
    slot.checked_sub(1).map_or(0, |index| scratch[index as usize])
}
