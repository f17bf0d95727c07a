//! A session of gdb on this test's own process.

use std::env;
use std::process::Command;

use ilx_jit::Options;

use super::{compile, instance};

const DEBUGGED: &str = "ILX_TEST_IS_DEBUGGED";

/// Calls a function of each of three modules. The last has the addresses that the first has left.
fn debuggee() {
    let base = "fn twice(f: i64 -> i64): i64 {
          ldarg f; ldc i64 1; callfunc (i64) : i64; dup; add; ret
        }";
    let mut instance = instance(&compile(base, Options::default().debug_info(true)));
    for name in ["first", "second", "third"] {
        let text = format!(
            "closure {name} [] (x: i64) : i64 {{
               call alive; ldarg x; add; ret
             }}
             fn it(): i64 {{ newclo {name}; call twice; ldc i64 1; add; ret }}"
        );
        let module = instance.scope().unwrap().parse(&format!("{name}.ilx"), &text).unwrap();
        let added = instance.add_unnamed(&module.verify().unwrap()).unwrap();
        let result = added.function::<(), i64>("it").unwrap().call(&mut instance, ());
        assert_eq!(result.unwrap(), 5);
        drop(added);
        instance.collect();
    }
}

#[test]
fn it_stops_in_added_modules_and_forgets_freed_ones() {
    if env::var_os(DEBUGGED).is_some() {
        return debuggee();
    }
    if env::var_os("ILX_TEST_RUNNER").is_some() {
        return eprintln!("skipped: gdb cannot start a program in an emulator");
    }
    let steps = [
        "set breakpoint pending on",
        "set print address off",
        "break first.ilx:2",
        "break third.ilx:2",
        "run",
        "backtrace 3",
        "continue",
        "backtrace 3",
    ];
    let session = Command::new("gdb")
        .args(["-batch", "-nx"])
        .args(steps.iter().flat_map(|step| ["-ex", step]))
        .arg("--args")
        .arg(env::current_exe().unwrap())
        .arg("live::gdb")
        .env(DEBUGGED, "1")
        .output();
    let Ok(session) = session else {
        return assert!(env::var_os("CI").is_none(), "gdb is not installed");
    };
    let session = String::from_utf8_lossy(&session.stdout);
    let frames = session.lines().filter(|line| line.starts_with('#'));
    let frames: Vec<&str> = frames.map(|line| line.split_once(' ').unwrap().1.trim()).collect();
    let expected = ["first", "third"].map(|name| {
        let closure = format!("{name} () at {name}.ilx:2");
        [closure, "twice () at added.ilx:3".into(), format!("it () at {name}.ilx:4")]
    });
    assert_eq!(frames, expected.as_flattened(), "{session}");
}
