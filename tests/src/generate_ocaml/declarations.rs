//! Records, variants and exceptions: declaring them, and reading and writing fields.

use super::types::{Opaque, Ty};
use super::{Code, Generator, optional};

/// A type that the program declares, or `exn`. Its parameter, if it has one, is `'a`.
#[derive(Clone)]
pub struct Decl {
    name: String,
    /// The first is never recursive.
    pub cases: Vec<Case>,
    /// Whether it is data, given that its argument is.
    pub is_data: bool,
}

/// One case of a variant. A record or a tuple is one case without a constructor.
#[derive(Clone)]
pub struct Case {
    pub constructor: String,
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub struct Field {
    pub label: Option<String>,
    pub ty: Ty,
    pub is_mutable: bool,
}

impl Case {
    fn new(constructor: &str, types: &[Ty]) -> Case {
        let field = |ty: &Ty| Field { label: None, ty: ty.clone(), is_mutable: false };
        Case { constructor: constructor.into(), fields: types.iter().map(field).collect() }
    }

    pub fn has_labels(&self) -> bool {
        self.fields.iter().any(|field| field.label.is_some())
    }

    /// This case as an expression or a pattern, with `part` for each field.
    pub fn write(&self, mut part: impl FnMut(&Field) -> Code) -> Code {
        let labelled = |field: &Field| match &field.label {
            Some(label) => format!("{label} = {}", part(field)),
            None => part(field),
        };
        let parts: Vec<Code> = self.fields.iter().map(labelled).collect();
        match (&*self.constructor, &parts[..]) {
            (constructor, []) => constructor.into(),
            ("::", [head, rest]) => format!("({head} :: {rest})"),
            ("", _) if self.has_labels() => format!("{{ {} }}", parts.join("; ")),
            ("", _) => format!("({})", parts.join(", ")),
            (constructor, _) if self.has_labels() => {
                format!("({constructor} {{ {} }})", parts.join("; "))
            }
            (constructor, [only]) => format!("({constructor} {only})"),
            (constructor, _) => format!("({constructor} ({}))", parts.join(", ")),
        }
    }

    fn declaration(&self) -> Code {
        let field = |Field { label, ty, is_mutable }: &Field| match label {
            Some(label) => format!("{}{label} : {ty}", if *is_mutable { "mutable " } else { "" }),
            None => ty.to_string(),
        };
        let fields: Vec<Code> = self.fields.iter().map(field).collect();
        match &*self.constructor {
            constructor if fields.is_empty() => constructor.into(),
            "" => format!("{{ {} }}", fields.join("; ")),
            constructor if self.has_labels() => {
                format!("{constructor} of {{ {} }}", fields.join("; "))
            }
            constructor => format!("{constructor} of {}", fields.join(" * ")),
        }
    }
}

impl Generator {
    pub fn decl(&self, ty: &Ty) -> Option<&Decl> {
        self.decls.iter().find(|decl| ty.is(&decl.name))
    }

    /// The cases of `ty`, declared or built in, at its arguments.
    pub fn cases(&self, ty: &Ty) -> Vec<Case> {
        let args = &ty.args[..];
        match &*ty.name {
            "unit" => vec![Case::new("()", &[])],
            "bool" => vec![Case::new("false", &[]), Case::new("true", &[])],
            "option" => vec![Case::new("None", &[]), Case::new("Some", args)],
            "result" => vec![Case::new("Ok", &args[..1]), Case::new("Error", &args[1..])],
            "list" => vec![Case::new("[]", &[]), Case::new("::", &[args[0].clone(), ty.clone()])],
            "*" => vec![Case::new("", args)],
            "ref" => {
                let label = Some("contents".into());
                let fields = vec![Field { label, ty: args[0].clone(), is_mutable: true }];
                vec![Case { constructor: String::new(), fields }]
            }
            _ => {
                let bindings: Vec<_> =
                    args.iter().map(|arg| (Ty::parse("'a"), arg.clone())).collect();
                let mut cases = self.decl(ty).map_or(Vec::new(), |decl| decl.cases.clone());
                for field in cases.iter_mut().flat_map(|case| &mut case.fields) {
                    field.ty = field.ty.substitute(&bindings);
                }
                cases
            }
        }
    }

    pub fn exceptions(&mut self) -> Code {
        let own = self.several(1..=3, |g| {
            let types = g.several(0..=2, |g| Ty::parse(g.word("int int string bool char int64")));
            Case::new(&g.name("E"), &types)
        });
        let code = own.iter().map(|it| optional("", &format!("exception {}\n", it.declaration())));
        let code = code.collect();
        let text = [Ty::parse("string")];
        let mut cases =
            ["Not_found", "Exit", "Division_by_zero"].map(|it| Case::new(it, &[])).to_vec();
        cases.extend(["Failure", "Invalid_argument"].map(|it| Case::new(it, &text)));
        cases.extend(own);
        // OCaml leaves the order of exceptions open.
        self.decls.push(Decl { name: "exn".into(), cases, is_data: false });
        code
    }

    /// Declares a record or a variant with a function that shows it, and makes it a favourite.
    pub fn new_type(&mut self) -> Code {
        let name = self.name("t");
        let own = Ty::new(&name, self.one_in(3).then(|| Ty::parse("'a")));
        let cases = if self.one_in(3) {
            // OCaml stores a record of floats alone in another way, which hashing can see.
            let only = self.one_in(6).then(|| Ty::parse("float"));
            let fields = self.several(1..=4, |g| {
                let field = g.field(&own, true);
                Field { ty: only.clone().unwrap_or(field.ty), ..field }
            });
            vec![Case { constructor: String::new(), fields }]
        } else {
            (0..self.rng.usize(1..=6)).map(|index| self.case(&own, index > 0)).collect()
        };
        let is_data = cases.iter().flat_map(|case| &case.fields).all(|it| self.is_data(&it.ty));
        let declared: Vec<Code> = cases.iter().map(Case::declaration).collect();
        self.decls.push(Decl { name: name.clone(), cases, is_data });

        let show = self.scoped(|g| {
            let show = "show".to_string();
            g.opaques.push(Opaque { ty: Ty::parse("'a"), witness: Code::new(), show, is_data });
            g.show_by_cases(&own)
        });
        let args = self.several(own.args.len()..=own.args.len(), |g| g.fresh_type(0));
        let parameter = if args.is_empty() { "" } else { " show" };
        self.favourites.extend([Ty::new(&name, args.clone()), Ty::new(&name, args)]);
        optional("", &format!("type {own} = {}\n", declared.join(" | ")))
            + &optional("", &format!("let rec show_{name}{parameter} = {show}\n"))
    }

    fn case(&mut self, own: &Ty, may_recur: bool) -> Case {
        let has_labels = self.one_in(5);
        let most = [0, 1, 2, 3][self.rng.usize(..4)];
        let fields = self.several(most..=most, |g| {
            let field = g.field(own, has_labels);
            let recurs = may_recur && g.one_in(4);
            if recurs { Field { ty: own.clone(), is_mutable: false, ..field } } else { field }
        });
        Case { constructor: self.name("C"), fields }
    }

    fn field(&mut self, own: &Ty, has_label: bool) -> Field {
        let shapes = ["'a", "'a", "'a list", "'a array", "'a * int", "int -> 'a"];
        let ty = if !own.args.is_empty() && self.rng.bool() {
            Ty::parse(shapes[self.rng.usize(..shapes.len())])
        } else {
            self.any_type()
        };
        let label = has_label.then(|| self.name("l"));
        Field { label, ty, is_mutable: has_label && self.one_in(3) }
    }

    /// Some type and a field of it that passes `test`, with that field's case.
    fn some_field(
        &mut self,
        test: impl Fn(&Generator, &Field) -> bool,
    ) -> Option<(Ty, Case, String)> {
        (0..6).find_map(|_| {
            let ty = self.any_type();
            let cases = self.cases(&ty);
            let case = self.rng.choice(cases)?;
            let field = self.rng.choice(&case.fields).filter(|field| test(self, field))?;
            let label = field.label.clone()?;
            Some((ty, case, label))
        })
    }

    pub fn field_of(&mut self, ty: &Ty) -> Option<Code> {
        let (record, case, label) = self.some_field(|_, field| field.ty == *ty)?;
        let access = |_: &mut Generator, record: &str| format!("{record}.{label}");
        Some(self.with_record(&record, &case, ty, access))
    }

    pub fn set_field(&mut self) -> Option<Code> {
        let (record, case, label) =
            self.some_field(|g, field| field.is_mutable && g.is_data(&field.ty))?;
        let ty = &case.fields.iter().find(|field| field.label.as_ref() == Some(&label))?.ty;
        let store =
            |g: &mut Generator, record: &str| format!("({record}.{label} <- {})", g.expr(ty));
        Some(self.with_record(&record, &case, &Ty::parse("unit"), store))
    }

    /// Has `write` make a `result` from a record, which may be inline in one case of a variant.
    fn with_record(
        &mut self,
        ty: &Ty,
        case: &Case,
        result: &Ty,
        write: impl FnOnce(&mut Generator, &str) -> Code,
    ) -> Code {
        let value = self.expr(ty);
        if case.constructor.is_empty() {
            return write(self, &format!("({value})"));
        }
        let name = self.name("r");
        let arm = write(self, &name);
        format!(
            "(match {value} with {} {name} -> {arm} | _ -> {})",
            case.constructor,
            self.leaf(result)
        )
    }

    pub fn updated_record(&mut self, ty: &Ty) -> Option<Code> {
        let mut case =
            self.cases(ty).pop().filter(|it| it.constructor.is_empty() && it.has_labels())?;
        self.rng.shuffle(&mut case.fields);
        case.fields.truncate(self.rng.usize(1..=2));
        let original = self.expr(ty);
        Some(case.write(|field| self.expr(&field.ty)).replacen(
            '{',
            &format!("{{ ({original}) with"),
            1,
        ))
    }
}
