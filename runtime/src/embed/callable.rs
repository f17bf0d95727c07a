//! Compiled code that the host calls, with arguments that a [`Writer`] makes.

use std::sync::Arc;

use ilx::host::wire::Word;
use ilx::host::{FromGuest, Handle, RunError, ToParams};

use super::handle::Kept;
use super::reader::Held;
use super::types::are_words;
use super::writer::Writer;
use super::{Result, closed_world, not_compiled};
use crate::Program;
use crate::image::{self, Answer, Convention, Request, Type};
use crate::vm::{Entry, Machine, Stop};

/// Writes one argument for each of the parameters that it is given.
pub(super) trait Arguments<'a>:
    FnOnce(&mut Writer<'a>, &[(Type, usize)]) -> Result<()>
{
}

impl<'a, F: FnOnce(&mut Writer<'a>, &[(Type, usize)]) -> Result<()>> Arguments<'a> for F {}

/// Compiled code, with what it takes and gives.
pub(super) struct Callable {
    pub entry: Entry,
    pub convention: Convention,
    /// Holding it keeps the module that has the code.
    _answer: Arc<image::Callable>,
}

impl Callable {
    pub fn new(program: &Program, request: Request) -> Result<Callable> {
        let Answer::Callable(callable) = program.ask(&request).map_err(not_compiled)? else {
            unreachable!("{request:?} has code")
        };
        let [thunk, code] =
            [callable.thunk, callable.code].map(|offset| program.origin().code(offset));
        let entry = Entry { thunk, code, units: callable.units };
        Ok(Callable { entry, convention: callable.convention.clone(), _answer: callable })
    }

    /// # Safety
    /// `machine` is an instance of the program that this was made for.
    #[inline]
    pub unsafe fn call<'a, R: FromGuest>(
        &self,
        machine: &'a mut Machine,
        arguments: impl Arguments<'a>,
    ) -> Result<R> {
        let mut writer = Writer::new(machine);
        writer.may_lend = true;
        self.write(&mut writer, arguments)?;
        let Writer { machine, slots, .. } = &mut writer;
        // SAFETY: the caller's promise, and the writer checked each argument against its type.
        unsafe {
            let ending = machine.call(self.entry, slots.as_mut_ptr());
            self.finish(machine, ending, slots)
        }
    }

    /// Nothing is lent, because a future that is forgotten could not end the loan.
    ///
    /// # Safety
    /// As for [`Callable::call`].
    pub async unsafe fn call_async<'a, R: FromGuest>(
        &self,
        machine: &'a mut Machine,
        arguments: impl Arguments<'a>,
    ) -> Result<R> {
        let mut writer = Writer::new(machine);
        self.write(&mut writer, arguments)?;
        // Settled, and with no loans, the writer holds nothing that forgetting it would lose.
        let Writer { machine, slots, .. } = &mut writer;
        // SAFETY: as for `call`.
        unsafe {
            let ending = machine.call_async(self.entry, slots).await;
            self.finish(machine, ending, slots)
        }
    }

    /// A call that needs no [`Writer`] or reader.
    ///
    /// # Safety
    /// As for [`Callable::call`]. `slots` holds the arguments, and the result is the word of an `R`.
    #[inline(always)]
    pub unsafe fn call_on_words<R: FromGuest>(
        &self,
        machine: &mut Machine,
        slots: &mut [u64],
    ) -> Result<R> {
        machine.release_dropped();
        // SAFETY: the caller's promise.
        unsafe { machine.call(self.entry, slots.as_mut_ptr()) }
            .map_err(|stop| machine.failed(*stop))?;
        machine.after_call();
        Ok(Word::take(&mut &*slots))
    }

    /// Leaves `writer` with the arguments, and with room for the result.
    #[inline(always)]
    fn write<'a>(&self, writer: &mut Writer<'a>, arguments: impl Arguments<'a>) -> Result<()> {
        let Convention { params, result } = &self.convention;
        writer.machine.release_dropped();
        arguments(writer, &params.parts)?;
        writer.settle(params);
        while writer.slots.len() < result.len() {
            writer.slots.push(0);
        }
        Ok(())
    }

    /// # Safety
    /// A call of this has just come to this `ending` in `machine`, and left `slots`.
    #[inline(always)]
    unsafe fn finish<R: FromGuest>(
        &self,
        machine: &mut Machine,
        ending: Result<(), Box<Stop>>,
        slots: &[u64],
    ) -> Result<R> {
        if let Err(stop) = ending {
            return Err(machine.failed(*stop));
        }
        let record = &self.convention.result;
        // SAFETY: the caller's promise.
        let held = unsafe { Held::new(record.parts[0].0, &slots[..record.len()]) };
        // The usual way builds the result where the caller wants it.
        if !machine.may_shrink() {
            return machine.read_as(held);
        }
        let result = machine.read_as(held);
        machine.after_call();
        result
    }
}

impl Machine {
    /// Ends a call that `stop` has stopped.
    #[cold]
    fn failed(&mut self, stop: Stop) -> RunError {
        let error = self.stopped(stop);
        self.after_call();
        error
    }
}

/// A closure of the guest's, with the code that applies it to some number of values; or an object,
/// with one of its methods.
#[derive(Clone)]
pub(super) struct Applier {
    closure: Handle,
    /// Made for the program of the instance that owns the closure.
    callable: Arc<Callable>,
}

impl Applier {
    /// `callable` was made for the program of the instance that owns `object`.
    pub fn bound(object: Handle, callable: Arc<Callable>) -> Applier {
        Applier { closure: object, callable }
    }

    pub fn new(machine: &mut Machine, closure: &Handle, count: usize) -> Result<Applier> {
        let root = machine.root_of(closure)?;
        let (ty, _) = machine.seen_as(root)?;
        let callable = match machine.embed().caches.appliers.get(&(ty, count)) {
            Some(callable) => Arc::clone(callable),
            None if count == 0 => {
                return Err(RunError::Mismatch("a closure needs an argument".into()));
            }
            None => {
                let program = machine.program();
                program.uncurry(ty, count)?;
                if !program.interface().is_open {
                    return Err(closed_world());
                }
                let callable = Arc::new(Callable::new(program, Request::Apply(ty, count))?);
                machine.embed().caches.appliers.insert((ty, count), Arc::clone(&callable));
                callable
            }
        };
        Ok(Applier { closure: closure.clone(), callable })
    }

    #[inline]
    pub fn call<'a, R: FromGuest>(
        &self,
        machine: &'a mut Machine,
        arguments: impl Arguments<'a>,
    ) -> Result<R> {
        let arguments = self.with_closure(machine, arguments)?;
        // SAFETY: `machine` owns the closure, as was just checked.
        unsafe { self.callable.call(machine, arguments) }
    }

    /// Whether it takes just the words of a `P`, and gives that of an `R`.
    #[inline(always)]
    pub fn is_of_words<P: ToParams, R: FromGuest>(&self) -> bool {
        let Convention { params, result } = &self.callable.convention;
        P::ARE_WORDS
            && are_words(&[R::WORD], &result.parts)
            && are_words(P::WORDS, &params.parts[1..])
    }

    /// # Safety
    /// It [is of words](Applier::is_of_words).
    #[inline(always)]
    pub unsafe fn call_on_words<P: ToParams, R: FromGuest>(
        &self,
        machine: &mut Machine,
        args: P,
    ) -> Result<R> {
        let root = machine.root_of(&self.closure)?;
        let [Kept::Root(index)] = *root.slots else { unreachable!("an object is one reference") };
        let mut slots = [machine.roots().get(index) as u64; 13];
        slots[1..].copy_from_slice(&args.to_words());
        // SAFETY: `machine` owns the closure, whose own type the code was made for.
        unsafe { self.callable.call_on_words(machine, &mut slots) }
    }

    pub async fn call_async<'a, R: FromGuest>(
        &self,
        machine: &'a mut Machine,
        arguments: impl Arguments<'a>,
    ) -> Result<R> {
        let arguments = self.with_closure(machine, arguments)?;
        // SAFETY: as above.
        unsafe { self.callable.call_async(machine, arguments).await }
    }

    /// The closure and then `arguments`, if `machine` owns the closure.
    #[inline(always)]
    fn with_closure<'s, 'a, A: Arguments<'a>>(
        &'s self,
        machine: &Machine,
        arguments: A,
    ) -> Result<impl Arguments<'a> + use<'s, 'a, A>> {
        let root = machine.root_of(&self.closure)?;
        Ok(move |writer: &mut Writer<'a>, params: &[(Type, usize)]| {
            writer.root(params[0].0, root)?;
            arguments(writer, &params[1..])
        })
    }
}
