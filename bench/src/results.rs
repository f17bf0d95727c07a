//! What a suite measured.

use crate::process::Finished;
use crate::suite::Suite;

/// One program on one toolchain. Times are CPU times.
#[derive(Clone, Copy)]
pub struct Sample {
    pub run_ms: f64,
    pub compile_ms: f64,
    pub peak_mib: f64,
    /// The part of the run spent compiling. ILX alone reports it.
    pub lazy_ms: f64,
    /// ILX alone reports it.
    pub allocated_mib: f64,
}

impl Sample {
    pub fn new(compile_ms: f64, run: &Finished) -> Sample {
        Sample {
            run_ms: run.cpu_ms,
            compile_ms,
            peak_mib: run.peak_mib,
            lazy_ms: 0.0,
            allocated_mib: 0.0,
        }
    }

    /// The faster run and the faster build, with the larger peak.
    pub fn best(self, other: Sample) -> Sample {
        Sample {
            compile_ms: self.compile_ms.min(other.compile_ms),
            peak_mib: self.peak_mib.max(other.peak_mib),
            ..if other.run_ms < self.run_ms { other } else { self }
        }
    }
}

/// One of the figures of a [`Sample`].
pub type Figure = fn(Sample) -> f64;

pub const RUN: Figure = |sample| sample.run_ms;
pub const COMPILE: Figure = |sample| sample.compile_ms;
pub const PEAK: Figure = |sample| sample.peak_mib;

pub struct Row {
    pub name: String,
    /// One for each toolchain, unless it lacks this program or failed on it.
    pub samples: Vec<Option<Sample>>,
}

impl Row {
    pub fn get(&self, toolchain: usize, figure: Figure) -> Option<f64> {
        self.samples[toolchain].map(figure)
    }

    /// ILX's figure over that of `peer`.
    pub fn ratio(&self, peer: usize, figure: Figure) -> Option<f64> {
        Some(self.get(0, figure)? / self.get(peer, figure)?)
    }
}

pub struct Results {
    pub suite: Suite,
    /// The toolchains, ILX first.
    pub labels: Vec<String>,
    pub runs: u64,
    pub rows: Vec<Row>,
    pub failed: bool,
}

impl Results {
    /// The geometric mean of [`Row::ratio`] over the rows that have one, but the program `except`.
    pub fn mean_ratio(&self, peer: usize, figure: Figure, except: Option<&str>) -> Option<f64> {
        let rows = self.rows.iter().filter(|row| Some(row.name.as_str()) != except);
        let logarithms: Vec<f64> =
            rows.filter_map(|row| row.ratio(peer, figure)).map(f64::ln).collect();
        (!logarithms.is_empty())
            .then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
    }
}

/// `value` with as many decimals as are worth reading.
pub fn rounded(value: f64) -> String {
    if value < 100.0 { format!("{value:.1}") } else { format!("{value:.0}") }
}
