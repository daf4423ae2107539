seg("BGM").BGM02 as $order
| loops("LIN")
| .LIN03 as $gtin
| ($gtin | lookup("articles") // error("we do not sell \($gtin)")) as $article
| {customer: "Nordkauf", $order, sku: $article.sku, quantity: (seg("QTY"; "21").QTY01_2 | dec)}
