//! A unit as one compilation unit of DWARF 4: its line table, and an entry for each scope.

use gimli::write::{
    AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList, Sections,
    UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding, constants as dw};
use ilx::{Location, Name};
use ilx_lower::world::{Position, World};
use rustc_hash::FxHashMap;

use super::calls::LinesSeen;
use super::elf::Section;
use super::scopes::{Scope, Scopes};
use super::{Symbol, SymbolKind, address, c_string};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// The file of code that has no position, such as the prelude's. A debugger steps over a function
/// without lines, and so would step over the closure that it calls.
const NO_FILE: &str = "<ilx>";

pub(super) fn write(
    world: &World,
    symbols: &[Symbol],
    sections: &mut Sections<Section>,
) -> gimli::write::Result<()> {
    let mut writer = Writer::new(symbols.last().map_or(0, |last| last.code.end));
    for symbol in symbols {
        if let SymbolKind::Function(positions) = symbol.kind {
            writer.function(world, symbol, positions);
        }
    }
    writer.dwarf.write(sections)
}

struct Writer {
    dwarf: DwarfUnit,
    files: FxHashMap<Name, FileId>,
    /// For each function that is inlined somewhere, the entry that its copies refer to.
    origins: FxHashMap<Name, UnitEntryId>,
}

impl Writer {
    fn new(code_size: u32) -> Writer {
        // A debugger looks here for the files whose names are relative.
        let directory = std::env::current_dir().unwrap_or_else(|_| ".".into());
        let directory = directory.into_os_string().into_encoded_bytes();
        let mut dwarf = DwarfUnit::new(ENCODING);
        dwarf.unit.line_program = LineProgram::new(
            ENCODING,
            LineEncoding::default(),
            LineString::String(directory.clone()),
            None,
            LineString::String(NO_FILE.into()),
            None,
        );
        let root = dwarf.unit.root();
        let root = dwarf.unit.get_mut(root);
        let producer = concat!("ILX ", env!("CARGO_PKG_VERSION"));
        root.set(dw::DW_AT_producer, AttributeValue::String(producer.into()));
        // Under C's rules a debugger takes every name as it is written.
        root.set(dw::DW_AT_language, AttributeValue::Language(dw::DW_LANG_C));
        root.set(dw::DW_AT_name, AttributeValue::String(NO_FILE.into()));
        root.set(dw::DW_AT_comp_dir, AttributeValue::String(directory));
        root.set(dw::DW_AT_low_pc, AttributeValue::Address(address(0)));
        root.set(dw::DW_AT_high_pc, AttributeValue::Udata(code_size.into()));
        Writer { dwarf, files: FxHashMap::default(), origins: FxHashMap::default() }
    }

    fn function(&mut self, world: &World, symbol: &Symbol, positions: &[(u32, Position)]) {
        let nowhere = Location { file: NO_FILE.into(), line: 1, column: 0 };
        let frames_at = |position| {
            let frames = world.frames(position);
            frames.map(|(name, at)| (name, if at.line == 0 { &nowhere } else { at })).collect()
        };
        let mut rows: Vec<(u32, Vec<_>)> =
            positions.iter().map(|&(offset, position)| (offset, frames_at(position))).collect();
        // The prologue belongs to the outermost function of what follows it.
        let outermost = rows.first().and_then(|(_, frames)| frames.last().copied());
        rows.insert(0, (0, vec![outermost.unwrap_or((&symbol.name, &nowhere))]));

        let start = symbol.code.start;
        let size = symbol.code.end - start;
        let mut scopes = Scopes::default();
        self.dwarf.unit.line_program.begin_sequence(Some(address(start)));
        let mut lines = LinesSeen::default();
        for (index, (offset, frames)) in rows.iter().enumerate() {
            let end = rows.get(index + 1).map_or(size, |next| next.0);
            // The prologue is no place to stop, so its line does not count.
            let (frames, calls) =
                if index == 0 { (&frames[..], &[][..]) } else { lines.enter(frames) };
            calls.iter().rev().for_each(|(_, call)| self.line(*offset, call, false));
            scopes.add(start + offset..start + end, frames);
            self.line(*offset, frames[0].1, index == 1);
        }
        self.dwarf.unit.line_program.end_sequence(size.into());

        let mut entries = Vec::new();
        for scope in &scopes.all {
            let entry = self.scope(scope, &entries);
            entries.push(entry);
        }
    }

    fn line(&mut self, offset: u32, location: &Location, ends_prologue: bool) {
        let file = self.file(&location.file);
        let program = &mut self.dwarf.unit.line_program;
        let row = program.row();
        row.address_offset = offset.into();
        row.file = file;
        row.line = location.line.into();
        row.column = location.column.into();
        row.prologue_end = ends_prologue;
        program.generate_row();
    }

    /// `entries` are those of the scopes before this one.
    fn scope(&mut self, scope: &Scope, entries: &[UnitEntryId]) -> UnitEntryId {
        let id = match scope.caller {
            None => self.subprogram(scope.name),
            Some((caller, call)) => {
                let origin = self.origin(scope.name);
                let file = self.file(&call.file);
                let id = self.dwarf.unit.add(entries[caller], dw::DW_TAG_inlined_subroutine);
                let entry = self.dwarf.unit.get_mut(id);
                entry.set(dw::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
                entry.set(dw::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
                entry.set(dw::DW_AT_call_line, AttributeValue::Udata(call.line.into()));
                entry.set(dw::DW_AT_call_column, AttributeValue::Udata(call.column.into()));
                id
            }
        };
        // These count from the compilation unit's `low_pc`, so they need no relocation.
        let ranges = scope.ranges.iter();
        let ranges = ranges.map(|r| Range::OffsetPair { begin: r.start.into(), end: r.end.into() });
        let ranges = self.dwarf.unit.ranges.add(RangeList(ranges.collect()));
        self.dwarf.unit.get_mut(id).set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        id
    }

    fn subprogram(&mut self, name: &str) -> UnitEntryId {
        let name = self.dwarf.strings.add(c_string(name));
        let id = self.dwarf.unit.add(self.dwarf.unit.root(), dw::DW_TAG_subprogram);
        self.dwarf.unit.get_mut(id).set(dw::DW_AT_name, AttributeValue::StringRef(name));
        id
    }

    fn origin(&mut self, name: &Name) -> UnitEntryId {
        if let Some(&id) = self.origins.get(name) {
            return id;
        }
        let id = self.subprogram(name);
        let is_inlined = AttributeValue::Inline(dw::DW_INL_inlined);
        self.dwarf.unit.get_mut(id).set(dw::DW_AT_inline, is_inlined);
        self.origins.insert(name.clone(), id);
        id
    }

    fn file(&mut self, name: &Name) -> FileId {
        let program = &mut self.dwarf.unit.line_program;
        *self.files.entry(name.clone()).or_insert_with(|| {
            program.add_file(LineString::String(c_string(name)), program.default_directory(), None)
        })
    }
}
