//! Any text is refused with a diagnostic, or else prints back and erases to a valid module.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    match ilx::parse("fuzz.ilx", text).and_then(ilx::Module::verify) {
        Ok(module) => ilx_fuzz::check_prints_and_erases(&module),
        Err(error) => {
            assert!(error.span().line > 0, "no place: {error}");
            error.render(text);
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    ilx_fuzz::mutate_words(data, size, max_size, seed)
});
