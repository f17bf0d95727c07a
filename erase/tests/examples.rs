//! Erasure does what the example that opens each rule's file shows, and what the manual does.

use ilx_erase::{Mode, erase_with};

fn verified(text: &str) -> ilx::Verified {
    ilx::parse("example", text).and_then(ilx::Module::verify).unwrap()
}

/// The `ilx` blocks in the comment that opens `source`.
fn examples(source: &str) -> Vec<String> {
    let comment: Vec<&str> = source.lines().map_while(|line| line.strip_prefix("//!")).collect();
    let blocks = comment.split(|line| line.starts_with(" ```")).skip(1).step_by(2);
    blocks.map(|lines| lines.join("\n")).collect()
}

#[track_caller]
fn check(source: &str, mode: Mode) {
    let [before, after] = &examples(source)[..] else { panic!("expected a before and an after") };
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

fn blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```ilx\n").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

#[test]
fn readme() {
    let modules: Vec<_> = blocks(include_str!("../../README.md")).map(verified).collect();
    assert_eq!(erase_with(&modules[0], Mode::Classes).to_string(), modules[1].to_string());
}

/// The page's first block is a module. Each later one is a part of its erasure, but for layout.
#[test]
fn manual() {
    let words =
        |text: &str| text.replace(';', " ").split_whitespace().collect::<Vec<_>>().join(" ");
    let page = include_str!("../../docs/erasure.md");
    let (source, rest) = page.split_once("## To classes").unwrap();
    let (classes, pointers) = rest.split_once("## To code pointers").unwrap();
    let module = verified(blocks(source).next().unwrap());
    for (section, mode) in [(classes, Mode::Classes), (pointers, Mode::Pointers)] {
        let erased = erase_with(&module, mode).to_string();
        assert!(blocks(section).count() > 0);
        for block in blocks(section) {
            assert!(words(&erased).contains(&words(block)), "expected\n{block}\nin\n{erased}");
        }
    }
}
