//! What must hold of the text of every erased module.

use ilx_erase::{Mode, erase_with};
use ilx_tests::{Fixture, verified};
use libtest_mimic::Trial;

use crate::trial;

/// In each mode: that the erased text stands alone, and for a fixture about erasure, its snapshot.
pub fn trials(fixture: &Fixture) -> [Trial; 2] {
    [(Mode::Classes, "classes"), (Mode::Pointers, "pointers")].map(|(mode, mode_name)| {
        let Fixture { name, text } = fixture.clone();
        trial(format!("{name}::text_as_{mode_name}"), move || {
            let erased = stable_erasure(&text, mode);
            if let Some((_, rule)) = name.split_once("erasure/") {
                let settings = &mut insta::Settings::clone_current();
                settings.set_snapshot_path(format!("../../snapshots/{mode_name}"));
                settings.set_prepend_module_to_snapshot(false);
                settings.set_omit_expression(true);
                settings.set_description(format!("fixtures/{name}.ilx"));
                settings.bind(|| insta::assert_snapshot!(rule, erased));
            }
        })
    })
}

/// Erases `text`, and checks that the result prints, parses back, verifies and erases to itself.
pub fn stable_erasure(text: &str, mode: Mode) -> String {
    let erased = erase_with(&verified(text), mode);
    assert!(erased.is_erased());
    let printed = erased.to_string();
    let parsed = verified(&printed);
    assert_eq!(parsed.to_string(), printed, "parsing it back changed it");
    for again in [erased, parsed] {
        assert_eq!(erase_with(&again, mode).to_string(), printed, "a second erasure changed it");
    }
    printed
}
