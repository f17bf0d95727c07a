//! Live code beside the rest of the embedding API.

use ilx_jit::ilx::interpret::Interpreter;
use ilx_jit::{
    Error, Func, Imports, Instance, Options, Program, RunError, Store, Value, ValueType,
};

use super::{Engine, compile, instance, parse, verified};
use crate::mismatch;

const TEXT: &str = "
static count: i64
replaceable fn f(): i64 { ldc i64 1; ret }
fn call_f(): i64 { call f; ldsfld count; add; ret }
fn zero<T>(): T { ldzero T; ret }
closure Add [] (a: i64) (b: i64) : i64 { ldarg a; ldarg b; add; ret }
fn adder(): i64 -> i64 -> i64 { newclo Add; ret }";

#[test]
fn additions_belong_to_one_instance() {
    let program = compile(TEXT, Options::default());
    let call_f = program.function::<(), i64>("call_f").unwrap();
    let [mut first, mut second] = [(); 2].map(|()| instance(&program));
    let module = verified("fn f(): i64 { ldc i64 2; ret }  fn g(): i64 { ldc i64 3; ret }");
    let g = first.add(&module).unwrap().function::<(), i64>("g").unwrap();
    let mut third = instance(first.program());

    assert_eq!(
        [&mut first, &mut second, &mut third].map(|it| call_f.call(it, ()).unwrap()),
        [2, 1, 1]
    );
    assert_eq!(g.call(&mut first, ()).unwrap(), 3);
    assert_eq!(mismatch(g.call(&mut second, ())), "`g` is another program's");
    assert_eq!(mismatch(second.call("g", &[])), "the module has no function named `g`");
    assert!(program.function::<(), i64>("g").is_err());
    assert!(parse(&second.scope().unwrap(), "fn h(): i64 { tail call g }").is_err());

    // The program itself grows after its instances have been made.
    let zero =
        program.generic_function::<(), Vec<f32>>("zero", &[ValueType::array(ValueType::F32)]);
    assert_eq!(zero.unwrap().call(&mut first, ()).unwrap(), []);
}

#[test]
fn closures_and_generic_functions_cross_at_added_types() {
    let mut instance = instance(&compile(TEXT, Options::default().collect_always(true)));
    let text = "struct P [x: i64, s: str]
        private fn apply<T>(f: T -> i64, x: T): i64 { ldarg f; ldarg x; tail callfunc (T) : i64 }";
    let module = parse(&instance.scope().unwrap(), text).unwrap();
    let added = instance.add(&module).unwrap();
    type P = (i64, String);
    let apply =
        added.generic_function::<(Func<(P,), i64>, P), i64>("apply", &[ValueType::named("P")]);
    let measure = Func::new(|_, ((x, s),): (P,)| Ok(x + s.len() as i64));
    assert_eq!(apply.unwrap().call(&mut instance, (measure, (4, "abc".into()))).unwrap(), 7);

    let adder = instance.call("adder", &[]).unwrap();
    let add_one = instance.apply(adder.as_handle().unwrap(), &[Value::I64(1)]).unwrap();
    assert_eq!(
        instance.apply(add_one.as_handle().unwrap(), &[Value::I64(2)]).unwrap(),
        Value::I64(3)
    );
}

#[test]
fn a_loaded_program_takes_modules_if_there_is_a_compiler() {
    let program = compile(TEXT, Options::default());
    program.dynamic_function("zero", &[ValueType::F64]).unwrap();
    let image = program.save().unwrap();
    let module = verified("fn f(): i64 { ldc i64 2; ret }");

    // SAFETY: `save` has just made these bytes.
    let loaded = unsafe { Program::load(&image) }.unwrap();
    for _ in 0..2 {
        let mut instance = instance(&loaded);
        instance.add(&module).unwrap();
        let engine = &mut &mut *instance;
        assert_eq!(
            engine.value("call adder; call call_f; ldc i64 5; callfunc (i64) (i64) : i64"),
            7
        );
    }

    // SAFETY: as above.
    let mut instance = instance(&unsafe { ilx_jit::runtime::Program::load(&image) }.unwrap());
    instance.set_static("count", 10i64).unwrap();
    assert_eq!(instance.call("call_f", &[]).unwrap(), Value::I64(11));
    let adder = instance.call("adder", &[]).unwrap();
    let args = [Value::I64(1), Value::I64(2)];
    assert_eq!(instance.apply(adder.as_handle().unwrap(), &args).unwrap(), Value::I64(3));
    let message =
        "the image was saved without the code of a new module, and this host has no compiler";
    assert_eq!(instance.add(&module).unwrap_err().to_string(), message);
}

#[test]
fn a_program_that_is_not_live_says_so_and_inlines_as_ever() {
    let module = verified(TEXT);
    let program = Program::compile(&module, &Options::default()).unwrap();
    let mut instance = Instance::new(&program, Imports::new()).unwrap();
    assert!(matches!(instance.add(&verified("")), Err(Error::NotLive)));

    let listing = |text: &str, live| {
        let options = Options::default().live(live);
        Program::listing(&verified(text), &options, ilx_jit::Stage::Ssa).unwrap()
    };
    let text = "open class C {}  replaceable fn f(x: object): bool { ldarg x; isinst C; ret }
                fn g(x: object): bool { ldarg x; tail call f }";
    assert_eq!(
        listing(text, false),
        listing(&text.replace("open", "    ").replace("replaceable", "           "), false)
    );
    assert!(listing(text, true).contains("call_code") && !listing(text, false).contains("call"));

    let incomplete =
        ilx_jit::ilx::parse("part.ilx", "extern fn f(): i64").unwrap().verify().unwrap();
    let message = "part.ilx:1:11: no earlier module declares the function `f`";
    assert_eq!(
        Program::compile(&incomplete, &Options::default()).unwrap_err().to_string(),
        message
    );
    assert_eq!(Interpreter::new(&incomplete, Imports::new()).unwrap_err().to_string(), message);
}

#[test]
#[ignore = "it takes two million statics"]
fn a_module_that_is_too_large_to_compile_changes_nothing() {
    let mut instance = instance(&compile(TEXT, Options::default().optimise(false)));
    let engine = &mut &mut *instance;
    let mut text = r#"struct Six [a: i64, b: i64, c: i64, d: i64, e: i64, f: i64]
        fn f(): i64 { ldstr "new"; ldlen; box i64; unbox i64; ret }"#
        .to_string();
    for group in 0..350 {
        let names = || (0..1000).map(|it| format!("s{group}_{it}"));
        text.extend(names().map(|name| format!("static {name}: Six\n")));
        let stores: String = names().map(|name| format!("ldarg x; stsfld {name}\n")).collect();
        text += &format!("fn store{group}(x: Six): unit {{ {stores} ldunit; ret }}");
    }
    assert!(engine.try_add(&text).unwrap_err().to_string().starts_with("the statics take more"));
    assert_eq!(engine.value(r#"call call_f; ldstr "new"; ldlen; add; box i64; unbox i64"#), 4);
    assert_eq!(engine.alive(), 0);
}

#[test]
fn the_host_reads_and_writes_statics() {
    let text = "struct Pair [n: i64, s: str]  static pair: Pair  static bytes: buffer<u8>
                fn size(): i64 { ldsfld pair; ldfld Pair::s; ldlen; ret }";
    let module = verified(text);
    macro_rules! check {
        ($engine:expr) => {{
            let mut engine = $engine;
            assert_eq!(engine.get_static::<(i64, String)>("pair").unwrap(), (0, String::new()));
            engine.set_static("pair", (3i64, "four")).unwrap();
            assert_eq!(engine.call("size", &[]).unwrap(), Value::I64(4));
            assert!(mismatch(engine.set_static("pair", 1i64)).starts_with("the static `pair`: "));
            assert!(mismatch(engine.get_static::<f64>("pair")).starts_with("the static `pair`: "));
            assert!(engine.set_static("bytes", &mut [1u8, 2][..]).is_err());
            let missing: Result<i64, RunError> = engine.get_static("none");
            assert_eq!(mismatch(missing), "the module has no static named `none`");
            assert_eq!(engine.get_static::<(i64, String)>("pair").unwrap(), (3, "four".into()));
            engine
        }};
    }
    let compiled = |options: Options| {
        let program = Program::compile(&module, &options.collect_always(true)).unwrap();
        Instance::new(&program, Imports::new()).unwrap()
    };
    check!(compiled(Options::default()));
    let shadow = verified("static pair: f64");
    let mut interpreter = check!(Interpreter::new(&module, Imports::new()).unwrap());
    interpreter.add(&shadow).unwrap();
    assert_eq!(interpreter.get_static::<f64>("pair").unwrap(), 0.0);
    let mut live = check!(compiled(Options::default().live(true)));
    live.add(&shadow).unwrap();
    live.set_static("pair", 1.5).unwrap();
    assert_eq!(live.get_static::<f64>("pair").unwrap(), 1.5);
    assert_eq!(live.call("size", &[]).unwrap(), Value::I64(4));

    let closed = compiled(Options::default().entry_points(["size"])).get_static::<Value>("pair");
    assert!(mismatch(closed).contains("close the world"));
}

#[test]
fn the_host_makes_objects_of_added_classes_and_calls_their_methods() {
    let base = "open abstract class Shape [] {
          abstract fn area(): i64
          fn twice(): i64 { ldarg self; callvirt Shape::area; dup; add; ret }
          virtual fn same<T>(x: T): T { ldarg x; ret }
        }";
    let mut instance = instance(&compile(base, Options::default()));
    let mut store: &mut Store = &mut instance;
    Engine::add(
        &mut store,
        "class Square [side: i64] extends Shape {
           override fn area(): i64 { ldarg self; ldfld Square::side; dup; mul; ret }
         }",
    );
    let square = store.root(&ValueType::named("Square"), (3i64,)).unwrap();
    Engine::add(&mut store, "struct Square []");
    assert_eq!(store.call_method::<i64>(&square, "twice", ()).unwrap(), 18);
    let same = store.call_dynamic_method(&square, "same", &[ValueType::Str], &["a".into()]);
    assert_eq!(same.unwrap(), "a".into());
    assert_eq!(store.alive(), 2);
    assert_eq!(store.call_method::<i64>(&square, "area", ()).unwrap(), 9);
    drop(square);
    store.shrink();
    assert_eq!(store.module_count(), 1);
}
