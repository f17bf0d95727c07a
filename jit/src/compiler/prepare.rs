//! Foresees what a host will ask of a saved program, so that one without a compiler finds it there.

use std::collections::VecDeque;

use cranelift_entity::EntityRef;
use ilx::{Scalar, Type, TypeKind};
use ilx_lower::world::{Form, ShapeKind};
use ilx_runtime::image::{self, ClassKind, Request};

use super::Session;

/// A nested datatype, such as `Nest<T> [next: Nest<Pair<T>>]`, holds ever more types. The search
/// stops at those that are this much deeper than any that it started from,
const EXTRA_DEPTH: u32 = 8;
/// and at this many more than it started from.
const EXTRA_TYPES: usize = 10_000;
/// The most values that a typed `Func` is applied to at once.
const MAX_APPLIED: usize = 12;

impl Session {
    /// Adds to `requests`, which are what `cause` itself asks for, those that are likely to follow.
    pub(super) fn prepare(&mut self, cause: &Request, requests: &mut Vec<Request>) {
        if *cause == Request::Start {
            let statics = 0..self.exports.statics.len();
            requests.extend(statics.flat_map(|it| [Request::Load(it), Request::Store(it)]));
        }
        let mut types = Vec::new();
        let mut signatures: Vec<_> =
            requests.iter().filter_map(|it| self.signature_of(it)).collect();
        match cause {
            Request::Start => {
                signatures
                    .extend(self.exports.imports.iter().map(|&id| self.tables.signature(id, &[])));
                // An import may throw a box of any of these.
                types.extend(
                    [Type::UNIT, Type::STR].into_iter().chain(Scalar::ALL.map(Type::scalar)),
                );
                requests.extend(types.iter().map(|&ty| Request::Box(image::Type::of(ty))));
            }
            Request::Objects => types = self.prepare_objects(requests),
            _ => {}
        }
        types.extend(
            signatures.into_iter().flat_map(|(params, result)| params.into_iter().chain([result])),
        );
        // Objects are too many to compile code for each function type that they hold.
        let passes_closures = self.is_open && *cause != Request::Objects;
        for ty in self.types_inside(types) {
            let published = image::Type::of(ty);
            requests.push(Request::Layout(published));
            if passes_closures && self.tables.as_function(ty).is_some() {
                let counts =
                    (1..=MAX_APPLIED).take_while(|&count| self.tables.uncurry(ty, count).is_some());
                requests.extend(counts.map(|count| Request::Apply(published, count)));
                requests.push(Request::HostClosure(published));
            }
        }
    }

    /// Asks for the class of each shape that an `object` may have, and gives the types that a host
    /// may read in one.
    fn prepare_objects(&mut self, requests: &mut Vec<Request>) -> Vec<Type> {
        let mut types = Vec::new();
        for shape in self.tables.layouts.shapes() {
            let data = &self.tables.lowerer.world().shapes[shape];
            let ty = data.ty;
            if !matches!(data.kind, ShapeKind::Class | ShapeKind::Box) {
                continue;
            }
            requests.push(Request::Class(shape.index() as u32));
            match self.tables.classify(shape) {
                (ClassKind::Box, _) => {
                    requests.push(Request::Box(image::Type::of(ty)));
                    types.push(ty);
                }
                (ClassKind::Plain, top) => {
                    types.extend(self.tables.fields(ty).1.into_iter().chain([top]))
                }
                (ClassKind::Closure, _) => {}
            }
        }
        types
    }

    /// `types` and all that a copy or a call of one of them meets, but for those seen before.
    fn types_inside(&mut self, types: Vec<Type>) -> Vec<Type> {
        let lowerer = &self.tables.lowerer;
        let max_depth =
            types.iter().map(|&ty| lowerer.types().depth(ty)).max().unwrap_or(0) + EXTRA_DEPTH;
        let max_count = types.len() + EXTRA_TYPES;
        let mut pending = VecDeque::from(types);
        let mut found = Vec::new();
        while let Some(ty) = pending.pop_front()
            && found.len() < max_count
        {
            if self.tables.lowerer.types().depth(ty) > max_depth || !self.prepared.insert(ty) {
                continue;
            }
            found.push(ty);
            let repr = self.tables.lowerer.repr(ty);
            pending.extend((0..repr.case_count() as u32).flat_map(|case| repr.case_fields(case)));
            if let Form::Struct { fields, .. } = &repr.form {
                pending.extend(fields);
            } else if let TypeKind::Array(element) = self.tables.lowerer.types()[ty] {
                pending.push_back(element);
            } else if let Some((param, result)) = self.tables.as_function(ty) {
                pending.extend([param, result]);
            }
        }
        found
    }
}
