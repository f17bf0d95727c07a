//! The Mandelbrot set, with complex numbers as a struct and the map as a closure.

use ilx_kernel::*;

/// A complex number.
#[derive(Clone, Copy, Debug, Data)]
pub struct Complex {
    /// The real part.
    pub re: f32,
    /// The imaginary part.
    pub im: f32,
}

/// The first pixel's point, the distance between pixels, the most steps, and each pixel's steps.
pub type Picture = (Exp<Complex>, Exp<f32>, Exp<u32>, Global<u32>);

/// How many times `map` takes 0 to get more than 2 away, up to `limit`.
fn escape_time(map: Exp<Func<Complex, Complex>>, limit: Exp<u32>) -> Exp<u32> {
    let (z, steps) = (var("z", Complex { re: 0.0, im: 0.0 }), var("steps", 0));
    let is_near = || {
        let ComplexExp { re, im } = z.get().split();
        steps.get().lt(limit) & (re * re + im * im).le(4.0)
    };
    while_loop(is_near, || {
        z.update(|z| map.call(z));
        steps.update(|steps| steps + 1);
    });
    steps.get()
}

/// The kernel. It is launched with an item for each pixel.
pub fn definition() -> Result<Definition<Picture>, DefinitionError> {
    kernel!(mandelbrot, |corner: Exp<Complex>,
                         pitch: Exp<f32>,
                         limit: Exp<u32>,
                         out: Global<u32>| {
        let (x, y, corner) = (global_id(0).named("x"), global_id(1).named("y"), corner.split());
        let c_re = (corner.re + x.cast::<i32>().cast::<f32>() * pitch).named("c_re");
        let c_im = (corner.im + y.cast::<i32>().cast::<f32>() * pitch).named("c_im");
        let map = lambda(|z: Exp<Complex>| {
            let ComplexExp { re, im } = z.split();
            ComplexExp { re: re * re - im * im + c_re, im: 2.0 * re * im + c_im }
        });
        out.set(y * global_size(0) + x, escape_time(map, limit));
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?;
    let (width, height, limit) = (78, 60, 100);
    let (corner, steps) = (Complex { re: -2.1, im: -1.2 }, device.zeroed(width * height)?);
    // Each item writes its own pixel, which the translator can see, so this launch is safe.
    definition()?.compile(&device)?.launch([width, height], (corner, 0.04, limit, &steps))?;
    for row in steps.to_vec()?.chunks(width).step_by(2) {
        let shade = |&steps: &u32| b" .:-=+*"[steps.max(1).ilog2() as usize] as char;
        let pixel = |steps: &u32| if *steps == limit { '#' } else { shade(steps) };
        println!("{}", row.iter().map(pixel).collect::<String>());
    }
    Ok(())
}
