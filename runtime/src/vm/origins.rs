//! Remembers where an exception began, for a handler that may rethrow it.
//!
//! An *origin* is one word that compiled code holds as an integer. It stands for the return addresses
//! of the frames that the exception has been through, up to and including that of the handler.
//!
//! | word | meaning |
//! |---|---|
//! | 0 | not known |
//! | an address | one frame, which both threw and caught |
//! | the top bit, a count of frames, and a serial number | an entry of a ring: a frame, and the origin inside it |
//!
//! The ring costs no allocation, and nothing ever frees an entry. So an origin is forgotten if its
//! handler makes other throws record a whole ring's worth of frames before it rethrows.

use ilx::host::Trap;

const RING: usize = 1 << 10;
const IN_RING: usize = 1 << 63;
const SERIAL_BITS: u32 = 56;
/// Stands for a return address into code that has been freed.
const FREED: usize = 1;

#[derive(Default)]
pub(super) struct Origins {
    /// Empty until it is needed.
    ring: Vec<Entry>,
    /// The serial number of the next entry.
    next: usize,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    return_address: usize,
    inner: usize,
}

fn frame_count(origin: usize) -> usize {
    if origin & IN_RING == 0 { usize::from(origin != 0) } else { (origin - IN_RING) >> SERIAL_BITS }
}

/// Whether it has all the frames that a backtrace shows.
#[inline(always)]
pub(super) fn is_full(origin: usize) -> bool {
    frame_count(origin) >= Trap::MAX_FRAMES
}

impl Origins {
    /// `inner`, which is not full, with one more frame outside it.
    #[inline(always)]
    pub fn extend(&mut self, inner: usize, return_address: usize) -> usize {
        if self.ring.is_empty() {
            self.ring = vec![Entry::default(); RING];
        }
        self.ring[self.next % RING] = Entry { return_address, inner };
        self.next += 1;
        IN_RING | (frame_count(inner) + 1) << SERIAL_BITS | (self.next - 1)
    }

    /// The return addresses of `origin`, innermost first; or none, if it has been forgotten.
    pub fn return_addresses(&self, mut origin: usize) -> Vec<usize> {
        let mut addresses = Vec::new();
        while origin & IN_RING != 0 {
            let serial = origin % (1 << SERIAL_BITS);
            if self.next - serial > RING {
                return Vec::new();
            }
            addresses.push(self.ring[serial % RING].return_address);
            origin = self.ring[serial % RING].inner;
        }
        if origin != 0 {
            addresses.push(origin);
        }
        addresses.retain(|&address| address != FREED);
        addresses.reverse();
        addresses
    }

    /// Leaves out from now on each frame whose code has been freed. An origin of one frame needs no
    /// such care, since that frame is the one that holds it.
    pub fn forget(&mut self, is_freed: impl Fn(usize) -> bool) {
        let addresses = self.ring.iter_mut().flat_map(|it| [&mut it.return_address, &mut it.inner]);
        addresses.filter(|address| is_freed(**address)).for_each(|address| *address = FREED);
    }
}
