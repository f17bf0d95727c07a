//! `let` in all its forms, and the parameters of functions.

use super::attribute::Attachment;
use super::attribute::Attribute::TailModCons;
use super::expr::{apply, variable};
use super::lexer::Token::*;
use super::module::unpack;
use super::parser::{Nesting, Parser};
use super::pattern::variable_pattern;
use super::simple_expr::{Annotation, constrain};
use super::{
    Binding, Bindings, Expr, ExprKind, Label, Parameter, Pattern, PatternKind, Result, Span,
};

impl Parser<'_> {
    /// What follows `let` in an expression.
    pub fn let_expr(&mut self) -> Result<ExprKind> {
        Ok(if self.eat(Open) {
            self.eat_text("!");
            ExprKind::LetOpen(self.module()?.into(), self.let_body()?)
        } else if self.eat(Module) {
            let (name, module) = self.module_binding()?;
            ExprKind::LetModule(name, module.into(), self.let_body()?)
        } else if self.eat(Exception) {
            ExprKind::LetException(self.constructor_declaration()?.into(), self.let_body()?)
        } else {
            let (bindings, unpacked) = self.unpacking(Self::bindings)?;
            ExprKind::Let(bindings, unpack(&unpacked, *self.let_body()?).into())
        })
    }

    pub fn let_body(&mut self) -> Result<Box<Expr>> {
        self.expect(In, "`in`")?;
        self.sequence().map(Box::new)
    }

    pub fn bindings(&mut self) -> Result<Bindings> {
        let first_is_marked = self.eat_attribute(Attachment::Inner, TailModCons);
        let recursive = self.eat(Rec);
        let mut bindings = self.separated(And, |p| {
            let is_marked = p.eat_attribute(Attachment::Inner, TailModCons);
            let mut binding = p.binding()?;
            binding.tail_mod_cons |=
                is_marked | p.eat_attribute(Attachment::Declaration, TailModCons);
            Ok(binding)
        })?;
        bindings[0].tail_mod_cons |= first_is_marked;
        Ok(Bindings { recursive, bindings })
    }

    fn binding(&mut self) -> Result<Binding> {
        let named = self.peek() == Lower || self.at_operator_name();
        let pattern = self.pattern()?;
        if named && matches!(pattern.kind, PatternKind::Variable(_)) && self.at_parameter() {
            let value = self.function(self.span(), |p| {
                let result = p.annotation()?;
                p.expect(Equal, "`=`")?;
                Ok(result.around(p.sequence()?))
            })?;
            return Ok(Binding { pattern, annotation: None, value, tail_mod_cons: false });
        }
        let annotation = self.after(Colon, Self::scheme)?;
        if let supertype @ Some(_) = self.after(Coercion, Self::ty)? {
            self.expect(Equal, "`=`")?;
            let ty = annotation.map(|scheme| scheme.body);
            let value = Annotation { ty, supertype }.around(self.sequence()?);
            return Ok(Binding { pattern, annotation: None, value, tail_mod_cons: false });
        }
        self.expect(Equal, "`=`")?;
        let tail_mod_cons =
            matches!(self.peek(), Fun | Function) && self.eat_attribute_ahead(TailModCons);
        Ok(Binding { pattern, annotation, value: self.sequence()?, tail_mod_cons })
    }

    /// `let* p = a and* q = b in body`, as applications of the operators.
    pub fn binding_operators(&mut self) -> Result<Expr> {
        let operator = self.take_name();
        let start = operator.span;
        let outer = std::mem::take(&mut self.unpacked);
        let (mut pattern, mut value) = self.operator_binding()?;
        let (pattern, value) = self.nested(Nesting::Other, |p| {
            while p.peek() == AndOperator {
                p.deepen(Nesting::Other)?;
                let combine = p.take_name();
                let (next_pattern, next_value) = p.operator_binding()?;
                let span = p.since(start);
                pattern = Pattern { kind: PatternKind::Tuple(vec![pattern, next_pattern]), span };
                let parts = Box::new([variable(combine), value, next_value]);
                value = Expr { kind: ExprKind::Combine(parts), span };
            }
            Ok((pattern, value))
        })?;
        let unpacked = std::mem::replace(&mut self.unpacked, outer);
        let body = Box::new(unpack(&unpacked, *self.let_body()?));
        let span = body.span;
        let parameter = Parameter { label: Label::None, pattern, default: None, span };
        let function = Expr { kind: ExprKind::Function(vec![parameter], body), span };
        Ok(Expr { kind: apply(operator, [value, function]), span: self.since(start) })
    }

    fn operator_binding(&mut self) -> Result<(Pattern, Expr)> {
        if self.peek() == Lower && matches!(self.peek_ahead(1), In | AndOperator) {
            let name = self.take_name();
            return Ok((variable_pattern(name.clone()), variable(name)));
        }
        let Binding { pattern, annotation, value, .. } = self.binding()?;
        Ok((super::pattern::constrain(pattern, annotation.map(|scheme| scheme.body)), value))
    }

    pub fn fun(&mut self) -> Result<Expr> {
        let start = self.span();
        self.advance();
        if !self.at_parameter() {
            return Err(self.unexpected("a parameter"));
        }
        self.function(start, |p| {
            let result = p.after(Colon, Self::applied_type)?;
            p.expect(Arrow, "`->`")?;
            Ok(constrain(p.sequence()?, result))
        })
    }

    fn at_parameter(&self) -> bool {
        self.at_simple_pattern()
            || matches!(self.peek(), NamedLabel | OptionalLabel | Tilde | Question)
    }

    fn at_new_type(&self) -> bool {
        self.peek() == LeftParen && self.peek_ahead(1) == Type
    }

    /// Any parameters, and then what `body` parses.
    fn function(&mut self, start: Span, body: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.at_new_type() {
            self.advance();
            self.advance();
            return self.new_types(start, body);
        }
        let mut parameters = Vec::new();
        let mut unpacked = Vec::new();
        while self.at_parameter() && !self.at_new_type() && unpacked.is_empty() {
            let parameter;
            (parameter, unpacked) = self.unpacking(Self::parameter)?;
            parameters.push(parameter);
        }
        if parameters.is_empty() {
            return body(self);
        }
        let rest = self.nested(Nesting::Expression, |p| p.function(start, body))?;
        let kind = ExprKind::Function(parameters, unpack(&unpacked, rest).into());
        Ok(Expr { kind, span: self.since(start) })
    }

    /// What follows `(type`.
    fn new_types(&mut self, start: Span, body: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let name = self.name(Lower, "a type name")?;
        let rest = self.nested(Nesting::Expression, |p| {
            if p.eat(RightParen) { p.function(start, body) } else { p.new_types(start, body) }
        })?;
        Ok(Expr { kind: ExprKind::NewType(name, rest.into()), span: self.since(start) })
    }

    fn parameter(&mut self) -> Result<Parameter> {
        let start = self.span();
        let optional = matches!(self.peek(), OptionalLabel | Question);
        let label = if optional { Label::Optional } else { Label::Named };
        let (label, pattern) = match self.peek() {
            OptionalLabel
                if self.peek_ahead(1) == LeftParen && self.peek_ahead(2) != RightParen =>
            {
                let label = label(self.take_label());
                self.advance();
                let pattern = self.pattern()?;
                return self.parenthesised_parameter(start, label, pattern);
            }
            NamedLabel | OptionalLabel => (label(self.take_label()), self.simple_pattern()?),
            Tilde | Question => {
                self.advance();
                let parenthesised = self.eat(LeftParen);
                let name = self.name(Lower, "a label")?;
                let label = label(name.text.clone());
                let pattern = variable_pattern(name);
                if parenthesised {
                    return self.parenthesised_parameter(start, label, pattern);
                }
                (label, pattern)
            }
            _ => (Label::None, self.simple_pattern()?),
        };
        Ok(Parameter { label, pattern, default: None, span: self.since(start) })
    }

    /// The `: t = default)` that ends a labelled parameter in parentheses.
    fn parenthesised_parameter(
        &mut self,
        start: Span,
        label: Label,
        pattern: Pattern,
    ) -> Result<Parameter> {
        let pattern = super::pattern::constrain(pattern, self.after(Colon, Self::ty)?);
        let default = match label {
            Label::Optional(_) => self.after(Equal, Self::sequence)?,
            _ => None,
        };
        self.expect(RightParen, "`)`")?;
        Ok(Parameter { label, pattern, default, span: self.since(start) })
    }
}
