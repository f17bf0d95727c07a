//! The library's `external`s: inline operations, whose names start with `%`, and host imports.
//!
//! An operation is typed by its declaration, so `%add` serves integers and floats alike. A trap
//! cannot be caught, so where OCaml raises, a test that throws comes first.

use ilx::expr::{Builder, Expr};
use ilx::{BinaryOp, Scalar, Type, TypeKind, UnaryOp};

use super::Translator;
use super::exception::Description;
use super::number::{INT, plain_type};
use super::pattern::is_atom;
use crate::source::Place;
use crate::typed::{self, ExprKind, Primitive, Tag};

/// Whether it neither has an effect nor depends on one.
pub fn is_pure(primitive: &Primitive) -> bool {
    let name = &*primitive.name;
    matches!(name, "%add" | "%sub" | "%mul" | "%neg" | "%and" | "%or" | "%xor" | "%not")
        || matches!(name, "%shl" | "%shr" | "%lsr" | "%conv" | "%length" | "%fst" | "%snd")
        || name == "%rotl"
}

/// Whether its code uses an operand twice, or not at all.
fn needs_variables(name: &str, result: Type) -> bool {
    match name {
        "%div" | "%rem" => result != Type::F64,
        "%get" | "%set" | "%incr" | "%decr" | "%compare" | "%order" => true,
        "%handler" | "%handle" | "%relay" => true,
        _ => !name.starts_with('%'),
    }
}

/// The case of a union that `kind` builds, if it has no fields.
pub fn constant_constructor(kind: &ExprKind) -> Option<u32> {
    match kind {
        ExprKind::List(items, None) if items.is_empty() => Some(0),
        ExprKind::Construct(Tag::Variant { index, count: 2.. }, args) if args.is_empty() => {
            Some(*index)
        }
        _ => None,
    }
}

impl<'p> Translator<'p> {
    /// The types of the parameters and the result of a primitive, where `source` names it.
    fn signature(
        &mut self,
        primitive: &Primitive,
        source: &typed::Expr,
    ) -> Option<(Vec<Type>, Type)> {
        let mut params = Vec::new();
        let mut result = self.ty(source.ty);
        for _ in 0..primitive.arity {
            let TypeKind::Func(param, rest) = self.b.kind(result) else { return None };
            params.push(param);
            result = rest;
        }
        Some((params, result))
    }

    /// A primitive that is not applied to all its operands.
    pub(super) fn primitive_value(&mut self, primitive: &Primitive, source: &typed::Expr) -> Expr {
        let Some((params, result)) = self.signature(primitive, source) else {
            return self.b.trap();
        };
        if &*primitive.name == "%null" {
            return self.b.zero(result);
        }
        let vars: Vec<_> = params.iter().map(|&ty| self.b.var("operand", ty)).collect();
        let operands: Vec<_> = vars.iter().map(|var| var.get()).collect();
        self.locate(source.place);
        self.b.lambda(&vars, result, self.primitive(&primitive.name, &operands, &params, result))
    }

    pub(super) fn primitive_call(
        &mut self,
        primitive: &Primitive,
        source: &typed::Expr,
        args: &'p [typed::Expr],
        place: Place,
    ) -> Expr {
        let b = self.b;
        let name = &*primitive.name;
        match name {
            "%andalso" => return b.and(self.expr(&args[0]), self.expr(&args[1])),
            "%orelse" => return b.or(self.expr(&args[0]), self.expr(&args[1])),
            "%raise" if let Some(thrown) = self.caught_as(&args[0]) => {
                self.locate(place);
                return self.reraise(thrown);
            }
            "%equal" | "%notequal" | "%same" | "%notsame" => {
                let tested =
                    |at: usize| Some((&args[at], constant_constructor(&args[1 - at].kind)?));
                if let Some((value, case)) = tested(0).or_else(|| tested(1)) {
                    let test = b.is_case(self.typed_expr(value), case);
                    return if name.starts_with("%not") {
                        b.unary(UnaryOp::Not, test)
                    } else {
                        test
                    };
                }
            }
            _ => {}
        }
        let Some((params, result)) = self.signature(primitive, source) else { return b.trap() };
        let build = |t: &mut Self, operands: &[Expr]| {
            if !is_pure(primitive) {
                t.locate(place);
            }
            t.primitive(name, operands, &params, result)
        };
        if needs_variables(name, result) {
            self.saving(args, |arg| !is_atom(arg), build)
        } else {
            self.operands(args, build)
        }
    }

    fn primitive(&mut self, name: &str, operands: &[Expr], params: &[Type], result: Type) -> Expr {
        let b = self.b;
        let Some(operation) = name.strip_prefix('%') else {
            return self.import(name, operands, params, result);
        };
        if let Some(feature) = operation.strip_prefix("refuse ") {
            return self.refuse(self.place.unsupported(feature));
        }
        let step = |op, cell| b.set_field(cell, 0, b.binary(op, b.field(cell, 0), self.int(1)));
        match (operation, operands) {
            ("opaque", &[value]) => b.opaque(value),
            ("identity" | "backtraces", &[value]) => value,
            ("cast", &[value]) => self.cast(value, params[0], result),
            ("ignore", &[value]) => b.seq(&[value, b.unit()]),
            ("andalso", &[x, y]) => b.and(x, y),
            ("orelse", &[x, y]) => b.or(x, y),
            ("apply", &[function, argument]) | ("revapply", &[argument, function]) => {
                b.apply(function, &[argument])
            }
            ("raise", &[exception]) => b.throw(exception),
            ("exn_name", &[exception]) => self.describe(Description::Name, exception, result),
            ("exn_report", &[exception]) => self.describe(Description::Report, exception, result),
            ("keep_alive", &[value]) => b.keep_alive(value),
            ("exn_fields", &[exception]) => self.describe(Description::Fields, exception, result),
            ("exn_number", &[exception]) => {
                let number = self.exception_number(exception);
                self.represent(self.plain(number), INT)
            }
            ("single_bits", &[x]) => b.bitcast(Scalar::I32, b.convert(Scalar::F32, x)),
            ("single_of_bits", &[n]) => b.convert(Scalar::F64, b.bitcast(Scalar::F32, n)),
            ("fst" | "deref", &[value]) => b.field(value, 0),
            ("snd", &[value]) => b.field(value, 1),
            ("ref", _) => b.construct(result, operands),
            ("assign", &[cell, value]) => b.set_field(cell, 0, value),
            ("incr", &[cell]) => step(BinaryOp::Add, cell),
            ("decr", &[cell]) => step(BinaryOp::Sub, cell),
            ("zero", &[unit]) => b.seq(&[unit, b.zero(result)]),
            ("isnull", &[value]) => b.is_null(value),
            ("collect", &[unit]) => b.seq(&[unit, b.collect()]),
            ("new_weak", &[key, value]) => b.new_weak(result, key, value),
            ("weak_key" | "weak_value", &[weak]) => {
                let cleared = b.target("cleared", &[]);
                let load =
                    if operation == "weak_key" { Builder::weak_key } else { Builder::weak_value };
                let some = b.variant(result, 1, &[load(b, weak, b.jump(cleared, &[]))]);
                b.block(cleared, b.variant(result, 0, &[]), some)
            }
            _ => (self.structural(operation, operands, params))
                .or_else(|| self.sequence_operation(operation, operands, params, result))
                .or_else(|| self.obj_operation(operation, operands, params, result))
                .or_else(|| self.effect_operation(operation, operands, result))
                .or_else(|| self.arithmetic(operation, operands, result))
                .unwrap_or_else(|| {
                    self.refuse(self.place.error(format!("unknown primitive {name}")))
                }),
        }
    }

    /// Calls the host with plain values, leaving out the operands of type `unit`. No OCaml function
    /// has a name like that of the import.
    pub(super) fn import(
        &mut self,
        name: &str,
        operands: &[Expr],
        params: &[Type],
        result: Type,
    ) -> Expr {
        let passed = operands.iter().zip(params).filter(|&(_, &ty)| ty != Type::UNIT);
        let (operands, params): (Vec<Expr>, Vec<Type>) =
            passed.map(|(&operand, &ty)| (self.plain(operand), plain_type(ty))).unzip();
        let b = self.b;
        let import = *self
            .imports
            .entry(name.into())
            .or_insert_with(|| b.import(format!("ocaml.{name}"), &params, plain_type(result)));
        self.represent(b.call(import, &[], &operands), result)
    }
}
