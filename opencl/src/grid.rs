//! How many work-items a launch has, and how they are grouped.

use crate::Error;

/// The work-items of a launch, in one to three dimensions. Make it with `into`, from a count or
/// an array of counts, or with [`Grid::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    size: [usize; 3],
    group: Option<[usize; 3]>,
}

/// The size of a group that nobody chose: enough to fill a GPU's multiprocessor with a few groups.
const USUAL_GROUP: usize = 256;

/// The most items in a grid. The translator relies on it to show that sums of ids do not overflow.
pub(crate) const MAX_ITEMS: u64 = 1 << 48;
/// The most items in a group, likewise.
pub(crate) const MAX_GROUP: u64 = 1 << 13;
/// The most groups in a grid. Drivers count them in 32 bits, and do not all check.
const MAX_GROUPS: u64 = i32::MAX as u64;

impl Grid {
    /// This many items in each dimension, in groups of this many.
    ///
    /// If the kernel has barriers or local memory, `group` must divide `size`. Otherwise the last
    /// group is simply short of items, which still see the full `local_size`.
    pub fn new<const N: usize>(size: [usize; N], group: [usize; N]) -> Grid {
        Grid { size: in_three(size), group: Some(in_three(group)) }
    }

    /// The fewest whole groups that have at least `size` items in each dimension.
    pub fn covering<const N: usize>(size: [usize; N], group: [usize; N]) -> Grid {
        let rounded = |d: usize| size[d].checked_next_multiple_of(group[d]).unwrap_or(size[d]);
        Grid::new(std::array::from_fn(rounded), group)
    }

    /// The last dimension that has more than one item, or 0.
    pub(crate) fn last_dimension(&self) -> usize {
        self.size.iter().rposition(|&size| size > 1).unwrap_or(0)
    }

    pub(crate) fn size(&self) -> [usize; 3] {
        self.size
    }

    /// The sizes to give the driver, of the whole grid and of a group; none for an empty grid.
    pub(crate) fn fit(&self, limits: &GridLimits) -> Result<Option<[[usize; 3]; 2]>, Error> {
        let group = self.group.or(limits.fixed).unwrap_or_else(|| self.choose_group(limits));
        if let Some(fixed) = limits.fixed.filter(|&fixed| fixed != group) {
            return Err(Error::Mismatch(format!(
                "this kernel is built for groups of {fixed:?}, but the grid has groups of {group:?}"
            )));
        }
        if group.contains(&0) {
            return Err(Error::Mismatch("a work-group needs at least one item".into()));
        }
        let within = |what, needed: u64, limit: u64| match needed <= limit {
            true => Ok(()),
            false => Err(Error::Limit { what, needed, limit }),
        };
        within("the number of items in a group", items(group), limits.group as u64)?;
        within("the number of items in the grid", items(self.size), MAX_ITEMS)?;
        if self.size.contains(&0) {
            return Ok(None);
        }
        let mut whole = self.size;
        for (d, size) in whole.iter_mut().enumerate() {
            within("the length of a group's side", group[d] as u64, limits.sides[d] as u64)?;
            if d >= limits.masked_dimensions && !size.is_multiple_of(group[d]) {
                return Err(Error::Mismatch(format!(
                    "this kernel needs whole groups, but groups of {} do not divide the {size} \
                     items of dimension {d}; `Grid::covering` rounds up",
                    group[d]
                )));
            }
            *size = size.next_multiple_of(group[d]);
        }
        within("the number of groups", items(whole) / items(group), MAX_GROUPS)?;
        Ok(Some([whole, group]))
    }

    /// PoCL compiles a kernel anew for each size of group, so this seldom depends on the grid.
    fn choose_group(&self, limits: &GridLimits) -> [usize; 3] {
        let mut room = USUAL_GROUP.min(limits.group).max(1);
        std::array::from_fn(|d| {
            let widest = match (d, self.last_dimension()) {
                (0, 0) => room,
                (0, _) => room.min(32),
                _ => room.min(self.size[d].max(1)),
            };
            let suits =
                |&side: &usize| d < limits.masked_dimensions || self.size[d].is_multiple_of(side);
            let side = (1..=widest.min(limits.sides[d])).rev().find(suits).unwrap_or(1);
            room /= side;
            side
        })
    }
}

/// What one kernel on one device allows.
#[derive(Debug)]
pub(crate) struct GridLimits {
    pub group: usize,
    pub sides: [usize; 3],
    /// The only size of group that the kernel takes.
    pub fixed: Option<[usize; 3]>,
    pub masked_dimensions: usize,
}

/// The product of the sizes, or the largest `u64`.
pub(crate) fn items(sizes: [usize; 3]) -> u64 {
    sizes.into_iter().fold(1, |items, size| items.saturating_mul(size as u64))
}

pub(crate) fn in_three<const N: usize>(sizes: [usize; N]) -> [usize; 3] {
    const { assert!(1 <= N && N <= 3, "a grid has one to three dimensions") };
    std::array::from_fn(|d| sizes.get(d).copied().unwrap_or(1))
}

impl<const N: usize> From<[usize; N]> for Grid {
    fn from(size: [usize; N]) -> Grid {
        Grid { size: in_three(size), group: None }
    }
}

impl From<usize> for Grid {
    fn from(size: usize) -> Grid {
        [size].into()
    }
}
