//! Bodies and their instructions. `docs/il.md` gives the typing and meaning of each.

use crate::table::id_type;
use crate::{FileSpan, FuncId, Name, Scalar, Space, StaticId, Type, Variable};

id_type! {
    /// A label of a [`Body`].
    Label
}

/// The code of a function, method or closure.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Body {
    /// Its locals.
    pub locals: Vec<Variable>,
    /// The name of each [`Label`].
    pub labels: Vec<Name>,
    /// Its instructions, each with the place it was parsed from.
    pub code: Vec<(Instr, FileSpan)>,
}

impl Body {
    /// Declares a local and gives its number.
    pub fn add_local(&mut self, name: impl Into<Name>, ty: Type) -> u32 {
        self.locals.push(Variable::new(name, ty));
        self.locals.len() as u32 - 1
    }

    /// Declares a label, which an [`Instr::Label`] must then place.
    pub fn add_label(&mut self, name: impl Into<Name>) -> Label {
        self.labels.push(name.into());
        Label::new(self.labels.len() - 1)
    }

    /// Appends an instruction.
    pub fn push(&mut self, instr: Instr) {
        self.code.push((instr, FileSpan::default()));
    }
}

/// A place in the source that a compiler made the module from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The file's name.
    pub file: Name,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

/// A value of a scalar type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    scalar: Scalar,
    bits: u64,
}

impl Literal {
    /// The value of type `scalar` held in the low bits of `bits`.
    #[inline]
    pub fn from_bits(scalar: Scalar, bits: u64) -> Literal {
        let spare = if scalar == Scalar::Bool { 63 } else { 64 - 8 * scalar.size() };
        let bits = if scalar.is_signed() {
            ((bits << spare) as i64 >> spare) as u64
        } else {
            bits << spare >> spare
        };
        Literal { scalar, bits }
    }

    /// Its type.
    #[inline]
    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    /// Its bits: sign-extended for a signed integer, else zero-extended.
    #[inline]
    pub fn bits(self) -> u64 {
        self.bits
    }
}

macro_rules! literal_from {
    ($($rust:ty => $scalar:ident, $bits:expr;)*) => {$(
        impl From<$rust> for Literal {
            #[inline]
            fn from(value: $rust) -> Literal {
                Literal::from_bits(Scalar::$scalar, $bits(value) as u64)
            }
        }
    )*};
}

literal_from! {
    bool => Bool, u64::from;
    i8 => I8, i64::from;
    i16 => I16, i64::from;
    i32 => I32, i64::from;
    i64 => I64, i64::from;
    u8 => U8, u64::from;
    u16 => U16, u64::from;
    u32 => U32, u64::from;
    u64 => U64, u64::from;
    f32 => F32, f32::to_bits;
    f64 => F64, f64::to_bits;
}

/// Declares an enum of operations, each with its word in ILX text. It is exhaustive, so that a back
/// end which lacks a new operation does not compile.
macro_rules! operations {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] $variant,)*
        }

        impl $name {
            /// All of them.
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// Its word in ILX text.
            pub fn name(self) -> &'static str {
                match self {
                    $($name::$variant => $word,)*
                }
            }
        }
    };
}

operations! {
    /// An operation on one scalar that gives the same type.
    UnaryOp {
        Neg "neg" Abs "abs" Not "not" Sqrt "sqrt"
        Floor "floor" Ceil "ceil" Trunc "trunc" Nearest "nearest"
        Clz "clz" Ctz "ctz" Popcnt "popcnt"
    }
}
operations! {
    /// An operation on two scalars of one type that gives that type.
    BinaryOp {
        Add "add" Sub "sub" Mul "mul" Div "div" Rem "rem" Min "min" Max "max"
        And "and" Or "or" Xor "xor" Shl "shl" Shr "shr"
        MulHigh "mulhi" Rotl "rotl" Rotr "rotr"
    }
}
operations! {
    /// An operation on two integers of one type, whose true result may not fit that type.
    CheckedOp { Add "add.ovf" Sub "sub.ovf" Mul "mul.ovf" }
}
operations! {
    /// What a `suspend` does when its continuation is resumed: it gives a value, or throws.
    Resumption { Value "resume" Exception "resume.throw" }
}
operations! {
    /// A comparison.
    CompareOp { Eq "ceq" Ne "cne" Lt "clt" Le "cle" Gt "cgt" Ge "cge" }
}
operations! {
    /// A function of C's mathematics library, on `f32` or `f64`.
    MathOp {
        Exp "exp" Exp2 "exp2" Expm1 "expm1" Log "log" Log2 "log2" Log10 "log10" Log1p "log1p"
        Sin "sin" Cos "cos" Tan "tan" Asin "asin" Acos "acos" Atan "atan"
        Sinh "sinh" Cosh "cosh" Tanh "tanh" Asinh "asinh" Acosh "acosh" Atanh "atanh" Cbrt "cbrt"
        Pow "pow" Atan2 "atan2" Hypot "hypot" Fmod "fmod"
    }
}
operations! {
    /// An indivisible update of a buffer's element.
    AtomicOp {
        Add "add" Sub "sub" Min "min" Max "max" And "and" Or "or" Xor "xor"
        Exchange "exchange" CompareExchange "compare_exchange"
    }
}
operations! {
    /// A question about the running work-item. Off a device there is one item in one group.
    WorkItem {
        GlobalId "global_id" LocalId "local_id" GroupId "group_id"
        GlobalSize "global_size" LocalSize "local_size" GroupCount "group_count"
    }
}

impl CheckedOp {
    /// The operation that gives the same result where that fits, and wraps where it does not.
    pub fn wrapping(self) -> BinaryOp {
        match self {
            CheckedOp::Add => BinaryOp::Add,
            CheckedOp::Sub => BinaryOp::Sub,
            CheckedOp::Mul => BinaryOp::Mul,
        }
    }
}

impl MathOp {
    /// How many operands it takes.
    pub fn arity(self) -> usize {
        if matches!(self, Self::Pow | Self::Atan2 | Self::Hypot | Self::Fmod) { 2 } else { 1 }
    }
}

/// A variable that a body can load, store or take the address of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A parameter, not counting `self` or type binders.
    Arg(u32),
    /// A local.
    Local(u32),
    /// One of the enclosing closure's own fields.
    Env(u32),
    /// A static. Its address cannot be taken.
    Static(StaticId),
}

/// `C::x`: a field of a struct, class or closure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldRef {
    /// `C`, with its type arguments.
    pub owner: Type,
    /// The field's place in the order a constructor pops them, so a base's fields count.
    pub index: u32,
}

/// `C::Case`: a case of a union.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CaseRef {
    /// `C`, with its type arguments.
    pub union: Type,
    /// The case's place in the declaration.
    pub index: u32,
}

/// `f<T>`: a function with its type arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FuncRef {
    /// The function or method.
    pub id: FuncId,
    /// The arguments for its own type variables.
    pub type_args: Box<[Type]>,
}

/// One step of a multi-application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// `<T>`: apply to a type.
    Type(Type),
    /// `(T)`: apply to the next operand, which has this type.
    Value(Type),
}

/// `<T> (A) (B) : R`: the steps of a multi-application, and its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Application {
    /// The steps, left to right.
    pub steps: Box<[Step]>,
    /// The type after the last step.
    pub result: Type,
}

/// What a call instruction calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Callee {
    /// `call f<T>`
    Function(FuncRef),
    /// `call C::m<T>`: `C`, and the nearest declaration of `m` in it or its bases.
    Method(Type, FuncRef),
    /// `callvirt C::m<T>`: `C`, and the nearest declaration of `m` in it or its bases.
    Virtual(Type, FuncRef),
    /// `callguard f<T>`: after its arguments it takes the objects to throw if the stack, or the
    /// heap, runs out during the call.
    Guarded(FuncRef),
    /// `calli`, with the `fnptr` type.
    Pointer(Type),
    /// `callfunc apps`
    Func(Application),
    /// `callclo C apps`
    Closure(Type, Application),
    /// `handle B H`, with the classes of the body, which has `run`, and of the handler, which has
    /// `returned` and `suspended`.
    Handle(Type, Type),
    /// `resume H L` or `resume.throw H L`, which branches if the continuation is spent.
    Resume(Resumption, Type, Label),
}

/// An instruction, or one of the marks between instructions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Instr {
    /// `L:`
    Label(Label),
    /// `try L {`
    Try(Label),
    /// The `}` of the innermost open `try`.
    EndTry,
    /// `loc "file" line column`, which holds until the next one in the text.
    Loc(Location),

    /// `ldc T lit`
    Const(Literal),
    /// `ldstr "…"`
    Str(Box<[u8]>),
    /// `ldunit`
    Unit,
    /// `ldzero T`
    Zero(Type),
    /// `ldarg self`
    LoadSelf,
    /// `ldarg`, `ldloc`, `ldenv`, `ldsfld`
    Load(Place),
    /// `starg`, `stloc`, `stenv`, `stsfld`
    Store(Place),
    /// `ldarga`, `ldloca`, `ldenva`
    Address(Place),
    /// `ldind`
    LoadIndirect,
    /// `stind`
    StoreIndirect,
    /// `dup`
    Dup,
    /// `opaque`
    Opaque,
    /// `pop`
    Pop,

    /// `neg`, `not`, `sqrt` and the like.
    Unary(UnaryOp),
    /// `add`, `and`, `shl` and the like.
    Binary(BinaryOp),
    /// `add.ovf L` and the like. If the result does not fit, it pushes nothing and branches.
    Checked(CheckedOp, Label),
    /// `ceq`, `clt` and the like.
    Compare(CompareOp),
    /// `conv T`
    Convert(Scalar),
    /// `bitcast T`
    Bitcast(Scalar),
    /// `math sin` and the like.
    Math(MathOp),

    /// `br L`
    Branch(Label),
    /// `brtrue L` or `brfalse L`
    BranchIf(bool, Label),
    /// `switch [L0, L1]`
    Switch(Box<[Label]>),
    /// `ret`
    Return,
    /// `throw`
    Throw,
    /// `rethrow L`: as `throw`, with the backtrace of what the handler `L` last caught. It does not
    /// branch there.
    Rethrow(Label),
    /// `trap`
    Trap,
    /// A call of any kind.
    Call(Callee),
    /// A call of any kind, after `tail`.
    TailCall(Callee),
    /// `ldftn f<T>`
    FunctionPointer(FuncRef),
    /// `suspend X : Y L`: X → Y. It branches if no handler serves that tag.
    Suspend(Type, Type, Label),

    /// `newobj C`
    NewObject(Type),
    /// `ldfld C::x`
    LoadField(FieldRef),
    /// `stfld C::x`
    StoreField(FieldRef),
    /// `ldflda C::x`
    FieldAddress(FieldRef),

    /// `newdata C::Case`
    NewData(CaseRef),
    /// `isdata C::Case`
    IsData(CaseRef),
    /// `lddata C::Case::x`, with the field's place in the case.
    LoadData(CaseRef, u32),
    /// `stdata C::Case::x`, with the field's place in the case.
    StoreData(CaseRef, u32),
    /// `datacase C [Case: L, …]`, with each case's place in the declaration.
    DataCase(Type, Box<[(u32, Label)]>),

    /// `newarr T`
    NewArray(Type),
    /// `ldlen`, on an array, string or buffer.
    Length,
    /// `ldelem`, on an array, string or buffer.
    LoadElement,
    /// `stelem`, on an array or a buffer that is not constant.
    StoreElement,
    /// `ldelema`, on an array.
    ElementAddress,
    /// `newstr`
    NewStr,
    /// `samestr`
    SameStr,
    /// `newbytes`
    NewBytes,
    /// `cmpstr`
    CompareStr,
    /// `slice`, of an array or a string.
    Slice,
    /// `concat`, of two arrays or two strings.
    Concat,
    /// `copyarr`, from an array or a string.
    CopyElements,
    /// `fillarr`
    FillElements,

    /// `newweak weak<K, V>`
    NewWeak(Type),
    /// `ldkey L`. If the reference has been cleared, it pushes nothing and branches.
    LoadKey(Label),
    /// `ldvalue L`, which branches likewise.
    LoadValue(Label),
    /// `idhash T`
    IdentityHash(Type),
    /// `keepalive`
    KeepAlive,
    /// `collect`
    Collect,

    /// `box T`
    Box(Type),
    /// `unbox T`
    Unbox(Type),
    /// `castclass T`
    CastClass(Type),
    /// `isinst T`
    IsInstance(Type),
    /// `isnull`
    IsNull,

    /// `newclo C`
    NewClosure(Type),
    /// `stclofld C::x`
    StoreClosureField(FieldRef),
    /// `isclo C`
    IsClosure(Type),
    /// `castclo C`
    CastClosure(Type),

    /// `newbuf local T n` or `newbuf private T n`: → buffer of `n` elements, all bytes zero.
    NewBuffer(Space, Type, u32),
    /// `ldbuf T [lit, …]`: → constant buffer of scalars.
    ConstBuffer(Scalar, Box<[Literal]>),
    /// `stpart [S::a, T::b]`: buffer i64 v → . Writes the field at this path of struct fields in
    /// one element, and no other byte.
    StorePart(Box<[FieldRef]>),
    /// `atomic add` and the like: buffer i64 v → old, on a global or local buffer of 32- or 64-bit
    /// integers. `compare_exchange` takes the expected value before `v`. It and `exchange` also
    /// work on floats, and compare bits.
    Atomic(AtomicOp),
    /// `workitem global_id 0` and the like, for dimension 0, 1 or 2: → i64.
    WorkItem(WorkItem, u8),
    /// `barrier`: waits for the work-group and orders its local and global memory.
    Barrier,
    /// `independent`: a promise that no iteration of the innermost loop around it reads or writes
    /// a buffer element that another writes. If it is broken, what those elements hold is not fixed.
    Independent,
}
