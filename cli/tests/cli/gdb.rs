//! Sessions of gdb on programs that were compiled with `-g`.

use crate::{Folder, has_program};

/// What gdb prints when it runs `command` to a breakpoint at `place`, and then does `steps`.
fn session(folder: &Folder, command: &str, place: &str, steps: &[&str]) -> String {
    let start =
        ["set breakpoint pending on", "set print address off", &format!("break {place}"), "run"];
    let steps: String = start.iter().chain(steps).map(|step| format!("-ex '{step}' ")).collect();
    folder.shell(&format!("gdb -batch -nx {steps} --args {command} 2>&1")).stdout
}

/// The frames of the backtraces in a session, such as `square () at a.ml:2`.
fn frames(session: &str) -> Vec<&str> {
    let numbered = session.lines().filter(|line| line.starts_with('#'));
    numbered.map(|line| line.split_once(' ').unwrap().1.trim()).collect()
}

/// The numbers of the lines of source that a session showed.
fn lines(session: &str) -> Vec<u32> {
    session.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect()
}

#[track_caller]
fn assert_ends_in_host(session: &str) {
    let frames = frames(session);
    assert!(frames.iter().any(|frame| frame.contains("run_main")), "{session}");
    assert_eq!(frames.last(), Some(&"main ()"), "{session}");
}

const SQUARES: &str = "\
let square x =
  x * x

let rec squares n =
  if n = 0 then
    []
  else
    let rest = squares (n - 1) in
    let first = square n in
    first :: rest

let () =
  let all = squares (Array.length Sys.argv) in
  print_int (List.hd all)
";

#[test]
fn it_stops_at_a_line_with_inlined_frames_in_each_kind_of_program() {
    if !has_program("gdb") {
        return;
    }
    let folder = Folder::with("a.ml", SQUARES);
    folder.shell("ilx build -g a.ml -o out").success();
    let code = |option| folder.shell(&format!("ilx emit asm {option} a.ml")).success();
    assert!(!folder.shell("ilx emit ssa a.ml").success().contains("square("), "it is inlined");
    assert_eq!(code("-g"), code(""));
    // The second run is from the cache.
    for command in ["$ILX run -g a.ml", "$ILX run -g a.ml", "./out"] {
        let session = session(&folder, command, "a.ml:2", &["backtrace"]);
        assert!(session.contains("2\t  x * x\n"), "{session}");
        let expected = ["square () at a.ml:2", "squares () at a.ml:9", "program () at a.ml:13"];
        assert_eq!(frames(&session)[..3], expected, "{session}");
        assert_ends_in_host(&session);
    }
}

#[test]
fn it_stops_at_a_line_that_is_only_an_inlined_call() {
    if !has_program("gdb") {
        return;
    }
    let text = "let greet () =
                  print_string \"a\"
                let () =
                  print_string \"b\";
                  greet ();
                  print_newline ()";
    let steps = ["break a.ml:5", "continue", "backtrace 2"];
    let session = session(&Folder::with("a.ml", text), "$ILX run -g a.ml", "a.ml:4", &steps);
    assert!(session.contains("Breakpoint 1, program () at a.ml:4"), "{session}");
    assert!(frames(&session).contains(&"program () at a.ml:5"), "{session}");
}

#[test]
fn it_steps_by_line() {
    if !has_program("gdb") {
        return;
    }
    let folder = Folder::with("a.ml", SQUARES);
    let steps = ["delete", "next", "step", "next", "next", "step", "next", "next"];
    let session = session(&folder, "$ILX run -g -O0 a.ml", "squares", &steps);
    assert_eq!(lines(&session), [5, 8, 5, 6, 9, 2, 10, 14], "{session}");
}

/// The collector marks the frames of a deep stack by replacing their return addresses.
#[test]
fn the_backtrace_is_whole_after_collections_and_from_inside_an_import() {
    if !has_program("gdb") {
        return;
    }
    let text = r#"
        import fn print_i64(x: i64): unit
        static sink: array<i64>
        fn down(n: i64): unit {
          loc "other.lang" 10 1; ldarg n; ldc i64 0; ceq; brtrue churn
          loc "other.lang" 11 1; ldarg n; ldc i64 1; sub; call down; pop; ldarg n; tail call print_i64
        churn:
          loc "other.lang" 12 1; ldc i64 100; ldarg n; newarr i64; stsfld sink
          ldarg n; ldc i64 1; add; dup; starg n; ldc i64 20000; clt; brtrue churn
          loc "other.lang" 13 1; ldsfld sink; ldlen; call print_i64; pop; ldunit; ret
        }
        fn main(): unit { ldc i64 1000; call down; pop; ldunit; ret }"#;
    let folder = Folder::with("a.ilx", text);
    let steps = [
        // The words of the stack, with their symbols.
        "x/4000ga $sp",
        "backtrace",
        "delete",
        "rbreak ^ilx_runtime::vm::services::call_host",
        "continue",
        "backtrace",
    ];
    let session = session(&folder, "$ILX run -g -O0 a.ilx", "other.lang:13", &steps);
    assert!(session.contains("marked_return"), "no frame was marked");
    let frames = frames(&session);
    let count = |frame| frames.iter().filter(|&&found| found == frame).count();
    assert_eq!(count("down () at other.lang:13"), 2, "{session}");
    assert_eq!(count("down () at other.lang:11"), 2 * 1000, "{session}");
    assert_eq!(count("main () at a.ilx:12"), 2, "{session}");
    assert_ends_in_host(&session);
}

#[test]
fn the_backtrace_goes_from_a_resumed_computation_to_its_resumer() {
    if !has_program("gdb") {
        return;
    }
    let text = "type _ Effect.t += Pause : unit Effect.t
                let work () =
                  Effect.perform Pause;
                  print_string \"a\"; print_string \"b\"
                let () = match work () with () -> () | effect Pause, k ->
                  Effect.Deep.continue k (); print_newline ()";
    let session =
        session(&Folder::with("a.ml", text), "$ILX run -g -O0 a.ml", "a.ml:4", &["backtrace"]);
    let frames = frames(&session);
    assert_eq!(frames[0], "work () at a.ml:4", "{session}");
    assert!(frames.iter().any(|frame| frame.ends_with("at a.ml:6")), "{session}");
    assert_ends_in_host(&session);
}

#[test]
fn code_that_is_compiled_late_has_lines_too() {
    if !has_program("gdb") {
        return;
    }
    let text = "let rec depth : 'a. int -> 'a -> int = fun n x ->
                  if n = 0 then
                    Array.length Sys.argv
                  else 1 + depth (n - 1) (x, x)
                let () = print_int (depth 20 ())";
    let session =
        session(&Folder::with("a.ml", text), "$ILX run -g -O0 a.ml", "a.ml:3", &["backtrace"]);
    let callers = frames(&session).into_iter().filter(|&frame| frame == "depth () at a.ml:4");
    assert_eq!(callers.count(), 20, "{session}");
    assert_ends_in_host(&session);
}
