//! Rooted handles: making them, looking inside them and applying them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use ilx::host::{Admitted, FromGuest, Handle, HostData, RunError, ToGuest, Value, ValueType};

use super::callable::Applier;
use super::class::not_of_a_class;
use super::future::OnInstance;
use super::reader::{Fields, Held, Progress, Slots};
use super::types::unexpected;
use super::writer::Writer;
use super::{Result, Store};
use crate::image::{ClassKind, Kind, Layout, Request, Type};
use crate::vm::Machine;
use crate::vm::object::{Header, Ref};

/// What a [`Handle`] holds.
pub(super) struct Root {
    /// Its address identifies the instance, and cannot be reused while this lives.
    owner: Arc<Released>,
    pub ty: Type,
    pub slots: Box<[Kept]>,
    /// Holding it keeps the module that declares the type.
    _layout: Arc<Layout>,
}

#[derive(Clone, Copy)]
pub(super) enum Kept {
    Bits(u64),
    /// A reference, at this index of the host's roots.
    Root(usize),
}

/// The roots of the handles that have been dropped, on any thread, since an instance last looked.
#[derive(Default)]
pub(super) struct Released {
    has_any: AtomicBool,
    roots: Mutex<Vec<usize>>,
}

impl Drop for Root {
    fn drop(&mut self) {
        let mut released = self.owner.roots.lock().unwrap_or_else(PoisonError::into_inner);
        for kept in &self.slots {
            if let Kept::Root(index) = *kept {
                released.push(index);
            }
        }
        self.owner.has_any.store(true, Ordering::Relaxed);
    }
}

/// Handles.
impl<T: HostData> Store<T> {
    /// Copies `value` in as a `ty`, and keeps it there. An array stays one array, however often
    /// its handle is passed.
    ///
    /// Here a struct or a tuple may also stand for a class, and makes a new object of it. A base's
    /// fields come first.
    pub fn root(&mut self, ty: &ValueType, value: impl ToGuest + Admitted<T>) -> Result<Handle> {
        let ty = self.program().resolve(ty)?;
        self.machine().keep_written(ty, |writer| writer.one(ty, value))
    }

    /// As [`Store::root`], but gives an `object`, as the `box` instruction does. That is what can
    /// be [thrown](super::Throw).
    pub fn boxed(&mut self, ty: &ValueType, value: impl ToGuest + Admitted<T>) -> Result<Handle> {
        let machine = self.machine();
        let ty = machine.program().resolve(ty)?;
        if machine.is_object_type(ty) {
            return machine.keep_written(Type::OBJECT, |writer| writer.one(ty, value));
        }
        let header = machine.program().header(Request::Box(ty))?;
        let layout = machine.layout(ty)?;
        machine.keep_written(Type::OBJECT, |writer| {
            writer.object(header, &layout.whole, |writer| writer.one(ty, value))
        })
    }

    /// Copies out what a handle holds, or what is in the box that it holds. As a [`Func`](super::Func),
    /// it casts a closure, and as a [`Host`](ilx::host::Host), a host object.
    pub fn read<R: FromGuest>(&mut self, handle: &Handle) -> Result<R> {
        let machine = self.machine();
        let root = machine.root_of(handle)?;
        let slots = machine.slots_of(root);
        let (ty, is_box) = machine.seen_as(root)?;
        machine.program().check_wanted(&R::value_type(), ty)?;
        let whole = &machine.layout(ty)?.whole;
        // SAFETY: the handle's slots are a `ty`, or a box of one.
        let mut contents = unsafe {
            if is_box {
                Fields::of_object(whole, slots[0] as Ref)
            } else {
                Fields::new(whole, &slots)
            }
        };
        machine.read_as(contents.next().expect("it is one value"))
    }

    /// The name of the class of the object that a handle holds, and its fields, a base's first.
    pub fn read_object(&mut self, handle: &Handle) -> Result<(ilx::Name, Vec<Value>)> {
        let machine = self.machine();
        let root = machine.root_of(handle)?;
        let object = machine.guest_object_in(root)?.ok_or_else(not_of_a_class)?;
        let class = machine.class_of(object)?;
        if class.kind == ClassKind::Box {
            return Err(not_of_a_class());
        }
        let name = machine.program().type_name(class.ty);
        // SAFETY: an object's slots are those of its class's fields.
        let fields = unsafe { Fields::of_object(&class.fields, object) };
        Ok((name, machine.copy_all(fields, &mut Progress::new(machine))?))
    }

    /// Applies the closure that a handle holds to one or more values.
    pub fn apply(&mut self, closure: &Handle, args: &[Value]) -> Result<Value> {
        let applier = Applier::new(self.machine(), closure, args.len())?;
        applier.call(self.machine(), |writer, params| writer.values(params, args))
    }

    /// As [`Store::apply`], in the manner of [`Function::call_async`](super::Function::call_async).
    pub fn apply_async(
        &mut self,
        closure: &Handle,
        args: &[Value],
    ) -> impl Future<Output = Result<Value>> {
        let call = async move {
            let applier = Applier::new(self.machine(), closure, args.len())?;
            applier.call_async(self.machine(), |writer, params| writer.values(params, args)).await
        };
        // SAFETY: it holds the store and the arguments.
        unsafe { OnInstance::<T, _>::new(call) }
    }

    /// Whether two handles hold the very same object, array or string, or the same value of a type
    /// that has identity. It is an error if one of them holds a value that has no address.
    pub fn is_same(&mut self, a: &Handle, b: &Handle) -> Result<bool> {
        let machine = self.machine();
        let mut address = |handle| {
            let root = machine.root_of(handle)?;
            match *root.slots {
                [Kept::Root(index)] => Ok(machine.roots().get(index)),
                _ => Err(unexpected(machine.program(), "a value with an identity", root.ty)),
            }
        };
        Ok(address(a)? == address(b)?)
    }
}

impl Machine {
    pub(super) fn keep(&mut self, held: Held) -> Result<Handle> {
        self.release_dropped();
        let layout = self.layout(held.ty())?;
        let roots = self.roots();
        let keep = |(&bits, &is_ref): (&u64, &bool)| match is_ref {
            true => Kept::Root(roots.insert(bits as Ref)),
            false => Kept::Bits(bits),
        };
        let slots = held.slots().iter().zip(&layout.whole.is_ref).map(keep).collect();
        let owner = Arc::clone(&self.embed().released);
        Ok(Handle::new(Arc::new(Root {
            owner,
            ty: held.ty(),
            slots,
            _layout: Arc::clone(&layout),
        })))
    }

    /// Keeps the value of `ty` that `write` writes.
    pub(super) fn keep_written<'a>(
        &'a mut self,
        ty: Type,
        write: impl FnOnce(&mut Writer<'a>) -> Result<()>,
    ) -> Result<Handle> {
        self.release_dropped();
        let layout = self.layout(ty)?;
        let mut writer = Writer::new(self);
        writer.may_construct = true;
        write(&mut writer)?;
        writer.settle(&layout.whole);
        // SAFETY: the writer has just made them.
        writer.machine.keep(unsafe { Held::new(ty, &writer.slots) })
    }

    /// Lets go of what dropped handles held.
    #[inline]
    pub(super) fn release_dropped(&mut self) {
        #[cold]
        fn release(machine: &mut Machine) {
            let released = Arc::clone(&machine.embed().released);
            let mut roots = released.roots.lock().unwrap_or_else(PoisonError::into_inner);
            roots.drain(..).for_each(|index| machine.roots().remove(index));
            released.has_any.store(false, Ordering::Relaxed);
        }
        if self.embed().released.has_any.load(Ordering::Relaxed) {
            release(self);
        }
    }

    pub(super) fn root_of<'h>(&self, handle: &'h Handle) -> Result<&'h Root> {
        let released = &self.shared_embed().released;
        let root = handle.root::<Root>().filter(|root| Arc::ptr_eq(&root.owner, released));
        root.ok_or_else(|| RunError::Mismatch("the handle is another instance's".into()))
    }

    pub(super) fn slots_of(&self, root: &Root) -> Slots {
        let roots = self.shared_roots();
        let slot = |kept: &Kept| match *kept {
            Kept::Bits(bits) => bits,
            Kept::Root(index) => roots.get(index) as u64,
        };
        root.slots.iter().map(slot).collect()
    }

    fn is_object_type(&mut self, ty: Type) -> bool {
        self.layout(ty).is_ok_and(|layout| matches!(layout.kind, Kind::Object(_)))
    }

    /// What `root` holds, if that has an object type and is not null.
    pub(super) fn object_in(&mut self, root: &Root) -> Option<Ref> {
        let object = if self.is_object_type(root.ty) { self.slots_of(root)[0] as Ref } else { 0 };
        (object != 0).then_some(object)
    }

    /// As [`Machine::object_in`], unless it is a host object.
    pub(super) fn guest_object_in(&mut self, root: &Root) -> Result<Option<Ref>> {
        let Some(object) = self.object_in(root) else { return Ok(None) };
        let slots = [object as u64];
        // SAFETY: a root is live.
        let is_hosts = self.owned_by(unsafe { Held::new(Type::OBJECT, &slots) })?.is_some();
        Ok((!is_hosts).then_some(object))
    }

    /// Whether a cast of `root` to `ty` would succeed, both being of object types.
    pub(super) fn is_instance(&mut self, root: &Root, ty: Type) -> Result<bool> {
        let Kind::Object(wanted) = self.layout(ty)?.kind else { return Ok(false) };
        Ok(match (self.object_in(root), wanted) {
            (Some(object), Some(wanted)) => {
                // SAFETY: a root is live.
                self.descriptor(unsafe { Header::of(object) }).extends(self.descriptor(wanted))
            }
            _ => self.is_object_type(root.ty),
        })
    }

    /// The type that a host sees `root` as, and whether that is inside a box. An object is seen as
    /// the class at the top of its hierarchy, which for a closure is its function type.
    pub(super) fn seen_as(&mut self, root: &Root) -> Result<(Type, bool)> {
        let Some(object) = self.guest_object_in(root)? else { return Ok((root.ty, false)) };
        let class = self.class_of(object)?;
        Ok((class.top, class.kind == ClassKind::Box))
    }
}
