//! The examples give the right answers, and their C stays readable.

#![allow(dead_code, reason = "each example has a `main` of its own")]

#[path = "../../examples/histogram.rs"]
mod histogram;
#[path = "../../examples/mandelbrot.rs"]
mod mandelbrot;
#[path = "../../examples/matrix_product.rs"]
mod matrix_product;
#[path = "../../examples/reduction.rs"]
mod reduction;

use ilx_kernel::*;

use crate::{Outcome, c_of};

fn sum() -> Result<Definition<reduction::Reduction<i32>>, DefinitionError> {
    reduction::definition(0, || lambda2(|a: Exp<i32>, b| a + b))
}

#[test]
fn generated_c() -> Outcome {
    let product = matrix_product::definition()?.translate(&matrix_product::options())?;
    insta::assert_snapshot!("matrix_product", product);
    insta::assert_snapshot!("reduction", sum()?.translate(&reduction::options())?);
    insta::assert_snapshot!(
        "histogram",
        histogram::definition()?.translate(&histogram::options())?
    );
    insta::assert_snapshot!("mandelbrot", c_of(&mandelbrot::definition()?)?);
    Ok(())
}

#[test]
fn matrix_product_of_a_size_that_tiles_do_not_divide() -> Outcome {
    let (device, n) = (device!(), 37);
    let [a, b] = [7, 5].map(|m| (0..n * n).map(|i| (i % m) as f32 - 2.5).collect::<Vec<_>>());
    let (on_a, on_b, c) = (device.buffer(&a)?, device.buffer(&b)?, device.zeroed(n * n)?);
    let kernel = matrix_product::definition()?.compile_with(device, &matrix_product::options())?;
    // SAFETY: as in the example.
    let launch = |grid, b| unsafe { kernel.launch_trusted(grid, (n as i32, &on_a, b, &c)) };
    launch(matrix_product::grid(n), &on_b)?;
    let entry = |i: usize| (0..n).map(|k| a[i / n * n + k] * b[k * n + i % n]).sum::<f32>();
    assert_eq!(c.to_vec()?, (0..n * n).map(entry).collect::<Vec<_>>());

    let error = launch(Grid::new([n, n], [16, 16]), &on_b).unwrap_err().to_string();
    assert!(error.contains("groups of 16 do not divide the 37 items of dimension 0"), "{error}");

    let error = launch(Grid::new([64, 64], [32, 8]), &on_b).unwrap_err().to_string();
    assert!(
        error.contains("groups of [16, 16, 1], but the grid has groups of [32, 8, 1]"),
        "{error}"
    );

    // One item of three groups fails, in the last round, between barriers.
    let short = device.buffer(&b[1..])?;
    let Err(Error::Fault(fault)) = launch(matrix_product::grid(n), &short) else {
        panic!("no trap")
    };
    assert_eq!(fault.bounds, Some((37 * 37 - 1, 37 * 37 - 1)));
    Ok(())
}

#[test]
fn reduction_by_a_closure() -> Outcome {
    let device = device!();
    let values: Vec<i32> = (0..5000).map(|i| i * i % 1009 - 500).collect();
    let (on_device, sums) = (device.buffer(&values)?, device.zeroed(3)?);
    let kernel = sum()?.compile_with(device, &reduction::options())?;
    // SAFETY: as in the example.
    unsafe { kernel.launch_trusted(reduction::grid(3), (&on_device, &sums))? };
    assert_eq!(sums.to_vec()?.iter().sum::<i32>(), values.iter().sum());
    Ok(())
}

#[test]
fn histogram_of_bytes() -> Outcome {
    let device = device!();
    let bytes: Vec<u8> = (0..10_007u32).map(|i| (i * i / 7) as u8).collect();
    let (on_device, bins) = (device.buffer(&bytes)?, device.zeroed(256)?);
    let kernel = histogram::definition()?.compile_with(device, &histogram::options())?;
    // SAFETY: as in the example.
    unsafe { kernel.launch_trusted(histogram::grid(3), (&on_device, &bins))? };
    let count = |bin| bytes.iter().filter(|&&byte| byte == bin).count() as u32;
    assert_eq!(bins.to_vec()?, (0..=255).map(count).collect::<Vec<_>>());
    Ok(())
}

/// The iteration is chaotic, so one fused multiply-add would change some counts.
#[test]
fn mandelbrot_to_the_last_bit() -> Outcome {
    let (device, [width, height]) = (device!(), [75, 61]);
    let (corner, out) =
        (mandelbrot::Complex { re: -2.1, im: -1.2 }, device.zeroed(width * height)?);
    mandelbrot::definition()?
        .compile(device)?
        .launch([width, height], (corner, 0.04, 2000, &out))?;
    let steps = |i: usize| {
        let c = (corner.re + (i % width) as f32 * 0.04, corner.im + (i / width) as f32 * 0.04);
        let next = |&(re, im): &(f32, f32)| Some((re * re - im * im + c.0, 2.0 * re * im + c.1));
        let orbit = std::iter::successors(Some((0.0, 0.0)), next);
        orbit.take_while(|(re, im)| re * re + im * im <= 4.0).take(2000).count() as u32
    };
    assert_eq!(out.to_vec()?, (0..width * height).map(steps).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn the_manual_shows_the_c_of_its_ilx() -> Outcome {
    let page = include_str!("../../../../docs/kernels.md");
    let block =
        |language| page.split("```").find_map(|block| block.strip_prefix(language)).unwrap();
    let module = ilx::parse("scale.ilx", block("ilx\n"))?.verify()?;
    assert_eq!(
        ilx_opencl::translate(&module, "scale", &Options::default())?.to_string(),
        block("c\n")
    );
    Ok(())
}
