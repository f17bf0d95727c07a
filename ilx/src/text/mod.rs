//! The text form.

use crate::{Error, Module, Name, Type, Types};

/// Parses ILX text. `source_name` is the file that errors and traps name.
pub fn parse(_source_name: &str, _text: &str) -> Result<Module, Error> {
    todo!()
}

impl Module {
    /// The text of `ty`, a type of `types`, cut short if it is long. `vars` names its variables.
    #[doc(hidden)]
    pub fn show_type(&self, _types: &Types, _ty: Type, _vars: &[Name]) -> String {
        todo!()
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, _f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
