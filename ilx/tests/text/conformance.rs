//! The conformance suite, as far as it goes without running anything.

use std::fs;
use std::path::Path;

/// The name and text of each module in these folders of the suite.
fn fixtures(folders: &[&str]) -> Vec<(String, String)> {
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/conformance");
    let mut files = Vec::new();
    for entry in folders.iter().flat_map(|folder| fs::read_dir(suite.join(folder)).unwrap()) {
        let entry = entry.unwrap();
        let text = fs::read_to_string(entry.path()).unwrap();
        files.push((entry.file_name().into_string().unwrap(), text));
    }
    files.sort();
    assert!(!files.is_empty());
    files
}

#[test]
fn valid_modules_verify_and_round_trip() {
    for (_, text) in fixtures(&["erasure", "programs", "semantics", "stress"]) {
        crate::printed(&text);
    }
}

#[test]
fn broken_rules_are_refused_at_their_lines() {
    let mut diagnostics = String::new();
    // What a host offers is not the verifier's to know.
    let files = fixtures(&["refused"]).into_iter().filter(|(name, _)| !name.starts_with("import_"));
    for (name, text) in files {
        let line = text.lines().find_map(|line| line.strip_prefix("// refused: ")).unwrap();
        let error = ilx::parse(&name, &text).and_then(ilx::Module::verify).expect_err(&name);
        assert_eq!(error.span().line.to_string(), line, "{error}");
        diagnostics += &format!("{}\n\n", error.render(&text));
    }
    insta::assert_snapshot!(diagnostics);
}
