//! The runtime's code that compiled code calls. A program's data starts with a table of their
//! addresses, so its machine code holds none.

use ilx::{MathOp, Scalar, UnaryOp};

use super::memory::WORD;
use super::object::Descriptor;
use super::{math, sequences, services};
use crate::arch::{self, Stub};

/// An entry of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Routine(pub u32);

/// A C function of the runtime's own, which neither collects nor fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// `(descriptor, ancestor) -> bool`
    Extends,
    /// `(context, object, shift) -> hash`, for an object whose header has none.
    AssignHash,
    /// `(string, string) -> order`
    CompareStrings,
    /// `(to, from, bytes)`, which may overlap.
    CopyBytes,
    /// `(to, from, bytes, array, context)`: likewise into `array`, with the write barrier.
    CopyReferences,
    /// `(to, element, count, array, context)`, with the write barrier.
    Fill,
}

impl Helper {
    /// In the order of declaration.
    const ALL: [Helper; 6] = {
        use Helper::*;
        [Extends, AssignHash, CompareStrings, CopyBytes, CopyReferences, Fill]
    };

    fn address(self) -> usize {
        let code = match self {
            Helper::Extends => Descriptor::extends as *const (),
            Helper::AssignHash => services::assign_hash as *const (),
            Helper::CompareStrings => sequences::compare_strings as *const (),
            Helper::CopyBytes => sequences::copy_short as *const (),
            Helper::CopyReferences => sequences::copy_references as *const (),
            Helper::Fill => sequences::fill as *const (),
        };
        code as usize
    }
}

/// A CPU from before x86-64-v2 has no instruction for these.
const ROUNDINGS: [UnaryOp; 4] = [UnaryOp::Floor, UnaryOp::Ceil, UnaryOp::Trunc, UnaryOp::Nearest];
/// Each function of floats has an entry for both.
const FLOATS: [Scalar; 2] = [Scalar::F32, Scalar::F64];

const FIRST_ROUNDING: usize = Stub::ALL.len() + Helper::ALL.len();
const FIRST_MATH: usize = FIRST_ROUNDING + ROUNDINGS.len() * FLOATS.len();
const COUNT: usize = FIRST_MATH + MathOp::ALL.len() * FLOATS.len();

impl Routine {
    pub fn of(helper: Helper) -> Routine {
        Routine(Stub::ALL.len() as u32 + helper as u32)
    }

    pub fn stub(stub: Stub) -> Routine {
        Routine(stub as u32)
    }

    /// The C function for `op`, which rounds, on `f32` or `f64`.
    pub fn rounding(op: UnaryOp, scalar: Scalar) -> Routine {
        let index = ROUNDINGS.iter().position(|&it| it == op).expect("it rounds");
        Routine::of_floats(FIRST_ROUNDING, index, scalar)
    }

    /// The C function for `op` on `f32` or `f64`.
    pub fn math(op: MathOp, scalar: Scalar) -> Routine {
        Routine::of_floats(FIRST_MATH, op as usize, scalar)
    }

    fn of_floats(first: usize, index: usize, scalar: Scalar) -> Routine {
        Routine((first + index * FLOATS.len() + usize::from(scalar == Scalar::F64)) as u32)
    }

    /// Where in the data its address is.
    pub fn offset(self) -> u32 {
        self.0 * WORD as u32
    }

    /// The size of the table.
    pub fn table_bytes() -> usize {
        COUNT * WORD
    }

    /// Each routine, with its address.
    pub(crate) fn all() -> impl Iterator<Item = (Routine, usize)> {
        let stubs = Stub::ALL.map(|stub| (Routine::stub(stub), arch::stub_address(stub)));
        let helpers = Helper::ALL.map(|helper| (Routine::of(helper), helper.address()));
        let floats = FLOATS.into_iter().flat_map(|scalar| {
            let rounding = move |op| (Routine::rounding(op, scalar), math::rounding(op, scalar));
            let math = move |&op| (Routine::math(op, scalar), math::address(op, scalar));
            ROUNDINGS.map(rounding).into_iter().chain(MathOp::ALL.iter().map(math))
        });
        stubs.into_iter().chain(helpers).chain(floats)
    }
}
