//! Declaring types, statics and top-level functions.

use super::names::{Names, unreserved};
use super::tree::{Checked, Definition, Tree, mistake, require};
use super::types::Generics;
use super::{Builder, Expr, Var};
use crate::{
    Case, DeclKind, Field, FileSpan, FuncId, Function, FunctionKind, Instr, Name, Place, StaticId,
    Type, TypeDecl, TypeId, Variable,
};

/// Declarations. A name that is already taken gets a suffix, so the first to ask for one keeps it.
impl Builder {
    /// Names a type, with these [type variables](Builder::type_var), so that it can be mentioned
    /// before it is defined. Define it before any expression makes or examines one.
    pub fn declare_type(&self, name: impl Into<Name>, generics: &[Type]) -> TypeId {
        self.edit(|tree| tree.check_binders(generics));
        let tree = &mut *self.tree.borrow_mut();
        let name = tree.type_names.fresh(&unreserved(name.into()));
        let mut decl = TypeDecl::new(name, Vec::new(), DeclKind::Struct);
        decl.generics = Generics::new(tree, generics).names;
        decl.span = tree.span(tree.here);
        let id = tree.module.add_type(decl);
        tree.type_generics.insert(id, generics.into());
        tree.undefined_types.insert(id, tree.here);
        id
    }

    /// Defines a declared type as a struct: an immutable value with these fields.
    pub fn define_struct(&self, id: TypeId, fields: &[Field]) {
        self.define_type(id, fields, |_, _| Ok(DeclKind::Struct));
    }

    /// Defines a declared type as a union: an immutable value that is one of these cases.
    pub fn define_union(&self, id: TypeId, cases: &[Case]) {
        self.define_type(id, &[], |tree, generics| {
            let mut cases = cases.to_vec();
            for case in &mut cases {
                case.fields = tree.numbered_fields(generics, &case.fields)?;
                case.span = tree.span_or_here(case.span);
            }
            Ok(DeclKind::Union(cases))
        });
    }

    /// Defines a declared type as a class, whose fields, which may be mutable, follow its base's.
    pub fn define_class(&self, id: TypeId, base: Option<Type>, fields: &[Field]) {
        self.define_type(id, fields, |tree, generics| tree.class(id, generics, base, false));
    }

    /// As [`Builder::define_class`], for a class that may have abstract methods.
    pub fn define_abstract_class(&self, id: TypeId, base: Option<Type>, fields: &[Field]) {
        self.define_type(id, fields, |tree, generics| tree.class(id, generics, base, true));
    }

    /// Declares a type `identity`: each construction of it, or of a subclass, is then equal only to
    /// itself. A union with identity may have mutable fields. Call it at any time.
    pub fn give_identity(&self, id: TypeId) {
        self.tree.borrow_mut().module[id].has_identity = true;
    }

    fn define_type(
        &self,
        id: TypeId,
        fields: &[Field],
        kind: impl FnOnce(&mut Tree, &mut Generics) -> Checked<DeclKind>,
    ) {
        self.edit(|tree| {
            let is_new = tree.undefined_types.remove(&id).is_some();
            require!(is_new, DuplicateName, "`{}` is already defined", tree.module[id].name);
            let mut generics = Generics::new(tree, &tree.type_generics[&id].clone());
            tree.module[id].kind = kind(tree, &mut generics)?;
            tree.module[id].fields = tree.numbered_fields(&mut generics, fields)?;
            Ok(())
        });
    }

    /// Declares a static variable, which starts at zero.
    pub fn declare_static(&self, name: impl Into<Name>, ty: Type) -> StaticId {
        self.edit(|tree| Generics::default().checked(tree, ty));
        let tree = &mut *self.tree.borrow_mut();
        let mut variable = Variable::new(tree.static_names.fresh(&name.into()), ty);
        variable.span = tree.span(tree.here);
        tree.module.add_static(variable)
    }

    /// Reads a static variable.
    pub fn load_static(&self, id: StaticId) -> Expr {
        self.op(&[], |tree| Ok((Instr::Load(Place::Static(id)), tree.module[id].ty)))
    }

    /// Writes a static variable, and gives `unit`.
    pub fn store_static(&self, id: StaticId, value: Expr) -> Expr {
        self.op(&[value], |tree| {
            let Variable { name, ty, .. } = tree.module[id].clone();
            tree.expect(value, ty, format_args!("`{name}`"))?;
            Ok((Instr::Store(Place::Static(id)), Type::UNIT))
        })
    }

    /// Declares a top-level function. It can be [called](Builder::call) at once, by its own body
    /// too and at any type arguments, and must be [defined](Builder::define) before the end.
    pub fn declare(
        &self,
        name: impl Into<Name>,
        generics: &[Type],
        params: &[Var],
        result: Type,
    ) -> FuncId {
        let tree = &mut *self.tree.borrow_mut();
        let name = tree.function_names.fresh(&name.into());
        tree.declare_function(name, generics, None, params, result)
    }

    /// Gives a declared function or method its body, in which its parameters are bound.
    pub fn define(&self, function: FuncId, body: Expr) {
        self.edit(|tree| {
            let name = tree.module[function].name.clone();
            let waiting = tree.definitions.get_mut(&function).filter(|def| def.body.is_none());
            let mistake = || mistake!(DuplicateName, "`{name}` is not waiting for a body");
            let definition = waiting.ok_or_else(mistake)?;
            definition.body = Some(body);
            let result = definition.result;
            tree.expect(body, result, format_args!("the result of `{name}`"))
        });
    }

    /// Declares a function that the host supplies. Asking for it again gives the same one. An import
    /// keeps its name: a function that has that name, or asks for it later, gets a suffix.
    pub fn import(&self, name: impl Into<Name>, params: &[Type], result: Type) -> FuncId {
        let name = name.into();
        let id = self.tree.borrow_mut().import(&name, params, result);
        self.edit(|tree| {
            let import = &tree.module[id];
            require!(import.name == name, Declaration, "an import cannot be named `{name}`");
            let agrees = import.params.iter().map(|param| &param.ty).eq(params);
            require!(
                agrees && import.result == result,
                DuplicateName,
                "`{name}` is imported with two signatures"
            );
            let mut types = params.iter().chain([&result]);
            types.try_for_each(|&ty| Generics::default().checked(tree, ty).map(drop))
        });
        id
    }

    /// Makes the declared function `case` stand in for `generic`, a function with one type
    /// variable, wherever that is instantiated at the constructor of `pattern`. The pattern is a
    /// constructor applied to `case`'s own type variables, as in [`FunctionKind::Case`].
    pub fn add_case(&self, generic: FuncId, pattern: Type, case: FuncId) {
        self.edit(|tree| {
            let is_plain = tree.module[case].kind == FunctionKind::Plain;
            let declared = tree.definitions.get(&case).filter(|_| is_plain);
            let mistake = || mistake!(Declaration, "`{}` cannot be a case", tree.module[case].name);
            let generics = declared.ok_or_else(mistake)?.generics.clone();
            let pattern = Generics::new(tree, &generics).checked(tree, pattern)?;
            tree.module[case].kind = FunctionKind::Case { generic, pattern };
            Ok(())
        });
    }
}

impl Tree {
    fn span_or_here(&self, span: FileSpan) -> FileSpan {
        if span == FileSpan::default() { self.span(self.here) } else { span }
    }

    fn numbered_fields(
        &mut self,
        generics: &mut Generics,
        fields: &[Field],
    ) -> Checked<Vec<Field>> {
        let mut fields = fields.to_vec();
        for field in &mut fields {
            field.ty = generics.checked(self, field.ty)?;
            field.span = self.span_or_here(field.span);
        }
        Ok(fields)
    }

    fn class(
        &mut self,
        id: TypeId,
        generics: &mut Generics,
        base: Option<Type>,
        is_abstract: bool,
    ) -> Checked<DeclKind> {
        for ancestor in base.map(|base| self.ancestry(base)).unwrap_or_default() {
            let is_itself = self.module.types.as_named(ancestor).is_some_and(|named| named.0 == id);
            require!(!is_itself, Declaration, "`{}` extends itself", self.module[id].name);
        }
        let base = base.map(|base| generics.checked(self, base)).transpose()?;
        Ok(DeclKind::Class { base, is_abstract })
    }

    fn import(&mut self, name: &Name, params: &[Type], result: Type) -> FuncId {
        if let Some(&id) = self.imports.get(name) {
            return id;
        }
        let params = params.iter().enumerate().map(|(i, &ty)| Variable::new(format!("x{i}"), ty));
        let mut import = Function::new(self.take_name(name), params.collect(), result);
        (import.kind, import.span) = (FunctionKind::Import, self.span(self.here));
        let id = self.module.add_function(import);
        self.imports.insert(name.clone(), id);
        id
    }

    /// `name`, taken from the function of this module that has it; or else a fresh one.
    fn take_name(&mut self, name: &Name) -> Name {
        let fresh = self.function_names.fresh(name);
        if fresh == *name || crate::names::is_prelude_name(name) {
            return fresh;
        }
        let holder = self.module.function_ids().find(|&id| {
            let function = &self.module[id];
            let is_own = function.body.is_some() || self.definitions.contains_key(&id);
            function.name == *name && function.owner().is_none() && is_own
        });
        match holder {
            Some(id) => std::mem::replace(&mut self.module[id].name, fresh),
            None => fresh,
        }
    }

    /// Adds a function with no body yet, and remembers what the body will bind.
    pub fn declare_function(
        &mut self,
        name: Name,
        generics: &[Type],
        this: Option<Var>,
        params: &[Var],
        result: Type,
    ) -> FuncId {
        let mut numbered = Generics::new(self, generics);
        let checked = self.check_binders(generics).and_then(|()| {
            params
                .iter()
                .try_for_each(|&param| numbered.checked(self, self[param].ty).map(drop))?;
            numbered.checked(self, result)
        });
        self.recover(checked);
        let mut names = Names::without(["self".into()]);
        let variables = params.iter().map(|&param| {
            Variable::new(names.fresh(&self[param].name), numbered.number(self, self[param].ty))
        });
        let mut function = Function::new(name, variables.collect(), numbered.number(self, result));
        (function.generics, function.span) = (numbered.names, self.span(self.here));
        let id = self.module.add_function(function);
        let (generics, params) = (generics.into(), params.into());
        let definition = Definition { generics, this, params, result, body: None, at: self.here };
        self.definitions.insert(id, definition);
        id
    }

    pub fn check_all_defined(&mut self) {
        let mut types: Vec<_> = self.undefined_types.drain().collect();
        types.sort_unstable();
        let types = types.into_iter().map(|(id, at)| (&self.module[id].name, at));
        let functions = self.definitions.iter().filter(|(_, definition)| definition.body.is_none());
        let missing: Vec<_> = types
            .chain(functions.map(|(&id, definition)| (&self.module[id].name, definition.at)))
            .map(|(name, at)| (at, format!("`{name}` is declared but never defined")))
            .collect();
        for (at, message) in missing {
            self.report(at, crate::ErrorKind::Declaration, message);
        }
    }
}
