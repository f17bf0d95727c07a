//! Tables that are decoded on first use, since most runs never look at most of them.

use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub struct Deferred<T> {
    /// Empty unless it was loaded.
    encoded: Box<[u8]>,
    value: OnceLock<T>,
}

impl<T: DeserializeOwned> Deferred<T> {
    pub fn get(&self) -> &T {
        let decode = || postcard::from_bytes(&self.encoded).expect("the image has its checksum");
        self.value.get_or_init(decode)
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.get();
        self.value.get_mut().expect("it has been decoded")
    }
}

impl<T> From<T> for Deferred<T> {
    fn from(value: T) -> Deferred<T> {
        Deferred { encoded: Box::default(), value: value.into() }
    }
}

impl<T: Serialize> Serialize for Deferred<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(value) = self.value.get() else {
            return serializer.serialize_bytes(&self.encoded);
        };
        serializer.serialize_bytes(&postcard::to_stdvec(value).map_err(serde::ser::Error::custom)?)
    }
}

impl<'de, T> Deserialize<'de> for Deferred<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Deferred<T>, D::Error> {
        Ok(Deferred { encoded: serde_bytes::deserialize(deserializer)?, value: OnceLock::new() })
    }
}
