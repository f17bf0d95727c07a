//! Operators, literals and library functions, as Rust writes them.

use ilx_kernel::*;

use crate::{Outcome, c_of};

#[test]
fn operators_keep_their_grouping_and_wrap() -> Outcome {
    let device = device!();
    let definition = kernel!(operators, |inputs: Global<(i32, i32, i32)>, out: Global<i32>| {
        let (a, b, c) = inputs.get(global_id(0)).split();
        let results = [
            a - (b - c),
            a - b - c,
            a / ((b * c) | 1),
            (a + b) * c % 1000,
            -(-a) - -b,
            (a & b | c) ^ !a,
            (a << b) >> (c + 1),
            a.min(b).max(c).abs(),
            a.wrapping_pow(5) + b.wrapping_pow(c.cast::<u32>() & 15),
            (a.lt(b) & b.le(c) | a.eq(c) ^ !b.ge(0)).cast::<i32>(),
            a.cast::<u8>().cast::<i32>() + (a.cast::<f32>() * 4.0).cast::<i32>(),
            call_c("popcount", &[a.erase()]),
        ];
        (0..).zip(results).for_each(|(n, result)| out.set(global_id(0) * 12 + n, result));
    })?;
    let inputs = [(10, 3, 2), (i32::MIN, -1, 1), (i32::MAX, 33, -7), (0, i32::MIN, 0), (-5, 7, 7)];
    let out = device.zeroed(12 * inputs.len())?;
    definition.compile(device)?.launch(inputs.len(), (&device.buffer(&inputs)?, &out))?;
    let expected = inputs.map(|(a, b, c): (i32, i32, i32)| {
        [
            a.wrapping_sub(b.wrapping_sub(c)),
            a.wrapping_sub(b).wrapping_sub(c),
            a.wrapping_div(b.wrapping_mul(c) | 1),
            a.wrapping_add(b).wrapping_mul(c) % 1000,
            a.wrapping_add(b),
            (a & b | c) ^ !a,
            a.wrapping_shl(b as u32).wrapping_shr((c + 1) as u32),
            a.min(b).max(c).wrapping_abs(),
            a.wrapping_pow(5).wrapping_add(b.wrapping_pow(c as u32 & 15)),
            i32::from((a < b) & (b <= c) | (a == c) ^ (b < 0)),
            i32::from(a as u8).wrapping_add((a as f32 * 4.0) as i32),
            a.count_ones() as i32,
        ]
    });
    assert_eq!(out.to_vec()?, expected.concat());
    Ok(())
}

#[test]
fn extreme_and_non_finite_literals_keep_every_bit() -> Outcome {
    let device = device!();
    let nan = f32::from_bits(0xffc0_1234);
    let singles = [f32::MAX, f32::MIN_POSITIVE, 1e-45, -0.0, 0.1, f32::NEG_INFINITY, nan];
    let doubles = [f64::MIN, 5e-324, -0.0, 0.1, 1e21, f64::INFINITY, f64::NEG_INFINITY, -f64::NAN];
    let integers =
        (i8::MIN, i16::MIN, i32::MIN, i64::MIN, i64::MAX, u32::MAX, u64::MAX, 1u64 << 63);
    type Integers = (i8, i16, i32, i64, i64, u32, u64, u64);
    let definition = kernel!(literals, |a: Global<f32>, b: Global<f64>, c: Global<Integers>| {
        let (table, i) = (constant_slice(&singles), global_id(0));
        (0..).zip(singles).for_each(|(n, x)| a.set(i * 14 + n, x));
        for_range(0, 7, |n| a.set(i * 14 + (n + 7), table.get(n)));
        (0..).zip(doubles).for_each(|(n, x)| b.set(i * 8 + n, x));
        c.set(i, integers);
    })?;
    let (a, b, c) = (device.zeroed(14)?, device.zeroed(8)?, device.zeroed(1)?);
    definition.compile(device)?.launch(1, (&a, &b, &c))?;
    assert_eq!(
        a.to_vec()?.into_iter().map(f32::to_bits).collect::<Vec<_>>(),
        singles.map(f32::to_bits).repeat(2)
    );
    assert_eq!(
        b.to_vec()?.into_iter().map(f64::to_bits).collect::<Vec<_>>(),
        doubles.map(f64::to_bits)
    );
    assert_eq!(c.to_vec()?, [integers]);
    Ok(())
}

type Library<T> = (&'static str, fn(Exp<T>) -> Exp<T>, fn(f64) -> f64, f64);

/// Each function, the host's, and the error that OpenCL 1.2 allows it, in units of the last place.
fn library<T: Float>() -> [Library<T>; 16] {
    [
        ("exp", |x| x.exp(), f64::exp, 3.0),
        ("log", |x| x.log(), f64::ln, 3.0),
        ("log10", |x| x.log10(), f64::log10, 3.0),
        ("sin", |x| x.sin(), f64::sin, 4.0),
        ("cos", |x| x.cos(), f64::cos, 4.0),
        ("tan", |x| x.tan(), f64::tan, 5.0),
        ("asin", |x| x.asin(), f64::asin, 4.0),
        ("acos", |x| x.acos(), f64::acos, 4.0),
        ("atan", |x| x.atan(), f64::atan, 5.0),
        ("sinh", |x| x.sinh(), f64::sinh, 4.0),
        ("cosh", |x| x.cosh(), f64::cosh, 4.0),
        ("tanh", |x| x.tanh(), f64::tanh, 5.0),
        ("pow", |x| x.pow(x), |x| x.powf(x), 16.0),
        ("powi", |x| x.powi(-3), |x| x.powi(-3), 2.0),
        (
            "powi of a variable",
            |x| x.powi((x * Exp::constant(8)).cast::<i32>() - 4),
            |x| x.powi((x * 8.0) as i32 - 4),
            3.0,
        ),
        ("sqrt, floor and %", |x| x.sqrt() + (-x).floor().abs() % x, |x| x.sqrt() + 1.0 % x, 2.0),
    ]
}

#[test]
fn library_functions_are_within_their_stated_error() -> Outcome {
    let device = device!();
    let definition = kernel!(mathematics, |xs: Global<f32>, out: Global<(f32, f64)>| {
        let x = xs.get(global_id(0));
        for (n, (single, double)) in (0..).zip(library::<f32>().iter().zip(library::<f64>())) {
            out.set(global_id(0) * 16 + n, (single.1(x), double.1(x.cast())));
        }
    })?;
    let xs = [0.001, 0.3, 0.5, 0.77, 0.999];
    let out = device.zeroed(16 * xs.len())?;
    definition.compile(device)?.launch(xs.len(), (&device.buffer(&xs)?, &out))?;
    for (x, results) in xs.into_iter().zip(out.to_vec()?.chunks(16)) {
        for ((name, _, host, ulps), &(single, double)) in library::<f64>().into_iter().zip(results)
        {
            let (exact, ulps) = (host(x.into()), ulps + 1.0);
            let is_close =
                |found: f64, unit: f64| (found - exact).abs() <= ulps * unit * exact.abs();
            assert!(is_close(single.into(), f32::EPSILON.into()), "{name}({x}) is not {single}");
            assert!(is_close(double, f64::EPSILON), "{name}({x}) is not {double}");
        }
    }
    Ok(())
}

#[test]
fn floats_are_fused_only_on_request() -> Outcome {
    let definition =
        kernel!(square, |xs: Global<f32>| xs.at(global_id(0)).update(|x| x * x - 1.0))?;
    assert!(c_of(&definition)?.starts_with("#pragma OPENCL FP_CONTRACT OFF\n"));
    let fused = definition.translate(&Options::default().with_fused_floats())?;
    assert!(fused.to_string().starts_with("#pragma OPENCL FP_CONTRACT ON\n"));

    let (device, x) = (device!(), 1.0 + f32::EPSILON * 1024.0);
    assert_ne!(x * x - 1.0, x.mul_add(x, -1.0));
    let xs = device.buffer(&[x])?;
    definition.compile(device)?.launch(1, (&xs,))?;
    assert_eq!(xs.to_vec()?, [x * x - 1.0]);
    Ok(())
}

#[test]
fn a_value_used_twice_is_computed_once() -> Outcome {
    let definition = kernel!(doubling, |xs: Global<f32>| {
        xs.at(global_id(0)).update(|x| (0..100).fold(x.sin(), |x, _| x * x));
    })?;
    let c = c_of(&definition)?;
    let body = c.split_once("{\n    if (get_global_id").unwrap().1;
    assert_eq!((body.matches("sin(").count(), body.matches(" * ").count()), (1, 100), "{c}");
    Ok(())
}
