// The lists of records, of search hits and of faults, a page at a time.

import { ask, byId, count, element, fill, latest, navigate, select, visible } from "./common.js";
import { showRecord } from "./record.js";

const PAGE = 100;
const [records, faults] = ["records", "faults"].map(byId);
const [latestRecords, latestFaults] = [latest(), latest()];
let status, current, from, faultsFrom, places;
// While a search is shown: its text, its hits, where it goes on, and where its earlier pages began.
let search;

export function reset() {
  [status, current, from, faultsFrom, search] = [undefined, undefined, 0, 0, undefined];
  byId("wanted").value = "";
}

// Takes the latest status, and fetches what has been read since the last.
export async function update(next) {
  const before = status;
  status = next;
  if (!search && (!before || records.children.length < PAGE)) await listRecords(from);
  else if (!search) drawPager("records-pager", from, status.records);
  if (!before || status.is_done || faults.children.length < PAGE) await listFaults(faultsFrom);
  else drawPager("faults-pager", faultsFrom, status.kept_faults);
  if (current === undefined && (status.records || status.is_done)) await go(status.records ? 0 : null);
}

function drawPager(id, first, total) {
  const { back, forth, range } = byId(id).elements;
  const [start, end, all] = [first + 1, Math.min(first + PAGE, total), total].map((n) => n.toLocaleString("en"));
  range.value = total ? `${start} to ${end} of ${all}` : "";
  [back.disabled, forth.disabled] = [first === 0, first + PAGE >= total];
}

function drawRecords(lines) {
  const items = lines.map(({ index, line, title, is_rejected, severity }) => {
    const item = element(
      "li",
      is_rejected ? "error" : severity,
      element("span", "note", index + 1),
      element("span", is_rejected ? "title error" : "title", (is_rejected ? "Rejected: " : "") + visible(title)),
      element("span", "note", `line ${line}`),
    );
    item.dataset.index = index;
    return item;
  });
  fill(records, "option", items);
  select(records, itemOf(current));
}

const itemOf = (index) => records.querySelector(`[data-index="${index}"]`);

async function listRecords(first) {
  search = undefined;
  const lines = await latestRecords(ask("records", { from: first }));
  from = first;
  drawRecords(lines);
  drawPager("records-pager", from, status.records);
}

async function listFaults(first) {
  places = await latestFaults(ask("faults", { from: first }));
  faultsFrom = first;
  const chosen = faults.getAttribute("aria-activedescendant");
  const items = places.map(({ fault }) =>
    element(
      "li",
      "",
      element("b", fault.severity, `${fault.severity} `),
      element("span", "note", `${fault.code} · line ${fault.line}`),
      element("div", "", visible(fault.message)),
    ),
  );
  fill(faults, "option", items);
  if (status.kept_faults <= PAGE) select(faults, byId(chosen));
  const more = status.faults > status.kept_faults ? ", with the first 1,000 of each code listed" : "";
  byId("fault-count").textContent = status.faults ? status.faults.toLocaleString("en") + more : "";
  byId("faults-pager").hidden = status.kept_faults <= PAGE;
  drawPager("faults-pager", faultsFrom, status.kept_faults);
}

async function go(index, place) {
  current = index;
  if (index !== null && !itemOf(index)) await listRecords(index - (index % PAGE));
  select(records, itemOf(index));
  await showRecord(index, { place, wanted: place ? undefined : search?.text });
}

export function step(by) {
  const sibling = itemOf(current)?.[by > 0 ? "nextElementSibling" : "previousElementSibling"];
  if (search) return sibling && go(Number(sibling.dataset.index));
  if (status?.records) return go(Math.max(0, Math.min(current + by, status.records - 1)));
}

async function find(text, starts) {
  const own = (search = { text, starts, hits: [], next: starts.at(-1) });
  const { back, forth, range } = byId("records-pager").elements;
  const hasMore = () => own.next < status.records || !status.is_done;
  drawRecords([]);
  do {
    const found = await latestRecords(ask("search", { text, from: own.next }));
    if (search !== own) return;
    if (found.next === own.next) await new Promise((resolve) => setTimeout(resolve, 100));
    const isFirst = !own.hits.length && found.hits.length;
    own.hits.push(...found.hits);
    own.next = found.next;
    drawRecords(own.hits);
    const rest = hasMore() ? ` up to record ${own.next.toLocaleString("en")}` : "";
    range.value = count(own.hits.length, "hit") + rest;
    [back.disabled, forth.disabled] = [starts.length < 2, !hasMore()];
    if (isFirst) go(own.hits[0].index);
  } while (search === own && own.hits.length < PAGE / 2 && hasMore());
}

navigate(
  records,
  (item) => go(Number(item.dataset.index)),
  (by) => !search && (step(by), true),
);
navigate(faults, (item) => {
  const place = places[[...faults.children].indexOf(item)];
  select(faults, item);
  go(place.index, place);
});

byId("search").addEventListener("submit", () => {
  if (!byId("wanted").value) return;
  find(byId("wanted").value, [0]);
  records.focus();
});
byId("wanted").addEventListener("input", ({ target }) => {
  if (!target.value) listRecords(current - (current % PAGE));
});

const { back, forth, number } = byId("records-pager").elements;
back.onclick = () => (search ? find(search.text, search.starts.slice(0, -1)) : listRecords(from - PAGE));
forth.onclick = () => (search ? find(search.text, [...search.starts, search.next]) : listRecords(from + PAGE));
byId("records-pager").addEventListener("submit", () => {
  if (number.value && status.records) go(Math.min(number.valueAsNumber, status.records) - 1);
});
byId("faults-pager").elements.back.onclick = () => listFaults(faultsFrom - PAGE);
byId("faults-pager").elements.forth.onclick = () => listFaults(faultsFrom + PAGE);
