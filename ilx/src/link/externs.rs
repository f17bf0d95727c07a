//! Gives a new module its `extern` declarations.

use rustc_hash::FxHashSet;

use super::{Copier, NameSpace, Scope};
use crate::{FileSpan, FunctionKind, Linkage, Module, Name, Symbol};

/// What one module has taken from a scope.
#[derive(Clone)]
pub(crate) struct Externs {
    scope: Scope,
    copier: Copier,
}

impl Externs {
    pub fn new(scope: &Scope) -> Externs {
        Externs { scope: scope.clone(), copier: Copier::for_externs() }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The declaration in `module` that stands for `name`, if the scope has that name. Any that
    /// this adds are placed at `span`, where the module first needs them.
    pub fn import(
        &mut self,
        module: &mut Module,
        space: NameSpace,
        name: &str,
        span: FileSpan,
    ) -> Option<Symbol> {
        let first_new = self.copier.count();
        let imported = self.copier.declare(module, self.scope.find(space, name)?.clone());
        for index in first_new..self.copier.count() {
            let (definition, symbol) = self.copier.nth(index);
            match symbol {
                Symbol::Type(id) => {
                    module[id].span = span;
                    module[id].origin = None;
                }
                Symbol::Static(id) => module[id].span = span,
                Symbol::Function(id) => {
                    let function = &mut module[id];
                    function.span = span;
                    function.origin = None;
                    function.is_replaceable = false;
                    if function.kind == FunctionKind::Import {
                        function.kind = FunctionKind::Plain;
                    }
                }
            }
            if !module.is_method(symbol) {
                module.set_linkage(symbol, Linkage::Extern(definition.name().clone()));
            }
        }
        Some(imported)
    }

    /// Adds primes to the name of each imported declaration until it is the only one of that name,
    /// and is not that of some other declaration in the scope.
    pub fn finish(&self, module: &mut Module) {
        let imported = || (0..self.copier.count()).map(|index| self.copier.nth(index));
        let symbols: FxHashSet<Symbol> = imported().map(|(_, symbol)| symbol).collect();
        let mut taken = FxHashSet::default();
        for space in NameSpace::ALL {
            let own = module.top_level(space).filter(|symbol| !symbols.contains(symbol));
            taken.extend(own.map(|symbol| (space, module.name(symbol).clone())));
        }
        for (definition, symbol) in imported() {
            if module.is_method(symbol) {
                continue;
            }
            let space = NameSpace::of(symbol);
            let mut name: Name = definition.name().clone();
            while self.scope.find(space, &name).is_some_and(|visible| visible != definition)
                || !taken.insert((space, name.clone()))
            {
                name = format!("{name}'").into();
            }
            module.rename(symbol, name);
        }
    }
}
