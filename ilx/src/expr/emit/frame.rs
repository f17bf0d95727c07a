//! The body being written: its instructions, its labels and where its variables are.

use rustc_hash::FxHashMap;

use super::closures::Binding;
use super::{Dest, Emitter};
use crate::expr::names::Names;
use crate::expr::tree::Position;
use crate::expr::types::Generics;
use crate::expr::{Expr, Target, Var};
use crate::{Body, DeclKind, Field, FieldRef, Instr, Label, Name, Place, Type, TypeDecl};

#[derive(Default)]
pub(super) struct Frame {
    body: Body,
    pub generics: Generics,
    pub storage: FxHashMap<Var, Storage>,
    pub targets: FxHashMap<Target, (Mark, Box<[Storage]>)>,
    /// The handlers whose code is being written, by the expression that reads what each has caught.
    pub handlers: FxHashMap<Expr, Mark>,
    /// Each mark's name, and its label once something refers to it.
    marks: Vec<(Name, Option<Label>)>,
    local_names: Names,
    label_names: Names,
    /// Nothing is emitted while this is false.
    pub is_reachable: bool,
    pub open_tries: u32,
    /// The position in force: that of the last `loc`.
    located: Position,
    /// How many parameters come before the user's own.
    pub hidden_params: u32,
}

/// Where a body finds a variable, or its cell if it has one.
#[derive(Clone, Copy)]
pub(super) enum Storage {
    Place(Place),
    Receiver,
    /// In the environment that is the first parameter.
    Shared(FieldRef),
    /// In this field of the [pack](super::packs) that another variable holds.
    Packed {
        pack: Var,
        index: u32,
    },
}

/// A place in the code, which becomes a label only if something branches to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mark(usize);

impl Emitter<'_> {
    pub fn new_frame(&mut self, generics: &[Type]) -> Frame {
        Frame {
            generics: Generics::new(self.tree, generics),
            is_reachable: true,
            ..Frame::default()
        }
    }

    /// Makes `this` the receiver of the body of `frame`.
    pub fn bind_self(&mut self, frame: &mut Frame, this: Var) {
        self.bindings[this.index as usize] = Binding::Value;
        frame.storage.insert(this, Storage::Receiver);
    }

    /// Writes the body that returns the value of `expr`.
    pub fn body(&mut self, frame: Frame, params: &[Var], expr: Expr) -> Body {
        let outer = std::mem::replace(&mut self.frame, frame);
        for (index, &param) in (self.frame.hidden_params..).zip(params) {
            self.bindings[param.index as usize] = Binding::Value;
            if self.has_cell(param) {
                self.push(Instr::Load(Place::Arg(index)));
                self.declare(param);
                self.initialise(param);
            } else {
                self.frame.storage.insert(param, Storage::Place(Place::Arg(index)));
            }
        }
        self.expr(expr, Dest::Caller);
        std::mem::replace(&mut self.frame, outer).body
    }

    /// `ty` in terms of this body's type variables.
    pub fn number(&mut self, ty: Type) -> Type {
        self.frame.generics.number(self.tree, ty)
    }

    pub fn push(&mut self, instr: Instr) {
        // These cannot trap, but may be all the code of a line at which a debugger should stop.
        if matches!(instr, Instr::Return | Instr::BranchIf(..) | Instr::Switch(_)) {
            let [here, marked] = [self.at, self.frame.located].map(|at| self.tree.span(at));
            if (here.file, here.line) != (marked.file, marked.line) {
                self.locate();
            }
        }
        if self.frame.is_reachable {
            self.frame.is_reachable = instr.falls_through();
            self.push_anyway(instr);
        }
    }

    pub fn push_anyway(&mut self, instr: Instr) {
        self.frame.body.code.push((instr, self.tree.span(self.at)));
    }

    /// Pushes an instruction that a trap or a backtrace may have to place.
    pub fn push_located(&mut self, instr: Instr) {
        self.locate();
        self.push(instr);
    }

    /// Marks what follows with the current position, unless that is in force.
    fn locate(&mut self) {
        if self.frame.is_reachable
            && self.frame.located != self.at
            && let Some(location) = self.tree.location(self.at)
        {
            self.frame.located = self.at;
            self.push(Instr::Loc(location));
        }
    }

    pub fn new_mark(&mut self, name: impl Into<Name>) -> Mark {
        self.frame.marks.push((name.into(), None));
        Mark(self.frame.marks.len() - 1)
    }

    /// The label of `mark`, for an instruction that is reachable.
    pub fn label(&mut self, mark: Mark) -> Label {
        let Frame { marks, body, label_names, .. } = &mut self.frame;
        let (name, label) = &mut marks[mark.0];
        *label.get_or_insert_with(|| body.add_label(label_names.fresh(name)))
    }

    /// Pushes the instruction that `branch` makes of `mark`'s label.
    pub fn branch(&mut self, mark: Mark, branch: impl FnOnce(Label) -> Instr) {
        if self.frame.is_reachable {
            let label = self.label(mark);
            self.push(branch(label));
        }
    }

    pub fn goto(&mut self, mark: Mark) {
        self.branch(mark, Instr::Branch);
    }

    /// Puts `mark` here. All forward branches to it have been made.
    pub fn place(&mut self, mark: Mark) {
        if let Some(label) = self.frame.marks[mark.0].1 {
            self.frame.body.code.pop_if(|last| last.0 == Instr::Branch(label));
            self.frame.is_reachable = true;
            self.push(Instr::Label(label));
        }
    }

    pub fn new_local(&mut self, name: &Name, ty: Type) -> u32 {
        let name = self.frame.local_names.fresh(name);
        let ty = self.number(ty);
        let local = self.frame.body.add_local(name, ty);
        self.frame.body.locals[local as usize].span = self.tree.span(self.at);
        local
    }

    /// Starts the scope of a variable that holds a value, and gives it a local.
    pub fn declare(&mut self, var: Var) -> Storage {
        self.declare_as(var, Binding::Value)
    }

    pub fn declare_as(&mut self, var: Var, binding: Binding) -> Storage {
        self.bindings[var.index as usize] = binding;
        let ty = self.stored_type(var);
        let storage =
            Storage::Place(Place::Local(self.new_local(&self.tree[var].name.clone(), ty)));
        self.frame.storage.insert(var, storage);
        storage
    }

    /// Gives variables the storage that [`Emitter::declare`] made for them earlier.
    pub fn rebind(&mut self, vars: &[Var], storages: &[Storage]) {
        for (&var, &storage) in vars.iter().zip(storages) {
            self.bindings[var.index as usize] = Binding::Value;
            self.frame.storage.insert(var, storage);
        }
    }

    /// Pops the first value of `var`, into a new cell if it needs one.
    pub fn initialise(&mut self, var: Var) {
        self.initialise_at(var, self.frame.storage[&var]);
    }

    pub fn initialise_at(&mut self, var: Var, storage: Storage) {
        if let Some(contents) = self.cell_contents(var) {
            self.push_located(Instr::NewObject(contents.owner));
        }
        self.store_at(storage);
    }

    /// Pushes what the storage of `var` holds.
    pub fn load(&mut self, var: Var) {
        match self.frame.storage[&var] {
            Storage::Place(place) => self.push(Instr::Load(place)),
            Storage::Receiver => self.push(Instr::LoadSelf),
            Storage::Shared(field) => {
                self.push(Instr::Load(Place::Arg(0)));
                self.push(Instr::LoadField(field));
            }
            Storage::Packed { pack, index } => {
                self.load(pack);
                let owner = self.number(self.tree[pack].ty);
                self.push(Instr::LoadField(FieldRef { owner, index }));
            }
        }
    }

    pub fn store(&mut self, var: Var) {
        self.store_at(self.frame.storage[&var]);
    }

    fn store_at(&mut self, storage: Storage) {
        let Storage::Place(place) = storage else {
            unreachable!("a captured variable is set through its cell")
        };
        self.push(Instr::Store(place));
    }

    fn has_cell(&self, var: Var) -> bool {
        self.tree[var].is_assigned && self.captures.usage[var.index as usize].is_captured
    }

    /// The type of what the storage of `var` holds.
    pub fn stored_type(&mut self, var: Var) -> Type {
        if let Binding::Closure { ty, .. } = self.bindings[var.index as usize] {
            return ty;
        }
        let ty = self.tree[var].ty;
        if !self.has_cell(var) {
            return ty;
        }
        let tree = &mut *self.tree;
        let cell = *self.cell.get_or_insert_with(|| {
            let fields = vec![Field::mutable("value", tree.module.types.var(0))];
            let kind = DeclKind::Class { base: None, is_abstract: false };
            let mut decl = TypeDecl::new(tree.type_names.fresh(&"Cell".into()), fields, kind);
            decl.generics.push("T".into());
            tree.module.add_type(decl)
        });
        tree.module.types.named(cell, &[ty])
    }

    /// The field of the cell of `var`, if it has one.
    pub fn cell_contents(&mut self, var: Var) -> Option<FieldRef> {
        self.has_cell(var).then(|| {
            let cell = self.stored_type(var);
            FieldRef { owner: self.number(cell), index: 0 }
        })
    }
}
