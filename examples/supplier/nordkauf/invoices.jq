.items[0] as $first
| dec_sum(.items[] | .price as $price | .quantity | dec_mul($price)) as $total
| {segments: [
    {tag: "UNH", UNH02: "INVOIC", UNH02_2: "D", UNH02_3: "96A", UNH02_4: "UN"},
    {tag: "BGM", BGM01: "380", BGM02: $first.invoice, BGM03: "9"},
    {tag: "DTM", DTM01: "137", DTM01_2: ($first.date | write_date("102")), DTM01_3: "102"},
    {tag: "RFF", RFF01: "ON", RFF01_2: $first.order},
    (.items | to_entries[] |
      {tag: "LIN", LIN01: (.key + 1), LIN03: .value.gtin, LIN03_2: "EN"},
      {tag: "QTY", QTY01: "47", QTY01_2: .value.quantity},
      {tag: "PRI", PRI01: "AAA", PRI01_2: .value.price}),
    {tag: "UNS", UNS01: "S"},
    {tag: "MOA", MOA01: "79", MOA01_2: $total}]}
