// The mapping's editor, and its result: the values of one record, or the whole file as a table.

import { byId, counted, element, facts, latestOnly, printable, showText } from "./common.js";
import { applyChoices, ask, download, save, saved, session } from "./reading.js";

const TYPING_PAUSE = 250;
const editor = byId("jq");
const output = byId("output");
const table = byId("table");
const latestOutput = latestOnly();
let recordIndex = null;
// What `$records` was when the values were made.
let mappedCount;
let typingTimer;

editor.value = saved.jq ?? "";

// A ready-made table's rows are no records of the list, so they show only as a table.
const showsTable = () => Boolean(session.choices.table || saved.showsTable);

// `change` says why there is a new session, if there is one.
export function update(change) {
  // The profile's mapping goes into the editor only if the user has not changed the one before it.
  const profileJq = session.jq ?? "";
  const takesProfileJq = editor.value === (saved.profileJq ?? "") && editor.value !== profileJq;
  if (takesProfileJq) {
    editor.value = profileJq;
    save({ jq: profileJq, profileJq });
  }
  showText(byId("mapping-note"), session.stylesheet ? `jq; without any, ${session.stylesheet}` : "jq");
  const hasNewCount = !showsTable() && mappedCount !== countText() && editor.value.includes("$records");
  if (change || takesProfileJq || hasNewCount) showOutput();
}

export function showValues(index) {
  recordIndex = index;
  if (!showsTable()) showOutput();
}

const countText = () => `${session.records} ${session.is_done}`;

function showNote(text, className = "") {
  byId("output-note").className = className;
  showText(byId("output-note"), text);
}

const describeLosses = ({ rejected, first_error }) => facts(rejected && `${counted(rejected, "record")} rejected`, first_error);

async function showOutput() {
  const isTable = showsTable();
  byId("show-values").setAttribute("aria-pressed", !isTable);
  byId("show-values").disabled = Boolean(session.choices.table);
  byId("show-table").setAttribute("aria-pressed", isTable);
  output.hidden = isTable;
  table.hidden = !isTable;
  try {
    await (isTable ? drawTable() : drawValues());
  } catch (error) {
    showNote();
    (isTable ? table : output).replaceChildren(element(isTable ? "pre" : "span", "error", error.message));
  }
}

async function drawValues() {
  const text = editor.value;
  mappedCount = countText();
  const isPartial = !session.is_done && text.includes("$records");
  const canMap = text.trim() && recordIndex !== null;
  const values = await latestOutput(canMap ? ask("map", { index: recordIndex, text }) : undefined);
  output.textContent = printable(values?.join("\n") ?? "");
  showNote(facts(values?.length === 0 && "The mapping yields nothing.", isPartial && "$records counts those read so far."));
}

async function drawTable() {
  table.replaceChildren();
  showNote("Converting…");
  const { rows, has_more, ...losses } = await latestOutput(ask("table", { text: editor.value }));
  const drawRow = (cells, index) => element("tr", "", ...cells.map((cell) => element(index ? "td" : "th", "", cell)));
  table.replaceChildren(element("table", "", ...rows.map(drawRow)));
  const count = counted(Math.max(0, rows.length - 1), "row");
  showNote(facts(has_more ? `The first ${count}` : count, describeLosses(losses)), losses.first_error ? "error" : "");
}

async function downloadTable(form) {
  await applyChoices();
  showNote(`Making the ${form} file…`);
  const losses = await ask("export", { text: editor.value, form }).finally(() => showNote());
  const stem = session.file.split(/[\\/]/).at(-1).replace(/\.[^.]*$/, "");
  download(`${session.choices.table || stem}.${form}`);
  const lost = describeLosses(losses);
  showNote(lost && `The download lacks something: ${lost}`, "error");
}

editor.addEventListener("input", () => {
  save({ jq: editor.value });
  clearTimeout(typingTimer);
  typingTimer = setTimeout(showOutput, TYPING_PAUSE);
});
for (const [id, isTable] of [["show-values", false], ["show-table", true]]) {
  byId(id).onclick = () => {
    save({ showsTable: isTable });
    showOutput();
  };
}
for (const form of ["csv", "xlsx"]) byId(`download-${form}`).onclick = () => downloadTable(form);
