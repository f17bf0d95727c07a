//! Every mix of up to eight value and type binders, against every way of grouping the steps.
//!
//! A mix is spelled with `v` for a value and `t` for a type, and has one closure. `apply.MIX` takes
//! any function with those binders left, applies it to each possible first group, and hands each
//! result to the `apply` of the rest. So 510 functions walk all 43,690 groupings.
//!
//! Every function value goes through an array at an index that changes, so no call knows its callee.
//! Each group and each run of a body adds to a checksum, which shows a moved or repeated effect.

use std::sync::LazyLock;

use ilx::Verified;
use ilx_tests::{Engine, Outcome, verified};
use libtest_mimic::Trial;

use crate::trial;

const MOST_BINDERS: usize = 8;

/// A type binder with `n` binders after it is given `TYPES[n]`. A value binder with `n` after it is
/// given the number `n` of type `TYPES[n + 1]`, so one that follows a `forall` has that variable's.
const TYPES: [&str; MOST_BINDERS + 1] =
    ["i8", "f64", "u64", "i8", "f64", "u64", "i8", "f64", "u64"];
const DISTINCT_TYPES: usize = 3;

const SHARED: &str = "
    import fn print_i64(x: i64): unit
    static checksum: i64
    static slots: array<object>
    fn note(x: i64): unit { ldsfld checksum; ldc i64 31; mul; ldarg x; add; stsfld checksum; ldunit; ret }
    fn hide(f: object): object {
      ldsfld slots; ldc i64 0; ldarg f; stelem; ldsfld slots; ldc i64 1; ldarg f; stelem
      ldsfld slots; ldsfld checksum; ldc i64 1; and; ldelem; ret
    }
    fn show<T>(x: T): unit { trap }
";

pub fn trials() -> impl Iterator<Item = Trial> {
    static MODULE: LazyLock<Verified> = LazyLock::new(|| verified(&module()));
    // The other two differ from these in nothing that bears on erasure, and the module is large.
    let engines = Engine::ALL
        .iter()
        .filter(|e| !matches!(e, Engine::Rechecking | Engine::OpenWorld | Engine::Collecting));
    engines.map(|&engine| {
        trial(format!("binders::{engine}"), move || expected().assert_is(&engine.run(&MODULE)))
    })
}

fn mixes() -> impl Iterator<Item = String> {
    let spell = |length, bits: u32| (0..length).map(move |at| ['v', 't'][bits as usize >> at & 1]);
    (1..=MOST_BINDERS).flat_map(move |n| (0..1 << n).map(move |bits| spell(n, bits).collect()))
}

/// Each binder of `mix`: whether it is a type, and how many come after it.
fn binders(mix: &str) -> impl Iterator<Item = (bool, usize)> {
    mix.chars().map(|kind| kind == 't').zip((0..mix.len()).rev())
}

/// Each binder of `mix`, as it is written in a closure and in a type.
fn written(mix: &str) -> Vec<(String, String)> {
    let write = |(is_type, after): (bool, usize)| {
        if is_type {
            return (format!("forall T{after}. "), format!("forall T{after}. "));
        }
        let follows_forall = binders(mix).any(|binder| binder == (true, after + 1));
        let ty = if follows_forall { format!("T{}", after + 1) } else { TYPES[after + 1].into() };
        (format!("(x{after}: {ty}) "), format!("{ty} -> "))
    };
    binders(mix).map(write).collect()
}

fn function_type(mix: &str) -> String {
    written(mix).into_iter().map(|(_, step)| step).collect::<String>() + "i64"
}

fn module() -> String {
    let mut text = SHARED.to_owned();
    for (tag, ty) in TYPES[..DISTINCT_TYPES].iter().enumerate() {
        text += &format!(
            "fn show.{ty}(x: {ty}): unit for show<{ty}> {{
               ldarg x; conv i64; ldc i64 10; mul; ldc i64 {tag}; add; tail call note
             }}\n"
        );
    }
    let mut main = "ldc i64 2; ldzero object; newarr object; stsfld slots\n".to_owned();
    for mix in mixes() {
        text += &(closure(&mix) + &apply(&mix));
        main += &format!("ldc i64 7; newclo {mix}; call apply.{mix}; pop\n");
        main += "ldsfld checksum; call print_i64; pop\n";
    }
    text + &format!("fn main(): unit {{ {main} ldunit; ret }}")
}

/// The closure of `mix`, which shows the type and value of each argument and returns its capture.
fn closure(mix: &str) -> String {
    let (mut header, mut body) = (String::new(), String::new());
    for ((binder, step), (is_type, after)) in written(mix).iter().zip(binders(mix)) {
        header += binder;
        body += &match is_type {
            true => format!("ldzero T{after}; call show<T{after}>; pop\n"),
            false => format!("ldarg x{after}; call show<{}>; pop\n", step.trim_end_matches(" -> ")),
        };
    }
    format!("closure {mix} [result: i64] {header}: i64 {{ {body} ldenv result; ret }}\n")
}

fn apply(mix: &str) -> String {
    let own = function_type(mix);
    let (mut body, mut operands, mut steps) = (String::new(), String::new(), String::new());
    for (is_type, after) in binders(mix) {
        if is_type {
            steps += &format!("<{}> ", TYPES[after]);
        } else {
            steps += &format!("({}) ", TYPES[after + 1]);
            operands += &format!("ldc {} {after}; ", TYPES[after + 1]);
        }
        let rest = &mix[mix.len() - after..];
        let next = if rest.is_empty() { "note".into() } else { format!("apply.{rest}") };
        body += &format!(
            "ldc i64 {after}; call note; pop
             ldarg f; {operands}callfunc {steps}: {}; call {next}; pop\n",
            function_type(rest)
        );
    }
    format!(
        "fn apply.{mix}(f: {own}): unit {{
           ldarg f; call hide; castclass {own}; starg f\n{body} ldunit; ret
         }}\n"
    )
}

/// The checksum after each mix, worked out without ILX.
fn expected() -> Outcome {
    fn walk(mix: &str, left: usize, note: &mut impl FnMut(usize)) {
        for after in (1..left).rev() {
            note(after);
            walk(mix, after, note);
        }
        note(0);
        for (is_type, n) in binders(mix) {
            note(if is_type { n % DISTINCT_TYPES } else { n * 10 + (n + 1) % DISTINCT_TYPES });
        }
        note(7);
    }
    let mut checksum = 0i64;
    let lines = mixes().map(|mix| {
        walk(&mix, mix.len(), &mut |x| checksum = checksum.wrapping_mul(31).wrapping_add(x as i64));
        format!("{checksum}\n")
    });
    Outcome { output: lines.collect::<String>().into(), trap: None }
}
