//! What code is compiled for. All that the compiler knows of a processor is its [`Processor`], so a
//! build can write code for one that it does not run on.

mod aarch64;
mod cpu;
mod x86_64;

use std::fmt;
use std::str::FromStr;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::isa;
use ilx_runtime::image::{CodeOffset, Platform};
use target_lexicon::{
    Aarch64Architecture, Architecture, Environment, OperatingSystem, PointerWidth, Triple,
};

pub use cpu::Cpu;

/// A processor and an operating system. It is parsed from a target triple, and is by default the one
/// that this program runs on.
///
/// | triple | |
/// |---|---|
/// | `x86_64-unknown-linux-gnu` | also `-musl`, or `x86_64-linux` |
/// | `aarch64-unknown-linux-gnu` | likewise |
/// | `aarch64-apple-darwin` | |
///
/// Another processor than this one needs the Cargo feature `cross`.
///
/// ```
/// let error = "riscv64gc-unknown-linux-gnu".parse::<ilx_jit::Target>().unwrap_err();
/// assert!(error.to_string().starts_with("ILX does not compile for riscv64gc"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target(Triple);

/// Why a string is no [`Target`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// It does not name a target.
    #[error("`{0}` is not a target triple, such as aarch64-unknown-linux-gnu")]
    NotATriple(String),
    /// ILX has no runtime for that target.
    #[error(
        "ILX does not compile for {0}, but only for Linux on x86-64 or aarch64, and macOS on aarch64"
    )]
    Unsupported(String),
    /// This build lacks the code generator for that processor.
    #[error("this build of ILX cannot compile for {0}, since it lacks the Cargo feature `cross`")]
    NotBuiltIn(String),
}

impl Target {
    pub(crate) fn processor(&self) -> &'static Processor {
        self.parts().expect("a target is supported").0
    }

    /// Whether its code can run in this process, given the extensions that it uses.
    pub(crate) fn is_host(&self) -> bool {
        self.name() == Platform::here(Vec::new()).target
    }

    /// As [`Platform::target`] has it.
    pub(crate) fn name(&self) -> String {
        let (processor, system) = self.parts().expect("a target is supported");
        format!("{}-{system}", processor.name)
    }

    fn parts(&self) -> Option<(&'static Processor, &'static str)> {
        const AARCH64: Architecture = Architecture::Aarch64(Aarch64Architecture::Aarch64);
        let Triple { architecture, operating_system, environment, .. } = self.0;
        if self.0.pointer_width() != Ok(PointerWidth::U64) || environment == Environment::Android {
            return None;
        }
        match (architecture, operating_system) {
            (Architecture::X86_64, OperatingSystem::Linux) => Some((&x86_64::PROCESSOR, "linux")),
            (AARCH64, OperatingSystem::Linux) => Some((&aarch64::PROCESSOR, "linux")),
            (AARCH64, OperatingSystem::Darwin(_) | OperatingSystem::MacOSX(_)) => {
                Some((&aarch64::PROCESSOR, "macos"))
            }
            _ => None,
        }
    }
}

impl Default for Target {
    fn default() -> Target {
        Target(Triple::host())
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Target, TargetError> {
        let target = Target(text.parse().map_err(|_| TargetError::NotATriple(text.into()))?);
        if target.parts().is_none() {
            return Err(TargetError::Unsupported(text.into()));
        }
        isa::lookup(target.0.clone()).map_err(|_| TargetError::NotBuiltIn(text.into()))?;
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What the compiler must know of a processor, and of Cranelift's code for it.
pub(crate) struct Processor {
    /// As in [`std::env::consts::ARCH`].
    name: &'static str,
    /// The settings of Cranelift's that [`Cpu::Portable`] enables.
    portable_extensions: &'static [&'static str],
    /// Those that must be off, whatever the system would like.
    refused_settings: &'static [&'static str],

    /// How many integers, and how many floats, a function can take in registers.
    pub argument_registers: [usize; 2],
    /// How many of each it can return there.
    pub result_registers: [usize; 2],

    /// Whether an instruction gives the lesser or greater of floats as ILX defines those.
    pub has_float_extremes: bool,
    /// Whether Cranelift can take the address of a handler in a function of any size.
    pub reaches_any_handler: bool,
    /// Makes the branch whose test starts at an offset in some code use the flag of the arithmetic
    /// before it, and says whether it could.
    pub jump_on_flag: Option<fn(&mut [u8], usize) -> bool>,

    /// How many bytes a direct call can span, unless that is a whole region.
    pub call_reach: Option<usize>,
    /// The size of a *veneer*: what a unit calls in place of code that is too far away.
    pub veneer_bytes: usize,
    /// Writes a veneer, which is to be at the first offset, for the second.
    pub write_veneer: fn(&mut [u8], CodeOffset, Jump),
    /// Makes the start of some code, which is to be at the first offset, refer to the second.
    pub relocate: fn(&mut [u8], Reloc, CodeOffset, CodeOffset),

    pub elf: object::Architecture,
    pub frames: Frames,
}

/// Where a veneer goes, as an offset from the origin.
#[derive(Clone, Copy)]
pub(crate) enum Jump {
    To(CodeOffset),
    /// To the address that is in this word of the data.
    Through(u32),
}

/// How a function starts its frame, with DWARF's numbers for registers. From then on the frame
/// pointer is the address of its caller's, which the return address follows.
pub(crate) struct Frames {
    pub stack_pointer: gimli::Register,
    pub frame_pointer: gimli::Register,
    pub allocation_pointer: gimli::Register,
    pub return_address: gimli::Register,
    /// Whether a call pushes the return address, rather than leaving it in that register.
    pub call_pushes: bool,
    /// The offset in a function at which it has pushed its caller's frame pointer.
    pub after_push: u32,
    /// The offset at which it has its own.
    pub after_move: u32,
}
