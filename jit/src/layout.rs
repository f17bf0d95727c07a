//! Lays out what compiled code refers to: descriptors, constants and statics.
//!
//! Each is made when a unit first mentions it, and never moves. All but the statics belong to the
//! program, and are named by their offsets in its region.

use std::mem::offset_of;
use std::sync::atomic::AtomicUsize;

use cranelift_entity::{EntityRef, SecondaryMap};
use ilx::Space;
use ilx_lower::ssa::{Callee, Const, Function, Op, Ty, Unit};
use ilx_lower::world::{
    Contents, Global, Lazy, MethodIndex, Object, Selector, Shape, ShapeData, ShapeKind, Table,
    World,
};
use ilx_runtime::abi::{Descriptor, Header, MAX_STATICS, MEMORY, WORD, static_offset};
use ilx_runtime::image::{CodeOffset, Data, Static};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::data::DataWriter;

/// The word of a descriptor at which its methods start.
const FIRST_METHOD: usize = size_of::<Descriptor>() / WORD;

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

pub(crate) struct Layouts {
    /// Whether any unit calls a function that is compiled on first use.
    pub has_lazy_calls: bool,
    data: DataWriter,
    headers: SecondaryMap<Shape, Option<Header>>,
    /// By the size of the elements that they hold; none for those that point to their memory.
    buffer_headers: FxHashMap<Option<u32>, Header>,
    host_object: Option<Header>,
    objects: SecondaryMap<Object, u32>,
    tables: SecondaryMap<Table, u32>,
    /// Those that this unit adds.
    statics: Vec<Static>,
    static_offsets: FxHashMap<StaticKey, usize>,
    /// By descriptor.
    ancestries: FxHashMap<u32, Ancestry>,
    /// The entries and the capacity of each full display. A line of descendants shares one.
    full_displays: FxHashMap<u32, (Vec<u32>, usize)>,
    installed: FxHashSet<(Shape, Selector)>,
    /// The offset and the entries of each shape's table of generic methods.
    generic_methods: FxHashMap<Shape, (u32, Vec<Option<CodeOffset>>)>,
}

/// A descriptor's place in its hierarchy, which those below it build on.
#[derive(Clone, Copy, Default)]
struct Ancestry {
    depth: u32,
    display: [u32; Descriptor::DISPLAY],
    full_display: Option<u32>,
}

/// The objects that a descriptor is for.
#[derive(Default)]
struct Plan<'a> {
    shape: Option<Shape>,
    slots: &'a [Ty],
    element_size: Option<usize>,
    base: Option<Header>,
    method_count: u32,
    holds_frames: bool,
}

impl Layouts {
    pub fn new() -> Layouts {
        Layouts {
            has_lazy_calls: false,
            data: DataWriter::new(),
            headers: SecondaryMap::new(),
            buffer_headers: FxHashMap::default(),
            host_object: None,
            objects: SecondaryMap::new(),
            tables: SecondaryMap::new(),
            statics: Vec::new(),
            static_offsets: FxHashMap::default(),
            ancestries: FxHashMap::default(),
            full_displays: FxHashMap::default(),
            installed: FxHashSet::default(),
            generic_methods: FxHashMap::default(),
        }
    }

    /// The data and the statics that were made since the last time.
    pub fn finish_unit(&mut self) -> (Data, Vec<Static>) {
        (self.data.finish_unit(), std::mem::take(&mut self.statics))
    }

    /// The shapes that have descriptors.
    pub fn shapes(&self) -> Vec<Shape> {
        self.headers.iter().filter(|(_, header)| header.is_some()).map(|(shape, _)| shape).collect()
    }

    pub fn header(&self, shape: Shape) -> Header {
        self.headers[shape].expect("the unit required this shape")
    }

    pub fn buffer_header(&self, stride: u32) -> Header {
        self.buffer_headers[&Some(stride)]
    }

    pub fn object(&self, object: Object) -> u32 {
        self.objects[object]
    }

    pub fn table(&self, table: Table) -> u32 {
        self.tables[table]
    }

    /// The offset of a static from the context.
    pub fn static_offset(&self, key: StaticKey) -> usize {
        self.static_offsets[&key]
    }

    /// Makes all that the functions of `unit` mention.
    pub fn require_unit(&mut self, world: &World, unit: &Unit) -> Result<(), Error> {
        unit.functions.iter().for_each(|(_, func)| self.require_function(world, func));
        if self.static_offsets.len() > MAX_STATICS {
            return Err(ilx::limits::Exceeded::Statics(MAX_STATICS).into());
        }
        Ok(())
    }

    fn require_function(&mut self, world: &World, func: &Function) {
        for (_, call) in func.calls() {
            if let Callee::Control(_, tag) = call.callee {
                self.require_shape(world, tag);
            }
        }
        for block in func.blocks.values() {
            let operands = block.insts.iter().flat_map(|&inst| &func.values[inst].args).copied();
            for value in block.insts.iter().copied().chain(operands).chain(block.exit.uses()) {
                match func.values[value].op {
                    Op::Const(constant) => _ = self.require_const(world, constant),
                    Op::New(shape)
                    | Op::NewArray(shape)
                    | Op::NewCopy { shape, .. }
                    | Op::NewWeak(shape)
                    | Op::Extends(shape)
                    | Op::HasShape(shape) => {
                        self.require_shape(world, shape);
                    }
                    Op::NewBuffer { stride, .. } => _ = self.require_buffer(Some(stride)),
                    Op::ConstBuffer(table) => self.require_table(world, table),
                    Op::LoadGlobal(global) | Op::StoreGlobal(global) => {
                        let initial = match world.globals[global] {
                            (ty, constant) if is_reference(ty) => {
                                Static::Reference(self.require_const(world, constant))
                            }
                            (_, constant) => Static::Bits(bits(constant)),
                        };
                        self.require_static(StaticKey::Global(global), initial);
                    }
                    Op::Resolve(lazy) => {
                        self.has_lazy_calls = true;
                        self.require_static(StaticKey::Lazy(lazy), Static::Bits(0));
                    }
                    _ => {}
                }
            }
        }
    }

    fn require_static(&mut self, key: StaticKey, initial: Static) {
        let index = self.static_offsets.len();
        self.static_offsets.entry(key).or_insert_with(|| {
            self.statics.push(initial);
            static_offset(index)
        });
    }

    /// The offset of `constant`, if it is an object; or else 0.
    pub fn require_const(&mut self, world: &World, constant: Const) -> u32 {
        let Const::Object(whole) = constant else { return 0 };
        if self.objects[whole] == 0 {
            let mut pending = vec![(whole, false)];
            while let Some((object, is_ready)) = pending.pop() {
                match &world.objects[object].contents {
                    _ if self.objects[object] != 0 => {}
                    Contents::Slots(slots) if !is_ready => {
                        pending.push((object, true));
                        pending.extend(slots.iter().filter_map(|&slot| match slot {
                            Const::Object(part) => Some((part, false)),
                            Const::Scalar(_) | Const::Null => None,
                        }));
                    }
                    _ => self.objects[object] = self.build_object(world, object),
                }
            }
        }
        self.objects[whole]
    }

    fn build_object(&mut self, world: &World, object: Object) -> u32 {
        let object = &world.objects[object];
        let header = self.require_shape(world, object.shape).0 as u64;
        match &object.contents {
            Contents::Slots(slots) => {
                let offset = self
                    .data
                    .add_words([header].into_iter().chain(slots.iter().map(|&it| bits(it))));
                for (index, &slot) in slots.iter().enumerate() {
                    if let Const::Object(part) = slot {
                        self.data.set_address(offset, 1 + index, self.objects[part] as i32);
                    }
                }
                offset
            }
            Contents::Bytes(bytes) => {
                let offset = self.data.add_words([header, bytes.len() as u64]);
                self.data.add(bytes.iter().copied(), 0);
                offset
            }
            Contents::EmptyBuffer => self.data.add_words([header, 0, 0]),
        }
    }

    fn require_table(&mut self, world: &World, table: Table) {
        if self.tables[table] == 0 {
            let (scalar, items) = &world.tables[table];
            let bytes = items.iter().map(|item| item.bits().to_le_bytes());
            let memory =
                self.data.add(bytes.flat_map(|it| it.into_iter().take(scalar.size() as usize)), 0);
            let header = self.require_buffer(None);
            let buffer = self.data.add_words([header.0 as u64, items.len() as u64, 0]);
            self.data.set_address(buffer, MEMORY / WORD, memory as i32);
            self.tables[table] = buffer;
        }
    }

    /// The header of a buffer that holds elements of this size; or, for none, of one that has two
    /// slots, its length and the address of its memory, as a buffer that the host lends does.
    pub fn require_buffer(&mut self, stride: Option<u32>) -> Header {
        if let Some(&header) = self.buffer_headers.get(&stride) {
            return header;
        }
        let slots: &[Ty] = if stride.is_some() { &[] } else { &[Ty::I64; 2] };
        let element_size = stride.map(|stride| stride as usize);
        let plan = Plan { slots, element_size, ..Plan::default() };
        let header = Header::new(self.build_descriptor(plan), 0);
        self.buffer_headers.insert(stride, header);
        header
    }

    /// The header of the objects that own a value of the host's. No code tests for it.
    pub fn require_host_object(&mut self) -> Header {
        let plan = Plan { slots: &[Ty::I64], ..Plan::default() };
        let header =
            self.host_object.unwrap_or_else(|| Header::new(self.build_descriptor(plan), 0));
        *self.host_object.insert(header)
    }

    pub fn require_shape(&mut self, world: &World, shape: Shape) -> Header {
        let ancestors = std::iter::successors(Some(shape), |&shape| world.shapes[shape].base);
        let missing: Vec<Shape> = ancestors.take_while(|&s| self.headers[s].is_none()).collect();
        for &shape in missing.iter().rev() {
            let data = &world.shapes[shape];
            let has_elements =
                matches!(data.kind, ShapeKind::Array | ShapeKind::Str | ShapeKind::Continuation);
            let descriptor = self.build_descriptor(Plan {
                shape: Some(shape),
                slots: &data.slots,
                element_size: has_elements.then(|| stride(data)),
                base: data.base.map(|base| self.header(base)),
                method_count: data.method_count,
                holds_frames: data.kind == ShapeKind::Continuation,
            });
            self.headers[shape] = Some(Header::new(descriptor, data.tag));
        }
        self.header(shape)
    }

    /// A class that extends the `ilx.Func` shape `base` by one integer, and whose table starts with `methods`.
    pub fn host_closure(&mut self, world: &World, base: Shape, methods: &[CodeOffset]) -> Header {
        let method_count = world.shapes[base].method_count;
        assert!(methods.len() <= method_count as usize, "the table has no such entries");
        let header = self.require_shape(world, base);
        let plan = Plan {
            shape: Some(base),
            slots: &[Ty::I64],
            base: Some(header),
            method_count,
            ..Plan::default()
        };
        let descriptor = self.build_descriptor(plan);
        for (index, &code) in methods.iter().enumerate() {
            self.data.set_address(descriptor, FIRST_METHOD + index, code);
        }
        Header::new(descriptor, 0)
    }

    fn build_descriptor(&mut self, plan: Plan) -> u32 {
        let slots = plan.slots.iter().enumerate();
        let references = slots.filter(|&(_, &ty)| is_reference(ty)).map(|(slot, _)| slot);
        let offsets: Vec<u32> = references.clone().map(|slot| (slot * WORD) as u32).collect();
        let list = self.data.add_list(&offsets, offsets.len());
        let is_small = plan.element_size.is_none() && plan.slots.len() < u64::BITS as usize;

        let mut ancestry = plan.base.map_or_else(Ancestry::default, |base| {
            let base = self.ancestries[&base.descriptor_offset()];
            Ancestry { depth: base.depth + 1, ..base }
        });
        if let Some(own) = ancestry.display.get_mut(ancestry.depth as usize) {
            *own = self.data.end();
        } else {
            ancestry.full_display = Some(self.extend_display(&ancestry));
        }
        let offset = self.data.end();
        self.ancestries.insert(offset, ancestry);

        let distance_to = |target: u32| target.wrapping_sub(offset) as i32;
        let descriptor = Descriptor {
            small_words: if is_small { plan.slots.len() as u32 + 1 } else { 0 },
            stride: plan.element_size.unwrap_or(plan.slots.len() * WORD) as u32,
            reference_mask: if is_small { references.map(|slot| 2 << slot).sum() } else { 0 },
            display: ancestry.display,
            depth: ancestry.depth,
            full_display: ancestry.full_display.map_or(0, distance_to),
            references: distance_to(list),
            reference_count: offsets.len() as u32,
            shape: plan.shape.map_or(u32::MAX, |shape| shape.index() as u32),
            has_elements: plan.element_size.is_some(),
            holds_frames: plan.holds_frames,
            padding: [0; 2],
            generic_methods: AtomicUsize::new(0),
        };
        self.data.add(descriptor.into_bytes(), plan.method_count as usize * WORD)
    }

    /// The full display of the descriptor that will be added next, given its depth and its base's
    /// displays. The first child takes the next entry of its base's, so a long line of classes costs
    /// no more than its length.
    fn extend_display(&mut self, ancestry: &Ancestry) -> u32 {
        let depth = ancestry.depth as usize;
        let display = match ancestry.full_display.map(|it| (it, &self.full_displays[&it])) {
            Some((display, (entries, capacity))) if entries.len() == depth && *capacity > depth => {
                display
            }
            shared => {
                let entries = shared
                    .map_or(&ancestry.display[..], |(_, (entries, _))| &entries[..depth])
                    .to_vec();
                let display = self.data.add_list(&entries, 2 * depth);
                self.full_displays.insert(display, (entries, 2 * depth));
                display
            }
        };
        let descriptor = self.data.end();
        self.data.set_item(display, depth, descriptor);
        self.full_displays.get_mut(&display).expect("it was recorded").0.push(descriptor);
        display
    }

    /// Makes `code` the method of `shape` for `selector`, unless it has one.
    pub fn install(&mut self, world: &World, shape: Shape, selector: Selector, code: CodeOffset) {
        if !self.installed.insert((shape, selector)) {
            return;
        }
        let descriptor = self.require_shape(world, shape).descriptor_offset();
        match world.selectors[selector].index {
            MethodIndex::Fixed(index) => {
                assert!(index < world.shapes[shape].method_count, "the table has no such entry");
                self.data.set_address(descriptor, FIRST_METHOD + index as usize, code);
            }
            MethodIndex::Generic(index) => {
                let index = index as usize;
                let (table, entries) = self.generic_methods.entry(shape).or_default();
                if index >= entries.len() {
                    // Other threads may be calling the other methods, so the new table is filled
                    // before the descriptor points to it.
                    entries.resize((index + 1).next_power_of_two(), None);
                    *table = self.data.add([], entries.len() * WORD);
                    for (index, entry) in entries.iter().enumerate() {
                        if let Some(code) = *entry {
                            self.data.set_address(*table, index, code);
                        }
                    }
                    let word = offset_of!(Descriptor, generic_methods) / WORD;
                    self.data.set_address(descriptor, word, *table as i32);
                }
                entries[index] = Some(code);
                self.data.set_address(*table, index, code);
            }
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
