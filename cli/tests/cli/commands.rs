//! Each command and option.

use crate::Folder;

const ADD: &str = "\
import fn print_i64(x: i64): unit
closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
fn main(): unit {
  ldc i64 40; newclo Add; ldc i64 2; callfunc (i64) : i64
  tail call print_i64
}
";

const ENGINES: &[&str] =
    &["", "-O0", "--mode pointers", "--interpret", "--interpret --mode pointers"];

#[test]
fn run_on_each_engine() {
    let folder = Folder::with("add.ilx", ADD);
    for options in ENGINES {
        assert_eq!(folder.shell(&format!("ilx run {options} add.ilx")).success(), "42\n");
    }
}

#[test]
fn an_option_after_an_ilx_file_is_not_ignored() {
    let outcome = Folder::with("add.ilx", ADD).shell("ilx run add.ilx --interpret");
    assert_eq!((outcome.code, &*outcome.stderr), (Some(2), "error: options come before FILE\n"));
}

#[test]
fn erased_text_runs_from_standard_input() {
    let folder = Folder::with("add.ilx", ADD);
    assert!(folder.shell("ilx erase add.ilx").success().contains("class Add [n: i64] extends"));
    assert!(folder.shell("ilx erase --mode pointers add.ilx").success().contains("ilx.bake1_1"));
    assert_eq!(folder.shell("ilx erase - < add.ilx | ilx run -").success(), "42\n");
}

#[test]
fn the_prelude_is_printed_alone_or_before_a_module() {
    let folder = Folder::with("add.ilx", ADD);
    let prelude = folder.shell("ilx erase --prelude").success();
    assert!(prelude.contains("abstract class ilx.Func<A, R>") && prelude.contains("ilx.bake1_1"));
    let erased = folder.shell("ilx erase add.ilx").success();
    let both = folder.shell("ilx erase --prelude add.ilx").success();
    assert_eq!(both, format!("{prelude}\n{erased}"));
    assert_eq!(folder.shell("ilx erase").code, Some(2));
}

#[test]
fn check_is_quiet_or_shows_the_line() {
    assert_eq!(Folder::with("add.ilx", ADD).shell("ilx check add.ilx").success(), "");
    let refused = Folder::with("add.ilx", ADD.replace("i64 2", "f64 2")).shell("ilx check add.ilx");
    assert_eq!(refused.code, Some(1));
    insta::assert_snapshot!(refused.stderr, @r"
    add.ilx:4:38: error: `callfunc` expects `i64`, found `f64`
      |
    4 |   ldc i64 40; newclo Add; ldc f64 2; callfunc (i64) : i64
      |                                      ^^^^^^^^
    ");
}

#[test]
fn emit_prints_each_stage() {
    let folder = Folder::with("add.ilx", ADD);
    for (stage, expected) in
        [("ilx", "closure Add"), ("ssa", "42"), ("clif", "iconst"), ("asm", "ret")]
    {
        let listing = folder.shell(&format!("ilx emit {stage} add.ilx")).success();
        assert!(listing.contains(expected), "{listing}");
    }
    assert!(!folder.shell("ilx emit ssa -O0 add.ilx").success().contains("42"));
    let refusal = folder.shell("ilx emit ssa --entry absent add.ilx").refusal();
    assert!(refusal.contains("`absent`"), "{refusal}");
}

#[test]
fn emit_names_a_target_or_says_why_not() {
    let folder = Folder::with("add.ilx", ADD);
    let emit = |stage, target| folder.shell(&format!("ilx emit {stage} --target {target} add.ilx"));
    let is_refused = |outcome: crate::Outcome, reason| {
        assert_eq!(outcome.code, Some(2));
        assert!(outcome.stderr.contains(reason), "{}", outcome.stderr);
    };
    for (processor, prologue) in [("x86_64", "pushq %rbp"), ("aarch64", "stp fp, lr")] {
        let triple = format!("{processor}-unknown-linux-gnu");
        if processor == std::env::consts::ARCH || cfg!(feature = "cross") {
            assert!(emit("asm", triple.clone()).success().contains(prologue));
            is_refused(emit("ssa", triple), "--target goes with");
        } else {
            is_refused(emit("asm", triple), "lacks the Cargo feature `cross`");
        }
    }
    is_refused(emit("asm", "s390x-unknown-linux-gnu".into()), "ILX does not compile for s390x");
    is_refused(emit("asm", "fast".into()), "`fast` is not a target triple");
}

#[test]
fn emit_prints_a_kernel() {
    let kernel = "fn fill(out: buffer<i64>): unit {
      ldarg out; workitem global_id 0; ldc i64 7; stelem; ldunit; ret
    }
    fn grow(out: buffer<i64>): unit { ldarg out; call grow; pop; ldarg out; call grow; ret }";
    let folder = Folder::with("a.ilx", kernel);
    let source = folder.shell("ilx emit opencl a.ilx --kernel fill").success();
    assert!(source.contains("kernel void") && source.contains("get_global_id(0)"), "{source}");
    assert_eq!(folder.shell("ilx emit opencl --recheck a.ilx --kernel fill").code, Some(2));
    let refusal = folder.shell("ilx emit opencl a.ilx").refusal();
    assert!(refusal.contains("a.ilx:4:") && refusal.contains("recurs"), "{refusal}");
}

#[test]
fn devices_says_when_there_is_no_driver() {
    let line = "mkdir vendors; OCL_ICD_VENDORS=$PWD/vendors/ ilx devices";
    let refusal = Folder::with("unused", "").shell(line).refusal();
    assert!(refusal.starts_with("error: no OpenCL driver is installed"), "{refusal}");
}

#[test]
fn a_trap_follows_the_output_and_names_its_place() {
    let text = ADD.replace("tail call print_i64", "call print_i64; trap");
    let folder = Folder::with("trap.ilx", text);
    for options in ENGINES {
        let outcome = folder.shell(&format!("ilx run {options} trap.ilx 2>&1"));
        assert_eq!(outcome.code, Some(3));
        assert_eq!(outcome.stdout, "42\ntrap: unreachable\n  in main at trap.ilx:5:19\n");
    }
}

#[test]
fn an_uncaught_exception_shows_its_value() {
    let declarations = "
        class Failure [code: i64] {}
        class IoError [path: str, mut cause: object] extends Failure {}
        struct Point [x: f64, y: u8]
        union List<T> { Nil, Cons [head: T, tail: List<T>] }
        union Option<T> { None, Some [value: T] }
        closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }";
    let cycle = r#"IoError [code: 2, path: "", cause: "#;
    for (code, expected) in [
        (r#"ldstr "b\n\xff"; box str"#, r#""b\n\xff""#.into()),
        (
            r#"ldc i64 2; ldstr "a"; ldc f64 1.5; ldc u8 7; newobj Point; box Point; newobj IoError"#,
            r#"IoError [code: 2, path: "a", cause: Point [x: 1.5, y: 7]]"#.into(),
        ),
        (
            "ldc i64 1; newdata Option<i64>::Some; newdata List<Option<i64>>::Nil
             newdata List<Option<i64>>::Cons; box List<Option<i64>>",
            "List::Cons [head: Option::Some [value: 1], tail: List::Nil]".into(),
        ),
        ("ldc i64 1; newclo Add", "<function>".into()),
        (
            "ldc i64 100000; ldc i32 -1; newarr i32; box array<i32>",
            format!("[{}…]", "-1, ".repeat(99)),
        ),
        (
            r#"ldc i64 2; ldstr ""; ldzero object; newobj IoError; dup; dup; stfld IoError::cause"#,
            format!("{}IoError […]{}", cycle.repeat(33), "]".repeat(33)),
        ),
    ] {
        let folder =
            Folder::with("a.ilx", format!("fn main(): unit {{ {code}; throw }}{declarations}"));
        for options in ENGINES {
            let outcome = folder.shell(&format!("ilx run {options} a.ilx"));
            let start =
                format!("trap: uncaught exception\n  because nothing caught {expected}\n  in main");
            assert!(outcome.stderr.starts_with(&start), "{options}: {}", outcome.stderr);
            assert_eq!(outcome.code, Some(3));
        }
    }
}

#[test]
fn limits_hold_on_each_engine() {
    let deep = "fn down(n: i64): unit {
          ldarg n; ldc i64 0; ceq; brtrue end
          ldarg n; ldc i64 1; sub; call down; pop; ldstr \"\"; call print_str; ret
        end: ldunit; ret }
        fn main(): unit { ldc i64 50000; tail call down }";
    let large = "fn main(): unit { ldc i64 2000000; ldc u8 0; newarr u8; ldc i64 0; ldc i64 9; newstr; call print_str; ret }";
    for (text, option, trap) in
        [(deep, "--stack-limit", "stack overflow"), (large, "--heap-limit", "out of memory")]
    {
        let folder = Folder::with("a.ilx", format!("import fn print_str(s: str): unit\n{text}"));
        for engine in ["", "-O0", "--interpret"] {
            let run = |size| folder.shell(&format!("ilx run {engine} {option} {size} a.ilx"));
            run("64MiB").success();
            let starved = run("64k");
            assert!(starved.stderr.starts_with(&format!("trap: {trap}")), "{engine}: {starved:?}");
        }
    }
    let folder = Folder::with("add.ilx", ADD);
    for bad in
        ["--heap-limit 0", "--heap-limit lots", "--heap-limit 99999999999T", "--stack-limit 3G"]
    {
        assert_eq!(folder.shell(&format!("ilx run {bad} add.ilx")).code, Some(2), "{bad}");
    }
    for extreme in ["--heap-limit 1", "--heap-limit 18446744073709551615", "--stack-limit 1"] {
        let outcome = folder.shell(&format!("ilx run {extreme} add.ilx"));
        assert!(matches!(outcome.code, Some(0 | 3)), "{extreme}: {outcome:?}");
    }
}

#[test]
fn the_language_can_be_named() {
    let folder = Folder::with("script", "let () = print_int 42");
    assert_eq!(folder.shell("ilx run --language ocaml script").success(), "42");
    assert_eq!(folder.shell("ilx run --language ocaml - < script").success(), "42");
    assert_eq!(folder.shell("ilx check --language ml - < script").success(), "");
    assert!(folder.shell("ilx run script").refusal().starts_with("script:1:1: error"));
    assert_eq!(
        Folder::with("add.ml", ADD).shell("ilx run --language ilx add.ml").success(),
        "42\n"
    );
}

#[test]
fn run_refuses_what_it_cannot_call_or_link() {
    for (text, expected) in [
        ("static x: i64", "a.ilx:1:1: error: there is no `fn main(): unit` to run"),
        ("fn main(): i64 { trap }", "a.ilx:1:4: error: expected `main` to be `fn main(): unit`"),
        (
            "fn main(): unit { trap }\nimport fn beep(): unit",
            "a.ilx:2:11: error: the host has no import named `beep`",
        ),
    ] {
        assert_eq!(Folder::with("a.ilx", text).shell("ilx run a.ilx").refusal(), expected);
    }
}

#[test]
fn stats_go_to_standard_error() {
    let outcome = Folder::with("add.ilx", ADD).shell("ilx run --stats add.ilx");
    assert_eq!(outcome.stdout, "42\n");
    for name in ["front end", "erase", "lower", "compile cpu", "run", "allocated", "collections"] {
        assert!(outcome.stderr.lines().any(|line| line.starts_with(name)), "{name}");
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_exit_and_a_full_disk_is_not() {
    let text = "import fn print_i64(x: i64): unit
                fn main(): unit { again: ldc i64 1; call print_i64; pop; br again }";
    let folder = Folder::with("ones.ilx", text);
    for options in ["", "--interpret"] {
        assert_eq!(folder.shell(&format!("ilx run {options} ones.ilx | head -1")).success(), "1\n");
    }
    for command in ["run", "erase"] {
        let refusal = folder.shell(&format!("ilx {command} ones.ilx > /dev/full")).refusal();
        assert!(refusal.starts_with("error: cannot write the output"), "{refusal}");
    }
}

#[test]
fn ocaml_gets_the_arguments_after_its_file_and_chooses_its_exit_code() {
    let text = "let () = Array.iter print_endline Sys.argv; exit 7";
    let outcome = Folder::with("args.ml", text).shell("ilx run -O0 args.ml one --stats -O0");
    assert_eq!((outcome.code, &*outcome.stderr), (Some(7), ""));
    assert_eq!(outcome.stdout, "args.ml\none\n--stats\n-O0\n");
}

#[test]
fn help_shows_examples() {
    let folder = Folder::with("unused", "");
    for command in ["", "run", "build", "check", "erase", "emit"] {
        assert!(folder.shell(&format!("ilx {command} --help")).success().contains("Example"));
    }
    assert_eq!(folder.shell("ilx run").code, Some(2));
}
