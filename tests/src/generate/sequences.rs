//! Slices, concatenations, copies and fills, of arrays and strings.

use ilx::Scalar;

use super::types::{Head, Ty};
use super::{Code, Generator, NOTE};

impl Generator {
    /// An array or a string that is made of others. An array has at least two elements.
    pub fn combined(&mut self, ty: &Ty) -> Option<Code> {
        if !matches!(ty.head, Head::Array | Head::Str) {
            return None;
        }
        let bytes = Ty::new(Head::Array, [Ty::scalar(Scalar::U8)]);
        // Only one operand of `concat` is of any length, so that a loop cannot double it.
        Some(match self.rng.u32(..4) {
            0 => format!("{}{}concat; ", self.expr(ty), self.short_slice(ty)),
            1 => format!("{}{}concat; ", self.short_slice(ty), self.expr(ty)),
            2 if *ty == bytes => format!("{}ldc i64 2; newbytes; ", self.start_of_range(&Ty::STR)),
            _ => self.short_slice(ty),
        })
    }

    fn short_slice(&mut self, ty: &Ty) -> Code {
        format!("{}ldc i64 2; slice; ", self.start_of_range(ty))
    }

    /// A sequence and an index that, unless the module takes risks, has two elements from it on.
    fn start_of_range(&mut self, ty: &Ty) -> Code {
        let longer = if *ty == Ty::STR { "ldstr \"xyz\"; concat; " } else { "dup; concat; " };
        format!("{}{longer}{}", self.expr(ty), self.index())
    }

    /// Copies into an array or fills it, between two looks at it. The source may be the same array.
    pub fn overwrite(&mut self, element: &Ty) -> Code {
        let ty = Ty::new(Head::Array, [element.clone()]);
        let array = self.expr(&ty);
        let (store, load) = self.keep(&ty, &array);
        let change = self.over_operands(|g| {
            let at = g.index();
            let count = g.count(&load);
            let source = match g.rng.u32(..4) {
                0 => return format!("{load}{at}{count}{}fillarr\n", g.expr(element)),
                1 if element.as_scalar() == Some(Scalar::U8) => g.start_of_range(&Ty::STR),
                1 => g.expr(&ty) + &g.index(),
                _ => return format!("{load}{at}{load}{}{count}copyarr\n", g.index()),
            };
            format!("{load}{at}{source}{}copyarr\n", g.index())
        });
        let look =
            |g: &mut Generator| format!("{load}{}ldelem; {}{NOTE}", g.index(), g.digest(element));
        let [before, after] = [(); 2].map(|()| self.over_operands(look));
        format!("{store}{before}{change}{after}")
    }

    /// A count that, unless the module takes risks, is below the length of `array`.
    fn count(&mut self, array: &str) -> Code {
        if self.rng.bool() { self.index() } else { format!("{array}ldlen; ldc i64 1; sub; ") }
    }
}
