//! Fingerprints the sources of the command and of the launcher. Two builds with one version number,
//! as from two commits, must not take each other's launcher or cached programs.
//!
//! It also says what this build can do: `cfg(native)` is to compile and run machine code, and
//! `cfg(executables)` is `ilx build`.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{env, fs, io};

/// In a published package only the first two exist, and the lock file fixes the rest.
const SOURCES: &[&str] = &[
    "src",
    "Cargo.lock",
    "../Cargo.lock",
    "../erase/src",
    "../ilx/src",
    "../jit/src",
    "../langs/ocaml/src",
    "../langs/ocaml/stdlib",
    "../lower/src",
    "../runtime/src",
];

fn main() -> io::Result<()> {
    configure();
    let mut hasher = DefaultHasher::new();
    for source in SOURCES.iter().filter(|source| Path::new(source).exists()) {
        hash(Path::new(source), &mut hasher)?;
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rustc-env=ILX_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

fn configure() {
    let [os, arch] =
        ["OS", "ARCH"].map(|part| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    // `Cargo.toml` names the same targets.
    let is_supported =
        matches!((&*os, &*arch), ("linux", "x86_64" | "aarch64") | ("macos", "aarch64"));
    println!("cargo::rustc-check-cfg=cfg(native, executables)");
    if is_supported && env::var_os("CARGO_FEATURE_NATIVE").is_some() {
        println!("cargo::rustc-cfg=native");
        // An executable is ELF. Mach-O would need a new segment, and then a new signature.
        if os == "linux" {
            println!("cargo::rustc-cfg=executables");
        }
    }
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash(entry, hasher))?;
    } else if path.is_file() {
        hasher.write(&fs::read(path)?);
    }
    Ok(())
}
