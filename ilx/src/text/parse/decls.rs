//! Declarations, without their bodies. All of this runs twice: see the parent module.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::types::{Abbreviation, Declared, Expansion};
use super::{Parser, Result};
use crate::problem::Problem;
use crate::text::lex::{Kind, Token};
use crate::{
    Binder, Body, BodyId, Case, Closure, DeclKind, Dispatch, Field, FileSpan, FuncId, Function,
    FunctionKind, Linkage, Name, StaticId, Symbol, Type, TypeDecl, TypeId, Variable, limits, names,
};

impl<'a> Parser<'a> {
    pub(super) fn declarations(&mut self) -> Result<()> {
        while self.token.kind != Kind::End {
            self.scope.vars.clear();
            if self.eat("type") {
                self.abbreviation()?;
                continue;
            }
            let linkage = match self.token.text() {
                "private" => Linkage::Private,
                "common" => Linkage::Common,
                "extern" => Linkage::Extern(Name::default()),
                _ => Linkage::Public,
            };
            if linkage != Linkage::Public {
                self.bump();
            }
            self.is_extern = matches!(linkage, Linkage::Extern(_));
            let symbol = self.declaration()?;
            let linkage = if self.is_extern { self.extern_linkage(symbol)? } else { linkage };
            self.module.set_linkage(symbol, linkage);
        }
        Ok(())
    }

    /// Reads a declaration after its linkage.
    fn declaration(&mut self) -> Result<Symbol> {
        let keyword = self.bump();
        Ok(match keyword.text() {
            "identity" | "open" => {
                let has_identity = keyword.is("identity") || self.eat("identity");
                let is_open = keyword.is("open") || self.eat("open");
                let keyword = self.bump();
                let id = self.any_type(keyword, "`struct`, `union`, `class` or `closure`")?;
                self.module[id].has_identity = has_identity;
                self.module[id].is_open = is_open;
                id.into()
            }
            "fn" => self.function(FunctionKind::Plain)?.into(),
            "replaceable" => {
                self.expect("fn")?;
                let id = self.function(FunctionKind::Plain)?;
                self.module[id].is_replaceable = true;
                id.into()
            }
            "import" => {
                self.expect("fn")?;
                self.function(FunctionKind::Import)?.into()
            }
            "static" => self.static_variable()?.into(),
            _ => self.any_type(keyword, "a declaration")?.into(),
        })
    }

    /// After `extern`, `from` gives the name that the other module has for a declaration.
    fn extern_linkage(&mut self, symbol: Symbol) -> Result<Linkage> {
        let name = match symbol {
            Symbol::Type(id) => self.module[id].origin.take(),
            Symbol::Function(id) => self.module[id].origin.take(),
            Symbol::Static(_) => self.origin()?,
        };
        Ok(Linkage::Extern(name.unwrap_or_else(|| self.module.name(symbol).clone())))
    }

    /// Reads the type that `keyword` begins. If it begins none, `expected` should have been there.
    fn any_type(&mut self, keyword: Token<'a>, expected: &str) -> Result<TypeId> {
        match keyword.text() {
            "struct" => self.type_decl(Self::structure),
            "union" => self.type_decl(Self::union),
            "class" => self.type_decl(|p, id| p.class(id, false)),
            "abstract" => {
                self.expect("class")?;
                self.type_decl(|p, id| p.class(id, true))
            }
            "closure" => self.type_decl(Self::closure),
            _ => Err(self.expected_at(keyword, expected)),
        }
    }

    /// Reads the name and type variables of a type, and leaves the rest to `fill_in`.
    fn type_decl(
        &mut self,
        fill_in: impl FnOnce(&mut Self, TypeId) -> Result<()>,
    ) -> Result<TypeId> {
        let (name, span) = self.type_name()?;
        let generics = self.generics()?;
        let arity = generics.len();
        let decl = TypeDecl::new(name.clone(), Vec::new(), DeclKind::Struct);
        let id = self.module.add_type(TypeDecl { generics, span, ..decl });
        self.declare(|p| &mut p.types, "type", name, span, Declared::Type { id, arity })?;
        fill_in(self, id).map(|()| id)
    }

    fn structure(&mut self, id: TypeId) -> Result<()> {
        self.module[id].fields = self.fields()?;
        self.module[id].origin = self.origin()?;
        Ok(())
    }

    fn union(&mut self, id: TypeId) -> Result<()> {
        self.module[id].origin = self.origin()?;
        let cases = self.list("{", "}", |p| {
            let (name, span) = p.name("a case")?;
            let fields = if p.token.is("[") { p.fields()? } else { Vec::new() };
            Ok(Case { name: name.into(), fields, span })
        })?;
        self.module[id].kind = DeclKind::Union(cases);
        Ok(())
    }

    fn class(&mut self, id: TypeId, is_abstract: bool) -> Result<()> {
        if self.token.is("[") {
            self.module[id].fields = self.fields()?;
        }
        self.module[id].kind = DeclKind::Class { base: self.base()?, is_abstract };
        self.methods(id)
    }

    fn closure(&mut self, id: TypeId) -> Result<()> {
        self.module[id].fields = self.fields()?;
        let mut binders = Vec::new();
        loop {
            if self.eat("forall") {
                let variable = self.forall_variable()?;
                binders.push(Binder::Type(self.bind(variable)?));
            } else if self.eat("(") {
                binders.push(Binder::Value(self.variable("a parameter", Self::ty)?));
                self.expect(")")?;
            } else {
                break;
            }
        }
        if binders.is_empty() {
            self.module[id].kind = DeclKind::Object { base: self.base()? };
            return self.methods(id);
        }
        self.expect(":")?;
        let result = self.ty()?;
        self.module[id].origin = self.origin()?;
        self.module[id].kind = DeclKind::Closure(Closure::new(binders, result, Body::default()));
        self.put_off_body(BodyId::Closure(id))
    }

    fn base(&mut self) -> Result<Option<Type>> {
        self.eat("extends").then(|| self.ty()).transpose()
    }

    fn origin(&mut self) -> Result<Option<Name>> {
        self.eat("from").then(|| Ok(self.name("the name of a closure")?.0.into())).transpose()
    }

    fn methods(&mut self, owner: TypeId) -> Result<()> {
        self.module[owner].origin = self.origin()?;
        self.expect("{")?;
        let owners_vars = self.scope.vars.len();
        while !self.eat("}") {
            let dispatch = match self.token.text() {
                "fn" => Dispatch::Direct,
                "virtual" => Dispatch::Virtual,
                "override" => Dispatch::Override,
                "abstract" => Dispatch::Abstract,
                _ => return Err(self.expected("a method or `}`")),
            };
            if dispatch != Dispatch::Direct {
                self.bump();
            }
            self.expect("fn")?;
            self.function(FunctionKind::Method { owner, dispatch })?;
            self.scope.vars.truncate(owners_vars);
        }
        Ok(())
    }

    /// Reads what follows `fn`.
    fn function(&mut self, mut kind: FunctionKind) -> Result<FuncId> {
        let (name, span) = self.name("the name of a function")?;
        let generics = if kind == FunctionKind::Import { Vec::new() } else { self.generics()? };
        let params = self.list("(", ")", |p| p.variable("a parameter", Self::parameter_type))?;
        self.expect(":")?;
        let result = self.ty()?;
        if kind == FunctionKind::Plain && self.eat("for") {
            kind = self.case()?;
        }
        let origin = self.origin()?;

        let name = Name::from(name);
        let function = Function::new(name.clone(), params, result);
        let id = self.module.add_function(Function { kind, generics, span, origin, ..function });
        if self.module[id].owner().is_none() {
            self.declare(|p| &mut p.functions, "function", name, span, id)?;
        }
        match kind {
            FunctionKind::Import | FunctionKind::Method { dispatch: Dispatch::Abstract, .. } => {
                Ok(id)
            }
            _ => self.put_off_body(BodyId::Function(id)).map(|()| id),
        }
    }

    /// Reads what follows `for`.
    fn case(&mut self) -> Result<FunctionKind> {
        let (name, span) = self.name("a generic function")?;
        let generic =
            if self.is_outline { FuncId::new(0) } else { self.function_named(&name, span)? };
        self.expect("<")?;
        let pattern = self.ty()?;
        self.expect(">")?;
        Ok(FunctionKind::Case { generic, pattern })
    }

    fn static_variable(&mut self) -> Result<StaticId> {
        let variable = self.variable("the name of a static", Self::ty)?;
        let name = variable.name.clone();
        let span = variable.span;
        let id = self.module.add_static(variable);
        self.declare(|p| &mut p.statics, "static", name, span, id).map(|()| id)
    }

    fn abbreviation(&mut self) -> Result<()> {
        let (name, span) = self.type_name()?;
        let generics = self.generics()?;
        self.expect("=")?;
        if self.is_outline {
            let declared = Declared::Abbreviation(self.abbreviations.len());
            self.declare(|p| &mut p.types, "type", name, span, declared)?;
            let expansion = Expansion::Unread(self.token);
            self.abbreviations.push(Abbreviation { generics, expansion });
        } else if let Declared::Abbreviation(index) = self.types[&name] {
            self.expand(index, &name, span)?;
        }
        self.ty().map(drop)
    }

    fn type_name(&mut self) -> Result<(Name, FileSpan)> {
        let (name, span) = self.name("the name of a type")?;
        if self.prelude.is_some() {
            self.check(span, names::check_type_name(&name, "declared type"))?;
        }
        Ok((name.into(), span))
    }

    /// Reads type variables, if there are any, and brings them into scope.
    fn generics(&mut self) -> Result<Vec<Name>> {
        if !self.token.is("<") {
            return Ok(Vec::new());
        }
        self.list("<", ">", |p| p.type_variable().and_then(|variable| p.bind(variable)))
    }

    fn bind(&mut self, (name, span): (Name, FileSpan)) -> Result<Name> {
        if self.scope.vars.contains(&name) {
            return Err(self.error(span, Problem::Duplicate { what: "type variable", name }));
        }
        self.scope.vars.push(name.clone());
        let count = self.scope.vars.len();
        self.check(span, Problem::limit(count, limits::BINDERS, "too many type variables"))?;
        Ok(name)
    }

    fn fields(&mut self) -> Result<Vec<Field>> {
        self.list("[", "]", |p| {
            let mutable = p.token.is("mut") && !p.token.next().is(":") && p.eat("mut");
            let Variable { name, ty, span } = p.variable("a field", Self::ty)?;
            Ok(Field { name, ty, mutable, span })
        })
    }

    /// Reads `name: type`.
    pub(super) fn variable(
        &mut self,
        what: &str,
        ty: fn(&mut Self) -> Result<Type>,
    ) -> Result<Variable> {
        let (name, span) = self.name(what)?;
        self.expect(":")?;
        Ok(Variable { name: name.into(), ty: ty(self)?, span })
    }

    /// In the outline, enters `name` in a name space.
    fn declare<T>(
        &mut self,
        space: fn(&mut Self) -> &mut FxHashMap<Name, T>,
        what: &'static str,
        name: Name,
        span: FileSpan,
        meaning: T,
    ) -> Result<()> {
        if !self.is_outline {
            return Ok(());
        }
        let Entry::Vacant(entry) = space(self).entry(name.clone()) else {
            return Err(self.error(span, Problem::Duplicate { what, name }));
        };
        entry.insert(meaning);
        Ok(())
    }

    /// Steps over a body, leaving it for the third pass. An `extern` declaration has none.
    fn put_off_body(&mut self, id: BodyId) -> Result<()> {
        if self.is_extern {
            return Ok(());
        }
        let open = self.token;
        if !self.is_outline {
            self.bodies.push((id, open));
            self.token = self.body_ends.pop_front().expect("the outline met the same bodies");
            return Ok(());
        }
        self.expect("{")?;
        let mut depth = 1;
        while depth > 0 {
            match self.token.kind {
                Kind::End => return Err(self.error(open.span, Problem::Unclosed)),
                Kind::Unterminated => return Err(self.expected("`}`")),
                _ if self.token.is("{") => depth += 1,
                _ if self.token.is("}") => depth -= 1,
                _ => {}
            }
            self.bump();
        }
        self.body_ends.push_back(self.token);
        Ok(())
    }
}
