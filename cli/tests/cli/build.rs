//! `ilx build`, and the executables that it writes.

use std::fs;
use std::path::Path;

use crate::{Folder, ILX};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

const ECHO: &str =
    "let () = Array.iter print_endline Sys.argv; print_string (read_line ()); exit 7";

/// Whether the executable `out` is a copy of the command, and not of the launcher.
fn carries_compiler(folder: &Folder) -> bool {
    let size = |path: &Path| fs::metadata(path).unwrap().len();
    size(&folder.0.path().join("out")) > 2 * size(Path::new(&format!("{ILX}-launcher")))
}

#[test]
fn an_executable_needs_nothing_else_and_survives_strip() {
    let folder = Folder::with("echo.ml", ECHO);
    folder.shell("PATH= ilx build echo.ml -o out").success();
    assert!(!carries_compiler(&folder));
    for change in ["rm echo.ml", "strip out"] {
        let outcome = folder.shell(&format!("{change}; echo typed | env -i ./out --help run"));
        assert_eq!((outcome.code, &*outcome.stdout), (Some(7), "./out\n--help\nrun\ntyped"));
    }
    let refusal = folder.shell("truncate -s -1000 out; ./out").refusal();
    assert!(refusal.ends_with("truncated or damaged"), "{refusal}");
}

#[test]
fn an_executable_has_symbols_only_for_a_debugger() {
    let folder = Folder::with("echo.ml", ECHO);
    let has_symbols = |option| {
        let script = format!("ilx build {option} echo.ml -o out && nm out | grep ' T main'");
        folder.shell(&script).code == Some(0)
    };
    assert_eq!([has_symbols("-g"), has_symbols("")], [true, false]);
}

#[test]
fn an_executable_fails_as_the_command_does() {
    let thrower = "class Oops [code: i64] {} fn main(): unit { ldc i64 5; newobj Oops; throw }";
    let greedy = "import fn print_str(s: str): unit
        fn main(): unit { ldc i64 9000000; ldc u8 0; newarr u8; ldc i64 0; ldc i64 1; newstr; tail call print_str }";
    for text in [thrower, greedy] {
        let folder = Folder::with("a.ilx", text);
        let built = folder.shell("ilx build --heap-limit 1M --cpu native a.ilx -o out && ./out");
        assert_eq!(built.code, Some(3));
        assert_eq!(built, folder.shell("ilx run --heap-limit 1M a.ilx"));
    }
}

#[test]
fn a_program_that_instantiates_without_bound_carries_the_compiler() {
    let text = "let rec depth : 'a. int -> 'a -> int = fun n x -> if n = 0 then 0 else 1 + depth (n - 1) (x, x)
                let () = print_int (depth (int_of_string Sys.argv.(1)) ())";
    let folder = Folder::with("nest.ml", text);
    assert_eq!(folder.shell("ilx build nest.ml -o out && rm nest.ml && ./out 20").success(), "20");
    assert!(carries_compiler(&folder));
}

#[test]
fn without_its_launcher_the_command_carries_the_program_itself() {
    let folder = Folder::with("a.ilx", "fn main(): unit { ldunit; ret }");
    // A launcher of another build differs in its fingerprint.
    let build = ilx_cli::BUILD;
    let other = build.replace('+', "-");
    let stale =
        format!("cp $ILX alone; LC_ALL=C sed 's/{build}/{other}/g' $ILX-launcher > ilx-launcher");
    let outcome = folder.shell(&format!("{stale}; ./alone build a.ilx -o out && ./out"));
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stderr.starts_with("note:") && carries_compiler(&folder), "{outcome:?}");
}

#[test]
fn a_failed_build_changes_nothing() {
    let folder = Folder::with("a.ilx", "fn main(): unit { ldunit; ret }");
    folder.shell("echo older > out; mkdir folder; mkfifo pipe; ln -s a.ilx link").success();
    let state = || folder.shell("ls -AR; cat out a.ilx").success();
    let before = state();
    for (line, expected) in [
        ("echo 'fn main(' | ilx build - -o out", "<stdin>:2:1: error"),
        ("echo 'static x: i64' | ilx build - -o out", "there is no `fn main(): unit`"),
        ("echo 'import fn f(): unit fn main(): unit { trap }' | ilx build - -o out", "no import"),
        ("ulimit -f 100; ilx build a.ilx -o out", "cannot write out: File too large"),
        ("$LOADER $ILX build a.ilx -o out 2>&1 | tail -1 >&2", "without a loader"),
        ("ilx build a.ilx -o a.ilx", "it is the source file"),
        ("ilx build link -o ./a.ilx", "it is the source file"),
        ("ilx build a.ilx -o folder", "it is not an ordinary file"),
        ("ilx build a.ilx -o pipe", "it is not an ordinary file"),
        ("ilx build a.ilx -o absent/out", "cannot write absent/out"),
    ] {
        let refusal = folder.shell(line).refusal();
        assert!(refusal.contains(expected), "{line}: {refusal}");
        assert_eq!(state(), before, "{line}");
    }
}

#[test]
fn the_benchmark_programs_run_as_executables() {
    let cases = fs::read_to_string(format!("{ROOT}/bench/programs/cases.tsv")).unwrap();
    let folder = Folder::with("unused", "");
    for case in cases.lines().skip(1) {
        let [name, size, expected, ..] = case.split('\t').collect::<Vec<_>>()[..] else {
            panic!("a case has five columns")
        };
        let line = format!("ilx build '{ROOT}/bench/programs/{name}.ml' -o out && ./out {size}");
        assert_eq!(folder.shell(&line).success().trim(), expected, "{name}");
    }
}

/// qemu-user ignores `MAP_32BIT`, and its Nehalem has x86-64-v2 and nothing later.
#[test]
#[cfg(target_arch = "x86_64")]
fn the_readmes_program_runs_under_qemu() {
    if !crate::has_program("qemu-x86_64") {
        return;
    }
    let program = format!("'{ROOT}/fixtures/conformance/programs/man_or_boy.ilx'");
    let folder = Folder::with("unused", "");
    let expected = folder.shell(&format!("ilx run --no-cache {program}")).success();
    assert!(expected.contains("-67\n"), "{expected}");
    assert_eq!(folder.shell(&format!("qemu-x86_64 $ILX run {program}")).success(), expected);
    let portable = format!("ilx build {program} -o out && qemu-x86_64 -cpu Nehalem ./out");
    assert_eq!(folder.shell(&portable).success(), expected);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_executable_for_a_newer_processor_is_refused_and_does_not_crash() {
    if !crate::has_program("qemu-x86_64") || !is_x86_feature_detected!("avx") {
        return;
    }
    let folder = Folder::with("a.ilx", "fn main(): unit { ldunit; ret }");
    let line = "ilx build --cpu native a.ilx -o out && ./out && qemu-x86_64 -cpu Nehalem ./out";
    let refusal = folder.shell(line).refusal();
    assert!(refusal.contains("avx"), "{refusal}");
}
