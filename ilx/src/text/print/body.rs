//! Instructions as text.

use super::lines::Lines;
use super::{Printer, join, name_or_gap, quote};
use crate::context::Context;
use crate::text::literal::{print_literal, print_string};
use crate::{
    Application, Body, BodyId, Callee, Case, CaseRef, DeclKind, FieldRef, FuncRef, Instr, Label,
    Place, Space, Step, Type,
};

impl Printer<'_> {
    /// `header`, followed by the body of `id` if it has one.
    pub(super) fn with_body(&mut self, header: String, id: BodyId, indent: &str) -> String {
        let context = self.module.context(id);
        let Some(body) = context.body else { return header };
        let mut lines = Lines::new(indent);
        for local in &body.locals {
            lines.add_line(1, &format!("local {}", self.variable(local)));
        }
        for (instr, _) in &body.code {
            lines.add(instr, &self.instruction(instr, &context, body));
        }
        lines.under(header)
    }

    fn instruction(&mut self, instr: &Instr, context: &Context, body: &Body) -> String {
        let label = |label: &Label| name_or_gap(body.labels.get(label.index()));
        let operands = match instr {
            Instr::Label(placed) => return label(placed) + ":",
            Instr::Try(handler) => label(handler) + " {",
            Instr::Loc(at) => {
                format!("{} {} {}", print_string(at.file.as_bytes()), at.line, at.column)
            }
            Instr::Const(literal) => {
                format!("{} {}", literal.scalar().name(), print_literal(*literal))
            }
            Instr::Str(bytes) => print_string(bytes),
            Instr::LoadSelf => "self".into(),
            Instr::Load(place) | Instr::Store(place) | Instr::Address(place) => {
                self.place(*place, context, body)
            }
            Instr::Convert(scalar) | Instr::Bitcast(scalar) => scalar.name().into(),
            Instr::Math(op) => op.name().into(),
            Instr::Suspend(payload, reply, unhandled) => {
                let [payload, reply] = [payload, reply].map(|&ty| self.types.print(ty));
                format!("{payload} : {reply} {}", label(unhandled))
            }
            Instr::Branch(target)
            | Instr::BranchIf(_, target)
            | Instr::Rethrow(target)
            | Instr::LoadKey(target)
            | Instr::LoadValue(target)
            | Instr::Checked(_, target) => label(target),
            Instr::Switch(targets) => format!("[{}]", join(targets, ", ", label)),
            Instr::Call(callee) => self.callee(callee, label),
            Instr::TailCall(callee) => {
                return format!("tail {} {}", mnemonic(instr), self.callee(callee, label));
            }
            Instr::FunctionPointer(function) => self.function_ref(function),
            Instr::Zero(ty)
            | Instr::NewObject(ty)
            | Instr::NewArray(ty)
            | Instr::Box(ty)
            | Instr::Unbox(ty)
            | Instr::CastClass(ty)
            | Instr::IsInstance(ty)
            | Instr::NewClosure(ty)
            | Instr::IsClosure(ty)
            | Instr::NewWeak(ty)
            | Instr::IdentityHash(ty)
            | Instr::CastClosure(ty) => self.types.print(*ty),
            Instr::LoadField(field)
            | Instr::StoreField(field)
            | Instr::FieldAddress(field)
            | Instr::StoreClosureField(field) => self.field_ref(*field),
            Instr::NewData(case) | Instr::IsData(case) => self.case_ref(*case),
            Instr::LoadData(case, index) | Instr::StoreData(case, index) => {
                let fields = self.case(case.union, case.index).map(|case| &case.fields);
                let field =
                    name_or_gap(fields.and_then(|all| Some(&all.get(*index as usize)?.name)));
                format!("{}::{field}", self.case_ref(*case))
            }
            Instr::DataCase(union, arms) => {
                let arms = join(arms, ", ", |(case, target)| {
                    format!("{}: {}", self.case_name(*union, *case), label(target))
                });
                format!("{} [{arms}]", self.types.print(*union))
            }
            Instr::NewBuffer(space, element, length) => {
                let space = match space {
                    Space::Local => "local",
                    Space::Private => "private",
                    Space::Global | Space::Constant => "?",
                };
                format!("{space} {} {length}", self.types.print(*element))
            }
            Instr::ConstBuffer(scalar, values) => {
                format!("{} [{}]", scalar.name(), join(values, ", ", |&value| print_literal(value)))
            }
            Instr::StorePart(path) => {
                format!("[{}]", join(path, ", ", |&field| self.field_ref(field)))
            }
            Instr::Atomic(op) => op.name().into(),
            Instr::WorkItem(query, dimension) => format!("{} {dimension}", query.name()),
            Instr::EndTry
            | Instr::Unit
            | Instr::LoadIndirect
            | Instr::StoreIndirect
            | Instr::Dup
            | Instr::Opaque
            | Instr::Pop
            | Instr::Unary(_)
            | Instr::Binary(_)
            | Instr::Compare(_)
            | Instr::Return
            | Instr::Throw
            | Instr::Trap
            | Instr::Length
            | Instr::LoadElement
            | Instr::StoreElement
            | Instr::ElementAddress
            | Instr::NewStr
            | Instr::SameStr
            | Instr::NewBytes
            | Instr::CompareStr
            | Instr::Slice
            | Instr::Concat
            | Instr::CopyElements
            | Instr::FillElements
            | Instr::KeepAlive
            | Instr::Collect
            | Instr::IsNull
            | Instr::Barrier
            | Instr::Independent => return mnemonic(instr).into(),
        };
        format!("{} {operands}", mnemonic(instr))
    }

    fn place(&self, place: Place, context: &Context, body: &Body) -> String {
        name_or_gap(match place {
            Place::Arg(index) => context.params.get(index as usize).map(|param| &param.name),
            Place::Local(index) => body.locals.get(index as usize).map(|local| &local.name),
            Place::Env(index) => {
                let owner = context.owner.and_then(|id| self.module.get_type(id));
                owner.and_then(|owner| owner.fields.get(index as usize)).map(|field| &field.name)
            }
            Place::Static(id) => self.module.get_static(id).map(|variable| &variable.name),
        })
    }

    fn callee(&mut self, callee: &Callee, label: impl Fn(&Label) -> String) -> String {
        match callee {
            Callee::Function(function) | Callee::Guarded(function) => self.function_ref(function),
            Callee::Method(class, method) | Callee::Virtual(class, method) => {
                format!("{}::{}", self.types.print(*class), self.function_ref(method))
            }
            Callee::Pointer(ty) => self.types.print(*ty),
            Callee::Handle(body, handler) => {
                format!("{} {}", self.types.print(*body), self.types.print(*handler))
            }
            Callee::Resume(_, handler, spent) => {
                format!("{} {}", self.types.print(*handler), label(spent))
            }
            Callee::Func(application) => self.application(application),
            Callee::Closure(ty, application) => {
                format!("{} {}", self.types.print(*ty), self.application(application))
            }
        }
    }

    fn application(&mut self, application: &Application) -> String {
        let steps = join(&application.steps, " ", |step| match *step {
            Step::Type(ty) => format!("<{}>", self.types.print(ty)),
            Step::Value(ty) => format!("({})", self.types.print(ty)),
        });
        format!("{steps} : {}", self.types.print(application.result))
    }

    fn function_ref(&mut self, function: &FuncRef) -> String {
        self.function_name(function.id) + &self.types.print_args(&function.type_args)
    }

    fn field_ref(&mut self, field: FieldRef) -> String {
        let name = || {
            let id = self.module.declaration_of(field.owner)?;
            let (declarer, index) = self.hierarchy.as_ref()?.field(id, field.index);
            Some(&self.module[declarer].fields.get(index)?.name)
        };
        let name = name_or_gap(name());
        format!("{}::{name}", self.types.print(field.owner))
    }

    fn case_ref(&mut self, case: CaseRef) -> String {
        format!("{}::{}", self.types.print(case.union), self.case_name(case.union, case.index))
    }

    fn case_name(&self, union: Type, index: u32) -> String {
        self.case(union, index).map_or("?".into(), |case| quote(&case.name).into_owned())
    }

    fn case(&self, union: Type, index: u32) -> Option<&Case> {
        match &self.module[self.module.declaration_of(union)?].kind {
            DeclKind::Union(cases) => cases.get(index as usize),
            _ => None,
        }
    }
}

/// The word that names `instr`; for a tail call, the word after `tail`.
pub(crate) fn mnemonic(instr: &Instr) -> &'static str {
    let by_place = |place: &Place, [arg, local, env, variable]: [&'static str; 4]| match place {
        Place::Arg(_) => arg,
        Place::Local(_) => local,
        Place::Env(_) => env,
        Place::Static(_) => variable,
    };
    match instr {
        Instr::Label(_) => "label",
        Instr::Try(_) => "try",
        Instr::EndTry => "}",
        Instr::Loc(_) => "loc",
        Instr::Const(_) => "ldc",
        Instr::Str(_) => "ldstr",
        Instr::Unit => "ldunit",
        Instr::Zero(_) => "ldzero",
        Instr::LoadSelf => "ldarg",
        Instr::Load(place) => by_place(place, ["ldarg", "ldloc", "ldenv", "ldsfld"]),
        Instr::Store(place) => by_place(place, ["starg", "stloc", "stenv", "stsfld"]),
        Instr::Address(place) => by_place(place, ["ldarga", "ldloca", "ldenva", "?"]),
        Instr::LoadIndirect => "ldind",
        Instr::StoreIndirect => "stind",
        Instr::Dup => "dup",
        Instr::Opaque => "opaque",
        Instr::Pop => "pop",
        Instr::Unary(op) => op.name(),
        Instr::Binary(op) => op.name(),
        Instr::Checked(op, _) => op.name(),
        Instr::Compare(op) => op.name(),
        Instr::Convert(_) => "conv",
        Instr::Bitcast(_) => "bitcast",
        Instr::Math(_) => "math",
        Instr::Branch(_) => "br",
        Instr::BranchIf(true, _) => "brtrue",
        Instr::BranchIf(false, _) => "brfalse",
        Instr::Switch(_) => "switch",
        Instr::Return => "ret",
        Instr::Throw => "throw",
        Instr::Rethrow(_) => "rethrow",
        Instr::Trap => "trap",
        Instr::Call(callee) | Instr::TailCall(callee) => match callee {
            Callee::Function(_) | Callee::Method(..) => "call",
            Callee::Virtual(..) => "callvirt",
            Callee::Guarded(_) => "callguard",
            Callee::Pointer(_) => "calli",
            Callee::Func(_) => "callfunc",
            Callee::Closure(..) => "callclo",
            Callee::Handle(..) => "handle",
            Callee::Resume(with, ..) => with.name(),
        },
        Instr::FunctionPointer(_) => "ldftn",
        Instr::Suspend(..) => "suspend",
        Instr::NewObject(_) => "newobj",
        Instr::LoadField(_) => "ldfld",
        Instr::StoreField(_) => "stfld",
        Instr::FieldAddress(_) => "ldflda",
        Instr::NewData(_) => "newdata",
        Instr::IsData(_) => "isdata",
        Instr::LoadData(..) => "lddata",
        Instr::StoreData(..) => "stdata",
        Instr::DataCase(..) => "datacase",
        Instr::NewArray(_) => "newarr",
        Instr::Length => "ldlen",
        Instr::LoadElement => "ldelem",
        Instr::StoreElement => "stelem",
        Instr::ElementAddress => "ldelema",
        Instr::NewStr => "newstr",
        Instr::SameStr => "samestr",
        Instr::NewBytes => "newbytes",
        Instr::CompareStr => "cmpstr",
        Instr::Slice => "slice",
        Instr::Concat => "concat",
        Instr::CopyElements => "copyarr",
        Instr::FillElements => "fillarr",
        Instr::NewWeak(_) => "newweak",
        Instr::LoadKey(_) => "ldkey",
        Instr::LoadValue(_) => "ldvalue",
        Instr::IdentityHash(_) => "idhash",
        Instr::KeepAlive => "keepalive",
        Instr::Collect => "collect",
        Instr::Box(_) => "box",
        Instr::Unbox(_) => "unbox",
        Instr::CastClass(_) => "castclass",
        Instr::IsInstance(_) => "isinst",
        Instr::IsNull => "isnull",
        Instr::NewClosure(_) => "newclo",
        Instr::StoreClosureField(_) => "stclofld",
        Instr::IsClosure(_) => "isclo",
        Instr::CastClosure(_) => "castclo",
        Instr::NewBuffer(..) => "newbuf",
        Instr::ConstBuffer(..) => "ldbuf",
        Instr::StorePart(_) => "stpart",
        Instr::Atomic(_) => "atomic",
        Instr::WorkItem(..) => "workitem",
        Instr::Barrier => "barrier",
        Instr::Independent => "independent",
    }
}
