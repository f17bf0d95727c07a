//! `let rec`, of functions and of data.
//!
//! Functions need no knot: the emitter lifts them. Data is rewritten here, to plain `let`s and stores.
//!
//! - A value that is mentioned only later, or under a lambda, is assigned to its variable in its
//!   turn. A lambda that mentions it shares the variable's cell.
//! - A value that is stored before its turn starts as a *shell*: an object, a case or an array of
//!   zeros, which its turn fills in. The fields of its type are made `mut`, so nothing that is
//!   declared immutable ever changes.
//! - A struct cannot be a shell, so its turn comes early, and its fields are values of their own
//!   that can be.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{Checked, Node, Operands, Tree, mistake, require};
use super::{Builder, Expr, Var};
use crate::limits::EXPRESSION_NODES;
use crate::{CaseRef, DeclKind, Instr, Type};

impl Builder {
    /// `let rec f = … and x = … in body`, where each value sees all the variables. A lambda of
    /// `forall` type may call itself at other types.
    ///
    /// Values that are not lambdas are evaluated in order, except that a struct comes before
    /// whatever holds it. They may mention any of the variables under a lambda, and hold any whose
    /// value ends in [`construct`](Builder::construct), [`tuple`](Builder::tuple),
    /// [`variant`](Builder::variant) or [`array`](Builder::array), so data can be cyclic. Code that
    /// looks into a value before its turn finds zeros.
    ///
    /// A class or union that is held before its turn gets [identity](Builder::give_identity) and
    /// `mut` fields, throughout the module. A cycle through a lambda changes no type.
    pub fn let_rec(&self, group: &[(Var, Expr)], body: Expr) -> Expr {
        let Some(plan) = self.edit(|tree| Plan::new(tree, group)) else { return self.trap() };
        let shells: Vec<_> = plan.members.iter().map(|member| self.shell(member)).collect();
        let turn = |&index: &usize| self.turn(&plan.members[index], shells[index]);
        let turns: Vec<_> = plan.order.iter().map(turn).collect();
        let declare = |is_part: bool, scope: Expr| {
            let members = plan.members.iter().zip(&shells);
            let members = members.filter(|(member, _)| member.is_part == is_part);
            members.rfold(scope, |scope, (member, &shell)| self.start(member.var, shell, scope))
        };
        let body = if turns.is_empty() {
            body
        } else {
            self.seq(&[declare(true, self.seq(&turns)), body])
        };
        let functions = plan.functions[..].into();
        declare(false, self.make(&[], |tree| Ok((Node::LetRec(functions, body), tree[body].ty))))
    }

    /// If `member` needs a shell: the variable that holds it at its exact type, and its making.
    fn shell(&self, member: &Member) -> Option<(Var, Expr)> {
        let (constructor, operands) = member.shell.as_ref()?;
        let zeros =
            |types: Vec<Type>| types.into_iter().map(|ty| self.zero(ty)).collect::<Vec<_>>();
        let types = self.edit(|tree| tree.make_fillable(*constructor))?;
        let blank = match *constructor {
            Constructor::Object(class) => self.construct(class, &zeros(types)),
            Constructor::Case(case) => self.variant(case.union, case.index, &zeros(types)),
            Constructor::Array(element) => {
                self.new_array(element, self.lit(operands.len() as i64), self.zero(element))
            }
        };
        Some((self.var("shell", self.type_of(blank)?), blank))
    }

    /// Binds `var` in `scope`: to its shell, or else to a zero that its turn replaces.
    fn start(&self, var: Var, shell: Option<(Var, Expr)>, scope: Expr) -> Expr {
        if let Some((shell, blank)) = shell {
            return self.let_(shell, blank, self.let_(var, shell.get(), scope));
        }
        let ty = self.tree.borrow()[var].ty;
        self.let_(var, self.zero(ty), scope)
    }

    /// Evaluates `member`, into its shell or its variable.
    fn turn(&self, member: &Member, shell: Option<(Var, Expr)>) -> Expr {
        let (Some((constructor, operands)), Some((shell, _))) = (&member.shell, shell) else {
            return self.make(&[], |tree| Ok(tree.assign(member.var, member.value)));
        };
        let store = |(index, &operand): (u32, &Expr)| match *constructor {
            Constructor::Object(_) => self.set_field(shell.get(), index, operand),
            Constructor::Case(case) => self.set_case_field(shell.get(), case.index, index, operand),
            Constructor::Array(_) => {
                self.set_element(shell.get(), self.lit(i64::from(index)), operand)
            }
        };
        self.seq(&(0..).zip(operands).map(store).collect::<Vec<_>>())
    }
}

/// What can make a value first, and be given its operands later.
#[derive(Clone, Copy)]
enum Constructor {
    Object(Type),
    Case(CaseRef),
    /// An array literal with elements of this type.
    Array(Type),
}

/// A value of the group that is not a function.
struct Member {
    var: Var,
    value: Expr,
    /// Whether it is only a part of another value, and so is not in scope in the body.
    is_part: bool,
    /// How to make and fill its shell, once it is known to need one.
    shell: Option<(Constructor, Operands)>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Waiting,
    Scheduling,
    Scheduled,
}

#[derive(Default)]
struct Plan {
    /// Whether any value reads a variable of the group, so that it may have to be taken apart.
    needs_shells: bool,
    functions: Vec<(Var, Expr)>,
    members: Vec<Member>,
    /// Where each variable is in `members`.
    indices: FxHashMap<Var, usize>,
    /// The members' turns.
    order: Vec<usize>,
}

impl Plan {
    fn new(tree: &mut Tree, group: &[(Var, Expr)]) -> Checked<Plan> {
        let vars: FxHashSet<Var> = group.iter().map(|&(var, _)| var).collect();
        let mut read = group.iter().flat_map(|&(_, value)| tree.variables_read(value));
        let mut plan =
            Plan { needs_shells: read.any(|var| vars.contains(&var)), ..Plan::default() };
        for &(var, value) in group {
            tree.expect_for(var, value)?;
            let name = &tree[var].name;
            require!(
                !tree[var].is_mutable,
                Declaration,
                "`{name}` is recursive, so it cannot be mutable"
            );
            if matches!(tree[value].node, Node::Lambda(..)) {
                plan.functions.push((var, value));
            } else {
                // Its parts are visited at each use, however much they are shared.
                let size = tree[value].size as usize;
                require!(
                    size <= EXPRESSION_NODES,
                    Limit,
                    "`{name}` has more than {EXPRESSION_NODES} expressions"
                );
                plan.add(tree, var, value, false);
            }
        }
        for index in 0..plan.members.len() {
            plan.schedule(tree, index)?;
        }
        Ok(plan)
    }

    /// Adds `var = value`, after the parts that have to be split off to lay its constructor bare.
    fn add(&mut self, tree: &mut Tree, var: Var, mut value: Expr, is_part: bool) {
        while self.needs_shells && !tree.array_literals.contains_key(&value) {
            value = match tree[value].node.clone() {
                Node::Typed(inner) => inner,
                Node::Let(part, first, rest)
                    if !tree[part].is_mutable && !self.indices.contains_key(&part) =>
                {
                    crate::with_stack(|| self.add(tree, part, first, true));
                    rest
                }
                Node::Seq(steps) if tree[value].ty.is_some() => {
                    let (last, effects) = steps.split_last().expect("it gives a value");
                    effects.iter().for_each(|&effect| _ = self.add_part(tree, effect));
                    *last
                }
                Node::Op(Instr::NewObject(ty), fields) if tree.is_struct(ty) => {
                    let fields = fields.iter().map(|&field| self.add_part(tree, field)).collect();
                    value = tree.add(Node::Op(Instr::NewObject(ty), fields), Some(ty));
                    break;
                }
                _ => break,
            };
        }
        self.indices.insert(var, self.members.len());
        self.members.push(Member { var, value, is_part, shell: None, progress: Progress::Waiting });
    }

    /// Gives `value` a variable, and gives the expression that reads that.
    fn add_part(&mut self, tree: &mut Tree, value: Expr) -> Expr {
        let part = tree.add_var("part".into(), tree[value].ty.unwrap_or(Type::UNIT), false);
        crate::with_stack(|| self.add(tree, part, value, true));
        // What never gives a value fits any type, which a variable does not.
        if tree[value].ty.is_some() { part.get() } else { value }
    }

    /// Gives a member its turn. Each member that it holds has a shell, or else an earlier turn.
    fn schedule(&mut self, tree: &Tree, index: usize) -> Checked<()> {
        if self.members[index].progress == Progress::Scheduled {
            return Ok(());
        }
        self.members[index].progress = Progress::Scheduling;
        for var in tree.variables_read(self.members[index].value) {
            let Some(&held) = self.indices.get(&var) else { continue };
            let member = &mut self.members[held];
            if member.progress == Progress::Scheduled || member.shell.is_some() {
                continue;
            }
            member.shell = tree.constructor(member.value);
            if member.shell.is_none() {
                if member.progress == Progress::Scheduling {
                    let name = &tree[var].name;
                    return Err(mistake!(Declaration, "`{name}` is needed to compute itself"));
                }
                crate::with_stack(|| self.schedule(tree, held))?;
            }
        }
        self.members[index].progress = Progress::Scheduled;
        self.order.push(index);
        Ok(())
    }
}

impl Tree {
    fn is_struct(&self, ty: Type) -> bool {
        self.module
            .declaration_of(ty)
            .is_some_and(|id| matches!(self.module[id].kind, DeclKind::Struct))
    }

    /// The constructor and operands of `value`, if it can be a shell.
    fn constructor(&self, value: Expr) -> Option<(Constructor, Operands)> {
        if let Some((element, elements)) = self.array_literals.get(&value) {
            return Some((Constructor::Array(*element), elements.clone()));
        }
        match &self[value].node {
            Node::Op(_, operands) if operands.is_empty() => None,
            &Node::Op(Instr::NewObject(ty), ref fields) if !self.is_struct(ty) => {
                Some((Constructor::Object(ty), fields.clone()))
            }
            Node::Op(Instr::NewData(case), fields) => {
                Some((Constructor::Case(*case), fields.clone()))
            }
            _ => None,
        }
    }

    /// Makes the fields that `constructor` fills `mut`, and gives their types.
    fn make_fillable(&mut self, constructor: Constructor) -> Checked<Vec<Type>> {
        match constructor {
            Constructor::Object(class) => {
                for owner in self.ancestry(class) {
                    let id = self.declaration(owner, "a class", |_| true)?;
                    self.module[id].fields.iter_mut().for_each(|field| field.mutable = true);
                }
                Ok(self.fields(class).iter().map(|field| field.ty).collect())
            }
            Constructor::Case(CaseRef { union, index }) => {
                let id = self.declaration(union, "a union", |_| true)?;
                self.module[id].has_identity = true;
                if let DeclKind::Union(cases) = &mut self.module[id].kind {
                    cases[index as usize].fields.iter_mut().for_each(|field| field.mutable = true);
                }
                Ok(self.case_fields(union, index)?.1)
            }
            Constructor::Array(_) => Ok(Vec::new()),
        }
    }

    /// The variables that evaluating `expr` may read, other than under a lambda, oldest first.
    fn variables_read(&self, expr: Expr) -> Vec<Var> {
        let mut seen = FxHashSet::default();
        let mut pending = vec![expr];
        let mut read = Vec::new();
        while let Some(expr) = pending.pop() {
            if !seen.insert(expr) {
                continue;
            }
            if let Node::Get(var) = self[expr].node {
                read.push(var);
            }
            self[expr].node.for_each_child(|child| pending.push(child), |_| {});
        }
        read.sort_unstable_by_key(|var| var.index);
        read
    }
}
