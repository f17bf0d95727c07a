//! The choice of instruction set.

use cranelift_codegen::isa;
use cranelift_codegen::settings::{self, Configurable};
use ilx_runtime::image::Platform;

use super::Target;

/// Which processors a program's machine code must run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// Those that have every extension of this one. For another [`Target`] it is as `Portable`.
    #[default]
    Native,
    /// All those of level x86-64-v2, which has SSE4.2 and no AVX; or on aarch64, all.
    Portable,
}

impl Cpu {
    pub(crate) fn isa(self, target: &Target) -> isa::Builder {
        let processor = target.processor();
        let mut builder = isa::lookup(target.0.clone()).expect("a target is built in");
        if self == Cpu::Native && target.is_host() {
            cranelift_native::infer_native_flags(&mut builder).expect("Cranelift runs here");
        } else {
            for name in processor.portable_extensions {
                builder.enable(name).expect("Cranelift has this preset");
            }
        }
        for name in processor.refused_settings {
            builder.set(name, "false").expect("Cranelift has this setting");
        }
        builder
    }

    /// Where the code can run.
    pub(crate) fn platform(self, target: &Target) -> Platform {
        let isa = self.isa(target).finish(settings::Flags::new(settings::builder()));
        let flags = isa.expect("the settings agree").isa_flags();
        let enabled = flags.iter().filter(|flag| flag.as_bool() == Some(true));
        let features = enabled.filter_map(|flag| flag.name.strip_prefix("has_")).map(String::from);
        Platform { target: target.name(), ..Platform::here(features.collect()) }
    }

    /// The extensions of this processor's instruction set that the code may use, such as `avx2`.
    pub fn features(self) -> Vec<String> {
        self.platform(&Target::default()).features
    }
}
