//! Puts a unit's machine code in its program's region, and makes its tables.
//!
//! Every reference in the code is relative, to something else in the region. So the bytes that the
//! linker leaves there run wherever the region is mapped. That is why this is not `cranelift-jit`,
//! whose veneers hold addresses.

use std::collections::BTreeMap;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{self, ExternalName, LibCall};
use cranelift_codegen::{FinalizedMachReloc, FinalizedRelocTarget};
use cranelift_entity::SecondaryMap;
use ilx::limits::Exceeded;
use ilx::{Scalar, UnaryOp};
use ilx_lower::ssa::Func;
use ilx_runtime::Region;
use ilx_runtime::abi::Routine;
use ilx_runtime::image::{self, CodeOffset, Positions, SiteTable};
use rustc_hash::FxHashMap;

use super::abi::Symbol;
use super::sites::{self, Compiled};
use super::{Batch, Thunk};
use crate::target::Jump;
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

/// A part of a function's code that depends on where something is.
pub(super) struct Relocation {
    offset: u32,
    kind: Reloc,
    /// What it refers to, with `addend` added. None is the function itself.
    symbol: Option<Symbol>,
    addend: i32,
}

impl Relocation {
    /// `handlers` has the offset in `func` of the handler of each site that has one.
    pub fn new(
        &FinalizedMachReloc { offset, kind, ref target, addend }: &FinalizedMachReloc,
        func: &ir::Function,
        handlers: &FxHashMap<u32, u32>,
    ) -> Relocation {
        let (symbol, distance) = match *target {
            FinalizedRelocTarget::Func(distance) => (None, distance),
            FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
                let name = &func.params.user_named_funcs()[name];
                match Symbol::named(name.namespace, name.index) {
                    Symbol::Handler(site) => (None, handlers[&site]),
                    symbol => (Some(symbol), 0),
                }
            }
            FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)) => {
                (Some(Symbol::Routine(library_routine(call))), 0)
            }
            FinalizedRelocTarget::ExternalName(ref name) => unreachable!("no code names {name:?}"),
        };
        Relocation { offset, kind, symbol, addend: addend as i32 + distance as i32 }
    }
}

/// `compiled` has the batch's functions and then its thunks. `earlier` has the places of the
/// functions of earlier units.
pub(super) fn link(
    batch: &Batch,
    compiled: &[Compiled],
    earlier: &SecondaryMap<Func, CodeOffset>,
    region: &mut Region,
) -> Result<Code, Error> {
    let processor = batch.backend.processor;
    let mut own = FxHashMap::default();
    for (index, &(func, _)) in batch.unit.functions.iter().enumerate() {
        own.insert(Symbol::Function(func), index);
    }
    for (thunk, index) in batch.thunks.iter().zip(batch.unit.functions.len()..) {
        if let Thunk::Missing { selector, .. } = *thunk {
            own.insert(Symbol::Missing(selector), index);
        }
    }

    // The code starts with a veneer for each thing outside it that a call may not reach.
    let jump = |relocation: &Relocation| match relocation.symbol? {
        symbol @ Symbol::Routine(routine) => Some((symbol, Jump::Through(routine.offset()))),
        symbol @ Symbol::Function(func)
            if processor.call_reach.is_some() && !own.contains_key(&symbol) =>
        {
            Some((symbol, Jump::To(earlier[func])))
        }
        _ => None,
    };
    let jumps: BTreeMap<Symbol, Jump> =
        compiled.iter().flat_map(|code| &code.relocations).filter_map(jump).collect();
    let mut size = (jumps.len() * processor.veneer_bytes).next_multiple_of(ALIGNMENT);
    let mut offsets = Vec::with_capacity(compiled.len());
    for code in compiled {
        offsets.push(size);
        size += code.bytes.len().next_multiple_of(ALIGNMENT);
    }
    if let Some(reach) = processor.call_reach.filter(|&reach| size > reach) {
        return Err(Exceeded::CodeAtOnce(reach >> 20).into());
    }
    let (start, memory) = region.place_code(size)?;
    let place = |offset: usize| start + offset as CodeOffset;

    let mut veneers = FxHashMap::default();
    for ((symbol, jump), offset) in jumps.into_iter().zip((0..).step_by(processor.veneer_bytes)) {
        let veneer = &mut memory[offset..][..processor.veneer_bytes];
        (processor.write_veneer)(veneer, place(offset), jump);
        veneers.insert(symbol, place(offset));
    }
    for (code, &offset) in compiled.iter().zip(&offsets) {
        memory[offset..][..code.bytes.len()].copy_from_slice(&code.bytes);
        for relocation in &code.relocations {
            let base = match relocation.symbol {
                None => place(offset),
                Some(Symbol::Origin) => 0,
                Some(symbol) if let Some(&index) = own.get(&symbol) => place(offsets[index]),
                Some(symbol) if let Some(&veneer) = veneers.get(&symbol) => veneer,
                Some(Symbol::Function(func)) => earlier[func],
                Some(_) => unreachable!("the unit has its own thunks and veneers"),
            };
            let at = offset + relocation.offset as usize;
            let target = base + relocation.addend;
            (processor.relocate)(&mut memory[at..], relocation.kind, place(at), target);
        }
    }

    let symbols = batch.symbol_names().zip(offsets).zip(compiled).map(|((name, offset), code)| {
        image::Symbol { name, start: place(offset), size: code.bytes.len() as u32 }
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
    let symbols = Vec::from_iter(code.symbols.iter().enumerate().map(describe));
    debug::object_file(batch.backend.processor, batch.world, &symbols)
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
