//! What each instruction takes from the stack and leaves on it. All that it names is known to exist.

use rustc_hash::FxHashSet;

use super::Verifier;
use super::operands::Scalars;
use crate::context::Context;
use crate::problem::Problem;
use crate::stack::{StackId, StackTable};
use crate::subtype::{self, Supertypes};
use crate::{
    AtomicOp, BinaryOp, Body, Case, CaseRef, CompareOp, DeclKind, Field, FieldRef, Instr, Place,
    Scalar, Space, Type, TypeDecl, TypeKind, UnaryOp, text,
};

pub(super) type Result<T> = std::result::Result<T, Problem>;

const NUMBER: Scalars = (|scalar| scalar != Scalar::Bool, "a number");
const INTEGER: Scalars = (Scalar::is_integer, "an integer");
const FLOAT: Scalars = (Scalar::is_float, "a float");
const BITS: Scalars = (|scalar| !scalar.is_float(), "an integer or a `bool`");
const ANY_SCALAR: Scalars = (|_| true, "a number or a `bool`");
const WEAK: &str = "a weak reference";

pub(super) struct Typing<'a, 'm> {
    pub v: &'a mut Verifier<'m>,
    pub supertypes: &'a Supertypes,
    pub context: &'a Context<'a>,
    body: &'a Body,
    pub table: &'a mut StackTable,
    pub stack: StackId,
    /// The work done so far, in instructions, operands and slots joined.
    pub steps: usize,
    /// The name of the instruction being checked.
    pub instr: &'static str,
}

impl<'a, 'm> Typing<'a, 'm> {
    pub fn new(
        v: &'a mut Verifier<'m>,
        supertypes: &'a Supertypes,
        context: &'a Context<'a>,
        body: &'a Body,
        table: &'a mut StackTable,
    ) -> Self {
        Typing { v, supertypes, context, body, table, stack: StackId::EMPTY, steps: 0, instr: "" }
    }

    pub fn instruction(&mut self, instr: &Instr) -> Result<()> {
        self.instr = text::mnemonic(instr);
        self.steps += 1;
        if let Some(result) = self.take_operands(instr)? {
            self.stack = self.table.push(self.stack, result);
        }
        Ok(())
    }

    /// Pops the operands of `instr`, and gives the type that it pushes.
    fn take_operands(&mut self, instr: &Instr) -> Result<Option<Type>> {
        let nothing = |()| None;
        Ok(Some(match *instr {
            Instr::Label(_) | Instr::EndTry | Instr::Loc(_) | Instr::Branch(_) => return Ok(None),
            Instr::Trap | Instr::Collect | Instr::Barrier | Instr::Independent => return Ok(None),
            Instr::Try(_) => return self.expect_empty().map(nothing),

            Instr::Const(literal) => Type::scalar(literal.scalar()),
            Instr::Str(_) => Type::STR,
            Instr::Unit => Type::UNIT,
            Instr::Zero(ty) => ty,
            Instr::LoadSelf => {
                let owner = self.context.owner.expect("`self` exists");
                self.v.types.declared(owner, self.v.module[owner].generics.len())
            }
            Instr::Load(place) => self.place(place, false)?,
            Instr::Store(place) => return self.pop_as(self.place(place, true)?).map(nothing),
            Instr::Address(place) => self.address_of(self.place(place, true)?)?,
            Instr::LoadIndirect => self.pop_address()?,
            Instr::StoreIndirect => {
                let value = self.pop("a value")?;
                let target = self.pop_address()?;
                return self.accept(value, target).map(nothing);
            }
            Instr::Dup => {
                let top = self.pop("a value")?;
                self.stack = self.table.push(self.stack, top);
                top
            }
            Instr::Opaque => self.pop("a value")?,
            Instr::Pop | Instr::KeepAlive => return self.pop("a value").map(|_| None),

            Instr::Unary(UnaryOp::Neg | UnaryOp::Abs) => self.pop_scalars(1, NUMBER)?,
            Instr::Unary(UnaryOp::Not) => self.pop_scalars(1, BITS)?,
            Instr::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt) => {
                self.pop_scalars(1, INTEGER)?
            }
            Instr::Unary(_) => self.pop_scalars(1, FLOAT)?,
            Instr::Binary(BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr)
            | Instr::Binary(BinaryOp::MulHigh | BinaryOp::Rotl | BinaryOp::Rotr)
            | Instr::Checked(..) => self.pop_scalars(2, INTEGER)?,
            Instr::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => {
                self.pop_scalars(2, BITS)?
            }
            Instr::Binary(_) => self.pop_scalars(2, NUMBER)?,
            Instr::Compare(CompareOp::Eq | CompareOp::Ne) => self.equality()?,
            Instr::Compare(_) => self.pop_scalars(2, ANY_SCALAR).map(|_| Type::BOOL)?,
            Instr::Convert(to) => self.pop_scalars(1, ANY_SCALAR).and_then(|_| self.numeric(to))?,
            Instr::Bitcast(to) => {
                let from = self.pop_scalars(1, NUMBER)?;
                let same_width = from.as_scalar().map(Scalar::size) == Some(to.size());
                self.require(same_width, &format!("a number as wide as `{}`", to.name()), from)?;
                self.numeric(to)?
            }
            Instr::Math(op) => self.pop_scalars(op.arity(), FLOAT)?,

            Instr::BranchIf(..) => return self.pop_as(Type::BOOL).map(nothing),
            Instr::Switch(ref labels) => {
                self.steps += labels.len();
                return self.pop_scalars(1, INTEGER).map(|_| None);
            }
            Instr::Return => {
                self.pop_as(self.context.result)?;
                return self.expect_empty().map(nothing);
            }
            Instr::Throw | Instr::Rethrow(_) => return self.pop_as(Type::OBJECT).map(nothing),
            Instr::Call(ref callee) => self.call(callee)?,
            Instr::TailCall(ref callee) => return self.tail_call(callee).map(nothing),
            Instr::Suspend(payload, reply, _) => self.pop_as(payload).map(|()| reply)?,
            Instr::FunctionPointer(ref function) => self.function_pointer(function)?,

            Instr::NewObject(ty) => {
                let kind = &self.decl(ty).kind;
                let can_make =
                    matches!(kind, DeclKind::Struct | DeclKind::Class { is_abstract: false, .. });
                self.require(can_make, "a struct, or a class that is not abstract", ty)?;
                self.construct(ty)?
            }
            Instr::NewClosure(ty) => self.closure(ty).and_then(|ty| self.construct(ty))?,
            Instr::LoadField(field) => {
                self.pop_as(field.owner).and_then(|()| self.field(field, false))?
            }
            Instr::FieldAddress(field) => {
                self.pop_as(field.owner)?;
                self.field(field, true).and_then(|ty| self.address_of(ty))?
            }
            Instr::StoreField(field) => return self.store_field(field).map(nothing),
            Instr::StoreClosureField(field) => {
                self.closure(field.owner)?;
                return self.store_field(field).map(nothing);
            }

            Instr::NewData(case) => {
                for index in (0..self.case(case).fields.len()).rev() {
                    let field = self.case_field(case, index);
                    self.pop_as(field)?;
                }
                case.union
            }
            Instr::IsData(case) => self.pop_as(case.union).map(|()| Type::BOOL)?,
            Instr::LoadData(case, index) => {
                self.pop_as(case.union).map(|()| self.case_field(case, index as usize))?
            }
            Instr::StoreData(case, index) => {
                self.writable(&self.case(case).fields[index as usize], true)?;
                let field = self.case_field(case, index as usize);
                return self.pop_all(&[case.union, field]).map(nothing);
            }
            Instr::DataCase(union, ref arms) => {
                self.require(
                    matches!(self.decl(union).kind, DeclKind::Union(_)),
                    "a union",
                    union,
                )?;
                self.steps += arms.len();
                let mut seen = FxHashSet::default();
                if let Some(&(index, _)) = arms.iter().find(|(index, _)| !seen.insert(index)) {
                    let name = self.case(CaseRef { union, index }).name.clone();
                    return Err(Problem::Malformed { name, fault: "is listed twice" });
                }
                return self.pop_as(union).map(nothing);
            }

            Instr::NewArray(element) => {
                self.pop_all(&[Type::I64, element]).map(|()| self.v.types.array(element))?
            }
            Instr::Length => self.pop_readable().map(|_| Type::I64)?,
            Instr::LoadElement => self.pop_as(Type::I64).and_then(|()| self.pop_readable())?,
            Instr::StoreElement => {
                let value = self.pop("a value")?;
                let element = self
                    .pop_element("an array, or a buffer that is not constant", |kind| {
                        !matches!(kind, TypeKind::Buffer(Space::Constant, _))
                    })?;
                return self.accept(value, element).map(nothing);
            }
            Instr::ElementAddress => {
                let element = self.pop_element_of_array()?;
                self.address_of(element)?
            }
            Instr::NewStr => {
                let bytes = self.v.types.array(Type::U8);
                self.pop_all(&[bytes, Type::I64, Type::I64]).map(|()| Type::STR)?
            }
            Instr::SameStr => self.pop_all(&[Type::STR; 2]).map(|()| Type::BOOL)?,
            Instr::NewBytes => {
                self.pop_all(&[Type::STR, Type::I64, Type::I64])?;
                self.v.types.array(Type::U8)
            }
            Instr::CompareStr => self.pop_all(&[Type::STR; 2]).map(|()| Type::I64)?,
            Instr::Slice => self.pop_all(&[Type::I64; 2]).and_then(|()| self.pop_sequence())?,
            Instr::Concat => {
                let (second, first) = (self.pop_sequence()?, self.pop_sequence()?);
                self.same_type(first, second).map(|()| first)?
            }
            Instr::CopyElements => return self.copy_elements().map(nothing),
            Instr::FillElements => {
                let value = self.pop("a value")?;
                self.pop_as(Type::I64)?;
                let element = self.pop_element_of_array()?;
                return self.accept(value, element).map(nothing);
            }

            Instr::NewWeak(ty) => {
                let (key, value) = self.weak_parts(ty)?;
                self.require_identity(key)?;
                self.pop_all(&[key, value]).map(|()| ty)?
            }
            Instr::LoadKey(_) => self.pop(WEAK).and_then(|ty| self.weak_parts(ty))?.0,
            Instr::LoadValue(_) => self.pop(WEAK).and_then(|ty| self.weak_parts(ty))?.1,
            Instr::IdentityHash(ty) => {
                self.require_identity(ty).and_then(|()| self.pop_as(ty)).map(|()| Type::I64)?
            }

            Instr::Box(ty) => self.pop_as(ty).map(|()| Type::OBJECT)?,
            Instr::Unbox(ty) => self.pop_as(Type::OBJECT).map(|()| ty)?,
            Instr::CastClass(ty) => {
                self.require(self.is_object_type(ty), "an object type", ty)?;
                self.pop_as(Type::OBJECT).map(|()| ty)?
            }
            Instr::IsInstance(_) | Instr::IsNull => {
                self.pop_as(Type::OBJECT).map(|()| Type::BOOL)?
            }
            Instr::IsClosure(ty) => {
                self.pop_as(Type::OBJECT).and(self.closure(ty)).map(|_| Type::BOOL)?
            }
            Instr::CastClosure(ty) => self.pop_as(Type::OBJECT).and(self.closure(ty))?,

            Instr::NewBuffer(space, element, _) => {
                self.v.types.intern(TypeKind::Buffer(space, element))
            }
            Instr::ConstBuffer(scalar, _) => {
                self.v.types.intern(TypeKind::Buffer(Space::Constant, Type::scalar(scalar)))
            }
            Instr::StorePart(ref path) => return self.store_part(path).map(nothing),
            Instr::Atomic(op) => self.atomic(op)?,
            Instr::WorkItem(..) => Type::I64,
        }))
    }

    fn equality(&mut self) -> Result<Type> {
        let (right, left) = (self.pop("two values")?, self.pop("two values")?);
        self.require(!self.v.is_address(left), "values that are not addresses", left)?;
        if !(self.is_object_type(left) && self.is_object_type(right)) {
            self.same_type(left, right)?;
        }
        Ok(Type::BOOL)
    }

    fn construct(&mut self, ty: Type) -> Result<Type> {
        let (id, _) = self.v.types.as_named(ty).expect("the type is declared");
        for index in (0..self.supertypes.field_count(self.v.module, id)).rev() {
            let field = self.field(FieldRef { owner: ty, index }, false)?;
            self.pop_as(field)?;
        }
        Ok(ty)
    }

    fn store_field(&mut self, field: FieldRef) -> Result<()> {
        let ty = self.field(field, true)?;
        self.pop_all(&[field.owner, ty])
    }

    fn copy_elements(&mut self) -> Result<()> {
        self.pop_all(&[Type::I64; 2])?;
        let source = self.pop_sequence()?;
        let element = self.pop_element_of_array()?;
        if source == Type::STR && element == Type::U8 {
            return Ok(());
        }
        let target = self.v.types.array(element);
        self.same_type(target, source)
    }

    /// The types of the key and the value.
    fn weak_parts(&self, ty: Type) -> Result<(Type, Type)> {
        match self.v.types[ty] {
            TypeKind::Weak(key, value) => Ok((key, value)),
            _ => Err(self.mismatch(WEAK, self.show(ty))),
        }
    }

    fn require_identity(&self, ty: Type) -> Result<()> {
        let may_have = matches!(self.v.types[ty], TypeKind::Var(_))
            || subtype::can_have_identity(self.v.module, &self.v.types, ty);
        self.require(may_have, "an object, an array, a string or a type with `identity`", ty)
    }

    fn store_part(&mut self, path: &[FieldRef]) -> Result<()> {
        let value = self.pop("a value")?;
        let mut part = self.pop_element(
            "a buffer that is not constant",
            |kind| matches!(kind, TypeKind::Buffer(space, _) if *space != Space::Constant),
        )?;
        if path.is_empty() {
            return Err(self.mismatch("a path of fields", "none".into()));
        }
        for &field in path {
            let is_struct = matches!(self.decl(field.owner).kind, DeclKind::Struct);
            self.require(is_struct, "a path through structs", field.owner)?;
            self.accept(part, field.owner)?;
            part = self.field(field, false)?;
        }
        self.accept(value, part)
    }

    fn atomic(&mut self, op: AtomicOp) -> Result<Type> {
        const WORD: Scalars = (|s| s.is_integer() && s.size() >= 4, "an integer of 32 or 64 bits");
        const ANY_WORD: Scalars = (|scalar| scalar.size() >= 4, "a number of 32 or 64 bits");
        let value = match op {
            AtomicOp::CompareExchange => self.pop_scalars(2, ANY_WORD)?,
            AtomicOp::Exchange => self.pop_scalars(1, ANY_WORD)?,
            _ => self.pop_scalars(1, WORD)?,
        };
        let element = self.pop_element("a global or local buffer", |kind| {
            matches!(kind, TypeKind::Buffer(Space::Global | Space::Local, _))
        })?;
        self.accept(value, element).map(|()| element)
    }

    fn place(&self, place: Place, to_write: bool) -> Result<Type> {
        Ok(match place {
            Place::Arg(index) => self.context.params[index as usize].ty,
            Place::Local(index) => self.body.locals[index as usize].ty,
            Place::Static(id) => self.v.module[id].ty,
            Place::Env(index) => {
                let owner = self.context.owner.expect("the capture exists");
                let field = &self.v.module[owner].fields[index as usize];
                self.writable(field, to_write).map(|()| field.ty)?
            }
        })
    }

    fn field(&mut self, field: FieldRef, to_write: bool) -> Result<Type> {
        let found =
            self.supertypes.field(self.v.module, &mut self.v.types, field.owner, field.index);
        let (declared, ty) = found.expect("the field exists");
        self.writable(declared, to_write).map(|()| ty)
    }

    fn writable(&self, field: &Field, to_write: bool) -> Result<()> {
        if to_write && !field.mutable {
            return Err(Problem::NotMutable { instr: self.instr, field: field.name.clone() });
        }
        Ok(())
    }

    fn case(&self, case: CaseRef) -> &'m Case {
        let DeclKind::Union(cases) = &self.decl(case.union).kind else { panic!("the case exists") };
        &cases[case.index as usize]
    }

    fn case_field(&mut self, case: CaseRef, index: usize) -> Type {
        let declared = self.case(case).fields[index].ty;
        subtype::instantiate(&mut self.v.types, declared, case.union)
    }

    pub fn decl(&self, ty: Type) -> &'m TypeDecl {
        &self.v.module[self.v.types.as_named(ty).expect("the type is declared").0]
    }

    fn closure(&self, ty: Type) -> Result<Type> {
        self.require(self.decl(ty).is_closure(), "a closure", ty).map(|()| ty)
    }

    fn numeric(&self, scalar: Scalar) -> Result<Type> {
        let ty = Type::scalar(scalar);
        self.require(scalar != Scalar::Bool, "a numeric type", ty).map(|()| ty)
    }

    fn address_of(&mut self, ty: Type) -> Result<Type> {
        self.require(!self.v.is_address(ty), "a variable that is not itself an address", ty)?;
        Ok(self.v.types.intern(TypeKind::Address(ty)))
    }

    fn is_object_type(&self, ty: Type) -> bool {
        subtype::is_object_type(self.v.module, &self.v.types, ty)
    }
}
