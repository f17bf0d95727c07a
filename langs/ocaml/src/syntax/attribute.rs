//! The attributes that change what a program means. They may stand between any two tokens, so the
//! lexer sets them aside, and the parser asks for each where it belongs.
//!
//! Every other attribute only tunes OCaml's warnings, its optimiser or its calls to C.

use rustc_hash::FxHashMap;

use super::{Result, Span, SyntaxError};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Attribute {
    TailModCons,
    /// `[@tailcall]`, or `[@tailcall false]`.
    TailCall(bool),
    Unboxed,
}

impl Attribute {
    /// The attribute whose tokens, between its `[@` and its `]`, spell `text`.
    pub fn named(text: &str) -> Option<Attribute> {
        Some(match text.strip_prefix("ocaml.").unwrap_or(text) {
            "tail_mod_cons" => Attribute::TailModCons,
            "tailcall" | "tailcalltrue" => Attribute::TailCall(true),
            "tailcallfalse" => Attribute::TailCall(false),
            "unboxed" => Attribute::Unboxed,
            _ => return None,
        })
    }
}

/// What an attribute is attached to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Attachment {
    /// `[@name]`: the keyword or the expression before it.
    Inner,
    /// `[@@name]`: the declaration before it.
    Declaration,
}

/// The attributes that the parser has not yet taken, by the index of the token that follows each.
#[derive(Default)]
pub struct Attributes(FxHashMap<(usize, Attachment, Attribute), Span>);

impl Attributes {
    pub fn add(&mut self, before: usize, attachment: Attachment, attribute: Attribute, span: Span) {
        self.0.insert((before, attachment, attribute), span);
    }

    pub fn take(&mut self, before: usize, attachment: Attachment, attribute: Attribute) -> bool {
        self.0.remove(&(before, attachment, attribute)).is_some()
    }

    /// Refuses a `tail_mod_cons` that was not taken. The others mean nothing anywhere else.
    pub fn refuse_leftovers(&self) -> Result<()> {
        let left =
            self.0.iter().filter(|((.., attribute), _)| *attribute == Attribute::TailModCons);
        match left.map(|(_, &span)| span).min_by_key(|span| span.start) {
            Some(span) => {
                Err(SyntaxError::unsupported(span, "`tail_mod_cons` that is not on a `let`"))
            }
            None => Ok(()),
        }
    }
}
