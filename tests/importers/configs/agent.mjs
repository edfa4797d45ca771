// An agent for promptfoo. It makes the calls that its prompt lists, and reports each to promptfoo as a span.
export default class {
  id() {
    return "agent";
  }

  async callApi(prompt, context) {
    const [, traceId, parentSpanId] = context.traceparent.split("-");
    const text = (key, stringValue) => ({ key, value: { stringValue } });
    const spans = [["", null], ...JSON.parse(prompt.slice("Call ".length))].map(([name, args], position) => ({
      traceId,
      parentSpanId,
      spanId: crypto.randomUUID().replaceAll("-", "").slice(0, 16),
      name: name || "run",
      startTimeUnixNano: `${Date.now() + 10 * position}000000`,
      endTimeUnixNano: `${Date.now() + 10 * position + 1}000000`,
      attributes: name ? [text("tool.name", name), text("tool.arguments", JSON.stringify(args))] : [],
    }));
    await fetch("http://127.0.0.1:4318/v1/traces", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] }),
    });
    return { output: "Done." };
  }
}
