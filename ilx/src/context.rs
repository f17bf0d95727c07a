//! What a body sees of the declaration around it, whether that is a function or a closure.

use crate::{Binder, Body, BodyId, DeclKind, FileSpan, Module, Name, Type, TypeId, Variable};

pub(crate) struct Context<'m> {
    /// The declaration of `self`.
    pub owner: Option<TypeId>,
    /// The name of each [`TypeKind::Var`](crate::TypeKind::Var).
    pub type_vars: Vec<Name>,
    pub params: Vec<&'m Variable>,
    pub result: Type,
    pub body: Option<&'m Body>,
    pub span: FileSpan,
}

impl Module {
    pub(crate) fn context(&self, id: BodyId) -> Context<'_> {
        match id {
            BodyId::Function(id) => {
                let function = &self[id];
                let owner = function.owner();
                let outer = owner.and_then(|id| self.get_type(id)).map(|decl| &decl.generics[..]);
                Context {
                    owner,
                    type_vars: [outer.unwrap_or_default(), &function.generics].concat(),
                    params: function.params.iter().collect(),
                    result: function.result,
                    body: function.body.as_ref(),
                    span: function.span,
                }
            }
            BodyId::Closure(id) => {
                let decl = &self[id];
                let DeclKind::Closure(closure) = &decl.kind else {
                    panic!("only a closure with binders has a body");
                };
                let mut type_vars = decl.generics.clone();
                let mut params = Vec::new();
                for binder in &closure.binders {
                    match binder {
                        Binder::Type(name) => type_vars.push(name.clone()),
                        Binder::Value(param) => params.push(param),
                    }
                }
                let result = closure.result;
                let body = (!self.is_extern(id)).then_some(&closure.body);
                Context { owner: Some(id), type_vars, params, result, body, span: decl.span }
            }
        }
    }
}
