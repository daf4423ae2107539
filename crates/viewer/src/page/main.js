// Shows the status, and handles the controls that belong to the whole page.

import { byId, counted, digits, element, facts, offer, showProblem, showText } from "./common.js";
import { showJobsPage } from "./jobs.js";
import * as lists from "./lists.js";
import * as output from "./output.js";
import { applyChoices, ask, download, openFile, save, saved, session, start, upload } from "./reading.js";

const form = byId("choices").elements;
const RULES = ["each", "group_by", "new_record_on", "force_single"];
const MAX_LEFT_OUT = 5;
let hasJobs = false;
// What the header says while a file is being copied or opened.
let waitingText;

function onStatus(status, change) {
  hasJobs = status.has_jobs;
  if (change === "file") save({ showsJobs: false });
  showView();
  showSummary();
  if (!session) return;
  document.title = `${session.file} · recordmill`;
  showChoices();
  showText(byId("notice"), notice());
  output.update(change);
  lists.update(change);
}

function showView() {
  const showsJobs = hasJobs && (saved.showsJobs ?? !session);
  byId("show-jobs").hidden = !hasJobs;
  byId("show-jobs").setAttribute("aria-pressed", showsJobs);
  byId("file").hidden = byId("keys").hidden = showsJobs || !session;
  byId("welcome").hidden = showsJobs || Boolean(session);
  showJobsPage(showsJobs);
}

function showSummary() {
  const progress = { hidden: !session || session.is_done, value: session?.read ?? 0, max: session?.size || 1 };
  Object.assign(byId("progress"), progress);
  const summary = byId("summary");
  if (waitingText || !session) return summary.replaceChildren(waitingText ?? "");
  const leftOut = Object.entries(session.left_out).map(([name, times]) => `${name} (${digits(times)})`);
  const text = facts(
    session.format ?? "unknown type",
    counted(session.records - session.rejected, "record"),
    session.rejected && `${digits(session.rejected)} rejected`,
    counted(session.faults, "fault"),
    leftOut.length && `in no record: ${leftOut.slice(0, MAX_LEFT_OUT).join(", ")}${leftOut.length > MAX_LEFT_OUT ? ", …" : ""}`,
    !session.is_done && "reading…",
  );
  const parts = [element("b", "", session.file), element("span", "", ` · ${text}`)];
  if (summary.textContent !== parts.map((part) => part.textContent).join("")) summary.replaceChildren(...parts);
}

function showChoices() {
  offer(byId("each-options"), session.each);
  const table = form.table.value;
  // The tables are known only once the file is read.
  if (session.is_done) offer(form.table, [...new Set(["", ...session.tables, table])], (name) => name || "none");
  form.table.value = table;
  byId("table-choice").hidden = form.table.options.length < 2 && !table;
  for (const name of RULES) form[name].disabled = Boolean(table);
  byId("learn").hidden = !session.can_learn;
  byId("learn").setAttribute("aria-pressed", session.choices.learns_layout);
  const label = byId("profile-choice");
  label.hidden = !session.profile;
  label.title = label.lastElementChild.textContent = `Use ${session.profile}`;
}

function notice() {
  if (session.failure) return session.failure;
  if (session.job_rejection) return `The job has rejected a record of this file: ${session.job_rejection}`;
  if (!session.size) return "The file is empty.";
  if (session.is_done && !session.records) return `The file gives no record${session.faults ? "; its faults say why" : ""}.`;
  if (session.learned) return `${session.learned} Download the profile to see its guesses and questions.`;
}

async function whileOpening(text, opening) {
  waitingText = text;
  showSummary();
  try {
    await opening;
  } finally {
    waitingText = undefined;
    showSummary();
  }
}

const copy = (file) => file && whileOpening(`Copying ${file.name}…`, upload(file));

byId("open").addEventListener("submit", () => whileOpening("Opening…", openFile({ path: byId("path").value })));
byId("browse").onclick = () => byId("picker").click();
byId("picker").onchange = ({ target }) => copy(target.files[0])?.finally(() => (target.value = ""));
byId("problem").lastElementChild.onclick = () => showProblem();
byId("show-jobs").onclick = () => {
  save({ showsJobs: byId("jobs").hidden });
  showView();
};
byId("choices").addEventListener("change", applyChoices);

byId("learn").onclick = () => {
  form.learns_layout.checked = !session.choices.learns_layout;
  return whileOpening("Learning…", applyChoices()).finally(() => (form.learns_layout.checked = session.choices.learns_layout));
};

byId("download").onclick = async () => {
  await applyChoices();
  await ask("profile", { text: byId("jq").value });
  download("profile.toml");
};

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") copy(event.dataTransfer.files[0]);
  });
}

const FILE_KEYS = { "/": "wanted", f: "faults", r: "raw", t: "tree", m: "jq", o: "path" };
const OTHER_KEYS = { "/": "key", o: "path" };
document.addEventListener("keydown", (event) => {
  const showsFile = !byId("file").hidden;
  if (event.key === "Escape") {
    showProblem();
    if (showsFile) byId("records").focus();
    return;
  }
  if (event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (showsFile && (event.key === "j" || event.key === "k")) lists.step(event.key === "j" ? 1 : -1);
  const keys = showsFile ? FILE_KEYS : OTHER_KEYS;
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  byId(keys[event.key]).focus();
});

document.addEventListener("submit", (event) => event.preventDefault());
addEventListener("unhandledrejection", (event) => {
  // A plain error is the server's refusal. Any other is a bug, and goes to the console too.
  if (event.reason.name === "Error") event.preventDefault();
  showProblem(event.reason.message);
});

start(onStatus);
