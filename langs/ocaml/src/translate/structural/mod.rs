//! Equality, order and hashing.
//!
//! Each is a generic function with a case for every type constructor, which ILX chooses when it
//! instantiates a caller. So `a < b` in a polymorphic function is one instruction at `int`, with no
//! dictionary and no box. The cases for declared types are in `derive` and `hash`.

mod derive;
mod hash;
mod hidden;
mod shape;

use ilx::expr::Expr;
use ilx::{BinaryOp, CompareOp, FuncId, Scalar, Type, TypeKind, UnaryOp};

use super::Translator;
use super::number::{INT, INT32, INT64};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    /// `(a: T, b: T): bool`, for `=`.
    Equal,
    /// `(a: T, b: T): bool`, for `==`. What has no identity is the same if its bits are.
    Same,
    /// `(a: T, b: T, unordered: int): int`. A NaN gives `unordered`, or is least if that is 0.
    Order,
    /// `(a: T, b: T): bool`, by `Order` unless `T` is a number.
    Compare(CompareOp),
    /// `(state, value: T): state`, which hashes a word, or a block without its parts.
    Hash,
    /// `(state, value: T, depth: int): state`, which hashes the parts that are `depth` levels below
    /// the value's own.
    HashBelow,
    /// `(value: T): bool`: whether OCaml holds it as a float.
    IsFloat,
    /// `(value: T): bool`: whether `Same` tells it from an equal value that was built apart.
    HasIdentity,
    /// `(value: T): shape`: how OCaml holds it, for comparing it with a value of another type.
    Shape,
}

#[derive(Default)]
pub struct Tables {
    /// Each generic in use, and how many of the declared types have their case of it.
    generics: Vec<(Operation, FuncId, usize)>,
}

/// The values of `stdlib/runtime.ml` that a primitive may need.
pub fn support_for(primitive: &str) -> &'static [&'static str] {
    match primitive {
        "%equal" | "%notequal" => &["equal_array"],
        "%compare" | "%less" | "%lessequal" | "%greater" | "%greaterequal" => {
            &["order_array", "order_bytes"]
        }
        "%hash" | "%seeded_hash" | "%seeded_hash_param" => &["hash"],
        "%hash_here" => &[
            "hash_word",
            "hash_int",
            "hash_int64",
            "hash_nativeint",
            "hash_float",
            "hash_next_float",
            "hash_string",
            "hash_bytes",
            "hash_block",
            "hash_array",
            "hash_below_array",
            "hash_is_done",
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
        let b = self.b;
        let ty = *params.first()?;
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
            ("same" | "same_tree" | "same_element", _) => {
                self.at_type(Operation::Same, ty, operands)
            }
            ("notsame", _) => b.unary(UnaryOp::Not, self.at_type(Operation::Same, ty, operands)),
            ("shape", _) => self.at_type(Operation::Shape, ty, operands),
            ("is_float", _) => self.at_type(Operation::IsFloat, ty, operands),
            ("has_identity", _) => self.at_type(Operation::HasIdentity, ty, operands),
            ("hash_here", _) => self.at_type(Operation::Hash, params[1], operands),
            ("hash_below", _) => self.at_type(Operation::HashBelow, params[1], operands),
            ("hash" | "seeded_hash" | "seeded_hash_param", _) => {
                // The limits and the seed of `Hashtbl.hash`, for those that are not given.
                let defaults = [10, 100, 0].map(|n| self.int(n));
                let args = [&defaults[..4 - operands.len()], operands].concat();
                self.call_support("hash", &params[params.len() - 1..], &args)
            }
            _ => return None,
        })
    }

    /// An operation at the type `ty`. The operands of `Order` must have no effects.
    fn at_type(&mut self, operation: Operation, ty: Type, operands: &[Expr]) -> Expr {
        let b = self.b;
        match (operation, b.kind(ty)) {
            (Operation::Same, TypeKind::Func(..) | TypeKind::Forall(_)) => {
                return b.compare(CompareOp::Eq, operands[0], operands[1]);
            }
            (Operation::Same, _)
                if self.layout(ty).is_some_and(|(own, _)| !self.needs_same(&own)) =>
            {
                return b.compare(CompareOp::Eq, operands[0], operands[1]);
            }
            (Operation::Hash | Operation::HashBelow, TypeKind::Forall(_)) => return operands[0],
            (Operation::IsFloat, TypeKind::Forall(_)) => return b.lit(false),
            (Operation::HasIdentity, TypeKind::Forall(_)) => return b.lit(false),
            (Operation::Shape, TypeKind::Forall(_)) => return self.shape_of_function(),
            (_, TypeKind::Forall(_)) => return self.functional_value(),
            _ => {}
        }
        self.at_primitive(operation, ty, operands)
            .unwrap_or_else(|| self.b.call(self.generic(operation), &[ty], operands))
    }

    /// An operation at a scalar type, `unit` or `str`.
    fn at_primitive(&mut self, operation: Operation, ty: Type, operands: &[Expr]) -> Option<Expr> {
        let b = self.b;
        let x = operands[0];
        let y = *operands.get(1).unwrap_or(&operands[0]);
        let compare = |op, x, y| match ty {
            INT64 => b.compare(op, self.plain(x), self.plain(y)),
            _ => b.compare(op, x, y),
        };
        let test = |op, x, y| b.convert(Scalar::I64, compare(op, x, y));
        let difference = |x, y| self.represent(b.binary(BinaryOp::Sub, x, y), INT);
        Some(match (operation, ty) {
            _ if !is_primitive(ty) => return None,
            (Operation::Same, Type::STR) => b.same_string(x, y),
            (Operation::Same, Type::F64) => {
                b.compare(CompareOp::Eq, b.bitcast(Scalar::I64, x), b.bitcast(Scalar::I64, y))
            }
            (Operation::Equal | Operation::Same, _) => b.compare(CompareOp::Eq, x, y),
            (Operation::Compare(_), Type::STR | Type::UNIT) => return None,
            (Operation::Compare(op), _) => compare(op, x, y),
            (Operation::Order, Type::UNIT) => b.lit(0i64),
            (Operation::Order, Type::STR) => self.represent(b.compare_strings(x, y), INT),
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
            (Operation::Hash, _) => self.hash_primitive(ty, x, y)?,
            (Operation::HashBelow, _) => x,
            (Operation::Shape, _) => self.shape_primitive(ty, x)?,
            (Operation::IsFloat, _) => b.lit(ty == Type::F64),
            (Operation::HasIdentity, _) => b.lit(!matches!(ty, Type::F64 | INT32 | INT64)),
        })
    }

    fn functional_value(&mut self) -> Expr {
        self.raise("Invalid_argument", &[self.b.string("compare: functional value")])
    }

    /// The name, the parameters and the result of an operation at `ty`.
    fn heading(
        &mut self,
        operation: Operation,
        ty: Type,
    ) -> (&'static str, Vec<(&'static str, Type)>, Type) {
        match operation {
            Operation::Equal => ("equal", vec![("a", ty), ("b", ty)], Type::BOOL),
            Operation::Compare(op) => (op.name(), vec![("a", ty), ("b", ty)], Type::BOOL),
            Operation::Order => ("order", vec![("a", ty), ("b", ty), ("unordered", INT)], INT),
            Operation::Same => ("same", vec![("a", ty), ("b", ty)], Type::BOOL),
            Operation::Shape => ("shape", vec![("value", ty)], self.shape_type()),
            Operation::IsFloat => ("is_float", vec![("value", ty)], Type::BOOL),
            Operation::HasIdentity => ("has_identity", vec![("value", ty)], Type::BOOL),
            Operation::Hash => {
                let state = self.hash_state();
                ("hash", vec![("state", state), ("value", ty)], state)
            }
            Operation::HashBelow => {
                let state = self.hash_state();
                ("hash_below", vec![("state", state), ("value", ty), ("depth", INT)], state)
            }
        }
    }

    fn declare(
        &mut self,
        operation: Operation,
        suffix: &str,
        generics: &[Type],
        ty: Type,
    ) -> (FuncId, Vec<Expr>) {
        let (name, params, result) = self.heading(operation, ty);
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
        let b = self.b;
        let generics = self.generics(2);
        let (id, operands) = self.declare(operation, "any", &generics[..1], generics[0]);
        self.structural.generics.push((operation, id, 0));
        let numbers = [Type::F64, INT, INT32, INT64, Type::U8];
        let (default, with_cases) = match operation {
            Operation::Equal => (b.compare(CompareOp::Eq, operands[0], operands[1]), vec![]),
            Operation::Same => {
                (b.compare(CompareOp::Eq, operands[0], operands[1]), vec![Type::F64, Type::STR])
            }
            Operation::Order => (self.int(0), [&numbers[..], &[Type::BOOL, Type::STR]].concat()),
            Operation::Compare(op) => {
                // An unordered pair gives the order that makes this comparison false.
                let unordered = if matches!(op, CompareOp::Lt | CompareOp::Le) { 1 } else { -1 };
                let operands = [operands[0], operands[1], self.int(unordered)];
                let order = self.at_type(Operation::Order, generics[0], &operands);
                (b.compare(op, order, self.int(0)), numbers.to_vec())
            }
            Operation::Hash => {
                (operands[0], [&numbers[..], &[Type::BOOL, Type::STR, Type::UNIT]].concat())
            }
            Operation::HashBelow => (operands[0], vec![]),
            Operation::Shape => (
                self.shape_of_function(),
                [&numbers[..], &[Type::BOOL, Type::STR, Type::UNIT]].concat(),
            ),
            Operation::IsFloat => (b.lit(false), vec![Type::F64]),
            Operation::HasIdentity => {
                (b.lit(false), vec![INT, Type::U8, Type::BOOL, Type::STR, Type::UNIT])
            }
        };
        b.define(id, default);
        for ty in with_cases {
            let name =
                ty.as_scalar().map_or(if ty == Type::STR { "str" } else { "unit" }, Scalar::name);
            self.add_case(operation, (name, &[], ty), |t, operands| {
                t.at_type(operation, ty, operands)
            });
        }
        if !matches!(operation, Operation::Compare(_) | Operation::IsFloat) {
            let pattern = ("array", &generics[..1], b.array_type(generics[0]));
            self.add_case(operation, pattern, |t, operands| {
                t.arrays(operation, generics[0], operands)
            });
        }
        if matches!(operation, Operation::Equal | Operation::Order) {
            let pattern = ("function", &generics[..], b.func_type(&generics[..1], generics[1]));
            self.add_case(operation, pattern, |t, operands| t.functions(operation, operands));
        }
        id
    }

    fn arrays(&mut self, operation: Operation, element: Type, operands: &[Expr]) -> Expr {
        let b = self.b;
        let function = match operation {
            Operation::Equal => "equal_array",
            Operation::Order => "order_array",
            Operation::Hash => "hash_array",
            Operation::HashBelow => "hash_below_array",
            Operation::Shape => "shape_array",
            Operation::HasIdentity => return b.lit(true),
            // OCaml has two empty arrays: the literal, which is the zero here, and the computed one.
            _ => {
                let is_computed_empty = |array| {
                    let literal = b.zero(b.array_type(element));
                    let is_empty = b.compare(CompareOp::Eq, b.length(array), b.lit(0i64));
                    b.and(is_empty, b.compare(CompareOp::Ne, array, literal))
                };
                let both = b.and(is_computed_empty(operands[0]), is_computed_empty(operands[1]));
                return b.or(b.compare(CompareOp::Eq, operands[0], operands[1]), both);
            }
        };
        let by_items = self.call_support(function, &[element], operands);
        self.unless_same(operation, operands, by_items)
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

    /// What `Equal`, `Same` or `Order` gives for equal values.
    fn sameness(&self, operation: Operation) -> Expr {
        if operation == Operation::Order { self.int(0) } else { self.b.lit(true) }
    }
}
