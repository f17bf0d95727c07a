//! Reads `templates.txt`, whose opening comment gives its format, and fills the holes.

use std::sync::LazyLock;

use super::functions::Value;
use super::types::{Bindings, Ty};
use super::{Code, Generator};

pub struct Section {
    pub weight: u32,
    templates: Vec<Template>,
}

struct Template {
    result: Ty,
    generics: Vec<Ty>,
    /// Text and holes alternate between its backticks.
    text: &'static str,
}

pub fn sections() -> &'static [Section] {
    static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| {
        include_str!("templates.txt").split("\n## ").skip(1).map(parse_section).collect()
    });
    &SECTIONS
}

fn parse_section(text: &'static str) -> Section {
    let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let weight = lines.next().and_then(|heading| heading.rsplit(' ').next()?.parse().ok());
    Section {
        weight: weight.expect("a heading ends with a weight"),
        templates: lines.map(parse_template).collect(),
    }
}

fn parse_template(line: &'static str) -> Template {
    let (result, text) = line.split_once(" := ").unwrap_or_else(|| panic!("`{line}` has no `:=`"));
    let types: String = text.split('`').skip(1).step_by(2).chain([result]).collect();
    let names = ["'a", "'b", "'c", "'d", "'e", "'h", "'p", "'w"];
    let generics = names.into_iter().filter(|name| types.contains(name)).map(Ty::parse).collect();
    Template { result: Ty::parse(result), generics, text }
}

impl Generator {
    /// Fills one of the templates of `section` that can give a `ty`.
    pub fn fill_one_of(&mut self, section: &Section, ty: &Ty) -> Option<Code> {
        let fits = |it: &Template| {
            Some((it.text, it.generics.clone(), self.unify(&it.result, ty, &it.generics)?))
        };
        let fitting: Vec<_> = section.templates.iter().filter_map(fits).collect();
        let (text, generics, bindings) = self.rng.choice(fitting)?;
        let bindings = self.complete(bindings, &generics);
        let suffix = self.number();
        let mut code = Code::from("(");
        for (index, piece) in text.split('`').enumerate() {
            code += &if index % 2 == 0 {
                self.expand(piece, suffix, &bindings)
            } else {
                self.fill(piece, suffix, &bindings)
            };
        }
        Some(code + ")")
    }

    /// Replaces what follows each `$`.
    fn expand(&mut self, text: &str, suffix: u32, bindings: &Bindings) -> Code {
        let mut pieces = text.split('$');
        let mut code = Code::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            code += &if let Some(rest) = piece.strip_prefix('#') {
                format!("{}{rest}", self.number())
            } else if let Some((words, rest)) =
                piece.strip_prefix('{').and_then(|it| it.split_once('}'))
            {
                format!("{}{rest}", self.word(words))
            } else if let Some(rest) = piece.strip_prefix("W.") {
                let name = Ty::parse("'w").substitute(bindings).name;
                format!("{}{}.{rest}", name[..1].to_uppercase(), &name[1..])
            } else {
                let (name, rest) =
                    piece.split_at(piece.find(|c: char| !c.is_alphabetic()).unwrap_or(piece.len()));
                format!("{name}{suffix}{rest}")
            };
        }
        code
    }

    fn fill(&mut self, hole: &str, suffix: u32, bindings: &Bindings) -> Code {
        let ty = |text| Ty::parse(text).substitute(bindings);
        match hole.split_once(' ') {
            Some(("show", rest)) => self.show(&ty(rest)),
            Some(("leaf", rest)) => self.leaf(&ty(rest)),
            _ => self.scoped(|g| {
                let mut parts = hole.split(" | ");
                let wanted = ty(parts.next().unwrap_or_default());
                for binder in parts {
                    let (name, text) = binder.split_once(": ").expect("a variable has a type");
                    g.values.push(Value::new(format!("{name}{suffix}"), ty(text)));
                }
                g.expr(&wanted)
            }),
        }
    }
}
