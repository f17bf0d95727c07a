//! What differs by processor: how far an instruction reaches, and what its registers hold.

use ilx_jit::{Imports, Instance, Options, Program};

use crate::{check, repeat, triangle};

fn instance(source: &str) -> (Program, Instance) {
    let module = ilx::parse("processor.ilx", source).unwrap().verify().unwrap();
    let program = Program::compile(&module, &Options::default().optimise(false)).unwrap();
    let instance = Instance::new(&program, Imports::new()).unwrap();
    (program, instance)
}

/// A handler that only throws is put at the end of its function.
#[test]
fn a_handler_may_be_a_megabyte_from_its_call() {
    let stores =
        repeat(46_000, |i| format!("ldc i64 {}; stsfld last\n", 0x1234_5678_9abc_0001 + i));
    let (program, mut instance) = instance(&format!(
        "static last: i64
         fn check(x: i64): unit {{
           ldarg x; ldc i64 0; cge; brtrue fine
           ldarg x; box i64; throw
         fine:
           ldunit; ret
         }}
         fn long(x: i64): i64 {{
           try caught {{ ldarg x; call check; pop; br on }}
         on:
           {stores} ldarg x; ret
         caught:
           unbox i64; ldc i64 2; mul; box i64; throw
         }}
         fn outer(x: i64): i64 {{
           try caught {{ ldarg x; call long; ret }}
         caught:
           unbox i64; ret
         }}"
    ));
    assert!(program.stats().code_bytes > 1 << 20, "{}", program.stats().code_bytes);
    let outer = program.function::<(i64,), i64>("outer").unwrap();
    assert_eq!([5, -5].map(|x| outer.call(&mut instance, (x,)).unwrap()), [5, -10]);
}

/// aarch64 has registers for six integers, x86-64 for eight, and both for eight floats.
#[test]
fn results_overflow_their_registers() {
    for count in 5..=9 {
        let fields = repeat(count, |i| format!("list{i}: List, x{i}: f64, "));
        let values = repeat(count, |i| format!("ldc i64 {i}; call upto; ldc f64 {i}\n"));
        let prints = repeat(count, |i| {
            format!(
                "dup; ldfld Wide::list{i}; call sum; call print_i64; pop
                 dup; ldfld Wide::x{i}; conv i64; call print_i64; pop\n"
            )
        });
        let source = format!(
            "struct Wide [{fields}]
             fn make(): Wide {{ {values} newobj Wide; ret }}
             fn main(): unit {{ ldftn make; calli fnptr(): Wide; {prints} pop; ldunit; ret }}"
        );
        check(&source, &Vec::from_iter((0..count as i64).flat_map(|i| [triangle(i), i])));
    }
}

/// A trap skips the frames that would have put those registers back.
#[test]
#[cfg(target_arch = "aarch64")]
fn a_trap_keeps_the_hosts_floats() {
    extern "C" fn traps(instance: &mut Instance) -> usize {
        let crowded = instance.program().function::<(f64, i64), f64>("crowded").unwrap();
        crowded.call(instance, (1.5, 0)).is_err().into()
    }
    let floats = repeat(32, |i| format!("ldarg x; ldc f64 {i}; add\n"));
    let (_, mut instance) = instance(&format!(
        "fn crowded(x: f64, n: i64): f64 {{ {floats} ldc i64 1; ldarg n; div; conv f64; {} ret }}",
        "mul; ".repeat(32)
    ));
    let mut kept: [f64; 8] = std::array::from_fn(|index| -(index as f64));
    let has_trapped: usize;
    // SAFETY: it is a call of a C function, which must keep these eight.
    unsafe {
        std::arch::asm!(
            "bl {}", sym traps,
            inout("x0") &raw mut instance => has_trapped,
            inout("d8") kept[0], inout("d9") kept[1], inout("d10") kept[2], inout("d11") kept[3],
            inout("d12") kept[4], inout("d13") kept[5], inout("d14") kept[6], inout("d15") kept[7],
            clobber_abi("C"),
        );
    }
    assert_eq!((has_trapped, kept), (1, std::array::from_fn(|index| -(index as f64))));
}
