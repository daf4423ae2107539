# An 824 that refuses the order which the mapping has rejected. ISA15 keeps the answer to a test a test.
.reason as $reason
| .record
| seg("BEG") as $order
| {type: "824",
   envelope: (.envelope | {ISA06: .ISA08, ISA08: .ISA06, ISA12, ISA15}),
   segments: [
     {tag: "BGN", BGN01: "11", BGN02: $order.BEG03, BGN03: $order.BEG05},
     {tag: "OTI", OTI01: "TR", OTI02: "PO", OTI03: $order.BEG03,
      OTI08: .envelope.GS06, OTI09: seg("ST").ST02, OTI10: "850"},
     {tag: "TED", TED01: "ZZZ", TED02: $reason[:60]}]}
