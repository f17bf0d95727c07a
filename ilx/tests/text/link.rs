//! Modules that use each other, and linking them ahead.

use ilx::expr::Builder;
use ilx::host::{Imports, Value};
use ilx::interpret::Interpreter;
use ilx::{BinaryOp, Error, Scope, Type, Verified};

/// The modules `0.ilx`, `1.ilx` and so on, each parsed in the scope of those before it.
fn modules(texts: &[&str]) -> Result<Vec<Verified>, Error> {
    let mut scope = Scope::new();
    let add = |(index, text): (usize, &&str)| {
        let module = scope.parse(&format!("{index}.ilx"), text)?.verify()?;
        scope.add(&module).map(|()| module)
    };
    texts.iter().enumerate().map(add).collect()
}

fn run(whole: &Verified) -> Value {
    let printed = ilx::parse("whole.ilx", &whole.to_string()).unwrap().verify().unwrap();
    Interpreter::new(&printed, Imports::new()).unwrap().call("main", &[]).unwrap()
}

#[test]
fn a_linked_module_is_as_if_written_whole() {
    let library = "struct Box<T> [item: T]
        closure Get<T> [b: Box<T>] (u: unit) : T { ldenv b; ldfld Box<T>::item; ret }
        static count: i64
        fn getter<T>(x: T): unit -> T { ldarg x; newobj Box<T>; newclo Get<T>; ret }";
    let main = "fn main(): i64 {
          ldc i64 2; call getter<i64>; ldunit; callfunc (unit) : i64; stsfld count
          ldsfld count; newobj Box<i64>; newclo Get<i64>; ldunit; tail callclo Get<i64> (unit) : i64
        }";
    let parts = modules(&[library, main]).unwrap();
    let linked = ilx::link(&parts).unwrap();
    let whole = &modules(&[&format!("{library}{main}")]).unwrap()[0];
    assert_eq!(linked.to_string(), whole.to_string());
    assert_eq!(run(&linked), Value::I64(2));

    let printed = parts[1].to_string();
    assert_eq!(ilx::parse("1.ilx", &printed).unwrap().verify().unwrap().to_string(), printed);
    let again = modules(&[library, &printed]).unwrap();
    assert_eq!(ilx::link(&again).unwrap().to_string(), whole.to_string());
}

#[test]
fn only_the_names_that_a_module_uses_become_extern() {
    let library = "static x: i64  struct add []  struct T []  fn main(): unit { ldunit; ret }";
    let main = "fn main(x: forall A.T): i64 { local x: i64; ldloc x; dup; add; ret }";
    let text = modules(&[library, main]).unwrap()[1].to_string();
    let externs: Vec<&str> = text.lines().filter(|line| line.starts_with("extern")).collect();
    assert_eq!(externs, ["extern struct T []"]);
}

#[test]
fn a_private_type_hides_no_built_in_from_another_module() {
    let library = "private struct weak [x: i64]  private struct cont []  private struct buffer []
        fn one(): i64 { ldc i64 1; newobj weak; ldfld weak::x; ret }";
    let main = "fn main(): i64 {
          local w: weak<str>; local k: cont<i64, i64>; local b: buffer<u8>; tail call one
        }";
    assert_eq!(run(&ilx::link(&modules(&[library, main]).unwrap()).unwrap()), Value::I64(1));
}

#[test]
fn private_names_move_aside_and_the_last_redefinition_wins() {
    let part = |value, rest| format!("private fn helper(): i64 {{ ldc i64 {value}; ret }} {rest}");
    let first =
        part(1, "replaceable fn r(): i64 { trap }  fn a(): i64 { call helper; call r; add; ret }");
    let second = part(10, "fn r(): i64 { tail call helper }");
    let third =
        "fn helper(): i64 { ldc i64 100; ret }  fn main(): i64 { call a; call helper; add; ret }";
    let whole = ilx::link(&modules(&[&first, &second, third]).unwrap()).unwrap();
    assert_eq!(run(&whole), Value::I64(111));
    assert!(whole.to_string().contains("private fn helper_3(): i64 from helper"), "{whole}");
}

#[test]
fn builders_share_tuples_and_keep_their_helpers_apart() {
    // Each has a closure and a cell of its own, whose names would clash.
    let counter = |b: &Builder, name: &str| {
        let pair = b.tuple_type(&[Type::I64, Type::I64]);
        let function = b.declare(name, &[], &[], pair);
        let n = b.mutable("n", Type::I64);
        let u = b.var("u", Type::UNIT);
        let bump = b.lambda(&[u], Type::UNIT, b.set(n, b.lit(5i64)));
        let body = b.seq(&[b.apply(bump, &[b.unit()]), b.tuple(&[n.get(), b.lit(1i64)])]);
        b.define(function, b.let_(n, b.lit(0i64), body));
    };
    let mut scope = Scope::new();
    let mut parts = Vec::new();
    for name in ["first", "second"] {
        let b = Builder::new();
        counter(&b, name);
        parts.push(b.finish().unwrap());
        scope.add(&parts[parts.len() - 1]).unwrap();
    }
    let b = Builder::within(&scope);
    let main = b.declare("main", &[], &[], Type::I64);
    let [first, second] =
        ["first", "second"].map(|it| b.call(b.find_function(it).unwrap(), &[], &[]));
    let pair = b.if_(b.lit(true), first, b.if_(b.lit(true), second, b.tuple(&[b.lit(0i64); 2])));
    b.define(main, b.binary(BinaryOp::Add, b.field(pair, 0), b.field(second, 1)));
    assert!(b.find_function("third").is_none());
    parts.push(b.finish().unwrap());
    assert_eq!(run(&ilx::link(&parts).unwrap()), Value::I64(6));
}

#[test]
fn a_long_chain_of_modules_is_dropped_without_recursion() {
    let mut scope = Scope::new();
    scope.add(&modules(&["static x: i64"]).unwrap()[0]).unwrap();
    let next = ilx::parse("next.ilx", "extern static old: i64 from x  static x: i64").unwrap();
    let next = next.verify().unwrap();
    (0..3_000).for_each(|_| scope.add(&next).unwrap());
    std::thread::Builder::new().stack_size(64 << 10).spawn(|| drop(scope)).unwrap().join().unwrap();
}

#[test]
fn mistakes() {
    let library = "import fn print(x: i64): unit
struct Point [x: i64]
union Option { None, Some [value: i64] }
class Shape { virtual fn area(): f64 { trap } }
closure Add [n: i64] (x: i64) : i64 { trap }
static origin: Point
private fn secret(): unit { trap }
fn show<T>(x: T): str { trap }
replaceable fn step(p: Point): unit { trap }";
    let mut report = String::new();
    for text in [
        "struct Point [y: i64]",
        "static origin: i64",
        "fn show(): unit { trap }",
        "fn print(x: i64): unit { trap }",
        "import fn print(x: f64): unit",
        "fn step(): unit { trap }",
        "fn f(): unit { tail call secret }",
        "extern fn secret(): unit",
        "extern fn show(x: i64): str",
        "extern static origin: i64",
        "extern struct Point [x: f64]",
        "extern class Point [x: i64] {}",
        "extern identity struct Point [x: i64]",
        "extern union Option { None }",
        "extern class Shape {}",
        "extern open class Shape { virtual fn area(): f64 }",
        "extern closure Add [n: i64] (x: i64) : f64",
        "extern fn f(): unit { trap }",
        "common struct Point<T> [x: i64]",
        "class Square extends Shape {}",
        "fn show_i64(x: i64): str for show<i64> { trap }",
        "open struct S []",
        "common class C {}",
        "common fn f(): unit { trap }",
        "private import fn f(): unit",
        "replaceable fn f<T>(): unit { trap }",
        "replaceable static s: i64",
    ] {
        let error = modules(&[library, text]).and_then(|parts| ilx::link(&parts)).unwrap_err();
        report += &format!("{text}\n  {error}\n");
    }
    insta::assert_snapshot!(report);
}

#[test]
fn a_builder_says_what_later_modules_may_do() {
    let b = Builder::within(&Scope::new());
    let shape = b.declare_type("Shape", &[]);
    b.define_class(shape, None, &[]);
    b.make_open(shape);
    b.make_common(b.declare_static("count", Type::I64));
    let step = b.declare("step", &[], &[], Type::I64);
    b.define(step, b.lit(1i64));
    b.make_replaceable(step);
    let library = b.finish().unwrap();

    let mut scope = Scope::new();
    scope.add(&library).unwrap();
    let user = "class Square extends Shape {}
        common static count: i64
        fn main(): i64 { ldsfld count; call step; add; ret }";
    let user = scope.parse("user.ilx", user).unwrap().verify().unwrap();
    assert_eq!(run(&ilx::link([&library, &user]).unwrap()), Value::I64(1));
    for words in ["open class Shape", "common static count", "replaceable fn step"] {
        assert!(library.to_string().contains(words), "{library}");
    }
}
