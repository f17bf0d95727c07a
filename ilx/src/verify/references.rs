//! What holds of every instruction, even one that no path reaches: all that it names exists.

use rustc_hash::FxHashSet;

use super::{Site, Verifier};
use crate::context::Context;
use crate::hierarchy::Member;
use crate::problem::Problem;
use crate::subtype::Supertypes;
use crate::{
    Body, BodyId, Callee, Case, CaseRef, DeclKind, Error, FieldRef, FuncRef, Instr, Label, Place,
    Space, Step, Type, TypeId, limits,
};

/// Where the labels and `try` blocks of a body are.
#[derive(Default)]
pub(super) struct Outline {
    /// For each label that is placed: its index in the code, and the innermost `try` around it.
    pub labels: Vec<Option<(usize, Option<usize>)>>,
    /// Each `try`, in order: its index in the code and that of its `}`.
    pub tries: Vec<(usize, usize)>,
    /// The labels that those name.
    pub handlers: FxHashSet<Label>,
}

impl Verifier<'_> {
    pub(super) fn references(
        &mut self,
        supertypes: &Supertypes,
        id: BodyId,
        context: &Context,
        body: &Body,
    ) -> Result<Outline, Error> {
        let outline = self.outline(id, body)?;
        for (index, (instr, _)) in body.code.iter().enumerate() {
            let site = Site::Instr(id, index);
            let mut references =
                References { v: self, supertypes, context, body, outline: &outline, site };
            let checked = references.instruction(instr);
            self.at(site, checked)?;
        }
        Ok(outline)
    }

    fn outline(&self, id: BodyId, body: &Body) -> Result<Outline, Error> {
        let mut outline = Outline { labels: vec![None; body.labels.len()], ..Outline::default() };
        let mut open = Vec::new();
        let mut placed = Vec::new();
        let site = |index| Site::Instr(id, index);
        for (index, (instr, _)) in body.code.iter().enumerate() {
            match instr {
                Instr::Label(label) => {
                    let name = body.labels.get(label.index()).ok_or(Problem::Dangling("a label"));
                    placed.push((self.at(site(index), name)?, index));
                    outline.labels[label.index()] = Some((index, open.last().copied()));
                }
                Instr::Try(handler) => {
                    outline.handlers.insert(*handler);
                    open.push(outline.tries.len());
                    outline.tries.push((index, index));
                    let depth = self.limit(open.len(), limits::TRY_DEPTH, "`try` nests too deeply");
                    self.at(site(index), depth)?;
                }
                Instr::EndTry => {
                    let closed = self.at(site(index), open.pop().ok_or(Problem::UnbalancedTry))?;
                    outline.tries[closed].1 = index;
                }
                _ => {}
            }
        }
        if let Some(unclosed) = open.pop() {
            return Err(self.error(site(outline.tries[unclosed].0), Problem::UnbalancedTry));
        }
        self.distinct("label", placed.into_iter(), site)?;
        Ok(outline)
    }
}

struct References<'a, 'm> {
    v: &'a mut Verifier<'m>,
    supertypes: &'a Supertypes,
    context: &'a Context<'a>,
    body: &'a Body,
    outline: &'a Outline,
    site: Site,
}

impl<'m> References<'_, 'm> {
    fn instruction(&mut self, instr: &Instr) -> Result<(), Problem> {
        match instr {
            Instr::Try(label)
            | Instr::Branch(label)
            | Instr::BranchIf(_, label)
            | Instr::LoadKey(label)
            | Instr::LoadValue(label)
            | Instr::Checked(_, label) => self.label(*label),
            Instr::Rethrow(label) => rule(
                self.outline.handlers.contains(label),
                "`rethrow` names the handler of a `try`",
            ),
            Instr::Switch(labels) => labels.iter().try_for_each(|&label| self.label(label)),
            Instr::LoadSelf => {
                rule(self.context.owner.is_some(), "only a method or a closure has a `self`")
            }
            Instr::Address(Place::Static(_)) => rule(false, "a static has no address"),
            Instr::Load(place) | Instr::Store(place) | Instr::Address(place) => self.place(*place),
            Instr::Call(callee) | Instr::TailCall(callee) => self.callee(callee),
            Instr::FunctionPointer(function) => self.function(function),
            Instr::Suspend(payload, reply, unhandled) => {
                self.ty(*payload)?;
                self.ty(*reply)?;
                self.label(*unhandled)
            }
            Instr::Zero(ty)
            | Instr::NewArray(ty)
            | Instr::Box(ty)
            | Instr::Unbox(ty)
            | Instr::CastClass(ty)
            | Instr::NewWeak(ty)
            | Instr::IdentityHash(ty)
            | Instr::IsInstance(ty) => self.ty(*ty),
            Instr::NewObject(ty) => self.declared(*ty).map(drop),
            Instr::NewClosure(ty) | Instr::IsClosure(ty) | Instr::CastClosure(ty) => {
                self.v.note_unerased("an instruction for closures");
                self.declared(*ty).map(drop)
            }
            Instr::LoadField(field) | Instr::StoreField(field) | Instr::FieldAddress(field) => {
                self.field(*field)
            }
            Instr::StoreClosureField(field) => {
                self.v.note_unerased("an instruction for closures");
                self.field(*field)
            }
            Instr::NewData(case) | Instr::IsData(case) => self.case(*case).map(drop),
            Instr::LoadData(case, field) | Instr::StoreData(case, field) => {
                exists((*field as usize) < self.case(*case)?.fields.len(), "a field")
            }
            Instr::DataCase(union, arms) => {
                self.declared(*union)?;
                arms.iter().try_for_each(|&(index, label)| {
                    self.case(CaseRef { union: *union, index }).and_then(|_| self.label(label))
                })
            }
            Instr::NewBuffer(space, element, length) => {
                rule(
                    matches!(space, Space::Local | Space::Private),
                    "a new buffer is local or private",
                )?;
                self.v.limit(*length as usize, limits::BUFFER_LENGTH, "too many elements")?;
                self.ty(*element).map(|()| self.v.note_buffer_element(*element, self.site))
            }
            Instr::ConstBuffer(scalar, values) => {
                self.v.limit(values.len(), limits::BUFFER_LENGTH, "too many elements")?;
                rule(
                    values.iter().all(|value| value.scalar() == *scalar),
                    "the elements of `ldbuf` all have its type",
                )
            }
            Instr::StorePart(path) => path.iter().try_for_each(|&field| self.field(field)),
            Instr::WorkItem(_, dimension) => rule(*dimension <= 2, "a dimension is 0, 1 or 2"),
            Instr::Label(_)
            | Instr::EndTry
            | Instr::Loc(_)
            | Instr::Const(_)
            | Instr::Str(_)
            | Instr::Unit
            | Instr::LoadIndirect
            | Instr::StoreIndirect
            | Instr::Dup
            | Instr::Opaque
            | Instr::Pop
            | Instr::Unary(_)
            | Instr::Binary(_)
            | Instr::Compare(_)
            | Instr::Convert(_)
            | Instr::Bitcast(_)
            | Instr::Math(_)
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
            | Instr::Atomic(_)
            | Instr::Barrier
            | Instr::Independent => Ok(()),
        }
    }

    fn callee(&mut self, callee: &Callee) -> Result<(), Problem> {
        let application = match callee {
            Callee::Function(function) | Callee::Guarded(function) => {
                return self.function(function);
            }
            Callee::Method(class, method) | Callee::Virtual(class, method) => {
                let class = self.declared(*class)?;
                let named = self.v.module.get_function(method.id).map(|function| &function.name);
                let nearest = named.and_then(|name| self.supertypes.hierarchy.member(class, name));
                let is_nearest = matches!(nearest, Some(Member::Method(id)) if id == method.id);
                rule(is_nearest, "a call names the nearest method of its name in the class")?;
                return method.type_args.iter().try_for_each(|&arg| self.ty(arg));
            }
            Callee::Pointer(ty) => return self.ty(*ty),
            Callee::Handle(body, handler) => {
                return self.declared(*body).and_then(|_| self.declared(*handler)).map(drop);
            }
            Callee::Resume(_, handler, spent) => {
                return self.declared(*handler).and_then(|_| self.label(*spent));
            }
            Callee::Func(application) => application,
            Callee::Closure(ty, application) => self.declared(*ty).map(|_| application)?,
        };
        self.v.note_unerased("an instruction for closures");
        rule(!application.steps.is_empty(), "an application has at least one step")?;
        self.v.limit(application.steps.len(), limits::BINDERS, "too many steps")?;
        for &(Step::Type(ty) | Step::Value(ty)) in &application.steps {
            self.ty(ty)?;
        }
        self.ty(application.result)
    }

    fn function(&mut self, function: &FuncRef) -> Result<(), Problem> {
        let declared = self.v.module.get_function(function.id);
        exists(declared.is_some_and(|declared| declared.owner().is_none()), "a function")?;
        if self.v.module.is_prelude_function(function.id) {
            self.v.note_prelude_use(self.site);
        }
        function.type_args.iter().try_for_each(|&arg| self.ty(arg))
    }

    fn place(&self, place: Place) -> Result<(), Problem> {
        let module = self.v.module;
        match place {
            Place::Arg(index) => {
                exists((index as usize) < self.context.params.len(), "a parameter")
            }
            Place::Local(index) => exists((index as usize) < self.body.locals.len(), "a local"),
            Place::Static(id) => exists(module.get_static(id).is_some(), "a static"),
            Place::Env(index) => {
                let closure =
                    self.context.owner.map(|id| &module[id]).filter(|decl| decl.is_closure());
                let captures = closure.map_or(0, |decl| decl.fields.len());
                exists((index as usize) < captures, "a captured variable")
            }
        }
    }

    fn label(&self, label: Label) -> Result<(), Problem> {
        exists(self.outline.labels.get(label.index()).is_some_and(Option::is_some), "a label")
    }

    fn field(&mut self, field: FieldRef) -> Result<(), Problem> {
        let owner = self.declared(field.owner)?;
        exists(field.index < self.supertypes.field_count(self.v.module, owner), "a field")
    }

    fn case(&mut self, case: CaseRef) -> Result<&'m Case, Problem> {
        let found = match &self.v.module[self.declared(case.union)?].kind {
            DeclKind::Union(cases) => cases.get(case.index as usize),
            _ => None,
        };
        found.ok_or(Problem::Dangling("a case"))
    }

    /// Checks a `C`, and gives its declaration.
    fn declared(&mut self, ty: Type) -> Result<TypeId, Problem> {
        self.ty(ty)?;
        self.v.types.as_named(ty).map(|(id, _)| id).ok_or_else(|| {
            let found = format!("`{}`", self.v.show(ty, &self.context.type_vars));
            Problem::Syntax { expected: "a declared type".into(), found }
        })
    }

    fn ty(&mut self, ty: Type) -> Result<(), Problem> {
        self.v.check_type(ty, self.context.type_vars.len(), self.site)
    }
}

fn exists(holds: bool, what: &'static str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::Dangling(what)) }
}

fn rule(holds: bool, rule: &'static str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::Rule(rule)) }
}
