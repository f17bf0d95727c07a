(* What every generated program starts with. Blank lines separate what the shrinker may remove. *)

let p n = print_char '<'; print_int n; print_char '>'

let t n x = p n; x

let id x = x

let opaque x = Sys.opaque_identity x

let cut s = if String.length s > 60 then String.sub s 0 60 else s

let short l = List.filteri (fun i _ -> i < 5) l

let nonzero n = if n = 0 then 1 else n

let within length i = if length = 0 then 0 else (i land max_int) mod length

let no_nan x = if x <> x then 0.25 else x

let bounded limit x = if Float.abs x < limit then x else 7.5

let weigh s = String.fold_left (fun h c -> (h * 31) + Char.code c) 0 s

let group name parts = name ^ "(" ^ String.concat "," parts ^ ")"

let show_any _ = "_"

let show_unit () = "()"

let show_bool = string_of_bool

let show_int = string_of_int

let show_int32 = Int32.to_string

let show_int64 = Int64.to_string

let show_nativeint = Nativeint.to_string

let show_float x = if x <> x then "nan" else Printf.sprintf "%h" x

let show_char = Char.escaped

let show_string = String.escaped

let show_exn = Printexc.to_string

let show_list show l = group "list" (List.map show l)

let show_array show a = group "array" (List.map show (Array.to_list a))

let show_option show = function None -> "None" | Some x -> group "Some" [ show x ]

let show_result ok error = function Ok x -> group "Ok" [ ok x ] | Error x -> group "Error" [ error x ]

let show_ref show r = group "ref" [ show !r ]

let show_lazy_t show x = group "lazy" [ show (Lazy.force x) ]

let show_call x show f = group "fun" [ show (f x) ]

let check n f =
  print_int n;
  print_string ": ";
  print_endline (try f () with e -> "raised " ^ Printexc.to_string e)
