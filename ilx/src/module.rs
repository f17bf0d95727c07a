//! Modules and their declarations.

use std::ops::{Index, IndexMut};

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::problem::Problem;
use crate::table::{Table, id_type};
use crate::{Body, Error, FileSpan, Linkage, Name, Prelude, Symbol, Type, TypeKind, Types};

id_type! {
    /// A struct, union, class or closure of a [`Module`].
    TypeId
}
id_type! {
    /// A function, import or method of a [`Module`].
    FuncId
}
id_type! {
    /// A static variable of a [`Module`].
    StaticId
}

/// A unit of ILX: types, functions and statics that refer to each other by id.
///
/// Index a module with a [`TypeId`], [`FuncId`] or [`StaticId`] to read or change a declaration.
/// Every module starts with the prelude, which its text and the `*_ids` iterators leave out.
/// The verifier refuses a module in which an entry of the prelude was indexed mutably.
#[derive(Clone, Debug)]
pub struct Module {
    /// The file that it was parsed from. [`Module::add_file`] names others.
    pub source_name: Name,
    pub(crate) files: IndexSet<Name>,
    /// The table of its types.
    pub types: Types,
    type_decls: Table<TypeDecl>,
    functions: Table<Function>,
    statics: Table<Static>,
    /// Of the declarations that are not public.
    pub(crate) linkages: FxHashMap<Symbol, Linkage>,
}

impl Default for Module {
    fn default() -> Module {
        Module::new()
    }
}

impl Module {
    /// A module that declares nothing yet.
    pub fn new() -> Module {
        let prelude = Prelude::get().module();
        Module {
            types: prelude.types.clone(),
            type_decls: prelude.type_decls.clone(),
            functions: prelude.functions.clone(),
            ..Module::without_prelude()
        }
    }

    pub(crate) fn without_prelude() -> Module {
        Module {
            source_name: "<module>".into(),
            files: IndexSet::new(),
            types: Types::new(),
            type_decls: Table::default(),
            functions: Table::default(),
            statics: Table::default(),
            linkages: FxHashMap::default(),
        }
    }

    /// Turns what has been declared so far into the prelude.
    pub(crate) fn seal_prelude(&mut self) {
        self.types.share();
        self.type_decls.share();
        self.functions.share();
    }

    /// Whether no entry of the prelude has been borrowed mutably.
    pub(crate) fn prelude_is_intact(&self) -> bool {
        !self.type_decls.is_shared_part_changed() && !self.functions.is_shared_part_changed()
    }

    /// Declares a type. To make it recursive, add it first and fill it in through its id.
    pub fn add_type(&mut self, decl: TypeDecl) -> TypeId {
        TypeId::new(self.type_decls.push(decl))
    }

    /// Declares a function, import or method.
    pub fn add_function(&mut self, function: Function) -> FuncId {
        FuncId::new(self.functions.push(function))
    }

    /// Declares a static variable.
    pub fn add_static(&mut self, variable: Static) -> StaticId {
        StaticId::new(self.statics.push(variable))
    }

    /// The module's own types, in the order they were added.
    pub fn type_ids(&self) -> impl ExactSizeIterator<Item = TypeId> + use<> {
        self.type_decls.own().map(TypeId::new)
    }

    /// The module's own functions, imports and methods, in the order they were added.
    pub fn function_ids(&self) -> impl ExactSizeIterator<Item = FuncId> + use<> {
        self.functions.own().map(FuncId::new)
    }

    /// The module's statics, in the order they were added.
    pub fn static_ids(&self) -> impl ExactSizeIterator<Item = StaticId> + use<> {
        self.statics.own().map(StaticId::new)
    }

    pub(crate) fn get_type(&self, id: TypeId) -> Option<&TypeDecl> {
        self.type_decls.get(id.index())
    }

    pub(crate) fn get_function(&self, id: FuncId) -> Option<&Function> {
        self.functions.get(id.index())
    }

    pub(crate) fn get_static(&self, id: StaticId) -> Option<&Static> {
        self.statics.get(id.index())
    }

    /// The declaration that `ty` names, if both exist.
    pub(crate) fn declaration_of(&self, ty: Type) -> Option<TypeId> {
        match self.types.get(ty)? {
            &TypeKind::Named(id, _) => self.get_type(id).map(|_| id),
            _ => None,
        }
    }

    pub(crate) fn error(&self, span: FileSpan, problem: Problem) -> Error {
        Error::at(self.file(span.file), span.in_file(), problem)
    }
}

/// For back ends, to which the prelude counts too.
impl Module {
    /// The ids of the prelude's declarations, which are the same in every module.
    pub fn prelude(&self) -> &'static Prelude {
        Prelude::get()
    }

    #[doc(hidden)]
    pub fn type_count(&self) -> usize {
        self.type_decls.own().end
    }

    #[doc(hidden)]
    pub fn function_count(&self) -> usize {
        self.functions.own().end
    }

    /// The prelude's types, and then the module's own.
    pub fn all_type_ids(&self) -> impl DoubleEndedIterator<Item = TypeId> + use<> {
        (0..self.type_count()).map(TypeId::new)
    }

    /// The prelude's functions and methods, and then the module's own.
    pub fn all_function_ids(&self) -> impl DoubleEndedIterator<Item = FuncId> + use<> {
        (0..self.function_count()).map(FuncId::new)
    }

    /// Whether the prelude declares this type.
    pub fn is_prelude_type(&self, id: TypeId) -> bool {
        id.index() < self.type_decls.own().start
    }

    /// Whether the prelude declares this function or method.
    pub fn is_prelude_function(&self, id: FuncId) -> bool {
        id.index() < self.functions.own().start
    }
}

macro_rules! index_by {
    ($id:ty, $entry:ty, $table:ident) => {
        impl Index<$id> for Module {
            type Output = $entry;

            #[inline]
            fn index(&self, id: $id) -> &$entry {
                self.$table.get(id.index()).expect("the id is one of this module's")
            }
        }

        impl IndexMut<$id> for Module {
            fn index_mut(&mut self, id: $id) -> &mut $entry {
                self.$table.get_mut(id.index()).expect("the id is one of this module's")
            }
        }
    };
}

index_by!(TypeId, TypeDecl, type_decls);
index_by!(FuncId, Function, functions);
index_by!(StaticId, Static, statics);

/// The declaration of a struct, union, class or closure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypeDecl {
    /// Its name.
    pub name: Name,
    /// The names of its type variables.
    pub generics: Vec<Name>,
    /// Its own fields, or a closure's captures. A union's are in its cases.
    pub fields: Vec<Field>,
    /// What sort of type it is.
    pub kind: DeclKind,
    /// Whether it is declared `identity`: each construction is then `ceq` only to itself.
    pub has_identity: bool,
    /// Whether it is a class that is declared `open`, which other modules may then extend.
    pub is_open: bool,
    /// Where it was declared.
    pub span: FileSpan,
    /// The closure that erasure made it from, which backtraces name in its place.
    pub origin: Option<Name>,
}

impl TypeDecl {
    /// A declaration without type variables.
    pub fn new(name: impl Into<Name>, fields: Vec<Field>, kind: DeclKind) -> TypeDecl {
        TypeDecl {
            name: name.into(),
            generics: Vec::new(),
            fields,
            kind,
            has_identity: false,
            is_open: false,
            span: FileSpan::default(),
            origin: None,
        }
    }

    /// Whether it is a closure, with binders or without.
    pub fn is_closure(&self) -> bool {
        matches!(self.kind, DeclKind::Closure(_) | DeclKind::Object { .. })
    }

    /// The class that it extends, in terms of its own type variables.
    pub fn base(&self) -> Option<Type> {
        match self.kind {
            DeclKind::Class { base, .. } | DeclKind::Object { base } => base,
            DeclKind::Struct | DeclKind::Union(_) | DeclKind::Closure(_) => None,
        }
    }
}

/// The sorts of declared type. Methods are [`Function`]s that name their owner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DeclKind {
    /// An immutable value with fields.
    Struct,
    /// A value that is one of these cases. Only one with identity may have `mut` fields.
    Union(Vec<Case>),
    /// An object with methods.
    Class {
        /// The class that it extends.
        base: Option<Type>,
        /// Whether it may have abstract methods, and so no instances of its own.
        is_abstract: bool,
    },
    /// A closure with binders.
    Closure(Closure),
    /// A closure without binders: an environment with methods.
    Object {
        /// The class that it extends.
        base: Option<Type>,
    },
}

/// The code of a closure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Closure {
    /// What it takes, in order. `ldarg` counts the value binders only.
    pub binders: Vec<Binder>,
    /// What its body returns.
    pub result: Type,
    /// What runs when the last binder is supplied.
    pub body: Body,
}

impl Closure {
    /// A closure's code from its parts.
    pub fn new(binders: Vec<Binder>, result: Type, body: Body) -> Closure {
        Closure { binders, result, body }
    }
}

/// One thing that a closure takes.
#[derive(Clone, Debug)]
pub enum Binder {
    /// `forall T.`, which declares the next [`TypeKind::Var`].
    Type(Name),
    /// `(x: T)`
    Value(Variable),
}

/// One case of a union.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// Its name.
    pub name: Name,
    /// What it carries.
    pub fields: Vec<Field>,
    /// Where it was declared.
    pub span: FileSpan,
}

impl Case {
    /// A case from its parts.
    pub fn new(name: impl Into<Name>, fields: Vec<Field>) -> Case {
        Case { name: name.into(), fields, span: FileSpan::default() }
    }
}

/// A field or a captured variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// Whether it is `mut`.
    pub mutable: bool,
    /// Where it was declared.
    pub span: FileSpan,
}

impl Field {
    /// An immutable field.
    pub fn new(name: impl Into<Name>, ty: Type) -> Field {
        Field { name: name.into(), ty, mutable: false, span: FileSpan::default() }
    }

    /// A `mut` field.
    pub fn mutable(name: impl Into<Name>, ty: Type) -> Field {
        Field { mutable: true, ..Field::new(name, ty) }
    }
}

/// A parameter or a local.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// Where it was declared.
    pub span: FileSpan,
}

impl Variable {
    /// A variable from its parts.
    pub fn new(name: impl Into<Name>, ty: Type) -> Variable {
        Variable { name: name.into(), ty, span: FileSpan::default() }
    }
}

/// A static variable.
pub type Static = Variable;

/// A function, an import or a method.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its name; a method's is not qualified.
    pub name: Name,
    /// What sort of function it is.
    pub kind: FunctionKind,
    /// The names of its own type variables. A method's are numbered after its owner's.
    pub generics: Vec<Name>,
    /// Its parameters, without a method's receiver.
    pub params: Vec<Variable>,
    /// What it returns.
    pub result: Type,
    /// Its code, which an import, an abstract method and an `extern` function lack.
    pub body: Option<Body>,
    /// Whether it is declared `replaceable`: a later module may then redefine it for all callers.
    pub is_replaceable: bool,
    /// Where it was declared.
    pub span: FileSpan,
    /// The closure that erasure made it from, which backtraces name in its place. A method without
    /// one has its owner's.
    pub origin: Option<Name>,
}

impl Function {
    /// A plain `fn` with no type variables and no body yet.
    pub fn new(name: impl Into<Name>, params: Vec<Variable>, result: Type) -> Function {
        Function {
            name: name.into(),
            kind: FunctionKind::Plain,
            generics: Vec::new(),
            params,
            result,
            body: None,
            is_replaceable: false,
            span: FileSpan::default(),
            origin: None,
        }
    }

    /// The type that declares it, if it is a method.
    pub fn owner(&self) -> Option<TypeId> {
        match self.kind {
            FunctionKind::Method { owner, .. } => Some(owner),
            FunctionKind::Plain | FunctionKind::Import | FunctionKind::Case { .. } => None,
        }
    }
}

/// The sorts of function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FunctionKind {
    /// A `fn`.
    Plain,
    /// A function that the host supplies.
    Import,
    /// A method.
    Method {
        /// The class, or closure without binders, that declares it.
        owner: TypeId,
        /// How it takes part in virtual calls.
        dispatch: Dispatch,
    },
    /// `fn same_list<E>(…): R for same<List<E>> { … }`: a `fn` that also stands in for `generic`
    /// wherever that is instantiated at the constructor of `pattern`.
    Case {
        /// A plain `fn` with one type variable. Its own body serves the types that have no case.
        generic: FuncId,
        /// A type constructor applied to this function's type variables, all of them, in order:
        /// `unit`, `str`, `object`, a scalar, `array<E>`, `A -> B` or a declared type.
        pattern: Type,
    },
}

/// How a method takes part in virtual calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// It does not.
    Direct,
    /// `virtual`: subclasses may override it.
    Virtual,
    /// `abstract`: subclasses must override it.
    Abstract,
    /// `override`: it replaces the method of that name in a base.
    Override,
}
