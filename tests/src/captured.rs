//! Output that a test reads back after the program has written it.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

/// A stream in memory. Its clones share what has been written.
#[derive(Clone, Default)]
pub struct Captured(Rc<RefCell<Vec<u8>>>);

impl Captured {
    /// Removes and returns all that has been written.
    pub fn take(&self) -> Vec<u8> {
        self.0.take()
    }
}

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
