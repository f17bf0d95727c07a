//! Puts a unit's machine code in its program's region, and makes its tables.
//!
//! Every reference in the code is relative, to something else in the region. So the bytes that the
//! linker leaves there run wherever the region is mapped.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{self, LibCall};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{
    FuncId, Linkage, Module, ModuleReloc, ModuleRelocTarget, ModuleResult, default_libcall_names,
};
use ilx::{Scalar, UnaryOp};
use ilx_lower::ssa::Func;
use ilx_runtime::Region;
use ilx_runtime::abi::{Routine, VENEER_BYTES, veneer};
use ilx_runtime::image::{self, CodeOffset, Positions, SiteTable};
use rustc_hash::FxHashMap;

use super::abi::Symbol;
use super::sites::{self, Compiled};
use super::{Batch, Thunk};
use crate::{Error, debug};

/// Of each function.
const ALIGNMENT: usize = 32;

/// Where a unit's code is, and what the runtime must know of it.
#[derive(Default)]
pub(crate) struct Code {
    pub start: CodeOffset,
    /// The functions, and then the thunks.
    pub symbols: Vec<image::Symbol>,
    pub sites: SiteTable,
    pub positions: Positions,
    /// Empty unless the options ask for it.
    pub debug_info: Vec<u8>,
}

/// `compiled` has the batch's functions and then its thunks. `earlier` has the places of the
/// functions of earlier units.
pub(super) fn link(
    batch: &Batch,
    compiled: &[Compiled],
    earlier: &SecondaryMap<Func, CodeOffset>,
    region: &mut Region,
) -> Result<Code, Error> {
    // The code starts with a veneer for each routine that it calls.
    let mut veneers = BTreeMap::new();
    for relocation in compiled.iter().flat_map(|code| &code.relocations) {
        if let Some(Symbol::Routine(routine)) = symbol(relocation) {
            veneers.insert(routine, 0);
        }
    }
    let veneer_bytes = (veneers.len() * VENEER_BYTES).next_multiple_of(ALIGNMENT);
    let function_bytes: usize =
        compiled.iter().map(|code| code.bytes.len().next_multiple_of(ALIGNMENT)).sum();
    let origin = region.origin();
    let (start, memory) = region.place_code(veneer_bytes + function_bytes)?;
    let (veneer_memory, function_memory) = memory.split_at_mut(veneer_bytes);
    for (index, (routine, place)) in veneers.iter_mut().enumerate() {
        let offset = index * VENEER_BYTES;
        *place = start + offset as CodeOffset;
        veneer_memory[offset..][..VENEER_BYTES]
            .copy_from_slice(&veneer(routine.offset() as i32 - *place));
    }

    let mut builder = JITBuilder::with_isa(batch.backend.isa.clone(), default_libcall_names());
    let free = function_memory.as_mut_ptr_range();
    builder.memory_provider(Box::new(CodeMemory(free.start as usize..free.end as usize)));
    builder.symbol("origin", origin.data(0) as *const u8);
    let mut module = JITModule::new(builder);
    let origin_id =
        module.declare_data("origin", Linkage::Import, false, false).map_err(io::Error::other)?;
    // Only a module that compiles for itself reads the signatures.
    let unused = ir::Signature::new(CallConv::Tail);
    let names: Vec<String> = batch.symbol_names().collect();
    let ids = names.iter().map(|name| {
        module.declare_function(name, Linkage::Local, &unused).map_err(io::Error::other)
    });
    let ids: Vec<FuncId> = ids.collect::<Result<_, _>>()?;
    let own: FxHashMap<Func, FuncId> =
        batch.unit.functions.iter().map(|&(func, _)| func).zip(ids.clone()).collect();

    let thunks = batch.thunks.iter().zip(&ids[batch.unit.functions.len()..]);
    let missing: FxHashMap<u32, FuncId> = thunks
        .filter_map(|(thunk, &id)| match *thunk {
            Thunk::Missing { selector, .. } => Some((selector, id)),
            _ => None,
        })
        .collect();
    // All that is not one of the module's own functions is so far from the origin.
    let resolve = |relocation: &ModuleReloc| {
        assert!(!matches!(relocation.kind, Reloc::Abs4 | Reloc::Abs8), "code holds no address");
        let (name, offset) = match symbol(relocation) {
            None => return relocation.clone(),
            Some(Symbol::Function(func)) if let Some(&id) = own.get(&func) => (id.into(), 0),
            Some(Symbol::Function(func)) => (origin_id.into(), earlier[func]),
            Some(Symbol::Missing(selector)) => (missing[&selector].into(), 0),
            Some(Symbol::Routine(routine)) => (origin_id.into(), veneers[&routine]),
            Some(Symbol::Origin) => (origin_id.into(), 0),
        };
        ModuleReloc { name, addend: relocation.addend + i64::from(offset), ..*relocation }
    };
    for (&id, code) in ids.iter().zip(compiled) {
        let relocations: Vec<ModuleReloc> = code.relocations.iter().map(resolve).collect();
        module
            .define_function_bytes(id, ALIGNMENT as u64, &code.bytes, &relocations)
            .map_err(io::Error::other)?;
    }
    module.finalize_definitions().map_err(io::Error::other)?;

    let symbols = names.into_iter().zip(ids).zip(compiled).map(|((name, id), code)| {
        let start = origin.code_offset(module.get_finalized_function(id) as usize);
        image::Symbol { name, start, size: code.bytes.len() as u32 }
    });
    let symbols: Vec<image::Symbol> = symbols.collect();
    let (sites, positions) = sites::join(batch.world, compiled, &symbols);
    let mut code = Code { start, symbols, sites, positions, debug_info: Vec::new() };
    if batch.backend.options.debug_info {
        code.debug_info = debug_info(batch, compiled, &code);
    }
    Ok(code)
}

fn debug_info(batch: &Batch, compiled: &[Compiled], code: &Code) -> Vec<u8> {
    let describe = |(index, symbol): (usize, &image::Symbol)| {
        let start = (symbol.start - code.start) as u32;
        let kind = if index < batch.unit.functions.len() {
            debug::SymbolKind::Function(&compiled[index].positions)
        } else {
            debug::SymbolKind::Thunk
        };
        debug::Symbol { name: batch.name(index), code: start..start + symbol.size, kind }
    };
    debug::object_file(batch.world, &Vec::from_iter(code.symbols.iter().enumerate().map(describe)))
}

/// What `relocation` refers to, unless that is a place in its own function.
fn symbol(relocation: &ModuleReloc) -> Option<Symbol> {
    match relocation.name {
        ModuleRelocTarget::User { namespace, index } => Some(Symbol::named(namespace, index)),
        ModuleRelocTarget::LibCall(call) => Some(Symbol::Routine(library_routine(call))),
        _ => None,
    }
}

/// What Cranelift calls where the CPU lacks an instruction.
fn library_routine(call: LibCall) -> Routine {
    let (op, scalar) = match call {
        LibCall::FloorF32 => (UnaryOp::Floor, Scalar::F32),
        LibCall::FloorF64 => (UnaryOp::Floor, Scalar::F64),
        LibCall::CeilF32 => (UnaryOp::Ceil, Scalar::F32),
        LibCall::CeilF64 => (UnaryOp::Ceil, Scalar::F64),
        LibCall::TruncF32 => (UnaryOp::Trunc, Scalar::F32),
        LibCall::TruncF64 => (UnaryOp::Trunc, Scalar::F64),
        LibCall::NearestF32 => (UnaryOp::Nearest, Scalar::F32),
        LibCall::NearestF64 => (UnaryOp::Nearest, Scalar::F64),
        _ => unreachable!("no operation needs {call}"),
    };
    Routine::rounding(op, scalar)
}

/// Addresses that are writable, for the linker to fill in order. The runtime makes them executable.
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
