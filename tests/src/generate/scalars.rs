//! Arithmetic, conversions and conditions, with the constants that lie on their edges.

use ilx::{Literal, Scalar};

use super::types::{Head, Ty};
use super::{Code, Generator};

impl Generator {
    pub fn literal(&mut self, scalar: Scalar) -> String {
        match scalar {
            Scalar::Bool => self.word("true false").into(),
            Scalar::F32 | Scalar::F64 => self
                .word("0.0 -0.0 1.0 -1.0 2.0 0.5 -2.5 0.1 3.0 255.9 -129.0 1e-30 1e30 16777217.0 2147483648.0 9223372036854775808.0 inf -inf nan")
                .into(),
            _ => {
                let power = 1u64 << self.rng.u32(..8 * scalar.size());
                let sign = 1u64 << (8 * scalar.size() - 1);
                let bits = match self.rng.u32(..12) {
                    0..6 => self.rng.u64(..5),
                    6 => self.rng.u64(..4).wrapping_neg(),
                    7 => sign - self.rng.u64(..2),
                    8 => power - self.rng.u64(..2),
                    9 => power.wrapping_neg(),
                    10 => self.rng.u64(..130),
                    _ => self.rng.u64(..),
                };
                let bits = Literal::from_bits(scalar, bits).bits();
                if scalar.is_signed() { (bits as i64).to_string() } else { bits.to_string() }
            }
        }
    }

    pub fn constant(&mut self, scalar: Scalar) -> Code {
        format!("ldc {} {}; ", scalar.name(), self.literal(scalar))
    }

    /// A constant, or a number that the optimiser is unlikely to know.
    pub fn scalar_leaf(&mut self, scalar: Scalar) -> Code {
        let (from, load) = match (self.rng.u32(..8), self.variable(|v| v.ty.as_scalar().is_some()))
        {
            (0, _) => (Ty::I64, "call next; ".into()),
            (1, _) => (Ty::I64, "ldsfld state; ldc i64 61; shr; ".into()),
            (2..5, Some(variable)) => (variable.ty, variable.load),
            _ => return self.constant(scalar),
        };
        match (from.as_scalar(), scalar) {
            (Some(Scalar::Bool), Scalar::Bool) => load,
            (Some(from), Scalar::Bool) => {
                load + &self.constant(from) + self.word("clt; cge; cne;") + " "
            }
            _ => format!("{load}conv {}; ", scalar.name()),
        }
    }

    pub fn operation(&mut self, scalar: Scalar) -> Option<Code> {
        let ty = Ty::scalar(scalar);
        if scalar == Scalar::Bool {
            return self.condition();
        }
        Some(match self.rng.u32(..16) {
            0..4 => format!("{}conv {ty}; ", self.digest_variable()),
            4 => {
                let from = Ty::scalar(self.scalar());
                format!("{}conv {ty}; ", self.expr(&from))
            }
            5 => {
                let fits = |from: &Scalar| from.is_integer() && from.size() == scalar.size();
                let from: Vec<Scalar> = Scalar::ALL.into_iter().filter(fits).collect();
                let from = Ty::scalar(self.pick(&from)?);
                format!("{}bitcast {ty}; ", self.expr(&from))
            }
            6 if scalar.is_float() => {
                format!(
                    "{}{}; ",
                    self.expr(&ty),
                    self.word("neg abs sqrt floor ceil trunc nearest")
                )
            }
            6 => format!("{}{}; ", self.expr(&ty), self.word("neg abs not clz ctz popcnt")),
            7 if self.one_in(3) => self.through_buffer(scalar),
            8 if self.one_in(4) => {
                let constant = self.constant(scalar);
                self.disguise(&ty, &constant)
            }
            7 if self.one_in(2) => format!("{}cmpstr; conv {ty}; ", self.exprs([&Ty::STR; 2])),
            7 => format!("{}ldlen; conv {ty}; ", self.expr(&Ty::STR)),
            9 if scalar.is_integer() => {
                let operands = self.expr(&ty) + &self.expr(&ty);
                let fallback = self.scalar_leaf(scalar);
                operands + &self.checked(&fallback)
            }
            _ => self.binary(scalar),
        })
    }

    /// Arithmetic on the two integers on the stack, for which `fallback` stands in if it overflows.
    pub fn checked(&mut self, fallback: &str) -> Code {
        let op = self.word("add add sub mul");
        let [overflow, end] = [(); 2].map(|()| self.name("L"));
        format!("{op}.ovf {overflow}; br {end}\n{overflow}: {fallback}\n{end}: ")
    }

    fn binary(&mut self, scalar: Scalar) -> Code {
        let ty = Ty::scalar(scalar);
        let op = if scalar.is_float() {
            self.word("add add sub mul mul div min max")
        } else {
            self.word(
                "add add add sub sub mul mul div rem min max and or xor shl shr mulhi rotl rotr",
            )
        };
        let left = self.expr(&ty);
        let mut right = match self.rng.u32(..10) {
            0 => "dup; ".into(),
            1..4 => self.constant(scalar),
            _ => self.expr(&ty),
        };
        let may_be_zero = !right.starts_with("ldc") || right.ends_with(" 0; ");
        if scalar.is_integer() && matches!(op, "div" | "rem") && may_be_zero && !self.is_risky() {
            right += &format!("ldc {ty} 1; or; ");
        }
        format!("{left}{right}{op}; ")
    }

    /// An element of a constant table, or of private memory that was just written.
    fn through_buffer(&mut self, scalar: Scalar) -> Code {
        let ty = Ty::scalar(scalar);
        let buffer = if self.one_in(2) {
            format!("ldbuf {ty} [{}]; ", self.several(2..=4, |g| g.literal(scalar)).join(", "))
        } else {
            format!("newbuf private {ty} 3; dup; {}{}stelem; ", self.index(), self.small_expr(&ty))
        };
        format!("{buffer}{}ldelem; ", self.index())
    }

    fn condition(&mut self) -> Option<Code> {
        let ty = self.any_type();
        Some(match self.rng.u32(..12) {
            0 => format!("{}{}; ", self.exprs([&Ty::BOOL, &Ty::BOOL]), self.word("and or xor")),
            1 => self.expr(&Ty::BOOL) + "not; ",
            2 if self.is_object_type(&ty) => self.expr(&ty) + "isnull; ",
            3 => format!("{}box {ty}; isinst {}; ", self.expr(&ty), self.any_type()),
            4 => self.class_test(&ty)?,
            5 => {
                let (case, fields) = self.pick(&self.decl(&ty)?.cases)?;
                let compares = fields.is_empty() && self.one_in(2);
                let (before, after) = if compares { ("newdata", "ceq; ") } else { ("isdata", "") };
                format!("{}{before} {ty}::{case}; {after}", self.expr(&ty))
            }
            8 => self.compare_with_itself()?,
            9 if self.one_in(2) => self.compare_two_makings()?,
            6 | 7 if self.has_exact_equality(&ty) => {
                format!("{}{}; ", self.exprs([&ty, &ty]), self.word("ceq cne"))
            }
            _ => {
                let known = self.variable(|variable| variable.ty.as_scalar().is_some());
                let ty = known.map_or_else(|| Ty::scalar(self.scalar()), |variable| variable.ty);
                let left = self.expr(&ty);
                let right =
                    if self.one_in(2) { self.constant(ty.as_scalar()?) } else { self.expr(&ty) };
                format!("{left}{right}{}; ", self.word("ceq cne clt cle cgt cge"))
            }
        })
    }

    /// Tests a function for a closure that has its type, or an object for a subclass.
    fn class_test(&mut self, ty: &Ty) -> Option<Code> {
        let (test, class) = match &ty.head {
            Head::Named(name) => {
                let below =
                    self.decls.iter().filter(|decl| decl.bases.iter().any(|b| **b == **name));
                let subclass = self.rng.choice(below.collect::<Vec<_>>())?;
                ("isinst", Ty::named(&subclass.name, ty.args.clone()).to_string())
            }
            _ => ("isclo", self.known_closure(ty)?.name),
        };
        Some(format!("{}{test} {class}; ", self.expr(ty)))
    }

    /// Whether the language fixes the result of `ceq` on any two values of `ty`.
    pub fn has_exact_equality(&self, ty: &Ty) -> bool {
        match (&ty.head, self.decl(ty)) {
            (Head::Unit | Head::Str | Head::Scalar(_) | Head::Pointer, _) => true,
            (_, Some(decl)) if decl.has_identity => true,
            (_, Some(decl)) if decl.is_class => decl.fields.iter().any(|field| field.mutable),
            (_, Some(decl)) if decl.cases.is_empty() => {
                decl.fields.iter().all(|field| self.has_exact_equality(&field.ty))
            }
            (_, Some(decl)) => decl.cases.iter().all(|(_, fields)| fields.is_empty()),
            _ => false,
        }
    }
}
