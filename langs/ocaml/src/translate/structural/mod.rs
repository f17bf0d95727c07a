//! Structural equality, order and hashing.
//!
//! Each is a generic function with a case for every type constructor, which ILX chooses when it
//! instantiates a caller. So `a < b` in a polymorphic function is one instruction at `int`, with no
//! dictionary and no box. The cases for declared types are in `derive`.

mod derive;

use ilx::expr::Expr;
use ilx::{BinaryOp, CompareOp, FuncId, Scalar, Type, TypeKind, UnaryOp};

use super::Translator;
use super::number::{INT, INT32, INT64};

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    /// `(a: T, b: T): bool`
    Equal,
    /// `(a: T, b: T, unordered: int): int`. A NaN gives `unordered`, or is least if that is 0.
    Order,
    /// `(state: i64, value: T): i64`, with the state of `stdlib/runtime.ml`.
    Hash,
    /// `(a: T, b: T): bool`, by `Order` unless `T` is a scalar.
    Compare(CompareOp),
}

#[derive(Default)]
pub struct Tables {
    /// Each generic in use, and how many of the declared types have their case of it.
    generics: Vec<(Operation, FuncId, usize)>,
}

/// The functions of `stdlib/runtime.ml` that a primitive may need.
pub fn support_for(primitive: &str) -> &'static [&'static str] {
    match primitive {
        "%equal" | "%notequal" => &["equal_array"],
        "%compare" | "%less" | "%lessequal" | "%greater" | "%greaterequal" => {
            &["order_array", "order_string", "order_bytes"]
        }
        "%hash" | "%seeded_hash" => &[
            "hash_int",
            "hash_float",
            "hash_string",
            "hash_bytes",
            "hash_array",
            "hash_block",
            "hash_part",
            "hash_is_done",
            "hash_finish",
        ],
        _ => &[],
    }
}

fn is_primitive(ty: Type) -> bool {
    ty.as_scalar().is_some() || matches!(ty, Type::STR | Type::UNIT)
}

impl Translator<'_> {
    /// The code of a structural primitive, if `name` is one.
    pub(super) fn structural(
        &mut self,
        name: &str,
        operands: &[Expr],
        params: &[Type],
    ) -> Option<Expr> {
        let (b, ty) = (self.b, *params.first()?);
        Some(match (name, operands) {
            ("equal", _) => self.at_type(Operation::Equal, ty, operands),
            ("notequal", &[x, y]) if is_primitive(ty) => b.compare(CompareOp::Ne, x, y),
            ("notequal", _) => b.unary(UnaryOp::Not, self.at_type(Operation::Equal, ty, operands)),
            ("less", _) => self.at_type(Operation::Compare(CompareOp::Lt), ty, operands),
            ("lessequal", _) => self.at_type(Operation::Compare(CompareOp::Le), ty, operands),
            ("greater", _) => self.at_type(Operation::Compare(CompareOp::Gt), ty, operands),
            ("greaterequal", _) => self.at_type(Operation::Compare(CompareOp::Ge), ty, operands),
            ("order", _) => self.at_type(Operation::Order, ty, operands),
            ("compare", &[x, y]) => self.at_type(Operation::Order, ty, &[x, y, b.lit(0i64)]),
            ("hash_into", _) => self.at_type(Operation::Hash, params[1], operands),
            ("hash", &[value]) => {
                self.structural("seeded_hash", &[b.lit(0i64), value], &[Type::I64, ty])?
            }
            ("seeded_hash", &[seed, value]) => {
                let start = b.binary(BinaryOp::And, seed, self.int(u32::MAX.into()));
                let state = self.at_type(Operation::Hash, params[1], &[start, value]);
                self.call_support("hash_finish", &[], &[state])
            }
            _ => return None,
        })
    }

    /// An operation at the type `ty`. The operands of `Order` must have no effects.
    fn at_type(&mut self, operation: Operation, ty: Type, operands: &[Expr]) -> Expr {
        if let TypeKind::Forall(_) = self.b.kind(ty) {
            return if operation == Operation::Hash {
                operands[0]
            } else {
                self.functional_value()
            };
        }
        self.at_primitive(operation, ty, operands)
            .unwrap_or_else(|| self.b.call(self.generic(operation), &[ty], operands))
    }

    /// An operation at a scalar type, `unit` or `str`.
    fn at_primitive(&mut self, operation: Operation, ty: Type, operands: &[Expr]) -> Option<Expr> {
        let (b, x, y) = (self.b, operands[0], operands[1]);
        let compare = |op, x, y| match ty {
            INT64 => b.compare(op, self.plain(x), self.plain(y)),
            _ => b.compare(op, x, y),
        };
        let test = |op, x, y| b.convert(Scalar::I64, compare(op, x, y));
        let difference = |x, y| self.represent(b.binary(BinaryOp::Sub, x, y), INT);
        Some(match (operation, ty) {
            _ if !is_primitive(ty) => return None,
            (Operation::Equal, _) => b.compare(CompareOp::Eq, x, y),
            (Operation::Compare(_), Type::STR | Type::UNIT) => return None,
            (Operation::Compare(op), _) => compare(op, x, y),
            (Operation::Order, Type::UNIT) => b.lit(0i64),
            (Operation::Order, Type::STR) => self.call_support("order_string", &[], operands),
            (Operation::Order, Type::F64) => {
                let total = difference(test(CompareOp::Eq, x, x), test(CompareOp::Eq, y, y));
                let is_total = b.compare(CompareOp::Eq, operands[2], b.lit(0i64));
                let nan = b.if_(is_total, total, operands[2]);
                let cases = [(CompareOp::Eq, 0i64), (CompareOp::Gt, 1), (CompareOp::Lt, -1)];
                (cases.into_iter())
                    .fold(nan, |rest, (op, n)| b.if_(b.compare(op, x, y), self.int(n), rest))
            }
            (Operation::Order, _) => {
                difference(test(CompareOp::Gt, x, y), test(CompareOp::Lt, x, y))
            }
            (Operation::Hash, Type::STR) => self.call_support("hash_string", &[], operands),
            (Operation::Hash, Type::F64) => self.call_support("hash_float", &[], operands),
            (Operation::Hash, Type::UNIT) => {
                self.call_support("hash_int", &[], &[x, b.seq(&[y, b.lit(0i64)])])
            }
            (Operation::Hash, INT) => self.call_support("hash_int", &[], operands),
            (Operation::Hash, _) => {
                self.call_support("hash_int", &[], &[x, self.convert_number(y, INT)?])
            }
        })
    }

    fn functional_value(&mut self) -> Expr {
        self.raise("Invalid_argument", &[self.b.string("compare: functional value")])
    }

    fn declare(
        &self,
        operation: Operation,
        suffix: &str,
        generics: &[Type],
        ty: Type,
    ) -> (FuncId, Vec<Expr>) {
        let (name, params, result) = match operation {
            Operation::Equal => ("equal", vec![("a", ty), ("b", ty)], Type::BOOL),
            Operation::Compare(op) => (op.name(), vec![("a", ty), ("b", ty)], Type::BOOL),
            Operation::Order => {
                ("order", vec![("a", ty), ("b", ty), ("unordered", Type::I64)], Type::I64)
            }
            Operation::Hash => ("hash", vec![("state", Type::I64), ("value", ty)], Type::I64),
        };
        let params: Vec<_> = params.into_iter().map(|(name, ty)| self.b.var(name, ty)).collect();
        let id = self.b.declare(format!("{name}.{suffix}"), generics, &params, result);
        (id, params.iter().map(|param| param.get()).collect())
    }

    /// Adds the case of a generic for `pattern`, a type constructor applied to `generics`.
    fn add_case(
        &mut self,
        operation: Operation,
        (name, generics, pattern): (&str, &[Type], Type),
        body: impl FnOnce(&mut Self, &[Expr]) -> Expr,
    ) {
        let generic = self.generic(operation);
        let (id, operands) = self.declare(operation, name, generics, pattern);
        self.b.define(id, body(self, &operands));
        self.b.add_case(generic, pattern, id);
    }

    /// The generic function of an operation, with its cases for the built-in type constructors.
    fn generic(&mut self, operation: Operation) -> FuncId {
        if let Some(&(_, id, _)) = self.structural.generics.iter().find(|own| own.0 == operation) {
            return id;
        }
        let (b, generics) = (self.b, self.generics(2));
        let (id, operands) = self.declare(operation, "any", &generics[..1], generics[0]);
        self.structural.generics.push((operation, id, 0));
        let (x, y) = (operands[0], operands[1]);
        let primitives =
            [INT, INT32, INT64, Type::F64, Type::U8, Type::BOOL, Type::STR, Type::UNIT];
        let (default, with_cases) = match operation {
            Operation::Equal => (b.compare(CompareOp::Eq, x, y), &primitives[..0]),
            Operation::Order => (b.lit(0i64), &primitives[..7]),
            Operation::Hash => (x, &primitives[..]),
            Operation::Compare(op) => {
                // An unordered pair gives the order that makes this comparison false.
                let unordered = if matches!(op, CompareOp::Lt | CompareOp::Le) { 1i64 } else { -1 };
                let order =
                    self.at_type(Operation::Order, generics[0], &[x, y, self.int(unordered)]);
                (b.compare(op, order, b.lit(0i64)), &primitives[..5])
            }
        };
        b.define(id, default);
        for &ty in with_cases {
            let name =
                ty.as_scalar().map_or(if ty == Type::STR { "str" } else { "unit" }, Scalar::name);
            self.add_case(operation, (name, &[], ty), |t, operands| {
                t.at_type(operation, ty, operands)
            });
        }
        let array = match operation {
            Operation::Equal => "equal_array",
            Operation::Order => "order_array",
            Operation::Hash => "hash_array",
            Operation::Compare(_) => return id,
        };
        let pattern = ("array", &generics[..1], b.array_type(generics[0]));
        self.add_case(operation, pattern, |t, operands| {
            let by_items = t.call_support(array, &generics[..1], operands);
            t.unless_same(operation, operands, by_items)
        });
        if operation != Operation::Hash {
            let pattern = ("function", &generics[..], b.func_type(&generics[..1], generics[1]));
            self.add_case(operation, pattern, |t, operands| t.functions(operation, operands));
        }
        id
    }

    /// Functions cannot be compared, except for the null thunks of lazy values that are forced.
    fn functions(&mut self, operation: Operation, operands: &[Expr]) -> Expr {
        let b = self.b;
        let are_null = b.and(b.is_null(operands[0]), b.is_null(operands[1]));
        let by_nullness = b.if_(are_null, self.sameness(operation), self.functional_value());
        self.unless_same(operation, operands, by_nullness)
    }

    /// `compare` takes a value to equal itself without looking inside, where there may be a cycle.
    fn unless_same(&self, operation: Operation, operands: &[Expr], by_contents: Expr) -> Expr {
        if operation != Operation::Order {
            return by_contents;
        }
        let b = self.b;
        let is_total = b.compare(CompareOp::Eq, operands[2], b.lit(0i64));
        let is_same = b.compare(CompareOp::Eq, operands[0], operands[1]);
        b.if_(b.and(is_total, is_same), b.lit(0i64), by_contents)
    }

    /// What `Equal` or `Order` gives for equal values.
    fn sameness(&self, operation: Operation) -> Expr {
        if operation == Operation::Equal { self.b.lit(true) } else { self.b.lit(0i64) }
    }
}
