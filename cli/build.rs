//! Fingerprints the sources of the command and of the launcher. Two builds with one version number,
//! as from two commits, must not take each other's launcher or cached programs.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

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
    let mut hasher = DefaultHasher::new();
    for source in SOURCES.iter().filter(|source| Path::new(source).exists()) {
        hash(Path::new(source), &mut hasher)?;
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rustc-env=ILX_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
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
