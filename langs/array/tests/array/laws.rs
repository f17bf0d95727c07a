//! The trial of the associative law finds mistakes, and never refuses a correct program.

use ilx_array::*;

use crate::Everywhere;

#[test]
fn an_operator_that_is_not_associative_is_an_error_everywhere() {
    let count = Everywhere::new(|xs: Array<i32, 1>| xs.fold(0, |n, x| n + x.gt(0).cast::<i32>()));
    assert_eq!(
        count.fail(&[5; 100]),
        "`fold` at HERE: the operator `f` is not associative: with a = 5, b = 5 and c = 5, \
         f(f(a, b), c) is 7 and f(a, f(b, c)) is 6; `map` the elements first, so that `f` only has \
         to merge two totals"
    );
    // Two elements and the seed are enough.
    assert!(count.fail(&[5, 5]).contains("a = 0, b = 5 and c = 5"));

    let squares = Everywhere::on_host(|xs: Array<f32, 1>| xs.scan(0.0, |sum, x| sum + x * x).0);
    assert!(squares.fail(&[0.3, 0.7, 0.2]).starts_with("`scan` at HERE: the operator"));
    let above = Everywhere::on_host(|(xs, limit): (Array<f64, 1>, Scalar<f64>)| {
        let rows = xs.replicate::<0>(2);
        rows.fold_last(0.0, |n, x| n + select::<f64>(x.gt(limit), 1.0, 0.0))
    });
    assert!(above.fail((&[3.5, 4.5, 5.5], 3.0)).contains("not associative"));
}

/// Floats of every size and sign, whose sums cancel and overflow.
fn wild_floats(seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let special = [0.0, 1.0, 1e20, -1e20, f32::MAX, f32::INFINITY, f32::NAN, 1e-44];
    let float = |_| match random.u8(..4) {
        0 => special[random.usize(..special.len())],
        _ => (random.f32() - 0.5) * 10_f32.powi(random.i32(-8..8)),
    };
    (0..12).map(float).collect()
}

#[test]
fn rounding_and_traps_are_no_counterexample() {
    let program = Program::new(|xs: Array<f32, 1>| {
        let moments: Array<(f32, f32, f32), 1> = xs.map(|x| (1.0, x, 0.0));
        let variance = moments.fold((0.0, 0.0, 0.0), |a, b| {
            let ((m, a_mean, a_squares), (n, b_mean, b_squares)) = (a.split(), b.split());
            let gap = b_mean - a_mean;
            (m + n, a_mean + gap * n / (m + n), a_squares + b_squares + gap * gap * m * n / (m + n))
        });
        let compensated = xs.map::<(f32, f32), _>(|x| (x, 0.0)).fold((0.0, 0.0), |a, b| {
            let ((a, a_error), (b, b_error)) = (a.split(), b.split());
            let sum = a + b;
            (sum, a_error + b_error + ((a - (sum - (sum - a))) + (b - (sum - a))))
        });
        let log_sum = xs.fold(least(), |a, b| a.max(b) + (-(a - b).abs()).exp().log1p());
        let least_seen = xs.fold(greatest(), |a, b| select::<f32>(b.lt(a), b, a));
        (variance, compensated, log_sum, least_seen)
    });
    let program = program.unwrap().cpu().unwrap();
    (0..60).for_each(|seed| drop(program.run(&wild_floats(seed)).unwrap()));

    // It traps if two elements meet without the seed, which they never do in one short row.
    let guarded = Program::new(|xs: Array<i32, 1>| xs.fold(1, |a, b| a / a.min(1) + b));
    assert_eq!(guarded.unwrap().interpret(&[0, 0, 0]).unwrap().into_scalar(), 1);
}
