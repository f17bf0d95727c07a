//! The primitives on arrays, strings and bytes. A `bytes` is a struct around an array.

use ilx::expr::Expr;
use ilx::{CompareOp, Scalar, Type, TypeKind};

use super::Translator;
use super::number::INT;
use crate::types::Builtin;

impl Translator<'_> {
    pub(super) fn sequence_operation(
        &mut self,
        operation: &str,
        operands: &[Expr],
        params: &[Type],
        result: Type,
    ) -> Option<Expr> {
        let b = self.b;
        let is_bytes = |ty| {
            matches!(b.kind(ty), TypeKind::Named(id, _)
                if self.types.layouts.get(&id).is_some_and(|own| own.builtin == Some(Builtin::Bytes)))
        };
        // The operand at an index, as a sequence of ILX or as a plain number.
        let items =
            |at: usize| if is_bytes(params[at]) { b.field(operands[at], 0) } else { operands[at] };
        let number = |at: usize| self.plain(operands[at]);
        let as_result = |made| if is_bytes(result) { b.construct(result, &[made]) } else { made };
        let access = match (operation, operands.len()) {
            ("make", 2) => as_result(b.new_array(params[1], number(0), operands[1])),
            ("length", 1) => self.represent(b.length(items(0)), INT),
            ("slice", 3) => as_result(match (params[0] == Type::STR, result == Type::STR) {
                (false, true) => b.new_string(items(0), number(1), number(2)),
                (true, false) => b.new_bytes(items(0), number(1), number(2)),
                _ => b.slice(items(0), number(1), number(2)),
            }),
            ("concat", 2) => as_result(b.concat(items(0), items(1))),
            ("copy", 5) => b.copy_elements(items(0), number(1), items(2), number(3), number(4)),
            ("fill", 4) => b.fill_elements(items(0), number(1), number(2), operands[3]),
            ("get" | "unsafe_get", 2) => b.element(items(0), number(1)),
            ("set" | "unsafe_set", 3) => b.set_element(items(0), number(1), operands[2]),
            _ => return None,
        };
        if !matches!(operation, "get" | "set") {
            return Some(access);
        }
        let [index, length] = [number(1), b.length(items(0))].map(|n| b.convert(Scalar::U64, n));
        let outside = self.raise("Invalid_argument", &[b.string("index out of bounds")]);
        Some(b.if_(b.compare(CompareOp::Lt, index, length), access, outside))
    }
}
