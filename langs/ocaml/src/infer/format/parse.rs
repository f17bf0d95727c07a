//! The text of a format, as pieces. `Printf`, `Format` and `Scanf` share this one syntax.

use crate::limits;
use crate::types::Builtin;

pub enum Piece<'t> {
    Text(&'t [u8]),
    /// An `@` and what belongs to it, such as `@;<1 2>`. Only `Format` takes it for more than text.
    Directive(&'t [u8]),
    /// A `@[` or `@{`, and a description with more than text in it, from its `<` through its `>`.
    Described(&'t [u8], Vec<Piece<'t>>),
    /// `%!`
    Flush,
    Conversion(Conversion<'t>),
    /// `%a` if it has an argument, else `%t`.
    Printer {
        has_argument: bool,
    },
    /// `%r`
    Reader {
        is_skipped: bool,
    },
    /// `%( .. %)` if the argument is substituted, else `%{ .. %}`.
    Format {
        is_substituted: bool,
        is_skipped: bool,
        model: Vec<Piece<'t>>,
    },
}

pub struct Conversion<'t> {
    pub ty: Builtin,
    pub flags: Vec<u8>,
    pub width: Option<Number>,
    pub precision: Option<Number>,
    /// The `l`, `L` or `n` before an integer's letter.
    pub size: Option<u8>,
    pub letter: u8,
    /// What stands between the brackets of a `%[..]`.
    pub set: &'t [u8],
}

#[derive(Clone, Copy)]
pub enum Number {
    Written(i64),
    /// `*`
    Argument,
}

impl<'t> Piece<'t> {
    /// What it is to `Printf` and `Scanf`, if that is plain text. A description follows its opening.
    pub fn text(&self) -> Option<&'t [u8]> {
        match *self {
            Piece::Text(text) | Piece::Directive(text) | Piece::Described(text, _) => Some(text),
            _ => None,
        }
    }
}

impl Conversion<'_> {
    /// Whether it has the flag `_`, with which a scanner drops the value.
    pub fn is_skipped(&self) -> bool {
        self.flags.contains(&b'_')
    }

    /// The types of its `*`s and then of its value.
    pub fn parameters(&self) -> Vec<Builtin> {
        if self.is_skipped() {
            return Vec::new();
        }
        let stars = [self.width, self.precision].into_iter();
        let stars = stars.filter(|number| matches!(number, Some(Number::Argument)));
        stars.map(|_| Builtin::Int).chain([self.ty]).collect()
    }
}

type Result<T> = std::result::Result<T, String>;

pub fn parse(text: &[u8]) -> Result<Vec<Piece<'_>>> {
    Parser { text, depth: 0, may_have_angle: true }.pieces(None)
}

struct Parser<'t> {
    /// What is left to read.
    text: &'t [u8],
    depth: usize,
    /// False once a search for a `>` has failed, so that none is made again.
    may_have_angle: bool,
}

impl<'t> Parser<'t> {
    /// Reads through the `%` and `closing` of a nested format, or else to the end.
    fn pieces(&mut self, closing: Option<u8>) -> Result<Vec<Piece<'t>>> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(format!("formats may nest {} deep", limits::NESTING));
        }
        let mut pieces = Vec::new();
        loop {
            match (self.text, closing) {
                ([], None) => break,
                ([], Some(closing)) => {
                    return Err(format!("a `%{}` is missing", char::from(closing)));
                }
                ([b'%', next, ..], Some(closing)) if *next == closing => {
                    self.take(2);
                    break;
                }
                ([b'%', ..], _) => pieces.extend(self.conversion()?),
                ([b'@', ..], _) => pieces.push(self.directive()?),
                _ => pieces.push(Piece::Text(self.take_while(|byte| !b"%@".contains(&byte)))),
            }
        }
        self.depth -= 1;
        Ok(pieces)
    }

    fn take(&mut self, count: usize) -> &'t [u8] {
        let taken;
        (taken, self.text) = self.text.split_at(count);
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'t [u8] {
        self.take(self.text.iter().take_while(|&&byte| wanted(byte)).count())
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.text.first() == Some(&byte);
        self.take(usize::from(found));
        found
    }

    fn directive(&mut self) -> Result<Piece<'t>> {
        let length = match self.text {
            [_, b'[' | b'{', b'<', ..] => return self.described(),
            [_, b';', rest @ ..] => 2 + bracketed_numbers(rest, 2).unwrap_or(0),
            [_, b'%', b'%', ..] => return Ok(Piece::Directive(&self.take(3)[..2])),
            [_] | [_, b'%', ..] => return Ok(Piece::Text(self.take(1))),
            text => 1 + bracketed_numbers(&text[1..], 1).unwrap_or(1),
        };
        Ok(Piece::Directive(self.take(length)))
    }

    /// Reads a `@[` or `@{` that a `<` follows, which starts a description if there is a `>`.
    fn described(&mut self) -> Result<Piece<'t>> {
        let searched = if self.may_have_angle { self.text } else { &[] };
        let Some(end) = searched.iter().position(|&byte| byte == b'>') else {
            self.may_have_angle = false;
            return Ok(Piece::Directive(self.take(2)));
        };
        let whole = self.take(end + 1);
        let description = Parser { text: &whole[2..], ..*self }.pieces(None)?;
        Ok(match description[..] {
            [Piece::Text(_)] => Piece::Directive(whole),
            _ => Piece::Described(&whole[..2], description),
        })
    }

    fn number(&mut self) -> Option<Number> {
        if self.eat(b'*') {
            return Some(Number::Argument);
        }
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let value =
            |n: i64, digit: &u8| n.saturating_mul(10).saturating_add(i64::from(digit - b'0'));
        (!digits.is_empty()).then(|| Number::Written(digits.iter().fold(0, value)))
    }

    /// Reads from a `%`. There is no piece for `%,`.
    fn conversion(&mut self) -> Result<Option<Piece<'t>>> {
        self.take(1);
        let mut flags = self.take_while(|byte| b"-+0#_ ".contains(&byte)).to_vec();
        let mut width = self.number();
        let mut precision = None;
        if self.eat(b'.') {
            if !self.eat(b'+') && self.eat(b'-') {
                flags.push(b'-');
            }
            precision = self.number().or(Some(Number::Written(0)));
        }
        let size = match self.text {
            [] => return Err("this format ends in the middle of a conversion".into()),
            [b'l' | b'L' | b'n', letter, ..] if b"diuxXo".contains(letter) => Some(self.take(1)[0]),
            _ => None,
        };
        let spelled = self.take(1);
        let letter = spelled[0];
        let is_skipped = flags.contains(&b'_');
        let ty = match letter {
            _ if size == Some(b'l') => Builtin::Int32,
            _ if size == Some(b'L') => Builtin::Int64,
            _ if size.is_some() => Builtin::Nativeint,
            b'd' | b'i' | b'u' | b'x' | b'X' | b'o' | b'l' | b'n' | b'L' | b'N' => Builtin::Int,
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'h' | b'H' => Builtin::Float,
            b's' | b'S' | b'[' => Builtin::String,
            b'c' | b'C' => Builtin::Char,
            b'b' | b'B' => Builtin::Bool,
            b',' => return Ok(None),
            b'%' | b'@' => return Ok(Some(Piece::Text(spelled))),
            b'!' => return Ok(Some(Piece::Flush)),
            b'a' | b't' => return Ok(Some(Piece::Printer { has_argument: letter == b'a' })),
            b'r' => return Ok(Some(Piece::Reader { is_skipped })),
            b'(' | b'{' => {
                let is_substituted = letter == b'(';
                let model = self.pieces(Some(if is_substituted { b')' } else { b'}' }))?;
                return Ok(Some(Piece::Format { is_substituted, is_skipped, model }));
            }
            _ => return Err(format!("`%{}` is not a conversion", letter.escape_ascii())),
        };
        // Text has no precision. OCaml takes one for the width, if there is no other.
        if b"sSbB".contains(&letter) {
            width = width.or(precision.take());
        }
        let set = if letter == b'[' { self.set()? } else { &[] };
        Ok(Some(Piece::Conversion(Conversion { ty, flags, width, precision, size, letter, set })))
    }

    /// Reads what follows a `[`, through its `]`. That may also be the first member.
    fn set(&mut self) -> Result<&'t [u8]> {
        let first = 1 + usize::from(self.text.starts_with(b"^"));
        let rest = self.text.iter().skip(first).position(|&byte| byte == b']');
        let set = self.take(first + rest.ok_or("a `%[` is never closed")?);
        self.take(1);
        Ok(set)
    }
}

/// The length of a `<1 -2>` at the start of `text`, if it has one with at most `most` numbers.
fn bracketed_numbers(text: &[u8], most: usize) -> Option<usize> {
    let mut parser = Parser { text: text.strip_prefix(b"<")?, depth: 0, may_have_angle: true };
    parser.take_while(|byte| byte == b' ');
    for _ in 0..most {
        parser.eat(b'-');
        parser.take_while(|byte| byte.is_ascii_digit()).first()?;
        parser.take_while(|byte| byte == b' ');
        if parser.eat(b'>') {
            return Some(text.len() - parser.text.len());
        }
    }
    None
}

/// The pieces in the order of their arguments, with those of descriptions among them.
pub fn flatten<'p, 't>(pieces: &'p [Piece<'t>]) -> Vec<&'p Piece<'t>> {
    let mut all = Vec::new();
    for piece in pieces {
        all.push(piece);
        if let Piece::Described(_, description) = piece {
            all.extend(flatten(description));
        }
    }
    all
}
