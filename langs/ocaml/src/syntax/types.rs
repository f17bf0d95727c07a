//! Type expressions and type declarations.

use super::attribute::Attachment;
use super::attribute::Attribute::Unboxed;
use super::lexer::Token::{self, *};
use super::parser::{Nesting, Parser};
use super::{
    ConstructorDeclaration, FieldDeclaration, Label, Name, Path, Payload, Result, Scheme, Type,
    TypeDeclaration, TypeDeclarations, TypeDefinition, TypeKind,
};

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
            LeftBracket => return Err(self.unsupported("polymorphic variants")),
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

    fn type_variable(&mut self) -> Result<Name> {
        self.expect(Quote, "a type variable")?;
        self.name(if self.peek() == Upper { Upper } else { Lower }, "the name of a type variable")
    }

    /// What follows `type`.
    pub fn type_declarations(&mut self) -> Result<TypeDeclarations> {
        let first_is_unboxed = self.eat_attribute(Attachment::Inner, Unboxed);
        let recursive = !self.eat(Nonrec);
        let mut declarations = self.separated(And, Self::type_declaration)?;
        declarations[0].is_unboxed |= first_is_unboxed;
        Ok(TypeDeclarations { recursive, declarations })
    }

    fn type_declaration(&mut self) -> Result<TypeDeclaration> {
        let mut is_unboxed = self.eat_attribute(Attachment::Inner, Unboxed);
        let parameters = self.type_parameters()?;
        let name = self.type_path()?;
        if self.text() == "+=" || !name.modules.is_empty() {
            return Err(self.unsupported("extensible variants"));
        }
        let (mut manifest, mut definition) = (None, TypeDefinition::Abstract);
        if self.eat(Equal) {
            self.eat(Private);
            if self.at_type_definition() {
                definition = self.type_definition()?;
            } else {
                manifest = Some(self.ty()?);
                if self.eat(Equal) {
                    self.eat(Private);
                    definition = self.type_definition()?;
                }
            }
        }
        is_unboxed |= self.eat_attribute(Attachment::Declaration, Unboxed);
        Ok(TypeDeclaration { name: name.name, parameters, manifest, definition, is_unboxed })
    }

    pub fn type_parameters(&mut self) -> Result<Vec<Name>> {
        let parameter = |p: &mut Self| {
            while ["+", "-", "!", "+!", "-!", "!+", "!-"]
                .iter()
                .any(|variance| p.eat_text(variance))
            {}
            if p.peek() == Underscore { Ok(p.take_name()) } else { p.type_variable() }
        };
        match self.peek() {
            Quote | Underscore | Sign | Additive | Prefix => Ok(vec![parameter(self)?]),
            LeftParen => {
                self.advance();
                let parameters = self.separated(Comma, parameter)?;
                self.expect(RightParen, "`)`")?;
                Ok(parameters)
            }
            _ => Ok(Vec::new()),
        }
    }

    fn at_type_definition(&self) -> bool {
        matches!(self.peek(), LeftBrace | Bar | DotDot)
            || self.peek() == Upper && !matches!(self.peek_ahead(1), Dot | LeftParen)
            || self.at_built_in_constructor()
    }

    fn at_built_in_constructor(&self) -> bool {
        matches!(
            (self.peek(), self.peek_ahead(1)),
            (True | False, _) | (LeftBracket, RightBracket) | (LeftParen, RightParen | Cons)
        )
    }

    fn type_definition(&mut self) -> Result<TypeDefinition> {
        match self.peek() {
            LeftBrace => Ok(TypeDefinition::Record(self.field_declarations()?)),
            DotDot => Err(self.unsupported("extensible variants")),
            _ if self.eat(Bar) && self.peek() != Upper && !self.at_built_in_constructor() => {
                Err(self.unsupported("empty variants"))
            }
            _ => Ok(TypeDefinition::Variant(self.separated(Bar, Self::constructor_declaration)?)),
        }
    }

    pub fn constructor_declaration(&mut self) -> Result<ConstructorDeclaration> {
        if self.at_built_in_constructor() {
            return Err(self.unsupported("redefining a built-in constructor"));
        }
        let name = self.name(Upper, "a constructor")?;
        if self.peek() == Colon {
            return Err(self.unsupported("GADTs"));
        }
        let payload = self.after(Of, |p| match p.peek() {
            LeftBrace => p.field_declarations().map(Payload::Record),
            _ => p.separated(Star, Self::applied_type).map(Payload::Positional),
        })?;
        Ok(ConstructorDeclaration {
            name,
            payload: payload.unwrap_or(Payload::Positional(Vec::new())),
        })
    }

    fn field_declarations(&mut self) -> Result<Vec<FieldDeclaration>> {
        self.advance();
        if self.peek() == RightBrace {
            return Err(self.unexpected("a field"));
        }
        self.elements(RightBrace, |p| {
            let (mutable, name) = (p.eat(Mutable), p.name(Lower, "a field")?);
            p.expect(Colon, "`:`")?;
            Ok(FieldDeclaration { name, mutable, scheme: p.scheme()? })
        })
    }
}
