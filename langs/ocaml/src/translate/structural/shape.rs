//! Values as OCaml holds them, in the `shape` of `stdlib/runtime.ml`.
//!
//! OCaml compares `Any 1` with `Any "a"` by their words and blocks, whatever their types. A shape
//! shows one level of those, and has a function for each part.

use ilx::expr::{Arm, Expr};
use ilx::{Type, TypeKind};

use super::Operation;
use super::derive::{constant_cases, ranks};
use crate::translate::Translator;
use crate::translate::exception::Description;
use crate::translate::number::{INT, INT32, INT64};
use crate::translate::types::{Boxing, Form, Layout};
use crate::types::Builtin;

/// The constructors of `shape`, in order.
enum Shape {
    Immediate,
    Block,
    Text,
    Real,
    Custom,
    Code,
}

/// The tag of an exception's constructor.
const OBJECT_TAG: i64 = 248;

impl Translator<'_> {
    pub(super) fn shape_type(&mut self) -> Type {
        let function = self.program.variables[self.program.support["order_shapes"]].scheme.body;
        let TypeKind::Func(shape, _) = self.b.kind(self.ty(function)) else { return Type::UNIT };
        shape
    }

    fn shape(&mut self, shape: Shape, fields: &[Expr]) -> Expr {
        self.b.variant(self.shape_type(), shape as u32, fields)
    }

    pub(super) fn shape_of_function(&mut self) -> Expr {
        self.shape(Shape::Code, &[])
    }

    pub(super) fn shape_primitive(&mut self, ty: Type, value: Expr) -> Option<Expr> {
        let (shape, value) = match ty {
            Type::STR => (Shape::Text, value),
            Type::F64 => (Shape::Real, value),
            INT32 | INT64 => (Shape::Custom, self.convert_number(value, INT64)?),
            Type::UNIT => (Shape::Immediate, self.int(0)),
            _ => (Shape::Immediate, self.convert_number(value, INT)?),
        };
        Some(self.shape(shape, &[value]))
    }

    fn shape_of(&mut self, value: Expr) -> Expr {
        self.at_type(Operation::Shape, self.b.type_of(value).unwrap_or(Type::UNIT), &[value])
    }

    pub(super) fn shape_block(&mut self, tag: i64, fields: &[Expr]) -> Expr {
        let b = self.b;
        let shape = self.shape_type();
        let index = b.var("index", INT);
        let parts: Vec<_> =
            (0..).zip(fields).map(|(at, &field)| (at, self.shape_of(field))).collect();
        let part = b.lambda(&[index], shape, b.switch(self.plain(index.get()), &parts, b.trap()));
        self.shape(Shape::Block, &[self.int(tag), self.int(fields.len() as i64), part])
    }

    pub(super) fn shape_declared(&mut self, layout: &Layout, value: Expr) -> Expr {
        let b = self.b;
        if layout.builtin == Some(Builtin::Bytes) {
            return self.call_support("shape_bytes", &[], &[value]);
        }
        let mut arms = Vec::new();
        for (rank, case) in ranks(layout).into_iter().zip(0..) {
            let fields = (0..layout.arity(case)).map(|index| layout.field(b, value, case, index));
            let fields = self.spread_inline_record(fields.collect());
            let shape = match fields[..] {
                [] => self.shape(Shape::Immediate, &[self.int(rank)]),
                [only] if layout.boxing == Boxing::Unboxed || self.package_type(only).is_some() => {
                    self.shape_of(only)
                }
                _ => self.shape_block(layout.first_tag + rank - constant_cases(layout), &fields),
            };
            match layout.form {
                Form::Union => arms.push(Arm::new(case, &[], shape)),
                // The library ends its chains of cells with null.
                Form::Class => return b.if_(b.is_null(value), self.shape_of(self.int(0)), shape),
                Form::Struct | Form::Package => return shape,
            }
        }
        b.case(value, &arms, None)
    }

    pub(super) fn shape_exception(&mut self, operands: &[Expr]) -> Expr {
        let rank = |t: &mut Self, value| t.describe(Description::Rank, value, INT);
        let own = rank(self, operands[0]);
        let constant = self.shape_block(OBJECT_TAG, &[own]);
        self.by_exception("shape", (operands, 0), constant, |t, id, own| {
            let fields = [vec![rank(t, own[0])], t.exception_parts(id, own[0])].concat();
            (fields.len() > 1).then(|| t.shape_block(0, &fields))
        })
    }
}
