(* The compiler turns a format literal into [_expand]: see [format6] in builtin.ml. *)

let _sink channel write flush splice =
  { _channel = channel; _text = write; _directive = write; _capture = None; _flush = flush; _splice = splice }

let kfprintf continue channel (format : _ format4) =
  let sink = _sink channel (output_string channel) (fun () -> flush channel) (fun () -> ()) in
  format._expand (fun write -> write sink; continue channel)

let kbprintf continue buffer (format : _ format4) =
  format._expand (fun write -> write (_sink buffer (Buffer.add_string buffer) ignore (fun () -> ())); continue buffer)

let ksprintf continue (format : _ format4) =
  format._expand (fun write ->
      let buffer = Buffer.create 64 in
      write (_sink () (Buffer.add_string buffer) ignore (Buffer.add_string buffer));
      continue (Buffer.contents buffer))

let ikfprintf continue (channel : 'channel) (format : (_, 'channel, _, _) format4) =
  format._expand (fun _ -> continue channel)

let ikbprintf continue (buffer : Buffer.t) format = ikfprintf continue buffer format
let fprintf channel format = kfprintf ignore channel format
let printf format = fprintf stdout format
let eprintf format = fprintf stderr format
let bprintf buffer format = kbprintf ignore buffer format
let sprintf format = ksprintf (fun s -> s) format
let ifprintf channel format = ikfprintf ignore channel format
let ibprintf buffer format = ikbprintf ignore buffer format
let kprintf = ksprintf

let _join first second =
  let write_both k write_first write_second = k (fun sink -> write_first sink; write_second sink) in
  let read_both k read_first read_second =
    k (fun input ->
        let pass_first = read_first input in
        let pass_second = read_second input in
        fun receiver -> pass_second (pass_first receiver))
  in
  { _source = first._source ^ "%," ^ second._source;
    _expand = (fun k -> first._expand (fun write -> second._expand (write_both k write)));
    _scan = (fun k -> first._scan (fun read -> second._scan (read_both k read))) }
