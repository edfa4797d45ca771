
// A grid whose section has `data-source` fetches its cases from that URL. Any other reads them from the page.
const section = document.getElementById("cases");
const api = {
  el,
  caseView,
  grid: section && mountGrid(section, section.dataset.source ? urlSource(section.dataset.source) : embeddedSource()),
};
