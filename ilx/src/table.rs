//! The tables of a module, and typed indices into them.

use std::ops::Range;
use std::sync::Arc;

/// Declares a `u32` index type.
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// The id of the entry at `index`.
            #[doc(hidden)]
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("a table has fewer than 2^32 entries"))
            }

            /// The position of the entry in its table. Ids are dense, so this can index a `Vec`.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

pub(crate) use id_type;

/// A list whose first entries, the prelude's, are shared with every other module.
#[derive(Clone, Debug)]
pub(crate) struct Table<T> {
    shared: Arc<[T]>,
    own: Vec<T>,
    shared_part_changed: bool,
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { shared: Arc::default(), own: Vec::new(), shared_part_changed: false }
    }
}

impl<T: Clone> Table<T> {
    pub fn push(&mut self, entry: T) -> usize {
        self.own.push(entry);
        self.own().end - 1
    }

    /// The indices of the entries that are not shared.
    pub fn own(&self) -> Range<usize> {
        self.shared.len()..self.shared.len() + self.own.len()
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()))
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        match index.checked_sub(self.shared.len()) {
            Some(index) => self.own.get_mut(index),
            None => {
                self.shared_part_changed = true;
                Arc::make_mut(&mut self.shared).get_mut(index)
            }
        }
    }

    /// Makes the entries of a table that shares none into its shared part.
    pub fn share(&mut self) {
        self.shared = std::mem::take(&mut self.own).into();
    }

    pub fn is_shared_part_changed(&self) -> bool {
        self.shared_part_changed
    }
}
