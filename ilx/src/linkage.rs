//! What each declaration of a module is to other modules.

use crate::link::NameSpace;
use crate::problem::Problem;
use crate::{Error, FileSpan, FuncId, Module, Name, StaticId, TypeId};

/// A declaration of a [`Module`], of any sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    /// A struct, union, class or closure.
    Type(TypeId),
    /// A function, import or method.
    Function(FuncId),
    /// A static variable.
    Static(StaticId),
}

macro_rules! symbols {
    ($($variant:ident $id:ident $getter:ident;)*) => {$(
        impl From<$id> for Symbol {
            fn from(id: $id) -> Symbol {
                Symbol::$variant(id)
            }
        }

        impl Symbol {
            #[doc = concat!("The [`", stringify!($id), "`] that this is, if it is one.")]
            pub fn $getter(self) -> Option<$id> {
                if let Symbol::$variant(id) = self { Some(id) } else { None }
            }
        }
    )*};
}

symbols! {
    Type TypeId as_type;
    Function FuncId as_function;
    Static StaticId as_static;
}

/// What a declaration is to other modules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// Later modules can name it.
    #[default]
    Public,
    /// `private`: no other module can name it, so its name clashes with none of theirs.
    Private,
    /// `common`, of a struct, union or static: it stands for an earlier module's declaration of its
    /// name if there is one, and is otherwise public.
    Common,
    /// `extern`: it stands for an earlier module's declaration of this name, and has no code.
    Extern(Name),
}

impl Module {
    /// What a declaration is to other modules. A method goes with its owner.
    pub fn linkage(&self, symbol: impl Into<Symbol>) -> &Linkage {
        let symbol = symbol.into();
        let owner = symbol.as_function().and_then(|id| self.get_function(id)?.owner());
        self.linkages.get(&owner.map_or(symbol, Symbol::Type)).unwrap_or(&Linkage::Public)
    }

    /// Says what a declaration, other than a method, is to other modules.
    pub fn set_linkage(&mut self, symbol: impl Into<Symbol>, linkage: Linkage) {
        if linkage == Linkage::Public {
            self.linkages.remove(&symbol.into());
        } else {
            self.linkages.insert(symbol.into(), linkage);
        }
    }

    /// Whether a declaration is `extern`, or is a method of a type that is.
    pub fn is_extern(&self, symbol: impl Into<Symbol>) -> bool {
        matches!(self.linkage(symbol), Linkage::Extern(_))
    }

    /// Fails at the first `extern` declaration, if it has any. Only a module with none can run by
    /// itself.
    pub fn check_complete(&self) -> Result<(), Error> {
        self.first_extern().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The name that the first `extern` declaration stands for, with the error that it is undefined.
    pub(crate) fn first_extern(&self) -> Option<(Name, Error)> {
        let externs = self.linkages.iter().filter_map(|(&symbol, linkage)| match linkage {
            Linkage::Extern(name) => Some((symbol, name)),
            _ => None,
        });
        let (symbol, name) = externs.min()?;
        let problem = Problem::Undefined { what: NameSpace::of(symbol).word(), name: name.clone() };
        Some((name.clone(), self.error(self.span(symbol), problem)))
    }

    /// The name of a declaration.
    pub fn name(&self, symbol: Symbol) -> &Name {
        match symbol {
            Symbol::Type(id) => &self[id].name,
            Symbol::Function(id) => &self[id].name,
            Symbol::Static(id) => &self[id].name,
        }
    }

    pub(crate) fn rename(&mut self, symbol: Symbol, name: Name) {
        match symbol {
            Symbol::Type(id) => self[id].name = name,
            Symbol::Function(id) => self[id].name = name,
            Symbol::Static(id) => self[id].name = name,
        }
    }

    pub(crate) fn span(&self, symbol: Symbol) -> FileSpan {
        match symbol {
            Symbol::Type(id) => self[id].span,
            Symbol::Function(id) => self[id].span,
            Symbol::Static(id) => self[id].span,
        }
    }

    /// The module's own declarations: its types, its functions and methods, and its statics.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (self.type_ids().map(Symbol::Type))
            .chain(self.function_ids().map(Symbol::Function))
            .chain(self.static_ids().map(Symbol::Static))
    }

    /// The declarations whose names are in `space`, which leaves out methods.
    pub(crate) fn top_level(&self, space: NameSpace) -> impl Iterator<Item = Symbol> {
        self.symbols().filter(move |&it| NameSpace::of(it) == space && !self.is_method(it))
    }

    pub(crate) fn is_method(&self, symbol: Symbol) -> bool {
        symbol.as_function().is_some_and(|id| self[id].owner().is_some())
    }
}
