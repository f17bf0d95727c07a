//! Call frame information.
//!
//! Every function and thunk starts by pushing its caller's frame pointer and setting its own, and from
//! there on its caller is found through that. No other register is described: the runtime's entry stub
//! saves all the host's, and has rules of its own.

use std::mem::offset_of;

use gimli::write::{
    CallFrameInstruction as Rule, CommonInformationEntry, Expression, FrameDescriptionEntry,
    FrameTable, Sections,
};
use gimli::{Encoding, Format, constants as dw};
use ilx_runtime::abi::{Context, Marker, WINDOW};

use super::elf::Section;
use super::{Symbol, address};
use crate::target::Frames;

/// How far a function has got in making its frame.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Entered,
    Pushed,
    Whole,
}

pub(super) fn write(
    frames: &Frames,
    symbols: &[Symbol],
    sections: &mut Sections<Section>,
) -> gimli::write::Result<()> {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let mut on_entry = CommonInformationEntry::new(encoding, 1, -8, frames.return_address);
    on_entry.add_instruction(Rule::Cfa(frames.stack_pointer, 8 * i32::from(frames.call_pushes)));
    on_entry.add_instruction(return_address(frames, Stage::Entered));
    let mut table = FrameTable::default();
    let on_entry = table.add_cie(on_entry);
    for Symbol { code, .. } in symbols {
        let mut rules = FrameDescriptionEntry::new(address(code.start), code.end - code.start);
        rules.add_instruction(frames.after_push, Rule::CfaOffset(16));
        rules.add_instruction(frames.after_push, Rule::Offset(frames.frame_pointer, -16));
        if !frames.call_pushes {
            rules.add_instruction(frames.after_push, return_address(frames, Stage::Pushed));
        }
        rules.add_instruction(frames.after_move, Rule::CfaRegister(frames.frame_pointer));
        rules.add_instruction(frames.after_move, return_address(frames, Stage::Whole));
        table.add_fde(on_entry, rules);
    }
    table.write_debug_frame(&mut sections.debug_frame)
}

/// The rule for a frame's return address. The collector may have replaced that with a mark, and the
/// true one is then in the last [`Marker`] that has the caller's frame pointer.
///
/// The comments show the stack of DWARF's machine, which starts with the frame's address.
fn return_address(frames: &Frames, stage: Stage) -> Rule {
    let mut code = Expression::new();
    let load = |code: &mut Expression, offset: i64| {
        code.op_consts(offset);
        code.op(dw::DW_OP_plus);
        code.op_deref();
    };
    let load_context = |code: &mut Expression, field: usize| {
        code.op_breg(frames.allocation_pointer, 0);
        code.op_consts(-(WINDOW as i64));
        code.op(dw::DW_OP_and);
        load(code, field as i64);
    };
    if stage == Stage::Entered && !frames.call_pushes {
        code.op_breg(frames.return_address, 0); // address
    } else {
        load(&mut code, -8); // address
    }
    code.op(dw::DW_OP_dup);
    load_context(&mut code, offset_of!(Context, marked_return));
    code.op(dw::DW_OP_ne);
    let is_unmarked = code.op_bra();

    code.op(dw::DW_OP_drop);
    code.op_breg(frames.frame_pointer, 0);
    if stage == Stage::Whole {
        code.op_deref();
    }
    load_context(&mut code, offset_of!(Context, markers_end)); // caller, marker
    let search = code.next_index();
    code.op_constu(size_of::<Marker>() as u64);
    code.op(dw::DW_OP_minus);
    code.op(dw::DW_OP_dup);
    load(&mut code, offset_of!(Marker, frame) as i64); // caller, marker, its frame
    code.op_pick(2);
    code.op(dw::DW_OP_ne);
    let is_another = code.op_bra();
    code.set_target(is_another, search);
    load(&mut code, offset_of!(Marker, return_address) as i64);

    code.set_target(is_unmarked, code.next_index());
    Rule::ValExpression(frames.return_address, code)
}
