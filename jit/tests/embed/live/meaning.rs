//! What an added module means.

use ilx_jit::ilx::expr::Builder;
use ilx_jit::ilx::{BinaryOp, Type};
use ilx_jit::{TrapKind, Value};

use super::{on_each_engine, parse, verified};

const LISTS: &str = "
union List<T> { Nil, Cons [head: T, tail: List<T>] }
static total: i64
closure Adder [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
fn fold<T>(f: i64 -> T -> i64, sum: i64, list: List<T>): i64 {
  ldarg list; isdata List<T>::Nil; brtrue done
  ldarg f
  ldarg f; ldarg sum; ldarg list; lddata List<T>::Cons::head; callfunc (i64) (T) : i64
  ldarg list; lddata List<T>::Cons::tail
  tail call fold<T>
done:
  ldarg sum; ret
}
fn twice<T>(x: T): List<T> {
  ldarg x; ldarg x; newdata List<T>::Nil; newdata List<T>::Cons; newdata List<T>::Cons; ret
}
fn read_total(): i64 { ldsfld total; ret }";

#[test]
fn a_module_uses_earlier_types_generics_closures_and_statics() {
    on_each_engine(LISTS, |engine| {
        engine.add(
            "struct Point [x: i64, y: i64]
             closure Sum [] (sum: i64) (p: Point) : i64 {
               ldarg sum; ldarg p; ldfld Point::y; newclo Adder; ldarg p; ldfld Point::x
               callclo Adder (i64) : i64; add; ret
             }",
        );
        let points = "ldc i64 3; ldc i64 4; newobj Point; call twice<Point>";
        let code = format!("newclo Sum; ldc i64 1; {points}; call fold<Point>; dup; stsfld total");
        assert_eq!(engine.value(&code), 15);
        assert_eq!(engine.call("read_total", &[]).unwrap(), Value::I64(15));
    });
}

#[test]
fn a_new_name_shadows_and_old_code_and_values_keep_the_old() {
    on_each_engine("", |engine| {
        engine.add(
            "struct T [a: i64]  static x: T
             fn f(): i64 { ldc i64 1; ret }
             fn g(): i64 { call f; ldsfld x; ldfld T::a; add; ret }
             fn make(a: i64): T { ldarg a; newobj T; ret }
             fn keep(t: T): i64 { ldarg t; stsfld x; ldc i64 0; ret }",
        );
        engine.add(
            "struct T [b: str]  static x: str
             extern fn old_f(): i64 from f
             fn f(): i64 { call old_f; ldc i64 100; mul; ret }",
        );
        assert_eq!(engine.value("ldc i64 7; call make; call keep; pop; call g"), 8);
        assert_eq!(engine.value("call f"), 100);
        assert_eq!(engine.call("f", &[]).unwrap(), Value::I64(100));
        let error = engine.try_add("fn h(): i64 { ldstr \"\"; newobj T; tail call keep }");
        assert!(error.unwrap_err().to_string().contains("expects `T'`, found `T`"));
    });
}

#[test]
fn a_replaceable_function_is_redefined_for_every_caller() {
    let text = "
      replaceable fn f(x: i64): i64 { ldarg x; ret }
      static pointer: fnptr(i64): i64
      closure Late [] (x: i64) : i64 { ldarg x; tail call f }
      static late: i64 -> i64
      fn start(): unit { ldftn f; stsfld pointer; newclo Late; stsfld late; ldunit; ret }
      fn all(): i64 {
        ldc i64 1; call f
        ldc i64 10; ldsfld pointer; calli fnptr(i64): i64; add
        ldsfld late; ldc i64 100; callfunc (i64) : i64; add; ret
      }";
    on_each_engine(text, |engine| {
        engine.call("start", &[]).unwrap();
        engine.add("fn later(): i64 { ldc i64 1000; call f; call all; add; ret }");
        assert_eq!(engine.value("call later"), 1111);
        for factor in [2, 3] {
            engine.add(&format!("fn f(y: i64): i64 {{ ldarg y; ldc i64 {factor}; mul; ret }}"));
            assert_eq!(engine.value("call later"), 1111 * factor);
            assert_eq!(engine.call("f", &[Value::I64(1)]).unwrap(), Value::I64(factor));
        }
        assert_eq!(engine.value("ldftn f; ldsfld pointer; ceq; conv i64"), 1);

        let unnamed =
            "fn f(x: i64): i64 { ldc i64 0; ret }  fn it(): i64 { ldc i64 1; tail call f }";
        assert_eq!(engine.evaluate(unnamed, &[]).unwrap(), Value::I64(0));
        let error = engine.try_add("\nfn f(x: f64): i64 { trap }").unwrap_err().to_string();
        let expected = "added.ilx:2:4: `f` does not match its declaration at added.ilx:3:22: \
                        expected `(i64): i64`, found `(f64): i64`";
        assert_eq!(error, expected);
        assert_eq!(engine.value("call later"), 3333);
    });
}

#[test]
fn a_running_function_sees_what_its_import_redefines() {
    let text = r#"
      replaceable fn step(n: i64): i64 {
        ldstr "fn step(n: i64): i64 { ldarg n; ldc i64 10; mul; ret }  fn it(): i64 { tail call alive }"
        call eval; ldarg n; call step; add; ret
      }
      fn run(): i64 { ldc i64 1; call step; ldc i64 2; call step; add; ret }"#;
    on_each_engine(text, |engine| assert_eq!(engine.value("call run"), 2 + 10 + 20));
}

#[test]
fn eval_gives_closures_and_exceptions_to_the_code_that_waits() {
    let text = r#"
      static given: i64 -> i64
      fn run(): i64 {
        ldstr "closure Sq [] (x: i64) : i64 { ldarg x; dup; mul; ret }
               fn it(): i64 { newclo Sq; stsfld given; ldc i64 1; ret }"
        call eval; ldsfld given; ldc i64 7; callfunc (i64) : i64; add; ret
      }
      fn catch(): i64 {
        try caught { ldstr "fn it(): i64 { ldc i64 5; box i64; throw }"; call eval; ret }
      caught:
        unbox i64; ret
      }"#;
    on_each_engine(text, |engine| {
        assert_eq!(engine.value("call run"), 50);
        assert_eq!(engine.value("call catch"), 5);
    });
}

#[test]
fn only_an_open_class_is_extended_and_earlier_code_allows_for_it() {
    let text = "
      open class Shape [sides: i64] { virtual fn size(): i64 { ldarg self; ldfld Shape::sides; ret }
        fn double(): i64 { ldarg self; callvirt Shape::size; dup; add; ret }
      }
      class Closed {}
      fn measure(it: object): i64 {
        ldarg it; isinst Shape; brfalse no; ldarg it; castclass Shape; tail call Shape::double
      no:
        ldc i64 -1; ret
      }";
    on_each_engine(text, |engine| {
        engine.add("class Big extends Shape { override fn size(): i64 { ldc i64 50; ret } }");
        assert_eq!(engine.value("ldc i64 3; newobj Shape; call measure"), 6);
        assert_eq!(engine.value("ldc i64 3; newobj Big; call measure"), 100);
        for base in ["Closed", "Big"] {
            let error = engine.try_add(&format!("class C extends {base} {{}}")).unwrap_err();
            assert!(error.to_string().starts_with("added.ilx:1:7: `C` cannot extend"), "{error}");
        }
    });
}

#[test]
fn old_generic_code_runs_at_new_types_and_finds_their_cases() {
    let text = "
      struct Pair<A> [first: A, second: A]
      fn weight<T>(x: T): i64 { ldc i64 0; ret }
      fn weight_pair<A>(x: Pair<A>): i64 for weight<Pair<A>> {
        ldarg x; ldfld Pair<A>::first; call weight<A>; dup; add; ret
      }
      fn nest<T>(depth: i64, x: T): i64 {
        ldarg depth; ldc i64 0; ceq; brfalse deeper; ldarg x; tail call weight<T>
      deeper:
        ldarg depth; ldc i64 1; sub; ldarg x; ldarg x; newobj Pair<T>; tail call nest<Pair<T>>
      }
      closure Weigh [] forall T. (x: T) : i64 { ldc i64 20; ldarg x; tail call nest<T> }
      static weigh: forall T. T -> i64
      fn start(): unit { newclo Weigh; stsfld weigh; ldunit; ret }";
    on_each_engine(text, |engine| {
        engine.call("start", &[]).unwrap();
        for weight in [3, 5] {
            engine.add(&format!(
                "struct Stone []
                 fn weight_stone(x: Stone): i64 for weight<Stone> {{ ldc i64 {weight}; ret }}"
            ));
            let code = "ldsfld weigh; newobj Stone; callfunc <Stone> (Stone) : i64";
            assert_eq!(engine.value(code), weight << 20);
            assert_eq!(engine.alive(), 1);
        }
        let error = engine.try_add("fn w(x: i64): i64 for weight<i64> { trap }").unwrap_err();
        assert!(error.to_string().contains("a type of this module's own"), "{error}");
    });
}

#[test]
fn constants_are_the_same_in_every_module() {
    let text = "closure Id [] (x: i64) : i64 { ldarg x; ret }  static s: str  static o: object";
    on_each_engine(text, |engine| {
        engine.value(r#"ldstr "one"; stsfld s; newclo Id; stsfld o; ldc i64 0"#);
        assert_eq!(engine.alive(), 0);
        engine.value(r#"ldstr "two"; ldlen"#);
        assert_eq!(engine.value(r#"ldstr "one"; ldsfld s; samestr; conv i64"#), 1);
        assert_eq!(engine.value("newclo Id; ldsfld o; ceq; conv i64"), 1);
        assert_eq!(
            engine.value("ldsfld o; castclass i64 -> i64; ldc i64 9; callfunc (i64) : i64"),
            9
        );
    });
}

#[test]
fn common_declarations_carry_state_over_a_reload() {
    let script = |step| {
        verified(&format!(
            "common struct State [count: i64]  common static state: State
             fn tick(): i64 {{
               ldsfld state; ldfld State::count; ldc i64 {step}; add; dup; newobj State; stsfld state
               ret
             }}"
        ))
    };
    on_each_engine("", |engine| {
        for (step, count) in [(1, 1), (10, 11), (100, 111)] {
            engine.add_module(&script(step)).unwrap();
            assert_eq!(engine.call("tick", &[]).unwrap(), Value::I64(count));
        }
        assert_eq!(engine.alive(), 2);
        let error = engine.try_add("common struct State [count: f64]").unwrap_err().to_string();
        assert!(error.ends_with("their fields differ"), "{error}");
    });
}

#[test]
fn a_module_that_is_refused_changes_nothing() {
    on_each_engine("replaceable fn f(): i64 { ldc i64 1; ret }  struct T [a: i64]", |engine| {
        let stale = parse(&engine.scope(), "fn f(): i64 { ldzero T; ldfld T::a; ret }").unwrap();
        engine.add("struct T [a: str]");
        assert!(engine.add_module(&stale).unwrap_err().to_string().contains("fields differ"));
        let new = "fn f(): i64 { ldc i64 2; ret }  fn g(): i64 { ldc i64 2; ret }";
        for (imports, message) in [
            ("import fn spare(x: i64): i64  import fn absent(): i64", "no import named `absent`"),
            ("import fn spare(x: str): i64", "under another signature"),
            ("import fn alive(): f64", "does not match its declaration"),
            ("extern static nowhere: i64", "no earlier module declares the static `nowhere`"),
        ] {
            let error = engine.try_add(&format!("{new}  {imports}")).unwrap_err().to_string();
            assert!(error.starts_with("added.ilx:1:") && error.contains(message), "{error}");
            assert_eq!(engine.value("call f"), 1);
            assert!(engine.call("g", &[]).is_err());
        }
        assert_eq!(engine.alive(), 1);
        for _ in 0..2 {
            let text = "import fn spare(x: i64): i64  fn it(): i64 { ldc i64 1; tail call spare }";
            assert_eq!(engine.evaluate(text, &[]).unwrap(), Value::I64(1001));
        }
    });
}

#[test]
fn a_backtrace_crosses_modules() {
    on_each_engine(
        "fn apply(f: i64 -> i64): i64 {\nldarg f; ldc i64 0; callfunc (i64) : i64; ret }",
        |it| {
            let text = "closure Fail [] (x: i64) : i64 {\n ldarg x; dup; div; ret }\n\
                    fn go(): i64 { newclo Fail; call apply; neg; ret }";
            let module = it.scope().parse("late.ilx", text).unwrap().verify().unwrap();
            it.add_module(&module).unwrap();
            let error = it.call("go", &[]).unwrap_err();
            let trap = error.trap().unwrap();
            assert_eq!(trap.kind, TrapKind::DivideByZero);
            let frames: Vec<String> = trap.backtrace.iter().map(ToString::to_string).collect();
            assert_eq!(
                frames,
                ["Fail at late.ilx:2:16", "apply at added.ilx:3:21", "go at late.ilx:3:29"]
            );
        },
    );
}

#[test]
fn a_backtrace_crosses_an_import() {
    let text = r#"fn go(): i64 { ldstr "fn it(): i64 { trap }"; call eval; neg; ret }"#;
    on_each_engine(text, |engine| {
        let error = engine.call("go", &[]).unwrap_err();
        let frames = error.trap().unwrap().backtrace.iter().map(ToString::to_string);
        assert_eq!(Vec::from_iter(frames), ["it at added.ilx:1:16", "go at added.ilx:2:47"]);
    });
}

#[test]
fn a_builder_shadows_a_static_with_its_old_value() {
    on_each_engine("static x: i64", |engine| {
        for expected in 1..=3 {
            let b = Builder::within(&engine.scope());
            let old = b.find_static("x").unwrap();
            let new = b.declare_static("x", Type::I64);
            let init = b.declare("init", &[], &[], Type::I64);
            let next = b.binary(BinaryOp::Add, b.load_static(old), b.lit(1i64));
            b.define(init, b.seq(&[b.store_static(new, next), b.load_static(new)]));
            engine.add_module(&b.finish().unwrap()).unwrap();
            assert_eq!(engine.call("init", &[]).unwrap(), Value::I64(expected));
        }
    });
}
