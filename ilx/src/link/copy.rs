//! Copies definitions from any number of members into one module.

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Definition, Form, Member};
use crate::{
    Binder, Body, Callee, Closure, DeclKind, Field, FileId, FileSpan, FuncId, Function,
    FunctionKind, Instr, Module, Name, Place, Symbol, Type, TypeDecl, TypeKind, Variable,
};

/// Remembers what has been copied into a module, so that each definition is there once.
///
/// Copying a definition brings along all that its *heading* mentions: the types in a signature,
/// and the fields, base and methods of a type. A body comes only when it is asked for. Names stay
/// as they are, so they may clash, and every copy is public.
#[derive(Clone)]
pub struct Copier {
    form: Form,
    /// Whether a case stays one, and so brings its generic function along.
    keeps_cases: bool,
    /// In the order that they were met.
    symbols: IndexMap<Definition, Symbol, FxBuildHasher>,
    /// Those that have an id, but no heading yet.
    blank: VecDeque<(Definition, Symbol)>,
    types: FxHashMap<(Member, Type), Type>,
    files: FxHashMap<(Member, FileId), FileId>,
}

impl Copier {
    pub fn new(form: Form) -> Copier {
        let (symbols, blank, types, files) = Default::default();
        Copier { form, keeps_cases: true, symbols, blank, types, files }
    }

    /// For `extern` declarations, to which a case is a `fn` like any other.
    pub(super) fn for_externs() -> Copier {
        Copier { keeps_cases: false, ..Copier::new(Form::Written) }
    }

    /// How many definitions have been copied.
    pub fn count(&self) -> usize {
        self.symbols.len()
    }

    /// The definition that was met after `index` others, with its copy.
    pub fn nth(&self, index: usize) -> (&Definition, Symbol) {
        let (definition, &symbol) = self.symbols.get_index(index).expect("so many were copied");
        (definition, symbol)
    }

    pub fn find(&self, definition: &Definition) -> Option<Symbol> {
        self.symbols.get(definition).copied()
    }

    /// The copy of `definition`, which is made now if need be, without a body.
    pub fn declare(&mut self, to: &mut Module, definition: Definition) -> Symbol {
        let symbol = self.reserve(to, definition);
        self.fill_in(to);
        symbol
    }

    /// A further copy of a function, with its body, that nothing refers to. This is how the body of
    /// a `replaceable fn` stands apart from its name.
    pub fn detach(&mut self, to: &mut Module, function: &Definition) -> FuncId {
        let id = add_blank(to, function.symbol).as_function().expect("it is a function");
        self.detach_as(to, function, id);
        id
    }

    /// As [`Copier::detach`], in place of the declaration `id`.
    pub(crate) fn detach_as(&mut self, to: &mut Module, function: &Definition, id: FuncId) {
        self.blank.push_back((function.clone(), id.into()));
        self.fill_in(to);
        self.copy_body(to, function, id.into());
        to[id].is_replaceable = false;
    }

    /// Gives `symbol` the body of `definition`, if that has one.
    pub fn copy_body(&mut self, to: &mut Module, definition: &Definition, symbol: Symbol) {
        let from = definition.member.module(self.form);
        let mut copy = |body: &Body| self.from(&definition.member, to).body(body);
        match (definition.symbol, symbol) {
            (Symbol::Function(id), Symbol::Function(target)) => {
                to[target].body = from[id].body.as_ref().map(&mut copy);
            }
            (Symbol::Type(id), Symbol::Type(target)) => {
                if let DeclKind::Closure(closure) = &from[id].kind {
                    let body = copy(&closure.body);
                    if let DeclKind::Closure(closure) = &mut to[target].kind {
                        closure.body = body;
                    }
                }
            }
            _ => {}
        }
        self.fill_in(to);
    }

    /// The id that the copy of `definition` has, or will have once it is [filled in](Self::fill_in).
    pub(crate) fn reserve(&mut self, to: &mut Module, definition: Definition) -> Symbol {
        if let Some(symbol) = self.find(&definition) {
            return symbol;
        }
        // A method is reserved with its class, so that the methods keep their order.
        if let Some(owner) = definition.function(self.form).and_then(Function::owner) {
            self.reserve(to, definition.member.at(owner));
            return self.symbols[&definition];
        }
        let symbol = add_blank(to, definition.symbol);
        self.assign(definition.clone(), symbol);
        for &method in definition.methods(self.form) {
            self.assign(definition.member.at(method), add_blank(to, method.into()));
        }
        symbol
    }

    /// Says that the copy of `definition` is to take the place of the declaration `symbol`.
    pub(crate) fn assign(&mut self, definition: Definition, symbol: Symbol) {
        self.symbols.insert(definition.clone(), symbol);
        self.blank.push_back((definition, symbol));
    }

    /// Says that the module already has a copy of `definition`.
    pub(crate) fn assume(&mut self, definition: Definition, symbol: Symbol) {
        self.symbols.insert(definition, symbol);
    }

    /// Gives its heading to each copy that has only an id.
    pub(crate) fn fill_in(&mut self, to: &mut Module) {
        while let Some((definition, symbol)) = self.blank.pop_front() {
            let from = definition.member.module(self.form);
            let mut source = self.from(&definition.member, to);
            match (definition.symbol, symbol) {
                (Symbol::Type(id), Symbol::Type(target)) => {
                    to[target] = source.type_decl(&from[id]);
                }
                (Symbol::Function(id), Symbol::Function(target)) => {
                    to[target] = source.heading(&from[id]);
                }
                (Symbol::Static(id), Symbol::Static(target)) => {
                    to[target] = source.variable(&from[id]);
                }
                _ => unreachable!("a copy is of the same sort"),
            }
        }
    }

    fn from<'a>(&'a mut self, member: &'a Member, to: &'a mut Module) -> Source<'a> {
        Source { from: member.module(self.form), copier: self, member, to }
    }
}

/// Adds a declaration of the same sort as `like`, which says nothing.
pub(crate) fn add_blank(to: &mut Module, like: Symbol) -> Symbol {
    match like {
        Symbol::Type(_) => to.add_type(blank_type()).into(),
        Symbol::Function(_) => to.add_function(blank_function()).into(),
        Symbol::Static(_) => to.add_static(blank_static()).into(),
    }
}

/// Makes a declaration say nothing.
pub(crate) fn make_blank(module: &mut Module, symbol: Symbol) {
    match symbol {
        Symbol::Type(id) => module[id] = blank_type(),
        Symbol::Function(id) => module[id] = blank_function(),
        Symbol::Static(id) => module[id] = blank_static(),
    }
}

fn blank_type() -> TypeDecl {
    TypeDecl::new(Name::default(), Vec::new(), DeclKind::Struct)
}

fn blank_function() -> Function {
    Function::new(Name::default(), Vec::new(), Type::UNIT)
}

fn blank_static() -> Variable {
    Variable::new(Name::default(), Type::UNIT)
}

/// Translates the ids of one member.
struct Source<'a> {
    copier: &'a mut Copier,
    member: &'a Member,
    from: &'a Module,
    to: &'a mut Module,
}

impl Source<'_> {
    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        let is_prelude = match symbol {
            Symbol::Type(id) => self.from.is_prelude_type(id),
            Symbol::Function(id) => self.from.is_prelude_function(id),
            Symbol::Static(_) => false,
        };
        if is_prelude {
            return symbol;
        }
        self.copier.reserve(self.to, self.member.resolve(self.copier.form, symbol))
    }

    fn function(&mut self, id: FuncId) -> FuncId {
        self.symbol(id.into()).as_function().expect("a copy is of the same sort")
    }

    fn ty(&mut self, ty: Type) -> Type {
        if self.from.types.is_shared(ty) {
            return ty;
        }
        let key = (self.member.clone(), ty);
        if let Some(&copy) = self.copier.types.get(&key) {
            return copy;
        }
        let from = self.from;
        let mut kind = crate::with_stack(|| from.types[ty].map(|part| self.ty(part)));
        if let TypeKind::Named(id, _) = &mut kind {
            *id = self.symbol((*id).into()).as_type().expect("a copy is of the same sort");
        }
        let copy = self.to.types.intern(kind);
        self.copier.types.insert(key, copy);
        copy
    }

    fn span(&mut self, span: FileSpan) -> FileSpan {
        let file = self.copier.files.entry((self.member.clone(), span.file));
        let file = file.or_insert_with(|| self.to.add_file(self.from.file(span.file).clone()));
        FileSpan { file: *file, ..span }
    }

    fn variable(&mut self, variable: &Variable) -> Variable {
        let name = variable.name.clone();
        Variable { name, ty: self.ty(variable.ty), span: self.span(variable.span) }
    }

    fn fields(&mut self, fields: &[Field]) -> Vec<Field> {
        let copy =
            |it: &Field| Field { ty: self.ty(it.ty), span: self.span(it.span), ..it.clone() };
        fields.iter().map(copy).collect()
    }

    fn type_decl(&mut self, decl: &TypeDecl) -> TypeDecl {
        let base = decl.base().map(|base| self.ty(base));
        let kind = match decl.kind {
            DeclKind::Struct => DeclKind::Struct,
            DeclKind::Class { is_abstract, .. } => DeclKind::Class { base, is_abstract },
            DeclKind::Object { .. } => DeclKind::Object { base },
            DeclKind::Union(ref cases) => {
                let mut cases = cases.clone();
                for case in &mut cases {
                    case.fields = self.fields(&case.fields);
                    case.span = self.span(case.span);
                }
                DeclKind::Union(cases)
            }
            DeclKind::Closure(ref closure) => {
                let binders = closure.binders.iter().map(|binder| match binder {
                    Binder::Type(_) => binder.clone(),
                    Binder::Value(param) => Binder::Value(self.variable(param)),
                });
                let binders = binders.collect();
                DeclKind::Closure(Closure::new(binders, self.ty(closure.result), Body::default()))
            }
        };
        TypeDecl {
            name: decl.name.clone(),
            generics: decl.generics.clone(),
            fields: self.fields(&decl.fields),
            kind,
            span: self.span(decl.span),
            origin: decl.origin.clone(),
            ..*decl
        }
    }

    fn heading(&mut self, function: &Function) -> Function {
        let kind = match function.kind {
            FunctionKind::Method { owner, dispatch } => {
                let owner = self.symbol(owner.into()).as_type().expect("an owner is a type");
                FunctionKind::Method { owner, dispatch }
            }
            FunctionKind::Case { generic, pattern } if self.copier.keeps_cases => {
                FunctionKind::Case { generic: self.function(generic), pattern: self.ty(pattern) }
            }
            FunctionKind::Case { .. } => FunctionKind::Plain,
            kind @ (FunctionKind::Plain | FunctionKind::Import) => kind,
        };
        Function {
            name: function.name.clone(),
            kind,
            generics: function.generics.clone(),
            params: function.params.iter().map(|param| self.variable(param)).collect(),
            result: self.ty(function.result),
            body: None,
            span: self.span(function.span),
            origin: function.origin.clone(),
            ..*function
        }
    }

    fn body(&mut self, body: &Body) -> Body {
        let mut body = body.clone();
        for local in &mut body.locals {
            *local = self.variable(local);
        }
        for (instr, span) in &mut body.code {
            *span = self.span(*span);
            instr.for_each_type_mut(|ty| *ty = self.ty(*ty));
            match instr {
                Instr::Load(Place::Static(id)) | Instr::Store(Place::Static(id)) => {
                    *id = self.symbol((*id).into()).as_static().expect("it is a static");
                }
                Instr::FunctionPointer(function) => function.id = self.function(function.id),
                Instr::Call(callee) | Instr::TailCall(callee) => match callee {
                    Callee::Function(function)
                    | Callee::Guarded(function)
                    | Callee::Method(_, function)
                    | Callee::Virtual(_, function) => function.id = self.function(function.id),
                    Callee::Pointer(_)
                    | Callee::Func(_)
                    | Callee::Closure(..)
                    | Callee::Handle(..)
                    | Callee::Resume(..) => {}
                },
                _ => {}
            }
        }
        body
    }
}
