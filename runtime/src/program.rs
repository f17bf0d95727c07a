//! Programs: the units of an image at their addresses, and the way to get more.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::image::{Answer, HostTables, Image, Interface, Request, Type, TypeKind, Unit};
use crate::live::{Fork, Linker};
use crate::region::{Origin, Region};
use crate::{Error, ImageError, os, perf};

/// What a compiler is sure to find free, for a stack of 8 MiB and its tables.
const COMPILER_BYTES: usize = 12 << 20;

/// A module's native code, which any number of [`Instance`](crate::Instance)s on any threads share.
///
/// A clone is cheap. The code is freed with the last clone or instance.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

/// A [`Program`], or anything that dereferences to one, as `ilx_jit::Program` and an `Arc` do.
// Rust would coerce most of those by itself, but not `&Program::compile(..)?`.
pub trait AsProgram {
    /// The program.
    fn as_program(&self) -> &Program;
}

impl AsProgram for Program {
    fn as_program(&self) -> &Program {
        self
    }
}

impl<T: Deref<Target: AsProgram>> AsProgram for T {
    fn as_program(&self) -> &Program {
        self.deref().as_program()
    }
}

/// The units of a program, oldest first. Reading them takes no lock, even while one is being added.
pub type Units = boxcar::Vec<Arc<Unit>>;

/// What supplies late code.
///
/// # Safety
/// The runtime runs what it is given, and believes its tables.
pub unsafe trait Compiler: Send + Sync {
    /// The unit that follows `earlier` and answers `request`, with its code placed in `region`. The
    /// runtime may fail to add it, so only `earlier` says what the program has.
    fn extend(
        &self,
        request: &Request,
        earlier: &Units,
        region: &mut Region,
    ) -> Result<Unit, Error>;

    /// The compiler of a fork of a live program, which has these units.
    fn fork(self: Arc<Self>, units: &Units) -> Box<dyn Linker>;
}

struct Shared {
    interface: Arc<Interface>,
    origin: Origin,
    units: Units,
    /// Locked for a look-up, and never while compiling.
    index: RwLock<Index>,
    /// Locked for as long as a unit takes to compile, so no trap or collection may need it.
    region: Mutex<Region>,
    compiler: Option<Arc<dyn Compiler>>,
    /// If it is one instance's copy of a live program.
    fork: Option<Fork>,
    /// The region's, which an instance must read without waiting for the lock.
    foreign_target: Option<String>,
}

impl Shared {
    /// # Safety
    /// As for [`Program::new`].
    unsafe fn new(
        interface: Arc<Interface>,
        units: Vec<Arc<Unit>>,
        mut region: Region,
        compiler: Option<Arc<dyn Compiler>>,
    ) -> Result<Shared, Error> {
        units.iter().try_for_each(|unit| perf::list(unit, region.origin(), &interface.settings))?;
        // SAFETY: the caller's promise.
        unsafe { region.add(&Vec::from_iter(units.iter().map(Arc::as_ref)))? };
        Ok(Shared {
            interface,
            origin: region.origin(),
            foreign_target: region.foreign_target.clone(),
            units: units.into_iter().collect(),
            index: RwLock::default(),
            region: Mutex::new(region),
            compiler,
            fork: None,
        })
    }
}

/// What the first so many units tell the host. A loaded unit is read only when the others fall short.
#[derive(Default)]
pub(crate) struct Index {
    units: usize,
    pub answers: FxHashMap<Request, Answer>,
    pub types: FxHashMap<Type, TypeKind>,
}

impl Index {
    /// An earlier answer stays, since the host's hold on it is what keeps its module.
    pub fn absorb(&mut self, tables: &HostTables) {
        for (request, answer) in &tables.answers {
            self.answers.entry(request.clone()).or_insert_with(|| answer.clone());
        }
        for (ty, kind) in &tables.types {
            self.answers.insert(Request::Type(kind.clone()), Answer::Type(*ty));
            self.types.insert(*ty, kind.clone());
        }
    }
}

/// A compiler cannot survive a refusal of memory.
pub(crate) fn check_room_for_compiler() -> Result<(), Error> {
    Ok(os::Mapping::new(COMPILER_BYTES, os::Access::Write).map(drop)?)
}

/// The part of an image that only its own release can read.
#[derive(Serialize, Deserialize)]
struct Native<'a, I, U> {
    interface: I,
    units: Vec<U>,
    #[serde(with = "serde_bytes")]
    code: &'a [u8],
}

impl Program {
    /// The program that `ilx_jit::Program::save` made these bytes of. An image that is cut short or
    /// damaged is an error, and so is one for another release of ILX or another CPU.
    ///
    /// Without a compiler, the program can do only what was compiled before it was saved.
    ///
    /// # Safety
    /// An image holds machine code, which runs unchecked. The checksum finds accidents and not
    /// forgery, so trust the source of the bytes as you would that of a shared library.
    pub unsafe fn load(bytes: &[u8]) -> Result<Program, Error> {
        // SAFETY: the caller's promise.
        unsafe { Program::from_image(&Image::read(bytes)?, None) }
    }

    /// As [`Program::load`], from a file.
    ///
    /// # Safety
    /// As for [`Program::load`].
    pub unsafe fn load_file(path: impl AsRef<Path>) -> Result<Program, Error> {
        // SAFETY: the caller's promise.
        unsafe { Program::load(&std::fs::read(path)?) }
    }

    /// Whether a call may stop to compile, as one does that instantiates generic code without
    /// bound. Where there is no compiler, it traps at that point.
    pub fn needs_compiler(&self) -> bool {
        self.units().iter().any(|(_, unit)| unit.has_lazy_calls)
    }

    /// Whether `other` is a clone of this.
    #[inline]
    pub(crate) fn is(&self, other: &Program) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        self.0.origin
    }

    fn find<T>(&self, look_up: impl Fn(&Index) -> Option<T>) -> Option<T> {
        if let Some(found) = look_up(&self.0.index.read().unwrap_or_else(PoisonError::into_inner)) {
            return Some(found);
        }
        let mut index = self.index();
        loop {
            if let Some(found) = look_up(&index) {
                return Some(found);
            }
            let tables = self.units().get(index.units)?.host_tables.get();
            index.absorb(tables);
            index.units += 1;
        }
    }

    pub(crate) fn index(&self) -> RwLockWriteGuard<'_, Index> {
        self.0.index.write().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn as_fork(&self) -> Option<&Fork> {
        self.0.fork.as_ref()
    }

    /// The program for a new instance to run: a fork of this if it is live, and otherwise itself.
    pub(crate) fn for_instance(&self) -> Result<Program, Error> {
        if let Some(target) = &self.0.foreign_target {
            return Err(Error::OtherTarget(target.clone()));
        }
        if !self.interface().is_live {
            return Ok(self.clone());
        }
        let parent = self.as_fork().map_or(self, |fork| &fork.parent);
        let original = parent.region();
        let units: Vec<Arc<Unit>> = parent.units().iter().map(|(_, unit)| unit.clone()).collect();
        let linker = parent.0.compiler.clone().map(|compiler| compiler.fork(parent.units()));
        let mut region = Region::new()?;
        region.place_code(original.code().len())?.1.copy_from_slice(original.code());
        drop(original);
        // SAFETY: the units were made for this code.
        let mut shared = unsafe { Shared::new(parent.0.interface.clone(), units, region, None)? };
        let region = shared.region.get_mut().unwrap_or_else(PoisonError::into_inner);
        shared.fork = Some(Fork::new(parent.clone(), linker, region));
        Ok(Program(Arc::new(shared)))
    }

    pub(crate) fn region_lock(&self) -> &Mutex<Region> {
        &self.0.region
    }

    pub(crate) fn region(&self) -> MutexGuard<'_, Region> {
        // A compiler that panicked has added nothing.
        self.0.region.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// For the compiler.
#[doc(hidden)]
impl Program {
    /// # Safety
    /// `interface` and `units` are what the compiler made of one module, and their code has been
    /// placed in `region`, which has no unit yet.
    pub unsafe fn new(
        interface: Interface,
        units: Vec<Unit>,
        region: Region,
        compiler: Option<Arc<dyn Compiler>>,
    ) -> Result<Program, Error> {
        let units = units.into_iter().map(Arc::new).collect();
        // SAFETY: the caller's promise.
        Ok(Program(Arc::new(unsafe { Shared::new(Arc::new(interface), units, region, compiler)? })))
    }

    /// # Safety
    /// As for [`Program::load`].
    pub unsafe fn from_image(
        image: &Image,
        compiler: Option<Arc<dyn Compiler>>,
    ) -> Result<Program, Error> {
        image.platform.check()?;
        let Native { interface, units, code } =
            postcard::from_bytes(image.native).map_err(|_| ImageError::Damaged)?;
        let mut region = Region::new()?;
        // Pages may be larger here than where it was saved.
        let (_, place) = region.place_code(code.len())?;
        let padding = place.len() - code.len();
        place[padding..].copy_from_slice(code);
        // SAFETY: the caller's promise.
        unsafe { Program::new(interface, units, region, compiler) }
    }

    /// The [`Image::native`] of the program as it is now.
    pub fn native_bytes(&self) -> Vec<u8> {
        let region = self.region();
        let units: Vec<&Unit> = self.units().iter().map(|(_, unit)| &**unit).collect();
        let native = Native { interface: self.interface(), units, code: region.code() };
        postcard::to_stdvec(&native).expect("the tables are plain data")
    }

    /// How many bytes of its region have been used for code and data, freed or not.
    pub fn region_bytes(&self) -> usize {
        self.region().used().len()
    }

    pub fn interface(&self) -> &Interface {
        &self.0.interface
    }

    pub fn units(&self) -> &Units {
        &self.0.units
    }

    /// What `ty`, which an answer mentioned, is made of.
    pub fn type_kind(&self, ty: Type) -> TypeKind {
        self.find(|index| index.types.get(&ty).cloned())
            .expect("a unit lists the types it mentions")
    }

    /// The answer to `request`, which is compiled now if no unit has it.
    pub fn ask(&self, request: &Request) -> Result<Answer, Error> {
        let known = || self.find(|index| index.answers.get(request).cloned());
        if let Some(fork) = self.as_fork()
            && let Request::Type(kind @ TypeKind::Named(..)) = request
            && fork.has_new_names()
        {
            let found = self.grow(|| self.wanted(request))?.find_type(kind);
            return Ok(found.map_or(Answer::Nothing, Answer::Type));
        }
        if let Some(answer) = known() {
            return Ok(answer);
        }
        if self.as_fork().is_some() {
            let mut growing = self.grow(|| self.wanted(request))?;
            return known().map_or_else(|| growing.extend(request), Ok);
        }
        let compiler =
            self.0.compiler.as_ref().ok_or_else(|| Error::NoCompiler(self.wanted(request)))?;
        let region = &mut *self.region();
        // Another thread may have asked the same meanwhile.
        if let Some(answer) = known() {
            return Ok(answer);
        }
        check_room_for_compiler()?;
        let unit = compiler.extend(request, self.units(), region)?;
        perf::list(&unit, self.origin(), &self.interface().settings)?;
        // SAFETY: the compiler's promise.
        unsafe { region.add(&[&unit])? };
        self.0.units.push(Arc::new(unit));
        Ok(known().unwrap_or(Answer::Nothing))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("source", &self.interface().source_name)
            .finish_non_exhaustive()
    }
}
