//! What the operations that are built on the core give.

use ilx_array::ndarray::{Array1, Array2, Array3, Axis, arr0, arr1, arr2};
use ilx_array::*;

use crate::{Affine, Everywhere, compose, device};

type Numbers = Array<i32, 1>;
type Grid = Array<i32, 2>;

#[test]
fn operators_take_arrays_scalars_and_constants() {
    let program = Everywhere::on_host(|(xs, ys): (Numbers, Numbers)| {
        let (a, b, c) = (xs - ys).zip3(100 / xs % 7, -(xs << 1) ^ !ys).unzip();
        a.map3(b, c * xs.maximum(), |a, b, c| (a, b, c))
    });
    assert_eq!(program.run((&[1, 8], &[5, 0])), arr1(&[(-4, 2, 32), (8, 5, 120)]));
}

#[test]
fn views_turn_cut_and_join() {
    let program = Everywhere::on_host(|xs: Grid| {
        let turned = xs.transpose().reverse::<0>();
        turned.concatenate::<1>(turned.range::<1>(1, 2)).swap_axes::<0, 1>().flatten()
    });
    assert_eq!(program.run(&arr2(&[[1, 2, 3], [4, 5, 6]])), arr1(&[3, 2, 1, 6, 5, 4, 6, 5, 4]));
}

#[test]
fn whole_arrays_reduce() {
    let program = Everywhere::on_host(|xs: Numbers| {
        let extremes = xs.minimum().zip3(xs.maximum(), xs.product());
        extremes.zip3(xs.map(|x| x.lt(0)).any(), xs.map(|x| x.lt(4)).all())
    });
    assert!(program.program.explain().contains("in the loop of a1"));
    assert_eq!(program.run(&[3, -2, 4]), arr0(((-2, 4, -24), true, false)));
    assert_eq!(program.run(&[0; 0]), arr0(((i32::MAX, i32::MIN, 1), false, true)));
}

#[test]
fn folds_go_along_any_axis() {
    let program = Everywhere::on_host(|xs: Array<i32, 3>| {
        let [a, b] = [xs.fold_axis::<0>(1, |a, b| a + b), xs.fold_axis::<1>(1, |a, b| a + b)];
        a.flatten().concatenate::<0>(b.flatten())
    });
    for shape in [(2, 3, 4), (0, 2, 3), (600, 2, 21), (35, 40, 3), (2, 17, 530)] {
        let xs = Array3::from_shape_fn(shape, |(i, j, k)| (i * i + 7 * j + 1000 * k) as i32);
        let sums = [0, 1].into_iter().flat_map(|axis| xs.sum_axis(Axis(axis)) + 1);
        program.expect(&xs, &sums.collect());
    }
}

#[test]
fn a_matrix_product_is_folded_in_tiles() {
    let program = Everywhere::new(|(a, b): (Grid, Grid)| {
        let ([rows, _], [_, columns]) = (a.shape(), b.shape());
        (a.replicate::<1>(columns) * b.transpose().replicate::<0>(rows)).fold_last(3, |x, y| x + y)
    });
    for (rows, inner, columns) in [(1, 1, 1), (3, 0, 2), (35, 19, 23), (3, 600, 5), (2, 3, 520)] {
        let a = Array2::from_shape_fn((rows, inner), |(i, k)| (i * 3 + k % 11) as i32);
        let b = Array2::from_shape_fn((inner, columns), |(k, j)| (j ^ k) as i32);
        program.expect((&a, &b), &(a.dot(&b) + 3));
    }
}

#[test]
fn scans_go_both_ways_and_by_segments() {
    // Each appends a digit, so a result shows the order.
    let digits = |xs: Numbers| -> Array<Affine, 1> { xs.map(|digit| (10, digit)) };
    let program = Everywhere::on_host(|xs: Numbers| {
        let seed = (10, 9);
        let scans = [
            digits(xs).scan_inclusive(seed, compose),
            digits(xs).scan_right(seed, compose).0,
            digits(xs).scan_right_inclusive(seed, compose),
            digits(xs).scan_segments(xs.map(|x| x.eq(3)), seed, compose),
            digits(xs).fold_segments(Array::iota(4).map(|i| (i * i).min(3)), seed, compose),
        ];
        scans.into_iter().reduce(Array::concatenate::<0>).unwrap().unzip().1
    });
    let expected = [
        &[91, 912, 9123, 91234][..],
        &[2349, 349, 49, 9],
        &[12349, 2349, 349, 49],
        &[91, 912, 93, 934],
        &[91, 923, 9],
    ];
    assert_eq!(program.run(&[1, 2, 3, 4]), Array1::from(expected.concat()));
}

#[test]
fn gather_and_scatter_move_elements() {
    let program = Everywhere::on_host(|(xs, places): (Numbers, Array<i64, 1>)| {
        let sent = xs.scatter(Array::fill([4], 0), |i| (xs.get(i).ne(6), [places.get(i)]));
        sent.concatenate::<0>(xs.gather(places))
    });
    assert_eq!(program.run((&[5, 6, 7], &[2, 2, 0])), arr1(&[7, 0, 5, 0, 7, 7, 5]));
    assert_eq!(
        program.fail((&[5, 6, 7], &[2, 0, 2])),
        "`scatter` at HERE: two elements have the target [2]; `permute` can combine them"
    );
}

#[test]
fn sorting_is_stable_and_orders_every_float() {
    let program = Everywhere::new(|keys: Array<f32, 1>| {
        keys.zip_exact(Array::iota(keys.size())).sort_by_key(|it| it.split().0).unzip().1
    });
    let keys = [f32::NAN, 1.0, 0.0, -0.0, -f32::NAN, f32::INFINITY, -2.0, 1.0, -3.0];
    assert_eq!(program.run(&keys), arr1(&[8, 6, 3, 2, 1, 7, 5, 0, 4]));
    assert_eq!(program.run(&[0.0; 0]), arr1(&[]));
    let unsigned = Everywhere::on_host(|xs: Array<u64, 1>| xs.sort_by_key(|x| x));
    assert_eq!(unsigned.run(&[u64::MAX, 0, 1 << 63]), arr1(&[0, 1 << 63, u64::MAX]));
}

#[test]
fn random_numbers_are_splitmix_streams() {
    let bits = Everywhere::on_host(|()| Array::<u64, 1>::random([2], 0));
    assert_eq!(bits.run(()), arr1(&[0xE220_A839_7B1D_CDAF, 0x6E78_9E6A_A1B9_65F4]));
    let floats = Everywhere::on_host(|seed: Scalar<i64>| Array::<f32, 2>::random([100, 100], seed));
    let [a, b] = [1, 2].map(|seed| floats.cpu.run(seed).unwrap());
    assert!(a.iter().all(|x| (0.0..1.0).contains(x)));
    assert!((a.sum() - 5000.0).abs() < 100.0 && ((&a * &b).sum() - 2500.0).abs() < 100.0);
}

#[test]
fn loops_and_branches_nest_and_change_shape() {
    let program = Everywhere::new(|xs: Numbers| {
        let is_long = |(xs, _): (Numbers, _)| Array::unit(|| xs.size().get().gt(1));
        let halve = |(rest, trail): (Numbers, Numbers)| {
            let half = rest.size() / 2;
            let is_large = rest.range::<0>(0, 1).slice::<0>(0).map(|first| first.gt(4));
            let rest = branch(
                is_large,
                || rest.range::<0>(0, half),
                || rest.range::<0>(half, rest.size()),
            );
            (
                rest,
                repeat(half, trail, |round, trail| {
                    trail.map(|x| x + round.get().cast::<i32>()) + xs
                }),
            )
        };
        let (rest, trail) = repeat_while((xs, xs), is_long, halve);
        rest.concatenate::<0>(trail)
    });
    assert_eq!(program.run(&[1, 2, 5, 6]), arr1(&[5, 5, 9, 21, 25]));
    assert_eq!(program.run(&[7]), arr1(&[7, 7]));
}

#[test]
fn a_loop_can_exchange_its_arrays() {
    let fibonacci = Everywhere::on_host(|count: Scalar<i64>| {
        let start = (Array::unit(|| 0), Array::unit(|| 1));
        repeat(count, start, |_, (a, b): (Scalar<i32>, _)| (b, a + b)).0
    });
    assert_eq!([-1, 0, 1, 10].map(|count| fibonacci.run(count).into_scalar()), [0, 0, 1, 55]);
}

#[derive(Clone, Copy, Debug, PartialEq, Data)]
struct Tally {
    seen: bool,
    count: u16,
    most: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Data)]
enum Reading {
    Missing,
    Level(f32),
}

#[test]
fn derived_structs_and_enums_are_elements() {
    let none = Tally { seen: false, count: 0, most: 0.0 };
    let merge = |a: Exp<Tally>, b: Exp<Tally>| {
        let (a, b) = (a.split(), b.split());
        TallyExp { seen: a.seen | b.seen, count: a.count + b.count, most: a.most.max(b.most) }
    };
    let program = Everywhere::new(|readings: Array<Reading, 1>| {
        let tallies: Array<Tally, 1> = readings.map(|reading| {
            reading.match_with::<Tally, Exp<Tally>>(|case| match case {
                ReadingExp::Missing => none.into(),
                ReadingExp::Level(most) => {
                    TallyExp { seen: true.into(), count: 1.into(), most }.into()
                }
            })
        });
        let by_parity = tallies.permute(merge, Array::fill([2], none), |[i]| [i & 1]);
        by_parity.map(|own| (own, tallies.fold(none, merge), readings.get([1])))
    });
    let reading = |i| if i % 2 == 0 { Reading::Missing } else { Reading::Level(i as f32) };
    let all = Tally { seen: true, count: 20, most: 39.0 };
    let expected = [none, all].map(|own| (own, all, Reading::Level(1.0)));
    assert_eq!(program.run(&Vec::from_iter((0..40).map(reading))), arr1(&expected));
}

#[test]
fn device_arrays_and_buffers_share_memory_and_a_device() {
    let Some(device) = device() else { return };
    let buffer = Device::best().unwrap().buffer(&[1.0, 3.0]).unwrap();
    let double = Program::new(|xs: Array<f32, 1>| xs.map(|x| x * 2.0)).unwrap();
    let double = double.opencl(device).unwrap();
    let xs = DeviceArray::from_buffer(&buffer, [2]).unwrap();
    let doubled = double.run(&xs).unwrap().to_buffer();
    // The program must not take back a result that only a buffer holds.
    assert_eq!(double.evaluate(&[4.0, 4.0]).unwrap(), arr1(&[8.0, 8.0]));
    assert_eq!(doubled.to_vec().unwrap(), [2.0, 6.0]);
    let error = DeviceArray::from_buffer(&buffer, [3, 1]).unwrap_err();
    assert!(error.to_string().ends_with("the shapes [2] and [3, 1] differ in size"));
}
