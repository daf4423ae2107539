seg("BEG").BEG03 as $order
| loops("PO1")
| .PO107 as $gtin
| ($gtin | lookup("articles") // error("we do not sell \($gtin)")) as $article
| {customer: "BigBox", $order, sku: $article.sku, quantity: (.PO102 | dec)}
