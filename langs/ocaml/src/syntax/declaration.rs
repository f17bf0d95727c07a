//! Declarations of types and of their constructors.

use super::attribute::Attachment;
use super::attribute::Attribute::Unboxed;
use super::lexer::Token::*;
use super::parser::Parser;
use super::{
    ConstructorDeclaration, FieldDeclaration, Name, ParameterMarks, Path, Payload, Result,
    SyntaxError, TypeDeclaration, TypeDeclarations, TypeDefinition, TypeExtension,
};

/// The `('a, +'b)` in front of a declared type.
type Parameters = (Vec<Name>, Vec<ParameterMarks>);

impl Parser<'_> {
    /// What follows `type`.
    pub fn type_declarations(&mut self) -> Result<TypeDeclarations> {
        let mut is_unboxed = self.eat_attribute(Attachment::Inner, Unboxed);
        let recursive = !self.eat(Nonrec);
        let mut declarations = Vec::new();
        loop {
            is_unboxed |= self.eat_attribute(Attachment::Inner, Unboxed);
            let parameters = self.marked_parameters()?;
            let path = self.type_path()?;
            if declarations.is_empty() && self.eat_text("+=") {
                let extension = Some(Box::new(self.type_extension(path, parameters.0)?));
                return Ok(TypeDeclarations { recursive, declarations, extension });
            }
            if !path.modules.is_empty() {
                return Err(SyntaxError::new(
                    path.span(),
                    "a new type's name cannot have a module",
                ));
            }
            let mut declaration = self.type_declaration(path.name, parameters)?;
            declaration.is_unboxed |= std::mem::take(&mut is_unboxed);
            declarations.push(declaration);
            if !self.eat(And) {
                return Ok(TypeDeclarations { recursive, declarations, extension: None });
            }
        }
    }

    fn type_declaration(
        &mut self,
        name: Name,
        (parameters, marks): Parameters,
    ) -> Result<TypeDeclaration> {
        let mut manifest = None;
        let mut definition = TypeDefinition::Abstract;
        let mut is_private = false;
        if self.eat(Equal) {
            is_private = self.eat(Private);
            if self.at_type_definition() {
                definition = self.type_definition()?;
            } else {
                manifest = Some(self.ty()?);
                if self.eat(Equal) {
                    is_private |= self.eat(Private);
                    definition = self.type_definition()?;
                }
            }
        }
        let constraints = self.constraints()?;
        let is_unboxed = self.eat_attribute(Attachment::Declaration, Unboxed);
        Ok(TypeDeclaration {
            name,
            parameters,
            marks,
            manifest,
            definition,
            constraints,
            is_private,
            is_unboxed,
        })
    }

    /// Any number of `constraint a = b`.
    pub fn constraints(&mut self) -> Result<Vec<[super::Type; 2]>> {
        let mut constraints = Vec::new();
        while self.eat(Constraint) {
            let left = self.ty()?;
            self.expect(Equal, "`=`")?;
            constraints.push([left, self.ty()?]);
        }
        Ok(constraints)
    }

    /// What follows `+=`.
    fn type_extension(&mut self, path: Path, parameters: Vec<Name>) -> Result<TypeExtension> {
        self.eat(Private);
        self.eat(Bar);
        let constructors = self.separated(Bar, |p| {
            Ok((p.constructor_declaration()?, p.after(Equal, |p| p.path(Upper, "a constructor"))?))
        })?;
        Ok(TypeExtension { path, parameters, constructors })
    }

    pub fn type_parameters(&mut self) -> Result<Vec<Name>> {
        Ok(self.marked_parameters()?.0)
    }

    fn marked_parameters(&mut self) -> Result<Parameters> {
        let parameters = match self.peek() {
            Quote | Underscore | Sign | Additive | Prefix => vec![self.type_parameter()?],
            LeftParen => {
                self.advance();
                let parameters = self.separated(Comma, Self::type_parameter)?;
                self.expect(RightParen, "`)`")?;
                parameters
            }
            _ => Vec::new(),
        };
        Ok(parameters.into_iter().unzip())
    }

    fn type_parameter(&mut self) -> Result<(Name, ParameterMarks)> {
        let mut marks = ParameterMarks::default();
        while let text @ ("+" | "-" | "!" | "+!" | "-!" | "!+" | "!-") = self.text() {
            marks.is_covariant |= text.contains('+');
            marks.is_contravariant |= text.contains('-');
            marks.is_injective |= text.contains('!');
            self.advance();
        }
        let name = if self.peek() == Underscore { self.take_name() } else { self.type_variable()? };
        Ok((name, marks))
    }

    fn at_type_definition(&self) -> bool {
        matches!(self.peek(), LeftBrace | Bar | DotDot)
            || self.peek() == Upper && !matches!(self.peek_ahead(1), Dot | LeftParen)
            || self.built_in_constructor().is_some()
    }

    /// The constructor with a syntax of its own that is next, and how many tokens it has.
    fn built_in_constructor(&self) -> Option<(&'static str, usize)> {
        match (self.peek(), self.peek_ahead(1)) {
            (True, _) => Some(("true", 1)),
            (False, _) => Some(("false", 1)),
            (LeftBracket, RightBracket) => Some(("[]", 2)),
            (LeftParen, RightParen) => Some(("()", 2)),
            (LeftParen, Cons) => Some(("::", 3)),
            _ => None,
        }
    }

    fn type_definition(&mut self) -> Result<TypeDefinition> {
        match self.peek() {
            LeftBrace => Ok(TypeDefinition::Record(self.field_declarations()?)),
            _ if self.eat(DotDot) => Ok(TypeDefinition::Extensible),
            _ if self.eat(Bar) && self.peek() != Upper && self.built_in_constructor().is_none() => {
                Ok(TypeDefinition::Variant(Vec::new()))
            }
            _ => Ok(TypeDefinition::Variant(self.separated(Bar, Self::constructor_declaration)?)),
        }
    }

    pub fn constructor_declaration(&mut self) -> Result<ConstructorDeclaration> {
        let start = self.span();
        let name = match self.built_in_constructor() {
            Some((text, length)) => {
                (0..length).for_each(|_| self.advance());
                Name { text: text.into(), span: self.since(start) }
            }
            None => self.name(Upper, "a constructor")?,
        };
        let nothing = Payload::Positional(Vec::new());
        if !self.eat(Colon) {
            let payload = self.after(Of, Self::payload)?.unwrap_or(nothing);
            return Ok(ConstructorDeclaration { name, payload, result: None });
        }
        // Its variables are quantified whether it says so or not.
        if self.peek() == Quote && matches!(self.peek_ahead(2), Quote | Dot) {
            while !self.eat(Dot) {
                self.type_variable()?;
            }
        }
        let (payload, result) = match self.payload()? {
            Payload::Positional(mut types) if types.len() == 1 && self.peek() != Arrow => {
                (nothing, types.remove(0))
            }
            payload => {
                self.expect(Arrow, "`->`")?;
                (payload, self.applied_type()?)
            }
        };
        Ok(ConstructorDeclaration { name, payload, result: Some(result) })
    }

    fn payload(&mut self) -> Result<Payload> {
        match self.peek() {
            LeftBrace => self.field_declarations().map(Payload::Record),
            _ => self.separated(Star, Self::applied_type).map(Payload::Positional),
        }
    }

    fn field_declarations(&mut self) -> Result<Vec<FieldDeclaration>> {
        self.advance();
        if self.peek() == RightBrace {
            return Err(self.unexpected("a field"));
        }
        self.elements(RightBrace, |p| {
            let mutable = p.eat(Mutable);
            let name = p.name(Lower, "a field")?;
            p.expect(Colon, "`:`")?;
            Ok(FieldDeclaration { name, mutable, scheme: p.scheme()? })
        })
    }
}
