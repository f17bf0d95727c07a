//! The interpreter's values as text for people.

use super::heap::{Kind, Val};
use super::{Interpreter, State};
use crate::host::describe::{MAX_SHOWN, View, describe};
use crate::host::{Handle, RunError, Value};
use crate::{Type, TypeKind};

impl Interpreter {
    /// One line that shows what a handle holds, such as an uncaught exception. It has the names of
    /// types and fields, and is cut short after 100 values.
    pub fn describe(&mut self, handle: &Handle) -> Result<String, RunError> {
        let held = self.state.roots.get(handle);
        let held =
            held.ok_or_else(|| RunError::Mismatch("the handle is another instance's".into()))?;
        describe(held, |(value, ty)| Ok(self.state.view(&value, ty)))
    }
}

impl State {
    fn view(&mut self, value: &Val, ty: Type) -> View<(Val, Type)> {
        let module = self.types.module.clone();
        let node = match value {
            Val::Unit => return View::Plain(Value::Unit),
            Val::Null => return View::Plain(Value::Null),
            Val::Scalar(..) => return View::Plain(value.literal().into()),
            Val::Str(text) => return View::Plain(Value::Str(text.bytes.to_vec())),
            &Val::Tag(case) => {
                return View::case(&module, self.types.named(ty).0, case as usize, Vec::new());
            }
            Val::Pointer(..) => return View::Function,
            Val::Slot(_) | Val::Part(..) | Val::Origin(_) | Val::Frames(_) => {
                unreachable!("it never leaves its frame")
            }
            Val::Owned(part) => return View::Host(part.owned.type_name()),
            Val::Node(node) => node,
        };
        let parts = node.parts.borrow();
        let parts = parts.iter().take(MAX_SHOWN).cloned();
        let ty = if let Kind::Object(class) = node.kind { class } else { ty };
        match node.kind {
            Kind::Box(inside) => self.view(&node.get(0), inside),
            Kind::Host => self.view(&node.get(0), ty),
            Kind::Partial { .. } | Kind::Continuation => View::Function,
            Kind::Weak { .. } => View::Record("weak".into(), Vec::new()),
            Kind::Elements => match self.types.table[ty] {
                TypeKind::Array(element) => {
                    View::Array(parts.map(|part| (part, element)).collect())
                }
                _ => View::Buffer,
            },
            Kind::Struct { .. } | Kind::Object(_) => {
                let types = module.fields(&mut self.types.table, ty).into_iter().map(|(_, ty)| ty);
                View::record(&module, self.types.named(ty).0, parts.zip(types).collect())
            }
            Kind::Data(case) => {
                let types = module.case_fields(&mut self.types.table, ty, case);
                View::case(
                    &module,
                    self.types.named(ty).0,
                    case as usize,
                    parts.zip(types).collect(),
                )
            }
        }
    }
}
