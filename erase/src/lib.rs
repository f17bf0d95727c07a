//! Erases the closures of an ILX module to classes or code pointers.
