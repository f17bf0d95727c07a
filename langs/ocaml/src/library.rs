//! The standard library, as OCaml source.

/// Each module by name. `Balanced` and `Convert` serve the library and the compiler.
pub(crate) const LIBRARY: &[(&str, &str)] = &[
    ("Array", include_str!("../stdlib/array.ml")),
    ("Balanced", include_str!("../stdlib/balanced.ml")),
    ("Bool", include_str!("../stdlib/bool.ml")),
    ("Buffer", include_str!("../stdlib/buffer.ml")),
    ("Bytes", include_str!("../stdlib/bytes.ml")),
    ("Char", include_str!("../stdlib/char.ml")),
    ("Convert", include_str!("../stdlib/convert.ml")),
    ("Either", include_str!("../stdlib/either.ml")),
    ("Float", include_str!("../stdlib/float.ml")),
    ("Fun", include_str!("../stdlib/fun.ml")),
    ("Hashtbl", include_str!("../stdlib/hashtbl.ml")),
    ("In_channel", include_str!("../stdlib/in_channel.ml")),
    ("Int", include_str!("../stdlib/int.ml")),
    ("Int64", include_str!("../stdlib/int64.ml")),
    ("Lazy", include_str!("../stdlib/lazy.ml")),
    ("List", include_str!("../stdlib/list.ml")),
    ("Map", include_str!("../stdlib/map.ml")),
    ("Option", include_str!("../stdlib/option.ml")),
    ("Out_channel", include_str!("../stdlib/out_channel.ml")),
    ("Printexc", include_str!("../stdlib/printexc.ml")),
    ("Printf", include_str!("../stdlib/printf.ml")),
    ("Queue", include_str!("../stdlib/queue.ml")),
    ("Random", include_str!("../stdlib/random.ml")),
    ("Result", include_str!("../stdlib/result.ml")),
    ("Seq", include_str!("../stdlib/seq.ml")),
    ("Set", include_str!("../stdlib/set.ml")),
    ("Stack", include_str!("../stdlib/stack.ml")),
    ("Stdlib", include_str!("../stdlib/stdlib.ml")),
    ("String", include_str!("../stdlib/string.ml")),
    ("Sys", include_str!("../stdlib/sys.ml")),
    ("Unit", include_str!("../stdlib/unit.ml")),
];

#[cfg(test)]
mod tests {
    #[test]
    fn every_module_parses() {
        for (name, text) in super::LIBRARY {
            if let Err(error) = crate::syntax::parse(text) {
                panic!("{name}, at byte {}: {error}", error.span.start);
            }
        }
    }
}
