//! Arithmetic that cannot trap, and comparisons of it.

use ilx::Scalar;

use super::{Probe, ldc};
use crate::generate::scope::Variable;
use crate::generate::{Code, optional};

impl Probe<'_> {
    pub fn some_type(&mut self) -> Scalar {
        if self.g.one_in(6) { self.g.integer_type() } else { self.main }
    }

    pub fn some_sequence(&mut self) -> Variable {
        self.g.pick(&self.sequences).expect("there is a sequence")
    }

    pub fn some_variable(&mut self) -> (Code, Scalar) {
        let all = &self.g.frame.variables;
        let index = if self.g.rng.bool() { all.len() - 1 } else { self.g.rng.usize(..all.len()) };
        (all[index].load.clone(), all[index].ty.as_scalar().expect("variables are integers"))
    }

    pub fn constant(&mut self, scalar: Scalar) -> Code {
        let near = self.landmarks[self.g.rng.usize(..3)].wrapping_add(self.g.rng.i64(-1..=1));
        ldc(scalar, if self.g.one_in(3) { self.g.rng.i64(-1..9) } else { near })
    }

    /// What a variable is stepped or offset by.
    pub fn stride(&mut self, scalar: Scalar) -> Code {
        if self.g.one_in(10) {
            return self.constant(scalar);
        }
        ldc(scalar, [1, 1, 1, 1, 2, 2, 3, 4][self.g.rng.usize(..8)])
    }

    pub fn atom(&mut self, scalar: Scalar) -> Code {
        let load = match self.g.rng.u32(..8) {
            0 | 1 => return self.constant(scalar),
            2 => self.some_sequence().load + "ldlen; ",
            _ => self.some_variable().0,
        };
        format!("{load}conv {}; ", scalar.name())
    }

    pub fn term(&mut self, scalar: Scalar) -> Code {
        optional(&ldc(scalar, 1), &(self.atom(scalar) + &self.operations(scalar)))
    }

    pub fn operations(&mut self, scalar: Scalar) -> Code {
        let count = [0, 0, 0, 1, 1, 1, 2, 3][self.g.rng.usize(..8)];
        (0..count).map(|_| optional("", &self.operation(scalar))).collect()
    }

    /// Code that changes the number on the stack, and cannot trap.
    pub fn operation(&mut self, scalar: Scalar) -> Code {
        let width = i64::from(8 * scalar.size());
        let shift = ldc(scalar, [1, 1, 1, 2, 3, width / 2, width - 1][self.g.rng.usize(..7)]);
        let (operand, ops) = match self.g.rng.u32(..16) {
            0..4 => (self.stride(scalar), "add add sub"),
            4..7 => (shift, "shl shr"),
            7 => (format!("{shift}shl; {shift}"), "shr"),
            8 => (format!("{shift}shr; {shift}"), "shl"),
            9 => (self.one_of(scalar, &[1, 3, 7, 127, 255, -2, -4]), "and and or xor"),
            10 => (self.one_of(scalar, &[2, 2, 3, 4, 7, 10, -1, -2, -5]), "mul div rem"),
            11 => (Code::new(), "neg abs not neg abs not clz ctz popcnt"),
            12 => {
                return format!("conv {}; conv {}; ", self.g.integer_type().name(), scalar.name());
            }
            13 => {
                let operand =
                    if self.g.rng.bool() { self.stride(scalar) } else { self.atom(scalar) };
                let fallback = self.atom(scalar);
                // A term may be written twice, so its labels are in a function, which is inlined.
                let name = self.g.name("f");
                let ty = scalar.name();
                let body = self.g.checked("ldarg c; ");
                self.g.declare(format!(
                    "fn {name}(a: {ty}, b: {ty}, c: {ty}): {ty} {{ ldarg a; ldarg b; {body}ret }}"
                ));
                return format!("{operand}{fallback}call {name}; ");
            }
            _ => (self.atom(scalar), "add sub sub mul min max and or xor shl shr mulhi rotl rotr"),
        };
        format!("{operand}{}; ", self.g.word(ops))
    }

    pub fn condition(&mut self) -> Code {
        let (variable, scalar) = self.some_variable();
        let left = format!("{variable}{}", self.operations(scalar));
        let right = match self.g.rng.u32(..4) {
            0 => self.constant(scalar),
            1 => variable + &self.operations(scalar),
            _ => self.term(scalar),
        };
        let mut view = Code::new();
        if self.g.one_in(6) {
            view = format!("conv {}; ", self.g.integer_type().name());
        }
        format!("{left}{view}{right}{view}{}; ", self.g.word("clt cle cgt cge clt cge ceq cne"))
    }

    pub fn one_of(&mut self, scalar: Scalar, numbers: &[i64]) -> Code {
        ldc(scalar, numbers[self.g.rng.usize(..numbers.len())])
    }
}
