//! What can be asked of any exception: its name and arguments, for printing, and its place in order.

use ilx::expr::{Arm, Expr};
use ilx::{BinaryOp, Scalar, Type, TypeKind};

use crate::translate::Translator;
use crate::translate::number::{INT, INT32};
use crate::translate::types::Boxing;
use crate::typed::ExceptionId;
use crate::types::Node;

#[derive(Clone, Copy)]
pub enum Description {
    Name,
    /// A `Runtime.field list`.
    Fields,
    /// An `int` whose order is OCaml's order of exceptions. Its low 32 bits are the exception's number.
    Rank,
}

impl Description {
    const ALL: [Description; 3] = [Description::Name, Description::Fields, Description::Rank];

    fn name(self) -> &'static str {
        ["name", "fields", "rank"][self as usize]
    }
}

/// Added to the serial number of a local exception, to put it after every other.
const FIRST_LOCAL: i64 = 1 << 30;

impl Translator<'_> {
    pub(in crate::translate) fn describe(
        &mut self,
        what: Description,
        exception: Expr,
        result: Type,
    ) -> Expr {
        let b = self.b;
        let (function, ..) =
            *self.exceptions.descriptions[what as usize].get_or_insert_with(|| {
                let param = b.var("e", Type::OBJECT);
                (
                    b.declare(format!("exn.{}", what.name()), &[], &[param], result),
                    param.get(),
                    result,
                )
            });
        b.call(function, &[], &[exception])
    }

    /// Defines the functions that [`Self::describe`] calls, once every exception is known.
    pub(in crate::translate) fn define_exception_descriptions(&mut self) {
        let b = self.b;
        for (what, described) in Description::ALL.into_iter().zip(self.exceptions.descriptions) {
            let Some((function, exception, result)) = described else { continue };
            let otherwise = match what {
                Description::Fields => b.variant(result, 0, &[]),
                _ => b.typed(result, b.trap()),
            };
            let body =
                self.by_exception(what.name(), (&[exception], 0), otherwise, |t, id, operands| {
                    let declared = &t.program.exceptions[id];
                    match what {
                        Description::Name => Some(b.string(&*declared.name)),
                        Description::Fields if declared.args.is_empty() => None,
                        Description::Fields => Some(t.shown_fields(id, operands[0], result)),
                        Description::Rank => Some(t.rank(id, operands[0])),
                    }
                });
            b.define(function, body);
        }
    }

    /// The `int32` by which OCaml hashes the constructor of `exception`.
    pub(in crate::translate) fn exception_number(&mut self, exception: Expr) -> Expr {
        let rank = self.describe(Description::Rank, exception, INT);
        self.represent(self.plain(rank), INT32)
    }

    /// Exceptions with fewer arguments come first, but those with none last. Then their numbers decide.
    fn rank(&mut self, id: ExceptionId, exception: Expr) -> Expr {
        let b = self.b;
        let group = match self.exception_parts(id, exception).len() {
            0 => 1 << 60,
            count => (count as i64) << 40,
        };
        let declared = &self.program.exceptions[id];
        if !declared.is_local {
            return self.int(group + i64::from(declared.number));
        }
        let serial = b.field(b.unbox(self.local_base().0, exception), 0);
        b.binary(BinaryOp::Add, serial, self.int(group + FIRST_LOCAL))
    }

    fn shown_fields(&mut self, id: ExceptionId, exception: Expr, list: Type) -> Expr {
        let (b, declared) = (self.b, &self.program.exceptions[id]);
        let mut values = self.exception_parts(id, exception);
        // OCaml spreads out the location of a built-in exception.
        if let Node::Tuple(parts) = self.program.types.node(declared.args[0])
            && self.program.builtin_exceptions.get(&declared.name) == Some(&id)
        {
            values = (0..parts.len() as u32).map(|index| b.field(values[0], index)).collect();
        }
        let Some((_, cases)) = self.layout(list) else { return b.trap() };
        values.into_iter().rev().fold(b.variant(list, 0, &[]), |rest, value| {
            b.variant(list, 1, &[self.shown_field(value, cases[1][0]), rest])
        })
    }

    /// A `Runtime.field`. What OCaml keeps in one word it shows as an integer.
    fn shown_field(&self, value: Expr, field: Type) -> Expr {
        let b = self.b;
        let (int, other) = (|n| b.variant(field, 0, &[n]), b.variant(field, 3, &[]));
        match b.type_of(value).unwrap_or(Type::UNIT) {
            INT => int(value),
            Type::U8 | Type::BOOL => int(self.represent(b.convert(Scalar::I64, value), INT)),
            Type::UNIT => int(self.int(0)),
            Type::STR => b.variant(field, 1, &[value]),
            Type::F64 => b.variant(field, 2, &[value]),
            ty if matches!(b.kind(ty), TypeKind::Var(_)) => {
                let boxed = b.box_(value);
                [INT, Type::U8, Type::BOOL, Type::UNIT, Type::STR, Type::F64].into_iter().fold(
                    other,
                    |rest, ty| {
                        b.if_(
                            b.is_instance(ty, boxed),
                            self.shown_field(b.unbox(ty, boxed), field),
                            rest,
                        )
                    },
                )
            }
            ty => match self.layout(ty) {
                Some((layout, _)) if layout.boxing == Boxing::Tagged => {
                    b.if_(b.is_null(b.field(value, 1)), int(b.field(value, 0)), other)
                }
                Some((layout, cases)) if cases.len() > 1 => {
                    let constants = (0..).zip(&layout.is_constant).filter(|&(_, &own)| own);
                    let arms = constants
                        .zip(0i64..)
                        .map(|((case, _), n)| Arm::new(case, &[], int(self.int(n))));
                    b.case(value, &arms.collect::<Vec<_>>(), Some(other))
                }
                _ => other,
            },
        }
    }
}
