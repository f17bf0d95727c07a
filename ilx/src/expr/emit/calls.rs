//! Applications: direct where the function is known, and as few calls as the order of effects allows.

use std::rc::Rc;

use smallvec::SmallVec;

use super::closures::{Binding, Known};
use super::{Dest, Emitter};
use crate::expr::Expr;
use crate::expr::tree::{Arg, Node, Operands};
use crate::{
    Application, Binder, Body, Callee, Closure, DeclKind, Field, FuncId, FuncRef, Instr, Place,
    Step, Type, TypeDecl, TypeId,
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
        let result = self.node(expr).ty.expect("an application has a type");
        let (function, args) = self.spine(expr);
        let binding = self.binding_of(function);
        if let Binding::Function(known) = binding {
            return self.call_known(&known, &args, result, dest);
        }
        let values = args.iter().filter_map(|arg| arg.value());
        self.operands(&[function].into_iter().chain(values).collect::<Operands>());
        let application = self.application(&args, result);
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
        Known { id, type_args: Box::default(), captures: Box::default(), takes_type }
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

    fn application(&mut self, args: &[Arg], result: Type) -> Application {
        let steps = args.iter().map(|&arg| match arg {
            Arg::Type(ty) => Step::Type(self.number(ty)),
            Arg::Value(_, ty) => Step::Value(self.number(ty)),
        });
        Application { steps: steps.collect(), result: self.number(result) }
    }

    /// Applies a `fn` to any number of `args`. `result` matters if there are more than it takes.
    pub fn call_known(&mut self, known: &Known, args: &[Arg], result: Type, dest: Dest) {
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
            let id = self.partial(known, own.len(), type_args.len());
            let closure = self.tree.module.types.named(id, &type_args);
            self.push(Instr::NewClosure(closure));
            return self.deliver(dest);
        }
        let callee = Callee::Function(FuncRef { id: known.id, type_args });
        if extra.is_empty() {
            return self.call(callee, dest);
        }
        self.call(callee, Dest::Stack);
        self.push_waiting(extra_values);
        let application = self.application(extra, result);
        self.call(Callee::Func(application), dest);
    }

    /// The closure that holds a function's captures and its first `supplied` arguments, `types`
    /// of them all being types, and takes the rest. Its type variables are numbered as the
    /// function's are, so the function's types serve unchanged.
    fn partial(&mut self, known: &Known, supplied: usize, types: usize) -> TypeId {
        if let Some(&id) = self.partials.get(&(known.id, supplied)) {
            return id;
        }
        let module = &mut self.tree.module;
        let arity = module[known.id].generics.len() as u32;
        let type_args = (0..arity).map(|index| module.types.var(index)).collect();
        let function = &module[known.id];
        let rest = &known.takes_type[supplied..];
        let taken = rest.iter().filter(|&&is_type| !is_type).count();
        let (held, params) = function.params.split_at(function.params.len() - taken);
        let (generics, type_binders) = function.generics.split_at(types);

        let (mut next_type, mut next_value) =
            (type_binders.iter().cloned(), params.iter().cloned());
        let binders = rest.iter().filter_map(|&is_type| match is_type {
            true => next_type.next().map(Binder::Type),
            false => next_value.next().map(Binder::Value),
        });
        let mut body = Body::default();
        let places =
            (0..held.len() as u32).map(Place::Env).chain((0..taken as u32).map(Place::Arg));
        let call = Instr::TailCall(Callee::Function(FuncRef { id: known.id, type_args }));
        body.code.extend(places.map(Instr::Load).chain([call]).map(|instr| (instr, function.span)));

        let kind = DeclKind::Closure(Closure::new(binders.collect(), function.result, body));
        let fields = held.iter().map(|param| Field::new(param.name.clone(), param.ty)).collect();
        let name = self.tree.type_names.fresh(&format!("{}@{supplied}", function.name).into());
        let mut decl = TypeDecl::new(name, fields, kind);
        (decl.generics, decl.span) = (generics.to_vec(), function.span);
        let id = module.add_type(decl);
        self.partials.insert((known.id, supplied), id);
        id
    }
}
