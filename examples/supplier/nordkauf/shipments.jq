.items[0] as $first
| {segments: [
    {tag: "UNH", UNH02: "DESADV", UNH02_2: "D", UNH02_3: "96A", UNH02_4: "UN"},
    {tag: "BGM", BGM01: "351", BGM02: $first.shipment, BGM03: "9"},
    {tag: "DTM", DTM01: "11", DTM01_2: ($first.date | write_date("102")), DTM01_3: "102"},
    {tag: "RFF", RFF01: "ON", RFF01_2: $first.order},
    {tag: "CPS", CPS01: 1},
    (.items | to_entries[] |
      {tag: "LIN", LIN01: (.key + 1), LIN03: .value.gtin, LIN03_2: "EN"},
      {tag: "QTY", QTY01: "12", QTY01_2: .value.quantity})]}
