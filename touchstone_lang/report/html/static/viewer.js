// The dialog that shows a case, and steps through the cases that the grid lists. The address names the open case.

const CASE_LINK = "#case=";

function linkedCase() {
  return location.hash.startsWith(CASE_LINK) ? new URLSearchParams(location.hash.slice(1)).get("case") : null;
}

// `listed` has the cases to step through: total(), place(id) and at(place). `closed(place)` hears of the last on show.
function mountViewer(dialog, source, listed, closed) {
  const part = (name) => dialog.querySelector(`[data-part=${name}]`);
  let current = null;
  let stepping = Promise.resolve();

  async function open(id, candidate, known) {
    const own = (current = { id, at: known });
    history.replaceState(null, "", CASE_LINK + encodeURIComponent(id));
    let about = [];
    let body;
    try {
      own.at ??= await listed.place(id);
      const found = await source.case(id);
      about = [`Suite ${found.suite}`, ...found.tags.map((tag) => `#${tag}`), ...found.judges.map((name) => `judge ${name}`)];
      body = caseView(found);
    } catch (error) {
      body = el("p.caution", `This case could not be read: ${error.message}`);
    }
    if (current !== own) return;
    const at = own.at ?? -1;
    part("title").textContent = id;
    part("place").textContent = at < 0 ? "" : `${thousands(at + 1)} of ${thousands(listed.total())}`;
    part("previous").setAttribute("aria-disabled", at <= 0);
    part("next").setAttribute("aria-disabled", at < 0 || at === listed.total() - 1);
    part("about").textContent = about.join(" · ");
    part("body").replaceChildren(body);
    if (!dialog.open) dialog.showModal();
    part("body").scrollTop = 0;
    const column = [...body.querySelectorAll(".column")].find((each) => each.dataset.candidate === candidate);
    column?.querySelector("header").scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  // Presses take turns, so that none is lost while a case is being fetched.
  function step(by) {
    const move = async () => {
      const from = current;
      const at = (from?.at ?? NaN) + by;
      const id = at >= 0 && (await listed.at(at));
      if (id && current === from) await open(id, null, at);
    };
    stepping = stepping.then(move, move);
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
    closed(current?.at ?? null);
    current = null;
  });
  return open;
}

