//! What a module may say of other modules. These rules keep a later module from changing the
//! meaning of an earlier one's code, except by what that has declared `open` or `replaceable`.

use super::decls::well_formed;
use super::{Site, Verifier};
use crate::problem::Problem;
use crate::{DeclKind, Error, FuncId, FunctionKind, Linkage, TypeId};

impl Verifier<'_> {
    pub(super) fn linkages(&self) -> Result<(), Error> {
        let module = self.module;
        for id in module.type_ids() {
            self.at(Site::Type(id, module[id].span), self.type_linkage(id))?;
        }
        for id in module.function_ids() {
            self.at(Site::Function(id, module[id].span), self.function_linkage(id))?;
        }
        Ok(())
    }

    fn type_linkage(&self, id: TypeId) -> Result<(), Problem> {
        let module = self.module;
        let decl = &module[id];
        let is_class = matches!(decl.kind, DeclKind::Class { .. });
        let is_value = matches!(decl.kind, DeclKind::Struct | DeclKind::Union(_));
        let has_code = matches!(&decl.kind, DeclKind::Closure(it) if !it.body.code.is_empty());
        let is_common = *module.linkage(id) == Linkage::Common;
        for (holds, fault) in [
            (is_class || !decl.is_open, "is not a class, so it cannot be `open`"),
            (is_value || !is_common, "is not a struct or a union, so it cannot be `common`"),
            (!has_code || !module.is_extern(id), "cannot have a body"),
        ] {
            well_formed(&decl.name, holds, fault)?;
        }
        match decl.base().and_then(|base| self.types.as_named(base)) {
            Some((base, _))
                if module.is_extern(base) && !module[base].is_open && !module.is_extern(id) =>
            {
                let base = module[base].name.clone();
                Err(Problem::NotOpen { class: decl.name.clone(), base })
            }
            _ => Ok(()),
        }
    }

    fn function_linkage(&self, id: FuncId) -> Result<(), Problem> {
        let module = self.module;
        let function = &module[id];
        let linkage = module.linkage(id);
        let is_plain = function.kind == FunctionKind::Plain;
        let is_import = function.kind == FunctionKind::Import;
        let can_replace = is_plain && function.generics.is_empty() && *linkage == Linkage::Public;
        for (holds, fault) in [
            (*linkage != Linkage::Common, "is a function, so it cannot be `common`"),
            (*linkage == Linkage::Public || !is_import, "is an import, so it must be public"),
            (
                can_replace || !function.is_replaceable,
                "cannot be `replaceable`: it is not a public `fn` without type variables",
            ),
        ] {
            well_formed(&function.name, holds, fault)?;
        }
        let FunctionKind::Case { generic, pattern } = function.kind else { return Ok(()) };
        well_formed(&function.name, !module.is_extern(id), "is `extern`, so it cannot be a case")?;
        // Earlier code has been compiled at every type but this module's own.
        let is_own = |(id, _)| {
            !module.is_prelude_type(id)
                && matches!(module.linkage(id), Linkage::Public | Linkage::Private)
        };
        well_formed(
            &function.name,
            !module.is_extern(generic) || self.types.as_named(pattern).is_some_and(is_own),
            "is a case of another module's function, so it must be for a type of this module's own",
        )
    }
}
