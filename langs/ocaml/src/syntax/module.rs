//! Structures, signatures and functors.

use super::lexer::Token::{self, *};
use super::parser::{Nesting, Parser};
use super::{
    Constant, Expr, ExprKind, FunctorParameter, Item, ItemKind, Module, ModuleKind, ModuleType,
    ModuleTypeKind, Name, Refinement, Result, Specification, SpecificationKind, Symbol, Type,
};

impl Parser<'_> {
    /// The items up to the first token that cannot start one.
    pub fn structure(&mut self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        loop {
            let mut expression_allowed = items.is_empty();
            while self.eat(Separator) {
                expression_allowed = true;
            }
            let start = self.span();
            let Some(kind) = self.item(expression_allowed)? else { return Ok(items) };
            items.push(Item { kind, span: self.since(start) });
        }
    }

    fn item(&mut self, expression_allowed: bool) -> Result<Option<ItemKind>> {
        let start = self.span();
        let local = matches!(self.peek_ahead(1), Open | Token::Module | Exception);
        Ok(Some(if !local && self.eat(Let) {
            let bindings = self.bindings()?;
            if expression_allowed && self.peek() == In {
                let kind = ExprKind::Let(bindings, self.let_body()?);
                ItemKind::Eval(Expr { kind, span: self.since(start) })
            } else {
                ItemKind::Let(bindings)
            }
        } else if self.eat(Token::Type) {
            ItemKind::Types(self.type_declarations()?)
        } else if self.eat(External) {
            let (name, ty) = self.value_declaration()?;
            ItemKind::External { name, ty, primitive: self.primitive()? }
        } else if self.eat(Exception) {
            let declaration = self.constructor_declaration()?;
            match self.after(Equal, |p| p.path(Upper, "an exception"))? {
                Some(target) => ItemKind::ExceptionAlias(declaration.name, target),
                None => ItemKind::Exception(declaration),
            }
        } else if self.eat(Token::Module) {
            match self.after(Token::Type, Self::module_type_binding)? {
                Some((name, signature)) => ItemKind::ModuleType(name, signature),
                None => {
                    self.module_binding().map(|(name, module)| ItemKind::Module(name, module))?
                }
            }
        } else if self.eat(Open) {
            self.eat_text("!");
            ItemKind::Open(self.module()?)
        } else if self.eat(Include) {
            ItemKind::Include(self.module()?)
        } else if expression_allowed && self.at_expr() {
            ItemKind::Eval(self.sequence()?)
        } else {
            return Ok(None);
        }))
    }

    fn value_declaration(&mut self) -> Result<(Name, Type)> {
        let name = self.value_name()?;
        self.expect(Colon, "`:`")?;
        Ok((name, self.scheme()?.body))
    }

    /// `= "name"`, which OCaml lets other names follow.
    fn primitive(&mut self) -> Result<Symbol> {
        self.expect(Equal, "`=`")?;
        let error = self.unexpected("the name of a primitive");
        let Some(Constant::String(name)) = self.literal()? else { return Err(error) };
        while self.eat(Text) {}
        Ok(String::from_utf8_lossy(&name).into())
    }

    fn module_name(&mut self) -> Result<Name> {
        if self.peek() == Rec {
            return Err(self.unsupported("recursive modules"));
        }
        self.binder(Upper, "the name of a module")
    }

    /// `Name (X : S) : R = m`
    pub fn module_binding(&mut self) -> Result<(Name, Module)> {
        let name = self.module_name()?;
        let module = self.functor(|p| {
            let signature = p.after(Colon, Self::module_type)?;
            p.expect(Equal, "`=`")?;
            Ok(constrain(p.module()?, signature))
        })?;
        Ok((name, module))
    }

    /// Any functor parameters, and then what `body` parses.
    fn functor(&mut self, body: fn(&mut Self) -> Result<Module>) -> Result<Module> {
        let start = self.span();
        let Some(parameter) = self.after(LeftParen, Self::functor_parameter)? else {
            return body(self);
        };
        let result = self.nested(Nesting::Other, |p| p.functor(body))?;
        Ok(Module { kind: ModuleKind::Functor(parameter, result.into()), span: self.since(start) })
    }

    /// As [`Self::functor`], for the type of one.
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

    /// `X : S)`, or `)` alone.
    fn functor_parameter(&mut self) -> Result<Option<Box<FunctorParameter>>> {
        if self.eat(RightParen) {
            return Ok(None);
        }
        let name = self.module_name()?;
        self.expect(Colon, "`:`")?;
        let signature = self.module_type()?;
        self.expect(RightParen, "`)`")?;
        Ok(Some(Box::new(FunctorParameter { name, signature })))
    }

    pub fn module(&mut self) -> Result<Module> {
        self.nested(Nesting::Other, |p| {
            let start = p.span();
            let kind = if p.eat(Functor) {
                return p.functor(|p| p.expect(Arrow, "`->`").and_then(|()| p.module()));
            } else if p.eat(Struct) {
                let items = p.structure()?;
                p.expect(End, "a definition or `end`")?;
                ModuleKind::Structure(items)
            } else if p.eat(LeftParen) {
                p.parenthesised_module()?.kind
            } else {
                ModuleKind::Path(p.path(Upper, "a module")?)
            };
            let mut module = Module { kind, span: p.since(start) };
            while p.eat(LeftParen) {
                p.deepen(Nesting::Other)?;
                let argument =
                    if p.eat(RightParen) { None } else { Some(p.parenthesised_module()?.into()) };
                module = Module {
                    kind: ModuleKind::Apply(module.into(), argument),
                    span: p.since(start),
                };
            }
            Ok(module)
        })
    }

    fn parenthesised_module(&mut self) -> Result<Module> {
        if self.peek() == Val {
            return Err(self.unsupported("first-class modules"));
        }
        let module = constrain(self.module()?, self.after(Colon, Self::module_type)?);
        self.expect(RightParen, "`)`")?;
        Ok(module)
    }

    /// What follows `module type`.
    fn module_type_binding(&mut self) -> Result<(Name, ModuleType)> {
        let name = self.module_type_path()?.name;
        if !self.eat(Equal) {
            return Err(self.unsupported("abstract module types"));
        }
        Ok((name, self.module_type()?))
    }

    fn module_type_path(&mut self) -> Result<super::Path> {
        let modules = self.qualifiers();
        let name = self.name(if self.peek() == Lower { Lower } else { Upper }, "a module type")?;
        Ok(super::Path { modules, name })
    }

    fn module_type(&mut self) -> Result<ModuleType> {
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
                    ModuleTypeKind::With(signature.into(), p.separated(And, Self::refinement)?)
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
            self.signature().map(ModuleTypeKind::Signature)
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

    fn refinement(&mut self) -> Result<Refinement> {
        let destructive = |p: &mut Self| {
            if p.eat(Assign) { Ok(true) } else { p.expect(Equal, "`=` or `:=`").map(|()| false) }
        };
        if self.eat(Token::Module) {
            if self.peek() == Token::Type {
                return Err(self.unsupported("`with module type`"));
            }
            let (path, destructive) = (self.path(Upper, "a module")?, destructive(self)?);
            return Ok(Refinement::Module {
                path,
                target: self.path(Upper, "a module")?,
                destructive,
            });
        }
        self.expect(Token::Type, "`type` or `module`")?;
        let (parameters, path) = (self.type_parameters()?, self.type_path()?);
        let destructive = destructive(self)?;
        self.eat(Private);
        Ok(Refinement::Type { path, parameters, ty: self.ty()?, destructive })
    }

    /// What follows `sig`, through `end`.
    fn signature(&mut self) -> Result<Vec<Specification>> {
        let mut specifications = Vec::new();
        while !self.eat(End) {
            let start = self.span();
            if !self.eat(Separator) {
                let kind = self.specification()?;
                specifications.push(Specification { kind, span: self.since(start) });
            }
        }
        Ok(specifications)
    }

    fn specification(&mut self) -> Result<SpecificationKind> {
        Ok(if self.eat(Val) {
            let (name, ty) = self.value_declaration()?;
            SpecificationKind::Value(name, ty)
        } else if self.eat(Token::Type) {
            SpecificationKind::Types(self.type_declarations()?)
        } else if self.eat(Exception) {
            SpecificationKind::Exception(self.constructor_declaration()?)
        } else if self.eat(Token::Module) {
            match self.after(Token::Type, Self::module_type_binding)? {
                Some((name, signature)) => SpecificationKind::ModuleType(name, signature),
                None => SpecificationKind::Module(
                    self.module_name()?,
                    self.functor_type(Self::declared_module_type)?,
                ),
            }
        } else if self.eat(Open) {
            self.eat_text("!");
            SpecificationKind::Open(self.path(Upper, "a module")?)
        } else if self.eat(Include) {
            SpecificationKind::Include(self.module_type()?)
        } else if self.eat(External) {
            let (name, ty) = self.value_declaration()?;
            self.primitive()?;
            SpecificationKind::Value(name, ty)
        } else {
            return Err(self.unexpected("a specification or `end`"));
        })
    }

    /// The `: S` or `= M` of a module in a signature.
    fn declared_module_type(&mut self) -> Result<ModuleType> {
        if let Some(target) = self.after(Equal, Self::module)? {
            return Ok(ModuleType { span: target.span, kind: ModuleTypeKind::Of(target.into()) });
        }
        self.expect(Colon, "`:`")?;
        self.module_type()
    }
}

fn constrain(module: Module, signature: Option<ModuleType>) -> Module {
    let Some(signature) = signature else { return module };
    Module { span: module.span, kind: ModuleKind::Constraint(module.into(), signature.into()) }
}
