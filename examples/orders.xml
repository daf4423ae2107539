<orders shop="Larkfield">
  <order id="A-1"><line>Hinge</line><line>Latch</line></order>
  <order id="A-2"><line>Bolt</line></order>
</orders>
