//! What users stored with a release still opens: `tests/stored`.
//! `CONTRIBUTING.md` says how to add to it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ilx::Verified;
use ilx::host::Imports;
use ilx_jit::{Cpu, Error, ImageError, Instance, Options, Program, runtime};
use ilx_ocaml::Streams;
use ilx_tests::{Captured, verified};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("stored").join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(stored(name)).unwrap()
}

/// The images of the program `name`, one from each release.
fn images(name: &str) -> Vec<PathBuf> {
    let releases = fs::read_dir(stored("images")).unwrap();
    let images: Vec<_> = releases.map(|release| release.unwrap().path().join(name)).collect();
    assert!(!images.is_empty());
    images
}

fn load(image: &Path) -> Program {
    // SAFETY: a release saved it.
    unsafe { Program::load_file(image) }.unwrap()
}

fn check_adder(program: &runtime::Program) {
    let mut instance = Instance::new(program, Imports::new()).unwrap();
    let share = program.function::<(i64, i64), i64>("share").unwrap();
    assert_eq!(share.call(&mut instance, (80, 2)).unwrap(), 42);
    let error = share.call(&mut instance, (80, 0)).unwrap_err();
    assert!(error.to_string().contains("adder.ilx:6"), "{error}");
    assert!(program.function::<(i64,), i64>("hidden").is_err(), "it keeps its entry points");
}

#[test]
fn an_image_of_a_module_runs() {
    images("adder.image").iter().for_each(|image| check_adder(&load(image)));
}

#[test]
fn a_host_without_a_compiler_runs_an_image_or_names_its_platform() {
    for image in images("adder.image") {
        // SAFETY: a release saved it.
        match unsafe { runtime::Program::load_file(image) } {
            Ok(program) => check_adder(&program),
            Err(Error::Image(ImageError::Release(_) | ImageError::Target(_))) => {}
            Err(other) => panic!("{other}"),
        }
    }
}

#[test]
fn an_image_of_an_ocaml_program_runs() {
    for image in images("library.image") {
        let output = Captured::default();
        let streams = Streams::new(io::empty(), output.clone(), io::sink());
        let imports = ilx_ocaml::imports(["library.ml"], &streams);
        let result = Instance::new(&load(&image), imports).unwrap().run_main();
        assert_eq!(streams.finish(result).unwrap(), 0);
        assert_eq!(String::from_utf8(output.take()).unwrap(), read("library.expected"));
    }
}

#[test]
fn the_imports_of_ocamls_library_keep_their_names_and_types() {
    let program = Program::compile(&verified(&read("ocaml_imports.ilx")), &Options::default());
    let streams = Streams::new(io::empty(), io::sink(), io::sink());
    Instance::new(&program.unwrap(), ilx_ocaml::imports(["program"], &streams)).unwrap();
}

#[test]
#[ignore = "writes the images of this release"]
fn store_this_release() {
    let folder = stored("images").join(runtime::RELEASE);
    fs::create_dir_all(&folder).unwrap();
    let store = |name, module: Verified, entry| {
        let options = Options::default().entry_points([entry]).cpu(Cpu::Portable);
        Program::compile(&module, &options).unwrap().save_file(folder.join(name)).unwrap();
    };
    let adder = ilx::parse("adder.ilx", &read("adder.ilx")).unwrap().verify().unwrap();
    store("adder.image", adder, "share");
    store("library.image", ilx_ocaml::compile("library.ml", &read("library.ml")).unwrap(), "main");
}
