//! The examples of the pages on the IL print what their `// out:` comments say.

use std::cell::RefCell;
use std::rc::Rc;

use ilx::host::Imports;
use ilx::interpret::Interpreter;

#[test]
fn examples_print_what_they_say() {
    let page = concat!(
        include_str!("../../../docs/il.md"),
        include_str!("../../../docs/continuations.md"),
        include_str!("../../../docs/dynamic-languages.md")
    );
    let examples: Vec<_> = page.split("```ilx\n").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let text = example.split_once("```").unwrap().0;
        let expected = text.lines().filter_map(|line| line.split_once("// out: "));
        let expected: String = expected.map(|(_, line)| format!("{line}\n")).collect();

        let out = Rc::new(RefCell::new(Vec::new()));
        let module = crate::check(&crate::printed(text)).unwrap();
        let mut interpreter = Interpreter::new(&module, Imports::standard(out.clone())).unwrap();
        interpreter.call("main", &[]).unwrap();
        assert_eq!(String::from_utf8(out.take()).unwrap(), expected, "{text}");
    }
}
