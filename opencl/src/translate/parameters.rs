//! The flat types that a kernel takes and keeps in buffers.

use ilx::flat::{self, LayoutKind};
use ilx::{DeclKind, Field, FuncId, FunctionKind, Scalar, Space, Type, TypeKind, Types, Verified};
use ilx_lower::Lowerer;
use ilx_lower::ssa::{Op, Ty};
use ilx_lower::world::Form;
use rustc_hash::FxHashMap;

use super::analysis::Buffers;
use super::{Kernel, at_declaration};
use crate::signature::{Parameter, Part, Passing};
use crate::{Error, Layout, Record};

/// The parameters of `kernel`, if it is a function that a host can launch.
pub fn describe(lowerer: &mut Lowerer, kernel: FuncId) -> Result<Vec<Parameter>, Error> {
    let module = lowerer.module().clone();
    let function = &module[kernel];
    let refuse = |span, reason| Error::Refused(at_declaration(&module, kernel, span, reason));
    let rules = [
        (function.kind == FunctionKind::Import, "an import cannot be a kernel"),
        (!function.generics.is_empty(), "a kernel cannot be generic; call it from one that is not"),
        (function.result != Type::UNIT, "a kernel must return `unit`; write results to a buffer"),
    ];
    if let Some((_, rule)) = rules.into_iter().find(|(is_broken, _)| *is_broken) {
        return Err(refuse(function.span, rule.into()));
    }
    let mut layouts = flat::Layouts::default();
    let describe = |param: &ilx::Variable| {
        let element = match lowerer.types()[param.ty] {
            TypeKind::Buffer(Space::Global, element) => Some(element),
            _ => None,
        };
        let (name, ty) = (param.name.clone(), element.unwrap_or(param.ty));
        let Some(flat) = layouts.of(&module, lowerer.types_mut(), ty) else {
            let reason = format!(
                "the host cannot pass `{name}`: a kernel takes only global buffers, scalars, and \
                 structs and unions of scalars"
            );
            return Err(refuse(param.span, reason));
        };
        let passing = if element.is_some() {
            Passing::Buffer { written: false }
        } else {
            let slots: Vec<_> = lowerer.repr(ty).slots.iter().map(|&slot| scalar(slot)).collect();
            let mut parts = Vec::new();
            locate(lowerer, ty, &flat, 0, &(0..slots.len()).collect::<Vec<_>>(), &mut parts);
            Passing::Slots { slots, parts }
        };
        Ok(Parameter { name, layout: named(&module, lowerer.types(), ty, &flat), passing })
    };
    function.params.iter().map(describe).collect()
}

fn scalar(slot: Ty) -> Scalar {
    let Ty::Scalar(scalar) = slot else { unreachable!("a device boxes no flat type") };
    scalar
}

/// Finds each of `slots`, which hold a `ty`, in the bytes that start at `offset`.
fn locate(
    lowerer: &mut Lowerer,
    ty: Type,
    layout: &flat::Layout,
    offset: usize,
    slots: &[usize],
    parts: &mut Vec<Part>,
) {
    let repr = lowerer.repr(ty);
    let mut record = |fields: &[flat::Part], mut slots: &[usize], parts: &mut Vec<Part>| {
        for field in fields {
            let own;
            (own, slots) = slots.split_at(lowerer.repr(field.ty).slots.len());
            locate(lowerer, field.ty, &field.layout, offset + field.offset as usize, own, parts);
        }
    };
    match (&layout.kind, &repr.form) {
        (LayoutKind::Unit, _) => {}
        (LayoutKind::Scalar(_), _) => parts.push(Part::Scalar { offset, slot: slots[0] }),
        (LayoutKind::Struct(fields), _) => record(fields, slots, parts),
        (LayoutKind::Union(payloads), Form::FlatUnion { cases }) => {
            let cases = payloads.iter().zip(cases).map(|(fields, case)| {
                let own: Vec<_> = case.slots.iter().map(|&slot| slots[slot as usize]).collect();
                let mut parts = Vec::new();
                record(fields, &own, &mut parts);
                parts
            });
            let cases = Part::Cases { offset, cases: cases.collect() };
            parts.extend([Part::Scalar { offset, slot: slots[0] }, cases]);
        }
        (LayoutKind::Union(_), _) => unreachable!("a device boxes no flat type"),
    }
}

/// `layout`, which is that of `ty`, with the names that the module gives its parts.
fn named(module: &Verified, types: &Types, ty: Type, layout: &flat::Layout) -> Layout {
    let record = |name: &str, fields: &[Field], parts: &[flat::Part]| {
        let layouts = parts.iter().map(|part| named(module, types, part.ty, &part.layout));
        Record::new(name, fields.iter().map(|field| &*field.name).zip(layouts))
    };
    let decl = || &module[types.as_named(ty).expect("a struct or union is declared").0];
    match &layout.kind {
        LayoutKind::Unit => Layout::Unit,
        LayoutKind::Scalar(scalar) => Layout::Scalar(*scalar),
        LayoutKind::Struct(parts) => Layout::Struct(record(&decl().name, &decl().fields, parts)),
        LayoutKind::Union(payloads) => {
            let DeclKind::Union(cases) = &decl().kind else {
                unreachable!("it has a union's layout")
            };
            let cases = cases.iter().zip(payloads);
            let cases = cases.map(|(case, parts)| record(&case.name, &case.fields, parts));
            Layout::Union(decl().name.clone(), cases.collect())
        }
    }
}

/// The layout of the elements of every buffer in the kernel.
pub fn element_layouts(kernel: &Kernel, buffers: &Buffers) -> FxHashMap<Type, Layout> {
    let (module, mut types) = (kernel.lowerer.module(), kernel.lowerer.types().clone());
    let accessed = kernel.func.insts().filter_map(|(_, inst)| match inst.op {
        Op::LoadBuffer(part) | Op::StoreBuffer(part) => Some(part.element),
        Op::Atomic(_, scalar) => Some(Type::scalar(scalar)),
        _ => None,
    });
    let (mut flat, mut layouts) = (flat::Layouts::default(), FxHashMap::default());
    for element in buffers.origins.iter().map(|origin| origin.kind.element).chain(accessed) {
        layouts.entry(element).or_insert_with(|| {
            let layout = flat.of(module, &mut types, element).expect("a buffer's element is flat");
            named(module, &types, element, &layout)
        });
    }
    layouts
}

/// Notes which buffer parameters the kernel may write.
pub fn mark_written(params: &mut [Parameter], buffers: &Buffers) {
    let flags = params.iter_mut().filter_map(|param| match &mut param.passing {
        Passing::Buffer { written } => Some(written),
        Passing::Slots { .. } => None,
    });
    for (written, origin) in flags.zip(&buffers.origins) {
        *written = origin.is_written;
    }
}
