//! Interned types.
//!
//! Equal types have equal ids. A `forall` binds a de Bruijn index, so that also holds up to
//! renaming. Polymorphic recursion makes types whose tree is exponential and whose graph is small,
//! so every walk over a type must be memoised or bounded.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::TypeId;
use crate::table::id_type;

id_type! {
    /// A type, interned in the [`Types`] of one module.
    Type
}

/// `bool` or a numeric type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each variant is the type of that name")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl Scalar {
    /// Every scalar type, in the order of declaration.
    pub const ALL: [Scalar; 11] = {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
    };

    /// The type's name in ILX text.
    pub fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"][self as usize]
    }

    /// The size in memory, in bytes. A `bool` takes one.
    #[inline]
    pub fn size(self) -> u32 {
        match self {
            Scalar::Bool | Scalar::I8 | Scalar::U8 => 1,
            Scalar::I16 | Scalar::U16 => 2,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::U64 | Scalar::F64 => 8,
        }
    }

    /// Whether this is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Scalar::F32 | Scalar::F64)
    }

    /// Whether this is a signed or unsigned integer type.
    pub fn is_integer(self) -> bool {
        self != Scalar::Bool && !self.is_float()
    }

    /// Whether this is a signed integer type.
    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }
}

/// Where the memory of a buffer lives. The names are OpenCL's; a CPU has one kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// `buffer<T>`: lent by the host.
    Global,
    /// `buffer.constant<T>`: a read-only table in the module.
    Constant,
    /// `buffer.local<T>`: shared by a work-group.
    Local,
    /// `buffer.private<T>`: owned by one work-item.
    Private,
}

impl Space {
    pub(crate) const ALL: [Space; 4] =
        [Space::Global, Space::Constant, Space::Local, Space::Private];

    /// The name of its buffer type in ILX text.
    #[doc(hidden)]
    pub fn type_name(self) -> &'static str {
        ["buffer", "buffer.constant", "buffer.local", "buffer.private"][self as usize]
    }
}

/// The outermost constructor of a type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TypeKind {
    /// `unit`
    Unit,
    /// `str`
    Str,
    /// `object`
    Object,
    /// `bool` or a number.
    Scalar(Scalar),
    /// `array<T>`
    Array(Type),
    /// `buffer<T>`: memory that does not move and holds no references.
    Buffer(Space, Type),
    /// `weak<K, V>`: a key that it does not keep alive, and a value that it keeps as long as the key
    /// lives. `weak<K>` is short for `weak<K, unit>`.
    Weak(Type, Type),
    /// `cont<Y, R>`: a suspended computation that waits for a `Y`, and will end with an `R`.
    Continuation(Type, Type),
    /// A struct, union, class or closure, with its type arguments.
    Named(TypeId, Box<[Type]>),
    /// `A -> B`
    Func(Type, Type),
    /// `forall T. B`. In `B` the variable is [`TypeKind::Bound`].
    Forall(Type),
    /// `fnptr(A, B): R`
    FnPtr(Box<[Type]>, Type),
    /// `&T`
    Address(Type),
    /// A type variable of the enclosing declaration. A class's come before its method's, and a
    /// closure's generics before its `forall` binders.
    Var(u32),
    /// The variable of an enclosing [`TypeKind::Forall`]; 0 is the innermost.
    Bound(u32),
}

impl TypeKind {
    /// Its name, if it is a built-in type that a declared type of that name would hide.
    pub(crate) fn hideable_name(&self) -> Option<&'static str> {
        match self {
            TypeKind::Buffer(space, _) => Some(space.type_name()),
            TypeKind::Weak(..) => Some("weak"),
            TypeKind::Continuation(..) => Some("cont"),
            _ => None,
        }
    }

    /// The types that this one is built from.
    pub fn children(&self) -> impl Iterator<Item = Type> + '_ {
        let (list, rest): (&[Type], _) = match *self {
            Self::Unit | Self::Str | Self::Object | Self::Scalar(_) => (&[], [None, None]),
            Self::Var(_) | Self::Bound(_) => (&[], [None, None]),
            Self::Array(t) | Self::Buffer(_, t) | Self::Forall(t) | Self::Address(t) => {
                (&[], [Some(t), None])
            }
            Self::Func(a, r) | Self::Weak(a, r) | Self::Continuation(a, r) => {
                (&[], [Some(a), Some(r)])
            }
            Self::Named(_, ref args) => (args, [None, None]),
            Self::FnPtr(ref params, r) => (params, [Some(r), None]),
        };
        list.iter().copied().chain(rest.into_iter().flatten())
    }

    /// The same constructor over other children.
    #[doc(hidden)]
    pub fn map(&self, mut f: impl FnMut(Type) -> Type) -> TypeKind {
        match *self {
            Self::Unit | Self::Str | Self::Object | Self::Scalar(_) => self.clone(),
            Self::Var(_) | Self::Bound(_) => self.clone(),
            Self::Array(t) => Self::Array(f(t)),
            Self::Buffer(space, t) => Self::Buffer(space, f(t)),
            Self::Named(id, ref args) => Self::Named(id, args.iter().map(|&t| f(t)).collect()),
            Self::Func(a, r) => Self::Func(f(a), f(r)),
            Self::Weak(key, value) => Self::Weak(f(key), f(value)),
            Self::Continuation(reply, result) => Self::Continuation(f(reply), f(result)),
            Self::Forall(t) => Self::Forall(f(t)),
            Self::FnPtr(ref ps, r) => Self::FnPtr(ps.iter().map(|&t| f(t)).collect(), f(r)),
            Self::Address(t) => Self::Address(f(t)),
        }
    }
}

#[allow(missing_docs, reason = "each constant is the type of that name, in every module")]
impl Type {
    pub const UNIT: Type = Type(0);
    pub const STR: Type = Type(1);
    pub const OBJECT: Type = Type(2);
    pub const BOOL: Type = Type::scalar(Scalar::Bool);
    pub const I8: Type = Type::scalar(Scalar::I8);
    pub const I16: Type = Type::scalar(Scalar::I16);
    pub const I32: Type = Type::scalar(Scalar::I32);
    pub const I64: Type = Type::scalar(Scalar::I64);
    pub const U8: Type = Type::scalar(Scalar::U8);
    pub const U16: Type = Type::scalar(Scalar::U16);
    pub const U32: Type = Type::scalar(Scalar::U32);
    pub const U64: Type = Type::scalar(Scalar::U64);
    pub const F32: Type = Type::scalar(Scalar::F32);
    pub const F64: Type = Type::scalar(Scalar::F64);
}

impl Type {
    /// The type of a scalar, which is the same in every module.
    #[inline]
    pub const fn scalar(scalar: Scalar) -> Type {
        Type(3 + scalar as u32)
    }

    /// The scalar that this type is, if any.
    #[inline]
    pub fn as_scalar(self) -> Option<Scalar> {
        Scalar::ALL.get(self.index().checked_sub(3)?).copied()
    }

    /// Whether it is `unit`, a scalar or `str`, whose values `ceq` compares by their contents alone.
    #[doc(hidden)]
    pub fn is_primitive(self) -> bool {
        self == Type::UNIT || self == Type::STR || self.as_scalar().is_some()
    }
}

/// What is known of a type without walking it.
#[derive(Clone, Copy, Debug)]
struct Summary {
    /// One more than the highest `Var` in it.
    vars: u32,
    /// One more than the highest `Bound` that no `forall` in it binds.
    loose: u32,
    depth: u32,
    /// The nodes of its tree, saturating.
    size: u32,
}

/// The table that interns a module's types. Index it with a [`Type`] to take the type apart.
#[derive(Clone, Debug)]
pub struct Types {
    /// The prelude's, which come first. A live program has thousands of small modules.
    shared: Arc<Layer>,
    own: Layer,
    /// Substitutions into types that are not small.
    substituted: FxHashMap<(Type, Box<[Type]>), Type>,
}

/// Types with consecutive ids.
#[derive(Clone, Debug, Default)]
struct Layer {
    kinds: IndexSet<TypeKind, FxBuildHasher>,
    summaries: Vec<Summary>,
}

impl Types {
    pub(crate) fn new() -> Types {
        let mut types = Types {
            shared: Arc::default(),
            own: Layer::default(),
            substituted: FxHashMap::default(),
        };
        let scalars = Scalar::ALL.map(TypeKind::Scalar);
        for kind in [TypeKind::Unit, TypeKind::Str, TypeKind::Object].into_iter().chain(scalars) {
            types.intern(kind);
        }
        types
    }

    /// Makes the types so far, in a table that shares none, those of the prelude.
    pub(crate) fn share(&mut self) {
        self.shared = Arc::new(std::mem::take(&mut self.own));
        self.substituted = FxHashMap::default();
    }

    /// Whether `ty` is one of the prelude's, which have the same ids in every module.
    pub(crate) fn is_shared(&self, ty: Type) -> bool {
        ty.index() < self.shared.kinds.len()
    }

    /// The layer that has `ty` if any does, and its place there.
    #[inline]
    fn locate(&self, ty: Type) -> (&Layer, usize) {
        match ty.index().checked_sub(self.shared.kinds.len()) {
            Some(index) => (&self.own, index),
            None => (&self.shared, ty.index()),
        }
    }

    fn summary(&self, ty: Type) -> Summary {
        let (layer, index) = self.locate(ty);
        layer.summaries[index]
    }

    /// The id of `kind`, whose children must come from this table.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        if kind.children().all(|child| self.is_shared(child))
            && let Some(index) = self.shared.kinds.get_index_of(&kind)
        {
            return Type::new(index);
        }
        let (index, is_new) = self.own.kinds.insert_full(kind);
        if is_new {
            let kind = &self.own.kinds[index];
            let mut summary = Summary { vars: 0, loose: 0, depth: 1, size: 1 };
            for child in kind.children() {
                // A child from another table is the verifier's to refuse.
                let (layer, place) = self.locate(child);
                let Some(child) = layer.summaries.get(place) else { continue };
                summary.vars = summary.vars.max(child.vars);
                summary.loose = summary.loose.max(child.loose);
                summary.depth = summary.depth.max(child.depth + 1);
                summary.size = summary.size.saturating_add(child.size);
            }
            match *kind {
                TypeKind::Var(i) => summary.vars = i.saturating_add(1),
                TypeKind::Bound(i) => summary.loose = i.saturating_add(1),
                TypeKind::Forall(_) => summary.loose = summary.loose.saturating_sub(1),
                _ => {}
            }
            self.own.summaries.push(summary);
        }
        Type::new(self.shared.kinds.len() + index)
    }

    pub(crate) fn get(&self, ty: Type) -> Option<&TypeKind> {
        let (layer, index) = self.locate(ty);
        layer.kinds.get_index(index)
    }

    /// How many types there are. A type's children have lower ids than it has.
    #[doc(hidden)]
    pub fn count(&self) -> usize {
        self.shared.kinds.len() + self.own.kinds.len()
    }

    /// `param -> result`
    pub fn func(&mut self, param: Type, result: Type) -> Type {
        self.intern(TypeKind::Func(param, result))
    }

    /// `array<element>`
    pub fn array(&mut self, element: Type) -> Type {
        self.intern(TypeKind::Array(element))
    }

    /// The declared type `id` at these type arguments.
    pub fn named(&mut self, id: TypeId, args: &[Type]) -> Type {
        self.intern(TypeKind::Named(id, args.into()))
    }

    /// The declared type `id`, which has `arity` type variables, as its own declaration sees it.
    pub(crate) fn declared(&mut self, id: TypeId, arity: usize) -> Type {
        let args = (0..arity as u32).map(|index| self.var(index)).collect();
        self.intern(TypeKind::Named(id, args))
    }

    /// The enclosing declaration's type variable number `index`.
    pub fn var(&mut self, index: u32) -> Type {
        self.intern(TypeKind::Var(index))
    }

    /// The declaration and type arguments of a struct, union, class or closure type.
    pub fn as_named(&self, ty: Type) -> Option<(TypeId, &[Type])> {
        match &self[ty] {
            TypeKind::Named(id, args) => Some((*id, args)),
            _ => None,
        }
    }

    /// How deeply constructors nest in `ty`; 1 for a type without children.
    #[doc(hidden)]
    pub fn depth(&self, ty: Type) -> u32 {
        self.summary(ty).depth
    }

    /// One more than the highest [`TypeKind::Var`] in `ty`; 0 if it has none.
    #[doc(hidden)]
    pub fn vars_needed(&self, ty: Type) -> u32 {
        self.summary(ty).vars
    }

    /// How many `forall`s must enclose `ty` to bind every [`TypeKind::Bound`] in it.
    pub(crate) fn binders_needed(&self, ty: Type) -> u32 {
        self.summary(ty).loose
    }

    /// Replaces each `Var(i)` in `ty` by `args[i]`. Variables past the end of `args` stay.
    pub fn substitute(&mut self, ty: Type, args: &[Type]) -> Type {
        let needed = self.vars_needed(ty) as usize;
        let is_itself = |(i, &arg): (usize, &Type)| self[arg] == TypeKind::Var(i as u32);
        if args.iter().take(needed).enumerate().all(is_itself) {
            return ty;
        }
        let key = (!self.is_small(ty)).then(|| (ty, args.into()));
        if let Some(&done) = key.as_ref().and_then(|key| self.substituted.get(key)) {
            return done;
        }
        let leaf = |types: &mut Types, ty: Type, binders| match types[ty] {
            _ if types.vars_needed(ty) == 0 => Some(ty),
            TypeKind::Var(i) => Some(args.get(i as usize).map_or(ty, |&a| types.shift(a, binders))),
            _ => None,
        };
        let done = self.rewrite(ty, 0, &mut FxHashMap::default(), &leaf);
        self.substituted.extend(key.map(|key| (key, done)));
        done
    }

    /// What `ty` is called inside `by` more `forall`s.
    fn shift(&mut self, ty: Type, by: u32) -> Type {
        self.rewrite(ty, 0, &mut FxHashMap::default(), &|types, ty, binders| match types[ty] {
            _ if by == 0 || types.binders_needed(ty) <= binders => Some(ty),
            TypeKind::Bound(i) => Some(types.intern(TypeKind::Bound(i.saturating_add(by)))),
            _ => None,
        })
    }

    /// Applies `forall T. body` to `arg`.
    #[doc(hidden)]
    pub fn open(&mut self, body: Type, arg: Type) -> Type {
        self.rewrite(body, 0, &mut FxHashMap::default(), &|types, ty, binders| match types[ty] {
            _ if types.summary(ty).loose <= binders => Some(ty),
            TypeKind::Bound(_) => Some(arg),
            _ => None,
        })
    }

    /// `forall T. body`, where `T` is what `body` calls `Var(var)`.
    pub fn forall(&mut self, var: u32, body: Type) -> Type {
        let body =
            self.rewrite(
                body,
                0,
                &mut FxHashMap::default(),
                &|types, ty, binders| match types[ty] {
                    _ if types.vars_needed(ty) <= var => Some(ty),
                    TypeKind::Var(i) if i == var => Some(types.intern(TypeKind::Bound(binders))),
                    _ => None,
                },
            );
        self.intern(TypeKind::Forall(body))
    }

    /// A small type is cheaper to rebuild than to remember.
    fn is_small(&self, ty: Type) -> bool {
        self.summary(ty).size <= 16
    }

    /// Rebuilds `ty`, stopping wherever `leaf` answers. `binders` counts the `forall`s entered.
    fn rewrite(
        &mut self,
        ty: Type,
        binders: u32,
        memo: &mut FxHashMap<(Type, u32), Type>,
        leaf: &impl Fn(&mut Types, Type, u32) -> Option<Type>,
    ) -> Type {
        if let Some(done) = leaf(self, ty, binders).or_else(|| memo.get(&(ty, binders)).copied()) {
            return done;
        }
        let kind = self[ty].clone();
        let inner = binders + u32::from(matches!(kind, TypeKind::Forall(_)));
        let kind = crate::with_stack(|| kind.map(|child| self.rewrite(child, inner, memo, leaf)));
        let done = self.intern(kind);
        if !self.is_small(ty) {
            memo.insert((ty, binders), done);
        }
        done
    }
}

impl std::ops::Index<Type> for Types {
    type Output = TypeKind;

    #[inline]
    fn index(&self, ty: Type) -> &TypeKind {
        let (layer, index) = self.locate(ty);
        &layer.kinds[index]
    }
}
