//! Which buffers a value may stand for, and how each buffer is used.
//!
//! SSA gives every buffer the type of a reference. C needs its address space and element type.

use cranelift_entity::SecondaryMap;
use ilx::{Name, Space, Type, TypeKind};
use ilx_lower::ssa::{Block, Callee, Op, Ty, Value};

use crate::Error;
use crate::signature::{Parameter, Passing};
use crate::translate::Kernel;

/// The type of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub space: Space,
    pub element: Type,
}

/// A parameter or instruction that a buffer comes from.
pub struct Origin {
    pub value: Value,
    pub name: Option<Name>,
    pub kind: Kind,
    pub is_written: bool,
    /// The loads, stores and atomics that may be on it.
    pub accesses: Vec<(Value, Block)>,
}

pub struct Buffers {
    /// The parameters come first, in order.
    pub origins: Vec<Origin>,
    /// For a buffer or its memory, the origins that it may have. A slot that the cases of a union
    /// or closure share may hold buffers of several kinds.
    sources: SecondaryMap<Value, Vec<usize>>,
}

impl Buffers {
    pub fn new(kernel: &Kernel, params: &[Parameter]) -> Result<Buffers, Error> {
        let mut buffers = Buffers { origins: Vec::new(), sources: SecondaryMap::new() };
        buffers.find_origins(kernel, params);
        buffers.follow(kernel);
        buffers.find_accesses(kernel);
        buffers.refuse_survivors(kernel)?;
        Ok(buffers)
    }

    pub fn sources(&self, value: Value) -> impl Iterator<Item = &Origin> {
        self.sources[value].iter().map(|&index| &self.origins[index])
    }

    /// The kinds of buffer that `value` may be.
    pub fn kinds(&self, value: Value) -> Vec<Kind> {
        let mut kinds = Vec::new();
        for origin in self.sources(value) {
            if !kinds.contains(&origin.kind) {
                kinds.push(origin.kind);
            }
        }
        kinds
    }

    fn find_origins(&mut self, Kernel { id, func, lowerer, .. }: &Kernel, params: &[Parameter]) {
        let mut add = |value, name, kind| {
            self.sources[value].push(self.origins.len());
            let accesses = Vec::new();
            self.origins.push(Origin { value, name, kind, is_written: false, accesses });
        };
        let declared = lowerer.module()[*id].params.iter().zip(params);
        let lent = declared.filter(|(_, param)| matches!(param.passing, Passing::Buffer { .. }));
        let references = func.params().iter().filter(|&&slot| func.ty(slot) == Ty::Ref);
        for ((param, _), &value) in lent.zip(references) {
            let kind = Kind::of(&lowerer.types()[param.ty]).expect("it is passed as a buffer");
            add(value, Some(param.name.clone()), kind);
        }
        for (value, inst) in func.insts() {
            let (space, element) = match inst.op {
                Op::NewBuffer { space, element, .. } => (space, element),
                Op::ConstBuffer(table) => {
                    (Space::Constant, Type::scalar(lowerer.world().tables[table].0))
                }
                _ => continue,
            };
            add(value, func.names[value].clone(), Kind { space, element });
        }
    }

    /// Carries each origin through selections, block parameters and `BufferMemory`.
    fn follow(&mut self, Kernel { func, cfg, .. }: &Kernel) {
        let mut flows = SecondaryMap::<Value, Vec<Value>>::new();
        for (value, inst) in func.insts() {
            if matches!(inst.op, Op::Select | Op::BufferMemory) {
                inst.args.iter().for_each(|&arg| flows[arg].push(value));
            }
        }
        for target in cfg.order.iter().flat_map(|&block| func.blocks[block].exit.targets()) {
            for (&arg, &param) in target.args.iter().zip(&func.blocks[target.block].params) {
                flows[arg].push(param);
            }
        }
        for (index, origin) in self.origins.iter().enumerate() {
            let mut reached = flows[origin.value].clone();
            while let Some(value) = reached.pop() {
                if self.sources[value].last() != Some(&index) {
                    self.sources[value].push(index);
                    reached.extend(&flows[value]);
                }
            }
        }
    }

    fn find_accesses(&mut self, Kernel { func, cfg, .. }: &Kernel) {
        for &block in &cfg.order {
            for &inst in &func.blocks[block].insts {
                let data = &func.values[inst];
                let Some(kind) = Kind::accessed_by(func, inst) else { continue };
                for &index in &self.sources[data.args[0]] {
                    let origin = &mut self.origins[index];
                    if origin.kind == kind {
                        origin.is_written |= !matches!(data.op, Op::LoadBuffer(_));
                        origin.accesses.push((inst, block));
                    }
                }
            }
        }
        for (_, call) in func.calls().filter(|(_, call)| matches!(call.callee, Callee::Import(_))) {
            for &index in call.args.iter().flat_map(|&arg| &self.sources[arg]) {
                self.origins[index].is_written = true;
            }
        }
    }

    /// Each `newbuf` has one array in C, so a round of a loop cannot keep the last round's.
    fn refuse_survivors(&self, kernel: &Kernel) -> Result<(), Error> {
        let Kernel { func, loops, .. } = kernel;
        let homes = func.defining_blocks();
        for (id, data) in &loops.all {
            let carried = func.blocks[data.header].params.iter().flat_map(|&p| self.sources(p));
            for origin in carried.filter(|origin| origin.kind.space != Space::Constant) {
                if loops.contains(id, homes[origin.value]) {
                    let reason = "a device has no heap, so a buffer that is made in a loop cannot \
                                  be kept for the next round";
                    let position = func.values[origin.value].position;
                    return Err(Error::Refused(kernel.finding(position, reason)));
                }
            }
        }
        Ok(())
    }
}

impl Kind {
    pub fn of(ty: &TypeKind) -> Option<Kind> {
        let TypeKind::Buffer(space, element) = *ty else { return None };
        Some(Kind { space, element })
    }

    /// The kind of buffer that `inst` works on, if it is a load, a store or an atomic.
    pub fn accessed_by(func: &ilx_lower::ssa::Function, inst: Value) -> Option<Kind> {
        let inst = &func.values[inst];
        let element = match inst.op {
            Op::LoadBuffer(part) | Op::StoreBuffer(part) => part.element,
            Op::Atomic(_, scalar) => Type::scalar(scalar),
            _ => return None,
        };
        let Ty::Memory(space) = func.ty(inst.args[0]) else { return None };
        Some(Kind { space, element })
    }
}
