//! Cases, buffers, intrinsics and origins.

use ilx::flat::{LayoutKind, Layouts};

use crate::{check, printed, refusals};

#[test]
fn each_prints_as_it_is_written() {
    let text = "\
struct Point [x: f32, y: f32]
struct Line<P> [from: P, to: P]

class Add extends ilx.TypeFunc from Original {
  override fn Specialize<T>(): object { trap }
}

fn size<T>(x: T): i64 { trap }
fn array_size<E>(x: array<E>): i64 for size<array<E>> from Other { trap }

fn kernel(lines: buffer<Line<Point>>, counts: buffer.local<u32>): unit {
  independent
  ldarg lines; workitem global_id 0; ldc f32 1.0; math sin; stpart [Line<Point>::to, Point::y]
  barrier
  ldarg counts; ldc i64 0; ldc u32 0; ldc u32 1; atomic compare_exchange; pop
  newbuf private Point 4; ldlen; pop
  ldbuf f64 [1.0, -inf]; ldc i64 1; ldelem; dup; math pow; pop
  ldunit; ret
}
";
    assert_eq!(printed(text), text);
}

#[test]
fn a_declared_type_hides_a_buffer_type() {
    printed("struct buffer [n: i64] fn f(b: buffer): i64 { ldarg b; ldfld buffer::n; ret }");
}

#[test]
fn flat_types_are_laid_out_as_in_c() {
    let module = check(
        "struct S [a: u8, nothing: unit, b: f64, c: i16]
         union U { None, Small [x: u8, y: u16], Large [s: S] }
         union Flag { Off, On }
         static s: S static u: U static flag: Flag",
    );
    let module = module.unwrap();
    let layout = |name| {
        let ty = module[module.static_named(name).unwrap()].ty;
        let layout = Layouts::default().of(&module, &mut module.types.clone(), ty).unwrap();
        let parts = match &layout.kind {
            LayoutKind::Struct(fields) => fields.clone(),
            LayoutKind::Union(cases) => cases.concat(),
            LayoutKind::Unit | LayoutKind::Scalar(_) => Vec::new(),
        };
        (layout.size, layout.align, parts.iter().map(|part| part.offset).collect::<Vec<_>>())
    };
    assert_eq!(layout("s"), (24, 8, vec![0, 1, 8, 16]));
    assert_eq!(layout("u"), (32, 8, vec![8, 10, 8]));
    assert_eq!(layout("flag"), (4, 4, vec![]));
}

#[test]
fn mistakes() {
    let diagnostics = refusals(&[
        "fn g<T>(x: T): unit { trap }\nfn f(x: i32): unit for g<i64> { trap }",
        "fn g<T>(): unit { trap }\nfn f(): unit for g<array<i64>> { trap }",
        "fn g<T>(): unit { trap }\nfn f<A, B>(): unit for g<B -> A> { trap }",
        "fn g<T>(): unit { trap }\nfn f(): unit for g<str> { trap }\nfn h(): unit for g<str> { trap }",
        "fn g<A, B>(): unit { trap }\nfn f(): unit for g<str> { trap }",
        "fn f<T>(b: buffer<array<T>>): unit { trap }",
        "union List { Nil, Cons [rest: List] }\nfn f(): unit { newbuf local List 1; trap }",
        "fn f(): unit { newbuf global i64 1 }",
        "fn f(): unit { ldbuf u8 [1]; ldc i64 0; ldc u8 0; stelem }",
        "fn f(b: buffer<u8>): unit { ldarg b; ldc i64 0; ldelema }",
        "fn f(b: buffer<f32>): unit { ldarg b; ldc i64 0; ldc f32 1; atomic add }",
        "fn f(b: buffer.private<i32>): unit { ldarg b; ldc i64 0; ldc i32 1; atomic add }",
        "struct S [x: u8]\nfn f(b: buffer<u8>): unit { ldarg b; ldc i64 0; ldc u8 1; stpart [S::x] }",
        "fn f(): unit { workitem local_id 3 }",
        "fn f(): unit { ldc i64 1; math sin }",
    ]);
    insta::assert_snapshot!(diagnostics);
}
