// The form that drafts a correction with no words to learn.

const { el } = Touchstone;

// Returns a function to call with each trial that the form is shown for.
export function mountFix(form, submit) {
  const fields = form.elements;
  const action = fields.namedItem("action");
  let trial;

  function arrange() {
    const takes = fields.kind.selectedOptions[0].dataset.takes;
    for (const label of form.querySelectorAll("[data-for]")) {
      label.hidden = !label.dataset.for.split(" ").includes(action.value) || label.querySelector("select")?.length < (label.dataset.fewest ?? 1);
      for (const field of label.querySelectorAll("input, select, textarea")) field.disabled = label.hidden;
    }
    fields.value.type = takes === "number" ? "number" : "text";
    fields.value.hidden = takes === "nothing";
    fields.value.disabled ||= fields.value.hidden;
    const shared = action.value.endsWith("rubric");
    if (shared || fields.always.disabled) fields.always.checked = shared;
    fields.always.disabled = shared;
    const inGrader = (!fields.line.disabled && trial.checks[fields.line.value - 1]?.depth) || (!fields.grader.disabled && fields.grader.value);
    const wider = inGrader ? "that this grader grades" : `in ${trial.suite}`;
    form.querySelector("#always").textContent = shared ? "For every case that this judge grades" : `Always: for every case ${wider}`;
  }

  form.addEventListener("change", (event) => {
    const asked = [trial.instruction, ...trial.turns][fields.turn.value - 1];
    if (event.target === action || (event.target === fields.turn && action.value === "instruction")) {
      fields.text.value = action.value === "instruction" ? asked : "";
    }
    arrange();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const given = Object.fromEntries(new FormData(form));
    submit({
      action: given.action,
      line: Number(given.line || given.grader || given.judged) || undefined,
      turn: given.turn && Number(given.turn),
      check: given.kind && { kind: given.kind, value: given.value ?? "" },
      required: !given.optional,
      number: given.percent ? given.percent / 100 : given.number && Number(given.number),
      text: given.text,
      criterion: given.criterion,
      always: fields.always.checked,
    });
  });

  return (shown) => {
    const identity = (each) => JSON.stringify(each && [each.case, each.candidate, each.number, each.wanted, each.checks]);
    if (identity(shown) === identity(trial)) return;
    trial = shown;
    form.reset();
    const checks = (wanted) => trial.checks.flatMap((check, at) => (wanted(check) ? el("option", { value: at + 1 }, `${at + 1}. ${check.words}`) : []));
    fields.line.replaceChildren(...checks(() => true));
    fields.grader.replaceChildren(el("option", { value: "" }, "The whole case"), ...checks((check) => check.grader));
    fields.judged.replaceChildren(...checks((check) => check.judged && !check.grader));
    fields.turn.replaceChildren(...[trial.instruction, ...trial.turns].map((text, at) => el("option", { value: at + 1 }, `${at + 1}. ${text.slice(0, 80)}`)));
    fields.criterion.replaceChildren(...trial.findings.filter((each) => each.criterion).map((each) => el("option", each.criterion)));
    for (const option of action.options) {
      const idle = option.value === "weight" ? trial.checks.every((check) => check.required) : option.value.endsWith("rubric") && !fields.judged.length;
      option.hidden = option.disabled = idle;
    }
    // Start from the likeliest fix: a pass that should fail needs a check, and a failure has one too many.
    const failing = trial.checks.findIndex((check) => !check.grader && ["failed", "partial"].includes(check.outcome));
    if (trial.outcome === "failed" && failing >= 0) {
      action.value = /\b(than|most|least) \$?\d/.test(trial.checks[failing].words) ? "limit" : "replace";
      fields.line.value = failing + 1;
    }
    arrange();
  };
}
