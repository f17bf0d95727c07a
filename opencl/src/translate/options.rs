//! What the user can choose about a translation.

use crate::Error;
use crate::grid::{self, MAX_GROUP};

/// How to translate. By default checks are on, floats are not fused, work-groups may have any size
/// and there is no supplied C.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(super) unchecked: bool,
    pub(super) fused: bool,
    pub(super) group: Option<[usize; 3]>,
    pub(super) supplied: Option<String>,
}

impl Options {
    /// Lets the driver fuse `a * b + c`, which is faster and rounds once where ILX rounds twice.
    pub fn with_fused_floats(self) -> Options {
        Options { fused: true, ..self }
    }

    /// Fixes the size of a work-group, in one to three dimensions. Local ids then have known
    /// bounds, so most checks on local memory go. A launch with other groups is refused.
    pub fn with_group_size<const N: usize>(self, group: [usize; N]) -> Options {
        Options { group: Some(grid::in_three(group)), ..self }
    }

    /// Leaves out every check: of indices, divisors and the rest.
    ///
    /// # Safety
    ///
    /// No launch of a kernel translated with these options would have trapped.
    pub unsafe fn without_checks(self) -> Options {
        Options { unchecked: true, ..self }
    }

    /// Puts this OpenCL C, which may be empty, before the kernel, and lets an `import fn` name any
    /// function of it or of OpenCL. Otherwise an import can name only a built-in that computes
    /// a number from numbers. A buffer is passed as a pointer to its first element.
    ///
    /// # Safety
    ///
    /// The code defines no macro that changes the kernel's meaning. In every launch of a kernel
    /// translated with these options, each call to an import is defined behaviour in OpenCL C,
    /// takes part in no race, and waits for no other work-item.
    pub unsafe fn with_c(mut self, code: &str) -> Options {
        let supplied = self.supplied.get_or_insert_default();
        supplied.push_str(code.trim_start_matches('\u{feff}'));
        supplied.push('\n');
        self
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        match self.group.map(grid::items) {
            None | Some(1..=MAX_GROUP) => Ok(()),
            Some(items) => Err(Error::Mismatch(format!(
                "a work-group has from 1 to {MAX_GROUP} items, but the options ask for {items}"
            ))),
        }
    }
}
