//! Probes of what an optimiser believes about integers.
//!
//! A probe steps a few variables through loops, and uses them as indices, lengths and divisors
//! behind the guards that programmers write. Many of those guards are right only until a sum wraps,
//! or are out by one, and the arguments lie where that shows.

mod accesses;
mod loops;
mod terms;

use ilx::{Literal, Scalar};

use super::scope::Variable;
use super::types::{Head, Ty};
use super::{Code, Generator, NOTE, optional};

/// No array is longer. This is past the end of the 8-bit types, so that they can wrap inside one.
const MAX_LENGTH: u32 = 300;

impl Generator {
    pub fn range_probe(&mut self) {
        let main = if self.one_in(2) { Scalar::I64 } else { self.integer_type() };
        let landmarks = [(); 3].map(|()| self.landmark(main));
        let argument = |g: &mut Generator| match g.rng.u32(..8) {
            0..3 => g.rng.i64(-1..9),
            3..5 => landmarks[g.rng.usize(..3)].wrapping_add(g.rng.i64(-1..=1)),
            _ => g.landmark(main),
        };
        self.probe(32, argument, |g| {
            let inputs = std::mem::take(&mut g.frame.variables);
            let done = g.name("L");
            let exits = vec![done.clone()];
            let mut probe = Probe { g, main, landmarks, sequences: Vec::new(), exits };
            format!("{}{done}: ", probe.body(&inputs))
        });
    }

    fn integer_type(&mut self) -> Scalar {
        let integers: Vec<Scalar> = Scalar::ALL.into_iter().filter(|it| it.is_integer()).collect();
        self.pick(&integers).expect("there are integer types")
    }

    /// A number at or near a place where `scalar`, its double or a narrower type wraps.
    fn landmark(&mut self, scalar: Scalar) -> i64 {
        let width = 8 * scalar.size();
        let end = if scalar.is_signed() { 1i128 << (width - 1) } else { 1 << width };
        let place = match self.rng.u32(..10) {
            0..5 => end,
            5 => end / 2,
            6 => -end / 2,
            7 => 1 << [7, 8, 15, 16, 31, 32][self.rng.usize(..6)],
            _ => self.rng.i128(..).rem_euclid(12),
        };
        (place + [-1, -1, -1, 0, 0, 1, -2, -3][self.rng.usize(..8)]) as i64
    }
}

struct Probe<'a> {
    g: &'a mut Generator,
    /// The type of most variables.
    main: Scalar,
    /// Constants and arguments cluster round these, so that tests meet at their boundaries.
    landmarks: [i64; 3],
    /// The arrays, strings and buffers, none of which is replaced.
    sequences: Vec<Variable>,
    /// Where a statement may jump: the probe's end, and then two labels for each enclosing loop.
    exits: Vec<String>,
}

impl Probe<'_> {
    fn body(&mut self, inputs: &[Variable]) -> Code {
        let mut code = Code::new();
        for _ in 0..self.g.rng.u32(1..=2) {
            let input = &inputs[self.g.rng.usize(..inputs.len())];
            code += &self.sequence(&input.load);
        }
        for input in &inputs[..self.g.rng.usize(1..=3)] {
            let scalar = self.some_type();
            let value = match self.g.rng.u32(..8) {
                0 => self.constant(scalar),
                _ => format!("{}conv {}; ", input.load, scalar.name()),
            };
            code += &self.g.bind(&Ty::scalar(scalar), &value);
        }
        code += &self.block(0..=2);
        code += &optional("", &self.a_loop());
        code + &self.block(0..=1)
    }

    fn sequence(&mut self, input: &str) -> Code {
        let length = match self.g.rng.u32(..6) {
            0 => format!("ldc i64 {}; ", self.g.word("0 1 4 8 127 128 129 255 256 257")),
            1 => format!("{input}ldc i64 255; and; ldc i64 2; add; "),
            _ => format!("{input}ldc i64 7; and; "),
        };
        let element = Ty::scalar(self.g.integer_type());
        let (ty, value) = match self.g.rng.u32(..8) {
            0 => {
                let bytes = format!("ldc i64 {MAX_LENGTH}; ldc u8 7; newarr u8; ");
                (Ty::STR, format!("{bytes}ldc i64 0; {length}newstr; "))
            }
            1 => {
                let value = format!("newbuf private {element} {}; ", self.g.word("1 4 8 256"));
                (Ty::named("buffer.private", [element]), value)
            }
            _ => {
                let value = format!("{length}ldc {element} 7; newarr {element}; ");
                (Ty::new(Head::Array, [element]), value)
            }
        };
        let (store, load) = self.g.keep(&ty, &value);
        self.sequences.push(Variable::constant(ty, load));
        store + "\n"
    }

    fn block(&mut self, count: std::ops::RangeInclusive<usize>) -> Code {
        (0..self.g.rng.usize(count)).map(|_| optional("", &self.statement())).collect()
    }

    fn statement(&mut self) -> Code {
        let may_nest = self.g.budget > 0;
        self.g.budget = self.g.budget.saturating_sub(4);
        match self.g.rng.u32(..16) {
            0..3 => self.assignment(),
            3 | 4 if may_nest => {
                let test = self.condition();
                let [other, done] = ["L"; 2].map(|prefix| self.g.name(prefix));
                let first = self.block(1..=2);
                let second = self.block(0..=1);
                format!("{test}brfalse {other}\n{first}br {done}\n{other}: {second}{done}: ")
            }
            5 => {
                let exit = self.g.pick(&self.exits).expect("the probe has an end");
                format!("{}brtrue {exit}\n", self.condition())
            }
            6 if may_nest && self.exits.len() < 5 => self.a_loop(),
            7 | 8 => format!("{}conv i64; {NOTE}", self.condition()),
            9 => format!("{}conv i64; {NOTE}", self.term(self.main)),
            10 => self.division(),
            11 => {
                let [first, second, done] = ["L"; 3].map(|prefix| self.g.name(prefix));
                let test = format!("{}switch [{first}, {second}, {first}]\n", self.term(self.main));
                let [one, two] = [(); 2].map(|()| self.term(self.main) + "conv i64; " + NOTE);
                format!("{test}br {done}\n{first}: {one}{second}: {two}{done}: ")
            }
            // A trap before the first loop would keep the most telling arguments out of it.
            _ if self.exits.len() == 1 && !self.g.one_in(4) => self.assignment(),
            _ => self.access(),
        }
    }

    fn assignment(&mut self) -> Code {
        let writable = self.g.frame.variables.iter().filter(|variable| variable.store.is_some());
        let variable = self.g.rng.choice(writable.collect::<Vec<_>>()).cloned();
        let variable = variable.expect("the inputs can be written");
        let scalar = variable.ty.as_scalar().expect("variables are integers");
        let value = if self.g.one_in(2) {
            format!("{}{}", variable.load, self.operation(scalar))
        } else {
            self.term(scalar)
        };
        variable.assign(&value) + "\n"
    }

    /// Divides by something that may have been tested before its last step.
    fn division(&mut self) -> Code {
        let (variable, scalar) = self.some_variable();
        let skip = self.g.name("L");
        let test = format!("{variable}{}{}; ", ldc(scalar, 0), self.g.word("ceq ceq cle clt cge"));
        let divisor = variable + &self.operations(scalar);
        let op = self.g.word("div rem");
        let result = format!("{}{divisor}{op}; {}", self.term(scalar), self.operations(scalar));
        format!("{test}brtrue {skip}\n{result}conv i64; {NOTE}{skip}: ")
    }
}

/// Loads `number`, wrapped to `scalar`.
fn ldc(scalar: Scalar, number: i64) -> Code {
    let bits = Literal::from_bits(scalar, number as u64).bits();
    let digits = if scalar.is_signed() { (bits as i64).to_string() } else { bits.to_string() };
    format!("ldc {} {digits}; ", scalar.name())
}
