//! Splits a text into tokens, leaving out comments, and setting aside attributes and line directives.

use logos::{Lexer, Logos};

use super::attribute::{self, Attachment, Attributes};
use super::{LineDirective, Result, Span, SyntaxError};

/// A token's text is its span of the source; `literal` decodes those that need it.
#[rustfmt::skip]
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
#[logos(subpattern lower = r"[a-z_ß-öø-ÿœšž][A-Za-z0-9_'À-ÖØ-öø-ÿŒœŠšŽžŸ]*")]
#[logos(subpattern upper = r"[A-ZÀ-ÖØ-ÞŒŠŽŸ][A-Za-z0-9_'À-ÖØ-öø-ÿŒœŠšŽžŸ]*")]
#[logos(subpattern symbol = r"[!$%&*+./:<=>?@^|~-]")]
#[logos(subpattern binder = r"[$&*+/<=>@^|-][!$%&*+/:=>?@^|-]*")]
#[logos(subpattern digits = r"[0-9][0-9_]*")]
#[logos(subpattern hex = r"0[xX][0-9a-fA-F][0-9a-fA-F_]*")]
pub enum Token {
    #[regex("(?&lower)", priority = 1)] Lower,
    #[regex("(?&upper)")] Upper,
    #[regex("~(?&lower):")] NamedLabel,
    #[regex(r"\?(?&lower):")] OptionalLabel,

    #[regex("((?&digits)|(?&hex)|0[oO][0-7][0-7_]*|0[bB][01][01_]*)[lLn]?", priority = 3)] Int,
    #[regex(r"(?&digits)(\.[0-9_]*)?([eE][+-]?(?&digits))?", priority = 2)]
    #[regex(r"(?&hex)(\.[0-9a-fA-F_]*)?([pP][+-]?(?&digits))?", priority = 2)] Float,
    #[regex(r"'([^\\'\r]|\r\n|\\[^0-9]|\\[0-9]{3}|\\x[0-9a-fA-F]{2}|\\o[0-7]{3})'")] Char,
    #[token("\"")] Text,
    #[regex(r"\{[a-z_]*\|")] QuotedText,
    #[token("(*")] Comment,
    #[token("[@")] #[token("[@@")] #[token("[@@@")] Attribute,

    #[token("and")] And,             #[token("as")] As,             #[token("assert")] Assert,
    #[token("begin")] Begin,         #[token("do")] Do,             #[token("done")] Done,
    #[token("downto")] Downto,       #[token("else")] Else,         #[token("end")] End,
    #[token("exception")] Exception, #[token("external")] External, #[token("false")] False,
    #[token("for")] For,             #[token("fun")] Fun,           #[token("function")] Function,
    #[token("functor")] Functor,     #[token("if")] If,             #[token("in")] In,
    #[token("include")] Include,     #[token("lazy")] Lazy,         #[token("let")] Let,
    #[token("match")] Match,         #[token("module")] Module,     #[token("mutable")] Mutable,
    #[token("nonrec")] Nonrec,       #[token("of")] Of,             #[token("open")] Open,
    #[token("private")] Private,     #[token("rec")] Rec,           #[token("sig")] Sig,
    #[token("struct")] Struct,       #[token("then")] Then,         #[token("to")] To,
    #[token("true")] True,           #[token("try")] Try,           #[token("type")] Type,
    #[token("val")] Val,             #[token("when")] When,         #[token("while")] While,
    #[token("with")] With,           #[token("_")] Underscore,

    #[token("(")] LeftParen,  #[token(")")] RightParen,  #[token("[")] LeftBracket, #[token("]")] RightBracket,
    #[token("{")] LeftBrace,  #[token("}")] RightBrace,  #[token("[|")] LeftArray,  #[token("|]")] RightArray,
    #[token(",")] Comma,      #[token(";")] Semicolon,   #[token(";;")] Separator,  #[token(":")] Colon,
    #[token(".")] Dot,        #[token("..")] DotDot,     #[token("->")] Arrow,      #[token("<-")] LeftArrow,
    #[token("|")] Bar,        #[token("'")] Quote,       #[token("~")] Tilde,       #[token("?")] Question,

    #[token(":=")] Assign,
    #[token("||")] #[token("or")] Disjunction,
    #[token("&&")] #[token("&")] Conjunction,
    #[token("=")] Equal,
    #[regex("[=<>|&$](?&symbol)*", priority = 1)] #[token("!=")] Comparison,
    #[regex("[@^](?&symbol)*")] Concatenation,
    #[token("::")] Cons,
    #[token("+")] #[token("+.")] #[token("-")] #[token("-.")] Sign,
    #[regex("[+-](?&symbol)+", priority = 1)] Additive,
    #[token("*")] Star,
    #[regex("[*/%](?&symbol)*", priority = 1)]
    #[token("mod")] #[token("land")] #[token("lor")] #[token("lxor")] Multiplicative,
    #[regex(r"\*\*(?&symbol)*")] #[token("lsl")] #[token("lsr")] #[token("asr")] Power,
    #[regex("#((?&symbol)|#)+")] HashOperator,
    #[regex("!(?&symbol)*|[~?](?&symbol)+", priority = 1)] Prefix,
    #[regex("let(?&binder)")] LetOperator,
    #[regex("and(?&binder)")] AndOperator,

    #[token("class")] #[token("inherit")] #[token("initializer")] #[token("method")] #[token("new")]
    #[token("object")] #[token("virtual")] #[token("{<")] Object,
    #[token("`")] Backquote,
    #[token("[<")] AtMost,
    #[token("[>")] AtLeast,
    #[token("#")] Hash,
    #[token(":>")] Coercion,
    #[token("constraint")] Constraint,
    #[token("effect")] Effect,
    #[token("[%")] #[token("{%")] #[regex("(let|match|fun|function|if|try)%")] Extension,
    #[regex(r"\.[!$%&*+/:=>?@^|-](?&symbol)*")] IndexOperator,

    /// A whole value of the library: see [`super::outline`].
    Outline,
    EndOfFile,
}

impl Token {
    /// The feature outside the subset that this token belongs to.
    pub fn unsupported_feature(self) -> Option<&'static str> {
        Some(match self {
            Token::Object => "objects and classes",
            Token::Hash => "method calls and toplevel directives",
            Token::Extension => "extension nodes",
            _ => return None,
        })
    }
}

/// A text, taken apart.
#[derive(Default)]
pub struct Lexed {
    /// The last is [`Token::EndOfFile`].
    pub tokens: Vec<(Token, Span)>,
    pub attributes: Attributes,
    pub directives: Vec<LineDirective>,
}

pub fn lex(text: &str) -> Result<Lexed> {
    if u32::try_from(text.len()).is_err() {
        return Err(SyntaxError::new(Span::default(), "the file is larger than 4 GiB"));
    }
    let start = if text.starts_with("#!") { text.find('\n').unwrap_or(text.len()) } else { 0 };
    lex_from(text, start, false)
}

/// Lexes what follows `start`. If it `outlines`, each value of a structure is one token.
pub fn lex_from(text: &str, start: usize, outlines: bool) -> Result<Lexed> {
    let mut lexer = Token::lexer(text);
    lexer.bump(start);
    let capacity = (text.len() - start) / if outlines { 32 } else { 4 };
    let mut lexed = Lexed { tokens: Vec::with_capacity(capacity), ..Lexed::default() };
    while let Some(token) = next_token(&mut lexer)? {
        if token == Token::Attribute {
            read_attribute(&mut lexer, &mut lexed)?;
        } else if token == Token::Hash
            && let Some(directive) = line_directive(&mut lexer)
        {
            lexed.directives.push(directive);
        } else if outlines
            && matches!(token, Token::Let | Token::External)
            && let Some(end) = super::outline::end(text, lexer.span().start)
        {
            lexer.bump(end - lexer.span().end);
            lexed.tokens.push((Token::Outline, span(&lexer)));
        } else {
            lexed.tokens.push((token, span(&lexer)));
        }
    }
    let end = lexed.tokens.last().map_or(0, |(_, span)| span.end);
    lexed.tokens.push((Token::EndOfFile, Span { start: end, end }));
    Ok(lexed)
}

/// Reads the rest of a line such as `# 40 "lexer.mll"`, if the `#` just read starts one.
fn line_directive(lexer: &mut Lexer<Token>) -> Option<LineDirective> {
    let start = lexer.span().start;
    if start > 0 && !lexer.source()[..start].ends_with('\n') {
        return None;
    }
    let rest = lexer.remainder().split('\n').next()?;
    let (line, quoted) = rest.split_once('"')?;
    let line = line.trim_matches([' ', '\t']).parse().ok()?;
    let file = quoted.split_once('"')?.0.into();
    lexer.bump(rest.len());
    Some(LineDirective { offset: start as u32, line, file })
}

fn span(lexer: &Lexer<Token>) -> Span {
    Span { start: lexer.span().start as u32, end: lexer.span().end as u32 }
}

fn next_token(lexer: &mut Lexer<Token>) -> Result<Option<Token>> {
    while let Some(token) = lexer.next() {
        let Ok(token) = token else {
            let found = lexer.source()[lexer.span().start..].chars().next().unwrap_or_default();
            return Err(SyntaxError::new(span(lexer), format!("unexpected character {found:?}")));
        };
        let (length, what) = match token {
            Token::Comment => (comment_length(lexer.remainder()), "comment"),
            Token::Text => (string_length(lexer.remainder()), "string"),
            Token::QuotedText => (quoted_length(lexer.slice(), lexer.remainder()), "string"),
            _ => return Ok(Some(token)),
        };
        let unclosed = || SyntaxError::new(span(lexer), format!("this {what} is never closed"));
        let length = length.ok_or_else(unclosed)?;
        lexer.bump(length);
        if token != Token::Comment {
            return Ok(Some(token));
        }
    }
    Ok(None)
}

fn read_attribute(lexer: &mut Lexer<Token>, lexed: &mut Lexed) -> Result<()> {
    let start = span(lexer);
    let attachment =
        if lexer.slice() == "[@" { Attachment::Inner } else { Attachment::Declaration };
    let mut text = String::new();
    let mut depth = 1;
    while depth > 0 {
        match next_token(lexer)? {
            None => return Err(SyntaxError::new(start, "this attribute is never closed")),
            Some(Token::RightBracket | Token::RightArray) => depth -= 1,
            Some(_) if lexer.slice().starts_with('[') => depth += 1,
            Some(_) => text += lexer.slice(),
        }
    }
    if let Some(attribute) = attribute::Attribute::named(&text) {
        lexed.attributes.add(lexed.tokens.len(), attachment, attribute, start.to(span(lexer)));
    }
    Ok(())
}

/// The length of what follows an opening `"`, through the closing one.
fn string_length(rest: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        match rest.as_bytes().get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The length of what follows an `opening` such as `{id|`, through `|id}`.
fn quoted_length(opening: &str, rest: &str) -> Option<usize> {
    let closing = format!("|{}}}", &opening[1..opening.len() - 1]);
    Some(rest.find(&closing)? + closing.len())
}

/// The length of what follows `(*`, through its `*)`. Comments nest, and literals in them count.
fn comment_length(rest: &str) -> Option<usize> {
    let mut at = 0;
    let mut depth = 1;
    while depth > 0 {
        at += match rest.as_bytes()[at..] {
            [] => return None,
            [b'(', b'*', ..] => {
                depth += 1;
                2
            }
            [b'*', b')', ..] => {
                depth -= 1;
                2
            }
            [b'\'', b'\\', _, b'\'', ..] => 4,
            [b'\'', b'"', b'\'', ..] => 3,
            [b'"', ..] => 1 + string_length(&rest[at + 1..])?,
            [b'{', ..] => {
                let after = rest[at + 1..].trim_start_matches(|c| matches!(c, 'a'..='z' | '_'));
                match after.strip_prefix('|') {
                    Some(body) => {
                        let opening = &rest[at..rest.len() - body.len()];
                        opening.len() + quoted_length(opening, body)?
                    }
                    None => 1,
                }
            }
            _ => 1,
        };
    }
    Some(at)
}
