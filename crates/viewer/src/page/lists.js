// The lists of records, of search hits and of faults, a page at a time.

import { byId, counted, element, fillList, latestOnly, onPick, printable, request, selectItem } from "./common.js";
import { showRecord } from "./record.js";

// The server lists this many at a time.
const PAGE_SIZE = 100;
const records = byId("records");
const faults = byId("faults");
const latestRecords = latestOnly();
const latestFaults = latestOnly();
let status;
// The index of the record that is shown. It is null if the file has none, and undefined until that is known.
let currentIndex;
// The indexes at which the visible pages of the two lists begin.
let recordsStart;
let faultsStart;
// The visible faults, each with the index of its record.
let listedFaults;
// While a search is shown: its text, its hits, the index at which it goes on, and those at which its pages began.
let search;

export function reset() {
  status = undefined;
  currentIndex = undefined;
  recordsStart = 0;
  faultsStart = 0;
  search = undefined;
  byId("wanted").value = "";
}

// Takes the latest status, and fetches what has been read since the last.
export async function update(next) {
  const isFirstUpdate = !status;
  status = next;
  if (!search && (isFirstUpdate || records.children.length < PAGE_SIZE)) await listRecords(recordsStart);
  else if (!search) drawPager("records-pager", recordsStart, status.records);
  if (isFirstUpdate || status.is_done || faults.children.length < PAGE_SIZE) await listFaults(faultsStart);
  else drawPager("faults-pager", faultsStart, status.kept_faults);
  if (currentIndex === undefined && (status.records || status.is_done)) await openRecord(status.records ? 0 : null);
}

function drawPager(id, first, total) {
  const { back, forth, range } = byId(id).elements;
  const [start, end, all] = [first + 1, Math.min(first + PAGE_SIZE, total), total].map((n) => n.toLocaleString("en"));
  range.value = total ? `${start} to ${end} of ${all}` : "";
  back.disabled = first === 0;
  forth.disabled = first + PAGE_SIZE >= total;
}

function drawRecords(summaries) {
  const items = summaries.map(({ index, line, title, is_rejected, severity }) => {
    const item = element(
      "li",
      is_rejected ? "error" : severity,
      element("span", "note", index + 1),
      element("span", is_rejected ? "title error" : "title", (is_rejected ? "Rejected: " : "") + printable(title)),
      element("span", "note", `line ${line}`),
    );
    item.dataset.index = index;
    return item;
  });
  fillList(records, "option", items);
  selectItem(records, itemOf(currentIndex));
}

const itemOf = (index) => records.querySelector(`[data-index="${index}"]`);

async function listRecords(first) {
  search = undefined;
  const summaries = await latestRecords(request("records", { from: first }));
  recordsStart = first;
  drawRecords(summaries);
  drawPager("records-pager", recordsStart, status.records);
}

async function listFaults(first) {
  listedFaults = await latestFaults(request("faults", { from: first }));
  faultsStart = first;
  const chosen = faults.getAttribute("aria-activedescendant");
  const items = listedFaults.map(({ fault }) =>
    element(
      "li",
      "",
      element("b", fault.severity, `${fault.severity} `),
      element("span", "note", `${fault.code} · line ${fault.line}`),
      element("div", "", printable(fault.message)),
    ),
  );
  fillList(faults, "option", items);
  if (status.kept_faults <= PAGE_SIZE) selectItem(faults, byId(chosen));
  const more = status.faults > status.kept_faults ? ", with the first 1,000 of each code listed" : "";
  byId("fault-count").textContent = status.faults ? status.faults.toLocaleString("en") + more : "";
  byId("faults-pager").hidden = status.kept_faults <= PAGE_SIZE;
  drawPager("faults-pager", faultsStart, status.kept_faults);
}

async function openRecord(index, listedFault) {
  currentIndex = index;
  if (index !== null && !itemOf(index)) await listRecords(index - (index % PAGE_SIZE));
  selectItem(records, itemOf(index));
  await showRecord(index, { listedFault, wanted: listedFault ? undefined : search?.text });
}

// Moves by so many records, or during a search to the next or previous hit.
export function step(by) {
  const sibling = itemOf(currentIndex)?.[by > 0 ? "nextElementSibling" : "previousElementSibling"];
  if (search) return sibling && openRecord(Number(sibling.dataset.index));
  if (status?.records) return openRecord(Math.max(0, Math.min(currentIndex + by, status.records - 1)));
}

// Fills one page with hits, from the last of `starts` on. A later search ends this one.
async function runSearch(text, starts) {
  const thisSearch = { text, starts, hits: [], next: starts.at(-1) };
  search = thisSearch;
  const { back, forth, range } = byId("records-pager").elements;
  const hasMore = () => thisSearch.next < status.records || !status.is_done;
  drawRecords([]);
  do {
    const found = await latestRecords(request("search", { text, from: thisSearch.next }));
    if (search !== thisSearch) return;
    // The search has caught up with reading, so it waits for more records.
    if (found.next === thisSearch.next) await new Promise((resolve) => setTimeout(resolve, 100));
    const isFirst = !thisSearch.hits.length && found.hits.length;
    thisSearch.hits.push(...found.hits);
    thisSearch.next = found.next;
    drawRecords(thisSearch.hits);
    const rest = hasMore() ? ` up to record ${thisSearch.next.toLocaleString("en")}` : "";
    range.value = counted(thisSearch.hits.length, "hit") + rest;
    back.disabled = starts.length < 2;
    forth.disabled = !hasMore();
    if (isFirst) openRecord(thisSearch.hits[0].index);
  } while (search === thisSearch && thisSearch.hits.length < PAGE_SIZE / 2 && hasMore());
}

onPick(
  records,
  (item) => openRecord(Number(item.dataset.index)),
  (by) => {
    if (search) return false;
    step(by);
    return true;
  },
);
onPick(faults, (item) => {
  const listedFault = listedFaults[[...faults.children].indexOf(item)];
  selectItem(faults, item);
  openRecord(listedFault.index, listedFault);
});

byId("search").addEventListener("submit", () => {
  if (!byId("wanted").value) return;
  runSearch(byId("wanted").value, [0]);
  records.focus();
});
byId("wanted").addEventListener("input", ({ target }) => {
  if (!target.value) listRecords(currentIndex - (currentIndex % PAGE_SIZE));
});

const { back, forth, number } = byId("records-pager").elements;
back.onclick = () => (search ? runSearch(search.text, search.starts.slice(0, -1)) : listRecords(recordsStart - PAGE_SIZE));
forth.onclick = () => (search ? runSearch(search.text, [...search.starts, search.next]) : listRecords(recordsStart + PAGE_SIZE));
byId("records-pager").addEventListener("submit", () => {
  if (number.value && status.records) openRecord(Math.min(number.valueAsNumber, status.records) - 1);
});
byId("faults-pager").elements.back.onclick = () => listFaults(faultsStart - PAGE_SIZE);
byId("faults-pager").elements.forth.onclick = () => listFaults(faultsStart + PAGE_SIZE);
