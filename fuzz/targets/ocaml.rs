//! Any text is refused with a diagnostic, or else compiles to a valid module.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = ilx_ocaml::compile("fuzz.ml", text) {
        error.render(text);
    }
});
