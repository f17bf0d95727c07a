//! Emits the decision tree of a match. A case that several leaves choose is a shared block.
//!
//! The part of a tree that needs the existentials of a constructor is in a method, which no jump
//! can leave. Such a match has local functions in place of blocks.

use std::collections::BTreeMap;

use ilx::expr::{Arm, Expr, Target, Var};
use ilx::{BinaryOp, CompareOp, Type};
use rustc_hash::FxHashMap;

use super::Translator;
use super::number::INT;

use crate::matching::{self, Branch, Decision, Part, Subject, Test};
use crate::source::Place;
use crate::typed::{self, ExprKind, Pattern, PatternKind, Tag, VarId};
use crate::types::{Node, Ty};

/// What happens when no case matches.
#[derive(Clone, Copy)]
pub enum Failure {
    At(Place),
    Reraise(Var),
    Exit(Exit),
}

/// Code that several parts of a tree end in.
#[derive(Clone, Copy)]
pub enum Exit {
    Block(Target),
    Function(Var),
}

/// The body of a case that several leaves choose.
struct Shared {
    exit: Exit,
    /// The variables that it takes, each with its type there.
    params: Vec<(VarId, Type)>,
    /// The existential types that it takes, and what it calls them.
    skolems: Vec<Ty>,
    generics: Vec<Type>,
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
    /// It has nothing for a case that cannot be reached.
    shared: FxHashMap<usize, Option<Shared>>,
    /// The type of the whole, if it opens a package.
    opens_at: Option<Type>,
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
    /// A `match` or a `try`, with the type that its result must be cast to, if any.
    pub(super) fn match_(&mut self, source: &'p typed::Expr, result: Option<Type>) -> Expr {
        let ExprKind::Match { scrutinee, cases, handlers } = &source.kind else {
            unreachable!("it is a match")
        };
        let refines = cases.iter().chain(handlers).any(|case| case.pattern.refines());
        let result = result.or_else(|| refines.then(|| self.ty(source.ty)));
        self.at_one_instance(cases, |t| {
            if handlers.is_empty() {
                t.match_cases(scrutinee, cases, source.place, result)
            } else {
                t.try_(scrutinee, [cases, handlers], source.place, result)
            }
        })
    }

    /// The value cases run outside the `try`, as do the handlers.
    fn try_(
        &mut self,
        body: &'p typed::Expr,
        [cases, handlers]: [&'p [typed::Case]; 2],
        place: Place,
        result: Option<Type>,
    ) -> Expr {
        let b = self.b;
        let mut code = self.expr_at(body, result.filter(|_| cases.is_empty()));
        if self.catches_exhaustion(handlers, place) {
            code = self.guarded(code);
        }
        let thrown = b.var("exception", Type::OBJECT);
        self.note_caught(thrown, handlers);
        let handler = self.match_value(thrown.get(), handlers, Failure::Reraise(thrown), result);
        if cases.is_empty() {
            return b.try_(code, thrown, handler);
        }
        let value = b.var("value", self.ty(body.ty));
        let returned = b.target("returned", &[value]);
        let matched = self.match_value(value.get(), cases, Failure::At(place), result);
        b.block(returned, matched, b.try_(b.jump(returned, &[code]), thrown, handler))
    }

    fn match_cases(
        &mut self,
        scrutinee: &'p typed::Expr,
        cases: &'p [typed::Case],
        place: Place,
        result: Option<Type>,
    ) -> Expr {
        let b = self.b;
        let failure = Failure::At(place);
        let is_tuple = matches!(self.program.types.node(scrutinee.ty), Node::Tuple(_));
        let (ExprKind::Product(parts), true) = (&scrutinee.kind, is_tuple) else {
            let build =
                |t: &mut Self, value: &[Expr]| t.match_value(value[0], cases, failure, result);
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
                    return b.bind("tuple", whole, |whole| {
                        t.match_value(whole, cases, failure, result)
                    });
                }
                let bodies = &mut |t: &mut Self, case: usize| t.expr_at(&cases[case].body, result);
                t.emit_match(whole, components, &heads(cases), failure, result, bodies)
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
            |t, value| t.emit_match(value[0], Vec::new(), &[(pattern, None)], failure, None, body),
        )
    }

    /// Matches `value`, which has no effects.
    fn match_value(
        &mut self,
        value: Expr,
        cases: &'p [typed::Case],
        failure: Failure,
        result: Option<Type>,
    ) -> Expr {
        let bodies = &mut |t: &mut Self, case: usize| t.expr_at(&cases[case].body, result);
        self.emit_match(value, Vec::new(), &heads(cases), failure, result, bodies)
    }

    fn emit_match(
        &mut self,
        value: Expr,
        components: Vec<Expr>,
        heads: &[Head<'p>],
        failure: Failure,
        result: Option<Type>,
        bodies: Bodies<'_, 'p>,
    ) -> Expr {
        let rows: Vec<_> =
            heads.iter().map(|&(pattern, guard)| (pattern, guard.is_some())).collect();
        let Some(tree) = matching::compile(&rows, self.program) else {
            return self.refuse(self.place.error("this pattern has too many alternatives"));
        };
        let subjects = FxHashMap::from_iter([(0, value)]);
        let opens = |pattern: &Pattern| matches!(&pattern.kind, PatternKind::Refine(.., own) if !self.skolems(&[own]).is_empty());
        let opens = heads.iter().any(|head| head.0.refines() && head.0.descendants().any(opens));
        let opens_at = opens.then(|| result.unwrap_or(Type::UNIT));
        let shared = FxHashMap::default();
        let mut m = Match { heads, bodies, failure, subjects, components, shared, opens_at };
        let mut exits = Vec::new();
        for case in (0..heads.len()).filter(|&case| tree.uses[case] > 1) {
            let (shared, code) = self.share(case, &mut m).unzip();
            exits.extend(shared.as_ref().map(|own| own.exit).zip(code));
            m.shared.insert(case, shared);
        }
        // A top-level pattern has by now made statics of its variables, which the leaves rebind.
        let params = m.shared.values().flatten().flat_map(|shared| &shared.params);
        let bound: Vec<_> = params.map(|&(var, _)| (var, self.bindings[&var])).collect();
        let tests = self.decision(&tree.root, &mut m);
        self.bindings.extend(bound);
        exits.into_iter().fold(tests, |inner, (exit, code)| self.with_exit(exit, code, inner))
    }

    /// Translates the body of a case apart from the leaves that choose it.
    fn share(&mut self, case: usize, m: &mut Match<'_, 'p>) -> Option<(Shared, Expr)> {
        let mut vars = Vec::new();
        let mut refinements = Vec::new();
        m.heads[case].0.variables(&mut vars);
        m.heads[case].0.refinements(&mut refinements);
        let skolems = self.skolems(&refinements);
        let generics = self.generics(skolems.len());
        let (params, (exit, code)) = self.with_types(&skolems, &generics, |t| {
            t.assuming(&refinements, Vec::new(), |t| {
                let locals: Vec<Var> = vars.iter().map(|&var| t.local(var)).collect();
                let params =
                    vars.iter().map(|&var| (var, t.ty(t.program.variables[var].scheme.body)));
                let params = params.collect();
                let body = (m.bodies)(t, case);
                (params, t.exit("case", &generics, &locals, body, m.opens_at))
            })
        })?;
        Some((Shared { exit, params, skolems, generics }, code))
    }

    /// An exit that runs `body`, and the code to define it with. It is a function if it has a `result`.
    fn exit(
        &self,
        name: &str,
        generics: &[Type],
        params: &[Var],
        body: Expr,
        result: Option<Type>,
    ) -> (Exit, Expr) {
        let b = self.b;
        let Some(result) = result else { return (Exit::Block(b.target(name, params)), body) };
        let params = [params, &[b.var("unit", Type::UNIT)]].concat();
        let function = b.type_lambda(generics, b.lambda(&params, result, body));
        (Exit::Function(b.var(name, b.type_of(function).unwrap_or(Type::UNIT))), function)
    }

    fn with_exit(&self, exit: Exit, code: Expr, scope: Expr) -> Expr {
        match exit {
            Exit::Block(target) => self.b.block(target, code, scope),
            Exit::Function(var) => self.b.let_(var, code, scope),
        }
    }

    fn take_exit(&self, exit: Exit, type_args: &[Type], args: &[Expr]) -> Expr {
        let b = self.b;
        match exit {
            Exit::Block(target) => b.jump(target, args),
            Exit::Function(var) => {
                b.apply(b.instantiate(var.get(), type_args), &[args, &[b.unit()]].concat())
            }
        }
    }

    fn decision(&mut self, decision: &Decision<'p>, m: &mut Match<'_, 'p>) -> Expr {
        let b = self.b;
        match decision {
            Decision::Fail => match m.failure {
                Failure::At(place) => self.raise_located("Match_failure", place),
                Failure::Reraise(thrown) => self.reraise(thrown),
                Failure::Exit(exit) => self.take_exit(exit, &[], &[]),
            },
            Decision::Either(halves) => {
                let second = self.decision(&halves[1], m);
                let (exit, second) = self.exit("otherwise", &[], &[], second, m.opens_at);
                let outer = std::mem::replace(&mut m.failure, Failure::Exit(exit));
                let first = self.decision(&halves[0], m);
                m.failure = outer;
                self.with_exit(exit, second, first)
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
                let value = self.refined(m.subjects[subject]);
                self.with_parts(parts, next, m, |_, part| b.field(value, part.index))
            }
            Decision::Force { subject, type_args, parts, next } => {
                let value = self.refined(m.subjects[subject]);
                let value = match type_args {
                    Some(args) => b.instantiate(value, &self.tys(args)),
                    None => self.force(value),
                };
                let rest = self.with_parts(parts, next, m, |_, _| value);
                if parts.is_empty() { b.seq(&[value, rest]) } else { rest }
            }
            Decision::Switch { subject, branches, default } => {
                self.switch(self.refined(m.subjects[subject]), branches, default.as_deref(), m)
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
        for &matching::Binding { var, subject, pattern, mark } in bindings {
            let mut value = self.refined(m.subjects[&subject]);
            if let Some(mark) = mark {
                value = self.int(mark);
            } else if !matches!(pattern.kind, PatternKind::Any) {
                let ty = self.ty(self.program.variables[var].scheme.body);
                value = self.coerce_matched(value, ty, &[pattern]);
            }
            self.bind(var, value);
        }
        let guard = m.heads[case].1.map(|guard| self.expr(guard));
        let body = match m.shared.get(&case) {
            Some(Some(Shared { exit, params, skolems, generics })) => {
                let type_args = self.tys(skolems);
                let args = params.iter().map(|&(var, ty)| {
                    let value = self.variable(var, &[], None);
                    let ty = if generics.is_empty() {
                        ty
                    } else {
                        self.b.substitute(ty, generics, &type_args)
                    };
                    if self.has_equations() { self.equal_cast(value, ty) } else { value }
                });
                let args: Vec<_> = args.collect();
                self.take_exit(*exit, &type_args, &args)
            }
            Some(None) => self.b.trap(),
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
        mut read: impl FnMut(&mut Self, &Part) -> Expr,
    ) -> Expr {
        let b = self.b;
        let mut reads = Vec::new();
        for part in parts {
            let value = read(self, part);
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
        let mut arms = Vec::new();
        let mut blocks = Vec::new();
        for branch @ Branch { tests, .. } in branches {
            let mut code = self.branch(value, branch, m);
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

    /// What follows once `value` has passed a test of `branch`.
    fn branch(&mut self, value: Expr, branch: &Branch<'p>, m: &mut Match<'_, 'p>) -> Expr {
        let b = self.b;
        let Branch { tests, parts, refinements, next } = branch;
        let field = |t: &mut Self, index| match tests[0] {
            Test::Tag(Tag::Variant { count: 1, .. })
                if !b.type_of(value).is_some_and(|ty| t.can_disguise(ty)) =>
            {
                b.field(value, index)
            }
            Test::Tag(Tag::Variant { index: case, .. }) => b.case_field(value, case, index),
            Test::Tag(Tag::Exception(id)) => t.exception_argument(id, value, index),
            _ => b.element(value, b.lit(i64::from(index))),
        };
        if refinements.first().is_some_and(|own| !own.witnesses.is_empty()) {
            let package = field(self, 0);
            let result = m.opens_at.unwrap_or(Type::UNIT);
            return self.open(package, refinements, result, |t, record| {
                t.with_parts(parts, next, m, |_, _| record)
            });
        }
        let read = |t: &mut Self, part: &Part| match tests[0] {
            Test::Tag(Tag::Polymorphic(_)) => {
                let ty = t.ty(part.ty);
                t.tag_argument(value, ty)
            }
            _ => field(t, part.index),
        };
        self.assuming(refinements, Vec::new(), |t| t.with_parts(parts, next, m, read))
            .unwrap_or_else(|| b.trap())
    }

    /// Runs the arm whose test holds of `value`.
    fn choose(&mut self, value: Expr, mut arms: Vec<(&Test, Expr)>, default: Option<Expr>) -> Expr {
        let b = self.b;
        let key = |test: &Test| match *test {
            Test::Tag(Tag::Variant { index, .. }) => i64::from(index),
            Test::Integer(n) => n,
            Test::Tag(Tag::Polymorphic(hash)) => i64::from(hash) << 1,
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
            (Test::Tag(Tag::Polymorphic(_)), Some(default)) => {
                return b.switch(b.field(value, 0), &keyed().collect::<Vec<_>>(), default);
            }
            (Test::Length(_), Some(default)) => {
                return b.switch(b.length(value), &keyed().collect::<Vec<_>>(), default);
            }
            (Test::String(_), Some(default)) if arms.len() >= 4 => {
                return self.strings(value, &arms, default);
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

    /// A switch on the length of a string, and then tests for the arms of that length.
    fn strings(&self, value: Expr, arms: &[(&Test, Expr)], default: Expr) -> Expr {
        let b = self.b;
        let other = b.target("other", &[]);
        let mut by_length = BTreeMap::new();
        for &(test, code) in arms.iter().rev() {
            let Test::String(text) = test else { unreachable!("all the tests are of one kind") };
            let rest = by_length.entry(text.len() as i64).or_insert_with(|| b.jump(other, &[]));
            *rest = b.if_(b.compare(CompareOp::Eq, value, b.string(text)), code, *rest);
        }
        let switch = b.switch(b.length(value), &Vec::from_iter(by_length), b.jump(other, &[]));
        b.block(other, default, switch)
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
