seg("BGM").BGM02 as $order
| loops("LIN")
| {
    $order,
    article: .LIN03,
    quantity: (seg("QTY"; "21").QTY01_2 | dec),
    price: (seg("PRI"; "AAA").PRI01_2 | dec)
  }
