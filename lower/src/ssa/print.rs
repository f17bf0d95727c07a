//! SSA as text, for `ilx emit ssa`, tests and the verifier's complaints.

use std::fmt::{self, Display, Formatter};

use ilx::{Literal, Scalar};

use super::*;
use crate::world::{Contents, World};

/// One function, with the names of what it refers to.
pub struct Listing<'a> {
    pub func: &'a Function,
    pub world: &'a World,
    /// The text for a direct or imported callee.
    pub callee_name: &'a dyn Fn(Callee) -> String,
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Ty::Void => f.write_str("void"),
            Ty::Scalar(scalar) => f.write_str(scalar.name()),
            Ty::Ref => f.write_str("ref"),
            Ty::Memory(_) => f.write_str("memory"),
            Ty::Code => f.write_str("code"),
            Ty::Vector(scalar) => write!(f, "{}x{}", scalar.name(), 16 / scalar.size()),
        }
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let results = joined(self.func.results.iter().map(Ty::to_string));
        writeln!(f, "{} -> ({results}) {{", self.func.name)?;
        for (block, data) in &self.func.blocks {
            let params = data.params.iter().map(|&param| match self.func.values[param].shape {
                Some(shape) => format!("{param}: {}", self.shape(shape)),
                None => format!("{param}: {}", self.func.ty(param)),
            });
            writeln!(f, "{block}({}):", joined(params))?;
            for &inst in &data.insts {
                let ValueData { op, args, ty, .. } = &self.func.values[inst];
                let result = if *ty == Ty::Void { String::new() } else { format!("{inst} = ") };
                writeln!(f, "  {result}{}({})", self.op(*op, *ty), self.values(args))?;
            }
            writeln!(f, "  {}", self.exit(&data.exit))?;
        }
        writeln!(f, "}}")
    }
}

impl Listing<'_> {
    fn op(&self, op: Op, ty: Ty) -> String {
        match op {
            Op::Unary(op) => op.name().into(),
            Op::Binary(op) => op.name().into(),
            Op::Compare(op) => op.name().into(),
            Op::Math(op) => op.name().into(),
            Op::Convert => format!("conv {ty}"),
            Op::Bitcast => format!("bitcast {ty}"),
            Op::TrapIf(when, trap) => {
                format!("trap {trap:?} {}", if when { "if" } else { "unless" })
            }
            Op::New(shape) => format!("new {}", self.shape(shape)),
            Op::Load(shape, slot, _) => format!("load {}.{slot}", self.shape(shape)),
            Op::Store(shape, slot) => format!("store {}.{slot}", self.shape(shape)),
            Op::Extends(shape) => format!("extends {}", self.shape(shape)),
            Op::HasShape(shape) => format!("has_shape {}", self.shape(shape)),
            Op::LoadElement(_, slot, _) => format!("load element.{slot}"),
            Op::StoreElement(_, slot) => format!("store element.{slot}"),
            Op::LoadGlobal(global) => format!("load {global}"),
            Op::StoreGlobal(global) => format!("store {global}"),
            Op::LoadBuffer(part) => format!("load buffer+{}", part.offset),
            Op::StoreBuffer(part) => format!("store buffer+{}", part.offset),
            Op::Vector(op) => match op.in_each_lane() {
                Some(scalar) => format!("vector {}", self.op(scalar, ty)),
                None => format!("vector {op:?}").to_lowercase(),
            },
            _ => format!("{op:?}").to_lowercase(),
        }
    }

    fn exit(&self, exit: &Exit) -> String {
        let operands = self.values(exit.operands());
        let targets =
            exit.targets().iter().map(|t| format!("{}({})", t.block, self.values(&t.args)));
        match exit {
            Exit::Jump(_) => format!("jump {}", joined(targets)),
            Exit::Branch(..) => format!("branch {operands}, {}", joined(targets)),
            Exit::Switch(..) => format!("switch {operands}, {}", joined(targets)),
            Exit::Call(Call { callee, then, .. }) => {
                let callee = match *callee {
                    Callee::Virtual(id) => format!("virtual {}", self.world.selectors[id].name),
                    Callee::Guarded(id) => {
                        format!("guarded {}", (self.callee_name)(Callee::Direct(id)))
                    }
                    Callee::Code => "code".into(),
                    Callee::Direct(_) | Callee::Import(_) => (self.callee_name)(*callee),
                };
                match then {
                    Then::Return => format!("tail call {callee}({operands})"),
                    Then::Next(next) => format!("call {callee}({operands}) then {next}"),
                    Then::Catch { next, handler } => {
                        format!("call {callee}({operands}) then {next} catch {handler}")
                    }
                }
            }
            Exit::Return(_) => format!("return({operands})"),
            Exit::Throw(_) => format!("throw {operands}"),
            Exit::Trap(trap) => format!("trap {trap:?}"),
            Exit::Impossible => "impossible".into(),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| match self.func.as_const(value) {
            None => value.to_string(),
            Some(Const::Null) => "null".into(),
            Some(Const::Scalar(literal)) => literal_text(literal),
            Some(Const::Object(object)) => match &self.world.objects[object].contents {
                Contents::Bytes(bytes) => format!("\"{}\"", bytes.escape_ascii()),
                _ => format!("&{}", self.shape(self.world.objects[object].shape)),
            },
        }))
    }

    fn shape(&self, shape: Shape) -> &str {
        &self.world.shapes[shape].name
    }
}

fn literal_text(literal: Literal) -> String {
    let bits = literal.bits();
    match literal.scalar() {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
        Scalar::U64 => bits.to_string(),
        _ => (bits as i64).to_string(),
    }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
