//! An instance's values as text for people.

use ilx::host::describe::{MAX_SHOWN, View, describe};
use ilx::host::{Handle, HostData, Value};

use super::reader::{Fields, Held, Slots};
use super::{Result, Store};
use crate::image::{ClassKind, Kind, Record, Type};
use crate::vm::Machine;
use crate::vm::object::Ref;

/// A copy of a [`Held`]. Describing allocates nothing in the instance, so it stays good.
type Part = (Type, Slots);

impl<T: HostData> Store<T> {
    /// One line that shows what a handle holds, such as an uncaught exception. It has the names of
    /// types and fields, and is cut short after 100 values.
    pub fn describe(&mut self, handle: &Handle) -> Result<String> {
        let machine = self.machine();
        let root = machine.root_of(handle)?;
        describe((root.ty, machine.slots_of(root)), |(ty, slots)| {
            // SAFETY: these are the handle's slots, or a copy of a part of what it holds.
            machine.view(unsafe { Held::new(ty, &slots) })
        })
    }
}

impl Machine {
    fn view(&mut self, held: Held) -> Result<View<Part>> {
        if let Some(owned) = self.owned_by(held)? {
            return Ok(View::Host(owned.type_name()));
        }
        let layout = self.layout(held.ty())?;
        Ok(match &layout.kind {
            Kind::Object(_) | Kind::Pointer | Kind::Weak if held.slots()[0] == 0 => {
                View::Plain(Value::Null)
            }
            Kind::Object(_) => self.view_object(held)?,
            Kind::Pointer => View::Function,
            Kind::Weak => View::Record("weak".into(), Vec::new()),
            Kind::Buffer { .. } => View::Buffer,
            Kind::Plain | Kind::Str(_) => View::Plain(self.read_value(held)?),
            Kind::Array(..) => {
                View::Array(self.read_elements(held, MAX_SHOWN, |_, element| Ok(part(element)))?)
            }
            Kind::Struct(names, _) => {
                let name = self.program().type_name(held.ty()).to_string();
                self.read_struct(held, |_, fields| Ok(record(name, names, fields)))?
            }
            Kind::Union { cases, .. } => {
                let union = self.program().type_name(held.ty());
                let case = self.read_case(held, cases, |_, index, fields| {
                    let case = &cases[index];
                    Ok(record(format!("{union}::{}", case.name), &case.fields, fields))
                });
                case?.unwrap_or(View::Plain(Value::Null))
            }
        })
    }

    /// `held` has an object type, and is not null.
    fn view_object(&mut self, held: Held) -> Result<View<Part>> {
        let object = held.slots()[0] as Ref;
        let class = self.class_of(object)?;
        // SAFETY: those are the slots of an object of that class.
        let mut fields = unsafe { Fields::of_object(&class.fields, object) };
        match class.kind {
            ClassKind::Box => self.view(fields.next().expect("a box holds one value")),
            ClassKind::Closure => Ok(View::Function),
            ClassKind::Plain => {
                Ok(record(self.program().type_name(class.ty).to_string(), &class.fields, fields))
            }
        }
    }
}

fn record(name: String, declared: &Record, fields: Fields) -> View<Part> {
    View::Record(name, declared.names.iter().cloned().zip(fields.map(part)).collect())
}

fn part(held: Held) -> Part {
    (held.ty(), held.slots().into())
}
