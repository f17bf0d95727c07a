//! The sets of programs, and what each program should print.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::{Result, scale, workspace};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Suite {
    /// The thirteen programs that the optimiser was tuned on
    Programs,
    /// Programs of the same kinds, written afterwards
    Fresh,
    /// Ordinary programs: trees, strings, parsers, float loops and hash tables
    Everyday,
    /// Effect handlers: generators, a scheduler, state and early exits
    Effects,
    /// `fib` written in ILX, and one-line programs
    Micro,
    /// Generated modules of 10,000 and 100,000 closures
    Scale,
}

pub struct Case {
    pub name: String,
    /// Holds the sources, each named for the case and its language.
    pub folder: PathBuf,
    pub argument: String,
    pub expected: String,
}

impl Suite {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no suite is hidden").get_name().to_owned()
    }

    /// Generated sources go in `scratch`.
    pub fn cases(self, small: bool, scratch: &Path) -> Result<Vec<Case>> {
        if self == Suite::Scale {
            let sizes = if small { [100, 1_000] } else { [10_000, 100_000] };
            return sizes.into_iter().map(|closures| scale::generate(closures, scratch)).collect();
        }
        let folder = workspace().join("bench").join(self.name());
        let list = folder.join("cases.tsv");
        let text =
            fs::read_to_string(&list).map_err(|error| format!("{}: {error}", list.display()))?;
        let case = |(index, line): (usize, &str)| {
            let [name, small_size, small_output, size, output] =
                line.split('\t').collect::<Vec<_>>()[..]
            else {
                return Err(
                    format!("{}:{}: expected five columns", list.display(), index + 1).into()
                );
            };
            let (argument, expected) =
                if small { (small_size, small_output) } else { (size, output) };
            Ok(Case {
                name: name.into(),
                folder: folder.clone(),
                argument: argument.into(),
                expected: expected.into(),
            })
        };
        text.lines().enumerate().skip(1).map(case).collect()
    }
}
