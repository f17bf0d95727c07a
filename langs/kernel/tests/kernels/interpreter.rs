//! Scalar ILX gives the same bits on a device as in the interpreter.

use std::fmt::Write;

use fastrand::Rng;
use ilx::host::{Imports, Value};
use ilx::interpret::Interpreter;
use ilx::{BinaryOp, CompareOp, Scalar};
use ilx_kernel::{Device, DeviceKind, Options};

use crate::Outcome;

const NUMBERS: &[Scalar] = Scalar::ALL.split_at(1).1;

/// Code that turns the `u64` on the stack into a `scalar`, with its bits.
fn from_bits(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "ldc u64 1; and; ldc u64 0; cne".into(),
        _ => format!("conv u{}; bitcast {}", 8 * scalar.size(), scalar.name()),
    }
}

/// The reverse. The bits of a computed NaN are not fixed, so all NaNs give 1.
fn to_bits(scalar: Scalar) -> String {
    if scalar.is_float() { format!("call bits_{}", scalar.name()) } else { "conv u64".into() }
}

/// Runs each body, of a function from `a: u64` and `b: u64` to `u64`, on each pair of inputs.
fn check(device: &Device, bodies: &[String], inputs: &[(u64, u64)]) -> Outcome {
    let mut text = String::from("struct Pair [a: u64, b: u64]\n");
    for (float, bits) in [("f32", "u32"), ("f64", "u64")] {
        writeln!(
            text,
            "fn bits_{float}(x: {float}): u64 {{
               ldarg x; ldarg x; ceq; brtrue number; ldc u64 1; ret
               number: ldarg x; bitcast {bits}; conv u64; ret }}"
        )?;
    }
    let (count, mut calls) = (bodies.len(), String::new());
    for (n, body) in bodies.iter().enumerate() {
        writeln!(text, "fn f{n}(a: u64, b: u64): u64 {{ {body} }}")?;
        writeln!(
            calls,
            "ldarg out; workitem global_id 0; ldc i64 {count}; mul; ldc i64 {n}; add
             ldloc in; ldfld Pair::a; ldloc in; ldfld Pair::b; call f{n}; stelem"
        )?;
    }
    writeln!(
        text,
        "fn k(inputs: buffer<Pair>, out: buffer<u64>): unit {{
           local in: Pair
           ldarg inputs; workitem global_id 0; ldelem; stloc in
           {calls} ldunit; ret }}"
    )?;
    let module = ilx::parse("generated.ilx", &text)?.verify()?;
    let kernel = device.compile(&ilx_opencl::translate(&module, "k", &Options::default())?)?;
    let (pairs, out) = (device.buffer(inputs)?, device.zeroed::<u64>(inputs.len() * count)?);
    kernel.launch(inputs.len(), &[(&pairs).into(), (&out).into()])?;

    let mut interpreter = Interpreter::new(&module, Imports::new())?;
    let (results, mut wrong) = (out.to_vec()?, String::new());
    for (n, body) in bodies.iter().enumerate() {
        for (&(a, b), &found) in inputs.iter().zip(results[n..].iter().step_by(count)) {
            let expected = interpreter.call(&format!("f{n}"), &[a.into(), b.into()])?;
            if Value::from(found) != expected {
                writeln!(wrong, "f{n}({a:#x}, {b:#x}) is {found}, not {expected:?}: {body}")?;
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    Ok(())
}

/// Bit patterns at the edges of one type or another.
fn edges() -> Vec<u64> {
    let integers = [0, 1, 7, 33, 0x80, 0x8000, 0xffff, 0x7fff_ffff, 0x8000_0000, 1 << 63, u64::MAX];
    let floats = [2.5, -3.5, 255.5, 2147483648.0, -9.3e18, 1.9e19, 1e-40, f64::INFINITY, f64::NAN];
    let both = floats.into_iter().flat_map(|x: f64| [x.to_bits(), (x as f32).to_bits().into()]);
    integers.into_iter().chain(both).collect()
}

/// Each instruction that takes one or two `scalar`s: its text, its operands and its result.
fn operations(scalar: Scalar) -> Vec<(String, usize, Scalar)> {
    use BinaryOp::*;
    let name = scalar.name();
    let (unary, binary): (_, &[BinaryOp]) = match scalar {
        Scalar::Bool => ("not", &[And, Or, Xor]),
        Scalar::F32 | Scalar::F64 => {
            ("neg abs sqrt floor ceil trunc nearest", &[Add, Sub, Mul, Div, Min, Max])
        }
        _ => ("neg abs not clz ctz popcnt", BinaryOp::ALL),
    };
    let binary = binary.iter().map(|op| match op {
        Div | Rem if scalar.is_integer() => {
            format!("dup; ldc {name} 0; ceq; conv {name}; add; {}", op.name())
        }
        _ => op.name().into(),
    });
    let checked = ilx::CheckedOp::ALL.iter().filter(|_| scalar.is_integer());
    // Code that uses one of these twice must number its labels, in place of each `@`.
    let checked =
        checked.map(|op| format!("{} no@; br yes@; no@: ldc {name} 77; yes@: dup; pop", op.name()));
    (unary.split(' ').map(|op| (op.into(), 1, scalar)))
        .chain(binary.chain(checked).map(|op| (op, 2, scalar)))
        .chain(CompareOp::ALL.iter().map(|op| (op.name().into(), 2, Scalar::Bool)))
        .chain(NUMBERS.iter().map(|&to| (format!("conv {}", to.name()), 1, to)))
        .collect()
}

#[test]
fn every_operation_at_every_type() -> Outcome {
    let mut bodies = Vec::new();
    for scalar in Scalar::ALL {
        let operands = ["a", "b"].map(|arg| format!("ldarg {arg}; {}; ", from_bits(scalar)));
        for (op, arity, result) in operations(scalar) {
            bodies.push(format!("{}{op}; {}; ret", operands[..arity].concat(), to_bits(result)));
        }
    }
    let edges = edges();
    let pairs: Vec<_> = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect();
    check(device!(), &bodies, &pairs)
}

/// A driver that folds one operation into the next may forget that the first can wrap.
#[test]
fn the_least_integer_is_its_own_negation_whatever_comes_next() -> Outcome {
    let negations = [
        "neg",
        "abs",
        "pop; ldc T 0; ldloc x; sub",
        "ldc T -1; mul",
        "ldc T -1; div",
        "not; ldc T 1; add",
        "conv U; neg; conv T",
        "conv i64; neg; conv T",
        "dup; ldc T 0; cge; brtrue L; neg; L: dup; pop",
        "dup; neg; max",
    ];
    let uses = [
        "conv i64; conv u64",
        "conv f32; call bits_f32",
        "ldc T 0; clt; conv u64",
        "ldloc x; cne; conv u64",
        "ldloc x; cgt; conv u64",
        "ldc T 0; min; conv u64",
        "ldc T 3; shr; conv u64",
        "ldc T 4; div; conv u64",
    ];
    let mut bodies = Vec::new();
    for bits in [8, 16, 32, 64] {
        for (negation, next) in
            negations.iter().flat_map(|negation| uses.map(|next| (negation, next)))
        {
            // Each has an operand of its own, so that the driver shares nothing between them.
            let n = bodies.len();
            let body = format!(
                "local x: T; ldarg a; ldc u64 {}; shr; ldarg b; ldc u64 {n}; mul; add; conv T; dup; stloc x; {negation}; {next}; ret",
                64 - bits
            );
            bodies.push(body.replace('T', &format!("i{bits}")).replace('U', &format!("u{bits}")));
        }
    }
    check(device!(), &bodies, &[(1 << 63, 0), (u64::MAX, 0), (5 << 60, 1)])
}

/// A driver that knows the range of a function may forget that NaN is outside every range.
#[test]
fn nan_is_within_no_bounds() -> Outcome {
    let mut bodies = Vec::new();
    for (ty, bits) in [("f32", "u32"), ("f64", "u64")] {
        for op in ["abs", "sqrt", "dup; mul"] {
            let operand = format!("ldarg a; conv {bits}; bitcast {ty}; {op}");
            for test in ["-1; cge", "-1; cgt", "0; cge", "inf; cle", "-1; cge; not"] {
                bodies.push(format!("{operand}; ldc {ty} {test}; conv u64; ret"));
            }
        }
    }
    check(device!(), &bodies, &[(u64::MAX, 0), (u64::MAX / 2, 0), (0, 0)])
}

/// A driver folds its library's code when it can see an operand.
#[test]
fn library_functions_of_constants_that_are_not_finite() -> Outcome {
    let mut bodies = Vec::new();
    for ty in ["f32", "f64"] {
        for x in ["nan", "inf", "-inf"] {
            // Unlike the optimiser, a driver sees that the table's index is 0.
            let operand =
                format!("ldbuf {ty} [{x}, 1]; ldarg a; ldarg a; not; and; conv i64; ldelem");
            for op in ["floor", "ceil", "trunc", "nearest", "math exp", "math sinh"] {
                bodies.push(format!("{operand}; {op}; call bits_{ty}; ret"));
            }
        }
    }
    check(device!(), &bodies, &[(0, 0)])
}

/// Writes a function over one variable of each type, with any control flow. It ends because each
/// backward branch burns fuel.
struct Generator {
    rng: Rng,
    operations: Vec<(Scalar, (String, usize, Scalar))>,
    labels: u32,
}

impl Generator {
    fn expression(&mut self, scalar: Scalar, depth: u32) -> String {
        match self.rng.u32(0..10) {
            // Small numbers and narrow variables give the translator ranges to reason with.
            8 => format!("ldc i64 {}; conv u64; {}", self.rng.i64(-3..9), from_bits(scalar)),
            9 if scalar.is_integer() => {
                let narrow = self.rng.choice(["bool", "i8", "u8"]).unwrap();
                format!("ldloc {narrow}_var; conv {}", scalar.name())
            }
            0 => format!("ldc u64 {}; {}", self.rng.choice(edges()).unwrap(), from_bits(scalar)),
            choice if depth == 0 || choice == 1 => format!("ldloc {}_var", scalar.name()),
            _ => {
                let fitting = self.operations.iter().filter(|(_, (.., result))| *result == scalar);
                let (from, (op, arity, _)) =
                    self.rng.choice(fitting.collect::<Vec<_>>()).unwrap().clone();
                self.labels += 1;
                let op = op.replace('@', &self.labels.to_string());
                (0..arity).map(|_| self.expression(from, depth - 1) + "; ").collect::<String>()
                    + &op
            }
        }
    }

    fn function(&mut self, blocks: usize) -> String {
        let each = |line: &dyn Fn(Scalar) -> String| Scalar::ALL.map(line).join("\n") + "\n";
        let mut text = each(&|scalar| format!("local {0}_var: {0}", scalar.name()));
        text += "local fuel: i32\nldc i32 12; stloc fuel\n";
        text += &each(&|s| {
            format!(
                "ldarg {}; {}; stloc {}_var",
                ["a", "b"][s as usize % 2],
                from_bits(s),
                s.name()
            )
        });
        for block in 0..blocks {
            text += &format!("L{block}:\n");
            for scalar in self.rng.choose_multiple(Scalar::ALL, 2) {
                text += &format!("{}; stloc {}_var\n", self.expression(scalar, 2), scalar.name());
            }
            let [near, far] = [0; 2].map(|_| self.rng.usize(block + 1..=blocks));
            text += &match self.rng.u32(0..4) {
                0 => format!(
                    "{}; ldc u8 3; and; switch [L{near}, L{far}, L{near}]\n",
                    self.expression(Scalar::U8, 1)
                ),
                1 => format!(
                    "ldloc fuel; ldc i32 1; sub; dup; stloc fuel; ldc i32 0; cgt; {}; and; brtrue L{}\n",
                    self.expression(Scalar::Bool, 1),
                    self.rng.usize(block.saturating_sub(3)..=block),
                ),
                _ => format!("{}; brtrue L{}\n", self.expression(Scalar::Bool, 2), near.min(far)),
            };
        }
        text += &format!("L{blocks}: ldloc fuel; conv u64\n");
        text + &each(&|s| {
            format!("ldc u64 1000003; mul; ldloc {}_var; {}; add", s.name(), to_bits(s))
        }) + "ret"
    }
}

#[test]
fn random_functions() -> Outcome {
    let device = device!();
    // NVIDIA's driver has faults that the translator must steer round, and 1 or 2 meets one.
    let is_cpu = device.info().kind() == DeviceKind::Cpu;
    for seed in crate::seeds(if is_cpu { &[0] } else { &[0, 1, 2, 40, 110] })? {
        let typed = |scalar| operations(scalar).into_iter().map(move |op| (scalar, op));
        let operations = Scalar::ALL.into_iter().flat_map(typed).collect();
        let mut generator = Generator { rng: Rng::with_seed(seed), operations, labels: 0 };
        let bodies: Vec<_> = (0..20).map(|n| generator.function(1 + n / 2)).collect();
        let (mut rng, edges) = (generator.rng, edges());
        let mut input = || if rng.bool() { rng.u64(..) } else { edges[rng.usize(..edges.len())] };
        check(device, &bodies, &(0..100).map(|_| (input(), input())).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Giving the loop one entrance must not draw the code before it, with its buffer, into the loop.
#[test]
fn a_loop_with_two_entrances_uses_a_buffer_made_before_it() -> Outcome {
    let body = "local sums: buffer.private<u64>
         newbuf private u64 4; stloc sums
         ldarg a; ldc u64 7; and; starg a
         ldarg b; ldc u64 1; and; ldc u64 0; ceq; brtrue second
       first:
         ldloc sums; ldarg a; ldc u64 3; and; conv i64; ldarg b; stelem
       second:
         ldloc sums; ldc i64 1; ldelem; ldarg b; add; ldarg a; add; starg b
         ldarg a; dup; ldc u64 1; sub; starg a; ldc u64 0; cne; brtrue first
         ldarg b; ret";
    let pairs: Vec<_> = (0..8).flat_map(|a| (0..4).map(move |b| (a, b))).collect();
    check(device!(), &[body.into()], &pairs)
}
