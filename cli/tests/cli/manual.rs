//! The examples of the manual's pages on the command.

use crate::Folder;

/// Runs each `console` block of `page` but gdb's, with the block before it as the file it names.
fn check(page: &str) {
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let blocks: Vec<_> = blocks.collect();
    let mut checked = 0;
    for pair in blocks.windows(2) {
        let [(_, program), ("console", console)] = *pair else { continue };
        if console.starts_with("$ gdb") {
            continue;
        }
        let is_source = |word: &&str| word.ends_with(".ilx") || word.ends_with(".ml");
        let name = console.split_whitespace().find(is_source).unwrap();
        let (commands, output): (Vec<_>, Vec<_>) =
            console.lines().partition(|line| line.starts_with("$ "));
        let script: String = commands.iter().map(|line| format!("{} 2>&1\n", &line[2..])).collect();
        assert_eq!(Folder::with(name, program).shell(&script).stdout, output.join("\n") + "\n");
        checked += 1;
    }
    assert!(checked > 0);
}

#[test]
fn the_examples_print_what_they_show() {
    for name in ["command", "live", "shipping"] {
        let path = format!("{}/../docs/{name}.md", env!("CARGO_MANIFEST_DIR"));
        check(&std::fs::read_to_string(path).unwrap());
    }
}
