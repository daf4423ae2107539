// Opens files, follows their reading, and handles the controls that belong to the whole page.

import { byId, counted, element, latestOnly, post, printable, request, showProblem } from "./common.js";
import { showJobs } from "./jobs.js";
import * as lists from "./lists.js";

const choices = byId("choices").elements;
const TEXT_CHOICES = ["each", "group_by", "new_record_on", "schema"];
const latestStatus = latestOnly();
let status;
let pollTimer;

// Shows how far reading is, and asks again until it is done.
async function pollStatus({ isNewReading = false } = {}) {
  clearTimeout(pollTimer);
  status = await latestStatus(request("status"));
  if (isNewReading) resetPage();
  if (!status.file) return;
  const leftOut = Object.entries(status.left_out ?? {}).map(([name, times]) => `${name} (${times})`);
  const facts = [
    status.format ?? "unknown type",
    counted(status.records - status.rejected, "record"),
    status.rejected && `${status.rejected.toLocaleString("en")} rejected`,
    counted(status.faults, "fault"),
    leftOut.length && `in no record: ${leftOut.slice(0, 5).join(", ")}${leftOut.length > 5 ? ", …" : ""}`,
    !status.is_done && "reading…",
  ];
  const summary = printable(facts.filter(Boolean).join(" · "));
  byId("summary").replaceChildren(element("b", "", printable(status.file)), element("span", "", ` · ${summary}`));
  Object.assign(byId("progress"), { hidden: status.is_done, value: status.read, max: status.size || 1 });
  if (status.failure) showProblem(status.failure);
  await lists.update(status);
  if (!status.is_done) pollTimer = setTimeout(pollStatus, status.records ? 300 : 50);
}

function resetPage() {
  lists.reset();
  showProblem();
  byId("show-jobs").hidden = !status.has_jobs;
  byId("jq").value ||= status.jq ?? "";
  showView(status.has_jobs && !status.file ? "jobs" : "file");
  if (!status.file) return;
  document.title = `${status.file} · recordmill`;
  for (const name of TEXT_CHOICES) choices[name].value = status.choices[name];
  choices.force_single.checked = status.choices.force_single;
  byId("each-options").replaceChildren(...status.each.map((each) => new Option(each)));
}

// `view` is "jobs" or "file". Without an open file, the latter is the welcome text.
function showView(view) {
  const jobs = view === "jobs";
  byId("show-jobs").ariaPressed = jobs;
  byId("jobs").hidden = !jobs;
  byId("file").hidden = jobs || !status.file;
  byId("welcome").hidden = jobs || Boolean(status.file);
  if (jobs) showJobs();
}

async function upload(file) {
  if (!file) return;
  byId("summary").textContent = `Copying ${file.name}…`;
  await post(`upload?${new URLSearchParams({ text: file.name })}`, file);
  await pollStatus({ isNewReading: true });
}

byId("open").addEventListener("submit", async () => {
  await request("open", { text: byId("path").value.trim() });
  await pollStatus({ isNewReading: true });
});
byId("browse").onclick = () => byId("picker").click();
byId("picker").onchange = ({ target }) => upload(target.files[0]).finally(() => (target.value = ""));
byId("show-jobs").onclick = () => showView(byId("jobs").hidden ? "jobs" : "file");

byId("choices").addEventListener("change", async () => {
  const texts = Object.fromEntries(TEXT_CHOICES.map((name) => [name, choices[name].value]));
  await request("choose", { ...texts, force_single: choices.force_single.checked });
  await pollStatus({ isNewReading: true });
});

byId("download").onclick = async () => {
  const href = URL.createObjectURL(new Blob([await request("profile", { text: byId("jq").value })]));
  Object.assign(element("a"), { href, download: "profile.toml" }).click();
};

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files[0]);
  });
}

const FOCUS_KEYS = { "/": "wanted", f: "faults", t: "tree", m: "jq" };
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return byId("records").focus();
  if (event.target.matches("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") lists.step(event.key === "j" ? 1 : -1);
  if (!Object.hasOwn(FOCUS_KEYS, event.key)) return;
  event.preventDefault();
  byId(FOCUS_KEYS[event.key]).focus();
});

document.addEventListener("submit", (event) => event.preventDefault());
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showProblem(event.reason.message);
});

pollStatus({ isNewReading: true });
