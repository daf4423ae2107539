<!DOCTYPE orders SYSTEM "orders.dtd" [
  <!ENTITY firm "Larkfield &#38;amp; Sons">
  <!ENTITY seller "<seller id='1'>&firm;</seller>">
]>
<orders><order by="&firm;">&seller;</order><order>&firm;</order></orders>
