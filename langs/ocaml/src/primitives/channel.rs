//! One open file or stream.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter, Read, SeekFrom, Write};
use std::rc::Rc;
use std::sync::Arc;

use super::os::{self, Device};

/// The size of OCaml's buffers, which shows in how much one `input` can return.
const BLOCK_BYTES: usize = 1 << 16;

/// The first failure to write output that no program was told of.
pub type Loss = Rc<Cell<Option<io::Error>>>;

pub struct Channel {
    end: End,
    /// What the system knows it by, unless it is a stream of the host's own.
    device: Option<Arc<dyn Device>>,
    /// The place of the next byte. As in OCaml, it starts at -1 if the device cannot seek.
    position: i64,
    pub is_buffered: bool,
    /// Whether the program has been given a `Sys_error` for it.
    pub is_known_to_fail: bool,
    loss: Loss,
}

pub enum End {
    Input(Box<dyn Read>),
    Output(BufWriter<Box<dyn Write>>),
}

impl End {
    pub fn input(stream: impl Read + 'static) -> End {
        End::Input(Box::new(stream))
    }

    pub fn output(stream: impl Write + 'static) -> End {
        End::Output(BufWriter::with_capacity(BLOCK_BYTES, Box::new(stream)))
    }
}

impl Channel {
    pub fn new(end: End, device: Option<Arc<dyn Device>>, loss: &Loss) -> Channel {
        let loss = Rc::clone(loss);
        let mut channel =
            Channel { end, device, position: 0, is_buffered: true, is_known_to_fail: false, loss };
        channel.position = channel.seek_device(SeekFrom::Current(0)).unwrap_or(-1);
        channel
    }

    pub fn of_file(file: File, is_output: bool, loss: &Loss) -> Channel {
        let file = Arc::new(file);
        let end =
            if is_output { End::output(Arc::clone(&file)) } else { End::input(Arc::clone(&file)) };
        Channel::new(end, Some(file), loss)
    }

    /// What one read gives, which is nothing at the end.
    pub fn read(&mut self) -> io::Result<Vec<u8>> {
        let End::Input(input) = &mut self.end else { return Err(os::bad_descriptor()) };
        let mut block = vec![0; BLOCK_BYTES];
        let count = loop {
            match input.read(&mut block) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        block.truncate(count);
        self.position += count as i64;
        Ok(block)
    }

    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let End::Output(output) = &mut self.end else { return Err(os::bad_descriptor()) };
        output.write_all(bytes)?;
        self.position += bytes.len() as i64;
        if self.is_buffered { Ok(()) } else { output.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        match &mut self.end {
            End::Output(output) => output.flush(),
            End::Input(_) => Ok(()),
        }
    }

    /// Flushes it for the last time in a run. A failure is a [`Loss`], unless the program knows.
    pub fn finish(&mut self) {
        if let (Err(error), false) = (self.flush(), self.is_known_to_fail) {
            self.loss.set(self.loss.take().or(Some(error)));
        }
    }

    /// A failure to write the last of its output is for the caller to report.
    pub fn close(mut self) -> io::Result<()> {
        self.is_known_to_fail = true;
        self.flush()
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    pub fn seek(&mut self, position: i64) -> io::Result<()> {
        self.flush()?;
        self.position = self.seek_device(SeekFrom::Start(position as u64))?;
        Ok(())
    }

    /// The length of the file, without what is still in the buffer.
    pub fn length(&self) -> io::Result<i64> {
        let here = self.seek_device(SeekFrom::Current(0))?;
        let end = self.seek_device(SeekFrom::End(0))?;
        self.seek_device(SeekFrom::Start(here as u64))?;
        Ok(end)
    }

    pub fn is_terminal(&self) -> bool {
        self.device.as_deref().is_some_and(os::is_terminal)
    }

    fn seek_device(&self, to: SeekFrom) -> io::Result<i64> {
        Ok(os::seek(self.device.as_deref().ok_or_else(os::illegal_seek)?, to)? as i64)
    }
}

/// A file that the program has forgotten still gets its output.
impl Drop for Channel {
    fn drop(&mut self) {
        self.finish();
    }
}
