//! OCaml programs of many files.

use std::fs;

use crate::Folder;

impl Folder {
    fn of(files: &[(&str, &str)]) -> Folder {
        let folder = Folder::with("README", "");
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

#[test]
fn folders_are_searched_in_order() {
    let folder = Folder::of(&[
        (
            "app/main.ml",
            "let () = print_string (A.x ^ B.x ^ C.x ^ List.x ^ Stdlib.List.hd [\"!\"])",
        ),
        ("app/a.ml", "let x = \"app \""),
        ("app/unused.ml", "not even OCaml ("),
        ("one/a.ml", "let x = \"hidden\""),
        ("one/B.ml", "let x = \"one \""),
        ("two/b.ml", "let x = \"hidden\""),
        ("two/c.ml", "let x = \"two \""),
        ("two/list.ml", "let x = List.hd [\"list\"]"),
    ]);
    let run = |options: &str| folder.shell(&format!("ilx run --interpret {options} app/main.ml"));
    assert_eq!(run("-I one -I two").success(), "app one two list!");
    assert_eq!(run("--alone -I one -I two").success(), "hiddenone two list!");
    assert_eq!(run("-I one").refusal(), "app/main.ml:1:36: error: unbound module `C`");
    assert!(run("-I three").refusal().starts_with("error: cannot read three: "));
}

#[test]
fn a_library_is_wrapped_as_dune_wraps_it() {
    let report = "let () = print_endline (Printexc.to_string Oops)";
    let folder = Folder::of(&[
        ("main.ml", "open Plain let () = print_int (Util.n + Fronted.n + Fronted.Util.n + Own.n)"),
        ("own.ml", "let n = 1000"),
        ("list.ml", "(* A library cannot see this. *)"),
        ("plain/util.ml", &format!("let n = List.length [ () ] exception Oops {report}")),
        ("plain/idle.ml", "let () = print_string \"not linked\""),
        ("fronted/fronted.ml", "let n = 10 * Plain.Util.n module Util = Util module Lost = Lost"),
        ("fronted/lost.ml", "class refused = object end"),
        ("more/util.ml", &format!("let n = 100 exception Oops {report}")),
    ]);
    let options = "--library plain=plain --library fronted=fronted --library fronted=more";
    let output = folder.shell(&format!("ilx run --interpret {options} main.ml")).success();
    assert_eq!(output, "Fronted__Util.Oops\nPlain.Util.Oops\n1111");
    folder.write("main.ml", "let n = Util.n");
    let refusal = folder.shell(&format!("ilx check {options} main.ml")).refusal();
    assert_eq!(refusal, "main.ml:1:9: error: unbound module `Util`");
}

#[test]
fn an_error_is_shown_in_its_own_file() {
    for (files, expected) in [
        (
            &[("a.ml", "\nlet x = 1 + \"\"")][..],
            "a.ml:2:13: error: this expression has type `string`, but `int` was expected",
        ),
        (&[("a.ml", ""), ("a.mli", "val x : nothing")], "a.mli:1:9: error: unbound type `nothing`"),
        (
            &[("a.ml", "\nlet x = 1"), ("a.mli", "val x : bool")],
            "a.ml:2:5: error: this file does not match a.mli: `x` has type `int`, but `bool` was expected",
        ),
        (
            &[("a.ml", "let y = 1"), ("a.mli", "val x : int")],
            "a.ml:1:1: error: this file does not match a.mli: the value `x` is missing",
        ),
        (&[("a.ml", "let x = 1"), ("a.mli", "")], "main.ml:1:11: error: unbound value `x`"),
        (
            &[("a.mli", "val x : int")],
            "main.ml:1:9: error: `x` is in an .mli file that has no .ml file",
        ),
        (
            &[("a.ml", "let x = B.x"), ("b.ml", "let x = A.x")],
            "b.ml:1:9: error: these files need each other: a.ml -> b.ml -> a.ml",
        ),
        (
            &[("a.ml", "let x = Main.x")],
            "a.ml:1:9: error: these files need each other: main.ml -> a.ml -> main.ml",
        ),
        (&[("a.mll", "")], "main.ml:1:9: error: unbound module `A`: run `ocamllex a.mll` first"),
        (
            &[("a.ml", "let x = Stack.create ()"), ("stack.ml", "")],
            "a.ml:1:15: error: unbound value `create`: stack.ml hides the library's `Stdlib.Stack`",
        ),
    ] {
        let folder = Folder::of(files);
        folder.write("main.ml", "let _ = A.x");
        assert_eq!(folder.shell("ilx check main.ml").refusal(), expected);
    }
    let folder = Folder::of(&[("main.ml", "let _ = A.x"), ("a.ml", "let x = mistake")]);
    assert!(folder.shell("ilx check main.ml").stderr.contains("1 | let x = mistake"));
    let refusal = folder.shell("rm a.ml; mkfifo a.ml; ilx check main.ml").refusal();
    assert_eq!(refusal, "a.ml:1:1: error: cannot read this file: it is not an ordinary file");
}

#[test]
fn a_failure_names_its_own_file() {
    let folder = Folder::of(&[
        ("main.ml", "let () = if Array.length Sys.argv > 1 then Part.read 9 else Part.fail ()"),
        ("lib/part.ml", "let fail () = assert false\nlet read n = Array.unsafe_get [| () |] n"),
    ]);
    let failure = folder.shell("ilx run --interpret -I lib main.ml").stderr;
    assert_eq!(failure, "Fatal error: exception Assert_failure(\"lib/part.ml\", 1, 14)\n");
    let trap = folder.shell("ilx run -I lib main.ml trap").stderr;
    assert!(trap.contains("in Part.read at lib/part.ml:2:14"), "{trap}");
}

#[test]
fn the_cache_follows_every_file_that_a_name_could_find() {
    let folder = Folder::of(&[
        ("main.ml", "let () = print_int (A.n + Int.one)"),
        ("lib/a.ml", "let n = B.n"),
        ("lib/b.ml", "let n = 10"),
    ]);
    let run = "ilx run --stats -O0 -I lib main.ml";
    assert!(!folder.hits(run, "11"));
    folder.write("unrelated.ml", "");
    assert!(folder.hits(run, "11"));
    for (name, text, output) in [
        ("lib/b.ml", "let n = 20", "21"),
        ("b.ml", "let n = 30", "31"),
        ("lib/int.ml", "let one = 2", "32"),
    ] {
        folder.write(name, text);
        assert!(!folder.hits(run, output), "{name}");
    }
    assert!(folder.hits(run, "32"));
    folder.write("b.mli", "");
    assert!(folder.shell(run).refusal().contains("unbound value `n`"));
}

#[test]
fn building_overwrites_no_source() {
    let files =
        [("main.ml", "let () = print_int A.n"), ("lib/a.ml", "let n = 7"), ("lib/b.mly", "%%")];
    let folder = Folder::of(&files);
    for (name, text) in files {
        let refusal = folder.shell(&format!("ilx build -I lib main.ml -o ./{name}")).refusal();
        assert!(refusal.contains("it is the source file"), "{refusal}");
        assert_eq!(fs::read_to_string(folder.0.path().join(name)).unwrap(), text);
    }
    assert_eq!(
        folder.shell("ilx build -O0 -I lib main.ml -o main; rm -r lib; ./main").success(),
        "7"
    );
}
