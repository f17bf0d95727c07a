//! Derives the device layout of structs and enums for ilx-kernel.
