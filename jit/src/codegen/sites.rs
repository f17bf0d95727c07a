//! Follows each call that can collect or trap from Cranelift's input to the unit's table of sites.

use std::ops::Range;

use cranelift_codegen::{Context, FinalizedMachExceptionHandler, ir};
use ilx::Name;
use ilx_lower::world::{Position, PositionData, World};
use ilx_runtime::abi::WORD;
use ilx_runtime::image::{self, CodeOffset, Positions, Site, SiteKind, SiteTable, Symbol};
use rustc_hash::FxHashMap;

use super::link::Relocation;
use crate::target::Processor;

/// The stack's slack must hold the frame that overflows it, and leave the host most of the rest.
const MAX_FRAME_BYTES: u32 = 2 << 20;

/// A Cranelift source location with this bit holds a position, for a debugger. One without it is
/// the index of a site.
const IS_POSITION: u32 = 1 << 31;

/// The source location of an instruction at `position` that is no site.
pub(super) fn source_location(position: Position) -> ir::SourceLoc {
    ir::SourceLoc::new(IS_POSITION | position.as_u32())
}

/// The sites of a function, before it is known where its code and its frame's parts will be.
/// A call's source location is its index here.
#[derive(Default)]
pub(super) struct FrameMap {
    /// The part of the frame that holds references.
    pub area: Option<ir::StackSlot>,
    /// Their positions are the world's.
    sites: Vec<Site>,
    /// Words of that part.
    roots: Vec<u32>,
    pinned: Range<u32>,
    /// The most stack that its own arguments, or those of one of its tail calls, take.
    argument_bytes: u32,
    /// The sites that are not calls but arithmetic, in order. The next after each is the branch on
    /// its flag.
    flag_setters: Vec<u32>,
}

impl FrameMap {
    /// Makes these words roots at every site. It comes before the sites.
    pub fn pin(&mut self, words: Range<u32>) {
        self.roots.extend(words);
        self.pinned = 0..self.roots.len() as u32;
    }

    /// Notes that the frame has room for the arguments of `signature`.
    pub fn hold_arguments(&mut self, processor: &Processor, signature: &ir::Signature) {
        let bytes = super::abi::argument_bytes(processor, signature);
        self.argument_bytes = self.argument_bytes.max(bytes);
    }

    /// The index that the next site will have.
    pub fn next_site(&self) -> u32 {
        self.sites.len() as u32
    }

    pub fn add_site(
        &mut self,
        func: &mut ir::Function,
        call: ir::Inst,
        kind: SiteKind,
        position: Position,
        roots: impl IntoIterator<Item = u32>,
    ) {
        func.set_srcloc(call, ir::SourceLoc::new(self.next_site()));
        let start = self.roots.len() as u32;
        self.roots.extend(roots);
        let roots = start..self.roots.len() as u32;
        self.sites.push(Site {
            kind,
            position: position.as_u32(),
            roots,
            pinned: self.pinned.clone(),
            argument_bytes: 0,
        });
    }

    /// Notes an instruction with a flag of overflow, and the branch that is its only use.
    pub fn add_flag_test(&mut self, func: &mut ir::Function, insts: [ir::Inst; 2], at: Position) {
        self.flag_setters.push(self.next_site());
        insts.into_iter().for_each(|inst| self.add_site(func, inst, SiteKind::Call, at, []));
    }

    /// The code that Cranelift has left in `context`, and how many branches on a flag were patched.
    pub fn machine_code(&self, processor: &Processor, context: &Context) -> (Box<[u8]>, usize) {
        let buffer = &context.compiled_code().expect("it was compiled").buffer;
        let mut code: Box<[u8]> = buffer.data().into();
        let Some(jump_on_flag) = processor.jump_on_flag else { return (code, 0) };
        let adjacent = buffer.get_srclocs_sorted().windows(2).filter(|pair| {
            let [setter, branch] = [0, 1].map(|index| pair[index].loc.bits());
            self.flag_setters.binary_search(&setter).is_ok()
                && branch == setter + 1
                && pair[0].end == pair[1].start
        });
        let patched = adjacent.filter(|pair| jump_on_flag(&mut code, pair[1].start as usize));
        let count = patched.count();
        (code, count)
    }

    fn site(&self, location: ir::SourceLoc) -> Option<&Site> {
        self.sites.get(location.bits() as usize)
    }

    /// The position that `location` stands for, unless that is nowhere.
    fn position(&self, location: ir::SourceLoc) -> Option<Position> {
        let bits = self.site(location).map_or(location.bits() & !IS_POSITION, |site| site.position);
        Some(Position::from_u32(bits))
            .filter(|&at| !location.is_default() && at != Position::default())
    }
}

/// One function's machine code.
pub(super) struct Compiled {
    pub bytes: Box<[u8]>,
    pub relocations: Vec<Relocation>,
    /// Its return addresses are offsets in `bytes`, and its positions are the world's.
    sites: SiteTable,
    /// The offsets at which the position changes. Without debug information, only sites have one.
    pub positions: Vec<(u32, Position)>,
}

impl Compiled {
    /// Takes what Cranelift has left in `context`, unless the frame is too large.
    pub fn new(processor: &Processor, context: &Context, frame: FrameMap) -> Option<Compiled> {
        let buffer = &context.compiled_code().expect("it was compiled").buffer;
        let layout = buffer.frame_layout().expect("a function has a frame");
        if layout.frame_to_fp_offset > MAX_FRAME_BYTES {
            return None;
        }
        let area =
            frame.area.map_or(0, |a| layout.frame_to_fp_offset - layout.stackslots[a].offset);
        let roots = frame.roots.iter().map(|word| area - word * WORD as u32).collect();
        let mut sites = SiteTable { roots, ..SiteTable::default() };
        let spans = buffer.get_srclocs_sorted();
        let mut handlers = FxHashMap::default();
        for call in buffer.call_sites() {
            let span = spans.get(spans.partition_point(|span| span.end < call.ret_addr));
            // Calls of plain C functions have no site.
            if let Some(span) = span.filter(|span| span.start < call.ret_addr)
                && let Some(site) = frame.site(span.loc)
            {
                sites.return_addresses.push(call.ret_addr as CodeOffset);
                sites.sites.push(Site { argument_bytes: frame.argument_bytes, ..site.clone() });
                if let [FinalizedMachExceptionHandler::Default(code)] = *call.exception_handlers {
                    handlers.insert(span.loc.bits(), code);
                }
            }
        }
        let located = spans.iter().filter_map(|span| Some((span.start, frame.position(span.loc)?)));
        let mut positions: Vec<_> = located.collect();
        positions.dedup_by_key(|&mut (_, position)| position);
        let relocations = buffer.relocs().iter();
        let relocations = relocations.map(|r| Relocation::new(r, &context.func, &handlers));
        Some(Compiled {
            bytes: frame.machine_code(processor, context).0,
            relocations: relocations.collect(),
            sites,
            positions,
        })
    }
}

/// The sites of all the `compiled` functions, which are at `symbols`, and the positions of those.
pub(super) fn join(
    world: &World,
    compiled: &[Compiled],
    symbols: &[Symbol],
) -> (SiteTable, Positions) {
    let mut table = SiteTable::default();
    let mut positions = PositionWriter::default();
    for (Compiled { sites, .. }, symbol) in compiled.iter().zip(symbols) {
        let first_root = table.roots.len() as u32;
        let shift = |range: &Range<u32>| first_root + range.start..first_root + range.end;
        table.roots.extend(&sites.roots);
        table.return_addresses.extend(sites.return_addresses.iter().map(|at| symbol.start + at));
        table.sites.extend(sites.sites.iter().map(|site| Site {
            position: positions.add(world, Position::from_u32(site.position)),
            roots: shift(&site.roots),
            pinned: shift(&site.pinned),
            ..*site
        }));
    }
    assert!(table.return_addresses.is_sorted(), "the linker lays functions out in order");
    (table, positions.positions)
}

/// Copies from the world the few positions that a unit's sites need.
#[derive(Default)]
struct PositionWriter {
    positions: Positions,
    copies: FxHashMap<Position, image::Position>,
    names: FxHashMap<Name, u32>,
}

impl PositionWriter {
    fn add(&mut self, world: &World, position: Position) -> image::Position {
        if let Some(&copy) = self.copies.get(&position) {
            return copy;
        }
        let entry = match world.positions[position] {
            PositionData::Nowhere => image::PositionData::Nowhere,
            PositionData::Source { ref function, ref location } => image::PositionData::Source {
                function: self.name(function),
                file: self.name(&location.file),
                line: location.line,
                column: location.column,
            },
            PositionData::Inlined { inner, call } => {
                ilx::with_stack(|| image::PositionData::Inlined {
                    inner: self.add(world, inner),
                    call: self.add(world, call),
                })
            }
        };
        let copy = self.positions.entries.len() as image::Position;
        self.positions.entries.push(entry);
        self.copies.insert(position, copy);
        copy
    }

    fn name(&mut self, name: &Name) -> u32 {
        *self.names.entry(name.clone()).or_insert_with(|| {
            self.positions.names.push(name.clone());
            self.positions.names.len() as u32 - 1
        })
    }
}
