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

/// A type is boxed for the sake of `==` only if that can be used at the type itself.
pub fn only_compared_types_have_identity() -> Result<(), Failed> {
    let text = "type point = { x : float; y : float }
                type body = { at : point; tags : int list }
                module M = Map.Make (Int)
                let same a b = a == b
                let make n = { at = { x = float n; y = 0. }; tags = [ n ] }
                let places = M.add 1 (make 1).at (M.singleton 1 (make 2).at)
                let () = exit (if same (make 1) (make 2) || (make 3).tags == [] then 1 else M.cardinal places)";
    let module = ilx_ocaml::compile(FILE_NAME, text)?.to_string();
    let declarations = module.lines().filter_map(|line| line.strip_prefix("identity "));
    let names: Vec<_> = declarations.map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(names, [Some("body")]);
    Ok(())
}

/// A handler that names other exceptions costs no call.
pub fn only_handlers_of_exhaustion_are_guarded() -> Result<(), Failed> {
    for (pattern, guards) in [("Not_found | Failure _", 0), ("Exit | Out_of_memory", 1), ("_", 1)] {
        let text = format!("let () = try print_int (read_int ()) with {pattern} -> ()");
        let module = ilx_ocaml::compile(FILE_NAME, &text)?.to_string();
        assert_eq!(module.matches("callguard").count(), guards, "{pattern}");
    }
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

/// A box does not know how to compare or hash its contents, and must not guess.
pub fn a_box_is_not_compared() -> Result<(), Failed> {
    for operation in ["a = b", "compare [a] [b] = 0", "Hashtbl.hash a = 0"] {
        let text = format!("let a = Obj.repr (1, 2) and b = Obj.repr (1, 3) let _ = {operation}");
        let program = Program::compile(&ilx_ocaml::compile(FILE_NAME, &text)?, &options())?;
        let imports = ilx_ocaml::imports([FILE_NAME], &Streams::standard());
        let outcome = Instance::new(&program, imports)?.run_main();
        assert!(matches!(outcome, Err(RunError::Trap(_))), "{operation}");
    }
    Ok(())
}

/// Only a program that asks for backtraces pays for them.
pub fn a_backtrace_survives_handlers() -> Result<(), Failed> {
    let text = "let fail n = if n > 0 then raise Exit else n
        let unmatched n = try 1 + fail n with Not_found -> 0
        let finally n = try 1 + unmatched n with e -> print_string \"\"; raise e
        let () = print_int (finally (Sys.opaque_identity 1))";
    assert!(!ilx_ocaml::compile(FILE_NAME, text)?.to_string().contains("rethrow"));

    let text = format!("let () = Printexc.record_backtrace true\n{text}");
    let program = Program::compile(&ilx_ocaml::compile(FILE_NAME, &text)?, &options())?;
    let streams = Streams::new(std::io::empty(), std::io::sink(), std::io::sink());
    let outcome = Instance::new(&program, ilx_ocaml::imports([FILE_NAME], &streams))?.run_main();
    let frames = &outcome.as_ref().unwrap_err().trap().expect("it is uncaught").backtrace;
    let mut lines: Vec<_> = frames.iter().flat_map(|it| &it.location).map(|at| at.line).collect();
    // The body of a `try` that catches everything is a function of its own.
    lines.dedup();
    assert_eq!(lines[..4], [2, 3, 4, 5]);
    assert_eq!(streams.finish(outcome)?, 2);
    Ok(())
}
