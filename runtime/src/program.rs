//! Programs: the units of an image at their addresses, and the way to get more.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::image::{Answer, Image, Interface, Request, Type, TypeKind, Unit};
use crate::region::{Origin, Region};
use crate::{Error, ImageError, os, perf};

/// What a compiler is sure to find free, for a stack of 8 MiB and its tables. It cannot survive a
/// refusal.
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
pub type Units = boxcar::Vec<Unit>;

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
}

struct Shared {
    interface: Interface,
    origin: Origin,
    units: Units,
    /// Locked for a look-up, and never while compiling.
    index: RwLock<Index>,
    /// Locked for as long as a unit takes to compile, so no trap or collection may need it.
    region: Mutex<Region>,
    compiler: Option<Arc<dyn Compiler>>,
}

/// What the first so many units tell the host. A loaded unit is read only when the others fall short.
#[derive(Default)]
struct Index {
    units: usize,
    answers: FxHashMap<Request, Answer>,
    types: FxHashMap<Type, TypeKind>,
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
        let mut index = self.0.index.write().unwrap_or_else(PoisonError::into_inner);
        loop {
            if let Some(found) = look_up(&index) {
                return Some(found);
            }
            let tables = self.units().get(index.units)?.host_tables.get();
            index.answers.extend(tables.answers.iter().cloned());
            for (ty, kind) in &tables.types {
                index.answers.insert(Request::Type(kind.clone()), Answer::Type(*ty));
                index.types.insert(*ty, kind.clone());
            }
            index.units += 1;
        }
    }

    fn region(&self) -> MutexGuard<'_, Region> {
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
        mut region: Region,
        compiler: Option<Arc<dyn Compiler>>,
    ) -> Result<Program, Error> {
        units.iter().try_for_each(|unit| perf::list(unit, region.origin(), &interface.settings))?;
        // SAFETY: the caller's promise.
        unsafe { region.add(&units)? };
        Ok(Program(Arc::new(Shared {
            interface,
            origin: region.origin(),
            units: units.into_iter().collect(),
            index: RwLock::default(),
            region: Mutex::new(region),
            compiler,
        })))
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
        let units: Vec<&Unit> = self.units().iter().map(|(_, unit)| unit).collect();
        let native = Native { interface: self.interface(), units, code: region.code() };
        postcard::to_stdvec(&native).expect("the tables are plain data")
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
        if let Some(answer) = known() {
            return Ok(answer);
        }
        let compiler =
            self.0.compiler.as_ref().ok_or_else(|| Error::NoCompiler(self.wanted(request)))?;
        let region = &mut *self.region();
        // Another thread may have asked the same meanwhile.
        if let Some(answer) = known() {
            return Ok(answer);
        }
        drop(os::Mapping::new(COMPILER_BYTES, os::Access::Write)?);
        let unit = compiler.extend(request, self.units(), region)?;
        perf::list(&unit, self.origin(), &self.interface().settings)?;
        // SAFETY: the compiler's promise.
        unsafe { region.add(std::slice::from_ref(&unit))? };
        self.0.units.push(unit);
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
