//! `handle`, `suspend` and `resume`, and the adapters through which the runtime calls their methods.
//!
//! The runtime passes a value between the two sides as one *word*: a reference or an integer. A float
//! goes as its bits, and a value of several slots in a box.

use ilx::{Resumption, Role, Scalar, Type, TypeKind};

use super::Builder;
use crate::catalog::{Instance, SelectorKey, ShapeKey};
use crate::ssa::*;
use crate::world::Shape;

impl Builder<'_> {
    fn word_of(&mut self, ty: Type, value: &[Value]) -> Value {
        let word = self.catalog.word(ty);
        match *value {
            [] => self.func.constant(Const::zero(word)),
            [only] if self.func.ty(only) == word => only,
            [float] => self.op(Op::Bitcast, &[float], word),
            _ => self.boxed(ty, value),
        }
    }

    pub(super) fn value_of_word(&mut self, ty: Type, word: Value) -> Values {
        match *self.catalog.slots(ty) {
            [] => Values::new(),
            [float @ Ty::Scalar(Scalar::F32 | Scalar::F64)] => {
                [self.op(Op::Bitcast, &[word], float)][..].into()
            }
            [_] => [word][..].into(),
            _ => {
                let shape = self.catalog.shape(ShapeKey::Box(ty));
                self.load_field(shape, word, 0)
            }
        }
    }

    /// What stands for the tag of this payload and reply at run time.
    fn tag_shape(&mut self, payload: Type, reply: Type) -> Shape {
        let pair = self.catalog.types.intern(TypeKind::Continuation(payload, reply));
        self.catalog.shape(ShapeKey::Of(pair))
    }

    /// The method of `class` in this role, as the class that introduces it has it.
    fn role(&mut self, class: Type, role: Role) -> Instance {
        let (id, _) = self.catalog.types.as_named(class).expect("it is a class");
        let method = self.catalog.module.method_named(id, role.name()).expect("it was verified");
        self.catalog.method_instance(class, self.catalog.module.root_method(method), &[])
    }

    fn adapter_of(&mut self, class: Type, object: Value, role: Role) -> Value {
        let method = self.role(class, role);
        let selector = self.catalog.selector(SelectorKey::Adapter(role, method));
        self.op(Op::Method(selector), &[object], Ty::Code)
    }

    /// The operands that stand for the handler `object`, which is not null, and its tag, its type of
    /// reply and the slots of its answer.
    fn handler(&mut self, class: Type, object: Value) -> ([Value; 3], Shape, Type, Tys) {
        let suspended = self.role(class, Role::Suspended);
        let [payload, rest] = [0, 1].map(|index| self.catalog.param_type(&suspended, index));
        let TypeKind::Continuation(reply, _) = self.catalog.types[rest] else {
            unreachable!("it was verified")
        };
        let operands = [
            object,
            self.adapter_of(class, object, Role::Returned),
            self.adapter_of(class, object, Role::Suspended),
        ];
        (
            operands,
            self.tag_shape(payload, reply),
            reply,
            self.catalog.signature(&suspended).results,
        )
    }

    /// Each of these gives a callee, its arguments and its results.
    pub(super) fn handle(
        &mut self,
        classes: [Type; 2],
        objects: &[Value],
    ) -> (Callee, Values, Tys) {
        objects.iter().for_each(|&object| self.check_not_null(object));
        let run = self.adapter_of(classes[0], objects[0], Role::Run);
        let (handler, tag, _, results) = self.handler(classes[1], objects[1]);
        let args = [objects[0], run].into_iter().chain(handler).collect();
        (Callee::Control(Control::Handle, tag), args, results)
    }

    /// `operands` are the continuation, which is not spent, what it is passed, and the handler.
    pub(super) fn resume(
        &mut self,
        with: Resumption,
        class: Type,
        operands: &[Value],
    ) -> (Callee, Values, Tys) {
        let [continuation, ref passed @ .., object] = *operands else {
            unreachable!("there are three")
        };
        let (handler, tag, reply, results) = self.handler(class, object);
        let word = match with {
            Resumption::Value => self.word_of(reply, passed),
            Resumption::Exception => passed[0],
        };
        let args = [continuation, word].into_iter().chain(handler).collect();
        (Callee::Control(Control::Resume(with), tag), args, results)
    }

    pub(super) fn suspend(&mut self, tag: [Type; 2], payload: &[Value]) -> (Callee, Values, Tys) {
        let callee = Callee::Control(Control::Suspend, self.tag_shape(tag[0], tag[1]));
        let results = [self.catalog.word(tag[1]), Ty::BOOL][..].into();
        (callee, [self.word_of(tag[0], payload)][..].into(), results)
    }

    /// The body of an adapter of `method`, for which a value of type `passed` is a word.
    pub(super) fn adapt(&mut self, role: Role, method: Func, passed: Type, params: &[Value]) {
        let callee = Callee::Direct(method);
        if role == Role::Run {
            let next = self.func.add_block();
            self.exit(Exit::Call(Call::new(callee, params.into(), Then::Next(next))));
            self.block = next;
            let result = self.func.add_params(next, &self.catalog.slots(passed));
            let word = self.word_of(passed, &result);
            return self.exit(Exit::Return([word][..].into()));
        }
        let continuation = (role == Role::Suspended).then(|| self.op(Op::Capture, &[], Ty::Ref));
        let value = self.value_of_word(passed, params[1]);
        self.tail_call(callee, [params[0]].into_iter().chain(value).chain(continuation).collect());
    }
}
