//! The instructions on ranges of arrays and strings.

use std::ops::Range;

use super::control::Machine;
use super::heap::{Kind, Parts, Val};
use crate::Scalar;
use crate::host::TrapKind;

type Result<T> = std::result::Result<T, TrapKind>;

/// Some of the elements of an array or a string.
pub(super) struct Run {
    sequence: Val,
    range: Range<usize>,
}

impl Run {
    fn whole(sequence: Val) -> Result<Run> {
        let length = match &sequence {
            Val::Str(text) => text.bytes.len(),
            elements => elements.node()?.len(),
        };
        Ok(Run { sequence, range: 0..length })
    }

    fn new(sequence: Val, start: usize, count: usize) -> Result<Run> {
        let whole = Run::whole(sequence)?;
        let end = start.checked_add(count).filter(|&end| end <= whole.range.end);
        Ok(Run { range: start..end.ok_or(TrapKind::IndexOutOfRange)?, ..whole })
    }

    fn elements(&self) -> impl Iterator<Item = Val> {
        self.range.clone().map(|index| self.element(index))
    }

    fn element(&self, index: usize) -> Val {
        match &self.sequence {
            Val::Str(text) => Val::Scalar(Scalar::U8, text.bytes[index].into()),
            Val::Node(elements) => elements.get(index),
            _ => unreachable!("expected an array or a string"),
        }
    }
}

fn total_length(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.range.len()).sum()
}

impl Machine<'_> {
    /// Pops an array or a string, a start and a count.
    pub fn pop_range(&mut self) -> Result<Run> {
        let (count, start) = (self.pop_index(), self.pop_index());
        Run::new(self.pop(), start, count)
    }

    pub fn new_string(&mut self, runs: &[Run]) -> Result<()> {
        self.state.heap.reserve_bytes(total_length(runs))?;
        let mut bytes = Vec::with_capacity(total_length(runs));
        for run in runs {
            match &run.sequence {
                Val::Str(text) => bytes.extend_from_slice(&text.bytes[run.range.clone()]),
                _ => bytes.extend(run.elements().map(|byte| byte.literal().bits() as u8)),
            }
        }
        self.push(self.state.heap.string(bytes.into()));
        Ok(())
    }

    pub fn new_array(&mut self, runs: &[Run]) -> Result<()> {
        self.state.heap.reserve(total_length(runs))?;
        let mut parts = Parts::with_capacity(total_length(runs));
        parts.extend(runs.iter().flat_map(Run::elements));
        self.push(self.state.heap.node(Kind::Elements, parts));
        Ok(())
    }

    /// Makes a string of strings, or an array of arrays.
    pub fn new_like(&mut self, runs: &[Run]) -> Result<()> {
        match runs[0].sequence {
            Val::Str(_) => self.new_string(runs),
            _ => self.new_array(runs),
        }
    }

    pub fn concat(&mut self) -> Result<()> {
        let second = Run::whole(self.pop())?;
        let first = Run::whole(self.pop())?;
        self.new_like(&[first, second])
    }

    pub fn copy_elements(&mut self) -> Result<()> {
        let source = self.pop_range()?;
        let at = self.pop_index();
        let target = Run::new(self.pop(), at, source.range.len())?;
        let array = target.sequence.node()?;
        let copy = |(from, to)| self.state.heap.store(array, to, source.element(from));
        // If they overlap, this order reads each element before it is overwritten.
        let pairs = source.range.clone().zip(target.range.clone());
        if target.range.start <= source.range.start {
            pairs.for_each(copy);
        } else {
            pairs.rev().for_each(copy);
        }
        Ok(())
    }

    pub fn fill_elements(&mut self) -> Result<()> {
        let value = self.pop();
        let Run { sequence, range } = self.pop_range()?;
        let array = sequence.node()?;
        range.for_each(|index| self.state.heap.store(array, index, value.clone()));
        Ok(())
    }

    pub fn compare_strings(&mut self) {
        let (Val::Str(b), Val::Str(a)) = (self.pop(), self.pop()) else {
            unreachable!("expected strings")
        };
        self.push(a.bytes.cmp(&b.bytes) as i64);
    }
}
