// The case-by-candidate grid. Only one page of rows is ever in the document, however large the run.

const PAGE = 25;
const MARKS_IN_A_CELL = 5;
const OUTCOMES = { p: "passed", f: "failed", e: "error" };

function cellView(letters, score) {
  if (!letters) return [el("span.muted", "not run")];
  const [passed, errors] = [tally(letters, "p"), tally(letters, "e")];
  const graded = letters.length - errors;
  const marks =
    letters.length <= MARKS_IN_A_CELL
      ? [...letters].map((letter) => mark(OUTCOMES[letter]))
      : [
          graded && [mark(passed === graded ? "passed" : passed ? "partial" : "failed"), `${passed}/${graded}`],
          errors && [mark("error"), `${errors}`],
        ];
  return [el("span.marks", marks, score && el("span.muted.small", score))];
}

// Returns { refresh, open }. `refresh()` asks the source again and keeps the reader's place.
function mountGrid(root, source) {
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  const form = part("filters");
  let candidates = [];
  let filters = null; // those of the rows on show
  let total = 0;
  let page = 0;
  let opener = null; // the link outside the grid that opened the case on show
  let asking = new AbortController();

  const listed = {
    total: () => total,
    place: (id) => source.place(filters, id),
    at: async (place) => (await source.page(filters, place, 1)).rows[0]?.[0],
  };
  const open = mountViewer(root.querySelector("dialog"), source, listed, async (at) => {
    if (at === null || opener) return opener?.focus();
    if (Math.floor(at / PAGE) !== page) await turnTo(Math.floor(at / PAGE));
    part("rows").children[at % PAGE]?.querySelector("a").focus();
  });

  function rowView([id, , , preview, doubt, cells, scores], place) {
    const name = el("a", { href: CASE_LINK + encodeURIComponent(id) }, id);
    const heading = el(
      "th",
      { scope: "row" },
      el("div.case-name", name, doubt && el("span.badge.inconclusive", doubt)),
      preview && el("div.preview", preview),
    );
    const node = el("tr", heading, cells.map((cell, at) => el("td", cellView(cell, scores[at]))));
    node.addEventListener("click", (event) => {
      event.preventDefault();
      opener = null;
      open(id, candidates[event.target.closest("td")?.cellIndex - 1], place);
    });
    return node;
  }

  function chosen() {
    const { view, suite, tag, candidate, words } = form.elements;
    const column = candidates.indexOf(candidate.value);
    return { view: view.value, suite: suite.value, tag: tag.value, candidate: column, words: words.value.trim().toLowerCase() };
  }

  async function turnTo(wanted) {
    asking.abort();
    const { signal } = (asking = new AbortController());
    const asked = chosen();
    try {
      if (asked.words && asked.words !== filters?.words) part("status").textContent = "Searching…";
      const { rows, counts } = await source.page(asked, Math.max(wanted, 0) * PAGE, PAGE, signal);
      signal.throwIfAborted();
      const last = Math.max(0, Math.ceil(counts[asked.view] / PAGE) - 1);
      if (wanted > last) return await turnTo(last);
      [filters, total, page] = [asked, counts[asked.view], Math.max(wanted, 0)];
      draw(rows, counts, last);
    } catch (error) {
      if (!signal.aborted) part("status").textContent = `The cases could not be read: ${error.message}`;
    }
  }

  function draw(rows, counts, last) {
    for (const choice of form.elements.view) choice.parentNode.querySelector(".count").textContent = thousands(counts[choice.value]);
    part("rows").replaceChildren(...rows.map((row, at) => rowView(row, page * PAGE + at)));
    const range = `${thousands(page * PAGE + 1)}–${thousands(page * PAGE + rows.length)}`;
    const cases = `${thousands(total)} case${total === 1 ? "" : "s"}`;
    part("status").textContent = !rows.length ? "No case matches." : last ? `${range} of ${cases}` : cases;
    part("pager").hidden = !last;
    part("earlier").setAttribute("aria-disabled", page === 0);
    part("later").setAttribute("aria-disabled", page === last);
  }

  function offer(name, values, fewest) {
    const select = form.elements[name];
    const chosen = select.value;
    select.replaceChildren(select.firstElementChild, ...values.map((value) => el("option", { value }, value)));
    select.value = values.includes(chosen) ? chosen : "";
    select.hidden = values.length < fewest;
  }

  async function refresh() {
    const facets = await source.facets();
    candidates = facets.candidates;
    part("head").replaceChildren(...["Case", ...candidates].map((name) => el("th", { scope: "col" }, name)));
    offer("candidate", candidates, 2);
    offer("suite", facets.suites, 2);
    offer("tag", facets.tags, 1);
    part("disagree").hidden = candidates.length < 2;
    await turnTo(page);
  }

  function openById(id, from = null) {
    opener = from;
    if (id && filters) open(id);
  }

  let typing;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", (event) => {
    if (event.target.name !== "words") return turnTo(0);
    clearTimeout(typing);
    typing = setTimeout(() => turnTo(0), 150);
  });
  part("earlier").addEventListener("click", () => turnTo(page - 1));
  part("later").addEventListener("click", () => turnTo(page + 1));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("[data-case]");
    if (!link) return;
    event.preventDefault();
    openById(link.dataset.case, link);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input[type=search], input[type=text], textarea, dialog *")) return;
    event.preventDefault();
    form.elements.words.focus();
  });
  addEventListener("hashchange", () => openById(linkedCase()));
  refresh().then(
    () => openById(linkedCase()),
    (error) => (part("status").textContent = `The cases could not be read: ${error.message}`),
  );
  return { refresh, open: openById };
}
