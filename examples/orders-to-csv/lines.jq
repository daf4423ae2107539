{
  order: seg("BGM").BGM02,
  date: (seg("DTM"; "137") | dtm),
  customer: (seg("NAD"; "BY").NAD02 | lookup("customers"; "account"))
} as $head
| loops("LIN")
| (seg("QTY"; "21").QTY01_2 | dec) as $quantity
| (seg("PRI"; "AAA").PRI01_2 | dec) as $price
| $head + {line: .LIN01, article: .LIN03, $quantity, $price, amount: ($quantity | dec_mul($price) | dec_round(2))}
