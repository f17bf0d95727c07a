//! Whatever the verifier accepts of an edited module erases, and runs the same on every engine.

#![no_main]

use std::sync::LazyLock;

use ilx::host::Imports;
use ilx::{BodyId, CompareOp, Instr, Module, Type, Verified};
use ilx_erase::Mode;
use ilx_tests::{Call, Engine, generate::generate, interpret_briefly, verified};
use libfuzzer_sys::arbitrary::Unstructured;

/// The fixtures that are not refused, and some generated modules.
static SEEDS: LazyLock<Vec<Module>> = LazyLock::new(|| {
    let fixtures = ilx_tests::fixtures().into_iter().filter(|f| f.refused_at().is_none());
    let generated = (0..20).map(|seed| generate(seed).text());
    let texts = fixtures.map(|fixture| fixture.text).chain(generated);
    texts.map(|text| verified(&text).into_module()).collect()
});

const COMPILED: &[Engine] = &[
    Engine::Unoptimised,
    Engine::Optimised(Mode::Classes),
    Engine::Optimised(Mode::Pointers),
    Engine::Rechecking,
    Engine::OpenWorld,
    Engine::Collecting,
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = Unstructured::new(bytes);
    let mut module = input.choose(&SEEDS).expect("there are seeds").clone();
    // Compiling takes most of the time, so each input tries one way of doing it.
    let compiled = *input.choose(COMPILED).expect("there are engines");
    // Most edits are refused. Those are undone, so that the others can add up.
    let mut accepted = None;
    while !input.is_empty() {
        let mut edited = module.clone();
        if ilx_fuzz::mutate(&mut edited, &mut input).is_ok() {
            match edited.clone().verify() {
                Ok(verified) => (module, accepted) = (edited, Some(verified)),
                Err(error) => drop((error.to_string(), edited.to_string())),
            }
        }
    }
    if let Some(module) = accepted {
        if std::env::var_os("ILX_FUZZ_PRINT").is_some() {
            println!("{module}");
        }
        ilx_fuzz::check_prints_and_erases(&module);
        compare_engines(&module, compiled);
    }
});

fn compare_engines(module: &Verified, compiled: Engine) {
    let imports = Imports::standard(std::rc::Rc::new(std::io::sink().into()));
    let main = module.function_named("main").map(|id| &module[id]);
    let can_run = main.is_some_and(|main| main.generics.is_empty() && main.result == Type::UNIT);
    if !can_run || imports.check(module).is_err() || may_be_unfixed(module) {
        ilx_jit::Program::compile(module, &Default::default()).expect("it compiles");
        return;
    }
    let expected = interpret_briefly(module, &[Call::to("main")]).remove(0);
    if expected.is_fixed_by_the_language() {
        for engine in [Engine::Erased(Mode::Classes), Engine::Erased(Mode::Pointers), compiled] {
            let found = engine.run(module);
            assert!(expected == found, "{engine}: {}", expected.difference(&found));
        }
    }
}

/// Whether `module` compares what may be immutable data, looks at the bits of a float, or has weak
/// references or identity hashes.
fn may_be_unfixed(module: &Verified) -> bool {
    let closures = module.type_ids().map(BodyId::Closure);
    closures.chain(module.function_ids().map(BodyId::Function)).any(|id| {
        let code = module.body(id).map_or(&[][..], |body| &body.code);
        code.iter().enumerate().any(|(index, (instr, _))| {
            let top = module.stacks(id).before(index).and_then(|stack| stack.iter().next());
            match (instr, top) {
                (Instr::Compare(CompareOp::Eq | CompareOp::Ne), Some(ty)) => {
                    ty.as_scalar().is_none() && ty != Type::STR
                }
                (Instr::Bitcast(_), Some(ty)) => ty == Type::F32 || ty == Type::F64,
                (Instr::NewWeak(_) | Instr::IdentityHash(_), _) => true,
                _ => false,
            }
        })
    })
}
