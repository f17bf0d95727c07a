//! Values that cross between the host and the interpreter, checked on their way in.

use std::rc::Rc;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::State;
use super::heap::{Kind, Node, Parts, Val};
use crate::host::wire::{CopyBudget, MAX_VALUE_COMPOUNDS, MAX_VALUE_DEPTH};
use crate::host::{Handle, RunError, Value};
use crate::{DeclKind, Space, Type, TypeKind};

/// How far the copying of one value has gone.
struct Progress<'b> {
    /// The nodes that the part in hand is inside, so that an array that holds itself ends.
    path: Vec<*const Node>,
    nodes: usize,
    budget: &'b mut CopyBudget,
}

/// What a [`Handle`] holds. Its address is its identity.
struct Root;

/// The values that handles keep alive, each with its type.
#[derive(Default)]
pub(super) struct Roots(FxHashMap<*const Root, (Weak<Root>, Val, Type)>);

impl Roots {
    pub fn hold(&mut self, value: &Val, ty: Type) -> Handle {
        if self.0.len() == self.0.capacity() {
            self.release_dropped();
            self.0.reserve(self.0.len());
        }
        let root = Arc::new(Root);
        self.0.insert(Arc::as_ptr(&root), (Arc::downgrade(&root), value.clone(), ty));
        Handle::new(root)
    }

    pub fn release_dropped(&mut self) {
        self.0.retain(|_, (root, ..)| root.strong_count() > 0);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Val, Type)> {
        self.0.values().map(|(_, value, ty)| (value, *ty))
    }

    pub fn get(&self, handle: &Handle) -> Option<(Val, Type)> {
        let (_, value, ty) = self.0.get(&std::ptr::from_ref(handle.root()?))?;
        Some((value.clone(), *ty))
    }
}

impl State {
    pub fn import_value(&mut self, value: &Value, ty: Type) -> Result<Val, String> {
        let converted = crate::with_stack(|| self.try_import(value, ty))?;
        converted.ok_or_else(|| self.mismatch(ty, &value.describe()))
    }

    /// `None` if `value` itself does not fit, and an error if a part of it does not.
    fn try_import(&mut self, value: &Value, ty: Type) -> Result<Option<Val>, String> {
        let module = self.types.module.clone();
        let (kind, fields, values) = match (value, &self.types.table[ty]) {
            (Value::Unit, TypeKind::Unit) => return Ok(Some(Val::Unit)),
            (Value::Str(bytes), TypeKind::Str) => {
                return Ok(Some(self.heap.string(bytes[..].into())));
            }
            (Value::Handle(handle), _) => return self.import_handle(handle, ty),
            (Value::Null, _) => {
                let zero = self.types.zero(ty, &self.heap);
                return Ok(matches!(zero, Val::Null).then_some(zero));
            }
            (_, &TypeKind::Scalar(scalar)) => {
                return Ok(value.as_literal().filter(|l| l.scalar() == scalar).map(Val::from));
            }
            (Value::Array(values), &TypeKind::Array(element)) => {
                return self.import_elements(values, element).map(Some);
            }
            (_, &TypeKind::Named(id, _)) => match (value, &module[id].kind) {
                (Value::Struct(values), DeclKind::Struct) => (
                    Kind::Struct { has_identity: module[id].has_identity },
                    &module[id].fields,
                    values,
                ),
                (&Value::Union(index, ref values), DeclKind::Union(cases)) => {
                    let Some(case) = cases.get(index as usize) else { return Ok(None) };
                    if case.fields.is_empty() {
                        return Ok(values.is_empty().then_some(Val::Tag(index)));
                    }
                    (Kind::Data(index), &case.fields, values)
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        if fields.len() != values.len() {
            return Ok(None);
        }
        let types = self.types.field_types(ty, fields);
        let parts = values.iter().zip(types).map(|(value, ty)| self.import_value(value, ty));
        let parts = parts.collect::<Result<Parts, _>>()?;
        Ok(Some(self.heap.node(kind, parts)))
    }

    fn import_handle(&mut self, handle: &Handle, ty: Type) -> Result<Option<Val>, String> {
        let (value, held) = self.roots.get(handle).ok_or("the handle is another instance's")?;
        let are_objects = self.types.is_object_type(held) && self.types.is_object_type(ty);
        Ok(if are_objects {
            self.types.unboxed(value, ty).ok()
        } else {
            (held == ty).then_some(value)
        })
    }

    fn import_elements(&mut self, values: &[Value], element: Type) -> Result<Val, String> {
        let parts = values.iter().map(|value| self.import_value(value, element));
        let parts = parts.collect::<Result<Parts, _>>()?;
        Ok(self.heap.node(Kind::Elements, parts))
    }

    pub fn import_buffer(&mut self, values: &[Value], ty: Type) -> Result<Val, String> {
        match self.types.table[ty].clone() {
            TypeKind::Buffer(Space::Global | Space::Constant, element)
                if self.types.layout(element).is_some() =>
            {
                self.import_elements(values, element)
            }
            _ => Err(self.mismatch(ty, "a buffer")),
        }
    }

    /// Copies a lent buffer back, and empties it in case the module kept it.
    pub fn return_buffer(&mut self, buffer: &Val, ty: Type, values: &mut [Value]) {
        let (Val::Node(node), &TypeKind::Buffer(_, element)) = (buffer, &self.types.table[ty])
        else {
            unreachable!("expected a buffer")
        };
        for (value, part) in values.iter_mut().zip(node.parts.take()) {
            *value = self.export_value(&part, element).expect("a flat value is within any budget");
        }
    }

    pub fn mismatch(&self, expected: Type, found: &str) -> String {
        let expected = self.types.module.show_type(&self.types.table, expected, &[]);
        format!("expected `{expected}`, found {found}")
    }

    pub fn copy_budget(&self) -> CopyBudget {
        CopyBudget::new(self.heap.limit())
    }

    /// Copies `value` out for the host. It fails only if the copy would be too large.
    pub fn export_value(&mut self, value: &Val, ty: Type) -> Result<Value, RunError> {
        self.export_within(value, ty, &mut self.copy_budget())
    }

    /// As [`State::export_value`], for one of several values that share a budget.
    pub fn export_within(
        &mut self,
        value: &Val,
        ty: Type,
        budget: &mut CopyBudget,
    ) -> Result<Value, RunError> {
        self.export(value, ty, &mut Progress { path: Vec::new(), nodes: 0, budget })
    }

    fn export(
        &mut self,
        value: &Val,
        ty: Type,
        progress: &mut Progress,
    ) -> Result<Value, RunError> {
        progress.budget.spend(1)?;
        let node = match value {
            Val::Unit => return Ok(Value::Unit),
            Val::Null => return Ok(Value::Null),
            Val::Scalar(..) => return Ok(value.literal().into()),
            Val::Str(text) => {
                progress.budget.spend(text.bytes.len())?;
                return Ok(Value::Str(text.bytes.to_vec()));
            }
            &Val::Tag(case) => return Ok(Value::Union(case, Vec::new())),
            Val::Node(node)
                if progress.nodes < MAX_VALUE_COMPOUNDS
                    && progress.path.len() < MAX_VALUE_DEPTH
                    && !progress.path.contains(&Rc::as_ptr(node)) =>
            {
                node
            }
            _ => return Ok(self.roots.hold(value, ty).into()),
        };
        let module = self.types.module.clone();
        let types = match (node.kind, &self.types.table[ty]) {
            (Kind::Elements, &TypeKind::Array(element)) => [element].into_iter().collect(),
            (Kind::Struct { .. }, &TypeKind::Named(id, _)) => {
                self.types.field_types(ty, &module[id].fields)
            }
            (Kind::Data(case), &TypeKind::Named(id, _)) => {
                let DeclKind::Union(cases) = &module[id].kind else {
                    unreachable!("expected a union")
                };
                self.types.field_types(ty, &cases[case as usize].fields)
            }
            _ => return Ok(self.roots.hold(value, ty).into()),
        };
        progress.nodes += 1;
        progress.path.push(Rc::as_ptr(node));
        let parts = node.parts.borrow();
        let parts = parts.iter().zip(types.iter().cycle());
        let parts = parts.map(|(part, &ty)| self.export(part, ty, progress));
        let parts = crate::with_stack(|| parts.collect::<Result<Vec<_>, _>>())?;
        progress.path.pop();
        Ok(match node.kind {
            Kind::Struct { .. } => Value::Struct(parts),
            Kind::Data(case) => Value::Union(case, parts),
            _ => Value::Array(parts),
        })
    }
}
