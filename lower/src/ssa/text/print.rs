//! Writes a function as text.

use std::fmt::{self, Display, Formatter};

use ilx::{Literal, Scalar, Type};

use super::Symbols;
use crate::ssa::*;

/// The function `func`, under the word that `symbols` has for `id`.
pub struct Listing<'a> {
    pub id: Func,
    pub func: &'a Function,
    pub symbols: &'a Symbols,
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let results = joined(self.func.results.iter());
        writeln!(f, "{} -> ({results}) {{", self.symbols.functions[self.id])?;
        for (block, data) in &self.func.blocks {
            let params = joined(data.params.iter().map(|&param| self.declaration(param)));
            writeln!(f, "{block}({params}):")?;
            for &inst in &data.insts {
                let ValueData { op, args, ty, .. } = &self.func.values[inst];
                f.write_str("  ")?;
                if *ty != Ty::Void {
                    write!(f, "{} = ", self.declaration(inst))?;
                }
                writeln!(f, "{}({})", self.op(*op), self.values(args))?;
            }
            writeln!(f, "  {}", self.exit(&data.exit))?;
        }
        writeln!(f, "}}")
    }
}

impl Listing<'_> {
    fn declaration(&self, value: Value) -> String {
        let ValueData { ty, shape, .. } = self.func.values[value];
        match shape {
            Some(shape) => format!("{value}: {ty} {}", self.symbols.shapes[shape]),
            None => format!("{value}: {ty}"),
        }
    }

    fn op(&self, op: Op) -> String {
        let shapes = &self.symbols.shapes;
        let mutable = |is_mutable| if is_mutable { "_mut" } else { "" };
        let part = |BufferPart { element, stride, offset }| {
            format!("{} {stride} {offset}", element_word(element))
        };
        match op {
            Op::Param => "param".into(),
            Op::Const(_) => "const".into(),
            Op::Unary(op) => op.name().into(),
            Op::Binary(op) => op.name().into(),
            Op::Overflows(op) => format!("overflows {}", op.wrapping().name()),
            Op::Compare(op) => op.name().into(),
            Op::Below => "below".into(),
            Op::Convert => "conv".into(),
            Op::Bitcast => "bitcast".into(),
            Op::Math(op) => format!("math {}", op.name()),
            Op::Select => "select".into(),
            Op::TrapIf { when: true, trap } => format!("trap_if {trap}"),
            Op::TrapIf { when: false, trap } => format!("trap_unless {trap}"),
            Op::Assert(Claim::Equal, pass) => format!("assert_equal {pass}"),
            Op::Assert(Claim::Shape(shape), pass) => {
                format!("assert_shape {} {pass}", shapes[shape])
            }
            Op::New(shape) => format!("new {}", shapes[shape]),
            Op::Load { shape, slot, is_mutable } => {
                format!("load{} {} {slot}", mutable(is_mutable), shapes[shape])
            }
            Op::Store(shape, slot) => format!("store {} {slot}", shapes[shape]),
            Op::Tag => "tag".into(),
            Op::ShortTag(bytes) => format!("short_tag {bytes}"),
            Op::Hash(tag_bytes) => format!("hash {tag_bytes}"),
            Op::Extends(shape) => format!("extends {}", shapes[shape]),
            Op::HasShape(shape) => format!("has_shape {}", shapes[shape]),
            Op::NewArray(shape) => format!("new_array {}", shapes[shape]),
            Op::NewCopy { shape, from } => format!("new_copy {} {}", shapes[shape], shapes[from]),
            Op::Length { takes_room: true } => "length".into(),
            Op::Length { takes_room: false } => "length_unbounded".into(),
            Op::LoadElement { shape, slot, is_mutable } => {
                format!("load_element{} {} {slot}", mutable(is_mutable), shapes[shape])
            }
            Op::StoreElement(shape, slot) => format!("store_element {} {slot}", shapes[shape]),
            Op::StrEqual => "str_equal".into(),
            Op::StrCompare => "str_compare".into(),
            Op::CopyElements(shape) => format!("copy_elements {}", shapes[shape]),
            Op::FillElements(shape) => format!("fill_elements {}", shapes[shape]),
            Op::NewWeak(shape) => format!("new_weak {}", shapes[shape]),
            Op::LoadWeak(part) => format!("load_weak {}", part.name()),
            Op::Opaque => "opaque".into(),
            Op::KeepAlive => "keep_alive".into(),
            Op::Collect => "collect".into(),
            Op::Origin => "origin".into(),
            Op::Method(selector) => format!("method {}", self.symbols.selectors[selector]),
            Op::Capture => "capture".into(),
            Op::Abandon => "abandon".into(),
            Op::IsSpent => "is_spent".into(),
            Op::SlotOffset(shape, slot) => format!("slot_offset {} {slot}", shapes[shape]),
            Op::ElementOffset(shape) => format!("element_offset {}", shapes[shape]),
            Op::LoadAt(skip) => format!("load_at {skip}"),
            Op::StoreAt(skip) => format!("store_at {skip}"),
            Op::LoadGlobal(global) => format!("load_global {global}"),
            Op::StoreGlobal(global) => format!("store_global {global}"),
            Op::NewBuffer { space, element, stride, length } => {
                let element = element_word(element);
                format!("new_buffer {} {element} {stride} {length}", Ty::Memory(space))
            }
            Op::ConstBuffer(table) => format!("const_buffer {table}"),
            Op::BufferMemory => "buffer_memory".into(),
            Op::LentLength => "lent_length".into(),
            Op::LoadBuffer(at) => format!("load_buffer {}", part(at)),
            Op::StoreBuffer(at) => format!("store_buffer {}", part(at)),
            Op::Atomic(op, scalar) => format!("atomic {} {}", op.name(), scalar.name()),
            Op::WorkItem(query, dimension) => format!("work_item {} {dimension}", query.name()),
            Op::Barrier => "barrier".into(),
            Op::Independent => "independent".into(),
            Op::Vector(VectorOp::Splat) => "vector splat".into(),
            Op::Vector(VectorOp::Insert(lane)) => format!("vector insert {lane}"),
            Op::Vector(VectorOp::Extract(lane)) => format!("vector extract {lane}"),
            Op::Vector(VectorOp::Widen(half)) => format!("vector widen {half}"),
            Op::Vector(VectorOp::Narrow) => "vector narrow".into(),
            Op::Vector(VectorOp::Any) => "vector any".into(),
            Op::Vector(op) => {
                format!("vector {}", self.op(op.in_each_lane().expect("the others are above")))
            }
            Op::Resolve(lazy) => format!("resolve {lazy}"),
        }
    }

    fn exit(&self, exit: &Exit) -> String {
        let operands = self.values(exit.operands());
        let target = |target: &Target| format!("{}({})", target.block, self.values(&target.args));
        let targets = joined(exit.targets().iter().map(target));
        match exit {
            Exit::Jump(_) => format!("jump {targets}"),
            Exit::Branch(..) => format!("branch {operands}, {targets}"),
            Exit::Switch(..) => format!("switch {operands}, {targets}"),
            Exit::Call(call) => self.call(call),
            Exit::Return(_) => format!("return({operands})"),
            Exit::Throw(_) => format!("throw {operands}"),
            Exit::Trap(trap) => format!("trap {trap}"),
            Exit::Impossible => "impossible".into(),
        }
    }

    fn call(&self, Call { callee, args, then, is_nested }: &Call) -> String {
        let Symbols { functions, selectors, imports, .. } = self.symbols;
        let callee = match *callee {
            Callee::Direct(id) => format!("call {}", functions[id]),
            Callee::Guarded(id) => format!("call_guarded {}", functions[id]),
            Callee::Virtual(id) => format!("call_virtual {}", selectors[id]),
            Callee::Import(id) => format!("call_import {}", imports[id]),
            Callee::Code => "call_code".into(),
            Callee::Control(control, tag) => {
                format!("{} {}", control.name(), self.symbols.shapes[tag])
            }
        };
        let call =
            format!("{}{callee}({})", if *is_nested { "nested " } else { "" }, self.values(args));
        match then {
            Then::Return => format!("tail {call}"),
            Then::Next(next) => format!("{call} then {next}"),
            Then::Catch { next, handler } => format!("{call} then {next} catch {handler}"),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| match self.func.as_const(value) {
            None => value.to_string(),
            Some(Const::Null) => "null".into(),
            Some(Const::Scalar(literal)) => literal_word(literal),
            Some(Const::Object(object)) => self.symbols.objects[object].to_string(),
        }))
    }
}

/// An `i64` or an `f64` is written bare, and any other number with its type: `7_u8`.
fn literal_word(literal: Literal) -> String {
    let bits = literal.bits();
    let scalar = literal.scalar();
    let number = match scalar {
        Scalar::Bool => return (bits != 0).to_string(),
        Scalar::F32 if !f32::from_bits(bits as u32).is_nan() => {
            format!("{:?}", f32::from_bits(bits as u32))
        }
        Scalar::F64 if !f64::from_bits(bits).is_nan() => format!("{:?}", f64::from_bits(bits)),
        Scalar::F32 | Scalar::F64 => format!("nan.{bits:#x}"),
        _ if scalar.is_signed() => (bits as i64).to_string(),
        _ => bits.to_string(),
    };
    if matches!(scalar, Scalar::I64 | Scalar::F64) {
        number
    } else {
        format!("{number}_{}", scalar.name())
    }
}

fn element_word(element: Type) -> String {
    element.as_scalar().map_or_else(|| format!("type{}", element.index()), |it| it.name().into())
}

fn joined(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
