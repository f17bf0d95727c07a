//! The types on the stack before each instruction, as the verifier found them.
//!
//! A stack is a linked list whose tail it shares with others, so an instruction costs one id
//! however deep the stack is. Lists are interned, so equal stacks have equal ids.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::{FuncId, Type, TypeId};

/// Names a body: a function's or method's, or that of a closure with binders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BodyId {
    /// The body of a function or method.
    Function(FuncId),
    /// The body of a closure.
    Closure(TypeId),
}

/// One stack in a [`StackTable`]: one more than the index of its top slot, or 0 if it is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StackId(u32);

impl StackId {
    pub const EMPTY: StackId = StackId(0);
    /// Stands for the stack of an instruction that no path reaches.
    pub const UNREACHED: StackId = StackId(u32::MAX);
}

/// Every stack of a module: for a top type and what lies below it, the depth.
#[derive(Clone, Debug, Default)]
pub(crate) struct StackTable(IndexMap<(Type, StackId), u32, FxBuildHasher>);

impl StackTable {
    pub fn push(&mut self, below: StackId, top: Type) -> StackId {
        let depth = self.depth(below) as u32 + 1;
        StackId(self.0.insert_full((top, below), depth).0 as u32 + 1)
    }

    pub fn pop(&self, stack: StackId) -> Option<(Type, StackId)> {
        self.0.get_index((stack.0 as usize).checked_sub(1)?).map(|(&slot, _)| slot)
    }

    pub fn depth(&self, stack: StackId) -> usize {
        (stack.0 as usize).checked_sub(1).map_or(0, |index| self.0[index] as usize)
    }

    pub fn view(&self, id: StackId) -> Stack<'_> {
        Stack { table: self, id }
    }
}

/// The stacks of one body, from [`Verified::stacks`](crate::Verified::stacks).
#[derive(Clone, Copy)]
pub struct Stacks<'a> {
    pub(crate) table: &'a StackTable,
    pub(crate) before: &'a [StackId],
}

impl<'a> Stacks<'a> {
    /// The stack before `body.code[index]`, or `None` if no path reaches it. At a label it is the
    /// join of every path. A `try` can be reached although its `}` is not.
    pub fn before(self, index: usize) -> Option<Stack<'a>> {
        let id = *self.before.get(index)?;
        (id != StackId::UNREACHED).then(|| self.table.view(id))
    }
}

/// The types of the operands at one point, in terms of the body's own type variables.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    table: &'a StackTable,
    id: StackId,
}

impl<'a> Stack<'a> {
    /// How many operands there are. Takes constant time.
    pub fn depth(self) -> usize {
        self.table.depth(self.id)
    }

    /// The types from the top down.
    pub fn iter(self) -> impl Iterator<Item = Type> + 'a {
        std::iter::successors(self.table.pop(self.id), move |&(_, below)| self.table.pop(below))
            .map(|(ty, _)| ty)
    }

    /// The type of the operand that has `above` others over it; 0 is the top.
    ///
    /// # Panics
    /// If the stack is not that deep.
    pub fn peek(self, above: usize) -> Type {
        self.iter().nth(above).expect("a verified instruction has its operands")
    }
}
