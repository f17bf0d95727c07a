//! A closure without binders is a class in all but name. Its methods reach its captures, which come
//! after the fields that it inherits, through `self`.
//!
//! ```ilx
//! abstract class Shape [sides: i64] { abstract fn perimeter(): i64 }
//! closure Regular [side: i64] extends Shape {
//!   override fn perimeter(): i64 { ldarg self; ldfld Shape::sides; ldenv side; mul; ret }
//! }
//! fn square(side: i64): Shape { ldc i64 4; ldarg side; newclo Regular; ret }
//! ```
//!
//! becomes
//!
//! ```ilx
//! abstract class Shape [sides: i64] { abstract fn perimeter(): i64 }
//! class Regular [side: i64] extends Shape {
//!   override fn perimeter(): i64 {
//!     ldarg self; ldfld Shape::sides; ldarg self; ldfld Regular::side; mul; ret
//!   }
//! }
//! fn square(side: i64): Shape { ldc i64 4; ldarg side; newobj Regular; ret }
//! ```

use ilx::TypeId;

use crate::body::Frame;
use crate::module::Eraser;

impl Eraser<'_> {
    /// Where the methods of `id`, a closure without binders, find its captures.
    pub fn object_frame(&mut self, id: TypeId) -> Frame {
        let class = self.own_type(self.type_id(id), self.input[id].generics.len());
        let inherited = self.input.field_count(id) - self.input[id].fields.len();
        Frame::Object { class, inherited: inherited as u32 }
    }
}
