//! Copies values out of an instance. Reading never allocates there, so nothing moves meanwhile.

use ilx::Literal;
use ilx::host::Value;
use ilx::host::wire::{CopyBudget, MAX_VALUE_COMPOUNDS, MAX_VALUE_DEPTH};
use smallvec::SmallVec;

use super::Result;
use super::types::unexpected;
use crate::image::{Case, CaseForm, Kind, Payload, Record, Type};
use crate::vm::Machine;
use crate::vm::memory::{WORD, read};
use crate::vm::object::{self, ELEMENTS, Header, LENGTH, Ref};

pub(super) type Slots = SmallVec<[u64; 8]>;

/// A value in an instance, good until something is allocated there.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    ty: Type,
    slots: &'a [u64],
}

impl<'a> Held<'a> {
    /// # Safety
    /// `slots` are a value of `ty` in the instance that it will be read with, and stay so for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(ty: Type, slots: &'a [u64]) -> Held<'a> {
        Held { ty, slots }
    }

    pub(super) fn ty(self) -> Type {
        self.ty
    }

    pub(super) fn slots(self) -> &'a [u64] {
        self.slots
    }
}

/// The values of a [`Record`], in order.
pub(super) struct Fields<'a> {
    parts: std::slice::Iter<'a, (Type, usize)>,
    slots: &'a [u64],
}

impl<'a> Fields<'a> {
    /// # Safety
    /// As for [`Held::new`], of each part of `record`.
    #[inline(always)]
    pub(super) unsafe fn new(record: &'a Record, slots: &'a [u64]) -> Fields<'a> {
        Fields { parts: record.parts.iter(), slots }
    }

    /// The slots of an object.
    ///
    /// # Safety
    /// `object` is live for `'a`, and its slots start with those of `record`.
    pub(super) unsafe fn of_object(record: &'a Record, object: Ref) -> Fields<'a> {
        // SAFETY: the slots follow the header.
        unsafe {
            Fields::new(record, std::slice::from_raw_parts((object + WORD) as _, record.len()))
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Held<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Held<'a>> {
        let &(ty, len) = self.parts.next()?;
        Some(Held { ty, slots: self.slots.split_off(..len)? })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.parts.size_hint()
    }
}

impl ExactSizeIterator for Fields<'_> {}

/// Runs `step` on a new stack at every so many levels of a recursion. Asking how much stack is
/// left would not do, because an import runs on the guest's.
pub(super) fn at_depth<T>(depth: usize, step: impl FnOnce() -> T) -> T {
    if depth % 32 == 31 { stacker::grow(1 << 20, step) } else { step() }
}

/// How far the copying of some values has gone.
pub(super) struct Progress {
    pub budget: CopyBudget,
    /// How deep it is in a [`Value`], and in Rust's own types.
    depth: usize,
    pub typed_depth: usize,
    compounds: usize,
    /// The objects being copied. One that is met inside itself stays behind a handle.
    objects: Vec<Ref>,
}

impl Progress {
    #[inline]
    pub fn new(machine: &Machine) -> Progress {
        let budget = CopyBudget::new(machine.heap_limit());
        Progress { budget, depth: 0, typed_depth: 0, compounds: 0, objects: Vec::new() }
    }
}

impl Machine {
    /// Copies a `str` or an `array<u8>`.
    pub(super) fn read_bytes(&mut self, held: Held, progress: &mut Progress) -> Result<Vec<u8>> {
        let is_bytes = held.ty == Type::STR
            || matches!(&self.layout(held.ty)?.kind, Kind::Array(_, element) if element.parts[0].0 == Type::U8);
        if !is_bytes {
            return Err(unexpected(self.program(), "a string", held.ty));
        }
        // SAFETY: it is one of those, and neither is ever null.
        let bytes = unsafe { object::bytes(held.slots[0] as Ref) };
        progress.budget.spend(bytes.len())?;
        let mut copy = Vec::new();
        copy.try_reserve_exact(bytes.len()).map_err(|_| self.out_of_memory())?;
        copy.extend_from_slice(bytes);
        Ok(copy)
    }

    pub(super) fn read_struct<T>(
        &mut self,
        held: Held,
        read: impl FnOnce(&mut Machine, Fields) -> Result<T>,
    ) -> Result<T> {
        let layout = self.layout(held.ty)?;
        let fields = match &layout.kind {
            // SAFETY: the slots of a struct are those of its fields.
            Kind::Struct(fields, None) => unsafe { Fields::new(fields, held.slots) },
            // SAFETY: or they are in its object, which is never null.
            Kind::Struct(fields, _) => unsafe { Fields::of_object(fields, held.slots[0] as Ref) },
            _ => return Err(unexpected(self.program(), "a struct", held.ty)),
        };
        read(self, fields)
    }

    /// Reads the first elements of an array, and no more than `most`.
    pub(super) fn read_elements<T>(
        &mut self,
        held: Held,
        most: usize,
        mut read: impl FnMut(&mut Machine, Held) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.for_each_element(held, most, |machine, count, element| {
            if values.is_empty() {
                // Elements without slots take no room in the guest, however many there are.
                values.try_reserve_exact(count).map_err(|_| machine.out_of_memory())?;
            }
            read(machine, element).map(|value| values.push(value))
        })?;
        Ok(values)
    }

    /// Visits the first elements of an array, and no more than `most`, with how many that is.
    pub(super) fn for_each_element(
        &mut self,
        held: Held,
        most: usize,
        mut visit: impl FnMut(&mut Machine, usize, Held) -> Result<()>,
    ) -> Result<()> {
        let layout = self.layout(held.ty)?;
        let Kind::Array(header, element) = &layout.kind else {
            return Err(unexpected(self.program(), "an array", held.ty));
        };
        let stride = self.descriptor(*header).stride as usize;
        let array = held.slots[0] as Ref;
        // SAFETY: an array is never null.
        let count = unsafe { read(array + LENGTH) }.min(most);
        let mut slots = Slots::from_elem(0, element.len());
        for index in 0..count {
            let start = (array + ELEMENTS + index * stride) as *const u8;
            // SAFETY: an element is in bounds, and is its slots, of which a lone one may be narrow.
            let held = unsafe {
                start.copy_to_nonoverlapping(slots.as_mut_ptr().cast(), stride);
                Held::new(element.parts[0].0, &slots)
            };
            visit(self, count, held)?;
        }
        Ok(())
    }

    /// Reads the number and the fields of the case of a union that has `cases`, unless it is null.
    pub(super) fn read_case<T>(
        &mut self,
        held: Held,
        cases: &[Case],
        read: impl FnOnce(&mut Machine, usize, Fields) -> Result<T>,
    ) -> Result<Option<T>> {
        let first = held.slots[0];
        let index = match cases[0].form {
            CaseForm::Flat(_) => Some(first as u32 as usize).filter(|&tag| tag < cases.len()),
            CaseForm::Packed(_) => {
                let origin = self.program().origin();
                let is_marked = |case: &Case| match case.form {
                    CaseForm::Packed(Payload::Bits { marker, .. }) => {
                        origin.object(marker) == first as Ref
                    }
                    _ => false,
                };
                let number = Some(held.slots[1] as usize).filter(|&number| number < cases.len());
                cases.iter().position(is_marked).or(number)
            }
            _ if first == 0 => {
                cases.iter().position(|case| matches!(case.form, CaseForm::Constant(0)))
            }
            // SAFETY: a boxed union that is not null is an object, with its tag in its header.
            _ => Some(unsafe { Header::of(first as Ref) }.tag(cases.len())),
        };
        let Some(index) = index else { return Ok(None) };
        let case = &cases[index];
        let gathered: Slots;
        let fields = match &case.form {
            // SAFETY: a case that is a constant has no fields.
            CaseForm::Constant(_) => unsafe { Fields::new(&case.fields, &[]) },
            // SAFETY: the object of a case holds its fields.
            CaseForm::Object(_) | CaseForm::Packed(Payload::Boxed(_)) => unsafe {
                Fields::of_object(&case.fields, first as Ref)
            },
            // SAFETY: the reference is the one slot of this case.
            CaseForm::Packed(Payload::Reference) => unsafe {
                Fields::new(&case.fields, &held.slots[..1])
            },
            &CaseForm::Packed(Payload::Bits { bytes, .. }) => {
                let scalar = if bytes == 8 { held.slots[1] } else { !held.slots[1] };
                gathered = Slots::from_elem(scalar, case.fields.len());
                // SAFETY: that is the slot of this case, if it has one.
                unsafe { Fields::new(&case.fields, &gathered) }
            }
            CaseForm::Flat(places) => {
                gathered = places.iter().map(|&slot| held.slots[slot as usize]).collect();
                // SAFETY: those are the slots of the case that the tag names.
                unsafe { Fields::new(&case.fields, &gathered) }
            }
        };
        read(self, index, fields).map(Some)
    }

    pub(super) fn read_value(&mut self, held: Held) -> Result<Value> {
        self.copy(held, &mut Progress::new(self))
    }

    pub(super) fn copy(&mut self, held: Held, progress: &mut Progress) -> Result<Value> {
        progress.budget.spend(1)?;
        match held.ty.as_scalar() {
            Some(scalar) => Ok(Literal::from_bits(scalar, held.slots[0]).into()),
            None if held.ty == Type::UNIT => Ok(Value::Unit),
            None if held.ty == Type::STR => self.read_bytes(held, progress).map(Value::Str),
            None if progress.depth == MAX_VALUE_DEPTH
                || progress.compounds == MAX_VALUE_COMPOUNDS =>
            {
                self.keep(held).map(Value::Handle)
            }
            None => {
                (progress.depth, progress.compounds) = (progress.depth + 1, progress.compounds + 1);
                let value = at_depth(progress.depth, || self.copy_compound(held, progress));
                progress.depth -= 1;
                value
            }
        }
    }

    pub(super) fn copy_all(
        &mut self,
        fields: Fields,
        progress: &mut Progress,
    ) -> Result<Vec<Value>> {
        fields.map(|field| self.copy(field, progress)).collect()
    }

    fn copy_compound(&mut self, held: Held, progress: &mut Progress) -> Result<Value> {
        let (layout, first) = (self.layout(held.ty)?, held.slots.first().map_or(0, |&bits| bits));
        let is_object = match &layout.kind {
            Kind::Array(..) | Kind::Struct(_, Some(_)) => true,
            Kind::Union { cases, .. } => {
                matches!(cases[0].form, CaseForm::Object(_) | CaseForm::Constant(_))
            }
            _ => false,
        };
        let is_inside_itself = is_object && progress.objects.contains(&(first as Ref));
        if is_inside_itself || layout.host_object.is_some() && self.owned_by(held)?.is_some() {
            return self.keep(held).map(Value::Handle);
        }
        let outer = progress.objects.len();
        if is_object {
            progress.objects.push(first as Ref);
        }
        let value = match &layout.kind {
            Kind::Struct(..) => self
                .read_struct(held, |machine, fields| machine.copy_all(fields, progress))
                .map(Value::Struct),
            Kind::Array(..) => self
                .read_elements(held, usize::MAX, |machine, element| machine.copy(element, progress))
                .map(Value::Array),
            Kind::Union { cases, .. } => {
                let case = self.read_case(held, cases, |machine, index, fields| {
                    Ok(Value::Union(index as u32, machine.copy_all(fields, progress)?))
                });
                Ok(case?.unwrap_or(Value::Null))
            }
            Kind::Object(_) | Kind::Pointer | Kind::Weak if first == 0 => Ok(Value::Null),
            _ => self.keep(held).map(Value::Handle),
        };
        progress.objects.truncate(outer);
        value
    }
}
