//! Edits to a text that move whole words and lines, so that the result often still parses.

use std::ops::Range;

use fastrand::Rng;

/// A mutator for libFuzzer, which makes one of its own edits a quarter of the time.
pub fn mutate_words(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    match edited(&data[..size], rng).filter(|text| text.len() <= max_size && rng.u8(..4) > 0) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

/// `text` with one piece put in place of another, or before it.
fn edited(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_'.".contains(byte);
    let pieces = match rng.u8(..4) {
        0 => ranges(text.split_inclusive(|&byte| byte == b'\n')),
        1 => parenthesised(text),
        _ => ranges(text.chunk_by(|a, b| is_word(a) == is_word(b))),
    };
    let mut to = rng.choice(&pieces)?.clone();
    let is_alike = |from: &&Range<usize>| is_word(&text[from.start]) == is_word(&text[to.start]);
    let from = rng.choice(pieces.iter().filter(is_alike).collect::<Vec<_>>())?.clone();
    if !is_word(&text[to.start]) && rng.bool() {
        to.end = to.start;
    }
    Some([&text[..to.start], &text[from], &text[to.end..]].concat())
}

/// Where each of the consecutive `pieces` of a text is.
fn ranges<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<Range<usize>> {
    let advance = |end: &mut usize, piece: &[u8]| {
        *end += piece.len();
        Some(*end - piece.len()..*end)
    };
    pieces.scan(0, advance).collect()
}

fn parenthesised(text: &[u8]) -> Vec<Range<usize>> {
    let (mut open, mut groups) = (Vec::new(), Vec::new());
    for (at, byte) in text.iter().enumerate() {
        match byte {
            b'(' => open.push(at),
            b')' => groups.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    groups
}
