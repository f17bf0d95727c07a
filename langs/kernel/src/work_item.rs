//! Where a work-item is in its launch. Off a device there is one item, in one group.

use ilx::WorkItem;

use crate::Exp;
use crate::trace::emit;

macro_rules! questions {
    ($($name:ident $answer:literal => $question:ident;)*) => {$(
        #[doc = concat!($answer, ", along `dimension` 0, 1 or 2.")]
        #[track_caller]
        pub fn $name(dimension: u8) -> Exp<i64> {
            emit([], |b, []| b.work_item(WorkItem::$question, dimension))
        }
    )*};
}

questions! {
    global_id "This item's place in the grid" => GlobalId;
    local_id "This item's place in its group" => LocalId;
    group_id "Its group's place among the groups" => GroupId;
    global_size "The number of items in the grid" => GlobalSize;
    local_size "The number of items in a group" => LocalSize;
    group_count "The number of groups" => GroupCount;
}

/// Waits for every item of the group, and makes what each wrote before it visible to the others.
#[track_caller]
pub fn barrier() {
    emit::<(), 0>([], |b, []| b.barrier());
}
