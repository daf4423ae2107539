def amount: seg("PRI"; "AAA").PRI01_2 as $price | seg("QTY"; "21").QTY01_2 | dec_mul($price);

{
  type: "INVOIC",
  segments: [
    {tag: "BGM", BGM01: "380", BGM02: "INV-\(seg("BGM").BGM02)", BGM03: "9"},
    {tag: "DTM", DTM01: "137", DTM01_2: $date, DTM01_3: "102"},
    {tag: "RFF", RFF01: "ON", RFF01_2: seg("BGM").BGM02},
    own_segs("NAD"),
    (loops("LIN")
      | {tag: "LIN", LIN01, LIN03, LIN03_2},
        {tag: "QTY", QTY01: "47", QTY01_2: seg("QTY"; "21").QTY01_2},
        {tag: "MOA", MOA01: "203", MOA01_2: amount}),
    {tag: "UNS", UNS01: "S"},
    {tag: "MOA", MOA01: "79", MOA01_2: dec_sum(loops("LIN") | amount)}
  ]
}
