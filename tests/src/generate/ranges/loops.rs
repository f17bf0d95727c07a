//! Loops whose counters start, step and stop in assorted ways.

use ilx::Scalar;

use super::{Probe, ldc};
use crate::generate::types::Ty;
use crate::generate::{Code, optional};

/// How a counter moves.
struct Course {
    start: Code,
    /// This may read the counter, which then holds `start`.
    limit: Code,
    step: Code,
    /// The comparison of the counter with its limit.
    goes_on: &'static str,
    /// Whether that test is sure to fail within a few rounds.
    ends: bool,
}

impl Probe<'_> {
    /// A loop with its own counter, up or down, tested before the body, after it or both.
    pub fn a_loop(&mut self) -> Code {
        let scalar = self.some_type();
        let counter = self.g.local(&Ty::scalar(scalar));
        let Course { start, limit, step, goes_on, ends } = self.course(scalar, &counter.load);
        let (set_limit, limit) = self.g.keep(&counter.ty, &limit);
        let [top, next, done] = ["L"; 3].map(|prefix| self.g.name(prefix));
        let mut setup = counter.assign(&start) + &set_limit;
        let mut step = counter.assign(&format!("{}{step}", counter.load));
        let test = |compare: &str| format!("{}{limit}{compare}; ", counter.load);
        if !ends {
            let fuel = self.g.local(&Ty::I64);
            setup += &fuel.assign("ldc i64 5; ");
            let spend = fuel.assign(&format!("{}ldc i64 1; sub; dup; ", fuel.load));
            step += &format!("{spend}ldc i64 0; ceq; brtrue {done}; ");
        }

        self.g.frame.variables.push(if ends {
            counter.clone().read_only()
        } else {
            counter.clone()
        });
        self.exits.extend([next.clone(), done.clone()]);
        let body = self.block(0..=1) + &optional("", &self.access()) + &self.block(0..=2);
        self.exits.truncate(self.exits.len() - 2);
        self.g.frame.variables.pop();

        let body = format!("{body}{next}: ");
        let enter = format!("{}brfalse {done}\n", test(goes_on));
        let again = format!("{}brtrue {top}\n", test(goes_on));
        let code = match self.g.rng.u32(..if ends { 3 } else { 6 }) {
            0 | 1 => format!("{top}: {enter}{body}{step}br {top}\n"),
            2 => format!("{enter}{top}: {body}{step}{again}"),
            3 => format!("{top}: {body}{step}{again}"),
            4 => format!("{top}: {body}{step}br {top}\n"),
            // ML's `for`, which stops at its last value and so need not step past it.
            _ => {
                let more = test(self.g.word("cne clt cgt"));
                format!("{enter}{top}: {body}{more}brfalse {done}\n{step}br {top}\n")
            }
        };
        format!("{setup}\n{code}{done}: ")
    }

    fn course(&mut self, scalar: Scalar, counter: &str) -> Course {
        let is_down = self.g.one_in(3);
        let (op, short, within) =
            if is_down { ("sub", "cgt", "cge") } else { ("add", "clt", "cle") };
        let stride = self.stride(scalar);
        let step = format!("{stride}{op}; ");
        let length = format!("{}ldlen; conv {}; ", self.some_sequence().load, scalar.name());
        let start = if self.g.one_in(3) { self.term(scalar) } else { self.constant(scalar) };
        let any_test = [short, short, within, "cne"][self.g.rng.usize(..4)];
        match self.g.rng.u32(..8) {
            // A whole number of strides, so that the counter meets its limit even if it wraps.
            0 | 1 => {
                let rounds = self.atom(scalar) + &ldc(scalar, 3) + "and; ";
                let limit = format!("{counter}{rounds}{stride}mul; {op}; ");
                let goes_on = if self.g.one_in(2) { short } else { "cne" };
                Course { start, limit, step, goes_on, ends: true }
            }
            // Along a sequence, give or take a step.
            2..5 => {
                let mut ends = [ldc(scalar, 0), length];
                for end in &mut ends {
                    if self.g.one_in(3) {
                        *end += &format!("{}{}; ", self.stride(scalar), self.g.word("sub sub add"));
                    }
                }
                if is_down {
                    ends.reverse();
                }
                let [start, limit] = ends;
                Course { start, limit, step, goes_on: any_test, ends: false }
            }
            _ => {
                let step = if self.g.one_in(5) { self.operation(scalar) } else { step };
                Course { start, limit: self.term(scalar), step, goes_on: any_test, ends: false }
            }
        }
    }
}
