//! `{ r with .. }` where many fields are kept.
//!
//! Code that names each kept field would grow with the width of the record times the number of its
//! updates. So a wide record is a class whose fields can all be assigned, with one
//! function that copies it. An update assigns to the copy before anything else can see it.

use ilx::expr::Expr;
use ilx::{FuncId, TypeId, TypeKind};

use super::Translator;
use super::expr::is_movable;
use super::types::Layout;
use crate::typed::{self, Update};

impl<'p> Translator<'p> {
    pub(super) fn update(&mut self, update: &'p Update, source: &'p typed::Expr) -> Expr {
        let b = self.b;
        let ty = self.ty(source.ty);
        let base = self.typed_expr(&update.base);
        let TypeKind::Named(id, type_args) = b.kind(ty) else { return b.trap() };
        let layout = self.types.layouts[&id].clone();
        let places = update.fields.iter().map(|&(index, _)| index);
        let sources = update.fields.iter().map(|(_, value)| value);
        // An update may change the type's arguments, and a cyclic value needs its constructor in view.
        if b.type_of(base) != Some(ty) || self.is_tying {
            return self.operands(sources, |_, values| {
                let indices = 0..layout.arity(0);
                let mut fields: Vec<_> = indices.map(|index| b.field(base, index)).collect();
                places.zip(values).for_each(|(index, &value)| fields[index as usize] = value);
                b.construct(ty, &fields)
            });
        }
        let copier = self.copier(id, &layout);
        let must_save = |source: &typed::Expr| !is_movable(source, 3);
        self.saving(sources, must_save, |_, values| {
            b.bind("copy", b.call(copier, &type_args, &[base]), |copy| {
                let steps = places.zip(values).map(|(at, &value)| b.set_field(copy, at, value));
                b.seq(&steps.chain([copy]).collect::<Vec<_>>())
            })
        })
    }

    /// The function that copies a record of this type.
    fn copier(&mut self, id: TypeId, layout: &Layout) -> FuncId {
        if let Some(&copier) = self.types.copiers.get(&id) {
            return copier;
        }
        let b = self.b;
        let generics = self.generics(layout.generics.len());
        let ty = b.named(id, &generics);
        let record = b.var("record", ty);
        let copier = b.declare(format!("{}.copy", layout.name), &generics, &[record], ty);
        let fields: Vec<_> = (0..layout.arity(0)).map(|at| b.field(record.get(), at)).collect();
        b.define(copier, b.construct(ty, &fields));
        self.types.copiers.insert(id, copier);
        copier
    }
}
