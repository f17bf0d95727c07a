//! The adapters between the host's buffers of slots and compiled code's registers.

use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use ilx_lower::ssa::{Ty, Tys};
use ilx_lower::world::Position;

use super::Environment;
use super::abi::{self, ADDRESS, CHECKED, Symbol};
use super::link::FrameMap;
use crate::runtime::object::slot_offset;
use crate::runtime::services;
use crate::runtime::sites::SiteKind;
use crate::runtime::x86_64::Stub;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Thunk {
    /// `(code, slots)`: calls any function of this signature for the host.
    Entry { params: Tys, results: Tys },
    /// `(closure, params…)`: calls the host function whose index the closure holds.
    HostMethod { params: Tys, results: Tys },
}

impl Thunk {
    pub(super) fn build(&self, env: &Environment, func: &mut ir::Function) -> Option<FrameMap> {
        let (Thunk::Entry { params, results } | Thunk::HostMethod { params, results }) = self;
        if !abi::results_fit(results) {
            return None;
        }
        func.signature = match self {
            Thunk::Entry { .. } => abi::raw_signature(CallConv::Tail, [ADDRESS; 2], []),
            Thunk::HostMethod { .. } => {
                abi::signature([Ty::Ref].iter().chain(params).copied(), results)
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
                let signature = builder.import_signature(abi::signature(params.clone(), results));
                let (code, slots) = (args[0], args[1]);
                let args = abi::load_slots(&mut builder.cursor(), slots, params);
                let call = builder.ins().call_indirect(signature, code, &args);
                frame.add_site(builder.func, call, SiteKind::Entry, Position::default(), []);
                let returned = builder.inst_results(call).to_vec();
                let values = abi::receive_results(&mut builder.cursor(), results, &returned);
                abi::store_slots(&mut builder.cursor(), slots, &values);
                builder.ins().return_(&[]);
            }
            Thunk::HostMethod { .. } => {
                let area = abi::frame_area(builder.func, params.len().max(results.len()));
                let slots = builder.ins().stack_addr(ADDRESS, area, 0);
                abi::store_slots(&mut builder.cursor(), slots, &args[1..]);
                let index = builder.ins().load(ADDRESS, CHECKED, args[0], slot_offset(0) as i32);
                let service =
                    builder.ins().iconst(ADDRESS, services::call_host as *const () as i64);
                let stub = Symbol::stub(Stub::Service);
                let stub = stub.import(builder.func, abi::stub_signature(Stub::Service));
                let call = builder.ins().call(stub, &[index, slots, service]);
                frame.add_site(builder.func, call, SiteKind::Call, Position::default(), []);
                let values = abi::load_slots(&mut builder.cursor(), slots, results);
                abi::return_results(&mut builder.cursor(), results, &values);
            }
        }
        builder.finalize(env.backend.isa.frontend_config());
        Some(frame)
    }
}
