//! One way to run a program on any back end.

use crate::{Arrays, CpuProgram, DeviceProgram, Error, Input, Program};

/// A program that is ready to run: a [`Program`] in the reference interpreter, a [`CpuProgram`] or
/// a [`DeviceProgram`]. The choice can be made while the host runs.
///
/// ```
/// # use ilx_array::{*, ndarray::arr1};
/// let double = Program::new(|xs: Array<i32, 1>| xs * 2)?;
/// let runners: [Box<dyn Runner<_, _>>; 2] = [Box::new(double.cpu()?), Box::new(double)];
/// for runner in runners {
///     assert_eq!(runner.evaluate(&[1, 2])?, arr1(&[2, 4]));
/// }
/// # Ok::<(), Error>(())
/// ```
pub trait Runner<I: Arrays, O: Arrays> {
    /// Runs it, and gives the results on the host.
    fn evaluate(&self, inputs: impl Input<I>) -> Result<O::Host, Error>
    where
        Self: Sized,
    {
        self.evaluate_dyn(&inputs)
    }

    /// As [`evaluate`](Runner::evaluate), for a `&dyn Runner`.
    fn evaluate_dyn(&self, inputs: &dyn Input<I>) -> Result<O::Host, Error>;
}

impl<I: Arrays, O: Arrays> Runner<I, O> for Program<I, O> {
    fn evaluate_dyn(&self, inputs: &dyn Input<I>) -> Result<O::Host, Error> {
        self.interpret_on(inputs)
    }
}

impl<I: Arrays, O: Arrays> Runner<I, O> for CpuProgram<I, O> {
    fn evaluate_dyn(&self, inputs: &dyn Input<I>) -> Result<O::Host, Error> {
        self.run_on(inputs)
    }
}

impl<I: Arrays, O: Arrays> Runner<I, O> for DeviceProgram<I, O> {
    fn evaluate_dyn(&self, inputs: &dyn Input<I>) -> Result<O::Host, Error> {
        O::download(&self.run_on(inputs)?)
    }
}

impl<I: Arrays, O: Arrays, R: Runner<I, O> + ?Sized> Runner<I, O> for Box<R> {
    fn evaluate_dyn(&self, inputs: &dyn Input<I>) -> Result<O::Host, Error> {
        R::evaluate_dyn(self, inputs)
    }
}
