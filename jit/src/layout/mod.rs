//! Lays out what compiled code refers to: descriptors, constants and statics.
//!
//! Each is made when a unit first mentions it, and never moves. All but the statics belong to the
//! program, and are named by their offsets in its region.

mod data;
mod storage;

use cranelift_entity::{EntityRef, SecondaryMap};
use ilx::Space;
use ilx_lower::Lowerer;
use ilx_lower::ssa::{Callee, Const, Function, Op, Ty, Unit};
use ilx_lower::world::{
    Contents, Global, Lazy, MethodIndex, Object, Selector, Shape, ShapeData, ShapeKind, Table,
    World,
};
use ilx_runtime::abi::{Header, MAX_STATICS, MEMORY, WORD, static_offset};
use ilx_runtime::image::{CodeOffset, Static};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::storage::Plan;
pub(crate) use self::storage::Storage;
use crate::Error;
use crate::live::Link;

/// Whether the collector follows values of this type. The memory of a local or private buffer is
/// the buffer itself, which holds its elements as an array does.
pub(crate) fn is_reference(ty: Ty) -> bool {
    matches!(ty, Ty::Ref | Ty::Memory(Space::Local | Space::Private))
}

/// The size in bytes of an element of an array or string.
pub(crate) fn stride(shape: &ShapeData) -> usize {
    match *shape.slots {
        [Ty::Scalar(scalar)] => scalar.size() as usize,
        ref slots => slots.len() * WORD,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum StaticKey {
    Global(Global),
    /// The function's code once this instance has resolved it; until then 0.
    Lazy(Lazy),
}

/// Something that has a place: an offset in the data, or for a static its index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Descriptor(Shape),
    /// The descriptor of Rust's closures that extend this shape.
    HostClosure(Shape),
    Object(Object),
    Table(Table),
    Static(StaticKey),
}

/// The places of the things that one lowerer has numbered.
pub(crate) struct Layouts {
    /// Whether any unit calls a function that is compiled on first use.
    pub has_lazy_calls: bool,
    pub storage: Storage,
    /// In a live program, which has a lowerer for each unit, what the others have placed.
    pub link: Option<Link>,
    headers: SecondaryMap<Shape, Option<Header>>,
    objects: SecondaryMap<Object, u32>,
    tables: SecondaryMap<Table, u32>,
    statics: FxHashMap<StaticKey, u32>,
}

impl Layouts {
    pub fn new(storage: Storage, link: Option<Link>) -> Layouts {
        let (headers, objects, tables, statics) = Default::default();
        Layouts { has_lazy_calls: false, storage, link, headers, objects, tables, statics }
    }

    /// The shapes that have descriptors.
    pub fn shapes(&self) -> Vec<Shape> {
        self.headers.iter().filter(|(_, header)| header.is_some()).map(|(shape, _)| shape).collect()
    }

    pub fn header(&self, shape: Shape) -> Header {
        self.headers[shape].expect("the unit required this shape")
    }

    pub fn buffer_header(&self, stride: u32) -> Header {
        self.storage.buffer_header(stride)
    }

    pub fn object(&self, object: Object) -> u32 {
        self.objects[object]
    }

    pub fn table(&self, table: Table) -> u32 {
        self.tables[table]
    }

    pub fn static_index(&self, key: StaticKey) -> u32 {
        self.statics[&key]
    }

    /// The offset of a static from the context.
    pub fn static_offset(&self, key: StaticKey) -> usize {
        static_offset(self.static_index(key) as usize)
    }

    /// The number by which the runtime asks for a lazy function.
    pub fn lazy_number(&self, lazy: Lazy) -> usize {
        self.link.as_ref().map_or(lazy.index(), |link| link.lazy_number(lazy) as usize)
    }

    /// In a live program, the number by which the runtime asks for a method that a table lacks.
    pub fn selector_number(&self, selector: Selector) -> Option<u32> {
        Some(self.link.as_ref()?.known_selector(selector).0)
    }

    pub fn method_index(&self, world: &World, selector: Selector) -> MethodIndex {
        let in_slice = |link: &Link| link.known_selector(selector).1;
        self.link.as_ref().map_or(world.selectors[selector].index, in_slice)
    }

    /// Makes all that the functions of `unit` mention.
    pub fn require_unit(&mut self, lowerer: &Lowerer, unit: &Unit) -> Result<(), Error> {
        let mut statics = IndexSet::default();
        for (_, func) in &unit.functions {
            self.require_function(lowerer, func, &mut statics);
        }
        self.require_statics(lowerer, statics.into_iter().collect())
    }

    fn require_function(
        &mut self,
        lowerer: &Lowerer,
        func: &Function,
        statics: &mut IndexSet<StaticKey, FxBuildHasher>,
    ) {
        for block in func.blocks.values() {
            let operands = block.insts.iter().flat_map(|&inst| &func.values[inst].args).copied();
            for value in block.insts.iter().copied().chain(operands).chain(block.exit.uses()) {
                match func.values[value].op {
                    Op::Const(constant) => _ = self.require_const(lowerer, constant),
                    Op::New(shape)
                    | Op::NewArray(shape)
                    | Op::NewCopy { shape, .. }
                    | Op::NewWeak(shape)
                    | Op::Extends(shape)
                    | Op::HasShape(shape) => {
                        self.require_shape(lowerer, shape);
                    }
                    Op::NewBuffer { stride, .. } => _ = self.storage.require_buffer(Some(stride)),
                    Op::ConstBuffer(table) => self.require_table(lowerer, table),
                    Op::Method(selector) => self.require_selector(lowerer, selector),
                    Op::LoadGlobal(global) | Op::StoreGlobal(global) => {
                        statics.insert(StaticKey::Global(global));
                    }
                    Op::Resolve(lazy) => {
                        self.has_lazy_calls = true;
                        statics.insert(StaticKey::Lazy(lazy));
                    }
                    _ => {}
                }
            }
        }
        for (_, call) in func.calls() {
            match call.callee {
                Callee::Virtual(selector) => self.require_selector(lowerer, selector),
                Callee::Control(_, tag) => _ = self.require_shape(lowerer, tag),
                _ => {}
            }
        }
    }

    fn require_selector(&mut self, lowerer: &Lowerer, selector: Selector) {
        if let Some(link) = &mut self.link {
            link.selector(lowerer, selector);
        }
    }

    /// Makes all of these statics, or none.
    pub fn require_statics(
        &mut self,
        lowerer: &Lowerer,
        mut keys: Vec<StaticKey>,
    ) -> Result<(), Error> {
        keys.retain(|key| !self.statics.contains_key(key));
        if self.storage.statics_in_use() + keys.len() > MAX_STATICS {
            return Err(ilx::limits::Exceeded::Statics(MAX_STATICS).into());
        }
        for key in keys {
            let initial = match key {
                StaticKey::Global(global) => match lowerer.world().globals[global] {
                    (ty, constant) if is_reference(ty) => {
                        Static::Reference(self.require_const(lowerer, constant))
                    }
                    (_, constant) => Static::Bits(bits(constant)),
                },
                StaticKey::Lazy(_) => Static::Bits(0),
            };
            let index = self.place(lowerer, Item::Static(key), |it| it.add_static(initial));
            self.statics.insert(key, index);
        }
        Ok(())
    }

    /// The place of `item`, which `make` gives it unless another lowerer's unit has done so.
    fn place(
        &mut self,
        lowerer: &Lowerer,
        item: Item,
        make: impl FnOnce(&mut Storage) -> u32,
    ) -> u32 {
        match &mut self.link {
            Some(link) => link.place(lowerer, item, &mut self.storage, make),
            None => make(&mut self.storage),
        }
    }

    /// The offset of `constant`, if it is an object; or else 0.
    pub fn require_const(&mut self, lowerer: &Lowerer, constant: Const) -> u32 {
        let Const::Object(whole) = constant else { return 0 };
        if self.objects[whole] == 0 {
            let mut pending = vec![(whole, false)];
            while let Some((object, is_ready)) = pending.pop() {
                match &lowerer.world().objects[object].contents {
                    _ if self.objects[object] != 0 => {}
                    Contents::Slots(slots) if !is_ready => {
                        pending.push((object, true));
                        pending.extend(slots.iter().filter_map(|&slot| match slot {
                            Const::Object(part) => Some((part, false)),
                            Const::Scalar(_) | Const::Null => None,
                        }));
                    }
                    _ => self.objects[object] = self.place_object(lowerer, object),
                }
            }
        }
        self.objects[whole]
    }

    /// Its parts have their places.
    fn place_object(&mut self, lowerer: &Lowerer, id: Object) -> u32 {
        let object = &lowerer.world().objects[id];
        let header = self.require_shape(lowerer, object.shape).0 as u64;
        let mut parts = Vec::new();
        if let Contents::Slots(slots) = &object.contents {
            for (index, &slot) in slots.iter().enumerate() {
                if let Const::Object(part) = slot {
                    parts.push((1 + index, self.objects[part] as i32));
                }
            }
        }
        self.place(lowerer, Item::Object(id), |Storage { data, .. }| match &object.contents {
            Contents::Slots(slots) => {
                let words = [header].into_iter().chain(slots.iter().map(|&it| bits(it)));
                let offset = data.add_words(words);
                parts.into_iter().for_each(|(word, part)| data.set_address(offset, word, part));
                offset
            }
            Contents::Bytes(bytes) => {
                let start = [header, bytes.len() as u64].into_iter().flat_map(u64::to_le_bytes);
                data.add(start.chain(bytes.iter().copied()), 0)
            }
            Contents::EmptyBuffer => data.add_words([header, 0, 0]),
        })
    }

    fn require_table(&mut self, lowerer: &Lowerer, table: Table) {
        if self.tables[table] != 0 {
            return;
        }
        let (scalar, items) = &lowerer.world().tables[table];
        let header = self.storage.require_buffer(None);
        self.tables[table] = self.place(lowerer, Item::Table(table), |Storage { data, .. }| {
            let bytes = items.iter().map(|item| item.bits().to_le_bytes());
            let bytes = bytes.flat_map(|it| it.into_iter().take(scalar.size() as usize));
            let memory = data.add(bytes, 0);
            let buffer = data.add_words([header.0 as u64, items.len() as u64, 0]);
            data.set_address(buffer, MEMORY / WORD, memory as i32);
            buffer
        });
    }

    /// The number by which the host asks about the objects of `shape`.
    fn shape_number(&mut self, lowerer: &Lowerer, shape: Shape) -> u32 {
        self.link.as_mut().map_or(shape.as_u32(), |link| link.shape(lowerer, shape))
    }

    pub fn require_shape(&mut self, lowerer: &Lowerer, shape: Shape) -> Header {
        let world = lowerer.world();
        let ancestors = std::iter::successors(Some(shape), |&shape| world.shapes[shape].base);
        let missing: Vec<Shape> = ancestors.take_while(|&s| self.headers[s].is_none()).collect();
        for &shape in missing.iter().rev() {
            let data = &world.shapes[shape];
            let has_elements =
                matches!(data.kind, ShapeKind::Array | ShapeKind::Str | ShapeKind::Continuation);
            let plan = Plan {
                shape: Some(self.shape_number(lowerer, shape)),
                slots: &data.slots,
                element_size: has_elements.then(|| stride(data)),
                base: data.base.map(|base| self.header(base)),
                method_count: data.method_count,
                holds_frames: data.kind == ShapeKind::Continuation,
            };
            let offset = self.place(lowerer, Item::Descriptor(shape), |it| it.add_descriptor(plan));
            self.headers[shape] = Some(Header::new(offset, data.tag));
        }
        self.header(shape)
    }

    /// A class that extends the `ilx.Func` shape `base` by one integer, and whose table starts with
    /// `methods`.
    pub fn host_closure(
        &mut self,
        lowerer: &Lowerer,
        base: Shape,
        methods: &[CodeOffset],
    ) -> Header {
        let method_count = lowerer.world().shapes[base].method_count;
        assert!(methods.len() <= method_count as usize, "the table has no such entries");
        let plan = Plan {
            shape: Some(self.shape_number(lowerer, base)),
            slots: &[Ty::I64],
            base: Some(self.require_shape(lowerer, base)),
            method_count,
            ..Plan::default()
        };
        let descriptor = self.place(lowerer, Item::HostClosure(base), |storage| {
            let descriptor = storage.add_descriptor(plan);
            for (index, &code) in (0..).zip(methods) {
                storage.install(descriptor, MethodIndex::Fixed(index), code);
            }
            descriptor
        });
        Header::new(descriptor, 0)
    }

    /// Makes `code` the method of `shape` for `selector`, unless it has one.
    pub fn install(
        &mut self,
        lowerer: &Lowerer,
        shape: Shape,
        selector: Selector,
        code: CodeOffset,
    ) {
        let world = lowerer.world();
        let descriptor = self.require_shape(lowerer, shape).descriptor_offset();
        let index = world.selectors[selector].index;
        if let MethodIndex::Fixed(index) = index {
            assert!(index < world.shapes[shape].method_count, "the table has no such entry");
        }
        match &mut self.link {
            Some(link) => link.install(lowerer, &mut self.storage, shape, selector, code),
            None => _ = self.storage.install(descriptor, index, code),
        }
    }
}

/// The word for `constant`, before any address is patched in.
fn bits(constant: Const) -> u64 {
    match constant {
        Const::Scalar(literal) => literal.bits(),
        Const::Null | Const::Object(_) => 0,
    }
}
