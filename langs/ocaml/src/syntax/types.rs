//! Type expressions.

use super::lexer::Token::{self, *};
use super::parser::{Nesting, Parser};
use super::{Label, Name, Path, Result, RowBound, RowField, Scheme, Type, TypeKind};

impl Parser<'_> {
    pub fn ty(&mut self) -> Result<Type> {
        let start = self.span();
        let ty = self.function_type()?;
        Ok(match self.after(As, Self::type_variable)? {
            Some(name) => Type { kind: TypeKind::Alias(ty.into(), name), span: self.since(start) },
            None => ty,
        })
    }

    /// A type that may start with `'a 'b.` or `type a b.`
    pub fn scheme(&mut self) -> Result<Scheme> {
        let locally_abstract = self.eat(Token::Type);
        let mut variables = Vec::new();
        if locally_abstract {
            while variables.is_empty() || !self.eat(Dot) {
                variables.push(self.name(Lower, "a type name")?);
            }
        } else if self.peek() == Quote && matches!(self.peek_ahead(2), Quote | Dot) {
            while !self.eat(Dot) {
                variables.push(self.type_variable()?);
            }
        }
        Ok(Scheme { variables, locally_abstract, body: self.ty()? })
    }

    fn function_type(&mut self) -> Result<Type> {
        self.nested(Nesting::Other, |p| {
            let start = p.span();
            let label = p.type_label()?;
            let mut factors = p.separated(Star, Self::applied_type)?;
            let parameter = match factors.len() {
                1 => factors.remove(0),
                _ => Type { kind: TypeKind::Tuple(factors), span: p.since(start) },
            };
            if label == Label::None && p.peek() != Arrow {
                return Ok(parameter);
            }
            p.expect(Arrow, "`->`")?;
            let kind = TypeKind::Arrow(label, parameter.into(), p.function_type()?.into());
            Ok(Type { kind, span: p.since(start) })
        })
    }

    fn type_label(&mut self) -> Result<Label> {
        let label = match self.peek() {
            OptionalLabel => return Ok(Label::Optional(self.take_label())),
            Lower if self.peek_ahead(1) == Colon => Label::Named(self.take_name().text),
            Question => {
                self.advance();
                Label::Optional(self.name(Lower, "a label")?.text)
            }
            _ => return Ok(Label::None),
        };
        self.expect(Colon, "`:`")?;
        Ok(label)
    }

    /// A type without `*` or `->` outside parentheses, such as `(a, b) t list`.
    pub fn applied_type(&mut self) -> Result<Type> {
        self.nested(Nesting::Other, |p| {
            let start = p.span();
            let mut arguments = p.type_arguments()?;
            while arguments.len() != 1 || matches!(p.peek(), Lower | Upper) {
                p.deepen(Nesting::Other)?;
                let kind = TypeKind::Named(p.type_path()?, arguments);
                arguments = vec![Type { kind, span: p.since(start) }];
            }
            Ok(arguments.remove(0))
        })
    }

    /// What stands in front of the first type constructor, if one follows.
    fn type_arguments(&mut self) -> Result<Vec<Type>> {
        let start = self.span();
        let kind = match self.peek() {
            Quote => TypeKind::Variable(self.type_variable()?),
            Underscore => {
                self.advance();
                TypeKind::Any
            }
            LeftParen => {
                self.advance();
                let types = self.separated(Comma, Self::ty)?;
                self.expect(RightParen, "`)`")?;
                return Ok(types);
            }
            LeftBracket | AtLeast | AtMost => self.variant_type()?,
            Upper if self.at_opening() => {
                let module = self.capitalised_path();
                self.advance();
                let mut inner = self.nested(Nesting::Other, Self::type_arguments)?;
                if inner.len() != 1 {
                    return Err(self.unexpected("one type in these brackets"));
                }
                TypeKind::Open(module, inner.remove(0).into())
            }
            Module => {
                self.advance();
                return Ok(vec![self.package_type()?]);
            }
            Comparison if self.text().starts_with('<') => {
                return Err(self.unsupported("objects and classes"));
            }
            _ => return Ok(Vec::new()),
        };
        Ok(vec![Type { kind, span: self.since(start) }])
    }

    pub fn type_path(&mut self) -> Result<Path> {
        self.extended_path(&[Lower], "a type")
    }

    pub fn type_variable(&mut self) -> Result<Name> {
        self.expect(Quote, "a type variable")?;
        self.name(if self.peek() == Upper { Upper } else { Lower }, "the name of a type variable")
    }

    /// Whether `A.B.(` or `A.B.[` is next.
    fn at_opening(&self) -> bool {
        let end = (0..)
            .step_by(2)
            .find(|&at| self.peek_ahead(at) != Upper || self.peek_ahead(at + 1) != Dot);
        end.is_some_and(|at| {
            at > 0 && matches!(self.peek_ahead(at), LeftParen | LeftBracket | AtLeast | AtMost)
        })
    }

    /// A polymorphic variant, from its opening bracket.
    fn variant_type(&mut self) -> Result<TypeKind> {
        let opening = self.peek();
        self.advance();
        self.eat(Bar);
        let is_empty = opening != AtMost && self.peek() == RightBracket;
        let fields = if is_empty { Vec::new() } else { self.separated(Bar, Self::row_field)? };
        let bound = match opening {
            AtLeast => RowBound::AtLeast,
            AtMost => {
                let mut present = Vec::new();
                if self.eat_text(">") {
                    while present.is_empty() || self.peek() == Backquote {
                        present.push(self.tag()?);
                    }
                }
                RowBound::AtMost(present)
            }
            _ => RowBound::Exactly,
        };
        self.expect(RightBracket, "`|` or `]`")?;
        Ok(TypeKind::Variant(fields, bound))
    }

    fn row_field(&mut self) -> Result<RowField> {
        if self.peek() != Backquote {
            return self.ty().map(RowField::Inherit);
        }
        let name = self.tag()?;
        if !self.eat(Of) {
            return Ok(RowField::Tag { name, is_constant: true, args: Vec::new() });
        }
        let is_constant = self.eat(Conjunction);
        Ok(RowField::Tag { name, is_constant, args: self.separated(Conjunction, Self::ty)? })
    }
}
