//! Fills the [`World`] on demand, and remembers what each entry stands for.

mod boxing;
mod packing;
mod refine;
mod repr;
mod selectors;
mod shapes;

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ilx::{FuncId, Name, StaticId, Type, TypeKind, Types, Verified, flat, limits};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::options::{Options, Platform};
use crate::world::*;
pub use selectors::SelectorKey;
pub use shapes::{ShapeInfo, ShapeKey};

/// The most slots that a struct or union takes in registers; a larger one is boxed.
const REGISTER_SLOTS: usize = 6;

/// The slots of a constant value.
pub type Consts = SmallVec<[Const; 4]>;

/// A function or method with all its type arguments, its owner's first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub id: FuncId,
    pub type_args: Box<[Type]>,
}

/// What a global holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalKey {
    /// This slot of a static.
    Static(StaticId, u32),
    /// The code of a `replaceable fn`.
    Cell(FuncId),
}

/// What is true of every load of a global.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GlobalFact {
    #[default]
    None,
    Const(Const),
    Shape(Shape),
}

pub struct Catalog {
    pub module: Verified,
    pub types: Types,
    pub world: World,
    pub flat: flat::Layouts,
    pub lazy: PrimaryMap<Lazy, Instance>,
    pub global_keys: PrimaryMap<Global, GlobalKey>,
    pub global_facts: SecondaryMap<Global, GlobalFact>,
    /// Whether values keep the names of their variables.
    pub keeps_names: bool,
    /// Whether the module has a `weak` type, and so may notice when an object dies.
    pub has_weak_references: bool,
    /// Whether a continuation may keep a frame until after the host's call has ended.
    pub keeps_frames: bool,
    /// Whether `ilx.InvokeFast` is called as a method.
    pub dispatches_invoke_fast: bool,
    /// Whether other modules may be added to this one.
    pub is_slice: bool,
    /// The most slots that a struct or union may take in registers.
    slot_limit: usize,
    /// Whether a union may be packed, which takes constant objects that a device lacks.
    packs_unions: bool,
    /// By declaration: whether it is boxed because it has identity or contains itself.
    always_boxed: Vec<bool>,
    /// By declaration: whether any class extends it, or a later module's could.
    extended: Vec<bool>,
    slots: FxHashMap<Type, repr::Slots>,
    reprs: FxHashMap<Type, Arc<Repr>>,
    zeros: FxHashMap<Type, Consts>,
    shapes: FxHashMap<ShapeKey, Shape>,
    shape_info: PrimaryMap<Shape, ShapeInfo>,
    selectors: FxHashMap<SelectorKey, Selector>,
    selector_keys: PrimaryMap<Selector, SelectorKey>,
    generic_selectors: u32,
    objects: FxHashMap<ObjectData, Object>,
    lazy_ids: FxHashMap<Instance, Lazy>,
    globals: Vec<SmallVec<[Global; 1]>>,
    cells: FxHashMap<FuncId, Global>,
}

impl Catalog {
    pub fn new(module: Verified, options: &Options) -> Catalog {
        let is_open = |id: ilx::TypeId| options.is_slice && module[id].is_open;
        let mut extended: Vec<bool> = module.all_type_ids().map(is_open).collect();
        for base in module.all_type_ids().filter_map(|id| module.base_class(id)) {
            extended[base.index()] = true;
        }
        let is_device = options.platform == Platform::Device;
        // A module that is added later may have a type of any kind.
        let may_have = |is_of_kind: fn(&TypeKind) -> bool| {
            options.is_slice
                || (0..module.types.count()).any(|it| is_of_kind(&module.types[Type::new(it)]))
        };
        let mut catalog = Catalog {
            types: module.types.clone(),
            always_boxed: boxing::boxed_declarations(&module),
            module: module.clone(),
            keeps_names: is_device,
            has_weak_references: may_have(|kind| matches!(kind, TypeKind::Weak(..))),
            keeps_frames: !is_device && may_have(|kind| matches!(kind, TypeKind::Continuation(..))),
            dispatches_invoke_fast: options.optimise,
            is_slice: options.is_slice,
            slot_limit: if is_device { limits::FLAT_PARTS } else { REGISTER_SLOTS },
            packs_unions: !is_device,
            extended,
            world: World::default(),
            flat: Default::default(),
            lazy: Default::default(),
            global_keys: Default::default(),
            global_facts: Default::default(),
            slots: Default::default(),
            reprs: Default::default(),
            zeros: Default::default(),
            shapes: Default::default(),
            shape_info: Default::default(),
            selectors: Default::default(),
            selector_keys: Default::default(),
            generic_selectors: 0,
            objects: Default::default(),
            lazy_ids: Default::default(),
            globals: Vec::new(),
            cells: Default::default(),
        };
        catalog.world.positions.push(PositionData::Nowhere);
        for id in module.static_ids() {
            let slots = catalog.slots(module[id].ty).into_iter().zip(catalog.zero(module[id].ty));
            let globals = slots.zip(0..).map(|(slot, index)| {
                catalog.global_keys.push(GlobalKey::Static(id, index));
                catalog.world.globals.push(slot)
            });
            let globals = globals.collect();
            catalog.globals.push(globals);
        }
        catalog
    }

    /// One global for each slot of a static.
    pub fn globals(&self, id: StaticId) -> SmallVec<[Global; 1]> {
        self.globals[id.index()].clone()
    }

    /// The global through which a slice calls a `replaceable fn`. The back end fills it.
    pub fn cell(&mut self, function: FuncId) -> Global {
        *self.cells.entry(function).or_insert_with(|| {
            self.global_keys.push(GlobalKey::Cell(function));
            self.world.globals.push((Ty::Code, Const::Null))
        })
    }

    pub fn object(&mut self, shape: Shape, contents: Contents) -> Const {
        let objects = &mut self.world.objects;
        let entry = self.objects.entry(ObjectData { shape, contents });
        Const::Object(*entry.or_insert_with_key(|data| objects.push(data.clone())))
    }

    /// The one object of a shape that has no slots.
    pub fn singleton(&mut self, shape: Shape) -> Const {
        self.object(shape, Contents::Slots(Box::default()))
    }

    pub fn string(&mut self, bytes: &[u8]) -> Const {
        let shape = self.shape(ShapeKey::Of(Type::STR));
        self.object(shape, Contents::Bytes(bytes.into()))
    }

    /// The case that stands in for `instance`, if it is a generic with one for its type.
    pub fn choose_case(&self, instance: Instance) -> Instance {
        let [ty] = *instance.type_args else { return instance };
        let case = self.module.case_for(&self.types, instance.id, ty);
        case.map_or(instance, |(id, args)| Instance { id, type_args: args.into() })
    }

    pub fn lazy_id(&mut self, instance: Instance) -> Lazy {
        *self.lazy_ids.entry(instance).or_insert_with_key(|key| self.lazy.push(key.clone()))
    }

    /// `inner` as seen from a function into which it was inlined at `call`.
    pub fn inlined(&mut self, inner: Position, call: Position) -> Position {
        match (inner == Position::default(), call == Position::default()) {
            (true, _) => call,
            (_, true) => inner,
            _ => self.world.positions.push(PositionData::Inlined { inner, call }),
        }
    }

    /// `position` without the chain of its inlinings.
    pub fn innermost(&self, mut position: Position) -> Position {
        while let PositionData::Inlined { inner, .. } = self.world.positions[position] {
            position = inner;
        }
        position
    }

    /// The zero of a type.
    pub fn zero(&mut self, ty: Type) -> Consts {
        if let Some(zero) = self.zeros.get(&ty) {
            return zero.clone();
        }
        let repr = self.repr(ty);
        let mut zero: Consts = repr.slots.iter().map(|&slot| Const::zero(slot)).collect();
        match (&repr.form, self.types[ty].clone()) {
            (_, TypeKind::Str | TypeKind::Array(_)) => {
                let shape = self.shape(ShapeKey::Of(ty));
                zero[0] = self.object(shape, Contents::Bytes(Box::default()));
            }
            (_, TypeKind::Buffer(..)) => {
                let shape = self.shape(ShapeKey::Of(ty));
                zero[0] = self.object(shape, Contents::EmptyBuffer);
            }
            (Form::Struct { fields, boxed }, _) => {
                zero = crate::deep(|| fields.iter().flat_map(|&field| self.zero(field)).collect());
                if let Some(shape) = *boxed {
                    zero = [self.object(shape, Contents::Slots(zero[..].into()))][..].into();
                }
            }
            (Form::FlatUnion { cases }, _) => {
                let tag = cases.iter().position(|case| case.fields.is_empty());
                zero[0] = Const::Scalar((tag.unwrap_or(cases.len()) as u32).into());
            }
            (Form::PackedUnion { cases }, _) => {
                let bare = cases.iter().find(|case| case.fields.is_empty());
                if let Some(Payload::Bits { marker, .. }) = bare.map(|case| case.payload) {
                    zero[0] = self.singleton(marker);
                }
                zero[1] = Const::Scalar(Payload::NO_BITS.into());
            }
            _ => {}
        }
        self.zeros.insert(ty, zero.clone());
        zero
    }

    /// The parameters, with a method's receiver first, and the results of an instance.
    pub fn signature(&mut self, instance: &Instance) -> Signature {
        let module = self.module.clone();
        let function = &module[instance.id];
        let mut params: Tys = function.owner().map(|_| Ty::Ref).into_iter().collect();
        for param in &function.params {
            let ty = self.types.substitute(param.ty, &instance.type_args);
            params.extend(self.slots(ty));
        }
        let result = self.types.substitute(function.result, &instance.type_args);
        Signature { params, results: self.slots(result) }
    }

    /// The shape of the receiver of a method, if no class extends its owner.
    pub fn receiver_shape(&mut self, method: &Instance) -> Option<Shape> {
        let class = self.module[method.id].owner().filter(|class| !self.extended[class.index()])?;
        let ty = self.types.named(class, &method.type_args[..self.module[class].generics.len()]);
        Some(self.shape(ShapeKey::Of(ty)))
    }

    /// The name that a backtrace gives to a function.
    pub fn source_name(&self, id: FuncId) -> Name {
        let function = &self.module[id];
        let owner = function.owner().map(|owner| &self.module[owner]);
        match (function.origin.as_ref().or(owner.and_then(|decl| decl.origin.as_ref())), owner) {
            (Some(origin), _) => origin.clone(),
            (None, Some(owner)) => format!("{}::{}", owner.name, function.name).into(),
            (None, None) => function.name.clone(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub params: Tys,
    pub results: Tys,
}
