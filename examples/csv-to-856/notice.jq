.items[0] as $first
| ($first.shipped | write_date("D8")) as $day
| (.items | group_by(.order)) as $orders
# Each HL has a running number, and names that of its parent.
| [foreach $orders[] as $lines ({next: 2}; {own: .next, next: (.next + 1 + ($lines | length))}; .own as $order |
    {tag: "HL", HL01: $order, HL02: 1, HL03: "O"},
    {tag: "PRF", PRF01: $lines[0].order},
    ($lines | to_entries[] |
      {tag: "HL", HL01: ($order + 1 + .key), HL02: $order, HL03: "I"},
      {tag: "LIN", LIN02: "UP", LIN03: .value.upc},
      {tag: "SN1", SN102: .value.quantity, SN103: "EA"}))] as $body
| {type: "856", segments: [
    {tag: "BSN", BSN01: "00", BSN02: $first.shipment, BSN03: $day, BSN04: "1200", BSN05: "0004"},
    {tag: "HL", HL01: 1, HL03: "S"},
    {tag: "TD5", TD502: "2", TD503: $first.carrier},
    {tag: "DTM", DTM01: "011", DTM02: $day},
    $body,
    {tag: "CTT", CTT01: (1 + ($orders | length) + (.items | length)), CTT02: dec_sum(.items[].quantity)}
  ]}
