//! Prices of European call and put options, by the formula of Black and Scholes.

use ilx_array::{Array, Exp, FloatExp, Input, select};

use crate::example::{Example, OnDevice, noise, tabulate};

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;
/// The normal distribution's tail is a polynomial in `1 / (1 + SCALE * x)` times its density.
const SCALE: f32 = 0.231_641_9;
const TAIL: [f32; 5] = [1.330_274_4, -1.821_256, 1.781_477_9, -0.356_563_8, 0.319_381_53];
const DENSITY: f32 = 0.398_942_3;

fn normal(d: Exp<f32>) -> Exp<f32> {
    let k = (d.abs() * SCALE + 1.0).recip();
    let polynomial = TAIL.into_iter().fold(Exp::from(0.0), |sum, c| (sum + c) * k);
    let tail = (d * d * -0.5).exp() * DENSITY * polynomial;
    select(d.gt(0.0), 1.0 - tail, tail)
}

pub struct BlackScholes([Vec<f32>; 3]);

impl Example<(f32, f32), 1> for BlackScholes {
    const NAME: &str = "black-scholes";
    const SIZES: [usize; 3] = [1000, 1 << 22, 1 << 26];
    type In = (Array<f32, 1>, Array<f32, 1>, Array<f32, 1>);

    fn define((prices, strikes, years): Self::In) -> Array<(f32, f32), 1> {
        prices.zip(strikes).zip_with(years, |option, years| {
            let (price, strike) = option.split();
            let spread = years.sqrt() * VOLATILITY;
            let d1 =
                ((price / strike).log() + years * (RATE + 0.5 * VOLATILITY * VOLATILITY)) / spread;
            let discounted = strike * (years * -RATE).exp();
            let call = price * normal(d1) - discounted * normal(d1 - spread);
            (call, call - price + discounted)
        })
    }

    fn new(size: usize) -> BlackScholes {
        let between = |seed, low: f32, high: f32| {
            noise(size, seed).into_iter().map(|x| low + x * (high - low)).collect()
        };
        BlackScholes([between(1, 5.0, 30.0), between(2, 1.0, 100.0), between(3, 0.25, 10.0)])
    }

    fn inputs(&self) -> impl Input<Self::In> {
        (&self.0[0], &self.0[1], &self.0[2])
    }

    fn lend((prices, strikes, years): &OnDevice<Self::In>) -> impl Input<Self::In> {
        (prices, strikes, years)
    }

    fn in_rust(&self) -> Vec<(f32, f32)> {
        fn normal(d: f32) -> f32 {
            let k = (d.abs() * SCALE + 1.0).recip();
            let polynomial = TAIL.into_iter().fold(0.0, |sum, c| (sum + c) * k);
            let tail = (d * d * -0.5).exp() * DENSITY * polynomial;
            if d > 0.0 { 1.0 - tail } else { tail }
        }
        tabulate(self.0[0].len(), 1 << 14, |start, out| {
            let [prices, strikes, years] = self.0.each_ref().map(|column| &column[start..]);
            for (((out, price), strike), years) in
                out.iter_mut().zip(prices).zip(strikes).zip(years)
            {
                let spread = years.sqrt() * VOLATILITY;
                let d1 = ((price / strike).ln() + years * (RATE + 0.5 * VOLATILITY * VOLATILITY))
                    / spread;
                let discounted = strike * (years * -RATE).exp();
                let call = price * normal(d1) - discounted * normal(d1 - spread);
                *out = (call, call - price + discounted);
            }
        })
    }
}
