//! A body as it is being written, with the locals that erasure adds to it.

use ilx::{Body, FileSpan, Instr, Place, Type};
use rustc_hash::FxHashMap;

use crate::body::Frame;
use crate::names::Scope;

/// An erased body, and what the rules need to know to add to it.
pub(crate) struct Code {
    pub frame: Frame,
    /// The type at which results are boxed, in a `Specialize` that needs it.
    pub boxes_result: Option<Type>,
    /// The local that stands for each saved argument that the body changes.
    pub copies: FxHashMap<u32, Place>,
    pub body: Body,
    /// The place of the instruction being translated, which all that it becomes inherits.
    pub span: FileSpan,
    /// The names of the locals, once one has been added.
    local_names: Option<Scope>,
    /// The locals in which operands can wait: by type, and by how many of that type wait already.
    temporaries: FxHashMap<(Type, u32), Place>,
}

impl Code {
    pub fn new(frame: Frame, span: FileSpan) -> Code {
        Code {
            frame,
            boxes_result: None,
            copies: FxHashMap::default(),
            body: Body::default(),
            span,
            local_names: None,
            temporaries: FxHashMap::default(),
        }
    }

    pub fn push(&mut self, instr: Instr) {
        self.body.code.push((instr, self.span));
    }

    pub fn extend(&mut self, instrs: impl IntoIterator<Item = Instr>) {
        instrs.into_iter().for_each(|instr| self.push(instr));
    }

    /// Declares a local, named `wanted` if that is free.
    pub fn new_local(&mut self, wanted: &str, ty: Type) -> Place {
        let taken = || self.body.locals.iter().map(|local| &local.name).collect();
        let name = self.local_names.get_or_insert_with(taken).fresh(wanted);
        Place::Local(self.body.add_local(name, ty))
    }

    /// Moves operands of these types, deepest first, off the stack, and gives the loads that bring
    /// them back in order. The next call reuses the same locals.
    pub fn set_aside<I: Iterator<Item = Type>>(
        &mut self,
        types: I,
    ) -> impl Iterator<Item = Instr> + use<I> {
        let mut waiting = FxHashMap::<Type, u32>::default();
        let mut places = Vec::new();
        for ty in types {
            let key = (ty, *waiting.entry(ty).and_modify(|count| *count += 1).or_default());
            if !self.temporaries.contains_key(&key) {
                let local = self.new_local(&format!("tmp{}", self.temporaries.len() + 1), ty);
                self.temporaries.insert(key, local);
            }
            places.push(self.temporaries[&key]);
        }
        self.extend(places.iter().rev().map(|&place| Instr::Store(place)));
        places.into_iter().map(Instr::Load)
    }
}
