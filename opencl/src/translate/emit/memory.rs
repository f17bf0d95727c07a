//! Buffers in C: their arrays, their elements, and atomics on those.

use ilx::{AtomicOp, CompareOp, Literal, Scalar, Space};
use ilx_lower::ssa::{Op, Value};
use ilx_lower::world::Table;

use super::arithmetic::reinterpret;
use super::{Emitter, Facet};
use crate::Layout;
use crate::translate::analysis::Kind;
use crate::translate::c::{Expr, Stmt, scalar_type, stored_type};

/// An item's place in its group and the group's size, over all three dimensions.
pub const GROUP_HELPERS: &str = "\
uint ilx_group_place(void)
{
    uint row = (uint)get_local_id(2) * (uint)get_local_size(1) + (uint)get_local_id(1);
    return row * (uint)get_local_size(0) + (uint)get_local_id(0);
}

uint ilx_group_items(void)
{
    return (uint)get_local_size(0) * (uint)get_local_size(1) * (uint)get_local_size(2);
}
";

/// Clang aligns each private array for vectors, and PoCL pads every item's copy to match.
const PRIVATE_ALIGNMENT: u64 = 16;

/// A driver may align each local array as its widest vector, `double16`.
pub const LOCAL_ALIGNMENT: u64 = 128;

const ENTRIES_PER_LINE: usize = 8;

fn qualifier(space: Space) -> &'static str {
    match space {
        Space::Global => "global",
        Space::Constant => "constant",
        Space::Local => "local",
        _ => "private",
    }
}

impl Emitter<'_> {
    fn layout(&self, kind: Kind) -> Layout {
        self.layouts.get(&kind.element).cloned().unwrap_or(Layout::Unit)
    }

    /// The type of a pointer to `value`'s elements, ready to have a name appended.
    pub(super) fn pointer_type(&mut self, value: Value, kind: Kind) -> String {
        let mut sources = self.facts.buffers.sources(value).filter(|origin| origin.kind == kind);
        let is_const = kind.space == Space::Global && sources.any(|origin| !origin.is_written);
        let element = match kind.space {
            Space::Global => self.structs.aligned_type_of(&self.layout(kind), &mut self.names),
            _ => self.structs.type_of(&self.layout(kind)),
        };
        format!("{} {}{element} *", qualifier(kind.space), if is_const { "const " } else { "" })
    }

    /// The `scalar` that a load, a store or an atomic works on.
    fn place(&mut self, inst: Value, scalar: Scalar) -> Expr {
        let func = &self.kernel.func;
        let (data, kind) = (&func.values[inst], Kind::accessed_by(func, inst).expect("an access"));
        let pointer = self.facet(data.args[0], Facet::Pointer(kind));
        let index = match self.number(data.args[1]) {
            Expr::Prefix(_, original) if self.keeps_value(data.args[1]) => *original,
            index => index,
        };
        let offset = match data.op {
            Op::LoadBuffer(part) | Op::StoreBuffer(part) => part.offset as usize,
            _ => 0,
        };
        let fields = self.structs.path(&self.layouts[&kind.element], offset, scalar);
        Expr::Element(
            [pointer, index].into(),
            fields.expect("an access is to a scalar of the element"),
        )
    }

    pub(super) fn load(&mut self, inst: Value) -> Expr {
        match self.scalar(inst) {
            Scalar::Bool => self.place(inst, Scalar::Bool).compare(CompareOp::Ne, Expr::int(0)),
            scalar => self.place(inst, scalar),
        }
    }

    pub(super) fn store(&mut self, inst: Value) -> Stmt {
        let value = self.kernel.func.values[inst].args[2];
        Stmt::Store(self.place(inst, self.scalar(value)), self.number(value))
    }

    pub(super) fn atomic(&mut self, inst: Value) -> Expr {
        let func = &self.kernel.func;
        let (Op::Atomic(op, scalar), operands) =
            (func.values[inst].op, &func.values[inst].args[2..])
        else {
            unreachable!("it is an atomic")
        };
        let space = qualifier(Kind::accessed_by(func, inst).expect("an access").space);
        let mut address = Expr::prefix("&", self.place(inst, scalar));
        let bits = match scalar {
            Scalar::F32 => Scalar::U32,
            Scalar::F64 => Scalar::U64,
            integer => integer,
        };
        let mut values: Vec<_> = operands.iter().map(|&v| self.number(v).exactly(scalar)).collect();
        if op == AtomicOp::CompareExchange && operands[0] == operands[1] && scalar.size() == 4 {
            // It changes nothing, and every device loads a word indivisibly.
            let ty = scalar_type(scalar);
            self.define(format!(
                "{ty} ilx_load_{space}_{ty}(volatile {space} {ty} *p)\n{{\n    return *p;\n}}\n"
            ));
            return Expr::call(format!("ilx_load_{space}_{ty}"), [address]);
        }
        if scalar.is_float() {
            address = address.cast(&format!("volatile {space} {} *", scalar_type(bits)));
            values = values.into_iter().map(|value| reinterpret(value, bits)).collect();
        }
        let name = match op {
            AtomicOp::Exchange => "xchg",
            AtomicOp::CompareExchange => "cmpxchg",
            _ => op.name(),
        };
        self.needs.atomics_64 |= scalar.size() == 8;
        let function = match op {
            _ if scalar.size() == 4 => format!("atomic_{name}"),
            AtomicOp::Add | AtomicOp::Sub | AtomicOp::Exchange | AtomicOp::CompareExchange => {
                format!("atom_{name}")
            }
            _ => self.wide_atomic(op, space, scalar_type(scalar)),
        };
        let old = Expr::Call(function, [address].into_iter().chain(values).collect());
        if scalar.is_float() { reinterpret(old, scalar) } else { old }
    }

    /// Defines one of the 64-bit atomics that few drivers have, by compare-and-exchange.
    fn wide_atomic(&mut self, op: AtomicOp, space: &str, ty: &str) -> String {
        let name = format!("ilx_atomic_{}_{space}_{ty}", op.name());
        let new = match op {
            AtomicOp::And => "old & x".into(),
            AtomicOp::Or => "old | x".into(),
            AtomicOp::Xor => "old ^ x".into(),
            _ => format!("{}(old, x)", op.name()),
        };
        self.define(format!(
            "\
{ty} {name}(volatile {space} {ty} *p, {ty} x)
{{
    for ({ty} old = *p;;) {{
        {ty} found = atom_cmpxchg(p, old, {new});
        if (found == old) return old;
        old = found;
    }}
}}
"
        ));
        name
    }

    /// Declares the array of a local or private buffer, and zeroes it. In a loop, a local one has
    /// just had a barrier.
    pub(super) fn new_buffer(&mut self, inst: Value, in_loop: bool, code: &mut Vec<Stmt>) {
        let Op::NewBuffer { space, element, stride, length } = self.kernel.func.values[inst].op
        else {
            unreachable!("it makes a buffer")
        };
        let (kind, bytes) = (Kind { space, element }, u64::from(stride) * u64::from(length));
        let (name, layout) = (self.name_of(inst).unwrap_or("array"), self.layout(kind));
        let name = self.names.fresh(name);
        self.add_array(inst, kind, Expr::Atom(name.clone()), length.into());
        let (ty, qualifier) = (self.structs.type_of(&layout), qualifier(space));
        let (start, step) = if space == Space::Local {
            self.needs.local_bytes += bytes.max(1).next_multiple_of(LOCAL_ALIGNMENT);
            self.define(GROUP_HELPERS.into());
            ("ilx_group_place()", " += ilx_group_items()")
        } else {
            self.needs.private_bytes += bytes.next_multiple_of(PRIVATE_ALIGNMENT);
            ("0", "++")
        };
        let slots = if bytes == 0 { 1 } else { length };
        self.arrays.push(Stmt::Text(format!("{qualifier} {ty} {name}[{slots}];")));

        let (units, count) = match layout {
            Layout::Scalar(_) => (name, length.into()),
            _ => (format!("(({qualifier} uchar *){name})"), bytes),
        };
        let zero =
            format!("for (uint ilx_i = {start}; ilx_i < {count}; ilx_i{step}) {units}[ilx_i] = 0;");
        match (space, in_loop) {
            (Space::Local, false) => self.group_setup.push(Stmt::Text(zero)),
            (Space::Local, true) => code.extend([Stmt::Text(zero), Stmt::Barrier]),
            _ => code.push(Stmt::Text(zero)),
        }
    }

    pub(super) fn constant_buffer(&mut self, inst: Value, table: Table) {
        let (scalar, ref entries) = self.kernel.lowerer.world().tables[table];
        // At the top level, a bare name could clash with any built-in.
        let name = self.names.fresh(&format!("table_{}", self.name_of(inst).unwrap_or_default()));
        let kind = self.facts.buffers.kinds(inst)[0];
        let mut pointer = Expr::Atom(name.clone());
        // C has no constant expression for a given NaN, nor NVIDIA's for infinity.
        let stored = match scalar {
            Scalar::F32 if entries.iter().any(|x| !f32::from_bits(x.bits() as u32).is_finite()) => {
                Scalar::U32
            }
            Scalar::F64 if entries.iter().any(|x| !f64::from_bits(x.bits()).is_finite()) => {
                Scalar::U64
            }
            _ => scalar,
        };
        if stored != scalar {
            pointer = pointer.cast(&self.pointer_type(inst, kind));
        }
        self.add_array(inst, kind, pointer, entries.len() as i64);
        self.needs.constant_bytes += u64::from(scalar.size()) * entries.len() as u64;
        self.needs.f64 |= scalar == Scalar::F64;

        let text = |entry: &Literal| {
            Expr::Literal(Literal::from_bits(stored, entry.bits())).text(&self.vars)
        };
        let line = |entries: &[Literal]| entries.iter().map(text).collect::<Vec<_>>().join(", ");
        let lines = entries.chunks(ENTRIES_PER_LINE).map(line).reduce(|a, b| a + ",\n    " + &b);
        let (ty, lines) = (stored_type(stored), lines.unwrap_or("0".into()));
        self.helpers.push(format!("constant {ty} {name}[] = {{\n    {lines}\n}};\n"));
    }

    fn add_array(&mut self, inst: Value, kind: Kind, pointer: Expr, length: i64) {
        self.known.insert((inst, Facet::Pointer(kind)), pointer);
        self.known.insert((inst, Facet::Number), Expr::int(length));
    }
}
