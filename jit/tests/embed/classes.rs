//! What a host does with the guest's objects: makes, calls, specialises, compares and borrows them.

use ilx_jit::erase::Mode;
use ilx_jit::{
    Func, Guest, GuestType, Handle, Imports, Instance, Options, Program, Throw, TypedImports,
    Value, ValueType,
};

use crate::{compile_text, mismatch};

/// No code here makes a `Square` or a `Blank`, or calls `scaled`.
const GUEST: &str = "
    import fn read(by_name: bool): i64
    class IoError [code: i64, path: str] {}
    abstract class Shape [name: str] {
      abstract fn area(): f64
      fn scaled(by: f64): f64 { ldarg self; callvirt Shape::area; ldarg by; mul; ret }
      virtual fn pair<T>(x: T): array<T> { ldc i64 2; ldarg x; newarr T; ret }
      fn store(place: &i64): unit { ldunit; ret }
    }
    class Square [side: f64] extends Shape {
      override fn area(): f64 { ldarg self; ldfld Square::side; dup; mul; ret }
    }
    class Cell<T> [mut value: T] {
      fn swap(new: T): T { ldarg self; ldfld Cell<T>::value; ldarg self; ldarg new; stfld Cell<T>::value; ret }
    }
    class Blank {}
    closure Twice [] forall T. (f: T -> T) (x: T) : T { ldarg f; ldarg f; ldarg x; callfunc (T) : T; tail callfunc (T) : T }
    closure Zeros [length: i64] forall T. : array<T> { ldenv length; ldzero T; newarr T; ret }

    fn go(by_name: bool): i64 { try h { ldarg by_name; call read; ret } h: castclass IoError; ldfld IoError::code; ret }
    fn area(shape: Shape): f64 { ldarg shape; tail callvirt Shape::area }
    fn twice(): forall T. (T -> T) -> T -> T { newclo Twice; ret }
    fn zeros(): forall T. array<T> { ldc i64 2; newclo Zeros; ret }
    fn same(x: object): object { ldarg x; ret }
    fn first(numbers: array<f32>): f32 { ldarg numbers; ldc i64 0; ldelem; ret }";

#[derive(Guest)]
struct IoError {
    path: String,
    code: i64,
}

fn instantiate(program: &ilx_jit::runtime::Program) -> Instance {
    let mut imports = Imports::new();
    imports.define_typed("read", |store, (by_name,): (bool,)| {
        let error = match by_name {
            true => store.boxed(&IoError::value_type(), IoError { path: "a".into(), code: 3 })?,
            false => store.boxed(&ValueType::named("IoError"), (2i64, "a"))?,
        };
        Err::<i64, _>(Throw(error).into())
    });
    Instance::new(program, imports).unwrap()
}

fn instance(options: Options) -> Instance {
    instantiate(&compile_text(GUEST, options.collect_always(true)))
}

fn handle(instance: &mut Instance, name: &str, args: &[Value]) -> Handle {
    instance.call(name, args).unwrap().as_handle().unwrap().clone()
}

#[test]
fn an_import_throws_an_object_of_a_class() {
    let mut instance = instance(Options::default());
    assert_eq!(instance.call("go", &[false.into()]).unwrap(), Value::I64(2));
    assert_eq!(instance.call("go", &[true.into()]).unwrap(), Value::I64(3));
}

#[test]
fn the_host_makes_an_object_and_calls_its_methods() {
    for options in [Options::default(), Options::default().optimise(false)] {
        let mut instance = instance(options);
        let square = instance.root(&ValueType::named("Square"), ("tile", 3.0)).unwrap();
        assert_eq!(instance.call("area", &[square.clone().into()]).unwrap(), Value::F64(9.0));
        assert_eq!(instance.call_method::<f64>(&square, "scaled", (2.0,)).unwrap(), 18.0);
        assert_eq!(
            instance
                .call_dynamic_method(&square, "pair", &[ValueType::Str], &["a".into()])
                .unwrap(),
            Value::Array(vec!["a".into(), "a".into()])
        );
        let cell = instance
            .root(&ValueType::Named("Cell".into(), vec![ValueType::Str]), ("old",))
            .unwrap();
        assert_eq!(instance.call_method::<String>(&cell, "swap", ("new",)).unwrap(), "old");
        assert_eq!(instance.read_object(&cell).unwrap(), ("Cell".into(), vec!["new".into()]));
    }
}

#[test]
fn a_wrong_member_is_refused() {
    let mut instance = instance(Options::default());
    assert_eq!(
        mismatch(instance.root(&ValueType::named("Shape"), ("blob",))),
        "`Shape` is abstract"
    );
    assert_eq!(
        mismatch(instance.root(&ValueType::named("Square"), (3.0,))),
        "expected `Square`, found a struct of 1 fields"
    );
    let square = instance.root(&ValueType::named("Square"), ("tile", 3.0)).unwrap();
    for name in ["side", "missing", "pair", "store"] {
        assert_eq!(
            mismatch(instance.call_method::<Value>(&square, name, (1i64,))),
            format!("`Square` has no method `{name}` that takes 0 type arguments and no address")
        );
    }
    assert_eq!(
        mismatch(instance.call_method::<f64>(&square, "scaled", ())),
        "`scaled` takes 1 argument, but got 0"
    );
    assert_eq!(
        mismatch(instance.call_method::<f64>(&square, "scaled", (1i64,))),
        "expected `f64`, found i64"
    );
    assert_eq!(
        mismatch(instance.call_method::<i64>(&square, "area", ())),
        "expected `i64`, found `f64`"
    );
    assert_eq!(
        mismatch(instance.specialize(&square, &ValueType::I64)),
        "expected a `forall`, found `Shape`"
    );
    let twice = handle(&mut instance, "twice", &[]);
    assert_eq!(
        mismatch(instance.call_method::<Value>(&twice, "Specialize", ())),
        "the handle does not hold an object of a class"
    );
}

#[test]
fn a_forall_is_applied_to_a_type() {
    for mode in [Mode::Classes, Mode::Pointers] {
        let mut instance = instance(Options::default().mode(mode));
        let twice = handle(&mut instance, "twice", &[]);
        let on_text = instance.specialize(&twice, &ValueType::Str).unwrap();
        let on_text: Func<(Func<(String,), String>, String), String> =
            instance.read(&on_text).unwrap();
        let shout = Func::new(|_, (text,): (String,)| Ok(text + "!"));
        assert_eq!(on_text.call(&mut instance, (shout, "hi".into())).unwrap(), "hi!!");
        let zeros = handle(&mut instance, "zeros", &[]);
        let floats = instance.specialize(&zeros, &ValueType::F64).unwrap();
        assert_eq!(instance.read::<Vec<f64>>(&floats).unwrap(), [0.0; 2]);
    }
}

#[test]
fn an_image_keeps_the_members_that_were_used() {
    let program = compile_text(GUEST, Options::default());
    let scaled = |program: &ilx_jit::runtime::Program| {
        let mut instance = instantiate(program);
        let square = instance.root(&ValueType::named("Square"), ("tile", 3.0)).unwrap();
        instance.call_method::<f64>(&square, "scaled", (2.0,)).unwrap()
    };
    assert_eq!(scaled(&program), 18.0);
    let image = program.save().unwrap();
    // SAFETY: `save` made it.
    let (bare, whole) = unsafe { (ilx_jit::runtime::Program::load(&image), Program::load(&image)) };
    assert_eq!([scaled(&bare.unwrap()), scaled(&whole.unwrap())], [18.0; 2]);
}

#[test]
fn identities_are_compared() {
    let mut instance = instance(Options::default());
    let ty = ValueType::Named("Cell".into(), vec![ValueType::I64]);
    let [cell, twin] = [(); 2].map(|()| instance.root(&ty, (1i64,)).unwrap());
    let again = handle(&mut instance, "same", &[cell.clone().into()]);
    assert!(instance.is_same(&cell, &again).unwrap() && !instance.is_same(&cell, &twin).unwrap());
    let [blank, other] =
        [(); 2].map(|()| instance.root(&ValueType::named("Blank"), Value::Struct(vec![])).unwrap());
    assert!(instance.is_same(&blank, &other).unwrap());
    let number = instance.root(&ValueType::I64, 1i64).unwrap();
    assert_eq!(
        mismatch(instance.is_same(&number, &number)),
        "expected a value with an identity, found `i64`"
    );
}

/// The module compares no objects itself, so only the host could notice a closure that was built twice.
#[test]
fn a_closure_that_an_if_chose_is_the_same_each_time_that_the_host_sees_it() {
    let text = "
        import fn show(x: object): i64
        closure Shows [k: i64] (x: i64) : i64 { ldarg self; call show; ldenv k; add; ret }
        closure Other [k: i64] (x: i64) : i64 { ldenv k; ret }
        fn choose(first: bool, k: i64): i64 {
          ldarg first; brfalse other
          ldarg k; newclo Shows; dup; call show; pop; br chosen
        other:
          ldarg k; newclo Other
        chosen:
          ldc i64 0; tail callfunc (i64) : i64
        }";
    let mut imports = Imports::<Vec<Handle>>::default();
    imports.define_leaf("show", |shown, (object,)| {
        shown.push(object);
        Ok(0i64)
    });
    let mut instance =
        Instance::with_data(&compile_text(text, Options::default()), imports, Vec::new()).unwrap();
    instance.call("choose", &[true.into(), 5i64.into()]).unwrap();
    let [first, second] = &instance.data().clone()[..] else { panic!("it is shown twice") };
    assert!(instance.is_same(first, second).unwrap());
}

#[test]
fn a_string_and_an_array_are_borrowed_in_place() {
    let mut instance = instance(Options::default());
    let text = instance.root(&ValueType::Str, "naïve").unwrap();
    let numbers = instance.root(&ValueType::array(ValueType::F32), [1f32, 2.0]).unwrap();
    instance.slice_mut::<f32>(&numbers).unwrap()[0] = 5.0;
    assert_eq!(instance.call("first", &[numbers.clone().into()]).unwrap(), Value::F32(5.0));
    assert_eq!(
        (instance.str(&text).unwrap(), instance.slice::<f32>(&numbers).unwrap()),
        ("naïve", &[5.0, 2.0][..])
    );
    assert_eq!(instance.slice::<u8>(&text).unwrap().len(), 6);
    assert_eq!(mismatch(instance.slice_mut::<u8>(&text)), "expected `array<u8>`, found `str`");
    assert_eq!(
        mismatch(instance.slice::<u32>(&numbers)),
        "expected `array<u32>`, found `array<f32>`"
    );
    let bytes = instance.root(&ValueType::Str, vec![b'a', 0xff]).unwrap();
    assert_eq!(
        mismatch(instance.str(&bytes)),
        "the `str` is not UTF-8 at byte 1: borrow it as a slice"
    );
}
