//! What cannot run on a device is refused, with its position and the reason.

use std::fmt::Write;

use ilx_kernel::*;

use crate::{Outcome, translate};

const REFUSED: &[&str] = &[
    "fn fib(n: i64): i64 {
  ldarg n; ldc i64 2; clt; brfalse deeper; ldarg n; ret
deeper:
  ldarg n; ldc i64 1; sub; call fib; ldarg n; ldc i64 2; sub; call fib; add; ret
}
fn k(out: buffer<i64>, n: i64): unit { ldarg out; ldc i64 0; ldarg n; call fib; stelem; ldunit; ret }",
    "fn k(out: buffer<i64>, n: i64): unit {
  ldarg out; ldc i64 0
  ldarg n; ldc i64 1; newarr i64; ldarg n; ldelem
  stelem; ldunit; ret
}",
    "union List { Nil, Cons [head: i64, tail: List] }
fn k(out: buffer<i64>, n: i64): unit {
  local list: List
more:
  ldarg n; ldloc list; newdata List::Cons; stloc list
  ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue more
  ldarg out; ldc i64 0; ldloc list; lddata List::Cons::tail; lddata List::Cons::head; stelem; ldunit; ret
}",
    "fn k(bad: bool): unit {
  ldarg bad; brfalse fine
  ldc i64 1; box i64; throw
fine: ldunit; ret
}",
    "fn k(n: i64): unit { ldarg n; suspend i64 : unit alone; ret; alone: ldunit; ret }",
    "closure Same [] (x: i64) : i64 { ldarg x; ret }
closure Twice [f: i64 -> i64] (x: i64) : i64 {
  ldenv f; ldenv f; ldarg x; callfunc (i64) : i64; tail callfunc (i64) : i64
}
fn k(out: buffer<i64>, n: i64): unit {
  local f: i64 -> i64
  newclo Same; stloc f
more:
  ldloc f; newclo Twice; stloc f
  ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue more
  ldarg out; ldc i64 0; ldloc f; ldarg n; callfunc (i64) : i64; stelem; ldunit; ret
}",
    "static count: i64
fn k(out: buffer<i64>): unit {
  ldarg out; ldc i64 0; ldsfld count; stelem
  ldarg out; ldlen; stsfld count; ldunit; ret
}",
    "import fn print_i64(x: i64): unit
fn k(n: i64): unit { ldarg n; tail call print_i64 }",
    "import fn `exit(1); f`(): unit
fn k(): unit { tail call `exit(1); f` }",
    "import fn sqrt(x: f32): i32
fn k(out: buffer<i32>, x: f32): unit { ldarg out; ldarg x; call sqrt; conv i64; ldc i32 1; stelem; ldunit; ret }",
    "fn k(out: buffer<i64>, n: i64): unit {
  local last: buffer.private<i64>
more:
  ldloc last; newbuf private i64 4; stloc last
  ldarg n; ldelem; ldc i64 0; cne; brtrue more
  ldunit; ret
}",
    "fn k(name: str): unit { ldunit; ret }",
    "fn k(): i64 { ldc i64 1; ret }",
    "fn k<T>(): unit { ldunit; ret }",
    "fn other(): unit { ldunit; ret }",
];

#[test]
fn ilx_that_a_device_cannot_run() -> Outcome {
    let mut report = String::new();
    for text in REFUSED {
        writeln!(report, "{text}\n=> {}\n", translate(text).expect_err(text))?;
    }
    insta::assert_snapshot!(report);
    Ok(())
}

#[test]
fn a_refusal_points_at_the_rust_that_caused_it() -> Outcome {
    let line = line!() + 3;
    let definition = kernel!(deep, |out: Global<i64>| {
        let sum =
            recursive("sum", |sum, n: Exp<i64>| if_else(n.eq(0), || 0, || n - sum.call(n - 1)));
        out.set(0, sum.call(global_id(0)));
    })?;
    let Err(Error::Refused(finding)) = definition.translate(&Options::default()) else { panic!() };
    assert!(finding.reason.starts_with("a device has no recursion"), "{finding}");
    let mut places = finding.frames.iter().flat_map(|frame| &frame.location);
    assert!(places.any(|at| &*at.file == file!() && at.line >= line), "{finding}");
    Ok(())
}

#[test]
fn a_value_cannot_outlive_its_branch() {
    let escaped = kernel!(escape, |out: Global<i64>| {
        let mut quotient = Exp::from(0);
        when(out.len().ne(0), || quotient = 1 / out.len());
        out.set(0, quotient);
    });
    let Err(DefinitionError::OutOfScope { made, used, .. }) = escaped else {
        panic!("{escaped:?}")
    };
    assert_eq!(made.line + 1, used.line);

    let mut kept = None;
    kernel!(first, |x: Exp<i32>| kept = Some(var("kept", x))).unwrap();
    let second = kernel!(second, |x: Exp<i32>| kept.unwrap().set(x));
    assert!(matches!(second, Err(DefinitionError::OutOfScope { .. })));
    assert!(matches!(
        kernel!(fourth, |_x: Exp<i32>| _ = global_id(3)),
        Err(DefinitionError::Invalid(_))
    ));
}

#[test]
fn a_safe_launch_is_refused_if_items_may_race() -> Outcome {
    let device = device!();
    let definition =
        kernel!(racy, |xs: Global<i32>| xs.set(global_id(0), xs.get(global_id(0) + 1)))?;
    let xs = device.buffer(&[1, 2])?;
    let Err(Error::MayRace(finding)) = definition.compile(device)?.launch(1, (&xs,)) else {
        panic!()
    };
    assert!(finding.reason.starts_with("items may race: `xs` is written"), "{finding}");
    assert_eq!(xs.to_vec()?, [1, 2]);
    Ok(())
}

#[test]
fn every_position_is_the_users() -> Outcome {
    let definition = kernel!(varied, |n: Exp<u32>, maybe: Exp<Option<u32>>, out: Global<char>| {
        let halve = recursive("halve", |_, x: Exp<u32>| x / 2);
        let code = maybe.match_with(|maybe| maybe.unwrap_or(n));
        for_range(0, n, |i| out.set(1u8, Exp::from_code(halve.call(i))));
        for_step(0, n, n, |i| out.set(2u64, Exp::from_code(lambda(|x| x + i).call(code))));
    })?;
    let text = definition.module().to_string();
    assert_eq!(text.matches("loc \"").count(), text.matches(file!()).count(), "{text}");

    let escapes: [fn(&mut Exp<i64>); 3] = [
        |kept| for_range(0, 3, |i| *kept = i),
        |kept| _ = lambda(|x| *kept = x),
        |kept| _ = Exp::none().match_with(|some| *kept = some.unwrap_or(*kept)),
    ];
    for escape in escapes {
        let escaped = kernel!(escape, |start: Exp<i64>| {
            let mut kept = start;
            escape(&mut kept);
            for_range(0, kept, |_| ());
        });
        let Err(DefinitionError::OutOfScope { made, used, .. }) = escaped else { panic!() };
        assert_eq!([&*made.file, &*used.file], [file!(); 2]);
    }
    Ok(())
}

#[test]
fn a_variable_that_needs_a_heap_is_refused_where_it_is_declared() -> Outcome {
    let line = line!() + 4;
    let definition = kernel!(counters, |out: Global<i64>| {
        let last = var("last", lambda(|x: Exp<i64>| x));
        for_range(0, out.len(), |i| {
            let count = var("count", i);
            out.set(i, last.get().call(i));
            last.set(lambda(|x| {
                count.update(|count| count + x);
                count.get()
            }));
        });
    })?;
    let refusal = definition.translate(&Options::default()).unwrap_err().to_string();
    assert!(refusal.starts_with(&format!("{}:{line}:", file!())), "{refusal}");
    Ok(())
}

#[test]
fn what_needs_a_heap_is_refused_by_name() {
    let cases = [
        ("collect; ldc i64 0", "`collect`"),
        ("ldstr \"a\"; idhash str", "`idhash`"),
        (
            "ldstr \"a\"; ldunit; newweak weak<str>; ldvalue no; pop; ldarg n; br yes; no: trap; yes:",
            "weak",
        ),
        ("ldstr \"abc\"; ldarg n; ldarg n; slice; ldstr \"a\"; cmpstr", "string"),
        ("ldzero array<u8>; ldarg n; ldarg n; ldc u8 1; fillarr; ldarg n", "array"),
    ];
    for (code, name) in cases {
        let text = format!(
            "fn k(out: buffer<i64>, n: i64): unit {{ ldarg out; ldarg n; {code}\n stelem; ldunit; ret }}"
        );
        let refusal = translate(&text).expect_err(code).to_string();
        assert!(refusal.contains("a device has no") && refusal.contains(name), "{refusal}");
    }
}
