//! Names are the user's wherever they can be. One that would collide gains a prime: a generated name
//! that is taken, a capture named like an inherited method, or a type variable that would hide a
//! type from the code that erasure writes.
//!
//! ```ilx
//! struct F@T []
//! closure F [Specialize: i64] forall F. (x: unit) : i64 { ldenv Specialize; ret }
//! ```
//!
//! becomes
//!
//! ```ilx
//! struct F@T []
//! class F [Specialize': i64] extends ilx.TypeFunc {
//!   override fn Specialize<F'>(): object { ldarg self; newobj F@T'<F'>; ret }
//! }
//! class F@T'<F'> [self: F] extends ilx.Func<unit, i64> from F {
//!   override fn Invoke(x: unit): i64 { ldarg self; ldfld F@T'<F'>::self; ldfld F::Specialize'; ret }
//! }
//! ```

use ilx::{Binder, DeclKind, Field, Module, Name};
use rustc_hash::{FxHashMap, FxHashSet};

/// The names taken in one name space.
#[derive(Default)]
pub(crate) struct Scope(FxHashSet<Name>);

impl Scope {
    /// Takes `wanted`, with as many primes as make it new.
    pub fn fresh(&mut self, wanted: &str) -> Name {
        let mut name = Name::from(wanted);
        while !self.0.insert(name.clone()) {
            name = format!("{name}'").into();
        }
        name
    }
}

impl<'a> FromIterator<&'a Name> for Scope {
    fn from_iter<I: IntoIterator<Item = &'a Name>>(names: I) -> Scope {
        Scope(names.into_iter().cloned().collect())
    }
}

/// The names taken in a module.
pub(crate) struct Names {
    /// Its types, and every type variable, since any of those could hide a generated type.
    pub types: Scope,
    pub functions: Scope,
    /// The new name of each type variable of a closure that has the name of a type.
    renamed: FxHashMap<Name, Name>,
}

impl Names {
    pub fn of(module: &Module) -> Names {
        let decls = || module.type_ids().map(|id| &module[id]);
        let functions = || module.function_ids().map(|id| &module[id]);
        let binders = decls().flat_map(|decl| match &decl.kind {
            DeclKind::Closure(closure) => &closure.binders[..],
            _ => &[],
        });
        let variables: Vec<&Name> = binders
            .filter_map(|binder| if let Binder::Type(name) = binder { Some(name) } else { None })
            .chain(decls().flat_map(|decl| &decl.generics))
            .chain(functions().flat_map(|function| &function.generics))
            .collect();

        let mut types: Scope = decls().map(|decl| &decl.name).collect();
        let hiding: Vec<&Name> =
            variables.iter().copied().filter(|v| types.0.contains(*v)).collect();
        types.0.extend(variables.into_iter().cloned());
        let mut renamed = FxHashMap::default();
        for variable in hiding {
            renamed.entry(variable.clone()).or_insert_with(|| types.fresh(variable));
        }
        let functions = functions().filter(|f| f.owner().is_none()).map(|f| &f.name).collect();
        Names { types, functions, renamed }
    }

    /// What a closure's type `variable` is called in its classes.
    pub fn var(&self, variable: &Name) -> Name {
        self.renamed.get(variable).unwrap_or(variable).clone()
    }
}

/// Renames each of `fields` that has the name of an `inherited` member.
pub(crate) fn avoid<'a>(fields: &mut [Field], inherited: impl IntoIterator<Item = &'a Name>) {
    for member in inherited {
        if let Some(at) = fields.iter().position(|field| field.name == *member) {
            fields[at].name =
                fields.iter().map(|field| &field.name).collect::<Scope>().fresh(member);
        }
    }
}
