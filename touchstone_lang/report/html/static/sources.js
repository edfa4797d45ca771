// Where cases come from; cases.py makes the documents. A source has facets(), page(filters, offset, limit),
// place(filters, id) and case(id). `filters` has view, suite, tag, words, and candidate as a column's number or -1.

// Words of ours, which would match nearly every case.
const UNSEARCHED = new Set(["kind", "outcome", "source", "figures", "candidate", "badges"]);

// Some letters have two small forms, or another in capitals. search_text.py folds the same.
const FOLDED = { ß: "ss", ς: "σ", ı: "i", "i\u0307": "i" };

function folded(text) {
  return text.toLowerCase().replace(/[ßςı]|i\u0307/g, (letter) => FOLDED[letter]);
}

function holds(value, words) {
  if (typeof value === "string") return folded(value).includes(words);
  if (!value || typeof value !== "object") return false;
  return Object.keys(value).some((key) => !UNSEARCHED.has(key) && holds(value[key], words));
}

function unpack(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function tally(letters, letter) {
  return letters.split(letter).length - 1;
}

// `chosen` are the cells of the chosen candidate, or of all. case_list.py has the same views.
const VIEWS = {
  all: () => true,
  failed: (chosen) => chosen.some((cell) => cell.includes("f")),
  errors: (chosen) => chosen.some((cell) => cell.includes("e")),
  disagree(chosen, cells) {
    const rates = cells.map((cell) => tally(cell, "p") / (cell.length - tally(cell, "e"))).filter(Number.isFinite);
    return rates.some((rate) => rate !== rates[0]);
  },
};

function embeddedSource() {
  // The chunks follow this script, so that the grid is drawn while the browser is still reading them.
  const chunks = new Promise((resolve) => {
    const found = () => resolve([...document.querySelectorAll("script[data-first]")]);
    if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", found);
    else found();
  });
  const index = unpack(document.getElementById("case-index"));
  let latest = {};
  let sought = {};
  let filtered = {};

  async function search(words, signal) {
    const found = new Set();
    for (const chunk of await chunks) {
      signal?.throwIfAborted();
      const first = Number(chunk.dataset.first);
      (await unpack(chunk)).forEach((each, at) => holds(each, words) && found.add(first + at));
    }
    return found;
  }

  async function views({ suite, tag, candidate, words }, signal) {
    const key = JSON.stringify([suite, tag, candidate, words]);
    if (filtered.key === key) return filtered.views;
    if (words && sought.words !== words) sought = { words, found: await search(folded(words), signal) };
    const { found } = sought;
    const within = (await index).rows.filter(
      ([, own, tags], at) => (!suite || own === suite) && (!tag || tags.includes(tag)) && (!words || found.has(at)),
    );
    const rowsOf = (test) => within.filter(([, , , , , cells]) => test(candidate < 0 ? cells : [cells[candidate]], cells));
    filtered = { key, views: Object.fromEntries(Object.entries(VIEWS).map(([name, test]) => [name, rowsOf(test)])) };
    return filtered.views;
  }

  return {
    async facets() {
      const { candidates, rows } = await index;
      return { candidates, suites: [...new Set(rows.map((row) => row[1]))], tags: [...new Set(rows.flatMap((row) => row[2]))].sort() };
    },
    async page(filters, offset, limit, signal) {
      const every = await views(filters, signal);
      const counts = Object.fromEntries(Object.entries(every).map(([name, rows]) => [name, rows.length]));
      return { rows: every[filters.view].slice(offset, offset + limit), counts };
    },
    async place(filters, id) {
      const at = (await views(filters))[filters.view].findIndex((row) => row[0] === id);
      return at < 0 ? null : at;
    },
    async case(id) {
      const position = (await index).rows.findIndex((row) => row[0] === id);
      if (position < 0) throw new Error("this run has no such case");
      const chunk = (await chunks).findLast((each) => Number(each.dataset.first) <= position);
      if (latest.chunk !== chunk) latest = { chunk, cases: unpack(chunk) };
      return (await latest.cases)[position - chunk.dataset.first];
    },
  };
}

// Asks BASE/facets, BASE/page, BASE/place and BASE/case, keeping any query that BASE has.
function urlSource(base) {
  async function get(path, query, signal) {
    const url = new URL(base, location.href);
    url.pathname += `/${path}`;
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return response.json();
  }
  return {
    facets: () => get("facets", {}),
    page: (filters, offset, limit, signal) => get("page", { ...filters, offset, limit }, signal),
    place: (filters, id) => get("place", { ...filters, id }),
    case: (id) => get("case", { id }),
  };
}

