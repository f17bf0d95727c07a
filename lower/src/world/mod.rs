//! What all the units of one program share: shapes, constants, globals, selectors and positions.
//!
//! The tables only grow, and an entry never changes, so code compiled later fits code compiled
//! earlier. They hold more than any unit uses; a back end builds what it meets.

mod slots;

use cranelift_entity::{PrimaryMap, entity_impl};
use ilx::{FuncId, Literal, Location, Name, Scalar, StaticId, Type};
use smallvec::SmallVec;

pub use self::slots::{Const, Ty, Tys};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

ids! {
    /// What an object's header names: its slots, its place in the hierarchy and its methods.
    Shape "shape"
    /// A constant object.
    Object "object"
    /// One slot of a static variable.
    Global "global"
    /// A virtual method at given type arguments.
    Selector "selector"
    /// The contents of a constant buffer.
    Table "table"
    /// An instance that is compiled on first use.
    Lazy "lazy"
    /// A place in the source with its chain of inlinings. The default is no place.
    Position "at"
}

#[derive(Default)]
pub struct World {
    pub shapes: PrimaryMap<Shape, ShapeData>,
    pub objects: PrimaryMap<Object, ObjectData>,
    /// What each global holds in a new instance.
    pub globals: PrimaryMap<Global, (Ty, Const)>,
    pub selectors: PrimaryMap<Selector, SelectorData>,
    pub tables: PrimaryMap<Table, (Scalar, Box<[Literal]>)>,
    pub positions: PrimaryMap<Position, PositionData>,
}

#[derive(Clone, Debug)]
pub struct ShapeData {
    /// The name of the declaration, for listings.
    pub name: Name,
    /// The ILX type of its values; for a box, the type inside.
    pub ty: Type,
    pub kind: ShapeKind,
    /// The slots of an object, its base's first; or of each element of an array or string.
    pub slots: Tys,
    /// Which slots can change.
    pub mutable: SmallVec<[bool; 8]>,
    /// Whether `ceq` tells apart two objects with equal slots, because the type has a `mut` field
    /// or is declared `identity`. Such an object is never shared, rebuilt or made a constant.
    pub has_identity: bool,
    /// The shape that it extends.
    pub base: Option<Shape>,
    /// How many shapes are above it.
    pub depth: u32,
    /// The case's number in its union; 0 for other shapes.
    pub tag: u32,
    /// How many [`MethodIndex::Fixed`] entries its table of methods has.
    pub method_count: u32,
    /// The slots whose values are known to have an exact shape, and so not to be null. If there
    /// are any, this is a *refined* shape: it extends a class's by no slot, to have methods that
    /// are specialised on those values.
    pub known: SmallVec<[(u32, Shape); 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeKind {
    Class,
    /// What `box` makes of a value that is not an object.
    Box,
    /// A struct that is too large or too recursive for registers.
    Struct,
    /// A case of such a union.
    Case,
    /// One function, as an `fnptr`: no slots, and the function as its only method.
    Function,
    Array,
    Str,
    /// Frames that have been suspended, as words that only the runtime reads.
    Continuation,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectData {
    pub shape: Shape,
    pub contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// An object's slots. Any object among them has a lower id.
    Slots(Box<[Const]>),
    /// A string's bytes, or none for an empty array.
    Bytes(Box<[u8]>),
    /// The buffer of no elements.
    EmptyBuffer,
}

#[derive(Clone, Debug)]
pub struct SelectorData {
    pub name: Name,
    /// The shape that introduces the method: every receiver extends it.
    pub owner: Shape,
    pub index: MethodIndex,
    /// The receiver comes first.
    pub params: Tys,
    pub results: Tys,
}

/// Where a receiver's shape keeps the code for a selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodIndex {
    /// At this index of its table of methods.
    Fixed(u32),
    /// A generic method has no bound on its instances, so they are numbered across the program,
    /// and each shape has a second table for them, which later units extend.
    Generic(u32),
}

#[derive(Clone, Debug)]
pub enum PositionData {
    Nowhere,
    /// `function` is the name that the user knows. Code of the prelude has no position.
    Source {
        function: Name,
        location: Location,
    },
    /// `inner`, in a body that was inlined at `call`.
    Inlined {
        inner: Position,
        call: Position,
    },
}

impl World {
    /// The frames that `position` stands for, innermost first.
    pub fn frames(&self, position: Position) -> impl Iterator<Item = (&Name, &Location)> {
        let mut pending = vec![position];
        std::iter::from_fn(move || {
            loop {
                match self.positions.get(pending.pop()?)? {
                    PositionData::Nowhere => {}
                    PositionData::Source { function, location } => {
                        return Some((function, location));
                    }
                    PositionData::Inlined { inner, call } => pending.extend([*call, *inner]),
                }
            }
        })
    }
}

/// How the values of one ILX type are held. It depends on the type alone.
#[derive(Clone, Debug)]
pub struct Repr {
    pub slots: Tys,
    pub form: Form,
    /// Whether it is a union whose cases all have fields, so that its zero is the null union.
    pub can_be_null: bool,
}

impl Repr {
    /// How many cases a union has.
    pub fn case_count(&self) -> usize {
        match &self.form {
            Form::FlatUnion { cases } => cases.len(),
            Form::PackedUnion { cases } => cases.len(),
            Form::BoxedUnion { cases, .. } => cases.len(),
            Form::Plain | Form::Reference(_) | Form::Struct { .. } => 0,
        }
    }

    /// The types of the fields of one case of a union.
    pub fn case_fields(&self, case: u32) -> &[Type] {
        match &self.form {
            Form::FlatUnion { cases } => &cases[case as usize].fields,
            Form::PackedUnion { cases } => &cases[case as usize].fields,
            Form::BoxedUnion { cases, .. } => &cases[case as usize].fields,
            Form::Plain | Form::Reference(_) | Form::Struct { .. } => &[],
        }
    }
}

#[derive(Clone, Debug)]
pub enum Form {
    /// No slot for `unit`; one for a scalar; for `&T`, an object and an offset.
    Plain,
    /// One reference, null only for an object type or an `fnptr`. `object` has no shape, and
    /// neither has a buffer.
    Reference(Option<Shape>),
    /// A struct's fields, one after another: in the slots themselves, or in an object of shape
    /// `boxed`, which is never null.
    Struct { fields: Box<[Type]>, boxed: Option<Shape> },
    /// A union in registers: a [`Ty::TAG`], then slots that the cases share. Those that a case does
    /// not use hold zero or null. If every case has fields, the null union's tag is their count.
    FlatUnion { cases: Box<[FlatCase]> },
    /// A union as a reference and an `i64`, its *bits*. Whichever of the two a case does not need
    /// for its [`Payload`] tells the case. The null union is null and [`Payload::NO_BITS`].
    PackedUnion { cases: Box<[PackedCase]> },
    /// A union as one reference. Null is the case `zero`, the first without fields, or else the null
    /// union. Any other value is an object of its case's shape, constant if it has no fields.
    BoxedUnion { cases: Box<[BoxedCase]>, zero: Option<u32> },
}

#[derive(Clone, Debug)]
pub struct FlatCase {
    pub fields: Box<[Type]>,
    /// For each slot of the fields, in order, the slot of the union that holds it.
    pub slots: Box<[u32]>,
}

#[derive(Clone, Debug)]
pub struct PackedCase {
    pub fields: Box<[Type]>,
    pub payload: Payload,
}

/// Where a case of a packed union keeps the slots of its fields.
#[derive(Clone, Copy, Debug)]
pub enum Payload {
    /// It has one scalar or nothing, and the reference is the constant object of the shape `marker`.
    /// A scalar of 64 bits is the bits. A narrower one is extended with zeros and then inverted, so
    /// that the bits are negative and unlike the number of any case.
    Bits { marker: Shape, scalar: Option<ilx::Scalar> },
    /// Its one slot is the reference, which may be null. The bits are the number of the case.
    Reference,
    /// The reference is an object of this shape. The bits are the number of the case.
    Boxed(Shape),
}

impl Payload {
    /// The bits of a case without slots.
    pub const NO_BITS: i64 = -1;

    pub fn is_marked(self) -> bool {
        matches!(self, Payload::Bits { .. })
    }

    /// Whether the bits can be anything at all.
    pub fn is_wide(self) -> bool {
        matches!(self, Payload::Bits { scalar: Some(scalar), .. } if scalar.size() == 8)
    }
}

#[derive(Clone, Debug)]
pub struct BoxedCase {
    pub fields: Box<[Type]>,
    pub shape: Shape,
}

/// Code that a back end asks for. Its parameters and results are the slots of the ILX types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// A `fn` at these type arguments.
    Function(FuncId, Box<[Type]>),
    /// Takes a function of this type, an `ilx.Func`, and this many values, and applies it to them.
    Apply(Type, u32),
    /// Makes an object of this class from its fields.
    New(Type),
    /// What a `resolve` instruction stands for.
    Lazy(Lazy),
    /// What this shape's table of methods should have for this selector.
    Method(Shape, Selector),
    /// Gives the value of a static.
    Load(StaticId),
    /// Takes a value for a static.
    Store(StaticId),
}
