//! The `.ilx` files under `fixtures`, whose opening comments say what must happen.

use std::fs;
use std::path::{Path, PathBuf};

use ilx::host::TrapKind;

use crate::Outcome;

/// One module and what is expected of it. `fixtures/conformance/README.md` gives the format.
#[derive(Clone)]
pub struct Fixture {
    /// Its path under `fixtures`, without the extension.
    pub name: String,
    /// Its text.
    pub text: String,
}

/// Every fixture, in order of name.
pub fn fixtures() -> Vec<Fixture> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures");
    let read = |path: PathBuf| {
        let name = path.strip_prefix(&root).expect("it is under the root").with_extension("");
        let text = fs::read_to_string(&path).expect("a fixture is UTF-8");
        Fixture { name: name.display().to_string(), text }
    };
    let mut paths = modules_under(&root);
    paths.sort();
    paths.into_iter().map(read).collect()
}

fn modules_under(path: &Path) -> Vec<PathBuf> {
    let Ok(folder) = fs::read_dir(path) else {
        return Vec::from_iter(path.extension().filter(|e| *e == "ilx").map(|_| path.into()));
    };
    folder.flat_map(|entry| modules_under(&entry.expect("it can be listed").path())).collect()
}

impl Fixture {
    /// The line at which it must be refused, if it must.
    pub fn refused_at(&self) -> Option<u32> {
        self.directives("refused").next().map(|line| line.parse().expect("it is a line number"))
    }

    /// What running it must do.
    pub fn expected(&self) -> Outcome {
        let kind = |name| TrapKind::ALL.iter().copied().find(|kind| kind.name() == name);
        Outcome {
            output: self.directives("out").flat_map(|line| line.bytes().chain(*b"\n")).collect(),
            trap: self.directives("trap").next().map(|name| kind(name).expect("it names a trap")),
        }
    }

    fn directives(&self, key: &str) -> impl Iterator<Item = &str> {
        let comments = self.text.lines().map_while(|line| line.strip_prefix("//"));
        let values = comments.filter_map(move |line| line.trim_start().strip_prefix(key));
        values.filter_map(|value| value.strip_prefix(':')).map(|v| v.strip_prefix(' ').unwrap_or(v))
    }
}
