//! A module is freed when, and only when, nothing can reach it.

use ilx_jit::{Options, Value};

use super::{Engine, compile, instance, on_each_engine};

#[test]
fn whatever_holds_a_value_of_a_module_keeps_it() {
    let text = "static held: object  static f: fnptr(): i64  class Node [next: object] {}";
    let makers = [
        "closure C [n: i64] (x: i64) : i64 { ldenv n; ret } | ldc i64 1; newclo C; stsfld held",
        "closure C [] (x: i64) : i64 { ldarg x; ret } | newclo C; newobj Node; stsfld held",
        "struct S [n: i64] | ldc i64 2; ldzero S; newarr S; box array<S>; stsfld held",
        "fn g(): i64 { ldc i64 1; ret } | ldftn g; stsfld f",
    ];
    on_each_engine(text, |engine| {
        for maker in makers {
            let (declaration, code) = maker.split_once('|').unwrap();
            let text = format!("{declaration} fn it(): unit {{ {code}; ldunit; ret }}");
            engine.evaluate(&text, &[]).unwrap();
            assert_eq!(engine.alive(), 1, "{maker}");
            engine.value("ldzero object; stsfld held; ldzero fnptr(): i64; stsfld f; ldc i64 0");
            assert_eq!(engine.alive(), 0, "{maker}");
        }
    });
}

#[test]
fn a_modules_own_statics_do_not_keep_it_but_keep_others_while_it_lives() {
    on_each_engine("static passed: object", |engine| {
        let knot = "closure C [] (x: i64) : i64 { ldc i64 7; ret }  static own: object
                    fn it(): unit { newclo C; dup; stsfld own; stsfld passed; ldunit; ret }";
        engine.evaluate(knot, &[]).unwrap();
        engine.add("static keeper: object");
        engine.value("ldsfld passed; stsfld keeper; ldzero object; stsfld passed; ldc i64 0");
        assert_eq!(engine.alive(), 2);
        let call = "ldsfld keeper; castclass i64 -> i64; ldc i64 0; callfunc (i64) : i64";
        assert_eq!(engine.value(call), 7);
        engine.add("static keeper: i64");
        assert_eq!(engine.alive(), 1);
        assert_eq!(engine.value("ldsfld keeper"), 0);
    });
}

#[test]
fn names_users_and_cells_keep_modules() {
    on_each_engine("replaceable fn r(): i64 { ldc i64 0; ret }", |engine| {
        engine.add("fn f(): i64 { ldc i64 1; ret }");
        engine.add("fn g(): i64 { tail call f }");
        engine.add("fn f(): i64 { ldc i64 2; ret }");
        assert_eq!((engine.alive(), engine.value("call g")), (3, 1));
        engine.add("fn g(): i64 { ldc i64 3; ret }");
        assert_eq!(engine.alive(), 2);
        for value in 1..4 {
            engine.add(&format!("fn r(): i64 {{ ldc i64 {value}; ret }}"));
            assert_eq!((engine.alive(), engine.value("call r")), (3, value));
        }
    });
}

#[test]
fn a_frame_keeps_its_module() {
    let text = "replaceable fn r(): i64 { ldc i64 0; ret }";
    on_each_engine(text, |engine| {
        engine.add(
            r#"fn r(): i64 {
                 ldstr "fn r(): i64 { ldc i64 5; ret }  fn it(): i64 { tail call alive }"; call eval
                 ldc i64 100; mul; call r; add; ldstr "four"; ldlen; add; ret
               }"#,
        );
        assert_eq!(engine.call("r", &[]).unwrap(), Value::I64(209));
        assert_eq!(engine.alive(), 1);
    });
}

#[test]
fn a_handle_keeps_the_module_of_its_value() {
    on_each_engine("", |engine| {
        let text =
            "closure C [] (x: i64) : i64 { ldc i64 7; ret }  fn it(): i64 -> i64 { newclo C; ret }";
        let closure = engine.evaluate(text, &[]).unwrap();
        assert_eq!(engine.alive(), 1);
        let apply = "fn it(f: i64 -> i64): i64 { ldarg f; ldc i64 0; tail callfunc (i64) : i64 }";
        assert_eq!(engine.evaluate(apply, &[closure]).unwrap(), Value::I64(7));
        assert_eq!(engine.alive(), 0);
    });
}

/// The first module to use `Keep<f64>` compiles its methods, and an object of it outlives that.
#[test]
fn an_object_outlives_the_module_that_compiled_its_methods() {
    let text = "
      closure Keep<T> [kept: T] (x: i64) (y: i64) : T { ldenv kept; ret }
      closure Zero [] forall T. : T { ldzero T; ret }
      static f: i64 -> i64 -> f64  static zero: forall T. T";
    on_each_engine(text, |engine| {
        let apply =
            "ldsfld f; ldc i64 0; callfunc (i64) : i64 -> f64; ldc i64 0; callfunc (i64) : f64";
        let make = "ldc f64 6; newclo Keep<f64>; stsfld f; newclo Zero; stsfld zero";
        assert_eq!(engine.value(&format!("{make}; call alive; pop; {apply}; conv i64")), 6);
        for field in ["i64", "str", "f64", "array<i64>"] {
            assert_eq!(engine.alive(), 0);
            assert_eq!(engine.value(&format!("{apply}; conv i64")), 6);
            let text = format!(
                "struct S [a: {field}, b: i64]
                 fn it(): i64 {{ ldsfld zero; callfunc <S> : S; ldfld S::b; ret }}"
            );
            assert_eq!(engine.evaluate(&text, &[]).unwrap(), Value::I64(0));
        }
    });
}

#[test]
fn a_handle_of_a_value_without_references_keeps_its_type() {
    let mut instance = instance(&compile("", Options::default()));
    let engine = &mut &mut *instance;
    engine.add("struct S [n: i64]");
    let handle = engine.root(&ilx_jit::ValueType::named("S"), (4i64,)).unwrap();
    engine.add("struct S [text: str]");
    assert_eq!(engine.alive(), 2);
    assert_eq!(engine.describe(&handle).unwrap(), "S [n: 4]");
    drop(handle);
    assert_eq!(engine.alive(), 1);
}

#[test]
fn a_shadowed_static_does_not_fill_the_heap() {
    let mut instance = instance(&compile("", Options::default().heap_limit(32 << 20)));
    for _ in 0..4 {
        Engine::add(
            &mut &mut *instance,
            "static big: array<i64>
             fn it(): unit { ldc i64 2_500_000; ldc i64 0; newarr i64; stsfld big; ldunit; ret }",
        );
        instance.call("it", &[]).unwrap();
    }
}

#[test]
fn dead_modules_go_unasked_and_their_addresses_are_used_again() {
    let mut instance = instance(&compile("", Options::default().optimise(false).debug_info(true)));
    let engine = &mut &mut *instance;
    let mut sizes = Vec::new();
    for round in 0..200 {
        let text = format!(
            r#"class C{round} [text: str] {{}}  static s: object
               fn it(): i64 {{ ldstr "{round:04}"; newobj C{round}; stsfld s; ldc i64 {round}; ret }}"#
        );
        assert_eq!(engine.evaluate(&text, &[]).unwrap(), Value::I64(round));
        assert!(engine.module_count() <= 64);
        sizes.push(engine.program().region_bytes());
    }
    assert_eq!(sizes[199], sizes[130]);
    assert!(sizes[130] > sizes[10]);
}

#[test]
fn a_continuation_keeps_its_frames_modules_and_a_prompt_does_not_need_its_makers() {
    let text = "
        static rest: cont<unit, i64>
        open abstract class Body { abstract fn run(): i64 }
        class Keeper [] {
          virtual fn returned(result: i64): i64 { ldarg result; ret }
          virtual fn suspended(item: i64, k: cont<unit, i64>): i64 {
            ldarg k; stsfld rest; ldarg item; ret
          }
        }
        class Counter [] extends Body {
          override fn run(): i64 {
            call alive; suspend i64 : unit no; pop; call alive; ret
          no: trap
          }
        }";
    let resume = "ldsfld rest; ldunit; newobj Keeper; resume Keeper spent; ret  spent: ldc i64 -1";
    on_each_engine(text, |engine| {
        let own = "
            class Own [] extends Body {
              override fn run(): i64 {
                ldc i64 1; suspend i64 : unit no; pop; call alive; ldc i64 40; add; ret
              no: trap
              }
            }
            fn it(): i64 { newobj Own; newobj Keeper; tail handle Body Keeper }";
        assert_eq!(engine.evaluate(own, &[]).unwrap(), Value::I64(1));
        assert_eq!((engine.alive(), engine.value(resume)), (1, 42));
        assert_eq!((engine.alive(), engine.value(resume)), (0, -1));

        // Nothing holds `f` once it has made its tail call.
        engine.add(
            "static start: fnptr(): i64
             fn go(): i64 {
               ldsfld start; ldzero fnptr(): i64; stsfld start; tail calli fnptr(): i64
             }",
        );
        let maker = "fn f(): i64 { newobj Counter; newobj Keeper; tail handle Body Keeper }
            fn it(): unit { ldftn f; stsfld start; ldunit; ret }";
        engine.evaluate(maker, &[]).unwrap();
        assert_eq!(engine.call("go", &[]).unwrap(), Value::I64(1));
        assert_eq!(engine.value(resume), 2);
    });
}
