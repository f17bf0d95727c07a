//! All that the units of a live program have in common.
//!
//! The keys here are those of `ilx` and the lowerer, over other numbers: a [`Type`], `TypeId`,
//! [`FuncId`] or [`Shape`] in one is a number of the registry's, and not of any slice's.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Weak;

use ilx::link::{Definition, Member, NameSpace};
use ilx::{FuncId, Literal, Name, Scalar, Symbol, Type, TypeKind};
use ilx_lower::world::{MethodIndex, ObjectData, Shape};
use ilx_lower::{Instance, SelectorKey, ShapeKey};
use ilx_runtime::FreeList;
use ilx_runtime::image::{CodeOffset, Request, Sort};
use rustc_hash::FxHashMap;

use super::table::{Owners, Table};

#[derive(Clone, Default)]
pub(crate) struct Registry {
    pub(super) modules: Table<Member, Module>,
    /// By name space. The entry points come first, in the order of the program's interface.
    pub(super) definitions: [Table<Definition, Facts>; 3],
    pub(super) types: Table<TypeKind>,
    /// Each with its code, once it has some.
    pub(super) instances: Table<Instance, Option<CodeOffset>>,
    pub(super) shapes: Table<ShapeKey>,
    pub(super) selectors: Table<SelectorKey, MethodIndex>,
    /// The indices of generic methods that dead selectors have left, and how many there have been.
    pub(super) generic_indices: (FreeList, u32),
    pub(super) placements: Table<Placed, Placement>,
    /// The placement of each descriptor and constant, by its offset.
    pub(super) by_offset: FxHashMap<u32, u32>,
    /// The units that have code and can be freed, by where that starts.
    pub(super) code: BTreeMap<CodeOffset, Unit>,
    /// Those that have only data.
    pub(super) other_units: Vec<Unit>,
    /// How many of the units are generic instances that were compiled on first use.
    pub(super) lazy_units: usize,
}

#[derive(Clone, Default)]
pub(super) struct Module {
    /// The modules that it uses.
    pub needs: Vec<u32>,
    /// For each of its `replaceable fn`s that has been redefined, the module with the latest body.
    pub replaced_by: FxHashMap<Symbol, u32>,
    /// Its functions, private ones too.
    pub functions: FxHashMap<Name, FuncId>,
    /// The indices of those of its statics that hold references.
    pub roots: Vec<u32>,
    /// The host's hold on it.
    pub hold: Weak<Member>,
    /// What publishing it will redefine: each function, the index of its cell, and the new code.
    pub replacements: Vec<(Definition, u32, CodeOffset)>,
}

/// What is known of a function.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// Whether callers are likely to inline it, once it has been optimised.
    pub is_small: Option<bool>,
    /// Its index among the instance's host functions, if it is an import.
    pub import: Option<usize>,
}

/// An [`Item`](crate::layout::Item), whichever slice it is in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Placed {
    Descriptor(Shape),
    HostClosure(Shape),
    /// The objects in its slots are numbers of placements.
    Object(ObjectData),
    Table(Scalar, Box<[Literal]>),
    /// One slot of a static.
    Static(u32, u32),
    /// The cell of a `replaceable fn`.
    Cell(u32),
    /// The cell of an instance that is compiled on first use.
    Lazy(u32),
}

#[derive(Clone)]
pub(super) struct Placement {
    /// An offset in the data, or the index of a static.
    pub place: u32,
    /// The data that it takes; none for a static.
    pub extents: Vec<Range<u32>>,
    /// Whether it is a constant that is freed once nothing refers to it, whoever owns it.
    pub is_collected: bool,
}

/// What freeing a unit takes.
#[derive(Clone)]
pub(super) struct Unit {
    pub owners: Owners,
    /// The placements of the constants that it refers to.
    pub constants: Vec<u32>,
    /// The entries of tables of methods that lead to its code, with their descriptors.
    pub methods: Vec<(u32, MethodIndex)>,
    pub is_lazy: bool,
}

impl Registry {
    pub fn new() -> Registry {
        let mut registry = Registry::default();
        // The runtime knows these by the numbers that they have in every module.
        let scalars = Scalar::ALL.map(TypeKind::Scalar);
        for kind in [TypeKind::Unit, TypeKind::Str, TypeKind::Object].into_iter().chain(scalars) {
            registry.ty(kind);
        }
        registry
    }

    /// The module that the program was compiled from, which stands for the prelude too.
    pub(super) fn base(&self) -> &Member {
        &self.modules[0].key
    }

    pub(super) fn module(&self, member: &Member) -> u32 {
        self.modules.find(member).expect("what is alive uses only modules that are")
    }

    pub(super) fn table(&self, space: NameSpace) -> &Table<Definition, Facts> {
        &self.definitions[space as usize]
    }

    pub(super) fn definition(&mut self, definition: Definition) -> u32 {
        let owners = Owners::of(self.module(&definition.member));
        let table = &mut self.definitions[NameSpace::of(definition.symbol) as usize];
        table.intern(definition, owners, Facts::default)
    }

    pub(super) fn facts(&self, function: &Definition) -> Facts {
        let table = self.table(NameSpace::Function);
        table.find(function).map(|number| table[number].value).unwrap_or_default()
    }

    pub(super) fn facts_mut(&mut self, function: Definition) -> &mut Facts {
        let number = self.definition(function);
        &mut self.definitions[NameSpace::Function as usize][number].value
    }

    /// The code of a function that is not generic, if it has been compiled.
    pub(super) fn code_of(&self, function: &Definition) -> Option<CodeOffset> {
        let id = FuncId::new(self.table(NameSpace::Function).find(function)? as usize);
        let number = self.instances.find(&Instance { id, type_args: Box::default() })?;
        self.instances[number].value
    }

    pub(super) fn ty(&mut self, kind: TypeKind) -> Type {
        let mut owners = self.owners_of_types(kind.children());
        if let TypeKind::Named(id, _) = kind {
            owners.add(&self.table(NameSpace::Type)[id.index() as u32].owners);
        }
        Type::new(self.types.intern(kind, owners, || ()) as usize)
    }

    pub(super) fn owners_of_types(&self, types: impl IntoIterator<Item = Type>) -> Owners {
        let mut owners = Owners::default();
        types.into_iter().for_each(|ty| owners.add(&self.types[ty.index() as u32].owners));
        owners
    }

    pub(super) fn owners_of_instance(&self, instance: &Instance) -> Owners {
        let mut owners = self.owners_of_types(instance.type_args.iter().copied());
        owners.add(&self.table(NameSpace::Function)[instance.id.index() as u32].owners);
        owners
    }

    pub(super) fn instance(&mut self, instance: Instance) -> u32 {
        let owners = self.owners_of_instance(&instance);
        self.instances.intern(instance, owners, || None)
    }

    /// The owners of all that `request` mentions, unless some of that has been freed.
    pub(super) fn owners_of_request(&self, request: &Request) -> Option<Owners> {
        let mut all = Some(Owners::default());
        request.renumber(|sort, number| {
            let owners = match sort {
                Sort::Type => self.types.get(number).map(|it| &it.owners),
                Sort::Function => self.table(NameSpace::Function).get(number).map(|it| &it.owners),
                Sort::Static => self.table(NameSpace::Static).get(number).map(|it| &it.owners),
                Sort::Lazy => self.instances.get(number).map(|it| &it.owners),
                Sort::Shape => self.shapes.get(number).map(|it| &it.owners),
                Sort::Selector => self.selectors.get(number).map(|it| &it.owners),
            };
            match (&mut all, owners) {
                (Some(all), Some(owners)) => all.add(owners),
                _ => all = None,
            }
            number
        });
        all
    }
}

/// Changes the numbers in a key, from a slice's to the registry's or back.
pub(super) trait Renumber {
    fn ty(&mut self, ty: Type) -> Type;
    fn function(&mut self, function: FuncId) -> FuncId;
    fn shape(&mut self, shape: Shape) -> Shape;

    fn instance(&mut self, instance: &Instance) -> Instance {
        let type_args = instance.type_args.iter().map(|&ty| self.ty(ty)).collect();
        Instance { id: self.function(instance.id), type_args }
    }

    fn shape_key(&mut self, key: &ShapeKey) -> ShapeKey {
        match *key {
            ShapeKey::Of(ty) => ShapeKey::Of(self.ty(ty)),
            ShapeKey::Case(ty, case) => ShapeKey::Case(self.ty(ty), case),
            ShapeKey::Marker(ty, case) => ShapeKey::Marker(self.ty(ty), case),
            ShapeKey::Box(ty) => ShapeKey::Box(self.ty(ty)),
            ShapeKey::Cell(ty) => ShapeKey::Cell(self.ty(ty)),
            ShapeKey::Function(ty, ref function) => {
                ShapeKey::Function(self.ty(ty), self.instance(function))
            }
            ShapeKey::Refined(base, ref known) => {
                let known = known.iter().map(|&(slot, shape)| (slot, self.shape(shape))).collect();
                ShapeKey::Refined(self.shape(base), known)
            }
        }
    }

    fn selector_key(&mut self, key: &SelectorKey) -> SelectorKey {
        match key {
            SelectorKey::Method(method) => SelectorKey::Method(self.instance(method)),
            SelectorKey::InvokeFast(function) => SelectorKey::InvokeFast(self.instance(function)),
            &SelectorKey::Apply(ty, count) => SelectorKey::Apply(self.ty(ty), count),
            &SelectorKey::Pointer(ty) => SelectorKey::Pointer(self.ty(ty)),
            SelectorKey::Adapter(role, method) => {
                SelectorKey::Adapter(*role, self.instance(method))
            }
        }
    }
}

/// Changes nothing, and gathers the owners of what a key of the registry's mentions.
pub(super) struct Gather<'a>(pub &'a Registry, pub Owners);

impl Renumber for Gather<'_> {
    fn ty(&mut self, ty: Type) -> Type {
        self.1.add(&self.0.types[ty.index() as u32].owners);
        ty
    }

    fn function(&mut self, function: FuncId) -> FuncId {
        self.1.add(&self.0.table(NameSpace::Function)[function.index() as u32].owners);
        function
    }

    fn shape(&mut self, shape: Shape) -> Shape {
        self.1.add(&self.0.shapes[shape.as_u32()].owners);
        shape
    }
}
