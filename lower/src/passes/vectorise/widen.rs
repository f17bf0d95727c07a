//! Writes the steps of a round for many rounds at once.
//!
//! A *group* is as many rounds as fill a vector with the loop's narrowest type, so a wider type
//! takes several vectors. A step that has no vector form is done once for each round, and values
//! move between vectors and scalars where they must.

use ilx::{BinaryOp, CompareOp, Literal, Scalar, UnaryOp};
use rustc_hash::FxHashMap;

use super::round::Lanes::{self, Counting, Uniform, Varying};
use super::round::{Round, Step};
use crate::budgets::loops::{UNROLL_FACTOR, UNROLLED};
use crate::ssa::{Block, BufferPart, Function, Op, Ty, Value, Values, VectorOp};
use crate::world::Position;

/// Fills `wide`, where `done` rounds have been done, and gives how many more it does.
pub fn widen(func: &mut Function, round: &Round, wide: Block, done: Value) -> Option<usize> {
    let mut is_live = vec![false; round.steps.len()];
    for (index, step) in round.steps.iter().enumerate().rev() {
        is_live[index] |= step.ty == Ty::Void;
        for arg in &step.args {
            if let Varying(arg) = *arg {
                is_live[arg] |= is_live[index];
            }
        }
    }
    let live = || round.steps.iter().enumerate().filter(|(index, _)| is_live[*index]);
    let (splats, indices, results) = Default::default();
    let position = Position::default();
    let mut group =
        Group { func, round, wide, done, position, first: 0, rounds: 0, splats, indices, results };
    let values =
        live().map(|(index, step)| if step.ty == Ty::Void { step.args[2] } else { Varying(index) });
    let narrowest =
        values.map(|lanes| group.scalar(lanes)).filter(|&scalar| scalar != Scalar::Bool);
    group.rounds = narrowest.map(Ty::lanes).max()?;

    let mut groups = 1;
    while group.first < groups * group.rounds {
        group.results = vec![Widened::default(); round.steps.len()];
        live().for_each(|(index, step)| group.results[index] = group.step(step));
        if group.first == 0 {
            let size = group.func.blocks[wide].insts.len();
            groups = 1 << (UNROLLED / size).clamp(1, UNROLL_FACTOR).ilog2();
        }
        group.first += group.rounds;
    }
    Some(group.first as usize)
}

/// A step's result in one group, in whichever forms have been needed. `bool`s are held as masks.
#[derive(Clone, Default)]
struct Widened {
    vectors: Values,
    scalars: Values,
}

struct Group<'a> {
    func: &'a mut Function,
    round: &'a Round,
    wide: Block,
    done: Value,
    position: Position,
    /// How many rounds after `done` the group starts, and how many it has.
    first: u32,
    rounds: u32,
    splats: FxHashMap<(Value, Scalar), Value>,
    /// For each counting value, what it is after `done` rounds.
    indices: FxHashMap<Value, Value>,
    results: Vec<Widened>,
}

impl Group<'_> {
    fn step(&mut self, step: &Step) -> Widened {
        self.position = step.position;
        if let Op::LoadBuffer(part) | Op::StoreBuffer(part) = step.op {
            return self.access(step, part);
        }
        let Some((op, operands, result)) = self.vector_form(step) else {
            let args: Vec<_> = step.args.iter().map(|&arg| self.scalars(arg)).collect();
            return Widened { scalars: self.each(step.op, &args, step.ty), ..Widened::default() };
        };
        let args = step.args.iter().enumerate().map(|(place, &arg)| match (op, place, arg) {
            (VectorOp::Binary(BinaryOp::Shl | BinaryOp::Shr), 1, _) => self.scalars(arg),
            (VectorOp::Select, 0, _) => self.vectors(arg, Ty::mask_lane(result)),
            _ => self.vectors(arg, operands),
        });
        let args: Vec<_> = args.collect();
        Widened {
            vectors: self.each(Op::Vector(op), &args, Ty::Vector(result)),
            ..Widened::default()
        }
    }

    /// The vector operation for a step, with the lane types of its operands and of its result.
    fn vector_form(&self, step: &Step) -> Option<(VectorOp, Scalar, Scalar)> {
        use BinaryOp::{And, Div, Mul, Or, Rem, Shl, Shr, Xor};
        let Ty::Scalar(result) = step.ty else { return None };
        let operands = self.scalar(*step.args.last()?);
        if operands == Scalar::Bool {
            let mask = step.args.iter().find_map(|&arg| self.mask(arg))?;
            let op = match step.op {
                Op::Unary(op) => VectorOp::Unary(op),
                Op::Binary(op @ (And | Or | Xor)) => VectorOp::Binary(op),
                Op::Select => VectorOp::Select,
                _ => return None,
            };
            return step
                .args
                .iter()
                .all(|&arg| self.fits_mask(arg, mask))
                .then_some((op, mask, mask));
        }
        let op = match step.op {
            Op::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt)
            | Op::Binary(BinaryOp::MulHigh | BinaryOp::Rotl | BinaryOp::Rotr) => return None,
            Op::Unary(op) => VectorOp::Unary(op),
            Op::Binary(Div | Rem) if result.is_integer() => return None,
            Op::Binary(Mul) if result.size() == 1 => return None,
            Op::Binary(Shl | Shr) if !matches!(step.args[1], Uniform(_)) => return None,
            Op::Binary(op) => VectorOp::Binary(op),
            Op::Compare(op) => {
                return Some((VectorOp::Compare(op), operands, Ty::mask_lane(operands)));
            }
            Op::Select if self.fits_mask(step.args[0], Ty::mask_lane(result)) => VectorOp::Select,
            Op::Bitcast => VectorOp::Bitcast,
            Op::Convert => match (operands, result) {
                (Scalar::I32, Scalar::F32) | (Scalar::F32, Scalar::I32) => VectorOp::Convert,
                (a, b) if a.is_integer() && b.is_integer() && a.size() == b.size() => {
                    VectorOp::Bitcast
                }
                _ => return None,
            },
            _ => return None,
        };
        Some((op, operands, result))
    }

    /// A load or store at an index that counts.
    fn access(&mut self, step: &Step, part: BufferPart) -> Widened {
        let [Uniform(memory), Counting(index), ref stored @ ..] = step.args[..] else {
            unreachable!("other accesses are not widened")
        };
        let (index, stored) = (self.index(index), stored.first().copied());
        let scalar = match (stored, step.ty) {
            (Some(stored), _) => self.scalar(stored),
            (None, Ty::Scalar(scalar)) => scalar,
            _ => unreachable!("a buffer holds scalars"),
        };
        let is_dense = part.stride == scalar.size() && scalar != Scalar::Bool;
        let values = stored
            .map(|lanes| if is_dense { self.vectors(lanes, scalar) } else { self.scalars(lanes) });
        let per_access = if is_dense { Ty::lanes(scalar) } else { 1 };
        let accesses = (0..self.rounds / per_access).map(|number| {
            let offset = part.offset + (self.first + number * per_access) * part.stride;
            let part = BufferPart { offset, ..part };
            let (op, ty) = match (is_dense, values.is_some()) {
                (true, false) => (Op::Vector(VectorOp::Load(part)), Ty::Vector(scalar)),
                (true, true) => (Op::Vector(VectorOp::Store(part)), Ty::Void),
                (false, false) => (Op::LoadBuffer(part), step.ty),
                (false, true) => (Op::StoreBuffer(part), Ty::Void),
            };
            let value = values.as_ref().map(|values| values[number as usize]);
            self.emit(op, &[memory, index].into_iter().chain(value).collect::<Values>(), ty)
        });
        if is_dense {
            Widened { vectors: accesses.collect(), ..Widened::default() }
        } else {
            Widened { scalars: accesses.collect(), ..Widened::default() }
        }
    }

    /// Applies `op` to the first of each list, to the second of each, and so on.
    fn each(&mut self, op: Op, args: &[Values], ty: Ty) -> Values {
        let nth = |n: usize| args.iter().map(|arg| arg[n]).collect::<Values>();
        (0..args[0].len()).map(|n| self.emit(op, &nth(n), ty)).collect()
    }

    /// The value in each round.
    fn scalars(&mut self, lanes: Lanes) -> Values {
        let scalar = self.scalar(lanes);
        match lanes {
            Uniform(value) => Values::from_elem(value, self.rounds as usize),
            Counting(start) => {
                let (index, rounds) = (self.index(start), self.first..self.first + self.rounds);
                let add = |round: u32| {
                    let round = self.func.literal(Literal::from_bits(scalar, round.into()));
                    self.emit(Op::Binary(BinaryOp::Add), &[index, round], Ty::Scalar(scalar))
                };
                rounds.map(add).collect()
            }
            Varying(step) => {
                if self.results[step].scalars.is_empty() {
                    let vectors = self.results[step].vectors.clone();
                    self.results[step].scalars =
                        vectors.iter().flat_map(|&v| self.extract(v, scalar)).collect();
                }
                self.results[step].scalars.clone()
            }
        }
    }

    fn extract(&mut self, vector: Value, scalar: Scalar) -> Values {
        let Ty::Vector(held) = self.func.ty(vector) else { unreachable!("expected a vector") };
        let lanes = (0..Ty::lanes(held) as u8).map(|lane| {
            let value = self.emit(Op::Vector(VectorOp::Extract(lane)), &[vector], Ty::Scalar(held));
            if scalar != Scalar::Bool {
                return value;
            }
            let zero = self.func.literal(Literal::from_bits(held, 0));
            self.emit(Op::Compare(CompareOp::Ne), &[value, zero], Ty::BOOL)
        });
        lanes.collect()
    }

    /// The value in vectors of `scalar`, which for a `bool` is the type of a mask that it fits.
    fn vectors(&mut self, lanes: Lanes, scalar: Scalar) -> Values {
        let (per_vector, ty) = (Ty::lanes(scalar) as usize, Ty::Vector(scalar));
        match lanes {
            Uniform(value) => {
                return Values::from_elem(
                    self.splat(value, scalar),
                    self.rounds as usize / per_vector,
                );
            }
            Varying(step) if !self.results[step].vectors.is_empty() => {
                return self.results[step].vectors.clone();
            }
            Varying(_) | Counting(_) => {}
        }
        let scalars = self.scalars(lanes);
        let vectors = scalars.chunks(per_vector).map(|scalars| {
            let first = self.emit(Op::Vector(VectorOp::Splat), &scalars[..1], ty);
            (1..).zip(&scalars[1..]).fold(first, |vector, (lane, &value)| {
                self.emit(Op::Vector(VectorOp::Insert(lane)), &[vector, value], ty)
            })
        });
        let vectors: Values = vectors.collect();
        if let Varying(step) = lanes {
            self.results[step].vectors = vectors.clone();
        }
        vectors
    }

    /// A uniform value in every lane, made once before the loop.
    fn splat(&mut self, value: Value, scalar: Scalar) -> Value {
        let (func, ready, at) = (&mut *self.func, self.round.ready, self.position);
        *self.splats.entry((value, scalar)).or_insert_with(|| {
            let mut value = value;
            if func.ty(value) == Ty::BOOL {
                value = func.append(ready, Op::Convert, &[value], Ty::Scalar(scalar), at);
                value =
                    func.append(ready, Op::Unary(UnaryOp::Neg), &[value], Ty::Scalar(scalar), at);
            }
            func.append(ready, Op::Vector(VectorOp::Splat), &[value], Ty::Vector(scalar), at)
        })
    }

    fn index(&mut self, start: Value) -> Value {
        if let Some(&index) = self.indices.get(&start) {
            return index;
        }
        let ty = self.func.ty(start);
        let done = if ty == Ty::I64 { self.done } else { self.emit(Op::Convert, &[self.done], ty) };
        let index = self.emit(Op::Binary(BinaryOp::Add), &[start, done], ty);
        self.indices.insert(start, index);
        index
    }

    /// The lane type of the mask that a `bool` is held as, if it is.
    fn mask(&self, lanes: Lanes) -> Option<Scalar> {
        let Varying(step) = lanes else { return None };
        let Ty::Vector(mask) = self.func.ty(*self.results[step].vectors.first()?) else {
            return None;
        };
        Some(mask)
    }

    fn fits_mask(&self, lanes: Lanes, mask: Scalar) -> bool {
        matches!(lanes, Uniform(_)) || self.mask(lanes) == Some(mask)
    }

    fn scalar(&self, lanes: Lanes) -> Scalar {
        let ty = match lanes {
            Uniform(value) | Counting(value) => self.func.ty(value),
            Varying(step) => self.round.steps[step].ty,
        };
        let Ty::Scalar(scalar) = ty else { unreachable!("only scalars vary") };
        scalar
    }

    fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.func.append(self.wide, op, args, ty, self.position)
    }
}
