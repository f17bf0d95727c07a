//! Shrinks the stress fixtures for the engines that are too slow to run them whole.

use ilx_erase::Mode;
use ilx_tests::{Engine, Fixture, Outcome};

const SIZE: &str = "fn size(): i64 {";

/// The text of `fixture` at a size that suits `engine`, and what that must do.
pub fn sized_for(engine: Engine, fixture: &Fixture) -> (String, Outcome) {
    let size = match engine {
        Engine::Interpreted
        | Engine::Erased(_)
        | Engine::Collecting
        | Engine::LiveInterpreted
        | Engine::LiveCollecting => Some(1_000),
        Engine::Optimised(Mode::Pointers)
        | Engine::Rechecking
        | Engine::OpenWorld
        | Engine::Linked(_)
        | Engine::Live => Some(100_000),
        Engine::Unoptimised | Engine::Optimised(_) => None,
    };
    let Some((n, (before, rest))) = size.zip(fixture.text.split_once(SIZE)) else {
        return (fixture.text.clone(), fixture.expected());
    };
    let (_, after) = rest.split_once('}').expect("the function ends");
    let output = printed(&fixture.name, n).into_iter().map(|line| format!("{line}\n"));
    let expected = Outcome { output: output.collect::<String>().into(), trap: None };
    (format!("{before}{SIZE} ldc i64 {n}; ret }}{after}"), expected)
}

/// What each file's comment says that it prints at size `n`.
fn printed(name: &str, n: i64) -> Vec<i64> {
    let triangle = n * (n + 1) / 2;
    match name.strip_prefix("conformance/stress/").unwrap_or(name) {
        "deep_recursion" => vec![triangle; 2],
        "interior_addresses" => vec![n + 1, n + 2, n + 3, n + 4],
        "live_list_under_churn" => vec![n, triangle],
        "many_throws" => vec![triangle - n],
        "old_to_young_stores" => vec![n; 5],
        "references_in_structs" => (1..=6).map(|k| 3 * k + 4).collect(),
        "tail_calls_every_kind" => vec![2 * n],
        "tail_calls_mismatched_arity" => vec![triangle + 12345],
        "tail_calls_through_prelude" => vec![triangle + 7],
        _ => panic!("{name} has a `size`, so this function needs its formula"),
    }
}
