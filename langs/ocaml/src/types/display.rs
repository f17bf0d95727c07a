//! Types in OCaml's notation.

use super::{Builtin, Freedom, Node, Row, RowTag, Ty, Types};
use crate::syntax::Label;

/// A type is cut short with `...` after this many bytes.
const WIDTH: usize = 240;

/// Prints the types of one message, so that a variable has the same name in all of them.
pub struct Printer<'t> {
    types: &'t Types,
    variables: Vec<Ty>,
    /// The variants being written, each with whether it has been met inside itself.
    open: Vec<(Ty, bool)>,
    out: String,
}

/// What a position accepts without parentheses.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Arrow,
    Tuple,
    Atom,
}

impl<'t> Printer<'t> {
    pub fn new(types: &'t Types) -> Printer<'t> {
        Printer { types, variables: Vec::new(), open: Vec::new(), out: String::new() }
    }

    pub fn show(&mut self, ty: Ty) -> String {
        self.write(ty, Precedence::Arrow);
        std::mem::take(&mut self.out)
    }

    /// As [`Self::show`], but a variant is written out even if it has a name.
    pub fn show_definition(&mut self, ty: Ty) -> String {
        let Node::Variant(row) = self.types.node(ty) else { return self.show(ty) };
        self.variant(self.types.find(ty), &Row { name: None, ..Row::clone(row) });
        std::mem::take(&mut self.out)
    }

    fn write(&mut self, ty: Ty, context: Precedence) {
        if self.out.len() > WIDTH {
            return self.out.push_str("...");
        }
        let types = self.types;
        let own = match types.node(ty) {
            Node::Arrow(..) | Node::Forall(..) => Precedence::Arrow,
            Node::Tuple(_) => Precedence::Tuple,
            _ => Precedence::Atom,
        };
        if own < context {
            self.out.push('(');
        }
        match types.node(ty) {
            Node::Rigid(_, Some(name)) => self.out += name,
            Node::Unknown(_) | Node::Rigid(..) | Node::Link(_) => self.variable(types.find(ty)),
            Node::Arrow(label, param, result) => {
                self.parameter(label, *param);
                self.out += " -> ";
                self.write(*result, Precedence::Arrow);
            }
            Node::Variant(row) => self.variant(types.find(ty), row),
            Node::Tuple(parts) => self.list(parts, " * ", Precedence::Atom),
            // The name of a package type has a `_` for each of its arguments.
            Node::Named(decl, args) if types.decls[*decl].name.starts_with("(module ") => {
                let mut pieces = types.decls[*decl].name.split("= _");
                self.out += pieces.next().unwrap_or_default();
                for (piece, &arg) in pieces.zip(args.iter()) {
                    self.out += "= ";
                    self.write(arg, Precedence::Arrow);
                    self.out += piece;
                }
            }
            Node::Named(decl, args) => {
                if let [arg] = **args {
                    self.write(arg, Precedence::Atom);
                    self.out += " ";
                } else if !args.is_empty() {
                    self.out += "(";
                    self.list(args, ", ", Precedence::Arrow);
                    self.out += ") ";
                }
                self.out += &types.decls[*decl].name;
            }
            Node::Forall(params, body) => {
                self.list(params, " ", Precedence::Atom);
                self.out += ". ";
                self.write(*body, Precedence::Arrow);
            }
        }
        if own < context {
            self.out.push(')');
        }
    }

    fn variant(&mut self, ty: Ty, row: &Row) {
        if let (Some(decl), _) | (_, Freedom::Private(decl)) = (row.name, row.freedom) {
            return self.out.push_str(&self.types.decls[decl].name);
        }
        if let Some((_, is_recursive)) = self.open.iter_mut().find(|own| own.0 == ty) {
            *is_recursive = true;
            return self.variable(ty);
        }
        let start = self.out.len();
        self.open.push((ty, false));
        self.out += match (row.freedom, row.is_closed) {
            (Freedom::Exact, _) => "[",
            (_, true) => "[<",
            (_, false) if row.tags.iter().all(|tag| tag.is_present) => "[>",
            (_, false) => "[?",
        };
        let mut tags = Vec::from_iter(&row.tags);
        tags.sort_by_key(|tag| &tag.name);
        for (i, tag) in tags.iter().enumerate() {
            self.out += if i == 0 { " " } else { " | " };
            if self.out.len() > WIDTH {
                self.out += "...";
                break;
            }
            self.tag(tag);
        }
        if row.is_closed && row.freedom != Freedom::Exact && self.out.len() <= WIDTH {
            for (i, tag) in tags.iter().filter(|tag| tag.is_present).enumerate() {
                self.out += &format!("{} `{}", if i == 0 { " >" } else { "" }, tag.name);
            }
        }
        self.out += " ]";
        if let Some((_, true)) = self.open.pop() {
            self.out.insert(start, '(');
            self.out += " as ";
            self.variable(ty);
            self.out.push(')');
        }
    }

    fn tag(&mut self, tag: &RowTag) {
        self.out += &format!("`{}", tag.name);
        if !tag.args.is_empty() {
            self.out += if tag.is_constant { " of & " } else { " of " };
            self.list(&tag.args, " & ", Precedence::Arrow);
        }
    }

    fn parameter(&mut self, label: &Label, mut ty: Ty) {
        match label {
            Label::None => {}
            Label::Named(name) => self.out += &format!("{name}:"),
            Label::Optional(name) => {
                self.out += &format!("?{name}:");
                if let Node::Named(decl, args) = self.types.node(ty)
                    && *decl == Builtin::Option.decl()
                {
                    ty = args[0];
                }
            }
        }
        self.write(ty, Precedence::Tuple);
    }

    fn list(&mut self, types: &[Ty], separator: &str, context: Precedence) {
        for (i, &ty) in types.iter().enumerate() {
            self.out += if i == 0 { "" } else { separator };
            let is_full = self.out.len() > WIDTH;
            self.write(ty, context);
            if is_full {
                break;
            }
        }
    }

    fn variable(&mut self, var: Ty) {
        let index = self.variables.iter().position(|&known| known == var).unwrap_or_else(|| {
            self.variables.push(var);
            self.variables.len() - 1
        });
        self.out.extend(['\'', char::from(b'a' + (index % 26) as u8)]);
        if index >= 26 {
            self.out += &(index / 26).to_string();
        }
    }
}
