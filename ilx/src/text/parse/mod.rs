//! The parser. It also resolves names and expands abbreviations; all else is the verifier's.
//!
//! Declarations come in any order and there is no syntax tree, so the text is read in three
//! passes. The *outline* reads the declarations only to learn their names. The second pass reads
//! them again, resolving their types. With every field and method known, the third reads the bodies.

mod body;
mod decls;
mod outer;
mod types;

use std::borrow::Cow;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::lex::{Kind, Token};
use super::literal::{self, BadLiteral};
use crate::link::NameSpace;
use crate::problem::Problem;
use crate::type_size::TypeSizes;
use crate::{
    BodyId, Error, FileSpan, FuncId, Literal, Module, Name, Prelude, Scalar, StaticId, limits,
};
use outer::Outer;
pub(crate) use outer::parse_in;
use types::{Abbreviation, Declared, Scope};

type Result<T> = std::result::Result<T, Error>;

/// Parses ILX text. `source_name` is the file that errors and traps name.
///
/// ```
/// let module = ilx::parse("answer.ilx", "fn answer(): i64 { ldc i64 42; ret }")?.verify()?;
/// assert!(module.function_named("answer").is_some());
///
/// let error = ilx::parse("typo.ilx", "static count: int").unwrap_err();
/// assert_eq!(error.to_string(), "typo.ilx:1:15: there is no type `int`");
/// # Ok::<(), ilx::Error>(())
/// ```
pub fn parse(source_name: &str, text: &str) -> Result<Module> {
    parse_within(source_name, text, limits::FILE_BYTES)
}

/// As [`parse`], for what the printer made of a module, which can be far longer than its source.
#[doc(hidden)]
pub fn parse_printed(source_name: &str, text: &str) -> Result<Module> {
    parse_within(source_name, text, i32::MAX as usize)
}

fn parse_within(source_name: &str, text: &str, max_bytes: usize) -> Result<Module> {
    Parser::new(empty_module(source_name, text, max_bytes)?, Some(Prelude::get()), text).module()
}

/// The module that `text` will be read into.
fn empty_module(source_name: &str, text: &str, max_bytes: usize) -> Result<Module> {
    let mut module = Module::new();
    module.source_name = source_name.into();
    Problem::limit(text.len(), max_bytes, "the file has too many bytes")
        .map_err(|problem| module.error(FileSpan::start(), problem))?;
    Ok(module)
}

pub(crate) fn parse_prelude(text: &str) -> Result<Module> {
    Parser::new(Module::without_prelude(), None, text).module()
}

struct Parser<'a> {
    /// The next token.
    token: Token<'a>,
    module: Module,
    /// `None` while the prelude itself is read.
    prelude: Option<&'static Prelude>,
    /// In the outline every type reads as `unit`.
    is_outline: bool,
    /// Whether the declaration in hand is `extern`.
    is_extern: bool,

    types: FxHashMap<Name, Declared>,
    functions: FxHashMap<Name, FuncId>,
    statics: FxHashMap<Name, StaticId>,
    /// What the names mean that the text does not declare.
    outer: Outer,
    abbreviations: Vec<Abbreviation<'a>>,
    /// The token after each body, from the outline, so that the second pass can step over it.
    body_ends: VecDeque<Token<'a>>,
    /// The `{` of each body, from the second pass.
    bodies: Vec<(BodyId, Token<'a>)>,

    scope: Scope,
    /// How many types enclose the one being read.
    nesting: usize,
    sizes: TypeSizes,
}

impl<'a> Parser<'a> {
    fn new(module: Module, prelude: Option<&'static Prelude>, text: &'a str) -> Parser<'a> {
        Parser {
            token: Token::first(text),
            module,
            prelude,
            is_outline: true,
            is_extern: false,
            types: FxHashMap::default(),
            functions: FxHashMap::default(),
            statics: FxHashMap::default(),
            outer: Outer::default(),
            abbreviations: Vec::new(),
            body_ends: VecDeque::new(),
            bodies: Vec::new(),
            scope: Scope::default(),
            nesting: 0,
            sizes: TypeSizes::default(),
        }
    }

    fn module(mut self) -> Result<Module> {
        self.parse().map(|()| self.module)
    }

    fn parse(&mut self) -> Result<()> {
        let start = (self.token, self.module.clone());
        self.declarations()?;
        self.merge_outer_types();
        // The second pass adds the same declarations in the same order, so the outline's ids hold.
        (self.token, self.module) = start;
        self.is_outline = false;
        self.declarations()?;
        body::parse_bodies(self)
    }

    fn bump(&mut self) -> Token<'a> {
        let next = self.token.next();
        std::mem::replace(&mut self.token, next)
    }

    /// Passes over the keyword or symbol `text`, if it is next.
    fn eat(&mut self, text: &str) -> bool {
        let found = self.token.is(text);
        if found {
            self.bump();
        }
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expected(&self, what: &str) -> Error {
        self.expected_at(self.token, what)
    }

    fn expected_at(&self, token: Token, what: &str) -> Error {
        self.error(token.span, Problem::Syntax { expected: what.into(), found: token.describe() })
    }

    fn error(&self, span: FileSpan, problem: Problem) -> Error {
        self.module.error(span, problem)
    }

    fn check<T>(&self, span: FileSpan, outcome: std::result::Result<T, Problem>) -> Result<T> {
        outcome.map_err(|problem| self.error(span, problem))
    }

    fn name(&mut self, what: &str) -> Result<(Cow<'a, str>, FileSpan)> {
        let name = self.token.name().ok_or_else(|| self.expected(what))?;
        Ok((name, self.bump().span))
    }

    fn unknown(&self, what: &'static str, name: &str, span: FileSpan) -> Error {
        self.error(span, Problem::Unknown { what, name: name.into() })
    }

    fn function_named(&self, name: &str, span: FileSpan) -> Result<FuncId> {
        let found = self.functions.get(name).copied();
        let found = found.or_else(|| self.outer.find(NameSpace::Function, name)?.as_function());
        let found = found.or_else(|| self.prelude?.function_named(name));
        found.ok_or_else(|| self.unknown("function", name, span))
    }

    /// Reads `open`, then items separated by commas, then `close`.
    fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while self.list_continues(items.is_empty(), close)? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes over what comes before a list's next item, or over its end.
    fn list_continues(&mut self, is_first: bool, close: &str) -> Result<bool> {
        if !is_first && !self.eat(",") && !self.token.is(close) {
            return Err(self.expected(&format!("`,` or `{close}`")));
        }
        Ok(!self.eat(close))
    }

    fn literal(&mut self, scalar: Scalar) -> Result<Literal> {
        let token = self.bump();
        literal::parse_literal(scalar, token.text()).map_err(|bad| match bad {
            BadLiteral::Malformed => {
                self.expected_at(token, &format!("a literal of type `{}`", scalar.name()))
            }
            BadLiteral::OutOfRange => {
                let literal = token.text().chars().take(60).collect();
                self.error(token.span, Problem::DoesNotFit { literal, ty: scalar.name() })
            }
        })
    }

    fn number(&mut self) -> Result<u32> {
        Ok(self.literal(Scalar::U32)?.bits() as u32)
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        if self.token.kind != Kind::Str {
            return Err(self.expected("a string"));
        }
        let token = self.bump();
        literal::parse_string(token.text())
            .map_err(|(offset, problem)| self.error(token.span_at(offset), problem))
    }
}
