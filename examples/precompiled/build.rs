//! Compiles `src/rules.ilx` to an image, which the host includes.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use ilx_jit::{Cpu, Options, Program, ilx};

const SOURCE: &str = "src/rules.ilx";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let module = ilx::parse(SOURCE, &fs::read_to_string(SOURCE)?)?.verify()?;
    // The host may run on another machine than the one that builds it.
    let options = Options::default()
        .target(env::var("TARGET")?.parse()?)
        .cpu(Cpu::Portable)
        .prepare_image(true);
    let image = Path::new(&env::var("OUT_DIR")?).join("rules.ilxi");
    Ok(Program::compile(&module, &options)?.save_file(image)?)
}
