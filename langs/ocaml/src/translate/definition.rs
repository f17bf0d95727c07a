//! Definitions. At the top level a function is a `fn`, and any other value a static that is stored
//! once. In an expression both are variables, and `ilx::expr` lifts the functions.

use std::iter::zip;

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
                        b.seq(&Vec::from_iter(vars.iter().map(|&var| t.make_static(var))))
                    };
                    steps.push(self.match_one(value, pattern, Failure::At(*place), &mut store));
                }
                Definition::Recursive(group) => self.top_level_recursive(group, steps),
            }
        }
    }

    fn top_level_recursive(&mut self, group: &'p [(VarId, typed::Expr)], steps: &mut Vec<Expr>) {
        let b = self.b;
        let mut data = Vec::new();
        for member @ (var, value) in group {
            if !value.is_function() {
                self.cache_global(*var);
            }
            if self.is_generic_member(*var, value) {
                self.bindings.insert(*var, Binding::Unused(value));
            } else {
                data.push(member);
            }
        }
        if data.iter().any(|(var, _)| self.program.cyclic.contains(var)) {
            return steps.push(self.local_recursive(&data, &mut |t| {
                b.seq(&Vec::from_iter(data.iter().map(|(var, _)| t.make_static(*var))))
            }));
        }
        let statics: Vec<_> = data.iter().map(|(var, _)| self.declare_static(*var)).collect();
        steps.extend(
            zip(statics, data).map(|(id, (_, value))| b.store_static(id, self.expr(value))),
        );
    }

    /// Whether a member of a `let rec` is made at each use. If not it is computed once, with `unit`
    /// for any type parameters.
    fn is_generic_member(&self, var: VarId, value: &typed::Expr) -> bool {
        value.is_function() || self.is_polymorphic(var) && value.is_inert()
    }

    /// The code that moves a local variable into a static, where it is from then on.
    fn make_static(&mut self, var: VarId) -> Expr {
        let value = self.variable(var, &[], None);
        self.b.store_static(self.declare_static(var), value)
    }

    fn declare_static(&mut self, var: VarId) -> StaticId {
        let variable = &self.program.variables[var];
        let id = self.b.declare_static(&*variable.name, self.ty(variable.scheme.body));
        self.bind(var, self.b.load_static(id));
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
        let generics = self.generics(variable.scheme.params.len());
        let user = self.place;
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
                self.with_caches(&[*var], |t| {
                    let (local, generics) = t.generic_local(*var);
                    b.let_(local, t.generic_value(*var, &generics, value), rest(t))
                })
            }
            Definition::Value(var, value) if self.is_polymorphic(*var) => {
                self.with_caches(&[*var], |t| t.local_polymorphic(*var, value, rest))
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
            Definition::Recursive(group) => {
                let vars: Vec<_> = group.iter().map(|(var, _)| *var).collect();
                self.with_caches(&vars, |t| t.local_recursive(&Vec::from_iter(group), rest))
            }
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

    fn local_recursive(
        &mut self,
        group: &[&'p (VarId, typed::Expr)],
        body: Continuation<'_, 'p>,
    ) -> Expr {
        let locals = group.iter().map(|(var, value)| {
            if self.is_generic_member(*var, value) {
                self.generic_local(*var)
            } else {
                (self.local(*var), Vec::new())
            }
        });
        let locals: Vec<_> = locals.collect();
        let is_cyclic = group.iter().any(|(var, _)| self.program.cyclic.contains(var));
        let was_tying = self.is_tying;
        self.is_tying |= is_cyclic;
        let members = zip(group, locals).map(|((var, value), (local, generics))| {
            (local, self.generic_value(*var, &generics, value))
        });
        let members: Vec<_> = members.collect();
        self.is_tying = was_tying;
        self.b.let_rec(&members, body(self))
    }
}
