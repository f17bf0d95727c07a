//! The cases of equality, order and hashing for declared types and exceptions.
//!
//! The last field is compared by a tail call, which makes a list a loop.

use ilx::expr::{Arm, Expr};
use ilx::{CompareOp, Type};

use super::Operation;
use crate::translate::Translator;
use crate::translate::types::{Form, Layout};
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
        self.add_case(operation, (&layout.name, &layout.generics, ty), |t, operands| {
            match (operation, layout.builtin) {
                (Operation::Order, Some(Builtin::Bytes)) => {
                    t.call_support("order_bytes", &[], operands)
                }
                (Operation::Hash, Some(Builtin::Bytes)) => {
                    t.call_support("hash_bytes", &[], operands)
                }
                (Operation::Hash, _) => t.hash_declared(&layout, operands[0], operands[1]),
                _ if layout.form == Form::Union => t.compare_unions(operation, &layout, operands),
                _ => t.compare_records(operation, &layout, operands),
            }
        });
        true
    }

    fn compare_unions(&mut self, operation: Operation, layout: &Layout, operands: &[Expr]) -> Expr {
        let (b, x, y) = (self.b, operands[0], operands[1]);
        let ranks = ranks(layout).into_iter().zip(0..);
        let ranks: Vec<_> = ranks.map(|(rank, case)| Arm::new(case, &[], self.int(rank))).collect();
        let differ = b.target("differ", &[]);
        let arms = layout.cases.iter().zip(0..).filter(|(types, _)| !types.is_empty()).map(
            |(types, case)| {
                let read = |value, index| b.case_field(value, case, index);
                let same = self.compare_fields(operation, types, operands, read);
                Arm::new(case, &[], b.if_(b.is_case(y, case), same, b.jump(differ, &[])))
            },
        );
        let by_fields = b.case(x, &arms.collect::<Vec<_>>(), Some(b.jump(differ, &[])));
        // What is left is two different cases, or a case without fields, which equals itself alone.
        let by_case = match operation {
            Operation::Equal => b.compare(CompareOp::Eq, x, y),
            _ => b.bind("left", b.case(x, &ranks, None), |left| {
                b.bind("right", b.case(y, &ranks, None), |right| {
                    self.at_type(operation, Type::I64, &[left, right, operands[2]])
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
        let read = |value, index| b.field(value, index);
        let fields = self.compare_fields(operation, &layout.cases[0], operands, read);
        if layout.form == Form::Struct {
            return fields;
        }
        let fields = self.unless_same(operation, operands, fields);
        // The library ends its chains of cells with null.
        let nulls = [b.is_null(operands[1]), b.is_null(operands[0]), b.lit(0i64)];
        let by_nullness = self.at_type(operation, Type::BOOL, &nulls[..operands.len()]);
        b.if_(b.or(nulls[0], nulls[1]), by_nullness, fields)
    }

    /// Compares two values field by field, up to the first difference.
    fn compare_fields(
        &mut self,
        operation: Operation,
        types: &[Type],
        operands: &[Expr],
        read: impl Fn(Expr, u32) -> Expr,
    ) -> Expr {
        let b = self.b;
        let mut later = None;
        for (index, &ty) in types.iter().enumerate().rev() {
            let mut fields = operands.to_vec();
            fields[..2].iter_mut().for_each(|value| *value = read(*value, index as u32));
            let own = self.at_type(operation, ty, &fields);
            later = Some(match later {
                None => own,
                Some(later) if operation == Operation::Equal => b.and(own, later),
                Some(later) => b.bind("order", own, |order| {
                    b.if_(b.compare(CompareOp::Eq, order, b.lit(0i64)), later, order)
                }),
            });
        }
        later.unwrap_or_else(|| self.sameness(operation))
    }

    /// Hashes a value as OCaml lays it out: a constant constructor is an integer, and anything else
    /// a block with a tag.
    fn hash_declared(&mut self, layout: &Layout, state: Expr, value: Expr) -> Expr {
        let (b, constants) = (self.b, constant_cases(layout));
        let mut bodies = Vec::new();
        for ((types, rank), case) in layout.cases.iter().zip(ranks(layout)).zip(0..) {
            bodies.push(if types.is_empty() {
                self.call_support("hash_int", &[], &[state, self.int(rank)])
            } else {
                let header = [state, self.int(rank - constants), self.int(types.len() as i64)];
                let state = self.call_support("hash_block", &[], &header);
                types.iter().zip(0..).fold(state, |state, (&ty, index)| {
                    b.bind("before", state, |before| {
                        let field = layout.field(b, value, case, index);
                        let after = self.at_type(Operation::Hash, ty, &[before, field]);
                        self.call_support("hash_part", &[], &[before, after])
                    })
                })
            });
        }
        let mut stop = self.call_support("hash_is_done", &[], &[state]);
        if layout.form == Form::Class {
            stop = b.or(b.is_null(value), stop);
        }
        let arms: Vec<_> =
            bodies.iter().zip(0..).map(|(&body, case)| Arm::new(case, &[], body)).collect();
        b.if_(
            stop,
            state,
            if layout.form == Form::Union { b.case(value, &arms, None) } else { bodies[0] },
        )
    }

    /// Adds the cases for `exn`, once every exception is known.
    pub(in crate::translate) fn define_exception_cases(&mut self) {
        let b = self.b;
        for operation in [Operation::Equal, Operation::Order] {
            if self.structural.generics.iter().all(|own| own.0 != operation) {
                continue;
            }
            self.add_case(operation, ("exn", &[], Type::OBJECT), |t, operands| {
                let (x, y, is_order) = (operands[0], operands[1], operation == Operation::Order);
                let [less, greater] =
                    [-1i64, 1].map(|n| if is_order { b.lit(n) } else { b.lit(false) });
                let unknown = b.if_(b.compare(CompareOp::Eq, x, y), t.sameness(operation), greater);
                t.known_exceptions().into_iter().fold(unknown, |rest, (id, class)| {
                    let read = |value, index| b.field(b.unbox(class, value), index);
                    let types = t.exceptions.classes[&id].fields.clone();
                    let fields = t.compare_fields(operation, &types, operands, read);
                    let [is_x, is_y] = [x, y].map(|value| b.is_instance(class, value));
                    b.if_(is_x, b.if_(is_y, fields, less), b.if_(is_y, greater, rest))
                })
            });
        }
    }
}

fn constant_cases(layout: &Layout) -> i64 {
    layout.cases.iter().filter(|fields| fields.is_empty()).count() as i64
}

/// The place of each case in OCaml's order, where constant constructors come first.
fn ranks(layout: &Layout) -> Vec<i64> {
    let mut next = [0, constant_cases(layout)];
    let rank = |fields: &Vec<Type>| {
        let counter = &mut next[usize::from(!fields.is_empty())];
        std::mem::replace(counter, *counter + 1)
    };
    layout.cases.iter().map(rank).collect()
}
