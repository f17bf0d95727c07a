//! Buffers that a run has finished with, kept for its later arrays. A loop thus allocates only in
//! its first rounds.

use crate::kind::Kind;

/// The most free buffers that are kept. Each request searches them.
const SPARES: usize = 128;

pub trait Pooled: Clone {
    /// Whether the pool's is the only handle to it.
    fn is_free(&self) -> bool;
}

struct Entry<B> {
    buffer: B,
    kind: Kind,
    len: usize,
    bytes: usize,
    /// Whether it has been given out since the last [`Pool::sweep`].
    is_used: bool,
}

pub struct Pool<B> {
    /// The one that was given out longest ago is first.
    entries: Vec<Entry<B>>,
    /// The most bytes that have been in use at once. Free buffers may take as many again.
    peak: usize,
}

impl<B> Default for Pool<B> {
    fn default() -> Self {
        Pool { entries: Vec::new(), peak: 0 }
    }
}

impl<B: Pooled> Pool<B> {
    /// A buffer with anything in it: a free one that fits exactly, or else one from `allocate`.
    pub fn take<E>(
        &mut self,
        kind: Kind,
        len: usize,
        allocate: impl Fn() -> Result<B, E>,
    ) -> Result<B, E> {
        let fits =
            |it: &Entry<B>| it.len == len && it.kind.id() == kind.id() && it.buffer.is_free();
        let entry = match self.entries.iter().rposition(fits) {
            Some(place) => self.entries.remove(place),
            None => {
                let bytes = len.saturating_mul(kind.size());
                self.make_room(bytes);
                let buffer = allocate().or_else(|_| {
                    self.entries.retain(|entry| !entry.buffer.is_free());
                    allocate()
                })?;
                Entry { buffer, kind, len, bytes, is_used: true }
            }
        };
        let buffer = entry.buffer.clone();
        self.entries.push(Entry { is_used: true, ..entry });
        Ok(buffer)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Lets go of the buffers that are in use, and of others until it has at most this many bytes.
    pub fn shrink(&mut self, mut bytes: usize) {
        self.entries.retain(|entry| {
            let left = bytes.checked_sub(entry.bytes).filter(|_| entry.buffer.is_free());
            bytes = left.unwrap_or(bytes);
            left.is_some()
        });
    }

    fn make_room(&mut self, wanted: usize) {
        let in_use = self.entries.iter().filter(|entry| !entry.buffer.is_free());
        let in_use: usize = in_use.map(|entry| entry.bytes).sum();
        self.peak = self.peak.max(in_use.saturating_add(wanted));
        let mut spare_bytes = 0;
        let mut spares = 0;
        self.entries.reverse();
        self.entries.retain(|entry| {
            if !entry.buffer.is_free() {
                return true;
            }
            spare_bytes += entry.bytes;
            spares += 1;
            spare_bytes <= self.peak && spares <= SPARES
        });
        self.entries.reverse();
    }

    /// Ends a run. It frees what that did not use, apart from earlier results that may yet be
    /// given back.
    pub fn sweep(&mut self) {
        self.entries.retain_mut(|it| std::mem::take(&mut it.is_used) || !it.buffer.is_free());
        self.peak = self.entries.iter().map(|entry| entry.bytes).sum::<usize>().min(self.peak);
    }
}
