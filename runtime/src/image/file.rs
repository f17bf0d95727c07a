//! An image as bytes. Every later release must read this much of it.
//!
//! | bytes | what |
//! |---|---|
//! | 8 | `\x89ILXIMG\n` |
//! | 4 | the format, which is 1; like the next two, little-endian |
//! | 4 | the CRC-32 of the body |
//! | 8 | the length of the body |
//! | | the body: an [`Image`], in version 1 of postcard's wire format |

use std::env::consts::{ARCH, OS};

use serde::{Deserialize, Serialize};

use crate::{ImageError, RELEASE, arch};

const MAGIC: &[u8; 8] = b"\x89ILXIMG\n";
const FORMAT: u32 = 1;
const HEADER_BYTES: usize = 24;

/// A saved program. Neither this nor [`Platform`] may change without a new format.
#[derive(Serialize, Deserialize)]
pub struct Image<'a> {
    pub platform: Platform,
    /// How the module was compiled, as names and values.
    pub options: Vec<(String, String)>,
    /// The module, as ILX text.
    #[serde(with = "serde_bytes")]
    pub module: &'a [u8],
    /// The machine code and its tables, which mean something only on the platform.
    #[serde(with = "serde_bytes")]
    pub native: &'a [u8],
}

/// Where some machine code can run.
#[derive(Serialize, Deserialize)]
pub struct Platform {
    pub release: String,
    /// Such as `x86_64-linux`.
    pub target: String,
    /// The extensions of the instruction set that it may use, by Cranelift's names less `has_`.
    pub features: Vec<String>,
}

impl Image<'_> {
    pub fn read(bytes: &[u8]) -> Result<Image<'_>, ImageError> {
        if bytes.is_empty() || !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
            return Err(ImageError::NotAnImage);
        }
        let truncated = || ImageError::Truncated(bytes.len());
        let (header, body) = bytes.split_first_chunk::<HEADER_BYTES>().ok_or_else(truncated)?;
        let format = u32::from_le_bytes(field(header, 8));
        let checksum = u32::from_le_bytes(field(header, 12));
        let length = u64::from_le_bytes(field(header, 16));
        if format != FORMAT {
            return Err(ImageError::Format(format));
        }
        if (body.len() as u64) < length {
            return Err(truncated());
        }
        if body.len() as u64 != length || crc32fast::hash(body) != checksum {
            return Err(ImageError::Damaged);
        }
        postcard::from_bytes(body).map_err(|_| ImageError::Damaged)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("an image is plain data");
        let checksum = crc32fast::hash(&body).to_le_bytes();
        let length = (body.len() as u64).to_le_bytes();
        [&MAGIC[..], &FORMAT.to_le_bytes(), &checksum, &length, &body].concat()
    }
}

fn field<const N: usize>(header: &[u8; HEADER_BYTES], offset: usize) -> [u8; N] {
    *header[offset..].first_chunk().expect("the field is in the header")
}

impl Platform {
    /// This release, processor and system.
    pub fn here(features: Vec<String>) -> Platform {
        Platform { release: RELEASE.into(), target: format!("{ARCH}-{OS}"), features }
    }

    /// Fails unless code for this platform can run in this process.
    pub fn check(&self) -> Result<(), ImageError> {
        let here = Platform::here(Vec::new());
        if self.release != here.release {
            return Err(ImageError::Release(self.release.clone()));
        }
        if self.target != here.target {
            return Err(ImageError::Target(self.target.clone()));
        }
        let missing = self.features.iter().filter(|name| !arch::has_feature(name));
        let missing: Vec<String> = missing.cloned().collect();
        if missing.is_empty() { Ok(()) } else { Err(ImageError::Cpu(missing)) }
    }
}
