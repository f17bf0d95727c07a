//! The verifier: the boundary of memory safety. It assumes nothing of the module that it is given.
//!
//! The rules, in the order they are checked. `fixtures/conformance/refused` breaks each.
//!
//! 1. Bases are classes and form no cycle, and a member's name is declared once in a class and its
//!    bases ([`Hierarchy`]).
//! 2. Each declaration is well formed: its names are free and its types are sound ([`decls`],
//!    [`types`]), and it asks of other modules only what they can give ([`linkage`]).
//! 3. Declarations agree: no struct contains itself, an override or a case has the right signature,
//!    and only an abstract class leaves a method abstract ([`relations`]).
//! 4. Every instruction, reached or not, refers to what exists ([`references`]).
//! 5. Along every path the stack suits each instruction ([`typing`]), paths meet with stacks that
//!    join, and a `try` is entered from its top ([`flow`]).
//! 6. Buffers hold flat types, and only an erased module uses the prelude.

mod calls;
mod continuations;
mod decls;
mod flow;
mod linkage;
mod operands;
mod references;
mod relations;
mod types;
mod typing;

use std::sync::Arc;

use crate::hierarchy::Hierarchy;
use crate::problem::Problem;
use crate::subtype::Supertypes;
use crate::verified::{BodyStacks, Proof};
use crate::{
    BodyId, DeclKind, Error, FileSpan, FuncId, Instr, Module, Name, StaticId, Type, TypeId, Types,
    Verified, limits,
};
use types::TypeChecks;

impl Module {
    /// Checks every rule of ILX, and the [`limits`].
    ///
    /// An error in what was never text is placed at the last `loc` before it, and names the
    /// declaration that it is in.
    pub fn verify(self) -> Result<Verified, Error> {
        verify(self, Author::User).map(|proof| Verified(Arc::new(proof)))
    }

    /// Verifies what a pass made from a verified module, which may exceed the limits a little.
    #[doc(hidden)]
    pub fn verify_derived(self) -> Result<Verified, Error> {
        verify(self, Author::Pass).map(|proof| Verified(Arc::new(proof)))
    }

    /// Verifies what an engine copied together from linked modules. Its names may clash, and it may
    /// lack the body of any function, so nothing but that engine can use it.
    #[doc(hidden)]
    pub fn verify_slice(self) -> Result<Verified, Error> {
        verify(self, Author::Linker).map(|proof| Verified(Arc::new(proof)))
    }
}

pub(crate) fn verify_prelude(module: Module) -> Result<Proof, Error> {
    verify(module, Author::Prelude)
}

/// Who made a module. Limits hold for users, and only the prelude takes its names.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    Pass,
    Linker,
    Prelude,
}

fn verify(mut module: Module, author: Author) -> Result<Proof, Error> {
    if !module.prelude_is_intact() {
        return Err(module.error(FileSpan::default(), Problem::PreludeChanged));
    }
    let hierarchy = Hierarchy::new(&module)?;
    // The table grows while the declarations are read, so it leaves the module meanwhile.
    let types = std::mem::replace(&mut module.types, Types::new());
    let mut v = Verifier { module: &module, types, author, checks: TypeChecks::default() };
    v.survey_types();

    let names = v.declarations(&hierarchy)?;
    v.linkages()?;
    let supertypes = v.supertypes(hierarchy)?;
    let cases = v.relations(&supertypes)?;

    let is_closure = |&id: &TypeId| matches!(module[id].kind, DeclKind::Closure(_));
    let closures = module.type_ids().filter(is_closure).map(BodyId::Closure);
    let mut stacks = BodyStacks::default();
    for id in closures.chain(module.function_ids().map(BodyId::Function)) {
        let context = module.context(id);
        let Some(body) = context.body else { continue };
        let outline = v.references(&supertypes, id, &context, body)?;
        flow::check(&mut v, &supertypes, id, &context, body, &outline, &mut stacks)?;
    }
    v.check_buffers(&names)?;
    let is_erased = v.check_prelude_use()?;

    module.types = v.types;
    Ok(Proof { module, names, supertypes, cases, stacks, is_erased })
}

struct Verifier<'m> {
    module: &'m Module,
    types: Types,
    author: Author,
    checks: TypeChecks,
}

/// A part of a module that an error can point to.
#[derive(Clone, Copy)]
enum Site {
    Type(TypeId, FileSpan),
    Function(FuncId, FileSpan),
    Static(StaticId),
    Instr(BodyId, usize),
}

impl Site {
    fn in_body(id: BodyId, span: FileSpan) -> Site {
        match id {
            BodyId::Function(id) => Site::Function(id, span),
            BodyId::Closure(id) => Site::Type(id, span),
        }
    }
}

impl Verifier<'_> {
    fn supertypes(&mut self, hierarchy: Hierarchy) -> Result<Supertypes, Error> {
        let budget = if self.author == Author::User { limits::MODULE_TYPES } else { usize::MAX };
        let supertypes = Supertypes::new(self.module, &mut self.types, hierarchy, budget);
        let supertypes = supertypes.map_err(|id| {
            let problem = Problem::Limit { what: "the module has too many types", limit: budget };
            self.error(Site::Type(id, self.module[id].span), problem)
        })?;
        for id in self.module.type_ids() {
            if let Some(spelled) = supertypes.spelled(self.module, id) {
                let size = self.check_size(spelled);
                self.at(Site::Type(id, self.module[id].span), size)?;
            }
        }
        Ok(supertypes)
    }

    fn limit(&self, count: usize, limit: usize, what: &'static str) -> Result<(), Problem> {
        if self.author == Author::User { Problem::limit(count, limit, what) } else { Ok(()) }
    }

    fn show(&self, ty: Type, vars: &[Name]) -> String {
        self.module.show_type(&self.types, ty, vars)
    }

    fn at<T>(&self, site: Site, outcome: Result<T, Problem>) -> Result<T, Error> {
        outcome.map_err(|problem| self.error(site, problem))
    }

    fn error(&self, site: Site, problem: Problem) -> Error {
        let module = self.module;
        let (span, name) = match site {
            Site::Type(id, span) => (span, module[id].name.to_string()),
            Site::Function(id, span) => match module[id].owner() {
                Some(owner) => (span, format!("{}::{}", module[owner].name, module[id].name)),
                None => (span, module[id].name.to_string()),
            },
            Site::Static(id) => (module[id].span, module[id].name.to_string()),
            Site::Instr(id, index) => {
                let code = module.context(id).body.map_or(&[][..], |body| &body.code[..=index]);
                let error = self.error(Site::in_body(id, code[index].1), problem);
                let last_loc = code.iter().rev().find_map(|(instr, _)| match instr {
                    Instr::Loc(location) => Some(location),
                    _ => None,
                });
                return error.at_instruction(index, last_loc);
            }
        };
        let error = module.error(span, problem);
        if span.line == 0 { error.within(format!("`{name}`")) } else { error }
    }
}
