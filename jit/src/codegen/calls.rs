//! Calls: of compiled functions, of the host, of the runtime's services, and inside a `try`.

use std::mem::offset_of;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder};
use cranelift_codegen::isa::CallConv;

use ilx_lower::ssa::{Block, Call, Callee, Then, Tys, Value};
use ilx_lower::world::{Lazy, MethodIndex, Selector};
use ilx_runtime::abi::{Context, Descriptor, Handler, Routine, Stub, WORD};
use ilx_runtime::image::SiteKind;

use super::abi::{self, ADDRESS, CHECKED, Operands, Symbol};
use super::translate::Translator;
use crate::layout::StaticKey;

#[derive(Clone, Copy)]
enum Code {
    Direct(ir::FuncRef),
    Indirect(ir::SigRef, ir::Value),
}

const HANDLER: i32 = offset_of!(Context, handler) as i32;

impl Translator<'_> {
    pub fn call(&mut self, block: Block, call: &Call) {
        let (ssa, live) = (self.ssa, &self.liveness.across_exit[block]);
        let results: Tys = match call.then {
            Then::Return => ssa.results.clone(),
            Then::Next(next) | Then::Catch { next, .. } => {
                ssa.blocks[next].params.iter().map(|&param| ssa.ty(param)).collect()
            }
        };
        let is_import = matches!(call.callee, Callee::Import(_));
        if is_import {
            self.check_interrupt();
        }
        let (code, args) = self.callee(call, &results);
        self.save_across_call(live);
        let returned = match (call.then, code) {
            (Then::Return, Code::Direct(func)) if !is_import => {
                let dfg = &self.cursor.func.dfg;
                self.frame
                    .hold_arguments(self.processor, &dfg.signatures[dfg.ext_funcs[func].signature]);
                self.cursor.ins().return_call(func, &args);
                return;
            }
            (Then::Return, Code::Indirect(signature, address)) => {
                self.frame
                    .hold_arguments(self.processor, &self.cursor.func.dfg.signatures[signature]);
                self.cursor.ins().return_call_indirect(signature, address, &args);
                return;
            }
            (Then::Catch { handler, .. }, _) => self.try_call(call, code, &args, live, handler),
            _ => {
                let inst = match code {
                    Code::Direct(func) => self.cursor.ins().call(func, &args),
                    Code::Indirect(sig, address) => {
                        self.cursor.ins().call_indirect(sig, address, &args)
                    }
                };
                self.add_site(inst, SiteKind::Call, live);
                self.cursor.func.dfg.inst_results(inst).into()
            }
        };
        let values = if is_import {
            let slots = self.operand_area(results.len());
            abi::load_slots(&mut self.cursor, slots, &results)
        } else {
            abi::receive_results(self.processor, &mut self.cursor, &results, &returned)
        };
        match call.then {
            Then::Return => {
                abi::return_results(self.processor, &mut self.cursor, &results, &values)
            }
            Then::Next(next) | Then::Catch { next, .. } => self.continue_at(next, &values),
        }
    }

    fn continue_at(&mut self, block: Block, values: &[ir::Value]) {
        for (&param, &value) in self.ssa.blocks[block].params.iter().zip(values) {
            self.define(param, value);
        }
        self.leave(self.current_block(), block, &[]);
    }

    /// What to call, and with which arguments.
    fn callee(&mut self, call: &Call, results: &Tys) -> (Code, Operands) {
        let passed = match call.callee {
            Callee::Guarded(_) => Callee::split_guarded(&call.args).0,
            _ => &call.args,
        };
        let (ssa, processor, mut args) = (self.ssa, self.processor, self.values(passed));
        let signature = |args: &[Value]| {
            abi::signature(processor, args.iter().map(|&arg| ssa.ty(arg)), results)
        };
        let code = match call.callee {
            Callee::Direct(func) | Callee::Guarded(func) => {
                let (symbol, clif) = (Symbol::Function(func), &mut *self.cursor.func);
                let import = || symbol.import(clif, signature(passed));
                Code::Direct(*self.symbols.entry(symbol).or_insert_with(import))
            }
            Callee::Virtual(selector) => {
                let address = self.method(args[0], selector, false);
                Code::Indirect(self.cursor.func.import_signature(signature(&call.args)), address)
            }
            Callee::Code => {
                let signature = self.cursor.func.import_signature(signature(&call.args[1..]));
                Code::Indirect(signature, args.remove(0))
            }
            Callee::Control(control, tag) => {
                Code::Direct(self.control(control, tag, &mut args, results))
            }
            Callee::Import(id) => {
                let index = self.batch.backend.imports[&id];
                let slots = self.operand_area(args.len());
                abi::store_slots(&mut self.cursor, slots, &args);
                args = [self.word(index), slots].into_iter().collect();
                Code::Direct(self.stub(Stub::CallHost))
            }
        };
        (code, args)
    }

    /// `is_kept` says that the code may be called after this function has returned.
    pub fn method(&mut self, receiver: ir::Value, selector: Selector, is_kept: bool) -> ir::Value {
        let descriptor = self.descriptor(receiver);
        let index = self.batch.layouts.method_index(self.batch.world, selector);
        let (table, offset) = match index {
            MethodIndex::Fixed(index) => {
                (descriptor, size_of::<Descriptor>() + index as usize * WORD)
            }
            MethodIndex::Generic(index) => {
                let table = self.load(ADDRESS, descriptor, offset_of!(Descriptor, generic_methods));
                (table, index as usize * WORD)
            }
        };
        let Some(number) = self.batch.layouts.selector_number(selector) else {
            return self.load(ADDRESS, table, offset);
        };

        // In a live program the entry may be empty, and a table of generic methods absent or short.
        let missing = self.new_block(true);
        let go_on_if = |this: &mut Self, condition| {
            let next = this.new_block(false);
            this.cursor.ins().brif(condition, next, &[], missing, &[]);
            this.cursor.goto_bottom(next);
        };
        if let MethodIndex::Generic(index) = index {
            go_on_if(self, table);
            let length = self.cursor.ins().load(ADDRESS, CHECKED, table, -(WORD as i32));
            let fits =
                self.cursor.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, length, i64::from(index));
            go_on_if(self, fits);
        }
        let code = self.load(ADDRESS, table, offset);
        let found = self.new_block(false);
        self.cursor.ins().brif(code, found, &[code.into()], missing, &[]);

        self.cursor.goto_bottom(missing);
        let code = if is_kept {
            // A thunk would be freed with this unit. The service does not collect.
            let stub = self.stub(Stub::ResolveMethod);
            let args = [self.word(number as usize), receiver];
            let call = self.cursor.ins().call(stub, &args);
            self.add_site(call, SiteKind::Call, &[]);
            self.result(call)
        } else {
            let data = &self.batch.world.selectors[selector];
            let signature =
                abi::signature(self.processor, data.params.iter().copied(), &data.results);
            let thunk = Symbol::Missing(number).import(self.cursor.func, signature);
            self.cursor.ins().func_addr(ADDRESS, thunk)
        };
        self.cursor.ins().jump(found, &[code.into()]);
        self.cursor.goto_bottom(found);
        self.cursor.func.dfg.append_block_param(found, ADDRESS)
    }

    /// Links a [`Handler`] for as long as the call lasts. A throw unlinks it and jumps to its code.
    fn try_call(
        &mut self,
        call: &Call,
        code: Code,
        args: &[ir::Value],
        live: &[Value],
        handler: Block,
    ) -> Operands {
        // The handler's address is named by the call's block, and nothing may name the entry block.
        if self.cursor.current_block() == self.cursor.func.layout.entry_block() {
            let block = self.new_block(false);
            self.cursor.ins().jump(block, &[]);
            self.cursor.goto_bottom(block);
        }
        let func = &mut *self.cursor.func;
        let words = size_of::<Handler>() / WORD;
        let area = *self.handler_area.get_or_insert_with(|| abi::frame_area(func, words));
        let context = abi::context(&mut self.cursor);
        let is_guarded = matches!(call.callee, Callee::Guarded(_));
        let mut frame_pointer = self.cursor.ins().get_frame_pointer(ADDRESS);
        let wants_origin = self.ssa.blocks[handler].params.len() == 2;
        let flags = Handler::GUARD * usize::from(is_guarded)
            + Handler::WANTS_ORIGIN * usize::from(wants_origin);
        if flags != 0 {
            frame_pointer = self.cursor.ins().iadd_imm_s(frame_pointer, flags as i64);
        }
        for (offset, value) in [
            (
                offset_of!(Handler, outer),
                self.cursor.ins().load(ADDRESS, CHECKED, context, HANDLER),
            ),
            (offset_of!(Handler, code), self.handler_address()),
            (offset_of!(Handler, frame_pointer), frame_pointer),
            (offset_of!(Handler, stack_pointer), self.cursor.ins().get_stack_pointer(ADDRESS)),
        ] {
            self.cursor.ins().stack_store(ADDRESS, value, area, offset as i32);
        }
        let record = self.cursor.ins().stack_addr(ADDRESS, area, 0);
        self.cursor.ins().store(CHECKED, record, context, HANDLER);

        let (returned, caught) = (self.new_block(false), self.new_block(self.is_cold[handler]));
        let dfg = &mut self.cursor.func.dfg;
        let signature = match code {
            Code::Direct(func) => dfg.ext_funcs[func].signature,
            Code::Indirect(signature, _) => signature,
        };
        let tys: Vec<_> = dfg.signatures[signature].returns.iter().map(|r| r.value_type).collect();
        let results: Operands =
            tys.iter().map(|&ty| dfg.append_block_param(returned, ty)).collect();
        let [exception, origin] = [(); 2].map(|()| dfg.append_block_param(caught, ADDRESS));
        let passed: Vec<_> = (0..results.len() as u32).map(BlockArg::TryCallRet).collect();
        let on_throw = ir::ExceptionTableItem::Default(
            dfg.block_call(caught, &[0, 1].map(BlockArg::TryCallExn)),
        );
        let table =
            ir::ExceptionTableData::new(signature, dfg.block_call(returned, &passed), [on_throw]);
        let table = dfg.exception_tables.push(table);
        let inst = match code {
            Code::Direct(func) => self.cursor.ins().try_call(func, args, table),
            Code::Indirect(_, address) => self.cursor.ins().try_call_indirect(address, args, table),
        };
        self.add_site(inst, SiteKind::Call, live);

        self.cursor.goto_bottom(caught);
        let exception =
            if is_guarded { self.guarded_exception(call, exception) } else { exception };
        self.continue_at(handler, &[exception, origin]);

        self.cursor.goto_bottom(returned);
        let outer =
            self.cursor.ins().stack_load(ADDRESS, ADDRESS, area, offset_of!(Handler, outer) as i32);
        let context = abi::context(&mut self.cursor);
        self.cursor.ins().store(CHECKED, outer, context, HANDLER);
        results
    }

    /// Where a throw goes from the `try_call` that is to end this block, and be the next site.
    fn handler_address(&mut self) -> ir::Value {
        if self.processor.reaches_any_handler {
            let block = self.current_block();
            self.cursor.ins().get_exception_handler_address(ADDRESS, block, 0)
        } else {
            Symbol::Handler(self.frame.next_site()).address(&mut self.cursor, 0)
        }
    }

    /// What the guarded `call` throws when its handler is given `word`.
    fn guarded_exception(&mut self, call: &Call, word: ir::Value) -> ir::Value {
        let (_, objects) = Callee::split_guarded(&call.args);
        let mut exception = word;
        for (&object, code) in objects.iter().zip([Handler::STACK_OVERFLOW, Handler::OUT_OF_MEMORY])
        {
            // The path on which the call returns does not see this load.
            let held = self.held[object];
            let value = self.value(object);
            self.held[object] = held;
            let is_chosen = self.cursor.ins().icmp_imm_u(IntCC::Equal, word, code as i64);
            exception = self.cursor.ins().select(is_chosen, value, exception);
        }
        exception
    }

    /// The address of at least this many words of the frame, which a service may read and write.
    pub fn operand_area(&mut self, words: usize) -> ir::Value {
        let func = &mut *self.cursor.func;
        let area = *self.operand_area.get_or_insert_with(|| abi::frame_area(func, 0));
        let size = &mut func.sized_stack_slots[area].size;
        *size = (*size).max((words * WORD) as u32);
        self.cursor.ins().stack_addr(ADDRESS, area, 0)
    }

    /// Calls a service for the safepoint `inst`.
    pub fn service(&mut self, inst: Value, stub: Stub, a: usize, b: ir::Value) -> ir::Value {
        let live = &self.liveness.safepoints[inst].as_ref().expect("a service may collect").live;
        let stub = self.stub(stub);
        let args = [self.word(a), b];
        self.save_across_call(live);
        let call = self.cursor.ins().call(stub, &args);
        self.add_site(call, SiteKind::Call, live);
        self.result(call)
    }

    /// Calls a C function that neither collects nor fails.
    pub fn call_c(&mut self, routine: Routine, args: &[ir::Value], result: ir::Type) -> ir::Value {
        let call = self.call_routine(routine, args, Some(result));
        self.result(call)
    }

    /// As [`Translator::call_c`], for one that may have no result.
    pub fn call_routine(
        &mut self,
        routine: Routine,
        args: &[ir::Value],
        result: Option<ir::Type>,
    ) -> ir::Inst {
        let params = args.iter().map(|&arg| self.cursor.func.dfg.value_type(arg));
        let signature = abi::raw_signature(CallConv::SystemV, params, result);
        let symbol = Symbol::Routine(routine);
        let import = || symbol.import(self.cursor.func, signature);
        let callee = *self.symbols.entry(symbol).or_insert_with(import);
        self.cursor.ins().call(callee, args)
    }

    /// The origin of an exception that is thrown here, which is the return address of a site.
    pub fn origin(&mut self) -> ir::Value {
        let (stub, word) = (self.stub(Stub::Origin), self.operand_area(1));
        let call = self.cursor.ins().call(stub, &[word]);
        self.add_site(call, SiteKind::Call, &[]);
        self.load(ADDRESS, word, 0)
    }

    pub fn resolve(&mut self, inst: Value, lazy: Lazy) -> ir::Value {
        let live = &self.liveness.safepoints[inst].as_ref().expect("compiling may trap").live;
        let offset = self.batch.layouts.static_offset(StaticKey::Lazy(lazy));
        let context = abi::context(&mut self.cursor);
        let code = self.load(ADDRESS, context, offset);
        let is_missing = self.cursor.ins().icmp_imm_s(IntCC::Equal, code, 0);
        self.group = Default::default();
        self.with_slow_path(is_missing, code, live, |this| {
            let cell = this.cursor.ins().iadd_imm_s(context, offset as i64);
            this.service(inst, Stub::Resolve, this.batch.layouts.lazy_number(lazy), cell)
        })
    }
}
