//! Input past a limit is refused, and hostile input within the limits is handled, under caps on
//! CPU time and memory.

use ilx::limits;

use crate::{Folder, Outcome};

/// One second, or in an unoptimised build what takes as long there.
const CPU_SECONDS: u32 = if cfg!(debug_assertions) { 20 } else { 1 };
const MEMORY_KIB: u32 = 1 << 20;

fn capped(line: &str, name: &str, text: &str) -> Outcome {
    Folder::with(name, text).shell(&format!("ulimit -t {CPU_SECONDS} -v {MEMORY_KIB}; {line}"))
}

#[track_caller]
fn assert_refused(name: &str, text: &str, expected: &str) {
    let refusal = capped(&format!("ilx run {name}"), name, text).refusal();
    assert!(refusal.contains(expected), "{refusal}");
}

/// Checks that `module(limit)` is accepted, and `module(limit + 1)` refused for that limit.
#[track_caller]
fn assert_limit(limit: usize, module: impl Fn(usize) -> String) {
    assert_eq!(capped("ilx check a.ilx", "a.ilx", &module(limit)).success(), "");
    assert_refused("a.ilx", &module(limit + 1), &format!("the limit is {limit}"));
}

#[track_caller]
fn assert_traps_at(limit: usize, name: &str, text: &str) {
    let Outcome { code, stderr, .. } = capped(&format!("ilx run {name}"), name, text);
    let mut lines = stderr.lines();
    assert_eq!((code, lines.next()), (Some(3), Some("trap: out of memory")));
    assert!(lines.next().is_some_and(|reason| reason.contains(&limit.to_string())), "{stderr}");
}

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn file_size() {
    let refusal = capped("ilx check - < /dev/zero", "unused", "").refusal();
    assert!(refusal.ends_with(&format!("the limit is {}", limits::FILE_BYTES)), "{refusal}");
}

#[test]
fn too_little_memory_for_the_front_end() {
    let folder = Folder::with("a.ml", "let () = print_int 1");
    let refusal = folder.shell("ulimit -d 16000; ilx run a.ml").refusal();
    assert!(refusal.contains("the system refused"), "{refusal}");
}

#[test]
fn type_depth() {
    let nested = |n: usize| format!("static x: {}i64{}", "array<".repeat(n - 1), ">".repeat(n - 1));
    assert_limit(limits::TYPE_DEPTH, nested);
    for opener in ["array<", "(", "i64 -> ", "forall T. ", "fnptr(): ", "&"] {
        assert_refused("a.ilx", &format!("static x: {}", opener.repeat(100_000)), "too deeply");
    }
}

#[test]
fn try_depth() {
    let nested =
        |n| format!("fn f(): unit {{ {} trap {} h: trap }}", "try h {".repeat(n), "}".repeat(n));
    assert_limit(limits::TRY_DEPTH, nested);
}

#[test]
fn binders() {
    let closure = |binders| format!("closure C [] {binders} : unit {{ trap }}");
    assert_limit(limits::BINDERS, |n| closure(each(n, |i| format!("(x{i}: i64)"))));
    assert_limit(limits::BINDERS, |n| closure(each(n, |i| format!("forall T{i}. "))));
}

#[test]
fn captures() {
    assert_limit(limits::FIELDS, |n| {
        format!("closure C [{}] {{}}", each(n, |i| format!("x{i}: u8,")))
    });
}

#[test]
fn cases() {
    assert_limit(limits::CASES, |n| format!("union U {{ {} }}", each(n, |i| format!("C{i},"))));
}

#[test]
fn inheritance() {
    let chain = |n| each(n, |i| format!("class C{} extends C{i} {{}}\n", i + 1)) + "class C0 {}";
    assert_limit(limits::INHERITANCE_DEPTH, chain);
}

/// `T{n}` is a tree of 2^n leaves, and a graph of n nodes.
fn doubling_types(n: usize) -> String {
    let steps = each(n, |i| format!("type T{} = Pair<T{i}, T{i}>\n", i + 1));
    format!("struct Pair<A, B> [a: A, b: B]\ntype T0 = i64\n{steps}")
}

#[test]
fn a_type_that_doubles_as_a_tree_is_checked_printed_and_run() {
    let text = doubling_types(200)
        + "import fn print_i64(x: i64): unit
           closure Same [] (x: T200) : T200 { ldarg x; ret }
           fn main(): unit {
             newclo Same; ldzero T200; callfunc (T200) : T200; pop; ldc i64 1; tail call print_i64
           }";
    for line in ["ilx run a.ilx", "ilx run --interpret a.ilx", "ilx erase a.ilx | ilx run -"] {
        assert_eq!(capped(line, "a.ilx", &text).success(), "1\n");
    }
    let ill_typed = doubling_types(200) + "fn main(): unit { ldzero T200; ret }";
    assert_refused("a.ilx", &ill_typed, "found `Pair<Pair<");
}

#[test]
fn a_type_that_doubles_as_a_graph_is_refused() {
    let wider = each(60, |i| format!("type T{}<X> = T{i}<array<X>> -> T{i}<X -> X>\n", i + 1));
    assert_refused("a.ilx", &(wider + "type T0<X> = X"), "too many nodes");
    let deeper = each(60, |i| format!("type T{}<X> = T{i}<T{i}<X>>\n", i + 1));
    assert_refused("a.ilx", &(deeper + "type T0<X> = array<X>"), "too deeply");
}

/// Each function asks for two instances of the next, and one call in all is made to each.
#[test]
fn instances_that_double_are_made_only_when_called() {
    let step = |i| {
        let next = i + 1;
        format!(
            "fn f{i}<T>(): i64 {{
               ldsfld never; brtrue other; tail call f{next}<array<T>>
               other: ldc bool true; stsfld never; tail call f{next}<T -> T> }}\n"
        )
    };
    let text = each(40, step)
        + "static never: bool
           import fn print_i64(x: i64): unit
           fn f40<T>(): i64 { ldc i64 40; ret }
           fn main(): unit { call f0<i64>; tail call print_i64 }";
    assert_eq!(capped("ilx run a.ilx", "a.ilx", &text).success(), "40\n");
}

#[test]
fn a_polymorphic_recursion_without_end_traps() {
    let text = "struct Pair<T> [a: T, b: T]
                fn grow<T>(): unit { tail call grow<Pair<T>> }
                fn main(): unit { tail call grow<i64> }";
    assert_traps_at(limits::TYPE_DEPTH, "a.ilx", text);

    let text = "let rec grow : 'a. 'a list -> unit = fun x -> grow [x]\nlet () = grow [1]";
    assert_traps_at(limits::TYPE_DEPTH, "a.ml", text);
}

/// The types stay shallow, but every call is to a new instance: 2^(n + 1) - 1 in all.
#[test]
fn a_polymorphic_recursion_that_branches_traps_past_the_limit() {
    let text = |n: u32| {
        format!(
            "fn grow<T>(n: i64): unit {{
               ldarg n; ldc i64 0; ceq; brtrue done
               ldarg n; ldc i64 1; sub; call grow<array<T>>; pop
               ldarg n; ldc i64 1; sub; call grow<T -> T>; pop
               done: ldunit; ret }}
             fn main(): unit {{ ldc i64 {n}; tail call grow<i64> }}"
        )
    };
    // Instances are made a few levels ahead of the calls.
    let within = limits::LAZY_INSTANCES.ilog2() - 4;
    assert_eq!(capped("ilx run a.ilx", "a.ilx", &text(within)).success(), "");
    assert_traps_at(limits::LAZY_INSTANCES, "a.ilx", &text(40));
}

#[test]
fn a_deep_stack_that_keeps_widening_is_refused() {
    const N: usize = 3_000;
    let classes = each(N, |i| format!("class C{} extends C{i} {{}}\n", i + 1));
    let (fill, drain) = ("ldc i64 0\n".repeat(N), "pop\n".repeat(N + 1));
    let widen = each(N, |i| format!("l{i}: ldzero C{}; br fill\n", N - 1 - i));
    let labels = each(N, |i| format!("l{i},"));
    let text = format!(
        "class C0 {{}}\n{classes}
         fn main(): unit {{ ldzero C{N}; fill: {fill}{drain} ldc i64 0; switch [{labels}]; trap\n{widen} }}"
    );
    assert_refused("a.ilx", &text, "too many steps");
}

#[test]
fn ocaml_expressions_that_nest_too_deeply() {
    let depth = limits::EXPRESSION_DEPTH + 1;
    let text = format!("let x = {}1{}", "(".repeat(depth), ")".repeat(depth));
    assert_refused("a.ml", &text, &limits::EXPRESSION_DEPTH.to_string());
}

#[test]
fn ocaml_types_that_double() {
    let as_tree = each(100, |i| format!("let x{} = (x{i}, x{i})\n", i + 1));
    let text = format!("let x0 = 1\n{as_tree}let () = print_int (fst x1)");
    assert_eq!(capped("ilx run a.ml", "a.ml", &text).success(), "1");

    let as_graph = each(30, |i| format!("let f{} x = f{i} (f{i} x)\n", i + 1));
    assert_refused("a.ml", &format!("let f0 x = (x, x)\n{as_graph}let _ = f30 1"), "type");
}
