//! Making types, and the questions that checking asks of them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::names::{Names, unreserved};
use super::tree::{Checked, Fault, Tree, VarData, mistake, require};
use super::{Builder, Expr, Var};
use crate::subtype::{instantiate, is_object_type, spell};
use crate::{DeclKind, Field, Name, Space, Type, TypeDecl, TypeId, TypeKind, Types};

/// Types. The built-in ones are constants of [`Type`].
impl Builder {
    /// A new type variable, for a declaration, a [type lambda](Builder::type_lambda) or a
    /// [`forall`](Builder::forall) to bind.
    pub fn type_var(&self, name: impl Into<Name>) -> Type {
        let tree = &mut *self.tree.borrow_mut();
        tree.type_vars.push(unreserved(name.into()));
        tree.module.types.var(tree.type_vars.len() as u32 - 1)
    }

    /// `params[0] -> params[1] -> … -> result`
    pub fn func_type(&self, params: &[Type], result: Type) -> Type {
        self.tree.borrow_mut().curried(params.iter().copied(), result)
    }

    /// `forall vars[0]. forall vars[1]. … body`
    pub fn forall(&self, vars: &[Type], body: Type) -> Type {
        self.edit(|tree| tree.quantified(vars, body)).unwrap_or(body)
    }

    /// `array<element>`
    pub fn array_type(&self, element: Type) -> Type {
        self.intern(TypeKind::Array(element))
    }

    /// `buffer<element>`, in an address space.
    pub fn buffer_type(&self, space: Space, element: Type) -> Type {
        self.intern(TypeKind::Buffer(space, element))
    }

    /// `fnptr(params): result`
    pub fn func_ptr_type(&self, params: &[Type], result: Type) -> Type {
        self.intern(TypeKind::FnPtr(params.into(), result))
    }

    /// The struct that holds one value of each of these types.
    pub fn tuple_type(&self, fields: &[Type]) -> Type {
        self.tree.borrow_mut().tuple_type(fields)
    }

    /// A declared type at these type arguments.
    pub fn named(&self, id: TypeId, args: &[Type]) -> Type {
        let tree = &mut *self.tree.borrow_mut();
        let arity = tree.module[id].generics.len();
        let mut args = args.to_vec();
        tree.recover(count("type arguments", &tree.module[id].name, arity, args.len()));
        args.resize(arity, Type::UNIT);
        tree.module.types.named(id, &args)
    }

    fn intern(&self, kind: TypeKind) -> Type {
        self.tree.borrow_mut().module.types.intern(kind)
    }

    /// The outermost constructor of `ty`.
    pub fn kind(&self, ty: Type) -> TypeKind {
        self.tree.borrow().module.types[ty].clone()
    }

    /// `ty` with each of the type variables `vars` replaced by the type at its place in `args`.
    pub fn substitute(&self, ty: Type, vars: &[Type], args: &[Type]) -> Type {
        let checked = self.edit(|tree| {
            count("types", "this substitution", vars.len(), args.len())?;
            let mut map = vars.iter().copied().zip(args.iter().copied()).collect();
            Ok(replace(&mut tree.module.types, ty, &mut map))
        });
        checked.unwrap_or(ty)
    }
}

/// Checks that `what` is given as many `things` as it takes.
pub(super) fn count(things: &str, what: &str, expected: usize, found: usize) -> Checked<()> {
    require!(
        expected == found,
        "wrong number of {things} for {what}: expected {expected}, found {found}"
    );
    Ok(())
}

/// Rebuilds `ty` with the type variables that `map` has. It keeps the results for next time.
pub(super) fn replace(types: &mut Types, ty: Type, map: &mut FxHashMap<Type, Type>) -> Type {
    if types.vars_needed(ty) == 0 {
        return ty;
    }
    if let Some(&done) = map.get(&ty) {
        return done;
    }
    let kind = crate::with_stack(|| types[ty].clone().map(|child| replace(types, child, map)));
    let done = types.intern(kind);
    map.insert(ty, done);
    done
}

/// The type variables of one declaration, numbered by position as the module wants them.
#[derive(Default)]
pub(super) struct Generics {
    pub names: Vec<Name>,
    map: FxHashMap<Type, Type>,
}

impl Generics {
    pub fn new(tree: &mut Tree, vars: &[Type]) -> Generics {
        let mut generics = Generics::default();
        let mut names = Names::default();
        for (index, &var) in vars.iter().enumerate() {
            generics.names.push(names.fresh(&tree.type_var_name(var)));
            generics.map.insert(var, tree.module.types.var(index as u32));
        }
        generics
    }

    /// `ty`, whose type variables are among these, as the declaration writes it.
    pub fn number(&mut self, tree: &mut Tree, ty: Type) -> Type {
        replace(&mut tree.module.types, ty, &mut self.map)
    }

    /// Whether all the type variables of `ty` are among these.
    pub fn covers(&self, tree: &mut Tree, ty: Type) -> bool {
        tree.free_type_vars(ty).iter().all(|var| self.map.contains_key(var))
    }

    /// As [`Generics::number`], for a type that may have others.
    pub fn checked(&mut self, tree: &mut Tree, ty: Type) -> Checked<Type> {
        for &var in tree.free_type_vars(ty).iter() {
            require!(
                self.map.contains_key(&var),
                UnknownName,
                "the type variable `{}` is not in scope",
                tree.show(var)
            );
        }
        Ok(self.number(tree, ty))
    }
}

impl Tree {
    pub fn show(&self, ty: Type) -> String {
        self.module.show_type(&self.module.types, ty, &self.type_vars)
    }

    fn type_var_name(&self, var: Type) -> Name {
        match self.module.types[var] {
            TypeKind::Var(index) => self.type_vars.get(index as usize).cloned(),
            _ => None,
        }
        .unwrap_or_else(|| "T".into())
    }

    /// Checks that `vars` are distinct type variables.
    pub fn check_binders(&self, vars: &[Type]) -> Checked<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        for &var in vars {
            let is_var = matches!(self.module.types[var], TypeKind::Var(_));
            require!(is_var, "expected a type variable, found `{}`", self.show(var));
            require!(
                seen.insert(var),
                DuplicateName,
                "the type variable `{}` is bound twice",
                self.show(var)
            );
        }
        Ok(())
    }

    pub fn free_type_vars(&mut self, ty: Type) -> Arc<[Type]> {
        if self.module.types.vars_needed(ty) == 0 {
            return Arc::default();
        }
        if let Some(vars) = self.free_type_vars.get(&ty) {
            return vars.clone();
        }
        let kind = self.module.types[ty].clone();
        let mut vars = if matches!(kind, TypeKind::Var(_)) { vec![ty] } else { Vec::new() };
        crate::with_stack(|| {
            kind.children().for_each(|part| vars.extend(self.free_type_vars(part).iter()))
        });
        vars.sort_unstable();
        vars.dedup();
        self.free_type_vars.entry(ty).or_insert(vars.into()).clone()
    }

    pub fn curried(&mut self, params: impl DoubleEndedIterator<Item = Type>, result: Type) -> Type {
        params.rfold(result, |result, param| self.module.types.func(param, result))
    }

    pub fn quantified(&mut self, vars: &[Type], body: Type) -> Checked<Type> {
        self.check_binders(vars)?;
        let types = &mut self.module.types;
        Ok(vars.iter().rfold(body, |body, &var| match types[var] {
            TypeKind::Var(index) => types.forall(index, body),
            _ => body,
        }))
    }

    pub fn tuple_type(&mut self, fields: &[Type]) -> Type {
        let arity = fields.len();
        let id = self.tuples.get(&arity).copied().unwrap_or_else(|| self.declare_tuple(arity));
        self.tuples.insert(arity, id);
        self.module.types.named(id, fields)
    }

    /// Tuples are `common`, so that they are the same types in modules that are linked.
    fn declare_tuple(&mut self, arity: usize) -> TypeId {
        let wanted = Name::from(format!("Tuple{arity}"));
        if let Some(id) = self.find_tuple(&wanted) {
            return id;
        }
        let field = |i| Field::new(format!("item{i}"), self.module.types.var(i as u32));
        let fields = (0..arity).map(field).collect();
        let mut decl = TypeDecl::new(self.type_names.fresh(&wanted), fields, DeclKind::Struct);
        decl.generics = (0..arity).map(|i| format!("T{i}").into()).collect();
        let id = self.module.add_type(decl);
        self.module.set_linkage(id, crate::Linkage::Common);
        id
    }

    /// The type of an operand that decides how the rest is checked.
    pub fn type_of(&self, expr: Expr) -> Checked<Type> {
        self[expr].ty.ok_or(Fault::Diverges)
    }

    /// A mistake that says `expected` should have been where `found` is.
    pub fn unexpected(&self, expected: &str, found: Type) -> Fault {
        mistake!(Type, "expected {expected}, found `{}`", self.show(found))
    }

    /// Checks that `expr`, which a message would call `role`, fits where `expected` is wanted.
    pub fn expect(
        &mut self,
        expr: Expr,
        expected: Type,
        role: impl std::fmt::Display,
    ) -> Checked<()> {
        let Some(found) = self[expr].ty else { return Ok(()) };
        if self.is_subtype(found, expected) {
            return Ok(());
        }
        Err(self.unexpected(&format!("`{}` for {role}", self.show(expected)), found))
    }

    /// Checks that `var`, which is to be bound to a value of type `ty`, was made with that type.
    pub fn expect_declared(&self, var: Var, ty: Type) -> Checked<()> {
        let VarData { name, ty: found, .. } = &self[var];
        if *found == ty {
            return Ok(());
        }
        Err(self.unexpected(&format!("`{name}` to have type `{}`", self.show(ty)), *found))
    }

    /// Checks the operands that `what` takes, which a message would call its `role`s.
    pub fn expect_all(
        &mut self,
        exprs: &[Expr],
        types: &[Type],
        role: &str,
        what: &str,
    ) -> Checked<()> {
        if exprs.len() != types.len() {
            return count(&format!("{role}s"), what, types.len(), exprs.len());
        }
        (1..).zip(exprs.iter().zip(types)).try_for_each(|(n, (&expr, &ty))| {
            self.expect(expr, ty, format_args!("{role} {n} of {what}"))
        })
    }

    pub fn is_object(&self, ty: Type) -> bool {
        is_object_type(&self.module, &self.module.types, ty)
    }

    fn is_subtype(&mut self, ty: Type, of: Type) -> bool {
        ty == of || self.is_object(ty) && (of == Type::OBJECT || self.ancestry(ty).contains(&of))
    }

    /// `ty` and then its bases, nearest first, or the function type that it is a closure of.
    pub fn ancestry(&mut self, ty: Type) -> Vec<Type> {
        let mut line = vec![ty];
        // A module that the builder was given may have a cycle, for the verifier to refuse.
        for _ in self.module.type_ids() {
            let last = line[line.len() - 1];
            let named = self.module.types.as_named(last);
            let Some(base) = named.and_then(|(id, _)| self.module[id].base()) else { break };
            line.push(self.inside(last, base));
        }
        line.extend(self.spelled(ty));
        line
    }

    /// The type that the binders of `ty` spell, if it names a closure of the builder's first module.
    pub fn spelled(&mut self, ty: Type) -> Option<Type> {
        let decl = &self.module[self.module.types.as_named(ty)?.0];
        let DeclKind::Closure(closure) = &decl.kind else { return None };
        let arity = decl.generics.len();
        let binders = closure.binders.clone();
        let result = closure.result;
        let spelled = spell(&mut self.module.types, arity, &binders, result);
        Some(self.inside(ty, spelled))
    }

    /// `member`, a type written in the declaration of `owner`, at `owner`'s type arguments.
    pub fn inside(&mut self, owner: Type, member: Type) -> Type {
        instantiate(&mut self.module.types, member, owner)
    }

    /// The declaration of `ty`, which must be one that `accepts` takes and `expected` describes.
    pub fn declaration(
        &self,
        ty: Type,
        expected: &str,
        accepts: fn(&DeclKind) -> bool,
    ) -> Checked<TypeId> {
        let id = self.module.types.as_named(ty).ok_or_else(|| self.unexpected(expected, ty))?.0;
        let decl = &self.module[id];
        require!(
            !self.undefined_types.contains_key(&id),
            Declaration,
            "`{}` is not defined yet",
            decl.name
        );
        if accepts(&decl.kind) { Ok(id) } else { Err(self.unexpected(expected, ty)) }
    }

    /// The type of a value that any of `branches` may give.
    pub fn join(&mut self, branches: impl IntoIterator<Item = Expr>) -> Checked<Option<Type>> {
        let mut joined = None;
        for branch in branches {
            joined = match (joined, self[branch].ty) {
                (Some(a), Some(b)) if a != b => Some(self.common_supertype(a, b)?),
                (a, b) => a.or(b),
            };
        }
        Ok(joined)
    }

    /// Branches that agree on nothing but being objects are more likely a mistake than meant, so
    /// `object` counts only if one of them has that type.
    fn common_supertype(&mut self, a: Type, b: Type) -> Checked<Type> {
        if self.is_subtype(a, b) {
            return Ok(b);
        }
        let common = self.ancestry(a).into_iter().find(|&ty| self.is_subtype(b, ty));
        common.ok_or_else(|| self.unexpected(&format!("`{}` in every branch", self.show(a)), b))
    }
}
