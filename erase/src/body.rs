//! The walk over a body, which hands each instruction to its rule.

use ilx::{Body, BodyId, Callee, DeclKind, FieldRef, Instr, Label, Place, Type};
use rustc_hash::FxHashSet;

use crate::code::Code;
use crate::module::Eraser;
use crate::split::{Entry, Takes};
use crate::{captures, dead_code};

/// Whose code a body is, which says where its captures and parameters are.
#[derive(Clone, Copy)]
pub(crate) enum Frame {
    /// A `fn`, or a method of a class.
    Plain,
    /// A method of a closure without binders, which has this many fields before its captures.
    Object { class: Type, inherited: u32 },
    /// An `entry` of a closure: the `original` that `newclo` makes, or else a later one that holds
    /// the original and `saved` arguments.
    Closure { original: Entry, entry: Entry, is_later: bool, saved: u32 },
}

impl Eraser<'_> {
    /// The erased form of `body`, which is the input's `id`.
    pub fn body(&mut self, body: &Body, id: BodyId, frame: Frame) -> Body {
        let input = self.input;
        let stacks = input.stacks(id);
        let is_live = dead_code::live_code(body, stacks);
        let live = || body.code.iter().enumerate().filter(|&(at, _)| is_live[at]);

        let mut code = Code::new(frame, body.code[0].1);
        code.body.code.reserve(body.code.len());
        code.body.locals = body.locals.iter().map(|local| self.variable(local)).collect();
        let mut labels = vec![None; body.labels.len()];
        let mut handlers = FxHashSet::default();
        for (_, (instr, _)) in live() {
            match instr {
                Instr::Label(label) => {
                    let name = body.labels[label.index()].clone();
                    labels[label.index()] = Some(code.body.add_label(name));
                }
                Instr::Try(handler) => _ = handlers.insert(*handler),
                _ => {}
            }
        }
        if let (BodyId::Closure(id), Frame::Closure { entry, .. }) = (id, frame)
            && let DeclKind::Closure(closure) = &input[id].kind
        {
            self.copy_changed_arguments(&mut code, closure, body);
            if let Takes::Type = entry.takes {
                code.boxes_result = self.box_for(closure.result);
            }
        }

        let stores = body.code.iter().any(|(i, _)| matches!(i, Instr::Store(Place::Env(_))));
        let stored_values = stores.then(|| captures::stored_values(body, stacks));
        let mut prepared_stores = FxHashSet::default();
        for (at, (instr, span)) in live() {
            code.span = *span;
            if let Some(&(store, index)) = stored_values.as_ref().and_then(|all| all.get(&at)) {
                code.extend(frame.capture(index).0);
                prepared_stores.insert(store);
            }
            match *instr {
                Instr::Store(Place::Env(index)) if prepared_stores.contains(&at) => {
                    code.push(Instr::StoreField(frame.capture(index).1));
                }
                // Its `try` is dead, so the handler has caught nothing.
                Instr::Rethrow(handler) if !handlers.contains(&handler) => code.push(Instr::Throw),
                _ => self.instruction(&mut code, instr, &labels),
            }
        }
        code.body
    }

    fn instruction(&mut self, code: &mut Code, instr: &Instr, labels: &[Option<Label>]) {
        let copied = |code: &Code, index| code.argument(index).expect("it was copied to a local");
        match *instr {
            Instr::LoadSelf => self.load_self(code),
            Instr::Load(Place::Arg(index)) => self.load_argument(code, index),
            Instr::Store(Place::Arg(index)) => code.push(Instr::Store(copied(code, index))),
            Instr::Address(Place::Arg(index)) => code.push(Instr::Address(copied(code, index))),

            Instr::Load(Place::Env(index)) => {
                let (owner, field) = code.frame.capture(index);
                code.extend(owner.chain([Instr::LoadField(field)]));
            }
            Instr::Address(Place::Env(index)) => {
                let (owner, field) = code.frame.capture(index);
                code.extend(owner.chain([Instr::FieldAddress(field)]));
            }
            Instr::Store(Place::Env(index)) => {
                let (owner, field) = code.frame.capture(index);
                self.store_under(code, owner, field);
            }
            Instr::LoadField(field) => {
                let (step, field) = self.field(field);
                code.extend(step.into_iter().chain([Instr::LoadField(field)]));
            }
            Instr::FieldAddress(field) => {
                let (step, field) = self.field(field);
                code.extend(step.into_iter().chain([Instr::FieldAddress(field)]));
            }
            Instr::StoreField(field) | Instr::StoreClosureField(field) => match self.field(field) {
                (None, field) => code.push(Instr::StoreField(field)),
                (Some(step), field) => self.store_under(code, [step], field),
            },

            Instr::NewClosure(ty) => match self.closure(ty) {
                Some((entry, type_args)) => self.construct(code, entry, &type_args),
                None => code.push(Instr::NewObject(self.ty(ty))),
            },
            Instr::IsClosure(ty) => code.push(Instr::IsInstance(self.ty(ty))),
            Instr::CastClosure(ty) => code.push(Instr::CastClass(self.ty(ty))),

            Instr::Return => code.ret(),
            Instr::Call(Callee::Resume(with, handler, spent))
            | Instr::TailCall(Callee::Resume(with, handler, spent)) => {
                let spent = labels[spent.index()].expect("live code leads to live labels");
                let is_tail = matches!(instr, Instr::TailCall(_));
                code.call(Callee::Resume(with, self.ty(handler), spent), is_tail);
            }
            Instr::Call(ref callee) => self.call(code, callee, false),
            Instr::TailCall(ref callee) => self.call(code, callee, true),
            _ => {
                let mut instr = instr.clone();
                instr.for_each_type_mut(|ty| *ty = self.ty(*ty));
                instr.for_each_label_mut(|label| {
                    *label = labels[label.index()].expect("live code leads to live labels");
                });
                code.push(instr);
            }
        }
    }

    fn call(&mut self, code: &mut Code, callee: &Callee, tail: bool) {
        let (closure, application) = match callee {
            Callee::Func(application) => (None, application),
            Callee::Closure(closure, application) => (Some(*closure), application),
            _ => {
                let mut callee = callee.clone();
                callee.for_each_type_mut(|ty| *ty = self.ty(*ty));
                return code.call(callee, tail);
            }
        };
        let mut application = application.clone();
        application.for_each_type_mut(|ty| *ty = self.ty(*ty));
        let direct = closure.and_then(|closure| self.direct_entry(closure, &application));
        self.unwind(code, &application, direct, tail);
    }

    /// The first entry and erased type arguments of `ty`, if it is a closure with binders.
    pub fn closure(&mut self, ty: Type) -> Option<(Entry, Box<[Type]>)> {
        let input = self.input;
        let (id, type_args) = input.types.as_named(ty)?;
        let entry = *self.first_entries.get(&id)?;
        Some((entry, type_args.iter().map(|&arg| self.ty(arg)).collect()))
    }

    /// Where `field` is now, after the load that leads to it if it has moved to another object.
    fn field(&mut self, field: FieldRef) -> (Option<Instr>, FieldRef) {
        match self.closure(field.owner) {
            Some((entry, type_args)) => self.instantiate(entry, &type_args).field(field.index),
            None => (None, FieldRef { owner: self.ty(field.owner), ..field }),
        }
    }

    /// Stores the value on the stack in `field` of the object that `owner` leaves in its place.
    fn store_under(
        &mut self,
        code: &mut Code,
        owner: impl IntoIterator<Item = Instr>,
        field: FieldRef,
    ) {
        let ty = self.capture_type(code.frame, field);
        let value = code.set_aside([ty].into_iter());
        code.extend(owner.into_iter().chain(value).chain([Instr::StoreField(field)]));
    }

    /// The type of the erased `field`, which holds a capture and so is declared by its owner.
    fn capture_type(&mut self, frame: Frame, field: FieldRef) -> Type {
        let (id, type_args) = self.output.types.as_named(field.owner).expect("a class owns it");
        let (decl, type_args) = (&self.output[id], type_args.to_vec());
        let inherited = match frame {
            Frame::Object { class, inherited } if class == field.owner => inherited,
            _ => 0,
        };
        let ty = decl.fields[(field.index - inherited) as usize].ty;
        self.output.types.substitute(ty, &type_args)
    }
}
