//! The corners of the text form.

use ilx::{Instr, Literal, Scalar};

use crate::{check, printed, refusals};

fn first_instruction(code: &str) -> Instr {
    let module = check(&format!("fn f(): unit {{ {code}; trap }}")).unwrap();
    module[module.function_named("f").unwrap()].body.as_ref().unwrap().code[0].0.clone()
}

#[test]
fn literals_have_their_values_and_print_back() {
    for (text, value) in [
        ("i8 -128", Literal::from(i8::MIN)),
        ("i8 -0x80", i8::MIN.into()),
        ("u64 0xffff_ffff_ffff_ffff", u64::MAX.into()),
        ("i64 -9_223_372_036_854_775_808", i64::MIN.into()),
        ("u8 -0", 0u8.into()),
        ("bool true", true.into()),
        ("f64 1.", 1f64.into()),
        ("f64 -0", (-0f64).into()),
        ("f64 0x1e", 30f64.into()),
        ("f64 1_0.5E-3", 10.5e-3.into()),
        ("f64 5e-324", 5e-324.into()),
        ("f64 -inf", f64::NEG_INFINITY.into()),
        ("f32 2.5f32", 2.5f32.into()),
        // Rounding to `f64` first would give a tie, and then 1.
        ("f32 1.00000005960464477539062500000001", f32::from_bits(0x3f80_0001).into()),
        ("f32 nan", Literal::from_bits(Scalar::F32, 0x7fc0_0000)),
        ("f64 nan.0xfff0000000000001", Literal::from_bits(Scalar::F64, 0xfff0_0000_0000_0001)),
    ] {
        assert_eq!(first_instruction(&format!("ldc {text}")), Instr::Const(value), "{text}");
        let again = printed(&format!("fn f(): unit {{ ldc {text}; trap }}"));
        let again = again.split_once("{ ").unwrap().1.split_once(';').unwrap().0;
        assert_eq!(first_instruction(again), Instr::Const(value), "{again}");
    }
}

#[test]
fn strings_hold_any_bytes() {
    let code = r#"ldstr "\n\r\t\0\\\"'\xff\u{e9}é\u{301}""#;
    let bytes = b"\n\r\t\0\\\"'\xff\xc3\xa9\xc3\xa9\xcc\x81";
    assert_eq!(first_instruction(code), Instr::Str(bytes[..].into()));
    assert!(printed(&format!("fn f(): str {{ {code}; ret }}")).contains(r#"\"'\xfféé\u{301}""#));
    assert_eq!(first_instruction("ldstr \"a\r\nb\""), Instr::Str(b"a\nb"[..].into()));
}

#[test]
fn forall_types_are_equal_up_to_renaming_and_abbreviations_capture_nothing() {
    insta::assert_snapshot!(printed("
        type Constant<X> = forall T. T -> X
        fn f(x: forall T. Constant<T>): forall A.forall B.B->A { ldarg x; ret }
    "), @"fn f(x: forall T. forall U. U -> T): forall T. forall U. U -> T { ldarg x; ret }");
}

#[test]
fn a_type_variable_is_renamed_where_it_would_hide_a_type() {
    insta::assert_snapshot!(printed("
        struct T []
        type Outer = T
        closure C [] forall `a.b`. (x: forall T. T -> Outer) : unit { trap }
        fn f<T>(inner: T, outer: Outer): unit { trap }
    "), @r"
    struct T []
    closure C [] forall `a.b`. (x: forall U. U -> T) : unit { trap }

    fn f<T'>(inner: T', outer: T): unit { trap }
    ");
}

#[test]
fn a_large_type_prints_as_abbreviations() {
    let steps: String = (0..40).map(|i| format!("type T{}<X> = T{i}<X -> X>\n", i + 1)).collect();
    let text =
        printed(&(steps + "type T0<X> = X\nfn f<A>(x: forall B. T40<A -> B>): unit { trap }"));
    assert!(text.len() < 10_000 && text.starts_with("type Type@1<T, U> = "), "{text}");
}

#[test]
fn code_that_no_path_reaches_need_only_use_names_that_exist() {
    printed(
        "closure C [n: i64] (x: i64) : unit {
           trap; stenv n; add; call f; ldunit; try inside { inside: tail call f<i64, i64> }
         }
         fn f<T>(): unit { trap }",
    );
}

#[test]
fn a_struct_contains_only_what_it_stores_in_place() {
    printed("struct Many<T> [all: array<T>] struct Tree [children: Many<Tree>]");
    let error = check("struct One<T> [it: T]\nstruct Tree [child: One<One<Tree>>]").unwrap_err();
    assert_eq!(error.to_string(), "test.ilx:2:8: the struct `Tree` contains itself");
}

#[test]
fn objects_join_at_their_nearest_common_supertype() {
    let module = |result: &str| {
        let chain: String =
            (1..30).map(|i| format!("class C{i}<T> extends C{}<T> {{}}\n", i - 1)).collect();
        format!(
            "class C0<T> {{}}\n{chain}class Side extends C11<i64> {{}}
             fn f(c: bool): {result} {{
               ldzero C29<i64>; ldarg c; brtrue meet; pop; ldzero Side; meet: ret
             }}"
        )
    };
    printed(&module("C11<i64>"));
    let message = check(&module("C12<i64>")).unwrap_err().message();
    assert_eq!(message, "`ret` expects `C12<i64>`, found `C11<i64>`");
}

#[test]
fn mistakes() {
    let diagnostics = refusals(&[
        "fn f(): unit { ldunit",
        "fn f(): unit { ldstr \"open }",
        "fn f(): unit { ldstr \"\\u{d800}\" }",
        "fn f(): unit { ldc f32 1e39 }",
        "fn f(): unit { ldc i64 1.5 }",
        "fn f(): unit { ldc str 1 }",
        "fn f(): unit { br nowhere }",
        "fn f(): unit { twice: twice: trap }",
        "fn f(): unit { ldarg self }",
        "fn f(): unit { tail ret }",
        "fn f(): unit {}",
        "fn f(a: i64 b: i64): unit { trap }",
        "static é: i64",
        "type Address = &i64",
        "struct S [x: i64] fn f(): unit { ldfld S::y }",
        "class A extends B {}\nclass B extends A {}",
        "class A { fn m(): unit { trap } }\nclass B extends A { override fn m(): unit { trap } }",
        "fn f<T>(): unit { tail call f }",
    ]);
    insta::assert_snapshot!(diagnostics);
}
