//! The cases of equality and order for declared types and exceptions.
//!
//! The last field is compared by a tail call, which makes a list a loop.

use std::iter::zip;

use ilx::expr::{Arm, Builder, Expr};
use ilx::{CompareOp, Type};

use super::Operation;
use crate::translate::Translator;
use crate::translate::exception::Description;
use crate::translate::number::INT;
use crate::translate::types::{Boxing, Form, Layout};
use crate::types::Builtin;

impl Translator<'_> {
    /// Gives one declared type its case of one generic, if any is missing.
    pub(in crate::translate) fn define_structural_case(&mut self) -> bool {
        let count = self.types.layouts.len();
        let mut generics = self.structural.generics.iter_mut();
        let missing =
            generics.find(|(own, _, done)| !matches!(own, Operation::Compare(_)) && *done < count);
        let Some(&mut (operation, _, ref mut done)) = missing else { return false };
        let (&id, layout) = self.types.layouts.get_index(*done).expect("`done` is below the count");
        *done += 1;
        let (layout, ty) = (layout.clone(), self.b.named(id, &layout.generics));
        let is_needed = match operation {
            Operation::Same => self.needs_same(&layout),
            Operation::IsFloat => layout.boxing == Boxing::Unboxed || layout.form == Form::Package,
            _ => true,
        };
        if is_needed {
            let pattern = (&*layout.name, &layout.generics[..], ty);
            self.add_case(operation, pattern, |t, operands| match (layout.form, layout.boxing) {
                (Form::Package, _) => t.forward(operation, id, &layout, operands),
                (_, Boxing::Tagged) => t.on_variants(operation, &layout, operands),
                _ => t.derive(operation, &layout, operands),
            });
        }
        true
    }

    fn derive(&mut self, operation: Operation, layout: &Layout, operands: &[Expr]) -> Expr {
        match operation {
            Operation::Order if layout.builtin == Some(Builtin::Bytes) => {
                self.call_support("order_bytes", &[], operands)
            }
            Operation::Equal | Operation::Order if layout.builtin == Some(Builtin::Fiber) => {
                let message = self.b.string("compare: continuation value");
                let refusal = self.raise("Invalid_argument", &[message]);
                self.unless_same(operation, operands, refusal)
            }
            // The code of a format follows from its text.
            Operation::Equal | Operation::Order if layout.builtin == Some(Builtin::Format) => {
                let sources = (self.b.field(operands[0], 0), self.b.field(operands[1], 0));
                self.compare_fields(operation, &[sources], &operands[2..])
            }
            Operation::Same => self.same_declared(layout, operands),
            Operation::Shape => self.shape_declared(layout, operands[0]),
            Operation::Hash | Operation::HashBelow => {
                self.hash_declared(operation, layout, operands)
            }
            Operation::HasIdentity => self.identity_of_declared(layout, operands[0]),
            Operation::IsFloat => {
                self.at_type(operation, layout.cases[0][0], &[self.b.field(operands[0], 0)])
            }
            _ if layout.form == Form::Union => self.compare_unions(operation, layout, operands),
            _ => self.compare_records(operation, layout, operands),
        }
    }

    fn compare_unions(&mut self, operation: Operation, layout: &Layout, operands: &[Expr]) -> Expr {
        let b = self.b;
        let x = operands[0];
        let y = operands[1];
        let ranks = ranks(layout).into_iter().zip(0..);
        let ranks: Vec<_> = ranks.map(|(rank, case)| Arm::new(case, &[], self.int(rank))).collect();
        let differ = b.target("differ", &[]);
        let arms =
            layout.cases.iter().zip(0..).filter(|(types, _)| !types.is_empty()).map(|(_, case)| {
                let same = self.compare_fields(
                    operation,
                    &fields(b, layout, case, operands),
                    &operands[2..],
                );
                Arm::new(case, &[], b.if_(b.is_case(y, case), same, b.jump(differ, &[])))
            });
        let by_fields = b.case(x, &arms.collect::<Vec<_>>(), Some(b.jump(differ, &[])));
        // What is left is two different cases, or a case without fields, which equals itself alone.
        let by_case = match operation {
            Operation::Equal => b.compare(CompareOp::Eq, x, y),
            _ => b.bind("left", b.case(x, &ranks, None), |left| {
                b.bind("right", b.case(y, &ranks, None), |right| {
                    self.at_type(operation, INT, &[left, right, operands[2]])
                })
            }),
        };
        self.unless_same(operation, operands, b.block(differ, by_case, by_fields))
    }

    fn compare_records(
        &mut self,
        operation: Operation,
        layout: &Layout,
        operands: &[Expr],
    ) -> Expr {
        let b = self.b;
        let fields =
            self.compare_fields(operation, &fields(b, layout, 0, operands), &operands[2..]);
        if layout.form == Form::Struct {
            return fields;
        }
        let fields = self.unless_same(operation, operands, fields);
        // The library ends its chains of cells with null.
        let nulls = [b.is_null(operands[1]), b.is_null(operands[0]), b.lit(0i64)];
        let by_nullness = self.at_type(operation, Type::BOOL, &nulls[..operands.len()]);
        b.if_(b.or(nulls[0], nulls[1]), by_nullness, fields)
    }

    /// Compares pairs of fields up to the first difference. `extra` are the operation's other operands.
    pub(super) fn compare_fields(
        &mut self,
        operation: Operation,
        pairs: &[(Expr, Expr)],
        extra: &[Expr],
    ) -> Expr {
        let b = self.b;
        let mut later = None;
        for &(x, y) in pairs.iter().rev() {
            let ty = b.type_of(x).unwrap_or(Type::UNIT);
            let own = self.at_type(operation, ty, &[&[x, y], extra].concat());
            later = Some(match later {
                None => own,
                Some(later) if operation != Operation::Order => b.and(own, later),
                Some(later) => b.bind("order", own, |order| {
                    b.if_(b.compare(CompareOp::Eq, order, b.lit(0i64)), later, order)
                }),
            });
        }
        later.unwrap_or_else(|| self.sameness(operation))
    }

    /// Whether `==` at this type is more than ILX's own test.
    pub(super) fn needs_same(&self, layout: &Layout) -> bool {
        match layout.form {
            Form::Struct => !layout.has_identity,
            Form::Package => true,
            Form::Class => {
                layout.boxing == Boxing::Unboxed || !self.inline_cases(layout).is_empty()
            }
            Form::Union => !self.inline_cases(layout).is_empty(),
        }
    }

    /// A case without fields is one constant, and so has identity in any union.
    fn identity_of_declared(&self, layout: &Layout, value: Expr) -> Expr {
        let b = self.b;
        if layout.has_identity || layout.form != Form::Union {
            return b.lit(layout.has_identity || layout.form == Form::Class);
        }
        let constants = (0..).zip(&layout.is_constant).filter(|&(_, &own)| own);
        constants.fold(b.lit(false), |rest, (case, _)| b.or(b.is_case(value, case), rest))
    }

    /// The cases that are an inline record.
    fn inline_cases(&self, layout: &Layout) -> Vec<u32> {
        let records =
            (0..).zip(&layout.cases).filter_map(|(case, types)| Some((case, *types.first()?)));
        let is_inline = |ty| {
            self.layout(ty)
                .is_some_and(|(own, _)| own.boxing == Boxing::Inline || own.form == Form::Package)
        };
        records.filter(|&(_, ty)| is_inline(ty)).map(|(case, _)| case).collect()
    }

    /// A struct without identity is the same as another if all its fields are. So is a constructor
    /// of an inline record, which OCaml does not build again around that record.
    fn same_declared(&mut self, layout: &Layout, operands: &[Expr]) -> Expr {
        let b = self.b;
        if layout.form != Form::Union {
            return self.compare_fields(Operation::Same, &fields(b, layout, 0, operands), &[]);
        }
        let (x, y) = (operands[0], operands[1]);
        let arms = self.inline_cases(layout).into_iter().map(|case| {
            let same =
                self.compare_fields(Operation::Same, &fields(b, layout, case, operands), &[]);
            Arm::new(case, &[], b.and(b.is_case(y, case), same))
        });
        b.case(x, &arms.collect::<Vec<_>>(), Some(b.compare(CompareOp::Eq, x, y)))
    }

    /// Adds the cases for `exn`, once every exception is known.
    pub(in crate::translate) fn define_exception_cases(&mut self) {
        use Operation::{Equal, Hash, HashBelow, Order, Shape};
        for operation in [Equal, Order, Hash, HashBelow, Shape] {
            if self.structural.generics.iter().any(|own| own.0 == operation) {
                self.add_case(
                    operation,
                    ("exn", &[], Type::OBJECT),
                    |t, operands| match operation {
                        Equal | Order => t.compare_exceptions(operation, operands),
                        Shape => t.shape_exception(operands),
                        _ => t.hash_exception(operation, operands),
                    },
                );
            }
        }
    }

    fn compare_exceptions(&mut self, operation: Operation, operands: &[Expr]) -> Expr {
        let b = self.b;
        let x = operands[0];
        let y = operands[1];
        let extra = &operands[2..];
        let name = if operation == Operation::Equal { "equal" } else { "order" };
        let by_arguments =
            self.by_exception(name, (operands, 0), self.sameness(operation), |t, id, own| {
                let pairs: Vec<_> =
                    zip(t.exception_parts(id, own[0]), t.exception_parts(id, own[1])).collect();
                (!pairs.is_empty()).then(|| t.compare_fields(operation, &pairs, &own[2..]))
            });
        let [left, right] = [x, y].map(|value| self.describe(Description::Rank, value, INT));
        let by_rank = b.bind("left", left, |left| {
            b.bind("right", right, |right| {
                let differ = self.at_type(operation, INT, &[&[left, right], extra].concat());
                b.if_(b.compare(CompareOp::Eq, left, right), by_arguments, differ)
            })
        });
        self.unless_same(operation, operands, by_rank)
    }
}

/// Each field of the first operand with that of the second, which are both of this case.
fn fields(b: &Builder, layout: &Layout, case: u32, operands: &[Expr]) -> Vec<(Expr, Expr)> {
    let pair = |index| {
        (layout.field(b, operands[0], case, index), layout.field(b, operands[1], case, index))
    };
    (0..layout.arity(case)).map(pair).collect()
}

pub fn constant_cases(layout: &Layout) -> i64 {
    layout.is_constant.iter().filter(|&&own| own).count() as i64
}

/// The place of each case in OCaml's order, where constant constructors come first.
pub fn ranks(layout: &Layout) -> Vec<i64> {
    let mut next = [0, constant_cases(layout)];
    let rank = |is_constant: &bool| {
        let counter = &mut next[usize::from(!is_constant)];
        std::mem::replace(counter, *counter + 1)
    };
    layout.is_constant.iter().map(rank).collect()
}
