(* Compares successive revisions of a document with Myers' algorithm, prints unified diffs and applies them again. *)

type edit = Keep of string | Delete of string | Insert of string

let words =
  [| "the"; "river"; "runs"; "past"; "a"; "quiet"; "mill"; "where"; "two"; "herons"; "wait"; "for"; "morning"; "light" |]

let random_line rng =
  List.init (3 + Random.State.int rng 7) (fun _ -> words.(Random.State.int rng (Array.length words)))
  |> String.concat " "

(* An author's pass over the text: most lines stay, and a few are dropped, added or reworded. *)
let revise rng lines =
  List.concat_map
    (fun line ->
      match Random.State.int rng 40 with
      | 0 -> []
      | 1 -> [ line; random_line rng ]
      | 2 -> [ random_line rng ]
      | 3 -> [ String.capitalize_ascii line ]
      | _ -> [ line ])
    lines

(* The shortest edit script. [furthest.(offset + k)] is how far into [a] a path on diagonal [k] has come. *)
let diff a b =
  let n = Array.length a and m = Array.length b in
  let offset = n + m + 1 in
  let furthest = Array.make ((2 * offset) + 1) 0 in
  let scripts = Array.make ((2 * offset) + 1) [] in
  let rec slide x y script =
    if x < n && y < m && a.(x) = b.(y) then slide (x + 1) (y + 1) (Keep a.(x) :: script) else (x, script)
  in
  let rec search d k =
    if k > d then search (d + 1) (-d - 1)
    else
      let i = offset + k in
      let x, script =
        if d = 0 then (0, [])
        else if k = -d || (k <> d && furthest.(i - 1) < furthest.(i + 1)) then
          let x = furthest.(i + 1) in
          (x, if x - k <= m then Insert b.(x - k - 1) :: scripts.(i + 1) else [])
        else
          let x = furthest.(i - 1) in
          (x + 1, if x < n then Delete a.(x) :: scripts.(i - 1) else [])
      in
      let x, script = slide x (x - k) script in
      if x = n && x - k = m then List.rev script
      else begin
        furthest.(i) <- x;
        scripts.(i) <- script;
        search d (k + 2)
      end
  in
  search 0 0

let is_change = function Keep _ -> false | Delete _ | Insert _ -> true

(* Each change with two lines of context, and a heading wherever lines were skipped. *)
let unified script =
  let edits = Array.of_list script in
  let near_change i =
    List.exists (fun j -> j >= 0 && j < Array.length edits && is_change edits.(j)) [ i - 2; i - 1; i; i + 1; i + 2 ]
  in
  let out = Buffer.create 1024 in
  let old_line = ref 1 and new_line = ref 1 and in_hunk = ref false in
  Array.iteri
    (fun i edit ->
      let shown = near_change i in
      if shown && not !in_hunk then Printf.bprintf out "@@ -%d +%d @@\n" !old_line !new_line;
      in_hunk := shown;
      match edit with
      | Keep line ->
          if shown then Printf.bprintf out " %s\n" line;
          incr old_line;
          incr new_line
      | Delete line ->
          Printf.bprintf out "-%s\n" line;
          incr old_line
      | Insert line ->
          Printf.bprintf out "+%s\n" line;
          incr new_line)
    edits;
  Buffer.contents out

let apply patch original =
  let result = Queue.create () and next = ref 0 in
  let copy_until stop =
    while !next < stop do
      Queue.add original.(!next) result;
      incr next
    done
  in
  String.split_on_char '\n' patch
  |> List.filter (fun line -> line <> "")
  |> List.iter (fun line ->
         match line.[0] with
         | '@' -> Scanf.sscanf line "@@ -%d" (fun start -> copy_until (start - 1))
         | '-' -> incr next
         | '+' -> Queue.add (String.sub line 1 (String.length line - 1)) result
         | _ -> copy_until (!next + 1));
  copy_until (Array.length original);
  Array.of_seq (Queue.to_seq result)

let () =
  let revisions = int_of_string Sys.argv.(1) in
  let rng = Random.State.make [| 1986 |] in
  let text = ref (List.init 600 (fun _ -> random_line rng)) and checksum = ref 0 in
  for _ = 1 to revisions do
    let revised = revise rng !text in
    let before = Array.of_list !text and after = Array.of_list revised in
    let patch = unified (diff before after) in
    if apply patch before <> after then failwith "the patch does not give the new text";
    checksum := String.fold_left (fun sum c -> ((sum * 31) + Char.code c) land 0xFFFFFF) !checksum patch;
    text := revised
  done;
  Printf.printf "%d\n" !checksum
