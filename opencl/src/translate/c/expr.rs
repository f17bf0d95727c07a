//! Expressions, and how they print.

use ilx::{CompareOp, Literal, Scalar};

use super::{Var, Variables, scalar_type};

/// An expression for an ILX value has that value. Its C type is the value's own, except that a
/// `bool`, an integer of under 32 bits or a small literal may be an `int`; see [`Expr::exactly`].
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Var(Var),
    Literal(Literal),
    /// Text that binds as tightly as a name.
    Atom(String),
    /// A unary operator or a cast.
    Prefix(String, Box<Expr>),
    Infix(&'static str, Box<[Expr; 2]>),
    /// A comparison, and whether its operands may be NaN.
    Compare(CompareOp, Box<[Expr; 2]>, bool),
    Choose(Box<[Expr; 3]>),
    Call(String, Vec<Expr>),
    /// `array[index]`, and then these `.field`s.
    Element(Box<[Expr; 2]>, String),
}

/// How tightly an expression binds. Bit operations bind looser than in C, to get parentheses
/// wherever a reader would want them.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Choice,
    Or,
    And,
    Bits,
    Comparison,
    Sum,
    Product,
    Prefix,
    Atom,
}

impl Expr {
    pub fn prefix(op: &str, operand: Expr) -> Expr {
        Expr::Prefix(op.into(), operand.into())
    }

    pub fn cast(self, ty: &str) -> Expr {
        Expr::Prefix(format!("({ty})"), self.into())
    }

    pub fn infix(self, op: &'static str, right: Expr) -> Expr {
        Expr::Infix(op, [self, right].into())
    }

    /// A comparison of integers.
    pub fn compare(self, op: CompareOp, right: Expr) -> Expr {
        Expr::Compare(op, [self, right].into(), false)
    }

    pub fn call(function: impl Into<String>, args: impl Into<Vec<Expr>>) -> Expr {
        Expr::Call(function.into(), args.into())
    }

    pub fn int(value: i64) -> Expr {
        Expr::Literal(value.into())
    }

    /// The same `scalar` with exactly that C type, as overloaded functions need.
    pub fn exactly(self, scalar: Scalar) -> Expr {
        match self {
            Expr::Literal(literal) if scalar.is_integer() && scalar.size() >= 4 => {
                let text = literal_text(literal, true);
                match text.strip_prefix('-') {
                    Some(magnitude) => Expr::prefix("-", Expr::Atom(magnitude.into())),
                    None => Expr::Atom(text),
                }
            }
            Expr::Var(_) | Expr::Element(..) => self,
            _ if scalar.size() < 4 => self.cast(scalar_type(scalar)),
            _ => self,
        }
    }

    /// The opposite of a condition.
    pub fn negated(self) -> Expr {
        use CompareOp::*;
        match self {
            Expr::Prefix(op, operand) if op == "!" => *operand,
            Expr::Compare(op, operands, is_float) if !is_float || matches!(op, Eq | Ne) => {
                let pairs = [(Eq, Ne), (Ne, Eq), (Lt, Ge), (Ge, Lt), (Gt, Le), (Le, Gt)];
                let (_, opposite) = pairs.into_iter().find(|pair| pair.0 == op).expect("all six");
                Expr::Compare(opposite, operands, is_float)
            }
            Expr::Infix(op @ ("&&" | "||"), operands) => Expr::Infix(
                if op == "&&" { "||" } else { "&&" },
                operands.map(Expr::negated).into(),
            ),
            _ => Expr::prefix("!", self),
        }
    }

    /// Calls `visit` on it and on each expression inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        let parts: &[Expr] = match self {
            Expr::Var(_) | Expr::Literal(_) | Expr::Atom(_) => &[],
            Expr::Prefix(_, operand) => std::slice::from_ref(operand),
            Expr::Infix(_, parts) | Expr::Compare(_, parts, _) | Expr::Element(parts, _) => {
                &parts[..]
            }
            Expr::Choose(parts) => &parts[..],
            Expr::Call(_, args) => args,
        };
        parts.iter().for_each(|part| part.walk(visit));
    }

    /// How many of its parts, itself included, pass `test`.
    pub fn count(&self, test: impl Fn(&Expr) -> bool) -> usize {
        let mut count = 0;
        self.walk(&mut |part| count += usize::from(test(part)));
        count
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.count(|part| *part == Expr::Var(var)) > 0
    }

    pub fn text(&self, vars: &Variables) -> String {
        let operand = |part: &Expr, loosest: Binding| match part.binding() < loosest {
            true => format!("({})", part.text(vars)),
            false => part.text(vars),
        };
        match self {
            Expr::Var(var) => vars[*var].name.clone(),
            Expr::Literal(literal) => literal_text(*literal, false),
            Expr::Atom(text) => text.clone(),
            // `--x` is another operator.
            Expr::Prefix(op, part) if op == "-" => format!("-{}", operand(part, Binding::Atom)),
            Expr::Prefix(op, part) => format!("{op}{}", operand(part, Binding::Prefix)),
            Expr::Infix(op, parts) => {
                let (left, right) = match self.binding() {
                    Binding::Sum => (Binding::Sum, Binding::Product),
                    Binding::Product => (Binding::Product, Binding::Prefix),
                    Binding::Bits => (Binding::Prefix, Binding::Prefix),
                    _ if parts[0].binding() == self.binding() => {
                        (self.binding(), Binding::Comparison)
                    }
                    _ => (Binding::Comparison, Binding::Comparison),
                };
                format!("{} {op} {}", operand(&parts[0], left), operand(&parts[1], right))
            }
            Expr::Compare(op, parts, _) => {
                let [left, right] = parts.each_ref().map(|part| operand(part, Binding::Sum));
                format!("{left} {} {right}", symbol(*op))
            }
            Expr::Choose(parts) => {
                let [condition, a, b] = parts.each_ref().map(|part| operand(part, Binding::Or));
                format!("{condition} ? {a} : {b}")
            }
            Expr::Call(function, args) => {
                let args: Vec<_> = args.iter().map(|arg| arg.text(vars)).collect();
                format!("{function}({})", args.join(", "))
            }
            Expr::Element(parts, fields) => {
                format!("{}[{}]{fields}", operand(&parts[0], Binding::Atom), parts[1].text(vars))
            }
        }
    }

    fn binding(&self) -> Binding {
        match self {
            Expr::Literal(literal) if literal_text(*literal, false).starts_with(['-', '(']) => {
                Binding::Prefix
            }
            Expr::Var(_) | Expr::Literal(_) | Expr::Atom(_) => Binding::Atom,
            Expr::Call(..) | Expr::Element(..) => Binding::Atom,
            Expr::Prefix(..) => Binding::Prefix,
            Expr::Infix("*" | "/" | "%", _) => Binding::Product,
            Expr::Infix("+" | "-", _) => Binding::Sum,
            Expr::Infix("&&", _) => Binding::And,
            Expr::Infix("||", _) => Binding::Or,
            Expr::Infix(..) => Binding::Bits,
            Expr::Compare(..) => Binding::Comparison,
            Expr::Choose(_) => Binding::Choice,
        }
    }
}

fn symbol(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Eq => "==",
        CompareOp::Ne => "!=",
        CompareOp::Lt => "<",
        CompareOp::Le => "<=",
        CompareOp::Gt => ">",
        CompareOp::Ge => ">=",
    }
}

/// A literal with every bit of its value. Unless `is_typed`, one that fits an `int` is an `int`.
fn literal_text(literal: Literal, is_typed: bool) -> String {
    let (bits, signed) = (literal.bits(), literal.bits() as i64);
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    let sign = |is_negative| if is_negative { "-" } else { "" };
    let is_small = !is_typed && signed.unsigned_abs() <= i32::MAX as u64;
    match literal.scalar() {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 if single.is_nan() => format!("as_float({bits:#x}u)"),
        Scalar::F32 if single.is_infinite() => format!("{}INFINITY", sign(single < 0.0)),
        Scalar::F32 => format!("{single:?}f"),
        Scalar::F64 if double.is_nan() => format!("as_double({bits:#x}ul)"),
        Scalar::F64 if double.is_infinite() => format!("{}(double)INFINITY", sign(double < 0.0)),
        Scalar::F64 => format!("{double:?}"),
        // The magnitude of the least integer is not of its type.
        Scalar::I32 if signed == i32::MIN.into() => "INT_MIN".into(),
        Scalar::I64 if signed == i64::MIN => "LONG_MIN".into(),
        Scalar::I64 if !is_small => format!("{signed}L"),
        Scalar::U32 if !is_small => format!("{bits}u"),
        Scalar::U64 if !is_small || signed < 0 => format!("{bits}ul"),
        _ => signed.to_string(),
    }
}
