//! Variables, branches and loops, and the names that they get in C.

use ilx_kernel::*;

use crate::{Outcome, c_of};

fn total<T: Integer>(start: Exp<T>, end: Exp<T>, step: impl Into<Exp<T>>) -> Exp<i64> {
    let total = var("total", 0);
    for_step(start, end, step, |i| total.update(|total| total * 3 + i.cast::<i64>()));
    total.get()
}

fn swap<T: Ty>(a: Var<T>, b: Var<T>) {
    let old = a.get();
    a.set(b.get());
    b.set(old);
}

#[test]
fn branches_and_loops() -> Outcome {
    let device = device!();
    let definition = kernel!(control, |table: Global<i64>, out: Global<i64>| {
        let n = global_id(0);
        let (a, b, collatz, steps) = (var("a", 0), var("b", 1), var("x", n + 1), var("steps", 0));
        for_range(0, n, |_| {
            a.update(|a| a + b.get());
            swap(a, b);
        });
        let step = || {
            let x = collatz.get();
            if_else((x % 2).eq(0), || collatz.set(x / 2), || collatz.set(3 * x + 1));
            steps.update(|steps| steps + 1);
        };
        while_loop(|| collatz.get().ne(1), step);
        let results = [
            a.get(),
            steps.get(),
            // Each guard keeps what follows it from trapping.
            if_else(n.ne(0), || 100 / n, || -1),
            n.lt(table.len()).and(|| table.get(n).gt(10)).cast(),
            n.ge(table.len()).or(|| table.get(n).gt(10)).cast(),
            switch(n, &[1, 2, 7], |key| key.map_or(n, |key| (-key).into())),
            total(n, 20.into(), 3),
            total(n, (-5).into(), -4),
            total(4.into(), n, select(n.lt(4), -1, 2)),
            total(n.cast::<u8>() + 240, 255.into(), 7),
            total(n.cast::<i8>() - 120, i8::MIN.into(), -5),
            total(n + (i64::MAX - 20), i64::MAX.into(), i64::MAX),
        ];
        (0..).zip(results).for_each(|(column, result)| out.set(n * 12 + column, result));
    })?;
    let (table, out) = ([5, 50, 7], device.zeroed(12 * 12)?);
    definition.compile(device)?.launch(12, (&device.buffer(&table)?, &out))?;

    let total = |all: &mut dyn Iterator<Item = i64>| all.fold(0, |total, i| total * 3 + i);
    let collatz = |&x: &i64| (x != 1).then_some(if x % 2 == 0 { x / 2 } else { 3 * x + 1 });
    let expected = (0..12i64).flat_map(|n| {
        [
            (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0,
            std::iter::successors(Some(n + 1), collatz).count() as i64 - 1,
            100i64.checked_div(n).unwrap_or(-1),
            table.get(n as usize).is_some_and(|&x| x > 10).into(),
            table.get(n as usize).is_none_or(|&x| x > 10).into(),
            if [1, 2, 7].contains(&n) { -n } else { n },
            total(&mut (n..20).step_by(3)),
            total(&mut (-4..=n).rev().step_by(4)),
            if n < 4 { total(&mut (n + 1..=4).rev()) } else { total(&mut (4..n).step_by(2)) },
            total(&mut (n + 240..255).step_by(7)),
            total(&mut (-127..=n - 120).rev().step_by(5)),
            n + (i64::MAX - 20),
        ]
    });
    assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Data)]
#[allow(non_camel_case_types)]
struct float4 {
    kernel: i32,
    r#struct: i32,
    größe: i32,
}

#[test]
fn keywords_and_shadowed_names() -> Outcome {
    let definition =
        kernel!(dot, |global: Global<float4>, int: Exp<i32>, global_len: Exp<i32>| {
            let names =
                ["x", "x", "half", "min", "get_global_id", "NAN", "ilx_status", "", "a b*/\"\n"];
            let mut sum = int;
            for name in names {
                sum = (sum.min(1000) + global_len).named(name);
            }
            let x = var("x", sum);
            for_range(0, int, |i| {
                let outer = x;
                let x = var("x", i);
                for_range(0, int, |i| x.update(|x| x + i));
                outer.update(|outer| outer + x.get());
            });
            global.set(global_id(0), float4Exp { kernel: sum, r#struct: x.get(), größe: int });
        })?;
    insta::assert_snapshot!(c_of(&definition)?);
    let device = device!();
    let out = device.zeroed(1)?;
    definition.compile(device)?.launch(1, (&out, 3, 10))?;
    assert_eq!(out.to_vec()?, [float4 { kernel: 93, r#struct: 93 + 3 + 9, größe: 3 }]);
    Ok(())
}

#[test]
fn a_long_kernel_needs_no_deep_stack() -> Outcome {
    let definition = kernel!(long, |xs: Global<u32>| {
        let x = var("x", xs.get(0));
        for n in 0..3000 {
            when((x.get() & 1).eq(0), || xs.set(n, x.get()));
            x.update(|x| x * 3 + 1);
        }
    })?;
    assert_eq!(c_of(&definition)?.matches("] = ").count(), 3000);
    Ok(())
}

/// A driver's parser recurses on each `else if`, on the stack of the thread that builds.
#[test]
fn a_long_switch_needs_no_deep_stack() -> Outcome {
    let keys: Vec<i32> = (0..1500).collect();
    let definition = kernel!(long, |xs: Global<i32>| {
        let square = |x| switch(x, &keys, |key| key.map_or(-1, |key| key * key));
        xs.at(global_id(0)).update(|x| square(x) + 1);
    })?;
    let device = device!();
    let xs = device.buffer(&[0, 7, 1499, 1500, -1])?;
    definition.compile(device)?.launch(5, (&xs,))?;
    assert_eq!(xs.to_vec()?, [1, 50, 1499 * 1499 + 1, 0, 0]);
    Ok(())
}
