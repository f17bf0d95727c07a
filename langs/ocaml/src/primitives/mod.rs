//! What the library asks of the host.

pub(crate) mod number;
