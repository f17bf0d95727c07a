//! Characters, which ILX holds as `u32`s.

use ilx::Type;

use crate::control::trap_if;
use crate::ty::Declarer;
use crate::{Exp, Ty};

impl Ty for char {
    fn declare(_: &mut Declarer) -> Type {
        Type::U32
    }
}

impl From<char> for Exp<char> {
    fn from(character: char) -> Exp<char> {
        Exp::new(Exp::from(u32::from(character)).atom)
    }
}

impl Exp<char> {
    /// Its Unicode scalar value.
    pub fn code(self) -> Exp<u32> {
        Exp::new(self.atom)
    }

    /// The character with this code. It traps `unreachable` if there is none.
    #[track_caller]
    pub fn from_code(code: Exp<u32>) -> Exp<char> {
        let is_surrogate = code.ge(0xD800) & code.le(0xDFFF);
        trap_if(is_surrogate | code.gt(u32::from(char::MAX)));
        Exp::new(code.atom)
    }
}
