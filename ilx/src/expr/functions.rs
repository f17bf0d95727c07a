//! Variables, lambdas and calls.

use super::tree::{Arg, Bind, Checked, Node, Tree, mistake, require};
use super::types::count;
use super::{Builder, Expr, Var};
use crate::{Callee, FuncId, FuncRef, Instr, Name, Type, TypeKind};

/// Variables and sequencing.
impl Builder {
    /// A new immutable variable. Its name need not be unique.
    pub fn var(&self, name: impl Into<Name>, ty: Type) -> Var {
        self.tree.borrow_mut().add_var(name.into(), ty, false)
    }

    /// A new variable that can be [set](Builder::set). Lambdas that capture it share it.
    pub fn mutable(&self, name: impl Into<Name>, ty: Type) -> Var {
        self.tree.borrow_mut().add_var(name.into(), ty, true)
    }

    /// Assigns to a mutable variable, and gives `unit`.
    pub fn set(&self, var: Var, value: Expr) -> Expr {
        self.make(&[], |tree| {
            require!(tree[var].is_mutable, Immutable, "`{}` is not mutable", tree[var].name);
            tree.expect_for(var, value)?;
            Ok(tree.assign(var, value))
        })
    }

    /// `let var = value in body`
    pub fn let_(&self, var: Var, value: Expr, body: Expr) -> Expr {
        self.make(&[], |tree| {
            tree.expect_for(var, value)?;
            Ok((Node::Let(var, value, body), tree[body].ty))
        })
    }

    /// [`Builder::let_`] with a new variable of `value`'s type, whose value `body` is given.
    /// `body` may recurse through this method to any depth: the stack grows as needed.
    pub fn bind(
        &self,
        name: impl Into<Name>,
        value: Expr,
        body: impl FnOnce(Expr) -> Expr,
    ) -> Expr {
        let Some(ty) = self.type_of(value) else { return value };
        let var = self.var(name, ty);
        self.let_(var, value, crate::with_stack(|| body(var.get())))
    }

    /// Evaluates each in turn, and gives the value of the last, or `unit` if there is none.
    pub fn seq(&self, exprs: &[Expr]) -> Expr {
        match *exprs {
            [] => self.unit(),
            [only] => only,
            [.., last] => self.make(&[], |tree| Ok((Node::Seq(exprs.into()), tree[last].ty))),
        }
    }

    /// `value`, seen as `ty`: a supertype of its own, or any type if it has none.
    pub fn typed(&self, ty: Type, value: Expr) -> Expr {
        if self.type_of(value) == Some(ty) {
            return value;
        }
        self.make(&[], |tree| {
            tree.expect(value, ty, "this expression")?;
            Ok((Node::Typed(value), Some(ty)))
        })
    }
}

/// Functions.
impl Builder {
    /// A curried function of one or more parameters. It captures whatever else `body` mentions.
    pub fn lambda(&self, params: &[Var], result: Type, body: Expr) -> Expr {
        self.make(&[], |tree| {
            require!(!params.is_empty(), "a lambda needs a parameter, if only of type `unit`");
            tree.expect(body, result, "the result of this lambda")?;
            let types: Vec<_> = params.iter().map(|&param| tree[param].ty).collect();
            let binders = params.iter().copied().map(Bind::Value).collect();
            Ok((Node::Lambda(binders, result, body), Some(tree.curried(types.into_iter(), result))))
        })
    }

    /// A value of type `forall vars. T`, where `body` has type `T` and runs at each instantiation.
    /// With no `vars` it is `body`. A body that never gives a value must be [typed](Builder::typed).
    pub fn type_lambda(&self, vars: &[Type], body: Expr) -> Expr {
        if vars.is_empty() {
            return body;
        }
        self.make(&[], |tree| {
            let is_typed = tree[body].ty.is_some() || tree.has_mistakes();
            require!(
                is_typed,
                UnknownName,
                "the body of this type lambda has no type: give it one with `typed`"
            );
            let result = tree.type_of(body)?;
            let binders = vars.iter().copied().map(Bind::Type).collect();
            Ok((Node::Lambda(binders, result, body), Some(tree.quantified(vars, result)?)))
        })
    }

    /// Applies a function value to any number of values, however many its lambda was written with.
    pub fn apply(&self, function: Expr, args: &[Expr]) -> Expr {
        if args.is_empty() {
            return function;
        }
        let function = self.as_function(function);
        self.make(&[function], |tree| {
            let mut ty = tree.type_of(function)?;
            let mut steps = Vec::with_capacity(args.len());
            for (n, &arg) in (1..).zip(args) {
                let TypeKind::Func(param, result) = tree.module.types[ty] else {
                    return Err(tree.unexpected(&format!("a function to take argument {n}"), ty));
                };
                tree.expect(arg, param, format_args!("argument {n}"))?;
                steps.push(Arg::Value(arg, param));
                ty = result;
            }
            Ok((Node::Apply(function, steps.into()), Some(ty)))
        })
    }

    /// Applies a value of `forall` type to any number of types. Applications that follow one
    /// another become one call wherever that keeps the order of effects.
    pub fn instantiate(&self, value: Expr, types: &[Type]) -> Expr {
        if types.is_empty() {
            return value;
        }
        let value = self.as_function(value);
        self.make(&[value], |tree| {
            let mut ty = tree.type_of(value)?;
            for &arg in types {
                let TypeKind::Forall(body) = tree.module.types[ty] else {
                    return Err(tree.unexpected("a `forall` type to take a type argument", ty));
                };
                ty = tree.module.types.open(body, arg);
            }
            Ok((Node::Apply(value, types.iter().copied().map(Arg::Type).collect()), Some(ty)))
        })
    }

    /// Gives identity to the closure that a lambda, a partial application of a named function or an
    /// [object expression](Builder::object) makes: each evaluation is then equal only to itself.
    /// A closure that holds nothing stays one constant. Any other expression is left as it is.
    pub fn with_identity(&self, closure: Expr) -> Expr {
        self.tree.borrow_mut().closures_with_identity.insert(closure);
        closure
    }

    /// `value` at a `->` or `forall` type, if its own is a closure's name.
    fn as_function(&self, value: Expr) -> Expr {
        let spelled = self.type_of(value).and_then(|ty| self.tree.borrow_mut().spelled(ty));
        spelled.map_or(value, |ty| self.typed(ty, value))
    }

    /// Applies a top-level function to all its type arguments and to any number of values. Fewer
    /// than its parameters give a function value; any beyond them are passed to its result.
    pub fn call(&self, function: FuncId, type_args: &[Type], args: &[Expr]) -> Expr {
        let Some((callee, params, result)) = self.edit(|tree| tree.instance(function, type_args))
        else {
            return self.trap();
        };
        if args.len() < params.len() || args.len() > params.len() && !params.is_empty() {
            return self.apply(self.instantiate(self.func(function), type_args), args);
        }
        let (args, rest) = args.split_at(params.len());
        let call = self.op(args, |tree| {
            let name = tree.module[function].name.clone();
            tree.expect_all(args, &params, "argument", &name)?;
            Ok((Instr::Call(Callee::Function(callee)), result))
        });
        self.apply(call, rest)
    }

    /// A top-level function as a value, of type `forall generics. params -> result`.
    pub fn func(&self, function: FuncId) -> Expr {
        self.make(&[], |tree| {
            let arity = tree.module[function].generics.len() as u32;
            let vars: Vec<_> = (0..arity).map(|index| tree.module.types.var(index)).collect();
            let (_, params, result) = tree.instance(function, &vars)?;
            let name = &tree.module[function].name;
            require!(
                vars.len() + params.len() > 0,
                "`{name}` takes nothing, so it can only be called"
            );
            let curried = tree.curried(params.into_iter(), result);
            Ok((Node::Func(function), Some(tree.quantified(&vars, curried)?)))
        })
    }

    /// The address of a top-level function at these type arguments, as an `fnptr`.
    pub fn func_ptr(&self, function: FuncId, type_args: &[Type]) -> Expr {
        self.op(&[], |tree| {
            let (callee, params, result) = tree.instance(function, type_args)?;
            let ty = tree.module.types.intern(TypeKind::FnPtr(params.into(), result));
            Ok((Instr::FunctionPointer(callee), ty))
        })
    }

    /// Calls through an `fnptr`.
    pub fn call_ptr(&self, pointer: Expr, args: &[Expr]) -> Expr {
        // `calli` wants the pointer last, and it is evaluated first.
        self.bind("pointer", pointer, |pointer| {
            self.op(&[args, &[pointer]].concat(), |tree| {
                let ty = tree.type_of(pointer)?;
                let TypeKind::FnPtr(params, result) = tree.module.types[ty].clone() else {
                    return Err(tree.unexpected("an `fnptr`", ty));
                };
                tree.expect_all(args, &params, "argument", "this call")?;
                Ok((Instr::Call(Callee::Pointer(ty)), result))
            })
        })
    }
}

impl Tree {
    /// The node that assigns to `var`, and its type.
    pub fn assign(&mut self, var: Var, value: Expr) -> (Node, Option<Type>) {
        self.vars[var.index as usize].is_assigned = true;
        (Node::Set(var, value), Some(Type::UNIT))
    }

    pub fn expect_for(&mut self, var: Var, value: Expr) -> Checked<()> {
        let name = self[var].name.clone();
        self.expect(value, self[var].ty, format_args!("`{name}`"))
    }

    /// A top-level function at `type_args`, with its parameter and result types.
    fn instance(&mut self, id: FuncId, type_args: &[Type]) -> Checked<(FuncRef, Vec<Type>, Type)> {
        let function = &self.module[id];
        if function.owner().is_some() {
            return Err(mistake!(Type, "`{}` is a method: use `call_method`", function.name));
        }
        count("type arguments", &function.name, function.generics.len(), type_args.len())?;
        let (params, result) = self.signature(id, type_args);
        Ok((FuncRef { id, type_args: type_args.into() }, params, result))
    }

    /// The parameter and result types of a function or method, given all its type variables.
    pub fn signature(&mut self, id: FuncId, type_args: &[Type]) -> (Vec<Type>, Type) {
        let mut params: Vec<_> = self.module[id].params.iter().map(|param| param.ty).collect();
        let result = self.module[id].result;
        for param in &mut params {
            *param = self.module.types.substitute(*param, type_args);
        }
        (params, self.module.types.substitute(result, type_args))
    }
}
