//! Data as a list of scalars, for libraries whose code is generic in it.

use ilx::Scalar;
use ilx::expr::{Builder, Expr};
use ilx_opencl::Layout;

use crate::trace::{self, Trace};
use crate::{Data, Dyn, Exp};

impl<T: Data> Exp<T> {
    /// Its `bool`s and numbers, in order, with a `u32` for each `char`. None if it holds a union.
    #[track_caller]
    pub fn scalars(self) -> Option<Vec<Dyn>> {
        trace::with(|trace| {
            let mut scalars = Vec::new();
            let whole = trace.get(self.atom);
            take_apart(trace, whole, &T::layout(), &mut scalars)?;
            Some(scalars)
        })
    }

    /// Undoes [`Exp::scalars`]. None if these are not the scalars of a `T`.
    ///
    /// # Safety
    ///
    /// Each that stands for a `char` is the code of one, whenever the result is used.
    #[track_caller]
    pub unsafe fn from_scalars(scalars: &[Dyn]) -> Option<Exp<T>> {
        trace::with(|trace| {
            let scalars: Vec<_> = scalars.iter().map(|scalar| trace.get(scalar.atom)).collect();
            let mut scalars = scalars.into_iter();
            let ty = trace.ty::<T>();
            let model = trace.builder.zero(ty);
            let whole = put_together(&trace.builder, model, &T::layout(), &mut scalars)?;
            scalars.next().is_none().then(|| trace.bind(whole))
        })
    }
}

fn take_apart(trace: &mut Trace, whole: Expr, layout: &Layout, into: &mut Vec<Dyn>) -> Option<()> {
    macro_rules! bind {
        ($scalar:expr; $($name:ident $rust:ty)*) => {
            match $scalar {
                $(Scalar::$name => trace.bind::<$rust>(whole).erase(),)*
            }
        };
    }
    match layout {
        Layout::Unit => {}
        Layout::Scalar(scalar) => into.push(bind! {
            scalar;
            Bool bool I8 i8 I16 i16 I32 i32 I64 i64 U8 u8 U16 u16 U32 u32 U64 u64 F32 f32 F64 f64
        }),
        Layout::Struct(record) => {
            for (index, (_, layout)) in (0..).zip(&record.fields) {
                let field = trace.builder.field(whole, index);
                take_apart(trace, field, layout, into)?;
            }
        }
        _ => return None,
    }
    Some(())
}

/// A value of the type of `model`, which is never computed.
fn put_together(
    b: &Builder,
    model: Expr,
    layout: &Layout,
    scalars: &mut impl Iterator<Item = Expr>,
) -> Option<Expr> {
    match layout {
        Layout::Unit => Some(b.unit()),
        Layout::Scalar(_) => scalars.next().filter(|&next| b.type_of(next) == b.type_of(model)),
        Layout::Struct(record) => {
            let fields = (0..).zip(&record.fields);
            let fields = fields.map(|(i, (_, it))| put_together(b, b.field(model, i), it, scalars));
            Some(b.construct(b.type_of(model)?, &fields.collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}
