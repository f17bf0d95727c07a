//! Definitions. At the top level a function is a `fn`, and any other value a static that is stored
//! once. In an expression both are variables, and `ilx::expr` lifts the functions.

use ilx::expr::{Expr, Var};
use ilx::{FuncId, StaticId, Type};

use super::pattern::{Failure, is_atom};
use super::{Binding, Translator};
use crate::limits::with_stack;
use crate::typed::{self, Definition, ExprKind, VarId};

/// A declared `fn`, with what its body needs.
pub struct Undefined<'p> {
    id: FuncId,
    var: VarId,
    generics: Vec<Type>,
    params: Vec<(VarId, Var)>,
    body: &'p typed::Expr,
}

/// Builds what is in the scope of some definitions.
pub type Continuation<'k, 'p> = &'k mut dyn FnMut(&mut Translator<'p>) -> Expr;

impl<'p> Translator<'p> {
    /// Appends the code of top-level definitions to `steps`.
    pub(super) fn top_level(&mut self, definitions: &'p [Definition], steps: &mut Vec<Expr>) {
        let b = self.b;
        for definition in definitions {
            if let Some(value) = definition.values().first() {
                self.locate(value.place);
            }
            match definition {
                Definition::Library(group) => self.top_level(&self.program.groups[*group], steps),
                Definition::Exception(_) => unreachable!("a local exception is in an expression"),
                Definition::Value(var, value) if value.is_function() => {
                    self.bindings.insert(*var, Binding::Unused(value));
                }
                Definition::Value(var, value) if self.is_polymorphic(*var) => {
                    steps.extend(self.top_level_polymorphic(*var, value));
                }
                Definition::Value(var, value) => {
                    let code = self.expr(value);
                    if is_atom(value) {
                        self.bindings.insert(*var, Binding::Value(code));
                    } else {
                        steps.push(b.store_static(self.declare_static(*var), code));
                    }
                }
                Definition::Pattern(pattern, value, place) => {
                    let mut vars = Vec::new();
                    pattern.variables(&mut vars);
                    let mut store = |t: &mut Self, _| {
                        let stores = vars.iter().map(|&var| {
                            let value = t.variable(var, &[], None);
                            b.store_static(t.declare_static(var), value)
                        });
                        b.seq(&stores.collect::<Vec<_>>())
                    };
                    steps.push(self.match_one(value, pattern, Failure::At(*place), &mut store));
                }
                Definition::Recursive(group) => {
                    let mut statics = Vec::new();
                    for (var, value) in group {
                        if value.is_function() || self.is_polymorphic(*var) {
                            self.bindings.insert(*var, Binding::Unused(value));
                        } else {
                            statics.push((self.declare_static(*var), value));
                        }
                    }
                    steps.extend(statics.iter().map(|&(id, v)| b.store_static(id, self.expr(v))));
                }
            }
        }
    }

    fn declare_static(&mut self, var: VarId) -> StaticId {
        let variable = &self.program.variables[var];
        let id = self.b.declare_static(&*variable.name, self.ty(variable.scheme.body));
        self.bindings.insert(var, Binding::Value(self.b.load_static(id)));
        id
    }

    pub(super) fn is_polymorphic(&self, var: VarId) -> bool {
        !self.program.variables[var].scheme.params.is_empty()
    }

    /// The `fn` of a variable, if it is one. A polymorphic value is a `fn` without parameters.
    pub(super) fn function(&mut self, var: VarId) -> Option<FuncId> {
        let value = match *self.bindings.get(&var)? {
            Binding::Function(id) => return Some(id),
            Binding::Unused(value) => value,
            Binding::Value(_) | Binding::Instance(_) => return None,
        };
        let (params, body) = match &value.kind {
            ExprKind::Function(params, body) => (&params[..], &**body),
            _ => (&[][..], value),
        };
        let variable = &self.program.variables[var];
        let (generics, user) = (self.generics(variable.scheme.params.len()), self.place);
        self.locate(value.place);
        let (id, params) = self.with_types(&variable.scheme.params, &generics, |t| {
            let locals: Vec<_> = params.iter().map(|&param| t.new_var(param)).collect();
            let id = t.b.declare(&*variable.name, &generics, &locals, t.ty(body.ty));
            (id, params.iter().copied().zip(locals).collect())
        });
        self.locate(user);
        self.bindings.insert(var, Binding::Function(id));
        self.undefined.push(Undefined { id, var, generics, params, body });
        Some(id)
    }

    /// Gives one declared function its body, if any lacks one.
    pub(super) fn define_function(&mut self) -> bool {
        let Some(Undefined { id, var, generics, params, body }) = self.undefined.pop() else {
            return false;
        };
        params.into_iter().for_each(|(param, local)| self.bind(param, local.get()));
        self.locate(body.place);
        let params = &self.program.variables[var].scheme.params;
        self.b.define(id, self.with_types(params, &generics, |t| t.expr(body)));
        true
    }

    /// Local definitions, around what `body` builds.
    pub(super) fn locals(
        &mut self,
        definitions: &'p [Definition],
        body: Continuation<'_, 'p>,
    ) -> Expr {
        let b = self.b;
        let Some((first, later)) = definitions.split_first() else { return body(self) };
        let rest = &mut |t: &mut Self| with_stack(|| t.locals(later, body));
        match first {
            Definition::Library(group) => self.locals(&self.program.groups[*group], rest),
            Definition::Exception(id) => self.local_exception(*id, rest),
            Definition::Value(var, value) if value.is_function() => {
                let (local, generics) = self.generic_local(*var);
                b.let_(local, self.generic_value(*var, &generics, value), rest(self))
            }
            Definition::Value(var, value) if self.is_polymorphic(*var) => {
                self.local_polymorphic(*var, value, rest)
            }
            Definition::Value(var, value) => {
                let code = self.expr(value);
                if is_atom(value) {
                    self.bindings.insert(*var, Binding::Value(code));
                    return rest(self);
                }
                b.let_(self.local(*var), code, rest(self))
            }
            Definition::Pattern(pattern, value, place) => {
                self.match_one(value, pattern, Failure::At(*place), &mut |t, _| rest(t))
            }
            Definition::Recursive(group) => self.local_recursive(group, rest),
        }
    }

    /// A local for `var`, whose type is a `forall` of the returned variables.
    pub(super) fn generic_local(&mut self, var: VarId) -> (Var, Vec<Type>) {
        let variable = &self.program.variables[var];
        let generics = self.generics(variable.scheme.params.len());
        let ty =
            self.with_types(&variable.scheme.params, &generics, |t| t.ty(variable.scheme.body));
        let local = self.b.var(&*variable.name, self.b.forall(&generics, ty));
        self.bindings.insert(var, Binding::Value(local.get()));
        (local, generics)
    }

    pub(super) fn generic_value(
        &mut self,
        var: VarId,
        generics: &[Type],
        value: &'p typed::Expr,
    ) -> Expr {
        let params = &self.program.variables[var].scheme.params;
        self.b.type_lambda(generics, self.with_types(params, generics, |t| t.typed_expr(value)))
    }

    /// The members that are neither functions nor generic start empty, and are then assigned in order.
    fn local_recursive(
        &mut self,
        group: &'p [(VarId, typed::Expr)],
        body: Continuation<'_, 'p>,
    ) -> Expr {
        let b = self.b;
        let (mut functions, mut cells) = (Vec::new(), Vec::new());
        for (var, value) in group {
            if value.is_function() || self.is_polymorphic(*var) {
                functions.push((*var, self.generic_local(*var), value));
            } else {
                let ty = self.ty(value.ty);
                let cell = b.mutable(&*self.program.variables[*var].name, ty);
                self.bindings.insert(*var, Binding::Value(cell.get()));
                cells.push((cell, ty, value));
            }
        }
        let functions: Vec<_> = (functions.into_iter())
            .map(|(var, (local, generics), value)| {
                (local, self.generic_value(var, &generics, value))
            })
            .collect();
        let mut steps: Vec<_> =
            cells.iter().map(|&(cell, _, v)| b.set(cell, self.expr(v))).collect();
        steps.push(body(self));
        let inner = b.seq(&steps);
        let inner = if functions.is_empty() { inner } else { b.let_rec(&functions, inner) };
        cells.iter().fold(inner, |inner, &(cell, ty, _)| b.let_(cell, b.zero(ty), inner))
    }
}
