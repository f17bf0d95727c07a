(* The hash table behind [Weak.Make] and the tables of [Ephemeron].

   An entry may die at any time, so it is kept with its hash. The dead are dropped when the table is
   full, and it grows only if that leaves it more than half full. *)

type 'entry chain = End | Link of { code : int; entry : 'entry; next : 'entry chain }

(* [size] counts the dead too. *)
type 'entry t = { mutable size : int; mutable chains : 'entry chain array; seed : int; first_width : int }

let create seed expected =
  let rec fitting width = if width >= expected || width >= 1 lsl 30 then width else fitting (2 * width) in
  let width = fitting 16 in
  { size = 0; chains = Array.make width End; seed; first_width = width }

let length table = table.size
let seed table = table.seed
let width table = Array.length table.chains
let index table code = code land (width table - 1)
let copy table = { table with chains = Array.copy table.chains }
let empty_to width table = table.size <- 0; table.chains <- Array.make width End
let clear table = table.size <- 0; Array.fill table.chains 0 (width table) End
let reset table = empty_to table.first_width table

let rec fold_chain f chain acc =
  match chain with End -> acc | Link { code; entry; next } -> fold_chain f next (f code entry acc)

let fold f table acc = Array.fold_left (fun acc chain -> fold_chain (fun _ entry acc -> f entry acc) chain acc) acc table.chains
let reverse_onto chain tail = fold_chain (fun code entry next -> Link { code; entry; next }) chain tail

let push table code entry =
  let at = index table code in
  table.chains.(at) <- Link { code; entry; next = table.chains.(at) };
  table.size <- table.size + 1

(* Deals the live entries into [width] new chains. Those with one hash stay in their order. *)
let deal is_alive width table =
  let chains = table.chains in
  let keep code entry () = if is_alive entry then push table code entry in
  empty_to width table;
  Array.iter (fun chain -> fold_chain keep (reverse_onto chain End) ()) chains

let clean is_alive table = deal is_alive (width table) table

let add is_alive table code entry =
  push table code entry;
  if table.size > 2 * width table then begin
    let alive = fold (fun entry n -> if is_alive entry then n + 1 else n) table 0 in
    deal is_alive (if alive > width table then 2 * width table else width table) table
  end

(* In these, [test] gives [Some] for an entry that is sought. The newest comes first. *)

let find test table sought =
  let rec along = function
    | End -> None
    | Link { code; entry; next } -> match if code = sought then test entry else None with None -> along next | found -> found
  in
  along table.chains.(index table sought)

let find_all test table sought =
  let gather code entry found = match if code = sought then test entry else None with Some x -> x :: found | None -> found in
  List.rev (fold_chain gather table.chains.(index table sought) [])

let remove test table sought =
  let at = index table sought in
  let rec along passed = function
    | End -> ()
    | Link { code; entry; next } ->
        if code = sought && Option.is_some (test entry) then begin
          table.chains.(at) <- reverse_onto passed next;
          table.size <- table.size - 1
        end
        else along (Link { code; entry; next = passed }) next
  in
  along End table.chains.(at)

(* How many entries of each chain pass [test]. *)
let lengths test table = Array.map (fun chain -> fold_chain (fun _ entry n -> if test entry then n + 1 else n) chain 0) table.chains
