//! Benchmarks of ILX against its peers.
