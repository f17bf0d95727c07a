//! Flat types as C structs, whose natural layout is the flat one.

use ilx::Scalar;
use rustc_hash::FxHashMap;

use crate::signature::Part;
use crate::translate::c::{Names, stored_type};
use crate::{Layout, Record};

#[derive(Default)]
pub struct Structs {
    /// Each comes after those that it uses.
    pub definitions: Vec<String>,
    pub has_f64: bool,
    tags: Names,
    known: FxHashMap<Layout, String>,
    aligned: FxHashMap<Layout, String>,
}

/// The widest load of a GPU. OpenCL starts each buffer at a multiple of at least 64 bytes.
const WIDEST_LOAD: usize = 16;

impl Structs {
    /// The C type of a buffer's element. C has no empty types, so a byte stands in for those.
    pub fn type_of(&mut self, layout: &Layout) -> String {
        if let Some(known) = self.known.get(layout) {
            return known.clone();
        }
        let (name, members) = match layout {
            Layout::Scalar(scalar) => {
                self.has_f64 |= *scalar == Scalar::F64;
                return stored_type(*scalar).into();
            }
            Layout::Struct(record) if !is_empty(layout) => (&record.name, self.members(record)),
            Layout::Union(name, cases) => {
                let payloads = payloads(cases).into_iter().map(|(name, case)| {
                    format!("    struct {{ {} }} {name};", self.members(case).join(" "))
                });
                let mut lines: Vec<_> = payloads.collect();
                if !lines.is_empty() {
                    lines = [vec!["union {".into()], lines, vec!["} as;".into()]].concat();
                }
                (name, [vec!["uint tag;".into()], lines].concat())
            }
            _ => return "uchar".into(),
        };
        let ty = format!("struct {}", self.tags.fresh(name));
        self.definitions.push(format!("{ty} {{\n    {}\n}};\n", members.join("\n    ")));
        self.known.entry(layout.clone()).or_insert(ty).clone()
    }

    /// As [`Structs::type_of`], in a buffer that the host lends. There a pair of floats lies at a
    /// multiple of eight bytes, and a driver that is told so moves both with one instruction.
    pub fn aligned_type_of(&mut self, layout: &Layout, names: &mut Names) -> String {
        let (ty, extent) = (self.type_of(layout), layout.extent());
        let alignment = 1 << (extent.size() | WIDEST_LOAD).trailing_zeros();
        let Some(tag) = ty.strip_prefix("struct ").filter(|_| alignment > extent.align()) else {
            return ty;
        };
        let define = || {
            let name = names.fresh(&format!("{tag}_aligned"));
            let attribute = format!("__attribute__((aligned({alignment})))");
            self.definitions.push(format!("typedef {ty} {attribute} {name};\n"));
            name
        };
        self.aligned.entry(layout.clone()).or_insert_with(define).clone()
    }

    fn members(&mut self, record: &Record) -> Vec<String> {
        let declare = |(name, field, _)| format!("{} {name};", self.type_of(field));
        fields(record, 0).into_iter().map(declare).collect()
    }

    /// The way to the `scalar` at `offset` in a `layout`, such as `.centre.x`. Where cases overlap,
    /// it is through the first that has one there.
    pub fn path(&self, layout: &Layout, offset: usize, scalar: Scalar) -> Option<String> {
        path(layout, offset, &|found| found == scalar)
    }
}

fn path(layout: &Layout, offset: usize, fits: &impl Fn(Scalar) -> bool) -> Option<String> {
    let within = |record, start| {
        let (name, field, start) =
            fields(record, start).into_iter().rfind(|field| field.2 <= offset)?;
        Some(format!(".{name}{}", path(field, offset - start, fits)?))
    };
    match layout {
        Layout::Unit => None,
        Layout::Scalar(scalar) => (offset == 0 && fits(*scalar)).then(String::new),
        Layout::Struct(record) => within(record, 0),
        Layout::Union(..) if offset == 0 => fits(Scalar::U32).then(|| ".tag".into()),
        Layout::Union(_, cases) => payloads(cases).into_iter().find_map(|(name, case)| {
            Some(format!(".as.{name}{}", within(case, layout.extent().payload_offset())?))
        }),
    }
}

/// A name for each of the `count` slots of the parameter `name`, after the field that it holds.
pub fn slot_names(name: &str, layout: &Layout, parts: &[Part], count: usize) -> Vec<String> {
    let mut names = vec![format!("{name}_payload"); count];
    for part in parts {
        if let Part::Scalar { offset, slot } = *part {
            names[slot] = format!("{name}{}", path(layout, offset, &|_| true).unwrap_or_default());
        }
    }
    names
}

fn is_empty(layout: &Layout) -> bool {
    layout.extent().size() == 0
}

/// The fields that take space, with their C names and offsets.
fn fields(record: &Record, start: usize) -> Vec<(String, &Layout, usize)> {
    let mut names = Names::default();
    let solid = record.placed(start).filter(|(_, field, _)| !is_empty(field));
    solid.map(|(name, field, offset)| (names.fresh(name), field, offset)).collect()
}

/// The cases that take space, with their C names.
fn payloads(cases: &[Record]) -> Vec<(String, &Record)> {
    let mut names = Names::default();
    let solid = cases.iter().filter(|case| case.extent().size() > 0);
    solid.map(|case| (names.fresh(&case.name), case)).collect()
}
