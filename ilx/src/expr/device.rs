//! Buffers, atomics and work-items. The verifier checks which elements and spaces each allows.

use super::tree::{Checked, Tree};
use super::{Builder, Expr};
use crate::{AtomicOp, FieldRef, Instr, Literal, Scalar, Space, Type, TypeKind, WorkItem};

/// Kernels. [`Builder::length`], [`Builder::element`] and [`Builder::set_element`] take buffers too.
impl Builder {
    /// A local or private buffer of `length` zeros.
    pub fn new_buffer(&self, space: Space, element: Type, length: u32) -> Expr {
        let ty = self.buffer_type(space, element);
        self.op(&[], |_| Ok((Instr::NewBuffer(space, element, length), ty)))
    }

    /// A constant buffer of scalars.
    pub fn const_buffer(&self, element: Scalar, elements: &[Literal]) -> Expr {
        let ty = self.buffer_type(Space::Constant, Type::scalar(element));
        self.op(&[], |_| Ok((Instr::ConstBuffer(element, elements.into()), ty)))
    }

    /// Writes the part of one element that this `path` of struct fields leads to, and no other
    /// byte. It gives `unit`.
    pub fn set_part(&self, buffer: Expr, index: Expr, path: &[u32], value: Expr) -> Expr {
        if path.is_empty() {
            return self.set_element(buffer, index, value);
        }
        self.op(&[buffer, index, value], |tree| {
            let mut owner = tree.buffer_element(buffer, index)?;
            let mut fields = Vec::with_capacity(path.len());
            for &index in path {
                fields.push(FieldRef { owner, index });
                owner = tree.field(owner, index)?.ty;
            }
            tree.expect(value, owner, "the part")?;
            Ok((Instr::StorePart(fields.into()), Type::UNIT))
        })
    }

    /// Updates an element indivisibly, and gives its old value. There is one operand, or for
    /// [`AtomicOp::CompareExchange`] the expected value and then the new one.
    pub fn atomic(&self, op: AtomicOp, buffer: Expr, index: Expr, operands: &[Expr]) -> Expr {
        self.op(&[&[buffer, index], operands].concat(), |tree| {
            let element = tree.buffer_element(buffer, index)?;
            let arity = if op == AtomicOp::CompareExchange { 2 } else { 1 };
            tree.expect_all(operands, &[element; 2][..arity], "operand", op.name())?;
            Ok((Instr::Atomic(op), element))
        })
    }

    /// An `i64` about the running work-item, in dimension 0, 1 or 2.
    pub fn work_item(&self, question: WorkItem, dimension: u8) -> Expr {
        self.op(&[], |_| Ok((Instr::WorkItem(question, dimension), Type::I64)))
    }

    /// Waits for the work-group, and gives `unit`.
    pub fn barrier(&self) -> Expr {
        self.op(&[], |_| Ok((Instr::Barrier, Type::UNIT)))
    }

    /// Makes the promise of [`Instr::Independent`] about the innermost loop, and gives `unit`.
    pub fn independent(&self) -> Expr {
        self.op(&[], |_| Ok((Instr::Independent, Type::UNIT)))
    }
}

impl Tree {
    fn buffer_element(&mut self, buffer: Expr, index: Expr) -> Checked<Type> {
        self.expect(index, Type::I64, "the index")?;
        let ty = self.type_of(buffer)?;
        match self.module.types[ty] {
            TypeKind::Buffer(_, element) => Ok(element),
            _ => Err(self.unexpected("a buffer", ty)),
        }
    }
}
