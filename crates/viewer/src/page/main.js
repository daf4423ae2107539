// Opens files, follows their reading, and holds the controls that are the whole page's.

import { ask, byId, count, element, latest, send, showProblem, visible } from "./common.js";
import { showJobs } from "./jobs.js";
import * as lists from "./lists.js";

const choices = byId("choices").elements;
const TEXT_CHOICES = ["each", "group_by", "new_record_on", "schema"];
const latestStatus = latest();
let status, timer;

async function follow(isNew) {
  clearTimeout(timer);
  status = await latestStatus(ask("status"));
  if (isNew) begin();
  if (!status.file) return;
  const leftOut = Object.entries(status.left_out ?? {}).map(([name, times]) => `${name} (${times})`);
  const facts = [
    status.format ?? "unknown type",
    count(status.records - status.rejected, "record"),
    status.rejected && `${status.rejected.toLocaleString("en")} rejected`,
    count(status.faults, "fault"),
    leftOut.length && `in no record: ${leftOut.slice(0, 5).join(", ")}${leftOut.length > 5 ? ", …" : ""}`,
    !status.is_done && "reading…",
  ];
  const words = visible(facts.filter(Boolean).join(" · "));
  byId("summary").replaceChildren(element("b", "", visible(status.file)), element("span", "", ` · ${words}`));
  Object.assign(byId("progress"), { hidden: status.is_done, value: status.read, max: status.size || 1 });
  if (status.failure) showProblem(status.failure);
  await lists.update(status);
  if (!status.is_done) timer = setTimeout(follow, status.records ? 300 : 50);
}

function begin() {
  lists.reset();
  showProblem();
  byId("show-jobs").hidden = !status.has_jobs;
  byId("jq").value ||= status.jq ?? "";
  show(status.has_jobs && !status.file);
  if (!status.file) return;
  document.title = `${status.file} · recordmill`;
  for (const name of TEXT_CHOICES) choices[name].value = status.choices[name];
  choices.force_single.checked = status.choices.force_single;
  byId("each-options").replaceChildren(...status.each.map((each) => new Option(each)));
}

function show(jobs) {
  byId("show-jobs").ariaPressed = jobs;
  byId("jobs").hidden = !jobs;
  byId("file").hidden = jobs || !status.file;
  byId("welcome").hidden = jobs || Boolean(status.file);
  if (jobs) showJobs();
}

async function upload(file) {
  if (!file) return;
  byId("summary").textContent = `Copying ${file.name}…`;
  await send(`upload?${new URLSearchParams({ text: file.name })}`, file);
  await follow(true);
}

byId("open").addEventListener("submit", async () => {
  await ask("open", { text: byId("path").value.trim() });
  await follow(true);
});
byId("browse").onclick = () => byId("picker").click();
byId("picker").onchange = ({ target }) => upload(target.files[0]).finally(() => (target.value = ""));
byId("show-jobs").onclick = () => show(byId("jobs").hidden);

byId("choices").addEventListener("change", async () => {
  const texts = Object.fromEntries(TEXT_CHOICES.map((name) => [name, choices[name].value]));
  await ask("choose", { ...texts, force_single: choices.force_single.checked });
  await follow(true);
});

byId("download").onclick = async () => {
  const href = URL.createObjectURL(new Blob([await ask("profile", { text: byId("jq").value })]));
  Object.assign(element("a"), { href, download: "profile.toml" }).click();
};

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files[0]);
  });
}

const FOCUS = { "/": "wanted", f: "faults", t: "tree", m: "jq" };
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return byId("records").focus();
  if (event.target.matches("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") lists.step(event.key === "j" ? 1 : -1);
  if (!Object.hasOwn(FOCUS, event.key)) return;
  event.preventDefault();
  byId(FOCUS[event.key]).focus();
});

document.addEventListener("submit", (event) => event.preventDefault());
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showProblem(event.reason.message);
});

follow(true);
