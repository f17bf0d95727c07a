//! The report of `ilx run --stats`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use ilx_lower::{Pass, PassReport};

#[derive(Default)]
pub struct Stats(String);

impl Stats {
    pub fn timed<T>(&mut self, phase: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.time(phase, start.elapsed());
        result
    }

    pub fn time(&mut self, phase: &str, time: Duration) {
        self.line(phase, format!("{:.2} ms", time.as_secs_f64() * 1e3));
    }

    pub fn passes(&mut self, report: &PassReport) {
        for &pass in Pass::ALL {
            let stats = report.of(pass);
            let milliseconds = stats.time.as_secs_f64() * 1e3;
            self.0 += &format!("  {pass:<18}{milliseconds:>8.2} ms{:>8} changes\n", stats.changes);
        }
        self.line("changes", report.changes().to_string());
        if let Some((pass, function)) = report.last_change() {
            self.line("last change", format!("{pass}, to {function}"));
        }
    }

    pub fn line(&mut self, name: &str, value: String) {
        self.0 += &format!("{:<18}{value}\n", format!("{name}:"));
    }

    /// Writes out the lines so far.
    pub fn print(&mut self) -> io::Result<()> {
        io::stderr().write_all(std::mem::take(&mut self.0).as_bytes())
    }
}

/// The most memory that this process has had resident, in KiB.
pub fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}
