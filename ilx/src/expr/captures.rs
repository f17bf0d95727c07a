//! Finds what each lambda, recursive group and object expression captures, and checks scopes.
//!
//! A use is noted in each frame between it and its binder, innermost first, and stops at the first
//! frame that has it already. So the time is that of the tree plus the size of the answer.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::tree::{Arg, Bind, Lambda, Node, NodeData, Object, Position, Tree};
use super::{Expr, Target, Var};
use crate::ErrorKind;
use crate::limits::{EXPRESSION_CAPTURES, EXPRESSION_NODES};
use crate::{DeclKind, Module, Type};

/// Something that has a scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scoped {
    Type(Type),
    Var(Var),
    Target(Target),
}

/// How a variable is used, in all the places that bind it.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub is_used: bool,
    /// Read other than to apply it.
    pub escapes: bool,
    pub is_captured: bool,
}

pub(super) struct Captures {
    /// For each lambda, `let rec`, guard and object expression: its free variables and type variables.
    pub free: FxHashMap<Expr, Box<[Scoped]>>,
    /// By variable.
    pub usage: Vec<Usage>,
    /// For a polymorphic variable: the types at which it is used as a value, each list with the
    /// type of that value. Only types that are in scope where it is bound are listed.
    pub instances: FxHashMap<Var, IndexMap<Box<[Type]>, Type, FxBuildHasher>>,
    /// Whether any code may compare two functions. If not, nothing can tell one from its copy.
    pub may_compare_functions: bool,
}

/// Mistakes are left in `tree`; if there are any, the answer is partial.
pub(super) fn analyse(tree: &mut Tree) -> Captures {
    let nodes = std::mem::take(&mut tree.nodes);
    let usage = vec![Usage::default(); tree.vars.len()];
    // Another module may compare what this one gives it.
    let may_compare_functions = tree.externs.is_some() || observes_identity(&tree.module);
    let mut walk = Walk {
        tree,
        nodes: &nodes,
        captures: Captures {
            free: FxHashMap::default(),
            usage,
            instances: FxHashMap::default(),
            may_compare_functions,
        },
        depths: FxHashMap::default(),
        bound: Vec::new(),
        frames: Vec::new(),
        captures_left: EXPRESSION_CAPTURES,
        at: None,
    };
    walk.definitions();
    let captures = walk.captures;
    tree.nodes = nodes;
    captures
}

/// Whether the code that the builder was given, whose types are not known here, has any `ceq` or its like.
fn observes_identity(module: &Module) -> bool {
    let functions = module.function_ids().filter_map(|id| module[id].body.as_ref());
    let closures = module.type_ids().filter_map(|id| match &module[id].kind {
        DeclKind::Closure(closure) => Some(&closure.body),
        _ => None,
    });
    functions
        .chain(closures)
        .flat_map(|body| &body.code)
        .any(|(instr, _)| instr.observes_identity())
}

struct Walk<'a> {
    tree: &'a mut Tree,
    nodes: &'a [NodeData],
    captures: Captures,
    /// For everything in scope, how many frames were open where it was bound.
    depths: FxHashMap<Scoped, usize>,
    /// The same things, innermost last.
    bound: Vec<Scoped>,
    /// What each of the enclosing closures has been found to capture.
    frames: Vec<IndexSet<Scoped, FxBuildHasher>>,
    captures_left: usize,
    at: Position,
}

impl<'a> Walk<'a> {
    fn definitions(&mut self) {
        let mut size = 0;
        for index in 0..self.tree.definitions.len() {
            let definition = self.tree.definitions[index].clone();
            let Some(body) = definition.body else { continue };
            self.at = definition.at;
            size += self.nodes[body.0 as usize].size as usize;
            if size > EXPRESSION_NODES {
                return self.report(ErrorKind::Limit, format!("more than {EXPRESSION_NODES} expressions, counting a shared one at each use"
                ));
            }
            let types = definition.generics.iter().copied().map(Bind::Type);
            let values = definition.this.iter().chain(&definition.params).copied().map(Bind::Value);
            self.function(types.chain(values), definition.result, body);
        }
    }

    fn report(&mut self, kind: ErrorKind, message: String) {
        self.tree.report(self.at, kind, message);
    }

    fn describe(&self, thing: Scoped) -> String {
        match thing {
            Scoped::Type(ty) => format!("the type variable `{}`", self.tree.show(ty)),
            Scoped::Var(var) => format!("the variable `{}`", self.tree[var].name),
            Scoped::Target(target) => format!("the target `{}`", self.tree[target].name),
        }
    }

    fn bind(&mut self, thing: Scoped) {
        if self.depths.contains_key(&thing) {
            return self.report(
                ErrorKind::DuplicateName,
                format!("{} is bound inside its own scope", self.describe(thing)),
            );
        }
        self.depths.insert(thing, self.frames.len());
        self.bound.push(thing);
    }

    fn bind_vars(&mut self, vars: &[Var]) {
        for &var in vars {
            self.use_type(self.tree[var].ty);
            self.bind(Scoped::Var(var));
        }
    }

    /// Runs `walk`, and ends the scope of whatever it bound.
    fn scope(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        let at = self.at;
        walk(self);
        for thing in self.bound.drain(outer..) {
            self.depths.remove(&thing);
        }
        self.at = at;
    }

    /// Notes a use, and says whether it is from inside a closure that the binder is outside.
    fn use_scoped(&mut self, thing: Scoped) -> bool {
        let Some(&depth) = self.depths.get(&thing) else {
            self.report(
                ErrorKind::UnknownName,
                format!("{} is not in scope", self.describe(thing)),
            );
            // Once is enough for this part of the tree.
            self.bind(thing);
            return false;
        };
        if self.captures_left > 0 {
            let frames = self.frames[depth..].iter_mut().rev();
            let added =
                frames.map(|frame| frame.insert(thing)).take_while(|&is_new| is_new).count();
            self.captures_left = self.captures_left.saturating_sub(added);
            if self.captures_left == 0 {
                self.report(
                    ErrorKind::Limit,
                    format!("closures capture {EXPRESSION_CAPTURES} or more things in all"),
                );
            }
        }
        depth < self.frames.len()
    }

    fn use_var(&mut self, var: Var, escapes: bool) {
        self.use_type(self.tree[var].ty);
        let is_captured = self.use_scoped(Scoped::Var(var));
        let usage = &mut self.captures.usage[var.index as usize];
        usage.is_used = true;
        usage.escapes |= escapes;
        usage.is_captured |= is_captured;
    }

    fn use_type(&mut self, ty: Type) {
        if self.tree.module.types.vars_needed(ty) > 0 {
            for &var in self.tree.free_type_vars(ty).iter() {
                self.use_scoped(Scoped::Type(var));
            }
        }
    }

    /// Runs `walk` in a new frame, and records as the captures of `owner` what it uses from
    /// outside, other than `own`: the variables that stand for `owner` itself.
    fn frame(&mut self, owner: Expr, own: &[Var], walk: impl FnOnce(&mut Self)) {
        self.frames.push(IndexSet::default());
        walk(self);
        let mut free = self.frames.pop().expect("the frame just opened");
        for &var in own {
            free.swap_remove(&Scoped::Var(var));
        }
        self.captures.free.insert(owner, free.into_iter().collect());
    }

    fn function(&mut self, binders: impl IntoIterator<Item = Bind>, result: Type, body: Expr) {
        self.scope(|walk| {
            for binder in binders {
                match binder {
                    Bind::Type(var) => walk.bind(Scoped::Type(var)),
                    Bind::Value(var) => walk.bind_vars(&[var]),
                }
            }
            walk.use_type(result);
            walk.expr(body);
        });
    }

    fn lambda(&mut self, expr: Expr) {
        let lambda = Lambda::of(expr, self.nodes, &self.tree.vars).expect("checked to be a lambda");
        self.function(lambda.binders, lambda.result, lambda.body);
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: Expr) {
        crate::with_stack(|| {
            self.scope(|walk| {
                let mut next = Some(expr);
                while let Some(expr) = next {
                    next = walk.step(expr);
                }
            })
        })
    }

    fn expr_binding(&mut self, vars: &[Var], expr: Expr) {
        self.scope(|walk| {
            walk.bind_vars(vars);
            walk.expr(expr);
        });
    }

    /// Walks `expr` but for its last part, which it returns: a chain of `let`s needs no stack.
    fn step(&mut self, expr: Expr) -> Option<Expr> {
        let data: &'a NodeData = &self.nodes[expr.0 as usize];
        self.at = data.at.or(self.at);
        data.ty.into_iter().for_each(|ty| self.use_type(ty));
        match data.node {
            Node::Get(var) => self.use_var(var, true),
            Node::Set(var, value) => {
                self.use_var(var, true);
                return Some(value);
            }
            Node::Op(ref instr, ref operands) => {
                instr.clone().for_each_type_mut(|ty| self.use_type(*ty));
                if instr.observes_identity() {
                    let ty = self.nodes[operands[0].0 as usize].ty;
                    self.captures.may_compare_functions |= ty.is_some_and(|ty| !ty.is_primitive());
                }
                self.exprs(operands.iter().copied());
            }
            Node::Partial(_, ref operands, otherwise) => {
                self.exprs(operands.iter().copied());
                return Some(otherwise);
            }
            Node::Typed(value) => return Some(value),
            Node::Let(var, value, body) => {
                self.expr(value);
                self.bind_vars(&[var]);
                return Some(body);
            }
            Node::LetRec(ref group, body) => {
                let vars: Vec<_> = group.iter().map(|function| function.0).collect();
                self.bind_vars(&vars);
                self.frame(expr, &vars, |walk| group.iter().for_each(|f| walk.lambda(f.1)));
                return Some(body);
            }
            Node::Seq(ref exprs) => {
                let (last, rest) = exprs.split_last()?;
                self.exprs(rest.iter().copied());
                return Some(*last);
            }
            Node::Lambda(..) => self.frame(expr, &[], |walk| walk.lambda(expr)),
            Node::Func(_) => {}
            Node::Apply(function, ref args) => {
                self.apply(function, args);
                self.note_instance(function, args, data.ty?);
            }
            Node::Object(ref object) => self.object(expr, object),
            Node::If(condition, yes, no) => {
                self.exprs([condition, yes]);
                return Some(no);
            }
            Node::Switch(value, ref arms, default) => {
                self.exprs([value].into_iter().chain(arms.iter().map(|arm| arm.1)));
                return Some(default);
            }
            Node::Case(value, ref arms, default) => {
                self.expr(value);
                arms.iter().for_each(|arm| self.expr_binding(&arm.fields, arm.body));
                return default;
            }
            Node::Block { target, handler, body } => {
                self.expr_binding(&self.tree[target].params.clone(), handler);
                self.bind(Scoped::Target(target));
                return Some(body);
            }
            Node::Loop(target, ref initial, body) => {
                self.exprs(initial.iter().copied());
                self.bind_vars(&self.tree[target].params.clone());
                self.bind(Scoped::Target(target));
                return Some(body);
            }
            Node::Jump(target, ref args) => {
                if self.use_scoped(Scoped::Target(target)) {
                    let target = self.describe(Scoped::Target(target));
                    self.report(ErrorKind::ControlFlow, format!("{target} is in another function"));
                }
                self.exprs(args.iter().copied());
            }
            Node::Try { body, thrown, handler } => {
                self.expr(body);
                self.bind_vars(&[thrown]);
                return Some(handler);
            }
            Node::Guard { body, exceptions, .. } => {
                self.exprs(exceptions);
                self.frame(expr, &[], |walk| {
                    walk.function([], data.ty.unwrap_or(Type::UNIT), body)
                });
            }
        }
        None
    }

    fn apply(&mut self, function: Expr, args: &[Arg]) {
        match self.nodes[function.0 as usize].node {
            Node::Get(var) => self.use_var(var, false),
            // An instance that is applied at once is not used as a value.
            Node::Apply(inner, ref args) if self.is_instance(inner, args) => {
                self.nodes[function.0 as usize].ty.into_iter().for_each(|ty| self.use_type(ty));
                self.apply(inner, args);
            }
            _ => self.expr(function),
        }
        for &arg in args {
            let (Arg::Type(ty) | Arg::Value(_, ty)) = arg;
            self.use_type(ty);
            self.exprs(arg.value());
        }
    }

    /// Whether applying `function` to `args` only supplies a variable with types.
    fn is_instance(&self, function: Expr, args: &[Arg]) -> bool {
        matches!(self.nodes[function.0 as usize].node, Node::Get(_)) && Arg::types(args).is_some()
    }

    /// Adds to [`Captures::instances`], if the application, which has type `ty`, is one.
    fn note_instance(&mut self, function: Expr, args: &[Arg], ty: Type) {
        let Node::Get(var) = self.nodes[function.0 as usize].node else { return };
        let Some(types) = Arg::types(args) else { return };
        let depth = |thing| self.depths.get(&thing);
        let is_older = |&free: &Type| depth(Scoped::Type(free)) <= depth(Scoped::Var(var));
        if types.iter().all(|&ty| self.tree.free_type_vars(ty).iter().all(is_older)) {
            self.captures.instances.entry(var).or_default().insert(types, ty);
        }
    }

    fn object(&mut self, expr: Expr, object: &Object) {
        self.exprs(object.base_fields.iter().copied());
        self.bind_vars(&[object.this]);
        self.frame(expr, &[object.this], |walk| {
            walk.use_type(walk.tree[object.this].ty);
            for (method, result) in &object.methods {
                let types = method.generics.iter().copied().map(Bind::Type);
                let values = method.params.iter().copied().map(Bind::Value);
                walk.function(types.chain(values), *result, method.body);
            }
        });
        self.exprs(object.initialiser);
    }
}
