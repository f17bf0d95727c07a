//! `[@tail_mod_cons]`: a call under constructors, as in `f x :: map f rest`, runs after the
//! constructors' other arguments, and needs no stack.
//!
//! Each marked function gets a *worker* in continuation-passing style, where that call is a tail call:
//!
//! ```ocaml
//! let rec map f = function [] -> [] | x :: rest -> let y = f x in y :: worker Fun.id f rest
//! and worker k f = function
//!   | [] -> k []
//!   | x :: rest -> let y = f x in worker (fun hole -> k (y :: hole)) f rest
//! ```
//!
//! OCaml has the same two versions of the function, and evaluates the other arguments from right
//! to left in the first, and from left to right in the second. So does this.

use std::mem;

use rustc_hash::FxHashMap;

use crate::limits::{self, with_stack};
use crate::source::{Place, Result, Sources};
use crate::typed::{
    Case, Definition, Expr, ExprKind, Marked, Pattern, Program, Tag, VarId, Variable,
};
use crate::types::{Scheme, Ty};

/// Rewrites the functions in [`Program::tail_mod_cons`].
pub fn transform(program: &mut Program, sources: &Sources) -> Result<()> {
    if program.tail_mod_cons.is_empty() {
        return Ok(());
    }
    let mut definitions = mem::take(&mut program.definitions);
    let mut groups = mem::take(&mut program.groups);
    let mut pass = Pass { program, sources, workers: FxHashMap::default(), copied: 0 };
    for Marked { var, params, result, .. } in mem::take(&mut pass.program.tail_mod_cons) {
        pass.declare_worker(var, &params, result);
    }
    for definitions in groups.iter_mut().chain([&mut definitions]) {
        pass.definitions(definitions)?;
    }
    program.definitions = definitions;
    program.groups = groups;
    Ok(())
}

struct Pass<'a> {
    program: &'a mut Program,
    sources: &'a Sources<'a>,
    workers: FxHashMap<VarId, Worker>,
    /// How many expressions have been copied. Marked functions that nest double at each level.
    copied: usize,
}

#[derive(Clone, Copy)]
struct Worker {
    var: VarId,
    /// That of the marked function.
    arity: usize,
    /// Its first parameter.
    continuation: VarId,
    /// The type that it returns, which is its last type parameter.
    answer: Ty,
}

/// What remains to be done with a value.
struct Continuation {
    /// The constructors around it, outermost first, each with the place of its hole. Their other
    /// arguments are variables and constants.
    frames: Vec<(Expr, usize)>,
    /// The function that is then given the whole, if any.
    function: Option<VarId>,
    answer: Ty,
}

impl Continuation {
    fn identity(answer: Ty) -> Continuation {
        Continuation { frames: Vec::new(), function: None, answer }
    }
}

/// The calls of marked functions that give an expression its value, or a part of it.
#[derive(Clone, Copy, Default)]
struct Calls {
    any: bool,
    /// One is written with `[@tailcall]`.
    chosen: bool,
    /// One is under no constructor.
    bare: bool,
}

impl Pass<'_> {
    fn declare_worker(&mut self, function: VarId, params: &[VarId], result: Ty) {
        let Program { types, variables, .. } = &mut *self.program;
        let answer = types.parameter();
        let continuation = types.arrow(result, answer);
        let param_types = params.iter().map(|&param| variables[param].scheme.body);
        let all = std::iter::once(continuation).chain(param_types);
        let body = all.rev().fold(answer, |rest, param| types.arrow(param, rest));
        let Variable { name, scheme, .. } = &variables[function];
        let scheme =
            Scheme { params: scheme.params.iter().copied().chain([answer]).collect(), body };
        let var = variables.add(Variable { name: name.clone(), scheme, instances: Vec::new() });
        let continuation = self.program.add_variable("continuation", continuation);
        self.workers.insert(function, Worker { var, arity: params.len(), continuation, answer });
    }

    fn definitions(&mut self, definitions: &mut Vec<Definition>) -> Result<()> {
        for mut definition in mem::take(definitions) {
            definition.values_mut().into_iter().try_for_each(|value| self.visit(value))?;
            match &mut definition {
                Definition::Value(var, value) => {
                    if let Some((var, worker)) = self.split(*var, value)? {
                        definitions.push(Definition::Value(var, worker));
                    }
                }
                Definition::Recursive(group) => {
                    for index in 0..group.len() {
                        let (var, value) = &mut group[index];
                        let worker = self.split(*var, value)?;
                        group.extend(worker);
                    }
                }
                _ => {}
            }
            definitions.push(definition);
        }
        Ok(())
    }

    fn visit(&mut self, value: &mut Expr) -> Result<()> {
        with_stack(|| match &mut value.kind {
            ExprKind::Let(definitions, body) => {
                self.definitions(definitions)?;
                self.visit(body)
            }
            _ => value.children_mut().into_iter().try_for_each(|child| self.visit(child)),
        })
    }

    /// If `var` is marked, makes `value` its first version and gives the second.
    fn split(&mut self, var: VarId, value: &mut Expr) -> Result<Option<(VarId, Expr)>> {
        let Some(&Worker { var, continuation, answer, .. }) = self.workers.get(&var) else {
            return Ok(None);
        };
        self.copied += value.size();
        if self.copied > limits::EXPANSION {
            return value.place.too_many_copies();
        }
        let ExprKind::Function(params, body) = &mut value.kind else {
            unreachable!("only functions are marked")
        };
        let mut copy = body.clone();
        let mut rest = Continuation { frames: Vec::new(), function: Some(continuation), answer };
        self.continued(&mut copy, &mut rest)?;
        self.direct(body)?;
        let kind = ExprKind::Function([&[continuation], &params[..]].concat(), copy);
        let ty = self.program.variables[var].scheme.body;
        Ok(Some((var, Expr { kind, ty, place: value.place })))
    }

    /// Rewrites the body of a function that returns its value.
    fn direct(&mut self, value: &mut Expr) -> Result<()> {
        let Some(hole) = self.hole(value)? else {
            let mut tails = tails_mut(value).into_iter();
            return with_stack(|| tails.try_for_each(|tail| self.direct(tail)));
        };
        let inner = value.children_mut().swap_remove(hole);
        if !self.calls(inner).bare {
            return with_stack(|| self.direct(inner));
        }
        self.continued(inner, &mut Continuation::identity(inner.ty))?;
        let mut saved = self.save_others(value, hole);
        saved.reverse();
        value.kind = ExprKind::Let(saved, Box::new(value.take()));
        Ok(())
    }

    /// Rewrites `value` to pass its result to `rest`.
    fn continued(&mut self, value: &mut Expr, rest: &mut Continuation) -> Result<()> {
        if let Some(hole) = self.hole(value)? {
            let saved = self.save_others(value, hole);
            let mut inner = value.children_mut()[hole].take();
            rest.frames.push((value.take(), hole));
            with_stack(|| self.continued(&mut inner, rest))?;
            rest.frames.pop();
            value.kind = ExprKind::Let(saved, Box::new(inner));
        } else if !self.calls(value).any {
            *value = self.resume(rest, value.take());
        } else if let Some(worker) = self.callee(value) {
            self.call_worker(value, worker, rest);
        } else {
            self.leave_try(value)?;
            let mut tails = tails_mut(value).into_iter();
            with_stack(|| tails.try_for_each(|tail| self.continued(tail, rest)))?;
        }
        value.ty = rest.answer;
        Ok(())
    }

    /// Makes a `try` a `match`, so that its handlers do not cover the continuation.
    fn leave_try(&mut self, value: &mut Expr) -> Result<()> {
        if let ExprKind::Match { scrutinee, cases, .. } = &mut value.kind
            && cases.is_empty()
        {
            self.continued(scrutinee, &mut Continuation::identity(value.ty))?;
            let var = self.program.add_variable("value", value.ty);
            let body = self.program.use_variable(var, value.place);
            cases.push(Case { pattern: Pattern::variable(var, value.ty), guard: None, body });
        }
        Ok(())
    }

    fn call_worker(&mut self, call: &mut Expr, worker: Worker, rest: &Continuation) {
        let continuation = self.reify(rest, call.ty, call.place);
        let ExprKind::Apply(function, args) = &mut call.kind else { unreachable!("it is a call") };
        let ExprKind::Variable(var, given) = &function.kind else { unreachable!("it is known") };
        args.insert(0, continuation);
        let mut type_args = self.program.type_arguments(*var, given);
        type_args.push(rest.answer);
        function.kind = ExprKind::Variable(worker.var, type_args.into());
        let types = &mut self.program.types;
        function.ty = args.iter().rev().fold(rest.answer, |ty, arg| types.arrow(arg.ty, ty));
    }

    /// `rest` as a function of a value of type `ty`.
    fn reify(&mut self, rest: &Continuation, ty: Ty, place: Place) -> Expr {
        if let ([], Some(function)) = (&rest.frames[..], rest.function) {
            return self.program.use_variable(function, place);
        }
        let hole = self.program.add_variable("hole", ty);
        let body = Box::new(self.resume(rest, self.program.use_variable(hole, place)));
        let ty = self.program.types.arrow(ty, rest.answer);
        Expr { kind: ExprKind::Function(vec![hole], body), ty, place }
    }

    fn resume(&self, rest: &Continuation, value: Expr) -> Expr {
        let place = value.place;
        let whole = rest.frames.iter().rev().fold(value, |inner, (frame, hole)| {
            let mut outer = frame.clone();
            *outer.children_mut()[*hole] = inner;
            outer
        });
        let Some(function) = rest.function else { return whole };
        let function = Box::new(self.program.use_variable(function, place));
        Expr { kind: ExprKind::Apply(function, vec![whole]), ty: rest.answer, place }
    }

    /// Replaces the arguments of a constructor by variables, but for the one at `hole`, and gives
    /// their definitions from left to right.
    fn save_others(&mut self, constructor: &mut Expr, hole: usize) -> Vec<Definition> {
        let mut saved = Vec::new();
        for (index, arg) in constructor.children_mut().into_iter().enumerate() {
            if index != hole {
                let var = self.program.add_variable("part", arg.ty);
                let read = self.program.use_variable(var, arg.place);
                saved.push(Definition::Value(var, mem::replace(arg, read)));
            }
        }
        saved
    }

    /// If `value` is a constructor around a call, the argument that leads there.
    fn hole(&self, value: &mut Expr) -> Result<Option<usize>> {
        if !is_constructor(value) || !self.calls(value).any {
            return Ok(None);
        }
        if let ExprKind::List(items, tail) = &mut value.kind {
            if items.len() > limits::LIST_PATTERN {
                let limit = limits::LIST_PATTERN;
                return value
                    .place
                    .error(format!("a list around this call may have at most {limit} items"));
            }
            let first = items.remove(0);
            let rest = match tail.take_if(|_| items.is_empty()) {
                Some(tail) => *tail,
                None => value.take(),
            };
            value.kind = ExprKind::Construct(Tag::CONS, vec![first, rest]);
        }
        let calls: Vec<_> = value.children().into_iter().map(|arg| self.calls(arg)).collect();
        let has_choice = calls.iter().any(|own| own.chosen);
        let mut holes = (0..calls.len()).filter(|&i| calls[i].any && calls[i].chosen == has_choice);
        match (holes.next(), holes.next()) {
            (hole, None) => Ok(hole),
            _ => value.place.error(
                "`tail_mod_cons` could apply to several of these arguments: mark exactly one call \
                 with `[@tailcall]`",
            ),
        }
    }

    fn calls(&self, value: &Expr) -> Calls {
        if let (Some(_), ExprKind::Apply(function, _)) = (self.callee(value), &value.kind) {
            let chosen = self.sources.tail_call(function.place) == Some(true);
            return Calls { any: true, chosen, bare: true };
        }
        let is_constructor = is_constructor(value);
        let parts = if is_constructor { value.children() } else { tails(value) };
        parts.into_iter().fold(Calls::default(), |all, part| {
            let own = with_stack(|| self.calls(part));
            Calls {
                any: all.any || own.any,
                chosen: all.chosen || own.chosen,
                bare: all.bare || own.bare && !is_constructor,
            }
        })
    }

    /// The worker, if `value` is a full application of a marked function.
    fn callee(&self, value: &Expr) -> Option<Worker> {
        let ExprKind::Apply(function, args) = &value.kind else { return None };
        let ExprKind::Variable(var, _) = function.kind else { return None };
        let worker = *self.workers.get(&var)?;
        let is_excluded = self.sources.tail_call(function.place) == Some(false)
            || self.program.unmarked_uses.contains(&(function.place.file, function.place.span));
        (args.len() == worker.arity && !is_excluded).then_some(worker)
    }
}

fn is_constructor(value: &Expr) -> bool {
    use ExprKind::*;
    matches!(value.kind, Construct(..) | List(..) | Product(_) | MutableRecord(_) | Update(_))
}

/// The parts of `value` whose value may be its own.
fn tails(value: &Expr) -> Vec<&Expr> {
    match &value.kind {
        ExprKind::Let(_, body) => vec![body],
        ExprKind::Sequence(steps) => Vec::from_iter(steps.last()),
        ExprKind::If(parts) => parts[1..].iter().collect(),
        ExprKind::Match { scrutinee, cases, handlers } => {
            let tried = cases.is_empty().then_some(&**scrutinee);
            cases.iter().chain(handlers).map(|case| &case.body).chain(tried).collect()
        }
        _ => Vec::new(),
    }
}

fn tails_mut(value: &mut Expr) -> Vec<&mut Expr> {
    match &mut value.kind {
        ExprKind::Let(_, body) => vec![body],
        ExprKind::Sequence(steps) => Vec::from_iter(steps.last_mut()),
        ExprKind::If(parts) => parts[1..].iter_mut().collect(),
        ExprKind::Match { scrutinee, cases, handlers } => {
            let tried = cases.is_empty().then_some(&mut **scrutinee);
            cases.iter_mut().chain(handlers).map(|case| &mut case.body).chain(tried).collect()
        }
        _ => Vec::new(),
    }
}
