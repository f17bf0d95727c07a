//! Conversions between vectors of different types.

use ilx::{Scalar, UnaryOp};

use super::group::Group;
use super::steps::Lanes;
use crate::ssa::{Op, Ty, Values, VectorOp};

/// Whether vectors can convert exactly as ILX does.
pub fn converts(from: Scalar, to: Scalar) -> bool {
    match (from.is_float(), to.is_float()) {
        (true, false) => (from, to) == (Scalar::F32, Scalar::I32),
        (false, true) => from.size() < 4 || from == Scalar::I32 || (from, to) == UNSIGNED,
        _ => true,
    }
}

const UNSIGNED: (Scalar, Scalar) = (Scalar::U32, Scalar::F32);

impl Group<'_> {
    /// Converts a value for which [`converts`] holds.
    pub fn convert(&mut self, lanes: Lanes, to: Scalar) -> Values {
        let mut from = self.scalar(lanes);
        let mut vectors;
        if from == Scalar::Bool {
            from = if to.is_float() { Scalar::I32 } else { Ty::mask_lane(to) };
            let masks = self.vectors(lanes, from);
            vectors = self.each_vector(VectorOp::Unary(UnaryOp::Neg), masks, from);
        } else {
            vectors = self.vectors(lanes, from);
        }
        if from.is_float() == to.is_float() {
            return self.resize(vectors, to);
        }
        if from.is_integer() && (from, to) != UNSIGNED {
            vectors = self.resize(vectors, Ty::mask_lane(to));
        }
        self.each_vector(VectorOp::Convert, vectors, to)
    }

    /// Converts between integers, or between floats.
    pub fn resize(&mut self, mut vectors: Values, to: Scalar) -> Values {
        loop {
            let from = self.lane(vectors[0]);
            vectors = if from == to {
                return vectors;
            } else if from.size() == to.size() {
                self.each_vector(VectorOp::Bitcast, vectors, to)
            } else if let Some(wider) = VectorOp::wider(from).filter(|_| from.size() < to.size()) {
                let halves = vectors.iter().flat_map(|&vector| [(vector, 0), (vector, 1)]);
                halves.map(|(it, half)| self.vector(VectorOp::Widen(half), &[it], wider)).collect()
            } else {
                let narrower = VectorOp::narrower(from).expect("there is a narrower type");
                let pairs = vectors.chunks(2);
                pairs.map(|pair| self.vector(VectorOp::Narrow, pair, narrower)).collect()
            };
        }
    }

    pub fn each_vector(&mut self, op: VectorOp, vectors: Values, lane: Scalar) -> Values {
        self.each(Op::Vector(op), &[vectors], Ty::Vector(lane))
    }
}
