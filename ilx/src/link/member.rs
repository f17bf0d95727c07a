//! A module whose `extern` declarations have been bound.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Body, DeclKind, FuncId, Function, FunctionKind, Linkage, Module, Name, Symbol, TypeId, Verified,
};

/// One module of a program. Adding a module twice makes two members, each with types and statics of
/// its own, so members are equal only if they are the same one. A clone is cheap.
#[derive(Clone)]
pub struct Member(Arc<Linked>);

struct Linked {
    written: Declarations,
    erased: Option<Declarations>,
    /// The declarations that stand for an earlier member's. Those are never bound in turn.
    bindings: FxHashMap<Symbol, Definition>,
    is_named: bool,
}

/// A member before or after erasure, which keeps every id and adds some.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Written,
    Erased,
}

/// A module, with the little that is still needed of its proof.
struct Declarations {
    module: Module,
    methods: FxHashMap<TypeId, Vec<FuncId>>,
    extended: FxHashSet<TypeId>,
    /// Its cases of generic functions, under the generic and under the type of the pattern.
    cases: FxHashMap<Symbol, Vec<FuncId>>,
}

/// A declaration of a member, which is the same thing to every module that uses it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Definition {
    pub member: Member,
    pub symbol: Symbol,
}

impl Declarations {
    fn new(module: Module) -> Declarations {
        let mut methods = FxHashMap::<_, Vec<_>>::default();
        let mut cases = FxHashMap::<_, Vec<_>>::default();
        for id in module.function_ids() {
            match module[id].kind {
                FunctionKind::Method { owner, .. } => methods.entry(owner).or_default().push(id),
                FunctionKind::Case { generic, pattern } => {
                    let constructor = module.declaration_of(pattern).map(Symbol::Type);
                    for key in constructor.into_iter().chain([generic.into()]) {
                        cases.entry(key).or_default().push(id);
                    }
                }
                FunctionKind::Plain | FunctionKind::Import => {}
            }
        }
        let bases = module.type_ids().filter_map(|id| module.declaration_of(module[id].base()?));
        Declarations { extended: bases.collect(), methods, cases, module }
    }

    /// Keeps only what a later module is checked against.
    fn drop_bodies(&mut self) {
        for id in self.module.function_ids() {
            self.module[id].body = None;
        }
        for id in self.module.type_ids() {
            if let DeclKind::Closure(closure) = &mut self.module[id].kind {
                closure.body = Body::default();
            }
        }
    }
}

impl Member {
    pub(super) fn new(
        module: &Verified,
        erased: Option<Verified>,
        bindings: FxHashMap<Symbol, Definition>,
        is_named: bool,
    ) -> Member {
        let mut written = Declarations::new(Module::clone(module));
        let erased = erased.map(|erased| Declarations::new(erased.into_module()));
        if erased.is_some() {
            written.drop_bodies();
        }
        Member(Arc::new(Linked { written, erased, bindings, is_named }))
    }

    fn declarations(&self, form: Form) -> &Declarations {
        match form {
            Form::Written => &self.0.written,
            Form::Erased => self.0.erased.as_ref().expect("it was bound with its erasure"),
        }
    }

    pub fn module(&self, form: Form) -> &Module {
        &self.declarations(form).module
    }

    pub(super) fn is_named(&self) -> bool {
        self.0.is_named
    }

    /// Whether a declaration other than a method stands for an earlier member's.
    pub(super) fn is_bound(&self, symbol: Symbol) -> bool {
        self.0.bindings.contains_key(&symbol)
    }

    /// The declaration itself, whatever it stands for.
    pub fn at(&self, symbol: impl Into<Symbol>) -> Definition {
        Definition { member: self.clone(), symbol: symbol.into() }
    }

    /// What the member's code means by `symbol`.
    pub fn resolve(&self, form: Form, symbol: impl Into<Symbol>) -> Definition {
        let symbol = symbol.into();
        if let Symbol::Function(id) = symbol
            && let Some(owner) = self.module(form)[id].owner()
            && let Some(class) = self.0.bindings.get(&owner.into())
        {
            let index = self.methods(form, owner).binary_search(&id).expect("it is a method");
            return class.member.at(class.methods(form)[index]);
        }
        self.0.bindings.get(&symbol).cloned().unwrap_or_else(|| self.at(symbol))
    }

    fn methods(&self, form: Form, class: TypeId) -> &[FuncId] {
        self.declarations(form).methods.get(&class).map_or(&[], Vec::as_slice)
    }

    /// The declarations that stand for no earlier one, in order.
    pub fn definitions(&self, form: Form) -> impl Iterator<Item = Definition> {
        let all = self.module(form).symbols().map(move |symbol| self.resolve(form, symbol));
        all.filter(move |definition| definition.member == *self)
    }

    /// The imports that no earlier member declares, in order.
    pub fn imports(&self) -> impl Iterator<Item = Definition> {
        self.definitions(Form::Written).filter(|it| {
            it.function(Form::Written).is_some_and(|it| it.kind == FunctionKind::Import)
        })
    }

    /// Each earlier `replaceable fn` that it redefines, with the declaration that has the new body.
    pub fn replacements(&self) -> impl Iterator<Item = (&Definition, Definition)> {
        let module = self.module(Form::Written);
        let is_defined = |&id: &FuncId| module[id].kind == FunctionKind::Plain;
        let own = module.function_ids().filter(is_defined).filter(|&id| !module.is_extern(id));
        own.filter_map(|id| Some((self.0.bindings.get(&id.into())?, self.at(id))))
    }

    /// The members whose declarations it uses, some of them many times.
    pub fn dependencies(&self) -> impl Iterator<Item = &Member> {
        self.0.bindings.values().map(|definition| &definition.member)
    }
}

impl Definition {
    pub fn name(&self) -> &Name {
        self.member.module(Form::Written).name(self.symbol)
    }

    pub fn linkage(&self, form: Form) -> &Linkage {
        self.member.module(form).linkage(self.symbol)
    }

    pub fn function(&self, form: Form) -> Option<&Function> {
        self.symbol.as_function().map(|id| &self.member.module(form)[id])
    }

    /// The methods that it declares itself, if it is a type, in order.
    pub fn methods(&self, form: Form) -> &[FuncId] {
        self.symbol.as_type().map_or(&[], |id| self.member.methods(form, id))
    }

    /// Whether it is a class that another of its own member extends.
    pub fn is_extended(&self, form: Form) -> bool {
        let extended = &self.member.declarations(form).extended;
        self.symbol.as_type().is_some_and(|id| extended.contains(&id))
    }

    /// Its member's cases of this generic function, or for this type.
    pub fn cases(&self, form: Form) -> &[FuncId] {
        self.member.declarations(form).cases.get(&self.symbol).map_or(&[], Vec::as_slice)
    }

    /// Where it is declared, for a message.
    pub(super) fn place(&self) -> String {
        let module = self.member.module(Form::Written);
        match module.locate(module.span(self.symbol)) {
            Some(place) => format!("{}:{}:{}", place.file, place.line, place.column),
            None => module.source_name.to_string(),
        }
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Member) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Member {}

impl Hash for Member {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

/// Frees a chain of any length in a loop.
impl Drop for Linked {
    fn drop(&mut self) {
        let mut dying: Vec<Definition> = std::mem::take(&mut self.bindings).into_values().collect();
        while let Some(definition) = dying.pop() {
            if let Some(mut linked) = Arc::into_inner(definition.member.0) {
                dying.extend(std::mem::take(&mut linked.bindings).into_values());
            }
        }
    }
}
