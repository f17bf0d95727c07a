//! The expressions that can be an argument without parentheses.

use super::expr::{apply, variable};
use super::lexer::Token::*;
use super::parser::{Nesting, Parser};
use super::{Constant, Expr, ExprKind, Module, ModuleKind, Name, Path, Result, Span};

/// `expr`, constrained if there is a type.
pub fn constrain(expr: Expr, ty: Option<super::Type>) -> Expr {
    match ty {
        Some(ty) => Expr { span: expr.span, kind: ExprKind::Constraint(expr.into(), ty.into()) },
        None => expr,
    }
}

/// `: ty :> supertype`, either half of which may be missing.
pub struct Annotation {
    pub ty: Option<super::Type>,
    pub supertype: Option<super::Type>,
}

impl Annotation {
    pub fn around(self, expr: Expr) -> Expr {
        let expr = constrain(expr, self.ty);
        match self.supertype {
            Some(ty) => Expr { span: expr.span, kind: ExprKind::Coerce(expr.into(), ty.into()) },
            None => expr,
        }
    }
}

fn library_function(module: &str, name: &str, span: Span) -> Path {
    Path {
        root: None,
        modules: vec![Name { text: module.into(), span }],
        name: Name { text: name.into(), span },
    }
}

impl Parser<'_> {
    pub fn at_simple_expr(&self) -> bool {
        matches!(self.peek(), Lower | Upper | Int | Float | Char | Text | QuotedText | True | False)
            || matches!(
                self.peek(),
                LeftParen | LeftBracket | LeftArray | LeftBrace | Begin | Prefix | Backquote
            )
    }

    pub fn simple_expr(&mut self) -> Result<Expr> {
        self.selections(false)
    }

    /// A simple expression, or `e.field <- v` and its like.
    pub fn simple_expr_or_assignment(&mut self) -> Result<Expr> {
        self.selections(true)
    }

    pub fn maybe_constrained(&mut self, expr: Expr) -> Result<Expr> {
        Ok(self.annotation()?.around(expr))
    }

    pub fn annotation(&mut self) -> Result<Annotation> {
        Ok(Annotation {
            ty: self.after(Colon, Self::ty)?,
            supertype: self.after(Coercion, Self::ty)?,
        })
    }

    fn selections(&mut self, assignable: bool) -> Result<Expr> {
        let start = self.span();
        let mut expr = self.atom()?;
        if !matches!(self.peek(), Dot | HashOperator | IndexOperator) {
            return Ok(expr);
        }
        self.nested(Nesting::Expression, |p| {
            loop {
                let kind = match p.peek() {
                    Dot => p.selection(expr, assignable)?,
                    IndexOperator => p.indexing(Vec::new(), expr, assignable)?,
                    HashOperator => apply(p.take_name(), [expr, p.atom()?]),
                    _ => return Ok(expr),
                };
                expr = Expr { kind, span: p.since(start) };
                p.deepen(Nesting::Expression)?;
            }
        })
    }

    /// `.field`, `.(index)` or `.[index]` after `target`.
    fn selection(&mut self, target: Expr, assignable: bool) -> Result<ExprKind> {
        let dot = self.span();
        self.advance();
        let assigned =
            |p: &mut Self| if assignable { p.after(LeftArrow, Self::expr) } else { Ok(None) };
        let (close, expected, getter, setter) = match self.peek() {
            LeftParen => (RightParen, "`)`", "Array", "Array"),
            LeftBracket => (RightBracket, "`]`", "String", "Bytes"),
            LeftBrace => return Err(self.unsupported("Bigarray")),
            Upper if self.qualifies_index_operator() => {
                let Path { mut modules, name, .. } = self.capitalised_path();
                modules.push(name);
                return self.indexing(modules, target, assignable);
            }
            _ => {
                let field = self.path(Lower, "a field")?;
                return Ok(match assigned(self)? {
                    Some(value) => ExprKind::SetField(target.into(), field, value.into()),
                    None => ExprKind::Field(target.into(), field),
                });
            }
        };
        self.advance();
        let index = self.sequence()?;
        self.expect(close, expected)?;
        let span = self.since(dot);
        Ok(match assigned(self)? {
            Some(value) => apply(library_function(setter, "set", span), [target, index, value]),
            None => apply(library_function(getter, "get", span), [target, index]),
        })
    }

    /// Whether `A.B.%` is next.
    fn qualifies_index_operator(&self) -> bool {
        let last = (0..)
            .step_by(2)
            .find(|&at| self.peek_ahead(at + 1) != Dot || self.peek_ahead(at + 2) != Upper);
        last.is_some_and(|at| self.peek_ahead(at + 1) == IndexOperator)
    }

    /// `.%(index)` and its like after `target`, as an application of `.%()` in `modules`. Several
    /// indices are an array.
    fn indexing(&mut self, modules: Vec<Name>, target: Expr, assignable: bool) -> Result<ExprKind> {
        let operator = self.take_name();
        let Some((close, [left, right])) = super::parser::index_brackets(self.peek()) else {
            return Err(self.unexpected("`(`, `[` or `{`"));
        };
        self.advance();
        let mut indices = self.separated(Semicolon, Self::expr)?;
        self.expect(close, &format!("`{right}`"))?;
        let span = self.since(operator.span);
        let (several, index) = match indices.len() {
            1 => ("", indices.remove(0)),
            _ => (";..", Expr { kind: ExprKind::Array(indices), span }),
        };
        let value = if assignable { self.after(LeftArrow, Self::expr)? } else { None };
        let arrow = if value.is_some() { "<-" } else { "" };
        let text = format!("{}{left}{several}{right}{arrow}", operator.text).into();
        Ok(apply(
            Path { modules, ..Name { text, span }.into() },
            [target, index].into_iter().chain(value),
        ))
    }

    fn atom(&mut self) -> Result<Expr> {
        let start = self.span();
        let kind = match self.peek() {
            Lower => ExprKind::Variable(self.take_name().into()),
            Upper => self.qualified()?,
            Backquote => ExprKind::Tag(self.tag()?, None),
            Prefix => apply(self.take_name(), [self.nested(Nesting::Expression, Self::atom)?]),
            LeftParen if self.at_operator_name() => ExprKind::Variable(self.value_name()?.into()),
            LeftParen | Begin => return self.parenthesised(),
            LeftBracket => {
                self.advance();
                ExprKind::List { items: self.elements(RightBracket, Self::expr)?, tail: None }
            }
            LeftArray => {
                self.advance();
                ExprKind::Array(self.elements(RightArray, Self::expr)?)
            }
            LeftBrace => self.nested(Nesting::Expression, Self::record)?,
            _ => {
                ExprKind::Constant(self.literal()?.ok_or_else(|| self.unexpected("an expression"))?)
            }
        };
        Ok(Expr { kind, span: self.since(start) })
    }

    /// A constructor, a value of a module, or `M.(e)` and its like.
    fn qualified(&mut self) -> Result<ExprKind> {
        let path = self.capitalised_path();
        if !self.eat(Dot) {
            return Ok(ExprKind::Construct(path, None));
        }
        if matches!(self.peek(), LeftParen | LeftBracket | LeftArray | LeftBrace)
            && !self.at_operator_name()
        {
            let module = Module { span: path.span(), kind: ModuleKind::Path(path) };
            // These brackets are not the expression's own, so they stay out of its span.
            if self.peek() == LeftParen && !matches!(self.peek_ahead(1), RightParen | Module | Cons)
            {
                self.advance();
                let body = self.sequence()?;
                self.expect(RightParen, "`)`")?;
                return Ok(ExprKind::LetOpen(module.into(), body.into()));
            }
            return Ok(ExprKind::LetOpen(module.into(), self.atom()?.into()));
        }
        let Path { mut modules, name, .. } = path;
        modules.push(name);
        Ok(ExprKind::Variable(Path { root: None, modules, name: self.value_name()? }))
    }

    /// `( .. )` or `begin .. end`
    fn parenthesised(&mut self) -> Result<Expr> {
        let start = self.span();
        let (close, expected) =
            if self.peek() == Begin { (End, "`end`") } else { (RightParen, "`)`") };
        self.advance();
        let mut expr = match self.peek() {
            Module => self.packed_module()?,
            Cons => {
                let (item, tail) = self.prefix_cons(|p| p.operators(super::expr::TUPLE_PART))?;
                let kind = ExprKind::List { items: vec![item], tail: Some(tail.into()) };
                return Ok(Expr { kind, span: self.since(start) });
            }
            next if next == close => Expr { kind: ExprKind::Constant(Constant::Unit), span: start },
            _ => self.sequence()?,
        };
        expr = self.maybe_constrained(expr)?;
        self.expect(close, expected)?;
        // As in OCaml, whose `Match_failure` shows the column of the bracket, and whose
        // `Assert_failure` does not.
        if !matches!(expr.kind, ExprKind::Assert(_)) {
            expr.span = self.since(start);
        }
        Ok(expr)
    }

    fn record(&mut self) -> Result<ExprKind> {
        self.advance();
        let mut ahead = 0;
        while self.peek_ahead(ahead) == Upper && self.peek_ahead(ahead + 1) == Dot {
            ahead += 2;
        }
        let mut base = None;
        if !matches!(self.peek_ahead(ahead + 1), Equal | Semicolon | Colon | Coercion | RightBrace)
        {
            base = Some(Box::new(self.simple_expr()?));
            self.expect(With, "`=` or `with`")?;
        }
        if self.peek() == RightBrace {
            return Err(self.unexpected("a field"));
        }
        let fields = self.elements(RightBrace, |p| {
            let field = p.path(Lower, "a field")?;
            let annotation = p.annotation()?;
            let value = p.after(Equal, Self::expr)?.unwrap_or_else(|| variable(field.name.clone()));
            Ok((field, annotation.around(value)))
        })?;
        Ok(ExprKind::Record { base, fields })
    }
}
