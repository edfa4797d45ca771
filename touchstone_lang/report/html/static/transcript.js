// Draws one case: its prompt, then each candidate's grading lines and transcript, side by side.

const FOLD_CHARACTERS = 1400;
const FOLD_LINES = 18;
const SHORTENED = /\[… [\d,]+ characters left out …\]/; // as cleaning.py marks it

function passage(text, spec = "div.prose") {
  const node = el(spec, text);
  if (text.length < FOLD_CHARACTERS && text.split("\n", FOLD_LINES + 1).length <= FOLD_LINES) return node;
  node.classList.add("folded");
  const more = SHORTENED.test(text) ? "Show its start and end" : `Show all ${thousands([...text].length)} characters`;
  const toggle = button(".link", () => (toggle.textContent = node.classList.toggle("folded") ? more : "Show less"), more);
  return el("div", node, toggle);
}

function pairs(spec, entries = []) {
  if (!entries.length) return null;
  return el(`dl.${spec}`, entries.map(([name, value]) => el("div", el("dt", name), el("dd", passage(value, "div")))));
}

function callView(call) {
  const denied = call.permission === "denied";
  const state = denied ? ".denied" : call.failed ? ".broken" : "";
  const tones = { denied: "fail", rewritten: "inconclusive", allowed: "pass" };
  return el(
    `div.call${state}`,
    el(
      "div.call-name",
      el("code", call.name),
      call.permission && el(`span.badge.${tones[call.permission]}`, call.permission),
      call.failed && !denied && el("span.badge.inconclusive", "tool error"),
    ),
    pairs("arguments", call.args),
    call.ran_with && el("div.result", el("div.who", "Ran with"), pairs("arguments", call.ran_with)),
    call.unparsed && [el("div.who", "Unreadable arguments"), passage(call.unparsed, "pre")],
    el(
      "div.result",
      el("div.who", denied ? "Refusal" : "Result"),
      call.result ? passage(call.result, "pre") : el("div.muted", "result" in call ? "Empty" : "None recorded"),
    ),
  );
}

function stepView(step) {
  const who = step.subagent ? `Subagent ${step.subagent}` : { agent: "Assistant", user: "User", system: "System" }[step.source];
  const silent = !step.text && !step.calls && !step.observation;
  return el(
    `div.step.${step.source}`,
    el("div.who", who, step.copied && " (carried over)"),
    step.reasoning && el("details.thinking", el("summary", "Thinking"), passage(step.reasoning)),
    step.text && passage(step.text),
    silent && el("div.muted", "Empty"),
    (step.calls ?? []).map(callView),
    step.observation && el("div.call", el("div.result", el("div.who", "Observation"), passage(step.observation, "pre"))),
  );
}

function noteView(note) {
  return el(
    "div.note",
    (note.title || note.badges) &&
      el(
        "div.note-title",
        note.title && el("strong", note.title),
        (note.badges ?? []).map((words) => el("span.badge.inconclusive", words)),
      ),
    note.text && passage(note.text),
    pairs("votes", note.parts),
  );
}

function linesView(lines = []) {
  if (!lines.length) return null;
  const items = lines.map((line) =>
    el(
      `li.${line.outcome}-line`,
      mark(line.outcome),
      el(
        "div",
        el("div.label", el("span.muted", `${line.kind} `), line.label, line.figures && el("span.muted", ` (${line.figures.join(", ")})`)),
        pairs("values", line.values),
        line.reason && passage(line.reason, "div.reason"),
        (line.notes ?? []).map(noteView),
        linesView(line.lines),
      ),
    ),
  );
  return el("ul.lines", items);
}

// `prompts` is null when every trial had the same one, which is then shown once above the columns.
function columnView(column, prompts) {
  const node = el("section.column", { "aria-label": column.candidate, "data-candidate": column.candidate });
  function draw(trial, focus) {
    const tabs = column.trials.map((each) =>
      button(".tab", () => draw(each, true), { "aria-pressed": each === trial }, mark(each.outcome), `Trial ${each.number}`),
    );
    const tone = { passed: "pass", failed: "fail", error: "inconclusive" }[trial.outcome];
    const steps = [...(prompts?.[trial.prompt] ?? []), ...trial.steps];
    node.replaceChildren(
      el(
        "header",
        el("div.title", el("h3", column.candidate), el(`span.badge.${tone}`, trial.outcome)),
        trial.figures.length && el("div.muted.small", trial.figures.join(" · ")),
        tabs.length > 1 && el("div.tabs", tabs),
      ),
      el(
        "div.grading",
        el("div.who", "Grading"),
        trial.reason && passage(trial.reason, "div.reason"),
        linesView(trial.lines),
        !trial.reason && !trial.lines.length && el("div.muted", "No grading lines were recorded."),
      ),
      el(
        "div.steps",
        trial.steps.length ? steps.map(stepView) : el("div.muted", "The candidate gave no answer."),
        trial.changes.length && el("div.step", el("div.who", "Changes to the state"), pairs("arguments", trial.changes)),
      ),
    );
    if (focus) tabs[column.trials.indexOf(trial)].focus();
  }
  draw(column.trials.find((each) => each.outcome !== "passed") ?? column.trials[0]);
  return node;
}

function caseView(found) {
  const shared = found.prompts.length === 1;
  return el(
    "div.case",
    el(
      "div.given",
      shared && found.prompts[0].length && el("div", found.prompts[0].map(stepView)),
      found.solution && el("div.step.solution", el("div.who", "Reference answer"), passage(found.solution)),
    ),
    el(
      "div.columns",
      { tabindex: 0, role: "group", "aria-label": "Candidates" },
      found.columns.map((column) => columnView(column, shared ? null : found.prompts)),
    ),
  );
}

