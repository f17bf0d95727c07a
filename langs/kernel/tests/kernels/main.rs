//! Kernels, run on the best device against results computed on the host.
//!
//! PoCL takes most of a second to build a kernel, so each one here tries many things.

/// The device that the tests share. Without one, the test says that it is skipped and returns.
macro_rules! device {
    () => {
        match crate::shared_device() {
            Some(device) => device,
            None => return Ok(()),
        }
    };
}

mod barriers;
mod closures;
mod control;
mod data;
mod examples;
mod faults;
mod host;
mod interpreter;
mod memory;
mod numbers;
mod refusals;
mod stack;

use std::io::Write;
use std::sync::LazyLock;

use ilx_kernel::{Definition, Device, Error, Options, Params};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn shared_device() -> Option<&'static Device> {
    static DEVICE: LazyLock<Result<Device, Error>> = LazyLock::new(Device::best);
    match &*DEVICE {
        Ok(device) => Some(device),
        Err(error @ (Error::NoDriver | Error::NoDevice)) if std::env::var_os("CI").is_none() => {
            // Unlike `eprintln!`, this is not captured.
            let test = std::thread::current();
            _ = writeln!(std::io::stderr(), "skipped {}: {error}", test.name().unwrap_or_default());
            None
        }
        Err(error) => panic!("{error}"),
    }
}

/// The seeds of the random tests. Set `ILX_KERNEL_SEEDS` to a range, such as `2..50`, to try
/// others.
fn seeds(usual: &[u64]) -> Outcome<Vec<u64>> {
    let Ok(range) = std::env::var("ILX_KERNEL_SEEDS") else { return Ok(usual.into()) };
    let (start, end) = range.split_once("..").ok_or("expected a range of seeds")?;
    Ok((start.parse()?..end.parse()?).collect())
}

/// A kernel's C, with the default options.
fn c_of<P: Params>(definition: &Definition<P>) -> Outcome<String> {
    Ok(definition.translate(&Options::default())?.to_string())
}

/// The function `k` of some ILX text, translated.
fn translate(text: &str) -> Result<ilx_kernel::Source, Error> {
    let module = ilx::parse("test.ilx", text).and_then(ilx::Module::verify);
    ilx_opencl::translate(
        &module.unwrap_or_else(|error| panic!("{error}")),
        "k",
        &Options::default(),
    )
}
