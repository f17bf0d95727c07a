//! What the fuzz targets share.

mod mutate;
mod words;

use ilx::Verified;
use ilx_erase::{Mode, erase_with};
pub use mutate::mutate;
pub use words::mutate_words;

/// Checks that `module` and both its erasures print as text that reads back the same, and that a
/// second erasure changes nothing.
pub fn check_prints_and_erases(module: &Verified) {
    check_prints(module);
    for mode in [Mode::Classes, Mode::Pointers] {
        let erased = erase_with(module, mode);
        assert!(erased.is_erased());
        assert_eq!(check_prints(&erased), erase_with(&erased, mode).to_string());
    }
}

fn check_prints(module: &Verified) -> String {
    let text = module.to_string();
    match ilx::parse("printed.ilx", &text).and_then(ilx::Module::verify) {
        Ok(again) => assert_eq!(text, again.to_string()),
        Err(error) => panic!("{}\nin\n{text}", error.render(&text)),
    }
    text
}
