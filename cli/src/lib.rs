//! The ilx command.
