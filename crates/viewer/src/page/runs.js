// The table of runs, with its filters and pages.

import { button, byId, digits, drawPager, element, facts, latestOnly, onPageTurn, redrawer, request } from "./common.js";
import { showTrace, timeText } from "./trace.js";

// The server lists one more than this, if there is one.
const PAGE_SIZE = 50;
const DAY = 24 * 60 * 60 * 1000;
const COUNTS = ["read", "delivered", "filtered", "waiting", "rejected", "replayed", "dismissed"];
const filters = byId("filters");
const latestRuns = latestOnly();
// For each page that was turned, the number below which its runs begin.
let pageStarts = [];
let shownRuns = [];

export const dateOfDay = (day) => new Date(day * DAY).toISOString().slice(0, 10);

export function filterByDay(date) {
  filters.elements.day.value = date;
  showFirstPage();
}

function drawRun(run) {
  const { id, kind, route, state, error, dismissal } = run;
  const isInput = run.parent === null && kind !== "batch";
  const number = button(`run ${id}`, () => showTrace({ run: id }), id);
  number.setAttribute("aria-label", `Follow run ${id}`);
  const about = facts(!isInput && kind, route, run.partners?.join(", "), run.types?.join(", "), run.job);
  const row = element(
    "tr",
    "",
    element("td", "", number),
    element("td", "", timeText(run.started)),
    element("td", state, state),
    element("td", "text", run.input, element("div", "note", about)),
    ...COUNTS.map((key) => element("td", run[key] ? "number" : "number note", digits(run[key]))),
  );
  const reason = facts(error, dismissal && `dismissed: ${dismissal}`);
  if (!reason) return [row];
  const cell = Object.assign(element("td", state, reason), { colSpan: COUNTS.length + 3 });
  return [row, element("tr", "reason", element("td"), cell)];
}

const drawRuns = redrawer(byId("runs"), (runs) => {
  if (!runs.length) return [element("p", "empty", "No run fits.")];
  const names = ["run", "started (UTC)", "state", "input"].map((name) => element("th", "", name));
  const header = element("tr", "", ...names, ...COUNTS.map((name) => element("th", "number", name)));
  return [element("table", "", header, ...runs.flatMap(drawRun))];
});

export async function refreshRuns() {
  const { partner, type, state, day, input } = filters.elements;
  const filter = { before: pageStarts.at(-1), day: day.valueAsNumber >= 0 ? Math.floor(day.valueAsNumber / DAY) : undefined };
  for (const box of [partner, type, state, input]) filter[box.name] = box.value.trim() || undefined;
  const runs = await latestRuns(request("runs", filter));
  shownRuns = runs.slice(0, PAGE_SIZE);
  drawRuns(shownRuns);
  const range = runs.length ? `Runs ${shownRuns[0].id} to ${shownRuns.at(-1).id}` : "";
  drawPager(byId("runs-pager"), range, pageStarts.length > 0, runs.length > PAGE_SIZE);
}

function showFirstPage() {
  pageStarts = [];
  refreshRuns();
}

filters.addEventListener("input", showFirstPage);
// The boxes are emptied only after this event.
filters.addEventListener("reset", () => setTimeout(showFirstPage));
onPageTurn(byId("runs-pager"), (by) => {
  const oldest = shownRuns.at(-1)?.id;
  if (by < 0) pageStarts.pop();
  else if (pageStarts.at(-1) !== oldest) pageStarts.push(oldest);
  refreshRuns();
});
