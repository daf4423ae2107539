<?xml version="1.0" encoding="UTF-8"?>
<o:orders xmlns:o="urn:example:orders" batch="7">
  <head><from>Larkfield</from></head>
  <!-- <order> in a comment -->
  <order no="1" by='A "B"'><line>Hinge &amp; pin</line><note/><line>Zoë</line></order>
  <group><order no="2">net <![CDATA[</order>]]> <order>inner</order> days</order></group>
  <order/>
</o:orders>
