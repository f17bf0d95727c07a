//! Numbers to and from text, in OCaml's notation.

/// Reads an integer of `bits` bits, as `int_of_string` does. With a base prefix, all may be given.
pub fn parse_int(text: &[u8], bits: u32) -> Option<i64> {
    let (negative, text) = split_sign(str::from_utf8(text).ok()?);
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'o' | b'O', ..] => (8, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        [b'0', b'u' | b'U', ..] => (10, &text[2..]),
        _ => (10, text),
    };
    digits.chars().next()?.to_digit(radix)?;
    let magnitude = digits.chars().filter(|&c| c != '_').try_fold(0u64, |value, digit| {
        value.checked_mul(radix.into())?.checked_add(digit.to_digit(radix)?.into())
    })?;
    let has_prefix = digits.len() < text.len();
    let all_ones = u64::MAX >> (64 - bits);
    let most = if has_prefix { all_ones } else { all_ones / 2 + u64::from(negative) };
    let value = if negative { magnitude.wrapping_neg() } else { magnitude };
    (magnitude <= most).then_some(wrap(value as i64, bits))
}

/// The low `bits` bits of `n`, as a signed number.
pub fn wrap(n: i64, bits: u32) -> i64 {
    n << (64 - bits) >> (64 - bits)
}

/// Reads what `float_of_string` accepts.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?.replace('_', "").to_ascii_lowercase();
    let text = text.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    let (negative, unsigned) = split_sign(text);
    // C lets a NaN name its payload.
    let payload = unsigned.strip_prefix("nan(").and_then(|rest| rest.strip_suffix(')'));
    if payload.is_some_and(|payload| payload.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        return Some(if negative { -f64::NAN } else { f64::NAN });
    }
    let Some(hex) = unsigned.strip_prefix("0x") else { return text.parse().ok() };
    parse_hex_float(hex).map(|x| if negative { -x } else { x })
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn parse_hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut exponent =
        exponent.parse::<i64>().ok()?.clamp(-1 << 40, 1 << 40) - 4 * fraction.len() as i64;
    let mut significand = None;
    for digit in whole.chars().chain(fraction.chars()) {
        let (value, digit) = (significand.unwrap_or(0u64), u64::from(digit.to_digit(16)?));
        significand = Some(if value >> 60 == 0 {
            value << 4 | digit
        } else {
            // Digits past the precision only decide which way to round.
            exponent += 4;
            value | u64::from(digit != 0)
        });
    }
    Some(scale(significand? as f64, exponent))
}

/// `x` times two to the `exponent`, rounded once.
pub fn scale(x: f64, exponent: i64) -> f64 {
    libm::scalbn(x, exponent.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
}
