//! One-shot delimited continuations.

use super::tree::{Checked, Fault, Node, Tree, mistake, require};
use super::{Builder, Expr};
use crate::control::{Protocol, Signature};
use crate::{Callee, Dispatch, Instr, Label, Resumption, Role, Type, TypeKind};

/// Continuations. A *body* is an object with a virtual `run(): R`. A *handler* has a virtual
/// `returned(result: R): S` and `suspended(payload: X, rest: cont<Y, R>): S`, and serves the
/// suspensions whose tag is that `X` and `Y`. An [object expression](Builder::object) makes either.
impl Builder {
    /// `cont<reply, result>`: what is left of a computation that waits for a `reply`.
    pub fn continuation_type(&self, reply: Type, result: Type) -> Type {
        self.tree.borrow_mut().module.types.intern(TypeKind::Continuation(reply, result))
    }

    /// Runs `body` under `handler`, one of whose two methods gives the value.
    pub fn handle(&self, body: Expr, handler: Expr) -> Expr {
        self.op(&[body, handler], |tree| {
            let [body, handler] = [tree.type_of(body)?, tree.type_of(handler)?];
            let protocol = tree.protocol(handler)?;
            let (_, result) = tree.role(body, Role::Run)?;
            require!(
                result == protocol.result,
                "`run` gives `{}`, but `returned` takes `{}`",
                tree.show(result),
                tree.show(protocol.result)
            );
            Ok((Instr::Call(Callee::Handle(body, handler)), protocol.answer))
        })
    }

    /// Passes `payload` and the computation so far to the innermost handler for the type of `payload`
    /// and `reply`, and gives the value that it is resumed with. If there is no such handler,
    /// `unhandled` gives the value. It may well throw.
    pub fn suspend(&self, payload: Expr, reply: Type, unhandled: Expr) -> Expr {
        self.make(&[payload], |tree| {
            tree.expect(unhandled, reply, "the value if there is no handler")?;
            let instr = Instr::Suspend(tree.type_of(payload)?, reply, Label::new(0));
            Ok((Node::Partial(instr, [payload][..].into(), unhandled), Some(reply)))
        })
    }

    /// Runs `continuation` on under `handler`, with `reply` as the value of its `suspend`. If it has
    /// been resumed before, `if_spent` gives the value.
    pub fn resume(&self, continuation: Expr, reply: Expr, handler: Expr, if_spent: Expr) -> Expr {
        self.resume_with(Resumption::Value, [continuation, reply, handler], if_spent)
    }

    /// As [`Builder::resume`], but the `suspend` throws `exception`.
    pub fn resume_throwing(
        &self,
        continuation: Expr,
        exception: Expr,
        handler: Expr,
        if_spent: Expr,
    ) -> Expr {
        self.resume_with(Resumption::Exception, [continuation, exception, handler], if_spent)
    }

    fn resume_with(&self, with: Resumption, operands: [Expr; 3], if_spent: Expr) -> Expr {
        self.make(&operands, |tree| {
            let handler = tree.type_of(operands[2])?;
            let protocol = tree.protocol(handler)?;
            let passed = if with == Resumption::Value { protocol.reply } else { Type::OBJECT };
            tree.expect_all(&operands[..2], &[protocol.continuation, passed], "operand", "resume")?;
            tree.expect(if_spent, protocol.answer, "the value if it is spent")?;
            let instr = Instr::Call(Callee::Resume(with, handler, Label::new(0)));
            Ok((Node::Partial(instr, operands[..].into(), if_spent), Some(protocol.answer)))
        })
    }
}

impl Tree {
    fn protocol(&mut self, handler: Type) -> Checked<Protocol> {
        let returned = self.role(handler, Role::Returned)?;
        let suspended = self.role(handler, Role::Suspended)?;
        Protocol::new(&self.module.types, &returned, &suspended)
            .ok_or_else(|| self.lacks(handler, Role::Suspended))
    }

    fn role(&mut self, class: Type, role: Role) -> Checked<Signature> {
        let found = self.method(class, &role.name().into(), &[])?;
        if found.dispatch == Dispatch::Direct || found.params.len() != role.arity() {
            return Err(self.lacks(class, role));
        }
        Ok((found.params, found.result))
    }

    fn lacks(&self, class: Type, role: Role) -> Fault {
        mistake!(Type, "expected {}, found `{}`", role.pattern(), self.show(class))
    }
}
