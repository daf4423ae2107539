def party($role; $qualifier): seg("E1EDKA1"; $role) | values | {tag: "NAD", NAD01: $qualifier, NAD02: .LIFNR, NAD02_3: "9", NAD04: .NAME1};
def amount: seg("E1EDP26"; "003").BETRG | dec;

{
  type: "INVOIC",
  envelope: {UNB02: seg("E1EDKA1"; "RS").LIFNR, UNB03: seg("E1EDKA1"; "RE").LIFNR},
  segments: [
    {tag: "BGM", BGM01: "380", BGM02: seg("E1EDK01").BELNR, BGM03: "9"},
    {tag: "DTM", DTM01: "137", DTM01_2: seg("E1EDK03"; "012").DATUM, DTM01_3: "102"},
    party("RS"; "SU"),
    party("RE"; "IV"),
    {tag: "CUX", CUX01: "2", CUX01_2: seg("E1EDK01").CURCY, CUX01_3: "4"},
    (segs("E1EDP01") |
      {tag: "LIN", LIN01: (.POSEX | dec), LIN03: seg("E1EDP19"; "003").IDTNR, LIN03_2: "EN"},
      {tag: "QTY", QTY01: "47", QTY01_2: (.MENGE | dec)},
      {tag: "MOA", MOA01: "203", MOA01_2: amount}),
    {tag: "UNS", UNS01: "S"},
    {tag: "MOA", MOA01: "79", MOA01_2: dec_sum(segs("E1EDP01") | amount)}
  ]
}
