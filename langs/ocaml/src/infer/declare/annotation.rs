//! Reads type expressions.

use std::rc::Rc;

use super::Declarations;
use crate::infer::env::{Meaning, Namespace, Scoped};
use crate::infer::unifier::Subject;
use crate::source::Result;
use crate::syntax::{self, Label, Name, Path, Span, Symbol, TypeKind};
use crate::types::{Builtin, DeclId, GENERIC, Level, Node, Scheme, Ty, Types};

/// The type variables that a type expression binds or may use.
pub struct Variables {
    bound: Vec<(Name, Ty)>,
    others: Others,
}

/// What a variable that is not bound stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Others {
    /// In a `val` or a declaration, a new variable, which is then generalised or refused.
    Generic,
    /// In an annotation, a type to be inferred.
    Inferred,
}

impl Variables {
    pub fn new(names: &[Name], types: &[Ty], others: Others) -> Variables {
        Variables { bound: names.iter().cloned().zip(types.iter().copied()).collect(), others }
    }

    /// Where the variable `var` was first written.
    pub(super) fn name_of(&self, types: &Types, var: Ty) -> Option<&Name> {
        self.bound.iter().find(|own| types.find(own.1) == var).map(|own| &own.0)
    }
}

impl Declarations<'_, '_> {
    pub fn annotation(&mut self, ty: &syntax::Type) -> Result<Ty> {
        self.read_type(ty, &mut Variables::new(&[], &[], Others::Inferred))
    }

    /// The scheme of a `val` or an `external`.
    pub fn declared_scheme(&mut self, ty: &syntax::Type) -> Result<Scheme> {
        let variables = &mut Variables::new(&[], &[], Others::Generic);
        let body = self.deeper(|reader| reader.read_type(ty, variables))?;
        let level = self.core.env.context.level;
        Ok(Scheme { params: self.types().generalise(&[body], level).into(), body })
    }

    /// A type that has no variables but `names`, which stand for `types`.
    pub fn closed_type(&mut self, ty: &syntax::Type, names: &[Name], types: &[Ty]) -> Result<Ty> {
        let variables = &mut Variables::new(names, types, Others::Generic);
        let first = self.types().next_id();
        let read = |reader: &mut Self| reader.read_type(ty, variables);
        let read = if names.is_empty() { self.deeper(read) } else { self.generically(read) }?;
        let mut free = self.types().variables(&[read]);
        free.retain(|var| var.index() >= first.index());
        self.refuse_unbound(&free, variables, ty.span)?;
        Ok(read)
    }

    /// Refuses a variable of `types` that is deeper than the present level, and so has not become a
    /// parameter. One that has no name is reported at `span`.
    pub(super) fn refuse_unbound(
        &self,
        types: &[Ty],
        variables: &Variables,
        span: Span,
    ) -> Result<()> {
        let all = &self.core.program.types;
        let level = self.core.env.context.level;
        let Some(var) = all.variables(types).into_iter().find(|&var| all.is_deeper(var, level))
        else {
            return Ok(());
        };
        match variables.name_of(all, var) {
            Some(Name { text, span }) if &**text == "_" => {
                self.core.error(*span, "unbound type variable `_`")
            }
            Some(Name { text, span }) => {
                self.core.error(*span, format!("unbound type variable `'{text}`"))
            }
            None => self.core.error(
                span,
                format!("the type `{}` is a variable that nothing binds", self.core.show(var)),
            ),
        }
    }

    /// The type of a field, which may be polymorphic.
    pub(super) fn field_type(
        &mut self,
        scheme: &syntax::Scheme,
        variables: &mut Variables,
    ) -> Result<Ty> {
        if scheme.variables.is_empty() {
            return self.read_type(&scheme.body, variables);
        }
        let (params, body) = self.explicit_scheme(scheme, variables, GENERIC)?;
        Ok(self.types().add(Node::Forall(params.into(), body)))
    }

    /// Reads `'a 'b. body`, and gives its variables, which are rigid at `level`, and its body.
    pub fn explicit_scheme(
        &mut self,
        scheme: &syntax::Scheme,
        variables: &mut Variables,
        level: Level,
    ) -> Result<(Vec<Ty>, Ty)> {
        let params = self.deeper(|reader| reader.parameters(&scheme.variables))?;
        let own = variables.bound.len()..variables.bound.len() + params.len();
        variables.bound.extend(scheme.variables.iter().cloned().zip(params.iter().copied()));
        let body = self.deeper(|reader| reader.read_type(&scheme.body, variables))?;
        variables.bound.drain(own);
        let outer = self.core.env.context.level;
        for (&param, name) in params.iter().zip(&scheme.variables) {
            if !self.types().is_deeper(param, outer) {
                return self
                    .core
                    .error(name.span, format!("`'{}` cannot stand for any type here", name.text));
            }
            let name = (level != GENERIC).then(|| format!("'{}", name.text).into());
            self.types().make_rigid(param, level, name);
        }
        let types = self.types();
        types.keep_monomorphic(body, outer);
        Ok((params.iter().map(|&param| types.find(param)).collect(), body))
    }

    /// An unknown for each of `names`.
    pub(super) fn parameters(&mut self, names: &[Name]) -> Result<Rc<[Ty]>> {
        self.core.env.distinct("the type variable", names)?;
        Ok(self.core.unifier().unknowns(names.len()))
    }

    pub fn read_type(&mut self, ty: &syntax::Type, variables: &mut Variables) -> Result<Ty> {
        let node = match &ty.kind {
            TypeKind::Any if variables.others == Others::Inferred => {
                return Ok(self.core.unifier().unknown());
            }
            TypeKind::Any => {
                return Ok(self.type_variable(&Name { text: "_".into(), span: ty.span }, variables));
            }
            TypeKind::Variable(name) => return Ok(self.type_variable(name, variables)),
            TypeKind::Package(signature, constraints) => {
                let given =
                    constraints.iter().map(|(path, ty)| Ok((path, self.read_type(ty, variables)?)));
                let given = given.collect::<Result<_>>()?;
                return self.core.modules().package_type(signature, given);
            }
            TypeKind::Tuple(parts) => Node::Tuple(self.read_types(parts, variables)?),
            TypeKind::Arrow(label, param, result) => {
                let mut param = self.read_type(param, variables)?;
                if let Label::Optional(_) = label {
                    param = self.types().builtin(Builtin::Option, &[param]);
                }
                Node::Arrow(label.clone(), param, self.read_type(result, variables)?)
            }
            TypeKind::Named(path, args) => return self.named_type(path, args, variables),
            TypeKind::Variant(fields, bound) => return self.variant_type(fields, bound, variables),
            TypeKind::Open(path, inner) => {
                return self.scoped(|reader| {
                    let module = reader.core.lookup_module(path)?;
                    reader.core.modules().import(&module, false, path.span())?;
                    reader.read_type(inner, variables)
                });
            }
            TypeKind::Alias(inner, name) => {
                let inner = self.read_type(inner, variables)?;
                let var = self.type_variable(name, variables);
                self.core.unifier().unify(Subject::Type, ty.span, inner, var)?;
                return Ok(inner);
            }
        };
        Ok(self.types().add(node))
    }

    fn named_type(
        &mut self,
        path: &Path,
        args: &[syntax::Type],
        variables: &mut Variables,
    ) -> Result<Ty> {
        let decl = match self.core.lookup(Namespace::Type, path)? {
            Meaning::Type(decl) => decl,
            Meaning::Rigid(rigid) if args.is_empty() => return Ok(rigid),
            _ => return self.core.wrong_arity(path, 0, args.len()),
        };
        let arity = self.types().decls[decl].arity();
        let args = match args {
            // One `_` stands for all the arguments.
            [any @ syntax::Type { kind: TypeKind::Any, .. }] if arity > 1 => {
                (0..arity).map(|_| self.read_type(any, variables)).collect::<Result<_>>()?
            }
            _ if args.len() == arity => self.read_types(args, variables)?,
            _ => return self.core.wrong_arity(path, arity, args.len()),
        };
        self.apply(decl, args, path.span())
    }

    /// The type `decl` at arguments as a program writes them, which must meet its constraints.
    pub(super) fn apply(&mut self, decl: DeclId, mut args: Rc<[Ty]>, span: Span) -> Result<Ty> {
        if let Some(written) = self.types().decls[decl].written.clone() {
            let params = self.types().decls[decl].params.clone();
            let fresh = self.core.unifier().instantiate(&params);
            for (&arg, &form) in
                args.iter().zip(&*self.types().substitute_all(&written, &params, &fresh))
            {
                self.core.unifier().unify(Subject::Type, span, arg, form)?;
            }
            args = fresh;
        }
        Ok(self.types().add(Node::Named(decl, args)))
    }

    pub(super) fn read_types(
        &mut self,
        types: &[syntax::Type],
        variables: &mut Variables,
    ) -> Result<Rc<[Ty]>> {
        types.iter().map(|ty| self.read_type(ty, variables)).collect()
    }

    fn type_variable(&mut self, name: &Name, variables: &mut Variables) -> Ty {
        let is_it = |text: &Symbol| *text == name.text && &**text != "_";
        if let Some(&(_, ty)) = variables.bound.iter().rev().find(|own| is_it(&own.0.text)) {
            return ty;
        }
        if variables.others == Others::Generic {
            let ty = self.core.unifier().unknown();
            variables.bound.push((name.clone(), ty));
            return ty;
        }
        let context = &mut self.core.env.context;
        let known = context.named_variables.iter().find(|own| is_it(&own.0)).map(|own| own.1);
        known.unwrap_or_else(|| {
            let ty = self.core.program.types.add(Node::Unknown(context.item_level));
            context.named_variables.push((name.text.clone(), ty));
            ty
        })
    }
}
