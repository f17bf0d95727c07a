//! Source code as data, and the reader that makes those from lines of text.

use std::rc::Rc;

use logos::Logos;

pub type Result<T> = std::result::Result<T, ilx_jit::HostError>;

/// How deeply data, expressions and macros may nest.
pub const MAX_DEPTH: usize = 1000;

/// An identifier. Each use of a macro gives a new `mark` to those that it introduces, so they bind
/// none of the user's. The library's have globals of their own, which the user cannot redefine.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: Rc<str>,
    pub in_library: bool,
    pub mark: u64,
}

#[derive(Clone, PartialEq)]
pub enum Datum {
    Symbol(Name),
    List(Rc<[Datum]>),
    /// In a list that is not proper, this stands before the last item.
    Dot,
    Vector(Rc<[Datum]>),
    String(Rc<str>),
    /// A boolean, a character or a number, with the name of its case in the union `Value`.
    Scalar(&'static str, ilx_jit::ilx::Literal),
    /// `#%1` is the value of the global `%1`. That is how `eval` passes on what has no text.
    Object(u64),
}

impl Datum {
    pub fn symbol(text: &str, in_library: bool) -> Datum {
        Datum::Symbol(Name { text: text.into(), in_library, mark: 0 })
    }

    /// A list, in which `(a . (b))` has become `(a b)`.
    pub fn list(items: &[Datum]) -> Datum {
        match items {
            [Datum::Dot, tail] => tail.clone(),
            [head @ .., Datum::Dot, Datum::List(tail)] => Datum::List([head, tail].concat().into()),
            _ => Datum::List(items.into()),
        }
    }

    pub fn is(&self, text: &str) -> bool {
        matches!(self, Datum::Symbol(name) if *name.text == *text)
    }

    pub fn items(&self) -> &[Datum] {
        if let Datum::List(items) | Datum::Vector(items) = self { items } else { &[] }
    }
}

#[derive(Logos, Clone, Copy, PartialEq)]
enum Token {
    #[regex(r"[\s\u{feff}]+|;[^\n]*\n", allow_greedy = true)]
    Space,
    #[regex(r"#?\(|\[|['`,]|,@")]
    Open,
    #[regex(r"[)\]]")]
    Close,
    #[regex(r#"#?"([^"\\]|\\(?s:.))*"|[^\s\u{feff}()\[\]";'`,]+|#\\[^\n]"#)]
    Atom,
}

pub trait Forms: Iterator<Item = Result<Datum>> {}
impl<T: Iterator<Item = Result<Datum>>> Forms for T {}

/// The data in the lines that `next_line` gives, which is told whether its line continues a datum.
/// A datum with an error is read to its end, so that the next one is not misread.
pub fn read(mut next_line: impl FnMut(bool) -> Option<String>, in_library: bool) -> impl Forms {
    let (mut text, mut at) = (String::new(), 0);
    std::iter::from_fn(move || {
        let mut open: Vec<(String, Vec<Result<Datum>>)> = Vec::new();
        loop {
            let rest = &text[at..];
            let mut lexer = Token::lexer(rest);
            let (token, word) = (lexer.next().and_then(|token| token.ok()), lexer.slice());
            // The line is over, or has the start of a string that goes on in the next.
            if token.is_none() {
                let is_inside = !(open.is_empty() && rest.is_empty());
                (text, at) = (rest.to_owned(), 0);
                let Some(line) = next_line(is_inside) else {
                    text.clear();
                    return is_inside.then(|| Err("the input ends inside a datum".into()));
                };
                text.extend([&line, "\n"]);
                continue;
            }
            at += word.len();
            let mut datum = match token {
                Some(Token::Space) => continue,
                Some(Token::Open) => {
                    open.push((word.into(), Vec::new()));
                    continue;
                }
                Some(Token::Close) => open.pop().map_or(Err("unexpected )".into()), close),
                _ => atom(word, in_library),
            };
            if open.len() > MAX_DEPTH {
                datum = Err("the datum is nested too deeply".into());
            }
            while let Some(name) = open.last().and_then(|(opener, _)| abbreviated(opener)) {
                datum = datum.map(|datum| Datum::list(&[Datum::symbol(name, true), datum]));
                open.pop();
            }
            let Some((_, items)) = open.last_mut() else { return Some(datum) };
            items.push(datum);
        }
    })
}

pub fn read_text(text: &str, in_library: bool) -> impl Forms {
    let mut lines = text.lines();
    read(move |_| lines.next().map(String::from), in_library)
}

fn abbreviated(opener: &str) -> Option<&'static str> {
    let index = ["'", "`", ",", ",@"].iter().position(|&prefix| prefix == opener)?;
    Some(["quote", "quasiquote", "unquote", "unquote-splicing"][index])
}

fn close((opener, items): (String, Vec<Result<Datum>>)) -> Result<Datum> {
    let items = items.into_iter().collect::<Result<Vec<_>>>()?;
    match (&*opener, items.iter().position(|item| *item == Datum::Dot)) {
        ("#(", None) => Ok(Datum::Vector(items.into())),
        ("(" | "[", None) => Ok(Datum::list(&items)),
        ("(" | "[", Some(dot @ 1..)) if dot + 2 == items.len() => Ok(Datum::list(&items)),
        _ => Err("misplaced . or )".into()),
    }
}

fn atom(word: &str, in_library: bool) -> Result<Datum> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let is_integer = !unsigned.is_empty() && unsigned.bytes().all(|byte| byte.is_ascii_digit());
    let is_name = unsigned.starts_with(char::is_alphabetic);
    let char = |c: char| Datum::Scalar("Char", u32::from(c).into());
    let plain = |s: &str| s.replace("\\n", "\n").replace("\\t", "\t").replace("\\\"", "\"");
    let unquoted = |s: &str| Vec::from_iter(s[1..s.len() - 1].split("\\\\").map(plain)).join("\\");
    Ok(match word {
        "." => Datum::Dot,
        "#t" | "#f" => Datum::Scalar("Boolean", (word == "#t").into()),
        "#\\space" => char(' '),
        "#\\newline" => char('\n'),
        _ if let Some(Ok(c)) = word.strip_prefix("#\\").map(str::parse) => char(c),
        _ if word.starts_with('"') => Datum::String(unquoted(word).into()),
        _ if word.starts_with("#\"") => Datum::symbol(&unquoted(&word[1..]), in_library),
        _ if let Some(Ok(n)) = word.strip_prefix("#%").map(str::parse) => Datum::Object(n),
        _ if is_integer && let Ok(n) = word.parse::<i64>() => Datum::Scalar("Fixnum", n.into()),
        _ if is_integer || word.starts_with('#') => Err(format!("cannot read {word}"))?,
        "+inf.0" | "-inf.0" | "+nan.0" => Datum::Scalar("Flonum", word[..4].parse::<f64>()?.into()),
        _ if !is_name && let Ok(x) = word.parse::<f64>() => Datum::Scalar("Flonum", x.into()),
        _ => Datum::symbol(word, in_library),
    })
}
