//! Generated text, and how to make it smaller.
//!
//! A generator marks each expression, statement and declaration as `«simpler¦original»`. To shrink
//! is to keep taking the simpler text wherever the program is still valid and still fails.

/// `original`, which the shrinker may replace by `simpler`. Only `original` may hold marks.
pub(crate) fn optional(simpler: &str, original: &str) -> String {
    format!("«{simpler}¦{original}»")
}

/// A generated program.
#[derive(Clone)]
pub struct Sample {
    marked: String,
}

impl Sample {
    pub(crate) fn new(marked: String) -> Sample {
        Sample { marked }
    }

    /// Its source text.
    pub fn text(&self) -> String {
        let originals = self.marked.split('«').map(|part| part.rsplit('¦').next().unwrap_or(part));
        originals.flat_map(|part| part.split('»')).collect()
    }

    /// The smallest program found from this one of whose text `fails` still holds.
    pub fn shrink(mut self, mut fails: impl FnMut(&str) -> bool) -> Sample {
        loop {
            let size = self.marked.len();
            self.simplify_runs(&mut fails);
            self.simplify_each(&mut fails);
            if self.marked.len() == size {
                return self;
            }
        }
    }

    /// Tries whole runs of declarations at once, in halves, quarters and so on. Most have nothing
    /// to do with the failure, and a try may be slow.
    fn simplify_runs(&mut self, fails: &mut impl FnMut(&str) -> bool) {
        let mut length = self.outer_marks().len() / 2;
        while length > 0 {
            // A program uses a name after declaring it, so going backwards frees what came before.
            for run in self.outer_marks().rchunks(length) {
                let smaller = run.iter().rev().fold(self.clone(), |it, &at| it.simplified_at(at));
                if fails(&smaller.text()) {
                    *self = smaller;
                }
            }
            length /= 2;
        }
    }

    /// Tries each mark, outer ones before those inside them.
    fn simplify_each(&mut self, fails: &mut impl FnMut(&str) -> bool) {
        for start in self.outer_marks().into_iter().rev() {
            let after = self.marked.len() - self.end_of_mark(start);
            let mut at = start + '«'.len_utf8();
            while let Some(offset) = self.marked[at..self.marked.len() - after].find('«') {
                at += offset;
                let smaller = self.simplified_at(at);
                // A mark that would change nothing goes without a try.
                if smaller.text() == self.text() || fails(&smaller.text()) {
                    *self = smaller;
                } else {
                    at += '«'.len_utf8();
                }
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
        let before = &self.marked[..start];
        let after = &self.marked[self.end_of_mark(start)..];
        Sample::new([before, simpler.trim_start_matches('«'), after].concat())
    }
}

#[test]
fn only_what_the_failure_needs_is_left() {
    let sample = Sample::new("«¦a;»«¦b(«0¦«1¦x»+«1¦y»», «0¦z»);»«¦c;»«¦d;»".into());
    assert_eq!(sample.text(), "a;b(x+y, z);c;d;");
    let small = sample.shrink(|text| text.contains('y') && text.contains('c'));
    assert_eq!(small.text(), "b(1+y, 0);c;");
}
