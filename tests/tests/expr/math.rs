//! Every `math` function agrees with the C library, in both widths and both engines.

use std::ffi::{CString, c_void};
use std::mem::transmute;

use ilx::expr::Builder;
use ilx::host::{Imports, Value};
use ilx::interpret::Interpreter;
use ilx::{MathOp, Type, Verified};
use ilx_jit::{Instance, Options, Program};

type Code = *mut c_void;

/// What the C library gives. It is looked up at run time, because Rust links some functions of its
/// own under C's names.
fn in_c(op: MathOp, operands: &[Value]) -> Value {
    let suffix = if operands[0].as_f32().is_some() { "f" } else { "" };
    let name = CString::new(format!("{}{suffix}", op.name())).unwrap();
    // SAFETY: each operation has the name and the arity of its C function, which takes any operand.
    unsafe {
        let code = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        assert!(!code.is_null(), "the C library lacks {name:?}");
        match *operands {
            [Value::F32(x)] => transmute::<Code, extern "C" fn(f32) -> f32>(code)(x).into(),
            [Value::F64(x)] => transmute::<Code, extern "C" fn(f64) -> f64>(code)(x).into(),
            [Value::F32(x), Value::F32(y)] => {
                transmute::<Code, extern "C" fn(f32, f32) -> f32>(code)(x, y).into()
            }
            [Value::F64(x), Value::F64(y)] => {
                transmute::<Code, extern "C" fn(f64, f64) -> f64>(code)(x, y).into()
            }
            _ => panic!("expected one or two floats"),
        }
    }
}

/// Special values, both sides of 1, and every scale of either width, each with both signs.
fn operands() -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut all =
        vec![0.0, 0.5, 1.0, 2.0, 5e-324, f64::MAX, f32::MAX.into(), f64::INFINITY, f64::NAN];
    all.extend((1..=53).flat_map(|bits| [1.0 - 0.5f64.powi(bits), 1.0 + 0.5f64.powi(bits)]));
    let exponents = (-40..40).chain((-1020..1020).step_by(30));
    all.extend(exponents.map(|exponent| (1.0 + random.f64()) * 2f64.powi(exponent)));
    all.into_iter().flat_map(|x| [x, -x]).collect()
}

/// A function for each operation, under its name.
fn functions(ty: Type) -> Verified {
    let b = Builder::new();
    for &op in MathOp::ALL {
        let params: Vec<_> = (0..op.arity()).map(|_| b.var("x", ty)).collect();
        let operands: Vec<_> = params.iter().map(|param| param.get()).collect();
        b.define(b.declare(op.name(), &[], &params, ty), b.math(op, &operands));
    }
    b.finish().unwrap()
}

/// A number that is one apart for neighbouring floats, and far apart for opposite signs.
fn rank(value: &Value) -> Option<u64> {
    match *value {
        Value::F64(x) => (!x.is_nan()).then(|| x.to_bits()),
        Value::F32(x) => (!x.is_nan()).then(|| x.to_bits().into()),
        _ => panic!("expected a float"),
    }
}

#[test]
fn every_function_is_the_c_library_s() {
    let all = operands();
    for ty in [Type::F32, Type::F64] {
        let module = functions(ty);
        let mut interpreter = Interpreter::new(&module, Imports::new()).unwrap();
        let program = Program::compile(&module, &Options::default()).unwrap();
        let mut instance = Instance::new(&program, Imports::new()).unwrap();
        let value = |x: f64| if ty == Type::F32 { Value::F32(x as f32) } else { Value::F64(x) };
        for &op in MathOp::ALL {
            // These are ILX's or Rust's own, and C libraries differ among themselves by as much.
            let is_own = matches!(op, MathOp::Asinh | MathOp::Acosh | MathOp::Atanh | MathOp::Cbrt);
            let tolerance = if is_own { 4 } else { 0 };
            for (index, &x) in all.iter().enumerate() {
                let operands = &[value(x), value(all[index * 7 % all.len()])][..op.arity()];
                let expected = in_c(op, operands);
                let found = interpreter.call(op.name(), operands).unwrap();
                let is_close = match (rank(&expected), rank(&found)) {
                    (Some(a), Some(b)) => a.abs_diff(b) <= tolerance,
                    (a, b) => a == b,
                };
                assert!(is_close, "{op:?} of {operands:?} is {expected:?}, not {found:?}");
                let compiled = instance.call(op.name(), operands).unwrap();
                assert_eq!(rank(&compiled), rank(&found), "{op:?} of {operands:?}, compiled");
            }
        }
    }
}
