# An 824 that refuses the order which the mapping has rejected.
.reason as $reason
| .record
| seg("BEG") as $order
| {type: "824",
   envelope: {ISA06: .envelope.ISA08, ISA08: .envelope.ISA06, ISA12: .envelope.ISA12},
   segments: [
     {tag: "BGN", BGN01: "11", BGN02: $order.BEG03, BGN03: $order.BEG05},
     {tag: "OTI", OTI01: "TR", OTI02: "PO", OTI03: $order.BEG03,
      OTI08: .envelope.GS06, OTI09: seg("ST").ST02, OTI10: "850"},
     {tag: "TED", TED01: "ZZZ", TED02: $reason[:60]}]}
