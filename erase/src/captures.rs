//! Captures become fields of `self`. After a split they are a step further away, in the original
//! closure, and the earlier arguments are fields too.
//!
//! ```ilx
//! closure Tally [mut total: i64] (by: i64) forall T. : unit {
//!   ldarg by; abs; starg by
//!   ldenv total; ldarg by; add; stenv total
//!   ldunit; ret
//! }
//! ```
//!
//! becomes
//!
//! ```ilx
//! class Tally [mut total: i64] extends ilx.Func<i64, ilx.TypeFunc> {
//!   override fn Invoke(by: i64): ilx.TypeFunc { ldarg self; ldarg by; newobj Tally@D; ret }
//! }
//! class Tally@D [self: Tally, by: i64] extends ilx.TypeFunc from Tally {
//!   override fn Specialize<T>(): object {
//!     local by: i64
//!     ldarg self; ldfld Tally@D::by; stloc by
//!     ldloc by; abs; stloc by
//!     ldarg self; ldfld Tally@D::self
//!     ldarg self; ldfld Tally@D::self; ldfld Tally::total; ldloc by; add
//!     stfld Tally::total
//!     ldunit; box unit; ret
//!   }
//! }
//! ```
//!
//! A saved argument that the body changes is first copied to a local, because the partial
//! application that holds it may run again.
//!
//! `stfld` wants the object under the value, so for `stenv` the object is loaded before the code
//! that computes the value. Only if that code cannot be told apart does the value wait in a local.

use ilx::{Binder, Body, Closure, FieldRef, Instr, Place, Stacks, Type};
use rustc_hash::FxHashMap;

use crate::body::Frame;
use crate::code::Code;
use crate::module::Eraser;
use crate::split::Entry;

impl Eraser<'_> {
    /// `newclo`: makes the object for `entry` at `type_args` from the captures on the stack.
    pub fn construct(&mut self, code: &mut Code, entry: Entry, type_args: &[Type]) {
        let entry = self.instantiate(entry, type_args);
        match entry.template {
            Some(template) => self.bake(code, entry, template, type_args),
            None => code.push(Instr::NewObject(entry.ty)),
        }
    }

    /// `entry` at these erased type arguments.
    pub fn instantiate(&mut self, mut entry: Entry, type_args: &[Type]) -> Entry {
        if !type_args.is_empty() {
            let mut substitute = |ty: &mut Type| *ty = self.output.types.substitute(*ty, type_args);
            substitute(&mut entry.ty);
            if let Some(template) = &mut entry.template {
                substitute(&mut template.ty);
                template.spill.iter_mut().for_each(substitute);
            }
        }
        entry
    }

    /// `ldarg self`: the object that `newclo` made.
    pub fn load_self(&mut self, code: &mut Code) {
        let owner = code.frame.load_original();
        code.extend(owner);
        if let Frame::Closure { entry, is_later: false, .. } = code.frame
            && entry.template.is_some_and(|template| template.ty != entry.ty)
        {
            code.push(Instr::CastClass(entry.ty));
        }
    }

    /// `ldarg`, of the closure's value binder number `index`.
    pub fn load_argument(&mut self, code: &mut Code, index: u32) {
        match code.argument(index) {
            Some(place) => code.push(Instr::Load(place)),
            None => code.extend(code.frame.load_saved(index + 1)),
        }
    }

    /// Copies to a local each saved argument that `closure` stores to or takes the address of.
    pub fn copy_changed_arguments(&mut self, code: &mut Code, closure: &Closure, body: &Body) {
        let params = closure.binders.iter().filter_map(|binder| match binder {
            Binder::Value(param) => Some(param),
            Binder::Type(_) => None,
        });
        let mut changed = vec![false; code.frame.saved() as usize];
        for (instr, _) in &body.code {
            if let Instr::Store(Place::Arg(index)) | Instr::Address(Place::Arg(index)) = *instr
                && let Some(changed) = changed.get_mut(index as usize)
            {
                *changed = true;
            }
        }
        for (index, (param, _)) in (0..).zip(params.zip(changed)).filter(|(_, (_, c))| *c) {
            self.load_argument(code, index);
            let local = code.new_local(&param.name, self.ty(param.ty));
            code.push(Instr::Store(local));
            code.copies.insert(index, local);
        }
    }
}

impl Code {
    /// Where the input's parameter `index` is now, unless it is saved in a field.
    pub fn argument(&self, index: u32) -> Option<Place> {
        let Frame::Closure { entry, saved, .. } = self.frame else {
            return Some(Place::Arg(index));
        };
        match index.checked_sub(saved) {
            Some(own) => Some(Place::Arg(own + u32::from(entry.template.is_some()))),
            None => self.copies.get(&index).copied(),
        }
    }
}

impl Frame {
    /// How many arguments earlier entries have saved.
    pub fn saved(self) -> u32 {
        if let Frame::Closure { saved, .. } = self { saved } else { 0 }
    }

    /// The code that loads the object which holds capture `index`, and the field in that object.
    pub fn capture(self, index: u32) -> (impl Iterator<Item = Instr>, FieldRef) {
        let (step, field) = match self {
            Frame::Object { class, inherited } => {
                (None, FieldRef { owner: class, index: inherited + index })
            }
            Frame::Closure { original, .. } => original.field(index),
            Frame::Plain => unreachable!("only a closure's code has captures"),
        };
        (self.load_original().chain(step), field)
    }

    /// The code that loads the object that `newclo` made.
    fn load_original(self) -> impl Iterator<Item = Instr> {
        let is_later = matches!(self, Frame::Closure { is_later: true, .. });
        let later = is_later.then(|| self.load_saved(0));
        later.into_iter().flatten().chain((!is_later).then(|| self.load_running()))
    }

    /// The code that loads capture `index` of a later closure: `self`, then the saved arguments.
    fn load_saved(self, index: u32) -> impl Iterator<Item = Instr> {
        let Frame::Closure { entry, .. } = self else { unreachable!("only a split saves values") };
        let (step, field) = entry.field(index);
        [self.load_running()].into_iter().chain(step).chain([Instr::LoadField(field)])
    }

    /// The instruction that loads the object whose code is running.
    fn load_running(self) -> Instr {
        match self {
            Frame::Closure { entry, .. } if entry.template.is_some() => Instr::Load(Place::Arg(0)),
            _ => Instr::LoadSelf,
        }
    }
}

impl Entry {
    /// The field for capture `index`, after the load that leads to it if it is not in this object.
    pub fn field(self, index: u32) -> (Option<Instr>, FieldRef) {
        match self.template {
            Some(template) => template.field(index),
            None => (None, FieldRef { owner: self.ty, index }),
        }
    }
}

/// Finds each `stenv` whose value comes from straight-line code that reads nothing under it. The
/// result maps the start of that code to the `stenv`'s place and capture.
pub(crate) fn stored_values(body: &Body, stacks: Stacks) -> FxHashMap<usize, (usize, u32)> {
    let mut found = FxHashMap::default();
    // Where the code for each of the top slots of the stack starts, as far down as is known.
    let mut starts: Vec<usize> = Vec::new();
    for (at, (instr, _)) in body.code.iter().enumerate() {
        if let (Instr::Store(Place::Env(index)), Some(&start)) = (instr, starts.last()) {
            found.insert(start, (at, *index));
        }
        let mut is_straight = !matches!(instr, Instr::Dup | Instr::EndTry);
        instr.clone().for_each_label_mut(|_| is_straight = false);
        // `dup` aside, an instruction pushes at most one value, which takes the place of its
        // deepest operand. So only one that deepens the stack starts a value.
        let depth = |at| stacks.before(at).map(|stack| stack.depth());
        match (depth(at), depth(at + 1)) {
            (Some(before), Some(after)) if is_straight && after > before => starts.push(at),
            (Some(before), Some(after)) if is_straight => {
                starts.truncate(starts.len().saturating_sub(before - after));
            }
            _ => starts.clear(),
        }
    }
    found
}
