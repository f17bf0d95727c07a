//! Selectors, and the instance that each shape runs for one.

use ilx::{Dispatch, FuncId, FunctionKind, Prelude, Role, Scalar, Type, TypeId, TypeKind};

use super::{Catalog, Instance, ShapeKey, Signature};
use crate::world::{MethodIndex, Selector, SelectorData, Shape, Ty, Tys};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SelectorKey {
    /// A `virtual` or `abstract` method.
    Method(Instance),
    /// `ilx.InvokeFast{n}`, treated as a method of `ilx.Func`. Each class gets a copy in which the
    /// tests of its arity are decided, so applying an unknown closure is one indirect call.
    InvokeFast(Instance),
    /// The application of a value of this `ilx.Func` type to more arguments than `ilx.InvokeFast`
    /// takes: as many as it can at a time, and then the rest.
    Apply(Type, u32),
    /// The call of a value of this `fnptr` type.
    Pointer(Type),
    /// What the runtime calls in place of a method that has this role.
    Adapter(Role, Instance),
}

/// Where `ilx.InvokeFast` for this many arguments is in the table of an `ilx.Func`. `Invoke` is
/// first, as if it were the one for a single argument.
fn invoke_fast_index(arity: usize) -> u32 {
    arity as u32 - 1
}

impl Catalog {
    /// The types of the first `count` parameters of the `ilx.Func` type `ty`, then what is left.
    pub fn applied_types(&mut self, mut ty: Type, count: usize) -> Vec<Type> {
        let mut types = Vec::new();
        for _ in 0..count {
            let func = self.function_type(ty);
            let Some((_, &[param, result])) = func.and_then(|func| self.types.as_named(func))
            else {
                panic!("only a function can be applied");
            };
            types.push(param);
            ty = result;
        }
        types.push(ty);
        types
    }

    /// The `ilx.Func` type that `ty` is or extends.
    fn function_type(&mut self, ty: Type) -> Option<Type> {
        self.module.as_base(&mut self.types, ty, self.module.prelude().func(1))
    }

    /// If `selector` applies a function value, its `ilx.Func` type and the number of arguments.
    fn application(&mut self, selector: Selector) -> Option<(Type, usize)> {
        let prelude = self.module.prelude();
        let count = match &self.selector_keys[selector] {
            SelectorKey::Method(method) => {
                (1..=Prelude::MAX_ARITY).find(|&arity| prelude.invoke(arity) == method.id)?
            }
            SelectorKey::InvokeFast(function) => self.module[function.id].params.len() - 1,
            &SelectorKey::Apply(_, count) => count as usize,
            SelectorKey::Pointer(_) | SelectorKey::Adapter(..) => return None,
        };
        let owner = self.world.shapes[self.world.selectors[selector].owner].ty;
        Some((self.function_type(owner)?, count))
    }

    /// The selector that does `first`, and then `second` on its result, if that takes at most `most`
    /// arguments. It must run the very same methods, since a class may give `Invoke` and `Invoke2`
    /// different meanings. So `first` must end where [`SelectorKey::Apply`] takes a new step.
    pub fn joined(&mut self, first: Selector, second: Selector, most: usize) -> Option<Selector> {
        let (ty, count) = self.application(first).filter(|it| it.1 % Prelude::MAX_ARITY == 0)?;
        let (rest, more) = self.application(second).filter(|it| count + it.1 <= most)?;
        let result = self.applied_types(ty, count)[count];
        (result == rest).then(|| self.selector(SelectorKey::Apply(ty, (count + more) as u32)))
    }

    /// The function value and its first `count` arguments, and what is left.
    pub fn apply_signature(&mut self, ty: Type, count: u32) -> Signature {
        let types = self.applied_types(ty, count as usize);
        let (result, params) = types.split_last().expect("there is a result");
        let params = [Ty::Ref].into_iter().chain(self.slots_of_all(params)).collect();
        Signature { params, results: self.slots(*result) }
    }

    /// Whether `selector` calls a method that has type parameters of its own.
    pub fn is_generic_method(&self, selector: Selector) -> bool {
        matches!(&self.selector_keys[selector], SelectorKey::Method(method)
            if !self.module[method.id].generics.is_empty())
    }

    pub fn selector_key(&self, selector: Selector) -> &SelectorKey {
        &self.selector_keys[selector]
    }

    pub fn selector(&mut self, key: SelectorKey) -> Selector {
        if let Some(&selector) = self.selectors.get(&key) {
            return selector;
        }
        let module = self.module.clone();
        let (name, owner, index, Signature { params, results }) = match &key {
            SelectorKey::Method(method) => {
                let (class, owner) = self.owner_of(method);
                let index = self.index_for(owner, class, method.id);
                (module[method.id].name.clone(), owner, index, self.signature(method))
            }
            &SelectorKey::Adapter(role, ref method) => {
                let (_, owner) = self.owner_of(method);
                let passed = self.passed_type(role, method);
                let results = self.signature(method).results;
                let signature = self.adapter_signature(role, passed, results);
                (format!("{}.adapter", role.name()).into(), owner, self.generic_index(), signature)
            }
            SelectorKey::InvokeFast(function) => {
                let params = &module[function.id].params;
                let owner = self.types.substitute(params[0].ty, &function.type_args);
                let index = MethodIndex::Fixed(invoke_fast_index(params.len() - 1));
                (module[function.id].name.clone(), owner, index, self.signature(function))
            }
            &SelectorKey::Apply(ty, count) => (
                format!("apply{count}").into(),
                ty,
                self.generic_index(),
                self.apply_signature(ty, count),
            ),
            &SelectorKey::Pointer(ty) => {
                let TypeKind::FnPtr(params, result) = self.types[ty].clone() else {
                    unreachable!("`calli` names an `fnptr` type");
                };
                let params = [Ty::Ref].into_iter().chain(self.slots_of_all(&params)).collect();
                (
                    "calli".into(),
                    ty,
                    MethodIndex::Fixed(0),
                    Signature { params, results: self.slots(result) },
                )
            }
        };
        let owner = self.shape(ShapeKey::Of(owner));
        let selector =
            self.world.selectors.push(SelectorData { name, owner, index, params, results });
        self.selector_keys.push(key.clone());
        self.selectors.insert(key, selector);
        selector
    }

    /// The instance of `method` for a receiver of type `class`, which declares or inherits it.
    pub fn method_instance(&mut self, class: Type, method: FuncId, own_args: &[Type]) -> Instance {
        let owner = self.module[method].owner().expect("a method has an owner");
        let owner = self.module.as_base(&mut self.types, class, owner).expect("it is inherited");
        let (_, owner_args) = self.types.as_named(owner).expect("a class is a declared type");
        Instance { id: method, type_args: [owner_args, own_args].concat().into() }
    }

    /// What `selector` runs on an object of `shape`. A function's shape gives that function, which
    /// does not take the receiver.
    pub fn implementation(&mut self, shape: Shape, selector: Selector) -> Instance {
        if let ShapeKey::Function(_, function) = &self.info(shape).key {
            return function.clone();
        }
        let ty = self.world.shapes[shape].ty;
        let (class, _) = self.types.as_named(ty).expect("a receiver is of a class");
        let (method, own_args) = match self.selector_keys[selector].clone() {
            SelectorKey::Method(Instance { id, type_args })
            | SelectorKey::Adapter(_, Instance { id, type_args }) => {
                (id, type_args[type_args.len() - self.module[id].generics.len()..].to_vec())
            }
            SelectorKey::InvokeFast(function) => {
                let (prelude, arity) =
                    (self.module.prelude(), self.module[function.id].params.len() - 1);
                if !self.module.extends(class, prelude.func(arity)) {
                    return function;
                }
                (prelude.invoke(arity), Vec::new())
            }
            SelectorKey::Apply(..) => unreachable!("its method is not in the module"),
            SelectorKey::Pointer(_) => unreachable!("only a function is called through a pointer"),
        };
        self.method_instance(ty, self.module.implementation(class, method), &own_args)
    }

    /// The methods that `class` declares `virtual` or `abstract`.
    pub(super) fn virtual_methods(&self, class: TypeId) -> impl Iterator<Item = FuncId> + '_ {
        self.module.methods(class).iter().copied().filter(|&method| {
            use Dispatch::{Abstract, Virtual};
            matches!(
                self.module[method].kind,
                FunctionKind::Method { dispatch: Virtual | Abstract, .. }
            )
        })
    }

    fn fixed_methods(&self, class: TypeId) -> impl Iterator<Item = FuncId> + '_ {
        self.virtual_methods(class).filter(|&method| self.module[method].generics.is_empty())
    }

    /// How many entries `class` adds to the table of its base.
    pub(super) fn entries_introduced(&self, class: TypeId) -> u32 {
        let is_func = class == self.module.prelude().func(1);
        (if is_func { Prelude::MAX_ARITY } else { self.fixed_methods(class).count() }) as u32
    }

    fn index_for(&mut self, owner: Type, class: TypeId, method: FuncId) -> MethodIndex {
        let shape = self.shape(ShapeKey::Of(owner));
        let first = self.world.shapes[shape].method_count - self.entries_introduced(class);
        let index = self.fixed_methods(class).position(|fixed| fixed == method);
        let fixed = index.map(|index| MethodIndex::Fixed(first + index as u32));
        fixed.unwrap_or_else(|| self.generic_index())
    }

    fn generic_index(&mut self) -> MethodIndex {
        self.generic_selectors += 1;
        MethodIndex::Generic(self.generic_selectors - 1)
    }

    /// The class that declares `method`, alone and at its type arguments.
    fn owner_of(&mut self, method: &Instance) -> (TypeId, Type) {
        let class = self.module[method.id].owner().expect("a method has an owner");
        (class, self.types.named(class, &method.type_args[..self.module[class].generics.len()]))
    }

    /// The role of the adapters that `selector` calls, if it calls those, and the type that they pass
    /// as a [word](Catalog::word).
    pub fn adapted(&mut self, selector: Selector) -> Option<(Role, Type)> {
        let SelectorKey::Adapter(role, method) = self.selector_keys[selector].clone() else {
            return None;
        };
        Some((role, self.passed_type(role, &method)))
    }

    fn passed_type(&mut self, role: Role, method: &Instance) -> Type {
        match role {
            Role::Run => self.types.substitute(self.module[method.id].result, &method.type_args),
            Role::Returned | Role::Suspended => self.param_type(method, 0),
        }
    }

    pub fn param_type(&mut self, method: &Instance, index: usize) -> Type {
        self.types.substitute(self.module[method.id].params[index].ty, &method.type_args)
    }

    /// `results` are the method's own.
    pub fn adapter_signature(&mut self, role: Role, passed: Type, results: Tys) -> Signature {
        let word = self.word(passed);
        match role {
            Role::Run => Signature { params: [Ty::Ref][..].into(), results: [word][..].into() },
            Role::Returned | Role::Suspended => {
                Signature { params: [Ty::Ref, word][..].into(), results }
            }
        }
    }

    /// The one register in which a value of type `ty` passes to or from a continuation.
    pub fn word(&mut self, ty: Type) -> Ty {
        match *self.slots(ty) {
            [] | [Ty::Scalar(Scalar::F64)] => Ty::I64,
            [Ty::Scalar(Scalar::F32)] => Ty::Scalar(Scalar::I32),
            [only] => only,
            _ => Ty::Ref,
        }
    }
}
