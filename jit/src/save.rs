//! Saving a program as an image, and loading one.

use std::fs::{self, Permissions};
use std::io::Write as _;
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;
use std::sync::Arc;

use ilx_runtime::image::{Answer, Image, Request, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::compiler::{Compiler, Source};
use crate::{CompileStats, Cpu, Error, ImageError, Program, stable};

/// Images.
impl Program {
    /// The program as bytes that [`Program::load`] reads, here or in a host that has only
    /// `ilx-runtime`. They hold its machine code, and the module that it came from.
    ///
    /// A host without a compiler can call the entry points, and pass all that their signatures and
    /// those of the imports mention. It can call a generic one at the types that this program has
    /// been [asked for](Program::generic_function).
    ///
    /// Unless it was compiled with [`Options::prepare_image`](crate::Options::prepare_image), or
    /// loaded, this compiles it again.
    ///
    /// ```
    /// # use ilx_jit::{Imports, Instance, Options, Program, ilx};
    /// let module = ilx::parse("one.ilx", "fn one(): i64 { ldc i64 1; ret }")?.verify()?;
    /// let image = Program::compile(&module, &Options::default().prepare_image(true))?.save()?;
    ///
    /// // SAFETY: `save` has just made these bytes.
    /// let program = unsafe { Program::load(&image)? };
    /// assert_eq!(Instance::new(&program, Imports::new())?.call("one", &[])?, 1i64.into());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&self) -> Result<Vec<u8>, Error> {
        let Compiler { source, options, .. } = &*self.compiler;
        let (name, text) = match source {
            Source::Text { name, text } => (name, text),
            Source::Module(module) => {
                let prepared = Program::compile(module, &options.clone().prepare_image(true))?;
                repeat_requests(self, &prepared)?;
                return prepared.save();
            }
        };
        let newest = self.units().iter().last().map(|(_, unit)| &unit.request);
        if newest != Some(&Request::Objects) {
            self.ask(&Request::Objects)?;
        }
        let image = Image {
            platform: options.cpu.platform(&options.target),
            options: stable::encode_options(name, options),
            module: text.as_bytes(),
            native: &self.native_bytes(),
        };
        Ok(image.to_bytes())
    }

    /// As [`Program::save`], to a file. If it fails, an older file of that name is left as it was.
    pub fn save_file(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let bytes = self.save()?;
        let folder = path.parent().unwrap_or(Path::new("."));
        let permissions = Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        file.write_all(&bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }

    /// The program that [`Program::save`] made these bytes of. An image that is cut short or damaged
    /// is an error. One for another release of ILX, target or CPU is compiled again.
    ///
    /// # Safety
    /// An image holds machine code, which runs unchecked. The checksum finds accidents and not
    /// forgery, so trust the source of the bytes as you would that of a shared library.
    pub unsafe fn load(bytes: &[u8]) -> Result<Program, Error> {
        let image = Image::read(bytes)?;
        let (name, mut options) = stable::decode_options(&image.options)?;
        let text = str::from_utf8(image.module).map_err(|_| ImageError::Damaged)?;
        let source = Source::Text { name, text: text.into() };
        if image.platform.check().is_err() || !stable::is_this_compiler(&image.options) {
            if options.cpu.platform(&options.target).check().is_err() {
                options.cpu = Cpu::Native;
            }
            return Program::from_source(source, options, None);
        }
        let compiler = Arc::new(Compiler::new(source, options, None));
        // SAFETY: the caller's promise.
        let code = unsafe { ilx_runtime::Program::from_image(&image, Some(compiler.clone()))? };
        Ok(Program { code, compiler, stats: CompileStats::default() })
    }

    /// As [`Program::load`], from a file.
    ///
    /// # Safety
    /// As for [`Program::load`].
    pub unsafe fn load_file(path: impl AsRef<Path>) -> Result<Program, Error> {
        // SAFETY: the caller's promise.
        unsafe { Program::load(&fs::read(path)?) }
    }
}

/// Asks `to` for all that the host has asked of `from`, which is of the same module.
fn repeat_requests(from: &Program, to: &Program) -> Result<(), Error> {
    let mut types = Translation { from, to, known: FxHashMap::default() };
    for (_, unit) in from.units() {
        if let Some(request) = types.request(&unit.request) {
            to.ask(&request)?;
        }
    }
    Ok(())
}

/// Finds one program's types in another, which numbers them differently.
struct Translation<'a> {
    from: &'a Program,
    to: &'a Program,
    known: FxHashMap<Type, Option<Type>>,
}

impl Translation<'_> {
    /// There is none for what the host did not ask by a type that it can name.
    fn request(&mut self, request: &Request) -> Option<Request> {
        Some(match *request {
            Request::Function(index, ref args) => Request::Function(index, self.all(args)?),
            Request::Apply(ty, count) => Request::Apply(self.ty(ty)?, count),
            Request::New(ty) => Request::New(self.ty(ty)?),
            Request::Invoke(ty, ref name, ref args) => {
                Request::Invoke(self.ty(ty)?, name.clone(), self.all(args)?)
            }
            Request::HostClosure(ty) => Request::HostClosure(self.ty(ty)?),
            Request::Layout(ty) => Request::Layout(self.ty(ty)?),
            Request::Box(ty) => Request::Box(self.ty(ty)?),
            Request::Type(ref kind) => Request::Type(self.kind(kind.clone())?),
            Request::Load(_) | Request::Store(_) => request.clone(),
            Request::Start
            | Request::Objects
            | Request::Lazy(_)
            | Request::Class(_)
            | Request::Add
            | Request::Method { .. } => {
                return None;
            }
        })
    }

    fn ty(&mut self, ty: Type) -> Option<Type> {
        if let Some(&known) = self.known.get(&ty) {
            return known;
        }
        let kind = ilx::with_stack(|| self.kind(self.from.type_kind(ty)));
        let found = match kind.map(|kind| self.to.ask(&Request::Type(kind))) {
            Some(Ok(Answer::Type(found))) => Some(found),
            _ => None,
        };
        self.known.insert(ty, found);
        found
    }

    fn all(&mut self, types: &[Type]) -> Option<Box<[Type]>> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    fn kind(&mut self, kind: TypeKind) -> Option<TypeKind> {
        Some(match kind {
            TypeKind::Array(element) => TypeKind::Array(self.ty(element)?),
            TypeKind::Buffer(space, element) => TypeKind::Buffer(space, self.ty(element)?),
            TypeKind::Named(name, args) => TypeKind::Named(name, self.all(&args)?),
            TypeKind::Func(param, result) => TypeKind::Func(self.ty(param)?, self.ty(result)?),
            TypeKind::Unit
            | TypeKind::Str
            | TypeKind::Object
            | TypeKind::Scalar(_)
            | TypeKind::Other(_) => kind,
        })
    }
}
