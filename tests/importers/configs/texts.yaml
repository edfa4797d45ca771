# Every assertion below meets every answer. The model echoes its prompt.
description: texts
prompts: ["{{answer}}"]
providers: [echo]
defaultTest:
  vars:
    answer:
      - Your refund will arrive in five working days.
      - your refund will arrive in five working days
      - The refund will arrive in 5 working days, I think.
      - Refunds take five days. Your refund will arrive soon!
      - In five working days, your refund will arrive.
      - It'll arrive in five working days; we can't do it sooner, and I cannot say why.
      - He said "your refund will arrive" (in five days).
      - Dr. Lee's refund of $1,200.50 is gonna arrive in the U.S.
      - "1. Your refund is approved.\n2. It will arrive in five working days."
      - "**Refund:** five working days... or so -- sorry"
      - five days
      - Refund
      - Votre remboursement arrivera sous cinq jours ouvrés.
      - "..."
      - <order><item>Tea</item><total>4</total></order>
      - <order><item><name>Tea</name></item><item><name>Jam</name></item></order>
      - <?xml version="1.0" encoding="UTF-8"?><order id="7"><item/></order>
      - ' <?xml version="1.0"?><order><item/></order>'
      - "Here you are:\n```xml\n<order>\n  <item>Tea</item>\n</order>\n```"
      - <order><item>Tea & jam</item></order>
      - <order><item>Tea</order>
      - <order><item>Tea</item>
      - <order><item>Tea</order></item>
      - <item>Tea</item><total>4</total>
      - <shop:order><item/></shop:order>
      - <shop:order xmlns:shop="urn:shop"><item/></shop:order>
      - <order xmlns="urn:shop"><item><![CDATA[a < b]]></item></order>
      - <!DOCTYPE order [<!ELEMENT order ANY>]><order/>
      - <order id=7><item>Tea&nbsp;</item></order>
      - <!-- <order></order> -->
      - <größe>4</größe>
      - If a < b and b > c, write to <kim@example.com>.
      - Use List<String> or Map<K, V>.
      - <!DOCTYPE html><html><head><title>Tea</title></head><body>Tea<br>Jam</body></html>
      - "<html><head><style>p > b { color: red }</style></head><p>Tea</html>"
      - <div class="card"><span>Tea</div>
      - <ul><li>Tea<li>Jam</ul>
      - <p>Tea</p> and jam
      - <p>Tea<div>and</div>jam</p>
      - "<h1>Tea</h1>\n<p>Jam, cut off at <a href=\"htt"
      - This is <b>bold</b>.
      - <br>
      - <img src="tea.png"/> Tea
      - <tr><td>Tea</td></tr>
      - <table><tr><td>Tea</td></tr></table>
      - <tea-card>Tea</tea-card>
      - <summary>Tea</summary>
      - <div><svg viewBox="0 0 1 1"><path d="M0 0"/></svg></div>
      - <script>if (a < b) { write("</p>") }</script>
      - "```html\n<p>Tea</p>\n```"
tests:
  - { description: bleu, assert: [{ type: bleu, value: &one Your refund will arrive in five working days. }] }
  - { description: bleu_low, assert: [{ type: bleu, value: *one, threshold: 0.005 }] }
  - { description: bleu_several, assert: [{ type: bleu, value: &two [*one, Refunds take five days], threshold: 0.3 }] }
  - { description: not_bleu, assert: [{ type: not-bleu, value: *one, threshold: 0.8 }] }
  - { description: gleu_several, assert: [{ type: gleu, value: *two }] }
  - { description: gleu_low, assert: [{ type: gleu, value: *two, threshold: 0.21 }] }
  - { description: rouge, assert: [{ type: rouge-n, value: *one }] }
  - { description: rouge_quoted, assert: [{ type: rouge-n, value: 'She said "it is going to arrive in the U.S."', threshold: 0.28 }] }
  - { description: bleu_in_mean, threshold: 0.6, assert: [{ type: bleu, value: *one }, { type: icontains, value: five }] }
  - { description: is_xml, assert: [{ type: is-xml }] }
  - { description: is_xml_paths, assert: [{ type: is-xml, value: "order.item, order.total" }] }
  - { description: is_xml_repeated, assert: [{ type: is-xml, value: { requiredElements: [order.item.1.name] } }] }
  - { description: not_is_xml, assert: [{ type: not-is-xml, value: [order.item] }] }
  - { description: contains_xml, assert: [{ type: contains-xml }] }
  - { description: contains_xml_path, assert: [{ type: contains-xml, value: order.item }] }
  - { description: contains_xml_siblings, assert: [{ type: contains-xml, value: [item, total] }] }
  - { description: is_html, assert: [{ type: is-html }] }
  - { description: contains_html, assert: [{ type: contains-html }] }
