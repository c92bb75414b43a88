// The harnesses of `dsssched fuzz --targets`. Each that has had a turn links to its campaign.

import { addressOf } from "./address.js";
import { ago, byId, compact, duration, element, fillTable, whole } from "./text.js";

export function showHarnesses({ run }, state) {
  byId("harnesses").hidden = !run?.harnesses;
  if (!run?.harnesses) return;
  const builds = new Set(state.daemon.campaigns.map(({ build }) => build));
  const name = (h) => (builds.has(h.build) ? element("a", { class: "name", href: addressOf({ campaign: h.build }) }, h.name) : element("span", { class: "name" }, h.name));
  const columns = {
    "Harness": name,
    "State": (h) => (h.error ? element("b", { class: "bad" }, `failed: ${h.error.split("\n")[0]}`) : h.state + (h.at_change ? ", at the change" : "")),
    "Turns": (h) => whole(h.turns),
    "Time": (h) => duration(h.seconds),
    "Executions": (h) => compact(h.execs),
    "Edges": (h) => whole(h.edges),
    "Last new edge": (h) => ago(h.last_edge, state.now),
    "Bugs": (h) => whole(h.bugs),
  };
  fillTable(byId("harness-list"), Object.keys(columns), run.harnesses.map((h) => Object.values(columns).map((cell) => cell(h))));
}
