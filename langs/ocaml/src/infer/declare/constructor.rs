//! The constructors of variants, among them those of GADTs, which say their own result type.

use std::rc::Rc;

use super::{Declarations, Others, Variables};
use crate::infer::env::Meaning;
use crate::source::Result;
use crate::syntax::{self, ConstructorDeclaration, Payload, Symbol};
use crate::types::{Constructor, DeclId, Field, GENERIC, Indexing, Node, Shape, Ty};

/// A constructor whose types have been read, before the parameters of its own type are settled.
pub struct Written<'s> {
    source: &'s ConstructorDeclaration,
    /// The fields of its inline record, or its arguments as fields.
    fields: Rc<[Field]>,
    /// Its result type, and the variables that it does not share with the declaration of that.
    pub result: Option<(Ty, Vec<Ty>)>,
}

impl Written<'_> {
    pub fn parts(&self) -> impl Iterator<Item = Ty> {
        self.fields.iter().map(|field| field.ty)
    }
}

impl<'a> Declarations<'_, 'a> {
    /// Reads a constructor, one level deeper than its declaration. One with a result type has
    /// variables of its own, and any other has `shared`.
    pub(super) fn read_constructor<'s>(
        &mut self,
        source: &'s ConstructorDeclaration,
        shared: &mut Variables,
    ) -> Result<Written<'s>> {
        let Some(result) = &source.result else {
            return Ok(Written {
                source,
                fields: self.payload(&source.payload, shared)?,
                result: None,
            });
        };
        let variables = &mut Variables::new(&[], &[], Others::Generic);
        let fields = self.payload(&source.payload, variables)?;
        let result = self.read_type(result, variables)?;
        let level = self.core.env.context.level - 1;
        let types = self.types();
        let own = types
            .generalise(&Vec::from_iter(fields.iter().map(|own| own.ty).chain([result])), level);
        for &var in &own {
            let name = variables.name_of(types, var).filter(|name| &*name.text != "_");
            types.make_rigid(var, GENERIC, name.map(|name| format!("'{}", name.text).into()));
        }
        Ok(Written { source, fields, result: Some((result, own)) })
    }

    fn payload(&mut self, payload: &Payload, variables: &mut Variables) -> Result<Rc<[Field]>> {
        let field = |reader: &mut Self, variables: &mut Variables, index, ty: &syntax::Type| {
            Ok(Field {
                name: format!("item{index}").into(),
                mutable: false,
                ty: reader.read_type(ty, variables)?,
            })
        };
        match payload {
            Payload::Positional(args) => args
                .iter()
                .enumerate()
                .map(|(index, ty)| field(self, variables, index, ty))
                .collect(),
            Payload::Record(fields) => self.fields(fields, variables),
        }
    }

    pub(super) fn constructors(
        &mut self,
        owner: DeclId,
        cases: &[Written],
    ) -> Result<Rc<[Constructor]>> {
        let params = self.types().decls[owner].params.clone();
        let group = self.types().decls[owner].group;
        let mut blocks = 0;
        let cases = cases.iter().map(|case| {
            let tag = blocks;
            blocks += u32::from(!case.fields.is_empty());
            self.constructor(case, owner, &params, (group, tag))
        });
        cases.collect()
    }

    /// A constructor of `owner`. A variable that is a whole argument of its result type becomes the
    /// one of `params` in that place. The types that it needs join `group`, and its block has `tag`.
    pub(super) fn constructor(
        &mut self,
        written: &Written,
        owner: DeclId,
        params: &Rc<[Ty]>,
        (group, tag): (DeclId, u32),
    ) -> Result<Constructor> {
        let source = written.source;
        let name = self.core.env.qualified(&source.name);
        let mut universals = Vec::new();
        let mut replacements = Vec::new();
        let mut existentials = Vec::new();
        let mut indices = None;
        if let Some((result, variables)) = &written.result {
            let types = self.types();
            let found = match types.node(*result) {
                Node::Named(decl, args) if *decl == owner => Some(args.clone()),
                _ => types.arguments_as(*result, owner),
            };
            let Some(args) = found else {
                let span = source.result.as_ref().map_or(source.name.span, |ty| ty.span);
                let own = &self.core.program.types.decls[owner].name;
                return self
                    .core
                    .error(span, format!("a constructor of `{own}` must give that type"));
            };
            for (arg, &param) in args.iter().map(|&arg| types.find(arg)).zip(params.iter()) {
                if variables.contains(&arg)
                    && !universals.contains(&arg)
                    && matches!(types.node(arg), Node::Rigid(..))
                {
                    universals.push(arg);
                    replacements.push(param);
                }
            }
            existentials.extend(variables.iter().filter(|var| !universals.contains(var)));
            indices = Some(args);
        }
        let types = self.types();
        // A row among the existentials has bounds, in which the universals must be replaced too.
        if existentials.iter().any(|&var| matches!(types.node(var), Node::Variant(_))) {
            let fresh =
                types.instantiate_under(&existentials, GENERIC, (&universals, &replacements));
            fresh.iter().for_each(|&var| types.make_rigid(var, GENERIC, None));
            universals.append(&mut existentials);
            replacements.extend(fresh.iter());
            existentials.extend(fresh.iter());
        }
        let parts =
            types.substitute_all(&Vec::from_iter(written.parts()), &universals, &replacements);
        let indices = indices.map(|own| types.substitute_all(&own, &universals, &replacements));
        let is_inline = matches!(source.payload, Payload::Record(_));
        let mut args = parts.clone();
        let mut package = None;
        if is_inline || !existentials.is_empty() {
            let all: Rc<[Ty]> = [&params[..], &existentials].concat().into();
            let own = self.new_parameters(&all);
            let parts = self.types().substitute_all(&parts, &all, &own);
            let fields = written.fields.iter().zip(parts.iter());
            let fields = fields.map(|(field, &ty)| Field { ty, ..field.clone() }).collect();
            let record = self.add_part(name.clone(), own.clone(), group, Shape::Record(fields));
            self.types().decls[record].block_tag = Some(tag);
            if is_inline {
                args = [self.types().add(Node::Named(record, all))].into();
            }
            if !existentials.is_empty() {
                let outer = self.new_parameters(params);
                let record =
                    Node::Named(record, [&outer[..], &own[params.len()..]].concat().into());
                let shape = Shape::Existential {
                    record: self.types().add(record),
                    count: existentials.len(),
                };
                let id = self.add_part(name, outer, group, shape);
                package = Some(self.types().add(Node::Named(id, params.clone())));
            }
        }
        let indexing = indices.map(|indices| {
            Rc::new(Indexing { existentials: existentials.into(), indices, package })
        });
        Ok(Constructor { name: source.name.text.clone(), args, indexing })
    }

    /// Declares a type that only a constructor uses.
    fn add_part(&mut self, name: Symbol, params: Rc<[Ty]>, group: DeclId, shape: Shape) -> DeclId {
        let id = self.add_decl(name, params, group);
        self.types().decls[id].shape = shape;
        id
    }

    /// Copies of `params`. Each type has its own, so that one which it does not use can be erased.
    fn new_parameters(&mut self, params: &[Ty]) -> Rc<[Ty]> {
        let types = self.types();
        let copies = types.instantiate(params, GENERIC);
        copies.iter().for_each(|&copy| types.make_rigid(copy, GENERIC, None));
        copies
    }

    pub(super) fn bind_constructor(&mut self, constructor: &Constructor, meaning: Meaning<'a>) {
        self.core.constructors.note(constructor, self.core.env.in_library());
        self.core.env.bind(&constructor.name, meaning);
    }
}
