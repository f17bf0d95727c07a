//! How the cost of `ilx run` grows when one dimension of a module grows tenfold.
//!
//! `cargo bench -p ilx-cli --bench scaling [NAME]` prints the CPU time up to the call of `main` and
//! the peak memory, each the least of three runs. Every program's output is checked.

mod ocaml;

use std::process::Command;

/// A module of size n, and the number that it prints. In each, `opaque` gives 1 by a route that
/// the optimiser cannot fold.
type Shape = fn(usize) -> (String, usize);

const SHAPES: &[(&str, usize, Shape)] = &[
    ("closures in a module", 2_000, closures),
    ("instructions in a body", 10_000, instructions),
    ("labels", 1_000, labels),
    ("locals", 1_000, locals),
    ("captures of one closure", 1_000, captures),
    ("cases of a union", 1_000, cases),
    ("depth of inheritance", 1_000, inheritance),
];

/// The same for OCaml programs, in which `one` is that 1.
const OCAML_SHAPES: &[(&str, usize, Shape)] = &[
    ("OCaml: fields of a record, with an update of each", 40, ocaml::record_updates),
    ("OCaml: binds of results, all used at the end", 100, ocaml::result_binds),
    ("OCaml: binds of a state monad", 100, ocaml::state_binds),
    ("OCaml: lines of a function, with values live for long", 300, ocaml::long_function),
    ("OCaml: functions that call each other", 200, ocaml::mutual_functions),
];

const OCAML_PREAMBLE: &str = "let one = Array.length Sys.argv\n";

const PREAMBLE: &str = "
import fn print_i64(x: i64): unit
static calls: i64
fn opaque(): i64 {
  ldsfld calls; ldc i64 1; add; stsfld calls
  ldsfld calls; ldc i64 0; cgt; conv i64; ret
}
";

fn main() {
    let filter = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    println!("| dimension | n | at n | at 10n | time | memory |\n|---|--:|--:|--:|--:|--:|");
    for (suffix, preamble, shapes) in
        [(".ilx", PREAMBLE, SHAPES), (".ml", OCAML_PREAMBLE, OCAML_SHAPES)]
    {
        for &(name, n, shape) in shapes.iter().filter(|(name, ..)| name.contains(&filter)) {
            let [(small, small_memory), (large, large_memory)] =
                [n, 10 * n].map(|n| measure(suffix, preamble, shape(n)));
            let (time, memory) = (large / small, large_memory / small_memory);
            println!(
                "| {name} | {n} | {small:.0} ms | {large:.0} ms | {time:.1}x | {memory:.1}x |"
            );
        }
    }
}

fn measure(suffix: &str, preamble: &str, (text, expected): (String, usize)) -> (f64, f64) {
    // An OCaml program's neighbours are its modules, so it has a folder to itself.
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(format!("main{suffix}"));
    std::fs::write(&file, preamble.to_owned() + &text).unwrap();
    let run = |_| {
        let mut ilx = Command::new(env!("CARGO_BIN_EXE_ilx"));
        let output = ilx.args(["run", "--no-cache", "--stats"]).arg(&file).output().unwrap();
        let stats = String::from_utf8(output.stderr).unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{expected}\n"), "{stats}");
        let figure = |name| stats.split_once(name)?.1.split_whitespace().next()?.parse().ok();
        (figure("compile cpu:").unwrap(), figure("peak memory:").unwrap())
    };
    (0..3).map(run).reduce(|a: (f64, f64), b| (a.0.min(b.0), a.1.min(b.1))).unwrap()
}

fn each(n: usize, line: impl Fn(usize) -> String) -> String {
    (0..n).map(|i| line(i) + "\n").collect()
}

fn main_printing(code: &str) -> String {
    format!("fn main(): unit {{\n{code}\ntail call print_i64\n}}\n")
}

/// Each closure is stored in a table and called from there.
fn closures(n: usize) -> (String, usize) {
    let closures = each(n, |i| {
        format!(
            "closure C{i} [k: i64] (x: i64) : i64 {{ ldarg x; ldenv k; add; ldc i64 {i}; add; ret }}"
        )
    });
    let fillers = each(n / 100, |group| {
        let stores = each(100, |j| {
            let i = 100 * group + j;
            format!("ldarg table; ldc i64 {i}; ldarg k; newclo C{i}; stelem")
        });
        format!("fn fill{group}(table: array<i64 -> i64>, k: i64): unit {{\n{stores}ldunit; ret }}")
    });
    let fill = each(n / 100, |group| format!("ldloc table; call opaque; call fill{group}; pop"));
    let code = format!(
        "local table: array<i64 -> i64>; local i: i64; local sum: i64
         ldc i64 {n}; ldzero i64 -> i64; newarr i64 -> i64; stloc table\n{fill}
         next: ldloc table; ldloc i; ldelem; ldloc sum; callfunc (i64) : i64; stloc sum
         ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 {n}; clt; brtrue next; ldloc sum"
    );
    (closures + &fillers + &main_printing(&code), n * (n + 1) / 2)
}

fn instructions(n: usize) -> (String, usize) {
    let steps = each(n / 4, |i| format!("ldloc one; mul; ldc i64 {i}; xor"));
    let code = format!("local one: i64\ncall opaque; dup; stloc one\n{steps}");
    (main_printing(&code), (0..n / 4).fold(1, |x, i| x ^ i))
}

fn labels(n: usize) -> (String, usize) {
    let steps = each(n, |i| {
        format!("ldloc x; ldc i64 {i}; cle; brtrue l{i}; ldloc x; call opaque; add; stloc x; l{i}:")
    });
    (main_printing(&format!("local x: i64\ncall opaque; stloc x\n{steps}ldloc x")), n + 1)
}

/// All are live at once.
fn locals(n: usize) -> (String, usize) {
    let declared = each(n, |i| format!("local x{i}: i64"));
    let stores = each(n, |i| format!("call opaque; ldc i64 {i}; add; stloc x{i}"));
    let sum = each(n, |i| format!("ldloc x{i}; add"));
    (main_printing(&format!("{declared}{stores}ldc i64 0\n{sum}")), n * (n + 1) / 2)
}

/// The closure escapes, so it is really made.
fn captures(n: usize) -> (String, usize) {
    let fields = each(n, |i| format!("c{i}: i64,"));
    let sum = each(n, |i| format!("ldenv c{i}; add"));
    let values = each(n, |i| format!("ldloc one; ldc i64 {i}; add"));
    let code = format!(
        "local one: i64\ncall opaque; stloc one; ldc i64 2\n{values}newclo Sum; newarr i64 -> i64
         ldloc one; ldelem; ldc i64 0; callfunc (i64) : i64"
    );
    let closure = format!("closure Sum [{fields}] (x: i64) : i64 {{ ldarg x\n{sum}ret }}\n");
    (closure + &main_printing(&code), n * (n + 1) / 2)
}

fn cases(n: usize) -> (String, usize) {
    let cases = each(n, |i| format!("C{i} [x: i64],"));
    let make = each(n, |i| format!("l{i}: ldarg i; newdata U::C{i}; ret"));
    let read = each(n, |i| format!("l{i}: ldarg u; lddata U::C{i}::x; ldc i64 {i}; add; ret"));
    let (labels, arms) = (each(n, |i| format!("l{i},")), each(n, |i| format!("C{i}: l{i},")));
    let text = format!(
        "union U {{ {cases} }}
         fn make(i: i64): U {{ ldarg i; switch [{labels}]; trap\n{make} }}
         fn read(u: U): i64 {{ ldarg u; datacase U [{arms}]; trap\n{read} }}\n"
    );
    (text + &main_printing("call opaque; call make; call read"), 2)
}

/// Any class of the chain may be made, and each overrides the method.
fn inheritance(n: usize) -> (String, usize) {
    let classes = each(n, |i| {
        let base = if i == 0 { "Root".into() } else { format!("C{}", i - 1) };
        format!(
            "class C{i} extends {base} {{
               override fn get(): i64 {{ ldarg self; ldfld C{i}::x; ldc i64 {i}; add; ret }} }}"
        )
    });
    let make = each(n, |i| format!("l{i}: ldarg i; newobj C{i}; ret"));
    let labels = each(n, |i| format!("l{i},"));
    let text = format!(
        "abstract class Root [x: i64] {{ abstract fn get(): i64 }}\n{classes}
         fn make(i: i64): Root {{ ldarg i; switch [{labels}]; trap\n{make} }}\n"
    );
    let code =
        format!("call opaque; ldc i64 {}; mul; call make; castclass C1; callvirt C1::get", n - 1);
    (text + &main_printing(&code), 2 * (n - 1))
}
