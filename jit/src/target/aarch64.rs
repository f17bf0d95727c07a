//! aarch64.

use cranelift_codegen::binemit::Reloc;
use gimli::AArch64;
use ilx_runtime::abi::WORD;
use ilx_runtime::image::CodeOffset;

use super::{Frames, Jump, Processor};

pub(super) static PROCESSOR: Processor = Processor {
    name: "aarch64",
    portable_extensions: &[],
    // The runtime reads and replaces return addresses.
    refused_settings: &["sign_return_address", "sign_return_address_with_bkey"],
    // Cranelift's `tail` convention keeps `x0` and `x1` for itself.
    argument_registers: [6, 8],
    result_registers: [6, 8],
    has_float_extremes: true,
    // It uses `adr`, which reaches 1 MiB.
    reaches_any_handler: false,
    jump_on_flag: None,
    call_reach: Some(CALL_REACH),
    veneer_bytes: 3 * INSTRUCTION_BYTES,
    write_veneer,
    relocate,
    elf: object::Architecture::Aarch64,
    // stp x29, x30, [sp, #-16]!; mov x29, sp
    frames: Frames {
        stack_pointer: AArch64::SP,
        frame_pointer: AArch64::X29,
        allocation_pointer: AArch64::X21,
        return_address: AArch64::X30,
        call_pushes: false,
        after_push: 4,
        after_move: 8,
    },
};

const INSTRUCTION_BYTES: usize = 4;
const CALL_REACH: usize = 128 << 20;

/// `adrp` counts in units of this many bits, whatever the size of the system's pages. The origin is at
/// the start of a page, so an offset from it has the low bits of the address.
const PAGE_BITS: u32 = 12;

/// It changes only `x16`, which Cranelift never allocates.
fn write_veneer(code: &mut [u8], place: CodeOffset, jump: Jump) {
    const ADRP_X16: u32 = 0x9000_0010;
    const ADD_X16_X16: u32 = 0x9100_0210;
    const LDR_X16_X16: u32 = 0xf940_0210;
    const BR_X16: u32 = 0xd61f_0200;
    let (target, second) = match jump {
        Jump::To(code) => (code, ADD_X16_X16 | low_bits(code, 1)),
        Jump::Through(word) => (word as i32, LDR_X16_X16 | low_bits(word as i32, WORD)),
    };
    let instructions = [ADRP_X16 | pages(place, target), second, BR_X16];
    code.copy_from_slice(instructions.map(u32::to_le_bytes).as_flattened());
}

fn relocate(code: &mut [u8], kind: Reloc, place: CodeOffset, target: CodeOffset) {
    let field = match kind {
        Reloc::Arm64Call => {
            let distance = target - place;
            assert!((distance.unsigned_abs() as usize) < CALL_REACH, "a far call has a veneer");
            (distance / INSTRUCTION_BYTES as i32) as u32 % (1 << 26)
        }
        Reloc::Aarch64AdrPrelPgHi21 => pages(place, target),
        Reloc::Aarch64AddAbsLo12Nc => low_bits(target, 1),
        _ => unreachable!("{kind} is not relative"),
    };
    let instruction = code.first_chunk_mut().expect("it is an instruction");
    *instruction = (u32::from_le_bytes(*instruction) | field).to_le_bytes();
}

/// The operand of an `adrp`, which reaches 4 GiB and so the whole region.
fn pages(place: CodeOffset, target: CodeOffset) -> u32 {
    let count = ((target >> PAGE_BITS) - (place >> PAGE_BITS)) as u32 % (1 << 21);
    (count % 4) << 29 | (count / 4) << 5
}

/// The operand that follows an `adrp`, for an instruction that counts in `unit`s of bytes.
fn low_bits(target: CodeOffset, unit: usize) -> u32 {
    (target as u32 % (1 << PAGE_BITS) / unit as u32) << 10
}
