//! Closure conversion: what a lambda or an object expression captures becomes its fields. All that
//! is captured is immutable, or a cell.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::frame::{Frame, Storage};
use super::lifting::Known;
use super::{Dest, Emitter};
use crate::expr::captures::Scoped;
use crate::expr::names::Names;
use crate::expr::tree::{Bind, Lambda, Object};
use crate::expr::{Expr, Var};
use crate::{
    Binder, Closure, DeclKind, Dispatch, Field, Function, FunctionKind, Instr, Name, Place, Type,
    TypeDecl, TypeId, Variable,
};

/// What a variable stands for.
#[derive(Clone)]
pub(super) enum Binding {
    Value,
    /// A value that is known to be this closure, which has this many binders.
    Closure {
        ty: Type,
        arity: usize,
    },
    /// No value at all.
    Function(Rc<Known>),
}

/// What some code needs from around it.
#[derive(Clone)]
pub(super) struct Environment {
    pub types: Vec<Type>,
    pub vars: Vec<Var>,
}

impl Emitter<'_> {
    pub fn environment(&mut self, owner: Expr) -> Environment {
        let mut types = Vec::new();
        let mut vars = IndexSet::<Var, FxBuildHasher>::default();
        for &thing in &self.captures.free[&owner] {
            match thing {
                Scoped::Type(ty) => types.push(ty),
                Scoped::Var(var) => match &self.bindings[var.index as usize] {
                    Binding::Value => drop(vars.insert(var)),
                    Binding::Closure { ty, .. } => {
                        types.extend(self.tree.module.types[*ty].children());
                        vars.insert(var);
                    }
                    Binding::Function(known) => {
                        types.extend(&known.type_args);
                        vars.extend(&known.captures);
                        for &instance in known.instances.values() {
                            let ty = self.tree[instance].ty;
                            types.extend(self.tree.free_type_vars(ty).iter());
                            vars.insert(instance);
                        }
                    }
                },
                Scoped::Target(_) => unreachable!("a jump stays in its function"),
            }
        }
        types.sort_unstable();
        types.dedup();
        Environment { types, vars: vars.into_iter().collect() }
    }

    pub fn lambda(&self, expr: Expr) -> Lambda {
        Lambda::of(expr, self.nodes, &self.tree.vars).expect("checked to be a lambda")
    }

    /// Whether the user asked that the closure which `expr` makes have identity.
    pub fn has_identity(&self, expr: Expr) -> bool {
        self.tree.closures_with_identity.contains(&expr)
    }

    pub fn lifted_name(&self, name: &str) -> Name {
        format!("{}.{name}", self.prefix).into()
    }

    /// Declares a type whose fields hold `env`, and gives it at `env`'s type variables. Its kind
    /// is for the caller to set. `names` are those that its fields cannot have.
    pub fn holder(&mut self, name: &str, env: &Environment, names: Names) -> (TypeId, Type) {
        self.named_holder(&self.lifted_name(name), env, names)
    }

    fn named_holder(&mut self, name: &Name, env: &Environment, mut names: Names) -> (TypeId, Type) {
        let mut generics = self.new_frame(&env.types).generics;
        let mut field = |&var: &Var| {
            let ty = self.stored_type(var);
            Field::new(names.fresh(&self.tree[var].name), generics.number(self.tree, ty))
        };
        let fields = env.vars.iter().map(&mut field).collect();
        let name = self.tree.type_names.fresh(name);
        let mut decl =
            TypeDecl::new(name, fields, DeclKind::Class { base: None, is_abstract: false });
        (decl.generics, decl.span) = (generics.names, self.tree.span(self.at));
        let id = self.tree.module.add_type(decl);
        (id, self.tree.module.types.named(id, &env.types))
    }

    /// Pushes `env`'s variables, and makes a `holder` of them with `new`.
    pub fn fill(&mut self, holder: Type, env: &Environment, new: fn(Type) -> Instr) {
        env.vars.iter().for_each(|&var| self.load(var));
        let holder = self.number(holder);
        if env.vars.is_empty() { self.push(new(holder)) } else { self.push_located(new(holder)) }
    }

    /// The frame of a closure's body or method, with these type variables of its own.
    fn closure_frame(&mut self, env: &Environment, own_types: &[Type]) -> Frame {
        let mut frame = self.new_frame(&[&env.types, own_types].concat());
        frame
            .storage
            .extend(env.vars.iter().zip(0..).map(|(&var, i)| (var, Storage::Place(Place::Env(i)))));
        env.vars.iter().for_each(|&var| self.unpack(&mut frame, var));
        frame
    }

    /// The parameters of the body of `frame`: `hidden` ones hold captures, cells included.
    pub fn params(&mut self, frame: &mut Frame, hidden: &[Var], own: &[Var]) -> Vec<Variable> {
        let mut names = Names::without(["self".into()]);
        let param = |(i, &var): (usize, &Var)| {
            let ty = if i < hidden.len() { self.stored_type(var) } else { self.tree[var].ty };
            Variable::new(names.fresh(&self.tree[var].name), frame.generics.number(self.tree, ty))
        };
        hidden.iter().chain(own).enumerate().map(param).collect()
    }

    /// Pushes a closure for a lambda that has no name.
    pub fn anonymous(&mut self, expr: Expr) {
        let env = self.environment(expr);
        self.closure(None, expr, &env);
    }

    /// Pushes a closure for the lambda `expr`, whose body knows itself as `own`.
    pub fn closure(&mut self, own: Option<Var>, expr: Expr, env: &Environment) {
        let env = &self.packed(env);
        let lambda = self.lambda(expr);
        let name = own.map_or("lambda".into(), |var| self.tree[var].name.clone());
        let (id, ty) = self.holder(&name, env, Names::default());
        self.tree.module[id].has_identity = self.has_identity(expr) && !env.vars.is_empty();
        let (types, values) = split(&lambda.binders);
        let mut frame = self.closure_frame(env, &types);
        let binding = Binding::Closure { ty, arity: lambda.binders.len() };
        if let Some(var) = own {
            self.bindings[var.index as usize] = binding.clone();
            frame.storage.insert(var, Storage::Receiver);
        }
        let mut params = self.params(&mut frame, &[], &values).into_iter();
        let mut type_names = frame.generics.names[env.types.len()..].iter().cloned();
        let binders = lambda.binders.iter().filter_map(|binder| match binder {
            Bind::Type(_) => type_names.next().map(Binder::Type),
            Bind::Value(_) => params.next().map(Binder::Value),
        });
        let binders = binders.collect();
        let result = frame.generics.number(self.tree, lambda.result);
        let body = self.body(frame, &values, lambda.body);
        self.tree.module[id].kind = DeclKind::Closure(Closure::new(binders, result, body));
        self.fill(ty, env, Instr::NewClosure);
        if let Some(var) = own {
            self.declare_as(var, binding);
            self.store(var);
        }
    }

    pub fn object(&mut self, expr: Expr, object: &Object, dest: Dest) {
        self.operands(&object.base_fields);
        if !self.frame.is_reachable {
            return;
        }
        let env = self.environment(expr);
        let base = self.tree[object.this].ty;
        let inherited = self.tree.member_names(base);
        let name = self.tree.class_names.get(&expr).cloned();
        let name = name.unwrap_or_else(|| self.lifted_name("object"));
        let (owner, ty) = self.named_holder(&name, &env, inherited);
        let numbered_base = self.new_frame(&env.types).generics.number(self.tree, base);
        self.tree.module[owner].kind = DeclKind::Object { base: Some(numbered_base) };
        let holds_values = env.vars.len() + object.base_fields.len() > 0;
        self.tree.module[owner].has_identity = self.has_identity(expr) && holds_values;
        for (method, result) in &object.methods {
            let mut frame = self.closure_frame(&env, &method.generics);
            self.bind_self(&mut frame, object.this);
            let params = self.params(&mut frame, &[], &method.params);
            let result = frame.generics.number(self.tree, *result);
            let mut function = Function::new(method.name.clone(), params, result);
            function.kind = FunctionKind::Method { owner, dispatch: Dispatch::Override };
            function.generics = frame.generics.names[env.types.len()..].to_vec();
            function.span = self.tree.span(self.at);
            function.body = Some(self.body(frame, &method.params, method.body));
            self.tree.module.add_function(function);
        }
        self.fill(ty, &env, Instr::NewClosure);
        let Some(initialiser) = object.initialiser else { return self.deliver(dest) };
        self.declare(object.this);
        self.store(object.this);
        self.expr(initialiser, Dest::Nowhere);
        self.get(object.this, dest);
    }
}

/// The type variables and the variables among `binders`.
pub(super) fn split(binders: &[Bind]) -> (Vec<Type>, Vec<Var>) {
    let mut types = Vec::new();
    let mut values = Vec::new();
    for &binder in binders {
        match binder {
            Bind::Type(ty) => types.push(ty),
            Bind::Value(var) => values.push(var),
        }
    }
    (types, values)
}
