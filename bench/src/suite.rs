//! The sets of programs, and what each program should print.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Result, scale, workspace};

/// The suites of this workspace, of which all but `scale` are folders of `bench`.
pub const OWN: [&str; 8] =
    ["untuned", "everyday", "programs", "fresh", "effects", "fibers", "micro", "scale"];

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub kind: Kind,
    folder: PathBuf,
}

/// What a suite is there to show, which decides its tables.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Ratios to the peers, and their means.
    Comparison,
    /// The cost of starting.
    Micro,
    /// How compiling grows with the size of a generated module.
    Scale,
}

pub struct Case {
    pub name: String,
    /// Holds the sources, each named for the case and its language.
    pub folder: PathBuf,
    /// Separated by spaces.
    pub arguments: String,
    pub expected: Vec<u8>,
}

impl Suite {
    /// One of [`OWN`], or else a folder with a `cases.tsv`.
    pub fn find(name: &str) -> std::result::Result<Suite, String> {
        let kind = match name {
            "micro" => Kind::Micro,
            "scale" => Kind::Scale,
            _ => Kind::Comparison,
        };
        if OWN.contains(&name) {
            return Ok(Suite {
                name: name.into(),
                kind,
                folder: workspace().join("bench").join(name),
            });
        }
        // Cargo starts a benchmark in its package, so a relative path would surprise.
        let folder = workspace()
            .join(name)
            .canonicalize()
            .ok()
            .filter(|own| own.join("cases.tsv").is_file());
        let folder =
            folder.ok_or(format!("expected {}, or a folder with a cases.tsv", OWN.join(", ")))?;
        let name = folder.file_name().unwrap_or_default().display().to_string();
        Ok(Suite { name, kind, folder })
    }

    /// Generated sources go in `scratch`.
    pub fn cases(&self, small: bool, scratch: &Path) -> Result<Vec<Case>> {
        if self.kind == Kind::Scale {
            let sizes = if small { [100, 1_000] } else { [10_000, 100_000] };
            return sizes.into_iter().map(|closures| scale::generate(closures, scratch)).collect();
        }
        let list = self.folder.join("cases.tsv");
        let text =
            fs::read_to_string(&list).map_err(|error| format!("{}: {error}", list.display()))?;
        let lines = text.lines().zip(1..).skip(1).filter(|(line, _)| !line.trim().is_empty());
        let case = |(line, number)| {
            self.case(line, small)
                .map_err(|error| format!("{}:{number}: {error}", list.display()).into())
        };
        lines.map(case).collect()
    }

    fn case(&self, line: &str, small: bool) -> Result<Case> {
        let [name, small_size, small_output, size, output] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            return Err("expected five columns".into());
        };
        let (arguments, expected) = if small { (small_size, small_output) } else { (size, output) };
        let expected = match expected.strip_prefix('@') {
            Some(file) => {
                fs::read(self.folder.join(file)).map_err(|error| format!("{file}: {error}"))?
            }
            None => expected.into(),
        };
        Ok(Case {
            name: name.into(),
            folder: self.folder.clone(),
            arguments: arguments.into(),
            expected,
        })
    }
}
