//! Kernels whose launches Rust checks against their parameters.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use ilx::Verified;
use ilx_opencl::Argument;

use crate::{
    Buffer, Data, DefinitionError, Device, Error, Exp, Grid, Launch, ModuleBuilder, Options, Slice,
    Source, Ty, param,
};

/// Defines a kernel from a name and a closure, and gives its [`Definition`] or a
/// [`DefinitionError`]. Each parameter is an [`Exp`] of [`Data`], or a [`Global`](crate::Global).
#[macro_export]
macro_rules! kernel {
    ($name:ident, |$($param:ident: $ty:ty),+ $(,)?| $body:expr $(,)?) => {
        $crate::Definition::<($($ty,)+)>::new(
            stringify!($name),
            &[$(stringify!($param)),+],
            |($($param,)+)| $body,
        )
    };
}

/// A type that a kernel can take: [`Data`], or a global [`Slice`] of it.
pub trait Param: Ty {
    /// What the host passes for it.
    type Arg<'a>: Into<Argument<'a>>;
}

impl<T: Data> Param for T {
    type Arg<'a> = T;
}

impl<T: Data> Param for Slice<T> {
    type Arg<'a> = &'a Buffer<T>;
}

/// The parameters of a kernel: a tuple of one to twelve [`Exp`]s of [`Param`]s.
pub trait Params {
    /// The tuple that the host passes for them.
    type Args<'a>;

    #[doc(hidden)]
    fn declare(names: &[&str]) -> Self;
    #[doc(hidden)]
    fn arguments<'a>(args: Self::Args<'a>) -> Vec<Argument<'a>>;
}

/// Implements `Params` for each tuple that starts with the first list and goes on into the second.
macro_rules! params {
    ([$($index:tt $T:ident)+] $next_index:tt $Next:ident $($rest:tt)*) => {
        params!([$($index $T)+]);
        params!([$($index $T)+ $next_index $Next] $($rest)*);
    };
    ([$($index:tt $T:ident)+]) => {
        impl<$($T: Param),+> Params for ($(Exp<$T>,)+) {
            type Args<'a> = ($($T::Arg<'a>,)+);

            #[track_caller]
            fn declare(names: &[&str]) -> Self {
                ($(param::<$T>(names.get($index).unwrap_or(&"arg")),)+)
            }

            fn arguments<'a>(args: Self::Args<'a>) -> Vec<Argument<'a>> {
                vec![$(args.$index.into()),+]
            }
        }
    };
}

params!([0 A] 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);

/// A kernel as ILX, ready for any device. [`kernel!`] makes one.
pub struct Definition<P> {
    module: Verified,
    name: ilx::Name,
    params: PhantomData<fn(P)>,
}

impl<P: Params> Definition<P> {
    /// What [`kernel!`] expands to. `names` are those of the parameters in the generated code.
    #[track_caller]
    pub fn new(name: &str, names: &[&str], body: impl FnOnce(P)) -> Result<Self, DefinitionError> {
        let mut module = ModuleBuilder::new();
        let function = module.function(name, || body(P::declare(names)));
        let module = module.finish()?;
        Ok(Definition { name: module[function].name.clone(), module, params: PhantomData })
    }

    /// The module that holds the kernel, with its closures still in it.
    pub fn module(&self) -> &Verified {
        &self.module
    }

    /// The kernel in OpenCL C. This needs no driver.
    pub fn translate(&self, options: &Options) -> Result<Source, Error> {
        ilx_opencl::translate(&self.module, &self.name, options)
    }

    /// Builds the kernel for a device, with the default options.
    pub fn compile(&self, device: &Device) -> Result<Kernel<P>, Error> {
        self.compile_with(device, &Options::default())
    }

    /// Builds the kernel for a device.
    pub fn compile_with(&self, device: &Device, options: &Options) -> Result<Kernel<P>, Error> {
        Ok(Kernel { untyped: device.compile(&self.translate(options)?)?, params: PhantomData })
    }
}

impl<P> fmt::Debug for Definition<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Definition").field(&self.name).finish()
    }
}

/// A kernel that is built for a device. Clones are cheap, and any thread may launch it.
pub struct Kernel<P> {
    untyped: ilx_opencl::Kernel,
    params: PhantomData<fn(P)>,
}

impl<P: Params> Kernel<P> {
    /// The same kernel, whose arguments are checked only when it is launched.
    pub fn untyped(&self) -> &ilx_opencl::Kernel {
        &self.untyped
    }

    /// The most items that a work-group of this kernel can have.
    pub fn max_group_size(&self) -> usize {
        self.untyped.max_group_size()
    }

    /// Runs a kernel whose items plainly keep apart, waits for it, and gives its time on the
    /// device. [`ilx_opencl::Kernel::launch`] says which kernels those are.
    pub fn launch(&self, grid: impl Into<Grid>, args: P::Args<'_>) -> Result<Duration, Error> {
        self.untyped.launch(grid, &P::arguments(args))
    }

    /// As [`Kernel::launch`], for any kernel.
    ///
    /// # Safety
    ///
    /// No items race, and each group takes its barriers together, as
    /// [`ilx_opencl::Kernel::launch_trusted`] spells out.
    pub unsafe fn launch_trusted(
        &self,
        grid: impl Into<Grid>,
        args: P::Args<'_>,
    ) -> Result<Duration, Error> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue(grid, args) }?.wait()
    }

    /// Queues a run of the kernel, and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch_trusted`], and that even if an earlier launch traps.
    pub unsafe fn enqueue(
        &self,
        grid: impl Into<Grid>,
        args: P::Args<'_>,
    ) -> Result<Launch, Error> {
        // SAFETY: the caller's promise.
        unsafe { self.untyped.enqueue(grid, &P::arguments(args)) }
    }
}

impl<P> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        Kernel { untyped: self.untyped.clone(), params: PhantomData }
    }
}

impl<P> fmt::Debug for Kernel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.untyped.fmt(f)
    }
}
