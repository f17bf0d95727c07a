//! Calls of `Printf`, with every conversion, flag, width and precision.

use super::types::Ty;
use super::values::suffix;
use super::{Code, Generator};

impl Generator {
    pub fn formatted(&mut self) -> Code {
        let (formats, arguments): (Code, Code) =
            self.several(1..=3, Generator::conversion).into_iter().unzip();
        match self.rng.u32(..6) {
            0 => format!("(Printf.ksprintf cut \"{formats}\"{arguments})"),
            _ => format!("(cut (Printf.sprintf \"{formats}\"{arguments}))"),
        }
    }

    /// A piece of a format, and its arguments.
    fn conversion(&mut self) -> (Code, Code) {
        let ty =
            Ty::parse(self.word("int int int int32 int64 nativeint float float string char bool"));
        let (letter, flags) = match &*ty.name {
            "float" => (self.word("f f e E g G h H F"), "+ _"),
            "string" => (self.word("s s S"), ""),
            "char" => (self.word("c C"), ""),
            "bool" => (self.word("b B"), ""),
            _ if self.rng.bool() => (self.word("d d i"), "+ _ #"),
            _ => (self.word("u x X o"), "#"),
        };
        let is_number = !flags.is_empty();
        let mut format = Code::from(self.word("% % % a% %%% |%"));
        let mut arguments = Code::new();
        let mut size = |g: &mut Generator, range: std::ops::Range<i32>| {
            if !g.one_in(5) {
                return g.rng.i32(range.start.max(1)..range.end).to_string();
            }
            arguments += &format!(" ({})", g.rng.i32(range));
            "*".into()
        };
        if is_number && self.one_in(3) {
            format += &self.word(flags).replace('_', " ");
        }
        let has_precision = is_number && self.one_in(3);
        if !ty.is("char") && self.rng.bool() {
            // An integer's precision is a padding with zeros already.
            let takes_zeros = ty.is("float") || is_number && !has_precision;
            format += ["", "-", "0"][self.rng.usize(..2 + usize::from(takes_zeros))];
            format += &size(self, -8..24);
        }
        if has_precision {
            format += &format!(".{}", size(self, 0..18));
        }
        let value = self.expr(&ty);
        let value = if ty.is("float") { format!("(no_nan {value})") } else { value };
        (format!("{format}{}{letter}", suffix(&ty)), format!("{arguments} {value}"))
    }
}
