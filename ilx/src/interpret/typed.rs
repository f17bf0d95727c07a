//! Rust's typed values on their way into and out of the interpreter, and the imports that pass them.

use std::any::Any;
use std::rc::Rc;

use super::State;
use super::heap::{HostPart, Kind, Parts, Val};
use super::types::TypeVec;
use crate::host::wire::{
    Arrangement, CopyBudget, Declaration, Loan, MAX_DEPTH, ModuleSchema, Owned, ReadParts, Schema,
    SharedLeaf, Sink, Source, WriteParts, miscounted, too_deep,
};
use crate::host::{Handle, Local, RunError, Value};
use crate::{DeclKind, Function, Scalar, Type, TypeKind};

type Result<T> = std::result::Result<T, RunError>;

impl State {
    pub fn call_import(
        &mut self,
        function: &Function,
        import: &SharedLeaf<Local>,
        args: &[Val],
    ) -> Result<Val> {
        let types = function.params.iter().map(|param| self.types.resolve(param.ty, &[]));
        let args = args.iter().cloned().zip(types).collect();

        let mut import = import.borrow_mut();
        let mut budget = self.copy_budget();
        let called = import.call(&mut Local::new(()), &mut Reader::new(self, &mut budget, args, 0));
        called.map_err(RunError::of_import)?;
        let ty = self.types.resolve(function.result, &[]);
        self.write_one(ty, &mut |sink| import.write_result(sink))
            .map_err(|error| error.within(format_args!("the result of import `{}`", function.name)))
    }

    /// The value of `ty` that `write` writes.
    pub fn write_one(&mut self, ty: Type, write: WriteParts<'_, '_>) -> Result<Val> {
        Ok(self.write_all(&[ty], write)?.remove(0))
    }

    fn write_all(&mut self, types: &[Type], write: WriteParts<'_, '_>) -> Result<Parts> {
        let mut writer = Writer { state: self, types, written: Parts::new() };
        crate::with_stack(|| write(&mut writer))?;
        if writer.written.len() == types.len() { Ok(writer.written) } else { Err(miscounted()) }
    }

    fn misfit(&self, ty: Type, found: &str) -> RunError {
        RunError::Mismatch(self.mismatch(ty, found))
    }

    pub fn unexpected(&self, expected: &str, ty: Type) -> RunError {
        let found = self.types.module.show_type(&self.types.table, ty, &[]);
        RunError::Mismatch(format!("expected {expected}, found `{found}`"))
    }

    fn schema(&mut self) -> ModuleSchema<'_> {
        ModuleSchema { module: &self.types.module, types: &mut self.types.table }
    }

    fn arrange(&mut self, declaration: &Declaration, ty: Type) -> Result<Arrangement> {
        let misfit = |state: &State| state.mismatch(ty, &format!("`{}`", declaration.name));
        let record = self.schema().record(ty).ok_or_else(|| RunError::Mismatch(misfit(self)))?;
        let refused = |reason| RunError::Mismatch(format!("{}: {reason}", misfit(self)));
        declaration.arrange(&record).map_err(refused)
    }

    /// The kind of node and the types of the fields, if `ty` is a struct, or a union with this `case`.
    fn case_of(&mut self, ty: Type, case: usize) -> Option<(Kind, TypeVec)> {
        let module = self.types.module.clone();
        let declared = &module[self.types.table.as_named(ty)?.0];
        let (kind, fields) = match &declared.kind {
            DeclKind::Struct => {
                (Kind::Struct { has_identity: declared.has_identity }, &declared.fields)
            }
            DeclKind::Union(cases) => (Kind::Data(case as u32), &cases.get(case)?.fields),
            _ => return None,
        };
        Some((kind, self.types.field_types(ty, fields)))
    }

    /// As [`State::case_of`], if `ty` is a struct of `count` fields.
    fn struct_of(&mut self, ty: Type, count: usize) -> Option<(Kind, TypeVec)> {
        self.case_of(ty, 0)
            .filter(|(kind, types)| matches!(kind, Kind::Struct { .. }) && types.len() == count)
    }
}

/// Makes a value of each of some types.
struct Writer<'w> {
    state: &'w mut State,
    types: &'w [Type],
    written: Parts,
}

impl Writer<'_> {
    fn next(&mut self, make: impl FnOnce(&mut State, Type) -> Result<Val>) -> Result<()> {
        let &ty = self.types.get(self.written.len()).ok_or_else(miscounted)?;
        make(self.state, ty).map(|value| self.written.push(value))
    }
}

impl<'a> Sink<'a> for Writer<'_> {
    fn value(&mut self, value: &Value) -> Result<()> {
        self.next(|state, ty| state.import_value(value, ty).map_err(RunError::Mismatch))
    }

    fn str(&mut self, bytes: &[u8]) -> Result<()> {
        self.value(&Value::Str(bytes.into()))
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match self.types.get(self.written.len()) {
            Some(&Type::STR) => self.str(bytes),
            _ => self.value(&Value::Array(bytes.iter().copied().map(Value::U8).collect())),
        }
    }

    fn array(&mut self, length: usize, write: WriteParts<'_, 'a>) -> Result<()> {
        self.next(|state, ty| {
            let TypeKind::Array(element) = state.types.table[ty] else {
                return Err(state.misfit(ty, "an array"));
            };
            let parts = (0..length).map(|_| state.write_one(element, write));
            let parts = parts.collect::<Result<_>>()?;
            Ok(state.heap.node(Kind::Elements, parts))
        })
    }

    fn tuple(&mut self, count: usize, write: WriteParts<'_, 'a>) -> Result<()> {
        self.next(|state, ty| {
            let Some((kind, types)) = state.struct_of(ty, count) else {
                return Err(state.misfit(ty, &format!("a struct of {count} fields")));
            };
            let parts = state.write_all(&types, write)?;
            Ok(state.heap.node(kind, parts))
        })
    }

    fn case(
        &mut self,
        declaration: &'static Declaration,
        case: usize,
        write: WriteParts<'_, 'a>,
    ) -> Result<()> {
        self.next(|state, ty| {
            let arrangement = state.arrange(declaration, ty)?;
            let (case, places) = arrangement.cases.get(case).ok_or_else(miscounted)?;
            let (kind, types) = state.case_of(ty, *case).expect("it was arranged");
            let types: TypeVec = places.iter().map(|&place| types[place]).collect();
            let mut parts = Parts::from_elem(Val::Unit, places.len());
            for (&place, part) in places.iter().zip(state.write_all(&types, write)?) {
                parts[place] = part;
            }
            Ok(match kind {
                Kind::Data(case) if parts.is_empty() => Val::Tag(case),
                _ => state.heap.node(kind, parts),
            })
        })
    }

    fn host(&mut self, owned: Owned) -> Result<()> {
        self.next(|state, ty| {
            if state.schema().holds_host_objects(ty) {
                Ok(state.heap.host_object(owned))
            } else {
                Err(state.misfit(ty, "a host object"))
            }
        })
    }

    fn lend(&mut self, _: Loan<'a>) -> Result<()> {
        Err(RunError::Mismatch("a slice can only be lent to compiled code".into()))
    }

    fn native(&mut self, _: Box<dyn Any>) -> Result<()> {
        Err(RunError::Mismatch("a Rust closure can only be given to compiled code".into()))
    }
}

/// Gives the host some values, each with its type.
pub(super) struct Reader<'r> {
    state: &'r mut State,
    budget: &'r mut CopyBudget,
    values: std::vec::IntoIter<(Val, Type)>,
    /// How many structs and unions they are inside.
    depth: usize,
    /// The host object that it gave last.
    host: Option<Rc<HostPart>>,
}

impl<'r> Reader<'r> {
    pub fn new(
        state: &'r mut State,
        budget: &'r mut CopyBudget,
        values: Vec<(Val, Type)>,
        depth: usize,
    ) -> Reader<'r> {
        Reader { state, budget, values: values.into_iter(), depth, host: None }
    }

    fn next(&mut self) -> Result<(Val, Type)> {
        self.budget.spend(1)?;
        self.values.next().ok_or_else(miscounted)
    }

    fn inside(
        &mut self,
        parts: Vec<(Val, Type)>,
        number: usize,
        read: ReadParts<'_>,
    ) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        crate::with_stack(|| {
            read(number, &mut Reader::new(self.state, self.budget, parts, self.depth + 1))
        })
    }
}

impl Source for Reader<'_> {
    fn value(&mut self) -> Result<Value> {
        let (value, ty) = self.next()?;
        self.state.export_within(&value, ty, self.budget)
    }

    fn handle(&mut self) -> Result<Handle> {
        self.next().map(|(value, ty)| self.state.roots.hold(&value, ty))
    }

    fn unit(&mut self) -> Result<()> {
        match self.next()? {
            (Val::Unit, _) => Ok(()),
            (_, ty) => Err(self.state.unexpected("`unit`", ty)),
        }
    }

    fn scalar(&mut self, scalar: Scalar) -> Result<u64> {
        match self.next()? {
            (Val::Scalar(found, bits), _) if found == scalar => Ok(bits),
            (_, ty) => Err(self.state.unexpected(&format!("`{}`", scalar.name()), ty)),
        }
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        match self.next()? {
            (Val::Str(text), _) => {
                self.budget.spend(text.bytes.len())?;
                Ok(text.bytes.to_vec())
            }
            (Val::Node(node), ty) if self.state.types.table[ty] == TypeKind::Array(Type::U8) => {
                self.budget.spend(node.len())?;
                Ok(node.parts.borrow().iter().map(|byte| byte.literal().bits() as u8).collect())
            }
            (_, ty) => Err(self.state.unexpected("a string", ty)),
        }
    }

    fn array(&mut self, read: ReadParts<'_>) -> Result<()> {
        let (array, ty) = self.next()?;
        let (Val::Node(node), &TypeKind::Array(element)) = (array, &self.state.types.table[ty])
        else {
            return Err(self.state.unexpected("an array", ty));
        };
        let length = node.len();
        (0..length).try_for_each(|index| {
            read(
                length,
                &mut Reader::new(
                    self.state,
                    self.budget,
                    vec![(node.get(index), element)],
                    self.depth,
                ),
            )
        })
    }

    fn tuple(&mut self, count: usize, read: ReadParts<'_>) -> Result<()> {
        let (value, ty) = self.next()?;
        let (Val::Node(node), Some((_, types))) = (value, self.state.struct_of(ty, count)) else {
            return Err(self.state.unexpected(&format!("a struct of {count} fields"), ty));
        };
        let parts = node.parts.borrow().iter().cloned().zip(types).collect();
        self.inside(parts, 0, read)
    }

    fn case(&mut self, declaration: &'static Declaration, read: ReadParts<'_>) -> Result<()> {
        let (value, ty) = self.next()?;
        let arrangement = self.state.arrange(declaration, ty)?;
        let case = if declaration.is_union { value.case().ok() } else { Some(0) };
        let null = || RunError::Mismatch(format!("expected `{}`, found null", declaration.name));
        let own_case = arrangement.own_cases[case.ok_or_else(null)? as usize];
        let (case, places) = &arrangement.cases[own_case];
        let (_, types) = self.state.case_of(ty, *case).expect("it was arranged");
        let part = |&place: &usize| (value.node().expect("it has fields").get(place), types[place]);
        self.inside(places.iter().map(part).collect(), own_case, read)
    }

    fn host(&mut self) -> Result<&Owned> {
        let (value, _) = self.next()?;
        let object = value.node().ok().filter(|node| matches!(node.kind, Kind::Host));
        let Some(Val::Owned(part)) = object.map(|node| node.get(0)) else {
            return Err(RunError::Mismatch("the value is not a host object".into()));
        };
        Ok(&self.host.insert(part).owned)
    }
}
