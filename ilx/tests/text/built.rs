//! Modules that no text can spell, made through the API.

use ilx::*;

const BASE: &str = "
    class Base [x: i64] { virtual fn m(): unit { trap } }
    class Derived extends Base { override fn m(): unit { trap } }
    union Bit { Off, On }
    static s: i64
    fn f(p: i64): unit { trap }";

/// The ids of what [`BASE`] declares.
struct Ids {
    base: TypeId,
    derived: Type,
    bit: Type,
    method: FuncId,
    f: FuncId,
}

/// Why `edit` makes [`BASE`] invalid. The module must also print.
fn refusal(edit: impl FnOnce(&mut Module, &Ids)) -> String {
    let mut module = parse("base.ilx", BASE).unwrap();
    let (types, functions): (Vec<_>, Vec<_>) =
        (module.type_ids().collect(), module.function_ids().collect());
    let [derived, bit] = [types[1], types[2]].map(|id| module.types.named(id, &[]));
    edit(&mut module, &Ids { base: types[0], derived, bit, method: functions[0], f: functions[2] });
    assert!(module.to_string().contains("static s"));
    module.verify().expect_err("the edit is refused").message()
}

/// Why `f` is refused with this instruction after its `trap`, where no path reaches it.
fn dead(instr: impl FnOnce(&mut Types, &Ids) -> Instr) -> String {
    refusal(|module, ids| {
        let instr = instr(&mut module.types, ids);
        module[ids.f].body.as_mut().unwrap().push(instr);
    })
}

fn function(id: FuncId) -> FuncRef {
    FuncRef { id, type_args: [].into() }
}

#[test]
fn instructions_that_refer_to_nothing() {
    let foreign = Type::new(1 << 30);
    let refusals = [
        dead(|_, _| Instr::Zero(foreign)),
        dead(|types, _| Instr::Zero(types.array(foreign))),
        dead(|types, _| Instr::Zero(types.array(Type::new(types.count())))),
        dead(|types, _| Instr::Zero(types.var(0))),
        dead(|types, _| Instr::Zero(types.intern(TypeKind::Bound(0)))),
        dead(|types, _| Instr::Zero(types.named(TypeId::new(999), &[]))),
        dead(|types, ids| Instr::Zero(types.named(ids.base, &[Type::I64]))),
        dead(|types, _| Instr::Zero(types.intern(TypeKind::Address(Type::I64)))),
        dead(|_, _| Instr::NewObject(Type::I64)),
        dead(|_, _| Instr::LoadSelf),
        dead(|_, _| Instr::Load(Place::Arg(1))),
        dead(|_, _| Instr::Load(Place::Local(0))),
        dead(|_, _| Instr::Load(Place::Env(0))),
        dead(|_, _| Instr::Load(Place::Static(StaticId::new(1)))),
        dead(|_, _| Instr::Address(Place::Static(StaticId::new(0)))),
        dead(|_, _| Instr::Label(Label::new(0))),
        dead(|_, _| Instr::Branch(Label::new(0))),
        dead(|_, _| Instr::Try(Label::new(0))),
        dead(|_, _| Instr::EndTry),
        dead(|_, _| Instr::FunctionPointer(function(FuncId::new(999)))),
        dead(|_, ids| Instr::Call(Callee::Function(function(ids.method)))),
        dead(|_, ids| Instr::Call(Callee::Method(ids.derived, function(ids.method)))),
        dead(|_, _| {
            Instr::Call(Callee::Func(Application { steps: [].into(), result: Type::UNIT }))
        }),
        dead(|_, ids| Instr::LoadField(FieldRef { owner: ids.derived, index: 1 })),
        dead(|_, ids| Instr::NewData(CaseRef { union: ids.bit, index: 2 })),
        dead(|_, ids| Instr::LoadData(CaseRef { union: ids.bit, index: 0 }, 0)),
        dead(|_, _| Instr::NewBuffer(Space::Global, Type::I64, 1)),
        dead(|_, _| Instr::ConstBuffer(Scalar::U8, [1i64.into()].into())),
    ];
    insta::assert_snapshot!(refusals.join("\n"));
}

#[test]
fn malformed_declarations() {
    let method_of = |owner| FunctionKind::Method { owner, dispatch: Dispatch::Direct };
    let refusals = [
        refusal(|module, _| {
            let invoke = module.prelude().invoke(1);
            module[invoke].result = Type::I64;
        }),
        refusal(|module, ids| module[ids.f].kind = method_of(module.prelude().func(1))),
        refusal(|module, ids| module[ids.f].kind = method_of(TypeId::new(999))),
        refusal(|module, ids| module[ids.f].kind = FunctionKind::Import),
        refusal(|module, ids| {
            module[ids.f].kind =
                FunctionKind::Case { generic: FuncId::new(999), pattern: Type::STR };
        }),
        refusal(|module, ids| module[ids.f].body = None),
        refusal(|module, ids| module[ids.f].name = "ilx.f".into()),
        refusal(|module, ids| module[ids.f].generics = vec!["T".into(), "T".into()]),
        refusal(|module, ids| _ = module.add_function(module[ids.f].clone())),
        refusal(|module, ids| module[ids.base].name = "Bit".into()),
        refusal(|module, ids| module[ids.base].name = "i64".into()),
        refusal(|module, ids| module[ids.base].kind = DeclKind::Struct),
        refusal(|module, _| {
            let closure = Closure::new(Vec::new(), Type::UNIT, Body::default());
            module.add_type(TypeDecl::new("C", Vec::new(), DeclKind::Closure(closure)));
        }),
        refusal(|module, ids| {
            module[ids.base].name = "buffer".into();
            module[ids.f].result = module.types.intern(TypeKind::Buffer(Space::Global, Type::U8));
        }),
    ];
    insta::assert_snapshot!(refusals.join("\n"));
}

#[test]
fn an_error_in_what_was_never_text_is_at_the_last_loc() {
    let mut body = Body::default();
    body.push(Instr::Loc(Location { file: "source.ml".into(), line: 7, column: 3 }));
    body.push(Instr::Pop);
    let mut function = Function::new("f", Vec::new(), Type::UNIT);
    function.body = Some(body);
    let mut module = Module::new();
    module.add_function(function);
    assert_eq!(
        module.verify().unwrap_err().to_string(),
        "source.ml:7:3: `pop` expects a value, found an empty stack (in `f`, at instruction 1)"
    );
}
