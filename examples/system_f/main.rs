//! System F with integers and recursion, from source text to native code.
//!
//! There is no syntax tree and no type checker: the parser calls [`Builder`], which checks types.
//! `docs/tutorial.md` goes through it. Run it with a file's name, or with none for a sample.

use std::error::Error;

use ilx_jit::ilx::expr::{Builder, Expr, Var};
use ilx_jit::ilx::{self, BinaryOp, CompareOp, Span, Type, Verified};
use ilx_jit::{Imports, Instance, Options, Program};
use logos::Logos;

fn main() -> Result<(), Box<dyn Error>> {
    let result = match std::env::args().nth(1) {
        Some(file) => run(&file, &std::fs::read_to_string(&file)?),
        None => run("sample.sf", include_str!("sample.sf")),
    };
    println!("{}", result?);
    Ok(())
}

fn run(file: &str, text: &str) -> Result<i64, Box<dyn Error>> {
    let program = Program::compile(&translate(file, text)?, &Options::default())?;
    let mut instance = Instance::new(&program, Imports::new())?;
    Ok(program.function::<(), i64>("main")?.call(&mut instance, ())?)
}

fn translate(file: &str, text: &str) -> Parsed<Verified> {
    let b = Builder::new();
    let main = b.at(file, 1, 1).declare("main", &[], &[], Type::I64);
    let mut parser = Parser { b: &b, file, tokens: lex(text), scope: Vec::new() };
    b.define(main, parser.until(END, Parser::expr)?);
    Ok(b.finish()?)
}

/// The tokens of more than one character. Any other character is a token by itself.
#[derive(Logos)]
#[logos(skip r"\s+")]
enum Lexeme {
    #[regex("[a-zA-Z0-9_]+|->|=>|==")]
    Long,
}

const END: &str = "end of file";
const KEYWORDS: [&str; 9] = ["let", "rec", "in", "fun", "if", "then", "else", "forall", END];

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphanumeric() || c == '_') && !KEYWORDS.contains(&token)
}

/// The tokens and their places, last first.
fn lex(text: &str) -> Vec<(&str, Span)> {
    let mut tokens = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        for (_, range) in Lexeme::lexer(text).spanned() {
            let column = text[..range.start].chars().count() as u32 + 1;
            tokens.push((&text[range], Span { line, column }));
        }
    }
    let end = tokens.last().map_or(Span { line: 1, column: 1 }, |last| last.1);
    tokens.into_iter().chain([(END, end)]).rev().collect()
}

#[derive(Clone, Copy)]
enum Meaning {
    Value(Var),
    Type(Type),
}

struct Parser<'a> {
    b: &'a Builder,
    file: &'a str,
    tokens: Vec<(&'a str, Span)>,
    /// What each name stands for, innermost last.
    scope: Vec<(&'a str, Meaning)>,
}

type Parsed<T> = Result<T, ilx::Error>;

impl<'a> Parser<'a> {
    fn peek(&self) -> (&'a str, Span) {
        self.tokens[self.tokens.len() - 1]
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| next.0 == token).is_some()
    }

    fn error(&self, expected: &str) -> ilx::Error {
        let (found, at) = self.peek();
        ilx::Error::new(self.file, at, format!("expected {expected}, found `{found}`"))
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let word = self.tokens.pop_if(|next| is_word(next.0));
        word.map(|word| word.0).ok_or_else(|| self.error("a name"))
    }

    /// Parses a part, and the token after it.
    fn until<T>(&mut self, token: &str, part: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let parsed = part(self)?;
        if self.eat(token) { Ok(parsed) } else { Err(self.error(&format!("`{token}`"))) }
    }

    /// Parses a part in which `name` has this meaning.
    fn with<T>(&mut self, name: &'a str, meaning: Meaning, part: fn(&mut Self) -> T) -> T {
        self.scope.push((name, meaning));
        let parsed = part(self);
        self.scope.pop();
        parsed
    }

    fn next_meaning(&self) -> Option<Meaning> {
        self.scope.iter().rfind(|entry| entry.0 == self.peek().0).map(|entry| entry.1)
    }

    fn at(&self, at: Span) -> &'a Builder {
        self.b.at(self.file, at.line, at.column)
    }

    /// An expression that was a mistake has no type, and any will do for carrying on.
    fn type_of(&self, expr: Expr) -> Type {
        self.b.type_of(expr).unwrap_or(Type::UNIT)
    }

    fn ty(&mut self) -> Parsed<Type> {
        if self.eat("forall") {
            let name = self.until(".", Self::name)?;
            let var = self.b.type_var(name);
            return Ok(self.b.forall(&[var], self.with(name, Meaning::Type(var), Self::ty)?));
        }
        let param = match self.next_meaning() {
            Some(Meaning::Type(var)) => self.name().map(|_| var)?,
            _ if self.eat("int") => Type::I64,
            _ if self.eat("bool") => Type::BOOL,
            _ if self.eat("(") => self.until(")", Self::ty)?,
            _ => return Err(self.error("a type")),
        };
        Ok(if self.eat("->") { self.b.func_type(&[param], self.ty()?) } else { param })
    }

    fn expr(&mut self) -> Parsed<Expr> {
        let at = self.peek().1;
        if self.eat("let") {
            if self.eat("rec") { self.let_rec(at) } else { self.let_(at) }
        } else if self.eat("fun") {
            self.function()
        } else if self.eat("if") {
            let condition = self.until("then", Self::expr)?;
            let (yes, no) = (self.until("else", Self::expr)?, self.expr()?);
            Ok(self.at(at).if_(condition, yes, no))
        } else {
            self.operators(&[["<", "=="], ["+", "-"], ["*", "/"]])
        }
    }

    fn let_(&mut self, at: Span) -> Parsed<Expr> {
        let (name, value) = (self.until("=", Self::name)?, self.until("in", Self::expr)?);
        let var = self.b.var(name, self.type_of(value));
        let body = self.with(name, Meaning::Value(var), Self::expr)?;
        Ok(self.at(at).let_(var, value, body))
    }

    fn let_rec(&mut self, at: Span) -> Parsed<Expr> {
        let name = self.until(":", Self::name)?;
        let var = self.b.var(name, self.until("=", Self::ty)?);
        let value = self.with(name, Meaning::Value(var), |p| p.until("in", Self::expr))?;
        let body = self.with(name, Meaning::Value(var), Self::expr)?;
        Ok(self.at(at).let_rec(&[(var, value)], body))
    }

    /// What follows `fun`: `[a]` and `(x: t)` in any order, then `=>` and the body.
    fn function(&mut self) -> Parsed<Expr> {
        let at = self.peek().1;
        if self.eat("[") {
            let name = self.until("]", Self::name)?;
            let var = self.b.type_var(name);
            let body = self.with(name, Meaning::Type(var), Self::function)?;
            Ok(self.at(at).type_lambda(&[var], body))
        } else if self.eat("(") {
            let name = self.until(":", Self::name)?;
            let var = self.b.var(name, self.until(")", Self::ty)?);
            let body = self.with(name, Meaning::Value(var), Self::function)?;
            Ok(self.at(at).lambda(&[var], self.type_of(body), body))
        } else {
            if self.eat("=>") { self.expr() } else { Err(self.error("a parameter or `=>`")) }
        }
    }

    /// `levels` go from the loosest operators to the tightest.
    fn operators(&mut self, levels: &[[&str; 2]]) -> Parsed<Expr> {
        let [symbols, tighter @ ..] = levels else { return self.application() };
        let mut left = self.operators(tighter)?;
        while let Some((symbol, at)) = self.tokens.pop_if(|next| symbols.contains(&next.0)) {
            let right = self.operators(tighter)?;
            left = match symbol {
                "<" => self.at(at).compare(CompareOp::Lt, left, right),
                "==" => self.at(at).compare(CompareOp::Eq, left, right),
                "+" => self.at(at).binary(BinaryOp::Add, left, right),
                "-" => self.at(at).binary(BinaryOp::Sub, left, right),
                "*" => self.at(at).binary(BinaryOp::Mul, left, right),
                _ => self.at(at).binary(BinaryOp::Div, left, right),
            };
        }
        Ok(left)
    }

    fn application(&mut self) -> Parsed<Expr> {
        let mut function = self.atom()?;
        loop {
            let (next, at) = self.peek();
            if self.eat("[") {
                let ty = self.until("]", Self::ty)?;
                function = self.at(at).instantiate(function, &[ty]);
            } else if next == "(" || is_word(next) {
                let argument = self.atom()?;
                function = self.at(at).apply(function, &[argument]);
            } else {
                return Ok(function);
            }
        }
    }

    fn atom(&mut self) -> Parsed<Expr> {
        match (self.next_meaning(), self.peek().0.parse::<i64>()) {
            (_, Ok(number)) => self.name().map(|_| self.b.lit(number)),
            (Some(Meaning::Value(var)), _) => self.name().map(|_| var.get()),
            _ if self.eat("(") => self.until(")", Self::expr),
            _ => Err(self.error("a number, a variable in scope or `(`")),
        }
    }
}

#[cfg(test)]
mod tests;
