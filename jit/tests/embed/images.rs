//! Saving a program, and loading it with and without a compiler.

use std::sync::{Arc, Barrier, LazyLock};

use ilx_jit::runtime::image::{Image, Platform, Request, Unit};
use ilx_jit::runtime::{self, Compiler, Region, Units};
use ilx_jit::{
    Cpu, Error, Func, ImageError, Imports, Instance, Options, Program, Throw, TrapKind, Value,
    ValueType, ilx,
};

use crate::{call, compile, hooked, trap};

/// Of the guest, which has been asked for `same<array<str>>`.
static IMAGE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let program = compile(Options::default().collect_always(true));
    program.dynamic_function("same", &[ValueType::array(ValueType::Str)]).unwrap();
    program.save().unwrap()
});

/// `depth` is `n` for any `n`, by way of as many instances.
const NESTED: &str = "
    class Nest<T> [inner: T] {}
    fn descend<T>(x: T, n: i64): i64 {
      ldarg n; ldc i64 0; ceq; brtrue bottom
      ldarg x; newobj Nest<T>; ldarg n; ldc i64 1; sub; call descend<Nest<T>>; ldc i64 1; add; ret
    bottom:
      ldc i64 0; ret
    }
    fn depth(n: i64): i64 { ldunit; ldarg n; tail call descend<unit> }";

fn save(text: &str, options: Options) -> Vec<u8> {
    let module = ilx::parse("small.ilx", text).unwrap().verify().unwrap();
    Program::compile(&module, &options.prepare_image(true)).unwrap().save().unwrap()
}

fn small_image() -> Vec<u8> {
    save("fn halve(x: i64): i64 { ldc i64 100; ldarg x; div; ret }", Options::default())
}

fn without_compiler(image: &[u8]) -> Result<runtime::Program, Error> {
    // SAFETY: the image is from `save`, or fails its checksum, or is for another platform.
    unsafe { runtime::Program::load(image) }
}

fn with_compiler(image: &[u8]) -> Result<Program, Error> {
    // SAFETY: as above.
    unsafe { Program::load(image) }
}

#[track_caller]
fn refusal<T>(result: Result<T, Error>) -> ImageError {
    match result.map(drop) {
        Err(Error::Image(error)) => error,
        other => panic!("expected a refusal, found {other:?}"),
    }
}

#[test]
fn a_host_without_a_compiler_passes_values_closures_and_exceptions() {
    let program = without_compiler(&IMAGE).unwrap();
    let mut instance =
        hooked(&program, |store, x| Err(Throw(store.boxed(&ValueType::I64, x)?).into()));

    let radius = instance.call("radius", &[Value::Union(1, vec![2.5.into()])]);
    assert_eq!(radius.unwrap(), 2.5.into());
    let same = program
        .generic_function::<(Vec<&str>,), Vec<String>>("same", &[ValueType::array(ValueType::Str)]);
    assert_eq!(same.unwrap().call(&mut instance, (vec!["a", "b"],)).unwrap(), ["a", "b"]);

    let twice = program.function::<(Func<(i64,), i64>, i64), i64>("twice").unwrap();
    assert_eq!(twice.call(&mut instance, (Func::new(|_, (x,): (i64,)| Ok(x * x)), 3)).unwrap(), 81);
    let adder = program.function::<(i64,), Func<(i64, i64), i64>>("adder").unwrap();
    let add = adder.call(&mut instance, (100,)).unwrap();
    let direct = compile(Options::default());
    let mut reference = hooked(&direct, |_, x| Ok(x));
    let expected = direct.function::<(i64,), Func<(i64, i64), i64>>("adder").unwrap();
    let expected = expected.call(&mut reference, (100,)).unwrap().call(&mut reference, (20, 3));
    assert_eq!(add.call(&mut instance, (20, 3)).unwrap(), expected.unwrap());

    let thrown = call(&mut instance, "through", 7).unwrap_err();
    assert_eq!(instance.read::<i64>(thrown.exception().unwrap()).unwrap(), 7);
    let thrown = instance.call("raise_counter", &[]).unwrap_err();
    let described = instance.describe(thrown.exception().unwrap()).unwrap();
    assert!(described.starts_with("Counter [name: \"oops\", "), "{described}");
}

#[test]
fn what_was_not_saved_needs_a_compiler() {
    let ask = |program: &runtime::Program| {
        program.generic_function::<(f32,), f32>("same", &[ValueType::F32])
    };
    assert_eq!(
        ask(&without_compiler(&IMAGE).unwrap()).unwrap_err().to_string(),
        "the image was saved without the code of `same<f32>`, and this host has no compiler"
    );
    let program = with_compiler(&IMAGE).unwrap();
    assert_eq!(
        ask(&program).unwrap().call(&mut hooked(&program, |_, x| Ok(x)), (1.5,)).unwrap(),
        1.5
    );
    assert!(ask(&without_compiler(&program.save().unwrap()).unwrap()).is_ok());
}

#[test]
fn a_loaded_program_goes_on_compiling_on_first_use() {
    let mut image = save(NESTED, Options::default().entry_points(["depth"]));
    let bare = without_compiler(&image).unwrap();
    assert!(bare.needs_compiler());
    assert!(!without_compiler(&small_image()).unwrap().needs_compiler());
    let error = call(&mut Instance::new(&bare, Imports::new()).unwrap(), "depth", 10).unwrap_err();
    assert!(error.to_string().contains("this host has no compiler"), "{error}");

    for depth in [10, 20] {
        let program = with_compiler(&image).unwrap();
        assert_eq!(
            call(&mut Instance::new(&program, Imports::new()).unwrap(), "depth", depth).unwrap(),
            depth
        );
        image = program.save().unwrap();
    }
    let bare = without_compiler(&image).unwrap();
    assert_eq!(call(&mut Instance::new(&bare, Imports::new()).unwrap(), "depth", 20).unwrap(), 20);
}

#[test]
fn an_image_holds_no_address() {
    let module = ilx::parse("guest.ilx", include_str!("guest.ilx")).unwrap().verify().unwrap();
    let options = Options::default().optimise(false).prepare_image(true);
    let programs = [(); 2].map(|()| Program::compile(&module, &options).unwrap());
    assert!(programs[0].save().unwrap() == programs[1].save().unwrap());
}

#[test]
fn an_image_that_is_cut_short_or_damaged_is_refused() {
    let image = small_image();
    assert_eq!(refusal(with_compiler(b"")), ImageError::NotAnImage);
    assert_eq!(refusal(with_compiler(b"fn main(): unit { ldunit; ret }")), ImageError::NotAnImage);
    assert_eq!(refusal(with_compiler(&[&image[..], b"\n"].concat())), ImageError::Damaged);
    for index in (1..64).chain((64..image.len()).step_by(37)) {
        assert_eq!(refusal(with_compiler(&image[..index])), ImageError::Truncated(index));
        let mut damaged = image.clone();
        damaged[index] ^= 0x10;
        let error = refusal(without_compiler(&damaged));
        assert!(index < 24 || error == ImageError::Damaged, "{error}");
    }
}

#[test]
fn an_image_from_elsewhere_is_compiled_again_or_refused_by_name() {
    let saved = small_image();
    let here = || Platform::here(Vec::new());
    for (platform, name) in [
        (Platform { release: "0.0.1".into(), ..here() }, "the image is for ILX 0.0.1"),
        (Platform { target: "riscv64-linux".into(), ..here() }, "the image is for riscv64-linux"),
        (
            Platform::here(vec!["avx9".into()]),
            "the code is for a CPU with avx9, which this one lacks",
        ),
    ] {
        let image =
            Image { platform, native: b"unreadable", ..Image::read(&saved).unwrap() }.to_bytes();
        let message = refusal(without_compiler(&image)).to_string();
        assert!(message.starts_with(name), "{message}");

        let mut instance = Instance::new(&with_compiler(&image).unwrap(), Imports::new()).unwrap();
        assert_eq!(call(&mut instance, "halve", 2).unwrap(), 50);
        let error = call(&mut instance, "halve", 0).unwrap_err();
        assert_eq!(error.to_string(), "trap: divide by zero\n  in halve at small.ilx:1:47");
    }
}

#[test]
fn an_image_from_another_build_of_the_compiler_is_compiled_again() {
    let saved = small_image();
    let mut image = Image { native: b"unreadable", ..Image::read(&saved).unwrap() };
    image.options.iter_mut().find(|(name, _)| name == "compiler").unwrap().1 = "0".into();
    let program = with_compiler(&image.to_bytes()).unwrap();
    assert_eq!(
        call(&mut Instance::new(&program, Imports::new()).unwrap(), "halve", 2).unwrap(),
        50
    );
}

#[test]
fn an_images_text_may_be_longer_than_a_source_file() {
    let text = format!("?{}", " ".repeat(ilx::limits::FILE_BYTES));
    assert!(ilx::parse("long.ilx", &text).unwrap_err().to_string().contains("too many bytes"));
    assert!(
        !ilx::parse_printed("long.ilx", &text).unwrap_err().to_string().contains("too many bytes")
    );
}

#[test]
fn a_missing_import_is_located_in_the_source() {
    let program = without_compiler(&IMAGE).unwrap();
    let expected =
        Instance::new(&compile(Options::default()), Imports::new()).unwrap_err().to_string();
    assert!(expected.starts_with("guest.ilx:9:"), "{expected}");
    assert_eq!(Instance::new(&program, Imports::new()).unwrap_err().to_string(), expected);
}

#[test]
fn portable_code_uses_no_later_extension() {
    let image = save("fn one(): i64 { ldc i64 1; ret }", Options::default().cpu(Cpu::Portable));
    let mut features = Image::read(&image).unwrap().platform.features;
    features.sort();
    let x86_64_v2 = ["cmpxchg16b", "popcnt", "sse3", "sse41", "sse42", "ssse3"];
    assert_eq!(features, if cfg!(target_arch = "x86_64") { &x86_64_v2[..] } else { &[] });
}

#[test]
fn a_failed_save_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let program = with_compiler(&small_image()).unwrap();
    let path = folder.path().join("halve.ilxi");
    program.save_file(&path).unwrap();
    // SAFETY: it has just been saved.
    assert!(unsafe { runtime::Program::load_file(&path) }.is_ok());

    std::fs::create_dir(folder.path().join("taken")).unwrap();
    assert!(program.save_file(folder.path().join("taken")).is_err());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

/// Says when it has been asked for a unit, waits to be released, and fails.
struct Stalling(Barrier);

// SAFETY: it supplies nothing.
unsafe impl Compiler for Stalling {
    fn extend(&self, _: &Request, _: &Units, _: &mut Region) -> Result<Unit, Error> {
        self.0.wait();
        self.0.wait();
        Err(Error::NoCompiler("stalled".into()))
    }

    fn fork(self: Arc<Self>, _: &Units) -> Box<dyn runtime::Linker> {
        unreachable!("the program is not live")
    }
}

#[test]
fn traps_and_collections_do_not_wait_for_the_compiler() {
    let compiler = Arc::new(Stalling(Barrier::new(2)));
    let image = Image::read(&IMAGE).unwrap();
    // SAFETY: the image is from `save`.
    let program = unsafe { runtime::Program::from_image(&image, Some(compiler.clone())) }.unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| program.dynamic_function("same", &[ValueType::F32]).unwrap_err());
        compiler.0.wait();
        let mut instance = hooked(&program, |_, x| Ok(x));
        let divided = instance.call("divide", &[1i64.into(), 0i64.into()]);
        let raised = call(&mut instance, "raise", 1);
        compiler.0.wait();
        assert_eq!(
            [trap(divided), trap(raised.map(Value::from))],
            [TrapKind::DivideByZero, TrapKind::UncaughtException]
        );
    });
}

#[test]
fn a_unit_that_fails_leaves_the_program_usable() {
    let text = format!("{NESTED} fn same<T>(x: T): T {{ ldarg x; ret }}");
    let module = ilx::parse("nested.ilx", &text).unwrap().verify().unwrap();
    let program = Program::compile(&module, &Options::default().optimise(false)).unwrap();
    let mut instance = Instance::new(&program, Imports::new()).unwrap();
    assert_eq!(call(&mut instance, "depth", 10).unwrap(), 10);

    // A few levels below this type, an instance is past the limit on nesting.
    let nest = |inner| ValueType::Named("Nest".into(), vec![inner]);
    let deep = (1..ilx::limits::TYPE_DEPTH).fold(ValueType::Unit, |inner, _| nest(inner));
    let descend = stacker::grow(64 << 20, || program.dynamic_function("descend", &[deep])).unwrap();
    for _ in 0..2 {
        let error = descend.call(&mut instance, [Value::Null, 10i64.into()]).unwrap_err();
        assert!(error.to_string().contains("nested too deeply"), "{error}");
    }
    assert_eq!(call(&mut instance, "depth", 20).unwrap(), 20);
    let same = program.generic_function::<(u8,), u8>("same", &[ValueType::U8]).unwrap();
    assert_eq!(same.call(&mut instance, (7,)).unwrap(), 7);
}
