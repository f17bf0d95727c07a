//! The structural operations on polymorphic variants and on packages.
//!
//! A package has a virtual method for each operation, which passes it on to the value inside.

use ilx::expr::Expr;
use ilx::{CompareOp, Dispatch, Type, TypeId};

use super::Operation;
use crate::translate::Translator;
use crate::translate::number::INT;
use crate::translate::types::{Form, Layout};

impl Translator<'_> {
    /// The type of `value`, if it is a package.
    pub(super) fn package_type(&self, value: Expr) -> Option<Type> {
        self.b
            .type_of(value)
            .filter(|&ty| self.layout(ty).is_some_and(|(own, _)| own.form == Form::Package))
    }

    /// The case of an operation for the package `id`. This also gives the package its method.
    pub(super) fn forward(
        &mut self,
        operation: Operation,
        id: TypeId,
        layout: &Layout,
        operands: &[Expr],
    ) -> Expr {
        let b = self.b;
        let package = self.existentials.packages[&id].clone();
        let (name, params, result) = self.heading(operation, b.named(id, &layout.generics));
        let receiver = usize::from(matches!(operation, Operation::Hash | Operation::HashBelow));
        let declare = |class, generics: &[Type], dispatch| {
            let mut vars: Vec<_> = params.iter().map(|&(name, ty)| b.var(name, ty)).collect();
            vars.remove(receiver);
            let this = b.var("this", b.named(class, generics));
            let method = b.declare_method(class, dispatch, name, &[], this, &vars, result);
            let mut operands: Vec<_> = vars.iter().map(|var| var.get()).collect();
            operands.insert(receiver, this.get());
            (method, operands)
        };
        declare(id, &layout.generics, Dispatch::Abstract);
        let (method, outer) = declare(package.subclass, &package.generics, Dispatch::Override);
        let mut inner = outer.clone();
        inner[receiver] = b.field(outer[receiver], 0);
        let body = if matches!(operation, Operation::Equal | Operation::Order | Operation::Same) {
            let class = b.named(package.subclass, &package.generics);
            inner[1] = b.field(b.unbox(class, outer[1]), 0);
            let alike = self.at_type(operation, package.value, &inner);
            b.if_(
                b.is_instance(class, outer[1]),
                alike,
                self.across_types(operation, params[0].1, &outer),
            )
        } else {
            self.at_type(operation, package.value, &inner)
        };
        b.define(method, body);
        let mut args = operands.to_vec();
        let package = args.remove(receiver);
        self.unless_same(operation, operands, b.call_method(package, name, &[], &args))
    }

    /// Compares two packages of type `ty` that hide different types. Only existentials make such a pair.
    fn across_types(&mut self, operation: Operation, ty: Type, operands: &[Expr]) -> Expr {
        let b = self.b;
        if operation == Operation::Same {
            return b.lit(false);
        }
        if !self.program.support.contains_key("order_shapes") {
            return b.trap();
        }
        let [x, y] =
            [0, 1].map(|at| self.at_type(Operation::Shape, ty, &[b.typed(ty, operands[at])]));
        let unordered = operands.get(2).copied().unwrap_or_else(|| self.int(1));
        let order = self.call_support("order_shapes", &[], &[x, y, unordered]);
        if operation == Operation::Order {
            order
        } else {
            b.compare(CompareOp::Eq, order, self.int(0))
        }
    }

    /// OCaml holds a constant as its hash, and any other as a block of its hash and its argument.
    pub(super) fn on_variants(
        &mut self,
        operation: Operation,
        layout: &Layout,
        operands: &[Expr],
    ) -> Expr {
        let b = self.b;
        let argument_type = layout.cases[0][1];
        let parts = |value| [b.field(value, 0), b.field(value, 1)];
        match operation {
            Operation::Hash | Operation::HashBelow => {
                let [hash, argument] = parts(operands[1]);
                let constant =
                    self.at_type(operation, INT, &[&[operands[0], hash], &operands[2..]].concat());
                b.if_(
                    b.is_null(argument),
                    constant,
                    self.hash_block(operation, 0, &[hash, argument], operands),
                )
            }
            Operation::Shape => {
                let [hash, argument] = parts(operands[0]);
                let constant = self.at_type(operation, INT, &[hash]);
                b.if_(b.is_null(argument), constant, self.shape_block(0, &[hash, argument]))
            }
            Operation::HasIdentity => {
                b.or(b.is_null(b.field(operands[0], 1)), b.lit(self.identity.compared.variants))
            }
            Operation::Same => b.compare(CompareOp::Eq, operands[0], operands[1]),
            _ => {
                let [[x_hash, x], [y_hash, y]] = [operands[0], operands[1]].map(parts);
                let extra = &operands[2..];
                let constants = self.compare_fields(
                    operation,
                    &[(b.is_null(y), b.is_null(x)), (x_hash, y_hash)],
                    extra,
                );
                let blocks = self.compare_fields(
                    operation,
                    &[(x_hash, y_hash), (b.typed(argument_type, x), y)],
                    extra,
                );
                b.if_(b.or(b.is_null(x), b.is_null(y)), constants, blocks)
            }
        }
    }
}
