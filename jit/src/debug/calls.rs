//! Gives a row of the line table to a line whose code is all that of an inlined call. Without one,
//! a breakpoint there would slide to some later line.

use ilx::{Location, Name};
use rustc_hash::FxHashMap;

type Frame<'a> = (&'a Name, &'a Location);

/// The lines that a function's code has reached so far, in each copy of what was inlined into it.
#[derive(Default)]
pub(super) struct LinesSeen<'a> {
    /// Numbers each line, under the number of the line that called it.
    numbers: FxHashMap<(Option<usize>, &'a Name, u32), usize>,
}

impl<'a> LinesSeen<'a> {
    /// Takes the frames of the next stretch of code, innermost first. Gives those to describe it
    /// with, and the calls among them that start there and need a row of no length.
    ///
    /// gdb drops such a row if the next is in another file. So where a new line starts with a call
    /// into another file, such as a library's, this first stretch of the callee goes to the caller.
    pub fn enter<'f>(&mut self, frames: &'f [Frame<'a>]) -> (&'f [Frame<'a>], &'f [Frame<'a>]) {
        let mut caller = None;
        let mut outermost_new = None;
        for (depth, (_, at)) in frames.iter().enumerate().rev() {
            let next = self.numbers.len();
            let number = *self.numbers.entry((caller, &at.file, at.line)).or_insert(next);
            if number == next {
                outermost_new.get_or_insert(depth);
            }
            caller = Some(number);
        }
        let Some(outer) = outermost_new else { return (frames, &[]) };
        let file = &frames[outer].1.file;
        let inner =
            frames[..outer].iter().rposition(|(_, at)| at.file != *file).map_or(0, |i| i + 1);
        (&frames[inner..], &frames[inner + 1..outer + 1])
    }
}
