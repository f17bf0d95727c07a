//! What the command does on every system, and how it refuses the rest. This needs no shell.
//!
//! `cargo test -p ilx-cli --no-default-features` tests the command that a system without native code
//! gets.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const LIBRARY: &str = "
    closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
    fn adder(n: i64): i64 -> i64 { ldarg n; newclo Add; ret }";
const MAIN: &str = "
    import fn print_i64(x: i64): unit
    fn main(): unit { ldc i64 40; call adder; ldc i64 2; callfunc (i64) : i64; tail call print_i64 }";

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("library.ilx", LIBRARY);
        folder.write("main.ilx", MAIN);
        folder.write("whole.ilx", &format!("{LIBRARY}{MAIN}"));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// The output of `ilx` with these words, or else its exit code and its message.
    fn ilx(&self, words: &str) -> Result<String, (i32, String)> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ilx"));
        let output = command.args(words.split(' ')).current_dir(&self.0).output().unwrap();
        match output.status.code().unwrap() {
            0 => Ok(String::from_utf8(output.stdout).unwrap()),
            code => Err((code, String::from_utf8(output.stderr).unwrap())),
        }
    }
}

#[test]
fn it_checks_links_erases_and_interprets() {
    let folder = Folder::new();
    assert_eq!(folder.ilx("check --use library.ilx main.ilx").unwrap(), "");
    let (code, message) = folder.ilx("check main.ilx").unwrap_err();
    assert!(code == 1 && message.contains("main.ilx:3:"), "{message}");

    folder.write("linked.ilx", &folder.ilx("link library.ilx main.ilx").unwrap());
    let erased = folder.ilx("erase linked.ilx").unwrap();
    assert!(erased.contains("class Add [n: i64] extends ilx.Func<i64, i64>"), "{erased}");
    folder.write("erased.ilx", &erased);
    for rest in ["linked.ilx", "erased.ilx", "--mode pointers linked.ilx"] {
        assert_eq!(folder.ilx(&format!("run --interpret {rest}")).unwrap(), "42\n");
    }
}

#[test]
fn it_emits_ilx_and_opencl() {
    let folder = Folder::new();
    folder.write("answer.ml", "let () = exit (6 * 7)");
    assert!(folder.ilx("emit ilx answer.ml").unwrap().contains("fn main(): unit"));
    let kernel =
        "fn first(out: buffer<i64>): unit { ldarg out; ldc i64 0; dup; stelem; ldunit; ret }";
    folder.write("kernel.ilx", kernel);
    assert!(folder.ilx("emit opencl kernel.ilx").unwrap().contains("kernel void"));
}

#[test]
fn interpreted_ocaml_has_files_and_commands() {
    let folder = Folder::new();
    let program = r#"
        let put flags text =
          let out = open_out_gen flags 0o644 "a" in output_string out text; close_out out
        let fails f = try f (); false with Sys_error _ -> true
        let () =
          Sys.mkdir "inner" 0o755;
          Sys.chdir "inner";
          put [Open_wronly; Open_creat] "forgotten";
          put [Open_append; Open_trunc] "for";
          put [Open_append; Open_creat] "ty-two";
          assert (fails (fun () -> put [Open_wronly; Open_creat; Open_excl] ""));
          assert (fails (fun () -> Sys.chdir "a"));
          assert (Sys.readdir "." = [|"a"|]);
          let file = open_in "a" in
          seek_in file 6;
          Printf.printf "%d %s " (in_channel_length file) (input_line file);
          print_int (Sys.command "mkdir made && exit 3");
          assert (Sys.is_directory "../inner/made")"#;
    folder.write("files.ml", program);
    assert_eq!(folder.ilx("run --interpret files.ml").unwrap(), "9 two 3");
}

#[test]
fn it_runs_native_code_or_says_why_not() {
    let folder = Folder::new();
    let (run, asm) = (folder.ilx("run --no-cache whole.ilx"), folder.ilx("emit asm whole.ilx"));
    if cfg!(native) {
        assert_eq!(run.unwrap(), "42\n");
        assert!(asm.unwrap().contains("main"));
        return;
    }
    for (outcome, advice) in [(run, "use `ilx run --interpret`"), (asm, "it can emit only")] {
        let (code, message) = outcome.unwrap_err();
        let expected = format!("error: this `ilx` has no native compiler; {advice}");
        assert!(code == 1 && message.starts_with(&expected), "{message}");
    }
}

#[test]
fn it_builds_an_executable_or_says_why_not() {
    let folder = Folder::new();
    let outcome = folder.ilx("build whole.ilx -o built");
    assert_eq!(folder.0.path().join("built").exists(), cfg!(executables), "{outcome:?}");
    if !cfg!(executables) {
        let (code, message) = outcome.unwrap_err();
        assert!(code == 1 && message.starts_with("error: this `ilx` cannot build executables"));
    }
}
