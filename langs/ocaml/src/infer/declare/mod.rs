//! Declarations of types and exceptions, and the type expressions in them.

mod annotation;
mod repetition;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use self::annotation::{Others, Variables};
use super::Checker;
use super::env::{Context, Meaning};
use crate::limits;
use crate::source::Result;
use crate::syntax::{self, Payload, Symbol, TypeDefinition};
use crate::typed::{Definition, Exception};
use crate::types::{
    Builtin, Constructor, Decl, DeclId, Extension, Field, Node, Shape, Ty, Variance,
};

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

/// Reads the type language. It needs the checker only to look names up, which may read a file.
pub struct Declarations<'c, 'a> {
    pub core: &'c mut Checker<'a>,
}

impl Declarations<'_, '_> {
    pub(super) fn declare_types(
        &mut self,
        group: &syntax::TypeDeclarations,
        _out: &mut Vec<Definition>,
    ) -> Result<()> {
        self.core.env.distinct("the type", group.declarations.iter().map(|source| &source.name))?;
        let (mut ids, first) = (Vec::new(), self.core.program.types.decls.next_id());
        for source in &group.declarations {
            let params = self.parameters(&source.parameters)?;
            ids.push(self.add_decl(self.core.env.qualified(&source.name), params, first));
        }
        let declarations = || group.declarations.iter().zip(ids.iter().copied());
        let bind_names = |checker: &mut Self| {
            declarations().for_each(|(source, id)| {
                checker.core.env.bind(&source.name.text, Meaning::Type(id))
            });
        };
        if group.recursive {
            bind_names(self);
        }
        for (source, id) in declarations() {
            self.define_type(source, id)?;
        }
        if !group.recursive {
            bind_names(self);
        }
        let mut visited = FxHashMap::default();
        for (source, id) in declarations() {
            if self.abbreviates_itself(id, first, &mut visited) {
                let message = format!("the abbreviation `{}` is cyclic", source.name.text);
                return self.core.env.error(source.name.span, message);
            }
        }
        // The types of inline records were declared after the group's own.
        let all = first.index()..self.core.program.types.decls.next_id().index();
        self.core.program.types.infer_variance(&all.map(DeclId::new).collect::<Vec<_>>());
        for (source, id) in declarations().rev() {
            if let Some(manifest) = self.core.program.types.decls[id].manifest {
                self.check_definition(id, manifest, source.name.span)?;
            }
            self.bind_parts(id);
        }
        Ok(())
    }

    pub fn add_decl(&mut self, name: Symbol, params: Rc<[Ty]>, group: DeclId) -> DeclId {
        self.core.program.types.decls.add(Decl {
            name,
            variance: vec![Variance::INVARIANT; params.len()],
            params,
            shape: Shape::Abstract,
            manifest: None,
            hidden: None,
            is_unboxed: false,
            group,
            level: self.core.env.context.level,
        })
    }

    fn define_type(&mut self, source: &syntax::TypeDeclaration, id: DeclId) -> Result<()> {
        let Decl { ref params, group, .. } = self.core.program.types.decls[id];
        let params = params.clone();
        let variables = &mut Variables::new(&source.parameters, &params, Others::Refused);
        let manifest = source.manifest.as_ref().map(|ty| self.read_type(ty, variables));
        self.core.program.types.decls[id].manifest = manifest.transpose()?;
        self.core.program.types.decls[id].shape = match &source.definition {
            TypeDefinition::Abstract => Shape::Abstract,
            TypeDefinition::Record(fields) => self.record_shape(fields, variables)?,
            TypeDefinition::Variant(cases) => {
                self.core.env.distinct("the constructor", cases.iter().map(|case| &case.name))?;
                let cases = cases.iter().map(|case| {
                    let args = self.payload(case, &params, group, variables)?;
                    Ok(Constructor { name: case.name.text.clone(), args })
                });
                Shape::Variant(cases.collect::<Result<_>>()?)
            }
        };
        if source.is_unboxed {
            let decl = &self.core.program.types.decls[id];
            let is_wrapper = |decl: &Decl| {
                let has_one_case = !matches!(&decl.shape, Shape::Variant(cases) if cases.len() > 1);
                has_one_case && decl.parts().len() == 1 && !decl.has_mutable_field()
            };
            let inline = self.inline_record(&decl.parts());
            if !is_wrapper(decl)
                || inline.is_some_and(|own| !is_wrapper(&self.core.program.types.decls[own]))
            {
                let message = "an unboxed type must have exactly one part, which is not mutable";
                return self.core.env.error(source.name.span, message);
            }
            for id in inline.into_iter().chain([id]) {
                self.core.program.types.decls[id].is_unboxed = true;
            }
        }
        Ok(())
    }

    fn record_shape(
        &mut self,
        fields: &[syntax::FieldDeclaration],
        variables: &mut Variables,
    ) -> Result<Shape> {
        if let Some(extra) = fields.get(limits::FIELDS) {
            return self.core.env.error(
                extra.name.span,
                format!("a record may have at most {} fields", limits::FIELDS),
            );
        }
        self.core.env.distinct("the field", fields.iter().map(|field| &field.name))?;
        let fields = fields.iter().map(|field| {
            let ty = self.field_type(&field.scheme, variables)?;
            Ok(Field { name: field.name.text.clone(), mutable: field.mutable, ty })
        });
        Ok(Shape::Record(fields.collect::<Result<_>>()?))
    }

    fn payload(
        &mut self,
        case: &syntax::ConstructorDeclaration,
        params: &Rc<[Ty]>,
        group: DeclId,
        variables: &mut Variables,
    ) -> Result<Rc<[Ty]>> {
        match &case.payload {
            Payload::Positional(args) => self.read_types(args, variables),
            Payload::Record(fields) => {
                let record =
                    self.add_decl(self.core.env.qualified(&case.name), params.clone(), group);
                self.core.program.types.decls[record].shape =
                    self.record_shape(fields, variables)?;
                Ok([self.core.program.types.add(Node::Named(record, params.clone()))].into())
            }
        }
    }

    /// The record type of a constructor's arguments, if they are an inline record.
    pub(super) fn inline_record(&self, args: &[Ty]) -> Option<DeclId> {
        let [arg] = *args else { return None };
        let Node::Named(decl, _) = *self.core.program.types.node(arg) else { return None };
        self.core.program.types.decls[decl].is_inline_record().then_some(decl)
    }

    /// Whether expanding `id` never ends. `visited` is true for the abbreviations being expanded.
    fn abbreviates_itself(
        &self,
        id: DeclId,
        first: DeclId,
        visited: &mut FxHashMap<DeclId, bool>,
    ) -> bool {
        if let Some(&is_open) = visited.get(&id) {
            return is_open;
        }
        visited.insert(id, true);
        let mut pending = Vec::from_iter(self.core.program.types.decls[id].manifest);
        while let Some(ty) = pending.pop() {
            let node = self.core.program.types.node(ty);
            if matches!(*node, Node::Named(used, _)
                if used.index() >= first.index() && self.abbreviates_itself(used, first, visited))
            {
                return true;
            }
            pending.extend(node.children());
        }
        visited.insert(id, false);
        false
    }

    /// Brings the constructors or fields of a type into scope.
    fn bind_parts(&mut self, id: DeclId) {
        match self.core.program.types.decls[id].shape.clone() {
            Shape::Abstract => {}
            Shape::Variant(cases) => (cases.iter().zip(0..))
                .for_each(|(case, i)| self.core.env.bind(&case.name, Meaning::Constructor(id, i))),
            Shape::Record(fields) => {
                fields.iter().for_each(|field| self.core.env.bind(&field.name, Meaning::Field(id)))
            }
        }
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

    pub(super) fn declare_exception(
        &mut self,
        source: &syntax::ConstructorDeclaration,
        definitions: &mut Vec<Definition>,
    ) -> Result<()> {
        let variables = &mut Variables::new(&[], &[], Others::Refused);
        let args = self.payload(
            source,
            &Rc::default(),
            self.core.program.types.decls.next_id(),
            variables,
        )?;
        let Context { file, is_local, ref path, .. } = self.core.env.context;
        let is_builtin = self.core.env.sources.library("Builtin") == Some(file);
        let name = match path {
            Some(path) if !is_builtin && !is_local => format!("{path}.{}", source.name.text).into(),
            _ => source.name.text.clone(),
        };
        let id = self.core.program.exceptions.add(Exception {
            name: name.clone(),
            args: args.clone(),
            is_local,
            number: self.exception_number(&name),
        });
        if is_builtin {
            self.core.program.builtin_exceptions.insert(name, id);
        } else if is_local {
            definitions.push(Definition::Exception(id));
        }
        let constructor = Constructor { name: source.name.text.clone(), args };
        let extension = Rc::new(Extension { decl: Builtin::Exn.decl(), constructor });
        self.core.env.bind(&source.name.text, Meaning::Exception(id, extension));
        Ok(())
    }
}
