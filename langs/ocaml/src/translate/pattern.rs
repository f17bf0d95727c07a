//! Emits the decision tree of a match. A case that several leaves choose is a shared block.

use ilx::expr::{Arm, Expr, Target, Var};
use ilx::{BinaryOp, CompareOp, Type};
use rustc_hash::FxHashMap;

use super::Translator;
use super::number::INT;

use crate::matching::{self, Branch, Decision, Part, Subject, Test};
use crate::source::Place;
use crate::typed::{self, ExprKind, Pattern, PatternKind, Tag, VarId};
use crate::types::Node;

/// What happens when no case matches.
#[derive(Clone, Copy)]
pub enum Failure {
    At(Place),
    Reraise(ilx::expr::Var),
    Jump(Target),
}

/// A pattern and its guard.
type Head<'p> = (&'p Pattern, Option<&'p typed::Expr>);

/// Builds the body of the case at an index. It is called at most once for each.
type Bodies<'k, 'p> = &'k mut dyn FnMut(&mut Translator<'p>, usize) -> Expr;

struct Match<'k, 'p> {
    heads: &'k [Head<'p>],
    bodies: Bodies<'k, 'p>,
    failure: Failure,
    /// Code without effects for each subject that has been reached.
    subjects: FxHashMap<Subject, Expr>,
    /// The parts of the scrutinee, if it is a tuple that was never built.
    components: Vec<Expr>,
    /// The block of each case that several leaves choose, and the variables that it takes.
    shared: FxHashMap<usize, (Target, Vec<VarId>)>,
}

fn heads(cases: &[typed::Case]) -> Vec<Head<'_>> {
    cases.iter().map(|case| (&case.pattern, case.guard.as_ref())).collect()
}

/// Whether the code for `source` is as cheap as a variable, and can be used any number of times.
pub fn is_atom(source: &typed::Expr) -> bool {
    match &source.kind {
        ExprKind::Constant(_) => true,
        ExprKind::Variable(_, type_args) => type_args.is_empty(),
        _ => false,
    }
}

impl<'p> Translator<'p> {
    pub(super) fn match_cases(
        &mut self,
        scrutinee: &'p typed::Expr,
        cases: &'p [typed::Case],
        place: Place,
    ) -> Expr {
        let (b, failure) = (self.b, Failure::At(place));
        let is_tuple = matches!(self.program.types.node(scrutinee.ty), Node::Tuple(_));
        let (ExprKind::Product(parts), true) = (&scrutinee.kind, is_tuple) else {
            let build = |t: &mut Self, value: &[Expr]| t.match_value(value[0], cases, failure);
            return self.saving([scrutinee], |source| !is_atom(source), build);
        };
        // Here alone, OCaml evaluates a tuple from left to right.
        let ty = self.ty(scrutinee.ty);
        self.saving(
            parts.iter().rev(),
            |part| !is_atom(part),
            |t, reversed| {
                let components: Vec<_> = reversed.iter().rev().copied().collect();
                let whole = b.construct(ty, &components);
                if t.has_identity(ty) {
                    return b.bind("tuple", whole, |whole| t.match_value(whole, cases, failure));
                }
                let bodies = &mut |t: &mut Self, case: usize| t.expr(&cases[case].body);
                t.emit_match(whole, components, &heads(cases), failure, bodies)
            },
        )
    }

    /// `let pattern = scrutinee in body`
    pub(super) fn match_one(
        &mut self,
        scrutinee: &'p typed::Expr,
        pattern: &'p Pattern,
        failure: Failure,
        body: Bodies<'_, 'p>,
    ) -> Expr {
        if matching::is_ignored(pattern) {
            return self.b.seq(&[self.expr(scrutinee), body(self, 0)]);
        }
        self.saving(
            [scrutinee],
            |source| !is_atom(source),
            |t, value| t.emit_match(value[0], Vec::new(), &[(pattern, None)], failure, body),
        )
    }

    /// Matches `value`, which has no effects.
    pub(super) fn match_value(
        &mut self,
        value: Expr,
        cases: &'p [typed::Case],
        failure: Failure,
    ) -> Expr {
        let bodies = &mut |t: &mut Self, case: usize| t.expr(&cases[case].body);
        self.emit_match(value, Vec::new(), &heads(cases), failure, bodies)
    }

    fn emit_match(
        &mut self,
        value: Expr,
        components: Vec<Expr>,
        heads: &[Head<'p>],
        failure: Failure,
        bodies: Bodies<'_, 'p>,
    ) -> Expr {
        let b = self.b;
        let rows: Vec<_> =
            heads.iter().map(|&(pattern, guard)| (pattern, guard.is_some())).collect();
        let Some(tree) = matching::compile(&rows, self.program) else {
            return self.refuse(self.place.error("this pattern has too many alternatives"));
        };
        let subjects = FxHashMap::from_iter([(0, value)]);
        let mut m =
            Match { heads, bodies, failure, subjects, components, shared: FxHashMap::default() };
        let mut blocks = Vec::new();
        for case in (0..heads.len()).filter(|&case| tree.uses[case] > 1) {
            let mut vars = Vec::new();
            heads[case].0.variables(&mut vars);
            let params: Vec<Var> = vars.iter().map(|&var| self.local(var)).collect();
            let target = b.target("case", &params);
            blocks.push((target, (m.bodies)(self, case)));
            m.shared.insert(case, (target, vars));
        }
        // A top-level pattern has by now made statics of its variables, which the leaves rebind.
        let vars = m.shared.values().flat_map(|(_, vars)| vars);
        let bound: Vec<_> = vars.map(|&var| (var, self.bindings[&var])).collect();
        let tests = self.decision(&tree.root, &mut m);
        self.bindings.extend(bound);
        blocks.into_iter().fold(tests, |inner, (target, body)| b.block(target, body, inner))
    }

    fn decision(&mut self, decision: &Decision<'p>, m: &mut Match<'_, 'p>) -> Expr {
        let b = self.b;
        match decision {
            Decision::Fail => match m.failure {
                Failure::At(place) => self.raise_located("Match_failure", place),
                Failure::Reraise(thrown) => self.reraise(thrown),
                Failure::Jump(target) => b.jump(target, &[]),
            },
            Decision::Either(halves) => {
                let (second, target) = (self.decision(&halves[1], m), b.target("otherwise", &[]));
                let outer = std::mem::replace(&mut m.failure, Failure::Jump(target));
                let first = self.decision(&halves[0], m);
                m.failure = outer;
                b.block(target, second, first)
            }
            Decision::Leaf { case, bindings, otherwise } => {
                self.leaf(*case, bindings, otherwise.as_deref(), m)
            }
            Decision::Unpack { subject: 0, parts, next } if !m.components.is_empty() => {
                for part in parts {
                    m.subjects.insert(part.subject, m.components[part.index as usize]);
                }
                self.decision(next, m)
            }
            Decision::Unpack { subject, parts, next } => {
                let value = m.subjects[subject];
                self.with_parts(parts, next, m, |_, index| b.field(value, index))
            }
            Decision::Force { subject, value, next } => {
                let (cell, part) =
                    (m.subjects[subject], Part { index: 0, subject: *value, name: None });
                self.with_parts(&[part], next, m, |t, _| t.force(cell))
            }
            Decision::Switch { subject, branches, default } => {
                self.switch(m.subjects[subject], branches, default.as_deref(), m)
            }
        }
    }

    fn leaf(
        &mut self,
        case: usize,
        bindings: &[matching::Binding<'p>],
        otherwise: Option<&Decision<'p>>,
        m: &mut Match<'_, 'p>,
    ) -> Expr {
        for &matching::Binding { var, subject, pattern } in bindings {
            let mut value = m.subjects[&subject];
            if !matches!(pattern.kind, PatternKind::Any) {
                let ty = self.ty(self.program.variables[var].scheme.body);
                value = self.coerce_matched(value, ty, &[pattern]);
            }
            self.bind(var, value);
        }
        let guard = m.heads[case].1.map(|guard| self.expr(guard));
        let body = match m.shared.get(&case) {
            Some((target, vars)) => {
                let args: Vec<_> = vars.iter().map(|&var| self.variable(var, &[], None)).collect();
                self.b.jump(*target, &args)
            }
            None => (m.bodies)(self, case),
        };
        match guard.zip(otherwise) {
            Some((guard, otherwise)) => self.b.if_(guard, body, self.decision(otherwise, m)),
            None => body,
        }
    }

    /// Reads `parts` into variables, and goes on with `next`.
    fn with_parts(
        &mut self,
        parts: &[Part],
        next: &Decision<'p>,
        m: &mut Match<'_, 'p>,
        mut read: impl FnMut(&mut Self, u32) -> Expr,
    ) -> Expr {
        let (b, mut reads) = (self.b, Vec::new());
        for part in parts {
            let value = read(self, part.index);
            let Some(ty) = b.type_of(value) else { return value };
            let var = b.var(part.name.map_or("part", |var| &self.program.variables[var].name), ty);
            m.subjects.insert(part.subject, var.get());
            reads.push((var, value));
        }
        let next = self.decision(next, m);
        reads.into_iter().rev().fold(next, |inner, (var, value)| b.let_(var, value, inner))
    }

    fn switch(
        &mut self,
        value: Expr,
        branches: &[Branch<'p>],
        default: Option<&Decision<'p>>,
        m: &mut Match<'_, 'p>,
    ) -> Expr {
        let b = self.b;
        let (mut arms, mut blocks) = (Vec::new(), Vec::new());
        for Branch { tests, parts, next } in branches {
            let mut code = self.with_parts(parts, next, m, |t, index| match tests[0] {
                Test::Tag(Tag::Variant { count: 1, .. }) => b.field(value, index),
                Test::Tag(Tag::Variant { index: case, .. }) => b.case_field(value, case, index),
                Test::Tag(Tag::Exception(id)) => t.exception_argument(id, value, index),
                _ => b.element(value, b.lit(i64::from(index))),
            });
            if branches.len() == 1 && default.is_none() {
                return code;
            }
            if tests.len() > 1 {
                let target = b.target("branch", &[]);
                blocks.push((target, std::mem::replace(&mut code, b.jump(target, &[]))));
            }
            arms.extend(tests.iter().map(|test| (test, code)));
        }
        let default = default.map(|default| self.decision(default, m));
        let chosen = self.choose(value, arms, default);
        blocks.into_iter().fold(chosen, |inner, (target, code)| b.block(target, code, inner))
    }

    /// Runs the arm whose test holds of `value`.
    fn choose(&mut self, value: Expr, mut arms: Vec<(&Test, Expr)>, default: Option<Expr>) -> Expr {
        let b = self.b;
        let key = |test: &Test| match *test {
            Test::Tag(Tag::Variant { index, .. }) => i64::from(index),
            Test::Integer(n) => n,
            Test::Length(n) => n as i64,
            _ => 0,
        };
        let keyed = || arms.iter().map(|&(test, code)| (key(test), code));
        match (arms[0].0, default) {
            (Test::Tag(Tag::Variant { .. }), _) => {
                let arms = keyed().map(|(case, code)| Arm::new(case as u32, &[], code));
                return b.case(value, &arms.collect::<Vec<_>>(), default);
            }
            (Test::Integer(_), Some(default)) => {
                return self.ranges(value, keyed().collect(), default);
            }
            (Test::Length(_), Some(default)) => {
                return b.switch(b.length(value), &keyed().collect::<Vec<_>>(), default);
            }
            _ => {}
        }
        let last = default.or_else(|| Some(arms.pop()?.1)).expect("a switch has arms");
        arms.into_iter().rev().fold(last, |rest, (test, code)| match *test {
            Test::Bool(true) => b.if_(value, code, rest),
            Test::Bool(false) => b.if_(value, rest, code),
            Test::Float(bits) => {
                b.if_(b.compare(CompareOp::Eq, value, b.lit(f64::from_bits(bits))), code, rest)
            }
            Test::String(ref text) => {
                b.if_(b.compare(CompareOp::Eq, value, b.string(text)), code, rest)
            }
            Test::Tag(Tag::Exception(id)) => b.if_(self.is_exception(id, value), code, rest),
            _ => unreachable!("the other tests are switched on"),
        })
    }

    /// A switch on an integer. A long run of characters with one arm is a single comparison.
    fn ranges(&self, value: Expr, mut arms: Vec<(i64, Expr)>, default: Expr) -> Expr {
        let b = self.b;
        match b.type_of(value) {
            Some(Type::U8) => {}
            // A few comparisons need no plain value, but a jump table is dense only with one.
            Some(INT) if arms.len() < 4 => {
                arms.iter_mut().for_each(|(key, _)| *key <<= 1);
                return b.switch(value, &arms, default);
            }
            _ => return b.switch(self.plain(value), &arms, default),
        }
        arms.sort_by_key(|&(key, _)| key);
        let runs = arms.chunk_by(|&(key, code), &(next, same)| key + 1 == next && code == same);
        let (long, short): (Vec<_>, Vec<_>) = runs.partition(|run| run.len() > 4);
        let rest =
            if short.is_empty() { default } else { b.switch(value, &short.concat(), default) };
        long.into_iter().fold(rest, |rest, run| {
            let [low, width] = [run[0].0, run.len() as i64 - 1].map(|n| b.lit(n as u8));
            b.if_(
                b.compare(CompareOp::Le, b.binary(BinaryOp::Sub, value, low), width),
                run[0].1,
                rest,
            )
        })
    }
}
