//! Declared types.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{Builtin, DeclId, Level, Node, Ty, Types, Variance};
use crate::syntax::Symbol;

#[derive(Debug)]
pub struct Decl {
    pub name: Symbol,
    pub params: Rc<[Ty]>,
    /// The parameters as a program writes them, if constraints have made them more than variables.
    /// With `constraint 'a = 'b list`, this is `'b list`, and the one parameter is `'b`.
    pub written: Option<Rc<[Ty]>>,
    pub shape: Shape,
    /// The type that it is another name for.
    pub manifest: Option<Ty>,
    /// The manifest that a signature or `private` hides from the checker, but not from translation.
    pub hidden: Option<Ty>,
    pub privacy: Privacy,
    /// Whether it belongs to a signature that lets its implementation show, `private` or not.
    pub is_transparent: bool,
    /// Whether the library declares it. The checker may then see through it where OCaml could not.
    pub is_from_library: bool,
    /// How it varies with each parameter.
    pub variance: Vec<Variance>,
    /// The parameters that are declared with `!`.
    pub injective: Vec<bool>,
    /// Whether it is `[@@unboxed]`, so that OCaml holds its one part in place of it.
    pub is_unboxed: bool,
    /// If it is the record of a constructor's arguments, the tag of that constructor's block.
    pub block_tag: Option<u32>,
    /// The first declaration of its `type .. and ..`.
    pub group: DeclId,
    /// It may not appear in the type of anything at a lower level.
    pub level: Level,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Privacy {
    Public,
    /// Its values can be taken apart, but not built.
    Definition,
    /// It is a subtype of this one.
    Abbreviation(Ty),
    /// It is some polymorphic variant within the bounds of this row.
    Row(Ty),
}

#[derive(Clone, Debug)]
pub enum Shape {
    Abstract,
    Variant(Rc<[Constructor]>),
    Record(Rc<[Field]>),
    /// `..`, whose constructors are each an [`Extension`].
    Extensible,
    /// What a constructor with existential types holds: the record of its arguments, whose last
    /// `count` parameters are those types. No program can name such a type.
    Existential {
        record: Ty,
        count: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Constructor {
    pub name: Symbol,
    /// An inline record is one argument, of a record type that has no name in scope.
    pub args: Rc<[Ty]>,
    /// What makes it a constructor of a GADT.
    pub indexing: Option<Rc<Indexing>>,
}

/// The result type of a constructor. A variable that is a whole argument of that type is written as
/// the parameter in that place, and every other is existential. So `('a, 'n) vec` has
/// `Cons : 'a * ('a, 'm) vec -> ('a, 'm s) vec`, with the one existential `'m`.
#[derive(Debug)]
pub struct Indexing {
    pub existentials: Rc<[Ty]>,
    /// The arguments of the result type.
    pub indices: Rc<[Ty]>,
    /// If there are existentials, the [`Shape::Existential`] that is held in place of the arguments.
    pub package: Option<Ty>,
}

/// A constructor that is declared apart from its type.
#[derive(Debug)]
pub struct Extension {
    pub decl: DeclId,
    pub constructor: Constructor,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Symbol,
    pub mutable: bool,
    pub ty: Ty,
}

impl Constructor {
    pub fn existentials(&self) -> &[Ty] {
        self.indexing.as_ref().map_or(&[], |own| &own.existentials)
    }

    /// The types of what its values hold.
    pub fn fields(&self) -> &[Ty] {
        let package = self.indexing.as_ref().and_then(|own| own.package.as_ref());
        package.map_or(&self.args, std::slice::from_ref)
    }
}

impl Decl {
    /// The most fields that the code for a `with` copies one by one.
    pub const MAX_NARROW: usize = 32;

    /// An abstract type.
    pub fn new(name: Symbol, params: Rc<[Ty]>, group: DeclId, level: Level) -> Decl {
        Decl {
            name,
            variance: vec![Variance::INVARIANT; params.len()],
            injective: vec![false; params.len()],
            params,
            written: None,
            shape: Shape::Abstract,
            manifest: None,
            hidden: None,
            privacy: Privacy::Public,
            is_transparent: false,
            is_from_library: false,
            is_unboxed: false,
            block_tag: None,
            group,
            level,
        }
    }

    /// How many arguments a program gives it.
    pub fn arity(&self) -> usize {
        self.written.as_ref().unwrap_or(&self.params).len()
    }

    /// The types of its fields, or of those of all its constructors.
    pub fn parts(&self) -> Vec<Ty> {
        match &self.shape {
            Shape::Abstract | Shape::Extensible => Vec::new(),
            Shape::Variant(cases) => cases.iter().flat_map(Constructor::fields).copied().collect(),
            Shape::Record(fields) => fields.iter().map(|field| field.ty).collect(),
            Shape::Existential { record, .. } => vec![*record],
        }
    }

    pub fn is_inline_record(&self) -> bool {
        self.block_tag.is_some()
    }

    pub fn has_mutable_field(&self) -> bool {
        matches!(&self.shape, Shape::Record(fields) if fields.iter().any(|field| field.mutable))
    }

    /// Whether it is a record that is updated by copying it whole, unless few fields are kept.
    pub fn is_wide(&self) -> bool {
        matches!(&self.shape, Shape::Record(fields) if fields.len() > Decl::MAX_NARROW)
    }

    /// Whether a program is kept from building or changing its values.
    pub fn is_private(&self) -> bool {
        self.privacy == Privacy::Definition && !self.is_transparent
    }

    /// Whether a signature's type can be implemented before any other type that it mentions is.
    pub fn needs_no_other(&self) -> bool {
        self.manifest.is_none() && self.written.is_none()
    }

    /// Whether the checker knows nothing of it.
    pub fn is_abstract(&self) -> bool {
        matches!(self.shape, Shape::Abstract) && self.manifest.is_none()
    }
}

impl Types {
    /// Hides from the checker what a type of a signature was found to stand for.
    pub fn conceal(&mut self, decl: DeclId) {
        let decl = &mut self.decls[decl];
        decl.is_transparent = false;
        decl.hidden = decl.manifest.take();
        if let Privacy::Row(row) = decl.privacy {
            decl.manifest = Some(row);
        }
    }

    /// Undoes [`Self::conceal`].
    pub fn reveal(&mut self, decl: DeclId) {
        let decl = &mut self.decls[decl];
        decl.is_transparent = true;
        decl.manifest = decl.hidden.take().or(decl.manifest);
    }

    /// Whether `ty` has a part, under whatever names, that is a type of the library but not built in.
    pub fn mentions_library(&self, ty: Ty) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop().map(|ty| self.find(ty)) {
            if !seen.insert(ty) {
                continue;
            }
            if let Node::Named(id, _) = *self.node(ty) {
                if self.decls[id].is_from_library && Builtin::of(id).is_none() {
                    return true;
                }
                pending.extend(self.decls[id].manifest);
            }
            pending.extend(self.node(ty).children());
        }
        false
    }

    /// The first declaration of the type that `decl` repeats or abbreviates.
    pub fn original(&self, mut decl: DeclId) -> DeclId {
        while let Some(&Node::Named(next, _)) = self.decls[decl].manifest.map(|ty| self.node(ty)) {
            decl = next;
        }
        decl
    }

    /// The arguments of `ty` as the type `decl`, if it is that under whatever names.
    pub fn arguments_as(&mut self, ty: Ty, decl: DeclId) -> Option<Rc<[Ty]>> {
        let params = self.decls[decl].params.clone();
        let args = self.instantiate(&params, super::GENERIC);
        let own = self.add(Node::Named(decl, args.clone()));
        self.unify(own, ty).ok().map(|()| args)
    }

    /// The record type of a constructor's arguments, if they are an inline record.
    pub fn inline_record(&self, args: &[Ty]) -> Option<DeclId> {
        let [arg] = *args else { return None };
        let Node::Named(decl, _) = *self.node(arg) else { return None };
        self.decls[decl].is_inline_record().then_some(decl)
    }

    /// The record in `package`, a [`Shape::Existential`], with `witnesses` for the types it hides.
    pub fn unpacked(&mut self, package: Ty, witnesses: &[Ty]) -> Ty {
        if let Node::Named(decl, args) = self.node(package)
            && let Shape::Existential { record, .. } = self.decls[*decl].shape
            && let Node::Named(record, _) = *self.node(record)
        {
            return self.add(Node::Named(record, [args, witnesses].concat().into()));
        }
        unreachable!("a package holds a record")
    }
}
