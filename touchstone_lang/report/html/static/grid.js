// The case-by-candidate grid. Only one page of rows is ever in the document, however large the run.

const PAGE = 25;
const MARKS_IN_A_CELL = 5;
const OUTCOMES = { p: "passed", f: "failed", e: "error" };

function tally(letters, letter) {
  return letters.split(letter).length - 1;
}

function readRow([id, suite, tags, preview, doubt, cells, scores], position) {
  const rates = cells.map((cell) => tally(cell, "p") / (cell.length - tally(cell, "e"))).filter(Number.isFinite);
  return { position, id, suite, tags, preview, doubt, cells, scores, disagree: rates.some((rate) => rate !== rates[0]) };
}

// `cells` are those of the chosen candidate, or of all.
const VIEWS = {
  all: () => true,
  failed: (row, cells) => cells.some((cell) => cell.includes("f")),
  errors: (row, cells) => cells.some((cell) => cell.includes("e")),
  disagree: (row) => row.disagree,
};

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

// Returns { refresh, open }. `refresh()` reads the index again and keeps the reader's place.
function mountGrid(root, source) {
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  const form = part("filters");
  let candidates = [];
  let rows = [];
  let listed = [];
  let page = 0;
  let found = null;
  let opener = null; // the link outside the grid that opened the case on show
  let searching = new AbortController();

  const open = mountViewer(root.querySelector("dialog"), source, () => listed, (row) => {
    const at = listed.indexOf(row);
    if (at < 0 || opener) return opener?.focus();
    if (Math.floor(at / PAGE) !== page) turnTo(Math.floor(at / PAGE));
    part("rows").children[at % PAGE].querySelector("a").focus();
  });

  function rowView(row) {
    const name = el("a", { href: CASE_LINK + encodeURIComponent(row.id) }, row.id);
    const heading = el(
      "th",
      { scope: "row" },
      el("div.case-name", name, row.doubt && el("span.badge.inconclusive", row.doubt)),
      row.preview && el("div.preview", row.preview),
    );
    const node = el("tr", heading, row.cells.map((cell, at) => el("td", cellView(cell, row.scores[at]))));
    node.addEventListener("click", (event) => {
      event.preventDefault();
      opener = null;
      open(row, candidates[event.target.closest("td")?.cellIndex - 1]);
    });
    return node;
  }

  function turnTo(wanted) {
    const last = Math.max(0, Math.ceil(listed.length / PAGE) - 1);
    page = Math.min(Math.max(wanted, 0), last);
    const shown = listed.slice(page * PAGE, (page + 1) * PAGE);
    part("rows").replaceChildren(...shown.map(rowView));
    const range = `${thousands(page * PAGE + 1)}–${thousands(page * PAGE + shown.length)}`;
    const total = `${thousands(listed.length)} case${listed.length === 1 ? "" : "s"}`;
    part("status").textContent = !shown.length ? "No case matches." : last ? `${range} of ${total}` : total;
    part("pager").hidden = !last;
    part("earlier").setAttribute("aria-disabled", page === 0);
    part("later").setAttribute("aria-disabled", page === last);
  }

  function filter(toPage = 0) {
    const { view, suite, tag, candidate } = form.elements;
    const within = rows.filter(
      (row) =>
        (!suite.value || row.suite === suite.value) &&
        (!tag.value || row.tags.includes(tag.value)) &&
        (!found || found.has(row.position)),
    );
    const column = candidates.indexOf(candidate.value);
    for (const choice of view) {
      const matching = within.filter((row) => VIEWS[choice.value](row, column < 0 ? row.cells : [row.cells[column]]));
      choice.parentNode.querySelector(".count").textContent = thousands(matching.length);
      if (choice.checked) listed = matching;
    }
    turnTo(toPage);
  }

  async function search(toPage = 0) {
    searching.abort();
    const { signal } = (searching = new AbortController());
    const words = form.elements.words.value.trim().toLowerCase();
    try {
      if (words) part("status").textContent = "Searching…";
      const positions = words && (await source.search(words, signal));
      signal.throwIfAborted();
      found = words ? new Set(positions) : null;
      filter(toPage);
    } catch (error) {
      if (!signal.aborted) part("status").textContent = `The search failed: ${error.message}`;
    }
  }

  function offer(name, values, fewest) {
    const select = form.elements[name];
    const chosen = select.value;
    select.replaceChildren(select.firstElementChild, ...values.map((value) => el("option", { value }, value)));
    select.value = values.includes(chosen) ? chosen : "";
    select.hidden = values.length < fewest;
  }

  async function refresh() {
    const index = await source.index();
    candidates = index.candidates;
    rows = index.rows.map(readRow);
    part("head").replaceChildren(...["Case", ...candidates].map((name) => el("th", { scope: "col" }, name)));
    offer("candidate", candidates, 2);
    offer("suite", [...new Set(rows.map((row) => row.suite))], 2);
    offer("tag", [...new Set(rows.flatMap((row) => row.tags))].sort(), 1);
    part("disagree").hidden = candidates.length < 2;
    await search(page);
  }

  function openById(id, from = null) {
    const row = rows.find((each) => each.id === id);
    opener = from;
    if (row) open(row);
  }

  let typing;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", (event) => {
    if (event.target.name !== "words") return filter();
    clearTimeout(typing);
    typing = setTimeout(search, 150);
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
