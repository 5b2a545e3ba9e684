"use strict";
// Draws the report. All that came from a results file goes in as a text node, never as markup.

const PAGE = 50;
const CELLS = 2000;
const BINS_A_DECADE = 8;
const UNJUDGED = new Set(["invalid", "sandbox_error", "cancelled"]);

const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const words = (name) => name.replaceAll("_", " ");
const duration = (ms) => (ms < 1000 ? `${+ms.toPrecision(3)} ms` : `${+(ms / 1000).toPrecision(3)} s`);

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  node.append(...children.filter((child) => child !== null));
  return node;
}

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

function button(spec, onclick, ...children) {
  return Object.assign(el(`button.${spec}`, ...children), { onclick });
}

function section(title, remark, ...children) {
  return el("section", el("h3", title, el("span", remark)), ...children);
}

// A list that grows a page at a time, so that the size of a run costs no drawing time.
function paged(container, items, size, draw) {
  const more = button("chip.more", show);
  function show() {
    const from = container.childElementCount;
    container.append(...items.slice(from, from + size).map((item, i) => draw(item, from + i)));
    more.textContent = `Show more (${number(items.length - container.childElementCount)} left)`;
    more.hidden = container.childElementCount === items.length;
  }
  show();
  return el("div", container, more);
}

function load({ summary, rows }) {
  const run = { summary, isEval: "problems" in summary, problems: new Map() };
  rows.sort((a, b) => a[0] - b[0]);
  run.rows = rows.map(([index, id, ms, kind, message, exception, code, trace, output]) => (
    { index, label: id ?? `#${index}`, ms, kind, message, exception, code, trace, output }));
  run.failures = run.rows.filter((row) => row.kind !== null);
  for (const { label, kind } of run.rows) {
    if (!run.problems.has(label)) run.problems.set(label, { judged: 0, passed: 0 });
    const tally = run.problems.get(label);
    tally.judged += !UNJUDGED.has(kind);
    tally.passed += kind === null;
  }
  return run;
}

const runs = JSON.parse(byId("data").textContent).map(load);
const filter = { problem: null, kind: null };

function heading({ summary, isEval }) {
  const facts = [
    summary.format,
    isEval && `${number(summary.problems)} problems`,
    `${number(summary.passed)} of ${number(summary.samples)} ${isEval ? "samples" : "jobs"} passed`,
    summary.unjudged && `${number(summary.unjudged)} not judged`,
    summary.files.length > 1 && `${summary.files.length} shards`,
    summary.isolation && `${summary.isolation} isolation`,
    ...summary.images.map((image) => `image ${image.slice(7, 19)}`),
  ];
  return el("div",
    el("h2", summary.name, el("span", summary.complete ? "" : " (incomplete)")),
    el("div.dim", facts.filter(Boolean).join(" · ")),
    ...summary.notes.map((note) => el("p.note", note)));
}

function scores({ summary }) {
  const each = Object.entries(summary.intervals).map(([name, [low, high]]) => el("div.score",
    words(name),
    el("b", percent(summary[name])),
    el("div.track",
      styled(el("i.band"), { left: percent(low), width: percent(high - low) }),
      styled(el("i.point"), { left: percent(summary[name]) })),
    el("div.dim", `${percent(low)} to ${percent(high)}`)));
  return section("Scores", "with 95% intervals", el("div.scores", ...each));
}

function kinds(run) {
  // Shares of each run's rows, on one scale for all runs.
  const largest = ({ summary, rows }) => Math.max(0, ...Object.values(summary.failures)) / (rows.length || 1);
  const most = Math.max(...runs.map(largest)) * run.rows.length;
  const each = Object.entries(run.summary.failures).map(([kind, count]) => button("kind",
    () => choose("kind", kind),
    el("span", words(kind)),
    el("span.track", styled(el("i"), { width: percent(count / most) })),
    el("span", number(count))));
  const modules = Object.entries(run.summary.missing_modules ?? {})
    .flatMap(([name, count], i) => [i ? ", " : "", el("bdi", name), `\u00a0(${number(count)})`]);
  return section("Failures by kind", each.length ? "" : "none", ...each,
    modules.length ? el("div.dim", "Modules not found: ", ...modules) : null);
}

function paint(node, tally) {
  if (!tally) node.classList.add("absent");
  else if (!tally.judged) node.classList.add("void");
  else if (!tally.passed) node.classList.add("none");
  else styled(node, { "--share": percent(tally.passed / tally.judged) });
  return node;
}

function cell(label, tally) {
  const node = button("cell", () => choose("problem", label));
  node.title = `${label}: ${tally ? `${tally.passed} of ${tally.judged} passed` : "not in this run"}`;
  node.dataset.problem = label;
  return paint(node, tally);
}

// Runs that share problems get the same grid, so that a place means the same in each.
function grid(run) {
  const own = [...run.problems.keys()];
  const related = runs.filter((other) => own.some((label) => other.problems.has(label)));
  const labels = [...new Set(related.flatMap((other) => [...other.problems.keys()]))];
  const key = (judged, passed, text) => [paint(el("i.cell"), { judged, passed }), text];
  return section(run.isEval ? "Problems" : "Jobs", "pick one to see its failures",
    paged(el("div.grid"), labels, CELLS, (label) => cell(label, run.problems.get(label))),
    el("div.legend.dim", ...key(1, 0, "none passed"), ...key(3, 1, "some"), ...key(1, 1, "all"),
      ...(run.summary.unjudged ? key(0, 0, "not judged") : [])));
}

// The powers of ten, in milliseconds, that every run's times lie between.
function decades() {
  let [low, high] = [Infinity, -Infinity];
  for (const { ms } of runs.flatMap((run) => run.rows)) {
    if (!ms) continue;
    low = Math.min(low, Math.floor(Math.log10(ms)));
    high = Math.max(high, Math.floor(Math.log10(ms)) + 1);
  }
  return [low, high];
}

function times(run, [low, high]) {
  const timed = run.rows.filter((row) => row.ms);
  if (!timed.length) return section("Run times", "not in these results");
  const bins = Array.from({ length: (high - low) * BINS_A_DECADE }, () => ({ passed: 0, failed: 0 }));
  for (const { ms, kind } of timed)
    bins[Math.floor((Math.log10(ms) - low) * BINS_A_DECADE)][kind === null ? "passed" : "failed"]++;
  const tallest = Math.max(...bins.map((bin) => bin.passed + bin.failed));
  const edge = (i) => duration(10 ** (low + i / BINS_A_DECADE));
  const bars = bins.map((bin, i) => {
    const part = (name) => (bin[name] ? styled(el(`i.${name}`), { height: percent(bin[name] / tallest) }) : null);
    const title = `${edge(i)} to ${edge(i + 1)}: ${bin.passed} passed, ${bin.failed} failed`;
    return Object.assign(el("div", part("passed"), part("failed")), { title });
  });
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => el("span", edge(i * BINS_A_DECADE)));
  const sorted = Float64Array.from(timed, (row) => row.ms).sort();
  const at = (share) => duration(sorted[Math.ceil(share * sorted.length) - 1]);
  return section("Run times", `median ${at(0.5)}, 99% within ${at(0.99)}, longest ${at(1)}`,
    el("div.bars", ...bars), el("div.axis.dim", ...ticks));
}

function panes(row) {
  const parts = [["Code", row.code], [row.code ? "Traceback" : "Standard error", row.trace],
    ["Standard output", row.output], ["Result", row.trace ? null : row.message]];
  const shown = parts.filter(([, text]) => text).map(([title, text]) => section(title, "", el("pre", text)));
  const why = row.message === undefined ? "Left out to keep the page small; see the results file." : "No output.";
  return el("div.panes", ...(shown.length ? shown : [el("div.dim", why)]));
}

function failure(row, place) {
  const said = (row.message ?? row.trace?.trimEnd().split("\n").pop() ?? "").replace(/^failed: ?/, "");
  const node = el("details", el("summary",
    el("b", row.label),
    el("span.tag", words(row.kind)),
    el("span.message.dim", [row.exception, said].filter(Boolean).join(": ")),
    el("span.dim", row.ms ? duration(row.ms) : "")));
  node.addEventListener("toggle", () => node.append(panes(row)), { once: true });
  node.open = place === 0;
  return node;
}

function matches(row, text) {
  if ((filter.problem ?? row.label) !== row.label || (filter.kind ?? row.kind) !== row.kind) return false;
  if (!text) return true;
  row.haystack ??= [row.label, row.message, row.exception, row.code, row.trace, row.output].join("\n").toLowerCase();
  return row.haystack.includes(text);
}

function drawFailures() {
  const text = byId("search").value.toLowerCase();
  const found = runs.map((run) => run.failures.filter((row) => matches(row, text)));
  byId("shown").textContent = number(found.reduce((sum, rows) => sum + rows.length, 0));
  byId("lists").replaceChildren(...found.map((rows, i) => el("div",
    runs.length > 1 ? el("p.dim", `${runs[i].summary.name}: ${number(rows.length)}`) : null,
    paged(el("div"), rows, PAGE, failure))));
  byId("filters").replaceChildren(...Object.entries(filter).filter(([, value]) => value !== null)
    .map(([name, value]) => button("chip", () => choose(name, value), `${name}: ${value} ×`)));
}

// Choosing the same thing again lifts the filter.
function choose(name, value) {
  filter[name] = filter[name] === value ? null : value;
  for (const node of document.querySelectorAll("button.cell"))
    node.classList.toggle("chosen", node.dataset.problem === filter.problem);
  drawFailures();
  if (filter[name] !== null) byId("failures").firstElementChild.scrollIntoView({ behavior: "smooth" });
}

const range = decades();
byId("runs").append(...runs.map((run) => (
  el("div.card.run", heading(run), scores(run), kinds(run), grid(run), times(run, range)))));
byId("search").oninput = drawFailures;
drawFailures();
