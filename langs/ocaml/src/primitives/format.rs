//! The conversions of `Printf`.
//!
//! The digits are those of C. The padding is not: OCaml pads the finished text of a number, so
//! zeros go before `inf` too, and a precision of 0 does not hide the integer 0.

use super::define::Bytes;

/// The most that a width or precision may be.
const MAX_FIELD: u64 = 1 << 30;
/// Every digit of a float past this many is zero.
const EXACT_DIGITS: usize = 1100;

/// One conversion, such as `%-8.3f`.
pub struct Spec {
    flags: Bytes,
    letter: u8,
    width: usize,
    precision: Option<i64>,
}

impl Spec {
    /// `flags` ends in the conversion's letter, and has a `.` if there is a precision. A negative width
    /// pads on the right.
    pub fn new(mut flags: Bytes, width: i64, precision: i64) -> Result<Spec, String> {
        if width.unsigned_abs().max(precision.unsigned_abs()) > MAX_FIELD {
            return Err(format!("a format's width or precision is more than {MAX_FIELD}"));
        }
        let letter = flags.pop().unwrap_or_default();
        if width < 0 {
            flags.push(b'-');
        }
        let precision = flags.contains(&b'.').then_some(precision);
        Ok(Spec { flags, letter, width: width.unsigned_abs() as usize, precision })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// The precision, whose sign only the hexadecimal conversions heed.
    fn digits_or(&self, default: usize) -> usize {
        self.precision.map_or(default, |precision| precision.unsigned_abs() as usize)
    }

    pub fn text(&self, text: Bytes) -> Bytes {
        let quoted = |quote| [&[quote], &escape(&text, quote)[..], &[quote]].concat();
        match self.letter {
            b'c' => text,
            b'C' => quoted(b'\''),
            b'S' => self.pad(quoted(b'"')),
            _ => self.pad(text),
        }
    }

    pub fn int(&self, n: i64) -> Bytes {
        let alternate = |prefix| if self.has(b'#') && n != 0 { prefix } else { "" };
        let (prefix, mut digits) = match self.letter {
            b'x' => (alternate("0x"), format!("{n:x}")),
            b'X' => (alternate("0X"), format!("{n:X}")),
            b'o' => ("", format!("{}{n:o}", alternate("0"))),
            b'u' => ("", (n as u64).to_string()),
            _ => (self.sign(n < 0), n.unsigned_abs().to_string()),
        };
        if self.has(b'#') && matches!(self.letter, b'd' | b'i' | b'u') {
            for at in (1..digits.len()).rev().skip(2).step_by(3) {
                digits.insert(at, '_');
            }
        }
        let zeros = "0".repeat(self.digits_or(0).saturating_sub(digits.len()));
        if self.precision.is_some() {
            return self.pad([prefix, &zeros, &digits].concat().into());
        }
        self.number(prefix, &digits)
    }

    pub fn float(&self, x: f64) -> Bytes {
        let magnitude = x.abs();
        let precision = self.digits_or(6);
        let hexadecimal = || hexadecimal(magnitude, self.precision.and_then(|n| n.try_into().ok()));
        let mut sign = self.sign(x.is_sign_negative());
        let mut digits = match self.letter {
            b'F' if !x.is_finite() => {
                sign = "";
                let infinity = if x < 0.0 { "neg_infinity" } else { "infinity" };
                if x.is_nan() { "nan" } else { infinity }.into()
            }
            b'F' if self.has(b'#') => hexadecimal(),
            b'F' => float_literal(magnitude, self.digits_or(12)),
            b'h' | b'H' if x.is_infinite() => "infinity".into(),
            _ if !x.is_finite() => general(magnitude, precision),
            b'f' => fixed(magnitude, precision),
            b'e' | b'E' => scientific(magnitude, precision),
            b'h' | b'H' => hexadecimal(),
            _ => general(magnitude, precision),
        };
        if matches!(self.letter, b'E' | b'G' | b'H') {
            digits.make_ascii_uppercase();
        }
        // Zeros go after a sign, or else after a `0x`.
        let has_base = sign.is_empty() && matches!(digits.as_bytes(), [b'0', b'x' | b'X', ..]);
        let (prefix, digits) = if has_base { digits.split_at(2) } else { (sign, &*digits) };
        self.number(prefix, digits)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has(b'+'), self.has(b' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (_, _, true) => " ",
            _ => "",
        }
    }

    fn number(&self, prefix: &str, digits: &str) -> Bytes {
        let zero_padded = self.has(b'0') && !self.has(b'-');
        let missing = self.width.saturating_sub(prefix.len() + digits.len());
        self.pad(
            [prefix, &"0".repeat(if zero_padded { missing } else { 0 }), digits].concat().into(),
        )
    }

    fn pad(&self, mut text: Bytes) -> Bytes {
        let missing = self.width.saturating_sub(text.len());
        text.resize(text.len() + missing, b' ');
        if !self.has(b'-') {
            text.rotate_right(missing);
        }
        text
    }
}

/// `text` as it is written between two of `quote`.
pub fn escape(text: &[u8], quote: u8) -> Bytes {
    let mut escaped = Bytes::with_capacity(text.len());
    for &byte in text {
        match byte {
            b'\n' => escaped.extend(b"\\n"),
            b'\t' => escaped.extend(b"\\t"),
            b'\r' => escaped.extend(b"\\r"),
            b'\x08' => escaped.extend(b"\\b"),
            _ if byte == b'\\' || byte == quote => escaped.extend([b'\\', byte]),
            b' '..=b'~' => escaped.push(byte),
            _ => escaped.extend(format!("\\{byte:03}").bytes()),
        }
    }
    escaped
}

/// As `%g`, with a dot after what would otherwise read as an integer.
pub fn float_literal(x: f64, significant: usize) -> String {
    let digits = general(x.abs(), significant);
    let dot = if digits.bytes().all(|byte| byte.is_ascii_digit()) { "." } else { "" };
    [if x.is_sign_negative() { "-" } else { "" }, &digits, dot].concat()
}

// The functions below take a number without its sign.

fn fixed(x: f64, precision: usize) -> String {
    let exact = precision.min(EXACT_DIGITS);
    format!("{x:.exact$}") + &"0".repeat(precision - exact)
}

fn significand_and_exponent(x: f64, precision: usize) -> (String, i64) {
    let exact = precision.min(EXACT_DIGITS);
    let text = format!("{x:.exact$e}");
    let (digits, exponent) = text.split_once('e').expect("a finite number has an exponent");
    (digits.to_owned() + &"0".repeat(precision - exact), exponent.parse().expect("it is a number"))
}

fn scientific(x: f64, precision: usize) -> String {
    let (digits, exponent) = significand_and_exponent(x, precision);
    format!("{digits}e{exponent:+03}")
}

fn general(x: f64, significant: usize) -> String {
    if !x.is_finite() {
        return x.to_string().to_lowercase();
    }
    let precision = significant.saturating_sub(1);
    let (digits, exponent) = significand_and_exponent(x, precision);
    if (-4..=precision as i64).contains(&exponent) {
        trim_fraction(&fixed(x, (precision as i64 - exponent) as usize)).to_owned()
    } else {
        format!("{}e{exponent:+03}", trim_fraction(&digits))
    }
}

fn trim_fraction(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

fn hexadecimal(x: f64, precision: Option<usize>) -> String {
    let (biased, fraction) = ((x.to_bits() >> 52) as i64, x.to_bits() & ((1 << 52) - 1));
    let exponent = if x == 0.0 { 0 } else { biased.max(1) - 1023 };
    let kept = precision.map_or(13, |precision| precision.min(13));
    let significand = u64::from(biased != 0) << 52 | fraction;
    let rounded = (significand as f64 / (1u64 << (52 - 4 * kept)) as f64).round_ties_even() as u64;
    let mut digits = format!("{rounded:00$x}", kept + 1);
    digits.insert(1, '.');
    match precision {
        Some(precision @ 1..) => format!("0x{digits}{}p{exponent:+}", "0".repeat(precision - kept)),
        _ => format!("0x{}p{exponent:+}", trim_fraction(&digits)),
    }
}
