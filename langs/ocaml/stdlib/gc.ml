external _collect : unit -> unit = "%collect"

(* OCaml promises nothing of what a minor collection frees. *)
let minor () = ()
let major () = _collect ()
let full_major () = _collect ()
let compact () = _collect ()
let major_slice (_ : int) = 0

type control = {
  minor_heap_size : int; major_heap_increment : int; space_overhead : int; verbose : int; max_overhead : int;
  stack_limit : int; allocation_policy : int; window_size : int;
  custom_major_ratio : int; custom_minor_ratio : int; custom_minor_max_size : int;
}

(* These tune OCaml's collector. They start as its defaults and are remembered, but have no effect. *)
let _control =
  ref
    {
      minor_heap_size = 262144; major_heap_increment = 0; space_overhead = 120; verbose = 0; max_overhead = 0;
      stack_limit = 134217728; allocation_policy = 0; window_size = 0;
      custom_major_ratio = 44; custom_minor_ratio = 100; custom_minor_max_size = 70000;
    }

let get () = !_control
let set control = _control := control

type stat = {
  minor_words : float; promoted_words : float; major_words : float; minor_collections : int; major_collections : int;
  heap_words : int; heap_chunks : int; live_words : int; live_blocks : int; free_words : int; free_blocks : int;
  largest_free : int; fragments : int; compactions : int; top_heap_words : int; stack_size : int;
  forced_major_collections : int;
}

type alarm = { _alarm : unit }

external stat : unit -> stat = "%refuse Gc.stat"
external quick_stat : unit -> stat = "%refuse Gc.quick_stat"
external counters : unit -> float * float * float = "%refuse Gc.counters"
external minor_words : unit -> float = "%refuse Gc.minor_words"
external allocated_bytes : unit -> float = "%refuse Gc.allocated_bytes"
external get_minor_free : unit -> int = "%refuse Gc.get_minor_free"
external print_stat : out_channel -> unit = "%refuse Gc.print_stat"
external finalise : ('a -> unit) -> 'a -> unit = "%refuse Gc.finalise"
external finalise_last : (unit -> unit) -> 'a -> unit = "%refuse Gc.finalise_last"
external finalise_release : unit -> unit = "%refuse Gc.finalise_release"
external create_alarm : (unit -> unit) -> alarm = "%refuse Gc.create_alarm"
external delete_alarm : alarm -> unit = "%refuse Gc.delete_alarm"
