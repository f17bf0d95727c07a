//! Gathers the part of a live program that one unit needs into a module of its own.
//!
//! A slice has the whole of each type that it mentions, since that decides how values are held. Which
//! bodies it has is a matter of speed alone: a function without one is called where an earlier unit
//! has it, or is compiled on first use.

use std::collections::VecDeque;

use ilx::link::{Copier, Definition, Form, NameSpace};
use ilx::{
    Callee, Dispatch, FuncId, Function, FunctionKind, Instr, Module, Symbol, Type, TypeId,
    TypeKind, Verified,
};
use ilx_lower::world::Shape;
use ilx_lower::{Lowerer, ShapeKey};
use rustc_hash::{FxHashMap, FxHashSet};

use super::registry::{Registry, Renumber};

/// How many calls away a function that is not generic may be, and still be copied for inlining. In a
/// chain of small functions, each would otherwise bring all those before it.
const DEPTH: u32 = 4;
/// The instructions of all such copies, besides [`GROWTH_FACTOR`] times those that must be compiled.
const GROWTH: usize = 2_000;
const GROWTH_FACTOR: usize = 2;
/// The instructions of a function that is presumed small, until it has been optimised.
const SMALL: usize = 60;

pub(super) struct Slicer<'a> {
    registry: &'a Registry,
    module: Module,
    copier: Copier,
    origins: FxHashMap<Symbol, Definition>,
    /// The functions whose bodies may be worth having, each with its distance in calls.
    wanted: VecDeque<(FuncId, u32)>,
    /// The cases that may apply, once their generic functions and their types are here.
    cases: Vec<Definition>,
    allocated: FxHashSet<TypeId>,
    /// How many more instructions may be copied for inlining.
    budget: usize,
    types: FxHashMap<Type, Type>,
    shapes: Shapes,
}

pub(super) struct Slice {
    pub module: Verified,
    pub origins: FxHashMap<Symbol, Definition>,
    pub shapes: Shapes,
}

/// The shapes that were asked for, by their numbers. The types and functions in the keys are the
/// slice's, and the shapes are not.
#[derive(Default)]
pub(super) struct Shapes(FxHashMap<Shape, ShapeKey>);

impl Shapes {
    pub fn find(&self, lowerer: &mut Lowerer, shape: Shape) -> Shape {
        let mut key = self.0[&shape].clone();
        if let ShapeKey::Refined(base, known) = &mut key {
            for inner in known.iter_mut().map(|(_, inner)| inner).chain([base]) {
                *inner = self.find(lowerer, *inner);
            }
        }
        lowerer.shape(key)
    }
}

impl<'a> Slicer<'a> {
    pub fn new(registry: &'a Registry) -> Slicer<'a> {
        let mut module = Module::new();
        module.source_name = registry.base().module(Form::Erased).source_name.clone();
        let (origins, wanted, cases, allocated, types, shapes) = Default::default();
        let copier = Copier::new(Form::Erased);
        let budget = GROWTH;
        Slicer {
            registry,
            module,
            copier,
            origins,
            wanted,
            cases,
            allocated,
            budget,
            types,
            shapes,
        }
    }

    /// The copy of `definition`, without a body.
    pub fn declare(&mut self, definition: &Definition) -> Symbol {
        let is_prelude = match definition.symbol {
            Symbol::Type(id) => self.module.is_prelude_type(id),
            Symbol::Function(id) => self.module.is_prelude_function(id),
            Symbol::Static(_) => false,
        };
        if is_prelude {
            return definition.symbol;
        }
        let symbol = self.copier.declare(&mut self.module, definition.clone());
        self.note_new_copies();
        symbol
    }

    /// The copy of the definition with this number.
    pub fn declare_numbered(&mut self, space: NameSpace, number: u32) -> Symbol {
        self.declare(&self.registry.table(space)[number].key)
    }

    /// Makes sure that `function` can be compiled, unless it has been.
    pub fn require(&mut self, function: FuncId) {
        let Some(origin) = self.origins.get(&function.into()) else { return };
        if self.registry.code_of(origin).is_none()
            && let Some(size) = self.copy_body(function, 0)
        {
            self.budget += GROWTH_FACTOR * size;
        }
    }

    /// A function that has the body of `replaceable`, and that nothing calls.
    pub fn detach(&mut self, replaceable: &Definition) -> FuncId {
        let id = self.copier.detach(&mut self.module, replaceable);
        self.note_new_copies();
        self.budget += GROWTH_FACTOR * size(&self.module[id]);
        self.scan(id, 0);
        id
    }

    /// Makes sure that any method of the shape with this number can be compiled.
    pub fn require_methods(&mut self, shape: Shape) {
        match self.shapes.0[&shape] {
            ShapeKey::Refined(base, ref known) => {
                let known: Vec<Shape> = known.iter().map(|&(_, inner)| inner).collect();
                known.into_iter().chain([base]).for_each(|shape| self.require_methods(shape));
            }
            ShapeKey::Function(_, ref function) => self.require(function.id),
            ShapeKey::Of(ty) => {
                let classes: Vec<TypeId> = self.lineage(ty).collect();
                for class in classes {
                    self.virtual_methods(class).into_iter().for_each(|method| self.require(method));
                }
            }
            _ => {}
        }
    }

    /// Makes sure that the methods of `class` with this name can be compiled.
    pub fn require_named(&mut self, class: Type, name: &str) {
        let mut methods: Vec<FuncId> =
            self.lineage(class).flat_map(|id| self.methods(id)).collect();
        methods.retain(|&id| *self.module[id].name == *name);
        methods.into_iter().for_each(|method| self.require(method));
    }

    pub fn finish(mut self) -> Slice {
        loop {
            while let Some((function, depth)) = self.wanted.pop_front() {
                self.consider(function, depth);
            }
            let (ready, waiting): (Vec<_>, _) =
                std::mem::take(&mut self.cases).into_iter().partition(|case| self.may_apply(case));
            self.cases = waiting;
            if ready.is_empty() {
                break;
            }
            for case in ready {
                let id = self.declare(&case).as_function().expect("a case is a function");
                self.wanted.push_back((id, 0));
            }
        }
        let module = self.module.verify_slice();
        let module = module.unwrap_or_else(|error| panic!("a slice does not verify: {error}"));
        Slice { module, origins: self.origins, shapes: self.shapes }
    }

    fn note_new_copies(&mut self) {
        for index in self.origins.len()..self.copier.count() {
            let (definition, symbol) = self.copier.nth(index);
            if let Symbol::Type(id) = symbol {
                // The subclasses may not be here.
                self.module[id].is_open |= definition.is_extended(Form::Erased);
                self.cases.extend(cases(definition));
            }
            self.origins.insert(symbol, definition.clone());
        }
    }

    /// Whether the slice could instantiate the generic function of `case` at its pattern.
    fn may_apply(&self, case: &Definition) -> bool {
        let home = case.member.module(Form::Erased);
        let Some(FunctionKind::Case { generic, pattern }) =
            case.function(Form::Erased).map(|it| it.kind)
        else {
            unreachable!("it is a case")
        };
        let find = |symbol: Symbol| self.copier.find(&case.member.resolve(Form::Erased, symbol));
        let generic = find(generic.into()).and_then(Symbol::as_function);
        let is_here = |(id, _)| home.is_prelude_type(id) || find(Symbol::Type(id)).is_some();
        generic.is_some_and(|id| self.module[id].body.is_some())
            && home.types.as_named(pattern).is_none_or(is_here)
    }

    /// Copies the body of `id` if the unit may gain by it.
    fn consider(&mut self, id: FuncId, depth: u32) {
        let Some(origin) = self.origins.get(&id.into()) else { return };
        let function = &self.module[id];
        let is_generic = !function.generics.is_empty()
            || function.owner().is_some_and(|owner| !self.module[owner].generics.is_empty());
        if is_generic {
            self.copy_body(id, depth);
            return;
        }
        let size = origin.function(Form::Erased).map_or(0, size);
        let is_small = self.registry.facts(origin).is_small.unwrap_or(size <= SMALL);
        // Erased, a function type is one of the prelude's. The callee may be specialised on it.
        let takes_closure = function.params.iter().any(|param| {
            let named = self.module.types.as_named(param.ty);
            named.is_some_and(|(class, _)| self.module.is_prelude_type(class))
        });
        if (is_small || takes_closure) && depth <= DEPTH && size <= self.budget {
            self.budget -= self.copy_body(id, depth).unwrap_or(0);
        }
    }

    /// Gives the size of the body, unless there is none to copy.
    fn copy_body(&mut self, id: FuncId, depth: u32) -> Option<usize> {
        let origin = self.origins[&id.into()].clone();
        let function = &self.module[id];
        if function.body.is_some() || function.is_replaceable {
            return None;
        }
        origin.function(Form::Erased)?.body.as_ref()?;
        self.copier.copy_body(&mut self.module, &origin, id.into());
        self.note_new_copies();
        self.cases.extend(cases(&origin));
        self.scan(id, depth);
        Some(size(&self.module[id]))
    }

    /// Notes what the body of `id` may run.
    fn scan(&mut self, id: FuncId, depth: u32) {
        let mut classes = Vec::new();
        for (instr, _) in self.module[id].body.iter().flat_map(|body| &body.code) {
            match instr {
                Instr::Call(callee) | Instr::TailCall(callee) => {
                    if let Callee::Function(it) | Callee::Guarded(it) | Callee::Method(_, it) =
                        callee
                    {
                        self.wanted.push_back((it.id, depth + 1));
                    }
                }
                Instr::FunctionPointer(function) => self.wanted.push_back((function.id, depth + 1)),
                &Instr::NewObject(ty) => classes.extend(self.lineage(ty)),
                _ => {}
            }
        }
        for class in classes {
            if self.allocated.insert(class) {
                let methods = self.virtual_methods(class);
                self.wanted.extend(methods.into_iter().map(|method| (method, depth + 1)));
            }
        }
    }

    /// The declarations of `ty` and of its bases.
    fn lineage(&self, ty: Type) -> impl Iterator<Item = TypeId> {
        let declaration = |ty| Some(self.module.types.as_named(ty)?.0);
        std::iter::successors(declaration(ty), move |&id| declaration(self.module[id].base()?))
    }

    fn methods(&self, class: TypeId) -> Vec<FuncId> {
        let Some(origin) = self.origins.get(&class.into()) else { return Vec::new() };
        let methods = origin.methods(Form::Erased).iter();
        methods.filter_map(|&id| self.copier.find(&origin.member.at(id))?.as_function()).collect()
    }

    fn virtual_methods(&self, class: TypeId) -> Vec<FuncId> {
        let is_direct = |id: FuncId| {
            matches!(self.module[id].kind, FunctionKind::Method { dispatch: Dispatch::Direct, .. })
        };
        self.methods(class).into_iter().filter(|&id| !is_direct(id)).collect()
    }
}

fn size(function: &Function) -> usize {
    let code = function.body.iter().flat_map(|body| &body.code);
    code.filter(|(instr, _)| !matches!(instr, Instr::Loc(_) | Instr::Label(_))).count()
}

fn cases(definition: &Definition) -> impl Iterator<Item = Definition> {
    definition.cases(Form::Erased).iter().map(|&case| definition.member.at(case))
}

/// From the registry's numbers to the slice's, which gains what they stand for.
impl Renumber for Slicer<'_> {
    fn ty(&mut self, ty: Type) -> Type {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let key = &self.registry.types[ty.index() as u32].key;
        let mut kind = ilx::with_stack(|| key.map(|part| self.ty(part)));
        if let TypeKind::Named(id, _) = &mut kind {
            let symbol = self.declare_numbered(NameSpace::Type, id.index() as u32);
            *id = symbol.as_type().expect("it is a type");
        }
        let copy = self.module.types.intern(kind);
        self.types.insert(ty, copy);
        copy
    }

    fn function(&mut self, function: FuncId) -> FuncId {
        let symbol = self.declare_numbered(NameSpace::Function, function.index() as u32);
        symbol.as_function().expect("it is a function")
    }

    /// Only a lowerer can number a shape, so this leaves that to [`Shapes::find`].
    fn shape(&mut self, shape: Shape) -> Shape {
        let key = self.shape_key(&self.registry.shapes[shape.as_u32()].key);
        self.shapes.0.insert(shape, key);
        shape
    }
}
