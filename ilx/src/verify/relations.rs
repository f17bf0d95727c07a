//! The rules that hold between declarations, each of which is well formed by itself.

use rustc_hash::{FxHashMap, FxHashSet};

use super::decls::well_formed;
use super::{Site, Verifier};
use crate::hierarchy::Member;
use crate::problem::Problem;
use crate::subtype::Supertypes;
use crate::verified::Cases;
use crate::{
    BodyId, DeclKind, Dispatch, Error, FuncId, FunctionKind, Module, Type, TypeId, TypeKind, Types,
};

impl Verifier<'_> {
    pub(super) fn relations(&mut self, supertypes: &Supertypes) -> Result<Cases, Error> {
        let module = self.module;
        let mut structs =
            Structs { module, types: &self.types, stored: FxHashMap::default(), path: Vec::new() };
        for id in module.type_ids() {
            let site = |id| Site::Type(id, module[id].span);
            structs.visit(id).map_err(|last| {
                self.error(site(last), Problem::StructCycle(module[last].name.clone()))
            })?;
            self.at(site(id), self.abstract_methods(supertypes, id))?;
        }
        let mut cases = Cases::default();
        for id in module.function_ids() {
            let checked = match module[id].kind {
                FunctionKind::Method { owner, .. } => self.method(supertypes, owner, id),
                FunctionKind::Case { generic, pattern } => {
                    self.case(&mut cases, id, generic, pattern)
                }
                FunctionKind::Plain | FunctionKind::Import => Ok(()),
            };
            let checked = checked.and_then(|()| self.check_type_count());
            self.at(Site::Function(id, module[id].span), checked)?;
        }
        Ok(cases)
    }

    fn abstract_methods(&self, supertypes: &Supertypes, id: TypeId) -> Result<(), Problem> {
        let module = self.module;
        let hierarchy = &supertypes.hierarchy;
        let is_abstract = matches!(module[id].kind, DeclKind::Class { is_abstract: true, .. });
        if is_abstract || hierarchy[id].abstract_methods == 0 {
            return Ok(());
        }
        let is_left = |&&method: &&FuncId| {
            matches!(module[method].kind, FunctionKind::Method { dispatch: Dispatch::Abstract, .. })
                && matches!(hierarchy.member(id, &module[method].name), Some(Member::Method(m)) if m == method)
        };
        let classes = std::iter::successors(Some(id), |&class| hierarchy[class].base);
        let left = classes.flat_map(|class| &hierarchy[class].methods).find(is_left);
        let method = module[*left.expect("an abstract method was counted")].name.clone();
        Err(Problem::AbstractLeft { class: module[id].name.clone(), method })
    }

    fn method(
        &mut self,
        supertypes: &Supertypes,
        owner: TypeId,
        id: FuncId,
    ) -> Result<(), Problem> {
        let module = self.module;
        let Some((old, _)) = supertypes.hierarchy.overridden(id) else { return Ok(()) };
        let (first, count) = (module[owner].generics.len(), module[id].generics.len());
        let same_generics = module[old].generics.len() == count;
        let fault = "must have as many type variables as the method that it overrides";
        well_formed(&module[id].name, same_generics, fault)?;

        let this = self.types.declared(owner, first);
        let base = module[old]
            .owner()
            .and_then(|base| supertypes.as_base(module, &mut self.types, this, base));
        let base = base.expect("an override replaces a method of a base");
        let mut args: Vec<Type> = self.types[base].children().collect();
        args.extend((first..first + count).map(|index| self.types.var(index as u32)));
        self.same_signature(id, old, &args)
    }

    fn case(
        &mut self,
        cases: &mut Cases,
        id: FuncId,
        generic: FuncId,
        pattern: Type,
    ) -> Result<(), Problem> {
        let target = self.module.get_function(generic).ok_or(Problem::Dangling("a function"))?;
        let takes_cases = target.kind == FunctionKind::Plain
            && target.generics.len() == 1
            && !self.module.is_prelude_function(generic);
        let fault = "cannot have cases: it is not a plain `fn` with one type variable";
        well_formed(&target.name, takes_cases, fault)?;

        let vars = &self.module[id].generics;
        let kind = &self.types[pattern];
        let is_constructor = !matches!(
            kind,
            TypeKind::Var(_) | TypeKind::Forall(_) | TypeKind::FnPtr(..) | TypeKind::Buffer(..)
        );
        let args = kind.children().map(|child| self.types[child].clone());
        if !is_constructor || !args.eq((0..vars.len() as u32).map(TypeKind::Var)) {
            return Err(Problem::BadPattern(self.show(pattern, vars)));
        }
        if cases
            .by_constructor
            .insert((generic, Cases::constructor(&self.types, pattern)), id)
            .is_some()
        {
            let pattern = self.show(pattern, vars);
            return Err(Problem::DuplicateCase { generic: target.name.clone(), pattern });
        }
        cases.of_generic.entry(generic).or_default().push(id);
        self.same_signature(id, generic, &[pattern])
    }

    /// Checks that `id` has the signature that `model` has at these type arguments.
    fn same_signature(&mut self, id: FuncId, model: FuncId, args: &[Type]) -> Result<(), Problem> {
        let module = self.module;
        let signature =
            |id: FuncId| module[id].params.iter().map(|p| p.ty).chain([module[id].result]);
        let expected: Vec<Type> =
            signature(model).map(|ty| self.types.substitute(ty, args)).collect();
        if signature(id).eq(expected.iter().copied()) {
            return Ok(());
        }
        let vars = module.context(BodyId::Function(id)).type_vars;
        let show = |types: Vec<Type>| {
            let mut shown: Vec<String> = types.into_iter().map(|ty| self.show(ty, &vars)).collect();
            let result = shown.pop().unwrap_or_default();
            format!("({}): {result}", shown.join(", "))
        };
        let (expected, found) = (show(expected), show(signature(id).collect()));
        Err(Problem::Signature { name: module[id].name.clone(), expected, found })
    }
}

/// Finds a struct that contains itself. `Wrap<S>` contains `S` only if `Wrap` stores its argument
/// in place, so the search learns that of each struct as it goes.
struct Structs<'a> {
    module: &'a Module,
    types: &'a Types,
    /// The type variables that each struct stores in place; `None` while it is on `path`.
    stored: FxHashMap<TypeId, Option<Vec<u32>>>,
    path: Vec<TypeId>,
}

impl Structs<'_> {
    /// Fails with the last declaration of a cycle.
    fn visit(&mut self, id: TypeId) -> Result<Vec<u32>, TypeId> {
        if !matches!(self.module[id].kind, DeclKind::Struct) {
            return Ok(Vec::new());
        }
        if let Some(known) = self.stored.get(&id) {
            let cycle = self.path.iter().rev().take_while(|&&other| other != id);
            return known.clone().ok_or_else(|| cycle.fold(id, |last, &other| last.max(other)));
        }
        self.stored.insert(id, None);
        self.path.push(id);
        let mut vars = Vec::new();
        let mut seen = FxHashSet::default();
        let mut pending: Vec<Type> = self.module[id].fields.iter().map(|field| field.ty).collect();
        while let Some(ty) = pending.pop() {
            match self.types[ty] {
                TypeKind::Var(index) if seen.insert(ty) => vars.push(index),
                TypeKind::Named(inner, ref args) if seen.insert(ty) => {
                    let stored = crate::with_stack(|| self.visit(inner))?;
                    pending.extend(stored.into_iter().map(|index| args[index as usize]));
                }
                _ => {}
            }
        }
        self.path.pop();
        self.stored.insert(id, Some(vars.clone()));
        Ok(vars)
    }
}
