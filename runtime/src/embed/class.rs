//! Objects of the guest's classes: making them, and calling their methods.

use std::sync::Arc;

use ilx::Name;
use ilx::host::{Admitted, FromGuest, Handle, HostData, RunError, ToParams, Value, ValueType};

use super::callable::{Applier, Callable};
use super::function::count;
use super::future::OnInstance;
use super::types::unexpected;
use super::writer::Writer;
use super::{Result, Store, closed_world, not_compiled};
use crate::Program;
use crate::image::{Answer, Class, ClassKind, Kind, Record, Request, Type};
use crate::vm::Machine;
use crate::vm::object::Ref;

/// What every `forall` type is erased to, and the method that applies one to a type.
const TYPE_FUNCTION: &str = "ilx.TypeFunc";
const SPECIALIZE: &str = "Specialize";

/// Methods and `forall`s. Each is compiled when it is first used on objects of a class.
impl<T: HostData> Store<T> {
    /// Calls the method `name` of the object that a handle holds, as `callvirt` would. The arguments
    /// after the object are a tuple.
    pub fn call_method<R: FromGuest>(
        &mut self,
        object: &Handle,
        name: &str,
        args: impl ToParams + Admitted<T>,
    ) -> Result<R> {
        let method = self.machine().method(object, name, &[])?;
        method.call(self.machine(), |writer, params| writer.counted(name, params, args))
    }

    /// As [`Store::call_method`], in the manner of [`Function::call_async`](super::Function::call_async).
    pub fn call_method_async<R: FromGuest>(
        &mut self,
        object: &Handle,
        name: &str,
        args: impl ToParams + Admitted<T>,
    ) -> impl Future<Output = Result<R>> {
        let call = async move {
            let method = self.machine().method(object, name, &[])?;
            method
                .call_async(self.machine(), |writer, params| writer.counted(name, params, args))
                .await
        };
        // SAFETY: it holds the store and the arguments.
        unsafe { OnInstance::<T, _>::new(call) }
    }

    /// As [`Store::call_method`], with [`Value`]s, and with type arguments if the method is generic.
    pub fn call_dynamic_method(
        &mut self,
        object: &Handle,
        name: &str,
        type_args: &[ValueType],
        args: &[Value],
    ) -> Result<Value> {
        self.machine().method(object, name, type_args)?.call(self.machine(), |writer, params| {
            count(name, "argument", params.len(), args.len())?;
            writer.values(params, args)
        })
    }

    /// Applies the `forall` value that a handle holds to `ty`. What that gives is an `object`: a
    /// closure to [apply](Store::apply), or else a box to [read](Store::read).
    pub fn specialize(&mut self, value: &Handle, ty: &ValueType) -> Result<Handle> {
        let machine = self.machine();
        let (top, _) = machine.seen_as(machine.root_of(value)?)?;
        let class = machine.class_in(value)?.filter(|class| {
            class.kind == ClassKind::Closure && &*machine.program().type_name(top) == TYPE_FUNCTION
        });
        let class = class.ok_or_else(|| unexpected(machine.program(), "a `forall`", top))?;
        let method = machine.bind(value, class.ty, SPECIALIZE, std::slice::from_ref(ty))?;
        method.call(machine, |_, _| Ok(()))
    }
}

impl Machine {
    fn class_in(&mut self, handle: &Handle) -> Result<Option<Arc<Class>>> {
        let object = self.guest_object_in(self.root_of(handle)?)?;
        object.map(|object| self.class_of(object).map(|class| Arc::clone(&*class))).transpose()
    }

    fn method(&mut self, object: &Handle, name: &str, type_args: &[ValueType]) -> Result<Applier> {
        let class = self.class_in(object)?.filter(|class| class.kind == ClassKind::Plain);
        self.bind(object, class.ok_or_else(not_of_a_class)?.ty, name, type_args)
    }

    /// The method `name` of `object`, which is of exactly this `class`.
    fn bind(
        &mut self,
        object: &Handle,
        class: Type,
        name: &str,
        type_args: &[ValueType],
    ) -> Result<Applier> {
        let program = self.program();
        let type_args =
            type_args.iter().map(|ty| program.resolve(ty)).collect::<Result<Box<_>>>()?;
        let type_count = type_args.len();
        let callable = self.member(Request::Invoke(class, Name::from(name), type_args))?;
        let missing = || {
            let class = self.program().type_name(class);
            RunError::Mismatch(format!(
                "`{class}` has no method `{name}` that takes {type_count} type arguments and no address"
            ))
        };
        Ok(Applier::bound(object.clone(), callable.ok_or_else(missing)?))
    }

    /// The code for a [`Request::New`] or a [`Request::Invoke`], if there is such a member.
    fn member(&mut self, request: Request) -> Result<Option<Arc<Callable>>> {
        if let Some(callable) = self.embed().caches.members.get(&request) {
            return Ok(Some(Arc::clone(callable)));
        }
        let program = self.program();
        if !program.interface().is_open {
            return Err(closed_world());
        }
        if let Answer::Nothing = program.ask(&request).map_err(not_compiled)? {
            return Ok(None);
        }
        let callable = Arc::new(Callable::new(program, request.clone())?);
        self.embed().caches.members.insert(request, Arc::clone(&callable));
        Ok(Some(callable))
    }
}

pub(super) fn not_of_a_class() -> RunError {
    RunError::Mismatch("the handle does not hold an object of a class".into())
}

impl Program {
    /// What the objects of `ty` have, if it is a class that was not a closure.
    pub(super) fn plain_class(&self, ty: Type) -> Option<Arc<Class>> {
        let Kind::Object(Some(header)) = self.layout(ty).ok()?.kind else { return None };
        // SAFETY: the header is this program's.
        let shape = unsafe { header.descriptor(self.origin()) }.shape;
        self.class(shape).ok().filter(|class| class.kind == ClassKind::Plain)
    }
}

impl<'a> Writer<'a> {
    fn counted<P: ToParams + 'a>(
        &mut self,
        name: &str,
        params: &[(Type, usize)],
        args: P,
    ) -> Result<()> {
        count(name, "argument", params.len(), P::COUNT)?;
        self.arguments(params, args)
    }

    /// Writes a new object of `class`, whose fields `fields` writes. Compiled code makes it, so that
    /// the compiler knows of it and compiles its methods.
    pub fn construct(
        &mut self,
        class: &Class,
        fields: impl FnOnce(&mut Self, &Record) -> Result<()>,
    ) -> Result<()> {
        let constructor = self.machine.member(Request::New(class.ty))?.ok_or_else(|| {
            RunError::Mismatch(format!(
                "`{}` is abstract",
                self.machine.program().type_name(class.ty)
            ))
        })?;
        let mark = self.mark();
        fields(self, &class.fields)?;
        let mut slots = self.take_since(mark, &class.fields);
        slots.push(0);
        // SAFETY: the constructor is this program's, and takes the fields.
        unsafe { self.machine.call(constructor.entry, slots.as_mut_ptr()) }
            .map_err(|stop| self.machine.stopped(*stop))?;
        self.reference(slots[0] as Ref);
        Ok(())
    }
}
