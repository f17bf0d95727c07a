//! What each instruction does.

use std::rc::Rc;

use smallvec::smallvec;

use super::control::{Flow, Machine};
use super::heap::{Kind, Node, Val};
use super::scalar;
use crate::host::TrapKind;
use crate::{
    AtomicOp, CaseRef, CompareOp, DeclKind, FieldRef, Instr, Literal, Place, Scalar, Type, WorkItem,
};

impl Machine<'_> {
    #[inline]
    pub fn step(&mut self, instr: &Instr) -> Flow {
        match *instr {
            Instr::Label(_) | Instr::Try(_) | Instr::EndTry | Instr::Loc(_) => {}
            Instr::Barrier | Instr::Independent => {}

            Instr::Const(literal) => self.push(literal),
            Instr::Str(ref bytes) => self.push(self.state.heap.literal(bytes)),
            Instr::Unit => self.push(Val::Unit),
            Instr::Zero(ty) => {
                let ty = self.resolve(ty);
                let zero = self.state.types.zero(ty, &self.state.heap);
                self.push(zero);
            }
            Instr::LoadSelf => self.push(self.stack[self.frame.base].clone()),
            Instr::Load(Place::Static(id)) => self.push(self.state.statics[id.index()].clone()),
            Instr::Store(Place::Static(id)) => self.state.statics[id.index()] = self.pop(),
            Instr::Load(place) => self.load(self.address(place)),
            Instr::Store(place) => {
                let value = self.pop();
                self.store(self.address(place), value);
            }
            Instr::Address(place) => self.push(self.address(place)),
            Instr::LoadIndirect => {
                let address = self.pop();
                self.load(address);
            }
            Instr::StoreIndirect => {
                let (value, address) = (self.pop(), self.pop());
                self.store(address, value);
            }
            Instr::Dup => self.push(self.stack[self.stack.len() - 1].clone()),
            Instr::Opaque => {}
            Instr::Pop | Instr::KeepAlive => drop(self.pop()),

            Instr::Unary(op) => self.map_scalar(|a| scalar::unary(op, a)),
            Instr::Binary(op) => {
                let (b, a) = (self.pop().literal(), self.pop().literal());
                self.push(scalar::binary(op, a, b).ok_or(TrapKind::DivideByZero)?);
            }
            Instr::Checked(op, label) => {
                let (b, a) = (self.pop().literal(), self.pop().literal());
                match scalar::checked(op, a, b) {
                    Some(result) => self.push(result),
                    None => self.jump(label),
                }
            }
            Instr::Compare(op) => {
                let (b, a) = (self.pop(), self.pop());
                self.push(match a {
                    Val::Scalar(..) => scalar::compare(op, a.literal(), b.literal()),
                    _ => a.equals(&b) == (op == CompareOp::Eq),
                });
            }
            Instr::Convert(to) => self.map_scalar(|a| scalar::convert(a, to)),
            Instr::Bitcast(to) => self.map_scalar(|a| Literal::from_bits(to, a.bits())),
            Instr::Math(op) => {
                let b = (op.arity() == 2).then(|| self.pop().literal());
                self.map_scalar(|a| scalar::math(op, a, b.unwrap_or(a)));
            }

            Instr::Branch(label) => self.jump(label),
            Instr::BranchIf(when, label) => {
                if (self.pop_integer() != 0) == when {
                    self.jump(label);
                }
            }
            Instr::Switch(ref labels) => {
                if let Some(&label) = labels.get(self.pop_index()) {
                    self.jump(label);
                }
            }
            Instr::Return => return self.leave(),
            Instr::Throw => return self.throw(None),
            Instr::Rethrow(handler) => return self.rethrow(handler),
            Instr::Trap => return Err(TrapKind::Unreachable.into()),
            Instr::Call(ref callee) => return self.invoke(callee, false),
            Instr::TailCall(ref callee) => return self.invoke(callee, true),
            Instr::FunctionPointer(ref function) => {
                let type_args = self.state.type_args(self.frame.routine, function);
                let routine = self.state.function(function.id, &type_args);
                let type_args = self.state.types.list(&type_args);
                self.push(Val::Pointer(function.id, type_args, routine));
            }

            Instr::NewObject(ty) | Instr::NewClosure(ty) => self.new_object(ty)?,
            Instr::LoadField(field) => {
                let value = self.pop().node()?.get(field.index as usize);
                self.push(value);
            }
            Instr::StoreField(field) | Instr::StoreClosureField(field) => {
                let (value, object) = (self.pop(), self.pop());
                self.state.heap.store(object.node()?, field.index as usize, value);
            }
            Instr::FieldAddress(field) => {
                let object = Rc::clone(self.pop().node()?);
                self.push(Val::Part(object, field.index));
            }

            Instr::NewData(case) => self.new_data(case)?,
            Instr::IsData(case) => {
                let found = self.pop().case()?;
                self.push(found == case.index);
            }
            Instr::LoadData(case, field) => {
                let data = self.pop_case(case)?;
                self.push(data.node()?.get(field as usize));
            }
            Instr::StoreData(case, field) => {
                let value = self.pop();
                let data = self.pop_case(case)?;
                self.state.heap.store(data.node()?, field as usize, value);
            }
            Instr::DataCase(_, ref arms) => {
                let found = self.pop().case()?;
                if let Some(&(_, label)) = arms.iter().find(|(case, _)| *case == found) {
                    self.jump(label);
                }
            }

            Instr::NewArray(_) => {
                let value = self.pop();
                let length = self.pop_integer();
                let length = u64::try_from(length).map_err(|_| TrapKind::IndexOutOfRange)?;
                self.new_elements(value, length.try_into().unwrap_or(usize::MAX))?;
            }
            Instr::Length => {
                let length = match self.pop() {
                    Val::Str(text) => text.bytes.len(),
                    elements => elements.node()?.len(),
                };
                self.push(length as i64);
            }
            Instr::LoadElement => {
                let value = if let Val::Str(text) = self.stack[self.stack.len() - 2].clone() {
                    let (index, _) = (self.pop_index(), self.pop());
                    let byte = text.bytes.get(index).ok_or(TrapKind::IndexOutOfRange)?;
                    Val::Scalar(Scalar::U8, (*byte).into())
                } else {
                    let (elements, index) = self.pop_element()?;
                    elements.get(index)
                };
                self.push(value);
            }
            Instr::StoreElement => self.store_part(&[])?,
            Instr::ElementAddress => {
                let (elements, index) = self.pop_element()?;
                self.push(Val::Part(elements, index as u32));
            }
            Instr::NewStr => self.pop_range().and_then(|range| self.new_string(&[range]))?,
            Instr::NewBytes => self.pop_range().and_then(|range| self.new_array(&[range]))?,
            Instr::Slice => self.pop_range().and_then(|range| self.new_like(&[range]))?,
            Instr::Concat => self.concat()?,
            Instr::CopyElements => self.copy_elements()?,
            Instr::FillElements => self.fill_elements()?,
            Instr::CompareStr => self.compare_strings(),
            Instr::SameStr => {
                let is_same = self.pop().is_same_string(&self.pop());
                self.push(is_same);
            }

            Instr::Suspend(payload, reply, unhandled) => {
                let tag = [self.resolve(payload), self.resolve(reply)];
                self.suspend(tag, unhandled)?;
            }
            Instr::NewWeak(ty) => self.new_weak(ty)?,
            Instr::LoadKey(cleared) => self.load_weak(0, cleared),
            Instr::LoadValue(cleared) => self.load_weak(1, cleared),
            Instr::IdentityHash(ty) => self.identity_hash(ty),
            Instr::Collect => self.state.heap.collect(),

            Instr::Box(ty) => {
                self.state.heap.reserve(1)?;
                let value = self.pop();
                let ty = self.resolve(ty);
                self.push(self.state.types.boxed(value, ty, &self.state.heap));
            }
            Instr::Unbox(ty) | Instr::CastClass(ty) | Instr::CastClosure(ty) => {
                let object = self.pop();
                let ty = self.resolve(ty);
                let value = self.state.types.unboxed(object, ty)?;
                self.push(value);
            }
            Instr::IsInstance(ty) | Instr::IsClosure(ty) => {
                let object = self.pop();
                let ty = self.resolve(ty);
                let is = object.node().is_ok_and(|node| self.state.types.is_instance(node, ty));
                self.push(is);
            }
            Instr::IsNull => {
                let object = self.pop();
                self.push(matches!(object, Val::Null));
            }

            Instr::NewBuffer(_, element, length) => {
                let element = self.resolve(element);
                let layout = self.state.types.layout(element).ok_or(TrapKind::InvalidCast)?;
                let zero = self.state.heap.blank(&layout);
                self.new_elements(zero, length as usize)?;
            }
            Instr::ConstBuffer(_, ref literals) => {
                let elements = literals.iter().map(|&literal| literal.into()).collect();
                self.push(self.state.heap.node(Kind::Elements, elements));
            }
            Instr::StorePart(ref path) => self.store_part(path)?,
            Instr::Atomic(op) => self.atomic(op)?,
            Instr::WorkItem(query, _) => self.push(match query {
                WorkItem::GlobalId | WorkItem::LocalId | WorkItem::GroupId => 0_i64,
                WorkItem::GlobalSize | WorkItem::LocalSize | WorkItem::GroupCount => 1,
            }),
        }
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, value: impl Into<Val>) {
        self.stack.push(value.into());
    }

    pub fn pop_integer(&mut self) -> i64 {
        self.pop().literal().bits() as i64
    }

    /// Pops an index or a count. One that is negative, or that a `usize` cannot hold, is past the end
    /// of anything.
    pub fn pop_index(&mut self) -> usize {
        usize::try_from(self.pop_integer()).unwrap_or(usize::MAX)
    }

    fn map_scalar(&mut self, f: impl FnOnce(Literal) -> Literal) {
        let result = f(self.pop().literal());
        self.push(result);
    }

    /// Pops a union that is of `case`.
    fn pop_case(&mut self, case: CaseRef) -> Result<Val, TrapKind> {
        let data = self.pop();
        if data.case()? == case.index { Ok(data) } else { Err(TrapKind::InvalidCast) }
    }

    /// Pops an array or buffer and an index that is in its range.
    fn pop_element(&mut self) -> Result<(Rc<Node>, usize), TrapKind> {
        let index = self.pop_index();
        let elements = Rc::clone(self.pop().node()?);
        if index < elements.len() { Ok((elements, index)) } else { Err(TrapKind::IndexOutOfRange) }
    }

    /// What a type written in the running body stands for.
    pub fn resolve(&mut self, ty: Type) -> Type {
        self.state.types.resolve_in(ty, self.state.routines[self.frame.routine].type_args)
    }

    #[inline]
    fn address(&self, place: Place) -> Val {
        match place {
            Place::Arg(index) => Val::Slot(self.frame.params + index as usize),
            Place::Local(index) => Val::Slot(self.frame.locals + index as usize),
            Place::Env(index) => {
                let Val::Node(this) = &self.stack[self.frame.base] else {
                    unreachable!("`self` is never null")
                };
                let (owner, _) = self
                    .state
                    .types
                    .table
                    .as_named(self.stack[self.frame.base].class())
                    .expect("a closure");
                let inherited = this.len() - self.module[owner].fields.len();
                Val::Part(Rc::clone(this), inherited as u32 + index)
            }
            Place::Static(_) => unreachable!("a static has no address"),
        }
    }

    #[inline]
    fn load(&mut self, address: Val) {
        self.push(match address {
            Val::Slot(slot) => self.stack[slot].clone(),
            Val::Part(node, index) => node.get(index as usize),
            _ => unreachable!("expected an address"),
        });
    }

    #[inline]
    fn store(&mut self, address: Val, value: Val) {
        match address {
            Val::Slot(slot) => self.stack[slot] = value,
            Val::Part(node, index) => self.state.heap.store(&node, index as usize, value),
            _ => unreachable!("expected an address"),
        }
    }

    /// Makes a node of the top `count` operands.
    pub fn construct(&mut self, kind: Kind, count: usize) -> Result<Val, TrapKind> {
        self.state.heap.reserve(count)?;
        let parts = self.stack.drain(self.stack.len() - count..).collect();
        Ok(self.state.heap.node(kind, parts))
    }

    fn new_object(&mut self, ty: Type) -> Result<(), TrapKind> {
        let (id, _) = self.module.types.as_named(ty).expect("a declared type");
        let has_identity = self.module.has_identity(id);
        let kind = match self.module[id].kind {
            DeclKind::Struct => Kind::Struct { has_identity },
            _ => Kind::Object(self.resolve(ty)),
        };
        let object = match (kind, self.module.field_count(id)) {
            (Kind::Object(class), 0) if !has_identity => {
                self.state.types.singleton(class, &self.state.heap)
            }
            (_, count) => self.construct(kind, count)?,
        };
        self.push(object);
        Ok(())
    }

    fn new_data(&mut self, case: CaseRef) -> Result<(), TrapKind> {
        let (id, _) = self.module.types.as_named(case.union).expect("a declared type");
        let DeclKind::Union(cases) = &self.module[id].kind else {
            unreachable!("expected a union")
        };
        let data = match cases[case.index as usize].fields.len() {
            0 => Val::Tag(case.index),
            count => self.construct(Kind::Data(case.index), count)?,
        };
        self.push(data);
        Ok(())
    }

    fn new_elements(&mut self, value: Val, length: usize) -> Result<(), TrapKind> {
        self.state.heap.reserve(length)?;
        self.push(self.state.heap.node(Kind::Elements, smallvec![value; length]));
        Ok(())
    }

    /// `stpart`, which with an empty path is `stelem`.
    fn store_part(&mut self, path: &[FieldRef]) -> Result<(), TrapKind> {
        let value = self.pop();
        let (elements, index) = self.pop_element()?;
        let element = self.replace(elements.get(index), path, value)?;
        self.state.heap.store(&elements, index, element);
        Ok(())
    }

    /// A copy of the struct `whole` that has `value` at `path`.
    fn replace(&self, whole: Val, path: &[FieldRef], value: Val) -> Result<Val, TrapKind> {
        let [field, rest @ ..] = path else { return Ok(value) };
        let mut parts = whole.node()?.parts.borrow().clone();
        let part = &mut parts[field.index as usize];
        *part = crate::with_stack(|| self.replace(part.clone(), rest, value))?;
        Ok(self.state.heap.node(Kind::Struct { has_identity: false }, parts))
    }

    fn atomic(&mut self, op: AtomicOp) -> Result<(), TrapKind> {
        let new = self.pop().literal();
        let expected = if op == AtomicOp::CompareExchange { self.pop().literal() } else { new };
        let (elements, index) = self.pop_element()?;
        let old = elements.get(index).literal();
        self.state.heap.store(&elements, index, scalar::atomic(op, old, expected, new).into());
        self.push(old);
        Ok(())
    }
}
