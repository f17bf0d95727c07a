//! What one slot of an object, or one SSA value, can hold.

use std::fmt;

use ilx::{Literal, Scalar, Space};
use smallvec::SmallVec;

use super::Object;

pub type Tys = SmallVec<[Ty; 8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// The type of an instruction without a result.
    Void,
    Scalar(Scalar),
    /// Null, or the start of a heap or constant object.
    Ref,
    /// The address of a buffer's first element. The collector ignores it.
    Memory(Space),
    /// The address of compiled code. The collector ignores it.
    Code,
    /// 128 bits of one scalar type. Only the vectoriser makes these.
    Vector(Scalar),
}

impl Ty {
    pub const BOOL: Ty = Ty::Scalar(Scalar::Bool);
    pub const I64: Ty = Ty::Scalar(Scalar::I64);
    /// The case number of a union.
    pub const TAG: Ty = Ty::Scalar(Scalar::U32);

    pub fn as_scalar(self) -> Option<Scalar> {
        if let Ty::Scalar(scalar) = self { Some(scalar) } else { None }
    }

    pub fn as_integer(self) -> Option<Scalar> {
        self.as_scalar().filter(|scalar| scalar.is_integer())
    }

    /// How many of `scalar` a vector holds.
    pub fn lanes(scalar: Scalar) -> u32 {
        16 / scalar.size()
    }

    /// The lanes of the mask that comparing vectors of `scalar` gives.
    pub fn mask_lane(scalar: Scalar) -> Scalar {
        [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][scalar.size().ilog2() as usize]
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Ty> {
        let spaces = [Space::Global, Space::Constant, Space::Local, Space::Private];
        let numbers = Scalar::ALL.into_iter().filter(|&scalar| scalar != Scalar::Bool);
        ([Ty::Void, Ty::Ref, Ty::Code].into_iter())
            .chain(Scalar::ALL.map(Ty::Scalar))
            .chain(spaces.map(Ty::Memory))
            .chain(numbers.map(Ty::Vector))
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Ty::Void => f.write_str("void"),
            Ty::Scalar(scalar) => f.write_str(scalar.name()),
            Ty::Ref => f.write_str("ref"),
            Ty::Memory(space) => write!(f, "memory.{}", format!("{space:?}").to_lowercase()),
            Ty::Code => f.write_str("code"),
            Ty::Vector(scalar) => write!(f, "{}x{}", scalar.name(), Ty::lanes(scalar)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Const {
    Scalar(Literal),
    Null,
    /// An immutable object that exists before the program runs and never moves.
    Object(Object),
}

impl Const {
    /// Zero or null, for a type that has one.
    pub fn zero(ty: Ty) -> Const {
        ty.as_scalar().map_or(Const::Null, |scalar| Const::Scalar(Literal::from_bits(scalar, 0)))
    }
}
