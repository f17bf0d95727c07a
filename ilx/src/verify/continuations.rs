//! The typing of `handle` and `resume`.

use super::typing::{Result, Typing};
use crate::control::{Protocol, Signature};
use crate::hierarchy::Member;
use crate::{Dispatch, FunctionKind, Resumption, Role, Type};

impl Typing<'_, '_> {
    pub(super) fn handle(&mut self, body: Type, handler: Type) -> Result<Type> {
        let protocol = self.protocol(handler)?;
        let (_, result) = self.role(body, Role::Run)?;
        if result != protocol.result {
            let expected = format!("`run` to give {}", self.show(protocol.result));
            return Err(self.mismatch(&expected, self.show(result)));
        }
        self.pop_all(&[body, handler]).map(|()| protocol.answer)
    }

    pub(super) fn resume(&mut self, with: Resumption, handler: Type) -> Result<Type> {
        let protocol = self.protocol(handler)?;
        let passed = if with == Resumption::Value { protocol.reply } else { Type::OBJECT };
        self.pop_all(&[protocol.continuation, passed, handler]).map(|()| protocol.answer)
    }

    fn protocol(&mut self, handler: Type) -> Result<Protocol> {
        let returned = self.role(handler, Role::Returned)?;
        let suspended = self.role(handler, Role::Suspended)?;
        Protocol::new(&self.v.types, &returned, &suspended)
            .ok_or_else(|| self.mismatch(Role::Suspended.pattern(), self.show(handler)))
    }

    fn role(&mut self, class: Type, role: Role) -> Result<Signature> {
        let module = self.v.module;
        let declared = self.v.types.as_named(class).map(|(id, _)| id);
        let method = match declared.and_then(|id| self.supertypes.hierarchy.member(id, role.name()))
        {
            Some(Member::Method(method)) => Some(method),
            _ => None,
        };
        let fits = |&method: &_| {
            let function: &crate::Function = &module[method];
            !matches!(function.kind, FunctionKind::Method { dispatch: Dispatch::Direct, .. })
                && function.generics.is_empty()
                && function.params.len() == role.arity()
        };
        let id =
            method.filter(fits).ok_or_else(|| self.mismatch(role.pattern(), self.show(class)))?;
        let (params, result) =
            self.method_signature(class, &crate::FuncRef { id, type_args: [].into() })?;
        Ok((params.into_vec(), result))
    }
}
