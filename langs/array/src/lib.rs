//! Fused array programs for CPU and GPU.
