//! Each declaration by itself: its names, its shape and the types that it writes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Author, Site, Verifier};
use crate::hierarchy::Hierarchy;
use crate::problem::Problem;
use crate::verified::Names;
use crate::{
    Binder, BodyId, Case, Closure, DeclKind, Dispatch, Error, Field, FuncId, FunctionKind, Name,
    TypeId, Variable, limits, names,
};

impl Verifier<'_> {
    pub(super) fn declarations(&mut self, hierarchy: &Hierarchy) -> Result<Names, Error> {
        let module = self.module;
        let mut names = Names::default();
        for id in module.type_ids() {
            let decl = &module[id];
            let site = Site::Type(id, module[id].span);
            if self.author != Author::Prelude {
                self.at(site, names::check_type_name(&decl.name, "declared type"))?;
            }
            self.at(site, self.declare(&mut names.types, "type", &decl.name, id))?;
            let node = &hierarchy[id];
            let fields = node.first_field as usize + decl.fields.len();
            self.at(site, self.limit(fields, limits::FIELDS, "too many fields or captures"))?;
            let depth = node.depth as usize;
            self.at(site, self.limit(depth, limits::INHERITANCE_DEPTH, "too many base classes"))?;
            self.type_decl(id)?;
        }
        for id in module.static_ids() {
            let site = Site::Static(id);
            self.at(site, self.declare(&mut names.statics, "static", &module[id].name, id))?;
            let checked = self.check_type(module[id].ty, 0, site);
            self.at(site, checked)?;
        }
        for id in module.function_ids() {
            let function = &module[id];
            let site = Site::Function(id, module[id].span);
            let declared = match function.owner() {
                Some(_) => names::check_name(&function.name),
                None => self.declare(&mut names.functions, "function", &function.name, id),
            };
            self.at(site, declared)?;
            self.function(id)?;
        }
        Ok(names)
    }

    fn declare<T>(
        &self,
        space: &mut FxHashMap<Name, T>,
        what: &'static str,
        name: &Name,
        id: T,
    ) -> Result<(), Problem> {
        match space.insert(name.clone(), id) {
            Some(_) if self.author == Author::Linker => Ok(()),
            Some(_) => Err(Problem::Duplicate { what, name: name.clone() }),
            None if self.author == Author::Prelude => Ok(()),
            None => names::check_name(name),
        }
    }

    fn type_decl(&mut self, id: TypeId) -> Result<(), Error> {
        let decl = &self.module[id];
        let site = Site::Type(id, decl.span);
        self.at(site, self.type_variables(&decl.generics))?;
        if decl.is_closure() {
            self.note_unerased("a closure");
        }
        if let Some(base) = decl.base() {
            let checked = self.check_type(base, decl.generics.len(), site);
            self.at(site, checked)?;
        }
        self.fields(id, &decl.fields)?;
        match &decl.kind {
            DeclKind::Union(cases) => self.union(id, cases),
            DeclKind::Closure(closure) => self.closure(id, closure),
            DeclKind::Struct | DeclKind::Class { .. } | DeclKind::Object { .. } => Ok(()),
        }
    }

    fn fields(&mut self, owner: TypeId, fields: &[Field]) -> Result<(), Error> {
        let decl = &self.module[owner];
        // The zero of a struct is one constant, so even a struct with identity never changes.
        let is_immutable = match decl.kind {
            DeclKind::Struct => true,
            DeclKind::Union(_) => !decl.has_identity,
            DeclKind::Class { .. } | DeclKind::Closure(_) | DeclKind::Object { .. } => false,
        };
        for field in fields {
            let site = Site::Type(owner, field.span);
            if field.mutable && is_immutable {
                return Err(self.error(site, Problem::MutableValue(field.name.clone())));
            }
            self.at(site, names::check_name(&field.name))?;
            let checked = self.check_type(field.ty, decl.generics.len(), site);
            self.at(site, checked)?;
        }
        Ok(())
    }

    fn union(&mut self, id: TypeId, cases: &[Case]) -> Result<(), Error> {
        let decl = &self.module[id];
        let site = |span| Site::Type(id, span);
        self.at(site(decl.span), well_formed(&decl.name, !cases.is_empty(), "has no cases"))?;
        let only_cases = decl.fields.is_empty();
        self.at(
            site(decl.span),
            well_formed(&decl.name, only_cases, "has fields outside its cases"),
        )?;
        self.at(site(decl.span), self.limit(cases.len(), limits::CASES, "too many cases"))?;
        self.distinct("case", cases.iter().map(|case| (&case.name, case.span)), site)?;
        for case in cases {
            self.at(
                site(case.span),
                self.limit(case.fields.len(), limits::FIELDS, "too many fields"),
            )?;
            self.distinct(
                "field",
                case.fields.iter().map(|field| (&field.name, field.span)),
                site,
            )?;
            self.fields(id, &case.fields)?;
        }
        Ok(())
    }

    fn closure(&mut self, id: TypeId, closure: &Closure) -> Result<(), Error> {
        let decl = &self.module[id];
        let site = Site::Type(id, decl.span);
        let binders = closure.binders.len();
        self.at(site, well_formed(&decl.name, binders > 0, "has a body but no binders"))?;
        self.at(site, self.limit(binders, limits::BINDERS, "too many binders"))?;
        let mut vars = decl.generics.len();
        for binder in &closure.binders {
            match binder {
                Binder::Type(_) => vars += 1,
                Binder::Value(param) => self.variable(BodyId::Closure(id), param, vars, false)?,
            }
        }
        self.signature_and_locals(BodyId::Closure(id))
    }

    fn function(&mut self, id: FuncId) -> Result<(), Error> {
        let function = &self.module[id];
        let site = Site::Function(id, function.span);
        let is_import = function.kind == FunctionKind::Import;
        let is_abstract =
            matches!(function.kind, FunctionKind::Method { dispatch: Dispatch::Abstract, .. });
        let is_bodiless = is_import || is_abstract || self.module.is_extern(id);
        let rules = [
            (
                function.body.is_some() || is_bodiless || self.author == Author::Linker,
                "has no body",
            ),
            (function.body.is_none() || !is_bodiless, "cannot have a body"),
            (function.generics.is_empty() || !is_import, "is an import, so it cannot be generic"),
        ];
        for (holds, fault) in rules {
            self.at(site, well_formed(&function.name, holds, fault))?;
        }
        self.at(site, self.limit(function.params.len(), limits::BINDERS, "too many parameters"))?;

        let owners_vars = function.owner().map_or(0, |owner| self.module[owner].generics.len());
        let vars = owners_vars + function.generics.len();
        for param in &function.params {
            self.variable(BodyId::Function(id), param, vars, !is_import)?;
        }
        if let FunctionKind::Case { pattern, .. } = function.kind {
            let checked = self.check_type(pattern, vars, site);
            self.at(site, checked)?;
        }
        self.signature_and_locals(BodyId::Function(id))
    }

    /// What functions and closures have in common.
    fn signature_and_locals(&mut self, id: BodyId) -> Result<(), Error> {
        let context = self.module.context(id);
        let vars = context.type_vars.len();
        let site = |span| Site::in_body(id, span);
        self.at(site(context.span), self.type_variables(&context.type_vars))?;
        let result = self.check_type(context.result, vars, site(context.span));
        self.at(site(context.span), result)?;

        if let Some(param) = context.params.iter().find(|param| &*param.name == "self") {
            let problem = Problem::Reserved { what: "parameter", name: param.name.clone() };
            return Err(self.error(site(param.span), problem));
        }
        self.distinct("parameter", context.params.iter().map(|p| (&p.name, p.span)), site)?;
        let locals = context.body.map_or(&[][..], |body| &body.locals);
        self.distinct("local", locals.iter().map(|local| (&local.name, local.span)), site)?;
        locals.iter().try_for_each(|local| self.variable(id, local, vars, false))
    }

    fn variable(
        &mut self,
        id: BodyId,
        variable: &Variable,
        vars: usize,
        may_be_address: bool,
    ) -> Result<(), Error> {
        let site = Site::in_body(id, variable.span);
        let check = if may_be_address { Self::check_parameter_type } else { Self::check_type };
        let checked = check(self, variable.ty, vars, site);
        self.at(site, checked)
    }

    fn type_variables(&self, vars: &[Name]) -> Result<(), Problem> {
        self.limit(vars.len(), limits::BINDERS, "too many type variables")?;
        for (index, name) in vars.iter().enumerate() {
            names::check_type_name(name, "type variable")?;
            if vars[..index].contains(name) {
                return Err(Problem::Duplicate { what: "type variable", name: name.clone() });
            }
        }
        Ok(())
    }

    /// Checks the names of one name space.
    pub(super) fn distinct<'n, At>(
        &self,
        what: &'static str,
        names: impl Iterator<Item = (&'n Name, At)>,
        site: impl Fn(At) -> Site,
    ) -> Result<(), Error> {
        let mut seen = FxHashSet::default();
        for (name, at) in names {
            let duplicate = || Err(Problem::Duplicate { what, name: name.clone() });
            self.at(
                site(at),
                if seen.insert(name) { names::check_name(name) } else { duplicate() },
            )?;
        }
        Ok(())
    }
}

pub(super) fn well_formed(name: &Name, holds: bool, fault: &'static str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::Malformed { name: name.clone(), fault }) }
}
