//! Encodings for types that do not know of serde, for use with `#[serde(with)]`.

use ilx::host::TrapKind;
use ilx::{Scalar, Space};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Encodes a value as its place in a list of them all.
macro_rules! by_index {
    ($($module:ident: $ty:ty = $all:expr;)*) => {$(
        pub mod $module {
            use super::*;

            pub fn serialize<S: Serializer>(value: &$ty, serializer: S) -> Result<S::Ok, S::Error> {
                $all.iter().position(|it| it == value).expect("it is listed").serialize(serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<$ty, D::Error> {
                let value = $all.get(usize::deserialize(deserializer)?).copied();
                value.ok_or_else(|| D::Error::custom(concat!("no such ", stringify!($ty))))
            }
        }
    )*};
}

by_index! {
    scalar: Scalar = Scalar::ALL;
    space: Space = [Space::Global, Space::Constant, Space::Local, Space::Private];
    trap_kind: TrapKind = TrapKind::ALL;
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ilx::Span")]
pub struct Span {
    line: u32,
    column: u32,
}
