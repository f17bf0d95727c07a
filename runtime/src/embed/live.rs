//! Adding modules to an instance, and reaching its statics.

use std::any::Any;
use std::sync::Arc;
use std::{fmt, io};

use ilx::host::{Admitted, FromGuest, HostData, Imports, RunError, ToGuest, ToParams, ValueType};
use ilx::link::{Member, NameSpace};
use ilx::{BodyId, Scope, Verified};

use super::callable::Callable;
use super::store::Caches;
use super::{DynamicFunction, Function, Result, Store, import, not_compiled};
use crate::image::{Export, Request};
use crate::vm::Machine;
use crate::{Error, Program};

/// About what the smallest module takes, in its page of code and the compiler's tables.
const MODULE_BYTES: usize = 16 << 10;
/// About what each of its instructions adds to that.
const INSTRUCTION_BYTES: usize = 128;
/// Dead modules are looked for once those added since the last time take this much,
const LEAST_GROWTH: usize = 1 << 20;
/// and this part of the heap and the modules before them, so that the cost of each stays constant.
const GROWTH_DIVISOR: usize = 4;

/// What an instance of a live program keeps for the modules to come.
#[derive(Default)]
pub(crate) struct Live {
    /// The `Imports<T>` that no module has asked for yet.
    pub spare_imports: Option<Box<dyn Any>>,
    /// The size of the modules added since dead ones were last looked for.
    growth: usize,
}

/// A module that was added to an instance. The module is not freed while this, or a function from it,
/// is held.
#[derive(Clone)]
pub struct Added {
    program: Program,
    member: Arc<Member>,
}

impl Added {
    /// As [`Program::function`], for a function of this module, even if that is private or has been
    /// shadowed. It can be called only in the instance that the module was added to.
    pub fn function<P: ToParams, R: FromGuest>(&self, name: &str) -> Result<Function<P, R>> {
        self.generic_function(name, &[])
    }

    /// As [`Added::function`], for a generic function, at these types.
    pub fn generic_function<P: ToParams, R: FromGuest>(
        &self,
        name: &str,
        type_args: &[ValueType],
    ) -> Result<Function<P, R>> {
        Function::new(self.dynamic_function(name, type_args)?)
    }

    /// As [`Added::generic_function`], for calling with [`Value`](crate::Value)s.
    pub fn dynamic_function(&self, name: &str, type_args: &[ValueType]) -> Result<DynamicFunction> {
        let found = self.program.find_added(Some(&self.member), NameSpace::Function, name)?;
        let missing = || RunError::Mismatch(format!("the module has no function named `{name}`"));
        DynamicFunction::new(&self.program, found.ok_or_else(missing)?, type_args)
    }
}

impl fmt::Debug for Added {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Added").finish_non_exhaustive()
    }
}

/// Live code. But for the statics, these need a program that was compiled with `Options::live`, and a
/// host that has the compiler. An import may use them too.
impl<T: HostData> Store<T> {
    /// The names that a new module can use: those of the program, and of what has been added.
    pub fn scope(&self) -> Result<Scope, Error> {
        Ok(self.program().grow(wanted)?.scope())
    }

    /// Compiles `module` into this instance, and no other. Its public names shadow any that were in
    /// [scope](Store::scope), and it redefines the `replaceable fn`s that it declares again. If it
    /// fails, nothing has changed.
    ///
    /// The module is freed once all those names have been shadowed in turn, and nothing else refers
    /// to its code, its types or its statics.
    pub fn add(&mut self, module: &Verified) -> Result<Added, Error> {
        self.add_module(module, true)
    }

    /// As [`Store::add`], as if all its declarations were private. This suits an expression that is
    /// evaluated once.
    pub fn add_unnamed(&mut self, module: &Verified) -> Result<Added, Error> {
        self.add_module(module, false)
    }

    /// How many added modules have not been freed. [`Store::collect`] frees all that are dead.
    pub fn module_count(&self) -> usize {
        self.program().module_count()
    }

    /// The value of the static `name`. The program must be live, or else have a world that is not
    /// closed by its entry points.
    pub fn get_static<R: FromGuest>(&mut self, name: &str) -> Result<R> {
        let program = self.program();
        let load = Callable::new(program, Request::Load(program.find_static(name)?))?;
        let in_static = |error: RunError| error.within(format_args!("the static `{name}`"));
        let ty = load.convention.result.parts[0].0;
        program.check_wanted(&R::value_type(), ty).map_err(in_static)?;
        // SAFETY: it is this instance's program.
        unsafe { load.call(self.machine(), |_, _| Ok(())) }
    }

    /// Stores `value` in the static `name`, as for [`Store::get_static`].
    pub fn set_static(&mut self, name: &str, value: impl ToGuest + Admitted<T>) -> Result<()> {
        let program = self.program();
        let store = Callable::new(program, Request::Store(program.find_static(name)?))?;
        let in_static = |error: RunError| error.within(format_args!("the static `{name}`"));
        // SAFETY: it is this instance's program.
        unsafe {
            store.call(self.machine(), |writer, params| {
                // A slice would outlive the call that it is lent to.
                writer.may_lend = false;
                writer.one(params[0].0, value).map_err(in_static)
            })
        }
    }

    fn add_module(&mut self, module: &Verified, is_named: bool) -> Result<Added, Error> {
        let program = self.program().clone();
        let member = program.grow(wanted)?.bind(module, is_named)?;
        let machine = self.machine();
        let indices: Vec<usize> = member.imports().map(|_| machine.reserve_function()).collect();
        if let Err(error) = self.compile(&program, &member, &indices) {
            indices.into_iter().for_each(|index| self.machine().release_function(index));
            return Err(error);
        }
        let cells = program.grow(wanted)?.publish(&member);
        self.machine().set_cells(&cells);
        self.machine().note_growth(module);
        Ok(Added { program, member })
    }

    /// Makes `member` ready to run, with its new imports at `indices`.
    fn compile(
        &mut self,
        program: &Program,
        member: &Member,
        indices: &[usize],
    ) -> Result<(), Error> {
        let declared = program.grow(wanted)?.add(member, indices)?;
        let machine = self.machine();
        machine.catch_up().map_err(|_| io::Error::from(io::ErrorKind::OutOfMemory))?;
        let spare = machine.embed().live.spare_imports.as_mut().and_then(|it| it.downcast_mut());
        let spare: &mut Imports<T> = spare.expect("an instance of a live program keeps them");
        for (&index, function) in indices.iter().zip(import::link(program, &declared, spare)?) {
            machine.set_function(index, function);
        }
        Ok(())
    }
}

fn wanted() -> String {
    "the code of a new module".into()
}

impl Machine {
    /// Frees the dead modules, if enough have been added that it is time to.
    fn note_growth(&mut self, module: &Verified) {
        let functions = module.function_ids().map(BodyId::Function);
        let bodies = functions.chain(module.type_ids().map(BodyId::Closure));
        let instructions: usize =
            bodies.filter_map(|it| module.body(it)).map(|it| it.code.len()).sum();
        let size = self.heap_size() + self.program().module_count() * MODULE_BYTES;
        let is_stress_test = self.program().interface().settings.collect_always;
        let state = self.embed();
        // The caches would keep the modules that this one has shadowed.
        state.caches = Caches::default();
        state.live.growth += MODULE_BYTES + instructions * INSTRUCTION_BYTES;
        if is_stress_test || state.live.growth > LEAST_GROWTH.max(size / GROWTH_DIVISOR) {
            self.collect_everything();
        }
    }

    /// Frees all that neither the guest nor the host can reach.
    pub(super) fn collect_everything(&mut self) {
        self.let_go();
        self.collect();
    }

    /// Gives up what the instance holds for the host, and the host no longer needs.
    pub(super) fn let_go(&mut self) {
        self.release_dropped();
        if self.program().as_fork().is_some() {
            self.embed().caches = Caches::default();
            self.embed().live.growth = 0;
            // Code is not freed while a unit waits to be started. If that fails, it stays.
            _ = self.catch_up();
        }
    }
}

impl Program {
    /// Asks the compiler of a fork for a name. Any other program has nothing added.
    fn find_added(
        &self,
        within: Option<&Member>,
        space: NameSpace,
        name: &str,
    ) -> Result<Option<(usize, Export)>> {
        match self.grow(wanted) {
            Ok(mut growing) => Ok(growing.find(within, space, name)),
            Err(Error::NotLive | Error::NoCompiler(_)) => Ok(None),
            Err(error) => Err(not_compiled(error)),
        }
    }

    /// What `name` means now: `exported`, which is what it meant when the program was compiled, unless
    /// an added module has shadowed that.
    pub(super) fn find_newest(
        &self,
        space: NameSpace,
        name: &str,
        exported: Option<(usize, Export)>,
    ) -> Result<Option<(usize, Export)>> {
        if exported.is_some() && !self.as_fork().is_some_and(|fork| fork.has_new_names()) {
            return Ok(exported);
        }
        Ok(self.find_added(None, space, name)?.or(exported))
    }

    fn find_static(&self, name: &str) -> Result<usize> {
        let statics = self.interface().statics.get();
        let exported = statics.binary_search_by(|it| (**it).cmp(name)).ok().map(|index| {
            let name = statics[index].clone();
            (index, Export { name, type_param_count: 0, param_names: Vec::new() })
        });
        let found = self.find_newest(NameSpace::Static, name, exported)?;
        found.map(|(index, _)| index).ok_or_else(|| {
            RunError::Mismatch(if self.interface().is_open {
                format!("the module has no static named `{name}`")
            } else {
                "the host can reach no static, since the entry points close the world".into()
            })
        })
    }
}
