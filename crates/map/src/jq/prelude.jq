# The functions that are written in jq. The compiler inlines them, so none may call itself: one that
# loops has an inner function for that. Those that begin with `_` are only for this file.

# Selecting.
def select(condition): if condition then . else empty end;
def isboolean: type == "boolean";
def isnumber: type == "number";
def isstring: type == "string";
def isarray: type == "array";
def isobject: type == "object";
def isfinite: isnumber and (isinfinite | not);
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(isboolean);
def numbers: select(isnumber);
def strings: select(isstring);
def arrays: select(isarray);
def objects: select(isobject);
def iterables: select(isarray or isobject);
def scalars: select(isarray or isobject | not);
def finites: select(isfinite);
def normals: select(isnormal);

# Errors.
def error(message): message | error;
def halt_error($status): if $status == 0 then halt else halt_error end;
def debug(message): (message | debug | empty), .;
def input_filename: $input;

# Streams of values.
def range($end): range(0; $end; 1);
def range($start; $end): range($start; $end; 1);
def last(values): reduce values as $value (null; $value);
def limit($count; values):
  if $count == 0 then empty
  else label $full | foreach values as $value (0; . + 1; $value, (select($count > 0 and . >= $count) | break $full))
  end;
def skip($count; values): foreach values as $value (0; . + 1; select(. > $count) | $value);
def nth($index; values): if $index < 0 then error("nth doesn't support negative indices") else first(skip($index; values)) end;
def isempty(values): first((values | false), true);
def any(values; condition): first((values | select(condition) | true), false);
def all(values; condition): first((values | select(condition | not) | false), true);
def add(values): [values] | add;
def repeat(next): def again: next, again; again;
def while(condition; next): def step: select(condition) | ., (next | step); step;
def until(condition; next): def step: if condition then . else next | step end; step;
def recurse(children): def visit: ., (children | visit); visit;
def recurse(children; condition): recurse(children | select(condition));
def recurse: recurse(.[]?);

# Arrays.
def map(change): [.[] | change];
def first: .[0];
def last: .[-1];
def nth($index): .[$index];
def any(condition): any(.[]; condition);
def all(condition): all(.[]; condition);
def any: any(.);
def all: all(.);
def sort_by(key): _sort_by(map([key]));
def group_by(key): _group_by(map([key]));
def unique_by(key): _unique_by(map([key]));
def min_by(key): _min_by(map([key]));
def max_by(key): _max_by(map([key]));
def min: _min_by(.);
def max: _max_by(.);
def index($part): indices($part) | first;
def rindex($part): indices($part) | last;
def toarray: if isarray then . else [.] end;
def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];
def combinations:
  def extend($chosen): if length == 0 then $chosen else .[0][] as $item | .[1:] | extend($chosen + [$item]) end;
  extend([]);
def combinations($count): [limit($count; repeat(.))] | combinations;

# Objects and paths.
def map_values(change): .[] |= change;
def with_entries(change): to_entries | map(change) | from_entries;
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);
def del(places): delpaths([path(places)]);
def paths(condition): path(.[]? | recurse | select(condition));
def paths: paths(true);
def leaf_paths: paths(scalars);
def pick(places): . as $whole | reduce path(places) as $path (null; setpath($path; $whole | getpath($path)));
def walk(change): def visit: if isarray then map(visit) elif isobject then map_values(visit) else . end | change; visit;
def tostream:
  def events($path):
    if (isarray or isobject) and length > 0
    then keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]]
    else [$path, .]
    end;
  events([]);
def fromstream(events):
  foreach events as $event ({};
    if .is_whole then {} else . end
    | ($event | length == 2) as $is_leaf
    | if $is_leaf then .value |= setpath($event[0]; $event[1]) else . end
    | .is_whole = (($event[0] | length) == if $is_leaf then 0 else 1 end);
    select(.is_whole) | .value);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Joins.
def IN(candidates): . as $value | any(candidates; . == $value);
def IN(values; candidates): any(values == candidates; .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;
def JOIN($index; key): [JOIN($index; .[]; key)];

# Strings. For a replacement that is a constant string, the compiler calls `_replace` in place of `sub`.
def trimstr($end): ltrimstr($end) | rtrimstr($end);
def toboolean: if isboolean then . elif . == "true" then true elif . == "false" then false else error("\(tojson) is no boolean") end;
def scan($pattern): scan($pattern; null);
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
def sub($pattern; replacement; $flags): (_cut_matches($pattern; $flags) as [$gaps, $matches] | $matches | map([replacement]) | _fill_gaps($gaps)) // strings;
def sub($pattern; replacement): sub($pattern; replacement; "");
def gsub($pattern; replacement; $flags): sub($pattern; replacement; $flags + "g");
def gsub($pattern; replacement): sub($pattern; replacement; "g");

# Time.
def todate: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdate: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todateiso8601: todate;
def fromdateiso8601: fromdate;

# Our own.
def dec_round($places): dec_round($places; "half-up");
def dec_sum(values): reduce (values | select(. != null and . != "")) as $value (0; dec_add($value)) | dec;
def dec_sum: dec_sum(.[]);
def dec_text: dec_text(".");
def dtm:
  if . == null then null
  elif .DTM01_2 then (.DTM01_3 // "102") as $code | .DTM01_2 | read_date($code)
  elif .DTM02 then .DTM02 | read_date(if length == 6 then "D6" else "D8" end)
  else (.DTM05 // .DTP02 // "D8") as $code | (.DTM06 // .DTP03) | read_date($code)
  end;
