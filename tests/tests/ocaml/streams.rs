//! Programs whose streams are slow or fail, and what a host grants them.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;
use std::{fs, thread};

use ilx::host::RunError;
use ilx::interpret::Interpreter;
use ilx_jit::{Instance, Options, Program};
use ilx_ocaml::{Grants, Streams};
use libtest_mimic::Failed;

use crate::{Captured, FILE_NAME};

/// A stream whose every use gives what the function does.
struct Scripted<F>(F);

impl<F: FnMut() -> io::Result<&'static str>> Read for Scripted<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0()?.as_bytes().read(buffer)
    }
}

impl<F: FnMut() -> io::Result<&'static str>> Write for Scripted<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0().map(|_| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failing(error: fn() -> io::Error) -> impl Read + Write {
    Scripted(move || Err(error()))
}

/// The exit code, and what was written to standard error.
fn run(
    text: &str,
    input: impl Read + 'static,
    output: impl Write + 'static,
) -> Result<(u8, String), RunError> {
    let module = ilx_ocaml::compile(FILE_NAME, text).unwrap();
    let error = Captured::default();
    let streams = Streams::new(input, output, error.clone());
    let imports = ilx_ocaml::imports([FILE_NAME], &streams);
    let code = streams.finish(Interpreter::new(&module, imports).unwrap().call("main", &[]))?;
    Ok((code, String::from_utf8(error.take()).unwrap()))
}

pub fn input_gives_what_has_arrived() -> Result<(), Failed> {
    let mut reads =
        [Ok("hi\n"), Err(ErrorKind::Interrupted.into()), Ok("th"), Ok("ere\nx")].into_iter();
    let input = Scripted(move || reads.next().expect("the program needs no more"));
    let text =
        "let () = prerr_int (input stdin (Bytes.create 99) 0 99); prerr_string (read_line ())";
    assert_eq!(run(text, input, io::sink())?, (0, "3there".into()));

    let text = "let b = Buffer.create 1
                let () = try Buffer.add_channel b stdin 9 with End_of_file -> Buffer.output_buffer stderr b";
    assert_eq!(run(text, &b"abc"[..], io::sink())?, (0, "abc".into()));
    Ok(())
}

pub fn failures_raise_sys_error() -> Result<(), Failed> {
    let directory = || failing(|| io::Error::from_raw_os_error(21));
    let full = || failing(|| io::Error::from_raw_os_error(28));
    let caught = |action| format!("let () = try {action} with Sys_error why -> prerr_string why");
    for read in ["read_line ()", "In_channel.input_all stdin", "Scanf.scanf \"%d\" Fun.id"] {
        let outcome = run(&caught(format!("ignore ({read})")), directory(), io::sink())?;
        assert_eq!(outcome, (0, "Is a directory".into()));
    }
    for write in ["print_endline \"x\"", "print_string (String.make 70000 'x')"] {
        let outcome = run(&caught(write.into()), io::empty(), full())?;
        assert_eq!(outcome, (0, "No space left on device".into()));
    }
    let fatal = "Fatal error: exception Sys_error(\"No space left on device\")\n";
    assert_eq!(run("let () = print_newline ()", io::empty(), full())?, (2, fatal.into()));

    // Output that is lost without the program being told is still an error.
    let untold = run("let () = print_int 1; flush_all ()", io::empty(), full()).unwrap_err();
    assert_eq!(untold.downcast_ref().map(io::Error::kind), Some(ErrorKind::StorageFull));

    let endless = "let () = while true do try print_newline () with _ -> () done";
    assert_eq!(
        run(endless, io::empty(), failing(|| ErrorKind::BrokenPipe.into()))?,
        (0, "".into())
    );
    Ok(())
}

pub fn waiting_takes_no_processor_time() -> Result<(), Failed> {
    let input = Scripted(|| {
        thread::sleep(Duration::from_millis(200));
        Ok("\n")
    });
    let text = "let before = Sys.time ()
                let _ = read_line ()
                let spent = Sys.time () -. before
                let () = prerr_string (string_of_bool (spent < 0.2))";
    assert_eq!(run(text, input, io::sink())?, (0, "true".into()));
    Ok(())
}

/// Each grant allows its own kind of action and no other.
pub fn the_system_needs_grants() -> Result<(), Failed> {
    let text = r#"let path = Sys.argv.(1)
        let allowed action = try ignore (action path); "y" with Not_found -> "n" | Sys_error why ->
          if String.ends_with ~suffix:"grant files" why || String.ends_with ~suffix:"grant commands" why then "n" else "y"
        let () = List.iter prerr_string
          [ allowed open_in; allowed open_out; allowed Sys.file_exists; allowed Sys.readdir; allowed Sys.remove;
            allowed Sys.rmdir; allowed Sys.chdir; allowed (Sys.rename path); allowed (fun p -> Sys.mkdir (p ^ "/a/b") 0);
            allowed (fun _ -> Sys.getcwd ()); " "; allowed (fun _ -> Sys.getenv "PATH"); allowed (fun _ -> Sys.command ":") ]"#;
    let module = ilx_ocaml::compile(FILE_NAME, text)?;
    let none = Grants::default();
    for (grants, expected) in [
        (none, "nnnnnnnnnn nn"),
        (none.files(true), "yyyyyyyyyy nn"),
        (none.environment(true), "nnnnnnnnnn yn"),
        (none.commands(true), "nnnnnnnnnn ny"),
    ] {
        let folder = tempfile::tempdir()?;
        let error = Captured::default();
        let streams = Streams::new(io::empty(), io::sink(), error.clone()).granting(grants);
        let path = folder.path().join("file").display().to_string();
        let imports = ilx_ocaml::imports([FILE_NAME, &path], &streams);
        streams.finish(Interpreter::new(&module, imports)?.call("main", &[]))?;
        assert_eq!(String::from_utf8(error.take())?, expected);
        assert_eq!(fs::exists(path)?, expected.starts_with('y'));
    }
    Ok(())
}

/// The program forgets many files, and finds that some have been closed. One that it still uses
/// outlives a collection, and another is open when it ends in a trap.
pub fn forgotten_files_are_written_and_closed() -> Result<(), Failed> {
    let text = r#"let append c = let file = open_out_gen [ Open_append; Open_creat ] 0o600 Sys.argv.(1) in output_char file c; file
        let () = for _ = 1 to 600 do ignore (append 'a') done
        let () = assert (in_channel_length (open_in Sys.argv.(1)) > 0)
        let () = let file = append 'a' in Gc.full_major (); output_char file 'a'
        let kept = append 'b'
        let () = print_int (Array.unsafe_get [||] (pos_out kept))"#;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("file").display().to_string();
    let program = Program::compile(
        &ilx_ocaml::compile(FILE_NAME, text)?,
        &Options::default().entry_points(["main"]),
    )?;
    let streams = Streams::new(io::empty(), io::sink(), io::sink()).granting(Grants::all());
    let mut instance = Instance::new(&program, ilx_ocaml::imports([FILE_NAME, &path], &streams))?;
    assert!(matches!(streams.finish(instance.run_main()), Err(RunError::Trap(_))));
    assert_eq!(fs::read(&path)?.len(), 603);
    Ok(())
}
