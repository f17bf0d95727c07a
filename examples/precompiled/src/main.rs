//! Runs ILX that `build.rs` compiled. Imports and closures cross as they do with a compiler.

use std::error::Error;

use ilx_runtime::{Func, Imports, Instance, Program, TypedImports};

static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/rules.ilxi"));

type Adjust = Func<(i64,), i64>;

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: the build script saved these bytes.
    let program = unsafe { Program::load(IMAGE)? };
    let discount = program.function::<(i64,), Adjust>("discount")?;
    let price = program.function::<(&str, Adjust), i64>("price")?;

    let mut imports = Imports::new();
    imports.define_typed("base_price", |_, (item,): (String,)| Ok(100 * item.len() as i64));
    let mut instance = Instance::new(&program, imports)?;

    let sale = discount.call(&mut instance, (25,))?;
    let with_postage = Func::new(|_, (price,): (i64,)| Ok(price + 49));
    let prices = [
        price.call(&mut instance, ("lamp", sale))?,
        price.call(&mut instance, ("lamp", with_postage))?,
    ];
    assert_eq!(prices, [300, 449]);
    println!("in the sale: {}, with postage: {}", prices[0], prices[1]);
    Ok(())
}
