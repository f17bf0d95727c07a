//! Random programs, compared with the reference interpreter. `PROPTEST_CASES` sets how many, and
//! `PROPTEST_RNG_SEED` which.

use std::fmt::Debug;

use ilx_array::ndarray::Array2;
use ilx_array::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{Affine, Everywhere, compose};

fn config(cases: u32) -> Config {
    let config =
        Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_some() { config } else { Config { cases, ..config } }
}

type Grid = Array<Affine, 2>;

/// An operation, the earlier array that it takes besides the latest, and a constant.
type Step = (u8, usize, i32);

const OPERATIONS: u8 = 32;

fn steps(most: usize) -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..OPERATIONS, 0..8_usize, -3..4), 2..=most)
}

fn add(a: Exp<Affine>, b: Exp<Affine>) -> Exp<Affine> {
    let (a, b) = (a.split(), b.split());
    (a.0 + b.0, a.1 ^ b.1).into()
}

fn apply(xs: Grid, other: Grid, (operation, _, k): Step) -> Grid {
    let ([rows, columns], seed) = (xs.shape(), (2 * k + 1, 5));
    let combine = if k % 2 == 0 { compose } else { add };
    let row = |xs: Array<Affine, 1>| xs.replicate::<0>(1);
    let (flat, len) = (xs.flatten(), xs.size());
    match operation {
        0 => xs.map(|x| compose(x, seed.into())),
        1 => xs.zip_with(other, compose),
        2 => xs.backpermute([columns, rows], |[i, j]| [j, columns.get() - 1 - i]),
        3 => xs.reshape([columns, rows]),
        4 => xs.replicate::<1>(3).slice::<1>(i64::from(k).rem_euclid(3)),
        5 => xs.zip_with(xs.fold_last(seed, combine).replicate::<1>(columns), compose),
        6 => xs.map(|x| compose(other.fold(seed, combine).the(), x)),
        7 => xs.scan(seed, combine).0,
        8 => row(xs.scan(seed, combine).1),
        9 => row(xs.reshape([xs.size()]).filter(|x| (x.split().1 % 3).ne(k))),
        10 => {
            let boundary = [Boundary::Clamp, Boundary::Wrap, Boundary::Constant(seed)];
            xs.stencil(boundary[k.rem_euclid(3) as usize], |at| compose(at([k, -1]), at([0, k])))
        }
        11 => xs.permute(compose, xs, |[i, j]| (j.ne(i64::from(k)), [i, columns.get() - 1 - j])),
        12 => other.permute(add, xs, |[i, j]| (i.lt(rows) & (j / 3).lt(columns), [i, j / 3])),
        13 => xs.transpose().reverse::<0>().swap_axes::<0, 1>(),
        14 => xs.concatenate::<1>(xs.reverse::<1>()).range::<1>(columns / 2, columns * 2),
        15 => row(flat.concatenate::<0>(other.flatten())),
        16 => row(flat.gather(Array::iota(len).map(|i| i * i % len))),
        17 => {
            let (a, b) = xs.unzip();
            let (a, b, c) = (a * b + k).zip3(b ^ (a >> 3), 1 - a).unzip();
            a.zip_exact(b).map2(c, |x, c| (x.split().0 | 1, x.split().1 + c))
        }
        18 => {
            let (_, b) = other.unzip();
            let truths = b.map(|b| b.gt(k << 29)).any() ^ b.map(|b| b.gt(i32::MIN / 2)).all();
            let mixed = b.maximum() - b.minimum() + b.product();
            xs.map(|x| compose(x, (truths.the().cast::<i32>() * 2 + 1, mixed).into()))
        }
        19 => xs.map2(xs.fold_axis::<0>(seed, combine).replicate::<0>(rows), compose),
        20 => xs.scan_inclusive(seed, combine),
        21 => xs.scan_right(seed, combine).0,
        22 => xs.scan_right_inclusive(seed, combine),
        23 => row(flat.scan_segments(flat.map(|x| (x.split().1 & 7).eq(0)), seed, combine)),
        24 => {
            let offsets = Array::iota(len / 3 + 2).map(|i| (i * 3 + (i & 1) * 2).min(len));
            row(flat.fold_segments(offsets, seed, combine))
        }
        25 => xs.scatter(xs.transpose(), |[i, j]| (j.ne(i64::from(k)), [j, rows.get() - 1 - i])),
        26 => row(flat.sort_by_key(|x| x.split().1 >> 27)),
        27 => xs.map2(Array::<i32, 2>::random([rows, columns], i64::from(k)), |x, noise| {
            (x.split().0, x.split().1 ^ noise)
        }),
        28 => repeat(i64::from(k), xs, |_, xs| xs.zip_with(other.reverse::<1>(), compose)),
        29 => {
            let is_wide = |xs: Grid| Array::unit(|| xs.shape()[1].get().gt(2));
            repeat_while(xs, is_wide, |xs| {
                xs.range::<1>(0, xs.shape()[1] / 3).scan_inclusive(seed, add)
            })
        }
        30 => branch(xs.map(|x| x.split().1.gt(1 << 30)).any(), || xs.transpose(), || other),
        _ => Array::generate([rows, columns - columns.min(1)], |[i, j]| {
            compose(xs.get([i, j + 1]), ((i * 2 + 1).cast::<i32>(), j.cast::<i32>()).into())
        }),
    }
}

fn build(input: Grid, steps: &[Step]) -> Grid {
    let mut arrays = vec![input];
    for &step in steps {
        arrays.push(apply(arrays[arrays.len() - 1], arrays[step.1 % arrays.len()], step));
    }
    arrays[steps.len()]
}

fn grid(shape: (usize, usize)) -> Array2<Affine> {
    let mut random = fastrand::Rng::with_seed(1);
    Array2::from_shape_simple_fn(shape, || (random.i32(..) | 1, random.i32(..)))
}

const SMALL: [(usize, usize); 6] = [(0, 0), (0, 2), (2, 0), (1, 1), (3, 2), (2, 35)];

/// One step of a scalar function, from the latest value and an earlier one. `U` is a type to pass through.
fn scalar_step<T: Number, U: Number>(operation: u8, a: Exp<T>, b: Exp<T>) -> Exp<T> {
    let (bits, other_bits) = (a.bitcast::<T::Unsigned>(), b.bitcast::<T::Unsigned>());
    let of_bits = |bits: Exp<T::Unsigned>| bits.cast::<T>();
    // A computed NaN has no fixed bits.
    let on_bits = |result: Exp<T::Unsigned>| select(a.eq(a) & b.eq(b), of_bits(result), b);
    match operation {
        0 => a + b,
        1 => a - b,
        2 => a * b,
        3 => a.min(b),
        4 => a.max(b),
        5 => select(a.lt(b), a + Exp::constant(1), b),
        6 => if_else(a.ge(b) | !a.ne(Exp::constant(0)), || a * a, || b - a),
        7 => a.cast::<U>().cast(),
        8 => select(a.cast::<U>().le(b.cast::<U>()) ^ a.gt(b), a, b),
        9 => a / Exp::constant(3),
        10 => on_bits((bits >> Exp::constant(3)) ^ (other_bits << Exp::constant(9))),
        11 => on_bits((bits << other_bits) & !other_bits),
        12 => a.gt(b).cast::<T>() + a.signum(),
        13 => (-a.cast::<i32>().abs() >> 1).cast(),
        14 => {
            let sum = var::<T>("sum", a);
            let rounds = |round: Exp<i32>| sum.update(|sum| sum.max(b) + round.cast::<T>());
            for_range(0, 3, rounds);
            sum.get()
        }
        15 => select(a.lt(b), a.cast::<U>(), b.le(a).cast::<U>()).cast(),
        _ => (a.cast::<f32>().abs().sqrt().floor() - b.cast::<f32>().round_ties_even()).cast(),
    }
}

/// Checks that vectors and their remainder compute what the interpreter does.
fn check_scalar_code<T: Number + Element + Debug + PartialEq, U: Number>(steps: &[(u8, usize)]) {
    let program = Everywhere::on_host(|words: Array<u64, 1>| {
        // Indexing stores these, so that the loop under test loads its own type.
        let xs = words.map(|word| {
            select::<T>(
                (word & 1).eq(0),
                word.cast::<T::Unsigned>().bitcast::<T>(),
                (word.cast::<i64>() >> 61).cast::<T>(),
            )
        });
        let results = Array::generate([xs.size() - 1], |[i]| {
            let mut values = vec![xs.get([i + 1]), xs.get([i])];
            for &(operation, other) in steps {
                values.push(scalar_step::<T, U>(
                    operation,
                    values[values.len() - 1],
                    values[other % values.len()],
                ));
            }
            values[values.len() - 1]
        });
        Array::generate(results.shape(), |i| {
            let x = results.get(i);
            select::<u64>(x.eq(x), x.bitcast::<T::Unsigned>().cast::<u64>(), 1)
        })
    });
    let mut random = fastrand::Rng::with_seed(2);
    program.run(&(0..75).map(|_| random.u64(..)).collect::<Vec<_>>());
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn the_cpu_agrees_with_the_reference(steps in steps(6)) {
        let program = Everywhere::on_host(|input| build(input, &steps));
        SMALL.into_iter().chain([(1, 129)]).for_each(|shape| drop(program.run(&grid(shape))));
    }

    #[test]
    fn vectors_agree_with_the_reference(
        ty in 0..10_usize,
        steps in prop::collection::vec((0..17_u8, 0..8_usize), 1..5),
    ) {
        [
            check_scalar_code::<i8, u16>, check_scalar_code::<u8, i8>,
            check_scalar_code::<i16, f32>, check_scalar_code::<u16, i64>,
            check_scalar_code::<i32, f32>, check_scalar_code::<u32, i32>,
            check_scalar_code::<i64, f64>, check_scalar_code::<u64, u8>,
            check_scalar_code::<f32, i32>, check_scalar_code::<f64, f32>,
        ][ty](&steps);
    }
}

fn check_everywhere(steps: &[Step]) {
    let program = Everywhere::new(|input| build(input, steps));
    SMALL.into_iter().chain([(2, 257)]).for_each(|shape| drop(program.run(&grid(shape))));
    // Around a device's tiles and a CPU's chunks the interpreter is too slow to be the judge.
    for shape in [(2, 1793), (1, 2047), (1, 32_767), (2, 32_769), (4097, 4), (363, 365)] {
        let input = grid(shape);
        program.expect(&input, &program.cpu.run(&input).unwrap());
    }
}

proptest! {
    #![proptest_config(config(3))]

    #[test]
    fn all_three_agree(steps in steps(4)) {
        check_everywhere(&steps);
    }
}

#[test]
#[ignore = "a driver takes minutes to build so many kernels"]
fn all_three_agree_on_each_operation() {
    for operation in 0..OPERATIONS {
        check_everywhere(&[(operation, 0, 1), (operation, 0, 2)]);
    }
}
