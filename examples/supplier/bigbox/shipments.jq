.items[0] as $first
| {type: "856", segments: [
    {tag: "BSN", BSN01: "00", BSN02: $first.shipment, BSN03: ($first.date | write_date("D8")), BSN04: "1200"},
    {tag: "HL", HL01: 1, HL03: "S"},
    {tag: "HL", HL01: 2, HL02: 1, HL03: "O"},
    {tag: "PRF", PRF01: $first.order},
    (.items | to_entries[] |
      {tag: "HL", HL01: (.key + 3), HL02: 2, HL03: "I"},
      {tag: "LIN", LIN02: "UP", LIN03: .value.gtin},
      {tag: "SN1", SN102: .value.quantity, SN103: "EA"}),
    {tag: "CTT", CTT01: (2 + (.items | length))}]}
