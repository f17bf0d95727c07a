//! The relocatable ELF file that holds a unit's symbols and DWARF.

use gimli::LittleEndian;
use gimli::write::{EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections};
use object::write::{self, Object, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use super::{Symbol, c_string};

/// A section of DWARF as it is written.
#[derive(Clone)]
pub(super) struct Section {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Default for Section {
    fn default() -> Section {
        Section { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

pub(super) fn write(
    architecture: Architecture,
    symbols: &[Symbol],
    sections: &Sections<Section>,
) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    // A debugger reads the code from the process, so this section has a size and no contents.
    let text = object.add_section(Vec::new(), b".text".into(), SectionKind::UninitializedData);
    object.append_section_bss(text, symbols.last().map_or(0, |last| last.code.end).into(), 1);
    object.section_mut(text).flags =
        SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into() };
    for Symbol { name, code, .. } in symbols {
        object.add_symbol(write::Symbol {
            name: c_string(name),
            value: code.start.into(),
            size: (code.end - code.start).into(),
            kind: SymbolKind::Text,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
    }

    let mut written = Vec::new();
    let Ok(()) = sections.for_each(|name, section| {
        if !section.bytes.slice().is_empty() {
            let id = object.add_section(Vec::new(), name.name().into(), SectionKind::Debug);
            object.append_section_data(id, section.bytes.slice(), 1);
            written.push((name, id, &section.relocations));
        }
        Ok::<_, std::convert::Infallible>(())
    });
    for &(_, id, relocations) in &written {
        for relocation in relocations {
            let target = match relocation.target {
                RelocationTarget::Symbol(_) => text,
                RelocationTarget::Section(name) => {
                    written.iter().find(|other| other.0 == name).expect("it is not empty").1
                }
            };
            let relocation = write::Relocation {
                offset: relocation.offset as u64,
                symbol: object.section_symbol(target),
                addend: relocation.addend,
                flags: RelocationFlags::Generic {
                    kind: RelocationKind::Absolute,
                    encoding: RelocationEncoding::Generic,
                    size: relocation.size * 8,
                },
            };
            object.add_relocation(id, relocation).expect("ELF has absolute relocations");
        }
    }
    object.write().expect("the object is well formed")
}
