//! Small edits to a module, made through its API. They may leave it malformed in any way.

use ilx::{
    BinaryOp, Body, Callee, CompareOp, DeclKind, Dispatch, FuncId, FunctionKind, Instr, Label,
    Literal, Module, Place, Scalar, Type, TypeId, TypeKind, UnaryOp,
};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

/// Makes one edit, which `input` chooses.
pub fn mutate(module: &mut Module, input: &mut Unstructured) -> Result<()> {
    match input.choose_index(16)? {
        0 => type_declaration(module, input),
        1 => signature(module, input),
        _ => {
            let (ty, function) = (any_type(module, input)?, any_function(module, input)?);
            let donor = &body(module, input)?.code;
            let start = input.choose_index(donor.len())?;
            let piece = donor[start..].iter().take(input.int_in_range(1..=6)?).cloned().collect();
            code(body(module, input)?, Material { ty, function, piece }, input)
        }
    }
}

/// What an edit of a body may put in it.
struct Material {
    ty: Type,
    function: FuncId,
    piece: Vec<(Instr, ilx::FileSpan)>,
}

fn code(body: &mut Body, material: Material, input: &mut Unstructured) -> Result<()> {
    let at = input.choose_index(body.code.len())?;
    let end = body.code.len().min(at + input.int_in_range(1..=6)?);
    let ty = material.ty;
    let mut insert = |instrs: Vec<Instr>| {
        body.code.splice(at..at, instrs.into_iter().map(|instr| (instr, Default::default())));
    };
    match input.choose_index(12)? {
        0 => insert(vec![Instr::Pop, Instr::Zero(ty)]),
        1 => insert(vec![Instr::Box(ty), Instr::Unbox(ty)]),
        2 => insert(vec![Instr::Str([].into()), Instr::Box(Type::STR), Instr::Throw]),
        3 => {
            let label = Label::new(input.choose_index(8)?);
            insert(vec![Instr::Const(true.into()), Instr::BranchIf(input.arbitrary()?, label)]);
        }
        4 => drop(body.code.drain(at..end)),
        5 => drop(body.code.splice(at..at, material.piece)),
        6 => drop(body.code.splice(at..end, material.piece)),
        7 => body.code[at..end].rotate_left(1),
        8 => {
            let local = input.choose_index(body.locals.len())?;
            body.locals[local].ty = ty;
        }
        _ => instruction(&mut body.code[at].0, &material, input)?,
    }
    Ok(())
}

/// Changes what an instruction refers to, or swaps it for one of its family.
fn instruction(instr: &mut Instr, material: &Material, input: &mut Unstructured) -> Result<()> {
    let index = input.int_in_range(0..=7)?;
    match instr {
        Instr::Const(literal) => {
            let edge = (1u64 << input.int_in_range(0..=63)?).wrapping_sub(index as u64 % 3);
            let bits = *input.choose(&[edge, edge.wrapping_neg(), index as u64])?;
            *literal = Literal::from_bits(literal.scalar(), bits);
        }
        Instr::Unary(op) => *op = *input.choose(UnaryOp::ALL)?,
        Instr::Binary(op) => *op = *input.choose(BinaryOp::ALL)?,
        Instr::Compare(op) => *op = *input.choose(CompareOp::ALL)?,
        Instr::Convert(scalar) | Instr::Bitcast(scalar) => *scalar = *input.choose(&Scalar::ALL)?,
        Instr::Load(place) | Instr::Store(place) | Instr::Address(place) => {
            *place = *input.choose(&[Place::Arg(index), Place::Local(index), Place::Env(index)])?;
        }
        Instr::LoadField(field) | Instr::StoreField(field) | Instr::FieldAddress(field) => {
            field.index = index;
        }
        Instr::NewData(case) | Instr::IsData(case) | Instr::LoadData(case, _) => case.index = index,
        Instr::Call(Callee::Function(function) | Callee::Virtual(_, function)) if index < 3 => {
            function.id = material.function;
        }
        Instr::Call(Callee::Virtual(class, method)) if index == 3 => {
            *instr = Instr::Call(Callee::Method(*class, method.clone()));
        }
        Instr::Call(callee) if index == 4 => *instr = Instr::TailCall(callee.clone()),
        _ => {
            let mut position = 0..;
            instr.for_each_label_mut(|label| *label = Label::new(index as usize));
            instr.for_each_type_mut(|ty| {
                if position.next() == Some(index % 3) {
                    *ty = material.ty;
                }
            });
        }
    }
    Ok(())
}

fn type_declaration(module: &mut Module, input: &mut Unstructured) -> Result<()> {
    let ty = any_type(module, input)?;
    let id = input.choose_iter(module.type_ids())?;
    let decl = &mut module[id];
    let field = input.choose_index(decl.fields.len() + 2)?;
    match (decl.fields.get_mut(field), &mut decl.kind) {
        (Some(field), _) if input.arbitrary()? => field.mutable ^= true,
        (Some(field), _) => field.ty = ty,
        (None, DeclKind::Class { base, .. } | DeclKind::Object { base }) => *base = Some(ty),
        (None, DeclKind::Union(cases)) => cases.reverse(),
        (None, DeclKind::Closure(closure)) if input.arbitrary()? => closure.result = ty,
        (None, DeclKind::Closure(closure)) => closure.binders.reverse(),
        (None, kind) => *kind = DeclKind::Class { base: None, is_abstract: false },
    }
    Ok(())
}

fn signature(module: &mut Module, input: &mut Unstructured) -> Result<()> {
    let (ty, other) = (any_type(module, input)?, any_function(module, input)?);
    let owner = TypeId::new(input.choose_index(module.type_count() + 1)?);
    let id = input.choose_iter(module.function_ids())?;
    let function = &mut module[id];
    match input.choose_index(5)? {
        0 => function.result = ty,
        1 => input.choose_iter(function.params.iter_mut())?.ty = ty,
        2 => function.generics.push("Extra".into()),
        3 => function.kind = FunctionKind::Case { generic: other, pattern: ty },
        _ => {
            let dispatch =
                *input.choose(&[Dispatch::Direct, Dispatch::Virtual, Dispatch::Override])?;
            function.kind =
                FunctionKind::Method { owner: function.owner().unwrap_or(owner), dispatch };
        }
    }
    Ok(())
}

/// A built-in type, one of the module's, one that does not exist, or a new one made of those.
fn any_type(module: &mut Module, input: &mut Unstructured) -> Result<Type> {
    let (count, in_prelude) = (module.types.count(), Module::new().types.count());
    let built_in = Type::new(input.int_in_range(0..=Type::F64.index())?);
    let own = Type::new(input.int_in_range(in_prelude..=count)?);
    let kind = match input.choose_index(16)? {
        0 => TypeKind::Array(own),
        1 => TypeKind::Func(built_in, own),
        2 => TypeKind::Forall(own),
        3 => TypeKind::Address(own),
        4 => TypeKind::Var(input.int_in_range(0..=2)?),
        5 => TypeKind::Bound(0),
        6..10 => return Ok(built_in),
        _ => return Ok(own),
    };
    Ok(module.types.intern(kind))
}

/// One of the module's own functions, or the id after the last.
fn any_function(module: &Module, input: &mut Unstructured) -> Result<FuncId> {
    Ok(FuncId::new(module.function_count() - input.int_in_range(0..=module.function_ids().len())?))
}

fn body<'m>(module: &'m mut Module, input: &mut Unstructured) -> Result<&'m mut Body> {
    let is_closure = |&id: &TypeId| matches!(module[id].kind, DeclKind::Closure(_));
    let closures: Vec<_> = module.type_ids().filter(is_closure).collect();
    let functions: Vec<_> = module.function_ids().filter(|&id| module[id].body.is_some()).collect();
    let choice = input.choose_index(closures.len() + functions.len())?;
    match closures.get(choice) {
        None => Ok(module[functions[choice - closures.len()]].body.get_or_insert_default()),
        Some(&id) => match &mut module[id].kind {
            DeclKind::Closure(closure) => Ok(&mut closure.body),
            _ => unreachable!("it was chosen as a closure"),
        },
    }
}
