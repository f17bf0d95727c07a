//! Polymorphic values that are not functions.
//!
//! The code of a generic runs at each use, but the effects of a `let` must run once, in place. So a
//! value is handled in the first of these ways that fits it:
//!
//! 1. It is used at one type, so it is computed at that type.
//! 2. It has no effects, so it is generic.
//! 3. Its type only produces its variables, as in `List.rev []`. Then it holds no values of those
//!    types, so it is computed at `unit` and converted at each use.
//! 4. It is a value after some effects, as in `if coin () then fst else snd`. It is run once to
//!    record what those give, and the generic replays the record.

use ilx::expr::{Builder, Expr, Var};
use ilx::{StaticId, Type};

use super::definition::Continuation;
use super::{Binding, Translator};
use crate::typed::{self, Definition, ExprKind, VarId};
use crate::types::{Node, Ty};

/// What to do with an expression that has effects.
#[derive(Clone, Copy)]
pub enum Replay {
    Record(Cell),
    Substitute(Expr),
}

/// Somewhere to keep a value, at the top level or in an expression.
#[derive(Clone, Copy)]
pub enum Cell {
    Static(StaticId),
    Local(Var),
}

impl Cell {
    pub fn load(self, b: &Builder) -> Expr {
        match self {
            Cell::Static(id) => b.load_static(id),
            Cell::Local(var) => var.get(),
        }
    }

    pub fn store(self, b: &Builder, value: Expr) -> Expr {
        match self {
            Cell::Static(id) => b.store_static(id, value),
            Cell::Local(var) => b.set(var, value),
        }
    }
}

enum Strategy<'p> {
    Once(Vec<Type>),
    Generic,
    Replay(Vec<(&'p typed::Expr, Effect)>),
}

/// What a replay needs of a part that has effects.
#[derive(Clone, Copy)]
enum Effect {
    Value,
    Nothing,
    /// It raises, so no replay gets that far.
    Unreachable,
}

impl<'p> Translator<'p> {
    /// Gives the code to run where the value is defined.
    pub(super) fn top_level_polymorphic(
        &mut self,
        var: VarId,
        value: &'p typed::Expr,
    ) -> Option<Expr> {
        let b = self.b;
        let variable = &self.program.variables[var];
        let (binding, run) = match self.strategy(var, value) {
            Strategy::Generic => (Binding::Unused(value), None),
            Strategy::Once(args) => self.with_types(&variable.scheme.params, &args, |t| {
                let id = b.declare_static(&*variable.name, t.ty(value.ty));
                (Binding::Instance(b.load_static(id)), Some(b.store_static(id, t.expr(value))))
            }),
            Strategy::Replay(effects) => {
                let run = self.record(value, &effects, &mut |ty| {
                    Cell::Static(b.declare_static("recorded", ty))
                });
                (Binding::Unused(value), Some(run))
            }
        };
        self.bindings.insert(var, binding);
        self.cache_global(var);
        run
    }

    pub(super) fn local_polymorphic(
        &mut self,
        var: VarId,
        value: &'p typed::Expr,
        body: Continuation<'_, 'p>,
    ) -> Expr {
        let b = self.b;
        let variable = &self.program.variables[var];
        let mut cells = Vec::new();
        let run = match self.strategy(var, value) {
            Strategy::Once(args) => {
                let code = self.with_types(&variable.scheme.params, &args, |t| t.typed_expr(value));
                return b.bind(&*variable.name, code, |instance| {
                    self.bindings.insert(var, Binding::Instance(instance));
                    body(self)
                });
            }
            Strategy::Generic => None,
            Strategy::Replay(effects) => Some(self.record(value, &effects, &mut |ty| {
                let cell = b.mutable("recorded", ty);
                cells.push((cell, ty));
                Cell::Local(cell)
            })),
        };
        let (local, generics) = self.generic_local(var);
        let inner = b.let_(local, self.generic_value(var, &generics, value), body(self));
        let inner = run.map_or(inner, |run| b.seq(&[run, inner]));
        cells.into_iter().fold(inner, |inner, (cell, ty)| b.let_(cell, b.zero(ty), inner))
    }

    /// The type arguments of every use of `var`, if they are the same and can be named here.
    fn sole_instance(&mut self, var: VarId) -> Option<Vec<Type>> {
        let typed::Variable { scheme, instances, .. } = &self.program.variables[var];
        if !instances.iter().all(|args| self.are_in_scope(args)) {
            return None;
        }
        let mut instances = instances.iter().map(|args| self.arguments(&scheme.params, args));
        let first = instances.next().unwrap_or_else(|| vec![Type::UNIT; scheme.params.len()]);
        instances.all(|args| args == first).then_some(first)
    }

    /// Translates a match whose `cases` may bind polymorphic variables. Those hold nothing of their
    /// type parameters, so any instance would do, but that of their uses needs no conversion.
    pub(super) fn at_one_instance(
        &mut self,
        cases: &[typed::Case],
        translate: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let mut vars = Vec::new();
        cases.iter().for_each(|case| case.pattern.variables(&mut vars));
        let mut params = Vec::new();
        let mut args = Vec::new();
        for var in vars {
            let variable = &self.program.variables[var];
            if !variable.instances.is_empty()
                && self.is_polymorphic(var)
                && let Some(instance) = self.sole_instance(var)
            {
                params.extend(variable.scheme.params.iter());
                args.extend(instance);
            }
        }
        self.with_types(&params, &args, translate)
    }

    fn strategy(&mut self, var: VarId, value: &'p typed::Expr) -> Strategy<'p> {
        let scheme = &self.program.variables[var].scheme;
        if let Some(args) = self.sole_instance(var) {
            return Strategy::Once(args);
        }
        let mut effects = Vec::new();
        let can_replay = self.find_effects(value, &mut effects);
        if can_replay && effects.is_empty() {
            return Strategy::Generic;
        }
        let consumed = self.program.types.consumed_variables(value.ty);
        if !consumed.iter().any(|var| scheme.params.contains(var)) {
            return Strategy::Once(vec![Type::UNIT; scheme.params.len()]);
        }
        if !can_replay {
            let _ = self.refuse(value.place.unsupported("a polymorphic value with these effects"));
        }
        Strategy::Replay(effects)
    }

    /// Appends the parts of `value` that have effects, and says whether the rest can run again.
    fn find_effects(
        &self,
        value: &'p typed::Expr,
        effects: &mut Vec<(&'p typed::Expr, Effect)>,
    ) -> bool {
        use ExprKind::*;
        let parts = match &value.kind {
            Function(..) | Polymorphic(_) => vec![],
            Sequence(steps) => {
                let (last, before) = steps.split_last().expect("a sequence has steps");
                effects.extend(before.iter().map(|step| (step, Effect::Nothing)));
                vec![last]
            }
            If(parts) => {
                effects.push((&parts[0], Effect::Value));
                vec![&parts[1], &parts[2]]
            }
            Field(record, ..) if self.may_change(record.ty) => {
                effects.push((value, Effect::Value));
                vec![]
            }
            _ if value.is_raise() => {
                effects.push((value, Effect::Unreachable));
                vec![]
            }
            Lazy(inner) => {
                let mut delayed = Vec::new();
                return self.find_effects(inner, &mut delayed) && delayed.is_empty();
            }
            Let(definitions, _)
                if definitions.iter().any(|d| matches!(d, Definition::Exception(_))) =>
            {
                return false;
            }
            Array(items) if items.is_empty() => vec![],
            Update(update) if update.is_mutable => return false,
            Apply(..) | MutableRecord(_) | SetField(..) | Array(_) | While(_) | For(..) => {
                return false;
            }
            _ => value.children(),
        };
        parts.into_iter().all(|part| self.find_effects(part, effects))
    }

    /// Whether a field of a record of this type can be assigned.
    fn may_change(&self, ty: Ty) -> bool {
        let Node::Named(id, _) = *self.program.types.node(ty) else { return true };
        let decl = &self.program.types.decls[id];
        decl.has_mutable_field() || decl.manifest.is_some_and(|ty| self.may_change(ty))
    }

    /// The code that runs `value` once. From then on it translates to its replay.
    fn record(
        &mut self,
        value: &'p typed::Expr,
        effects: &[(&'p typed::Expr, Effect)],
        new_cell: &mut dyn FnMut(Type) -> Cell,
    ) -> Expr {
        let mut replays = Vec::new();
        for &(part, effect) in effects {
            let stand_in = match effect {
                Effect::Value => {
                    let cell = new_cell(self.ty(part.ty));
                    self.replay.insert(part, Replay::Record(cell));
                    cell.load(self.b)
                }
                Effect::Nothing => self.b.unit(),
                Effect::Unreachable => self.b.trap(),
            };
            replays.push((std::ptr::from_ref(part), Replay::Substitute(stand_in)));
        }
        let run = self.expr(value);
        self.replay.extend(replays);
        run
    }

    /// Translates a part of a value that is being recorded or replayed.
    pub(super) fn replayed(&mut self, source: &'p typed::Expr, replay: Replay) -> Expr {
        let b = self.b;
        match replay {
            Replay::Substitute(recorded) => self.refined(recorded),
            Replay::Record(cell) => {
                b.bind("effect", self.form(source), |value| b.seq(&[cell.store(b, value), value]))
            }
        }
    }
}
