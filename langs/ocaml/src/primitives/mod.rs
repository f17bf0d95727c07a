//! What the library asks of the host: channels, files, arguments, and conversions between numbers and text.
//!
//! Each import is declared in the library by an `external` of the same name.

mod channel;
mod define;
mod format;
pub(crate) mod number;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod report;
mod streams;
mod system;

use std::hash::{BuildHasher, RandomState};

use cpu_time::ThreadTime;
use ilx::host::Imports;

use define::{Bytes, Define};
use format::Spec;
pub use streams::Streams;
pub use system::Grants;

/// The imports of a compiled program. `args` becomes `Sys.argv`, so the program's name comes first.
pub fn imports(args: impl IntoIterator<Item = impl Into<Vec<u8>>>, streams: &Streams) -> Imports {
    let mut imports = Imports::new();
    streams.offer(&mut imports);
    report::offer(&mut imports, streams);
    system::offer(&mut imports, streams);
    offer_process(&mut imports, args.into_iter().map(Into::into).collect());
    offer_numbers(&mut imports);
    offer_text(&mut imports);
    imports
}

fn offer_process(imports: &mut Imports, args: Vec<Bytes>) {
    let count = args.len() as i64;
    // Imports stay on one thread, whose time leaves out the rest of a host's work.
    let start = ThreadTime::now();
    imports.offer("argument_count", move |()| count);
    imports
        .offer("argument", move |(i,): (i64,)| args.get(i as usize).cloned().unwrap_or_default());
    imports.offer("seconds", move |()| start.elapsed().as_secs_f64());
    imports.offer("entropy", |()| RandomState::new().hash_one(()) as i64);
}

fn offer_numbers(imports: &mut Imports) {
    imports.offer("is_int", |(bits, text): (i64, Bytes)| {
        number::parse_int(&text, bits as u32).is_some()
    });
    imports.offer("parse_int", |(bits, text): (i64, Bytes)| {
        number::parse_int(&text, bits as u32).unwrap_or_default()
    });
    imports.offer("is_float", |(text,): (Bytes,)| number::parse_float(&text).is_some());
    imports
        .offer("parse_float", |(text,): (Bytes,)| number::parse_float(&text).unwrap_or_default());
    imports.offer("int_to_string", |(n,): (i64,)| n.to_string().into_bytes());
    imports.offer("float_to_string", |(x,)| format::float_literal(x, 12).into_bytes());
    imports.offer("scale", |(x, exponent)| number::scale(x, exponent));
    imports.offer("erf", |(x,)| libm::erf(x));
    imports.offer("erfc", |(x,)| libm::erfc(x));
    imports.offer("fma", |(a, b, c)| f64::mul_add(a, b, c));
}

fn offer_text(imports: &mut Imports) {
    imports.offer("digest", |(text,): (Bytes,)| md5::compute(text).to_vec());
    imports.offer("escape", |(text,): (Bytes,)| format::escape(&text, b'"'));
    imports.offer("escape_char", |(c,)| format::escape(&[c], b'\''));
    imports.offer("format_int", |(s, w, p, n)| Spec::new(s, w, p).map(|spec| spec.int(n)));
    imports.offer("format_float", |(s, w, p, x)| Spec::new(s, w, p).map(|spec| spec.float(x)));
    imports.offer("format_char", |(s, w, p, c)| Spec::new(s, w, p).map(|spec| spec.text(vec![c])));
    imports
        .offer("format_string", |(s, w, p, text)| Spec::new(s, w, p).map(|spec| spec.text(text)));
}
