//! Any text is refused with a diagnostic, or else compiles to a valid module.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = ilx_ocaml::compile("fuzz.ml", text) {
        let diagnostic = error.render(text);
        // No input this short passes a limit of ILX, so that would be the translation's mistake.
        assert!(!error.message().starts_with("the program's ILX is refused"), "{diagnostic}");
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    ilx_fuzz::mutate_words(data, size, max_size, seed)
});
