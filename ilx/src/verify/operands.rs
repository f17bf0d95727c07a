//! Taking operands from the stack, and saying what is wrong with them.

use super::typing::{Result, Typing};
use crate::problem::Problem;
use crate::stack::StackId;
use crate::{Scalar, Type, TypeKind};

/// The slots of a stack that a message shows.
const SLOTS_SHOWN: usize = 8;

/// A set of scalar types, and what a message calls it.
pub(super) type Scalars = (fn(Scalar) -> bool, &'static str);

impl Typing<'_, '_> {
    fn try_pop(&mut self) -> Option<Type> {
        self.steps += 1;
        let (top, below) = self.table.pop(self.stack)?;
        self.stack = below;
        Some(top)
    }

    pub fn pop(&mut self, expected: &str) -> Result<Type> {
        self.try_pop().ok_or_else(|| self.mismatch(expected, "an empty stack".into()))
    }

    /// Pops a value of type `expected` or a subtype.
    pub fn pop_as(&mut self, expected: Type) -> Result<()> {
        match self.try_pop() {
            Some(found) => self.accept(found, expected),
            None => Err(self.mismatch(&self.show(expected), "an empty stack".into())),
        }
    }

    /// Pops values of these types, which are listed deepest first.
    pub fn pop_all(&mut self, expected: &[Type]) -> Result<()> {
        expected.iter().rev().try_for_each(|&ty| self.pop_as(ty))
    }

    /// Pops one or two values of one scalar type.
    pub fn pop_scalars(&mut self, count: usize, (allows, what): Scalars) -> Result<Type> {
        let top = self.pop(what)?;
        self.require(top.as_scalar().is_some_and(allows), what, top)?;
        if count == 2 {
            let below = self.pop("a second operand")?;
            self.same_type(below, top)?;
        }
        Ok(top)
    }

    /// Pops a `&T`, and gives `T`.
    pub fn pop_address(&mut self) -> Result<Type> {
        let found = self.pop("an address")?;
        match self.v.types[found] {
            TypeKind::Address(target) => Ok(target),
            _ => Err(self.mismatch("an address", self.show(found))),
        }
    }

    /// Pops an array, string or buffer, and gives the type of its elements.
    pub fn pop_readable(&mut self) -> Result<Type> {
        const WHAT: &str = "an array, a string or a buffer";
        let found = self.pop(WHAT)?;
        match self.v.types[found] {
            TypeKind::Str => Ok(Type::U8),
            TypeKind::Array(element) | TypeKind::Buffer(_, element) => Ok(element),
            _ => Err(self.mismatch(WHAT, self.show(found))),
        }
    }

    /// Pops an array or a string, and gives its type.
    pub fn pop_sequence(&mut self) -> Result<Type> {
        const WHAT: &str = "an array or a string";
        let found = self.pop(WHAT)?;
        let is_sequence = matches!(self.v.types[found], TypeKind::Str | TypeKind::Array(_));
        self.require(is_sequence, WHAT, found).map(|()| found)
    }

    /// Pops an index and an array, and gives the element's type.
    pub fn pop_element_of_array(&mut self) -> Result<Type> {
        self.pop_element("an array", |kind| matches!(kind, TypeKind::Array(_)))
    }

    /// Pops an index and an array or buffer that `allows` accepts, and gives the element's type.
    pub fn pop_element(&mut self, what: &str, allows: fn(&TypeKind) -> bool) -> Result<Type> {
        self.pop_as(Type::I64)?;
        let found = self.pop(what)?;
        match &self.v.types[found] {
            kind @ (TypeKind::Array(element) | TypeKind::Buffer(_, element)) if allows(kind) => {
                Ok(*element)
            }
            _ => Err(self.mismatch(what, self.show(found))),
        }
    }

    pub fn expect_empty(&self) -> Result<()> {
        if self.stack == StackId::EMPTY {
            return Ok(());
        }
        Err(Problem::Leftovers { instr: self.instr, stack: self.show_stack(self.stack) })
    }

    pub fn accept(&mut self, found: Type, expected: Type) -> Result<()> {
        if self.supertypes.is_subtype(self.v.module, &mut self.v.types, found, expected) {
            return Ok(());
        }
        Err(self.mismatch(&self.show(expected), self.show(found)))
    }

    pub fn same_type(&self, left: Type, right: Type) -> Result<()> {
        if left == right {
            return Ok(());
        }
        let found = format!("{} and {}", self.show(left), self.show(right));
        Err(self.mismatch("two operands of one type", found))
    }

    pub fn require(&self, holds: bool, expected: &str, found: Type) -> Result<()> {
        if holds { Ok(()) } else { Err(self.mismatch(expected, self.show(found))) }
    }

    pub fn mismatch(&self, expected: &str, found: String) -> Problem {
        Problem::Operand { instr: self.instr, expected: expected.into(), found }
    }

    /// The stack whose every slot is the nearest common supertype of the two there.
    pub fn join(&mut self, mut a: StackId, mut b: StackId) -> Option<StackId> {
        let mut slots = Vec::new();
        while a != b {
            self.steps += 1;
            let (top_a, top_b);
            ((top_a, a), (top_b, b)) = (self.table.pop(a)?, self.table.pop(b)?);
            slots.push(self.supertypes.join(self.v.module, &mut self.v.types, top_a, top_b)?);
        }
        Some(slots.into_iter().rev().fold(a, |below, top| self.table.push(below, top)))
    }

    pub fn show(&self, ty: Type) -> String {
        format!("`{}`", self.v.show(ty, &self.context.type_vars))
    }

    pub fn show_stack(&self, stack: StackId) -> String {
        let stack = self.table.view(stack);
        let shown =
            stack.iter().take(SLOTS_SHOWN).map(|ty| self.v.show(ty, &self.context.type_vars));
        let mut slots: Vec<String> = shown.collect();
        slots.extend((stack.depth() > SLOTS_SHOWN).then(|| "…".into()));
        slots.reverse();
        format!("[{}]", slots.join(", "))
    }
}
