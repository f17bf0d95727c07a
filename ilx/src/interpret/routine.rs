//! Routines: bodies at their type arguments, and the rules that choose one for a call.

use std::ops::Index;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::State;
use super::heap::Val;
use super::types::{RuntimeTypes, TypeList, TypeVec};
use crate::host::Frame;
use crate::{
    Binder, Body, BodyId, Callee, Closure, DeclKind, FuncId, FuncRef, Instr, Label, Module, Type,
    TypeId, Verified,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RoutineId(u32);

pub(super) struct Routine {
    pub source: BodyId,
    pub type_args: TypeList,
    /// Whether `self` comes before the parameters.
    pub has_self: bool,
    /// How many operands a call pops, `self` included.
    pub arity: usize,
    /// The zero of each local, and then of the hidden ones.
    pub locals: Box<[Val]>,
    pub targets: Rc<Targets>,
    /// What runs in its place, if it is a `replaceable fn` that has been redefined.
    pub replacement: Option<RoutineId>,
}

/// Where control goes in a body.
#[derive(Default)]
pub(super) struct Targets {
    /// The instruction that each label marks.
    pub labels: Vec<usize>,
    /// For each instruction, the label of the innermost `try` around it.
    pub handlers: Vec<Option<Label>>,
    /// For each handler that a `rethrow` names, the hidden local for the origin of what it caught.
    pub origins: FxHashMap<Label, usize>,
}

#[derive(Default)]
pub(super) struct Routines {
    all: Vec<Routine>,
    /// Those of `all` that went with a freed module.
    free: Vec<RoutineId>,
    by_source: FxHashMap<(BodyId, TypeList), RoutineId>,
    /// What a call instruction last chose, by its place and its receiver's class.
    by_site: FxHashMap<(RoutineId, usize, Type), RoutineId>,
    targets: FxHashMap<BodyId, Rc<Targets>>,
}

impl Index<RoutineId> for Routines {
    type Output = Routine;

    fn index(&self, id: RoutineId) -> &Routine {
        &self.all[id.0 as usize]
    }
}

impl Routines {
    fn add(&mut self, routine: Routine) -> RoutineId {
        let Some(id) = self.free.pop() else {
            self.all.push(routine);
            return RoutineId(self.all.len() as u32 - 1);
        };
        self.all[id.0 as usize] = routine;
        id
    }

    /// Forgets each routine whose body and type arguments `is_dead` picks.
    pub fn forget(&mut self, types: &RuntimeTypes, is_dead: impl Fn(BodyId, &[Type]) -> bool) {
        let dead = self.by_source.extract_if(|&(source, args), _| is_dead(source, &types[args]));
        for (_, id) in dead {
            self.all[id.0 as usize].locals = Box::default();
            self.free.push(id);
        }
        self.targets.retain(|&source, _| !is_dead(source, &[]));
        self.by_site.clear();
    }
}

impl State {
    /// Makes `body` run wherever `function` is called from now on.
    pub fn replace(&mut self, function: FuncId, body: FuncId) {
        let [function, body] = [function, body].map(|id| self.function(id, &[]));
        self.routines.all[function.0 as usize].replacement = Some(body);
    }

    /// The routine that runs `source` at `type_args`.
    pub fn routine(&mut self, source: BodyId, type_args: TypeList) -> RoutineId {
        if let Some(&id) = self.routines.by_source.get(&(source, type_args)) {
            return id;
        }
        let module = self.types.module.clone();
        let (has_self, params) = match source {
            BodyId::Function(id) => (module[id].owner().is_some(), module[id].params.len()),
            BodyId::Closure(id) => {
                let binders = &closure(&module, id).binders;
                (true, binders.iter().filter(|binder| matches!(binder, Binder::Value(_))).count())
            }
        };
        let body = module.body(source);
        let locals = body.iter().flat_map(|body| &body.locals).map(|local| {
            let ty = self.types.resolve_in(local.ty, type_args);
            self.types.zero(ty, &self.heap)
        });
        let mut locals: Vec<Val> = locals.collect();
        let targets = self.routines.targets.entry(source);
        let targets = targets.or_insert_with(|| body.map(Targets::of).unwrap_or_default().into());
        let arity = params + usize::from(has_self);
        let targets = Rc::clone(targets);
        locals.resize(locals.len() + targets.origins.len(), Val::Unit);

        let locals = locals.into();
        let replacement = None;
        let routine = Routine { source, type_args, has_self, arity, locals, targets, replacement };
        let id = self.routines.add(routine);
        self.routines.by_source.insert((source, type_args), id);
        id
    }

    /// The routine of a `fn`: that of its case for the type argument's constructor, or its own.
    pub fn function(&mut self, id: FuncId, type_args: &[Type]) -> RoutineId {
        let case =
            type_args.first().and_then(|&ty| self.types.module.case_for(&self.types.table, id, ty));
        let (id, type_args) = case.as_ref().map_or((id, type_args), |(id, args)| (*id, args));
        let type_args = self.types.list(type_args);
        self.routine(BodyId::Function(id), type_args)
    }

    /// The routine that `class` has or inherits under the name of `method`.
    pub fn method(&mut self, class: Type, method: FuncId, own_args: &[Type]) -> RoutineId {
        let module = self.types.module.clone();
        let id = module.implementation(self.types.named(class).0, method);
        let owner =
            module[id].owner().and_then(|id| module.as_base(&mut self.types.table, class, id));
        let (_, owner_args) = self.types.named(owner.expect("a method's owner is a base"));
        let mut type_args = self.types.resolve_all(&owner_args, &[]);
        type_args.extend_from_slice(own_args);
        let type_args = self.types.list(&type_args);
        self.routine(BodyId::Function(id), type_args)
    }

    /// The type arguments of `function`, as `caller` sees them.
    pub fn type_args(&mut self, caller: RoutineId, function: &FuncRef) -> TypeVec {
        let scope = self.routines[caller].type_args;
        function.type_args.iter().map(|&ty| self.types.resolve_in(ty, scope)).collect()
    }

    /// The routine that `call` or `callvirt` enters from instruction `pc` of `caller`. Only
    /// `callvirt` looks at `receiver`, the class of the object.
    pub fn callee(
        &mut self,
        (caller, pc): (RoutineId, usize),
        callee: &Callee,
        receiver: Type,
    ) -> RoutineId {
        if let Some(&id) = self.routines.by_site.get(&(caller, pc, receiver)) {
            return id;
        }
        let (class, function) = match callee {
            Callee::Function(function) | Callee::Guarded(function) => (None, function),
            Callee::Virtual(_, method) => (Some(receiver), method),
            Callee::Method(class, method) => {
                (Some(self.types.resolve_in(*class, self.routines[caller].type_args)), method)
            }
            _ => unreachable!("expected a callee with a name"),
        };
        let type_args = self.type_args(caller, function);
        let id = match class {
            Some(class) => self.method(class, function.id, &type_args),
            None => self.function(function.id, &type_args),
        };
        self.routines.by_site.insert((caller, pc, receiver), id);
        id
    }
}

pub(super) fn closure(module: &Module, id: TypeId) -> &Closure {
    let DeclKind::Closure(closure) = &module[id].kind else { unreachable!("expected a closure") };
    closure
}

/// The line of a backtrace for instruction `pc` of `source`. The prelude has none.
pub(super) fn describe(module: &Verified, source: BodyId, pc: usize) -> Option<Frame> {
    let name = match source {
        BodyId::Closure(id) => module[id].name.clone(),
        BodyId::Function(id) if module.is_prelude_function(id) => return None,
        BodyId::Function(id) => {
            let function = &module[id];
            let owner = module[id].owner().map(|id| &module[id]);
            let origin = function.origin.clone().or_else(|| owner?.origin.clone());
            origin.unwrap_or_else(|| match owner {
                Some(owner) => format!("{}::{}", owner.name, function.name).into(),
                None => function.name.clone(),
            })
        }
    };
    let code = &module.body(source)?.code;
    let mark = code[..=pc].iter().rev().find_map(|(instr, _)| match instr {
        Instr::Loc(location) => Some(location.clone()),
        _ => None,
    });
    Some(Frame::new(name, mark.or_else(|| module.locate(code[pc].1))))
}

impl Targets {
    fn of(body: &Body) -> Targets {
        let mut targets = Targets { labels: vec![0; body.labels.len()], ..Targets::default() };
        let mut open = Vec::new();
        for (pc, (instr, _)) in body.code.iter().enumerate() {
            match *instr {
                Instr::Label(label) => targets.labels[label.index()] = pc,
                Instr::Try(label) => open.push(label),
                Instr::EndTry => drop(open.pop()),
                Instr::Rethrow(label) => {
                    let local = body.locals.len() + targets.origins.len();
                    targets.origins.entry(label).or_insert(local);
                }
                _ => {}
            }
            targets.handlers.push(open.last().copied());
        }
        targets
    }
}
