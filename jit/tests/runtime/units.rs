//! Later units call the code of earlier ones.

use ilx_jit::{Imports, Instance, Options, Program, ValueType};

use crate::repeat;

/// `depth(n, x)` applies `mix`, which is large, to `x` at each of `n` levels of polymorphic recursion.
fn program(options: Options) -> Program {
    let steps = repeat(100, |i| format!("ldc i64 {}; mul; dup; ldc i64 7; shr; xor\n", 2 * i + 3));
    let text = format!(
        "class Nest<T> [inner: T] {{}}
         fn mix(x: i64): i64 {{ ldarg x; {steps} ret }}
         fn mixed<T>(unused: T, x: i64): i64 {{ ldarg x; call mix; ldc i64 1; add; ret }}
         fn descend<T>(nest: T, n: i64, x: i64): i64 {{
           ldarg n; ldc i64 0; ceq; brtrue bottom
           ldarg nest; newobj Nest<T>; ldarg n; ldc i64 1; sub; ldarg x; call mix
           tail call descend<Nest<T>>
         bottom:
           ldarg x; ret
         }}
         fn depth(n: i64, x: i64): i64 {{ ldunit; ldarg n; ldarg x; tail call descend<unit> }}"
    );
    let module = ilx::parse("mix.ilx", &text).unwrap().verify().unwrap();
    Program::compile(&module, &options.verify(true)).unwrap()
}

fn mix(x: i64) -> i64 {
    (0..100).fold(x, |x, i| {
        let product = x.wrapping_mul(2 * i + 3);
        product ^ (product >> 7)
    })
}

/// The size of the code of each unit that has any.
fn sizes(program: &Program) -> Vec<u32> {
    let size = |(_, unit): (_, &std::sync::Arc<ilx_jit::runtime::image::Unit>)| {
        unit.symbols.get().iter().map(|it| it.size).sum()
    };
    program.units().iter().map(size).filter(|&size| size > 0).collect()
}

#[test]
fn a_lazy_instance_does_not_compile_its_callee_again() {
    for optimise in [false, true] {
        let program = program(Options::default().optimise(optimise).entry_points(["depth"]));
        let mut instance = Instance::new(&program, Imports::new()).unwrap();
        let found = instance.call("depth", &[30i64.into(), 1i64.into()]).unwrap();
        assert_eq!(found, (0..30).fold(1, |x, _| mix(x)).into());
        let sizes = sizes(&program);
        assert!(sizes.len() > 5 && sizes[1..].iter().all(|&size| size < sizes[0] / 2), "{sizes:?}");
    }
}

#[test]
fn nor_does_a_generic_entry_point() {
    let program = program(Options::default().entry_points(["mix", "mixed"]));
    let mixed = program.generic_function::<(bool, i64), i64>("mixed", &[ValueType::BOOL]).unwrap();
    let mut instance = Instance::new(&program, Imports::new()).unwrap();
    assert_eq!(mixed.call(&mut instance, (true, 5)).unwrap(), mix(5) + 1);
    let sizes = sizes(&program);
    assert!(sizes[1] < sizes[0] / 4 && !program.needs_compiler(), "{sizes:?}");
}

#[test]
fn the_trap_of_an_endless_recursion_names_the_limit() {
    let deeper = format!("{}T{}", "array<".repeat(300), ">".repeat(300));
    let text = format!(
        "fn descend<T>(): unit {{ tail call descend<{deeper}> }}
         fn main(): unit {{ tail call descend<unit> }}"
    );
    let module = ilx::parse("deep.ilx", &text).unwrap().verify().unwrap();
    let program = Program::compile(&module, &Options::default()).unwrap();
    let error = Instance::new(&program, Imports::new()).unwrap().run_main().unwrap_err();
    assert_eq!(error.trap().unwrap().exceeded(), Some(&ilx::limits::Exceeded::TypeDepth));
}
