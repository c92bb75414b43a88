// The bugs in the campaign's report.

import { placeLink } from "./source.js";
import { byId, counted, element, fill, fillTable, whole } from "./text.js";

const quiet = (text) => element("span", { class: "quiet" }, text);

// tally returns the counts of the report, or else those that the daemon was told, or nothing.
export function tally({ report, run }, group) {
  const unsorted = run?.unsorted ?? group?.bugs?.unsorted ?? 0;
  if (report) return { count: report.bugs.length + report.unchecked.length, new: report.bugs.filter((bug) => bug.new).length, unsorted };
  return group?.bugs && { ...group.bugs, unsorted };
}

export const toSort = ({ unsorted }) => `${counted(unsorted, "crash", "crashes")} still to sort`;

// Causes are sought once the fuzzers have stopped.
function causes({ causes: [first, ...others], causes_doubt: doubt }, run) {
  if (!first && run && !run.ended) return quiet("sought at the end");
  if (!first) return quiet(doubt ?? "-");
  const more = others.flatMap((cause, i) => [quiet(i ? ", " : " or "), placeLink(cause, first)]);
  return element("span", {}, placeLink(first), ...more, element("div", { class: doubt ? "warn" : "quiet" }, doubt ?? first.evidence ?? ""));
}

// A path in the output folder is shown from that folder's name on.
function reproducer({ reproducer: path }, run) {
  const above = run?.report.replace(/[^/]*\/report\/[^/]*$/, "") ?? "";
  return element("span", { class: "name", title: path }, path.startsWith(above) ? path.slice(above.length) : path);
}

export function showBugs({ report, run }) {
  byId("bugs").hidden = !report;
  if (!report) return;
  const counts = tally({ report, run });
  fill(byId("bug-count"), [
    counts.count ? `${counted(counts.count, "bug")}, ${whole(counts.new)} new` : "none so far",
    report.unchecked.length && `${whole(report.unchecked.length)} not yet checked in this run`,
    report.nearby_bugs.length && `${whole(report.nearby_bugs.length)} more near them`,
    counts.unsorted && toSort(counts),
  ].filter(Boolean).join("; "));
  fill(byId("report-path"), run?.report ?? "");
  const state = (bug) => {
    if (report.unchecked.includes(bug)) return "unchecked";
    if (report.nearby_bugs.includes(bug)) return "nearby";
    return report.compared ? (bug.new ? "new" : "known") : "";
  };
  const columns = {
    "Bug": (bug) => element("span", {}, element("span", { class: "name" }, bug.id), " ", element("b", { class: bug.new ? "bad" : "quiet" }, state(bug))),
    "Kind": (bug) => element("span", { title: `${bug.severity} severity` }, bug.kind + (bug.access ? ` (${bug.access})` : "")),
    "Place": (bug) => element("span", {}, placeLink(bug), ...(bug.called_at ? [quiet(", from "), placeLink(bug.called_at, bug)] : [])),
    "Likely cause": (bug) => causes(bug, run),
    ...(run?.harnesses && { "Harnesses": (bug) => element("span", { class: "name" }, (bug.harnesses ?? []).join(", ")) }),
    "Files": (bug) => (bug.count ? whole(bug.count) : "-"),
    "Came from": (bug) => (bug.has_parent ? element("button", { "data-bug": bug.id }, "its seed") : quiet("-")),
    "Reproducer": (bug) => reproducer(bug, run),
  };
  const rows = [...report.bugs, ...report.unchecked, ...report.nearby_bugs].map((bug) => Object.values(columns).map((cell) => cell(bug)));
  fillTable(byId("bug-list"), Object.keys(columns), rows);
}
