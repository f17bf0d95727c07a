//! Builds typed expressions that have no text of their own.

use super::Checker;
use super::unifier::Subject;
use crate::source::Result;
use crate::syntax::{Constant, Label, Span};
use crate::typed::{Case, Definition, Expr, ExprKind, VarId};
use crate::types::{Builtin, Ty};

pub fn type_of(constant: &Constant) -> Builtin {
    match constant {
        Constant::Unit => Builtin::Unit,
        Constant::Bool(_) => Builtin::Bool,
        Constant::Int(_) => Builtin::Int,
        Constant::Int32(_) => Builtin::Int32,
        Constant::Int64(_) => Builtin::Int64,
        Constant::Nativeint(_) => Builtin::Nativeint,
        Constant::Float(_) => Builtin::Float,
        Constant::Char(_) => Builtin::Char,
        Constant::String(_) => Builtin::String,
    }
}

impl Checker<'_> {
    pub(super) fn expr(&self, kind: ExprKind, ty: Ty, span: Span) -> Expr {
        Expr { kind, ty, place: self.place(span) }
    }

    pub(super) fn constant(&mut self, constant: Constant, span: Span) -> Expr {
        let ty = self.builtin(type_of(&constant));
        let kind = match constant {
            Constant::Nativeint(n) => {
                ExprKind::Product(vec![self.constant(Constant::Int64(n), span)])
            }
            _ => ExprKind::Constant(constant),
        };
        self.expr(kind, ty, span)
    }

    /// A variable whose type its uses will settle.
    pub(super) fn unknown_variable(&mut self, name: &str) -> VarId {
        let ty = self.unifier().unknown();
        self.variable(name, ty)
    }

    /// A record of `stdlib/builtin.ml`, at the type that its fields give it.
    pub(super) fn builtin_record(
        &mut self,
        builtin: Builtin,
        fields: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let ty = self.unifier().unknown();
        let type_args =
            self.unifier().expect_named(Subject::Expression, span, builtin.decl(), ty)?;
        for (field, index) in fields.iter().zip(0..) {
            let declared = self.field_at(builtin.decl(), index, &type_args);
            self.unifier().unify(Subject::Expression, span, field.ty, declared)?;
        }
        Ok(self.expr(ExprKind::Product(fields), ty, span))
    }

    /// A use of a monomorphic variable.
    pub(super) fn use_variable(&self, var: VarId, span: Span) -> Expr {
        self.program.use_variable(var, self.place(span))
    }

    /// `body` in the scope of `definitions`. A pattern that refines types becomes a match.
    pub(super) fn with_definitions(
        &self,
        mut definitions: Vec<Definition>,
        mut body: Expr,
    ) -> Expr {
        let refines =
            |own: &Definition| matches!(own, Definition::Pattern(pattern, ..) if pattern.refines());
        while let Some(at) = definitions.iter().rposition(refines) {
            let ty = body.ty;
            let rest = self.with_definitions(definitions.split_off(at + 1), body);
            let Some(Definition::Pattern(pattern, value, place)) = definitions.pop() else {
                unreachable!("it was just found")
            };
            let cases = vec![Case { pattern, guard: None, body: rest }];
            let kind = ExprKind::Match { scrutinee: Box::new(value), cases, handlers: Vec::new() };
            body = Expr { kind, ty, place };
        }
        if definitions.is_empty() {
            return body;
        }
        Expr { ty: body.ty, place: body.place, kind: ExprKind::Let(definitions, Box::new(body)) }
    }

    /// Binds `value` to a new variable, and gives a use of that.
    pub(super) fn save(&mut self, value: Expr, definitions: &mut Vec<Definition>) -> Expr {
        let var = self.variable("saved", value.ty);
        let span = value.place.span;
        definitions.push(Definition::Value(var, value));
        self.use_variable(var, span)
    }

    /// Applies a function without labels to values that are already checked.
    pub(super) fn call(&mut self, function: Expr, args: Vec<Expr>) -> Result<Expr> {
        let mut ty = function.ty;
        let span = function.place.span;
        for arg in &args {
            let param;
            (param, ty) = self.unifier().expect_arrow(&Label::None, span, ty)?;
            self.unifier().unify(Subject::Expression, arg.place.span, arg.ty, param)?;
        }
        Ok(self.apply(function, args, ty, span))
    }

    pub(super) fn call_library(
        &mut self,
        module: &str,
        name: &str,
        args: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let function = self.use_library(module, name, span)?;
        self.call(function, args)
    }

    pub(super) fn string(&mut self, text: &[u8], span: Span) -> Expr {
        self.constant(Constant::String(text.into()), span)
    }

    pub(super) fn steps(&mut self, mut steps: Vec<Expr>, span: Span) -> Expr {
        let nothing = self.constant(Constant::Unit, span);
        let unit = nothing.ty;
        steps.push(nothing);
        self.expr(ExprKind::Sequence(steps), unit, span)
    }

    pub(super) fn lambda(&mut self, params: Vec<VarId>, body: Expr) -> Expr {
        let ty = params.iter().rev().fold(body.ty, |ty, &param| {
            self.program.types.arrow(self.program.variables[param].scheme.body, ty)
        });
        Expr { ty, place: body.place, kind: ExprKind::Function(params, Box::new(body)) }
    }
}
