//! Patterns.

use super::lexer::Token::*;
use super::parser::{Nesting, Parser};
use super::{Constant, Name, Pattern, PatternKind, Result, SyntaxError, literal};

/// The infix forms, from the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Alias,
    Or,
    Tuple,
    List,
    Operand,
}

pub fn variable_pattern(name: Name) -> Pattern {
    Pattern { span: name.span, kind: PatternKind::Variable(name) }
}

/// `pattern`, constrained if there is a type.
pub fn constrain(pattern: Pattern, ty: Option<super::Type>) -> Pattern {
    let Some(ty) = ty else { return pattern };
    Pattern { span: pattern.span, kind: PatternKind::Constraint(pattern.into(), ty.into()) }
}

impl Parser<'_> {
    pub fn pattern(&mut self) -> Result<Pattern> {
        self.pattern_at(Level::Alias)
    }

    fn pattern_at(&mut self, loosest: Level) -> Result<Pattern> {
        self.nested(Nesting::Other, |p| {
            let start = p.span();
            let mut left = p.pattern_operand()?;
            loop {
                let kind = match p.peek() {
                    As if loosest <= Level::Alias => {
                        p.advance();
                        PatternKind::Alias(left.into(), p.value_name()?)
                    }
                    Bar if loosest <= Level::Or => {
                        PatternKind::Or(p.continued(left, Bar, |p| p.pattern_at(Level::Tuple))?)
                    }
                    Comma if loosest <= Level::Tuple => {
                        PatternKind::Tuple(p.continued(left, Comma, |p| p.pattern_at(Level::List))?)
                    }
                    Cons if loosest <= Level::List => {
                        let mut items =
                            p.continued(left, Cons, |p| p.pattern_at(Level::Operand))?;
                        PatternKind::List { tail: items.pop().map(Box::new), items }
                    }
                    _ => return Ok(left),
                };
                left = Pattern { kind, span: p.since(start) };
                p.deepen(Nesting::Other)?;
            }
        })
    }

    fn pattern_operand(&mut self) -> Result<Pattern> {
        let start = self.span();
        let kind = if self.eat(Lazy) {
            PatternKind::Lazy(self.simple_pattern()?.into())
        } else if self.eat(Exception) {
            PatternKind::Exception(self.pattern_at(Level::Operand)?.into())
        } else if self.eat(Effect) {
            let effect = self.pattern_at(Level::Operand)?;
            self.expect(Comma, "`,` and a name for the continuation")?;
            let continuation = self.simple_pattern()?;
            if !matches!(continuation.kind, PatternKind::Any | PatternKind::Variable(_)) {
                return Err(SyntaxError::new(continuation.span, "expected a variable or `_`"));
            }
            PatternKind::Effect(effect.into(), continuation.into())
        } else {
            match self.simple_pattern()? {
                Pattern { kind: PatternKind::Construct(path, None), .. }
                    if self.peek() == LeftParen && self.peek_ahead(1) == Type =>
                {
                    PatternKind::Construct(path, Some(self.existentials()?.into()))
                }
                Pattern { kind: PatternKind::Tag(name, None), .. }
                    if self.at_simple_pattern() || self.peek() == Lazy =>
                {
                    PatternKind::Tag(name, Some(self.pattern_at(Level::Operand)?.into()))
                }
                Pattern { kind: PatternKind::Construct(path, None), .. }
                    if self.at_simple_pattern() || self.peek() == Lazy =>
                {
                    PatternKind::Construct(path, Some(self.pattern_at(Level::Operand)?.into()))
                }
                simple => return Ok(simple),
            }
        };
        Ok(Pattern { kind, span: self.since(start) })
    }

    /// `(type a b) p`
    fn existentials(&mut self) -> Result<Pattern> {
        let start = self.span();
        self.advance();
        self.advance();
        let mut names = Vec::new();
        while names.is_empty() || !self.eat(RightParen) {
            names.push(self.name(Lower, "a type name")?);
        }
        let kind = PatternKind::NewTypes(names, self.simple_pattern()?.into());
        Ok(Pattern { kind, span: self.since(start) })
    }

    pub fn at_simple_pattern(&self) -> bool {
        matches!(self.peek(), Lower | Upper | Underscore | True | False | Sign | Backquote | Hash)
            || matches!(self.peek(), Int | Float | Char | Text | QuotedText)
            || matches!(self.peek(), LeftParen | LeftBracket | LeftArray | LeftBrace)
    }

    pub fn simple_pattern(&mut self) -> Result<Pattern> {
        let start = self.span();
        let kind = if self.peek() == Lower || self.at_operator_name() {
            PatternKind::Variable(self.value_name()?)
        } else if self.peek() == Upper {
            let path = self.capitalised_path();
            match self.after(Dot, |p| p.nested(Nesting::Other, Self::simple_pattern))? {
                Some(pattern) => PatternKind::Open(path, pattern.into()),
                None => PatternKind::Construct(path, None),
            }
        } else if self.peek() == Backquote {
            PatternKind::Tag(self.tag()?, None)
        } else if self.eat(Hash) {
            PatternKind::Tags(self.type_path()?)
        } else if self.eat(Underscore) {
            PatternKind::Any
        } else if self.eat(LeftParen) {
            self.parenthesised_pattern()?
        } else if self.eat(LeftBracket) {
            PatternKind::List { items: self.elements(RightBracket, Self::pattern)?, tail: None }
        } else if self.eat(LeftArray) {
            PatternKind::Array(self.elements(RightArray, Self::pattern)?)
        } else if self.eat(LeftBrace) {
            self.record_pattern()?
        } else {
            self.constant_pattern()?
        };
        Ok(Pattern { kind, span: self.since(start) })
    }

    fn parenthesised_pattern(&mut self) -> Result<PatternKind> {
        let kind = match self.peek() {
            RightParen => PatternKind::Constant(Constant::Unit),
            Module => self.module_pattern()?.kind,
            Cons => {
                let (item, tail) = self.prefix_cons(|p| p.pattern_at(Level::List))?;
                return Ok(PatternKind::List { items: vec![item], tail: Some(tail.into()) });
            }
            _ => constrain(self.pattern()?, self.after(Colon, Self::ty)?).kind,
        };
        self.expect(RightParen, "`)`")?;
        Ok(kind)
    }

    fn record_pattern(&mut self) -> Result<PatternKind> {
        if matches!(self.peek(), RightBrace | Underscore) {
            return Err(self.unexpected("a field"));
        }
        let fields = self.elements(RightBrace, |p| {
            if p.eat(Underscore) {
                return Ok(None);
            }
            let field = p.path(Lower, "a field")?;
            let ty = p.after(Colon, Self::ty)?;
            let pattern = p.after(Equal, Self::pattern)?;
            let pattern = pattern.unwrap_or_else(|| variable_pattern(field.name.clone()));
            Ok(Some((field, constrain(pattern, ty))))
        })?;
        Ok(PatternKind::Record(fields.into_iter().flatten().collect()))
    }

    fn constant_pattern(&mut self) -> Result<PatternKind> {
        let start = self.span();
        let first = self.signed_literal()?;
        match (first, self.after(DotDot, Self::signed_literal)?) {
            (constant, None) => Ok(PatternKind::Constant(constant)),
            (Constant::Char(a), Some(Constant::Char(b))) => {
                Ok(PatternKind::Range(a.min(b), a.max(b)))
            }
            _ => Err(SyntaxError::new(self.since(start), "only characters can form a range")),
        }
    }

    fn signed_literal(&mut self) -> Result<Constant> {
        let sign = (self.peek() == Sign).then(|| self.take_name());
        let constant = self.literal()?.ok_or_else(|| self.unexpected("a pattern"))?;
        let Some(sign) = sign else { return Ok(constant) };
        literal::signed(&sign.text, &constant).ok_or_else(|| {
            SyntaxError::new(self.since(sign.span), "expected a number after this sign")
        })
    }
}
