//! Checks the analysis at 8 bits, where every input can be tried. Nothing in it depends on the width.

use std::fmt::Write;

use ilx::interpret::scalar;
use ilx::{Literal, UnaryOp};

use super::*;
use crate::ssa::{Func, Symbols, parse};

const WIDTHS: [Scalar; 2] = [Scalar::I8, Scalar::U8];

fn literal(scalar: Scalar, number: i128) -> Literal {
    Literal::from_bits(scalar, number as u64)
}

/// Cuts the type into runs of numbers, with runs of one where arithmetic has its corners.
fn runs(scalar: Scalar) -> Vec<Interval> {
    let whole = Interval::whole(scalar);
    let corners = [-128, -127, -64, -2, -1, 0, 1, 2, 7, 8, 127, 128, 255];
    let mut starts: Vec<i128> = corners.into_iter().flat_map(|it| [it, it + 1]).collect();
    starts.retain(|&start| whole.has(start));
    starts.push(whole.high + 1);
    starts.dedup();
    starts.windows(2).map(|pair| Interval::new(pair[0], pair[1] - 1)).collect()
}

fn numbers(interval: Interval) -> impl Iterator<Item = i128> + Clone {
    interval.low..=interval.high
}

/// Every pair of operands is computed, and checked against each pair of intervals that holds it and
/// ends where runs do. A claim that fits the type must hold of the wrapped result.
#[test]
fn an_interval_that_fits_holds_every_result() {
    for scalar in WIDTHS {
        let (runs, whole) = (runs(scalar), Interval::whole(scalar));
        let spans =
            || (0..runs.len()).flat_map(|first| (first..runs.len()).map(move |last| (first, last)));
        let span = |(first, last): (usize, usize)| runs[first].hull(runs[last]);
        for op in
            [UnaryOp::Neg, UnaryOp::Abs, UnaryOp::Not, UnaryOp::Clz, UnaryOp::Ctz, UnaryOp::Popcnt]
        {
            for a in spans().map(span) {
                let Some(claim) = a.unary(op, scalar).filter(|it| it.is_within(whole)) else {
                    continue;
                };
                let mut results =
                    numbers(a).map(|a| Interval::of(scalar::unary(op, literal(scalar, a))));
                assert!(results.all(|result| result.is_within(claim)), "{op:?} {a:?}");
            }
        }
        for &op in BinaryOp::ALL {
            let results_of = |a, b: Interval| {
                let pairs = numbers(a).flat_map(|a| numbers(b).map(move |b| (a, b)));
                let results = pairs.filter_map(|(a, b)| {
                    scalar::binary(op, literal(scalar, a), literal(scalar, b))
                });
                results.map(Interval::of).reduce(Interval::hull)
            };
            let table: Vec<Vec<_>> =
                runs.iter().map(|&a| runs.iter().map(|&b| results_of(a, b)).collect()).collect();
            for (a, b) in spans().flat_map(|a| spans().map(move |b| (a, b))) {
                let claim = span(a).binary(op, span(b), scalar).filter(|it| it.is_within(whole));
                let Some(claim) = claim else { continue };
                let mut results = table[a.0..=a.1].iter().flat_map(|row| &row[b.0..=b.1]).flatten();
                assert!(
                    results.all(|it| it.is_within(claim)),
                    "{op:?} {:?} {:?}",
                    span(a),
                    span(b)
                );
            }
        }
    }
}

/// Writes functions of two 8-bit parameters: some arithmetic and tests, round a loop.
struct Writer {
    random: fastrand::Rng,
    scalar: Scalar,
    text: String,
    /// The integers that are in scope.
    values: Vec<String>,
    count: usize,
}

impl Writer {
    fn constant(&mut self) -> String {
        let number =
            self.random.choice([-128, -2, -1, 0, 0, 1, 1, 1, 2, 3, 7, 100, 126, 127]).unwrap();
        format!("{}_{}", Interval::of(literal(self.scalar, number)).low, self.scalar.name())
    }

    fn value(&mut self) -> String {
        self.random.choice(&self.values).unwrap().clone()
    }

    fn operand(&mut self) -> String {
        if self.random.bool() { self.value() } else { self.constant() }
    }

    fn define(&mut self, ty: &str, code: String) -> String {
        self.count += 1;
        writeln!(self.text, "v{}: {ty} = {code}", self.count).unwrap();
        format!("v{}", self.count)
    }

    fn test(&mut self, a: String) -> String {
        let b = self.operand();
        let [a, b] = if self.random.bool() { [a, b] } else { [b, a] };
        if self.random.u8(..6) == 0 {
            let [a, b] = [a, b].map(|it| self.define("i64", format!("conv({it})")));
            return self.define("bool", format!("below({a}, {b})"));
        }
        let op = self.random.choice(["clt", "clt", "cle", "cgt", "cge", "ceq", "cne"]).unwrap();
        self.define("bool", format!("{op}({a}, {b})"))
    }

    fn statements(&mut self) {
        for _ in 0..self.random.usize(..4) {
            let (a, b) = (self.value(), self.operand());
            if self.random.u8(..4) == 0 {
                let test = self.test(a);
                let check = self.random.choice(["trap_if", "trap_unless"]).unwrap();
                writeln!(self.text, "{check} unreachable({test})").unwrap();
            } else if self.random.u8(..4) == 0 {
                let op = self.random.choice(["add", "add", "sub", "mul"]).unwrap();
                let test = self.define("bool", format!("overflows {op}({a}, {b})"));
                let check = self.random.choice(["trap_if", "trap_if", "trap_unless"]).unwrap();
                writeln!(self.text, "{check} unreachable({test})").unwrap();
                let value = self.define(self.scalar.name(), format!("{op}({a}, {b})"));
                self.values.push(value);
            } else {
                let ops = [BinaryOp::ALL, &[BinaryOp::Add; 6]].concat();
                let op = self.random.choice(ops).unwrap().name();
                let value = self.define(self.scalar.name(), format!("{op}({a}, {b})"));
                self.values.push(value);
            }
        }
    }

    /// Comparisons of all sorts, for the analysis to decide.
    fn questions(&mut self) {
        for _ in 0..6 {
            let a = self.value();
            self.test(a);
        }
    }

    fn function(seed: u64) -> String {
        let mut random = fastrand::Rng::with_seed(seed);
        let scalar = random.choice(WIDTHS).unwrap();
        let ty = scalar.name();
        let text = format!("f -> () {{\nb0(v0: {ty}, v1: {ty}):\n");
        let mut writer =
            Writer { random, scalar, text, values: vec!["v0".into(), "v1".into()], count: 3 };
        writer.statements();
        let first = [writer.operand(), writer.operand()];
        writeln!(writer.text, "jump b1({}, {})\nb1(v2: {ty}, v3: {ty}):", first[0], first[1])
            .unwrap();
        writer.values.extend(["v2", "v2", "v3"].map(String::from));
        writer.statements();
        writer.questions();
        let test = writer.test("v2".into());
        let outside = writer.values.clone();
        let arms = writer.random.choice(["b2(), b3()", "b3(), b2()"]).unwrap();
        writeln!(writer.text, "branch {test}, {arms}\nb2():").unwrap();
        writer.statements();
        let step = writer.operand();
        let next = writer.define(ty, format!("add(v2, {step})"));
        writer.values.push(next.clone());
        writer.questions();
        let other = writer.value();
        writeln!(writer.text, "jump b1({next}, {other})\nb3():").unwrap();
        writer.values = outside;
        writer.questions();
        writer.text + "return()\n}"
    }
}

/// What the analysis says of one instruction.
#[derive(Clone, Copy, Debug, Default)]
struct Claims {
    interval: Option<Interval>,
    answer: Option<bool>,
}

/// Runs `func` until it ends, traps or has gone round often enough to wrap. Gives the first
/// instruction that belies what is claimed of it.
fn refuted(
    func: &Function,
    claims: &SecondaryMap<Value, Claims>,
    inputs: [Literal; 2],
) -> Option<Value> {
    let mut held: Vec<Option<Literal>> = func.values.keys().map(|it| func.as_literal(it)).collect();
    let get = |held: &[Option<Literal>], value: Value| held[value.as_u32() as usize].unwrap();
    let mut block = Function::ENTRY;
    let mut args = inputs.to_vec();
    let mut seen = rustc_hash::FxHashSet::default();
    while seen.len() < 600 && seen.insert((block, args.clone(), held[2], held[3])) {
        let data = &func.blocks[block];
        data.params
            .iter()
            .zip(args)
            .for_each(|(param, arg)| held[param.as_u32() as usize] = Some(arg));
        for &inst in &data.insts {
            let operand = |index: usize| get(&held, func.values[inst].args[index]);
            let result = match func.values[inst].op {
                Op::Binary(op) => scalar::binary(op, operand(0), operand(1))?,
                Op::Compare(op) => scalar::compare(op, operand(0), operand(1)).into(),
                Op::Overflows(op) => scalar::checked(op, operand(0), operand(1)).is_none().into(),
                Op::Below => (operand(0).bits() < operand(1).bits()).into(),
                Op::Convert => scalar::convert(operand(0), Scalar::I64),
                Op::TrapIf { when, .. } if operand(0) == when.into() => return None,
                _ => continue,
            };
            let Claims { interval, answer } = claims[inst];
            if interval.is_some_and(|it| !Interval::of(result).is_within(it))
                || answer.is_some_and(|it| result != it.into())
            {
                return Some(inst);
            }
            held[inst.as_u32() as usize] = Some(result);
        }
        let way =
            data.exit.operands().first().map_or(0, |&it| usize::from(get(&held, it).bits() == 0));
        let target = data.exit.targets().get(way)?;
        block = target.block;
        args = target.args.iter().map(|&arg| get(&held, arg)).collect();
    }
    None
}

/// Tries each function on each pair of `inputs`. Gives how many comparisons were decided.
fn check_functions(seeds: Range<u64>, inputs: impl Fn(Scalar) -> Vec<i128>) -> usize {
    let mut symbols = Symbols::default();
    symbols.functions.add(Func::from_u32(0), "f");
    let mut decided = 0;
    for seed in seeds {
        let text = Writer::function(seed);
        let (_, func) = parse(&text, &symbols).unwrap();
        let ranges = Ranges::new(&func, &|_| None);
        let mut claims = SecondaryMap::<Value, Claims>::new();
        for (inst, data) in func.insts() {
            let point = ranges.before(inst);
            let interval = data.ty.as_integer().map(|_| ranges.at(&func, inst, point));
            let answer = ranges.decide(&func, inst, point, Effort::Thorough);
            decided += usize::from(answer.is_some());
            claims[inst] = Claims { interval, answer };
        }
        let scalar = func.ty(func.params()[0]).as_integer().unwrap();
        let inputs = inputs(scalar);
        for (&a, &b) in inputs.iter().flat_map(|a| inputs.iter().map(move |b| (a, b))) {
            if let Some(inst) = refuted(&func, &claims, [a, b].map(|it| literal(scalar, it))) {
                panic!("seed {seed}: ({a}, {b}) belies {:?} of {inst} in\n{text}", claims[inst]);
            }
        }
    }
    decided
}

#[test]
fn no_run_from_a_corner_belies_a_claim() {
    let corners = |_| vec![-128, -1, 0, 1, 5, 126, 127];
    assert!(check_functions(0..300, corners) > 1_000);
}

#[test]
#[ignore = "takes minutes; run it with --release after a change to the analysis"]
fn no_run_at_all_belies_a_claim() {
    check_functions(0..300, |scalar| numbers(Interval::whole(scalar)).collect());
    check_functions(300..100_000, |scalar| {
        runs(scalar).iter().map(|run| run.low).step_by(2).collect()
    });
}
