//! Rust's structs and enums, which cross by name in both engines.

use std::cell::RefCell;
use std::fmt::Debug;
use std::rc::Rc;

use ilx_jit::ilx::interpret::Interpreter;
use ilx_jit::{
    FromGuest, Guest, GuestType, Imports, Instance, Options, Program, ToGuest, TypedImports, Value,
};

use crate::{compile_text, mismatch, module};

/// Each type is in another order than Rust's.
const TYPES: &str = "
    struct Vec2 [y: f64, x: f64]
    union Cmd { Hurt [by: str, n: i64], Move [to: Vec2], Wait, Heal [n: i64] }
    struct unit_t [tags: array<str>, nothing: unit, `type`: Cmd, at: Vec2]
    union Tree<T> { Node [right: Tree<T>, value: T, left: Tree<T>], Leaf }
    union option<T> { Some [value: T], None }
    union result<T, E> { Error [error: E], Ok [value: T] }
    struct Pair [first: i64, second: str]
    identity union Ring { End, Link [mut next: Ring] }";

#[derive(Guest, Clone, Copy, Debug, PartialEq)]
struct Vec2 {
    x: f64,
    y: f64,
}

#[derive(Guest, Clone, Debug, PartialEq)]
enum Cmd {
    Heal {
        n: i64,
    },
    Hurt {
        n: i64,
        by: String,
    },
    #[ilx(name = "Wait")]
    Idle,
    Move(Vec2),
}

#[derive(Guest, Clone, Debug, PartialEq)]
#[ilx(name = "unit_t")]
struct Unit {
    #[ilx(name = "at")]
    place: Vec2,
    r#type: Cmd,
    tags: [String; 2],
    nothing: (),
}

#[derive(Guest, Clone, Debug, PartialEq)]
enum Tree<T> {
    Leaf,
    Node { left: Box<Tree<T>>, value: T, right: Box<Tree<T>> },
}

#[derive(Guest, Clone, Debug, PartialEq)]
struct Pair(i64, String);

#[derive(Guest, Debug)]
enum Ring {
    End,
    Link(Box<Ring>),
}

/// Has an import give `value` as a `ty` and another take it back, in each engine. Gives what the guest
/// saw, as a `Value`.
#[track_caller]
fn round_trip<T>(ty: &str, value: T) -> Value
where
    T: ToGuest + FromGuest + Clone + Debug + PartialEq + 'static,
{
    let text = format!(
        "{TYPES} import fn give(): {ty} import fn take(x: {ty}): unit
        fn go(): {ty} {{ call give; dup; call take; pop; ret }}"
    );
    let taken = Rc::new(RefCell::new(Vec::new()));
    let imports = || {
        let (mut imports, value, taken) = (Imports::new(), value.clone(), Rc::clone(&taken));
        imports.define_leaf("give", move |_, ()| Ok(value.clone()));
        imports.define_leaf("take", move |_, (x,): (T,)| {
            taken.borrow_mut().push(x);
            Ok(())
        });
        imports
    };
    let interpreted = Interpreter::new(&module(&text), imports()).unwrap().call("go", &[]).unwrap();
    let program = compile_text(&text, Options::default().collect_always(true));
    let mut instance = Instance::new(&program, imports()).unwrap();
    assert_eq!(instance.call("go", &[]).unwrap(), interpreted);
    assert_eq!(program.function::<(), T>("go").unwrap().call(&mut instance, ()).unwrap(), value);
    assert_eq!(*taken.borrow(), vec![value; 3]);
    interpreted
}

#[test]
fn cases_and_fields_are_matched_by_name() {
    let place = Vec2 { x: 1.0, y: 2.0 };
    let guests_place = Value::Struct(vec![2.0.into(), 1.0.into()]);
    assert_eq!(round_trip("Vec2", place), guests_place);
    let commands =
        vec![Cmd::Heal { n: 3 }, Cmd::Hurt { n: 4, by: "orc".into() }, Cmd::Idle, Cmd::Move(place)];
    let hurt = Value::Union(0, vec!["orc".into(), 4i64.into()]);
    assert_eq!(
        round_trip("array<Cmd>", commands.clone()),
        Value::Array(vec![
            Value::Union(3, vec![3i64.into()]),
            hurt.clone(),
            Value::Union(2, vec![]),
            Value::Union(1, vec![guests_place.clone()]),
        ])
    );
    let unit =
        Unit { place, r#type: commands[1].clone(), tags: ["a".into(), "b".into()], nothing: () };
    let tags = Value::Array(vec!["a".into(), "b".into()]);
    assert_eq!(
        round_trip("unit_t", unit),
        Value::Struct(vec![tags, Value::Unit, hurt, guests_place])
    );
}

#[test]
fn generic_recursive_and_standard_types_cross() {
    let node = |left, value: &str| Tree::Node {
        left: Box::new(left),
        value: value.to_string(),
        right: Box::new(Tree::Leaf),
    };
    round_trip(
        "Tree<str>",
        (0..100).fold(Tree::Leaf, |tree, depth| node(tree, &depth.to_string())),
    );
    let values: Vec<Result<Option<Pair>, [u8; 2]>> =
        vec![Ok(None), Ok(Some(Pair(1, "one".into()))), Err([1, 2])];
    let Value::Array(seen) = round_trip("array<result<option<Pair>, array<u8>>>", values) else {
        panic!()
    };
    assert_eq!(seen[0], Value::Union(1, vec![Value::Union(1, vec![])]));
}

#[test]
fn a_difference_is_found_before_any_call() {
    for (declaration, reason) in [
        ("struct Vec2 [x: f64, z: f64]", "`Vec2` has no field `y`"),
        ("struct Vec2 [x: f64, y: f64, z: f64]", "Rust's type lacks the field `z` of `Vec2`"),
        (
            "struct Vec2 [x: f64, y: f32]",
            "the field `y` of `Vec2` is a `f32`, and Rust's is a `f64`",
        ),
        ("union Vec2 { Vec2 [x: f64, y: f64] }", "`Vec2` is a union"),
        ("class Vec2 [x: f64, y: f64] {}", "`Vec2` is neither a struct nor a union"),
    ] {
        let text = format!(
            "{declaration} import fn make(): array<Vec2> fn f(v: Vec2): unit {{ ldunit; ret }}"
        );
        let program = compile_text(&text, Options::default());
        assert_eq!(
            mismatch(program.function::<(Vec2,), ()>("f")),
            format!("argument `v` of `f`: expected `Vec2`, found `Vec2`: {reason}")
        );
        let imports = || {
            let mut imports = Imports::new();
            imports.define_leaf("make", |_, ()| Ok(Vec::<Vec2>::new()));
            imports
        };
        assert!(Instance::new(&program, imports()).unwrap_err().to_string().ends_with(reason));
        assert!(
            Interpreter::new(&module(&text), imports()).unwrap_err().to_string().ends_with(reason)
        );
    }
    let text = "struct Vec2 [x: f64, y: f64]
        union Cmd { Heal [n: i64], Hurt [n: i64, by: str], Move [to: Vec2], Wait, Flee }
        fn f(): Cmd { newdata Cmd::Wait; ret }";
    let message = mismatch(compile_text(text, Options::default()).function::<(), Cmd>("f"));
    assert!(message.ends_with("Rust's type lacks the case `Flee` of `Cmd`"), "{message}");
}

fn instance(functions: &str, options: Options) -> (Program, Instance) {
    let program = compile_text(&format!("{TYPES} {functions}"), options);
    let instance = Instance::new(&program, Imports::new()).unwrap();
    (program, instance)
}

#[test]
fn a_derived_type_is_rooted_and_read() {
    let (_, mut instance) = instance("", Options::default());
    let tree = Tree::Node { left: Box::new(Tree::Leaf), value: 7i64, right: Box::new(Tree::Leaf) };
    let handle = instance.boxed(&Tree::<i64>::value_type(), tree.clone()).unwrap();
    assert_eq!(instance.read::<Tree<i64>>(&handle).unwrap(), tree);
    assert_eq!(
        mismatch(instance.read::<Vec2>(&handle)),
        "expected `Vec2`, found `Tree<i64>`: their names differ"
    );
}

#[test]
fn a_value_that_has_no_copy_is_refused() {
    let (program, mut instance) = instance(
        "fn ring(): Ring { newdata Ring::End; newdata Ring::Link; dup; dup; stdata Ring::Link::next; ret }
        fn three(): array<i64> { ldc i64 3; ldc i64 0; newarr i64; ret }
        fn null(): result<i64, i64> { ldzero result<i64, i64>; ret }
        fn shared(): array<array<u8>> { ldc i64 10000; ldc i64 100000; ldc u8 0; newarr u8; newarr array<u8>; ret }",
        Options::default().heap_limit(1 << 20),
    );
    assert_eq!(
        mismatch(program.function::<(), Ring>("ring").unwrap().call(&mut instance, ())),
        "the value is cyclic, or nested more than 10000 deep"
    );
    assert_eq!(
        mismatch(program.function::<(), [i64; 2]>("three").unwrap().call(&mut instance, ())),
        "expected 2 elements, found 3"
    );
    assert_eq!(
        mismatch(program.function::<(), Result<i64, i64>>("null").unwrap().call(&mut instance, ())),
        "expected `Result`, found null"
    );
    let too_large = "a copy of the value would be many times the size of the heap";
    assert_eq!(
        mismatch(program.function::<(), Vec<Vec<u8>>>("shared").unwrap().call(&mut instance, ())),
        too_large
    );
    assert_eq!(mismatch(instance.call("shared", &[])), too_large);
}

#[test]
fn the_interpreter_refuses_an_import_that_takes_a_store() {
    let mut imports = Imports::new();
    imports.define_typed("f", |_, ()| Ok(()));
    let error = Interpreter::new(&module("import fn f(): unit"), imports).unwrap_err();
    assert_eq!(
        error.message(),
        "the host has `f` for compiled code alone: offer it with `define_leaf`"
    );
}
