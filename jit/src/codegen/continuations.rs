//! The calls and operations of continuations, which the runtime's stubs carry out.

use std::mem::offset_of;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use ilx::Resumption;
use ilx_lower::ssa::{Control, Ty, Value};
use ilx_lower::world::Shape;
use ilx_runtime::abi::{Chunk, Stub};

use super::abi::{self, Operands, Symbol};
use super::translate::Translator;

impl Translator<'_> {
    /// The stub for `control`. Adds to `args` what that takes besides the call's own operands.
    pub fn control(
        &mut self,
        control: Control,
        tag: Shape,
        args: &mut Operands,
        results: &[Ty],
    ) -> ir::FuncRef {
        let stub = match control {
            Control::Handle => Stub::Handle,
            Control::Suspend => Stub::Suspend,
            Control::Find => Stub::Find,
            Control::Forward => Stub::Forward,
            Control::Resume(Resumption::Value) => Stub::Resume,
            Control::Resume(Resumption::Exception) => Stub::ResumeThrow,
            Control::Reply(Resumption::Value) => Stub::Reply,
            Control::Reply(Resumption::Exception) => Stub::ReplyThrow,
        };
        let keeps_handler = matches!(control, Control::Reply(_)) && args.len() == 1;
        args.push(self.word(if keeps_handler { 0 } else { self.batch.layouts.header(tag).0 }));
        let params = args.iter().map(|&arg| self.cursor.func.dfg.value_type(arg));
        let signature = ir::Signature {
            returns: abi::signature(self.processor, [], results).returns,
            ..abi::raw_signature(CallConv::Tail, params, [])
        };
        Symbol::stub(stub).import(self.cursor.func, signature)
    }

    /// `capture` or `abandon`, after which this frame is somewhere else on the stack.
    pub fn leave_frames(&mut self, inst: Value, stub: Stub) -> ir::Value {
        let unused = self.word(0);
        self.service(inst, stub, 0, unused)
    }

    pub fn is_spent(&mut self, continuation: Value) -> ir::Value {
        let continuation = self.value(continuation);
        let [made, next] = [(); 2].map(|()| self.new_block(false));
        let none = self.integer(types::I32, 0);
        self.cursor.ins().brif(continuation, made, &[], next, &[BlockArg::Value(none)]);
        self.cursor.goto_bottom(made);
        let needed = self.load(types::I32, continuation, offset_of!(Chunk, stack_bytes));
        self.cursor.ins().jump(next, &[BlockArg::Value(needed)]);
        self.cursor.goto_bottom(next);
        let needed = self.cursor.func.dfg.append_block_param(next, types::I32);
        self.cursor.ins().icmp_imm_s(IntCC::Equal, needed, 0)
    }
}
