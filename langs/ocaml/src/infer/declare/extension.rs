//! Exceptions, and the constructors that are added to other extensible types.
//!
//! Such a constructor cannot share parameters with its type, which holds constructors of any number
//! of variables. So all its variables are existential.

use std::rc::Rc;

use super::constructor::Written;
use super::{Declarations, Others, Variables};
use crate::infer::env::{Context, Meaning, Namespace, Scoped};
use crate::source::Result;
use crate::syntax::{ConstructorDeclaration, Name, Path, TypeExtension};
use crate::typed::{Definition, Exception};
use crate::types::{Builtin, DeclId, Extension, Node, Shape};

/// The exceptions that OCaml's runtime defines, in the order of their numbers.
const PREDEFINED: [&str; 12] = [
    "Out_of_memory",
    "Sys_error",
    "Failure",
    "Invalid_argument",
    "End_of_file",
    "Division_by_zero",
    "Not_found",
    "Match_failure",
    "Stack_overflow",
    "Sys_blocked_io",
    "Assert_failure",
    "Undefined_recursive_module",
];

/// More than the number of any exception of the library.
const FIRST_OF_PROGRAM: i32 = 1 << 24;

impl Declarations<'_, '_> {
    pub fn declare_exception(
        &mut self,
        source: &ConstructorDeclaration,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        self.add_constructor(Builtin::Exn.decl(), &[], source, out)
    }

    pub(super) fn extend_type(
        &mut self,
        source: &TypeExtension,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let TypeExtension { path, parameters, constructors } = source;
        let Some(owner) = self.extensible(path, parameters.len())? else {
            return self
                .core
                .error(path.span(), format!("the type `{}` is not extensible", path.name.text));
        };
        self.core.env.distinct("the constructor", constructors.iter().map(|own| &own.0.name))?;
        for (source, original) in constructors {
            let Some(original) = original else {
                self.add_constructor(owner, parameters, source, out)?;
                continue;
            };
            let types = |reader: &Self, decl| reader.core.program.types.original(decl);
            match self.core.lookup(Namespace::Constructor, original)? {
                Meaning::Exception(id, own) if types(self, own.decl) == types(self, owner) => {
                    let mut constructor = own.constructor.clone();
                    constructor.name = source.name.text.clone();
                    self.bind_constructor(&constructor, Meaning::Exception(id, own));
                }
                _ => {
                    let message =
                        format!("`{}` does not extend `{}`", original.name.text, path.name.text);
                    return self.core.error(original.span(), message);
                }
            }
        }
        Ok(())
    }

    /// The extensible type that `path` names, if it is one.
    fn extensible(&mut self, path: &Path, arity: usize) -> Result<Option<DeclId>> {
        let Meaning::Type(decl) = self.core.lookup(Namespace::Type, path)? else { return Ok(None) };
        let types = self.types();
        let expected = types.decls[decl].arity();
        let ty = types.add(Node::Named(decl, types.decls[decl].params.clone()));
        let Node::Named(owner, _) = types.head(ty) else { return Ok(None) };
        let is_open =
            owner == Builtin::Exn.decl() || matches!(types.decls[owner].shape, Shape::Extensible);
        if arity != expected {
            return self.core.wrong_arity(path, expected, arity);
        }
        Ok(is_open.then_some(decl))
    }

    fn read_extension<'s>(
        &mut self,
        owner: DeclId,
        parameters: &[Name],
        source: &'s ConstructorDeclaration,
    ) -> Result<(Written<'s>, Variables)> {
        let params = self.parameters(parameters)?;
        let mut variables = Variables::new(parameters, &params, Others::Generic);
        let mut written = self.read_constructor(source, &mut variables)?;
        if written.result.is_none() && !params.is_empty() {
            let result = self.apply(owner, params, source.name.span)?;
            let level = self.core.env.context.level - 1;
            let types = self.types();
            let own = types.generalise(&[result], level);
            written.result = Some((result, own));
        }
        Ok((written, variables))
    }

    fn add_constructor(
        &mut self,
        owner: DeclId,
        parameters: &[Name],
        source: &ConstructorDeclaration,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let (written, variables) =
            self.deeper(|reader| reader.read_extension(owner, parameters, source))?;
        self.refuse_unbound(&Vec::from_iter(written.parts()), &variables, source.name.span)?;
        let group = self.types().decls.next_id();
        let constructor = self.constructor(&written, owner, &Rc::default(), (group, 0))?;
        self.infer_variance_from(group);
        let Context { file, is_local, ref path, .. } = self.core.env.context;
        let is_builtin = self.core.env.sources.library("Builtin") == Some(file);
        let name = match path {
            Some(path) if !is_builtin && !is_local => format!("{path}.{}", source.name.text).into(),
            _ => source.name.text.clone(),
        };
        let id = self.core.program.exceptions.add(Exception {
            name: name.clone(),
            args: constructor.fields().into(),
            is_local,
            number: self.exception_number(&name),
        });
        if is_builtin {
            self.core.program.builtin_exceptions.insert(name, id);
        } else if is_local {
            out.push(Definition::Exception(id));
        }
        let extension = Rc::new(Extension { decl: owner, constructor: constructor.clone() });
        self.bind_constructor(&constructor, Meaning::Exception(id, extension));
        Ok(())
    }

    /// OCaml numbers its predefined exceptions downwards from -1, and the rest upwards from 0 as it
    /// reaches them, which is the library's before the program's.
    fn exception_number(&self, name: &str) -> i32 {
        let count = self.core.program.exceptions.next_id().index() as i32;
        match PREDEFINED.iter().position(|&own| own == name) {
            _ if !self.core.env.in_library() => FIRST_OF_PROGRAM + count,
            Some(index) => -1 - index as i32,
            None if name == "Stdlib.Exit" => 0,
            None => count,
        }
    }
}
