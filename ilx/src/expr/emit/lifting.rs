//! Lambda lifting.
//!
//! A function with a name becomes a `fn` that takes its captures first, so whoever mentions it
//! captures those in its place. Where it is used as a value, a closure calls the `fn`. If the module
//! may compare functions, that closure is made once and kept, so that it is equal to itself.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::closures::{Binding, Environment, split};
use super::frame::{Frame, Storage};
use super::{Dest, Emitter};
use crate::expr::names::Names;
use crate::expr::tree::{Arg, Bind, Lambda, VarData};
use crate::expr::{Expr, Var};
use crate::{Field, FieldRef, FuncId, Function, Instr, Name, Place, Type, limits};

/// Functions with more captures than this share one environment. It bounds what a mention costs.
const MAX_CAPTURE_PARAMS: usize = 6;

/// A `fn`, and what must be passed to it before the user's own arguments.
#[derive(Clone)]
pub(super) struct Known {
    pub id: FuncId,
    pub type_args: Box<[Type]>,
    pub captures: Box<[Var]>,
    /// For each thing that the user passes, whether it is a type.
    pub takes_type: Box<[bool]>,
    pub value: Kept,
    /// The variables that hold it as a value at these type arguments.
    pub instances: IndexMap<Box<[Type]>, Var, FxBuildHasher>,
}

/// Where the closure is that stands for a `fn` when that is used as a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kept {
    /// Each use makes one.
    Nowhere,
    /// It is the `fn`'s only capture.
    AsEnvironment,
    /// In this field of that capture.
    InField(u32),
}

/// One of the functions that are lifted together.
struct Member {
    var: Var,
    expr: Expr,
    lambda: Lambda,
    value: Kept,
}

impl Emitter<'_> {
    /// Binds variables to lambdas, whose captures were found under `owner`.
    pub fn functions(&mut self, owner: Expr, group: &[(Var, Expr)]) {
        let usage = |var: Var| self.captures.usage[var.index as usize];
        if !group.iter().any(|&(var, _)| usage(var).is_used) {
            return;
        }
        let env = self.environment(owner);
        let member = |&(var, expr): &(Var, Expr)| Member {
            var,
            expr,
            lambda: self.lambda(expr),
            value: Kept::Nowhere,
        };
        let mut group: Vec<Member> = group.iter().map(member).collect();
        // Without captures a closure over the `fn` is a constant, so it can be made at each use.
        let is_value = |member: &Member| usage(member.var).escapes && !env.vars.is_empty();
        // As a closure it is allocated once, however often it is passed. A polymorphic function is
        // better off generic.
        if let [only] = &group[..]
            && is_value(only)
            && split(&only.lambda.binders).0.is_empty()
        {
            return self.closure(Some(only.var), only.expr, &env);
        }
        let must_be_kept = self.captures.may_compare_functions && !env.vars.is_empty();
        if must_be_kept && group.iter().any(is_value) {
            let fields = (env.vars.len() as u32..).map(Kept::InField);
            let values = group.iter_mut().filter(|member| is_value(member));
            values
                .zip([Kept::AsEnvironment].into_iter().chain(fields))
                .for_each(|(member, kept)| member.value = kept);
            self.lift_with_values(&group, &env);
        } else {
            let name = self.tree[group[0].var].name.clone();
            let shared = (env.vars.len() > MAX_CAPTURE_PARAMS).then(|| self.share(&name, &env));
            self.lift(&group, &env, shared);
        }
        if must_be_kept {
            group.iter().for_each(|member| self.keep_instances(member));
        }
    }

    /// Makes once each value that the scope of a lifted function gets by supplying it with types.
    fn keep_instances(&mut self, member: &Member) {
        let Binding::Function(known) = &self.bindings[member.var.index as usize] else {
            unreachable!("it has been lifted")
        };
        let mut known = Known::clone(known);
        for (types, &ty) in self.captures.instances.get(&member.var).into_iter().flatten() {
            // The last binder runs the body. And the variable may be bound elsewhere too, where
            // other types are in scope.
            let is_in_scope = |&ty: &Type| self.frame.generics.covers(self.tree, ty);
            if types.len() < known.takes_type.len() && types.iter().all(is_in_scope) {
                let args: Vec<Arg> = types.iter().copied().map(Arg::Type).collect();
                self.call_known(&known, Some(member.expr), &args, Dest::Stack);
                let instance = self.keep(self.tree[member.var].name.clone(), ty);
                known.instances.insert(types.clone(), instance);
            }
        }
        self.bindings[member.var.index as usize] = Binding::Function(Rc::new(known));
    }

    /// Makes the body of the guard `expr` a `fn`, which `function` then stands for.
    pub fn lift_guarded(&mut self, expr: Expr, function: Var, body: Expr) -> Rc<Known> {
        let env = self.environment(expr);
        let result = self.node(body).ty.unwrap_or(Type::UNIT);
        let lambda = Lambda { binders: Vec::new(), result, body };
        // It is called from one place, so an environment would only cost an allocation.
        let name = self.tree[function].name.clone();
        let shared = (env.vars.len() > limits::BINDERS).then(|| self.share(&name, &env));
        self.lift(&[Member { var: function, expr, lambda, value: Kept::Nowhere }], &env, shared)
            .remove(0)
    }

    /// Lifts a group whose members must be equal to themselves, so that their closures are made
    /// once. The first of those is the group's environment, and has a `mut` field for each other.
    fn lift_with_values(&mut self, group: &[Member], env: &Environment) {
        let is_kept_in_field = |member: &&Member| matches!(member.value, Kept::InField(_));
        let first = group.iter().position(|member| member.value == Kept::AsEnvironment);
        let first = first.expect("some member is used as a value");
        let name = self.tree[group[first].var].name.clone();
        let (id, ty) = self.holder(&name, env, Names::default());
        self.tree.module[id].has_identity = self.has_identity(group[first].expr);

        env.vars.iter().for_each(|&var| self.load(var));
        let mut generics = self.new_frame(&env.types).generics;
        let mut names =
            Names::without(self.tree.module[id].fields.iter().map(|field| field.name.clone()));
        for member in group.iter().filter(is_kept_in_field) {
            let VarData { name, ty, .. } = self.tree[member.var].clone();
            let field = Field::mutable(names.fresh(&name), generics.number(self.tree, ty));
            self.tree.module[id].fields.push(field);
            let null = Instr::Zero(self.number(ty));
            self.push(null);
        }
        let owner = self.number(ty);
        self.push_located(Instr::NewClosure(owner));
        let shared = self.keep("env".into(), ty);

        let lifted = self.lift(group, env, Some(shared));
        self.tree.module[id].kind =
            self.forwarder(&lifted[first], 0, [Instr::LoadSelf].into_iter());
        for (member, known) in group.iter().zip(&lifted) {
            if let Kept::InField(index) = member.value {
                self.load(shared);
                self.call_known(known, Some(member.expr), &[], Dest::Stack);
                self.push(Instr::StoreClosureField(FieldRef { owner, index }));
            }
        }
    }

    /// Makes each member a `fn` that takes `env`'s variables, or else the one that has `shared` them.
    fn lift(&mut self, group: &[Member], env: &Environment, shared: Option<Var>) -> Vec<Rc<Known>> {
        let captures = if shared.is_some() { shared.as_slice() } else { &env.vars };
        let declare = |member| self.declare_lifted(member, &env.types, captures);
        let (lifted, frames): (Vec<_>, Vec<_>) = group.iter().map(declare).unzip();
        for ((member, known), mut frame) in group.iter().zip(&lifted).zip(frames) {
            if let Some(shared) = shared {
                let owner = frame.generics.number(self.tree, self.tree[shared].ty);
                let storage = |index| Storage::Shared(FieldRef { owner, index });
                frame.storage.extend(env.vars.iter().copied().zip((0..).map(storage)));
            }
            let body = self.body(frame, &split(&member.lambda.binders).1, member.lambda.body);
            self.tree.module[known.id].body = Some(body);
            // The body of a plain `let` is outside its scope, and may have bound it for itself.
            self.bindings[member.var.index as usize] = Binding::Function(known.clone());
        }
        lifted
    }

    /// Puts `env` in one immutable object, and gives the variable that holds it.
    pub fn share(&mut self, owner: &str, env: &Environment) -> Var {
        let (_, ty) = self.holder(&format!("{owner}.env"), env, Names::default());
        self.fill(ty, env, Instr::NewObject);
        self.keep("env".into(), ty)
    }

    /// Pops a value of type `ty` into a new variable.
    fn keep(&mut self, name: Name, ty: Type) -> Var {
        let var = self.tree.add_var(name, ty, false);
        self.bindings.push(Binding::Value);
        self.declare(var);
        self.store(var);
        var
    }

    /// Declares the `fn` for `member`, and makes the frame for its body.
    fn declare_lifted(
        &mut self,
        member: &Member,
        type_args: &[Type],
        captures: &[Var],
    ) -> (Rc<Known>, Frame) {
        let &Member { var, expr, ref lambda, value } = member;
        let (types, values) = split(&lambda.binders);
        let mut frame = self.new_frame(&[type_args, &types].concat());
        frame.hidden_params = captures.len() as u32;
        frame
            .storage
            .extend(captures.iter().zip(0..).map(|(&var, i)| (var, Storage::Place(Place::Arg(i)))));
        let name = self.lifted_name(&self.tree[var].name);
        let params = self.params(&mut frame, captures, &values);
        let result = frame.generics.number(self.tree, lambda.result);
        let mut function = Function::new(self.tree.function_names.fresh(&name), params, result);
        function.generics = frame.generics.names.clone();
        function.span = self.tree.span(self.node(expr).at);
        let known = Rc::new(Known {
            id: self.tree.module.add_function(function),
            type_args: type_args.into(),
            captures: captures.into(),
            takes_type: lambda
                .binders
                .iter()
                .map(|binder| matches!(binder, Bind::Type(_)))
                .collect(),
            value,
            instances: IndexMap::default(),
        });
        self.bindings[var.index as usize] = Binding::Function(known.clone());
        (known, frame)
    }
}
