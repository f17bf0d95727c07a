//! A damaged image is refused. One that passes the checksum, from another release, is compiled again
//! or refused.

#![no_main]

use std::sync::LazyLock;

use ilx_jit::runtime::image::Image;
use ilx_jit::{Error, Options, Program, runtime};

/// Where the header has the body's checksum and its length, and where the body starts.
const CHECKSUM: usize = 12;
const LENGTH: usize = 16;
const BODY: usize = 24;

static SAVED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let text = "
        closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
        fn sum(): i64 { ldc i64 40; newclo Add; ldc i64 2; tail callfunc (i64) : i64 }";
    let options = Options::default().entry_points(["sum"]).prepare_image(true);
    let program = Program::compile(&ilx_tests::verified(text), &options).expect("it compiles");
    program.save().expect("it saves")
});

/// The same from another release. Nothing reads its machine code, so edits are not spent there.
static FOREIGN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut image = Image::read(&SAVED).expect("it was just saved");
    image.platform.release = "another".into();
    image.native = b"code";
    image.to_bytes()
});

libfuzzer_sys::fuzz_target!(|edits: Vec<(u16, u8, u8)>| {
    let damaged = edited(&SAVED, &edits);
    // The checksum lets one in four billion through.
    if damaged != *SAVED {
        // SAFETY: nothing is run, and a loader that takes these bytes has failed the test.
        let refusals =
            unsafe { [runtime::Program::load(&damaged).err(), Program::load(&damaged).err()] };
        assert!(refusals.iter().all(|it| matches!(it, Some(Error::Image(_)))), "{refusals:?}");
    }

    let Some(foreign) = sealed(edited(&FOREIGN, &edits)) else { return };
    if Image::read(&foreign).is_ok_and(|image| image.platform.check().is_ok()) {
        return;
    }
    // SAFETY: the machine code of an image for another platform is not used.
    let (alone, with_compiler) =
        unsafe { (runtime::Program::load(&foreign), Program::load(&foreign)) };
    assert!(matches!(alone, Err(Error::Image(_))));
    if let Err(error) = with_compiler {
        assert!(!error.to_string().is_empty());
    }
});

/// Each edit is a place, what to do there, and a byte to do it with.
fn edited(image: &[u8], edits: &[(u16, u8, u8)]) -> Vec<u8> {
    let mut bytes = image.to_vec();
    for &(place, action, byte) in edits {
        let Some(at) = usize::from(place).checked_rem(bytes.len()) else { break };
        match action % 16 {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, byte),
            2 => drop(bytes.remove(at)),
            _ => bytes[at] = byte,
        }
    }
    bytes
}

/// `image` with the checksum and the length of its body, if it has a header.
fn sealed(mut image: Vec<u8>) -> Option<Vec<u8>> {
    let (header, body) = image.split_at_mut_checked(BODY)?;
    header[CHECKSUM..LENGTH].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    header[LENGTH..].copy_from_slice(&(body.len() as u64).to_le_bytes());
    Some(image)
}
