//! Finds what a call calls.

use ilx::{FunctionKind, Prelude, Type, TypeKind};

use super::Builder;
use crate::catalog::{Catalog, Instance, SelectorKey, ShapeKey};
use crate::ssa::*;

impl Builder<'_> {
    pub(super) fn function_callee(&mut self, instance: Instance, args: &[Value]) -> Callee {
        let module = &self.catalog.module;
        if module[instance.id].kind == FunctionKind::Import {
            return Callee::Import(instance.id);
        }
        if (2..=Prelude::MAX_ARITY).any(|arity| module.prelude().invoke_fast(arity) == instance.id)
        {
            // Checked here, where the trap has a position.
            self.check_not_null(args[0]);
            if self.catalog.dispatches_invoke_fast {
                return Callee::Virtual(self.catalog.selector(SelectorKey::InvokeFast(instance)));
            }
        }
        Callee::Direct(self.functions.instance(self.catalog, instance, Some(self.id)))
    }

    /// `args` end with the two objects to throw.
    pub(super) fn guarded_callee(&mut self, instance: Instance, args: &[Value]) -> Callee {
        for &exception in Callee::split_guarded(args).1 {
            self.check_not_null(exception);
        }
        Callee::Guarded(self.functions.instance(self.catalog, instance, Some(self.id)))
    }

    /// `method` has only its own type arguments, and `class` declares or inherits it.
    pub(super) fn method_callee(
        &mut self,
        class: Type,
        method: Instance,
        is_virtual: bool,
    ) -> Callee {
        let id = if is_virtual { self.catalog.module.root_method(method.id) } else { method.id };
        let instance = self.catalog.method_instance(class, id, &method.type_args);
        match is_virtual {
            true => Callee::Virtual(self.catalog.selector(SelectorKey::Method(instance))),
            false => Callee::Direct(self.functions.instance(self.catalog, instance, Some(self.id))),
        }
    }

    pub(super) fn pointer_callee(&mut self, ty: Type, pointer: Value) -> Callee {
        self.check_not_null(pointer);
        Callee::Virtual(self.catalog.selector(SelectorKey::Pointer(ty)))
    }

    pub(super) fn function_pointer(&mut self, instance: Instance) -> Value {
        let Catalog { module, types, .. } = self.catalog;
        let function = &module[instance.id];
        let params = function.params.iter().map(|param| param.ty).collect();
        let generic = types.intern(TypeKind::FnPtr(params, function.result));
        let ty = types.substitute(generic, &instance.type_args);
        let shape = self.catalog.shape(ShapeKey::Function(ty, instance));
        self.func.constant(self.catalog.singleton(shape))
    }

    pub(super) fn results(&mut self, callee: Callee) -> Tys {
        match callee {
            Callee::Direct(func) | Callee::Guarded(func) => {
                self.functions.entries[func].signature.results.clone()
            }
            Callee::Virtual(selector) => self.catalog.world.selectors[selector].results.clone(),
            Callee::Import(id) => self.catalog.slots(self.catalog.module[id].result),
            Callee::Code => unreachable!("only a stub calls code, in tail position"),
            Callee::Control(..) => unreachable!("its handler knows"),
        }
    }

    pub(super) fn tail_call(&mut self, callee: Callee, args: Values) {
        self.exit(Exit::Call(Call::new(callee, args, Then::Return)));
    }

    /// Ends with a tail call of the code that `find` gives.
    pub(super) fn call_code(&mut self, find: Op, args: Values) {
        let code = self.op(find, &[], Ty::Code);
        self.tail_call(Callee::Code, [code].into_iter().chain(args).collect());
    }

    /// Applies `params[0]`, a function of type `ty`, to the `count` values in the other `params`.
    pub(super) fn apply(&mut self, ty: Type, count: usize, params: &[Value]) {
        let arity = count.min(Prelude::MAX_ARITY);
        let types = self.catalog.applied_types(ty, arity);
        let (now, later) = params.split_at(1 + self.catalog.slots_of_all(&types[..arity]).len());
        let prelude = self.catalog.module.prelude();
        let callee = if arity == 1 {
            self.check_not_null(params[0]);
            self.method_callee(ty, Instance { id: prelude.invoke(1), type_args: [].into() }, true)
        } else {
            let type_args = types[..].into();
            self.function_callee(Instance { id: prelude.invoke_fast(arity), type_args }, now)
        };
        if arity == count {
            return self.tail_call(callee, now.into());
        }
        let next = self.func.add_block();
        self.exit(Exit::Call(Call::new(callee, now.into(), Then::Next(next))));
        self.block = next;
        let rest = [&[self.func.add_param(next, Ty::Ref)], later].concat();
        self.apply(types[arity], count - arity, &rest);
    }
}
