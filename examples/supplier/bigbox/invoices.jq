.items[0] as $first
| dec_sum(.items[] | .price as $price | .quantity | dec_mul($price)) as $total
| {type: "810", segments: [
    {tag: "BIG", BIG01: ($first.date | write_date("D8")), BIG02: $first.invoice, BIG04: $first.order},
    (.items[] | {tag: "IT1", IT102: .quantity, IT103: "EA", IT104: .price, IT106: "UP", IT107: .gtin}),
    {tag: "TDS", TDS01: ($total | dec_mul(100) | dec_round(0))},
    {tag: "CTT", CTT01: (.items | length)}]}
