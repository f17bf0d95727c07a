//! The text form. Printing a module, parsing that and printing again gives the same text.

mod lex;
mod literal;
mod parse;
mod print;

pub(crate) use literal::{print_literal, print_string};
pub(crate) use parse::parse_prelude;
pub use parse::{parse, parse_printed};
pub(crate) use print::mnemonic;
