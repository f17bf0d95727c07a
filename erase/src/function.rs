//! A closure of one to five values becomes a class: its captures are the fields, and its body
//! overrides the `Invoke` of its arity.
//!
//! ```ilx
//! closure Line [slope: f64] (x: f64) (offset: f64) : f64 {
//!   ldenv slope; ldarg x; mul; ldarg offset; add; ret
//! }
//! fn steep(): f64 -> f64 -> f64 { ldc f64 9; newclo Line; ret }
//! ```
//!
//! becomes
//!
//! ```ilx
//! class Line [slope: f64] extends ilx.Func2<f64, f64, f64> {
//!   override fn Invoke2(x: f64, offset: f64): f64 {
//!     ldarg self; ldfld Line::slope; ldarg x; mul; ldarg offset; add; ret
//!   }
//! }
//! fn steep(): ilx.Func<f64, ilx.Func<f64, f64>> { ldc f64 9; newobj Line; ret }
//! ```
//!
//! Nothing is generated for partial application, which `ilx.Func2` and the rest implement once.

use ilx::{DeclKind, Dispatch, Function, FunctionKind, Linkage, Type, TypeDecl, TypeId, Variable};

use crate::module::Eraser;
use crate::names;
use crate::split::{Entry, Part, Takes};

impl Eraser<'_> {
    /// Declares the class of a part that takes `params`.
    pub fn declare_function(&mut self, part: Part, params: Vec<Variable>) -> Entry {
        let arity = params.len();
        let signature: Vec<Type> = params.iter().map(|p| p.ty).chain([part.result]).collect();
        let base = self.func(&signature);
        let name = self.input[self.prelude.invoke(arity)].name.clone();
        let invoke = Function::new(name, params, part.result);
        self.declare_class(part, base, invoke, Takes::Values(arity))
    }

    /// Declares `part` as a subclass of `base` whose one method is `method`.
    pub fn declare_class(
        &mut self,
        mut part: Part,
        base: Type,
        mut method: Function,
        takes: Takes,
    ) -> Entry {
        let (input, prelude) = (self.input, self.prelude);
        match takes {
            Takes::Type => names::avoid(&mut part.captures, [&input[prelude.specialize()].name]),
            Takes::Values(arity) => {
                let inherited = (1..=arity).map(|n| &input[prelude.invoke(n)].name);
                names::avoid(&mut part.captures, inherited);
            }
        }
        let mut class = part.class(part.name.clone(), Some(base));
        class.has_identity = part.has_identity;
        class.fields = std::mem::take(&mut part.captures);
        let owner = self.place(part.slot, class, part.linkage);

        method.kind = FunctionKind::Method { owner, dispatch: Dispatch::Override };
        method.span = part.span;
        method.origin = Some(part.origin);
        let code = self.output.add_function(method);
        Entry { ty: self.own_type(owner, part.generics.len()), takes, code, template: None }
    }

    /// Puts `class` in the place kept for it, or else after every other type.
    pub fn place(&mut self, slot: Option<TypeId>, class: TypeDecl, linkage: Linkage) -> TypeId {
        let Some(id) = slot else {
            let id = self.output.add_type(class);
            self.output.set_linkage(id, linkage);
            return id;
        };
        self.output[id] = class;
        id
    }
}

impl Part {
    /// A class without fields that is generated for this part.
    pub fn class(&self, name: ilx::Name, base: Option<Type>) -> TypeDecl {
        let kind = DeclKind::Class { base, is_abstract: false };
        let mut class = TypeDecl::new(name, Vec::new(), kind);
        class.generics = self.generics.clone();
        class.span = self.span;
        class.origin = Some(self.origin.clone());
        class
    }
}
