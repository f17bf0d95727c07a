//! Files as people really save them.

use crate::Folder;

/// In each, `@` stands where a mistake can be put: in line 3, after 13 characters.
const PROGRAMS: &[(&str, &str, &str)] = &[
    (
        "café.ilx",
        "import fn print_str(s: str): unit // déjà vu\nfn main(): unit {\n ldstr \"é\\n\" @\n tail call print_str\n}\n",
        "mistake",
    ),
    ("café.ML", "(* déjà vu *)\nlet () = print_string\n (\"é\" ^ \"\\n\" @)\n", "#"),
];

fn variants(text: &str) -> [String; 5] {
    let crlf = text.replace('\n', "\r\n");
    let tabs = text.replace("\n ", "\n\t");
    [format!("\u{feff}{crlf}"), crlf, tabs, text.trim_end().into(), text.into()]
}

#[test]
fn each_variant_runs_like_the_clean_file() {
    for (name, text, _) in PROGRAMS {
        for variant in variants(&text.replace('@', "")) {
            let outcome = Folder::with(name, variant).shell(&format!("ilx run {name}"));
            assert_eq!(outcome.success(), "é\n");
        }
    }
}

#[test]
fn a_lone_carriage_return_ends_a_comment() {
    let (name, text, _) = PROGRAMS[0];
    let folder = Folder::with(name, text.replace('@', "").replace('\n', "\r"));
    assert_eq!(folder.shell(&format!("ilx run {name}")).success(), "é\n");
}

#[test]
fn columns_count_characters() {
    for (name, text, mistake) in PROGRAMS {
        for variant in variants(&text.replace('@', mistake)) {
            let refusal = Folder::with(name, variant).shell(&format!("ilx check {name}")).refusal();
            assert!(refusal.contains(&format!("{name}:3:14")), "{refusal}");
        }
        let refusal = Folder::with(name, "\u{feff})").shell(&format!("ilx check {name}")).refusal();
        assert!(refusal.contains(&format!("{name}:1:1")), "{refusal}");
    }
}

#[test]
fn an_unreadable_file_gets_its_cause() {
    for name in ["a.ilx", "a.ml"] {
        let run = |folder: Folder| folder.shell(&format!("ilx run {name}")).refusal();
        let missing = run(Folder::with("other", ""));
        assert!(missing.contains(name) && missing.contains("No such file"), "{missing}");
    }
}

#[test]
fn only_ocaml_may_be_empty() {
    let refusal = Folder::with("a.ilx", "").shell("ilx run a.ilx").refusal();
    assert_eq!(refusal, "a.ilx:1:1: error: the file is empty");
    assert_eq!(Folder::with("a.ml", "").shell("ilx run a.ml").success(), "");
}

#[test]
fn only_ocaml_may_be_in_another_encoding() {
    let refusal = Folder::with("a.ilx", b"\n\xc3\xa9 caf\xe9").shell("ilx run a.ilx").refusal();
    assert_eq!(refusal, "a.ilx:2:6: error: the file is not UTF-8");
    let latin1 = b"(* caf\xe9 *) let () = Printf.printf \"%S %C\" \"\xe9t\xe9\" '\xe0'";
    let output = Folder::with("a.ml", latin1).shell("ilx run --interpret a.ml").success();
    assert_eq!(output, r#""\233t\233" '\224'"#);
}
