//! Edits to a linked ELF file that leave its segments, and so what the system loads, where they are.

use ilx_cli::executable::section;
use object::elf::{FileHeader64, SHT_PROGBITS, SHT_SYMTAB, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{NativeEndian as Native, U32, U64, pod};

/// The bytes of a section, if `file` is an ELF file that has it.
pub fn contents<'a>(file: &'a mut [u8], name: &str) -> Option<&'a mut [u8]> {
    let (start, size) = section(file, name)?.file_range(Native)?;
    file.get_mut(start as usize..)?.get_mut(..size as usize)
}

/// Appends a section that is not loaded, and after it new copies of the two tables that list
/// sections. `file` is one in which [`contents`] has found something. Unless it `keeps_symbols`, it
/// loses its symbol table, which is a quarter of a launcher.
pub fn add_section(file: &mut Vec<u8>, name: &str, contents: &[u8], keeps_symbols: bool) {
    const WHOLE: &str = "the file's tables have been read before";
    let mut header = *FileHeader64::<Native>::parse(&**file).expect(WHOLE);
    let mut sections = header.section_headers(Native, &**file).expect(WHOLE).to_vec();
    let names_index = header.shstrndx(Native, &**file).expect(WHOLE) as usize;
    let mut names = sections[names_index].data(Native, &**file).expect(WHOLE).to_vec();

    let symbols = sections.iter().position(|it| it.sh_type(Native) == SHT_SYMTAB);
    if let Some(symbols) = symbols.filter(|_| !keeps_symbols) {
        // Their headers stay as blanks, so that no other section changes its number.
        let strings = sections[symbols].sh_link(Native) as usize;
        let unused = [symbols, strings].into_iter().filter(|&index| index != names_index);
        unused.for_each(|index| sections[index] = sections[0]);
        sections[names_index].sh_offset.set(Native, 0);
        let segments = header.program_headers(Native, &**file).expect(WHOLE).iter();
        let ranges = sections.iter().filter_map(|it| it.file_range(Native));
        let ranges = ranges.chain(segments.map(|it| it.file_range(Native)));
        file.truncate(ranges.map(|(start, size)| start + size).fold(0, u64::max) as usize);
    }

    sections.push(SectionHeader64 {
        sh_name: U32::new(Native, names.len() as u32),
        sh_type: U32::new(Native, SHT_PROGBITS),
        sh_offset: U64::new(Native, append(file, contents, 1)),
        sh_size: U64::new(Native, contents.len() as u64),
        sh_addralign: U64::new(Native, 1),
        // The first section is always blank.
        ..sections[0]
    });
    names.extend(name.bytes().chain([0]));
    sections[names_index].sh_offset.set(Native, append(file, &names, 1));
    sections[names_index].sh_size.set(Native, names.len() as u64);
    header.e_shoff.set(Native, append(file, pod::bytes_of_slice(&sections), 8));
    header.e_shnum.set(Native, sections.len() as u16);
    file[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
}

/// Gives the offset at which `bytes` now are.
fn append(file: &mut Vec<u8>, bytes: &[u8], alignment: usize) -> u64 {
    let start = file.len().next_multiple_of(alignment);
    file.resize(start, 0);
    file.extend_from_slice(bytes);
    start as u64
}
