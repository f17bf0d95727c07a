//! ILX closures inside kernels. None survives to the device.

use ilx_kernel::*;

use crate::{Outcome, c_of};

struct Twice;

impl Scheme for Twice {
    type At<T: Ty> = Func2<Func<T, T>, T, T>;
}

#[test]
fn capture_currying_partial_application_and_generics() -> Outcome {
    let definition = kernel!(closures, |table: Global<i64>, scale: Exp<i64>, out: Global<i64>| {
        let n = global_id(0);
        let affine = lambda3(|a: Exp<i64>, b: Exp<i64>, x: Exp<i64>| a * x + b);
        let adder = lambda(|a: Exp<i64>| lambda(|b: Exp<i64>| a + b + scale));
        let compose = lambda2(|f: Exp<Func<i64, i64>>, g: Exp<Func<i64, i64>>| {
            lambda(|x: Exp<i64>| f.call(g.call(x)))
        });
        let twice = generic::<Twice>(|| lambda2(|f: Exp<Func<_, _>>, x| f.call(f.call(x))));
        let calls = var("calls", 0);
        let counted = lambda(|x: Exp<i64>| {
            calls.update(|calls| calls + 1);
            table.get(x % 3)
        });
        let gcd = recursive("gcd", |gcd, pair: Exp<(i64, i64)>| {
            let (a, b) = pair.split();
            if_else(b.eq(0), || a, || gcd.call((b, a % b)))
        });
        let results = [
            affine.call(scale).call(1).call(n),
            adder.call2(n, 5),
            compose.call2(affine.call2(2, n), adder.call(n)).call(7),
            twice.at::<i64>().call2(counted, n),
            twice.at::<f32>().call2(lambda(|x| x * 1.5), n.cast::<f32>()).cast(),
            twice.at::<Func<i64, i64>>().call3(twice.at::<i64>(), adder.call(0), n),
            calls.get(),
            gcd.call((n, 12)),
        ];
        (0..).zip(results).for_each(|(column, result)| out.set(n * 8 + column, result));
    })?;
    assert!(definition.module().to_string().contains("\nprivate closure "));

    let device = device!();
    let (table, out) = ([4, 8, 6], device.zeroed(8 * 10)?);
    definition.compile(device)?.launch(10, (&device.buffer(&table)?, 100, &out))?;
    let expected = (0..10i64).flat_map(|n| {
        let (look_up, gcd) =
            (|x: i64| table[x as usize % 3], (1..=12).rfind(|d| n % d == 0 && 12 % d == 0));
        [
            100 * n + 1,
            n + 105,
            2 * (n + 107) + n,
            look_up(look_up(n)),
            n * 9 / 4,
            n + 400,
            2,
            gcd.unwrap(),
        ]
    });
    assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn a_closure_chosen_when_the_kernel_runs() -> Outcome {
    let definition = kernel!(chosen, |whole: Global<i32>, real: Global<f32>, out: Global<f32>| {
        let i = global_id(0).named("i");
        let offset = i.cast::<f32>().named("offset");
        let f = if_else(
            (i & 1).eq(0),
            || lambda(|k: Exp<i64>| whole.get(k).cast::<f32>() + offset),
            || lambda(|k: Exp<i64>| real.get(k)),
        );
        let sum = var("sum", 0.0);
        for_range(0, 2, |k| sum.update(|sum| sum + f.call(k)));
        out.set(i, sum.get());
    })?;
    insta::assert_snapshot!(c_of(&definition)?);

    let device = device!();
    let (whole, real, out) =
        (device.buffer(&[1, 2])?, device.buffer(&[0.25, 0.5])?, device.zeroed(4)?);
    definition.compile(device)?.launch(4, (&whole, &real, &out))?;
    assert_eq!(out.to_vec()?, [3.0, 0.75, 7.0, 0.75]);
    Ok(())
}

#[test]
fn chosen_closures_share_a_variable() -> Outcome {
    let definition = kernel!(shared, |out: Global<i64>| {
        let (n, total) = (global_id(0), var("total", 1));
        let add = lambda(|x: Exp<i64>| total.update(|total| total + x));
        let step = var("step", add);
        for_range(0, n, |i| {
            step.get().call(i + 2);
            let triple_and_add = lambda(|x| {
                total.update(|total| total * 3);
                add.call(x)
            });
            when(i.eq(1), || step.set(triple_and_add));
            when(i.eq(3), || step.set(lambda(|_| ())));
        });
        out.set(n, total.get());
    })?;
    c_of(&definition)?;

    let device = device!();
    let out = device.zeroed(6)?;
    definition.compile(device)?.launch(6, (&out,))?;
    assert_eq!(out.to_vec()?, [1, 3, 6, 22, 71, 71]);
    Ok(())
}

#[test]
fn helper_functions_and_built_ins() -> Outcome {
    let definition = kernel!(helped, |xs: Global<f32>, out: Global<(f32, f32, bool)>| {
        let clamped = define("clamped", || {
            let (x, limit) = (param::<f32>("x"), param::<f32>("limit"));
            call_c::<f32>("clamp", &[x.erase(), (-limit).erase(), limit.erase()])
        });
        let (x, two) = (xs.get(global_id(0)), Exp::from(2.0f32));
        let within = call::<f32>(clamped.unwrap(), &[x.erase(), two.erase()]);
        let scaled = call_c::<f32>("ldexp", &[x.erase(), Exp::from(3).erase()]);
        out.set(global_id(0), (within, scaled, call_c::<bool>("signbit", &[x.erase()])));
    })?;
    let device = device!();
    let out = device.zeroed(2)?;
    definition.compile(device)?.launch(2, (&device.buffer(&[-5.0, 1.5])?, &out))?;
    assert_eq!(out.to_vec()?, [(-2.0, -40.0, true), (1.5, 12.0, false)]);
    Ok(())
}

#[test]
fn supplied_c() -> Outcome {
    let definition = kernel!(supplied, |xs: Global<u32>, out: Global<u32>| {
        let (i, before) = (global_id(0), xs.get(global_id(0)));
        call_c::<()>("bump", &[xs.erase(), i.erase()]);
        out.set(i, call_c::<u32>("triple", &[xs.get(i).erase()]) + before);
    })?;
    let refusal = definition.translate(&Options::default()).unwrap_err().to_string();
    assert!(refusal.contains("`bump` is not an OpenCL built-in on numbers"), "{refusal}");

    let device = device!();
    let code =
        "uint triple(uint x) { return 3 * x; }\nvoid bump(global uint *p, long i) { p[i]++; }";
    // SAFETY: each item passes `bump` its own index, which it has just checked.
    let (options, broken) =
        unsafe { (Options::default().with_c(code), Options::default().with_c("oops")) };
    let (xs, out) = (device.buffer(&[1, 10])?, device.zeroed(2)?);
    definition.compile_with(device, &options)?.launch(2, (&xs, &out))?;
    assert_eq!(out.to_vec()?, [7, 43]);

    let Err(Error::Build { log, .. }) = definition.compile_with(device, &broken) else {
        panic!("it built")
    };
    assert!(log.contains("oops"), "{log}");
    Ok(())
}
