//! Which function of the source each instruction belongs to, and what that was inlined into.

use std::ops::Range;

use ilx::{Location, Name};
use rustc_hash::FxHashMap;

/// The index of the scope that another was inlined into, which comes earlier, and the call there.
type Caller<'a> = (usize, &'a Location);

/// One function of the source, as it appears in one compiled function.
pub(super) struct Scope<'a> {
    pub name: &'a Name,
    /// A compiled function may have several scopes without one. A function that is inlined at a
    /// tail call replaces its caller, here as in any backtrace.
    pub caller: Option<Caller<'a>>,
    /// Its code and that of the scopes inside it, ascending.
    pub ranges: Vec<Range<u32>>,
}

/// The scopes of one compiled function.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    pub all: Vec<Scope<'a>>,
    indices: FxHashMap<(&'a Name, Option<Caller<'a>>), usize>,
}

impl<'a> Scopes<'a> {
    /// Adds `code`, which follows all that has been added. `frames` are innermost first.
    pub fn add(&mut self, code: Range<u32>, frames: &[(&'a Name, &'a Location)]) {
        let mut caller = None;
        for &(name, location) in frames.iter().rev() {
            let index = *self.indices.entry((name, caller)).or_insert_with(|| {
                self.all.push(Scope { name, caller, ranges: Vec::new() });
                self.all.len() - 1
            });
            let ranges = &mut self.all[index].ranges;
            match ranges.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => ranges.push(code.clone()),
            }
            caller = Some((index, location));
        }
    }
}
