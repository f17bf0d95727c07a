//! The declarations that erased modules build on. They are ILX text, checked once per process.

use std::sync::LazyLock;

use crate::hierarchy::Member;
use crate::verified::{BodyStacks, Proof};
use crate::{FuncId, Module, TypeId};

/// The ids of the declarations whose names begin with `ilx.`, which erased modules build on.
///
/// [`Module::prelude`] gives it. Index any module with these ids for the declarations. They are
/// ordinary ILX, so a back end may translate them as it does the module's own.
pub struct Prelude {
    proof: Proof,
    funcs: [(TypeId, FuncId); Prelude::MAX_ARITY],
    invoke_fast: [FuncId; Prelude::MAX_ARITY - 1],
    type_func: (TypeId, FuncId),
}

static PRELUDE: LazyLock<Prelude> = LazyLock::new(Prelude::load);

impl Prelude {
    /// Its source. No other text may declare these names, so [`parse`](crate::parse) refuses it.
    pub const TEXT: &str =
        concat!(include_str!("functions.ilx"), "\n", include_str!("pointers.ilx"));

    /// The most values that one entry of a closure takes.
    pub const MAX_ARITY: usize = 5;

    /// `ilx.Func` for an `arity` of 1, and `ilx.Func2` to `ilx.Func5` for the others.
    pub fn func(&self, arity: usize) -> TypeId {
        self.funcs[arity - 1].0
    }

    /// The abstract method that [`Prelude::func`] introduces: `Invoke`, or `Invoke2` to `Invoke5`.
    pub fn invoke(&self, arity: usize) -> FuncId {
        self.funcs[arity - 1].1
    }

    /// `ilx.InvokeFast2` to `ilx.InvokeFast5`.
    pub fn invoke_fast(&self, arity: usize) -> FuncId {
        self.invoke_fast[arity - 2]
    }

    /// `ilx.TypeFunc`.
    pub fn type_func(&self) -> TypeId {
        self.type_func.0
    }

    /// `ilx.TypeFunc::Specialize`.
    pub fn specialize(&self) -> FuncId {
        self.type_func.1
    }

    /// Any type of the prelude, by its full name.
    pub fn type_named(&self, name: &str) -> Option<TypeId> {
        self.proof.names.types.get(name).copied()
    }

    /// Any `fn` of the prelude, by its full name.
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.proof.names.functions.get(name).copied()
    }

    pub(crate) fn get() -> &'static Prelude {
        &PRELUDE
    }

    pub(crate) fn module(&self) -> &Module {
        &self.proof.module
    }

    pub(crate) fn stacks(&self) -> &BodyStacks {
        &self.proof.stacks
    }

    fn load() -> Prelude {
        let text = Prelude::TEXT;
        let mut proof = crate::text::parse_prelude(text)
            .and_then(crate::verify::verify_prelude)
            .unwrap_or_else(|error| panic!("the prelude is refused: {}", error.render(text)));
        proof.module.seal_prelude();

        let class = |name: &str, method: &str| {
            let id = proof.names.types[name];
            match proof.supertypes.hierarchy.member(id, method) {
                Some(Member::Method(method)) => (id, method),
                _ => panic!("the prelude lacks {name}::{method}"),
            }
        };
        let funcs = ["", "2", "3", "4", "5"]
            .map(|arity| class(&format!("ilx.Func{arity}"), &format!("Invoke{arity}")));
        let invoke_fast = ["2", "3", "4", "5"]
            .map(|arity| proof.names.functions[&*format!("ilx.InvokeFast{arity}")]);
        let type_func = class("ilx.TypeFunc", "Specialize");
        Prelude { proof, funcs, invoke_fast, type_func }
    }
}
