//! OpenCL kernels written in Rust, with closures.
