//! Makes Linux manage one thread's memory as another system would.
//!
//! The functions here have the names of the C library's, so the linker gives them to the runtime in
//! place of those. They pass each call on to the real kernel, within the rules of the thread's
//! [`System`] if it has one. Breaking a rule ends the process, with a message.

use std::cell::Cell;
use std::ops::Range;

use libc::{c_int, c_long};

#[derive(Clone, Debug)]
pub struct System {
    pub page: usize,
    /// Where it maps.
    pub addresses: Range<usize>,
    pub takes_hints: bool,
    /// Whether it has Linux's `mremap` and `madvise`.
    pub has_shortcuts: bool,
}

/// What a thread has asked of its system.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub made_executable: usize,
    pub remaps: usize,
    /// The bytes whose contents it has let go, while keeping them writable.
    pub released_bytes: usize,
}

// None has a destructor, so they outlast those of the runtime, which unmap.
thread_local! {
    static SYSTEM: Cell<Option<&'static System>> = const { Cell::new(None) };
    /// Where to look for the next place that the system chooses. As on macOS, those go upwards.
    static NEXT: Cell<usize> = const { Cell::new(0) };
    static CALLS: Cell<Calls> =
        const { Cell::new(Calls { made_executable: 0, remaps: 0, released_bytes: 0 }) };
}

impl System {
    /// Runs `work` on a new thread under these rules.
    pub fn run<T: Send>(&'static self, work: impl FnOnce() -> T + Send) -> T {
        let on_system = || {
            SYSTEM.set(Some(self));
            work()
        };
        std::thread::scope(|scope| scope.spawn(on_system).join()).unwrap()
    }

    /// The size of the pages that a call on these bytes affects.
    fn whole(&self, start: usize, size: usize) -> usize {
        assert!(start.is_multiple_of(self.page), "{start:#x} starts no page");
        assert!(self.holds(start, size), "{start:#x} is outside the system's addresses");
        size.next_multiple_of(self.page)
    }

    fn holds(&self, start: usize, size: usize) -> bool {
        self.addresses.start <= start && start.saturating_add(size) <= self.addresses.end
    }

    /// Maps new pages at `hint` if it can, and otherwise where it likes.
    fn place(&self, hint: usize, size: usize, access: c_int) -> c_long {
        const STRIDE: usize = 32 << 20;
        let size = size.next_multiple_of(self.page);
        let map_at = |start: usize| {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: without `MAP_FIXED` no existing page changes, and those unmapped are new.
            unsafe {
                let given = libc::syscall(libc::SYS_mmap, start, size, access, flags, -1, 0_usize);
                if given != -1 && given as usize != start {
                    libc::syscall(libc::SYS_munmap, given, size);
                }
                given as usize == start
            }
        };
        let hint = self.takes_hints.then(|| hint.next_multiple_of(self.page));
        if let Some(hint) = hint.filter(|&hint| self.holds(hint, size) && map_at(hint)) {
            return hint as c_long;
        }
        let (first, next) = (self.addresses.start, NEXT.get().max(self.addresses.start));
        let mut places =
            (next..self.addresses.end).step_by(STRIDE).chain((first..next).step_by(STRIDE));
        let found = places.find(|&start| self.holds(start, size) && map_at(start));
        found
            .inspect(|start| NEXT.set(start + size))
            .map_or_else(|| fail(libc::ENOMEM), |it| it as _)
    }
}

pub fn calls() -> Calls {
    CALLS.get()
}

fn count(change: impl FnOnce(&mut Calls)) {
    let mut calls = CALLS.get();
    change(&mut calls);
    CALLS.set(calls);
}

fn fail(error: c_int) -> c_long {
    // SAFETY: it is this thread's `errno`.
    unsafe { *libc::__errno_location() = error };
    -1
}

fn check_access(access: c_int) {
    if access & libc::PROT_EXEC != 0 {
        assert!(access & libc::PROT_WRITE == 0, "pages are writable and executable at once");
        count(|calls| calls.made_executable += 1);
    }
}

#[unsafe(no_mangle)]
extern "C" fn sysconf(name: c_int) -> c_long {
    if let (Some(system), libc::_SC_PAGESIZE) = (SYSTEM.get(), name) {
        return system.page as c_long;
    }
    // SAFETY: the next function of this name is the C library's, and has this type.
    let real: extern "C" fn(c_int) -> c_long =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"sysconf".as_ptr())) };
    real(name)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    start: usize,
    mut size: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: i64,
) -> c_long {
    check_access(access);
    if let Some(system) = SYSTEM.get() {
        assert!(flags & libc::MAP_ANONYMOUS != 0, "only memory is mapped");
        if flags & libc::MAP_FIXED == 0 {
            return system.place(start, size, access);
        }
        size = system.whole(start, size);
        count(|calls| calls.released_bytes += if access == libc::PROT_NONE { 0 } else { size });
    }
    // SAFETY: the caller's promise, as to the C library.
    unsafe { libc::syscall(libc::SYS_mmap, start, size, access, flags, file, offset) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mprotect(start: usize, size: usize, access: c_int) -> c_int {
    check_access(access);
    let size = SYSTEM.get().map_or(size, |system| system.whole(start, size));
    // SAFETY: as for `mmap`.
    unsafe { libc::syscall(libc::SYS_mprotect, start, size, access) as c_int }
}

/// Rust unmaps the thread's stack for signals too, which it had before it had a system.
#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(start: usize, size: usize) -> c_int {
    let system = SYSTEM.get().filter(|system| system.holds(start, size));
    let size = system.map_or(size, |system| system.whole(start, size));
    // SAFETY: as for `mmap`.
    unsafe { libc::syscall(libc::SYS_munmap, start, size) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn madvise(start: usize, mut size: usize, advice: c_int) -> c_int {
    if let Some(system) = SYSTEM.get() {
        if !system.has_shortcuts {
            return fail(libc::ENOSYS) as c_int;
        }
        size = system.whole(start, size);
        count(|calls| calls.released_bytes += if advice == libc::MADV_DONTNEED { size } else { 0 });
    }
    // SAFETY: as for `mmap`.
    unsafe { libc::syscall(libc::SYS_madvise, start, size, advice) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mremap(
    start: usize,
    size: usize,
    new_size: usize,
    flags: c_int,
    target: usize,
) -> c_long {
    // SAFETY: as for `mmap`.
    let real = |flags: c_int, target: usize| unsafe {
        libc::syscall(libc::SYS_mremap, start, size, new_size, flags, target)
    };
    let is_fixed = flags & libc::MREMAP_FIXED != 0;
    let Some(system) = SYSTEM.get() else { return real(flags, if is_fixed { target } else { 0 }) };
    count(|calls| calls.remaps += 1);
    if !system.has_shortcuts {
        return fail(libc::ENOSYS);
    }
    assert!(system.whole(start, size) == size && new_size.is_multiple_of(system.page));
    if is_fixed {
        return real(flags, target);
    }
    // If it must move, the real kernel may not choose where.
    if system.holds(start, new_size) && real(0, 0) != -1 {
        return start as c_long;
    }
    match system.place(0, new_size, libc::PROT_NONE) {
        -1 => -1,
        target => real(flags | libc::MREMAP_FIXED, target as usize),
    }
}
