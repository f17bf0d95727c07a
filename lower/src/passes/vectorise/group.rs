//! The values of a *group*: some adjacent rounds that are done at once.
//!
//! A step's result is held as vectors, as a scalar for each round, or, if it is the same in every
//! lane or consecutive, as the scalar of the first round. Each other form is made when it is needed.

use ilx::{BinaryOp, CompareOp, Literal, Scalar, UnaryOp};
use rustc_hash::FxHashMap;

use super::round::Round;
use super::steps::Lanes::{self, Computed, Counting, Uniform};
use super::steps::Spread::{self, Apart, Consecutive, Same};
use crate::ssa::{Block, Function, Op, Ty, Value, Values, VectorOp};
use crate::world::Position;

/// A step's result, in whichever forms have been needed. Vectors of `bool`s are masks.
#[derive(Clone, Default)]
pub struct Widened {
    pub first: Option<Value>,
    pub vectors: Values,
    pub scalars: Values,
}

impl Widened {
    pub fn of_first(first: Value) -> Widened {
        Widened { first: Some(first), ..Widened::default() }
    }

    pub fn of_vectors(vectors: Values) -> Widened {
        Widened { vectors, ..Widened::default() }
    }

    pub fn of_scalars(scalars: Values) -> Widened {
        Widened { scalars, ..Widened::default() }
    }
}

/// The vectors that the setup code makes: a value in every lane, or with none the lanes' numbers.
pub type Invariants = FxHashMap<(Option<Value>, Scalar), Value>;

pub struct Group<'a> {
    pub func: &'a mut Function,
    pub round: &'a Round,
    pub invariants: &'a mut Invariants,
    /// Where instructions go, and how many have gone there and to the blocks before.
    pub block: Block,
    pub cost: usize,
    pub position: Position,
    /// The group starts `done` rounds after the setup code, and has `rounds` of them.
    pub done: Value,
    pub rounds: u32,
    pub results: Vec<Widened>,
}

impl Group<'_> {
    pub fn spread(&self, lanes: Lanes) -> Spread {
        self.round.steps.spread(lanes)
    }

    pub fn scalar(&self, lanes: Lanes) -> Scalar {
        self.round.steps.ty(self.func, lanes).as_scalar().expect("only scalars differ by lane")
    }

    /// The value in the group's first round, if it is the same in every lane or consecutive.
    pub fn first(&mut self, lanes: Lanes) -> Value {
        match lanes {
            Uniform(value) => value,
            Counting(start) => self.after_done(start),
            Computed(step) => self.results[step].first.expect("its lanes are not apart"),
        }
    }

    /// What a counting value is after `done` rounds.
    fn after_done(&mut self, start: Value) -> Value {
        let ty = self.func.ty(start);
        let done = if ty == Ty::I64 { self.done } else { self.emit(Op::Convert, &[self.done], ty) };
        self.emit(Op::Binary(BinaryOp::Add), &[start, done], ty)
    }

    /// The value in each round.
    pub fn scalars(&mut self, lanes: Lanes) -> Values {
        let step = match (self.spread(lanes), lanes) {
            (Apart, Computed(step)) => step,
            (spread, _) => {
                let first = self.first(lanes);
                let step = u32::from(spread == Consecutive);
                return (0..self.rounds).map(|round| self.plus(first, round * step)).collect();
            }
        };
        if self.results[step].scalars.is_empty() {
            let scalar = self.scalar(lanes);
            let vectors = self.results[step].vectors.clone();
            self.results[step].scalars =
                vectors.iter().flat_map(|&vector| self.extract(vector, scalar)).collect();
        }
        self.results[step].scalars.clone()
    }

    fn extract(&mut self, vector: Value, scalar: Scalar) -> Values {
        let held = self.lane(vector);
        let lanes = (0..Ty::lanes(held) as u8).map(|lane| {
            let value = self.emit(Op::Vector(VectorOp::Extract(lane)), &[vector], Ty::Scalar(held));
            if scalar != Scalar::Bool {
                return value;
            }
            let zero = self.integer(held, 0);
            self.emit(Op::Compare(CompareOp::Ne), &[value, zero], Ty::BOOL)
        });
        lanes.collect()
    }

    /// The value in vectors of `scalar`, which for a `bool` is the type of the masks.
    pub fn vectors(&mut self, lanes: Lanes, scalar: Scalar) -> Values {
        let count = self.rounds / Ty::lanes(scalar);
        let step = match (self.spread(lanes), lanes) {
            (Apart, Computed(step)) => step,
            (_, Uniform(value)) => {
                return Values::from_elem(self.invariant(Some(value), scalar), count as usize);
            }
            (spread, _) => {
                let first = self.first(lanes);
                let splat = self.splat(first, scalar);
                if spread == Same {
                    return Values::from_elem(splat, count as usize);
                }
                let numbers = self.invariant(None, scalar);
                let mut vectors = Values::from_elem(self.add(splat, numbers), 1);
                let lanes = self.integer(scalar, Ty::lanes(scalar).into());
                for before in 0..count as usize - 1 {
                    let stride = self.invariant(Some(lanes), scalar);
                    vectors.push(self.add(vectors[before], stride));
                }
                return vectors;
            }
        };
        if self.results[step].vectors.is_empty() {
            let scalars = self.results[step].scalars.clone();
            let chunks = scalars.chunks(Ty::lanes(scalar) as usize);
            self.results[step].vectors = chunks.map(|chunk| self.pack(chunk, scalar)).collect();
        }
        self.resize(self.results[step].vectors.clone(), scalar)
    }

    /// The vectors that already hold a value, if any.
    pub fn held(&self, lanes: Lanes) -> Option<&Values> {
        let Computed(step) = lanes else { return None };
        Some(&self.results[step].vectors).filter(|vectors| !vectors.is_empty())
    }

    pub fn pack(&mut self, scalars: &[Value], scalar: Scalar) -> Value {
        let first = self.splat(scalars[0], scalar);
        (1..).zip(&scalars[1..]).fold(first, |vector, (lane, &value)| {
            let value = self.as_lane(value, scalar);
            self.vector(VectorOp::Insert(lane), &[vector, value], scalar)
        })
    }

    fn splat(&mut self, value: Value, scalar: Scalar) -> Value {
        let value = self.as_lane(value, scalar);
        self.vector(VectorOp::Splat, &[value], scalar)
    }

    /// A `bool` becomes 0 or -1.
    fn as_lane(&mut self, value: Value, scalar: Scalar) -> Value {
        if self.func.ty(value) != Ty::BOOL {
            return value;
        }
        let number = self.emit(Op::Convert, &[value], Ty::Scalar(scalar));
        self.emit(Op::Unary(UnaryOp::Neg), &[number], Ty::Scalar(scalar))
    }

    /// One of the [`Invariants`].
    pub fn invariant(&mut self, value: Option<Value>, scalar: Scalar) -> Value {
        if let Some(&vector) = self.invariants.get(&(value, scalar)) {
            return vector;
        }
        let here = (self.block, self.cost);
        self.block = self.round.setup.ready;
        let vector = match value {
            Some(value) => self.splat(value, scalar),
            None => {
                let numbers = (0..Ty::lanes(scalar)).map(|lane| self.integer(scalar, lane.into()));
                let numbers: Values = numbers.collect();
                self.pack(&numbers, scalar)
            }
        };
        (self.block, self.cost) = here;
        self.invariants.insert((value, scalar), vector);
        vector
    }

    /// Applies `op` to the first of each list, to the second of each, and so on.
    pub fn each(&mut self, op: Op, args: &[Values], ty: Ty) -> Values {
        let nth = |n: usize| args.iter().map(|arg| arg[n]).collect::<Values>();
        (0..args[0].len()).map(|n| self.emit(op, &nth(n), ty)).collect()
    }

    /// The type of a vector's lanes.
    pub fn lane(&self, vector: Value) -> Scalar {
        let Ty::Vector(lane) = self.func.ty(vector) else { unreachable!("expected a vector") };
        lane
    }

    pub fn integer(&mut self, scalar: Scalar, bits: u64) -> Value {
        self.func.literal(Literal::from_bits(scalar, bits))
    }

    fn plus(&mut self, value: Value, count: u32) -> Value {
        let (1.., ty @ Ty::Scalar(scalar)) = (count, self.func.ty(value)) else { return value };
        let count = self.integer(scalar, count.into());
        self.emit(Op::Binary(BinaryOp::Add), &[value, count], ty)
    }

    fn add(&mut self, a: Value, b: Value) -> Value {
        self.vector(VectorOp::Binary(BinaryOp::Add), &[a, b], self.lane(a))
    }

    pub fn vector(&mut self, op: VectorOp, args: &[Value], lane: Scalar) -> Value {
        self.emit(Op::Vector(op), args, Ty::Vector(lane))
    }

    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.cost += 1;
        self.func.append(self.block, op, args, ty, self.position)
    }
}
