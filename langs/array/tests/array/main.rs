//! Each test runs its programs on the reference interpreter, the CPU and, if there is one, a device.

mod derived;
mod errors;
mod fusion;
mod groups;
mod laws;
mod math;
mod operations;
mod random;

use std::fmt::Debug;
use std::sync::OnceLock;

use ilx_array::ndarray::{self, Dim, Dimension};
use ilx_array::{
    Array, Arrays, CpuProgram, Device, DeviceProgram, Element, Error, Exp, Input, Program,
};

fn device() -> Option<&'static Device> {
    static DEVICE: OnceLock<Option<Device>> = OnceLock::new();
    let open = || match Device::best() {
        Ok(device) => Some(device),
        Err(error) => {
            assert!(std::env::var_os("CI").is_none_or(|ci| ci != "true"), "{error}");
            eprintln!("skipped the OpenCL back end: {error}");
            None
        }
    };
    DEVICE.get_or_init(open).as_ref()
}

type Host<T, const N: usize> = ndarray::Array<T, Dim<[usize; N]>>;

/// A program on every back end.
struct Everywhere<I, T, const N: usize> {
    program: Program<I, Array<T, N>>,
    cpu: CpuProgram<I, Array<T, N>>,
    device: Option<DeviceProgram<I, Array<T, N>>>,
}

impl<I: Arrays, T: Element + Debug + PartialEq, const N: usize> Everywhere<I, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    fn new(define: impl FnOnce(I) -> Array<T, N>) -> Self {
        let on_host = Self::on_host(define);
        Self { device: device().map(|device| on_host.program.opencl(device).unwrap()), ..on_host }
    }

    /// Without the device, whose driver takes long over each kernel.
    fn on_host(define: impl FnOnce(I) -> Array<T, N>) -> Self {
        let program = Program::new(define).unwrap();
        Everywhere { cpu: program.cpu().unwrap(), device: None, program }
    }

    fn compiled(&self, inputs: impl Input<I> + Copy) -> Vec<Result<Host<T, N>, Error>> {
        let on_device = self.device.iter().map(|device| device.run(inputs)?.to_host());
        [self.cpu.run(inputs)].into_iter().chain(on_device).collect()
    }

    /// Checks the compiling back ends alone, for inputs too large to interpret.
    #[track_caller]
    fn expect(&self, inputs: impl Input<I> + Copy, expected: &Host<T, N>) {
        for (found, name) in self.compiled(inputs).into_iter().zip(["the CPU", "the device"]) {
            assert_eq!(found.unwrap(), expected, "on {name}, for\n{}", self.program.explain());
        }
    }

    /// The result, which all back ends must agree on.
    #[track_caller]
    fn run(&self, inputs: impl Input<I> + Copy) -> Host<T, N> {
        let expected = self.program.interpret(inputs).unwrap();
        self.expect(inputs, &expected);
        expected
    }

    /// The message, which all back ends must agree on, with this directory's positions as `HERE`.
    #[track_caller]
    fn fail(&self, inputs: impl Input<I> + Copy) -> String {
        let expected = self.program.interpret(inputs).unwrap_err().to_string();
        for found in self.compiled(inputs) {
            assert_eq!(found.unwrap_err().to_string(), expected);
        }
        without_positions(&expected)
    }
}

fn without_positions(message: &str) -> String {
    let words = message.split(' ').map(|word| match word.contains("tests/array/") {
        true => format!("HERE{}", &word[word.trim_end_matches([':', ',']).len()..]),
        false => word.into(),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// `x -> a * x + b`. Composing these is associative and does not commute.
type Affine = (i32, i32);

fn compose(first: Exp<Affine>, then: Exp<Affine>) -> Exp<Affine> {
    let ((a, b), (c, d)) = (first.split(), then.split());
    (a * c, b * c + d).into()
}

#[test]
fn four_threads_fit_under_a_limit_on_addresses() {
    const NAME: &str = "four_threads_fit_under_a_limit_on_addresses";
    if std::env::var_os("ILX_TEST_CHILD").is_none() {
        let mut child = std::process::Command::new("sh");
        child.args(["-c", &format!("ulimit -v 2097152 && exec \"$0\" --exact {NAME}")]);
        child.arg(std::env::current_exe().unwrap());
        let output =
            child.env("ILX_TEST_CHILD", "1").env("RAYON_NUM_THREADS", "4").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        return;
    }
    let ones = Host::<i32, 1>::from_elem(1 << 22, 1);
    Everywhere::on_host(|xs: Array<i32, 1>| xs.map(|x| x + 1)).expect(&ones, &(&ones + 1));
}
