//! Finds the definition that each `extern` declaration stands for, and checks that the two agree.
//!
//! Functions and statics are found by name. A type is found by unification where it can be: if
//! `f` takes a `T`, then `T` is whatever the real `f` takes, even if a later type has shadowed that
//! one. Only the types that are left are found by name, in order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Definition, Form, Member, NameSpace, Scope};
use crate::problem::Problem;
use crate::{
    Binder, BodyId, DeclKind, Error, Field, FuncId, Function, FunctionKind, Linkage, Module, Name,
    Symbol, Type, TypeId, TypeKind, Verified,
};

/// The declarations of `module` that stand for one in `scope`.
pub(super) fn bind(
    scope: &Scope,
    module: &Verified,
    is_named: bool,
) -> Result<FxHashMap<Symbol, Definition>, Error> {
    let (bindings, unchecked, agreed) = Default::default();
    let mut unifier = Unifier { scope, module, is_named, bindings, unchecked, agreed };
    for space in [NameSpace::Function, NameSpace::Static, NameSpace::Type] {
        for symbol in module.top_level(space) {
            if !unifier.bindings.contains_key(&symbol)
                && let Some(definition) = unifier.find(symbol)?
            {
                unifier.bind(symbol, definition.clone());
                unifier.check_all()?;
            }
        }
    }
    Ok(unifier.bindings)
}

struct Unifier<'a> {
    scope: &'a Scope,
    module: &'a Verified,
    is_named: bool,
    bindings: FxHashMap<Symbol, Definition>,
    /// Those that are bound, and yet to be compared with their definitions.
    unchecked: Vec<Symbol>,
    /// Each type of the module that has been matched with one of a member.
    agreed: FxHashSet<(Type, Member, Type)>,
}

impl<'a> Unifier<'a> {
    /// What the name of `symbol` binds it to, if anything.
    fn find(&self, symbol: Symbol) -> Result<Option<&'a Definition>, Error> {
        let Unifier { scope, module, .. } = *self;
        let space = NameSpace::of(symbol);
        let name = module.name(symbol);
        let kind = symbol.as_function().map(|id| module[id].kind);
        let is_replaceable =
            |it: &&Definition| it.function(Form::Written).is_some_and(|it| it.is_replaceable);
        Ok(match (module.linkage(symbol), kind) {
            (Linkage::Extern(name), _) => Some(scope.find(space, name).ok_or_else(|| {
                let problem = Problem::Undefined { what: space.word(), name: name.clone() };
                module.error(module.span(symbol), problem)
            })?),
            (Linkage::Common, _) => scope.find(space, name),
            (_, Some(FunctionKind::Import)) => scope.find_import(name),
            (Linkage::Public, Some(FunctionKind::Plain)) if self.is_named => {
                scope.find(space, name).filter(is_replaceable)
            }
            _ => None,
        })
    }

    fn bind(&mut self, symbol: Symbol, definition: Definition) {
        self.bindings.insert(symbol, definition);
        self.unchecked.push(symbol);
    }

    /// Comparing one declaration may bind the types that it mentions, which are compared in turn.
    fn check_all(&mut self) -> Result<(), Error> {
        let module = self.module;
        while let Some(symbol) = self.unchecked.pop() {
            let definition = self.bindings[&symbol].clone();
            let exporter = &definition.member;
            let theirs = exporter.module(Form::Written);
            let fault = match (symbol, definition.symbol) {
                (Symbol::Type(id), _) => self.difference(id, &definition).map(String::from),
                (Symbol::Function(id), Symbol::Function(other)) => {
                    let agrees = self.same_signature(&module[id], exporter, &theirs[other]);
                    (!agrees).then(|| contrast(signature(theirs, other), signature(module, id)))
                }
                (Symbol::Static(id), Symbol::Static(other)) => {
                    let show = |module: &Module, ty| module.show_type(&module.types, ty, &[]);
                    let found = module[id].ty;
                    let expected = theirs[other].ty;
                    let agrees = self.same_type(found, exporter, expected);
                    (!agrees).then(|| contrast(show(theirs, expected), show(module, found)))
                }
                _ => unreachable!("a name space holds one sort of declaration"),
            };
            if let Some(fault) = fault {
                let name = definition.name().clone();
                let problem = Problem::Mismatch { name, place: definition.place(), fault };
                return Err(module.error(module.span(symbol), problem));
            }
        }
        Ok(())
    }

    /// How the type `id` differs from its definition, if it does.
    fn difference(&mut self, id: TypeId, definition: &Definition) -> Option<&'static str> {
        let module = self.module;
        let exporter = &definition.member;
        let their_module = exporter.module(Form::Written);
        let ours = &module[id];
        let theirs = &their_module[definition.symbol.as_type().expect("it is a type")];
        let fault = match (&ours.kind, &theirs.kind) {
            (DeclKind::Struct, DeclKind::Struct)
            | (DeclKind::Object { .. }, DeclKind::Object { .. }) => None,
            (DeclKind::Union(ours), DeclKind::Union(theirs)) => {
                let agree = all_pairs(ours, theirs, |ours, theirs| {
                    ours.name == theirs.name
                        && self.same_fields(&ours.fields, exporter, &theirs.fields)
                });
                (!agree).then_some("their cases differ")
            }
            (DeclKind::Class { is_abstract: a, .. }, DeclKind::Class { is_abstract: b, .. }) => {
                (a != b).then_some("only one is abstract")
            }
            (DeclKind::Closure(ours), DeclKind::Closure(theirs)) => {
                let agree = all_pairs(&ours.binders, &theirs.binders, |a, b| match (a, b) {
                    (Binder::Type(_), Binder::Type(_)) => true,
                    (Binder::Value(a), Binder::Value(b)) => self.same_type(a.ty, exporter, b.ty),
                    _ => false,
                });
                let agree = agree && self.same_type(ours.result, exporter, theirs.result);
                (!agree).then_some("their binders or results differ")
            }
            _ => Some("they are different sorts of type"),
        };
        let same_base = all_pairs(ours.base().as_slice(), theirs.base().as_slice(), |&a, &b| {
            self.same_type(a, exporter, b)
        });
        let their_methods = definition.methods(Form::Written);
        let same_methods = all_pairs(module.methods(id), their_methods, |&a, &b| {
            let a = &module[a];
            let b = &their_module[b];
            a.name == b.name && dispatch(a) == dispatch(b) && self.same_signature(a, exporter, b)
        });
        let rules = [
            (ours.generics.len() == theirs.generics.len(), "their type variables differ"),
            (ours.has_identity == theirs.has_identity, "only one has identity"),
            (theirs.is_open || !ours.is_open, "that class is not open"),
            (self.same_fields(&ours.fields, exporter, &theirs.fields), "their fields differ"),
            (same_base, "their bases differ"),
            (same_methods, "their methods differ"),
        ];
        fault.or(rules.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault))
    }

    fn same_fields(&mut self, ours: &[Field], exporter: &Member, theirs: &[Field]) -> bool {
        all_pairs(ours, theirs, |a, b| {
            a.name == b.name && a.mutable == b.mutable && self.same_type(a.ty, exporter, b.ty)
        })
    }

    fn same_signature(&mut self, ours: &Function, exporter: &Member, theirs: &Function) -> bool {
        ours.generics.len() == theirs.generics.len()
            && all_pairs(&ours.params, &theirs.params, |a, b| self.same_type(a.ty, exporter, b.ty))
            && self.same_type(ours.result, exporter, theirs.result)
    }

    /// Whether `ours` is the type that `exporter` calls `theirs`, once the types in it are bound.
    fn same_type(&mut self, ours: Type, exporter: &Member, theirs: Type) -> bool {
        let our_kind = &self.module.types[ours];
        let their_kind = &exporter.module(Form::Written).types[theirs];
        let key = (ours, exporter.clone(), theirs);
        if self.agreed.contains(&key) {
            return true;
        }
        let same_constructor = match (our_kind, their_kind) {
            (TypeKind::Named(a, a_args), TypeKind::Named(b, b_args)) => {
                a_args.len() == b_args.len() && self.same_declaration(*a, exporter, *b)
            }
            _ => our_kind.map(|_| Type::UNIT) == their_kind.map(|_| Type::UNIT),
        };
        let mut parts = our_kind.children().zip(their_kind.children());
        same_constructor
            && crate::with_stack(|| parts.all(|(a, b)| self.same_type(a, exporter, b)))
            && self.agreed.insert(key)
    }

    fn same_declaration(&mut self, ours: TypeId, exporter: &Member, theirs: TypeId) -> bool {
        let module = self.module;
        if module.is_prelude_type(ours) || module.is_prelude_type(theirs) {
            return ours == theirs;
        }
        let definition = exporter.resolve(Form::Written, theirs);
        if let Some(bound) = self.bindings.get(&ours.into()) {
            return *bound == definition;
        }
        let name: &Name = match module.linkage(ours) {
            Linkage::Extern(name) => name,
            Linkage::Common => &module[ours].name,
            Linkage::Public | Linkage::Private => return false,
        };
        let has_name = name == definition.name();
        if has_name {
            self.bind(ours.into(), definition);
        }
        has_name
    }
}

fn all_pairs<A, B>(a: &[A], b: &[B], mut agree: impl FnMut(&A, &B) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
}

fn dispatch(method: &Function) -> Option<crate::Dispatch> {
    if let FunctionKind::Method { dispatch, .. } = method.kind { Some(dispatch) } else { None }
}

fn signature(module: &Module, id: FuncId) -> String {
    let context = module.context(BodyId::Function(id));
    let vars = &context.type_vars;
    let show = |ty| module.show_type(&module.types, ty, vars);
    let generics = if vars.is_empty() { String::new() } else { format!("<{}>", vars.join(", ")) };
    let params: Vec<String> = context.params.iter().map(|param| show(param.ty)).collect();
    format!("{generics}({}): {}", params.join(", "), show(context.result))
}

fn contrast(expected: String, found: String) -> String {
    if expected == found {
        format!("both have `{found}`, but a type in it has been declared again since")
    } else {
        format!("expected `{expected}`, found `{found}`")
    }
}
