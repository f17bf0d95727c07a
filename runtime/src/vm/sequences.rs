//! What compiled code calls to make, copy, fill and compare arrays and strings.

use std::slice::from_raw_parts_mut;

use ilx::host::TrapKind;

use super::machine::{Machine, State, Stop};
use super::memory::{WORD, read, write};
use super::object::{self, ELEMENTS, Header, LENGTH, Ref};
use super::services::{Outcome, allocate_keeping};

/// The most bytes that a fill of large elements copies at once.
const FILL_BLOCK: usize = 8 << 10;

/// Makes an array from the words at `operands`: a length, then the slots of its one element.
///
/// # Safety
/// `header` is an array's, and the operands fit it.
pub(crate) unsafe extern "C" fn new_array(
    header: usize,
    operands: usize,
    mut machine: Machine,
) -> Outcome {
    // SAFETY: the caller's promise.
    Outcome::allocating(&mut machine, |it| unsafe { filled_array(it, Header(header), operands) })
}

/// # Safety
/// As for [`new_array`].
#[inline(always)]
unsafe fn filled_array(
    machine: &mut Machine,
    header: Header,
    operands: usize,
) -> Result<Ref, Box<Stop>> {
    // SAFETY: as `new_array` was promised. The element's references are old if the array is, so
    // filling it needs no barrier.
    unsafe {
        let (descriptor, length, element) =
            (header.descriptor(machine.origin()), read(operands), operands + WORD);
        let size = descriptor.array_size(length).unwrap_or(usize::MAX);
        let array = match machine.state().heap.allocate_quickly(size) {
            Some(array) => array,
            None => allocate_keeping(machine, size, element, descriptor.reference_offsets())?,
        };
        machine.spend_on(size);
        write(array, header.0);
        write(array + LENGTH, length);

        repeat(array + ELEMENTS, element, length, descriptor.stride as usize);
        Ok(array)
    }
}

/// Writes `count` copies, from `to` on, of the `stride` bytes at `element`.
///
/// # Safety
/// Both are aligned for elements of that size, and do not overlap.
#[inline(always)]
unsafe fn repeat(to: usize, element: usize, count: usize, stride: usize) {
    /// # Safety
    /// As above.
    unsafe fn fill_with<T: Copy>(to: usize, element: usize, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { from_raw_parts_mut(to as *mut T, count).fill(*(element as *const T)) }
    }
    // SAFETY: the caller's promise. An element of several slots has a word for each.
    unsafe {
        match stride {
            0 => {}
            1 => fill_with::<u8>(to, element, count),
            2 => fill_with::<u16>(to, element, count),
            4 => fill_with::<u32>(to, element, count),
            8 => fill_with::<u64>(to, element, count),
            16 => fill_with::<[u64; 2]>(to, element, count),
            _ if count == 0 => {}
            _ => {
                // Each copy doubles what is there, up to a block that stays in the cache.
                copy_bytes(to, element, stride);
                let (mut done, mut block) = (stride, stride);
                while done < count * stride {
                    let step = block.min(count * stride - done);
                    copy_bytes(to + done, to, step);
                    done += step;
                    if done <= FILL_BLOCK {
                        block = done;
                    }
                }
            }
        }
    }
}

/// Some elements of an array or a string, as compiled code passes them.
#[repr(C)]
struct Run {
    sequence: Ref,
    start: usize,
    count: usize,
}

/// Makes an array or a string of the one run at `operands`.
///
/// # Safety
/// The run is valid, and has elements like those of `header`.
pub(crate) unsafe extern "C" fn new_slice(
    header: usize,
    operands: usize,
    mut machine: Machine,
) -> Outcome {
    // SAFETY: the caller's promise.
    Outcome::allocating(&mut machine, |machine| unsafe {
        new_copy(machine, Header(header), &mut *(operands as *mut [Run; 1]))
    })
}

/// Makes an array or a string of the two runs at `operands`.
///
/// # Safety
/// As for [`new_slice`].
pub(crate) unsafe extern "C" fn new_concat(
    header: usize,
    operands: usize,
    mut machine: Machine,
) -> Outcome {
    // SAFETY: the caller's promise.
    Outcome::allocating(&mut machine, |machine| unsafe {
        new_copy(machine, Header(header), &mut *(operands as *mut [Run; 2]))
    })
}

/// # Safety
/// As for [`new_slice`].
#[inline(always)]
unsafe fn new_copy<const N: usize>(
    machine: &mut Machine,
    header: Header,
    runs: &mut [Run; N],
) -> Result<Ref, Box<Stop>> {
    // SAFETY: the caller's promise. Nothing collects between the allocation and the last store.
    unsafe {
        let descriptor = header.descriptor(machine.origin());
        let stride = descriptor.stride as usize;
        // Only elements that take no room can be too many to count.
        let length: usize = runs.iter().map(|run| run.count).sum();
        let size = if length > isize::MAX as usize {
            usize::MAX
        } else {
            ELEMENTS + (length * stride).next_multiple_of(WORD)
        };
        let copy = match machine.state().heap.allocate_quickly(size) {
            Some(memory) => memory,
            None => allocate_for(machine, size, runs)?,
        };
        machine.spend_on(size);
        write(copy, header.0);
        write(copy + LENGTH, length);
        let mut end = copy + ELEMENTS;
        for run in runs {
            copy_short(end, run.sequence + ELEMENTS + run.start * stride, run.count * stride);
            end += run.count * stride;
        }
        let heap = &mut machine.state().heap;
        if descriptor.reference_count != 0 && !heap.is_young(copy) {
            heap.remember_new(descriptor, copy + ELEMENTS..end);
        }
        Ok(copy)
    }
}

/// Memory for a copy of `runs`, which are updated if they move.
#[cold]
fn allocate_for(machine: &mut Machine, size: usize, runs: &mut [Run]) -> Result<Ref, Box<Stop>> {
    let State { heap, roots, .. } = machine.state();
    let first = roots.host.scratch.len();
    roots.host.scratch.extend(runs.iter().map(|run| run.sequence));
    let memory = heap.allocate(size, roots);
    runs.iter_mut().zip(roots.host.scratch.drain(first..)).for_each(|(run, it)| run.sequence = it);
    memory.map_err(|_| machine.trap(TrapKind::OutOfMemory))
}

/// As [`copy_bytes`], without a call for the few bytes that most strings have.
///
/// # Safety
/// As for that.
#[inline(always)]
pub(super) unsafe extern "C" fn copy_short(to: usize, from: usize, bytes: usize) {
    /// Copies the first `T` and the last, which cover all the bytes between them.
    ///
    /// # Safety
    /// As above.
    #[inline(always)]
    unsafe fn ends<T>(to: usize, from: usize, bytes: usize) {
        let offsets = [0, bytes - size_of::<T>()];
        // SAFETY: both lie within the bytes.
        unsafe {
            let [first, last] = offsets.map(|at| ((from + at) as *const T).read_unaligned());
            (to as *mut T).write_unaligned(first);
            ((to + offsets[1]) as *mut T).write_unaligned(last);
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            33.. => copy_bytes(to, from, bytes),
            16.. => ends::<[u64; 2]>(to, from, bytes),
            8.. => ends::<u64>(to, from, bytes),
            4.. => ends::<u32>(to, from, bytes),
            2.. => ends::<u16>(to, from, bytes),
            1 => ends::<u8>(to, from, bytes),
            0 => {}
        }
    }
}

/// # Safety
/// Both ranges are elements. They may overlap.
#[inline(always)]
unsafe fn copy_bytes(to: usize, from: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { (to as *mut u8).copy_from(from as *const u8, bytes) }
}

/// # Safety
/// As for [`copy_bytes`], where `to` is in `array` and `from` has elements of its type.
pub(super) unsafe extern "C" fn copy_references(
    to: usize,
    from: usize,
    bytes: usize,
    array: Ref,
    mut machine: Machine,
) {
    let heap = &mut machine.state().heap;
    // SAFETY: the caller's promise.
    unsafe {
        if !heap.is_young(array) && heap.may_hold_young(from..from + bytes) {
            let descriptor = Header::of(array).descriptor(heap.origin);
            heap.before_storing(descriptor, to..to + bytes, |element| from + (element - to));
        }
        copy_short(to, from, bytes);
    }
}

/// # Safety
/// `count` elements from `to` on are in `array`, and `element` has a word for each slot of one.
pub(super) unsafe extern "C" fn fill(
    to: usize,
    element: usize,
    count: usize,
    array: Ref,
    mut machine: Machine,
) {
    let heap = &mut machine.state().heap;
    // SAFETY: the caller's promise.
    unsafe {
        let descriptor = Header::of(array).descriptor(heap.origin);
        let stride = descriptor.stride as usize;
        let is_young = |&offset: &u32| heap.is_young(read(element + offset as usize));
        if descriptor.reference_offsets().iter().any(is_young) && !heap.is_young(array) {
            heap.before_storing(descriptor, to..to + count * stride, |_| element);
        }
        repeat(to, element, count, stride);
    }
}

/// # Safety
/// Both are strings.
pub(super) unsafe extern "C" fn compare_strings(a: Ref, b: Ref) -> i64 {
    // SAFETY: the caller's promise.
    unsafe { object::bytes(a).cmp(object::bytes(b)) as i64 }
}
