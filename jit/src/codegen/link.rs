//! Puts a unit's machine code in executable memory, with the table of its call sites.

use std::fs::OpenOptions;
use std::io::{self, Write as _};
use std::ops::Range;
use std::sync::Arc;

use cranelift_codegen::isa::CallConv;
use cranelift_codegen::{Context, ir};
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc, ModuleResult, default_libcall_names};
use ilx_lower::ssa::Func;
use ilx_lower::world::Position;
use rustc_hash::FxHashMap;

use super::Environment;
use super::abi::Symbol;
use crate::Error;
use crate::runtime::memory::WORD;
use crate::runtime::os::{Access, Mapping};
use crate::runtime::sites::{Site, SiteKind, SiteTable};
use crate::runtime::x86_64::{Stub, veneer};

/// The stack's slack must hold the frame that overflows it, and leave the host most of the rest.
const MAX_FRAME_BYTES: u32 = 2 << 20;
/// Calls within a unit reach this far.
const MAX_UNIT_BYTES: usize = 1 << 30;
const ALIGNMENT: usize = 32;

/// A unit that is ready to run. Dropping it frees the memory.
pub(crate) struct Code {
    _memory: Mapping,
    pub functions: FxHashMap<Func, usize>,
    pub thunks: Vec<usize>,
    pub sites: Arc<SiteTable>,
    pub size: usize,
}

/// Addresses that are writable, for the linker to fill in order.
struct CodeMemory(Range<usize>);

impl JITMemoryProvider for CodeMemory {
    fn allocate(&mut self, size: usize, align: u64, _: JITMemoryKind) -> io::Result<*mut u8> {
        let start = self.0.start.next_multiple_of(align as usize);
        assert!(start + size <= self.0.end, "the unit's size was counted");
        self.0.start = start + size;
        Ok(start as *mut u8)
    }

    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        Ok(())
    }
}

/// The sites of a function, before it is known where its code and its frame's parts will be.
/// A call's source location is its index here.
#[derive(Default)]
pub(super) struct FrameMap {
    /// The part of the frame that holds references.
    pub area: Option<ir::StackSlot>,
    sites: Vec<Site>,
    /// Words of that part.
    roots: Vec<u32>,
    pinned: Range<u32>,
}

impl FrameMap {
    /// Makes these words roots at every site. It comes before the sites.
    pub fn pin(&mut self, words: Range<u32>) {
        self.roots.extend(words);
        self.pinned = 0..self.roots.len() as u32;
    }

    pub fn add_site(
        &mut self,
        func: &mut ir::Function,
        call: ir::Inst,
        kind: SiteKind,
        position: Position,
        roots: impl IntoIterator<Item = u32>,
    ) {
        func.set_srcloc(call, ir::SourceLoc::new(self.sites.len() as u32));
        let start = self.roots.len() as u32;
        self.roots.extend(roots);
        let (roots, pinned) = (start..self.roots.len() as u32, self.pinned.clone());
        self.sites.push(Site { kind, position, roots, pinned });
    }
}

/// One function's machine code.
pub(super) struct Compiled {
    bytes: Box<[u8]>,
    relocations: Vec<ModuleReloc>,
    /// Its return addresses are offsets in `bytes`.
    sites: SiteTable,
}

impl Compiled {
    /// Takes what Cranelift has left in `context`, unless the frame is too large.
    pub fn new(context: &Context, frame: FrameMap, symbol: Symbol) -> Option<Compiled> {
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
        for call in buffer.call_sites() {
            let span = spans.get(spans.partition_point(|span| span.end < call.ret_addr));
            // Calls of plain C functions have no site.
            if let Some(span) = span.filter(|s| s.start < call.ret_addr && !s.loc.is_default()) {
                sites.return_addresses.push(call.ret_addr as usize);
                sites.sites.push(frame.sites[span.loc.bits() as usize].clone());
            }
        }
        let id = FuncId::from_u32(symbol.0);
        let relocations = buffer.relocs().iter();
        let relocations = relocations.map(|r| ModuleReloc::from_mach_reloc(r, &context.func, id));
        Some(Compiled { bytes: buffer.data().into(), relocations: relocations.collect(), sites })
    }
}

/// `compiled` has the unit's functions and then its thunks.
pub(super) fn link(env: &Environment, compiled: Vec<Compiled>) -> Result<Code, Error> {
    let veneers = Stub::ALL.map(veneer);
    let stubs = veneers.iter().map(|bytes| (&bytes[..], &[][..]));
    let pieces = stubs.chain(compiled.iter().map(|code| (&*code.bytes, &*code.relocations)));
    let size: usize =
        pieces.clone().map(|(bytes, _)| bytes.len().next_multiple_of(ALIGNMENT)).sum();
    if size > MAX_UNIT_BYTES {
        return Err(Error::TooLarge("the program's machine code is larger than 1 GiB".into()));
    }
    let memory = Mapping::new(size, Access::Write)?;
    let mut builder = JITBuilder::with_isa(env.backend.isa.clone(), default_libcall_names());
    builder.memory_provider(Box::new(CodeMemory(memory.range())));
    let mut module = JITModule::new(builder);
    // Ids count up as symbols do. Only a module that compiles for itself reads the signatures.
    let unused = ir::Signature::new(CallConv::Tail);
    // Under `perf record`, the module lists these names in the process's perf map.
    let stub_names = (0..Stub::ALL.len()).map(|index| format!("stub{index}"));
    let names = stub_names.chain((0..compiled.len()).map(|index| env.symbol_name(index)));
    for ((bytes, relocations), name) in pieces.zip(names) {
        let id = module.declare_function(&name, Linkage::Local, &unused);
        let id = id.map_err(io::Error::other)?;
        let defined = module.define_function_bytes(id, ALIGNMENT as u64, bytes, relocations);
        defined.map_err(io::Error::other)?;
    }
    module.finalize_definitions().map_err(io::Error::other)?;
    // SAFETY: the linker has written all that it will.
    unsafe { memory.protect(memory.range(), Access::Execute) }.map_err(Error::NotExecutable)?;

    let ids = (0..compiled.len()).map(|index| FuncId::from_u32(Symbol::function(index).0));
    let mut addresses: Vec<usize> =
        ids.map(|id| module.get_finalized_function(id) as usize).collect();
    let mut sites = SiteTable::default();
    for (code, address) in compiled.iter().zip(&addresses) {
        let first_root = sites.roots.len() as u32;
        let shift = |range: &Range<u32>| first_root + range.start..first_root + range.end;
        sites.roots.extend(&code.sites.roots);
        sites.return_addresses.extend(code.sites.return_addresses.iter().map(|at| address + at));
        sites.sites.extend(code.sites.sites.iter().map(|site| Site {
            roots: shift(&site.roots),
            pinned: shift(&site.pinned),
            ..*site
        }));
    }
    assert!(sites.return_addresses.is_sorted(), "an arena lays functions out in order");
    let listed = match env.backend.options.perf_map {
        true => list_for_perf(env, &addresses, &compiled),
        false => Ok(()),
    };
    let code = Code {
        _memory: memory,
        thunks: addresses.split_off(env.unit.functions.len()),
        functions: env.unit.functions.iter().map(|&(id, _)| id).zip(addresses).collect(),
        sites: Arc::new(sites),
        size,
    };
    Ok(listed.map(|()| code)?)
}

fn list_for_perf(env: &Environment, addresses: &[usize], compiled: &[Compiled]) -> io::Result<()> {
    let mut lines = Vec::new();
    for (index, (address, code)) in addresses.iter().zip(compiled).enumerate() {
        writeln!(lines, "{address:x} {:x} {}", code.bytes.len(), env.symbol_name(index))?;
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    OpenOptions::new().create(true).append(true).open(path)?.write_all(&lines)
}
