//! Bodies: locals, labels, `try` blocks and instructions.

use std::borrow::Cow;
use std::mem;

use rustc_hash::FxHashMap;

use super::{Parser, Result};
use crate::hierarchy::{Hierarchy, Member};
use crate::link::NameSpace;
use crate::problem::Problem;
use crate::text::lex::Token;
use crate::{
    Application, AtomicOp, BinaryOp, Body, BodyId, Callee, CaseRef, CheckedOp, CompareOp, DeclKind,
    Error, FieldRef, FileSpan, FuncRef, Instr, Label, Location, MathOp, Name, Place, Resumption,
    Scalar, Space, Step, Type, TypeId, UnaryOp, WorkItem,
};

/// The third pass.
pub(super) fn parse_bodies(parser: &mut Parser) -> Result<()> {
    let members = Members::new(parser)?;
    for (id, open) in mem::take(&mut parser.bodies) {
        parser.token = open;
        let body = BodyParser::new(parser, &members, id).body()?;
        match id {
            BodyId::Function(id) => parser.module[id].body = Some(body),
            BodyId::Closure(id) => {
                if let DeclKind::Closure(closure) = &mut parser.module[id].kind {
                    closure.body = body;
                }
            }
        }
    }
    Ok(())
}

/// What can follow `C::`.
struct Members {
    hierarchy: Hierarchy,
    cases: FxHashMap<(TypeId, Name), u32>,
    case_fields: FxHashMap<(TypeId, u32, Name), u32>,
}

impl Members {
    fn new(parser: &Parser) -> Result<Members> {
        let module = &parser.module;
        let mut cases = FxHashMap::default();
        let mut case_fields = FxHashMap::default();
        for id in module.type_ids() {
            let DeclKind::Union(declared) = &module[id].kind else { continue };
            for (index, case) in (0..).zip(declared) {
                cases.entry((id, case.name.clone())).or_insert(index);
                let fields = (0..).zip(&case.fields);
                case_fields.extend(fields.map(|(i, field)| ((id, index, field.name.clone()), i)));
            }
        }
        Ok(Members { hierarchy: Hierarchy::new(module)?, cases, case_fields })
    }
}

struct BodyParser<'p, 'a> {
    p: &'p mut Parser<'a>,
    members: &'p Members,
    /// The type of `self`.
    owner: Option<TypeId>,
    params: FxHashMap<Name, u32>,
    locals: FxHashMap<Name, u32>,
    labels: FxHashMap<Cow<'a, str>, Label>,
    /// For each label that is not placed yet, where it was first used.
    unplaced: Vec<Option<FileSpan>>,
    /// The file of the last `loc`, which the next will most likely share.
    file: Option<Name>,
    body: Body,
}

impl<'p, 'a> BodyParser<'p, 'a> {
    fn new(p: &'p mut Parser<'a>, members: &'p Members, id: BodyId) -> Self {
        let context = p.module.context(id);
        let params = context.params.iter().map(|param| param.name.clone()).zip(0..).collect();
        let owner = context.owner;
        p.scope.vars = context.type_vars;
        let (locals, labels, unplaced, file, body) = Default::default();
        BodyParser { p, members, owner, params, locals, labels, unplaced, file, body }
    }

    fn body(mut self) -> Result<Body> {
        self.p.expect("{")?;
        while self.p.token.is("local") && !self.p.token.next().is(":") {
            self.p.bump();
            let local = self.p.variable("the name of a local", Parser::ty)?;
            self.locals.insert(local.name.clone(), self.body.locals.len() as u32);
            self.body.locals.push(local);
            self.p.eat(";");
        }
        let mut open_tries = 0;
        loop {
            let token = self.p.bump();
            let instr = if token.is("}") {
                if open_tries == 0 {
                    break;
                }
                open_tries -= 1;
                Instr::EndTry
            } else if self.p.eat(":") {
                let label = self.label_at(token)?;
                self.unplaced[label.index()] = None;
                Instr::Label(label)
            } else if token.is("try") {
                open_tries += 1;
                let handler = self.label()?;
                self.p.expect("{")?;
                Instr::Try(handler)
            } else {
                let instr = self.instruction(token)?;
                self.p.eat(";");
                instr
            };
            self.body.code.push((instr, token.span));
        }
        if let Some((name, &Some(span))) =
            self.body.labels.iter().zip(&self.unplaced).find(|(_, used)| used.is_some())
        {
            return Err(self.p.unknown("label", name, span));
        }
        self.body.code.shrink_to_fit();
        Ok(self.body)
    }

    fn instruction(&mut self, word: Token<'a>) -> Result<Instr> {
        Ok(match word.text() {
            "loc" => Instr::Loc(self.location()?),
            "ldc" => {
                let scalar = self.scalar()?;
                Instr::Const(self.p.literal(scalar)?)
            }
            "ldstr" => Instr::Str(self.p.string()?.into()),
            "ldunit" => Instr::Unit,
            "ldzero" => Instr::Zero(self.p.ty()?),
            "ldarg" if self.owner.is_some() && self.next_is_self() => {
                self.p.bump();
                Instr::LoadSelf
            }
            "ldarg" => Instr::Load(self.argument()?),
            "starg" => Instr::Store(self.argument()?),
            "ldarga" => Instr::Address(self.argument()?),
            "ldloc" => Instr::Load(self.local()?),
            "stloc" => Instr::Store(self.local()?),
            "ldloca" => Instr::Address(self.local()?),
            "ldenv" => Instr::Load(self.capture()?),
            "stenv" => Instr::Store(self.capture()?),
            "ldenva" => Instr::Address(self.capture()?),
            "ldsfld" => Instr::Load(self.static_variable()?),
            "stsfld" => Instr::Store(self.static_variable()?),
            "ldind" => Instr::LoadIndirect,
            "stind" => Instr::StoreIndirect,
            "dup" => Instr::Dup,
            "opaque" => Instr::Opaque,
            "pop" => Instr::Pop,

            "conv" => Instr::Convert(self.scalar()?),
            "bitcast" => Instr::Bitcast(self.scalar()?),
            "math" => Instr::Math(self.one_of(MathOp::ALL, MathOp::name)?),

            "br" => Instr::Branch(self.label()?),
            "brtrue" => Instr::BranchIf(true, self.label()?),
            "brfalse" => Instr::BranchIf(false, self.label()?),
            "switch" => Instr::Switch(self.bracketed(Self::label)?),
            "ret" => Instr::Return,
            "throw" => Instr::Throw,
            "rethrow" => Instr::Rethrow(self.label()?),
            "trap" => Instr::Trap,
            "call" | "callvirt" | "callguard" | "calli" | "callfunc" | "callclo" | "handle"
            | "resume" | "resume.throw" => Instr::Call(self.callee(word)?),
            "tail" => {
                let word = self.p.bump();
                Instr::TailCall(self.callee(word)?)
            }
            "ldftn" => Instr::FunctionPointer(self.function()?),

            "newobj" => Instr::NewObject(self.p.named_type()?),
            "ldfld" => Instr::LoadField(self.field()?),
            "stfld" => Instr::StoreField(self.field()?),
            "ldflda" => Instr::FieldAddress(self.field()?),
            "newdata" => Instr::NewData(self.case()?),
            "isdata" => Instr::IsData(self.case()?),
            "lddata" => self.case_field(Instr::LoadData)?,
            "stdata" => self.case_field(Instr::StoreData)?,
            "datacase" => self.data_case()?,

            "newarr" => Instr::NewArray(self.p.ty()?),
            "ldlen" => Instr::Length,
            "ldelem" => Instr::LoadElement,
            "stelem" => Instr::StoreElement,
            "ldelema" => Instr::ElementAddress,
            "newstr" => Instr::NewStr,
            "samestr" => Instr::SameStr,
            "newbytes" => Instr::NewBytes,
            "cmpstr" => Instr::CompareStr,
            "slice" => Instr::Slice,
            "concat" => Instr::Concat,
            "copyarr" => Instr::CopyElements,
            "fillarr" => Instr::FillElements,

            "suspend" => {
                let payload = self.p.ty()?;
                self.p.expect(":")?;
                Instr::Suspend(payload, self.p.ty()?, self.label()?)
            }
            "newweak" => Instr::NewWeak(self.p.ty()?),
            "ldkey" => Instr::LoadKey(self.label()?),
            "ldvalue" => Instr::LoadValue(self.label()?),
            "idhash" => Instr::IdentityHash(self.p.ty()?),
            "keepalive" => Instr::KeepAlive,
            "collect" => Instr::Collect,

            "box" => Instr::Box(self.p.ty()?),
            "unbox" => Instr::Unbox(self.p.ty()?),
            "castclass" => Instr::CastClass(self.p.ty()?),
            "isinst" => Instr::IsInstance(self.p.ty()?),
            "isnull" => Instr::IsNull,
            "newclo" => Instr::NewClosure(self.p.named_type()?),
            "stclofld" => Instr::StoreClosureField(self.field()?),
            "isclo" => Instr::IsClosure(self.p.named_type()?),
            "castclo" => Instr::CastClosure(self.p.named_type()?),

            "newbuf" => {
                let spaces = [("local", Space::Local), ("private", Space::Private)];
                let (_, space) = self.one_of(&spaces, |(word, _)| word)?;
                Instr::NewBuffer(space, self.p.ty()?, self.p.number()?)
            }
            "ldbuf" => {
                let scalar = self.scalar()?;
                Instr::ConstBuffer(scalar, self.bracketed(|b| b.p.literal(scalar))?)
            }
            "stpart" => Instr::StorePart(self.bracketed(Self::field)?),
            "atomic" => Instr::Atomic(self.one_of(AtomicOp::ALL, AtomicOp::name)?),
            "workitem" => {
                let query = self.one_of(WorkItem::ALL, WorkItem::name)?;
                Instr::WorkItem(query, self.p.literal(Scalar::U8)?.bits() as u8)
            }
            "barrier" => Instr::Barrier,
            "independent" => Instr::Independent,

            "local" => return Err(self.p.error(word.span, Problem::LateLocal)),
            text if let Some(op) = find(CheckedOp::ALL, CheckedOp::name, text) => {
                Instr::Checked(op, self.label()?)
            }
            text => (find(BinaryOp::ALL, BinaryOp::name, text).map(Instr::Binary))
                .or_else(|| find(CompareOp::ALL, CompareOp::name, text).map(Instr::Compare))
                .or_else(|| find(UnaryOp::ALL, UnaryOp::name, text).map(Instr::Unary))
                .ok_or_else(|| self.p.expected_at(word, "an instruction"))?,
        })
    }

    fn callee(&mut self, word: Token<'a>) -> Result<Callee> {
        Ok(match word.text() {
            "call" | "callvirt" => {
                let (name, span) = self.p.name("a function or a class")?;
                let args = self.p.type_args()?;
                if word.is("call") && !self.p.token.is("::") {
                    let id = self.p.function_named(&name, span)?;
                    return Ok(Callee::Function(FuncRef { id, type_args: args.into() }));
                }
                let class = self.p.apply(&name, span, &args)?;
                self.p.expect("::")?;
                let id = self.member(class, "method", |m, id, name| {
                    match m.hierarchy.member(id, name)? {
                        Member::Method(method) => Some(method),
                        Member::Field(..) => None,
                    }
                })?;
                let method = FuncRef { id, type_args: self.p.type_args()?.into() };
                if word.is("call") {
                    Callee::Method(class, method)
                } else {
                    Callee::Virtual(class, method)
                }
            }
            "handle" => Callee::Handle(self.p.ty()?, self.p.ty()?),
            text if let Some(with) = find(Resumption::ALL, Resumption::name, text) => {
                Callee::Resume(with, self.p.ty()?, self.label()?)
            }
            "callguard" => Callee::Guarded(self.function()?),
            "calli" => Callee::Pointer(self.p.ty()?),
            "callfunc" => Callee::Func(self.application()?),
            "callclo" => Callee::Closure(self.p.closure_type()?, self.application()?),
            _ => return Err(self.p.expected_at(word, "a call")),
        })
    }

    /// Reads `f<T>`.
    fn function(&mut self) -> Result<FuncRef> {
        let (name, span) = self.p.name("a function")?;
        let id = self.p.function_named(&name, span)?;
        Ok(FuncRef { id, type_args: self.p.type_args()?.into() })
    }

    fn application(&mut self) -> Result<Application> {
        let mut steps = Vec::new();
        loop {
            if self.p.eat("<") {
                steps.push(Step::Type(self.p.ty()?));
                self.p.expect(">")?;
            } else if self.p.eat("(") {
                steps.push(Step::Value(self.p.ty()?));
                self.p.expect(")")?;
            } else if steps.is_empty() {
                return Err(self.p.expected("`<` or `(`"));
            } else {
                self.p.expect(":")?;
                return Ok(Application { steps: steps.into(), result: self.p.ty()? });
            }
        }
    }

    fn location(&mut self) -> Result<Location> {
        let token = self.p.token;
        let bytes = self.p.string()?;
        let name = str::from_utf8(&bytes);
        let name = name.map_err(|_| self.p.expected_at(token, "a file's name in UTF-8"))?;
        let file = self.file.take().filter(|last| **last == *name).unwrap_or_else(|| name.into());
        self.file = Some(file.clone());
        Ok(Location { file, line: self.p.number()?, column: self.p.number()? })
    }

    fn scalar(&mut self) -> Result<Scalar> {
        const WHAT: &str = "`bool` or a numeric type";
        let token = self.p.token;
        let ty = if token.name().is_some() || token.is("(") { self.p.ty()? } else { Type::UNIT };
        ty.as_scalar().ok_or_else(|| self.p.expected_at(token, WHAT))
    }

    fn one_of<T: Copy>(&mut self, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
        let word = self.p.bump();
        find(all, name, word.text()).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|&each| name(each)).collect();
            self.p.expected_at(word, &format!("one of {}", names.join(", ")))
        })
    }

    fn bracketed<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Box<[T]>> {
        self.p.expect("[")?;
        let mut items = Vec::new();
        while self.p.list_continues(items.is_empty(), "]")? {
            items.push(item(self)?);
        }
        Ok(items.into())
    }

    fn label(&mut self) -> Result<Label> {
        let token = self.p.bump();
        self.label_at(token)
    }

    fn label_at(&mut self, token: Token<'a>) -> Result<Label> {
        let name = token.name().ok_or_else(|| self.p.expected_at(token, "a label"))?;
        Ok(*self.labels.entry(name).or_insert_with_key(|name| {
            self.unplaced.push(Some(token.span));
            self.body.add_label(&**name)
        }))
    }

    fn next_is_self(&self) -> bool {
        self.p.token.name().is_some_and(|name| name == "self")
    }

    fn argument(&mut self) -> Result<Place> {
        if self.owner.is_some() && self.next_is_self() {
            return Err(self.p.error(self.p.token.span, Problem::SelfIsFixed));
        }
        self.place("parameter", |b, name| b.params.get(name).copied().map(Place::Arg))
    }

    fn local(&mut self) -> Result<Place> {
        self.place("local", |b, name| b.locals.get(name).copied().map(Place::Local))
    }

    fn capture(&mut self) -> Result<Place> {
        self.place("captured variable", |b, name| {
            match b.members.hierarchy.member(b.owner?, name)? {
                Member::Field(owner, index) if Some(owner) == b.owner => {
                    b.p.module[owner].is_closure().then_some(Place::Env(index))
                }
                _ => None,
            }
        })
    }

    fn static_variable(&mut self) -> Result<Place> {
        self.place("static", |b, name| {
            let outer = || b.p.outer.find(NameSpace::Static, name)?.as_static();
            b.p.statics.get(name).copied().or_else(outer).map(Place::Static)
        })
    }

    fn place(
        &mut self,
        what: &'static str,
        find: fn(&Self, &str) -> Option<Place>,
    ) -> Result<Place> {
        let (name, span) = self.p.name("a name")?;
        find(self, &name).ok_or_else(|| self.p.unknown(what, &name, span))
    }

    /// Reads `C::x`.
    fn field(&mut self) -> Result<FieldRef> {
        let owner = self.p.named_type()?;
        self.p.expect("::")?;
        let index =
            self.member(owner, "field", |m, id, name| match m.hierarchy.member(id, name)? {
                Member::Field(declarer, index) => Some(m.hierarchy[declarer].first_field + index),
                Member::Method(_) => None,
            })?;
        Ok(FieldRef { owner, index })
    }

    /// Reads `C::Case`.
    fn case(&mut self) -> Result<CaseRef> {
        let union = self.p.named_type()?;
        self.p.expect("::")?;
        Ok(CaseRef { union, index: self.case_of(union)? })
    }

    fn case_of(&mut self, union: Type) -> Result<u32> {
        self.member(union, "case", |m, id, name| m.cases.get(&(id, name.into())).copied())
    }

    /// Reads `C::Case::x`, the operand of `instr`.
    fn case_field(&mut self, instr: fn(CaseRef, u32) -> Instr) -> Result<Instr> {
        let case = self.case()?;
        self.p.expect("::")?;
        let field = self.member(case.union, "field of that case called", |m, id, name| {
            m.case_fields.get(&(id, case.index, name.into())).copied()
        })?;
        Ok(instr(case, field))
    }

    fn data_case(&mut self) -> Result<Instr> {
        let union = self.p.named_type()?;
        let arms = self.bracketed(|b| {
            let case = b.case_of(union)?;
            b.p.expect(":")?;
            Ok((case, b.label()?))
        })?;
        Ok(Instr::DataCase(union, arms))
    }

    /// Reads a name, and looks it up in the declaration of `owner`.
    fn member<T>(
        &mut self,
        owner: Type,
        what: &'static str,
        find: impl FnOnce(&Members, TypeId, &str) -> Option<T>,
    ) -> Result<T> {
        let (name, span) = self.p.name("a name")?;
        let declaration = self.p.module.types.as_named(owner);
        let found = declaration.and_then(|(id, _)| find(self.members, id, &name));
        found.ok_or_else(|| self.no_member(owner, what, &name, span))
    }

    fn no_member(&self, owner: Type, what: &'static str, name: &str, span: FileSpan) -> Error {
        let module = &self.p.module;
        let owner = module.show_type(&module.types, owner, &self.p.scope.vars).into();
        self.p.error(span, Problem::UnknownMember { owner, what, name: name.into() })
    }
}

fn find<T: Copy>(all: &[T], name: fn(T) -> &'static str, word: &str) -> Option<T> {
    all.iter().copied().find(|&each| name(each) == word)
}
