//! The program inside an executable that `ilx build` wrote.
//!
//! Such an executable is a copy of a *carrier*, which is `ilx-launcher` or `ilx` itself, with two
//! changes: it has one more ELF section, which holds the program's image, and its [`Mark`] says so.
//! Being sections, both survive `strip`.

use std::fs::File;
use std::io;
use std::process::ExitCode;

use clap::ValueEnum;
use ilx_runtime::{Instance, Program};
use object::NativeEndian;
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};

use crate::failure::Failure;
use crate::host::{Host, Language, with_thrown};

/// The running executable, even if its name has since been given to another file. For a program that
/// was started through `ld.so`, it is that loader.
pub const OWN_FILE: &str = "/proc/self/exe";

pub const IMAGE_SECTION: &str = ".ilx.image";
pub const MARK_SECTION: &str = ".ilx.mark";

/// The language of the program, or 0 for none, and then the [build](crate::BUILD), padded with zeros.
pub type Mark = [u8; 64];

#[unsafe(link_section = ".ilx.mark")]
static MARK: Mark = mark(None);

/// The mark of a carrier of this build with a program in `language`.
pub const fn mark(language: Option<Language>) -> Mark {
    let mut mark = [0; size_of::<Mark>()];
    let [first, rest @ ..] = &mut mark;
    if let Some(language) = language {
        *first = language as u8;
    }
    let build = crate::BUILD.as_bytes();
    rest.split_at_mut(build.len()).0.copy_from_slice(build);
    mark
}

/// Runs the program that this executable carries, if it has one, on the process's arguments.
pub fn run_own_program(
    load: impl FnOnce(&[u8]) -> Result<Program, ilx_runtime::Error>,
) -> Option<Result<ExitCode, Failure>> {
    // SAFETY: it is a static. The read is volatile because the file is changed after linking.
    let own_mark = unsafe { std::ptr::read_volatile(&MARK) };
    let is_marked = |&&language: &&Language| own_mark[0] == language as u8;
    let language = *Language::value_variants().iter().find(is_marked)?;
    Some(load_own_program(load).and_then(|program| {
        let (imports, host) = Host::new(language, std::env::args_os());
        let mut instance = Instance::new(&program, imports)?;
        let outcome = instance.run_main();
        host.finish(outcome.map_err(|error| with_thrown(error, |handle| instance.describe(handle))))
    }))
}

fn load_own_program(
    load: impl FnOnce(&[u8]) -> Result<Program, ilx_runtime::Error>,
) -> Result<Program, Failure> {
    let unreadable = |cause| Failure::Read { name: "this executable".into(), cause };
    // SAFETY: the system lets nobody write to an executable while it runs.
    let file = File::open(OWN_FILE).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    let file = &*file.map_err(unreadable)?;
    let image =
        section(file, IMAGE_SECTION).and_then(|header| header.data(NativeEndian, file).ok());
    let missing = || io::Error::other("its program is missing, so it is truncated or damaged");
    Ok(load(image.ok_or_else(missing).map_err(unreadable)?)?)
}

/// The header of a section of an ELF file, if the file is whole and has that section.
pub fn section<'a>(file: &'a [u8], name: &str) -> Option<&'a SectionHeader64<NativeEndian>> {
    let sections =
        FileHeader64::<NativeEndian>::parse(file).ok()?.sections(NativeEndian, file).ok()?;
    Some(sections.section_by_name(NativeEndian, name.as_bytes())?.1)
}
