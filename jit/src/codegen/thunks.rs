//! The adapters between compiled code's registers and the runtime.

use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use ilx_lower::ssa::{Callee, Ty, Tys, Unit};
use ilx_lower::world::{Position, World};
use ilx_runtime::abi::{Stub, slot_offset};
use ilx_runtime::image::SiteKind;

use super::Batch;
use super::abi::{self, ADDRESS, CHECKED, Symbol};
use super::sites::FrameMap;
use crate::layout::Layouts;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Thunk {
    /// `(code, slots)`: calls any function of this signature for the host.
    Entry { params: Tys, results: Tys },
    /// `(closure, params…)`: calls the host function whose index the closure holds.
    HostMethod { params: Tys, results: Tys },
    /// `(params…)`: stands in for a method that the receiver's table lacks, in a live program. It has
    /// that compiled, which does not collect, and calls it.
    Missing { selector: u32, params: Tys, results: Tys },
}

impl Thunk {
    /// One for each selector that `unit` calls, if its program is live.
    pub fn for_missing_methods(world: &World, layouts: &Layouts, unit: &Unit) -> Vec<Thunk> {
        let mut thunks = std::collections::BTreeMap::new();
        for (_, call) in unit.functions.iter().flat_map(|(_, func)| func.calls()) {
            if let Callee::Virtual(called) = call.callee
                && let Some(selector) = layouts.selector_number(called)
            {
                let params = world.selectors[called].params.clone();
                let results = world.selectors[called].results.clone();
                thunks.insert(selector, Thunk::Missing { selector, params, results });
            }
        }
        thunks.into_values().collect()
    }

    pub(super) fn build(&self, batch: &Batch, func: &mut ir::Function) -> Option<FrameMap> {
        let (Thunk::Entry { params, results }
        | Thunk::HostMethod { params, results }
        | Thunk::Missing { params, results, .. }) = self;
        if !abi::results_fit(results) {
            return None;
        }
        let processor = batch.backend.processor;
        func.signature = match self {
            Thunk::Entry { .. } => abi::raw_signature(CallConv::Tail, [ADDRESS; 2], []),
            Thunk::Missing { .. } => abi::signature(processor, params.clone(), results),
            Thunk::HostMethod { .. } => {
                abi::signature(processor, [Ty::Ref].iter().chain(params).copied(), results)
            }
        };
        let mut builder_context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(func, &mut builder_context);
        let block = builder.create_block();
        builder.append_block_params_for_function_params(block);
        builder.switch_to_block(block);
        builder.seal_block(block);
        let args = builder.block_params(block).to_vec();
        let mut frame = FrameMap::default();
        match self {
            Thunk::Entry { .. } => {
                let signature =
                    builder.import_signature(abi::signature(processor, params.clone(), results));
                let (code, slots) = (args[0], args[1]);
                let args = abi::load_slots(&mut builder.cursor(), slots, params);
                let call = builder.ins().call_indirect(signature, code, &args);
                frame.add_site(builder.func, call, SiteKind::Entry, Position::default(), []);
                let returned = builder.inst_results(call).to_vec();
                let values =
                    abi::receive_results(processor, &mut builder.cursor(), results, &returned);
                abi::store_slots(&mut builder.cursor(), slots, &values);
                builder.ins().return_(&[]);
            }
            Thunk::HostMethod { .. } => {
                let area = abi::frame_area(builder.func, params.len().max(results.len()));
                let slots = builder.ins().stack_addr(ADDRESS, area, 0);
                abi::store_slots(&mut builder.cursor(), slots, &args[1..]);
                let index = builder.ins().load(ADDRESS, CHECKED, args[0], slot_offset(0) as i32);
                let stub = Symbol::stub(Stub::CallHost)
                    .import(builder.func, abi::stub_signature(Stub::CallHost));
                let call = builder.ins().call(stub, &[index, slots]);
                frame.add_site(builder.func, call, SiteKind::Call, Position::default(), []);
                let values = abi::load_slots(&mut builder.cursor(), slots, results);
                abi::return_results(processor, &mut builder.cursor(), results, &values);
            }
            &Thunk::Missing { selector, .. } => {
                let stub = Symbol::stub(Stub::ResolveMethod)
                    .import(builder.func, abi::stub_signature(Stub::ResolveMethod));
                let selector = builder.ins().iconst(ADDRESS, i64::from(selector));
                let call = builder.ins().call(stub, &[selector, args[0]]);
                frame.add_site(builder.func, call, SiteKind::Call, Position::default(), []);
                let code = builder.inst_results(call)[0];
                let signature = builder.import_signature(builder.func.signature.clone());
                builder.ins().return_call_indirect(signature, code, &args);
            }
        }
        builder.finalize(batch.backend.isa.frontend_config());
        Some(frame)
    }
}
