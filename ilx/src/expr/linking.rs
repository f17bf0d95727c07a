//! Using other modules, and saying what they may use.

use super::Builder;
use super::tree::Tree;
use crate::link::{Externs, NameSpace};
use crate::{FuncId, Linkage, Scope, StaticId, Symbol, TypeId};

/// Linking.
impl Builder {
    /// A builder of a module that can use the names of `scope`, and that later modules can use in
    /// turn. Declaring a name that the scope has shadows it.
    ///
    /// ```
    /// use ilx::expr::Builder;
    /// use ilx::{Scope, Type};
    ///
    /// let library = ilx::parse("library.ilx", "fn twice(x: i64): i64 { ldarg x; dup; add; ret }")?;
    /// let library = library.verify()?;
    /// let mut scope = Scope::new();
    /// scope.add(&library)?;
    ///
    /// let b = Builder::within(&scope);
    /// let twice = b.find_function("twice").expect("the library has it");
    /// let main = b.declare("main", &[], &[], Type::I64);
    /// b.define(main, b.call(twice, &[], &[b.lit(21i64)]));
    /// let whole = ilx::link([&library, &b.finish()?])?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn within(scope: &Scope) -> Builder {
        let builder = Builder::new();
        builder.tree.borrow_mut().externs = Some(Externs::new(scope));
        builder
    }

    /// The function or import of this name in the builder's [scope](Builder::within).
    pub fn find_function(&self, name: &str) -> Option<FuncId> {
        self.tree.borrow_mut().find(NameSpace::Function, name)?.as_function()
    }

    /// The type of this name in the builder's [scope](Builder::within).
    pub fn find_type(&self, name: &str) -> Option<TypeId> {
        self.tree.borrow_mut().find(NameSpace::Type, name)?.as_type()
    }

    /// The static of this name in the builder's [scope](Builder::within).
    pub fn find_static(&self, name: &str) -> Option<StaticId> {
        self.tree.borrow_mut().find(NameSpace::Static, name)?.as_static()
    }

    /// Lets a later module redefine a declared function, for all its callers.
    pub fn make_replaceable(&self, function: FuncId) {
        self.tree.borrow_mut().module[function].is_replaceable = true;
    }

    /// Lets later modules extend a declared class.
    pub fn make_open(&self, class: TypeId) {
        self.tree.borrow_mut().module[class].is_open = true;
    }

    /// Keeps the name of a declared type, function or static from other modules.
    pub fn make_private(&self, symbol: impl Into<Symbol>) {
        self.tree.borrow_mut().module.set_linkage(symbol, Linkage::Private);
    }

    /// Makes a declared struct, union or static stand for an earlier module's of its name, if there
    /// is one when the module is linked.
    pub fn make_common(&self, symbol: impl Into<Symbol>) {
        self.tree.borrow_mut().module.set_linkage(symbol, Linkage::Common);
    }
}

impl Tree {
    fn find(&mut self, space: NameSpace, name: &str) -> Option<Symbol> {
        let span = self.span(self.here);
        let known = self.module.function_ids().len();
        let symbol = self.externs.as_mut()?.import(&mut self.module, space, name, span)?;
        let all = self.module.function_count();
        let added = self.module.function_ids().len() - known;
        for id in (all - added..all).map(FuncId::new) {
            if let Some(owner) = self.module[id].owner() {
                self.methods.entry(owner).or_default().insert(self.module[id].name.clone(), id);
            }
        }
        Some(symbol)
    }

    /// The struct that earlier modules use for tuples, if they have one of this name.
    pub fn find_tuple(&mut self, name: &str) -> Option<TypeId> {
        let definition = self.externs.as_ref()?.scope().find(NameSpace::Type, name)?;
        if *definition.linkage(crate::link::Form::Written) != Linkage::Common {
            return None;
        }
        self.find(NameSpace::Type, name)?.as_type()
    }

    /// Runs `emit`, and makes all that it declares private, so that no name which the builder made
    /// up can clash with another module's.
    pub fn privately(&mut self, emit: impl FnOnce(&mut Tree)) {
        let first_type = self.module.type_count();
        let first_function = self.module.function_count();
        emit(self);
        let module = &mut self.module;
        let types = (first_type..module.type_count()).map(|it| TypeId::new(it).into());
        let functions = (first_function..module.function_count()).map(|it| FuncId::new(it).into());
        for symbol in types.chain(functions) {
            if !module.is_method(symbol) && *module.linkage(symbol) == Linkage::Public {
                module.set_linkage(symbol, Linkage::Private);
            }
        }
        if let Some(externs) = &self.externs {
            externs.finish(module);
        }
    }
}
