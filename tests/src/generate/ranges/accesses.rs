//! Uses of an index, behind guards that may or may not be enough.

use ilx::Scalar;

use super::{MAX_LENGTH, Probe, ldc};
use crate::generate::scope::Variable;
use crate::generate::types::{Head, Ty};
use crate::generate::{Code, NOTE, optional};

impl Probe<'_> {
    /// Reads or writes an element, after some attempt to keep the index in range.
    pub fn access(&mut self) -> Code {
        let (mut index, mut scalar) = self.some_variable();
        if self.g.one_in(4) {
            index += &self.operation(scalar);
        }
        // The guards see the index either before it is widened or after.
        if self.g.one_in(2) {
            index += "conv i64; ";
            scalar = Scalar::I64;
        }
        let skip = self.g.name("L");
        let below = match self.g.rng.u32(..8) {
            0..4 => format!("{index}{}clt; brtrue {skip}\n", ldc(scalar, 0)),
            4 => {
                let bound = self.one_of(scalar, &[-1, 0, 1]);
                let test = self.g.word("clt cle ceq");
                format!("{index}{}{bound}{test}; brtrue {skip}\n", self.operations(scalar))
            }
            _ => Code::new(),
        };
        let (above, sequence) = if self.g.rng.u32(..5) < 2 {
            self.sized_to_fit(&index, scalar, &skip)
        } else {
            let sequence = self.some_sequence();
            let length = format!("{}ldlen; conv {}; ", sequence.load, scalar.name());
            (optional("", &self.kept_below(&mut index, scalar, &length, &skip)), sequence)
        };
        if self.g.one_in(8) {
            index += &self.operation(scalar);
        }
        let place = format!("{}{index}conv i64; ", sequence.load);
        let access = match sequence.ty.args.first() {
            Some(element) if self.g.one_in(3) => format!("{place}{index}conv {element}; stelem\n"),
            _ => format!("{place}ldelem; conv i64; {NOTE}"),
        };
        format!("{}{above}{access}{skip}: ", optional("", &below))
    }

    /// A test that jumps to `skip` if `index` looks too large, or else a change to `index`.
    fn kept_below(&mut self, index: &mut Code, scalar: Scalar, length: &str, skip: &str) -> Code {
        let stride = self.stride(scalar);
        let test = match self.g.rng.u32(..12) {
            0..3 => format!("{index}{length}{}; ", self.g.word("cge cge cge cgt ceq")),
            3 => format!("{index}{stride}add; {length}{}; ", self.g.word("cgt cge")),
            4 => format!("{index}{length}{stride}sub; {}; ", self.g.word("cgt cge")),
            5 => format!("{length}{index}sub; {stride}clt; "),
            6 => {
                let unsigned = self.g.word("u64 u64 u32 u8");
                format!("{index}conv {unsigned}; {length}conv {unsigned}; cge; ")
            }
            // Both sides doubled, as where a language keeps a tag bit.
            7 => format!("{index}{one}shl; {length}{one}shl; cge; ", one = ldc(scalar, 1)),
            8 => format!("{index}{}cge; ", self.constant(scalar)),
            9 => {
                *index += &match self.g.rng.u32(..3) {
                    0 => format!("{length}{}; ", self.g.word("rem rem min")),
                    1 => format!("abs; {length}rem; "),
                    _ => format!("{length}{}sub; {}; ", ldc(scalar, 1), self.g.word("min and")),
                };
                format!("{length}{}ceq; ", ldc(scalar, 0))
            }
            _ => return Code::new(),
        };
        format!("{test}brtrue {skip}\n")
    }

    /// Makes an array that is meant to be long enough for `index`.
    fn sized_to_fit(&mut self, index: &str, scalar: Scalar, skip: &str) -> (Code, Variable) {
        let size = self.g.local(&Ty::scalar(scalar));
        let fits = self.g.name("L");
        let needed = format!("{index}{}add; ", self.stride(scalar));
        let first = match self.g.rng.u32(..3) {
            0 => ldc(scalar, 4),
            1 => self.atom(scalar),
            _ => format!("{}ldlen; conv {}; ", self.some_sequence().load, scalar.name()),
        };
        let has = &size.load;
        let growth = match self.g.rng.u32(..6) {
            0 | 1 => format!("{needed}{has}cle; brtrue {fits}\n{}", size.assign(&needed)),
            2 => format!("{index}{has}clt; brtrue {fits}\n{}", size.assign(&needed)),
            3 => size.assign(&format!("{has}{needed}max; ")),
            4 => size.assign(&format!("{needed}{}", self.operations(scalar))),
            _ => {
                let larger = format!("{has}{}", self.g.word("dup;add; dup;mul;"));
                let test = format!("{index}{has}clt; ");
                format!("{test}brtrue {fits}\n{}{test}brfalse {skip}\n", size.assign(&larger))
            }
        };
        let ty = Ty::new(Head::Array, [Ty::scalar(Scalar::U8)]);
        let (make, load) = self.g.keep(&ty, &format!("{has}conv i64; ldc u8 7; newarr u8; "));
        let code = format!(
            "{}{growth}\n{fits}: {has}conv i64; ldc i64 {MAX_LENGTH}; cgt; brtrue {skip}\n{make}",
            size.assign(&first)
        );
        (code, Variable::constant(ty, load))
    }
}
