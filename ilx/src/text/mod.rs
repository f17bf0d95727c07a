//! The text form. Printing a module, parsing that and printing again gives the same text.

mod lex;
mod literal;
mod parse;
mod print;

pub(crate) use literal::{print_literal, print_string};
pub use parse::{parse, parse_printed};
pub(crate) use parse::{parse_in, parse_prelude};
pub(crate) use print::mnemonic;
