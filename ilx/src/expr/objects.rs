//! Methods and object expressions.

use super::names::{Names, unreserved};
use super::tree::{Checked, Node, Object, Tree, mistake, require};
use super::types::count;
use super::{Builder, Expr, Var};
use crate::{Callee, DeclKind, Dispatch, FuncId, FuncRef, FunctionKind, Instr, Name, Type, TypeId};

/// A method of an [object expression](Builder::object).
#[derive(Clone, Debug)]
pub struct Method {
    pub(super) name: Name,
    pub(super) generics: Box<[Type]>,
    pub(super) params: Box<[Var]>,
    pub(super) body: Expr,
}

impl Method {
    /// Overrides the base's method of this name, whose type variables and parameters these match.
    pub fn new(name: impl Into<Name>, generics: &[Type], params: &[Var], body: Expr) -> Method {
        Method { name: name.into(), generics: generics.into(), params: params.into(), body }
    }
}

/// Objects.
impl Builder {
    /// Declares a method of a class that this builder declared. Unless it is abstract, it must be
    /// [defined](Builder::define), by a body in which `this` is the receiver and the class's type
    /// variables are in scope.
    #[expect(clippy::too_many_arguments, reason = "they are the parts of a method's heading")]
    pub fn declare_method(
        &self,
        class: TypeId,
        dispatch: Dispatch,
        name: impl Into<Name>,
        generics: &[Type],
        this: Var,
        params: &[Var],
        result: Type,
    ) -> FuncId {
        let name = name.into();
        let outer = self.edit(|tree| {
            let mistake =
                || mistake!(Declaration, "`{}` was declared elsewhere", tree.module[class].name);
            let outer = tree.type_generics.get(&class).ok_or_else(mistake)?.clone();
            let receiver = tree.module.types.named(class, &outer);
            tree.expect_declared(this, receiver)?;
            tree.check_receiver(this).map(|()| outer)
        });
        let outer = outer.unwrap_or_default();
        let tree = &mut *self.tree.borrow_mut();
        let all = [&outer, generics].concat();
        let id = tree.declare_function(name.clone(), &all, Some(this), params, result);
        tree.module[id].generics.drain(..outer.len());
        tree.module[id].kind = FunctionKind::Method { owner: class, dispatch };
        tree.methods.entry(class).or_default().insert(name, id);
        if dispatch == Dispatch::Abstract {
            tree.definitions.pop();
        }
        id
    }

    /// Calls the method of this name in the receiver's class or its bases, virtually if it is so.
    pub fn call_method(
        &self,
        receiver: Expr,
        name: impl Into<Name>,
        type_args: &[Type],
        args: &[Expr],
    ) -> Expr {
        self.invoke(receiver, name.into(), type_args, args, true)
    }

    /// Calls the very body that the type of `receiver` has or inherits, whatever overrides it. On
    /// `this` in an [object expression](Builder::object), or [typed](Builder::typed) as the base in
    /// a method, it is `base.name(args)`.
    pub fn call_base_method(
        &self,
        receiver: Expr,
        name: impl Into<Name>,
        type_args: &[Type],
        args: &[Expr],
    ) -> Expr {
        self.invoke(receiver, name.into(), type_args, args, false)
    }

    fn invoke(
        &self,
        receiver: Expr,
        name: Name,
        type_args: &[Type],
        args: &[Expr],
        may_dispatch: bool,
    ) -> Expr {
        self.op(&[&[receiver], args].concat(), |tree| {
            let class = tree.type_of(receiver)?;
            let found = tree.method(class, &name, type_args)?;
            tree.expect_all(args, &found.params, "argument", &name)?;
            let is_virtual = may_dispatch && found.dispatch != Dispatch::Direct;
            require!(
                is_virtual || found.dispatch != Dispatch::Abstract,
                "`{name}` is abstract in `{}`",
                tree.show(class)
            );
            let method = FuncRef { id: found.id, type_args: type_args.into() };
            let callee = if is_virtual { Callee::Virtual } else { Callee::Method };
            Ok((Instr::Call(callee(class, method)), found.result))
        })
    }

    /// Makes an object of a new class, which extends the class that is the type of `this`.
    ///
    /// `base_fields` are evaluated, the object is made, and then `initialiser` runs for its effect.
    /// It and the `methods` see the object as `this`, and capture whatever else they mention.
    pub fn object(
        &self,
        this: Var,
        base_fields: &[Expr],
        methods: &[Method],
        initialiser: Option<Expr>,
    ) -> Expr {
        self.make(&[], |tree| {
            let base = tree[this].ty;
            let id =
                tree.declaration(base, "a class", |kind| matches!(kind, DeclKind::Class { .. }))?;
            tree.check_receiver(this)?;
            let types: Vec<_> = tree.fields(base).iter().map(|field| field.ty).collect();
            tree.expect_all(base_fields, &types, "field", &tree.module[id].name.clone())?;
            let check = |method: &Method| Ok((method.clone(), tree.check_override(base, method)?));
            let methods = methods.iter().map(check).collect::<Checked<_>>()?;
            let object = Object { this, base_fields: base_fields.into(), methods, initialiser };
            Ok((Node::Object(Box::new(object)), Some(base)))
        })
    }

    /// Names the class of an [object expression](Builder::object), for backtraces and for the host.
    /// A name that is taken gets a suffix. Any other expression is left as it is.
    pub fn with_name(&self, object: Expr, name: impl Into<Name>) -> Expr {
        self.tree.borrow_mut().class_names.insert(object, unreserved(name.into()));
        object
    }
}

/// A method as one receiver and one list of type arguments see it.
pub(super) struct Found {
    id: FuncId,
    pub dispatch: Dispatch,
    pub params: Vec<Type>,
    pub result: Type,
}

impl Tree {
    fn check_receiver(&self, this: Var) -> Checked<()> {
        require!(
            !self[this].is_mutable,
            Declaration,
            "the receiver `{}` cannot be mutable",
            self[this].name
        );
        Ok(())
    }

    pub(super) fn method(
        &mut self,
        class: Type,
        name: &Name,
        type_args: &[Type],
    ) -> Checked<Found> {
        for ancestor in self.ancestry(class) {
            let Some((owner, owner_args)) = self.module.types.as_named(ancestor) else { break };
            let Some(&id) = self.methods.get(&owner).and_then(|methods| methods.get(name)) else {
                continue;
            };
            count("type arguments", name, self.module[id].generics.len(), type_args.len())?;
            let FunctionKind::Method { dispatch, .. } = self.module[id].kind else { break };
            let (params, result) = self.signature(id, &[owner_args, type_args].concat());
            return Ok(Found { id, dispatch, params, result });
        }
        Err(mistake!(UnknownName, "`{}` has no method `{name}`", self.show(class)))
    }

    /// The name space of a class that extends `base`.
    pub fn member_names(&mut self, base: Type) -> Names {
        let fields = self.fields(base).into_iter().map(|field| field.name);
        let methods = self.ancestry(base).into_iter().filter_map(|class| {
            Some(self.methods.get(&self.module.types.as_named(class)?.0)?.keys().cloned())
        });
        Names::without(fields.chain(methods.flatten()))
    }

    /// Gives the method's result type.
    fn check_override(&mut self, base: Type, method: &Method) -> Checked<Type> {
        let name = &method.name;
        self.check_binders(&method.generics)?;
        let found = self.method(base, name, &method.generics)?;
        require!(found.dispatch != Dispatch::Direct, Declaration, "`{name}` is not virtual");
        count("parameters", name, found.params.len(), method.params.len())?;
        for (&param, &ty) in method.params.iter().zip(&found.params) {
            self.expect_declared(param, ty)?;
        }
        self.expect(method.body, found.result, format_args!("the result of `{name}`"))?;
        Ok(found.result)
    }
}
