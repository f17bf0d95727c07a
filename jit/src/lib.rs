//! Compiles ILX to native code and embeds it in Rust programs.
