//! What a back end needs to fit a *slice* into a live program.
//!
//! A slice holds only the declarations that one unit uses, and a lowerer serves that unit alone. The
//! back end tells what is the same thing in two slices by its key. Any function of a slice may lack
//! its body, and is then called through a stub.

use cranelift_entity::EntityRef;
use ilx::{Dispatch, FunctionKind, Prelude, TypeId};

use crate::catalog::{GlobalKey, Instance, SelectorKey, ShapeKey};
use crate::functions::{Functions, Origin};
use crate::lowerer::{Lowered, Lowerer};
use crate::ssa::Func;
use crate::world::{Global, Lazy, Selector, Shape};

impl Lowerer {
    pub fn shape_key(&self, shape: Shape) -> &ShapeKey {
        &self.catalog.info(shape).key
    }

    pub fn shape(&mut self, key: ShapeKey) -> Shape {
        self.catalog.shape(key)
    }

    pub fn selector_key(&self, selector: Selector) -> &SelectorKey {
        self.catalog.selector_key(selector)
    }

    pub fn selector(&mut self, key: SelectorKey) -> Selector {
        self.catalog.selector(key)
    }

    pub fn lazy_key(&self, lazy: Lazy) -> &Instance {
        &self.catalog.lazy[lazy]
    }

    pub fn lazy(&mut self, key: Instance) -> Lazy {
        self.catalog.lazy_id(key)
    }

    pub fn global_key(&self, global: Global) -> GlobalKey {
        self.catalog.global_keys[global]
    }

    /// The global that holds the code of a `replaceable fn`.
    pub fn cell(&mut self, function: ilx::FuncId) -> Global {
        self.catalog.cell(function)
    }

    /// Says that an earlier unit has the code of `instance`, and gives the id that calls will use.
    pub fn link_compiled(&mut self, instance: Instance) -> Func {
        let func = Func::new(self.function_count);
        self.function_count += 1;
        self.heavy.insert(instance, func);
        func
    }

    /// Has the virtual methods of `class`, which is not generic, compiled with any unit that makes
    /// an object of it. Another module will most likely call them.
    pub fn expect_calls(&mut self, class: TypeId) {
        let catalog = &mut self.catalog;
        let module = catalog.module.clone();
        let prelude = module.prelude();
        let ty = catalog.types.named(class, &[]);
        for &method in module.methods(class) {
            let FunctionKind::Method { dispatch, .. } = module[method].kind else { continue };
            if dispatch == Dispatch::Direct || !module[method].generics.is_empty() {
                continue;
            }
            let root = catalog.method_instance(ty, module.root_method(method), &[]);
            let arity = (2..=Prelude::MAX_ARITY).find(|&arity| prelude.invoke(arity) == root.id);
            let key = match arity.filter(|_| catalog.dispatches_invoke_fast) {
                Some(arity) => {
                    SelectorKey::InvokeFast(Instance { id: prelude.invoke_fast(arity), ..root })
                }
                None => SelectorKey::Method(root),
            };
            self.expected.push(catalog.selector(key));
        }
    }

    /// The instances of the last unit.
    pub fn take_lowered(&mut self) -> Vec<Lowered> {
        std::mem::take(&mut self.lowered)
    }

    /// `id_of` gives the final id of each function that the unit kept.
    pub(crate) fn note_lowered(
        &mut self,
        functions: &Functions,
        id_of: impl Fn(Func) -> Option<Func>,
    ) {
        for (func, entry) in &functions.entries {
            if let Origin::Instance(instance) = &entry.origin
                && self.catalog.module[instance.id].body.is_some()
                && let Some(is_small) = entry.is_small
            {
                let instance = instance.clone();
                self.lowered.push(Lowered { instance, func: id_of(func), is_small });
            }
        }
    }
}
