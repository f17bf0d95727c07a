//! Builds a module in Rust, erases its closures, and tests the result against a snapshot.
//!
//! The module is put together from declarations and instructions, as a compiler that has stack code
//! already would do it. Nothing here needs the code generator: `ilx` and `ilx-erase` would do.

use ilx_jit::erase::erase;
use ilx_jit::ilx::{
    self, Application, BinaryOp, Binder, Body, Callee, Closure, DeclKind, Field, Function, Instr,
    Module, Place, Step, Type, TypeDecl, Variable, Verified,
};

fn main() -> Result<(), ilx::Error> {
    print!("{}", erase(&build()?));
    Ok(())
}

fn body(code: impl IntoIterator<Item = Instr>) -> Body {
    let mut body = Body::default();
    code.into_iter().for_each(|instr| body.push(instr));
    body
}

fn build() -> Result<Verified, ilx::Error> {
    let mut module = Module::new();

    // closure Scale [by: i64] (x: i64) (y: i64) : i64, which gives x * by + y
    let binders = ["x", "y"].map(|name| Binder::Value(Variable::new(name, Type::I64)));
    let code = [
        Instr::Load(Place::Arg(0)),
        Instr::Load(Place::Env(0)),
        Instr::Binary(BinaryOp::Mul),
        Instr::Load(Place::Arg(1)),
        Instr::Binary(BinaryOp::Add),
        Instr::Return,
    ];
    let kind = DeclKind::Closure(Closure::new(binders.into(), Type::I64, body(code)));
    let scale = module.add_type(TypeDecl::new("Scale", vec![Field::new("by", Type::I64)], kind));

    // fn digits(): i64, which applies Scale [10] to 4 and 2
    let application = Application { steps: [Step::Value(Type::I64); 2].into(), result: Type::I64 };
    let mut digits = Function::new("digits", Vec::new(), Type::I64);
    digits.body = Some(body([
        Instr::Const(10i64.into()),
        Instr::NewClosure(module.types.named(scale, &[])),
        Instr::Const(4i64.into()),
        Instr::Const(2i64.into()),
        Instr::TailCall(Callee::Func(application)),
    ]));
    module.add_function(digits);
    module.verify()
}

/// The text is the same every time. After a change, `cargo insta review` shows the difference.
#[test]
fn the_closure_becomes_a_class() {
    insta::assert_snapshot!(erase(&build().unwrap()), @r"
    class Scale [by: i64] extends ilx.Func2<i64, i64, i64> {
      override fn Invoke2(x: i64, y: i64): i64 {
        ldarg x; ldarg self; ldfld Scale::by; mul; ldarg y; add; ret
      }
    }

    fn digits(): i64 {
      ldc i64 10; newobj Scale; ldc i64 4; ldc i64 2; tail call ilx.InvokeFast2<i64, i64, i64>
    }
    ");
}

/// A back end reads the same declarations and instructions that a front end writes.
#[test]
fn the_application_becomes_a_call_of_the_prelude() {
    let erased = erase(&build().unwrap());
    let digits = &erased[erased.function_named("digits").unwrap()];
    let Some((Instr::TailCall(Callee::Function(callee)), _)) =
        digits.body.as_ref().unwrap().code.last()
    else {
        panic!("`digits` does not end in a tail call");
    };
    assert_eq!(&*erased[callee.id].name, "ilx.InvokeFast2");
}
