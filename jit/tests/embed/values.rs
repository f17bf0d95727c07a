//! Data crosses in both directions, and means to the guest what it does to the host.

use std::fmt::Debug;

use ilx_jit::{Convert, FromGuest, Handle, ToGuest, TrapKind, Value, ValueType};

use crate::{PROGRAM, instance, mismatch, trap};

#[track_caller]
fn round_trip_as<T: ToGuest + FromGuest + Clone + PartialEq + Debug>(ty: ValueType, value: T) {
    // The first argument must survive the making of the second, and the other way round.
    let second = PROGRAM.generic_function::<(&str, T), T>("second", &[ValueType::Str, ty.clone()]);
    assert_eq!(second.unwrap().call(&mut instance(), ("first", value.clone())).unwrap(), value);
    let same = PROGRAM.generic_function::<(T,), T>("same", &[ty]).unwrap();
    assert_eq!(same.call(&mut instance(), (value.clone(),)).unwrap(), value);
}

#[track_caller]
fn round_trip<T: ToGuest + FromGuest + Clone + PartialEq + Debug>(value: T) {
    round_trip_as(T::value_type(), value);
}

fn node(left: Value, value: i64, right: Value) -> Value {
    Value::Union(2, vec![left, value.into(), right])
}

const LEAF: Value = Value::Union(0, Vec::new());
const STUMP: Value = Value::Union(1, Vec::new());

#[test]
fn scalars_strings_and_arrays_cross() {
    round_trip(());
    round_trip(true);
    round_trip(i8::MIN);
    round_trip(u64::MAX);
    round_trip(-0.5f32);
    round_trip(String::from("naïve\0"));
    round_trip(vec![-1i16, 2, i16::MIN]);
    round_trip(vec![(), ()]);
    round_trip(vec![vec![String::new(), "b".into()], vec![], vec!["c".into()]]);
    round_trip_as(ValueType::Str, Value::Str(vec![0xff, 0]));
    let at = PROGRAM.function::<(Vec<i16>, i64), i16>("at").unwrap();
    assert_eq!(at.call(&mut instance(), (vec![1, -2, 3], 1)).unwrap(), -2);
}

#[test]
fn structs_cross_as_tuples() {
    let tags = vec![String::from("x"), String::from("y")];
    let wide = (-1i8, String::from("wide"), 2u16, tags, 3.0f32, 4i64, true, (5.0, 6.0), 7i64);
    round_trip_as(ValueType::named("Wide"), wide.clone());
    round_trip_as(ValueType::array(ValueType::named("Wide")), vec![wide.clone(), wide.clone()]);
    round_trip_as(ValueType::array(ValueType::named("Point")), vec![(1.0, 2.0), (3.0, 4.0)]);
    let name = PROGRAM.function::<_, String>("name").unwrap();
    assert_eq!(name.call(&mut instance(), (wide,)).unwrap(), "wide");
}

#[test]
fn packed_unions_cross_as_values() {
    let case = |index, field: Value| Value::Union(index, vec![field]);
    let nil = Value::Union(0, Vec::new());
    let all = vec![
        nil.clone(),
        case(1, true.into()),
        case(2, Value::I8(-7)),
        case(3, Value::F32(-0.5)),
        case(4, 6i64.into()),
        case(5, 2.5.into()),
        case(6, "text".into()),
        Value::Union(7, vec![nil, case(4, 7i64.into())]),
    ];
    assert_eq!(instance().call("dynamics", &[]).unwrap(), Value::Array(all.clone()));
    for (value, index) in all[..6].iter().zip(0i64..) {
        let is_same = instance().call("is_dynamic_at", &[value.clone(), index.into()]);
        assert_eq!(is_same.unwrap(), true.into(), "{value:?}");
    }
    round_trip_as(ValueType::named("Dynamic"), case(8, Value::Array(all)));

    round_trip_as(ValueType::named("Token"), Value::Null);
    assert_eq!(instance().call("is_word", &[case(0, Value::U64(2))]).unwrap(), false.into());
    assert_eq!(instance().call("is_word", &[case(2, "so".into())]).unwrap(), true.into());
    assert_eq!(trap(instance().call("is_word", &[Value::Null])), TrapKind::NullReference);
}

#[test]
fn unions_cross_as_values() {
    let label = Value::Union(2, vec![Value::I32(-3), "here".into()]);
    let shapes = vec![LEAF, Value::Union(1, vec![2.5.into()]), label.clone()];
    round_trip_as(ValueType::array(ValueType::named("Shape")), Value::Array(shapes));
    let eithers =
        vec![Value::Null, Value::Union(0, vec![1i64.into()]), Value::Union(1, vec!["r".into()])];
    round_trip_as(ValueType::array(ValueType::named("Either")), eithers);
    let tree = node(node(LEAF, 1, STUMP), 2, node(STUMP, 3, LEAF));
    round_trip_as(ValueType::named("Tree"), tree.clone());

    let mut instance = instance();
    assert_eq!(instance.call("text", &[label]).unwrap(), "here".into());
    assert_eq!(instance.call("left", &[tree]).unwrap(), node(LEAF, 1, STUMP));
    let stump = PROGRAM.function::<(), Handle>("stump").unwrap().call(&mut instance, ()).unwrap();
    let equal = PROGRAM.dynamic_function("equal", &[ValueType::named("Tree")]).unwrap();
    assert_eq!(equal.call(&mut instance, [Value::Handle(stump), STUMP]).unwrap(), true.into());
}

#[test]
fn a_value_that_does_not_fit_is_refused() {
    let mut instance = instance();
    let mut refused = |name, value| mismatch(instance.call(name, &[value]));
    assert!(refused("left", Value::Null).ends_with("expected `Tree`, found null"));
    assert!(refused("left", Value::Union(3, vec![])).ends_with("found case 3 with 0 fields"));
    assert!(refused("left", Value::Union(2, vec![LEAF])).ends_with("found case 2 with 1 fields"));
    assert!(refused("left", node(LEAF, 0, "x".into())).ends_with("expected `Tree`, found str"));
    assert!(refused("name", Value::Struct(vec![])).ends_with("found a struct of 0 fields"));
    assert!(refused("counter", Value::Null).ends_with("expected `str`, found null"));
}

#[test]
fn a_type_of_the_hosts_converts() {
    struct Radius(f64);
    impl Convert for Radius {
        fn value_type() -> ValueType {
            ValueType::named("Shape")
        }
        fn into_value(self) -> Value {
            Value::Union(1, vec![self.0.into()])
        }
        fn from_value(value: Value) -> Option<Radius> {
            let Value::Union(1, fields) = value else { return None };
            fields[0].as_f64().map(Radius)
        }
    }
    let mut instance = instance();
    let radius = PROGRAM.function::<(Radius,), f64>("radius").unwrap();
    assert_eq!(radius.call(&mut instance, (Radius(2.0),)).unwrap(), 2.0);
    let dot = instance.root(&ValueType::named("Shape"), LEAF).unwrap();
    assert!(mismatch(instance.read::<Radius>(&dot)).starts_with("the value is not a"));
}

#[test]
fn a_rooted_array_is_one_array() {
    let mut instance = instance();
    let numbers = instance.root(&ValueType::array(ValueType::I64), vec![1i64, 2, 3]).unwrap();
    instance.call("put", &[Value::Handle(numbers.clone()), 1i64.into()]).unwrap();
    instance.collect();
    assert_eq!(instance.read::<Vec<i64>>(&numbers).unwrap(), [1, 7, 3]);
}

#[test]
fn what_is_deep_or_cyclic_stays_behind_a_handle() {
    let mut instance = instance();
    let deep = (0..1500).fold(LEAF, |rest, n| node(LEAF, n, rest));
    let same = PROGRAM.dynamic_function("same", &[ValueType::named("Tree")]).unwrap();
    let (mut rest, mut numbers, mut handles) = (same.call(&mut instance, [&deep]).unwrap(), 0, 0);
    while rest != LEAF {
        rest = match rest {
            Value::Union(_, mut fields) => {
                numbers += 1;
                fields.pop().unwrap()
            }
            Value::Handle(handle) => {
                handles += 1;
                instance.read(&handle).unwrap()
            }
            other => panic!("{other:?}"),
        };
    }
    assert_eq!((numbers, handles), (1500, 1));
    let knot = format!("{:?}", instance.call("knot", &[]).unwrap());
    assert_eq!(knot, "Union(1, [Array([Union(1, [Handle(Handle { .. })])])])");
}

#[test]
fn a_str_that_is_not_utf8_is_bytes_and_no_string() {
    let mut instance = instance();
    let latin1 = b"caf\xe9".to_vec();
    let as_bytes = PROGRAM.generic_function::<(Vec<u8>,), Vec<u8>>("same", &[ValueType::Str]);
    assert_eq!(as_bytes.unwrap().call(&mut instance, (latin1.clone(),)).unwrap(), latin1);
    round_trip(latin1.clone());

    let kept = instance.root(&ValueType::Str, Value::Str(latin1.clone())).unwrap();
    assert_eq!(instance.read::<Vec<u8>>(&kept).unwrap(), latin1);
    assert_eq!(
        mismatch(instance.read::<String>(&kept)),
        "the `str` is not UTF-8 at byte 3: read it as a `Vec<u8>`"
    );
    assert_eq!(mismatch(instance.read::<Vec<i8>>(&kept)), "expected `array<i8>`, found `str`");
}

#[test]
fn a_slice_cannot_outlive_a_call() {
    let ty = <&[f32] as ilx_jit::GuestType>::value_type();
    assert_eq!(
        mismatch(instance().root(&ty, &[1.0f32][..])),
        "a slice can only be lent as an argument of a call that is not async"
    );
}

#[test]
fn a_union_inside_itself_stays_behind_a_handle() {
    let ring = instance().call("ring", &[]).unwrap();
    assert!(matches!(&ring, Value::Union(1, next) if next[0].as_handle().is_some()), "{ring:?}");
}
