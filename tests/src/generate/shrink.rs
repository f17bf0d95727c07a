//! Generated text, and how to make it smaller.
//!
//! The generator marks each expression, statement and declaration as `«simpler¦original»`. To shrink
//! is to keep taking the simpler text wherever the module still verifies and still fails.

use ilx::Verified;

use crate::{Engine, Outcome};

/// `original`, which the shrinker may replace by `simpler`.
pub(super) fn optional(simpler: &str, original: &str) -> String {
    format!("«{simpler}¦{original}»")
}

/// A generated module. It is run by calling each `fn` whose name starts with `main`, in order, and
/// then `main` again, going on after a trap.
#[derive(Clone)]
pub struct Sample {
    marked: String,
}

impl Sample {
    pub(super) fn new(marked: String) -> Sample {
        Sample { marked }
    }

    /// The module as ILX text.
    pub fn text(&self) -> String {
        let originals = self.marked.split('«').map(|part| part.rsplit('¦').next().unwrap_or(part));
        originals.flat_map(|part| part.split('»')).collect()
    }

    /// What the interpreter makes of it, unless that runs out of steps, stack or memory.
    pub(super) fn expected(&self) -> Option<Vec<Outcome>> {
        reference(&crate::verified(&self.text()))
    }

    /// How `engine` differs from the interpreter on this module, if it does. A panic counts.
    pub fn disagreement(&self, engines: &[Engine]) -> Option<(Engine, String)> {
        let module = ilx::parse("sample.ilx", &self.text()).and_then(ilx::Module::verify).ok()?;
        let expected = reference(&module)?;
        engines.iter().find_map(|&engine| {
            let run = || engine.run_each(&module, &entries(&module));
            let difference = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
                Ok(found) => {
                    let (expected, found) = expected.iter().zip(&found).find(|(a, b)| a != b)?;
                    expected.difference(found)
                }
                Err(panic) => match panic.downcast::<String>() {
                    Ok(message) => format!("panicked: {message}"),
                    Err(panic) => format!("panicked: {}", panic.downcast_ref().unwrap_or(&"")),
                },
            };
            Some((engine, difference))
        })
    }

    /// The smallest module found from this one of which `fails` still holds.
    pub fn shrink(mut self, mut fails: impl FnMut(&Sample) -> bool) -> Sample {
        loop {
            let size = self.marked.len();
            // Callers come last in the text, and outer marks before inner ones.
            let mut declarations = self.outer_marks();
            while let Some(mut at) = declarations.pop() {
                let mut rest = self.marked.len() - self.end_of_mark(at);
                while let Some(offset) = self.marked[at..self.marked.len() - rest].find('«') {
                    at += offset;
                    let smaller = self.simplified_at(at);
                    if fails(&smaller) {
                        self = smaller;
                        rest = rest.min(self.marked.len() - at);
                    } else {
                        at += '«'.len_utf8();
                    }
                }
            }
            if self.marked.len() == size {
                return self;
            }
        }
    }

    fn outer_marks(&self) -> Vec<usize> {
        let next = |from: usize| self.marked[from..].find('«').map(|offset| from + offset);
        std::iter::successors(next(0), |&at| next(self.end_of_mark(at))).collect()
    }

    /// The place just after the mark that opens at `start`.
    fn end_of_mark(&self, start: usize) -> usize {
        let mut depth = 0;
        let closes = |c| {
            depth += i32::from(c == '«') - i32::from(c == '»');
            depth == 0
        };
        start + self.marked[start..].find(closes).expect("marks are paired") + '»'.len_utf8()
    }

    fn simplified_at(&self, start: usize) -> Sample {
        let (simpler, _) = self.marked[start..].split_once('¦').expect("a mark has two parts");
        let (before, after) = (&self.marked[..start], &self.marked[self.end_of_mark(start)..]);
        Sample::new([before, simpler.trim_start_matches('«'), after].concat())
    }
}

fn entries(module: &Verified) -> Vec<&str> {
    let names = module.function_ids().map(|id| &*module[id].name);
    let again = module.function_named("main").map(|_| "main");
    names.filter(|name| name.starts_with("main")).chain(again).collect()
}

fn reference(module: &Verified) -> Option<Vec<Outcome>> {
    let outcomes = crate::engine::interpret_briefly(module, &entries(module));
    outcomes.iter().all(Outcome::is_fixed_by_the_language).then_some(outcomes)
}
