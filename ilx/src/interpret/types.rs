//! Types at run time: without variables, and with all `forall` types made one.

use std::ops::Index;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::heap::{Heap, Kind, Node, Val};
use crate::flat::{Layout, Layouts};
use crate::host::TrapKind;
use crate::{Binder, DeclKind, Field, Step, Type, TypeId, TypeKind, Types, Verified};

/// An interned list of run-time types.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TypeList(u32);

pub(super) type TypeVec = SmallVec<[Type; 4]>;

pub(super) struct RuntimeTypes {
    pub module: Verified,
    pub table: Types,
    /// The one `forall` type.
    forall: Type,
    lists: IndexSet<TypeVec, FxBuildHasher>,
    resolved: FxHashMap<(Type, TypeList), Type>,
    zeros: FxHashMap<Type, Val>,
    singletons: FxHashMap<Type, Val>,
    layouts: Layouts,
}

impl Index<TypeList> for RuntimeTypes {
    type Output = [Type];

    fn index(&self, list: TypeList) -> &[Type] {
        &self.lists[list.0 as usize]
    }
}

impl RuntimeTypes {
    pub fn new(module: Verified) -> RuntimeTypes {
        let mut table = module.types.clone();
        let forall = table.intern(TypeKind::Forall(Type::UNIT));
        let (lists, resolved, zeros, singletons, layouts) = Default::default();
        RuntimeTypes { module, table, forall, lists, resolved, zeros, singletons, layouts }
    }

    /// Forgets what it knows of the types that `is_dead` picks, whose ids will be used again.
    pub fn forget(&mut self, is_dead: impl Fn(Type) -> bool) {
        self.zeros.retain(|&ty, _| !is_dead(ty));
        self.singletons.retain(|&ty, _| !is_dead(ty));
        self.layouts = Layouts::default();
    }

    pub fn list(&mut self, types: &[Type]) -> TypeList {
        let known = self.lists.get_index_of(types);
        TypeList(known.unwrap_or_else(|| self.lists.insert_full(types.into()).0) as u32)
    }

    /// What `ty` stands for where its variables are `args`.
    pub fn resolve(&mut self, ty: Type, args: &[Type]) -> Type {
        let args = self.list(args);
        self.resolve_in(ty, args)
    }

    pub fn resolve_all(&mut self, types: &[Type], args: &[Type]) -> TypeVec {
        types.iter().map(|&ty| self.resolve(ty, args)).collect()
    }

    pub fn resolve_in(&mut self, ty: Type, args: TypeList) -> Type {
        match self.table[ty] {
            TypeKind::Var(index) => return self[args][index as usize],
            TypeKind::Forall(_) => return self.forall,
            _ if self.table.depth(ty) == 1 => return ty,
            _ => {}
        }
        if let Some(&known) = self.resolved.get(&(ty, args)) {
            return known;
        }
        let kind = self.table[ty].clone();
        let kind = crate::with_stack(|| kind.map(|child| self.resolve_in(child, args)));
        let resolved = self.table.intern(kind);
        self.resolved.insert((ty, args), resolved);
        resolved
    }

    /// Whether the host may give `ty` as a type argument.
    pub fn is_argument(&self, ty: Type) -> bool {
        self.table.vars_needed(ty) == 0
            && !matches!(self.table[ty], TypeKind::Address(_) | TypeKind::Bound(_))
    }

    /// The declaration and type arguments of a declared type.
    pub fn named(&self, ty: Type) -> (TypeId, TypeVec) {
        let (id, args) = self.table.as_named(ty).expect("expected a declared type");
        (id, args.into())
    }

    /// The types of `fields`, which the declaration of `owner` lists.
    pub fn field_types(&mut self, owner: Type, fields: &[Field]) -> TypeVec {
        let (_, args) = self.named(owner);
        fields.iter().map(|field| self.resolve(field.ty, &args)).collect()
    }

    /// The next type up from a class or a closure, short of `object`.
    pub fn supertype(&mut self, ty: Type) -> Option<Type> {
        let (id, args) = self.table.as_named(ty)?;
        let args = TypeVec::from(args);
        let args = self.list(&args);
        match self.module[id].kind {
            DeclKind::Closure(_) => Some(self.awaiting(id, 0, args)),
            _ => self.module[id].base().map(|base| self.resolve_in(base, args)),
        }
    }

    /// The type of the closure `id` once it has taken `taken` binders and so knows `types`.
    pub fn awaiting(&mut self, id: TypeId, taken: usize, types: TypeList) -> Type {
        let DeclKind::Closure(closure) = &self.module[id].kind else {
            unreachable!("expected a closure")
        };
        let params = closure.binders[taken..].iter().map(|binder| match binder {
            Binder::Type(_) => None,
            Binder::Value(param) => Some(param.ty),
        });
        let (params, result): (SmallVec<[_; 4]>, _) = (params.collect(), closure.result);
        self.curried(&params, result, types)
    }

    /// The type of a function that can take `steps` and then give `result`.
    pub fn taking(&mut self, steps: &[Step], result: Type, args: TypeList) -> Type {
        let params = steps.iter().map(|step| match *step {
            Step::Type(_) => None,
            Step::Value(ty) => Some(ty),
        });
        self.curried(&params.collect::<SmallVec<[_; 4]>>(), result, args)
    }

    /// `params -> result`, where `None` is a `forall`, which hides all that follows it.
    fn curried(&mut self, params: &[Option<Type>], result: Type, args: TypeList) -> Type {
        let (params, result) = match params.iter().position(Option::is_none) {
            Some(forall) => (&params[..forall], self.forall),
            None => (params, self.resolve_in(result, args)),
        };
        params.iter().flatten().rfold(result, |result, &param| {
            let param = self.resolve_in(param, args);
            self.table.func(param, result)
        })
    }

    pub fn is_object_type(&self, ty: Type) -> bool {
        self.module.is_object_type(&self.table, ty)
    }

    /// `isinst`, on an object that is not null.
    pub fn is_instance(&mut self, object: &Node, target: Type) -> bool {
        let mut ty = match object.kind {
            _ if target == Type::OBJECT => return true,
            Kind::Box(ty) => return ty == target,
            Kind::Host => return false,
            Kind::Object(ty) => ty,
            Kind::Partial { taken, types } => {
                let (id, _) = self.named(object.get(0).class());
                self.awaiting(id, taken as usize, types)
            }
            Kind::Struct { .. }
            | Kind::Data(_)
            | Kind::Elements
            | Kind::Weak { .. }
            | Kind::Continuation => {
                unreachable!("expected an object")
            }
        };
        while ty != target {
            let Some(above) = self.supertype(ty) else { return false };
            ty = above;
        }
        true
    }

    /// `box`
    pub fn boxed(&self, value: Val, ty: Type, heap: &Heap) -> Val {
        if self.is_object_type(ty) {
            return value;
        }
        heap.node(Kind::Box(ty), [value].into_iter().collect())
    }

    /// `unbox`, which on an object type is `castclass`.
    pub fn unboxed(&mut self, object: Val, ty: Type) -> Result<Val, TrapKind> {
        let is_cast = self.is_object_type(ty);
        if is_cast && matches!(object, Val::Null) {
            return Ok(object);
        }
        if !self.is_instance(object.node()?, ty) {
            return Err(TrapKind::InvalidCast);
        }
        Ok(if is_cast { object } else { object.node()?.get(0) })
    }

    /// The value that a variable of type `ty` starts with.
    pub fn zero(&mut self, ty: Type, heap: &Heap) -> Val {
        if let Some(zero) = self.zeros.get(&ty) {
            return zero.clone();
        }
        let module = self.module.clone();
        let zero = match self.table[ty] {
            TypeKind::Unit => Val::Unit,
            TypeKind::Scalar(scalar) => Val::Scalar(scalar, 0),
            TypeKind::Str => heap.literal(&[]),
            TypeKind::Array(_) | TypeKind::Buffer(..) => heap.node(Kind::Elements, SmallVec::new()),
            TypeKind::Named(id, _) => match &module[id].kind {
                DeclKind::Struct => {
                    let fields = self.field_types(ty, &module[id].fields);
                    let parts = crate::with_stack(|| {
                        fields.iter().map(|&ty| self.zero(ty, heap)).collect()
                    });
                    heap.node(Kind::Struct { has_identity: module[id].has_identity }, parts)
                }
                DeclKind::Union(cases) => {
                    let bare = cases.iter().position(|case| case.fields.is_empty());
                    bare.map_or(Val::Null, |case| Val::Tag(case as u32))
                }
                _ => Val::Null,
            },
            _ => Val::Null,
        };
        self.zeros.insert(ty, zero.clone());
        zero
    }

    /// The one object of `class`, which has neither fields nor identity.
    pub fn singleton(&mut self, class: Type, heap: &Heap) -> Val {
        let new = || heap.node(Kind::Object(class), SmallVec::new());
        self.singletons.entry(class).or_insert_with(new).clone()
    }

    /// How a buffer holds values of type `ty`, if one can.
    pub fn layout(&mut self, ty: Type) -> Option<Arc<Layout>> {
        self.layouts.of(&self.module, &mut self.table, ty)
    }
}
