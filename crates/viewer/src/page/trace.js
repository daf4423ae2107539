// A document's or an input's way: from its arrival through the outputs to the receipts and acknowledgements.

import { byId, counted, digits, element, facts, latestOnly, redrawer, request, showText } from "./common.js";

// The server finds no more documents than this.
const MAX_DOCUMENTS = 20;
const latestTrace = latestOnly();
// The server's `TraceRequest` that is shown.
let wanted;

export const timeText = (time) => time.slice(0, 19).replace("T", " ");

// It opens in a tab of its own, so that neither the jobs page nor an open file is lost.
export function rejectLink(id, text) {
  const link = Object.assign(element("a", "", text), { href: `?reject=${id}`, target: "_blank", rel: "noopener" });
  link.dataset.key = `open ${id}`;
  return link;
}

export function describeSent({ type, message, partner, interchange, keys }) {
  const keyTexts = Object.entries(keys).map(([name, value]) => `${name} ${value}`);
  return facts(`${type} ${message} to ${partner}, in interchange ${interchange}`, ...keyTexts);
}

const word = (state) => element("b", state, state);
const line = (...parts) => element("div", "", ...parts);

function describeEnvelope({ type, format, sender, receiver, control_number, is_test }) {
  const partners = sender && `from ${sender} to ${receiver}`;
  return facts(type || format, partners, control_number && `interchange ${control_number}`, is_test && "test");
}

function describeDocument(found) {
  return facts(
    found.line ? `${found.file}, line ${digits(found.line)}` : found.file,
    found.reference && `message ${found.reference}`,
    found.route && `route ${found.route}`,
    found.duplicate_of && `a duplicate of run ${found.duplicate_of}`,
    found.is_held && "held as test traffic",
  );
}

function drawOutput({ target, records, receipt, is_waiting }) {
  const answer = receipt ? `, with the receipt ${receipt}` : "";
  return line(`${counted(records, "record")} to ${target}: `, word(is_waiting ? "undelivered" : "delivered"), answer);
}

function drawReject({ id, file, line: number, message, reason }) {
  const place = `${file}:${number}`;
  return reason ? line(`${place}: ${message}; dismissed: ${reason}`) : line(rejectLink(id, place), `: ${message}`);
}

function drawAck({ target, accepted, rejected, is_waiting }) {
  const counts = accepted === null ? "" : ` (${digits(accepted)} accepted, ${digits(rejected ?? 0)} rejected)`;
  return line(`${target}${counts}: `, word(is_waiting ? "undelivered" : "delivered"));
}

function drawSent(sent) {
  const { state, answered, answer, due, reasons, dismissal } = sent;
  const when = answered ? ` on ${timeText(answered)}, by ${answer}` : due ? `, due ${timeText(due)}` : "";
  const notes = [...reasons, ...(dismissal ? [`dismissed: ${dismissal}`] : [])];
  return line(`${describeSent(sent)}: `, word(state), when, ...notes.map((note) => element("div", "note", note)));
}

function drawTrace(trace) {
  const { input, received, run, job, state, error, metadata } = trace;
  const origins = Object.entries(metadata).filter(([name]) => name !== "size" && name !== "modified");
  const source = origins.map(([name, value]) => `${name} ${value}`);
  const steps = {
    Input: [line(`${facts(input, `received ${timeText(received)} UTC`, `run ${run} of ${job}`, ...source)}: `, word(state), error ? `, ${error}` : "")],
    Document: trace.document ? [line(describeDocument(trace.document))] : [],
    Envelope: trace.interchanges.map((envelope) => line(describeEnvelope(envelope))),
    Outputs: trace.outputs.length ? trace.outputs.map(drawOutput) : [line("none")],
    Rejected: trace.rejected.map(drawReject),
    "Our answer": trace.acknowledgements.map(drawAck),
    "Their answer": trace.sent.map(drawSent),
  };
  const filled = Object.entries(steps).filter(([, lines]) => lines.length);
  return element("dl", "", ...filled.flatMap(([name, lines]) => [element("dt", "", name), element("dd", "", ...lines)]));
}

const drawTraces = redrawer(byId("trace"), (traces) => {
  const note = (text) => element("p", "empty", text);
  if (!traces.length) return [note("No document has this key. The whole value must fit, and the job must name the key under [journal] keys.")];
  return [...traces.map(drawTrace), ...(traces.length < MAX_DOCUMENTS ? [] : [note(`These are the latest ${MAX_DOCUMENTS}.`)])];
});

export async function refreshTrace() {
  if (wanted) drawTraces(await latestTrace(request("trace", wanted)));
}

export async function showTrace(what) {
  wanted = undefined;
  drawTraces(await latestTrace(request("trace", what)));
  wanted = what;
  showText(byId("trace-title"), what.key ?? `Run ${what.run}`);
  byId("trace-pane").hidden = false;
  byId("trace-pane").firstElementChild.focus();
}

byId("find").addEventListener("submit", () => byId("key").value.trim() && showTrace({ key: byId("key").value }));
byId("close-trace").onclick = () => {
  const opener = wanted?.run ? byId("runs").querySelector(`[data-key="run ${wanted.run}"]`) : undefined;
  wanted = undefined;
  byId("trace-pane").hidden = true;
  (opener ?? byId("key")).focus();
};
