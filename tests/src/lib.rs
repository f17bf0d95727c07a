//! Tests across the ILX crates.
