//! ILX's operations on scalars, exactly, in a language that leaves many of them undefined.

use ilx::{BinaryOp, CheckedOp, CompareOp, Scalar, UnaryOp};
use ilx_lower::analysis::ranges::Interval;
use ilx_lower::ssa::{Op, Value};

use super::Emitter;
use crate::translate::c::{Expr, scalar_type};

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, inst: Value) -> Expr {
        let result = self.operation(inst);
        self.arithmetic_result(inst, result)
    }

    fn operation(&mut self, inst: Value) -> Expr {
        let (func, ranges) = (&self.kernel.func, &self.facts.ranges);
        let (op, args) = (func.values[inst].op, &func.values[inst].args);
        let (from, to) = (self.scalar(args[0]), self.scalar(inst));
        let range = |operand: usize| ranges.at(func, args[operand], ranges.before(inst));
        let mut operands = args.iter().map(|&arg| self.number(arg)).collect::<Vec<_>>().into_iter();
        let mut next = || operands.next().expect("an operation has its operands");
        match op {
            Op::Unary(op) => self.unary(op, to, next(), ranges.never_wraps(inst)),
            Op::Binary(op) if to == Scalar::Bool => match op {
                BinaryOp::And => next().infix("&&", next()),
                BinaryOp::Or => next().infix("||", next()),
                _ => next().compare(CompareOp::Ne, next()),
            },
            Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max)) if to.is_float() => {
                self.float_extreme(op, to, [next(), next()])
            }
            Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max)) => {
                Expr::call(op.name(), [next().exactly(to), next().exactly(to)])
            }
            Op::Binary(BinaryOp::MulHigh) => {
                Expr::call("mul_hi", [next().exactly(to), next().exactly(to)])
            }
            Op::Binary(op @ (BinaryOp::Rotl | BinaryOp::Rotr)) => {
                self.rotation(op, to, [next(), next()])
            }
            Op::Overflows(op) => self.overflows(op, from, [next(), next()]),
            Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem))
                if is_wide_and_signed(to)
                    && range(0).has(Interval::whole(to).low)
                    && range(1).has(-1) =>
            {
                self.signed_division(op, to, [next(), next()])
            }
            Op::Binary(op) if to.is_float() => next().infix(symbol(op), next()),
            Op::Binary(op) => {
                // C does not define shifting a negative number left, even if the result fits.
                let is_defined =
                    ranges.never_wraps(inst) && (op != BinaryOp::Shl || range(0).low >= 0);
                integer(op, to, next(), next(), is_defined)
            }
            Op::Compare(op) => {
                let operands = [next(), next()].map(|operand| self.compared(operand, from));
                Expr::Compare(op, operands.into(), from.is_float())
            }
            Op::Below if range(0).low >= 0 && range(1).low >= 0 => {
                next().compare(CompareOp::Lt, next())
            }
            Op::Below => unsigned(next(), from).compare(CompareOp::Lt, next()),
            Op::Convert if from.is_float() && to.is_integer() => self.saturate(from, to, next()),
            Op::Convert => match next() {
                // A first conversion that keeps the value adds nothing.
                Expr::Prefix(_, original) if self.keeps_value(args[0]) => *original,
                operand => operand,
            }
            .cast(scalar_type(to)),
            Op::Bitcast => reinterpret(next().exactly(from), to),
            Op::Math(op) => Expr::Call(
                op.name().into(),
                operands.map(|x| self.library_operand(x, to)).collect(),
            ),
            Op::Select => match [next(), next(), next()] {
                [test, a, b] if b == Expr::Literal(false.into()) => test.infix("&&", a),
                [test, a, b] if a == Expr::Literal(true.into()) => test.infix("||", b),
                [test, a, b] => {
                    let a = if matches!(b, Expr::Literal(_)) { a.exactly(to) } else { a };
                    Expr::Choose([test, a, b].into())
                }
            },
            _ => unreachable!("{op:?} is refused or has an effect"),
        }
    }

    /// Whether `value`, where it is written out, is a cast that changes only its operand's type.
    pub(super) fn keeps_value(&self, value: Value) -> bool {
        matches!(self.kernel.func.values[value].op, Op::Convert | Op::WorkItem(..))
            && self.facts.ranges.never_wraps(value)
    }

    fn unary(&mut self, op: UnaryOp, scalar: Scalar, x: Expr, never_wraps: bool) -> Expr {
        let ty = scalar_type(scalar);
        match op {
            UnaryOp::Not if scalar == Scalar::Bool => x.negated(),
            UnaryOp::Not => narrowed(Expr::prefix("~", x.exactly(scalar)), scalar),
            UnaryOp::Neg if is_wide_and_signed(scalar) && !never_wraps => {
                reinterpret(Expr::prefix("-", unsigned(x, scalar)), scalar)
            }
            UnaryOp::Neg => narrowed(Expr::prefix("-", x.exactly(scalar)), scalar),
            UnaryOp::Abs if scalar.is_float() => Expr::call("fabs", [x]),
            // Drivers' own `abs` takes the least integer for an overflow.
            UnaryOp::Abs if scalar.is_signed() => {
                let body = format!("x < 0 ? ({ty})-(u{ty})x : x");
                self.helper(format!("abs_{ty}"), ty, &format!("{ty} x"), &body, [x])
            }
            UnaryOp::Abs => x.exactly(scalar),
            UnaryOp::Clz => Expr::call("clz", [x.exactly(scalar)]),
            UnaryOp::Popcnt => Expr::call("popcount", [x.exactly(scalar)]),
            // OpenCL 1.2 has no `ctz`. This counts the ones of a mask of the trailing zeros.
            UnaryOp::Ctz => {
                let bits = unsigned_type(scalar);
                let body = format!("popcount(({bits})(~({bits})x & (({bits})x - 1)))");
                self.helper(format!("ctz_{ty}"), ty, &format!("{ty} x"), &body, [x])
            }
            UnaryOp::Nearest => Expr::call("rint", [self.library_operand(x, scalar)]),
            UnaryOp::Sqrt | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc => {
                Expr::call(op.name(), [self.library_operand(x, scalar)])
            }
        }
    }

    /// OpenCL rotates only to the left, by a count that it takes modulo the width.
    fn rotation(&mut self, op: BinaryOp, scalar: Scalar, operands: [Expr; 2]) -> Expr {
        let (ty, bits) = (scalar_type(scalar), unsigned_type(scalar));
        let sign = if op == BinaryOp::Rotr { "-" } else { "" };
        let body = format!("as_{ty}(rotate(({bits})a, ({bits}){sign}({bits})b))");
        self.helper(format!("{}_{ty}", op.name()), ty, &format!("{ty} a, {ty} b"), &body, operands)
    }

    fn overflows(&mut self, op: CheckedOp, scalar: Scalar, operands: [Expr; 2]) -> Expr {
        let (ty, bits) = (scalar_type(scalar), unsigned_type(scalar));
        let (name, sign) = (op.wrapping().name(), symbol(op.wrapping()));
        let wrapped = format!("as_{ty}(({bits})a {sign} ({bits})b)");
        let body = match op {
            // A round trip through the type would meet NVIDIA's fault with the least `short`.
            _ if scalar.size() < 4 => {
                let Interval { low, high } = Interval::whole(scalar);
                format!("(long)a {sign} b < {low} || (long)a {sign} b > {high}")
            }
            CheckedOp::Add | CheckedOp::Sub if !scalar.is_signed() => {
                (if op == CheckedOp::Add { "a + b < a" } else { "a < b" }).into()
            }
            CheckedOp::Add => format!("({wrapped} < a) != (b < 0)"),
            CheckedOp::Sub => format!("({wrapped} > a) != (b < 0)"),
            CheckedOp::Mul if scalar.is_signed() => format!("mul_hi(a, b) != -({wrapped} < 0)"),
            CheckedOp::Mul => "mul_hi(a, b) != 0".into(),
        };
        let params = format!("{ty} a, {ty} b");
        self.helper(format!("{name}_overflows_{ty}"), "bool", &params, &body, operands)
    }

    /// `fmin` and `fmax` drop NaN, and take either zero.
    fn float_extreme(&mut self, op: BinaryOp, scalar: Scalar, operands: [Expr; 2]) -> Expr {
        let (ty, bits) =
            (scalar_type(scalar), if scalar == Scalar::F32 { "uint" } else { "ulong" });
        let (beats, merge) = if op == BinaryOp::Min { ('<', '|') } else { ('>', '&') };
        let equal = format!("as_{ty}(as_{bits}(a) {merge} as_{bits}(b))");
        let body = format!("a == b ? {equal} : a {beats} b || a != a ? a : b");
        self.helper(format!("{}_{ty}", op.name()), ty, &format!("{ty} a, {ty} b"), &body, operands)
    }

    /// The least integer divided by -1 overflows, and a CPU raises a signal.
    fn signed_division(&mut self, op: BinaryOp, scalar: Scalar, operands: [Expr; 2]) -> Expr {
        let ty = scalar_type(scalar);
        let body = match op {
            BinaryOp::Div => format!("b == -1 ? as_{ty}(-(u{ty})a) : a / b"),
            _ => "b == -1 ? 0 : a % b".into(),
        };
        self.helper(format!("{}_{ty}", op.name()), ty, &format!("{ty} a, {ty} b"), &body, operands)
    }

    /// OpenCL only recommends that its saturating conversions turn NaN into 0.
    fn saturate(&mut self, from: Scalar, to: Scalar, x: Expr) -> Expr {
        let (float, ty, Interval { low, high }) =
            (scalar_type(from), scalar_type(to), Interval::whole(to));
        let suffix = if from == Scalar::F32 { "f" } else { "" };
        let limit = ty.to_uppercase().replace("SHORT", "SHRT");
        let least = if to.is_signed() { format!("{limit}_MIN") } else { "0".into() };
        let body = format!(
            "x != x ? 0 : x <= {low}.0{suffix} ? {least} : x >= {}.0{suffix} ? {limit}_MAX : ({ty})x",
            high + 1
        );
        self.helper(format!("{float}_to_{ty}"), ty, &format!("{float} x"), &body, [x])
    }

    /// A call to a function of one expression, which is defined before the kernel.
    pub(super) fn helper<const N: usize>(
        &mut self,
        name: String,
        result: &str,
        params: &str,
        body: &str,
        args: [Expr; N],
    ) -> Expr {
        self.define(format!("{result} ilx_{name}({params})\n{{\n    return {body};\n}}\n"));
        Expr::call(format!("ilx_{name}"), args)
    }
}

/// An operation that C's own operator performs once its operands have suitable types.
fn integer(op: BinaryOp, scalar: Scalar, a: Expr, b: Expr, never_wraps: bool) -> Expr {
    let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
    let is_literal = |operand: &Expr| matches!(operand, Expr::Literal(_));
    let a = if is_literal(&a) && (is_shift || is_literal(&b)) { a.exactly(scalar) } else { a };
    // OpenCL takes the amount modulo the width of the operand, but only after promoting it.
    let b = match is_shift && scalar.size() < 4 {
        true => b.infix("&", Expr::int(i64::from(8 * scalar.size() - 1))),
        false => b,
    };
    let may_wrap = matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl);
    if may_wrap && !never_wraps && is_wide_and_signed(scalar) {
        // One unsigned operand makes the operation unsigned.
        let (a, b) = match (unwrapped(a, scalar), unwrapped(b, scalar)) {
            (Ok(a), Ok(b) | Err(b)) => (a, b),
            (Err(a), Ok(b)) if !is_shift => (a, b),
            (Err(a), Err(b)) if is_literal(&a) && !is_shift => (a, unsigned(b, scalar)),
            (Err(a), Ok(b) | Err(b)) => (unsigned(a, scalar), b),
        };
        return reinterpret(a.infix(symbol(op), b), scalar);
    }
    // Narrow operands become `int`s, whose product or left shift may still overflow.
    let overflows_int = scalar.size() < 4 && matches!(op, BinaryOp::Mul | BinaryOp::Shl);
    let a = if overflows_int && !never_wraps { a.cast("uint") } else { a };
    narrowed(a.infix(symbol(op), b), scalar)
}

/// The C type that has the bits of an integer type, and no sign.
fn unsigned_type(scalar: Scalar) -> String {
    format!("u{}", scalar_type(scalar).trim_start_matches('u'))
}

fn is_wide_and_signed(scalar: Scalar) -> bool {
    scalar.is_signed() && scalar.size() >= 4
}

/// Undoes the promotion to `int` of a narrow result.
fn narrowed(result: Expr, scalar: Scalar) -> Expr {
    if scalar.size() < 4 { result.cast(scalar_type(scalar)) } else { result }
}

pub fn reinterpret(bits: Expr, scalar: Scalar) -> Expr {
    Expr::call(format!("as_{}", scalar_type(scalar)), [bits])
}

/// The unsigned arithmetic inside a wrapped result, so that a chain of it converts only once.
fn unwrapped(value: Expr, scalar: Scalar) -> Result<Expr, Expr> {
    match value {
        Expr::Call(function, mut args)
            if function.strip_prefix("as_") == Some(scalar_type(scalar))
                && is_unsigned(&args[0], scalar) =>
        {
            Ok(args.remove(0))
        }
        value => Err(value),
    }
}

/// Whether integer arithmetic has a cast to the unsigned form of `scalar` that decides its type.
fn is_unsigned(value: &Expr, scalar: Scalar) -> bool {
    match value {
        Expr::Prefix(op, operand) if op == "-" => is_unsigned(operand, scalar),
        Expr::Prefix(cast, _) => *cast == format!("(u{})", scalar_type(scalar)),
        Expr::Infix("<<", parts) => is_unsigned(&parts[0], scalar),
        Expr::Infix("+" | "-" | "*", parts) => parts.iter().any(|part| is_unsigned(part, scalar)),
        _ => false,
    }
}

fn unsigned(value: Expr, scalar: Scalar) -> Expr {
    unwrapped(value, scalar)
        .unwrap_or_else(|value| value.cast(&format!("u{}", scalar_type(scalar))))
}

fn symbol(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "+",
        BinaryOp::Sub => "-",
        BinaryOp::Mul => "*",
        BinaryOp::Div => "/",
        BinaryOp::Rem => "%",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::Shl => "<<",
        BinaryOp::Shr => ">>",
        BinaryOp::Min | BinaryOp::Max | BinaryOp::MulHigh | BinaryOp::Rotl | BinaryOp::Rotr => {
            unreachable!("C has no operator for {op:?}")
        }
    }
}
