//! Structures, functors, and modules as values.

use super::lexer::Token::{self, *};
use super::parser::{Nesting, Parser};
use super::{
    Constant, Expr, ExprKind, FunctorParameter, Item, ItemKind, Module, ModuleKind, ModulePath,
    ModuleType, Name, Path, Pattern, PatternKind, RecursiveModule, Result, Symbol, SyntaxError,
    Type, pattern, simple_expr,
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
            let (bindings, unpacked) = self.unpacking(Self::bindings)?;
            if expression_allowed && self.peek() == In {
                let kind = ExprKind::Let(bindings, unpack(&unpacked, *self.let_body()?).into());
                ItemKind::Eval(Expr { kind, span: self.since(start) })
            } else if let Some(name) = unpacked.first() {
                let message = "a pattern cannot bind a module here: write `module M = (val ..)`";
                return Err(SyntaxError::new(name.span, message));
            } else {
                ItemKind::Let(bindings)
            }
        } else if let Some(outline) = self.outline() {
            ItemKind::Outline(outline)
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
            self.module_item()?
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

    /// What follows `module` in a structure.
    fn module_item(&mut self) -> Result<ItemKind> {
        if self.eat(Token::Type) {
            let name = self.module_type_name()?;
            return Ok(ItemKind::ModuleType(name, self.after(Equal, Self::module_type)?));
        }
        if !self.eat(Rec) {
            return self.module_binding().map(|(name, module)| ItemKind::Module(name, module));
        }
        let members = self.separated(And, |p| {
            let (name, signature) = p.module_declaration()?;
            p.expect(Equal, "`=`")?;
            Ok(RecursiveModule { name, signature, body: p.module()? })
        });
        members.map(ItemKind::RecursiveModules)
    }

    pub fn value_declaration(&mut self) -> Result<(Name, Type)> {
        let name = self.value_name()?;
        self.expect(Colon, "`:`")?;
        Ok((name, self.scheme()?.body))
    }

    /// `= "name"`, which OCaml lets other names follow.
    pub fn primitive(&mut self) -> Result<Symbol> {
        self.expect(Equal, "`=`")?;
        let error = self.unexpected("the name of a primitive");
        let Some(Constant::String(name)) = self.literal()? else { return Err(error) };
        while self.eat(Text) {}
        Ok(String::from_utf8_lossy(&name).into())
    }

    pub fn module_name(&mut self) -> Result<Name> {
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

    /// `X : S)`, or `)` alone.
    pub fn functor_parameter(&mut self) -> Result<Option<Box<FunctorParameter>>> {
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
        let start = self.span();
        let module = if self.eat(Val) {
            let packed = self.expr()?;
            let packed = simple_expr::constrain(packed, self.after(Colon, Self::package_type)?);
            let packed = simple_expr::constrain(packed, self.after(Coercion, Self::package_type)?);
            Module { kind: ModuleKind::Unpack(packed.into()), span: self.since(start) }
        } else {
            constrain(self.module()?, self.after(Colon, Self::module_type)?)
        };
        self.expect(RightParen, "`)`")?;
        Ok(module)
    }

    /// `module m : S`, in the parentheses of an expression.
    pub fn packed_module(&mut self) -> Result<Expr> {
        let start = self.span();
        self.advance();
        let packed = Expr { kind: ExprKind::Pack(self.module()?.into()), span: self.since(start) };
        Ok(simple_expr::constrain(packed, self.after(Colon, Self::package_type)?))
    }

    /// `module M : S`, in the parentheses of a pattern.
    pub fn module_pattern(&mut self) -> Result<Pattern> {
        let start = self.span();
        self.advance();
        let name = self.module_name()?;
        let mut kind = PatternKind::Any;
        if &*name.text != "_" {
            self.unpacked.push(name.clone());
            kind = PatternKind::Variable(name);
        }
        let unpacked = Pattern { kind, span: self.since(start) };
        Ok(pattern::constrain(unpacked, self.after(Colon, Self::package_type)?))
    }

    /// What `parse` gives, and the modules that its patterns unpack.
    pub fn unpacking<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<Name>)> {
        let outer = std::mem::take(&mut self.unpacked);
        let parsed = parse(self)?;
        Ok((parsed, std::mem::replace(&mut self.unpacked, outer)))
    }

    /// A path that may go through applications, as `F(X).A.name` does, and ends in one of `last`.
    pub fn extended_path(&mut self, last: &[Token], expected: &str) -> Result<Path> {
        self.nested(Nesting::Other, |p| {
            let mut root = None;
            loop {
                let modules = p.qualifiers();
                if p.peek() == Upper && p.at_applications_and_dot() {
                    let functor = Path { root, modules, name: p.take_name() };
                    root = Some(Box::new(p.applications(functor)?));
                    p.expect(Dot, "`.`")?;
                } else if last.contains(&p.peek()) {
                    return Ok(Path { root, modules, name: p.take_name() });
                } else {
                    return Err(p.unexpected(expected));
                }
            }
        })
    }

    /// Whether the next token is followed by arguments in parentheses, and then by a dot.
    fn at_applications_and_dot(&self) -> bool {
        let mut depth = 0;
        let mut ahead = 1;
        loop {
            match self.peek_ahead(ahead) {
                LeftParen => depth += 1,
                RightParen if depth > 0 => depth -= 1,
                Upper | Dot if depth > 0 => {}
                next => return next == Dot && ahead > 1,
            }
            ahead += 1;
        }
    }

    pub fn module_path(&mut self) -> Result<ModulePath> {
        self.nested(Nesting::Other, |p| {
            let path = p.extended_path(&[Upper], "a module")?;
            p.applications(path)
        })
    }

    /// `functor`, applied to each `(A)` that follows it.
    fn applications(&mut self, functor: Path) -> Result<ModulePath> {
        let mut path = ModulePath::Named(functor);
        while self.eat(LeftParen) {
            self.deepen(Nesting::Other)?;
            if self.peek() == RightParen {
                let message = "an application to `()` cannot be part of a path";
                return Err(SyntaxError::new(self.span(), message));
            }
            path = ModulePath::Apply(Box::new([path, self.module_path()?]));
            self.expect(RightParen, "`)`")?;
        }
        Ok(path)
    }
}

/// `body`, in the scope of the modules that a pattern has unpacked.
pub fn unpack(names: &[Name], body: Expr) -> Expr {
    names.iter().rev().fold(body, |body, name| {
        let kind = ModuleKind::Unpack(super::expr::variable(name.clone()).into());
        let module = Module { kind, span: name.span };
        Expr {
            span: body.span,
            kind: ExprKind::LetModule(name.clone(), module.into(), body.into()),
        }
    })
}

fn constrain(module: Module, signature: Option<ModuleType>) -> Module {
    let Some(signature) = signature else { return module };
    Module { span: module.span, kind: ModuleKind::Constraint(module.into(), signature.into()) }
}
