//! Translates ILX functions to OpenCL C and runs them on devices.
