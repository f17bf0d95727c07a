//! The typing of calls.

use smallvec::SmallVec;

use super::decls::well_formed;
use super::typing::{Result, Typing};
use crate::problem::Problem;
use crate::{Application, Callee, DeclKind, Dispatch, FuncRef, FunctionKind, Step, Type, TypeKind};

type TypeList = SmallVec<[Type; 8]>;

impl Typing<'_, '_> {
    /// Pops the operands of a call, and gives its result.
    pub(super) fn call(&mut self, callee: &Callee) -> Result<Type> {
        match callee {
            Callee::Function(function) => {
                let (params, result) = self.signature(function, TypeList::new())?;
                self.pop_all(&params).map(|()| result)
            }
            Callee::Guarded(function) => {
                let (params, result) = self.signature(function, TypeList::new())?;
                self.pop_all(&[Type::OBJECT; 2])?;
                self.pop_all(&params).map(|()| result)
            }
            Callee::Method(class, method) => {
                let declared = &self.v.module[method.id];
                let is_abstract = matches!(
                    declared.kind,
                    FunctionKind::Method { dispatch: Dispatch::Abstract, .. }
                );
                well_formed(&declared.name, !is_abstract, "is abstract, so it needs `callvirt`")?;
                self.call_method(*class, method)
            }
            Callee::Virtual(class, method) => {
                let declared = &self.v.module[method.id];
                let is_direct = matches!(
                    declared.kind,
                    FunctionKind::Method { dispatch: Dispatch::Direct, .. }
                );
                well_formed(&declared.name, !is_direct, "is not virtual, so it needs `call`")?;
                self.call_method(*class, method)
            }
            Callee::Pointer(ty) => {
                let TypeKind::FnPtr(params, result) = self.v.types[*ty].clone() else {
                    return Err(self.mismatch("an `fnptr` type", self.show(*ty)));
                };
                self.pop_as(*ty)?;
                self.pop_all(&params).map(|()| result)
            }
            &Callee::Handle(body, handler) => self.handle(body, handler),
            &Callee::Resume(with, handler, _) => self.resume(with, handler),
            Callee::Func(application) => {
                self.pop_arguments(application)?;
                let function = self.pop("a function")?;
                self.apply(function, application)
            }
            Callee::Closure(ty, application) => {
                let has_binders = matches!(self.decl(*ty).kind, DeclKind::Closure(_));
                self.require(has_binders, "a closure with binders", *ty)?;
                self.pop_arguments(application)?;
                self.pop_as(*ty)?;
                self.apply(*ty, application)
            }
        }
    }

    pub(super) fn tail_call(&mut self, callee: &Callee) -> Result<()> {
        let operands = self.stack;
        let result = self.call(callee)?;
        self.instr = "tail";
        self.expect_empty()?;
        for operand in self.table.view(operands).iter() {
            self.require(!self.v.is_address(operand), "operands that are not addresses", operand)?;
        }
        self.accept(result, self.context.result)
    }

    pub(super) fn function_pointer(&mut self, function: &FuncRef) -> Result<Type> {
        let (params, result) = self.signature(function, TypeList::new())?;
        for &param in &params {
            self.require(!self.v.is_address(param), "a function without `&T` parameters", param)?;
        }
        Ok(self.v.types.intern(TypeKind::FnPtr(params[..].into(), result)))
    }

    fn call_method(&mut self, class: Type, method: &FuncRef) -> Result<Type> {
        let (params, result) = self.method_signature(class, method)?;
        self.pop_all(&params)?;
        self.pop_as(class).map(|()| result)
    }

    /// The parameters and result of `method`, which `class` declares or inherits.
    pub(super) fn method_signature(
        &mut self,
        class: Type,
        method: &FuncRef,
    ) -> Result<(TypeList, Type)> {
        let module = self.v.module;
        let owner = module[method.id].owner();
        let owner =
            owner.and_then(|id| self.supertypes.as_base(module, &mut self.v.types, class, id));
        let owners_args =
            self.v.types[owner.expect("the class has the method")].children().collect();
        self.signature(method, owners_args)
    }

    /// The parameters and result of `function`. A method's owner is instantiated at `args`.
    fn signature(&mut self, function: &FuncRef, mut args: TypeList) -> Result<(TypeList, Type)> {
        let declared = &self.v.module[function.id];
        Problem::arity(&declared.name, declared.generics.len(), function.type_args.len())?;
        args.extend_from_slice(&function.type_args);
        let params = declared.params.iter().map(|p| self.v.types.substitute(p.ty, &args)).collect();
        Ok((params, self.v.types.substitute(declared.result, &args)))
    }

    fn pop_arguments(&mut self, application: &Application) -> Result<()> {
        application.steps.iter().rev().try_for_each(|step| match *step {
            Step::Type(_) => Ok(()),
            Step::Value(ty) => self.pop_as(ty),
        })
    }

    /// Checks that each step, and the result, is what the type of `function` gives there.
    fn apply(&mut self, function: Type, application: &Application) -> Result<Type> {
        let spelled = self.supertypes.function_type(self.v.module, &mut self.v.types, function);
        let mut ty = spelled.unwrap_or(function);
        for (number, step) in (1..).zip(&application.steps) {
            self.steps += 1;
            ty = match (*step, &self.v.types[ty]) {
                (Step::Type(arg), &TypeKind::Forall(body)) => self.v.types.open(body, arg),
                (Step::Value(arg), &TypeKind::Func(param, result)) if arg == param => result,
                (Step::Value(arg), &TypeKind::Func(param, _)) => {
                    let expected = format!("step {number} to be {}", self.show(param));
                    return Err(self.mismatch(&expected, self.show(arg)));
                }
                (step, _) => {
                    let kind = if matches!(step, Step::Type(_)) { "forall" } else { "->" };
                    return Err(
                        self.mismatch(&format!("a `{kind}` type at step {number}"), self.show(ty))
                    );
                }
            };
            self.v.check_type_count()?;
        }
        if ty != application.result {
            let expected = format!("the result to be {}", self.show(ty));
            return Err(self.mismatch(&expected, self.show(application.result)));
        }
        Ok(ty)
    }
}
