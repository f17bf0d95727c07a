(* Each signature here is the plain one, with later [val]s that replace some of its own. *)

module Hashtbl = struct
  include Hashtbl

  let add table ~key ~data = Hashtbl.add table key data
  let replace table ~key ~data = Hashtbl.replace table key data
  let iter ~f table = Hashtbl.iter (fun key data -> f ~key ~data) table
  let fold ~f table ~init = Hashtbl.fold (fun key data acc -> f ~key ~data acc) table init
  let filter_map_inplace ~f table = Hashtbl.filter_map_inplace (fun key data -> f ~key ~data) table

  module type Labelled_ = sig
    type key
    type !'a t
    val add : 'a t -> key:key -> data:'a -> unit
    val replace : 'a t -> key:key -> data:'a -> unit
    val iter : f:(key:key -> data:'a -> unit) -> 'a t -> unit
    val fold : f:(key:key -> data:'a -> 'acc -> 'acc) -> 'a t -> init:'acc -> 'acc
    val filter_map_inplace : f:(key:key -> data:'a -> 'a option) -> 'a t -> unit
  end

  module type S = sig
    include Hashtbl.S
    include Labelled_ with type key := key and type 'a t := 'a t
  end

  module type SeededS = sig
    include Hashtbl.SeededS
    include Labelled_ with type key := key and type 'a t := 'a t
  end

  module Label_ (Plain : Table_) = struct
    let add table ~key ~data = Plain.add table key data
    let replace table ~key ~data = Plain.replace table key data
    let iter ~f table = Plain.iter (fun key data -> f ~key ~data) table
    let fold ~f table ~init = Plain.fold (fun key data acc -> f ~key ~data acc) table init
    let filter_map_inplace ~f table = Plain.filter_map_inplace (fun key data -> f ~key ~data) table
  end

  module Make (Key : HashedType) = struct
    module Plain_ = Hashtbl.Make (Key)
    include Plain_
    include Label_ (Plain_)
  end

  module MakeSeeded (Key : SeededHashedType) = struct
    module Plain_ = Hashtbl.MakeSeeded (Key)
    include Plain_
    include Label_ (Plain_)
  end
end

module Map = struct
  module type OrderedType = Map.OrderedType

  module type S = sig
    include Map.S
    val add : key:key -> data:'a -> 'a t -> 'a t
    val add_to_list : key:key -> data:'a -> 'a list t -> 'a list t
    val update : key:key -> f:('a option -> 'a option) -> 'a t -> 'a t
    val merge : f:(key -> 'a option -> 'b option -> 'c option) -> 'a t -> 'b t -> 'c t
    val union : f:(key -> 'a -> 'a -> 'a option) -> 'a t -> 'a t -> 'a t
    val find_first : f:(key -> bool) -> 'a t -> key * 'a
    val find_last : f:(key -> bool) -> 'a t -> key * 'a
    val find_first_opt : f:(key -> bool) -> 'a t -> (key * 'a) option
    val find_last_opt : f:(key -> bool) -> 'a t -> (key * 'a) option
    val map : f:('a -> 'b) -> 'a t -> 'b t
    val mapi : f:(key -> 'a -> 'b) -> 'a t -> 'b t
    val filter : f:(key -> 'a -> bool) -> 'a t -> 'a t
    val filter_map : f:(key -> 'a -> 'b option) -> 'a t -> 'b t
    val partition : f:(key -> 'a -> bool) -> 'a t -> 'a t * 'a t
    val for_all : f:(key -> 'a -> bool) -> 'a t -> bool
    val exists : f:(key -> 'a -> bool) -> 'a t -> bool
    val equal : cmp:('a -> 'a -> bool) -> 'a t -> 'a t -> bool
    val compare : cmp:('a -> 'a -> int) -> 'a t -> 'a t -> int
    val iter : f:(key:key -> data:'a -> unit) -> 'a t -> unit
    val fold : f:(key:key -> data:'a -> 'acc -> 'acc) -> 'a t -> init:'acc -> 'acc
  end

  module Make (Key : OrderedType) = struct
    module Plain_ = Map.Make (Key)
    include Plain_

    let add ~key ~data map = Plain_.add key data map
    let add_to_list ~key ~data map = Plain_.add_to_list key data map
    let update ~key ~f map = Plain_.update key f map
    let merge ~f a b = Plain_.merge f a b
    let union ~f a b = Plain_.union f a b
    let find_first ~f map = Plain_.find_first f map
    let find_last ~f map = Plain_.find_last f map
    let find_first_opt ~f map = Plain_.find_first_opt f map
    let find_last_opt ~f map = Plain_.find_last_opt f map
    let map ~f map = Plain_.map f map
    let mapi ~f map = Plain_.mapi f map
    let filter ~f map = Plain_.filter f map
    let filter_map ~f map = Plain_.filter_map f map
    let partition ~f map = Plain_.partition f map
    let for_all ~f map = Plain_.for_all f map
    let exists ~f map = Plain_.exists f map
    let equal ~cmp a b = Plain_.equal cmp a b
    let compare ~cmp a b = Plain_.compare cmp a b
    let iter ~f map = Plain_.iter (fun key data -> f ~key ~data) map
    let fold ~f map ~init = Plain_.fold (fun key data acc -> f ~key ~data acc) map init
  end
end

module Set = struct
  module type OrderedType = Set.OrderedType

  module type S = sig
    include Set.S
    val find_first : f:(elt -> bool) -> t -> elt
    val find_last : f:(elt -> bool) -> t -> elt
    val find_first_opt : f:(elt -> bool) -> t -> elt option
    val find_last_opt : f:(elt -> bool) -> t -> elt option
    val iter : f:(elt -> unit) -> t -> unit
    val map : f:(elt -> elt) -> t -> t
    val filter : f:(elt -> bool) -> t -> t
    val filter_map : f:(elt -> elt option) -> t -> t
    val partition : f:(elt -> bool) -> t -> t * t
    val for_all : f:(elt -> bool) -> t -> bool
    val exists : f:(elt -> bool) -> t -> bool
    val fold : f:(elt -> 'acc -> 'acc) -> t -> init:'acc -> 'acc
  end

  module Make (Element : OrderedType) = struct
    module Plain_ = Set.Make (Element)
    include Plain_

    let find_first ~f set = Plain_.find_first f set
    let find_last ~f set = Plain_.find_last f set
    let find_first_opt ~f set = Plain_.find_first_opt f set
    let find_last_opt ~f set = Plain_.find_last_opt f set
    let iter ~f set = Plain_.iter f set
    let map ~f set = Plain_.map f set
    let filter ~f set = Plain_.filter f set
    let filter_map ~f set = Plain_.filter_map f set
    let partition ~f set = Plain_.partition f set
    let for_all ~f set = Plain_.for_all f set
    let exists ~f set = Plain_.exists f set
    let fold ~f set ~init = Plain_.fold f set init
  end
end
