// Draws the room's documents. Every string becomes a text node, so nothing that a model wrote can become markup.

const { el } = Touchstone;
const MARKS = { passed: "✓", failed: "✕", partial: "◐", error: "!", skipped: "–" };
const TONES = { passed: "pass", failed: "fail", error: "inconclusive" };
const WHO = { system: "Standing instructions", user: "The user said earlier", agent: "It said earlier" };

export const percent = (share) => `${share > 0 && share < 1 ? Math.min(Math.max(Math.round(share * 100), 1), 99) : share * 100}%`;
const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);
const mark = (outcome) => el(`span.mark.${outcome}`, { role: "img", "aria-label": outcome }, MARKS[outcome]);
const part = (title, ...content) => el("div.part", el("div.who", title), ...content);

export function action(spec, words, key, press) {
  const node = el(`button${spec}`, { type: "button" }, words, key && el("kbd", { "aria-hidden": true }, key));
  node.addEventListener("click", press);
  return node;
}

function bar(from, to, at) {
  const [range, dot] = [el("span.span"), at !== undefined && el("span.point")];
  Object.assign(range.style, { left: `${from * 100}%`, width: `${(to - from) * 100}%` });
  if (dot) dot.style.left = `${at * 100}%`;
  return el("span.bar", { "aria-hidden": true }, range, dot);
}

export function openingView({ goal, headline, rates }, done) {
  return [
    el("p.eyebrow", done ? "All done" : "Review"),
    el("h1", done ? "There is nothing left to review" : "Do the grades match your judgement?"),
    el("p.evidence", goal),
    el(
      "div.panel.baseline",
      el("div.who", "As it stands"),
      el("h3", headline),
      el("dl", rates.map(({ name, rate }) => [el("dt", name), el("dd", bar(0, rate)), el("dd", `passes ${percent(rate)}`)])),
    ),
  ];
}

export function figuresView({ trust, judges }, present) {
  const figure = (title, value, ...notes) => el("div.figure", el("div.who", title), el("div.value", value), el("div.muted.small", notes));
  const { sample, picked, matching } = trust;
  const of = (share) => `${share.agreed} of ${share.reviewed}`;
  return [
    sample.reviewed
      ? figure(
          "Trust",
          [percent(sample.rate), bar(...sample.interval, sample.rate)],
          `Agreed on ${of(sample)} drawn at random; likely ${sample.interval.map(percent).join(" to ")}`,
        )
      : figure("Trust", "Not known yet", "It comes from the trials drawn at random"),
    picked.reviewed
      ? figure("Hard cases", of(picked), "agreed; counted apart from trust")
      : figure("Hard cases", "None yet", "They are counted apart from trust"),
    matching.agreed !== trust.overall.agreed && figure("After corrections", of(matching), "now match your verdicts"),
    judges.map(({ name, labels, kappa, interval }) =>
      figure(
        `Judge ${name}`,
        kappa === null ? "No kappa yet" : `Kappa ${kappa.toFixed(2)}`,
        `${counted(labels, "label")}${interval ? `; likely ${interval.map((end) => end.toFixed(2)).join(" to ")}` : ""}`,
      ),
    ),
    present.length > 1 && figure("In the room", `${present.length} people`, present.join(", ")),
  ];
}

function checkView(check, at, weighed) {
  const worth = check.required ? "required" : weighed && check.weight ? `counts × ${check.weight}` : "earns credit";
  const state = { partial: percent(check.score ?? 0), skipped: "not reached", error: "could not be graded" }[check.outcome];
  return el(
    `li.${check.outcome}-line${check.depth ? `.inner.depth-${Math.min(check.depth, 3)}` : ""}`,
    mark(check.outcome),
    el("span.muted", `${at + 1}`),
    el("div", check.is_source ? el("code", check.words) : capital(check.words), check.found.length && el("div.muted.small", capital(check.found.join("; ")))),
    el("span.muted.small", check.outcome === "skipped" ? state : [state, worth].filter(Boolean).join(" · ")),
  );
}

// The lines of a grader that was never called would say nothing.
function isReached(checks, at) {
  return checks.slice(0, at).findLast((each) => each.depth < checks[at].depth)?.outcome !== "skipped";
}

function findingView(finding, number, label, send) {
  const choices = finding.verdicts.map((verdict) => {
    const node = action(".chip", verdict, null, () => send({ verb: "label", finding: number, verdict }));
    node.setAttribute("aria-pressed", verdict === label);
    return node;
  });
  return el(
    "div.finding",
    el("div", el("strong", `${capital(finding.criterion || finding.judge)}: ${finding.verdict}. `), finding.reason),
    el("div.row", el("span.muted.small", "It should say"), choices),
  );
}

export function trialView(trial, send) {
  const scored = trial.checks.filter((check) => !check.required && !check.depth);
  const weighed = scored.length > 1;
  const passMark = trial.threshold === null ? "" : ` · pass mark ${percent(trial.threshold)}`;
  const scroll = (spec, text) => el(`div.prose${spec}`, text.length > 600 && { tabindex: 0 }, text);
  return [
    el(
      "header",
      el("div", el("p.eyebrow", trial.reason), el("h2", trial.case), el("p.muted.small", `Answered by ${trial.candidate}, trial ${trial.number}`)),
      el("a.small", { href: `/cases#case=${encodeURIComponent(trial.case)}`, target: "_blank" }, "Compare candidates"),
    ),
    trial.context.map(({ who, text }) => part(WHO[who], scroll(".context", text))),
    part("It was asked", scroll(".asked", trial.instruction)),
    trial.story.length &&
      part("What it did", el("ol.story", trial.story.map(({ what, text }) => el("li", el("div", what), text && el("div.muted.prose", text))))),
    part("It answered", trial.answer.trim() ? scroll(".answer", trial.answer) : el("div.answer.muted", "Nothing")),
    trial.solution && part("Reference answer", scroll(".context", trial.solution)),
    el(
      "div.part",
      el(
        "div.outcome",
        el("div.who", "Grading"),
        scored.length && trial.score !== null && el("span.muted.small", `Score ${percent(trial.score)}${passMark}`),
        el(`span.badge.${TONES[trial.outcome]}`, { id: "outcome" }, trial.outcome),
      ),
      trial.why && el("p.reason", capital(trial.why)),
      el("ol.checklist", trial.checks.map((check, at) => isReached(trial.checks, at) && checkView(check, at, weighed || check.depth))),
    ),
    trial.findings.length && part("What the judge said", trial.findings.map((each, at) => findingView(each, at + 1, trial.labels[at + 1], send))),
  ];
}

function moveView({ case: id, candidate, number, current, answer, before, after }) {
  const side = ([outcome, score]) => (after?.[0] === before[0] ? el("span.small", percent(score)) : mark(outcome));
  return el(
    "li",
    el("span.marks", side(before), el("span.muted", "→"), after ? side(after) : mark("skipped")),
    el("div", el("div.preview.ink", answer || "No answer"), el("div.preview", current ? "This trial" : `${id} · ${candidate}${number ? `, trial ${number}` : ""}`)),
  );
}

export function draftView(draft) {
  const signs = { "+": ".added", "-": ".removed" };
  const [first, rest] = [draft.moves.slice(0, 3), draft.moves.slice(3)];
  const more = draft.moved - first.length;
  return [
    el("p.proposal", draft.words),
    el("p.effect", draft.effect),
    draft.notes.map((words) => el("p.reach", words)),
    draft.cautions.map((words) => el("p.caution", words)),
    first.length && el("ul.moves", first.map(moveView)),
    more && el("details.rest", el("summary", `${more.toLocaleString("en-US")} more${more > rest.length ? `; show ${rest.length}` : ""}`), el("ul.moves", rest.map(moveView))),
    draft.files.map(({ name, diff }) =>
      el(
        "div.diff",
        el("div.file", name),
        diff.map(([sign, number, line]) => el(`div${signs[sign] ?? ""}`, el("span.at", number ? `${number}` : ""), el("span.sign", sign), el("code", line))),
      ),
    ),
  ];
}

export function changesView(changes, send) {
  return changes.length && [
    el("div.who", "Changes to the spec"),
    el(
      "ul",
      changes.map(({ id, words, by, fate }) =>
        el(
          `li${fate ? ".undone" : ""}`,
          el("div", el("span", words), el("span.muted.small", ` ${by}`)),
          fate ? el("span.muted.small", fate) : action(".link", "Undo", null, () => send({ verb: "undo", change: id })),
        ),
      ),
    ),
  ];
}
