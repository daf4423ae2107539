// The lists of records, of search hits and of faults.

import { byId, counted, digits, element, facts, printable, sleep } from "./common.js";
import { PAGE_SIZE, PagedList } from "./list.js";
import { ask, download, saved, session } from "./reading.js";
import { clearRecord, showRecord, shown } from "./record.js";

// No search has a hit with this index, so asking for it makes the search go on.
const PAST_ALL_HITS = 1e9;
const records = new PagedList("records");
const faults = new PagedList("faults");
// The source of the list while that shows hits.
let search;

const recordSource = {
  load: (index) => ask("records", { index }),
  open: ({ index }) => showRecord({ record: index }),
  describe: (total) => (total > PAGE_SIZE ? digits(total) : ""),
  draw({ index, line, title, member, is_rejected, severity }) {
    const place = element("span", "note", facts(digits(index + 1), member, `line ${digits(line)}`));
    const text = element("span", is_rejected ? "title error" : "title", is_rejected ? `Rejected: ${title}` : title);
    return element("li", is_rejected ? "error" : severity, place, text);
  },
};

const faultSource = {
  load: (index) => ask("faults", { index }),
  open: ({ number }) => goTo({ fault: number }),
  draw({ is_error, code, line, message }) {
    const severity = is_error ? "error" : "warning";
    const place = element("span", "note", ` ${code} · line ${digits(line)}`);
    return element("li", "", element("b", severity, severity), place, element("div", "", message));
  },
};

// `change` says why there is a new session, if there is one.
export function update(change) {
  if (change) {
    const wanted = change !== "file" && search?.text;
    clearRecord();
    faults.reset(faultSource);
    showRedacted();
    if (change === "file") byId("wanted").value = "";
    if (wanted) runSearch(wanted);
    else listRecords();
    // After a change on disk, the user wants to look at the same record again.
    const isForReject = change === "file" && session.job_rejection;
    if (!wanted) goTo(isForReject ? "rejected" : { record: change === "disk" ? (saved.index ?? 0) : 0 });
  }
  if (!search) records.grow(session.records);
  faults.grow(session.faults);
  byId("faults-pane").hidden = !session.faults;
  byId("faults-pager").hidden = session.faults <= PAGE_SIZE;
  byId("fault-count").textContent = digits(session.faults);
}

// Moves by so many records, or during a search by so many hits.
export const step = (by) => records.step(by);

async function goTo(target) {
  await showRecord(target);
  if (!search && !records.isBusy && shown.index !== null) records.select(shown.index);
}

function listRecords() {
  search = undefined;
  records.reset(recordSource);
  records.grow(session.records);
}

function endSearch() {
  byId("wanted").value = "";
  if (!search) return;
  listRecords();
  if (shown.index === null) goTo({ record: 0 });
  else records.select(shown.index);
}

// Counts the hits to the end of the file, unless another search takes its place.
async function runSearch(text) {
  let found = {};
  const thisSearch = {
    text,
    load: async (index) => (await ask("search", { text, index })).hits,
    open: ({ target }) => showRecord(target),
    describe: (total) => counted(total, "hit") + (found.is_cut_off ? " or more" : found.is_done ? "" : " so far"),
    draw: ({ index, context: [before, hit, after] }) =>
      element("li", "", element("span", "note", index === null ? "" : digits(index + 1)), before, element("mark", "", hit), after),
  };
  search = thisSearch;
  records.reset(thisSearch);
  while (!found.is_done) {
    found = await ask("search", { text, index: PAST_ALL_HITS });
    if (search !== thisSearch) return;
    records.grow(found.count);
    if (found.count && records.current < 0) records.pick(0);
    // The search may have caught up with reading.
    await sleep(session.is_done ? 0 : 100);
  }
}

function showRedacted(text) {
  byId("redacted").firstElementChild.textContent = printable(text ?? "");
  byId("redacted").hidden = !text;
}

byId("redact").onclick = async () => {
  showRedacted("Making the example…");
  const unchanged = await ask("redact", { index: Math.max(faults.current, 0) }).finally(showRedacted);
  // The file's own name may be a secret too, so only a short extension is taken from it.
  const extension = session.file.replace(/\.(gz|zip)$/i, "").match(/\.\w{1,5}$/)?.[0] ?? ".txt";
  download(`example${extension}`);
  showRedacted(unchanged);
};
byId("redacted").lastElementChild.onclick = () => showRedacted();

byId("search").addEventListener("submit", () => {
  const text = byId("wanted").value;
  if (!text) return;
  if (search?.text === text) records.step(1);
  else runSearch(text);
  byId("records").focus();
});
byId("wanted").addEventListener("input", ({ target }) => target.value || endSearch());
for (const id of ["wanted", "records"]) {
  byId(id).addEventListener("keydown", ({ key }) => key === "Escape" && endSearch());
}
byId("records-pager").addEventListener("submit", ({ target }) => {
  const { value, valueAsNumber } = target.elements.number;
  if (!value || !session.records) return;
  endSearch();
  records.pick(Math.min(valueAsNumber, session.records) - 1);
});
