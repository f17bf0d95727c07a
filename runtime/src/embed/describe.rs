//! An instance's values as text for people.

use ilx::host::describe::{MAX_SHOWN, View, describe};
use ilx::host::{Handle, Value};
use ilx::{Type, TypeId};
use ilx_lower::world::{Shape, ShapeKind};

use super::layout::{Kind, Record};
use super::reader::{Fields, Held, Slots};
use super::{Result, Store};
use crate::runtime::object::{Header, Ref};

/// A copy of a [`Held`]. Describing allocates nothing in the instance, so it stays good.
type Part = (Type, Slots);

impl Store {
    /// One line that shows what a handle holds, such as an uncaught exception. It has the names of
    /// types and fields, and is cut short after 100 values.
    pub fn describe(&mut self, handle: &Handle) -> Result<String> {
        let root = self.root_of(handle)?;
        describe((root.ty, self.slots_of(root)), |(ty, slots)| {
            // SAFETY: these are the handle's slots, or a copy of a part of what it holds.
            self.view(unsafe { Held::new(ty, &slots) })
        })
    }

    fn view(&mut self, held: Held) -> Result<View<Part>> {
        let program = self.program().clone();
        let layout = self.layout(held.ty())?;
        Ok(match &layout.kind {
            Kind::Object(_) | Kind::Pointer if held.slots()[0] == 0 => View::Plain(Value::Null),
            Kind::Object(_) => self.view_object(held)?,
            Kind::Pointer => View::Function,
            Kind::Buffer(..) => View::Buffer,
            Kind::Plain | Kind::Str(_) => View::Plain(self.read_value(held)?),
            Kind::Array(..) => {
                View::Array(self.read_elements(held, MAX_SHOWN, |_, element| Ok(part(element)))?)
            }
            Kind::Struct(..) => {
                let parts = self.read_struct(held, |_, fields| Ok(fields.map(part).collect()))?;
                View::record(program.module(), self.declaration(held.ty()), parts)
            }
            Kind::Union { cases, .. } => {
                let id = self.declaration(held.ty());
                let case = self.read_case(held, cases, |_, index, fields| {
                    Ok(View::case(program.module(), id, index, fields.map(part).collect()))
                });
                case?.unwrap_or(View::Plain(Value::Null))
            }
        })
    }

    /// `held` has an object type, and is not null.
    fn view_object(&mut self, held: Held) -> Result<View<Part>> {
        let program = self.program().clone();
        let object = held.slots()[0] as Ref;
        // SAFETY: a held object is live, and the program outlives this instance.
        let shape = Shape::from_u32(unsafe { Header::of(object).descriptor() }.shape);
        let (ty, is_box, record) = {
            let lowerer = &mut program.compiler().lowerer;
            let data = &lowerer.world().shapes[shape];
            let (ty, is_box) = (data.ty, data.kind == ShapeKind::Box);
            let types = if is_box {
                vec![ty]
            } else {
                program.module().fields(lowerer.types_mut(), ty).iter().map(|f| f.1).collect()
            };
            (ty, is_box, Record::of(lowerer, &types))
        };
        // SAFETY: an object's slots are those of what it boxes, or of its class's fields.
        let mut fields = unsafe { Fields::of_object(&record, object) };
        if is_box {
            return self.view(fields.next().expect("a box holds one value"));
        }
        Ok(View::record(program.module(), self.declaration(ty), fields.map(part).collect()))
    }

    fn declaration(&self, ty: Type) -> TypeId {
        self.program().compiler().lowerer.types().as_named(ty).expect("the type is declared").0
    }
}

fn part(held: Held) -> Part {
    (held.ty(), held.slots().into())
}
