//! The choice of instruction set.

use cranelift_codegen::isa;
use cranelift_codegen::settings::{self, Configurable};
use ilx_runtime::image::Platform;

/// Which processors a program's machine code must run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// Those that have every extension of this one.
    #[default]
    Native,
    /// All those of level x86-64-v2, which has SSE4.2 and no AVX.
    Portable,
}

impl Cpu {
    pub(crate) fn isa(self) -> isa::Builder {
        let mut builder = cranelift_native::builder_with_options(self == Cpu::Native)
            .expect("Cranelift supports x86-64");
        if self == Cpu::Portable {
            builder.enable("x86-64-v2").expect("Cranelift has this preset");
        }
        builder
    }

    /// Where the code can run.
    pub(crate) fn platform(self) -> Platform {
        let isa = self.isa().finish(settings::Flags::new(settings::builder()));
        let flags = isa.expect("the settings agree").isa_flags();
        let enabled = flags.iter().filter(|flag| flag.as_bool() == Some(true));
        Platform::here(
            enabled.filter_map(|flag| flag.name.strip_prefix("has_")).map(String::from).collect(),
        )
    }

    /// The extensions of the instruction set that the code may use, such as `avx2`.
    pub fn features(self) -> Vec<String> {
        self.platform().features
    }
}
