// The dialog that shows a case, and steps through the cases that the grid lists. The address names the open case.

const CASE_LINK = "#case=";

function linkedCase() {
  return location.hash.startsWith(CASE_LINK) ? new URLSearchParams(location.hash.slice(1)).get("case") : null;
}

// `listed()` gives the rows to step through; `closed(row)` hears which was on show last.
function mountViewer(dialog, source, listed, closed) {
  const part = (name) => dialog.querySelector(`[data-part=${name}]`);
  let current = null;

  async function open(row, candidate) {
    current = row;
    const rows = listed();
    const at = rows.indexOf(row);
    part("title").textContent = row.id;
    part("place").textContent = at < 0 ? "" : `${thousands(at + 1)} of ${thousands(rows.length)}`;
    part("previous").setAttribute("aria-disabled", at <= 0);
    part("next").setAttribute("aria-disabled", at < 0 || at === rows.length - 1);
    history.replaceState(null, "", CASE_LINK + encodeURIComponent(row.id));
    let about = [];
    let body;
    try {
      const found = await source.case(row.position, row.id);
      about = [`Suite ${found.suite}`, ...found.tags.map((tag) => `#${tag}`), ...found.judges.map((name) => `judge ${name}`)];
      body = caseView(found);
    } catch (error) {
      body = el("p.caution", `This case could not be read: ${error.message}`);
    }
    if (current !== row) return;
    part("about").textContent = about.join(" · ");
    part("body").replaceChildren(body);
    if (!dialog.open) dialog.showModal();
    part("body").scrollTop = 0;
    const column = [...body.querySelectorAll(".column")].find((each) => each.dataset.candidate === candidate);
    column?.querySelector("header").scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function step(by) {
    const rows = listed();
    const at = rows.indexOf(current);
    if (at >= 0 && rows[at + by]) open(rows[at + by]);
  }

  part("previous").addEventListener("click", () => step(-1));
  part("next").addEventListener("click", () => step(1));
  part("close").addEventListener("click", () => dialog.close());
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  dialog.addEventListener("keydown", (event) => {
    const scrolls = event.target.matches(".columns") && event.key.startsWith("Arrow");
    if (scrolls || event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, textarea")) return;
    const by = { ArrowRight: 1, j: 1, ArrowLeft: -1, k: -1 }[event.key];
    if (!by) return;
    part("body").focus();
    step(by);
  });
  dialog.addEventListener("close", () => {
    history.replaceState(null, "", location.pathname + location.search);
    closed(current);
    current = null;
  });
  return open;
}

