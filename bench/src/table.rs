//! Results as Markdown tables, aligned so that they also read well in a terminal.

use std::iter::once;

use crate::results::{COMPILE, Figure, PEAK, RUN, Results, Row, rounded};
use crate::suite::Kind;

/// .NET's exceptions are so slow that this program would dominate a mean against F#.
const OUTLIER: &str = "backtrack_exn";

/// All the tables of a suite, or if they are to be `brief`, the means in place of the later ones.
pub fn markdown(results: &Results, brief: bool) -> String {
    let mut run = Table::new(results);
    let mut compile = Table::new(results);
    let mut memory = Table::new(results);
    run.compare(RUN);
    compile.compare(COMPILE);
    memory.compare(PEAK);
    let notes = format!("Best of {} on {}.", results.runs, processor());
    match results.suite.kind {
        Kind::Comparison => {
            run.add_mean("geometric mean", RUN, None);
            if results.rows.iter().any(|row| row.name == OUTLIER) {
                run.add_mean(&format!("without {OUTLIER}"), RUN, Some(OUTLIER));
            }
            if brief {
                let [compile, peak] = [COMPILE, PEAK].map(|figure| means(results, figure));
                return format!(
                    "Run time in ms. {notes}\n\n{run}\nCompile time is {compile}. Peak memory is {peak}.\n"
                );
            }
            compile.add_mean("geometric mean", COMPILE, None);
            compile.add_column("ILX, lazy", |row| row.get(0, |sample| sample.lazy_ms).map(rounded));
            memory.add_column("ILX, allocated", |row| {
                row.get(0, |sample| sample.allocated_mib).map(rounded)
            });
            format!(
                "Run time in ms. {notes}\n\n{run}\nCompile time in ms.\n\n{compile}\nPeak memory in MiB.\n\n{memory}"
            )
        }
        Kind::Micro => {
            run.add_column("ILX, with compiling", |row| {
                row.get(0, |s| s.compile_ms + s.run_ms).map(rounded)
            });
            format!("Run time in ms. {notes}\n\n{run}")
        }
        Kind::Scale => {
            let growth = |row: &Row, figure| {
                Some(format!("{:.1}", row.get(0, figure)? / results.rows[0].get(0, figure)?))
            };
            let mut scale = Table::new(results);
            scale.add_column("compile, ms", |row| row.get(0, COMPILE).map(rounded));
            scale.add_column("growth", |row| growth(row, COMPILE));
            scale.add_column("peak, MiB", |row| row.get(0, PEAK).map(rounded));
            scale.add_column("growth", |row| growth(row, PEAK));
            format!("{notes}\n\n{scale}")
        }
    }
}

/// Such as "0.10 of ocamlopt's, 0.01 of F#'s".
fn means(results: &Results, figure: Figure) -> String {
    let mean = |(peer, label)| {
        Some(format!("{:.2} of {label}'s", results.mean_ratio(peer, figure, None)?))
    };
    results.labels.iter().enumerate().skip(1).filter_map(mean).collect::<Vec<_>>().join(", ")
}

fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{cores} cores of {}", model.map_or(std::env::consts::ARCH, |(_, name)| name))
}

struct Table<'a> {
    results: &'a Results,
    /// Each starts with its heading.
    columns: Vec<Vec<String>>,
}

impl<'a> Table<'a> {
    fn new(results: &'a Results) -> Self {
        let mut table = Table { results, columns: Vec::new() };
        table.add_column("program", |row| Some(row.name.clone()));
        table
    }

    fn add_column(&mut self, heading: &str, cell: impl Fn(&Row) -> Option<String>) {
        let cells = self.results.rows.iter().map(|row| cell(row).unwrap_or("-".into()));
        self.columns.push(once(heading.into()).chain(cells).collect());
    }

    /// A column for ILX, and for each peer its figure and ILX's ratio to it.
    fn compare(&mut self, figure: Figure) {
        for (toolchain, label) in self.results.labels.iter().enumerate() {
            self.add_column(label, |row| row.get(toolchain, figure).map(rounded));
            if toolchain > 0 {
                self.add_column("ratio", |row| {
                    row.ratio(toolchain, figure).map(|r| format!("{r:.2}"))
                });
            }
        }
    }

    /// A row under the ratios of [`Self::compare`].
    fn add_mean(&mut self, name: &str, figure: Figure, except: Option<&str>) {
        let means = (1..self.results.labels.len()).flat_map(|peer| {
            let mean = self.results.mean_ratio(peer, figure, except);
            [String::new(), mean.map_or("-".into(), |mean| format!("**{mean:.2}**"))]
        });
        let cells = [name.into(), String::new()].into_iter().chain(means);
        self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
    }
}

impl std::fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let widths =
            self.columns.iter().map(|cells| cells.iter().map(String::len).fold(3, usize::max));
        let widths: Vec<usize> = widths.collect();
        for (line, name) in self.columns[0].iter().enumerate() {
            write!(f, "| {name:0$} |", widths[0])?;
            for (column, width) in self.columns.iter().zip(&widths).skip(1) {
                write!(f, " {:>width$} |", column.get(line).map_or("", String::as_str))?;
            }
            if line == 0 {
                write!(f, "\n| {} |", "-".repeat(widths[0]))?;
                widths[1..].iter().try_for_each(|width| write!(f, " {:->width$} |", ":"))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
