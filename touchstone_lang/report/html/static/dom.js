// Builds elements. Strings only ever become text nodes, so a model's output cannot become markup.

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const child of children.flat(2)) {
    if (child instanceof Node || (typeof child === "string" && child)) node.append(child);
    else if (child) for (const [name, value] of Object.entries(child)) node.setAttribute(name, value);
  }
  return node;
}

function button(spec, action, ...children) {
  const node = el(`button${spec}`, { type: "button" }, ...children);
  node.addEventListener("click", action);
  return node;
}

const MARKS = { passed: "✓", failed: "✕", partial: "◐", error: "!", skipped: "–" };

function mark(outcome) {
  return el(`span.mark.${outcome}`, { role: "img", "aria-label": outcome }, MARKS[outcome]);
}

function thousands(count) {
  return count.toLocaleString("en-US");
}

