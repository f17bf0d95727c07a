//! Expressions from sequences down to applications.

use super::effect::with_effects;
use super::lexer::{Token, Token::*};
use super::module::unpack;
use super::parser::{Nesting, Parser};
use super::{Argument, Case, Direction, Expr, ExprKind, Label, Name, Path, Result, literal};

#[derive(Clone, Copy, PartialEq)]
pub enum Associativity {
    Left,
    Right,
}

/// The precedence just above that of the comma.
pub const TUPLE_PART: u8 = 2;

/// How tightly an infix operator binds, from 0.
pub fn infix_precedence(token: Token) -> Option<(u8, Associativity)> {
    use Associativity::{Left, Right};
    Some(match token {
        Assign => (0, Right),
        Comma => (1, Left),
        Disjunction => (2, Right),
        Conjunction => (3, Right),
        Equal | Comparison => (4, Left),
        Concatenation => (5, Right),
        Cons => (6, Left), // Gathered into one list, like the parts of a tuple.
        Sign | Additive => (7, Left),
        Star | Multiplicative => (8, Left),
        Power => (9, Right),
        _ => return None,
    })
}

pub fn variable(path: impl Into<Path>) -> Expr {
    let path = path.into();
    Expr { span: path.span(), kind: ExprKind::Variable(path) }
}

pub fn apply(function: impl Into<Path>, arguments: impl IntoIterator<Item = Expr>) -> ExprKind {
    let arguments = arguments.into_iter().map(|value| Argument { label: Label::None, value });
    ExprKind::Apply(Box::new(variable(function)), arguments.collect())
}

impl Parser<'_> {
    /// `a; b; c`, which may end in a semicolon.
    pub fn sequence(&mut self) -> Result<Expr> {
        let first = self.expr()?;
        if !self.sequence_continues() {
            return Ok(first);
        }
        let start = first.span;
        let mut steps = vec![first, self.expr()?];
        while self.sequence_continues() {
            steps.push(self.expr()?);
        }
        Ok(Expr { kind: ExprKind::Sequence(steps), span: self.since(start) })
    }

    fn sequence_continues(&mut self) -> bool {
        self.eat(Semicolon) && self.at_expr()
    }

    pub fn at_expr(&self) -> bool {
        self.at_simple_expr()
            || matches!(self.peek(), Let | LetOperator | Fun | Function | Match | Try | If)
            || matches!(self.peek(), While | For | Assert | Lazy | Sign)
    }

    /// An expression that stops at a semicolon.
    pub fn expr(&mut self) -> Result<Expr> {
        self.operators(0)
    }

    /// An operand, with the infix operators that bind at least as tightly as `loosest`.
    pub fn operators(&mut self, loosest: u8) -> Result<Expr> {
        self.nested(Nesting::Expression, |p| {
            let start = p.span();
            let mut left = p.operand()?;
            while let Some((precedence, associativity)) = infix_precedence(p.peek())
                && precedence >= loosest
            {
                p.deepen(Nesting::Expression)?;
                let tighter = precedence + u8::from(associativity == Associativity::Left);
                let kind = match p.peek() {
                    Comma => ExprKind::Tuple(p.continued(left, Comma, |p| p.operators(tighter))?),
                    Cons => {
                        let mut items = p.continued(left, Cons, |p| p.operators(tighter))?;
                        ExprKind::List { tail: items.pop().map(Box::new), items }
                    }
                    _ => apply(p.take_name(), [left, p.operators(tighter)?]),
                };
                left = Expr { kind, span: p.since(start) };
            }
            Ok(left)
        })
    }

    /// The forms that start with a keyword reach as far to the right as they can.
    fn operand(&mut self) -> Result<Expr> {
        let start = self.span();
        let parse = match self.peek() {
            Sign => return self.signed(),
            LetOperator => return self.binding_operators(),
            Fun => return self.fun(),
            Let => Self::let_expr,
            If => Self::conditional,
            While => Self::while_loop,
            For => Self::for_loop,
            Match => return self.with_cases(ExprKind::Match),
            Try => return self.with_cases(ExprKind::Try),
            Function => {
                self.advance();
                return Ok(Expr {
                    kind: ExprKind::Cases(self.cases()?, start),
                    span: self.since(start),
                });
            }
            Assert => |p: &mut Self| Ok(ExprKind::Assert(Box::new(p.simple_expr()?))),
            Lazy => |p: &mut Self| Ok(ExprKind::Lazy(Box::new(p.simple_expr()?))),
            _ => return self.application(),
        };
        self.advance();
        Ok(Expr { kind: parse(self)?, span: self.since(start) })
    }

    /// A `match` or a `try`.
    fn with_cases(&mut self, form: fn(Box<Expr>, Vec<Case>) -> ExprKind) -> Result<Expr> {
        let start = self.span();
        self.advance();
        let body = self.until(With, "`with`")?;
        let cases = self.cases()?;
        let span = self.since(start);
        Ok(Expr { kind: with_effects(form, body, cases, span), span })
    }

    /// A sequence and the keyword that ends it.
    fn until(&mut self, keyword: Token, expected: &str) -> Result<Box<Expr>> {
        let expr = self.sequence()?;
        self.expect(keyword, expected)?;
        Ok(Box::new(expr))
    }

    fn signed(&mut self) -> Result<Expr> {
        let sign = self.take_name();
        let operand = self.operators(u8::MAX)?;
        let span = self.since(sign.span);
        if let ExprKind::Constant(constant) = &operand.kind
            && let Some(constant) = literal::signed(&sign.text, constant)
        {
            return Ok(Expr { kind: ExprKind::Constant(constant), span });
        }
        let operator = Name { text: format!("~{}", sign.text).into(), span: sign.span };
        Ok(Expr { kind: apply(operator, [operand]), span })
    }

    fn conditional(&mut self) -> Result<ExprKind> {
        Ok(ExprKind::If {
            condition: self.until(Then, "`then`")?,
            then: Box::new(self.expr()?),
            otherwise: self.after(Else, Self::expr)?.map(Box::new),
        })
    }

    fn while_loop(&mut self) -> Result<ExprKind> {
        Ok(ExprKind::While {
            condition: self.until(Do, "`do`")?,
            body: self.until(Done, "`done`")?,
        })
    }

    fn for_loop(&mut self) -> Result<ExprKind> {
        let index = self.binder(Lower, "the name of the index")?;
        self.expect(Equal, "`=`")?;
        let first = Box::new(self.sequence()?);
        let direction = match self.peek() {
            To => Direction::Up,
            Downto => Direction::Down,
            _ => return Err(self.unexpected("`to` or `downto`")),
        };
        self.advance();
        let (last, body) = (self.until(Do, "`do`")?, self.until(Done, "`done`")?);
        Ok(ExprKind::For { index, first, direction, last, body })
    }

    fn cases(&mut self) -> Result<Vec<Case>> {
        self.eat(Bar);
        self.separated(Bar, |p| {
            let (pattern, unpacked) = p.unpacking(Self::pattern)?;
            let guard = p.after(When, Self::sequence)?.map(|guard| unpack(&unpacked, guard));
            p.expect(Arrow, "`->`")?;
            let start = p.span();
            if guard.is_none() && p.eat(Dot) {
                return Ok(Case {
                    pattern,
                    guard,
                    body: Expr { kind: ExprKind::Unreachable, span: start },
                });
            }
            Ok(Case { pattern, guard, body: unpack(&unpacked, p.sequence()?) })
        })
    }

    fn application(&mut self) -> Result<Expr> {
        let start = self.span();
        let mut head = self.simple_expr_or_assignment()?;
        if let ExprKind::Construct(_, argument @ None) | ExprKind::Tag(_, argument @ None) =
            &mut head.kind
            && self.at_simple_expr()
        {
            *argument = Some(Box::new(self.simple_expr()?));
            head.span = self.since(start);
            return Ok(head);
        }
        self.note_tail_call(head.span);
        let mut arguments = Vec::new();
        while let Some(argument) = self.argument()? {
            arguments.push(argument);
        }
        if arguments.is_empty() {
            return Ok(head);
        }
        Ok(Expr { kind: ExprKind::Apply(Box::new(head), arguments), span: self.since(start) })
    }

    fn argument(&mut self) -> Result<Option<Argument>> {
        let label = match self.peek() {
            NamedLabel => Label::Named(self.take_label()),
            OptionalLabel => Label::Optional(self.take_label()),
            Tilde => return self.punned_argument(Label::Named).map(Some),
            Question => return self.punned_argument(Label::Optional).map(Some),
            _ if self.at_simple_expr() => Label::None,
            _ => return Ok(None),
        };
        Ok(Some(Argument { label, value: self.simple_expr()? }))
    }

    /// `~name`, `?name` or `~(name : t)`
    fn punned_argument(&mut self, label: fn(super::Symbol) -> Label) -> Result<Argument> {
        self.advance();
        let parenthesised = self.eat(LeftParen);
        let name = self.name(Lower, "a label")?;
        let label = label(name.text.clone());
        let mut value = variable(name);
        if parenthesised {
            value = self.maybe_constrained(value)?;
            self.expect(RightParen, "`)`")?;
        }
        Ok(Argument { label, value })
    }
}
