//! Builds what compiled code refers to by address: descriptors, constants and statics.
//!
//! Each is made when a unit first mentions it, and never moves. All but the statics belong to the
//! program and live at low addresses.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use cranelift_entity::{EntityRef, SecondaryMap};
use ilx::Space;
use ilx_lower::ssa::{Const, Function, Op, Ty, Unit};
use ilx_lower::world::{
    Contents, Global, Lazy, MethodIndex, Object, Selector, Shape, ShapeData, ShapeKind, Table,
    World,
};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::runtime::context::{MAX_STATICS, static_offset};
use crate::runtime::memory::{LowArena, WORD, read, write};
use crate::runtime::object::{Descriptor, ELEMENTS, Header};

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

/// A word that each instance has for itself.
pub(crate) struct Static {
    pub initial: usize,
    pub is_reference: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum StaticKey {
    Global(Global),
    /// The function's code once this instance has resolved it; until then 0.
    Lazy(Lazy),
}

#[derive(Default)]
pub(crate) struct Layouts {
    arena: LowArena,
    headers: SecondaryMap<Shape, Option<Header>>,
    /// By the size of the elements that they hold; none for those that point to their memory.
    buffer_headers: FxHashMap<Option<u32>, Header>,
    objects: SecondaryMap<Object, usize>,
    tables: SecondaryMap<Table, usize>,
    statics: Vec<Static>,
    static_offsets: FxHashMap<StaticKey, usize>,
    /// The length and capacity of each full display. A line of descendants shares one.
    displays: FxHashMap<u32, (usize, usize)>,
    /// The capacity of each shape's table of generic methods.
    generic_capacities: SecondaryMap<Shape, usize>,
}

/// The objects that a descriptor is for.
struct Plan<'a> {
    shape: Option<Shape>,
    slots: &'a [Ty],
    element_size: Option<usize>,
    base: Option<Header>,
    method_count: u32,
}

impl Layouts {
    pub fn header(&self, shape: Shape) -> Header {
        self.headers[shape].expect("the unit required this shape")
    }

    pub fn buffer_header(&self, stride: u32) -> Header {
        self.buffer_headers[&Some(stride)]
    }

    pub fn object(&self, object: Object) -> usize {
        self.objects[object]
    }

    pub fn table(&self, table: Table) -> usize {
        self.tables[table]
    }

    pub fn statics(&self) -> &[Static] {
        &self.statics
    }

    /// The offset of a static from the context.
    pub fn static_offset(&self, key: StaticKey) -> usize {
        self.static_offsets[&key]
    }

    /// Makes all that the functions of `unit` mention.
    pub fn require_unit(&mut self, world: &World, unit: &Unit) -> Result<(), Error> {
        unit.functions.iter().try_for_each(|(_, func)| self.require_function(world, func))?;
        if self.statics.len() > MAX_STATICS {
            self.statics.truncate(MAX_STATICS);
            return Err(Error::TooLarge(format!("the statics take more than {MAX_STATICS} words")));
        }
        Ok(())
    }

    fn require_function(&mut self, world: &World, func: &Function) -> io::Result<()> {
        for block in func.blocks.values() {
            let operands = block.insts.iter().flat_map(|&inst| &func.values[inst].args).copied();
            for value in block.insts.iter().copied().chain(operands).chain(block.exit.uses()) {
                match func.values[value].op {
                    Op::Const(constant) => _ = self.require_const(world, constant)?,
                    Op::New(shape) | Op::NewArray(shape) | Op::NewStr(shape) => {
                        self.require_shape(world, shape)?;
                    }
                    Op::Extends(shape) | Op::HasShape(shape) => {
                        _ = self.require_shape(world, shape)?
                    }
                    Op::NewBuffer { stride, .. } => _ = self.require_buffer(Some(stride))?,
                    Op::ConstBuffer(table) => self.require_table(world, table)?,
                    Op::LoadGlobal(global) | Op::StoreGlobal(global) => {
                        let (ty, initial) = world.globals[global];
                        let initial = self.require_const(world, initial)?;
                        self.require_static(StaticKey::Global(global), initial, is_reference(ty));
                    }
                    Op::Resolve(lazy) => self.require_static(StaticKey::Lazy(lazy), 0, false),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn require_static(&mut self, key: StaticKey, initial: usize, is_reference: bool) {
        self.static_offsets.entry(key).or_insert_with(|| {
            self.statics.push(Static { initial, is_reference });
            static_offset(self.statics.len() - 1)
        });
    }

    /// The word that stands for `constant`.
    pub fn require_const(&mut self, world: &World, constant: Const) -> io::Result<usize> {
        if let Const::Object(object) = constant
            && self.objects[object] == 0
        {
            let mut pending = vec![(object, false)];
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
                    _ => self.objects[object] = self.build_object(world, object)?,
                }
            }
        }
        Ok(self.word(constant))
    }

    fn word(&self, constant: Const) -> usize {
        match constant {
            Const::Scalar(literal) => literal.bits() as usize,
            Const::Null => 0,
            Const::Object(object) => self.objects[object],
        }
    }

    fn build_object(&mut self, world: &World, object: Object) -> io::Result<usize> {
        let object = &world.objects[object];
        let header = self.require_shape(world, object.shape)?.0;
        match &object.contents {
            Contents::Slots(slots) => {
                let slots = slots.iter().map(|&slot| self.word(slot));
                let words: Vec<usize> = [header].into_iter().chain(slots).collect();
                self.arena.copy(&words, 0)
            }
            Contents::Bytes(bytes) => {
                let string = self.arena.copy(&[header, bytes.len()], bytes.len())?;
                // SAFETY: the arena has just made room for the bytes after the length.
                unsafe { bytes.as_ptr().copy_to((string + ELEMENTS) as *mut u8, bytes.len()) };
                Ok(string)
            }
            Contents::EmptyBuffer => self.arena.copy(&[header, 0, 0], 0),
        }
    }

    fn require_table(&mut self, world: &World, table: Table) -> io::Result<()> {
        if self.tables[table] == 0 {
            let (scalar, items) = &world.tables[table];
            let bytes = items.iter().map(|item| item.bits().to_le_bytes());
            let bytes: Vec<u8> =
                bytes.flat_map(|b| b.into_iter().take(scalar.size() as usize)).collect();
            let words = [self.require_buffer(None)?.0, items.len(), self.arena.copy(&bytes, 0)?];
            self.tables[table] = self.arena.copy(&words, 0)?;
        }
        Ok(())
    }

    /// The header of a buffer that holds elements of this size; or, for none, of one that has two
    /// slots, its length and the address of its memory, as a buffer that the host lends does.
    pub fn require_buffer(&mut self, stride: Option<u32>) -> io::Result<Header> {
        if let Some(&header) = self.buffer_headers.get(&stride) {
            return Ok(header);
        }
        let slots: &[Ty] = if stride.is_some() { &[] } else { &[Ty::I64; 2] };
        let element_size = stride.map(|stride| stride as usize);
        let plan = Plan { shape: None, slots, element_size, base: None, method_count: 0 };
        let header = Header::new(self.build_descriptor(plan)?, 0);
        self.buffer_headers.insert(stride, header);
        Ok(header)
    }

    pub fn require_shape(&mut self, world: &World, shape: Shape) -> io::Result<Header> {
        let ancestors = std::iter::successors(Some(shape), |&shape| world.shapes[shape].base);
        let missing: Vec<Shape> = ancestors.take_while(|&s| self.headers[s].is_none()).collect();
        for &shape in missing.iter().rev() {
            let data = &world.shapes[shape];
            let has_elements = matches!(data.kind, ShapeKind::Array | ShapeKind::Str);
            let descriptor = self.build_descriptor(Plan {
                shape: Some(shape),
                slots: &data.slots,
                element_size: has_elements.then(|| stride(data)),
                base: data.base.map(|base| self.header(base)),
                method_count: data.method_count,
            })?;
            self.headers[shape] = Some(Header::new(descriptor, data.tag));
        }
        Ok(self.header(shape))
    }

    /// A class that extends the `ilx.Func` shape `base` by one integer, and whose table starts with `methods`.
    pub fn host_closure(
        &mut self,
        world: &World,
        base: Shape,
        methods: &[usize],
    ) -> io::Result<Header> {
        let method_count = world.shapes[base].method_count;
        assert!(methods.len() <= method_count as usize, "the table has no such entries");
        let (shape, base) = (Some(base), Some(self.require_shape(world, base)?));
        let plan = Plan { shape, slots: &[Ty::I64], element_size: None, base, method_count };
        let descriptor = self.build_descriptor(plan)?;
        for (index, &code) in methods.iter().enumerate() {
            // SAFETY: the descriptor has room for these methods, and no code can see it yet.
            unsafe { write(descriptor as usize + size_of::<Descriptor>() + index * WORD, code) };
        }
        Ok(Header::new(descriptor, 0))
    }

    fn build_descriptor(&mut self, plan: Plan) -> io::Result<u32> {
        let slots = plan.slots.iter().enumerate();
        let references = slots.filter(|&(_, &ty)| is_reference(ty)).map(|(slot, _)| slot);
        let offsets: Vec<u32> = references.clone().map(|slot| (slot * WORD) as u32).collect();
        let is_small = plan.element_size.is_none() && plan.slots.len() < u64::BITS as usize;
        let address =
            self.arena.allocate(size_of::<Descriptor>() + plan.method_count as usize * WORD)?;

        // SAFETY: the base's descriptor is in this arena.
        let base = plan.base.map(|base| unsafe { base.descriptor() });
        let depth = base.map_or(0, |base| base.depth + 1);
        let mut display = base.map_or([0; Descriptor::DISPLAY], |base| base.display);
        let mut full_display = 0;
        match (display.get_mut(depth as usize), base) {
            (Some(own), _) => *own = address as u32,
            (None, base) => {
                full_display = self.extend_display(base.expect("it is deep"), address)?
            }
        }
        let descriptor = Descriptor {
            small_words: if is_small { plan.slots.len() as u32 + 1 } else { 0 },
            stride: plan.element_size.unwrap_or(plan.slots.len() * WORD) as u32,
            reference_mask: if is_small { references.map(|slot| 2 << slot).sum() } else { 0 },
            display,
            depth,
            full_display,
            references: self.arena.copy(&offsets, 0)? as u32,
            reference_count: offsets.len() as u32,
            shape: plan.shape.map_or(u32::MAX, |shape| shape.index() as u32),
            has_elements: plan.element_size.is_some(),
            generic_methods: AtomicUsize::new(0),
        };
        // SAFETY: the arena has made room for it.
        unsafe { (address as *mut Descriptor).write(descriptor) };
        Ok(address as u32)
    }

    /// The full display of `base` followed by `descriptor`. The first child takes the next entry of
    /// its base's, so a long line of classes costs no more than its length.
    fn extend_display(&mut self, base: &Descriptor, descriptor: usize) -> io::Result<u32> {
        let depth = base.depth as usize + 1;
        let (mut display, mut capacity) = (base.full_display, 2 * depth);
        match self.displays.get(&display) {
            Some(&(length, room)) if length == depth && room > depth => capacity = room,
            shared => {
                let start =
                    shared.map_or(base.display.as_ptr(), |_| display as usize as *const u32);
                // SAFETY: either display of the base has `depth` entries that never change.
                let entries = unsafe { std::slice::from_raw_parts(start, depth) };
                display = self.arena.copy(entries, size_of_val(entries))? as u32;
            }
        }
        // SAFETY: the entry is within the capacity, and past what any other descriptor reads.
        unsafe { *(display as usize as *mut u32).add(depth) = descriptor as u32 };
        self.displays.insert(display, (depth + 1, capacity));
        Ok(display)
    }

    /// Makes `code` the method of `shape` for `selector`, unless it has one. Other threads may be
    /// calling the shape's other methods.
    pub fn install(
        &mut self,
        world: &World,
        shape: Shape,
        selector: Selector,
        code: usize,
    ) -> io::Result<()> {
        let header = self.require_shape(world, shape)?;
        let entry = match world.selectors[selector].index {
            MethodIndex::Fixed(index) => {
                assert!(index < world.shapes[shape].method_count, "the table has no such entry");
                header.descriptor_address() as usize
                    + size_of::<Descriptor>()
                    + index as usize * WORD
            }
            MethodIndex::Generic(index) => {
                // SAFETY: the descriptor is in this arena.
                let table = unsafe { &header.descriptor().generic_methods };
                let (index, capacity) = (index as usize, self.generic_capacities[shape]);
                if index >= capacity {
                    let old = table.load(Ordering::Relaxed);
                    // SAFETY: the old table has `capacity` entries.
                    let old = (0..capacity).map(|index| unsafe { read(old + index * WORD) });
                    let mut entries: Vec<usize> = old.collect();
                    entries.resize((index + 1).next_power_of_two(), 0);
                    self.generic_capacities[shape] = entries.len();
                    table.store(self.arena.copy(&entries, 0)?, Ordering::Release);
                }
                table.load(Ordering::Relaxed) + index * WORD
            }
        };
        // SAFETY: the entry is in its table, and no code reads one that is still empty.
        unsafe {
            if read(entry) == 0 {
                write(entry, code);
            }
        }
        Ok(())
    }
}
