//! The cursor over the tokens, and the pieces that every part of the grammar uses.

use rustc_hash::FxHashMap;

use super::attribute::{Attachment, Attribute, Attributes};
use super::lexer::{self, Lexed, Token, Token::*};
use super::{Constant, File, Item, LineDirective, Name, Path, Result, Span, SyntaxError, literal};
use crate::limits::{self, with_stack};

/// What is being nested. Each has its own limit.
#[derive(Clone, Copy)]
pub enum Nesting {
    /// Each link of a chain of operators, `let`s or `else if`s is a level, so the limit is high.
    Expression,
    /// Patterns, types, modules and module types.
    Other,
}

impl Nesting {
    fn limit(self) -> usize {
        match self {
            Nesting::Expression => ilx::limits::EXPRESSION_DEPTH,
            Nesting::Other => limits::NESTING,
        }
    }
}

/// The bracket that closes an index which `open` starts, and the text of both.
pub fn index_brackets(open: Token) -> Option<(Token, [char; 2])> {
    match open {
        LeftParen => Some((RightParen, ['(', ')'])),
        LeftBracket => Some((RightBracket, ['[', ']'])),
        LeftBrace => Some((RightBrace, ['{', '}'])),
        _ => None,
    }
}

pub struct Parser<'a> {
    source: &'a str,
    is_latin1: bool,
    tokens: Vec<(Token, Span)>,
    attributes: Attributes,
    directives: Vec<LineDirective>,
    tail_calls: FxHashMap<Span, bool>,
    /// The `M` of each `(module M)` in the patterns being parsed.
    pub unpacked: Vec<Name>,
    position: usize,
    depths: [usize; 2],
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str, is_latin1: bool) -> Result<Self> {
        Ok(Parser::of_tokens(source, lexer::lex(source)?, is_latin1))
    }

    pub fn of_tokens(source: &'a str, lexed: Lexed, is_latin1: bool) -> Self {
        let Lexed { tokens, attributes, directives } = lexed;
        let tail_calls = FxHashMap::default();
        Parser {
            source,
            is_latin1,
            tokens,
            attributes,
            directives,
            tail_calls,
            unpacked: Vec::new(),
            position: 0,
            depths: [0; 2],
        }
    }

    /// Takes a value of the library, if one is next.
    pub fn outline(&mut self) -> Option<super::Outline> {
        let span = self.span();
        self.eat(Outline).then(|| super::Outline::new(self.source, span))
    }

    /// The file of these items, once every token is taken.
    pub fn finish(self, items: Vec<Item>) -> Result<File> {
        self.attributes.refuse_leftovers()?;
        Ok(File { items, directives: self.directives, tail_calls: self.tail_calls })
    }

    /// Takes `attribute`, if it stands before the next token.
    pub fn eat_attribute(&mut self, attachment: Attachment, attribute: Attribute) -> bool {
        self.attributes.take(self.position, attachment, attribute)
    }

    /// Takes `attribute`, if it stands after the next token.
    pub fn eat_attribute_ahead(&mut self, attribute: Attribute) -> bool {
        self.attributes.take(self.position + 1, Attachment::Inner, attribute)
    }

    /// Notes the attribute of `(function [@tailcall])`, if that is what has just been parsed.
    pub fn note_tail_call(&mut self, function: Span) {
        for wanted in [true, false] {
            let attribute = Attribute::TailCall(wanted);
            if self.attributes.take(self.position - 1, Attachment::Inner, attribute) {
                self.tail_calls.insert(function, wanted);
            }
        }
    }

    pub fn peek(&self) -> Token {
        self.tokens[self.position].0
    }

    pub fn peek_ahead(&self, distance: usize) -> Token {
        self.tokens.get(self.position + distance).map_or(EndOfFile, |&(token, _)| token)
    }

    /// The span of the next token.
    pub fn span(&self) -> Span {
        self.tokens[self.position].1
    }

    /// The text of the next token.
    pub fn text(&self) -> &'a str {
        &self.source[self.span().start as usize..self.span().end as usize]
    }

    /// From `start` through the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.position - 1].1)
    }

    pub fn advance(&mut self) {
        self.position = (self.position + 1).min(self.tokens.len() - 1);
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    /// Takes an operator that has no token of its own.
    pub fn eat_text(&mut self, text: &str) -> bool {
        self.text() == text && self.eat(self.peek())
    }

    pub fn expect(&mut self, token: Token, expected: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    pub fn unexpected(&self, expected: &str) -> SyntaxError {
        if let Some(feature) = self.peek().unsupported_feature() {
            return self.unsupported(feature);
        }
        let found = match self.peek() {
            EndOfFile => "the end of the file".into(),
            Text | QuotedText => "a string".into(),
            _ => format!("`{}`", self.text()),
        };
        SyntaxError::new(self.span(), format!("expected {expected}, found {found}"))
    }

    pub fn unsupported(&self, feature: &str) -> SyntaxError {
        SyntaxError::unsupported(self.span(), feature)
    }

    /// Runs `parse` one level deeper, and then forgets the levels that it added by [`Self::deepen`].
    pub fn nested<T>(
        &mut self,
        nesting: Nesting,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let depths = self.depths;
        self.deepen(nesting)?;
        let result = with_stack(|| parse(self));
        self.depths = depths;
        result
    }

    /// Counts a level for a loop that wraps what it has parsed so far.
    pub fn deepen(&mut self, nesting: Nesting) -> Result<()> {
        self.depths[nesting as usize] += 1;
        if self.depths[nesting as usize] > nesting.limit() {
            let message = format!("this is nested more than {} deep", nesting.limit());
            return Err(SyntaxError::new(self.span(), message));
        }
        Ok(())
    }

    /// `parse` after `token`, if that is next.
    pub fn after<T>(
        &mut self,
        token: Token,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(token).then(|| parse(self)).transpose()
    }

    /// One or more of `parse`, with `separator` between them.
    pub fn separated<T>(
        &mut self,
        separator: Token,
        mut parse: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let first = parse(self)?;
        self.continued(first, separator, parse)
    }

    /// As [`Self::separated`], when the first has been parsed already.
    pub fn continued<T>(
        &mut self,
        first: T,
        separator: Token,
        mut parse: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![first];
        while self.eat(separator) {
            items.push(parse(self)?);
        }
        Ok(items)
    }

    /// The `a; b;` of a list, array or record, and its closing bracket.
    pub fn elements<T>(
        &mut self,
        close: Token,
        mut parse: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while self.peek() != close {
            items.push(parse(self)?);
            if !self.eat(Semicolon) {
                break;
            }
        }
        let expected = match close {
            RightBracket => "`;` or `]`",
            RightArray => "`;` or `|]`",
            _ => "`;` or `}`",
        };
        self.expect(close, expected)?;
        Ok(items)
    }

    /// What follows the first bracket of `(::) (item, tail)`.
    pub fn prefix_cons<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<(T, T)> {
        self.advance();
        self.expect(RightParen, "`)`")?;
        self.expect(LeftParen, "`(`")?;
        let item = parse(self)?;
        self.expect(Comma, "`,`")?;
        let tail = parse(self)?;
        self.expect(RightParen, "`)`")?;
        Ok((item, tail))
    }

    pub fn literal(&mut self) -> Result<Option<Constant>> {
        let constant = literal::decode(self.peek(), self.text(), self.span(), self.is_latin1)?;
        if constant.is_some() {
            self.advance();
        }
        Ok(constant)
    }

    /// Takes the next token, whatever it is, as a name.
    pub fn take_name(&mut self) -> Name {
        let name = Name { text: self.text().into(), span: self.span() };
        self.advance();
        name
    }

    pub fn name(&mut self, token: Token, expected: &str) -> Result<Name> {
        if self.peek() == token { Ok(self.take_name()) } else { Err(self.unexpected(expected)) }
    }

    /// A name, or `_`.
    pub fn binder(&mut self, token: Token, expected: &str) -> Result<Name> {
        if self.peek() == Underscore { Ok(self.take_name()) } else { self.name(token, expected) }
    }

    /// Takes `~name:` or `?name:`.
    pub fn take_label(&mut self) -> super::Symbol {
        let text = self.text();
        self.advance();
        text[1..text.len() - 1].into()
    }

    /// Whether an operator in parentheses is next.
    pub fn at_operator_name(&self) -> bool {
        let operator = self.peek_ahead(1);
        if operator == IndexOperator {
            return self.peek() == LeftParen;
        }
        self.peek() == LeftParen
            && self.peek_ahead(2) == RightParen
            && (super::expr::infix_precedence(operator).is_some()
                && !matches!(operator, Comma | Cons)
                || matches!(operator, Prefix | HashOperator | LetOperator | AndOperator))
    }

    /// `name` or `( operator )`
    pub fn value_name(&mut self) -> Result<Name> {
        if !self.at_operator_name() {
            return self.name(Lower, "a name");
        }
        self.advance();
        let is_index = self.peek() == IndexOperator;
        let mut name = self.take_name();
        if is_index {
            name.text = format!("{}{}", name.text, self.index_suffix()?).into();
        }
        self.expect(RightParen, "`)`")?;
        Ok(name)
    }

    /// What follows the symbols in the name of an index operator, such as `(;..)<-`.
    fn index_suffix(&mut self) -> Result<String> {
        let Some((close, [left, right])) = index_brackets(self.peek()) else {
            return Err(self.unexpected("`(`, `[` or `{`"));
        };
        self.advance();
        let several = self.after(Semicolon, |p| p.expect(DotDot, "`..`"))?.map_or("", |()| ";..");
        self.expect(close, &format!("`{right}`"))?;
        let arrow = if self.eat(LeftArrow) { "<-" } else { "" };
        Ok(format!("{left}{several}{right}{arrow}"))
    }

    /// `` `Tag ``
    pub fn tag(&mut self) -> Result<Name> {
        let start = self.span();
        self.expect(Backquote, "a tag")?;
        let name =
            self.name(if self.peek() == Lower { Lower } else { Upper }, "the name of a tag")?;
        Ok(Name { span: self.since(start), ..name })
    }

    /// The `A.B.` in front of a name.
    pub fn qualifiers(&mut self) -> Vec<Name> {
        let mut modules = Vec::new();
        while self.peek() == Upper && self.peek_ahead(1) == Dot {
            modules.push(self.take_name());
            self.advance();
        }
        modules
    }

    /// A qualified name whose last part is a `token`.
    pub fn path(&mut self, token: Token, expected: &str) -> Result<Path> {
        Ok(Path { root: None, modules: self.qualifiers(), name: self.name(token, expected)? })
    }

    /// `A.B.C`, stopping at a dot that no capitalised name follows.
    pub fn capitalised_path(&mut self) -> Path {
        let mut path = Path::from(self.take_name());
        while self.peek() == Dot && self.peek_ahead(1) == Upper {
            self.advance();
            path.modules.push(std::mem::replace(&mut path.name, self.take_name()));
        }
        path
    }
}
