//! Chooses which structs and unions go on the heap so that none contains itself. Those with
//! identity are there anyway.
//!
//! Boxing one declaration of a cycle is enough, and a union is the better choice: a struct would
//! need an object even for its zero. So `List` is boxed, and `Rose [children: List<Rose>]` is not.

use ilx::{DeclKind, Field, Module, Type, TypeId};
use rustc_hash::FxHashSet;

use crate::graph;

/// For each declaration, whether it must be boxed.
pub fn boxed_declarations(module: &Module) -> Vec<bool> {
    let is_union = |id: TypeId| matches!(module[id].kind, DeclKind::Union(_));
    let is_value = |id: TypeId| is_union(id) || matches!(module[id].kind, DeclKind::Struct);
    let mut boxed: Vec<bool> =
        module.all_type_ids().map(|id| is_value(id) && module[id].has_identity).collect();
    // The first round finds the unions that recur whatever the others turn out to be.
    for (through_unions, box_structs) in [(false, false), (true, false), (true, true)] {
        let is_inline = |id: TypeId| is_value(id) && !boxed[id.index()];
        let contained = |id: TypeId| {
            let mut pending = if is_inline(id) { field_types(module, id) } else { Vec::new() };
            let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
            while let Some(ty) = pending.pop() {
                if let Some((inner, args)) = module.types.as_named(ty)
                    && is_inline(inner)
                    && seen.insert(ty)
                {
                    found.push(inner.index());
                    pending.extend(args.iter().filter(|_| through_unions || !is_union(inner)));
                }
            }
            found
        };
        let cyclic = graph::on_cycle(&module.all_type_ids().map(contained).collect::<Vec<_>>());
        for id in module.all_type_ids() {
            boxed[id.index()] |= cyclic[id.index()] && (box_structs || is_union(id));
        }
    }
    boxed
}

fn field_types(module: &Module, id: TypeId) -> Vec<Type> {
    let ty = |field: &Field| field.ty;
    match &module[id].kind {
        DeclKind::Union(cases) => cases.iter().flat_map(|case| &case.fields).map(ty).collect(),
        _ => module[id].fields.iter().map(ty).collect(),
    }
}
