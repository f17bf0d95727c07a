//! Applications: direct where the function is known, and as few calls as the order of effects allows.

use std::rc::Rc;

use smallvec::SmallVec;

use super::closures::Binding;
use super::lifting::{Kept, Known};
use super::{Dest, Emitter};
use crate::expr::Expr;
use crate::expr::tree::{Arg, Node, Operands};
use crate::{
    Application, Binder, Body, Callee, Closure, DeclKind, Field, FieldRef, FuncId, FuncRef, Instr,
    Place, Step, Type, TypeDecl, TypeId, Variable,
};

/// How many nested applications are looked at together, which keeps a long chain linear.
const SPINE: usize = 32;

type Args = SmallVec<[Arg; 8]>;

impl Emitter<'_> {
    pub fn call(&mut self, callee: Callee, dest: Dest) {
        if dest == Dest::Caller && self.frame.open_tries == 0 {
            return self.push_located(Instr::TailCall(callee));
        }
        self.push_located(Instr::Call(callee));
        self.deliver(dest);
    }

    pub fn apply(&mut self, expr: Expr, dest: Dest) {
        let (function, args) = self.spine(expr);
        let binding = self.binding_of(function);
        if let Binding::Function(known) = binding {
            if let Some(&instance) = Arg::types(&args).and_then(|types| known.instances.get(&types))
            {
                return self.get(instance, dest);
            }
            return self.call_known(&known, Some(expr), &args, dest);
        }
        let values = args.iter().filter_map(|arg| arg.value());
        self.operands(&[function].into_iter().chain(values).collect::<Operands>());
        let application = self.application(expr, &args);
        let callee = match binding {
            Binding::Closure { ty, .. } => Callee::Closure(self.number(ty), application),
            _ => Callee::Func(application),
        };
        self.call(callee, dest);
    }

    fn binding_of(&self, function: Expr) -> Binding {
        match self.node(function).node {
            Node::Get(var) => self.bindings[var.index as usize].clone(),
            Node::Func(id) => Binding::Function(Rc::new(self.top_level(id))),
            _ => Binding::Value,
        }
    }

    pub fn top_level(&self, id: FuncId) -> Known {
        let function = &self.tree.module[id];
        let types = function.generics.iter().map(|_| true);
        let takes_type = types.chain(function.params.iter().map(|_| false)).collect();
        Known {
            id,
            type_args: Box::default(),
            captures: Box::default(),
            takes_type,
            value: Kept::Nowhere,
            instances: Default::default(),
        }
    }

    /// The function and arguments of the one call that can do the work of `expr` and of the most
    /// applications under it. That evaluates later arguments before an earlier application, so
    /// either those must be inert or it must be known to run nothing.
    fn spine(&self, expr: Expr) -> (Expr, Args) {
        let mut levels = SmallVec::<[(Expr, &[Arg]); 4]>::new();
        let mut function = expr;
        while let Node::Apply(inner, ref args) = self.node(function).node
            && levels.len() < SPINE
        {
            levels.push((inner, args));
            function = inner;
        }
        let mut arity = match self.binding_of(function) {
            Binding::Value => 1,
            Binding::Closure { arity, .. } => arity,
            Binding::Function(known) => known.takes_type.len(),
        };
        let mut merged = Args::new();
        for (inner, args) in levels.into_iter().rev() {
            if merged.len() >= arity && !self.are_inert(args) {
                (function, arity) = (inner, 1);
                merged.clear();
            }
            merged.extend_from_slice(args);
        }
        (function, merged)
    }

    fn are_inert(&self, args: &[Arg]) -> bool {
        args.iter().filter_map(|arg| arg.value()).all(|value| self.is_inert(value))
    }

    /// The steps that supply `args`, the last of those that `expr` applies its function to.
    fn application(&mut self, expr: Expr, args: &[Arg]) -> Application {
        let result = self.node(expr).ty.expect("an application has a type");
        let steps = args.iter().map(|&arg| match arg {
            Arg::Type(ty) => Step::Type(self.number(ty)),
            Arg::Value(_, ty) => Step::Value(self.number(ty)),
        });
        Application { steps: steps.collect(), result: self.number(result) }
    }

    /// The value of a variable that stands for a `fn`.
    pub fn function_value(&mut self, known: &Known, dest: Dest) {
        if known.value == Kept::Nowhere {
            return self.call_known(known, None, &[], dest);
        }
        let environment = known.captures[0];
        self.load(environment);
        if let Kept::InField(index) = known.value {
            let owner = self.number(self.tree[environment].ty);
            self.push(Instr::LoadField(FieldRef { owner, index }));
        }
        self.deliver(dest);
    }

    /// Applies a `fn` to any number of `args`. If there are any, `expr` is the application.
    pub fn call_known(&mut self, known: &Known, expr: Option<Expr>, args: &[Arg], dest: Dest) {
        let (own, extra) = args.split_at(args.len().min(known.takes_type.len()));
        let values: Operands = args.iter().filter_map(|arg| arg.value()).collect();
        let waiting = self.hoist(&values, if self.are_inert(extra) { 0 } else { values.len() });
        let (own_values, extra_values) =
            waiting.split_at(own.iter().filter_map(|arg| arg.value()).count());
        known.captures.iter().for_each(|&var| self.load(var));
        self.push_waiting(own_values);

        let own_types =
            own.iter().filter_map(|arg| if let Arg::Type(ty) = arg { Some(ty) } else { None });
        let types = known.type_args.iter().chain(own_types);
        let type_args: Box<[Type]> = types.map(|&ty| self.number(ty)).collect();
        if own.len() < known.takes_type.len() {
            let holds_values = known.captures.len() + own_values.len() > 0;
            let has_identity = holds_values && expr.is_some_and(|expr| self.has_identity(expr));
            let id = self.partial(known, own.len(), has_identity);
            let closure = self.tree.module.types.named(id, &type_args);
            self.push(Instr::NewClosure(closure));
            return self.deliver(dest);
        }
        let callee = Callee::Function(FuncRef { id: known.id, type_args });
        let Some(expr) = expr.filter(|_| !extra.is_empty()) else { return self.call(callee, dest) };
        self.call(callee, Dest::Stack);
        self.push_waiting(extra_values);
        let application = self.application(expr, extra);
        self.call(Callee::Func(application), dest);
    }

    /// The closure that holds a function's captures and its first `supplied` arguments, and takes
    /// the rest.
    fn partial(&mut self, known: &Known, supplied: usize, has_identity: bool) -> TypeId {
        let key = (known.id, supplied, has_identity);
        if let Some(&id) = self.partials.get(&key) {
            return id;
        }
        let (types, values) = known.held(supplied);
        let loads = (0..values as u32).map(|index| Instr::Load(Place::Env(index)));
        let kind = self.forwarder(known, supplied, loads);
        let function = &self.tree.module[known.id];
        let field = |param: &Variable| Field::new(param.name.clone(), param.ty);
        let fields = function.params[..values].iter().map(field).collect();
        let name = self.tree.type_names.fresh(&format!("{}@{supplied}", function.name).into());
        let mut decl = TypeDecl::new(name, fields, kind);
        decl.generics = function.generics[..types].to_vec();
        decl.has_identity = has_identity;
        decl.span = function.span;
        let id = self.tree.module.add_type(decl);
        self.partials.insert(key, id);
        id
    }

    /// The code of a closure that takes all but the first `supplied` arguments of a function, and
    /// calls it. `loads` push the parameters that it does not take. Its type variables are numbered
    /// as the function's are, so the function's types serve unchanged.
    pub fn forwarder(
        &mut self,
        known: &Known,
        supplied: usize,
        loads: impl Iterator<Item = Instr>,
    ) -> DeclKind {
        let module = &mut self.tree.module;
        let arity = module[known.id].generics.len() as u32;
        let type_args = (0..arity).map(|index| module.types.var(index)).collect();
        let function = &module[known.id];
        let (types, values) = known.held(supplied);
        let mut next_type = function.generics[types..].iter().cloned();
        let mut next_value = function.params[values..].iter().cloned();
        let binders = known.takes_type[supplied..].iter().filter_map(|&is_type| {
            if is_type {
                next_type.next().map(Binder::Type)
            } else {
                next_value.next().map(Binder::Value)
            }
        });
        let taken = (0..(function.params.len() - values) as u32).map(Place::Arg).map(Instr::Load);
        let call = Instr::TailCall(Callee::Function(FuncRef { id: known.id, type_args }));
        let mut body = Body::default();
        body.code.extend(loads.chain(taken).chain([call]).map(|instr| (instr, function.span)));
        DeclKind::Closure(Closure::new(binders.collect(), function.result, body))
    }
}

impl Known {
    /// How many of the `fn`'s type variables and parameters are fixed once the user has passed it
    /// `supplied` things.
    fn held(&self, supplied: usize) -> (usize, usize) {
        let types = self.takes_type[..supplied].iter().filter(|&&is_type| is_type).count();
        (self.type_args.len() + types, self.captures.len() + supplied - types)
    }
}
