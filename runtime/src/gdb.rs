//! GDB's JIT interface: a list of object files in memory, and a function in which the debugger sets
//! a breakpoint to hear of changes. It finds both by name, so a stripped host hides them.
//!
//! The manual of GDB, under "JIT Compilation Interface", fixes the names and the layouts.

use std::ptr::{self, NonNull};
use std::sync::{Mutex, PoisonError};

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    file_size: u64,
}

#[repr(u32)]
enum Action {
    None,
    Register,
    Unregister,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    changed: *mut Entry,
    first: *mut Entry,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor = Descriptor {
    version: 1,
    action: Action::None,
    changed: ptr::null_mut(),
    first: ptr::null_mut(),
};

/// Guards [`DESCRIPTOR`] and the links of every entry.
static LIST: Mutex<()> = Mutex::new(());

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn notify_debugger() {
    // The debugger reads the descriptor here, so the call and the stores before it must stay.
    std::hint::black_box(&raw const DESCRIPTOR);
}

/// A unit's debug information, which a debugger knows of until this is dropped.
pub struct Registration {
    entry: NonNull<Entry>,
    _file: Vec<u8>,
}

// SAFETY: the entry is touched only under `LIST`.
unsafe impl Send for Registration {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for Registration {}

impl Registration {
    /// `file` is a relocatable ELF file whose first section stands for the code at `address`.
    pub fn new(mut file: Vec<u8>, address: usize) -> Registration {
        place_first_section(&mut file, address as u64);
        let _list = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and an entry of the list lives until it has been unlinked.
        unsafe {
            let entry = NonNull::from(Box::leak(Box::new(Entry {
                next: DESCRIPTOR.first,
                previous: ptr::null_mut(),
                file: file.as_ptr(),
                file_size: file.len() as u64,
            })));
            if let Some(next) = DESCRIPTOR.first.as_mut() {
                next.previous = entry.as_ptr();
            }
            DESCRIPTOR.first = entry.as_ptr();
            announce(Action::Register, entry);
            Registration { entry, _file: file }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _list = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and the entry is in the list and came from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry.as_ptr();
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            announce(Action::Unregister, self.entry);
            drop(Box::from_raw(self.entry.as_ptr()));
        }
    }
}

/// # Safety
/// [`LIST`] is held.
unsafe fn announce(action: Action, entry: NonNull<Entry>) {
    // SAFETY: the caller's promise.
    unsafe {
        DESCRIPTOR.action = action;
        DESCRIPTOR.changed = entry.as_ptr();
        notify_debugger();
        DESCRIPTOR.action = Action::None;
        DESCRIPTOR.changed = ptr::null_mut();
    }
}

/// Sets the `sh_addr` of section 1. The debugger applies the file's relocations from there.
fn place_first_section(file: &mut [u8], address: u64) {
    const E_SHOFF: usize = 0x28;
    const SECTION_HEADER: usize = 0x40;
    const SH_ADDR: usize = 0x10;
    let headers = u64::from_ne_bytes(*file[E_SHOFF..].first_chunk().expect("ELF has a header"));
    let field = headers as usize + SECTION_HEADER + SH_ADDR;
    file[field..][..8].copy_from_slice(&address.to_ne_bytes());
}
