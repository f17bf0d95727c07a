//! The memory that compiled code runs on. A call borrows it from its thread, so an idle instance
//! has none.
//!
//! ```text
//! | guard | reserved ...  | slack | deep part ... | shallow part |
//!                                 ^ limit         ^ boundary     ^ top
//! ```
//!
//! The *boundary* is at an odd multiple of 2 GiB, so one bit of the stack pointer says whether it is
//! in the shallow part. That is all that compiled code tests there. Below the boundary it calls a stub,
//! which compares the pointer with the *limit*, and past that asks for more to be committed.

use std::cell::{Cell, RefCell};
use std::io;

use crate::os::{self, HUGE_PAGE, Mapping};

/// Committed below the limit, for the frame that passes it and for the host's functions.
const SLACK: usize = 8 << 20;
/// Enough for all but a deep recursion, whose cache misses hide the slower test.
const SHALLOW: usize = 32 << 20;
/// The bit of the stack pointer that is set in the shallow part, and clear in all of the deep one.
const BOUNDARY_BIT: usize = 1 << 31;
/// How many more idle stacks a thread keeps. It needs several when one instance's import calls another.
const MAX_SPARES: usize = 2;

thread_local! {
    /// The stack that this thread used last.
    static LAST: Last = const { Last { address: Cell::new(0), is_here: Cell::new(false) } };
    /// Its other idle stacks, oldest first.
    #[allow(clippy::vec_box, reason = "a stack passes between here and `LAST` as one word")]
    static SPARES: RefCell<Vec<Box<StackMemory>>> = const { RefCell::new(Vec::new()) };
}

/// An `Option<Box<StackMemory>>` that keeps the address while the stack is away. Nearly always the same
/// one comes back, and then the next call need not wait for a store of its address.
struct Last {
    address: Cell<usize>,
    is_here: Cell<bool>,
}

impl Last {
    #[inline(always)]
    fn take(&self) -> Option<Box<StackMemory>> {
        // SAFETY: while it is here, the address is that of a box which this owns.
        self.is_here.replace(false).then(|| unsafe { Box::from_raw(self.address.get() as *mut _) })
    }

    #[inline(always)]
    fn put(&self, stack: Box<StackMemory>) {
        let address = Box::into_raw(stack) as usize;
        if address != self.address.get() {
            self.make_way_for(address);
        }
        self.is_here.set(true);
    }

    #[cold]
    fn make_way_for(&self, address: usize) {
        if let Some(displaced) = self.take() {
            displaced.set_aside();
        }
        self.address.set(address);
    }
}

impl Drop for Last {
    fn drop(&mut self) {
        self.take();
    }
}

pub(super) struct StackMemory {
    /// It ends at the top.
    mapping: Mapping,
    /// The most that frames may take, as the host gave it.
    size: usize,
    limit: usize,
    /// How low the limit may go.
    lowest_limit: usize,
    has_grown: bool,
    pub has_overflowed: bool,
}

impl StackMemory {
    /// An idle stack of this thread's, or a new one, with room for `size` bytes of frames.
    #[inline]
    pub fn borrow(size: usize) -> io::Result<Box<StackMemory>> {
        match LAST.try_with(Last::take).ok().flatten() {
            Some(stack) if stack.size == size => Ok(stack),
            other => StackMemory::borrow_spare(size, other),
        }
    }

    #[cold]
    fn borrow_spare(size: usize, last: Option<Box<StackMemory>>) -> io::Result<Box<StackMemory>> {
        let spare = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            let index = spares.iter().rposition(|stack| stack.size == size)?;
            Some(spares.remove(index))
        });
        if let Some(last) = last {
            last.set_aside();
        }
        spare.ok().flatten().map_or_else(|| StackMemory::new(size).map(Box::new), Ok)
    }

    /// Keeps the stack for this thread's next call. One that has grown is freed instead, and with it
    /// the pages that a deep recursion touched.
    #[inline]
    pub fn give_back(self: Box<Self>) {
        if !self.has_grown {
            _ = LAST.try_with(|last| last.put(self));
        }
    }

    #[cold]
    fn set_aside(self: Box<Self>) {
        _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() == MAX_SPARES {
                spares.remove(0);
            }
            spares.push(self);
        });
    }

    fn new(size: usize) -> io::Result<StackMemory> {
        let page = os::page_size();
        let frames = size.clamp(1, BOUNDARY_BIT).next_multiple_of(page);
        let shallow = frames.min(SHALLOW);
        // Where addresses are rationed, the deep part takes them only as it needs them.
        let reserved = if os::are_addresses_limited() { shallow } else { frames };
        let mapping =
            Mapping::remote(page + SLACK + reserved, 2 * BOUNDARY_BIT, BOUNDARY_BIT + shallow)?;
        let top = mapping.end();
        let limit = top - shallow;
        mapping.commit(limit - SLACK..top)?;
        // Only a deep recursion gets past the first huge page.
        let second = top - HUGE_PAGE;
        mapping.use_huge_pages(second..top, false);
        mapping.use_huge_pages(mapping.start()..second, shallow > HUGE_PAGE);
        Ok(StackMemory {
            mapping,
            size,
            limit,
            lowest_limit: top - frames,
            has_grown: false,
            has_overflowed: false,
        })
    }

    #[inline]
    pub fn top(&self) -> usize {
        self.mapping.end()
    }

    #[inline]
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Lets compiled code run with this stack pointer, unless that is an overflow: it is past the
    /// size or on another stack, or the system has no more memory.
    #[inline]
    pub fn make_room(&mut self, pointer: usize) -> bool {
        let has_room = (self.lowest_limit..self.top()).contains(&pointer)
            && (pointer >= self.limit || self.grow(pointer).is_ok());
        if !has_room {
            self.has_overflowed = true;
        }
        has_room
    }

    /// Raises the limit to just below `frame`, which is compiled code's innermost, and gives back
    /// what that frees. Says whether there was any.
    pub fn trim(&mut self, frame: usize) -> bool {
        self.has_overflowed = false;
        // The host's functions are below that frame, unless they have moved to another stack.
        let here = &raw const frame as usize;
        let pointer = if self.mapping.range().contains(&here) { here } else { frame };
        let limit = (pointer / HUGE_PAGE * HUGE_PAGE).min(self.top() - SHALLOW);
        // SAFETY: nothing is on the stack below the slack.
        let is_trimmed = limit > self.limit
            && unsafe { self.mapping.decommit(self.limit - SLACK..limit - SLACK) }.is_ok();
        if is_trimmed {
            self.limit = limit;
            if os::are_addresses_limited() {
                // SAFETY: as above.
                unsafe { self.mapping.drop_below(limit - SLACK - os::page_size()) };
            }
        }
        is_trimmed
    }

    /// Gives back the pages that are well below the caller's frame, if that is on this stack.
    pub fn release_below_caller(&self) {
        let here = 0_u8;
        let pointer = &raw const here as usize;
        if self.mapping.range().contains(&pointer) {
            // SAFETY: the functions that this calls take far less than a huge page.
            unsafe { self.release_below(pointer - HUGE_PAGE) };
        }
    }

    /// Gives back all but the top of the idle stack that this thread used last.
    pub fn release_last() {
        if let Some(stack) = LAST.try_with(Last::take).ok().flatten() {
            // SAFETY: it has no frames.
            unsafe { stack.release_below(stack.top() - HUGE_PAGE) };
            stack.give_back();
        }
    }

    /// # Safety
    /// Nothing is on the stack below `end`.
    unsafe fn release_below(&self, end: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.mapping.release(self.limit - SLACK..end / HUGE_PAGE * HUGE_PAGE) };
    }

    #[cold]
    fn grow(&mut self, pointer: usize) -> io::Result<()> {
        let step = (self.top() - pointer) / 4;
        let limit = ((pointer - step) / HUGE_PAGE * HUGE_PAGE).max(self.lowest_limit);
        let added = limit - SLACK..self.limit - SLACK;
        os::check_room(added.len())?;
        self.has_grown = true;
        self.mapping.extend(added.start - os::page_size()..added.end)?;
        self.mapping.commit(added.clone())?;
        self.mapping.use_huge_pages(added, true);
        self.limit = limit;
        Ok(())
    }
}
