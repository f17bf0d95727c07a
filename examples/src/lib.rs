//! Example programs for ILX.
