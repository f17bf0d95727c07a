//! Reads a function from text. It checks nothing that the verifier does, so that a test can break
//! each of the verifier's rules.

use std::str::FromStr;

use cranelift_entity::EntityRef;
use ilx::{
    AtomicOp, BinaryOp, CheckedOp, CompareOp, Literal, MathOp, Scalar, Type, UnaryOp, WorkItem,
};
use logos::Logos;

use super::Symbols;
use crate::pass::Pass;
use crate::ssa::*;
use crate::world::{Position, Shape};

/// A word may have quoted parts, in which anything stands for itself.
#[derive(Logos)]
#[logos(skip r"[ \t\r]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
enum Token {
    #[regex(r"[(),{}=\n]")]
    Mark,
    #[regex(r#"([^\s(),{}="`/]|"([^"\\]|\\.)*"|`([^`\\]|\\.)*`)+"#)]
    Word,
}

type Result<T> = std::result::Result<T, String>;

/// The function in `text`, and its id. Each value and block gets the number that it has there.
pub fn parse(text: &str, symbols: &Symbols) -> Result<(Func, Function)> {
    let mut tokens = Vec::new();
    for (token, span) in Token::lexer(text).spanned() {
        token.map_err(|()| format!("unexpected `{}`", &text[span.clone()]))?;
        tokens.push(&text[span]);
    }
    let func = Function::new("".into(), Tys::new());
    let mut parser = Parser { tokens: &tokens, next: 0, symbols, func };
    // Constants are numbered after all the values that the text names.
    let values =
        tokens.iter().filter_map(|word| word.strip_prefix('v')?.trim_end_matches(':').parse().ok());
    for _ in 0..=values.max().unwrap_or(0usize) {
        parser.func.add_value(Op::Param, &[], Ty::Void, Position::default());
    }
    match parser.function() {
        Ok(id) => Ok((id, parser.func)),
        Err(complaint) => {
            let read = &tokens[..parser.next.saturating_sub(1)];
            Err(format!("line {}: {complaint}", 1 + read.iter().filter(|&&it| it == "\n").count()))
        }
    }
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    next: usize,
    symbols: &'a Symbols,
    func: Function,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).copied().unwrap_or("")
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_there = self.peek() == token;
        self.next += usize::from(is_there);
        is_there
    }

    /// The next word, as `read` understands it.
    fn word<T>(&mut self, wanted: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let word = self.peek();
        self.next = self.tokens.len().min(self.next + 1);
        read(word).ok_or_else(|| format!("expected {wanted}, and found {word:?}"))
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        self.word(&format!("{token:?}"), |word| (word == token).then_some(()))
    }

    fn number<T: FromStr>(&mut self) -> Result<T> {
        self.word("a number", |word| word.parse().ok())
    }

    /// An id such as `b3`.
    fn id<T: EntityRef>(&mut self, prefix: &str) -> Result<T> {
        self.word(&format!("`{prefix}` and a number"), |word| numbered(word, prefix).map(T::new))
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn skip_line_ends(&mut self) {
        while self.eat("\n") {}
    }

    fn function(&mut self) -> Result<Func> {
        self.skip_line_ends();
        self.func.name = self.peek().into();
        let id = self.func_id()?;
        self.expect("->")?;
        self.func.results = self.list(Self::ty)?.into();
        self.expect("{")?;
        self.skip_line_ends();
        while !self.eat("}") {
            let block = self.block()?;
            self.func.blocks[block].params = self.list(Self::declaration)?.into();
            self.expect(":")?;
            self.func.blocks[block].exit = loop {
                self.skip_line_ends();
                if let Some(exit) = self.exit()? {
                    break exit;
                }
                let inst = self.instruction()?;
                self.func.blocks[block].insts.push(inst);
            };
            self.skip_line_ends();
        }
        Ok(id)
    }

    fn func_id(&mut self) -> Result<Func> {
        let functions = &self.symbols.functions;
        self.word("a function", |word| functions.find(word))
    }

    fn block(&mut self) -> Result<Block> {
        let block: Block = self.id("b")?;
        while !self.func.blocks.is_valid(block) {
            self.func.add_block();
        }
        Ok(block)
    }

    fn ty(&mut self) -> Result<Ty> {
        self.word("a type", |word| Ty::all().find(|ty| ty.to_string() == word))
    }

    fn scalar(&mut self) -> Result<Scalar> {
        self.word("a scalar type", scalar_named)
    }

    fn shape(&mut self) -> Result<Shape> {
        let shapes = &self.symbols.shapes;
        self.word("a shape", |word| shapes.find(word))
    }

    fn declaration(&mut self) -> Result<Value> {
        let value =
            self.word("a value and a colon", |word| numbered(word.strip_suffix(':')?, "v"))?;
        let value = Value::new(value);
        self.func.values[value].ty = self.ty()?;
        if ![",", ")", "="].contains(&self.peek()) {
            self.func.values[value].shape = Some(self.shape()?);
        }
        Ok(value)
    }

    fn instruction(&mut self) -> Result<Value> {
        let inst = if self.peek().ends_with(':') {
            let inst = self.declaration()?;
            self.expect("=")?;
            inst
        } else {
            self.unnamed_value()
        };
        self.func.values[inst].op = self.op()?;
        self.func.values[inst].args = self.list(Self::value)?.into();
        Ok(inst)
    }

    fn unnamed_value(&mut self) -> Value {
        self.func.add_value(Op::Param, &[], Ty::Void, Position::default())
    }

    fn value(&mut self) -> Result<Value> {
        if numbered(self.peek(), "v").is_some() {
            return self.id("v");
        }
        let objects = &self.symbols.objects;
        let constant = self.word("a value", |word| match word {
            "null" => Some(Const::Null),
            _ => objects.find(word).map(Const::Object).or_else(|| literal(word).map(Const::Scalar)),
        })?;
        Ok(self.func.constant(constant))
    }

    fn op(&mut self) -> Result<Op> {
        let word = self.word("an operation", Some)?;
        let is_mutable = word.ends_with("_mut");
        Ok(match word {
            "param" => Op::Param,
            "const" => Op::Const(Const::Null),
            "overflows" => {
                let op = named(CheckedOp::ALL, |op| op.wrapping().name());
                Op::Overflows(self.word("`add`, `sub` or `mul`", op)?)
            }
            "below" => Op::Below,
            "conv" => Op::Convert,
            "bitcast" => Op::Bitcast,
            "math" => Op::Math(self.word("a function", named(MathOp::ALL, MathOp::name))?),
            "select" => Op::Select,
            "trap_if" | "trap_unless" => Op::TrapIf { when: word == "trap_if", trap: self.trap()? },
            "assert_equal" => Op::Assert(Claim::Equal, self.word("a pass", Pass::named)?),
            "assert_shape" => {
                Op::Assert(Claim::Shape(self.shape()?), self.word("a pass", Pass::named)?)
            }
            "new" => Op::New(self.shape()?),
            "load" | "load_mut" => {
                Op::Load { shape: self.shape()?, slot: self.number()?, is_mutable }
            }
            "store" => Op::Store(self.shape()?, self.number()?),
            "tag" => Op::Tag,
            "short_tag" => Op::ShortTag(self.number()?),
            "hash" => Op::Hash(self.number()?),
            "extends" => Op::Extends(self.shape()?),
            "has_shape" => Op::HasShape(self.shape()?),
            "new_array" => Op::NewArray(self.shape()?),
            "new_copy" => Op::NewCopy { shape: self.shape()?, from: self.shape()? },
            "length" | "length_unbounded" => Op::Length { takes_room: word == "length" },
            "load_element" | "load_element_mut" => {
                Op::LoadElement { shape: self.shape()?, slot: self.number()?, is_mutable }
            }
            "store_element" => Op::StoreElement(self.shape()?, self.number()?),
            "str_equal" => Op::StrEqual,
            "str_compare" => Op::StrCompare,
            "copy_elements" => Op::CopyElements(self.shape()?),
            "fill_elements" => Op::FillElements(self.shape()?),
            "new_weak" => Op::NewWeak(self.shape()?),
            "load_weak" => {
                Op::LoadWeak(self.word("a part", named(&WeakPart::ALL, WeakPart::name))?)
            }
            "opaque" => Op::Opaque,
            "keep_alive" => Op::KeepAlive,
            "collect" => Op::Collect,
            "origin" => Op::Origin,
            "method" => {
                let selectors = &self.symbols.selectors;
                Op::Method(self.word("a method", |word| selectors.find(word))?)
            }
            "capture" => Op::Capture,
            "abandon" => Op::Abandon,
            "is_spent" => Op::IsSpent,
            "slot_offset" => Op::SlotOffset(self.shape()?, self.number()?),
            "element_offset" => Op::ElementOffset(self.shape()?),
            "load_at" => Op::LoadAt(self.number()?),
            "store_at" => Op::StoreAt(self.number()?),
            "load_global" => Op::LoadGlobal(self.id("global")?),
            "store_global" => Op::StoreGlobal(self.id("global")?),
            "new_buffer" => {
                let Ty::Memory(space) = self.ty()? else { return Err("expected a memory".into()) };
                let element = self.element()?;
                Op::NewBuffer { space, element, stride: self.number()?, length: self.number()? }
            }
            "const_buffer" => Op::ConstBuffer(self.id("table")?),
            "buffer_memory" => Op::BufferMemory,
            "lent_length" => Op::LentLength,
            "load_buffer" => Op::LoadBuffer(self.buffer_part()?),
            "store_buffer" => Op::StoreBuffer(self.buffer_part()?),
            "atomic" => {
                let op = self.word("an update", named(AtomicOp::ALL, AtomicOp::name))?;
                Op::Atomic(op, self.scalar()?)
            }
            "work_item" => {
                let query = self.word("a query", named(WorkItem::ALL, WorkItem::name))?;
                Op::WorkItem(query, self.number()?)
            }
            "barrier" => Op::Barrier,
            "independent" => Op::Independent,
            "vector" => Op::Vector(self.vector_op()?),
            "resolve" => Op::Resolve(self.id("lazy")?),
            _ => (named(UnaryOp::ALL, UnaryOp::name)(word).map(Op::Unary))
                .or(named(BinaryOp::ALL, BinaryOp::name)(word).map(Op::Binary))
                .or(named(CompareOp::ALL, CompareOp::name)(word).map(Op::Compare))
                .ok_or_else(|| format!("expected an operation, and found {word:?}"))?,
        })
    }

    fn vector_op(&mut self) -> Result<VectorOp> {
        if self.eat("splat") {
            return Ok(VectorOp::Splat);
        } else if self.eat("insert") {
            return Ok(VectorOp::Insert(self.number()?));
        } else if self.eat("extract") {
            return Ok(VectorOp::Extract(self.number()?));
        } else if self.eat("widen") {
            return Ok(VectorOp::Widen(self.number()?));
        } else if self.eat("narrow") {
            return Ok(VectorOp::Narrow);
        } else if self.eat("any") {
            return Ok(VectorOp::Any);
        }
        Ok(match self.op()? {
            Op::LoadBuffer(part) => VectorOp::Load(part),
            Op::StoreBuffer(part) => VectorOp::Store(part),
            Op::Unary(op) => VectorOp::Unary(op),
            Op::Binary(op) => VectorOp::Binary(op),
            Op::Compare(op) => VectorOp::Compare(op),
            Op::Select => VectorOp::Select,
            Op::Convert => VectorOp::Convert,
            Op::Bitcast => VectorOp::Bitcast,
            _ => return Err("this operation has no vector form".into()),
        })
    }

    fn element(&mut self) -> Result<Type> {
        self.word("an element type", |word| {
            scalar_named(word).map(Type::scalar).or(numbered(word, "type").map(Type::new))
        })
    }

    fn buffer_part(&mut self) -> Result<BufferPart> {
        Ok(BufferPart { element: self.element()?, stride: self.number()?, offset: self.number()? })
    }

    fn trap(&mut self) -> Result<Trap> {
        self.word("a trap", |word| Trap::all().find(|trap| trap.to_string() == word))
    }

    fn target(&mut self) -> Result<Target> {
        Ok(Target { block: self.block()?, args: self.list(Self::value)?.into() })
    }

    /// An operand, and the targets that it chooses between.
    fn choice(&mut self) -> Result<(Value, Vec<Target>)> {
        let value = self.value()?;
        let mut targets = Vec::new();
        while self.eat(",") {
            targets.push(self.target()?);
        }
        Ok((value, targets))
    }

    /// The exit that comes next, unless an instruction does.
    fn exit(&mut self) -> Result<Option<Exit>> {
        let word = self.peek();
        if ["tail", "nested"].contains(&word) || word.starts_with("call") {
            return Ok(Some(Exit::Call(self.call()?)));
        }
        Ok(Some(match word {
            "jump" if self.eat(word) => Exit::Jump(self.target()?),
            "branch" if self.eat(word) => {
                let (condition, targets) = self.choice()?;
                Exit::Branch(condition, targets.try_into().map_err(|_| "expected two targets")?)
            }
            "switch" if self.eat(word) => {
                let (index, targets) = self.choice()?;
                Exit::Switch(index, targets)
            }
            "return" if self.eat(word) => Exit::Return(self.list(Self::value)?.into()),
            "throw" if self.eat(word) => {
                let mut operands = Values::new();
                while operands.is_empty() || self.eat(",") {
                    operands.push(self.value()?);
                }
                Exit::Throw(operands)
            }
            "trap" if self.eat(word) => Exit::Trap(self.trap()?),
            "impossible" if self.eat(word) => Exit::Impossible,
            _ => return Ok(None),
        }))
    }

    fn call(&mut self) -> Result<Call> {
        let Symbols { selectors, imports, .. } = self.symbols;
        let is_tail = self.eat("tail");
        let is_nested = self.eat("nested");
        let callee = match self.word("a call", Some)? {
            "call" => Callee::Direct(self.func_id()?),
            "call_guarded" => Callee::Guarded(self.func_id()?),
            "call_virtual" => Callee::Virtual(self.word("a method", |word| selectors.find(word))?),
            "call_import" => Callee::Import(self.word("an import", |word| imports.find(word))?),
            "call_code" => Callee::Code,
            word if let Some(control) = named(&Control::ALL, Control::name)(word) => {
                Callee::Control(control, self.shape()?)
            }
            word => return Err(format!("expected a call, and found {word:?}")),
        };
        let args = self.list(Self::value)?.into();
        let mut then = Then::Return;
        if !is_tail {
            self.expect("then")?;
            let next = self.block()?;
            then = if self.eat("catch") {
                Then::Catch { next, handler: self.block()? }
            } else {
                Then::Next(next)
            };
        }
        Ok(Call { callee, args, then, is_nested })
    }
}

fn numbered(word: &str, prefix: &str) -> Option<usize> {
    word.strip_prefix(prefix)?.parse().ok()
}

/// Finds the one of `all` that a word names.
fn named<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> impl Fn(&str) -> Option<T> {
    move |word| all.iter().copied().find(|&it| name(it) == word)
}

fn scalar_named(word: &str) -> Option<Scalar> {
    named(&Scalar::ALL, Scalar::name)(word)
}

fn literal(word: &str) -> Option<Literal> {
    let (number, scalar) = match word.split_once('_') {
        Some((number, scalar)) => (number, scalar_named(scalar)?),
        None if word.parse::<bool>().is_ok() => return Some((word == "true").into()),
        None if word.parse::<i64>().is_ok() => (word, Scalar::I64),
        None => (word, Scalar::F64),
    };
    let bits = match (number.strip_prefix("nan.0x"), scalar) {
        (Some(bits), _) => u64::from_str_radix(bits, 16).ok()?,
        (None, Scalar::F32) => number.parse::<f32>().ok()?.to_bits().into(),
        (None, Scalar::F64) => number.parse::<f64>().ok()?.to_bits(),
        (None, _) => number.parse::<i128>().ok()? as u64,
    };
    Some(Literal::from_bits(scalar, bits))
}
