//! The names that a text takes from a [`Scope`].
//!
//! The passes need the `extern` declarations first, so that ids hold. Which of them the text uses is
//! known only afterwards. So every word that the scope has is imported, and if some turn out to be
//! labels or locals, or to be declared again, the text is parsed once more without those.

use std::cell::Cell;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::types::Declared;
use super::{Parser, Result, empty_module};
use crate::link::{Externs, NameSpace};
use crate::text::lex::{Kind, Token};
use crate::{FileSpan, Linkage, Module, Name, Prelude, Scope, Symbol, TypeId, limits};

/// By name space: each name that was imported, and whether the text has used it.
#[derive(Default)]
pub(super) struct Outer([FxHashMap<Name, (Symbol, Cell<bool>)>; 3]);

impl Outer {
    pub fn find(&self, space: NameSpace, name: &str) -> Option<Symbol> {
        let (symbol, is_used) = self.0[space as usize].get(name)?;
        is_used.set(true);
        Some(*symbol)
    }

    fn is_used(&self, space: NameSpace, name: &str) -> bool {
        self.0[space as usize][name].1.get()
    }
}

pub(crate) fn parse_in(scope: &Scope, source_name: &str, text: &str) -> Result<Module> {
    let empty = empty_module(source_name, text, limits::FILE_BYTES)?;
    let mut wanted = visible_words(scope, text);
    loop {
        let mut parser = Parser::new(empty.clone(), Some(Prelude::get()), text);
        let mut externs = Externs::new(scope);
        for (&(space, ref name), &span) in &wanted {
            let symbol = externs.import(&mut parser.module, space, name, span);
            let entry = (symbol.expect("the scope has it"), Cell::new(false));
            parser.outer.0[space as usize].insert(name.clone(), entry);
        }
        parser.parse()?;
        let count = wanted.len();
        wanted.retain(|(space, name), _| parser.outer.is_used(*space, name));
        if wanted.len() == count {
            externs.finish(&mut parser.module);
            return Ok(parser.module);
        }
    }
}

/// Each word of `text` that is a name in `scope`, with the place where it first occurs.
fn visible_words(
    scope: &Scope,
    text: &str,
) -> IndexMap<(NameSpace, Name), FileSpan, FxBuildHasher> {
    let mut words = IndexMap::default();
    let tokens = std::iter::successors(Some(Token::first(text)), |token| Some(token.next()));
    for token in tokens.take_while(|token| token.kind != Kind::End) {
        // In `forall T.List<T>`, what follows the first dot is a word too.
        let Some(word) = token.name() else { continue };
        for name in word.split_once('.').map(|(_, rest)| rest).into_iter().chain([&*word]) {
            for space in NameSpace::ALL {
                if let Some(definition) = scope.find(space, name) {
                    words.entry((space, definition.name().clone())).or_insert(token.span);
                }
            }
        }
    }
    words
}

impl Parser<'_> {
    /// What `name` means in the name space of types.
    pub(super) fn declared_type(&self, name: &str) -> Option<Declared> {
        let elsewhere = || {
            let outer = self.outer.find(NameSpace::Type, name).and_then(Symbol::as_type);
            Some(self.as_declared(outer.or_else(|| self.prelude?.type_named(name))?))
        };
        self.types.get(name).copied().or_else(elsewhere)
    }

    fn as_declared(&self, id: TypeId) -> Declared {
        Declared::Type { id, arity: self.module[id].generics.len() }
    }

    /// After the outline: a type that the text declares `common` or `extern`, and that the scope
    /// has, is the one in the signatures that were imported. Its own declaration stays, for linking
    /// to check.
    pub(super) fn merge_outer_types(&mut self) {
        for id in self.module.type_ids() {
            let name = &self.module[id].name;
            let stands_for_outer = match self.module.linkage(id) {
                Linkage::Common => true,
                Linkage::Extern(outer) => outer == name,
                Linkage::Public | Linkage::Private => false,
            };
            let is_own =
                matches!(self.types.get(name), Some(Declared::Type { id: own, .. }) if *own == id);
            if is_own
                && stands_for_outer
                && let Some(Symbol::Type(outer)) = self.outer.find(NameSpace::Type, name)
            {
                self.types.insert(name.clone(), self.as_declared(outer));
            }
        }
    }
}
