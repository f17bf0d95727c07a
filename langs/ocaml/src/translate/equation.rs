//! The equations of GADTs.
//!
//! Where a pattern has shown that `a` is `int`, every type is translated with `i64` for the ILX
//! variable of `a`. So that code is consistent in itself, and needs casts only at its edge: for the
//! variables that it uses from outside, and for its result. A cast is a `box` and an `unbox`. Since
//! type arguments exist at run time, it succeeds, gives the very same value, and is nothing at all in
//! each instance that can get there.

use ilx::expr::Expr;
use ilx::{Type, TypeKind};

use super::Translator;
use crate::limits::with_stack;
use crate::typed::{self, ExprKind, Refinement};
use crate::types::Node;

/// The ILX type variables that are known to be other types. None of them is in those types.
#[derive(Clone, Default)]
pub struct Substitution {
    variables: Vec<Type>,
    types: Vec<Type>,
}

impl<'p> Translator<'p> {
    /// Runs `translate` where `refinements` hold, and each of `pairs` is one type. It gives nothing
    /// if they cannot, as in a functor's copy for an argument that rules out a constructor.
    pub(super) fn assuming<T>(
        &mut self,
        refinements: &[&Refinement],
        mut pairs: Vec<(Type, Type)>,
        translate: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let types = &self.program.types;
        for equation in refinements.iter().flat_map(|own| &own.equations) {
            if self.relevance.has(types.find(equation.subject)) {
                pairs.push((self.subject(equation.subject), self.ty(equation.meaning)));
            }
        }
        if pairs.is_empty() {
            return Some(translate(self));
        }
        let outer = self.equations.clone();
        let is_possible = self.equate(pairs);
        let result = is_possible.then(|| self.with_new_meanings(translate));
        self.equations = outer;
        result
    }

    /// Unifies pairs of ILX types, preferring to explain a variable on the left.
    fn equate(&mut self, mut pairs: Vec<(Type, Type)>) -> bool {
        let b = self.b;
        while let Some((x, y)) = pairs.pop() {
            let [x, y] = [x, y].map(|ty| self.normalised(ty));
            match (b.kind(x), b.kind(y)) {
                _ if x == y => {}
                (TypeKind::Var(_), _) if b.substitute(y, &[x], &[Type::UNIT]) != y => return false,
                (TypeKind::Var(_), _) => {
                    let Substitution { variables, types } = &mut self.equations;
                    types.iter_mut().for_each(|ty| *ty = b.substitute(*ty, &[x], &[y]));
                    variables.push(x);
                    types.push(y);
                }
                (_, TypeKind::Var(_)) => pairs.push((y, x)),
                (TypeKind::Func(a, b), TypeKind::Func(c, d)) => pairs.extend([(a, c), (b, d)]),
                (TypeKind::Array(a), TypeKind::Array(b)) => pairs.push((a, b)),
                (TypeKind::Named(a, xs), TypeKind::Named(b, ys)) if a == b => {
                    pairs.extend(xs.iter().copied().zip(ys.iter().copied()))
                }
                _ => return false,
            }
        }
        true
    }

    pub(super) fn has_equations(&self) -> bool {
        !self.equations.variables.is_empty()
    }

    pub(super) fn normalised(&self, ty: Type) -> Type {
        let Substitution { variables, types } = &self.equations;
        if variables.is_empty() { ty } else { self.b.substitute(ty, variables, types) }
    }

    /// `value`, which may have been typed where fewer equations were known.
    pub(super) fn refined(&self, value: Expr) -> Expr {
        match self.b.type_of(value) {
            Some(ty) if self.has_equations() => self.equal_cast(value, self.normalised(ty)),
            _ => value,
        }
    }

    /// `value` at a type that is its own whenever this code runs.
    pub(super) fn equal_cast(&self, value: Expr, to: Type) -> Expr {
        match self.b.type_of(value) {
            Some(from) if from != to => self.b.unbox(to, self.b.box_(value)),
            _ => value,
        }
    }

    /// Those of the types that `refinements` introduce which exist at run time.
    pub(super) fn skolems(&self, refinements: &[&Refinement]) -> Vec<crate::types::Ty> {
        let all = refinements.iter().flat_map(|own| own.skolems.iter().copied());
        all.filter(|&ty| {
            self.relevance.has(ty) && matches!(self.program.types.node(ty), Node::Rigid(..))
        })
        .collect()
    }

    /// Translates the body of a case, at the type that its match has outside its equations, if it has
    /// any. A call must stay a tail call, so there it is the function that is cast.
    pub(super) fn expr_at(&mut self, source: &'p typed::Expr, result: Option<Type>) -> Expr {
        let Some(result) = result.filter(|&result| result != self.ty(source.ty)) else {
            return self.expr(source);
        };
        let outer = self.place;
        self.locate(source.place);
        let code = with_stack(|| self.form_at(source, result));
        self.locate(outer);
        code
    }

    fn form_at(&mut self, source: &'p typed::Expr, result: Type) -> Expr {
        let b = self.b;
        let tail = |t: &mut Self, source| t.expr_at(source, Some(result));
        match &source.kind {
            ExprKind::Let(definitions, body) => self.locals(definitions, &mut |t| tail(t, body)),
            ExprKind::If(parts) => {
                b.if_(self.expr(&parts[0]), tail(self, &parts[1]), tail(self, &parts[2]))
            }
            ExprKind::Sequence(steps) if let [before @ .., last] = &steps[..] => {
                let mut steps: Vec<_> = before.iter().map(|step| self.expr(step)).collect();
                steps.push(tail(self, last));
                b.seq(&steps)
            }
            ExprKind::Match { .. } => self.match_(source, Some(result)),
            ExprKind::Apply(function, args) if !matches!(function.kind, ExprKind::Primitive(_)) => {
                let params: Vec<_> = args.iter().map(|arg| self.ty(arg.ty)).collect();
                let callee = self.typed_expr(function);
                self.call_computed(
                    self.equal_cast(callee, b.func_type(&params, result)),
                    args,
                    source,
                )
            }
            _ => {
                let code = self.expr(source);
                self.equal_cast(code, result)
            }
        }
    }
}
