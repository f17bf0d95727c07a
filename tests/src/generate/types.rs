//! The generator's view of types and declarations.

use std::fmt;
use std::rc::Rc;

use ilx::{Module, Scalar, TypeKind};

/// A type: a constructor and its arguments.
#[derive(Clone, PartialEq)]
pub struct Ty {
    pub head: Head,
    /// For `->` and `fnptr`, the result comes last.
    pub args: Vec<Ty>,
}

#[derive(Clone, PartialEq)]
pub enum Head {
    Unit,
    Str,
    Object,
    Scalar(Scalar),
    Array,
    Func,
    /// No variable in scope has the number that a `forall` binds, so substitution cannot capture.
    Forall(u32),
    Pointer,
    Address,
    Var(u32),
    Named(Rc<str>),
}

/// The type that each of some variables stands for.
pub type Bindings = Vec<(u32, Ty)>;

impl Ty {
    pub const UNIT: Ty = Ty::of(Head::Unit);
    pub const STR: Ty = Ty::of(Head::Str);
    pub const OBJECT: Ty = Ty::of(Head::Object);
    pub const BOOL: Ty = Ty::scalar(Scalar::Bool);
    pub const I64: Ty = Ty::scalar(Scalar::I64);

    pub const fn of(head: Head) -> Ty {
        Ty { head, args: Vec::new() }
    }

    pub const fn scalar(scalar: Scalar) -> Ty {
        Ty::of(Head::Scalar(scalar))
    }

    pub fn var(number: u32) -> Ty {
        Ty::of(Head::Var(number))
    }

    pub fn new(head: Head, args: impl IntoIterator<Item = Ty>) -> Ty {
        Ty { head, args: args.into_iter().collect() }
    }

    pub fn func(param: Ty, result: Ty) -> Ty {
        Ty::new(Head::Func, [param, result])
    }

    pub fn named(name: &str, args: impl IntoIterator<Item = Ty>) -> Ty {
        Ty::new(Head::Named(name.into()), args)
    }

    /// A type of the library, which has no `forall`, `fnptr` or address.
    pub fn from_library(module: &Module, ty: ilx::Type) -> Ty {
        let kind = &module.types[ty];
        let head = match *kind {
            TypeKind::Unit => Head::Unit,
            TypeKind::Str => Head::Str,
            TypeKind::Object => Head::Object,
            TypeKind::Scalar(scalar) => Head::Scalar(scalar),
            TypeKind::Array(_) => Head::Array,
            TypeKind::Func(..) => Head::Func,
            TypeKind::Var(number) => Head::Var(number),
            TypeKind::Named(id, _) => Head::Named((*module[id].name).into()),
            _ => panic!("the library uses {kind:?}"),
        };
        Ty::new(head, kind.children().map(|child| Ty::from_library(module, child)))
    }

    pub fn as_scalar(&self) -> Option<Scalar> {
        if let Head::Scalar(scalar) = self.head { Some(scalar) } else { None }
    }

    pub fn is_function(&self) -> bool {
        matches!(self.head, Head::Func | Head::Forall(_))
    }

    pub fn nodes(&self) -> usize {
        1 + self.args.iter().map(Ty::nodes).sum::<usize>()
    }

    pub fn mentions(&self, head: &Head) -> bool {
        self.head == *head || self.args.iter().any(|arg| arg.mentions(head))
    }

    pub fn substitute(&self, bindings: &[(u32, Ty)]) -> Ty {
        match bindings.iter().find(|(number, _)| self.head == Head::Var(*number)) {
            Some((_, ty)) => ty.clone(),
            None => {
                // A type that is applied to itself holds its own binders, which shadow the outer.
                let free = bindings.iter().filter(|(number, _)| self.head != Head::Forall(*number));
                let free: Bindings = free.cloned().collect();
                Ty::new(self.head.clone(), self.args.iter().map(|arg| arg.substitute(&free)))
            }
        }
    }

    /// Whether some choice of `generics` makes this type `target`. Adds that choice to `bindings`.
    pub fn matches(&self, target: &Ty, generics: &[u32], bindings: &mut Bindings) -> bool {
        match self.head {
            Head::Var(number) if generics.contains(&number) => {
                match bindings.iter().find(|(bound, _)| *bound == number) {
                    Some((_, ty)) => ty == target,
                    None => {
                        bindings.push((number, target.clone()));
                        true
                    }
                }
            }
            _ => {
                let mut args = self.args.iter().zip(&target.args);
                self.head == target.head
                    && self.args.len() == target.args.len()
                    && args.all(|(arg, target)| arg.matches(target, generics, bindings))
            }
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let atom = |ty: &Ty| if ty.is_function() { format!("({ty})") } else { ty.to_string() };
        match (&self.head, &self.args[..]) {
            (Head::Unit, _) => f.write_str("unit"),
            (Head::Str, _) => f.write_str("str"),
            (Head::Object, _) => f.write_str("object"),
            (Head::Scalar(scalar), _) => f.write_str(scalar.name()),
            (Head::Var(number), _) => write!(f, "T{number}"),
            (Head::Array, args) => write!(f, "array{}", angled(args)),
            (Head::Named(name), args) => write!(f, "{name}{}", angled(args)),
            (Head::Func, args) => write!(f, "{} -> {}", atom(&args[0]), args[1]),
            (Head::Forall(number), args) => write!(f, "forall T{number}. {}", args[0]),
            (Head::Address, args) => write!(f, "&{}", atom(&args[0])),
            (Head::Pointer, args) => {
                let (result, params) = args.split_last().expect("a `fnptr` has a result");
                write!(f, "fnptr({}): {}", commas(params), atom(result))
            }
        }
    }
}

/// `a, b, c`
pub fn commas(items: impl IntoIterator<Item: fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `<A, B>`, or nothing.
pub fn angled(types: &[Ty]) -> String {
    if types.is_empty() { String::new() } else { format!("<{}>", commas(types)) }
}

/// The variables with these numbers.
pub fn vars(numbers: &[u32]) -> Vec<Ty> {
    numbers.iter().copied().map(Ty::var).collect()
}

/// A field or a capture.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: Ty,
    pub mutable: bool,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}: {}", if self.mutable { "mut " } else { "" }, self.name, self.ty)
    }
}

/// A struct, union or class.
#[derive(Clone, Default)]
pub struct Decl {
    pub name: String,
    pub generics: Vec<u32>,
    /// A struct's, or a class's with those that it inherits.
    pub fields: Vec<Field>,
    /// A union's. The first is never recursive.
    pub cases: Vec<(String, Vec<Field>)>,
    pub is_class: bool,
    pub is_abstract: bool,
    /// Whether it is declared `identity`, or is below a class that is.
    pub has_identity: bool,
    /// A class's virtual methods, with those that it inherits.
    pub methods: Vec<Signature>,
    /// The classes above it.
    pub bases: Vec<String>,
}

/// A function, method or constructor.
#[derive(Clone)]
pub struct Signature {
    pub name: String,
    pub generics: Vec<u32>,
    pub params: Vec<Ty>,
    pub result: Ty,
}

impl Signature {
    pub fn substitute(&self, bindings: &[(u32, Ty)]) -> Signature {
        let params = self.params.iter().map(|param| param.substitute(bindings)).collect();
        Signature { params, result: self.result.substitute(bindings), ..self.clone() }
    }
}

impl Decl {
    /// This declaration at these type arguments.
    pub fn at(&self, args: &[Ty]) -> Decl {
        let bindings: Bindings = self.generics.iter().copied().zip(args.to_vec()).collect();
        let mut decl = self.clone();
        let case_fields = decl.cases.iter_mut().flat_map(|(_, fields)| fields);
        for field in decl.fields.iter_mut().chain(case_fields) {
            field.ty = field.ty.substitute(&bindings);
        }
        decl.methods.iter_mut().for_each(|method| *method = method.substitute(&bindings));
        decl
    }

    pub fn ty(&self) -> Ty {
        Ty::named(&self.name, vars(&self.generics))
    }
}
