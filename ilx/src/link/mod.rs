//! Modules that use each other.
//!
//! A module is complete in itself. For each declaration of another that it uses it has an `extern`
//! copy without code, so it is verified and erased alone, at a cost that depends only on what it
//! uses. The parser and the builder make those copies from a [`Scope`], in `externs.rs`.
//!
//! Linking then binds each copy to a [`Definition`], checks that the two agree, and gives a
//! [`Member`]. From members, a [`Copier`] makes modules without `extern`s again: the whole program
//! here, or in a compiler the slice of it that one unit needs.

mod bind;
mod copy;
mod externs;
mod member;
mod scope;

use rustc_hash::FxHashSet;

pub use self::copy::Copier;
pub(crate) use self::copy::{add_blank, make_blank};
pub(crate) use self::externs::Externs;
pub use self::member::{Definition, Form, Member};
pub use self::scope::{NameSpace, Scope};
use crate::expr::Names;
use crate::{Error, Linkage, Module, Name, Symbol, Type, Verified};

/// Joins `modules` into one, which is as if they had been written together. Each may use those
/// before it.
///
/// Two public declarations of one name are an error, unless the later redefines a `replaceable fn`.
/// A private one whose name is taken gets a suffix.
///
/// ```
/// let library = ilx::parse("library.ilx", "fn twice(x: i64): i64 { ldarg x; dup; add; ret }")?;
/// let library = library.verify()?;
/// let mut scope = ilx::Scope::new();
/// scope.add(&library)?;
/// let main = scope.parse("main.ilx", "fn main(): i64 { ldc i64 21; tail call twice }")?.verify()?;
///
/// let whole = ilx::link([&library, &main])?;
/// assert!(whole.function_named("twice").is_some() && whole.function_named("main").is_some());
///
/// let clash = ilx::link([&library, &library]).unwrap_err().to_string();
/// assert!(clash.starts_with("library.ilx:1:4: the function `twice` is already declared at "));
/// # Ok::<(), ilx::Error>(())
/// ```
pub fn link<'a>(modules: impl IntoIterator<Item = &'a Verified>) -> Result<Verified, Error> {
    let mut scope = Scope::new();
    let mut members = Vec::new();
    for module in modules {
        let member = scope.bind(module, None, true)?;
        scope.check_no_clash(&member)?;
        scope.publish(&member);
        members.push(member);
    }

    let mut whole = Module::new();
    if let Some(last) = members.last() {
        whole.source_name = last.module(Form::Written).source_name.clone();
    }
    let mut copier = Copier::new(Form::Written);
    let definitions = || members.iter().flat_map(|member| member.definitions(Form::Written));
    let symbols: Vec<Symbol> = definitions().map(|it| copier.reserve(&mut whole, it)).collect();
    copier.fill_in(&mut whole);
    for (definition, symbol) in definitions().zip(symbols) {
        copier.copy_body(&mut whole, &definition, symbol);
        whole.set_linkage(symbol, definition.linkage(Form::Written).clone());
    }
    for (replaced, by) in members.iter().flat_map(Member::replacements) {
        let symbol = copier.declare(&mut whole, replaced.clone());
        copier.copy_body(&mut whole, &by, symbol);
    }
    rename_private(&mut whole);
    whole.verify()
}

/// Moves aside each private declaration whose name a public or an earlier one has, or a built-in
/// type that is in use.
fn rename_private(module: &mut Module) {
    for space in NameSpace::ALL {
        let (private, public): (Vec<Symbol>, Vec<Symbol>) = (module.top_level(space))
            .partition(|&symbol| *module.linkage(symbol) == Linkage::Private);
        let name = |&symbol: &Symbol| module.name(symbol).clone();
        let mut taken: FxHashSet<_> = public.iter().map(name).collect();
        if space == NameSpace::Type {
            let kinds = (0..module.types.count()).map(|index| &module.types[Type::new(index)]);
            taken.extend(kinds.filter_map(|kind| kind.hideable_name()).map(Name::from));
        }
        let mut fresh = Names::without(public.iter().chain(&private).map(name));
        for symbol in private {
            let name = module.name(symbol).clone();
            if taken.insert(name.clone()) {
                continue;
            }
            module.rename(symbol, fresh.fresh(&name));
            if let Symbol::Function(id) = symbol {
                module[id].origin.get_or_insert(name);
            }
        }
    }
}
