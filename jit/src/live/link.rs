//! Finds in the registry what a slice's lowerer has numbered for itself.

use ilx::link::{Definition, NameSpace};
use ilx::{FuncId, Symbol, Type, TypeId, TypeKind};
use ilx_lower::ssa::Const;
use ilx_lower::world::{Contents, Lazy, MethodIndex, Object, ObjectData, Selector, Shape};
use ilx_lower::{GlobalKey, Instance, Lowerer, SelectorKey};
use ilx_runtime::image::CodeOffset;
use rustc_hash::{FxHashMap, FxHashSet};

use super::registry::{Gather, Placed, Placement, Registry, Renumber};
use super::table::Owners;
use crate::layout::{Item, StaticKey, Storage, is_reference};

/// The registry, on loan to one unit.
pub(crate) struct Link {
    pub(super) registry: Registry,
    /// What each declaration of the slice is a copy of.
    pub(super) origins: FxHashMap<Symbol, Definition>,
    /// Whether the unit's constants can ever be freed.
    is_collected: bool,
    purpose: Purpose,
    types: FxHashMap<Type, Type>,
    shapes: FxHashMap<Shape, u32>,
    selectors: FxHashMap<Selector, (u32, MethodIndex)>,
    lazies: FxHashMap<Lazy, u32>,
    placements: FxHashMap<Item, u32>,
    /// The placements that this unit made.
    fresh: FxHashSet<u32>,
    pub(super) constants: Vec<u32>,
    pub(super) methods: Vec<(u32, MethodIndex)>,
}

/// What a unit is for.
#[derive(Clone)]
pub(super) struct Purpose {
    pub owners: Owners,
    /// Whether the instance will start the unit's statics before it runs any more code. If not, the
    /// unit must not add methods to objects that may already exist.
    pub is_started_at_once: bool,
    pub is_lazy: bool,
}

impl Purpose {
    /// That of the unit which compiles a whole module.
    pub fn of_module(module: u32) -> Purpose {
        Purpose { owners: Owners::of(module), is_started_at_once: true, is_lazy: false }
    }
}

impl Link {
    pub(super) fn new(
        registry: Registry,
        origins: FxHashMap<Symbol, Definition>,
        is_collected: bool,
        purpose: Purpose,
    ) -> Link {
        let (types, shapes, selectors, lazies, placements, fresh) = Default::default();
        Link {
            registry,
            origins,
            is_collected,
            purpose,
            types,
            shapes,
            selectors,
            lazies,
            placements,
            fresh,
            constants: Vec::new(),
            methods: Vec::new(),
        }
    }

    /// The number of a declaration. Those without an origin are the prelude's.
    pub(super) fn definition(&mut self, symbol: impl Into<Symbol>) -> u32 {
        let symbol = symbol.into();
        let origin = self.origins.get(&symbol).cloned();
        self.registry.definition(origin.unwrap_or_else(|| self.registry.base().at(symbol)))
    }

    pub fn ty(&mut self, lowerer: &Lowerer, ty: Type) -> Type {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let parts = || lowerer.types()[ty].map(|part| self.ty(lowerer, part));
        let mut kind = ilx::with_stack(parts);
        if let TypeKind::Named(id, _) = &mut kind {
            *id = TypeId::new(self.definition(*id) as usize);
        }
        let number = self.registry.ty(kind);
        self.types.insert(ty, number);
        number
    }

    pub(super) fn instance(&mut self, lowerer: &Lowerer, instance: &Instance) -> u32 {
        let key = Outward(self, lowerer).instance(instance);
        self.registry.instance(key)
    }

    pub fn shape(&mut self, lowerer: &Lowerer, shape: Shape) -> u32 {
        if let Some(&known) = self.shapes.get(&shape) {
            return known;
        }
        let key = Outward(self, lowerer).shape_key(lowerer.shape_key(shape));
        let mut gather = Gather(&self.registry, Owners::default());
        gather.shape_key(&key);
        let Gather(_, owners) = gather;
        let number = self.registry.shapes.intern(key, owners, || ());
        self.shapes.insert(shape, number);
        number
    }

    /// Its number, and where the program's tables of methods have it.
    pub fn selector(&mut self, lowerer: &Lowerer, selector: Selector) -> (u32, MethodIndex) {
        if let Some(&known) = self.selectors.get(&selector) {
            return known;
        }
        let key = Outward(self, lowerer).selector_key(lowerer.selector_key(selector));
        let mut gather = Gather(&self.registry, Owners::default());
        gather.selector_key(&key);
        let Gather(_, owners) = gather;
        let Registry { selectors, generic_indices: (free, count), .. } = &mut self.registry;
        let number =
            selectors.intern(key, owners, || match lowerer.world().selectors[selector].index {
                fixed @ MethodIndex::Fixed(_) => fixed,
                MethodIndex::Generic(_) => {
                    let index = free.take(1).unwrap_or(*count);
                    *count = (index + 1).max(*count);
                    MethodIndex::Generic(index)
                }
            });
        *self.selectors.entry(selector).or_insert((number, selectors[number].value))
    }

    /// As [`Link::selector`], which has been asked.
    pub fn known_selector(&self, selector: Selector) -> (u32, MethodIndex) {
        self.selectors[&selector]
    }

    /// Of a lazy function whose cell has been placed.
    pub fn lazy_number(&self, lazy: Lazy) -> u32 {
        self.lazies[&lazy]
    }

    /// The place that `item` has in the program, or else the one that `make` gives it.
    pub fn place(
        &mut self,
        lowerer: &Lowerer,
        item: Item,
        storage: &mut Storage,
        make: impl FnOnce(&mut Storage) -> u32,
    ) -> u32 {
        let (key, owners) = self.key(lowerer, item);
        let is_constant = matches!(item, Item::Object(_) | Item::Table(_));
        let is_collected = is_constant && self.is_collected;
        let mut is_fresh = false;
        let number = self.registry.placements.intern(key, owners, || {
            is_fresh = true;
            storage.data.take_extents();
            let place = make(storage);
            Placement { place, extents: storage.data.take_extents(), is_collected }
        });
        let place = self.registry.placements[number].value.place;
        if is_fresh {
            self.fresh.insert(number);
            self.index(lowerer, item, number, place);
        }
        if is_constant {
            self.constants.push(number);
        }
        self.placements.insert(item, number);
        place
    }

    /// Lets the collector find a new placement.
    fn index(&mut self, lowerer: &Lowerer, item: Item, number: u32, place: u32) {
        let Item::Static(key) = item else {
            self.registry.by_offset.insert(place, number);
            return;
        };
        if let StaticKey::Global(global) = key
            && let GlobalKey::Static(id, _) = lowerer.global_key(global)
            && is_reference(lowerer.world().globals[global].0)
        {
            let module = self.registry.module(&self.origins[&id.into()].member);
            self.registry.modules[module].value.roots.push(place);
        }
    }

    fn key(&mut self, lowerer: &Lowerer, item: Item) -> (Placed, Owners) {
        let world = lowerer.world();
        let mut shape_with_owners = |shape| {
            let number = self.shape(lowerer, shape);
            (Shape::from_u32(number), self.registry.shapes[number].owners.clone())
        };
        match item {
            Item::Descriptor(shape) => {
                let (shape, owners) = shape_with_owners(shape);
                (Placed::Descriptor(shape), owners)
            }
            Item::HostClosure(base) => {
                let (base, owners) = shape_with_owners(base);
                (Placed::HostClosure(base), owners)
            }
            Item::Object(object) => {
                let (shape, mut owners) = shape_with_owners(world.objects[object].shape);
                let mut contents = world.objects[object].contents.clone();
                if let Contents::Slots(slots) = &mut contents {
                    for slot in slots {
                        if let Const::Object(part) = slot {
                            let number = self.placements[&Item::Object(*part)];
                            owners.add(&self.registry.placements[number].owners);
                            *part = Object::from_u32(number);
                        }
                    }
                }
                (Placed::Object(ObjectData { shape, contents }), owners)
            }
            Item::Table(table) => {
                let (scalar, items) = world.tables[table].clone();
                (Placed::Table(scalar, items), Owners::default())
            }
            Item::Static(StaticKey::Global(global)) => {
                let (key, space, number) = match lowerer.global_key(global) {
                    GlobalKey::Static(id, slot) => {
                        let number = self.definition(id);
                        (Placed::Static(number, slot), NameSpace::Static, number)
                    }
                    GlobalKey::Cell(id) => {
                        let number = self.definition(id);
                        (Placed::Cell(number), NameSpace::Function, number)
                    }
                };
                (key, self.registry.table(space)[number].owners.clone())
            }
            Item::Static(StaticKey::Lazy(lazy)) => {
                let number = self.instance(lowerer, lowerer.lazy_key(lazy));
                self.lazies.insert(lazy, number);
                (Placed::Lazy(number), self.registry.instances[number].owners.clone())
            }
        }
    }

    /// Makes `code` a method of `shape`, whose descriptor has been placed, for as long as this unit
    /// lasts.
    pub fn install(
        &mut self,
        lowerer: &Lowerer,
        storage: &mut Storage,
        shape: Shape,
        selector: Selector,
        code: CodeOffset,
    ) {
        let number = self.placements[&Item::Descriptor(shape)];
        if !self.purpose.is_started_at_once && !self.fresh.contains(&number) {
            return;
        }
        // A prompt keeps the code of adapters, which must therefore last as long as its handler.
        if matches!(lowerer.selector_key(selector), SelectorKey::Adapter(..))
            && !self.purpose.owners.outlast(&self.registry.placements[number].owners)
        {
            return;
        }
        let (_, index) = self.selector(lowerer, selector);
        let descriptor = &mut self.registry.placements[number].value;
        storage.data.take_extents();
        if storage.install(descriptor.place, index, code) {
            self.methods.push((descriptor.place, index));
        }
        descriptor.extents.extend(storage.data.take_extents());
    }
}

/// From a slice's numbers to the registry's.
struct Outward<'a>(&'a mut Link, &'a Lowerer);

impl Renumber for Outward<'_> {
    fn ty(&mut self, ty: Type) -> Type {
        self.0.ty(self.1, ty)
    }

    fn function(&mut self, function: FuncId) -> FuncId {
        FuncId::new(self.0.definition(function) as usize)
    }

    fn shape(&mut self, shape: Shape) -> Shape {
        Shape::from_u32(self.0.shape(self.1, shape))
    }
}
