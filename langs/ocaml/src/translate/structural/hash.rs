//! The cases of hashing for declared types and exceptions.
//!
//! OCaml hashes the words and blocks of a value breadth first, within limits. To need no queue, the
//! value is walked again for each level: `Hash` takes one word or block, and `HashBelow` takes those
//! that lie at some depth under it. `stdlib/runtime.ml` has the loop and the arithmetic.

use ilx::expr::{Arm, Expr};
use ilx::{BinaryOp, CompareOp, Type, TypeKind};

use super::Operation;
use super::derive::{constant_cases, ranks};
use crate::translate::Translator;
use crate::translate::number::{INT, INT32, INT64};
use crate::translate::types::{Boxing, Form, Layout};
use crate::types::Builtin;

impl Translator<'_> {
    /// The type that the hash's state has in the library.
    pub(super) fn hash_state(&mut self) -> Type {
        let function = self.program.variables[self.program.support["hash_is_done"]].scheme.body;
        let TypeKind::Func(state, _) = self.b.kind(self.ty(function)) else { return Type::UNIT };
        state
    }

    /// `Hash` at a scalar type, `unit` or `str`.
    pub(super) fn hash_primitive(&mut self, ty: Type, state: Expr, value: Expr) -> Option<Expr> {
        let (function, value) = match ty {
            Type::STR => ("hash_string", value),
            Type::F64 => ("hash_float", value),
            INT => ("hash_int", value),
            INT32 => ("hash_word", value),
            INT64 => ("hash_int64", value),
            Type::UNIT => ("hash_int", self.b.seq(&[value, self.int(0)])),
            _ => ("hash_int", self.convert_number(value, INT)?),
        };
        Some(self.call_support(function, &[], &[state, value]))
    }

    /// The case of `Hash` or `HashBelow` for a declared type.
    pub(super) fn hash_declared(
        &mut self,
        operation: Operation,
        layout: &Layout,
        operands: &[Expr],
    ) -> Expr {
        let b = self.b;
        let (state, value) = (operands[0], operands[1]);
        let at = |t: &mut Self, index: u32| {
            let inner = [&[state, b.field(value, index)], &operands[2..]].concat();
            t.at_type(operation, layout.cases[0][index as usize], &inner)
        };
        match (layout.builtin, layout.boxing, operation) {
            (Some(Builtin::Nativeint), _, Operation::Hash) => {
                return self.call_support("hash_nativeint", &[], operands);
            }
            (_, Boxing::Unboxed, _) => return at(self, 0),
            (Some(Builtin::Lazy), ..) => {
                return b.if_(b.is_null(b.field(value, 0)), at(self, 1), state);
            }
            (Some(Builtin::Bytes), _, Operation::Hash) => {
                return self.call_support("hash_bytes", &[], operands);
            }
            (_, Boxing::Floats, Operation::Hash) => {
                let first = at(self, 0);
                let all = (1..layout.cases[0].len() as u32).fold(first, |state, index| {
                    // Its type may be one that is declared `[@@unboxed]` round a float.
                    let ty = layout.cases[0][index as usize];
                    self.call_support("hash_next_float", &[ty], &[state, b.field(value, index)])
                });
                return b.if_(self.call_support("hash_is_done", &[], &[state]), state, all);
            }
            (Some(Builtin::Bytes), ..) | (_, Boxing::Floats, _) => return state,
            _ => {}
        }
        let constant = |t: &mut Self, n| match operation {
            Operation::Hash => t.call_support("hash_int", &[], &[state, t.int(n)]),
            _ => state,
        };
        let mut bodies = Vec::new();
        for (rank, case) in ranks(layout).into_iter().zip(0..) {
            let fields = (0..layout.arity(case)).map(|index| layout.field(b, value, case, index));
            let fields = self.spread_inline_record(fields.collect());
            bodies.push(if fields.is_empty() {
                constant(self, rank)
            } else if let Some(ty) = self.package_type(fields[0]) {
                self.at_type(operation, ty, &[&[state, fields[0]], &operands[2..]].concat())
            } else {
                self.hash_block(
                    operation,
                    layout.first_tag + rank - constant_cases(layout),
                    &fields,
                    operands,
                )
            });
        }
        match layout.form {
            Form::Struct | Form::Package => bodies[0],
            // The library ends its chains of cells with null, where OCaml has a constant.
            Form::Class => b.if_(b.is_null(value), constant(self, 0), bodies[0]),
            Form::Union => {
                let arms = bodies.iter().zip(0..).map(|(&body, case)| Arm::new(case, &[], body));
                b.case(value, &arms.collect::<Vec<_>>(), None)
            }
        }
    }

    pub(super) fn hash_block(
        &mut self,
        operation: Operation,
        tag: i64,
        fields: &[Expr],
        operands: &[Expr],
    ) -> Expr {
        if operation == Operation::Hash {
            let header = [operands[0], self.int(tag), self.int(fields.len() as i64)];
            return self.call_support("hash_block", &[], &header);
        }
        let b = self.b;
        let (state, depth) = (operands[0], operands[2]);
        let deeper = b.binary(BinaryOp::Sub, depth, self.int(1));
        let mut here = state;
        let mut below = state;
        for &field in fields {
            let ty = b.type_of(field).unwrap_or(Type::UNIT);
            here = self.at_type(Operation::Hash, ty, &[here, field]);
            below = self.at_type(Operation::HashBelow, ty, &[below, field, deeper]);
        }
        b.if_(b.compare(CompareOp::Eq, depth, self.int(0)), here, below)
    }

    /// An exception without arguments is its number. One with arguments is a block of that and them.
    pub(super) fn hash_exception(&mut self, operation: Operation, operands: &[Expr]) -> Expr {
        let number = self.exception_number(operands[1]);
        let (name, constant) = match operation {
            Operation::Hash => ("hash", self.at_type(operation, INT32, &[operands[0], number])),
            _ => ("hash_below", operands[0]),
        };
        self.by_exception(name, (operands, 1), constant, |t, id, own| {
            let fields = [vec![t.exception_number(own[1])], t.exception_parts(id, own[1])].concat();
            (fields.len() > 1).then(|| t.hash_block(operation, 0, &fields, own))
        })
    }
}
