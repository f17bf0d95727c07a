//! Hands each instruction's operands to the [`Builder`](crate::build::Builder).

use ilx::{BinaryOp, CompareOp, Instr, Stack, Type, TypeKind};

use super::{Home, Walk};
use crate::catalog::Instance;
use crate::ssa::*;

impl Walk<'_> {
    /// Pops `count` operands of one slot each for an instruction with a result of type `ty`, or
    /// else of the first operand's.
    fn scalar_op(&mut self, op: Op, count: usize, ty: Option<Ty>) -> Values {
        let args = self.pop_many(count);
        let ty = ty.unwrap_or_else(|| self.b.func.ty(args[0]));
        if matches!(op, Op::Binary(BinaryOp::Div | BinaryOp::Rem))
            && matches!(ty, Ty::Scalar(scalar) if scalar.is_integer())
        {
            let is_zero = self.b.is(args[1], Const::zero(ty));
            self.b.trap_if(is_zero, true, Trap::DivideByZero);
        }
        one(self.b.op(op, &args, ty))
    }

    pub(super) fn instruction(&mut self, instr: &Instr, stack: Stack) {
        if self.b.catalog.has_weak_references {
            self.keep_inspected(instr, stack);
        }
        let result = self.value_of(instr, stack).or_else(|| {
            self.statement(instr, stack);
            None
        });
        self.stack.extend(result);
    }

    /// Keeps what `instr` looks into alive until here, if a weak reference could notice its death.
    /// The optimiser may well know the answer without looking.
    fn keep_inspected(&mut self, instr: &Instr, stack: Stack) {
        use Instr::*;
        let depths = match instr {
            LoadField(_) | IsData(_) | LoadData(..) | DataCase(..) | Length | IdentityHash(_) => {
                0..1
            }
            Unbox(_) | CastClass(_) | IsInstance(_) | IsNull => 0..1,
            LoadElement => 1..2,
            Compare(_) | SameStr | CompareStr => 0..2,
            _ => return,
        };
        for depth in depths {
            let ty = self.ty(stack.peek(depth));
            if self.b.can_have_identity(ty) {
                self.b.keep_alive(&self.stack[self.stack.len() - 1 - depth]);
            }
        }
    }

    /// Translates an instruction that pushes a value; does nothing for the others.
    fn value_of(&mut self, instr: &Instr, stack: Stack) -> Option<Values> {
        Some(match *instr {
            Instr::Const(literal) => one(self.b.func.literal(literal)),
            Instr::Str(ref bytes) => {
                let string = self.b.catalog.string(bytes);
                self.b.constants(&[string])
            }
            Instr::Unit => Values::new(),
            Instr::Zero(ty) => {
                let ty = self.ty(ty);
                self.b.zero(ty)
            }
            Instr::LoadSelf => one(self.b.func.params()[0]),
            Instr::Load(place) => self.load(place),
            Instr::Address(place) => match self.homes[&place] {
                Home::Cell(shape, cell) => self.b.address_of_field(shape, cell, 0),
                Home::Variables(..) => unreachable!("an addressed variable lives in a cell"),
            },
            Instr::LoadIndirect => {
                let (ty, address) = (self.ty(stack.peek(0)), self.pop());
                let TypeKind::Address(ty) = self.b.catalog.types[ty] else { unreachable!() };
                let slots = self.b.catalog.slots(ty).into_iter().zip(0..);
                slots.map(|(ty, slot)| self.b.op(Op::LoadAt(slot), &address, ty)).collect()
            }
            Instr::Opaque => {
                let slots = self.pop().into_iter();
                slots.map(|slot| self.b.op(Op::Opaque, &[slot], self.b.func.ty(slot))).collect()
            }
            Instr::Dup => self.stack[self.stack.len() - 1].clone(),

            Instr::Unary(op) => self.scalar_op(Op::Unary(op), 1, None),
            Instr::Binary(op) => self.scalar_op(Op::Binary(op), 2, None),
            Instr::Math(op) => self.scalar_op(Op::Math(op), op.arity(), None),
            Instr::Convert(to) => self.scalar_op(Op::Convert, 1, Some(Ty::Scalar(to))),
            Instr::Bitcast(to) => self.scalar_op(Op::Bitcast, 1, Some(Ty::Scalar(to))),
            Instr::WorkItem(item, axis) => {
                self.scalar_op(Op::WorkItem(item, axis), 0, Some(Ty::I64))
            }
            Instr::Compare(op) => {
                let (ty, b, a) = (self.ty(stack.peek(0)), self.pop(), self.pop());
                one(self.b.compare(op, ty, &a, &b))
            }

            Instr::Call(ref callee) => {
                let call = self.callee(callee);
                self.call(call)
            }
            Instr::Suspend(payload, reply, unhandled) => {
                let (tag, payload) = ([self.ty(payload), self.ty(reply)], self.pop());
                let call = self.b.suspend(tag, &payload);
                let results = self.call(call);
                self.branch_if(results[1], false, unhandled);
                self.b.value_of_word(tag[1], results[0])
            }
            Instr::FunctionPointer(ref function) => {
                let instance = self.instance_of(function);
                one(self.b.function_pointer(instance))
            }

            Instr::NewObject(ty) => {
                let ty = self.ty(ty);
                let (id, _) = self.b.catalog.types.as_named(ty).expect("it is a declared type");
                let slots = self.pop_many(self.b.catalog.module.field_count(id));
                self.b.new_object(ty, slots)
            }
            Instr::LoadField(field) => {
                let (ty, object) = (self.ty(field.owner), self.pop());
                self.b.field(ty, &object, field.index)
            }
            Instr::FieldAddress(field) => {
                let (ty, object) = (self.ty(field.owner), self.pop()[0]);
                let shape = self.b.checked_shape(ty, object);
                self.b.address_of_field(shape, object, field.index)
            }
            Instr::NewData(case) => {
                let ty = self.ty(case.union);
                let count = self.b.catalog.repr(ty).case_fields(case.index).len();
                let slots = self.pop_many(count);
                self.b.new_case(ty, case.index, &slots)
            }
            Instr::IsData(case) => {
                let (ty, union) = (self.ty(case.union), self.pop());
                one(self.b.is_case(ty, &union, case.index))
            }
            Instr::LoadData(case, field) => {
                let (ty, union) = (self.ty(case.union), self.pop());
                self.b.check_case(ty, &union, case.index);
                self.b.case_field(ty, &union, case.index, field)
            }

            Instr::NewArray(element) => {
                let (element, args) = (self.ty(element), self.pop_many(2));
                one(self.b.new_array(element, &args))
            }
            Instr::Length => {
                let ty = self.ty(stack.peek(0));
                let sequence = self.pop()[0];
                one(self.b.length(ty, sequence))
            }
            Instr::LoadElement => {
                let (ty, args) = (self.ty(stack.peek(1)), self.pop_many(2));
                self.b.load_element(ty, args[0], args[1])
            }
            Instr::ElementAddress => {
                let (ty, args) = (self.ty(stack.peek(1)), self.pop_many(2));
                self.b.address_of_element(ty, args[0], args[1])
            }
            Instr::NewStr | Instr::NewBytes | Instr::Slice => {
                let (from, range) = (self.ty(stack.peek(2)), self.pop_many(3));
                let ty = match instr {
                    Instr::NewStr => Type::STR,
                    Instr::NewBytes => self.b.catalog.types.array(Type::U8),
                    _ => from,
                };
                one(self.b.slice(ty, from, &range))
            }
            Instr::Concat => {
                let (ty, sequences) = (self.ty(stack.peek(0)), self.pop_many(2));
                one(self.b.concat(ty, &sequences))
            }
            Instr::CompareStr => self.scalar_op(Op::StrCompare, 2, Some(Ty::I64)),
            Instr::SameStr => self.scalar_op(Op::Compare(CompareOp::Eq), 2, Some(Ty::BOOL)),

            Instr::NewWeak(ty) => {
                let (ty, slots) = (self.ty(ty), self.pop_many(2));
                one(self.b.new_weak(ty, &slots))
            }
            Instr::IdentityHash(ty) => {
                let (ty, value) = (self.ty(ty), self.pop());
                one(self.b.identity_hash(ty, &value))
            }

            Instr::Box(ty) => {
                let (ty, value) = (self.ty(ty), self.pop());
                one(self.b.boxed(ty, &value))
            }
            Instr::Unbox(ty) | Instr::CastClass(ty) => {
                let (ty, object) = (self.ty(ty), self.pop()[0]);
                self.b.unboxed(ty, object)
            }
            Instr::IsInstance(ty) => {
                let (ty, object) = (self.ty(ty), self.pop()[0]);
                one(self.b.is_instance(ty, object))
            }
            Instr::IsNull => {
                let object = self.pop()[0];
                one(self.b.is(object, Const::Null))
            }

            Instr::NewBuffer(space, element, length) => {
                let element = self.ty(element);
                one(self.b.new_buffer(space, element, length))
            }
            Instr::ConstBuffer(scalar, ref items) => {
                let table = self.b.catalog.world.tables.push((scalar, items.clone()));
                one(self.b.op(Op::ConstBuffer(table), &[], Ty::Ref))
            }
            Instr::Atomic(op) => {
                let count = if op == ilx::AtomicOp::CompareExchange { 4 } else { 3 };
                let (ty, args) = (self.ty(stack.peek(count - 1)), self.pop_many(count));
                one(self.b.atomic(op, ty, args))
            }
            _ => return None,
        })
    }

    /// Translates an instruction that pushes nothing.
    fn statement(&mut self, instr: &Instr, stack: Stack) {
        match *instr {
            Instr::Pop => drop(self.pop()),
            Instr::Store(place) => {
                let value = self.pop();
                self.store(place, &value);
            }
            Instr::StoreIndirect => {
                let (value, address) = (self.pop(), self.pop());
                for (value, slot) in value.into_iter().zip(0..) {
                    self.b.op(Op::StoreAt(slot), &[address[0], address[1], value], Ty::Void);
                }
            }
            Instr::StoreField(field) => {
                let (ty, value, object) = (self.ty(field.owner), self.pop(), self.pop()[0]);
                let shape = self.b.checked_shape(ty, object);
                self.b.store_field(shape, object, field.index, &value);
            }
            Instr::StoreData(case, field) => {
                let ty = self.ty(case.union);
                let value = self.pop();
                let union = self.pop();
                self.b.check_case(ty, &union, case.index);
                self.b.store_case_field(ty, union[0], case.index, field, &value);
            }
            Instr::StoreElement | Instr::StorePart(_) => {
                let path = if let Instr::StorePart(path) = instr { &path[..] } else { &[] };
                let (ty, args) = (self.ty(stack.peek(2)), self.pop_many(3));
                self.b.store_element(ty, args[0], args[1], path, &args[2..]);
            }
            Instr::CopyElements => {
                let [ty, from] = [4, 2].map(|depth| self.ty(stack.peek(depth)));
                let args = self.pop_many(5);
                self.b.copy_elements(ty, from, &args);
            }
            Instr::FillElements => {
                let (ty, args) = (self.ty(stack.peek(3)), self.pop_many(4));
                self.b.fill_elements(ty, &args);
            }
            Instr::KeepAlive => {
                let value = self.pop();
                self.b.keep_alive(&value);
            }
            Instr::Collect => drop(self.b.op(Op::Collect, &[], Ty::Void)),
            Instr::Barrier => drop(self.b.op(Op::Barrier, &[], Ty::Void)),
            Instr::Independent => drop(self.b.op(Op::Independent, &[], Ty::Void)),
            _ => self.control(instr, stack),
        }
    }

    fn instance_of(&mut self, function: &ilx::FuncRef) -> Instance {
        let type_args = function.type_args.iter().map(|&ty| self.ty(ty)).collect();
        Instance { id: function.id, type_args }
    }

    /// Makes a call that is not in tail position, and gives its results.
    fn call(&mut self, (callee, args, results): (Callee, Values, Tys)) -> Values {
        let next = self.b.func.add_block();
        let then = match self.handlers.last() {
            Some(&label) => Then::Catch { next, handler: self.landing(label) },
            None => Then::Next(next),
        };
        self.b.exit(Exit::Call(Call::new(callee, args, then)));
        self.b.block = next;
        self.b.func.add_params(next, &results)
    }

    /// Pops and checks the operands of a call. Gives its callee, arguments and results.
    pub(super) fn callee(&mut self, callee: &ilx::Callee) -> (Callee, Values, Tys) {
        let module = self.b.catalog.module.clone();
        let (callee, args) = match callee {
            ilx::Callee::Function(function) => {
                let (instance, count) =
                    (self.instance_of(function), module[function.id].params.len());
                let args = self.pop_many(count);
                (self.b.function_callee(instance, &args), args)
            }
            ilx::Callee::Guarded(function) => {
                let instance = self.instance_of(function);
                let args = self.pop_many(module[function.id].params.len() + 2);
                (self.b.guarded_callee(instance, &args), args)
            }
            ilx::Callee::Method(class, method) | ilx::Callee::Virtual(class, method) => {
                let (class, method) = (self.ty(*class), self.instance_of(method));
                let args = self.pop_many(1 + module[method.id].params.len());
                let is_virtual = matches!(callee, ilx::Callee::Virtual(..));
                self.b.check_not_null(args[0]);
                (self.b.method_callee(class, method, is_virtual), args)
            }
            &ilx::Callee::Handle(body, handler) => {
                let (classes, objects) = ([self.ty(body), self.ty(handler)], self.pop_many(2));
                return self.b.handle(classes, &objects);
            }
            &ilx::Callee::Resume(with, handler, spent) => {
                let (class, operands) = (self.ty(handler), self.pop_many(3));
                self.b.check_not_null(operands[operands.len() - 1]);
                if with == ilx::Resumption::Exception {
                    self.b.check_not_null(operands[1]);
                }
                let is_spent = self.b.op(Op::IsSpent, &operands[..1], Ty::BOOL);
                self.branch_if(is_spent, true, spent);
                return self.b.resume(with, class, &operands);
            }
            ilx::Callee::Pointer(ty) => {
                let (ty, pointer) = (self.ty(*ty), self.pop()[0]);
                let mut args = self.pop_many(self.b.catalog.types[ty].children().count() - 1);
                args.insert(0, pointer);
                (self.b.pointer_callee(ty, pointer), args)
            }
            _ => unreachable!("an erased module has no {callee:?}"),
        };
        (callee, args, self.b.results(callee))
    }
}

fn one(value: Value) -> Values {
    [value][..].into()
}
