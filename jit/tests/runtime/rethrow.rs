//! A rethrown exception has the backtrace that it would have had if nothing had caught it.

use ilx::host::{Imports, RunError};
use ilx::interpret::Interpreter;
use ilx_jit::Options;

use crate::{LISTS, Runner};

/// `dive` throws from `depth` calls down. Each third level runs `cleanup` and rethrows.
fn source(depth: u32, cleanup: &str) -> String {
    format!(
        r#"static depth: i64
        fn origin(): i64 {{ loc "a" 1 1; ldc i64 1; box i64; throw }}
        fn fails(): i64 {{ loc "a" 2 1; ldc i64 2; box i64; throw }}
        fn dive(n: i64): i64 {{
          local thrown: object
          ldarg n; ldc i64 0; cgt; brtrue deeper
          ldc i64 100; call churn; pop; loc "a" 3 1; call origin; ldsfld depth; xor; ret
        deeper:
          ldarg n; ldc i64 3; rem; ldc i64 1; ceq; brtrue finally
          loc "a" 4 1; ldarg n; ldc i64 1; sub; call dive; ldarg n; div; ret
        finally:
          try caught {{ loc "a" 5 1; ldarg n; ldc i64 1; sub; call dive; ret }}
        caught:
          stloc thrown
          {cleanup}
          loc "a" 6 1; ldloc thrown; rethrow caught
        }}
        fn main(): unit {{
          ldsfld depth; ldc i64 {depth}; add; dup; stsfld depth; loc "a" 7 1; call dive; pop; ldunit; ret
        }}"#
    )
}

fn lines(error: RunError) -> Vec<u32> {
    let frames = &error.trap().expect("it is uncaught").backtrace;
    frames.iter().map(|frame| frame.location.as_ref().unwrap().line).collect()
}

#[test]
fn every_frame_is_where_it_first_was() {
    let catches_another = "try other { call fails; pop; trap }
        other: dup; isnull; brfalse fine; rethrow other
        fine: pop";
    for (depth, cleanup) in [(1, ""), (7, ""), (7, catches_another), (5000, "")] {
        let levels = (1..=depth).map(|n| if n % 3 == 1 { 5 } else { 4 });
        let expected: Vec<u32> = [1, 3].into_iter().chain(levels).chain([7]).take(32).collect();
        let source = source(depth, cleanup);

        let module = ilx::parse("test.ilx", &format!("{source}{LISTS}")).unwrap().verify().unwrap();
        let imports = Imports::standard(std::rc::Rc::new(std::io::sink().into()));
        let mut interpreter = Interpreter::new(&module, imports).unwrap();
        assert_eq!(lines(interpreter.call("main", &[]).unwrap_err()), expected);
        for optimise in [false, true] {
            // Collecting marks frames, by replacing their return addresses.
            let options = Options::default().optimise(optimise).collect_always(depth < 10);
            let error = Runner::new(&source, &options).instance.run_main().unwrap_err();
            assert_eq!(lines(error), expected, "{depth} deep, optimised: {optimise}");
        }
    }
}

#[test]
fn an_origin_that_has_been_crowded_out_gives_way_to_the_rethrow() {
    let catches_many = "again: try other { call fails; pop; trap }
        other: dup; isnull; brfalse fine; rethrow other
        fine: pop; ldsfld depth; ldc i64 1; add; dup; stsfld depth; ldc i64 2000; clt; brtrue again";
    let mut runner = Runner::new(&source(1, catches_many), &Options::default().optimise(false));
    assert_eq!(lines(runner.instance.run_main().unwrap_err()), [6, 7]);
}
