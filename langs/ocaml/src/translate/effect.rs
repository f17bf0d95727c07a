//! Effect handlers, on ILX's continuations. `stdlib/effect.ml` has the rest.
//!
//! All effects have one tag, and every computation takes its replies and gives its result in a box.
//! So a continuation has one ILX type, whatever it waits for.
//!
//! A handler's *clause* is generic in the type of the reply, which only the effect knows. Most
//! clauses never need that type, since matching an effect shows what it is. Such a clause is run at
//! the type `_probe` with a plain call, which the optimiser can inline into the handler. Any other
//! is null at `_probe`, and the library then gets the real type from the payload.

use ilx::expr::{Expr, Method};
use ilx::{Dispatch, Field, Type, TypeId, TypeKind};

use super::Translator;
use super::types::{Form, Layout};
use crate::typed;
use crate::types::{Builtin, Node, Ty};

/// The ILX types that effects need.
#[derive(Clone, Copy)]
pub struct Classes {
    /// An effect, with a boxed witness of the type of its reply.
    payload: Type,
    continuation: Type,
    /// A struct of one continuation, which can have its own equality.
    pub fiber: Type,
    body: Type,
    /// It is generic in the handler's result.
    pub handler: TypeId,
}

impl<'p> Translator<'p> {
    pub(super) fn effect_classes(&mut self) -> Classes {
        if let Some(known) = self.effects {
            return known;
        }
        let b = self.b;
        let continuation = b.continuation_type(Type::OBJECT, Type::OBJECT);
        let [payload, fiber, body] =
            ["effect", "fiber", "computation"].map(|name| b.declare_type(name, &[]));
        b.define_struct(
            payload,
            &["operation", "reply"].map(|name| Field::new(name, Type::OBJECT)),
        );
        b.define_struct(fiber, &[Field::new("rest", continuation)]);
        let layout = Layout::new("fiber", &[], Form::Struct, vec![vec![continuation]]);
        self.add_layout(fiber, Layout { builtin: Some(Builtin::Fiber), ..layout });

        let declare = |class, generics: &[Type], name, params: &[Type], result| {
            let this = b.var("this", b.named(class, generics));
            let params: Vec<_> = params.iter().map(|&ty| b.var("operand", ty)).collect();
            b.declare_method(class, Dispatch::Abstract, name, &[], this, &params, result);
        };
        b.define_abstract_class(body, None, &[]);
        declare(body, &[], "run", &[], Type::OBJECT);
        let answer = b.type_var("Answer");
        let handler = b.declare_type("handler", &[answer]);
        let [payload, fiber, body] = [payload, fiber, body].map(|id| b.named(id, &[]));
        b.define_abstract_class(handler, None, &[]);
        declare(handler, &[answer], "returned", &[Type::OBJECT], answer);
        declare(handler, &[answer], "suspended", &[payload, continuation], answer);
        *self.effects.insert(Classes { payload, continuation, fiber, body, handler })
    }

    /// The code of a primitive of `stdlib/fiber.ml`, if `name` is one.
    pub(super) fn effect_operation(
        &mut self,
        name: &str,
        operands: &[Expr],
        result: Type,
    ) -> Option<Expr> {
        let b = self.b;
        let rest = |fiber| b.field(fiber, 0);
        Some(match (name, operands) {
            ("handler", &[finish, clause]) => self.handler(finish, clause, result),
            ("handle", &[body, handler]) => {
                let this = b.var("computation", self.effect_classes().body);
                let run = Method::new("run", &[], &[], b.apply(body, &[b.unit()]));
                b.handle(b.object(this, &[], &[run], None), handler)
            }
            ("suspend", &[operation, reply, unhandled]) => {
                self.suspend([operation, reply], unhandled)
            }
            ("resume", &[fiber, value, handler, spent]) => {
                b.resume(rest(fiber), value, handler, b.throw(spent))
            }
            ("resume_raising", &[fiber, exception, handler, spent]) => {
                b.resume_throwing(rest(fiber), exception, handler, b.throw(spent))
            }
            ("relay", &[operation, reply, unhandled, fiber, handler, spent]) => {
                let [value, thrown] = ["value", "exception"].map(|name| b.var(name, Type::OBJECT));
                let replied = b.target("replied", &[value]);
                let ask = b.jump(replied, &[self.suspend([operation, reply], unhandled)]);
                let fail = b.resume_throwing(rest(fiber), thrown.get(), handler, b.throw(spent));
                let answer = b.resume(rest(fiber), value.get(), handler, b.throw(spent));
                b.block(replied, answer, b.try_(ask, thrown, fail))
            }
            ("clause", &[record]) => {
                let (_, cases) = self.layout(b.type_of(record)?)?;
                b.construct(result, &[b.field(record, cases[0].len() as u32 - 1)])
            }
            _ => return None,
        })
    }

    fn suspend(&mut self, payload: [Expr; 2], unhandled: Expr) -> Expr {
        let b = self.b;
        let payload = b.construct(self.effect_classes().payload, &payload);
        b.suspend(payload, Type::OBJECT, b.throw(unhandled))
    }

    /// A handler of type `ty` whose methods call two functions.
    fn handler(&mut self, finish: Expr, clause: Expr, ty: Type) -> Expr {
        let b = self.b;
        let classes = self.effect_classes();
        let this = b.var("handler", ty);
        let result = b.var("result", Type::OBJECT);
        let payload = b.var("payload", classes.payload);
        let rest = b.var("rest", classes.continuation);
        let [operation, reply] = [0, 1].map(|index| b.field(payload.get(), index));
        let fiber = b.construct(classes.fiber, &[rest.get()]);
        let serve = b.apply(clause, &[this.get(), operation, reply, fiber]);
        let methods = [
            Method::new("returned", &[], &[result], b.apply(finish, &[result.get()])),
            Method::new("suspended", &[], &[payload, rest], serve),
        ];
        b.object(this, &[], &methods, None)
    }

    /// Whether a polymorphic field of type `params. body` could be a handler's clause.
    pub(super) fn is_clause(&self, params: &[Ty], body: Ty) -> bool {
        let types = &self.program.types;
        let (&[param], &Node::Arrow(_, effect, _)) = (params, types.node(body)) else {
            return false;
        };
        matches!(types.node(effect), Node::Named(decl, args)
            if types.original(*decl) == Builtin::Effect.decl() && types.find(args[0]) == types.find(param))
    }

    /// Translates a clause, in which `param` is the type of the reply.
    pub(super) fn clause(&mut self, param: Ty, source: &'p typed::Expr) -> Expr {
        let b = self.b;
        let reply = self.generics(1)[0];
        let (code, needs_reply) =
            self.watching(reply, |t| t.with_types(&[param], &[reply], |t| t.typed_expr(source)));
        let code = match b.type_of(code) {
            Some(ty) if needs_reply && matches!(b.kind(ty), TypeKind::Func(..)) => {
                let probe = self.named(Builtin::Probe.decl(), Vec::new());
                b.if_(b.is_instance(probe, b.box_(b.zero(reply))), b.zero(ty), code)
            }
            _ => code,
        };
        b.type_lambda(&[reply], code)
    }
}
