//! Compiles the cases of a match to a decision tree, which tests no part of a value twice
//! (Maranget, "Compiling pattern matching to good decision trees", 2008).
//!
//! Such a tree can be exponentially larger than its patterns. When it would be, the cases are split
//! in two, and the second half is tried wherever the first fails.
//!
//! With GADTs, the type of one part of a value may depend on a constructor further left. So a case
//! takes no part in a test until it has matched every such constructor.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::limits::{self, with_stack};
use crate::syntax::Constant;
use crate::typed::{Pattern, PatternKind, Program, Refinement, Tag, VarId};
use crate::types::Ty;

/// A value that the tree has reached. The scrutinee is 0.
pub type Subject = usize;

pub struct Tree<'p> {
    pub root: Decision<'p>,
    /// How many leaves choose each case.
    pub uses: Vec<usize>,
}

pub enum Decision<'p> {
    Fail,
    /// Chooses a case, unless its guard is false.
    Leaf {
        case: usize,
        bindings: Vec<Binding<'p>>,
        otherwise: Option<Box<Decision<'p>>>,
    },
    /// Reads fields of a tuple or record.
    Unpack {
        subject: Subject,
        parts: Vec<Part>,
        next: Box<Decision<'p>>,
    },
    /// Forces a lazy value, or gives a polymorphic one the type arguments that it has.
    Force {
        subject: Subject,
        type_args: Option<&'p [Ty]>,
        parts: Vec<Part>,
        next: Box<Decision<'p>>,
    },
    /// There is a default unless the tests cover every value.
    Switch {
        subject: Subject,
        branches: Vec<Branch<'p>>,
        default: Option<Box<Decision<'p>>>,
    },
    /// The second is tried wherever the first fails.
    Either(Box<[Decision<'p>; 2]>),
}

pub struct Branch<'p> {
    /// It is taken if any of them holds. If it reads parts, there is one.
    pub tests: Vec<Test>,
    pub parts: Vec<Part>,
    /// What each case that is still possible learns here about types.
    pub refinements: Vec<&'p Refinement>,
    pub next: Decision<'p>,
}

/// A field, argument or element that some pattern needs, and what it is called from there on.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: u32,
    pub subject: Subject,
    pub ty: Ty,
    /// A variable that names it.
    pub name: Option<VarId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Tag(Tag),
    Bool(bool),
    /// An integer or a character.
    Integer(i64),
    /// The bits of a float.
    Float(u64),
    String(Rc<[u8]>),
    /// The length of an array.
    Length(usize),
}

/// `pattern as var`
#[derive(Clone, Copy)]
pub struct Binding<'p> {
    pub var: VarId,
    pub subject: Subject,
    pub pattern: &'p Pattern,
    /// The number that `var` gets in place of the subject, if any.
    pub mark: Option<i64>,
}

/// Compiles patterns, each with whether it has a guard. Gives nothing if one of them is too large
/// even by itself.
pub fn compile<'p>(cases: &[(&'p Pattern, bool)], program: &Program) -> Option<Tree<'p>> {
    let mut compiler = Compiler { program, subjects: 1, budget: 0 };
    let root = compiler.halves(cases, 0)?;
    let mut uses = vec![0; cases.len()];
    root.count_uses(&mut uses);
    Some(Tree { root, uses })
}

/// What is left to check of one case.
#[derive(Clone)]
struct Row<'p> {
    pending: Vec<(Subject, &'p Pattern)>,
    bindings: Vec<Binding<'p>>,
    case: usize,
    is_guarded: bool,
    refines: bool,
}

/// A row, with its pattern for the subject being examined taken out.
struct Split<'p> {
    pattern: Option<&'p Pattern>,
    rest: Row<'p>,
    /// Equal for the splits whose `rest` is the same.
    identity: usize,
}

struct Compiler<'c> {
    program: &'c Program,
    subjects: usize,
    budget: usize,
}

impl Compiler<'_> {
    fn halves<'p>(&mut self, cases: &[(&'p Pattern, bool)], first: usize) -> Option<Decision<'p>> {
        let rows = cases.iter().zip(first..).map(|(&(pattern, is_guarded), case)| {
            let mut row = Row {
                pending: Vec::new(),
                bindings: Vec::new(),
                case,
                is_guarded,
                refines: pattern.refines(),
            };
            row.require(0, pattern);
            row
        });
        let size: usize = cases.iter().map(|(pattern, _)| size(pattern)).sum();
        self.budget = limits::MATCH_GROWTH * size + if cases.len() == 1 { 100_000 } else { 0 };
        self.decide(rows.collect()).or_else(|| {
            let (early, late) = cases.split_at(Some(cases.len() / 2).filter(|&half| half > 0)?);
            let halves = [self.halves(early, first)?, self.halves(late, first + early.len())?];
            Some(Decision::Either(Box::new(halves)))
        })
    }

    /// Gives nothing if the budget runs out.
    fn decide<'p>(&mut self, rows: Vec<Row<'p>>) -> Option<Decision<'p>> {
        self.budget = self.budget.checked_sub(1)?;
        with_stack(|| self.examine(rows))
    }

    /// Examines what the first row needs next.
    fn examine<'p>(&mut self, mut rows: Vec<Row<'p>>) -> Option<Decision<'p>> {
        let Some(first) = rows.first() else { return Some(Decision::Fail) };
        let Some(&(subject, _)) = first.pending.last() else {
            let Row { case, bindings, is_guarded, .. } = rows.remove(0);
            // A guard is run once, however many alternatives of its pattern match.
            rows.retain(|row| row.case != case);
            let otherwise = if is_guarded { Some(Box::new(self.decide(rows)?)) } else { None };
            return Some(Decision::Leaf { case, bindings, otherwise });
        };
        let mut splits = Vec::new();
        for mut row in rows {
            let found = row.pending.iter().rposition(|&(own, _)| own == subject);
            let is_ready = |&at: &usize| {
                !row.refines || !row.pending[at + 1..].iter().any(|own| own.1.refines())
            };
            let pattern = found.filter(is_ready).map(|index| row.pending.remove(index).1);
            let identity = splits.len();
            split(subject, Split { pattern, rest: row, identity }, &mut splits);
        }
        if let Some(first) = splits[0].pattern {
            for split in &mut splits[1..] {
                let other = split.pattern.take_if(|own| !is_examined_with(own, first));
                split.rest.pending.extend(other.map(|pattern| (subject, pattern)));
            }
        }
        let all: Vec<_> = splits.iter().collect();
        match splits[0].pattern.map(|pattern| &pattern.kind) {
            // The first alternative of an or-pattern matches anything.
            None => self.decide(splits.into_iter().map(|split| split.rejoin(subject)).collect()),
            Some(PatternKind::Product(_)) => {
                let (parts, next) = self.descend(&all)?;
                Some(Decision::Unpack { subject, parts, next: Box::new(next) })
            }
            Some(kind @ (PatternKind::Lazy(_) | PatternKind::Instance(..))) => {
                let type_args =
                    if let PatternKind::Instance(args, _) = kind { Some(&**args) } else { None };
                let (parts, next) = self.descend(&all)?;
                Some(Decision::Force { subject, type_args, parts, next: Box::new(next) })
            }
            Some(&(PatternKind::Construct(tag, _) | PatternKind::Refine(tag, ..)))
                if splits.iter().any(|own| self.may_overlap(own)) =>
            {
                self.test_alone(subject, tag, &splits)
            }
            Some(_) => self.switch(subject, &splits),
        }
    }

    /// Whether it tests for an exception of a run-time module, which may be any other exception.
    fn may_overlap(&self, split: &Split) -> bool {
        matches!(split.tag(), Some(Tag::Exception(id)) if self.program.reflected_exceptions.contains_key(&id))
    }

    /// Tests for one constructor, and learns nothing about the others from the outcome.
    fn test_alone<'p>(
        &mut self,
        subject: Subject,
        tag: Tag,
        splits: &[Split<'p>],
    ) -> Option<Decision<'p>> {
        let has_tag = |split: &Split| split.tag() == Some(tag);
        let copy = |split: &Split<'p>| Split { rest: split.rest.clone(), ..*split };
        let put_off = |split: &Split<'p>| Split {
            pattern: None,
            rest: copy(split).rejoin(subject),
            ..*split
        };
        let matched =
            splits.iter().map(|split| if has_tag(split) { copy(split) } else { put_off(split) });
        let matched: Vec<_> = matched.collect();
        let branches = vec![self.branch(Test::Tag(tag), &Vec::from_iter(&matched))?];
        let others = splits.iter().filter(|split| !has_tag(split));
        let default = self.decide(others.map(|split| copy(split).rejoin(subject)).collect())?;

        Some(Decision::Switch { subject, branches, default: Some(Box::new(default)) })
    }

    fn switch<'p>(&mut self, subject: Subject, splits: &[Split<'p>]) -> Option<Decision<'p>> {
        let mut by_test = IndexMap::<Test, Vec<&Split>, FxBuildHasher>::default();
        let mut others = Vec::new();
        for split in splits {
            match split.pattern {
                Some(pattern) => tests(pattern).into_iter().for_each(|test| {
                    by_test.entry(test).or_insert_with(|| others.clone()).push(split)
                }),
                None => {
                    self.budget = self.budget.checked_sub(by_test.len() / 16)?;
                    by_test.values_mut().chain([&mut others]).for_each(|rows| rows.push(split));
                }
            }
        }
        let is_complete = match by_test.first()?.0 {
            Test::Tag(Tag::Variant { count, .. }) => by_test.len() == *count as usize,
            Test::Bool(_) => by_test.len() == 2,
            _ => false,
        };
        // Tests that read no parts, and leave the same rows, share a branch.
        let mut shared = IndexMap::<Vec<usize>, usize, FxBuildHasher>::default();
        let mut branches: Vec<Branch> = Vec::new();
        for (test, splits) in by_test {
            if splits.iter().all(|split| split.children().iter().all(is_ignored)) {
                let key = splits.iter().map(|split| split.identity).collect();
                let index = *shared.entry(key).or_insert(branches.len());
                if let Some(branch) = branches.get_mut(index) {
                    branch.tests.push(test);
                    // They are alternatives of one pattern, whose equations do not outlast it.
                    branch.refinements.clear();
                    continue;
                }
            }
            branches.push(self.branch(test, &splits)?);
        }
        let default = if is_complete { None } else { Some(Box::new(self.descend(&others)?.1)) };
        Some(Decision::Switch { subject, branches, default })
    }

    fn branch<'p>(&mut self, test: Test, splits: &[&Split<'p>]) -> Option<Branch<'p>> {
        let (parts, next) = self.descend(splits)?;
        let refinements = splits.iter().filter_map(|split| match &split.pattern?.kind {
            PatternKind::Refine(.., refinement) => Some(&**refinement),
            _ => None,
        });
        Some(Branch { tests: vec![test], parts, refinements: refinements.collect(), next })
    }

    /// Goes on with rows whose patterns have the same constructor, or none.
    fn descend<'p>(&mut self, splits: &[&Split<'p>]) -> Option<(Vec<Part>, Decision<'p>)> {
        self.budget = self.budget.checked_sub(splits.len() / 16)?;
        let mut parts = std::collections::BTreeMap::new();
        let mut rows = Vec::new();
        for split in splits {
            let mut row = split.rest.clone();
            for (index, child) in split.children().iter().enumerate().rev() {
                if !is_ignored(child) {
                    let part = parts.entry(index).or_insert_with(|| Part {
                        index: index as u32,
                        subject: self.subject(),
                        ty: child.ty,
                        name: None,
                    });
                    part.name = part.name.or(child.as_variable());
                    row.require(part.subject, child);
                }
            }
            let is_last = row.pending.is_empty() && !row.is_guarded;
            rows.push(row);
            if is_last {
                break;
            }
        }
        Some((parts.into_values().collect(), self.decide(rows)?))
    }

    fn subject(&mut self) -> Subject {
        self.subjects += 1;
        self.subjects - 1
    }
}

impl<'p> Row<'p> {
    /// Makes `pattern` the next thing to check, unless it matches anything.
    fn require(&mut self, subject: Subject, pattern: &'p Pattern) {
        if let Some(pattern) = self.bind(subject, pattern) {
            self.pending.push((subject, pattern));
        }
    }

    /// Binds the variables that name the whole of `subject`, and gives what is left to check.
    fn bind(&mut self, subject: Subject, pattern: &'p Pattern) -> Option<&'p Pattern> {
        match &pattern.kind {
            PatternKind::Bind(var, inner) => {
                self.bindings.push(Binding { var: *var, subject, pattern: inner, mark: None });
                self.bind(subject, inner)
            }
            PatternKind::Mark(var, mark, inner) => {
                self.bindings.push(Binding {
                    var: *var,
                    subject,
                    pattern: inner,
                    mark: Some(*mark),
                });
                self.bind(subject, inner)
            }
            _ => (!is_ignored(pattern)).then_some(pattern),
        }
    }
}

impl<'p> Split<'p> {
    fn tag(&self) -> Option<Tag> {
        match self.pattern?.kind {
            PatternKind::Construct(tag, _) | PatternKind::Refine(tag, ..) => Some(tag),
            _ => None,
        }
    }

    fn children(&self) -> &'p [Pattern] {
        self.pattern.map_or(&[], Pattern::children)
    }

    fn rejoin(mut self, subject: Subject) -> Row<'p> {
        self.rest.pending.extend(self.pattern.map(|pattern| (subject, pattern)));
        self.rest
    }
}

/// Appends `whole`, or one split for each alternative if its pattern is an or-pattern.
fn split<'p>(subject: Subject, whole: Split<'p>, splits: &mut Vec<Split<'p>>) {
    let Some(Pattern { kind: PatternKind::Or(alternatives), .. }) = whole.pattern else {
        return splits.push(whole);
    };
    for alternative in alternatives {
        let mut rest = whole.rest.clone();
        let pattern = rest.bind(subject, alternative);
        let binds = rest.bindings.len() > whole.rest.bindings.len();
        let identity = if binds { usize::MAX - splits.len() } else { whole.identity };
        split(subject, Split { pattern, rest, identity }, splits);
    }
}

/// Whether `pattern` matches anything and binds nothing.
pub fn is_ignored(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::Any | PatternKind::Constant(Constant::Unit))
}

/// Whether one step serves both patterns. Each instance of a polymorphic field needs its own. So do
/// patterns of different types, which meet only where the equations of GADTs contradict each other.
fn is_examined_with(pattern: &Pattern, other: &Pattern) -> bool {
    use PatternKind::*;
    match (&pattern.kind, &other.kind) {
        (Product(_), Product(_)) | (Lazy(_), Lazy(_)) => true,
        (Product(_) | Lazy(_) | Instance(..), _) | (_, Product(_) | Lazy(_) | Instance(..)) => {
            false
        }
        _ => true,
    }
}

/// The tests of which one holds exactly when the head of `pattern` matches, if it has any.
pub fn tests(pattern: &Pattern) -> Vec<Test> {
    vec![match &pattern.kind {
        PatternKind::Range(low, high) => {
            return (*low..=*high).map(|c| Test::Integer(c.into())).collect();
        }
        PatternKind::Construct(tag, _) | PatternKind::Refine(tag, ..) => Test::Tag(*tag),
        PatternKind::Tag { hash, .. } => Test::Tag(Tag::Polymorphic(*hash)),
        PatternKind::Array(items) => Test::Length(items.len()),
        PatternKind::Constant(Constant::Bool(value)) => Test::Bool(*value),
        PatternKind::Constant(Constant::Int(n) | Constant::Int64(n)) => Test::Integer(*n),
        PatternKind::Constant(Constant::Int32(n)) => Test::Integer((*n).into()),
        PatternKind::Constant(Constant::Char(c)) => Test::Integer((*c).into()),
        // Adding zero makes -0 into 0, which it equals.
        PatternKind::Constant(Constant::Float(x)) => Test::Float((x + 0.0).to_bits()),
        PatternKind::Constant(Constant::String(text)) => Test::String(text.clone()),
        _ => return Vec::new(),
    }]
}

fn size(pattern: &Pattern) -> usize {
    1 + pattern.children().iter().map(size).sum::<usize>()
}

impl Decision<'_> {
    fn count_uses(&self, uses: &mut [usize]) {
        match self {
            Decision::Fail => {}
            Decision::Leaf { case, otherwise, .. } => {
                uses[*case] += 1;
                otherwise.iter().for_each(|next| next.count_uses(uses));
            }
            Decision::Unpack { next, .. } | Decision::Force { next, .. } => next.count_uses(uses),
            Decision::Switch { branches, default, .. } => {
                let all = branches.iter().map(|branch| &branch.next).chain(default.as_deref());
                all.for_each(|next| next.count_uses(uses));
            }
            Decision::Either(halves) => halves.iter().for_each(|half| half.count_uses(uses)),
        }
    }
}
