//! The names that a new module can use.

use std::fmt;

use immutable_chunkmap::map::Map;

use super::{Definition, Form, Member, bind};
use crate::problem::Problem;
use crate::{Error, FunctionKind, Linkage, Module, Name, Symbol, Verified};

/// The public declarations of some modules, by name, for a new module to use. Where two have one
/// name, the later *shadows* the earlier.
///
/// A clone is cheap, and does not see what is added to the original afterwards.
///
/// ```
/// let mut scope = ilx::Scope::new();
/// scope.add(&ilx::parse("point.ilx", "struct Point [x: f64, y: f64]")?.verify()?)?;
///
/// let text = "fn origin(): Point { ldzero Point; ret }";
/// let module = scope.parse("origin.ilx", text)?.verify()?;
/// assert!(module.to_string().starts_with("extern struct Point [x: f64, y: f64]"));
/// # Ok::<(), ilx::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Scope {
    /// By [`NameSpace`].
    names: [Names; 3],
    /// The first declaration of each import, even if its name has been shadowed since.
    imports: Names,
}

/// A tree whose clones share their nodes, which are small so that changing one copies little.
type Names = Map<Name, Definition, 32>;

/// Types, functions and statics each have names of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameSpace {
    Type,
    Function,
    Static,
}

impl NameSpace {
    pub(crate) const ALL: [NameSpace; 3] =
        [NameSpace::Type, NameSpace::Function, NameSpace::Static];

    pub fn of(symbol: Symbol) -> NameSpace {
        match symbol {
            Symbol::Type(_) => NameSpace::Type,
            Symbol::Function(_) => NameSpace::Function,
            Symbol::Static(_) => NameSpace::Static,
        }
    }

    /// What a message calls one of its declarations.
    pub fn word(self) -> &'static str {
        ["type", "function", "static"][self as usize]
    }
}

impl Scope {
    /// A scope without names.
    pub fn new() -> Scope {
        Scope::default()
    }

    /// Adds the public names of `module`. It fails, and changes nothing, if something that the
    /// module uses is not here or is declared otherwise.
    pub fn add(&mut self, module: &Verified) -> Result<(), Error> {
        let member = self.bind(module, None, true)?;
        self.publish(&member);
        Ok(())
    }

    /// As [`parse`](crate::parse), for text that may use the names here as if it declared them. The
    /// module gets an `extern` declaration for each that it does use.
    pub fn parse(&self, source_name: &str, text: &str) -> Result<Module, Error> {
        crate::text::parse_in(self, source_name, text)
    }

    pub(super) fn find_import(&self, name: &str) -> Option<&Definition> {
        self.imports.get(name)
    }

    /// Fails if publishing `member` would shadow anything.
    pub(super) fn check_no_clash(&self, member: &Member) -> Result<(), Error> {
        let module = member.module(Form::Written);
        for symbol in member.exports() {
            let space = NameSpace::of(symbol);
            let name = module.name(symbol);
            let definition = member.resolve(Form::Written, symbol);
            if let Some(first) = self.find(space, name).filter(|&first| *first != definition) {
                let problem =
                    Problem::Clash { what: space.word(), name: name.clone(), first: first.place() };
                return Err(module.error(module.span(symbol), problem));
            }
        }
        Ok(())
    }
}

/// For the engines, which compile a module between binding and publishing it.
#[doc(hidden)]
impl Scope {
    pub fn find(&self, space: NameSpace, name: &str) -> Option<&Definition> {
        self.names[space as usize].get(name)
    }

    /// Finds what `module` uses. `erased` is its erasure to classes, if the engine needs that. A
    /// module that is not named shadows and replaces nothing.
    pub fn bind(
        &self,
        module: &Verified,
        erased: Option<Verified>,
        is_named: bool,
    ) -> Result<Member, Error> {
        let bindings = bind::bind(self, module, is_named)?;
        Ok(Member::new(module, erased, bindings, is_named))
    }

    /// Adds the names of `member`, which was bound in this scope as it is now.
    pub fn publish(&mut self, member: &Member) {
        for symbol in member.exports() {
            let definition = member.resolve(Form::Written, symbol);
            let names = &mut self.names[NameSpace::of(symbol) as usize];
            names.insert_cow(definition.name().clone(), definition);
        }
        for import in member.imports() {
            self.imports.insert_cow(import.name().clone(), import);
        }
    }

    /// The modules that a new one could still name, some of them many times.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        let maps = self.names.iter().chain([&self.imports]);
        maps.flatten().map(|(_, definition)| &definition.member)
    }
}

impl Member {
    /// The declarations whose names it publishes.
    fn exports(&self) -> impl Iterator<Item = Symbol> {
        let module = self.module(Form::Written);
        let is_exported = move |&symbol: &Symbol| {
            let is_import =
                symbol.as_function().is_some_and(|id| module[id].kind == FunctionKind::Import);
            let is_visible = matches!(module.linkage(symbol), Linkage::Public | Linkage::Common);
            is_visible && !module.is_method(symbol) && (is_import || !self.is_bound(symbol))
        };
        module.symbols().filter(|_| self.is_named()).filter(is_exported)
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
