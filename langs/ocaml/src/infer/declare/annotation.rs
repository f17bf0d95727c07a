//! Reads type expressions.

use std::rc::Rc;

use super::Declarations;
use crate::infer::env::{Meaning, Namespace};
use crate::infer::unifier::Subject;
use crate::source::Result;
use crate::syntax::{self, Label, Name, Symbol, TypeKind};
use crate::types::{Builtin, Node, Scheme, Ty};

/// The type variables that a type expression binds or may use.
pub struct Variables {
    bound: Vec<(Symbol, Ty)>,
    others: Others,
}

/// What a variable that is not bound stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Others {
    /// In a declaration, nothing.
    Refused,
    /// In a `val`, a parameter of its scheme.
    Generic,
    /// In an annotation, a type to be inferred.
    Inferred,
}

impl Variables {
    pub fn new(names: &[Name], types: &[Ty], others: Others) -> Variables {
        let names = names.iter().map(|name| name.text.clone());
        Variables { bound: names.zip(types.iter().copied()).collect(), others }
    }
}

impl Declarations<'_, '_> {
    pub fn annotation(&mut self, ty: &syntax::Type) -> Result<Ty> {
        self.read_type(ty, &mut Variables::new(&[], &[], Others::Inferred))
    }

    /// The scheme of a `val` or an `external`.
    pub fn declared_scheme(&mut self, ty: &syntax::Type) -> Result<Scheme> {
        let mut variables = Variables::new(&[], &[], Others::Generic);
        let body = self.read_type(ty, &mut variables)?;
        Ok(Scheme { params: variables.bound.iter().map(|&(_, param)| param).collect(), body })
    }

    /// The type of a field, which may be polymorphic.
    pub fn field_type(&mut self, scheme: &syntax::Scheme, variables: &mut Variables) -> Result<Ty> {
        if scheme.variables.is_empty() {
            return self.read_type(&scheme.body, variables);
        }
        let (outer, params) = (variables.bound.len(), self.parameters(&scheme.variables)?);
        variables.bound.extend(Variables::new(&scheme.variables, &params, Others::Refused).bound);
        let body = self.read_type(&scheme.body, variables)?;
        variables.bound.truncate(outer);
        Ok(self.core.program.types.add(Node::Forall(params, body)))
    }

    pub fn parameters(&mut self, names: &[Name]) -> Result<Rc<[Ty]>> {
        self.core.env.distinct("the type variable", names)?;
        Ok(names.iter().map(|_| self.core.program.types.parameter()).collect())
    }

    pub fn read_type(&mut self, ty: &syntax::Type, variables: &mut Variables) -> Result<Ty> {
        let node = match &ty.kind {
            TypeKind::Any if variables.others == Others::Inferred => {
                return Ok(self.core.unifier().unknown());
            }
            TypeKind::Any => {
                let param =
                    self.type_variable(&Name { text: "_".into(), span: ty.span }, variables);
                return param;
            }
            TypeKind::Variable(name) => return self.type_variable(name, variables),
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
                    param = self.core.program.types.builtin(Builtin::Option, &[param]);
                }
                Node::Arrow(label.clone(), param, self.read_type(result, variables)?)
            }
            TypeKind::Named(path, args) => match self.core.lookup(Namespace::Type, path)? {
                Meaning::Type(decl) => {
                    let arity = self.core.program.types.decls[decl].params.len();
                    // One `_` stands for all the arguments.
                    if let [any @ syntax::Type { kind: TypeKind::Any, .. }] = &args[..]
                        && arity > 1
                    {
                        let args = (0..arity).map(|_| self.read_type(any, variables));
                        Node::Named(decl, args.collect::<Result<_>>()?)
                    } else if args.len() == arity {
                        Node::Named(decl, self.read_types(args, variables)?)
                    } else {
                        return self.core.wrong_arity(path, arity, args.len());
                    }
                }
                Meaning::Rigid(rigid) if args.is_empty() => return Ok(rigid),
                _ => return self.core.wrong_arity(path, 0, args.len()),
            },
            TypeKind::Alias(inner, name) if variables.others == Others::Inferred => {
                let (inner, var) =
                    (self.read_type(inner, variables)?, self.type_variable(name, variables)?);
                self.core.unifier().unify(Subject::Pattern, ty.span, inner, var)?;
                return Ok(inner);
            }
            TypeKind::Alias(..) => {
                return self.core.env.place(ty.span).unsupported("`as` in a declaration");
            }
        };
        Ok(self.core.program.types.add(node))
    }

    pub fn read_types(
        &mut self,
        types: &[syntax::Type],
        variables: &mut Variables,
    ) -> Result<Rc<[Ty]>> {
        types.iter().map(|ty| self.read_type(ty, variables)).collect()
    }

    fn type_variable(&mut self, name: &Name, variables: &mut Variables) -> Result<Ty> {
        let find = |known: &[(Symbol, Ty)]| {
            let found = known.iter().rev().find(|(text, _)| *text == name.text && &**text != "_");
            found.map(|&(_, ty)| ty)
        };
        if let Some(ty) = find(&variables.bound) {
            return Ok(ty);
        }
        match variables.others {
            Others::Refused => {
                let quote = if &*name.text == "_" { "" } else { "'" };
                self.core
                    .env
                    .error(name.span, format!("unbound type variable `{quote}{}`", name.text))
            }
            Others::Generic => {
                let param = self.core.program.types.parameter();
                variables.bound.push((name.text.clone(), param));
                Ok(param)
            }
            Others::Inferred => {
                Ok(find(&self.core.env.context.named_variables).unwrap_or_else(|| {
                    let ty = self
                        .core
                        .program
                        .types
                        .add(Node::Unknown(self.core.env.context.item_level));
                    self.core.env.context.named_variables.push((name.text.clone(), ty));
                    ty
                }))
            }
        }
    }
}
