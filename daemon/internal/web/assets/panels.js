// The parts of the page that are words and figures.

import { drawChart } from "./chart.js";
import { ago, baseName, byId, bytes, compact, counted, duration, element, fill, fillFacts, fillTable, percent, rough, secondsSince, whole } from "./text.js";

const seedButton = (name, key, value) => {
  const button = element("button", { className: "name", title: name }, name);
  button.dataset[key] = value;
  return button;
};

export function showVerdict(text, className) {
  fill(Object.assign(byId("verdict"), { className }), text[0].toUpperCase() + text.slice(1));
}

export function showState(state) {
  const { daemon, now } = state, campaign = daemon.campaigns.find(({ build }) => build === state.build);
  fill(byId("daemon"), `policy ${daemon.policy} · bits ${daemon.bits} · kernel ${daemon.kernel} · up ${duration(secondsSince(daemon.started, now))}`);
  byId("daemon").title = `dsssched ${daemon.version}, pid ${daemon.pid}`;
  showAlerts(daemon);
  showCluster(daemon.cluster, state.build, now);
  byId("welcome").hidden = Boolean(campaign);
  byId("campaigns").hidden = document.querySelector("main").hidden = !campaign;
  if (!campaign) {
    showVerdict("waiting for a fuzzer", "quiet");
    fill(byId("welcome"), "No fuzzer has attached yet. Start one with ", element("code", { className: "name" }, `dsssched run --socket ${daemon.socket} -- afl-fuzz ...`));
    return undefined;
  }
  const { fuzzers } = campaign, faulty = fuzzers.some(({ fault }) => fault);
  showVerdict(state.verdict, faulty ? "bad" : fuzzers.some(({ picks }) => picks) ? "good" : "quiet");
  document.title = `${baseName(campaign.target)}: ${state.verdict} · dsssched`;
  fill(byId("campaigns"), ...daemon.campaigns.map((c) => element("option", { value: c.build }, campaignName(c) + (c.clients ? "" : ", idle"))));
  byId("campaigns").value = campaign.build;
  showFigures(state, campaign);
  showFuzzers(fuzzers, now);
  for (const keys of [["edges"], ["seeds"], ["picks", "fallbacks"]]) {
    drawChart(byId(keys[0]), state.history ?? [], keys, Math.floor(Date.parse(campaign.created) / 1000));
  }
  return campaign;
}

const campaignName = ({ target, build }) => `${baseName(target)} (${build.slice(0, 12)})`;

// Faults of every campaign are shown, as the one that matters may not be the chosen one.
function showAlerts({ campaigns, warnings }) {
  const faults = campaigns.flatMap((c) => c.fuzzers.filter(({ fault }) => fault).map((f) => `${f.name} on ${campaignName(c)} ${f.fault}`));
  const alert = (className, heading) => (text) => element("li", { className }, element("b", {}, heading), text);
  fill(byId("alerts"), ...faults.map(alert("bad", "Fault: ")), ...warnings.map(alert("warn", "Warning: ")));
}

function showFigures({ daemon, now, fuzzed_share }, c) {
  fillFacts(byId("figures"), [
    ["Edges", whole(c.edges), `last find ${ago(c.last_find, now)}`],
    ["Seeds", whole(c.seeds), `${whole(c.never_picked)} never picked`],
    ["Picks", whole(c.picks), `in cycle ${whole(c.cycle)}`],
    ["Really fuzzed", fuzzed_share, `${whole(c.refused)} refused, ${counted(c.fallbacks, "fallback")}`],
    ["Mean pick", bytes(c.mean_picked_length), `mean seed ${bytes(c.mean_length)}`],
    ["Daemon CPU", percent(daemon.cpu_seconds / secondsSince(daemon.started, now)), `of a core, ${rough(daemon.cpu_seconds)} s in all`],
    ["Daemon memory", bytes(daemon.memory_bytes), `this matrix ${bytes(c.matrix_bytes)}`],
  ]);
}

function showFuzzers(fuzzers, now) {
  byId("fuzzers").parentNode.hidden = fuzzers.length === 0;
  fillTable(byId("fuzzers"), ["Fuzzer", "PID", "Seeds", "Never picked", "Edges", "Picks", "Fuzzed", "Refused", "Fallbacks", "Mean pick", "Last find", "Now on"], fuzzers.map((f) => [
    element("b", { className: f.fault ? "bad" : "" }, f.name), f.pid, ...[f.seeds, f.never_picked, f.edges, f.picks, f.fuzzed, f.refused, f.fallbacks].map(whole),
    bytes(f.mean_picked_length), ago(f.last_find, now), f.fuzzing.length ? seedButton(f.fuzzing[0], "name", f.fuzzing[0]) : "-",
  ]));
}

function showCluster(cluster, build, now) {
  if ((byId("cluster").hidden = !cluster)) return;
  const c = cluster.campaigns?.find((campaign) => campaign.build === build);
  const link = element("b", { className: cluster.connected ? "good" : "bad" }, cluster.connected ? "connected" : "not connected");
  fillFacts(byId("cluster-facts"), [
    ["NATS", element("span", {}, link, ` to ${cluster.server}, ${counted(cluster.reconnects, "reconnect")}`)],
    ["Traffic", `${bytes(cluster.sent_bytes)} sent, ${bytes(cluster.received_bytes)} received`],
    ...(c ? [
      ["Inputs", `${whole(c.published)} published, ${whole(c.imported)} imported, ${whole(c.skipped)} skipped`],
      ["Lag", `${whole(c.lag)} to read, ${whole(c.unsent)} to send`],
      ["Claims", `${counted(c.claims, "seed")} being fuzzed elsewhere`],
    ] : []),
  ]);
  fillTable(byId("peers"), ["Peer", "Fuzzers", "Seeds", "Last seen"], (c?.peers ?? []).map((p) => [p.name, whole(p.fuzzers), whole(p.seeds), ago(p.last_seen, now)]));
}

// The name shown is that of the first one's file.
const holders = ([first = "no attached fuzzer", ...others]) =>
  others.length ? `${first} (by this name), ${others.length > 1 ? `${others.length} others` : others[0]}` : first;

// showSeed shows a seed, or else a note.
export function showSeed(seed, now, note) {
  fill(byId("seed-name"), ...(seed?.name ?? note).split(/(?<=,)/).flatMap((part) => [part, element("wbr", {})]));
  fillFacts(byId("seed-facts"), !seed ? [] : [
    ["Score", element("b", {}, rough(seed.score))],
    ["Rank", `${whole(seed.rank)} of ${whole(seed.of)}${seed.eligible ? "" : ", not eligible"}`],
    ["Distance", `${rough(seed.mean_distance)} on average, ${whole(seed.max_distance)} at most`],
    ["Length", counted(seed.length, "byte")],
    ["Arrived", ago(seed.added, now)],
    ["Picked", [seed.leased && "now", seed.picks && `${counted(seed.picks, "time")}, last ${ago(seed.last_picked, now)}`].filter(Boolean).join(", and ") || "never"],
    ["Yield", !seed.picks ? "-" : `${counted(seed.finds, "find")} from ${compact(seed.execs)} runs in ${seed.seconds < 60 ? `${rough(seed.seconds)} s` : duration(seed.seconds)}`],
    ["Held by", holders(seed.holders)],
    ["SHA-256", element("span", { className: "name", title: seed.digest }, seed.digest.slice(0, 24))],
  ]);
  fillTable(byId("neighbours"), ["Nearest neighbours", "Length", "Distance"],
    (seed?.neighbours ?? []).map((n) => [seedButton(n.name, "id", n.id), bytes(n.length), whole(n.distance)]));
}
