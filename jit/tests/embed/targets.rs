//! Compiling for another processor or system.

use ilx_jit::runtime::image::Image;
use ilx_jit::{Error, Imports, Instance, Options, Program, Stage, Target, TargetError};

use crate::{call, compile_text, module};

const HALVE: &str = "fn halve(x: i64): i64 { ldarg x; ldc i64 2; div; ret }";

/// A triple for the other processor, what an image calls it, and how its functions start.
const OTHER: [&str; 3] = match cfg!(target_arch = "x86_64") {
    true => ["aarch64-unknown-linux-gnu", "aarch64-linux", "stp fp, lr"],
    false => ["x86_64-unknown-linux-gnu", "x86_64-linux", "pushq %rbp"],
};

#[test]
fn a_target_that_cannot_be_served_is_refused_by_name() {
    assert_eq!("arm 64".parse::<Target>(), Err(TargetError::NotATriple("arm 64".into())));
    for triple in [
        "riscv64gc-unknown-linux-gnu",
        "x86_64-pc-windows-msvc",
        "x86_64-unknown-linux-gnux32",
        "aarch64_be-unknown-linux-gnu",
        "aarch64-linux-android",
    ] {
        assert_eq!(triple.parse::<Target>(), Err(TargetError::Unsupported(triple.into())));
    }
}

#[test]
fn this_target_can_be_named() {
    let target = Target::default().to_string().parse().unwrap();
    let program = compile_text(HALVE, Options::default().target(target));
    let mut instance = Instance::new(&program, Imports::new()).unwrap();
    assert_eq!(call(&mut instance, "halve", 8).unwrap(), 4);
}

#[test]
fn the_other_processor_needs_the_feature() {
    let [triple, name, prologue] = OTHER;
    if !cfg!(feature = "cross") {
        return assert_eq!(triple.parse::<Target>(), Err(TargetError::NotBuiltIn(triple.into())));
    }
    let options = Options::default().target(triple.parse().unwrap());
    let listing = Program::listing(&module(HALVE), &options, Stage::Asm).unwrap();
    assert!(listing.contains(prologue), "{listing}");
    is_only_for_saving(&options, name);
}

#[test]
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
fn another_system_needs_no_feature() {
    let options = Options::default().target("aarch64-apple-darwin".parse().unwrap());
    is_only_for_saving(&options, "aarch64-macos");
}

fn is_only_for_saving(options: &Options, name: &str) {
    let program = compile_text(HALVE, options.clone());
    let refusal = Instance::new(&program, Imports::new()).unwrap_err();
    assert!(matches!(&refusal, Error::OtherTarget(it) if it == name), "{refusal}");

    let image = program.save().unwrap();
    assert_eq!(Image::read(&image).unwrap().platform.target, name);
    // SAFETY: `save` made these bytes.
    let (refusal, again) =
        unsafe { (ilx_jit::runtime::Program::load(&image).unwrap_err(), Program::load(&image)) };
    assert_eq!(refusal.to_string(), format!("the image is for {name}"));
    let mut instance = Instance::new(&again.unwrap(), Imports::new()).unwrap();
    assert_eq!(call(&mut instance, "halve", 8).unwrap(), 4);
}
