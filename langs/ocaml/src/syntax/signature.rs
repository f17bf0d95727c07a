//! Signatures and the other module types.

use super::lexer::Token::{self, *};
use super::parser::{Nesting, Parser};
use super::{
    FunctorParameter, ModuleType, ModuleTypeKind, Name, Path, Refinement, Replacement, Result,
    Specification, SpecificationKind, Type, TypeKind,
};

impl Parser<'_> {
    pub fn module_type(&mut self) -> Result<ModuleType> {
        self.nested(Nesting::Other, |p| {
            let start = p.span();
            let at_parameter = p.peek() == LeftParen
                && (p.peek_ahead(1) == RightParen || p.peek_ahead(2) == Colon);
            if at_parameter || p.eat(Functor) {
                return p.functor_type(|p| p.expect(Arrow, "`->`").and_then(|()| p.module_type()));
            }
            let mut signature = ModuleType { kind: p.simple_module_type()?, span: p.since(start) };
            loop {
                let kind = if p.eat(With) {
                    ModuleTypeKind::With(signature.into(), p.refinements()?)
                } else if p.eat(Arrow) {
                    let name = Name { text: "_".into(), span: signature.span };
                    let parameter = Box::new(FunctorParameter { name, signature });
                    ModuleTypeKind::Functor(Some(parameter), p.module_type()?.into())
                } else {
                    return Ok(signature);
                };
                signature = ModuleType { kind, span: p.since(start) };
                p.deepen(Nesting::Other)?;
            }
        })
    }

    fn simple_module_type(&mut self) -> Result<ModuleTypeKind> {
        if self.eat(Sig) {
            self.signature(End).map(ModuleTypeKind::Signature)
        } else if self.eat(Token::Module) {
            self.expect(Token::Type, "`type of`")?;
            self.expect(Of, "`of`")?;
            Ok(ModuleTypeKind::Of(self.module()?.into()))
        } else if self.eat(LeftParen) {
            let signature = self.module_type()?;
            self.expect(RightParen, "`)`")?;
            Ok(signature.kind)
        } else {
            self.module_type_path().map(ModuleTypeKind::Path)
        }
    }

    /// Any functor parameters, and then what `body` parses.
    fn functor_type(&mut self, body: fn(&mut Self) -> Result<ModuleType>) -> Result<ModuleType> {
        let start = self.span();
        let Some(parameter) = self.after(LeftParen, Self::functor_parameter)? else {
            return body(self);
        };
        let result = self.nested(Nesting::Other, |p| p.functor_type(body))?;
        Ok(ModuleType {
            kind: ModuleTypeKind::Functor(parameter, result.into()),
            span: self.since(start),
        })
    }

    pub fn module_type_name(&mut self) -> Result<Name> {
        self.name(if self.peek() == Lower { Lower } else { Upper }, "a module type")
    }

    fn module_type_path(&mut self) -> Result<Path> {
        self.extended_path(&[Lower, Upper], "a module type")
    }

    /// `S with type t = a and type M.u = b`
    pub fn package_type(&mut self) -> Result<Type> {
        let start = self.span();
        let is_parenthesised = self.eat(LeftParen);
        let signature = self.module_type_path()?;
        let constraint = |p: &mut Self| {
            p.expect(Token::Type, "`type`")?;
            let path = p.path(Lower, "a type without parameters")?;
            p.expect(Equal, "`=`")?;
            Ok((path, p.ty()?))
        };
        let constraints = self.after(With, |p| p.separated(And, constraint))?;
        if is_parenthesised {
            self.expect(RightParen, "`)`")?;
        }
        let kind = TypeKind::Package(signature, constraints.unwrap_or_default());
        Ok(Type { kind, span: self.since(start) })
    }

    /// What follows `with`. An `and` before anything else belongs to a `module rec`.
    fn refinements(&mut self) -> Result<Vec<Refinement>> {
        let mut refinements = vec![self.refinement()?];
        while matches!(self.peek_ahead(1), Token::Type | Token::Module) && self.eat(And) {
            refinements.push(self.refinement()?);
        }
        Ok(refinements)
    }

    fn refinement(&mut self) -> Result<Refinement> {
        let sign = |p: &mut Self| {
            if p.eat(Assign) { Ok(true) } else { p.expect(Equal, "`=` or `:=`").map(|()| false) }
        };
        if !self.eat(Token::Module) {
            self.expect(Token::Type, "`type` or `module`")?;
            let parameters = self.type_parameters()?;
            let path = self.path(Lower, "a type")?;
            let is_destructive = sign(self)?;
            let is_private = self.eat(Private);
            let replacement = Replacement::Type(parameters, self.ty()?);
            // The signature has had its constraints already.
            self.constraints()?;
            return Ok(Refinement { path, replacement, is_destructive, is_private });
        }
        let is_module_type = self.eat(Token::Type);
        let path =
            if is_module_type { self.module_type_path()? } else { self.path(Upper, "a module")? };
        let is_destructive = sign(self)?;
        let replacement = if is_module_type {
            Replacement::ModuleType(self.module_type()?)
        } else {
            Replacement::Module(self.module_path()?)
        };
        Ok(Refinement { path, replacement, is_destructive, is_private: false })
    }

    /// Specifications, through the token `end`.
    pub fn signature(&mut self, end: Token) -> Result<Vec<Specification>> {
        let mut specifications = Vec::new();
        while !self.eat(end) {
            let start = self.span();
            if !self.eat(Separator) {
                let kind = self.specification(end)?;
                specifications.push(Specification { kind, span: self.since(start) });
            }
        }
        Ok(specifications)
    }

    fn specification(&mut self, end: Token) -> Result<SpecificationKind> {
        Ok(if self.eat(Val) {
            let (name, ty) = self.value_declaration()?;
            SpecificationKind::Value(name, ty)
        } else if self.at_type_substitution() {
            self.advance();
            SpecificationKind::Substitutions(self.separated(And, Self::type_substitution)?)
        } else if self.eat(Token::Type) {
            SpecificationKind::Types(self.type_declarations()?)
        } else if self.eat(Exception) {
            SpecificationKind::Exception(self.constructor_declaration()?)
        } else if self.eat(Token::Module) {
            self.module_specification()?
        } else if self.eat(Open) {
            self.eat_text("!");
            SpecificationKind::Open(self.module_path()?)
        } else if self.eat(Include) {
            SpecificationKind::Include(self.module_type()?)
        } else if self.eat(External) {
            let (name, ty) = self.value_declaration()?;
            self.primitive()?;
            SpecificationKind::Value(name, ty)
        } else if end == End {
            return Err(self.unexpected("a specification or `end`"));
        } else {
            return Err(self.unexpected("a specification"));
        })
    }

    /// Whether `type 'a t :=` is next.
    fn at_type_substitution(&self) -> bool {
        let is_in_head = |token| {
            matches!(token, Lower | Upper | Quote | Underscore | Comma | LeftParen | RightParen)
                || matches!(token, Sign | Additive | Prefix)
        };
        let mut rest = (1..).map(|ahead| self.peek_ahead(ahead));
        self.peek() == Token::Type && rest.find(|&token| !is_in_head(token)) == Some(Assign)
    }

    fn type_substitution(&mut self) -> Result<(Name, Replacement)> {
        let parameters = self.type_parameters()?;
        let name = self.name(Lower, "a type")?;
        self.expect(Assign, "`:=`")?;
        Ok((name, Replacement::Type(parameters, self.ty()?)))
    }

    /// What follows `module` in a signature.
    fn module_specification(&mut self) -> Result<SpecificationKind> {
        let substitution = |name, by| SpecificationKind::Substitutions(vec![(name, by)]);
        if self.eat(Rec) {
            let members = self.separated(And, Self::module_declaration)?;
            return Ok(SpecificationKind::RecursiveModules(members));
        }
        if self.eat(Token::Type) {
            let name = self.module_type_name()?;
            return Ok(if self.eat(Assign) {
                substitution(name, Replacement::ModuleType(self.module_type()?))
            } else {
                SpecificationKind::ModuleType(name, self.after(Equal, Self::module_type)?)
            });
        }
        let name = self.module_name()?;
        Ok(if self.eat(Assign) {
            substitution(name, Replacement::Module(self.module_path()?))
        } else if self.eat(Equal) {
            SpecificationKind::Alias(name, self.path(Upper, "a module")?)
        } else {
            SpecificationKind::Module(name, self.functor_type(Self::declared_module_type)?)
        })
    }

    /// `Name : S`
    pub fn module_declaration(&mut self) -> Result<(Name, ModuleType)> {
        Ok((self.module_name()?, self.declared_module_type()?))
    }

    fn declared_module_type(&mut self) -> Result<ModuleType> {
        self.expect(Colon, "`:`")?;
        self.module_type()
    }
}
