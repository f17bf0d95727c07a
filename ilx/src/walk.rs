//! The types and labels that an instruction mentions. Neither match has a wildcard, so a new
//! instruction does not compile until it is handled here.

use crate::{Application, Callee, CompareOp, Instr, Label, Step, Type};

/// The instructions that mention neither a type nor a label.
macro_rules! plain {
    () => {
        Instr::EndTry
            | Instr::Loc(_)
            | Instr::Const(_)
            | Instr::Str(_)
            | Instr::Unit
            | Instr::LoadSelf
            | Instr::Load(_)
            | Instr::Store(_)
            | Instr::Address(_)
            | Instr::LoadIndirect
            | Instr::StoreIndirect
            | Instr::Dup
            | Instr::Opaque
            | Instr::Pop
            | Instr::Unary(_)
            | Instr::Binary(_)
            | Instr::Compare(_)
            | Instr::Convert(_)
            | Instr::Bitcast(_)
            | Instr::Math(_)
            | Instr::Return
            | Instr::Throw
            | Instr::Trap
            | Instr::Length
            | Instr::LoadElement
            | Instr::StoreElement
            | Instr::ElementAddress
            | Instr::NewStr
            | Instr::SameStr
            | Instr::NewBytes
            | Instr::CompareStr
            | Instr::Slice
            | Instr::Concat
            | Instr::CopyElements
            | Instr::FillElements
            | Instr::KeepAlive
            | Instr::Collect
            | Instr::IsNull
            | Instr::ConstBuffer(..)
            | Instr::Atomic(_)
            | Instr::WorkItem(..)
            | Instr::Barrier
            | Instr::Independent
    };
}

impl Instr {
    /// The types written in the instruction, from left to right.
    pub fn types(&self) -> Vec<Type> {
        let mut types = Vec::new();
        self.clone().for_each_type_mut(|ty| types.push(*ty));
        types
    }

    /// The labels that the instruction places or refers to, from left to right.
    pub fn labels(&self) -> Vec<Label> {
        let mut labels = Vec::new();
        self.clone().for_each_label_mut(|label| labels.push(*label));
        labels
    }

    /// Whether control can pass from it to the next instruction.
    pub(crate) fn falls_through(&self) -> bool {
        !matches!(
            self,
            Instr::Branch(_)
                | Instr::Return
                | Instr::Throw
                | Instr::Rethrow(_)
                | Instr::Trap
                | Instr::TailCall(_)
        )
    }

    /// Whether it could tell its first operand from a copy.
    #[doc(hidden)]
    pub fn observes_identity(&self) -> bool {
        matches!(
            self,
            Instr::Compare(CompareOp::Eq | CompareOp::Ne)
                | Instr::NewWeak(_)
                | Instr::IdentityHash(_)
        )
    }

    /// Visits each type written in the instruction.
    pub fn for_each_type_mut(&mut self, mut visit: impl FnMut(&mut Type)) {
        match self {
            Instr::Zero(ty)
            | Instr::NewObject(ty)
            | Instr::DataCase(ty, _)
            | Instr::NewArray(ty)
            | Instr::Box(ty)
            | Instr::Unbox(ty)
            | Instr::CastClass(ty)
            | Instr::IsInstance(ty)
            | Instr::NewClosure(ty)
            | Instr::IsClosure(ty)
            | Instr::CastClosure(ty)
            | Instr::NewWeak(ty)
            | Instr::IdentityHash(ty)
            | Instr::NewBuffer(_, ty, _) => visit(ty),
            Instr::LoadField(field)
            | Instr::StoreField(field)
            | Instr::FieldAddress(field)
            | Instr::StoreClosureField(field) => visit(&mut field.owner),
            Instr::StorePart(path) => path.iter_mut().for_each(|field| visit(&mut field.owner)),
            Instr::NewData(case)
            | Instr::IsData(case)
            | Instr::LoadData(case, _)
            | Instr::StoreData(case, _) => visit(&mut case.union),
            Instr::FunctionPointer(function) => function.type_args.iter_mut().for_each(visit),
            Instr::Call(callee) | Instr::TailCall(callee) => callee.for_each_type_mut(visit),
            Instr::Suspend(payload, reply, _) => [payload, reply].into_iter().for_each(visit),
            Instr::Label(_) | Instr::Try(_) | Instr::Branch(_) => {}
            Instr::Rethrow(_) | Instr::LoadKey(_) | Instr::LoadValue(_) => {}
            Instr::BranchIf(..) | Instr::Checked(..) | Instr::Switch(_) | plain!() => {}
        }
    }

    /// Visits each label that the instruction places or refers to.
    pub fn for_each_label_mut(&mut self, mut visit: impl FnMut(&mut Label)) {
        match self {
            Instr::Label(label)
            | Instr::Try(label)
            | Instr::Branch(label)
            | Instr::BranchIf(_, label)
            | Instr::Rethrow(label)
            | Instr::LoadKey(label)
            | Instr::LoadValue(label)
            | Instr::Suspend(_, _, label)
            | Instr::Call(Callee::Resume(_, _, label))
            | Instr::TailCall(Callee::Resume(_, _, label))
            | Instr::Checked(_, label) => visit(label),
            Instr::Switch(labels) => labels.iter_mut().for_each(visit),
            Instr::DataCase(_, arms) => arms.iter_mut().for_each(|(_, label)| visit(label)),
            Instr::Zero(_)
            | Instr::NewObject(_)
            | Instr::NewArray(_)
            | Instr::Box(_)
            | Instr::Unbox(_)
            | Instr::CastClass(_)
            | Instr::IsInstance(_)
            | Instr::NewClosure(_)
            | Instr::IsClosure(_)
            | Instr::CastClosure(_)
            | Instr::NewWeak(_)
            | Instr::IdentityHash(_)
            | Instr::NewBuffer(..)
            | Instr::LoadField(_)
            | Instr::StoreField(_)
            | Instr::FieldAddress(_)
            | Instr::StoreClosureField(_)
            | Instr::StorePart(_)
            | Instr::NewData(_)
            | Instr::IsData(_)
            | Instr::LoadData(..)
            | Instr::StoreData(..)
            | Instr::FunctionPointer(_)
            | Instr::Call(_)
            | Instr::TailCall(_)
            | plain!() => {}
        }
    }
}

#[doc(hidden)]
impl Callee {
    /// Visits each type written in the call, from left to right.
    pub fn for_each_type_mut(&mut self, mut visit: impl FnMut(&mut Type)) {
        match self {
            Callee::Function(function) | Callee::Guarded(function) => {
                function.type_args.iter_mut().for_each(visit)
            }
            Callee::Method(class, method) | Callee::Virtual(class, method) => {
                visit(class);
                method.type_args.iter_mut().for_each(visit);
            }
            Callee::Pointer(ty) | Callee::Resume(_, ty, _) => visit(ty),
            Callee::Handle(body, handler) => [body, handler].into_iter().for_each(visit),
            Callee::Func(application) => application.for_each_type_mut(visit),
            Callee::Closure(closure, application) => {
                visit(closure);
                application.for_each_type_mut(visit);
            }
        }
    }
}

#[doc(hidden)]
impl Application {
    /// Visits the type of each step, then the result.
    pub fn for_each_type_mut(&mut self, mut visit: impl FnMut(&mut Type)) {
        for Step::Type(ty) | Step::Value(ty) in &mut self.steps {
            visit(ty);
        }
        visit(&mut self.result);
    }
}
