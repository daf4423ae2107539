# An APERAK that refuses the order which the mapping has rejected. UNB11 keeps the answer to a test a test.
.reason as $reason
| .record
| seg("BGM").BGM02 as $order
| {type: "APERAK",
   envelope: (.envelope | {UNB02: .UNB03, UNB02_2: .UNB03_2, UNB03: .UNB02, UNB03_2: .UNB02_2, UNB11}),
   segments: [
     {tag: "UNH", UNH02: "APERAK", UNH02_2: "D", UNH02_3: "96A", UNH02_4: "UN"},
     {tag: "BGM", BGM01: "305", BGM02: $order, BGM03: "27"},
     {tag: "RFF", RFF01: "ON", RFF01_2: $order},
     {tag: "ERC", ERC01: "ORDER"},
     {tag: "FTX", FTX01: "AAO", FTX04: $reason[:70]}]}
