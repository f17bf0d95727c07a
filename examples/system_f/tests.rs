//! Programs in the language, and the tutorial that describes it.

use super::{run, translate};

const SAMPLE: &str = include_str!("sample.sf");

fn outcome(text: &str) -> String {
    run("test.sf", text).map_or_else(|error| error.to_string(), |result| result.to_string())
}

#[test]
fn the_sample_runs() {
    assert_eq!(outcome(SAMPLE), "724");
}

#[test]
fn polymorphic_values_are_first_class() {
    let church = "
        let two = fun [a] (s: a -> a) (z: a) => s (s z) in
        let square = fun (n: forall a. (a -> a) -> a -> a) [a] (s: a -> a) => n [a] (n [a] s) in
        square (square two) [int] (fun (n: int) => n + 1) 0";
    assert_eq!(outcome(church), "16");
}

#[test]
fn a_function_can_call_itself_at_another_type() {
    let nest = "
        let rec nest: forall a. int -> a -> (a -> int) -> int =
          fun [a] (n: int) (x: a) (size: a -> int) =>
            if n == 0 then size x
            else nest [int -> a] (n - 1) (fun (i: int) => x) (fun (f: int -> a) => size (f 0) + 1) in
        nest [int] 20 100 (fun (x: int) => x)";
    assert_eq!(outcome(nest), "120");
}

#[test]
fn a_tail_call_takes_no_stack() {
    let count = "
        let rec count: int -> int -> int =
          fun (n: int) (sum: int) => if n == 0 then sum else count (n - 1) (sum + 2) in
        count 100000000 0";
    assert_eq!(outcome(count), "200000000");
}

#[test]
fn errors_say_where() {
    let programs =
        ["", "1 +", "(1", "x", "1 é 2", "1 < 2", "let f = fun (x: int) => x in\nf f", "7 / 0"];
    insta::assert_snapshot!(programs.map(outcome).join("\n"), @r"
    test.sf:1:1: expected a number, a variable in scope or `(`, found `end of file`
    test.sf:1:3: expected a number, a variable in scope or `(`, found `end of file`
    test.sf:1:2: expected `)`, found `end of file`
    test.sf:1:1: expected a number, a variable in scope or `(`, found `x`
    test.sf:1:3: expected a number, a variable in scope or `(`, found `é`
    test.sf:1:3: expected `i64` for the result of `main`, found `bool`
    test.sf:2:3: expected `i64` for argument 1, found `i64 -> i64`
    trap: divide by zero
      in main at test.sf:1:3
    ");
}

#[test]
fn the_tutorial_quotes_this_program_and_its_output() {
    let words =
        |text: &str| text.replace(';', " ").split_whitespace().collect::<Vec<_>>().join(" ");
    let module = translate("sample.sf", SAMPLE).unwrap().to_string();
    let unmarked: Vec<_> =
        module.split([';', '\n']).filter(|item| !item.trim().starts_with("loc ")).collect();
    let sources = [("rs", include_str!("main.rs")), ("sf", SAMPLE), ("ilx", &unmarked.join("\n"))];
    for (language, source) in sources {
        let blocks = include_str!("../../docs/tutorial.md").split("```");
        let quotes: Vec<_> =
            blocks.filter_map(|b| b.strip_prefix(language)?.strip_prefix('\n')).collect();
        assert!(!quotes.is_empty());
        for quote in quotes {
            assert!(words(source).contains(&words(quote)), "{quote}\nis not in\n{source}");
        }
    }
}
