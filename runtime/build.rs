//! Fingerprints this crate's sources. Machine code depends on the layouts that they define, so two
//! builds with one version number, as from two commits, must not take each other's images.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut hasher = crc32fast::Hasher::new();
    hash(Path::new("src"), &mut hasher)?;
    println!("cargo::rustc-env=ILX_RUNTIME_FINGERPRINT={:08x}", hasher.finalize());
    println!("cargo::rerun-if-changed=src");
    Ok(())
}

fn hash(path: &Path, hasher: &mut crc32fast::Hasher) -> io::Result<()> {
    if path.is_dir() {
        let mut entries =
            fs::read_dir(path)?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash(entry, hasher))?;
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        fs::read_to_string(path)?.lines().for_each(|line| hasher.update(line.as_bytes()));
    }
    Ok(())
}
