//! Each rule's file opens with an example. These tests check that erasure does what they show.

use ilx_erase::{Mode, erase_with};

/// The `ilx` blocks in the comment that opens `source`.
fn examples(source: &str) -> Vec<String> {
    let comment: Vec<&str> = source.lines().map_while(|line| line.strip_prefix("//!")).collect();
    let blocks = comment.split(|line| line.starts_with(" ```")).skip(1).step_by(2);
    blocks.map(|lines| lines.join("\n")).collect()
}

#[track_caller]
fn check(source: &str, mode: Mode) {
    let [before, after] = &examples(source)[..] else { panic!("expected a before and an after") };
    let verified = |text| ilx::parse("example", text).and_then(ilx::Module::verify).unwrap();
    let (erased, expected) = (erase_with(&verified(before), mode), verified(after));
    assert!(erased.to_string() == expected.to_string(), "expected\n{expected}\nfound\n{erased}");
}

macro_rules! rules {
    ($($file:ident: $mode:ident),*) => {$(
        #[test]
        fn $file() {
            check(include_str!(concat!("../src/", stringify!($file), ".rs")), Mode::$mode);
        }
    )*};
}

rules! {
    types: Classes, function: Classes, type_function: Classes, split: Classes, object: Classes,
    captures: Classes, callfunc: Classes, callclo: Classes, dead_code: Classes, names: Classes,
    pointers: Pointers
}
