# Our functions that are written in jq. functions.rs has the native ones that they call.

# jq has these, but jaq lacks them or is stricter.
def tonumber: if isnumber then . else number_of_text end;
def join($glue): map(if . == null then "" else tostring end) | reduce .[1:][] as $part (.[0] // ""; . + $glue + $part);
def @csv: map(if isstring then "\"\(split("\"") | join("\"\""))\"" elif . == null then "" else tojson end) | join(",");
def @tsv: map(if isstring then gsub("\\\\"; "\\\\") | gsub("\t"; "\\t") | gsub("\n"; "\\n") | gsub("\r"; "\\r") elif . == null then "" else tojson end) | join("\t");
def IN(source): . as $value | any(source; . == $value);
def IN(source; others): any(source | IN(others); .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def leaf_paths: paths(scalars);

# Exact decimals.
def dec_round($places): dec_round($places; "half-up");
def dec_sum(values): reduce (values | select(. != null and . != "")) as $value (0; dec_add($value));
def dec_sum: dec_sum(.[]);
def dec_text($mark): dec | if . == null then null else tojson | split(".") | join($mark) end;
def dec_text: dec_text(".");

# The date of an EDIFACT or X12 DTM segment, in ISO 8601.
def dtm: if . == null then null else (.DTM01_3 // "102") as $code | (.DTM01_2 // .DTM02) | read_date($code) end;

# The tables of map.tables. The input is the key.
def lookup($table): lookup_row($table);
def lookup($table; $column):
  . as $key
  | lookup_row($table) // error("the table `\($table)` has no row \($key | tojson)")
  | if has($column) then .[$column] else error("the table `\($table)` has no column `\($column)`") end;

# Segments by tag and qualifier. An IDoc's segment without a definition has its qualifier in the first three characters of its data.
def qualifier_($tag): .[$tag + "01"] // .QUALF // .PARVW // .IDDAT // .SUMID // (.data | strings | .[:3] | rtrim) // null;
def segs($tag; $qualifier): segs($tag) | select(qualifier_($tag) == $qualifier);
def seg($tag): first(segs($tag), null);
def seg($tag; $qualifier): first(segs($tag; $qualifier), null);
def own_segs($tag; $qualifier): own_segs($tag) | select(qualifier_($tag) == $qualifier);
def own_seg($tag): first(own_segs($tag), null);
def own_seg($tag; $qualifier): first(own_segs($tag; $qualifier), null);
