// One record: its tree, and the choice of a value in that and in the raw text.

import { byId, digits, element, facts, latestOnly, showText, sleep } from "./common.js";
import { KEY_STEPS, clamp, fillList, selectItem } from "./list.js";
import { showValues } from "./output.js";
import { drawRaw, light, rowAfterKey, visibleSpans } from "./raw.js";
import { ask, save, session } from "./reading.js";

const RAW_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"];
const NOTHING = { index: null, raw: "", own: { start: 0, end: 0 }, rows: [], faults: [] };
const tree = byId("tree");
const latestRecord = latestOnly();
// The server's `RecordDetail` of what is shown.
export let shown = NOTHING;

export function clearRecord() {
  latestRecord();
  draw(NOTHING);
}

// `target` is the server's `Target`.
export async function showRecord(target) {
  let detail;
  // There is no answer while reading has not come to the target.
  while (!(detail = await latestRecord(ask("record", { target })))) await latestRecord(sleep(100));
  draw(detail);
  if (detail.index !== null) save({ index: detail.index });
  if (detail.chosen) choose(detail.chosen);
}

function draw(detail) {
  shown = detail;
  const { index, bytes, file, is_derived, has_earlier_rows, has_later_rows, rejection } = detail;
  const place = index !== null && `bytes ${digits(bytes.start)} to ${digits(bytes.end)}`;
  const note = facts(is_derived ? "as text, made from the file" : place, file !== session.file && file);
  showText(byId("raw-note"), note);
  const part = has_earlier_rows ? "a later part" : has_later_rows && "only its start";
  showText(byId("tree-note"), facts(index !== null && `record ${digits(index + 1)}`, part));
  byId("earlier-rows").hidden = !has_earlier_rows;
  byId("later-rows").hidden = !has_later_rows;
  showText(byId("rejection"), rejection && `This record is rejected: ${rejection}`);
  drawRaw(detail);
  drawTree();
  showAdvice([]);
  showValues(index);
}

function drawTree() {
  const items = shown.rows.map((row, index) => {
    const parts = ["key", "value", "name"].map((part) => element("span", part, row[part]));
    const item = element("li", row.role, element("span", "fold"), ...parts);
    item.style.setProperty("--depth", row.depth);
    item.setAttribute("aria-level", row.depth + 1);
    item.dataset.row = index;
    if (row.name) item.title = row.name;
    if (shown.rows[index + 1]?.depth > row.depth) item.setAttribute("aria-expanded", !(row.key === "envelope" && !row.depth));
    return item;
  });
  fillList(tree, "treeitem", items);
  hideFolded();
  tree.scrollTop = 0;
}

function hideFolded() {
  let foldedDepth = Infinity;
  const items = [...tree.children];
  for (const [index, { depth }] of shown.rows.entries()) {
    items[index].hidden = depth > foldedDepth;
    if (depth <= foldedDepth) foldedDepth = items[index].matches("[aria-expanded=false]") ? depth : Infinity;
  }
}

function setExpanded(item, isOpen) {
  item.setAttribute("aria-expanded", isOpen);
  hideFolded();
}

const parentOf = (index) => shown.rows.findLastIndex((row, other) => other < index && row.depth < shown.rows[index].depth);

// Selects a row, unless that is null, and lights these spans.
function choose(choice) {
  const { row } = choice;
  if (row !== null) {
    for (let above = parentOf(row); above >= 0; above = parentOf(above)) tree.children[above].setAttribute("aria-expanded", true);
    hideFolded();
  }
  selectItem(tree, row === null ? undefined : tree.children[row]);
  const isHere = (other) => other.row === row && (row !== null || other.spans[0]?.start === choice.spans[0]?.start);
  // The advice takes room from the raw text, so it comes before the scrolling.
  showAdvice(shown.faults.filter(isHere).map(({ fault }) => fault));
  light(visibleSpans(choice, shown.raw));
}

function chooseRow(row) {
  if (!shown.rows[row]) return;
  const { spans, places } = shown.rows[row];
  choose({ row, spans });
  // The value stands outside the raw text that is shown, as an envelope's may.
  if (places.length && !spans.length) showRow(row);
}

function showRow(row) {
  const { number, places } = shown.rows[row];
  const { index, document } = shown;
  showRecord(places.length ? { bytes: { index, document, bytes: places[0] } } : { row: { index, number } });
}

function showAdvice(faults) {
  const advice = ({ is_error, message, help }) => element("div", "", element("b", is_error ? "error" : "warning", message), `\n${help}`);
  byId("advice").replaceChildren(...faults.map(advice));
  byId("advice").hidden = !faults.length;
}

// The rows before this one are only those that it stands under.
const firstOwnRow = () => shown.rows.findLastIndex((row, index) => row.number !== shown.rows[index - 1]?.number + 1);

byId("earlier-rows").onclick = () => showRow(firstOwnRow());
byId("later-rows").onclick = () => showRow(shown.rows.length - 1);

tree.addEventListener("click", ({ target }) => {
  const item = target.closest("li");
  if (item?.matches("[aria-expanded]") && target.matches(".fold")) setExpanded(item, item.matches("[aria-expanded=false]"));
  else if (item) chooseRow(Number(item.dataset.row));
});
tree.addEventListener("keydown", (event) => {
  const { key } = event;
  const item = tree.querySelector("[aria-selected=true]");
  if (KEY_STEPS[key]) {
    const visible = [...tree.children].filter((other) => !other.hidden);
    chooseRow(Number(visible[clamp(visible.indexOf(item) + KEY_STEPS[key], visible.length)]?.dataset.row));
  } else if (key === "ArrowRight" && item?.matches("[aria-expanded]")) {
    setExpanded(item, true);
  } else if (key === "ArrowLeft" && item?.matches("[aria-expanded=true]")) {
    setExpanded(item, false);
  } else if (key === "ArrowLeft" && item) {
    chooseRow(parentOf(Number(item.dataset.row)));
  } else {
    return;
  }
  event.preventDefault();
});

byId("raw").addEventListener("click", ({ target }) => {
  if (target.dataset.row) chooseRow(Number(target.dataset.row));
});
byId("raw").addEventListener("keydown", (event) => {
  // Without rows, the keys scroll.
  if (!RAW_KEYS.includes(event.key) || !shown.rows.length || event.shiftKey || event.altKey) return;
  event.preventDefault();
  chooseRow(rowAfterKey(event.key));
});
