//! The standard library, as OCaml source.
//!
//! A name that starts or ends with `_` is private to the library as a whole.

/// The modules that a program can name.
pub const PUBLIC: &[(&str, &str)] = &[
    ("Arg", include_str!("../stdlib/arg.ml")),
    ("Array", include_str!("../stdlib/array.ml")),
    ("ArrayLabels", include_str!("../stdlib/arrayLabels.ml")),
    ("Atomic", include_str!("../stdlib/atomic.ml")),
    ("Bigarray", include_str!("../stdlib/bigarray.ml")),
    ("Bool", include_str!("../stdlib/bool.ml")),
    ("Buffer", include_str!("../stdlib/buffer.ml")),
    ("Bytes", include_str!("../stdlib/bytes.ml")),
    ("BytesLabels", include_str!("../stdlib/bytesLabels.ml")),
    ("Char", include_str!("../stdlib/char.ml")),
    ("Complex", include_str!("../stdlib/complex.ml")),
    ("Digest", include_str!("../stdlib/digest.ml")),
    ("Domain", include_str!("../stdlib/domain.ml")),
    ("Dynarray", include_str!("../stdlib/dynarray.ml")),
    ("Effect", include_str!("../stdlib/effect.ml")),
    ("Either", include_str!("../stdlib/either.ml")),
    ("Ephemeron", include_str!("../stdlib/ephemeron.ml")),
    ("Filename", include_str!("../stdlib/filename.ml")),
    ("Float", include_str!("../stdlib/float.ml")),
    ("Format", include_str!("../stdlib/format.ml")),
    ("Fun", include_str!("../stdlib/fun.ml")),
    ("Gc", include_str!("../stdlib/gc.ml")),
    ("Hashtbl", include_str!("../stdlib/hashtbl.ml")),
    ("In_channel", include_str!("../stdlib/in_channel.ml")),
    ("Int", include_str!("../stdlib/int.ml")),
    ("Int32", include_str!("../stdlib/int32.ml")),
    ("Int64", include_str!("../stdlib/int64.ml")),
    ("LargeFile", include_str!("../stdlib/largeFile.ml")),
    ("Lazy", include_str!("../stdlib/lazy.ml")),
    ("Lexing", include_str!("../stdlib/lexing.ml")),
    ("List", include_str!("../stdlib/list.ml")),
    ("ListLabels", include_str!("../stdlib/listLabels.ml")),
    ("Map", include_str!("../stdlib/map.ml")),
    ("Marshal", include_str!("../stdlib/marshal.ml")),
    ("MoreLabels", include_str!("../stdlib/moreLabels.ml")),
    ("Mutex", include_str!("../stdlib/mutex.ml")),
    ("Nativeint", include_str!("../stdlib/nativeint.ml")),
    ("Obj", include_str!("../stdlib/obj.ml")),
    ("Option", include_str!("../stdlib/option.ml")),
    ("Out_channel", include_str!("../stdlib/out_channel.ml")),
    ("Parsing", include_str!("../stdlib/parsing.ml")),
    ("Printexc", include_str!("../stdlib/printexc.ml")),
    ("Printf", include_str!("../stdlib/printf.ml")),
    ("Queue", include_str!("../stdlib/queue.ml")),
    ("Random", include_str!("../stdlib/random.ml")),
    ("Result", include_str!("../stdlib/result.ml")),
    ("Scanf", include_str!("../stdlib/scanf.ml")),
    ("Seq", include_str!("../stdlib/seq.ml")),
    ("Set", include_str!("../stdlib/set.ml")),
    ("Stack", include_str!("../stdlib/stack.ml")),
    ("StdLabels", include_str!("../stdlib/stdLabels.ml")),
    ("Stdlib", include_str!("../stdlib/stdlib.ml")),
    ("String", include_str!("../stdlib/string.ml")),
    ("StringLabels", include_str!("../stdlib/stringLabels.ml")),
    ("Sys", include_str!("../stdlib/sys.ml")),
    ("Type", include_str!("../stdlib/type.ml")),
    ("Uchar", include_str!("../stdlib/uchar.ml")),
    ("Unit", include_str!("../stdlib/unit.ml")),
    ("Weak", include_str!("../stdlib/weak.ml")),
];

/// The modules that serve the library and the compiler.
pub const INTERNAL: &[(&str, &str)] = &[
    ("Balanced", include_str!("../stdlib/balanced.ml")),
    ("Blake2", include_str!("../stdlib/blake2.ml")),
    ("Builtin", include_str!("../stdlib/builtin.ml")),
    ("Convert", include_str!("../stdlib/convert.ml")),
    ("Decimal", include_str!("../stdlib/decimal.ml")),
    ("Dynamic_format", include_str!("../stdlib/dynamic_format.ml")),
    ("Fiber", include_str!("../stdlib/fiber.ml")),
    ("File", include_str!("../stdlib/file.ml")),
    ("Layout", include_str!("../stdlib/layout.ml")),
    ("Page", include_str!("../stdlib/page.ml")),
    ("Runtime", include_str!("../stdlib/runtime.ml")),
    ("Weak_table", include_str!("../stdlib/weak_table.ml")),
];

/// The values whose use changes how a program ends, each with the function that `main` then needs.
pub const ENDINGS: [[&str; 4]; 5] = [
    ["Effect", "perform", "Effect", "_printer"],
    ["Stdlib", "at_exit", "Stdlib", "_do_at_exit"],
    ["Printexc", "register_printer", "Printexc", "_uncaught_by_printers"],
    ["Printexc", "set_uncaught_exception_handler", "Printexc", "_uncaught_by_printers"],
    ["Fun", "protect", "Printexc", "_uncaught_by_printers"],
];

/// Whether OCaml links `Printexc` into a program that names `module.value`. It then has that report
/// an uncaught exception, in other words than its runtime's.
pub fn links_printexc(module: &str, value: &str) -> bool {
    matches!(
        module,
        "Digest"
            | "Effect"
            | "Ephemeron"
            | "Filename"
            | "Gc"
            | "Hashtbl"
            | "In_channel"
            | "MoreLabels"
            | "Out_channel"
            | "Printexc"
            | "Random"
    ) || module == "Fun" && value != "id"
}

pub fn is_public(module: &str) -> bool {
    PUBLIC.iter().any(|&(own, _)| own == module)
}

/// Whether OCaml has `module.name`, given that this library does not.
pub fn lacks(module: &str, name: &str) -> bool {
    let words = include_str!("../stdlib/missing.txt").split_whitespace();
    let mut names = words.skip_while(|word| word.strip_suffix(':') != Some(module)).skip(1);
    names.find(|&word| word == name || word.ends_with(':')) == Some(name)
}

#[cfg(test)]
mod tests {
    use crate::syntax::{self, ItemKind, PatternKind};

    /// A value is only checked when it is used, so a program has to name them all.
    #[test]
    fn every_public_value_compiles() {
        for (module, text) in super::PUBLIC {
            let mut names = Vec::new();
            for item in syntax::parse(text).unwrap().items {
                match item.kind {
                    ItemKind::External { primitive, .. } if primitive.starts_with("%refuse") => {}
                    ItemKind::External { name, .. } => names.push(name.text),
                    ItemKind::Let(group) => {
                        for binding in group.bindings {
                            let PatternKind::Variable(name) = binding.pattern.kind else {
                                panic!("{module} binds a pattern, which cannot be checked late")
                            };
                            names.push(name.text);
                        }
                    }
                    _ => {}
                }
            }
            names.retain(|name| !name.starts_with('_'));
            let uses = names.iter().map(|name| format!("let _ = {module}.( {name} )\n"));
            if let Err(error) = crate::compile("uses.ml", &uses.collect::<String>()) {
                panic!("{module}: {error}");
            }
        }
    }
}
