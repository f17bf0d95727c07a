(* Paths as POSIX has them. *)

let current_dir_name = "."
let parent_dir_name = ".."
let dir_sep = "/"
let null = "/dev/null"
let concat folder name = if folder = "" || String.ends_with ~suffix:"/" folder then folder ^ name else folder ^ "/" ^ name
let is_relative path = not (String.starts_with ~prefix:"/" path)
let is_implicit path = not (List.exists (fun prefix -> String.starts_with ~prefix path) [ "/"; "./"; "../" ])
let check_suffix path suffix = String.ends_with ~suffix path

let chop_suffix_opt ~suffix path =
  if check_suffix path suffix then Some (String.sub path 0 (String.length path - String.length suffix)) else None

let chop_suffix path suffix =
  match chop_suffix_opt ~suffix path with Some rest -> rest | None -> invalid_arg "Filename.chop_suffix"

(* The start of the run of characters that pass [test] and end at [stop]. *)
let rec _back_over test path stop = if stop > 0 && test path.[stop - 1] then _back_over test path (stop - 1) else stop
let _before_slashes path stop = _back_over (fun c -> c = '/') path stop
let _before_name path stop = _back_over (fun c -> c <> '/') path stop

let basename path =
  match _before_slashes path (String.length path) with
  | 0 -> if path = "" then "." else "/"
  | stop -> let start = _before_name path stop in String.sub path start (stop - start)

let dirname path =
  match _before_slashes path (_before_name path (_before_slashes path (String.length path))) with
  | 0 -> if is_relative path then "." else "/"
  | stop -> String.sub path 0 stop

let extension path =
  let length = String.length path in
  let name = _before_name path length in
  let dot = _back_over (fun c -> c <> '.') path length - 1 in
  if dot > name && _back_over (fun c -> c = '.') path dot > name then String.sub path dot (length - dot) else ""

let remove_extension path = match extension path with "" -> path | suffix -> chop_suffix path suffix
let chop_extension path = if extension path = "" then invalid_arg "Filename.chop_extension" else remove_extension path
let quote text = "'" ^ String.concat "'\\''" (String.split_on_char '\'' text) ^ "'"

let quote_command program ?stdin ?stdout ?stderr arguments =
  let redirect operator = function None -> [] | Some path -> [ operator ^ quote path ] in
  let errors = if stderr <> None && stderr = stdout then [ "2>&1" ] else redirect "2>" stderr in
  String.concat " " (List.map quote (program :: arguments) @ redirect "<" stdin @ redirect ">" stdout @ errors)

(* Temporary files *)

external _entropy : unit -> int = "entropy"

let _temp_dir = ref (Option.value (Sys.getenv_opt "TMPDIR") ~default:"/tmp")
let get_temp_dir_name () = !_temp_dir
let set_temp_dir_name path = _temp_dir := path

(* Applies [create] to random names, until it finds one that is not taken. *)
let _at_fresh_name folder prefix suffix create =
  let rec attempt left =
    let path = concat folder (Printf.sprintf "%s%06x%s" prefix (_entropy () land 0xFF_FFFF) suffix) in
    try (path, create path) with Sys_error _ when left > 0 -> attempt (left - 1)
  in
  attempt 20

let open_temp_file ?(mode = [ Open_text ]) ?(perms = 0o600) ?(temp_dir = !_temp_dir) prefix suffix =
  _at_fresh_name temp_dir prefix suffix (open_out_gen (Open_wronly :: Open_creat :: Open_excl :: mode) perms)

let temp_file ?temp_dir prefix suffix =
  let path, channel = open_temp_file ?temp_dir prefix suffix in
  close_out channel;
  path

let temp_dir ?(temp_dir = !_temp_dir) ?(perms = 0o700) prefix suffix =
  fst (_at_fresh_name temp_dir prefix suffix (fun path -> Sys.mkdir path perms))
