//! Names compiled functions for `perf`, which looks for them in `/tmp/perf-PID.map`.

use std::fs::OpenOptions;
use std::io::{self, Write as _};

use crate::image::{Settings, Symbol, Unit};
use crate::region::Origin;

/// Lists the functions of `unit`, if the settings ask for that or `perf record` is running.
pub(crate) fn list(unit: &Unit, origin: Origin, settings: &Settings) -> io::Result<()> {
    if !settings.perf_map && std::env::var_os("PERF_BUILDID_DIR").is_none() {
        return Ok(());
    }
    let mut lines = Vec::new();
    for Symbol { name, start, size } in unit.symbols.get() {
        writeln!(lines, "{:x} {size:x} {name}", origin.code(*start))?;
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    OpenOptions::new().create(true).append(true).open(path)?.write_all(&lines)
}
