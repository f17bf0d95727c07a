//! Memory on a device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use opencl3::command_queue::{enqueue_fill_buffer, enqueue_read_buffer, enqueue_write_buffer};
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::{self as cl, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};

use crate::error::failed_to;
use crate::{Device, Element, Error, Layout};

/// The most elements in a buffer. The translator relies on it, as on [`crate::grid::MAX_ITEMS`].
pub(crate) const MAX_LENGTH: u64 = 1 << 48;

/// Elements are encoded and sent this many bytes at a time, so a transfer needs no second copy.
const STAGE_BYTES: usize = 4 << 20;

/// An array of `T` on a device. Clones are the same memory, which is freed with the last of them.
#[derive(Clone)]
pub struct Buffer<T> {
    raw: RawBuffer,
    element: PhantomData<T>,
}

impl Device {
    /// A new buffer that holds a copy of `values`.
    pub fn buffer<T: Element>(&self, values: &[T]) -> Result<Buffer<T>, Error> {
        let buffer = self.zeroed(values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    /// A new buffer of `len` elements whose bytes are all zero.
    pub fn zeroed<T: Element>(&self, len: usize) -> Result<Buffer<T>, Error> {
        RawBuffer::zeroed(self, T::layout(), len)?.typed()
    }
}

impl<T: Element> Buffer<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// The same memory, without its Rust type.
    pub fn raw(&self) -> &RawBuffer {
        &self.raw
    }

    /// Overwrites the elements from `start` on, after earlier launches have ended.
    pub fn write(&self, start: usize, values: &[T]) -> Result<(), Error> {
        self.raw.check(start..start.saturating_add(values.len()))?;
        let size = T::EXTENT.size();
        if size == 0 {
            return Ok(());
        }
        let at_once = STAGE_BYTES.div_ceil(size);
        let mut stage = vec![0; at_once.min(values.len()) * size];
        for (start, values) in (start..).step_by(at_once).zip(values.chunks(at_once)) {
            let stage = &mut stage[..values.len() * size];
            for (value, bytes) in values.iter().zip(stage.chunks_exact_mut(size)) {
                value.encode(bytes);
            }
            self.raw.write(start, stage)?;
        }
        Ok(())
    }

    /// Copies these elements to the host, after earlier launches have ended.
    pub fn read(&self, range: Range<usize>) -> Result<Vec<T>, Error> {
        self.raw.check(range.clone())?;
        let size = T::EXTENT.size();
        let at_once = STAGE_BYTES.div_ceil(size.max(1));
        let mut stage = vec![0; at_once.min(range.len()) * size];
        let mut values = Vec::with_capacity(range.len());
        for start in range.clone().step_by(at_once) {
            let count = at_once.min(range.end - start);
            self.raw.read(start, &mut stage[..count * size])?;
            for i in 0..count {
                let Some(value) = T::decode(&stage[i * size..][..size]) else {
                    let ty = std::any::type_name::<T>();
                    return Err(Error::InvalidElement { index: start + i, ty });
                };
                values.push(value);
            }
        }
        Ok(values)
    }

    /// Copies every element to the host, after earlier launches have ended.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        self.read(0..self.len())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

/// A [`Buffer`] whose element type is known only at run time, and whose contents are bytes.
#[derive(Clone)]
pub struct RawBuffer(Arc<Allocation>);

struct Allocation {
    memory: Memory,
    layout: Layout,
    stride: usize,
    len: usize,
    device: Device,
}

impl RawBuffer {
    /// A new buffer of `len` elements whose bytes are all zero.
    pub fn zeroed(device: &Device, layout: Layout, len: usize) -> Result<RawBuffer, Error> {
        let stride = layout.extent().size();
        let (bytes, limit) = (stride as u128 * len as u128, device.info().max_allocation);
        if bytes > u128::from(limit) || len as u64 > MAX_LENGTH {
            let reason = format!("its largest buffer is {limit} bytes");
            return Err(Error::Allocation { bytes, reason });
        }
        let memory = Memory::zeroed(device, stride * len)?;
        Ok(RawBuffer(Arc::new(Allocation { memory, layout, stride, len, device: device.clone() })))
    }

    /// The same memory as a buffer of `T`, which must have its layout.
    pub fn typed<T: Element>(self) -> Result<Buffer<T>, Error> {
        if T::layout().fits(self.layout()) && T::EXTENT == self.layout().extent() {
            return Ok(Buffer { raw: self, element: PhantomData });
        }
        let (layout, ty) = (self.layout(), std::any::type_name::<T>());
        Err(Error::Mismatch(format!("a buffer of `{layout}` cannot be read as `{ty}`")))
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The type of its elements.
    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Whether another clone of it exists, typed or not.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Overwrites whole elements from `start` on, after earlier launches have ended.
    pub fn write(&self, start: usize, bytes: &[u8]) -> Result<(), Error> {
        self.0.memory.write(self.device(), self.offset(start, bytes.len())?, bytes)
    }

    /// Fills `bytes` with whole elements from `start` on, after earlier launches have ended.
    pub fn read(&self, start: usize, bytes: &mut [u8]) -> Result<(), Error> {
        self.0.memory.read(self.device(), self.offset(start, bytes.len())?, bytes)
    }

    /// The offset of element `start`, if this many bytes from there are elements of the buffer.
    fn offset(&self, start: usize, bytes: usize) -> Result<usize, Error> {
        let stride = self.0.stride;
        if !bytes.is_multiple_of(stride) {
            return Err(Error::Mismatch(format!(
                "{bytes} bytes are not a whole number of elements of {stride} bytes"
            )));
        }
        self.check(start..start.saturating_add(bytes / stride.max(1)))?;
        Ok(start * stride)
    }

    fn check(&self, range: Range<usize>) -> Result<(), Error> {
        if range.start <= range.end && range.end <= self.len() {
            return Ok(());
        }
        Err(Error::Mismatch(format!("a buffer of {} has no elements {range:?}", self.len())))
    }

    pub(crate) fn is(&self, other: &RawBuffer) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.0.memory
    }
}

impl fmt::Debug for RawBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "buffer<{}> of {} on {:?}", self.layout(), self.len(), self.device())
    }
}

/// An OpenCL memory object. The driver keeps it alive for commands that are still queued.
pub(crate) struct Memory(cl::Buffer<u8>);

impl Memory {
    pub fn zeroed(device: &Device, bytes: usize) -> Result<Memory, Error> {
        let failed = |error: ClError| Error::Allocation {
            bytes: bytes as u128,
            reason: format!("the driver reports {error}"),
        };
        // OpenCL has no empty buffers, and fills in words far faster than in bytes.
        let zero = [0u8; 16];
        let size = bytes.max(1).next_multiple_of(zero.len());
        let (no_host, no_events) = (std::ptr::null_mut(), std::ptr::null());
        // SAFETY: no host memory is lent to the buffer. The driver copies the pattern before it
        // returns, and the fill is of exactly the buffer's size.
        let (buffer, fill) = unsafe {
            let buffer = cl::Buffer::create(device.context(), CL_MEM_READ_WRITE, size, no_host)
                .map_err(failed)?;
            let (queue, pattern) = (device.queue().get(), zero.as_ptr().cast());
            let fill = enqueue_fill_buffer(
                queue,
                buffer.get(),
                pattern,
                zero.len(),
                0,
                size,
                0,
                no_events,
            );
            (buffer, fill)
        };
        // Drivers find the memory on first use, so only the fill shows whether there is any.
        Event::new(fill.map_err(ClError).map_err(failed)?).wait().map_err(failed)?;
        Ok(Memory(buffer))
    }

    pub fn handle(&self) -> cl_mem {
        self.0.get()
    }

    fn write(&self, device: &Device, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (queue, from, size) = (device.queue().get(), bytes.as_ptr().cast(), bytes.len());
        let no_events = std::ptr::null();
        // SAFETY: the call blocks, so `bytes` outlives it, and the driver checks the range.
        let event = unsafe {
            enqueue_write_buffer(
                queue,
                self.handle(),
                CL_BLOCKING,
                offset,
                size,
                from,
                0,
                no_events,
            )
        };
        event.map(Event::new).map(drop).map_err(ClError).map_err(failed_to("write to a buffer"))
    }

    pub fn read(&self, device: &Device, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (queue, size, to) = (device.queue().get(), bytes.len(), bytes.as_mut_ptr().cast());
        let no_events = std::ptr::null();
        // SAFETY: the call blocks, so `bytes` outlives it, and the driver checks the range.
        let event = unsafe {
            enqueue_read_buffer(queue, self.handle(), CL_BLOCKING, offset, size, to, 0, no_events)
        };
        event.map(Event::new).map(drop).map_err(ClError).map_err(failed_to("read a buffer"))
    }
}
