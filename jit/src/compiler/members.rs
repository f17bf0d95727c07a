//! Finds the constructors and methods that a host asks for.

use ilx::{DeclKind, Dispatch, FunctionKind, Type, TypeKind};
use ilx_lower::world::Root;
use ilx_runtime::image::{self, Request};

use super::host_tables::HostTables;

/// The code for a [`Request::New`] or a [`Request::Invoke`], with what it takes and gives.
pub(super) struct Member {
    pub root: Root,
    pub params: Vec<Type>,
    pub result: Type,
}

impl HostTables {
    /// There is none if the class has no such member, or one that a host cannot use.
    pub(super) fn member(&mut self, request: &Request) -> Option<Member> {
        match request {
            Request::New(class) => self.constructor(class.in_compiler()),
            Request::Invoke(class, name, type_args) => {
                self.method(class.in_compiler(), name, type_args)
            }
            _ => None,
        }
    }

    fn constructor(&mut self, class: Type) -> Option<Member> {
        let (id, _) = self.lowerer.types().as_named(class)?;
        let DeclKind::Class { is_abstract: false, .. } = self.lowerer.module()[id].kind else {
            return None;
        };
        Some(Member { root: Root::New(class), params: self.fields(class).1, result: class })
    }

    /// The receiver is of exactly this `class`, so the nearest method of that name is the one to run.
    fn method(&mut self, class: Type, name: &str, own_args: &[image::Type]) -> Option<Member> {
        let module = self.lowerer.module().clone();
        let id = module.method_named(self.lowerer.types().as_named(class)?.0, name)?;
        let FunctionKind::Method { owner, dispatch } = module[id].kind else { return None };
        if dispatch == Dispatch::Abstract || module[id].generics.len() != own_args.len() {
            return None;
        }
        let owner = module.as_base(self.lowerer.types_mut(), class, owner)?;
        let owner_args = self.lowerer.types().as_named(owner)?.1.iter().copied();
        let type_args: Vec<Type> =
            owner_args.chain(own_args.iter().map(|ty| ty.in_compiler())).collect();
        let (mut params, result) = self.signature(id, &type_args);
        if params.iter().any(|&ty| matches!(self.lowerer.types()[ty], TypeKind::Address(_))) {
            return None;
        }
        params.insert(0, class);
        Some(Member { root: Root::Function(id, type_args.into()), params, result })
    }
}
