//! What can be asked of any exception: its name and arguments, for printing, and its place in order.

use ilx::expr::{Arm, Expr};
use ilx::{BinaryOp, CompareOp, Scalar, Type, TypeKind};

use crate::translate::Translator;
use crate::translate::number::{INT, INT32};
use crate::translate::types::Boxing;
use crate::typed::ExceptionId;
use crate::types::Node;

#[derive(Clone, Copy)]
pub enum Description {
    Name,
    /// A `Printexc._field list`.
    Fields,
    /// An `int` whose order is OCaml's order of exceptions. Its low 32 bits are the exception's number.
    Rank,
    /// Its name, after each argument has been given to the host for a report.
    Report,
}

/// An argument, as far as it can be shown. What OCaml keeps in one word it shows as an integer.
#[derive(Clone, Copy)]
enum Shown {
    Int(Expr),
    String(Expr),
    Float(Expr),
    Other,
}

impl Description {
    const ALL: [Description; 4] =
        [Description::Name, Description::Fields, Description::Rank, Description::Report];

    fn name(self) -> &'static str {
        ["name", "fields", "rank", "report"][self as usize]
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
                        Description::Report => {
                            let values = t.shown_parts(id, operands[0]).into_iter();
                            let steps = values.map(|value| t.show(value, &Self::report_argument));
                            Some(b.seq(&Vec::from_iter(steps.chain([b.string(&*declared.name)]))))
                        }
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

    fn shown_parts(&mut self, id: ExceptionId, exception: Expr) -> Vec<Expr> {
        let declared = &self.program.exceptions[id];
        let values = self.exception_parts(id, exception);
        // OCaml spreads out the location of a built-in exception.
        if let Some(Node::Tuple(parts)) =
            declared.args.first().map(|&ty| self.program.types.node(ty))
            && self.program.builtin_exceptions.get(&declared.name) == Some(&id)
        {
            return (0..parts.len() as u32).map(|index| self.b.field(values[0], index)).collect();
        }
        values
    }

    fn shown_fields(&mut self, id: ExceptionId, exception: Expr, list: Type) -> Expr {
        let b = self.b;
        let Some((_, cases)) = self.layout(list) else { return b.trap() };
        let field = |_: &mut Self, shown| match shown {
            Shown::Int(n) => b.variant(cases[1][0], 0, &[n]),
            Shown::String(text) => b.variant(cases[1][0], 1, &[text]),
            Shown::Float(x) => b.variant(cases[1][0], 2, &[x]),
            Shown::Other => b.variant(cases[1][0], 3, &[]),
        };
        let values = self.shown_parts(id, exception).into_iter();
        values.rfold(b.variant(list, 0, &[]), |rest, value| {
            b.variant(list, 1, &[self.show(value, &field), rest])
        })
    }

    fn report_argument(&mut self, shown: Shown) -> Expr {
        let (kind, text) = match shown {
            Shown::Int(n) => (b'_', self.import("int_to_string", &[n], &[INT], Type::STR)),
            Shown::String(text) => (b's', text),
            Shown::Float(x) => {
                (b'f', self.import("float_to_string", &[x], &[Type::F64], Type::STR))
            }
            Shown::Other => (b'_', self.b.string("_")),
        };
        self.import(
            "exception_argument",
            &[self.b.lit(kind), text],
            &[Type::U8, Type::STR],
            Type::UNIT,
        )
    }

    /// What `with` makes of `value` as it is shown.
    fn show(&mut self, value: Expr, with: &dyn Fn(&mut Self, Shown) -> Expr) -> Expr {
        let b = self.b;
        let shown = match b.type_of(value).unwrap_or(Type::UNIT) {
            INT => Shown::Int(value),
            Type::U8 | Type::BOOL => Shown::Int(self.represent(b.convert(Scalar::I64, value), INT)),
            Type::UNIT => Shown::Int(self.int(0)),
            Type::STR => Shown::String(value),
            Type::F64 => Shown::Float(value),
            ty if matches!(b.kind(ty), TypeKind::Var(_)) => {
                let boxed = b.box_(value);
                let types = [INT, Type::U8, Type::BOOL, Type::UNIT, Type::STR, Type::F64];
                return types.into_iter().fold(with(self, Shown::Other), |rest, ty| {
                    b.if_(b.is_instance(ty, boxed), self.show(b.unbox(ty, boxed), with), rest)
                });
            }
            ty => match self.layout(ty) {
                Some((layout, _)) if layout.boxing == Boxing::Tagged => {
                    let hash = with(self, Shown::Int(b.field(value, 0)));
                    return b.if_(b.is_null(b.field(value, 1)), hash, with(self, Shown::Other));
                }
                Some((layout, cases)) if cases.len() > 1 && layout.is_constant.contains(&true) => {
                    let constants = (0..).zip(&layout.is_constant).filter(|&(_, &own)| own);
                    let arms =
                        constants.zip(0..).map(|((case, _), n)| Arm::new(case, &[], self.int(n)));
                    let number = b.case(value, &Vec::from_iter(arms), Some(self.int(-1)));
                    return b.bind("number", number, |number| {
                        let is_constant = b.compare(CompareOp::Ge, number, self.int(0));
                        b.if_(is_constant, with(self, Shown::Int(number)), with(self, Shown::Other))
                    });
                }
                _ => Shown::Other,
            },
        };
        with(self, shown)
    }
}
