//! Scalar ILX gives the same bits on a device as in the interpreter.

use std::fmt::Write;

use fastrand::Rng;
use ilx::host::{Imports, Value};
use ilx::interpret::Interpreter;
use ilx::{BinaryOp, CompareOp, Scalar};
use ilx_kernel::{Device, Options};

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
    for (&(a, b), results) in inputs.iter().zip(out.to_vec()?.chunks(count)) {
        for (n, &result) in results.iter().enumerate() {
            let expected = interpreter.call(&format!("f{n}"), &[a.into(), b.into()])?;
            assert_eq!(Value::from(result), expected, "with a = {a:#x}, b = {b:#x}: {}", bodies[n]);
        }
    }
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
        _ => ("neg abs not", BinaryOp::ALL),
    };
    let binary = binary.iter().map(|op| match op {
        Div | Rem if scalar.is_integer() => {
            format!("dup; ldc {name} 0; ceq; conv {name}; add; {}", op.name())
        }
        _ => op.name().into(),
    });
    (unary.split(' ').map(|op| (op.into(), 1, scalar)))
        .chain(binary.map(|op| (op, 2, scalar)))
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

/// Writes a function over one variable of each type, with any control flow. It ends because each
/// backward branch burns fuel.
struct Generator {
    rng: Rng,
    operations: Vec<(Scalar, (String, usize, Scalar))>,
}

impl Generator {
    fn expression(&mut self, scalar: Scalar, depth: u32) -> String {
        match self.rng.u32(0..8) {
            0 => format!("ldc u64 {}; {}", self.rng.choice(edges()).unwrap(), from_bits(scalar)),
            choice if depth == 0 || choice == 1 => format!("ldloc {}_var", scalar.name()),
            _ => {
                let fitting = self.operations.iter().filter(|(_, (.., result))| *result == scalar);
                let (from, (op, arity, _)) =
                    self.rng.choice(fitting.collect::<Vec<_>>()).unwrap().clone();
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
    for seed in crate::seeds(&[0])? {
        let typed = |scalar| operations(scalar).into_iter().map(move |op| (scalar, op));
        let operations = Scalar::ALL.into_iter().flat_map(typed).collect();
        let mut generator = Generator { rng: Rng::with_seed(seed), operations };
        let bodies: Vec<_> = (0..20).map(|n| generator.function(1 + n / 2)).collect();
        let (mut rng, edges) = (generator.rng, edges());
        let mut input = || if rng.bool() { rng.u64(..) } else { edges[rng.usize(..edges.len())] };
        check(device, &bodies, &(0..100).map(|_| (input(), input())).collect::<Vec<_>>())?;
    }
    Ok(())
}
