//! Function types become the prelude's two abstract classes, wherever a type can stand.
//!
//! ```ilx
//! static table: array<i64 -> str -> bool>
//! static identity: forall T. T -> T
//! ```
//!
//! becomes
//!
//! ```ilx
//! static table: array<ilx.Func<i64, ilx.Func<str, bool>>>
//! static identity: ilx.TypeFunc
//! ```
//!
//! A class cannot abstract over a type, so what a `forall` quantifies over is lost. That is why all
//! `forall` types are one at run time, and why each type application checks its result.

use ilx::{Step, Type, TypeId, TypeKind};

use crate::module::Eraser;

impl Eraser<'_> {
    /// The erased form of a type of the input.
    pub fn ty(&mut self, ty: Type) -> Type {
        if let Some(&erased) = self.erased_types.get(&ty) {
            return erased;
        }
        let input = self.input;
        let erased = ilx::with_stack(|| match input.types[ty] {
            TypeKind::Forall(_) => self.type_func(),
            TypeKind::Func(param, result) => {
                let args = [self.ty(param), self.ty(result)];
                self.func(&args)
            }
            ref kind => {
                let mut kind = kind.map(|child| self.ty(child));
                if let TypeKind::Named(id, _) = &mut kind {
                    *id = self.type_id(*id);
                }
                self.output.types.intern(kind)
            }
        });
        self.erased_types.insert(ty, erased);
        erased
    }

    /// `ilx.Func<A, R>` for `[A, R]`, `ilx.Func2<A, B, R>` for `[A, B, R]`, and so on.
    pub fn func(&mut self, params_and_result: &[Type]) -> Type {
        let class = self.prelude.func(params_and_result.len() - 1);
        self.output.types.named(class, params_and_result)
    }

    /// `ilx.TypeFunc`
    pub fn type_func(&mut self) -> Type {
        self.output.types.named(self.prelude.type_func(), &[])
    }

    /// The erased type of a function that takes `step` and gives `result`, both erased already.
    pub fn taking(&mut self, step: Step, result: Type) -> Type {
        match step {
            Step::Value(param) => self.func(&[param, result]),
            Step::Type(_) => self.type_func(),
        }
    }

    /// The first `count` type variables.
    pub fn vars(&mut self, count: usize) -> Vec<Type> {
        (0..count as u32).map(|index| self.output.types.var(index)).collect()
    }

    /// The output's declaration `id` at its own `count` type variables.
    pub fn own_type(&mut self, id: TypeId, count: usize) -> Type {
        let vars = self.vars(count);
        self.output.types.named(id, &vars)
    }
}
