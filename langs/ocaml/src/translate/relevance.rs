//! Finds the type variables that decide how some value is represented. The others are erased to
//! `unit`: rows, phantom parameters, and indices such as the length of a vector.
//!
//! That keeps a list of n items whose type counts them from needing n instances of its code. It also
//! lets `:>` and `%identity` change a phantom parameter without touching the value.
//!
//! A type is *relevant* if it is that of an expression or a pattern, or a part of a relevant type. The
//! argument of a declared type or a generic value is so only if its parameter is.

use rustc_hash::FxHashMap;

use super::types::{contents, stands_for};
use crate::typed::{Definition, Expr, ExprKind, Pattern, PatternKind, Program};
use crate::types::{Builtin, DeclId, Node, Ty, Types};

pub struct Relevance(Vec<bool>);

impl Relevance {
    pub fn of(program: &Program) -> Relevance {
        let types = &program.types;
        let relevance = Relevance(vec![false; types.next_id().index()]);
        let mut search =
            Search { types, relevance, waiting: FxHashMap::default(), pending: Vec::new() };
        for container in [Builtin::Array, Builtin::Weak, Builtin::Handler] {
            types.decls[container.decl()].params.iter().for_each(|&param| search.mark(param));
        }
        types.decls.iter().flat_map(contents).for_each(|ty| search.mark(ty));
        program.variables.iter().for_each(|own| search.mark(own.scheme.body));
        program.exceptions.iter().flat_map(|own| own.args.iter()).for_each(|&ty| search.mark(ty));
        for definition in program.groups.iter().flatten().chain(&program.definitions) {
            definition.pattern().into_iter().for_each(|pattern| search.pattern(pattern));
            let values = Definition::values(definition).into_iter().flat_map(Expr::descendants);
            values.for_each(|value| search.expr(program, value));
        }
        search.relevance
    }

    /// Whether the representative `ty` is relevant.
    pub fn has(&self, ty: Ty) -> bool {
        self.0[ty.index()]
    }
}

struct Search<'p> {
    types: &'p Types,
    relevance: Relevance,
    /// The types that become relevant if each variable does.
    waiting: FxHashMap<Ty, Vec<Ty>>,
    pending: Vec<Ty>,
}

impl Search<'_> {
    fn expr(&mut self, program: &Program, value: &Expr) {
        self.mark(value.ty);
        match &value.kind {
            ExprKind::Variable(var, args) if !program.variables[*var].scheme.params.is_empty() => {
                let params = program.variables[*var].scheme.params.iter();
                params.zip(args.iter()).for_each(|(&param, &arg)| self.mark_if(param, arg));
            }
            // Which value a polymorphic field holds is not known, so it may need any argument.
            ExprKind::Variable(_, args) | ExprKind::Field(_, _, args) => {
                args.iter().for_each(|&arg| self.mark(arg))
            }
            _ => value.patterns().into_iter().for_each(|pattern| self.pattern(pattern)),
        }
    }

    fn pattern(&mut self, pattern: &Pattern) {
        for pattern in pattern.descendants().filter(|own| !matches!(own.kind, PatternKind::Any)) {
            self.mark(pattern.ty);
            match &pattern.kind {
                PatternKind::Instance(args, _) => args.iter().for_each(|&arg| self.mark(arg)),
                PatternKind::Tag { arg: Some(arg), aliased: Some(aliased), .. } => {
                    self.mark(arg.ty);
                    self.mark(*aliased);
                }
                PatternKind::Refine(_, parts, refinement) => {
                    for equation in &refinement.equations {
                        if !matches!(self.types.node(equation.subject), Node::Rigid(..)) {
                            self.mark(equation.subject);
                        }
                        self.mark_if(equation.subject, equation.meaning);
                    }
                    // A new type can come only from the package, which must then record it.
                    if let Some(&Node::Named(record, _)) =
                        parts.first().map(|own| self.types.node(own.ty))
                    {
                        let next = |&decl: &DeclId| match *self
                            .types
                            .node(stands_for(&self.types.decls[decl])?)
                        {
                            Node::Named(next, _) => Some(next),
                            _ => None,
                        };
                        let original =
                            std::iter::successors(Some(record), next).last().unwrap_or(record);
                        let params = self.types.decls[original].params.iter();
                        for (&param, &witness) in
                            params.rev().zip(refinement.witnesses.iter().rev())
                        {
                            let witness = self.types.find(witness);
                            if refinement.skolems.contains(&witness)
                                && matches!(self.types.node(witness), Node::Rigid(..))
                            {
                                self.mark_if(witness, param);
                            }
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn mark_if(&mut self, condition: Ty, ty: Ty) {
        self.note(condition, ty);
        self.propagate();
    }

    fn mark(&mut self, ty: Ty) {
        self.pending.push(ty);
        self.propagate();
    }

    fn note(&mut self, condition: Ty, ty: Ty) {
        let condition = self.types.find(condition);
        if self.relevance.has(condition) {
            self.pending.push(ty);
        } else {
            self.waiting.entry(condition).or_default().push(ty);
        }
    }

    fn propagate(&mut self) {
        let types = self.types;
        while let Some(ty) = self.pending.pop().map(|ty| types.find(ty)) {
            if std::mem::replace(&mut self.relevance.0[ty.index()], true) {
                continue;
            }
            match types.node(ty) {
                Node::Named(decl, args) => {
                    let params = types.decls[*decl].params.iter();
                    params.zip(args.iter()).for_each(|(&param, &arg)| self.note(param, arg));
                }
                // All polymorphic variants are represented alike.
                Node::Variant(_) => {}
                node => self.pending.extend(node.children()),
            }
            self.pending.extend(self.waiting.remove(&ty).unwrap_or_default());
        }
    }
}
