//! The walk over a module: declare everything, then translate each body.

use ilx::{BodyId, DeclKind, Function, FunctionKind, Linkage, Module, Prelude, Type};
use ilx::{TypeDecl, TypeId, Variable, Verified};
use rustc_hash::FxHashMap;

use crate::body::Frame;
use crate::names::Names;
use crate::split::Entry;
use crate::{Mode, pointers};

/// The erased form of `input`, not yet verified. `is_separate` says that other modules will be
/// linked with it.
pub(crate) fn erase_module(input: &Verified, mode: Mode, is_separate: bool) -> Module {
    let mut eraser = Eraser::new(input, mode, is_separate);
    for id in input.static_ids() {
        let variable = eraser.variable(&input[id]);
        eraser.output.add_static(variable);
        eraser.output.set_linkage(id, input.linkage(id).clone());
    }
    for id in input.function_ids() {
        let function = eraser.signature(&input[id]);
        eraser.output.add_function(function);
        if input[id].owner().is_none() {
            eraser.output.set_linkage(id, input.linkage(id).clone());
        }
    }
    let mut closures = Vec::new();
    for id in input.type_ids() {
        match &input[id].kind {
            DeclKind::Closure(closure) => closures.push((id, closure, eraser.split(id, closure))),
            _ => eraser.declare_type(id),
        }
    }

    for id in input.function_ids() {
        if let Some(body) = &input[id].body {
            let frame = eraser.method_frame(input[id].owner());
            eraser.output[id].body = Some(eraser.body(body, BodyId::Function(id), frame));
        }
    }
    for (id, closure, entries) in closures.into_iter().filter(|it| !input.is_extern(it.0)) {
        eraser.define_entries(id, closure, &entries);
    }
    eraser.output
}

/// One erasure in progress. Each rule adds its methods in its own file.
pub(crate) struct Eraser<'a> {
    pub input: &'a Verified,
    pub output: Module,
    pub prelude: &'a Prelude,
    pub mode: Mode,
    /// Whether other modules will be linked with the output.
    is_separate: bool,
    /// Whether, in pointer mode, a closure without captures must stay one constant.
    pub keeps_constants: bool,
    pub names: Names,
    /// The output's id for each declared type. A closure that needs no class has none.
    type_ids: FxHashMap<TypeId, Option<TypeId>>,
    /// What each type of the input became.
    pub erased_types: FxHashMap<Type, Type>,
    /// The first entry of each closure with binders: the object that `newclo` makes.
    pub first_entries: FxHashMap<TypeId, Entry>,
}

impl<'a> Eraser<'a> {
    /// Starts the output, with a blank declaration for each type that it will keep.
    fn new(input: &'a Verified, mode: Mode, is_separate: bool) -> Eraser<'a> {
        let mut output = Module::new();
        output.copy_files_from(input);
        let keeps_constants = mode == Mode::Pointers && (is_separate || input.compares_objects());
        let mut classless = match mode {
            Mode::Classes => {
                output.types = input.types.clone();
                Default::default()
            }
            Mode::Pointers => pointers::classless_closures(input, keeps_constants),
        };
        classless.retain(|&id| !is_separate || *input.linkage(id) == Linkage::Private);
        let mut type_ids = FxHashMap::default();
        for id in input.type_ids() {
            let blank = TypeDecl::new(input[id].name.clone(), Vec::new(), DeclKind::Struct);
            let new_id = (!classless.contains(&id)).then(|| output.add_type(blank));
            if let Some(new_id) = new_id {
                output.set_linkage(new_id, input.linkage(id).clone());
            }
            if new_id != Some(id) {
                type_ids.insert(id, new_id);
            }
        }
        Eraser {
            input,
            output,
            prelude: input.prelude(),
            mode,
            is_separate,
            keeps_constants,
            names: Names::of(input),
            type_ids,
            erased_types: FxHashMap::default(),
            first_entries: FxHashMap::default(),
        }
    }

    /// The output's declaration for the input's `id`, unless that is a closure that needs no class.
    pub fn kept(&self, id: TypeId) -> Option<TypeId> {
        self.type_ids.get(&id).copied().unwrap_or(Some(id))
    }

    /// How the closure `id` is erased. One that another module can name must become the same thing
    /// there, whatever each module does with it.
    pub fn mode_of(&self, id: TypeId) -> Mode {
        if self.is_separate && self.kept(id).is_some() { Mode::Classes } else { self.mode }
    }

    /// The linkage of what is generated for the closure `id`, besides its own class.
    pub fn linkage_of_parts(&self, id: TypeId) -> Linkage {
        let is_private = self.is_separate || *self.input.linkage(id) == Linkage::Private;
        if is_private { Linkage::Private } else { Linkage::Public }
    }

    /// The output's declaration for one that the input names as a type.
    pub fn type_id(&self, id: TypeId) -> TypeId {
        self.kept(id).expect("a closure that is named as a type keeps a class")
    }

    /// Declares a struct, union, class or closure without binders.
    fn declare_type(&mut self, id: TypeId) {
        let mut decl = self.input[id].clone();
        if let DeclKind::Object { base } = decl.kind {
            decl.kind = DeclKind::Class { base, is_abstract: false };
        }
        decl.fields.iter_mut().for_each(|field| field.ty = self.ty(field.ty));
        match &mut decl.kind {
            DeclKind::Class { base: Some(base), .. } => *base = self.ty(*base),
            DeclKind::Union(cases) => {
                let fields = cases.iter_mut().flat_map(|case| &mut case.fields);
                fields.for_each(|field| field.ty = self.ty(field.ty));
            }
            _ => {}
        }
        let id = self.type_id(id);
        self.output[id] = decl;
    }

    /// A function, import or method, without its body.
    fn signature(&mut self, function: &Function) -> Function {
        let params = function.params.iter().map(|param| self.variable(param)).collect();
        let mut erased = Function::new(function.name.clone(), params, self.ty(function.result));
        erased.generics = function.generics.clone();
        erased.span = function.span;
        erased.origin = function.origin.clone();
        erased.kind = function.kind;
        erased.is_replaceable = function.is_replaceable;
        match &mut erased.kind {
            FunctionKind::Method { owner, .. } => *owner = self.type_id(*owner),
            FunctionKind::Case { pattern, .. } => *pattern = self.ty(*pattern),
            _ => {}
        }
        erased
    }

    /// A parameter, local or static.
    pub fn variable(&mut self, variable: &Variable) -> Variable {
        let mut erased = variable.clone();
        erased.ty = self.ty(variable.ty);
        erased
    }

    /// What the body of a `fn`, or of a method of `owner`, can reach through `self`.
    fn method_frame(&mut self, owner: Option<TypeId>) -> Frame {
        match owner {
            Some(id) if matches!(self.input[id].kind, DeclKind::Object { .. }) => {
                self.object_frame(id)
            }
            _ => Frame::Plain,
        }
    }
}
