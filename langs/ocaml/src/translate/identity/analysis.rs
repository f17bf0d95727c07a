//! Finds the types at which a program can use `==`, or make a weak pointer.
//!
//! Only the outermost constructor of such a type matters, since `==` does not look inside. If that
//! is a type variable, then so is every type at which the variable is instantiated.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::translate::primitive::constant_constructor;
use crate::translate::types::stands_for;
use crate::typed::{Definition, Expr, ExprKind, Pattern, PatternKind, Program, Tag};
use crate::types::{Builtin, DeclId, Node, Shape, Ty, Types};

/// The types whose values need identity. Those that are mutable have it already, and are left out.
#[derive(Default)]
pub struct Compared {
    pub decls: FxHashSet<DeclId>,
    /// By their number of parts.
    pub tuples: FxHashSet<usize>,
    pub functions: Vec<Ty>,
    pub exceptions: bool,
    /// Whether `Obj.t` is, whose boxes cannot be told apart as their contents would be.
    pub boxes: bool,
    pub variants: bool,
}

impl Compared {
    pub fn is_empty(&self) -> bool {
        self.decls.is_empty()
            && self.tuples.is_empty()
            && self.functions.is_empty()
            && !self.exceptions
            && !self.variants
    }
}

pub fn compared_types(program: &Program) -> Compared {
    let mut flow = Flow::default();
    if program.compares_physically {
        let definitions = program.groups.iter().flatten().chain(&program.definitions);
        definitions.flat_map(Definition::values).for_each(|value| flow.gather(program, value));
    }
    flow.solve(program)
}

#[derive(Default)]
struct Flow {
    /// Types that are compared, and have not yet been looked at.
    pending: Vec<Ty>,
    /// What each type variable is instantiated at.
    instances: FxHashMap<Ty, Vec<Ty>>,
    /// The variables of the values in polymorphic fields, and the type arguments that any such
    /// field is given; likewise for existentials. Which goes with which is not tracked.
    field_variables: FxHashSet<Ty>,
    field_instances: Vec<Ty>,
    /// The type of the library's maps and sets, and those of the elements that it tests to see
    /// whether one is unchanged. The elements are compared if the trees are.
    tree: Option<DeclId>,
    elements: Vec<Ty>,
}

fn is_comparison(value: &Expr) -> bool {
    matches!(&value.kind, ExprKind::Primitive(own) if matches!(&*own.name, "%same" | "%notsame"))
}

impl Flow {
    fn gather(&mut self, program: &Program, value: &Expr) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            match (&value.kind, program.types.node(value.ty)) {
                // `list == []` only tests the case.
                (ExprKind::Apply(function, args), _)
                    if is_comparison(function)
                        && args.iter().any(|arg| constant_constructor(&arg.kind).is_some()) =>
                {
                    pending.extend(args);
                    continue;
                }
                (_, _) if is_comparison(value) => {
                    self.pending.extend(operand(&program.types, value.ty));
                }
                (ExprKind::Primitive(own), &Node::Arrow(_, param, _)) => {
                    match (&*own.name, program.types.node(param)) {
                        ("%same_tree", &Node::Named(tree, _)) => self.tree = Some(tree),
                        ("%new_weak", _) => self.pending.push(param),
                        ("%same_element", _) => self.elements.push(param),
                        _ => {}
                    }
                }
                (ExprKind::Variable(var, args), _) => {
                    let params = &program.variables[*var].scheme.params;
                    if params.is_empty() {
                        self.field_instances.extend(args.iter());
                    }
                    for (&param, &arg) in params.iter().zip(args.iter()) {
                        self.instances.entry(param).or_default().push(arg);
                    }
                }
                (ExprKind::Field(_, _, args), _) => self.field_instances.extend(args.iter()),
                (ExprKind::Polymorphic(_), Node::Forall(params, _)) => {
                    self.field_variables.extend(params.iter());
                }
                (ExprKind::Construct(Tag::Hide, record), _) => {
                    self.field_instances.extend(program.types.node(record[0].ty).children())
                }
                _ => {}
            }
            for pattern in value.patterns().into_iter().flat_map(Pattern::descendants) {
                if let PatternKind::Refine(.., refinement) = &pattern.kind {
                    self.field_variables.extend(&refinement.skolems);
                }
            }
            pending.extend(value.children());
        }
    }

    fn solve(mut self, program: &Program) -> Compared {
        let types = &program.types;
        let mut compared = Compared::default();
        let mut seen = FxHashSet::default();
        while let Some(ty) = self.pending.pop().map(|ty| types.find(ty)) {
            if !seen.insert(ty) {
                continue;
            }
            match *types.node(ty) {
                Node::Rigid(..) => {
                    self.pending.extend(self.instances.remove(&ty).unwrap_or_default());
                    if self.field_variables.contains(&ty) {
                        self.pending.append(&mut self.field_instances);
                    }
                }
                Node::Tuple(ref parts) => _ = compared.tuples.insert(parts.len()),
                Node::Arrow(..) => compared.functions.push(ty),
                Node::Variant(_) => compared.variants = true,
                Node::Forall(_, body) => self.pending.push(body),
                Node::Named(id, _) if program.boxed == Some(id) => {
                    self.pending.extend(&program.witnesses);
                }
                Node::Named(id, ref args) => {
                    let decl = &types.decls[id];
                    let content = decl.is_unboxed.then(|| decl.parts()[0]);
                    if let Some(inner) = stands_for(decl).or(content) {
                        for (&param, &arg) in decl.params.iter().zip(args.iter()) {
                            self.instantiate(param, arg, &seen);
                        }
                        self.pending.push(inner);
                    } else {
                        compared.add_declared(types, id);
                        if self.tree == Some(id) {
                            self.pending.append(&mut self.elements);
                        }
                    }
                }
                Node::Unknown(_) | Node::Link(_) => {}
            }
        }
        compared
    }

    fn instantiate(&mut self, param: Ty, arg: Ty, seen: &FxHashSet<Ty>) {
        if seen.contains(&param) {
            self.pending.push(arg);
        } else {
            self.instances.entry(param).or_default().push(arg);
        }
    }
}

impl Compared {
    /// An inline record is the block of its constructor, so it is the record that has identity.
    fn add_declared(&mut self, types: &Types, id: DeclId) {
        self.boxes |= id == Builtin::Obj.decl();

        let decl = &types.decls[id];
        self.exceptions |= id == Builtin::Exn.decl() || matches!(decl.shape, Shape::Extensible);
        if decl.has_mutable_field() {
            return;
        }
        for part in decl.parts() {
            match *types.node(part) {
                Node::Named(record, _)
                    if types.decls[record].is_inline_record()
                        || matches!(types.decls[record].shape, Shape::Existential { .. }) =>
                {
                    self.add_declared(types, record);
                }
                _ => _ = self.decls.insert(id),
            }
        }
    }
}

/// The parameter of a function type.
fn operand(types: &Types, function: Ty) -> Option<Ty> {
    match *types.node(function) {
        Node::Arrow(_, param, _) => Some(param),
        // An alias of `==` has an abbreviation for its type, as in `val same : t equality`.
        Node::Named(id, ref args) => {
            let decl = &types.decls[id];
            let inner = types.find(operand(types, stands_for(decl)?)?);
            Some(decl.params.iter().position(|&param| param == inner).map_or(inner, |at| args[at]))
        }
        _ => None,
    }
}
