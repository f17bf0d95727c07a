//! How compiled functions and thunks call each other and the runtime's stubs.

use std::mem::offset_of;

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, types};
use cranelift_codegen::isa::CallConv;
use ilx::Scalar;
use ilx_lower::ssa::{Func, Ty};
use ilx_runtime::abi::{Context, MAX_EXTRA_RESULTS, Routine, Stub, WINDOW, WORD};
use smallvec::SmallVec;

use crate::target::Processor;

pub(super) type Operands = SmallVec<[ir::Value; 8]>;

/// The type of references and other addresses.
pub(super) const ADDRESS: ir::Type = types::I64;

/// Compiled code checks before it loads or stores, so no access faults.
pub(super) const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();

pub(super) fn scalar_type(scalar: Scalar) -> ir::Type {
    match scalar {
        Scalar::Bool | Scalar::I8 | Scalar::U8 => types::I8,
        Scalar::I16 | Scalar::U16 => types::I16,
        Scalar::I32 | Scalar::U32 => types::I32,
        Scalar::I64 | Scalar::U64 => types::I64,
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
    }
}

pub(super) fn clif_type(ty: Ty) -> ir::Type {
    match ty {
        Ty::Scalar(scalar) => scalar_type(scalar),
        Ty::Ref | Ty::Memory(_) | Ty::Code => ADDRESS,
        Ty::Vector(lane) => scalar_type(lane).by(16 / lane.size()).expect("128 bits are a vector"),
        Ty::Void => unreachable!("no operand is void"),
    }
}

/// Something that a unit's code refers to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Symbol {
    /// Of this unit or an earlier one.
    Function(Func),
    /// The thunk that finds a missing method for the selector with this number.
    Missing(u32),
    Routine(Routine),
    /// The origin of the program's region.
    Origin,
    /// Where a throw goes from the function's own site with this index.
    Handler(u32),
}

impl Symbol {
    pub fn stub(stub: Stub) -> Symbol {
        Symbol::Routine(Routine::stub(stub))
    }

    pub fn name(self) -> ir::UserExternalName {
        match self {
            Symbol::Function(func) => ir::UserExternalName::new(0, func.as_u32()),
            Symbol::Routine(routine) => ir::UserExternalName::new(1, routine.0),
            Symbol::Origin => ir::UserExternalName::new(2, 0),
            Symbol::Missing(selector) => ir::UserExternalName::new(3, selector),
            Symbol::Handler(site) => ir::UserExternalName::new(4, site),
        }
    }

    /// The symbol whose [name](Symbol::name) has these parts.
    pub fn named(namespace: u32, index: u32) -> Symbol {
        match namespace {
            0 => Symbol::Function(Func::from_u32(index)),
            1 => Symbol::Routine(Routine(index)),
            2 => Symbol::Origin,
            3 => Symbol::Missing(index),
            _ => Symbol::Handler(index),
        }
    }

    /// Its address, with `offset` added, which is found from that of the code.
    pub fn address(self, cursor: &mut FuncCursor, offset: u32) -> ir::Value {
        let name = ir::ExternalName::User(cursor.func.declare_imported_user_function(self.name()));
        let offset = i64::from(offset).into();
        let symbol = ir::GlobalValueData::Symbol { name, offset, colocated: true, tls: false };
        let symbol = cursor.func.create_global_value(symbol);
        cursor.ins().symbol_value(ADDRESS, symbol)
    }

    pub fn import(self, func: &mut ir::Function, signature: Signature) -> ir::FuncRef {
        let name = ir::ExternalName::User(func.declare_imported_user_function(self.name()));
        let signature = func.import_signature(signature);
        func.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false })
    }
}

pub(super) fn raw_signature(
    call_conv: CallConv,
    params: impl IntoIterator<Item = ir::Type>,
    results: impl IntoIterator<Item = ir::Type>,
) -> Signature {
    let params = params.into_iter().map(AbiParam::new).collect();
    Signature { params, returns: results.into_iter().map(AbiParam::new).collect(), call_conv }
}

pub(super) fn stub_signature(stub: Stub) -> Signature {
    // The register allocator ignores coldness, so a slow path that changed registers would cause
    // spills on the fast one.
    let (call_conv, params, results) = match stub {
        Stub::Collect | Stub::Trap | Stub::CheckStack | Stub::Refuel => {
            (CallConv::PreserveAll, 0, 0)
        }
        Stub::Barrier => (CallConv::PreserveAll, 2, 0),
        Stub::CallHost
        | Stub::Resolve
        | Stub::ResolveMethod
        | Stub::NewArray
        | Stub::NewSlice
        | Stub::NewConcat
        | Stub::NewBuffer
        | Stub::NewWeak
        | Stub::Capture
        | Stub::Abandon
        | Stub::CollectAll => (CallConv::Tail, 2, 1),
        Stub::Handle
        | Stub::Suspend
        | Stub::Find
        | Stub::Forward
        | Stub::Resume
        | Stub::ResumeThrow
        | Stub::Reply
        | Stub::ReplyThrow => {
            unreachable!("each call has its own signature")
        }
        Stub::Throw => (CallConv::Tail, 2, 0),
        Stub::Origin => (CallConv::PreserveAll, 1, 0),
    };
    raw_signature(call_conv, [ADDRESS].repeat(params), [ADDRESS].repeat(results))
}

/// The signature of a compiled function.
pub(super) fn signature(
    processor: &Processor,
    params: impl IntoIterator<Item = Ty>,
    results: &[Ty],
) -> Signature {
    let results =
        result_places(processor, results).filter(|(_, offset)| offset.is_none()).map(|(ty, _)| ty);
    raw_signature(CallConv::Tail, params.into_iter().map(clif_type), results)
}

/// How much of the stack the arguments of `signature` take. A call leaves that to its callee.
pub(super) fn argument_bytes(processor: &Processor, signature: &Signature) -> u32 {
    let integers = signature.params.iter().filter(|param| param.value_type.is_int()).count();
    let counts = [integers, signature.params.len() - integers];
    let words = counts
        .into_iter()
        .zip(processor.argument_registers)
        .map(|(count, fit)| count.saturating_sub(fit));
    (words.sum::<usize>() * WORD).next_multiple_of(16) as u32
}

pub(super) fn results_fit(results: &[Ty]) -> bool {
    results.len() <= MAX_EXTRA_RESULTS
}

/// The type of each result, and its offset in the context if no register is left for it.
fn result_places(
    processor: &Processor,
    results: &[Ty],
) -> impl Iterator<Item = (ir::Type, Option<i32>)> {
    let mut free = processor.result_registers;
    results.iter().enumerate().map(move |(index, &ty)| {
        let ty = clif_type(ty);
        let free = &mut free[usize::from(!ty.is_int())];
        let is_in_memory = *free == 0;
        *free = free.saturating_sub(1);
        let offset = offset_of!(Context, extra_results) + index * size_of::<[u64; 2]>();
        (ty, is_in_memory.then_some(offset as i32))
    })
}

/// The address of the instance's [`Context`].
pub(super) fn context(cursor: &mut FuncCursor) -> ir::Value {
    let young = cursor.ins().get_pinned_reg(ADDRESS);
    cursor.ins().band_imm_s(young, -(WINDOW as i64))
}

/// The address of the program's data at `offset`.
pub(super) fn data_address(cursor: &mut FuncCursor, offset: u32) -> ir::Value {
    Symbol::Origin.address(cursor, offset)
}

pub(super) fn return_results(
    processor: &Processor,
    cursor: &mut FuncCursor,
    tys: &[Ty],
    values: &[ir::Value],
) {
    let mut in_registers = Operands::new();
    for ((_, offset), &value) in result_places(processor, tys).zip(values) {
        if let Some(offset) = offset {
            let context = context(cursor);
            cursor.ins().store(CHECKED, value, context, offset);
        } else {
            in_registers.push(value);
        }
    }
    cursor.ins().return_(&in_registers);
}

/// All the results of the call that has just returned `in_registers`.
pub(super) fn receive_results(
    processor: &Processor,
    cursor: &mut FuncCursor,
    tys: &[Ty],
    in_registers: &[ir::Value],
) -> Operands {
    let mut in_registers = in_registers.iter();
    let receive = |(ty, offset)| match offset {
        Some(offset) => {
            let context = context(cursor);
            cursor.ins().load(ty, CHECKED, context, offset)
        }
        None => *in_registers.next().expect("the signature has this result"),
    };
    result_places(processor, tys).map(receive).collect()
}

/// Writes each value to its word of the buffer at `slots`, as the host reads them.
pub(super) fn store_slots(cursor: &mut FuncCursor, slots: ir::Value, values: &[ir::Value]) {
    for (&value, offset) in values.iter().zip((0..).step_by(8)) {
        cursor.ins().store(CHECKED, value, slots, offset);
    }
}

pub(super) fn load_slots(cursor: &mut FuncCursor, slots: ir::Value, tys: &[Ty]) -> Operands {
    let places = tys.iter().zip((0..).step_by(8));
    places.map(|(&ty, offset)| cursor.ins().load(clif_type(ty), CHECKED, slots, offset)).collect()
}

/// A part of the frame, of this many words.
pub(super) fn frame_area(func: &mut ir::Function, words: usize) -> ir::StackSlot {
    let kind = ir::StackSlotKind::ExplicitSlot;
    func.create_sized_stack_slot(ir::StackSlotData::new(kind, words as u32 * 8, 3))
}
