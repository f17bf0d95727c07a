//! A module that has passed the verifier, with what the verifier learned.

use std::ops::{Deref, Range};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::hierarchy::Member;
use crate::stack::{StackId, StackTable};
use crate::subtype::{self, Supertypes};
use crate::{
    Body, BodyId, DeclKind, Field, FuncId, Instr, Module, Name, Prelude, Stacks, StaticId, Type,
    TypeId, TypeKind, Types,
};

/// A module that keeps every rule of ILX, so running it cannot break memory safety.
///
/// Only [`Module::verify`] makes one. It dereferences to the module, and is cheap to clone.
#[derive(Clone)]
pub struct Verified(pub(crate) Arc<Proof>);

pub(crate) struct Proof {
    pub module: Module,
    pub names: Names,
    pub supertypes: Supertypes,
    pub cases: Cases,
    pub stacks: BodyStacks,
    pub is_erased: bool,
}

/// The three name spaces of a module, without the prelude's names.
#[derive(Clone, Default)]
pub(crate) struct Names {
    pub types: FxHashMap<Name, TypeId>,
    pub functions: FxHashMap<Name, FuncId>,
    pub statics: FxHashMap<Name, StaticId>,
}

/// The cases of generic functions.
#[derive(Default)]
pub(crate) struct Cases {
    pub of_generic: FxHashMap<FuncId, Vec<FuncId>>,
    /// Keyed by the generic function and by [`Cases::constructor`].
    pub by_constructor: FxHashMap<(FuncId, TypeKind), FuncId>,
}

impl Cases {
    /// The outermost constructor of `ty`, without its arguments.
    pub fn constructor(types: &Types, ty: Type) -> TypeKind {
        types[ty].map(|_| Type::UNIT)
    }
}

/// The stack before every instruction of a module.
#[derive(Default)]
pub(crate) struct BodyStacks {
    pub table: StackTable,
    pub before: Vec<StackId>,
    /// Where in `before` each body is.
    pub ranges: FxHashMap<BodyId, Range<usize>>,
}

impl Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0.module
    }
}

impl std::fmt::Display for Verified {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(&self.0.module, f)
    }
}

impl std::fmt::Debug for Verified {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Verified").field(&self.source_name).finish()
    }
}

impl Verified {
    /// Gives up the proof, so that the module can be changed.
    pub fn into_module(self) -> Module {
        Arc::try_unwrap(self.0).map_or_else(|shared| shared.module.clone(), |proof| proof.module)
    }

    /// Whether it has no closure, no `->` or `forall` type, and no instruction for them.
    pub fn is_erased(&self) -> bool {
        self.0.is_erased
    }

    /// The module's own `fn` or import of this name.
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.0.names.functions.get(name).copied()
    }

    /// The module's own type of this name.
    pub fn type_named(&self, name: &str) -> Option<TypeId> {
        self.0.names.types.get(name).copied()
    }

    /// The static of this name.
    pub fn static_named(&self, name: &str) -> Option<StaticId> {
        self.0.names.statics.get(name).copied()
    }
}

/// What the verifier learned, for back ends. Each query serves the prelude's declarations too.
///
/// An answer may be a type that the module never writes. So wherever a query takes `types`, that is
/// the caller's own clone of [`Module::types`], which the query may extend. A query panics if it is
/// given an id of another module, or a field, case or method that the type does not have.
impl Verified {
    /// The code that `id` names, unless it is an import or abstract.
    pub fn body(&self, id: BodyId) -> Option<&Body> {
        match id {
            BodyId::Function(id) => self[id].body.as_ref(),
            BodyId::Closure(id) => match &self[id].kind {
                DeclKind::Closure(closure) if !self.is_extern(id) => Some(&closure.body),
                _ => None,
            },
        }
    }

    /// The types on the stack before each instruction of a body.
    pub fn stacks(&self, id: BodyId) -> Stacks<'_> {
        let stacks = match id {
            BodyId::Function(id) if self.is_prelude_function(id) => Prelude::get().stacks(),
            _ => &self.0.stacks,
        };
        let range = stacks.ranges.get(&id).cloned().unwrap_or_default();
        Stacks { table: &stacks.table, before: &stacks.before[range] }
    }

    /// Whether any `ceq`, `cne`, `newweak` or `idhash` may meet an object. If none can, nothing could notice that an
    /// immutable object was made twice.
    #[doc(hidden)]
    pub fn compares_objects(&self) -> bool {
        let functions = self.function_ids().map(BodyId::Function);
        functions.chain(self.type_ids().map(BodyId::Closure)).any(|id| {
            let stacks = self.stacks(id);
            let mut code = self.body(id).into_iter().flat_map(|body| &body.code).enumerate();
            code.any(|(at, (instr, _))| {
                let depth = usize::from(matches!(instr, Instr::NewWeak(_)));
                instr.observes_identity()
                    && stacks.before(at).is_some_and(|stack| !stack.peek(depth).is_primitive())
            })
        })
    }

    /// The methods that `class` itself declares, in order.
    pub fn methods(&self, class: TypeId) -> &[FuncId] {
        &self.0.supertypes.hierarchy[class].methods
    }

    /// The nearest method called `name` in `class` or its bases.
    pub fn method_named(&self, class: TypeId, name: &str) -> Option<FuncId> {
        match self.0.supertypes.hierarchy.member(class, name)? {
            Member::Method(method) => Some(method),
            Member::Field(..) => None,
        }
    }

    /// What `callvirt` of `method` runs on an instance of `class`, which must inherit it.
    pub fn implementation(&self, class: TypeId, method: FuncId) -> FuncId {
        self.method_named(class, &self[method].name).expect("the class inherits the method")
    }

    /// The `virtual` or `abstract` method that an override replaces in the end; else `method`.
    pub fn root_method(&self, method: FuncId) -> FuncId {
        self.0.supertypes.hierarchy.overridden(method).map_or(method, |(_, root)| root)
    }

    /// The class that `class` directly extends.
    pub fn base_class(&self, class: TypeId) -> Option<TypeId> {
        self.0.supertypes.hierarchy[class].base
    }

    /// Whether `class` is `base` or extends it, whatever their type arguments. Takes constant time.
    pub fn extends(&self, class: TypeId, base: TypeId) -> bool {
        self.0.supertypes.hierarchy.extends(class, base)
    }

    /// Whether `id` or one of its bases is declared `identity`.
    pub fn has_identity(&self, id: TypeId) -> bool {
        self.0.supertypes.hierarchy[id].has_identity
    }

    /// Whether a value of `ty`, which is no type variable, can be a weak key and has a hash.
    #[doc(hidden)]
    pub fn can_have_identity(&self, types: &Types, ty: Type) -> bool {
        subtype::can_have_identity(self, types, ty)
    }

    /// The functions that are declared `for generic<…>`, in order.
    pub fn cases(&self, generic: FuncId) -> &[FuncId] {
        self.0.cases.of_generic.get(&generic).map_or(&[], Vec::as_slice)
    }

    /// The case that stands in for `generic<ty>`, with its own type arguments.
    pub fn case_for(
        &self,
        types: &Types,
        generic: FuncId,
        ty: Type,
    ) -> Option<(FuncId, Vec<Type>)> {
        self.0.cases.of_generic.get(&generic)?;
        let case = self.0.cases.by_constructor.get(&(generic, Cases::constructor(types, ty)))?;
        Some((*case, types[ty].children().collect()))
    }

    /// How many fields `id` has, counting its bases'. Its own come last.
    pub fn field_count(&self, id: TypeId) -> usize {
        self.0.supertypes.field_count(self, id) as usize
    }

    /// The declaration of field number `index` of `owner`, counting its bases', and its type there.
    pub fn field(&self, types: &mut Types, owner: Type, index: u32) -> (&Field, Type) {
        self.0.supertypes.field(self, types, owner, index).expect("the type has that field")
    }

    /// Every field of a struct, class or closure type, a base's first, each with its type there.
    pub fn fields(&self, types: &mut Types, owner: Type) -> Vec<(&Field, Type)> {
        let count = types.as_named(owner).map_or(0, |(id, _)| self.field_count(id));
        (0..count as u32).map(|index| self.field(types, owner, index)).collect()
    }

    /// The types of the fields of case number `case` of the union type `union`.
    pub fn case_fields(&self, types: &mut Types, union: Type, case: u32) -> Vec<Type> {
        let Some(DeclKind::Union(cases)) = types.as_named(union).map(|(id, _)| &self[id].kind)
        else {
            panic!("only a union has cases");
        };
        let fields = cases[case as usize].fields.iter();
        fields.map(|field| subtype::instantiate(types, field.ty, union)).collect()
    }

    /// The class type that `ty` directly extends.
    pub fn base_type(&self, types: &mut Types, ty: Type) -> Option<Type> {
        let base = self[types.as_named(ty)?.0].base()?;
        Some(subtype::instantiate(types, base, ty))
    }

    /// `ty` seen as `base`, with that class's type arguments, if `ty` is that class or a subclass.
    pub fn as_base(&self, types: &mut Types, ty: Type, base: TypeId) -> Option<Type> {
        self.0.supertypes.as_base(self, types, ty, base)
    }

    /// The `->` or `forall` type that the binders of the closure type `ty` spell.
    #[doc(hidden)]
    pub fn function_type(&self, types: &mut Types, ty: Type) -> Option<Type> {
        self.0.supertypes.function_type(self, types, ty)
    }

    /// Whether `ty` is `object`, a class, a closure, a `->` or a `forall`.
    pub fn is_object_type(&self, types: &Types, ty: Type) -> bool {
        subtype::is_object_type(self, types, ty)
    }

    /// Whether `sub` is accepted where `sup` is expected. `forall` types are not blurred.
    pub fn is_subtype(&self, types: &mut Types, sub: Type, sup: Type) -> bool {
        self.0.supertypes.is_subtype(self, types, sub, sup)
    }
}
