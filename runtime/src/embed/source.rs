//! Gives an instance's values to Rust's types, by way of the [reader](super::reader).

use std::iter::once;

use ilx::Scalar;
use ilx::host::wire::{
    Declaration, MAX_DEPTH, Owned, ReadParts, Source, Word, miscounted, too_deep,
};
use ilx::host::{FromGuest, Handle, RunError, Value};
use smallvec::SmallVec;

use super::Result;
use super::reader::{Fields, Held, Progress, at_depth};
use super::types::{is_word, unexpected};
use crate::image::{Kind, Type};
use crate::vm::Machine;

impl Machine {
    /// Copies `held` out as an `R`.
    #[inline]
    pub(super) fn read_as<R: FromGuest>(&mut self, held: Held) -> Result<R> {
        if is_word(R::WORD, held.ty()) {
            return Ok(Word::take(&mut held.slots()));
        }
        let progress = &mut Progress::new(self);
        R::read(&mut Parts::new(self, progress, once(held)))
    }

    /// Has `read` read the case and the fields of `held`, in the order of `declaration`.
    fn read_declared(
        &mut self,
        held: Held,
        declaration: &'static Declaration,
        progress: &mut Progress,
        read: ReadParts<'_>,
    ) -> Result<()> {
        let arrangement = self.arrangement(declaration, held.ty())?;
        if progress.typed_depth == MAX_DEPTH {
            return Err(too_deep());
        }
        progress.typed_depth += 1;
        let depth = progress.typed_depth;
        let mut read = |machine: &mut Machine, case: usize, fields: Fields| {
            let own_case = arrangement.own_cases[case];
            let fields: SmallVec<[Held; 8]> = fields.collect();
            let arranged = arrangement.cases[own_case].1.iter().map(|&place| fields[place]);
            at_depth(depth, || read(own_case, &mut Parts::new(machine, progress, arranged)))
        };
        let null = || RunError::Mismatch(format!("expected `{}`, found null", declaration.name));
        match &self.layout(held.ty())?.kind {
            Kind::Union { cases, .. } => self.read_case(held, cases, read)?.ok_or_else(null)?,
            _ => self.read_struct(held, |machine, fields| read(machine, 0, fields))?,
        }
        progress.typed_depth -= 1;
        Ok(())
    }
}

/// Some values that are yet to be read.
pub(super) struct Parts<'r, I> {
    machine: &'r mut Machine,
    progress: &'r mut Progress,
    left: I,
}

impl<'r, 'h, I: Iterator<Item = Held<'h>>> Parts<'r, I> {
    #[inline(always)]
    pub fn new(machine: &'r mut Machine, progress: &'r mut Progress, left: I) -> Self {
        Parts { machine, progress, left }
    }

    #[inline(always)]
    fn next(&mut self) -> Result<Held<'h>> {
        self.progress.budget.spend(1)?;
        self.left.next().ok_or_else(miscounted)
    }

    #[cold]
    fn unexpected(&self, expected: &str, held: Held) -> RunError {
        unexpected(self.machine.program(), expected, held.ty())
    }
}

impl<'h, I: Iterator<Item = Held<'h>>> Source for Parts<'_, I> {
    fn value(&mut self) -> Result<Value> {
        self.next().and_then(|held| self.machine.copy(held, self.progress))
    }

    fn handle(&mut self) -> Result<Handle> {
        self.next().and_then(|held| self.machine.keep(held))
    }

    fn unit(&mut self) -> Result<()> {
        let held = self.next()?;
        if held.ty() == Type::UNIT { Ok(()) } else { Err(self.unexpected("`unit`", held)) }
    }

    fn scalar(&mut self, scalar: Scalar) -> Result<u64> {
        let held = self.next()?;
        match *held.slots() {
            [bits] if held.ty() == Type::scalar(scalar) => Ok(bits),
            _ => Err(self.unexpected(&format!("`{}`", scalar.name()), held)),
        }
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        self.next().and_then(|held| self.machine.read_bytes(held, self.progress))
    }

    fn array(&mut self, read: ReadParts<'_>) -> Result<()> {
        let held = self.next()?;
        self.machine.for_each_element(held, usize::MAX, |machine, length, element| {
            read(length, &mut Parts::new(machine, self.progress, once(element)))
        })
    }

    fn tuple(&mut self, count: usize, read: ReadParts<'_>) -> Result<()> {
        let held = self.next()?;
        self.machine.read_struct(held, |machine, fields| match fields.len() == count {
            true => read(0, &mut Parts::new(machine, self.progress, fields)),
            false => Err(unexpected(machine.program(), "a struct of other fields", held.ty())),
        })
    }

    fn case(&mut self, declaration: &'static Declaration, read: ReadParts<'_>) -> Result<()> {
        self.next()
            .and_then(|held| self.machine.read_declared(held, declaration, self.progress, read))
    }

    fn host(&mut self) -> Result<&Owned> {
        let held = self.next()?;
        let owned = self.machine.owned_by(held)?;
        owned.ok_or_else(|| RunError::Mismatch("the value is not a host object".into()))
    }
}
