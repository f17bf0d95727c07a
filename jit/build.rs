//! Fingerprints the compiler's sources. A loaded program gets late code by replaying its compilation,
//! so two builds with one version number, as from two commits, must not take each other's images.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut hasher = crc32fast::Hasher::new();
    // A published package has no such neighbours, and its version number tells it apart.
    for folder in ["src", "../ilx/src", "../erase/src", "../lower/src"] {
        if Path::new(folder).is_dir() {
            hash(Path::new(folder), &mut hasher)?;
            println!("cargo::rerun-if-changed={folder}");
        }
    }
    println!("cargo::rustc-env=ILX_COMPILER_FINGERPRINT={:08x}", hasher.finalize());
    Ok(())
}

fn hash(path: &Path, hasher: &mut crc32fast::Hasher) -> io::Result<()> {
    if path.is_dir() {
        let mut entries =
            fs::read_dir(path)?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash(entry, hasher))?;
    } else if path.extension().is_some_and(|extension| extension == "rs" || extension == "ilx") {
        fs::read_to_string(path)?.lines().for_each(|line| hasher.update(line.as_bytes()));
    }
    Ok(())
}
