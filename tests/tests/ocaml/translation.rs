//! What a program becomes, beyond what it prints.

use ilx::host::RunError;
use ilx_jit::{Instance, Options, Program, Stage};
use ilx_ocaml::Streams;
use libtest_mimic::Failed;

use crate::FILE_NAME;

fn options() -> Options {
    Options::default().entry_points(["main"])
}

/// At `int`, the comparisons of a generic function call nothing.
pub fn comparisons_are_specialised() -> Result<(), Failed> {
    let text = "let rec rank x = function
                  | [] -> 0
                  | y :: rest -> if x = y then 0 else if y < x then 1 + rank x rest else compare x y
                let () = print_int (rank (read_int ()) (List.init (read_int ()) succ))";
    let module = ilx_ocaml::compile(FILE_NAME, text)?;
    let mentions = |listing: String| ["equal.", "order.", "lt."].map(|name| listing.contains(name));
    assert_eq!(mentions(module.to_string()), [true; 3]);
    assert_eq!(mentions(Program::listing(&module, &options(), Stage::Ssa)?), [false; 3]);
    Ok(())
}

pub fn a_trap_names_source_lines() -> Result<(), Failed> {
    let text = "let next a i =\n  Array.unsafe_get a i + 1\nlet () =\n  print_int (next [| 1 |] 5)";
    let program = Program::compile(&ilx_ocaml::compile(FILE_NAME, text)?, &options())?;
    let imports = ilx_ocaml::imports([FILE_NAME], &Streams::standard());
    let Err(RunError::Trap(trap)) = Instance::new(&program, imports)?.run_main() else {
        return Err("there was no trap".into());
    };
    let report = trap.to_string();
    assert!(
        report.contains("in next at fixture.ml:2:3\n  in program at fixture.ml:4:13"),
        "{report}"
    );
    Ok(())
}
