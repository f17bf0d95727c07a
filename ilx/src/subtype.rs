//! Subtyping, and the fields that a type inherits.
//!
//! These functions take the table of types apart from the module, since the verifier's clients
//! each extend a copy of their own. They assume that the module's declarations are well formed.

use crate::hierarchy::Hierarchy;
use crate::{Binder, DeclKind, Field, Module, Type, TypeId, TypeKind, Types};

/// The supertypes of each declared type, in terms of its own type variables.
#[derive(Clone, Debug)]
pub(crate) struct Supertypes {
    pub hierarchy: Hierarchy,
    /// For a closure with binders, the type that they spell. For any other type, the type of the
    /// ancestor that its jump pointer leads to.
    above: Vec<Type>,
}

impl Supertypes {
    /// Stops early, with the type that it had reached, if `types` grows past `budget`.
    pub fn new(
        module: &Module,
        types: &mut Types,
        hierarchy: Hierarchy,
        budget: usize,
    ) -> Result<Supertypes, TypeId> {
        let mut above = vec![Type::OBJECT; module.type_count()];
        for &id in &hierarchy.order {
            let (decl, node) = (&module[id], &hierarchy[id]);
            if let DeclKind::Closure(closure) = &decl.kind {
                above[id.index()] =
                    spell(types, decl.generics.len(), &closure.binders, closure.result);
            } else if let Some(mut ty) = decl.base() {
                while let Some((at, _)) = types.as_named(ty).filter(|&(at, _)| at != node.jump) {
                    ty = instantiate(types, above[at.index()], ty);
                }
                above[id.index()] = ty;
            }
            if types.count() > budget {
                return Err(id);
            }
        }
        Ok(Supertypes { hierarchy, above })
    }

    /// The type that the binders of `id` spell, if it is a closure that has some.
    pub fn spelled(&self, module: &Module, id: TypeId) -> Option<Type> {
        matches!(module[id].kind, DeclKind::Closure(_)).then(|| self.above[id.index()])
    }

    /// The type that the binders of the closure type `ty` spell.
    pub fn function_type(&self, module: &Module, types: &mut Types, ty: Type) -> Option<Type> {
        let spelled = self.spelled(module, types.as_named(ty)?.0)?;
        Some(instantiate(types, spelled, ty))
    }

    /// `ty` seen as `base`, if it is declared by that or a subclass.
    pub fn as_base(
        &self,
        module: &Module,
        types: &mut Types,
        mut ty: Type,
        base: TypeId,
    ) -> Option<Type> {
        let (mut id, _) = types.as_named(ty)?;
        if !self.hierarchy.extends(id, base) {
            return None;
        }
        while id != base {
            let jump = self.hierarchy.extends(self.hierarchy[id].jump, base);
            let next = if jump { self.above[id.index()] } else { module[id].base()? };
            ty = instantiate(types, next, ty);
            id = types.as_named(ty)?.0;
        }
        Some(ty)
    }

    pub fn is_subtype(&self, module: &Module, types: &mut Types, sub: Type, sup: Type) -> bool {
        sub == sup
            || match types[sup] {
                TypeKind::Object => is_object_type(module, types, sub),
                TypeKind::Named(base, _) => self.as_base(module, types, sub, base) == Some(sup),
                _ => self.function_type(module, types, sub) == Some(sup),
            }
    }

    /// The nearest common supertype, if there is one.
    pub fn join(&self, module: &Module, types: &mut Types, a: Type, b: Type) -> Option<Type> {
        if a == b {
            return Some(a);
        }
        if !is_object_type(module, types, a) || !is_object_type(module, types, b) {
            return None;
        }
        let mut ty = self.function_type(module, types, a).unwrap_or(a);
        while !self.is_subtype(module, types, b, ty) {
            let base = types.as_named(ty).and_then(|(id, _)| Some((id, module[id].base()?)));
            let Some((id, base)) = base else { return Some(Type::OBJECT) };
            let far = instantiate(types, self.above[id.index()], ty);
            let too_far = self.is_subtype(module, types, b, far);
            ty = if too_far { instantiate(types, base, ty) } else { far };
        }
        Some(ty)
    }

    /// Field number `index` of `owner`, counting its bases', and the field's type there.
    pub fn field<'m>(
        &self,
        module: &'m Module,
        types: &mut Types,
        owner: Type,
        index: u32,
    ) -> Option<(&'m Field, Type)> {
        let (declarer, place) = self.hierarchy.field(types.as_named(owner)?.0, index);
        let field = module[declarer].fields.get(place)?;
        if types.vars_needed(field.ty) == 0 {
            return Some((field, field.ty));
        }
        let declarer = self.as_base(module, types, owner, declarer)?;
        Some((field, instantiate(types, field.ty, declarer)))
    }

    /// How many fields `id` has, counting its bases'.
    pub fn field_count(&self, module: &Module, id: TypeId) -> u32 {
        self.hierarchy[id].first_field + module[id].fields.len() as u32
    }
}

pub(crate) fn is_object_type(module: &Module, types: &Types, ty: Type) -> bool {
    match types[ty] {
        TypeKind::Object | TypeKind::Func(..) | TypeKind::Forall(_) => true,
        TypeKind::Named(id, _) => !matches!(module[id].kind, DeclKind::Struct | DeclKind::Union(_)),
        _ => false,
    }
}

/// `ty`, which is written inside a type's declaration, at the type arguments of `instance`.
pub(crate) fn instantiate(types: &mut Types, ty: Type, instance: Type) -> Type {
    match types.as_named(instance) {
        Some((_, args)) if types.vars_needed(ty) > 0 => {
            let args = smallvec::SmallVec::<[Type; 8]>::from_slice(args);
            types.substitute(ty, &args)
        }
        _ => ty,
    }
}

/// The function type that `binders` spell in a closure with this many `generics`.
pub(crate) fn spell(types: &mut Types, generics: usize, binders: &[Binder], result: Type) -> Type {
    let mut foralls = binders.iter().filter(|binder| matches!(binder, Binder::Type(_))).count();
    let bind = |types: &mut Types, ty: Type, foralls: usize| {
        if types.vars_needed(ty) as usize <= generics {
            return ty;
        }
        let kinds = (0..generics as u32).map(TypeKind::Var);
        let kinds = kinds.chain((0..foralls as u32).rev().map(TypeKind::Bound));
        let args: Vec<Type> = kinds.map(|kind| types.intern(kind)).collect();
        types.substitute(ty, &args)
    };
    let mut ty = bind(types, result, foralls);
    for binder in binders.iter().rev() {
        ty = match binder {
            Binder::Type(_) => {
                foralls -= 1;
                types.intern(TypeKind::Forall(ty))
            }
            Binder::Value(param) => {
                let param = bind(types, param.ty, foralls);
                types.func(param, ty)
            }
        };
    }
    ty
}

/// Whether two values of `ty` with equal contents may be different things: objects, arrays, strings,
/// and what is declared `identity`.
pub(crate) fn can_have_identity(module: &Module, types: &Types, ty: Type) -> bool {
    is_object_type(module, types, ty)
        || matches!(types[ty], TypeKind::Array(_) | TypeKind::Str)
        || types.as_named(ty).is_some_and(|(id, _)| module[id].has_identity)
}
