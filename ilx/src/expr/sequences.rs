//! Arrays and strings.

use super::tree::{Checked, Tree};
use super::{Builder, Expr};
use crate::{Instr, Space, Type, TypeKind};

/// Arrays, strings and buffers. Lengths and indices are `i64`, and a bad one traps.
impl Builder {
    /// Makes an array of `length` copies of `fill`.
    pub fn new_array(&self, element: Type, length: Expr, fill: Expr) -> Expr {
        self.op(&[length, fill], |tree| {
            tree.expect_all(&[length, fill], &[Type::I64, element], "operand", "newarr")?;
            Ok((Instr::NewArray(element), tree.module.types.array(element)))
        })
    }

    /// Makes an array of these elements.
    pub fn array(&self, element: Type, elements: &[Expr]) -> Expr {
        // Filling with the first element spares a zero, which some types must allocate.
        let first = elements.first().copied().unwrap_or_else(|| self.zero(element));
        let array = self.new_array(element, self.lit(elements.len() as i64), first);
        let literal = self.bind("elements", array, |array| {
            let store = |(i, &value): (i64, _)| self.set_element(array, self.lit(i), value);
            let steps = (0..).zip(elements).skip(1).map(store).chain([array]);
            self.seq(&steps.collect::<Vec<_>>())
        });
        self.tree.borrow_mut().array_literals.insert(literal, (element, elements.into()));
        literal
    }

    /// The length of an array, string or buffer.
    pub fn length(&self, sequence: Expr) -> Expr {
        self.op(&[sequence], |tree| tree.element(sequence).map(|_| (Instr::Length, Type::I64)))
    }

    /// Reads an element of an array or buffer, or a `u8` of a string.
    pub fn element(&self, sequence: Expr, index: Expr) -> Expr {
        self.op(&[sequence, index], |tree| {
            tree.expect(index, Type::I64, "the index")?;
            Ok((Instr::LoadElement, tree.element(sequence)?))
        })
    }

    /// Writes an element of an array or buffer, and gives `unit`.
    pub fn set_element(&self, sequence: Expr, index: Expr, value: Expr) -> Expr {
        self.op(&[sequence, index, value], |tree| {
            let ty = tree.type_of(sequence)?;
            let element = tree.element(sequence)?;
            if let TypeKind::Str | TypeKind::Buffer(Space::Constant, _) = tree.module.types[ty] {
                return Err(tree.unexpected("an array or a buffer that can be written", ty));
            }
            tree.expect(index, Type::I64, "the index")?;
            tree.expect(value, element, "the element")?;
            Ok((Instr::StoreElement, Type::UNIT))
        })
    }

    /// Copies `length` bytes of an `array<u8>`, from `start` on, into a string.
    pub fn new_string(&self, bytes: Expr, start: Expr, length: Expr) -> Expr {
        let operands = [bytes, start, length];
        self.op(&operands, |tree| {
            let types = [tree.module.types.array(Type::U8), Type::I64, Type::I64];
            tree.expect_all(&operands, &types, "operand", "newstr")?;
            Ok((Instr::NewStr, Type::STR))
        })
    }

    /// Whether two strings were made by one construction, or are both constants with equal bytes.
    pub fn same_string(&self, a: Expr, b: Expr) -> Expr {
        self.op(&[a, b], |tree| {
            tree.expect_all(&[a, b], &[Type::STR; 2], "operand", "samestr")?;
            Ok((Instr::SameStr, Type::BOOL))
        })
    }

    /// Copies `count` bytes of a string, from `start` on, into a new `array<u8>`.
    pub fn new_bytes(&self, string: Expr, start: Expr, count: Expr) -> Expr {
        let operands = [string, start, count];
        self.op(&operands, |tree| {
            tree.expect_all(&operands, &[Type::STR, Type::I64, Type::I64], "operand", "newbytes")?;
            Ok((Instr::NewBytes, tree.module.types.array(Type::U8)))
        })
    }

    /// Orders two strings by their bytes, and gives an `i64`: -1, 0 or 1.
    pub fn compare_strings(&self, a: Expr, b: Expr) -> Expr {
        self.op(&[a, b], |tree| {
            tree.expect_all(&[a, b], &[Type::STR; 2], "operand", "cmpstr")?;
            Ok((Instr::CompareStr, Type::I64))
        })
    }

    /// Copies `count` elements of an array or a string, from `start` on, into a new one.
    pub fn slice(&self, sequence: Expr, start: Expr, count: Expr) -> Expr {
        let operands = [sequence, start, count];
        self.op(&operands, |tree| {
            let ty = tree.sequence_type(sequence)?;
            tree.expect_all(&operands, &[ty, Type::I64, Type::I64], "operand", "slice")?;
            Ok((Instr::Slice, ty))
        })
    }

    /// Copies two arrays of one type, or two strings, into a new one.
    pub fn concat(&self, first: Expr, second: Expr) -> Expr {
        self.op(&[first, second], |tree| {
            let ty = tree.sequence_type(first)?;
            tree.expect(second, ty, "operand 2 of concat")?;
            Ok((Instr::Concat, ty))
        })
    }

    /// Copies `count` elements of `from`, from `start` on, into the array `to`, from `at` on, and
    /// gives `unit`. The two may overlap. A string can be copied into an `array<u8>`.
    pub fn copy_elements(&self, to: Expr, at: Expr, from: Expr, start: Expr, count: Expr) -> Expr {
        let operands = [to, at, from, start, count];
        self.op(&operands, |tree| {
            let (array, element) = tree.array_and_element(to)?;
            let is_string = element == Type::U8 && tree.type_of(from)? == Type::STR;
            let source = if is_string { Type::STR } else { array };
            let types = [array, Type::I64, source, Type::I64, Type::I64];
            tree.expect_all(&operands, &types, "operand", "copyarr")?;
            Ok((Instr::CopyElements, Type::UNIT))
        })
    }

    /// Stores `value` in `count` elements of an array, from `start` on, and gives `unit`.
    pub fn fill_elements(&self, array: Expr, start: Expr, count: Expr, value: Expr) -> Expr {
        let operands = [array, start, count, value];
        self.op(&operands, |tree| {
            let (array, element) = tree.array_and_element(array)?;
            let types = [array, Type::I64, Type::I64, element];
            tree.expect_all(&operands, &types, "operand", "fillarr")?;
            Ok((Instr::FillElements, Type::UNIT))
        })
    }
}

impl Tree {
    fn sequence_type(&self, sequence: Expr) -> Checked<Type> {
        let ty = self.type_of(sequence)?;
        match self.module.types[ty] {
            TypeKind::Str | TypeKind::Array(_) => Ok(ty),
            _ => Err(self.unexpected("an array or a string", ty)),
        }
    }

    fn array_and_element(&self, array: Expr) -> Checked<(Type, Type)> {
        let ty = self.type_of(array)?;
        match self.module.types[ty] {
            TypeKind::Array(element) => Ok((ty, element)),
            _ => Err(self.unexpected("an array", ty)),
        }
    }

    fn element(&self, sequence: Expr) -> Checked<Type> {
        let ty = self.type_of(sequence)?;
        match self.module.types[ty] {
            TypeKind::Array(element) | TypeKind::Buffer(_, element) => Ok(element),
            TypeKind::Str => Ok(Type::U8),
            _ => Err(self.unexpected("an array, string or buffer", ty)),
        }
    }
}
