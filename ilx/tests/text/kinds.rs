//! The kinds of errors.

use ilx::{Error, ErrorKind, Span};

use crate::check;

#[test]
fn each_kind_has_its_errors() {
    let deep = format!("static s: {}i64{}", "array<".repeat(3_000), ">".repeat(3_000));
    for (kind, text) in [
        (ErrorKind::Syntax, "fn f(: unit"),
        (ErrorKind::Syntax, r#"fn f(): str { ldstr "\xZ"; ret }"#),
        (ErrorKind::UnknownName, "fn f(): unit { tail call g }"),
        (ErrorKind::DuplicateName, "struct S []\nstruct S []"),
        (ErrorKind::Type, "fn f(): i64 { ldunit; ret }"),
        (
            ErrorKind::Immutable,
            "class C [x: i64] {}\nfn f(c: C): unit { ldarg c; ldc i64 1; stfld C::x; ldunit; ret }",
        ),
        (ErrorKind::Declaration, "struct S [s: S]"),
        (ErrorKind::ControlFlow, "fn f(): unit { ldunit }"),
        (ErrorKind::Limit, &deep),
    ] {
        let error = check(text).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn a_front_end_chooses_the_kind() {
    let error = Error::new("a.sf", Span::default(), "no such colour");
    assert_eq!(error.kind(), ErrorKind::Other);
    let error = error.with_kind(ErrorKind::UnknownName);
    assert_eq!((error.kind(), &*error.message()), (ErrorKind::UnknownName, "no such colour"));
}
