// The parts of the page that are words and figures.

import { addressOf } from "./address.js";
import { tally, toSort } from "./bugs.js";
import {
  ago, baseName, byId, bytes, capitalized, compact, counted, duration, element, fill, fillFacts, fillTable, percent, rough, secondsSince, whole,
} from "./text.js";

const restartNotice = 120; // seconds for which a restart is mentioned

let firstStart; // when the daemon that this page first met was started
let shownGroup; // the group that is on the page

const shortBuild = (build) => build.slice(0, 12);
const campaignName = ({ target, build }) => `${baseName(target)} (${shortBuild(build)})`;
const groupOf = (daemon, build) => daemon.groups?.find(({ builds }) => builds.includes(build));
const steered = (activity) => (activity.fuzzing_seconds > 0 ? percent(activity.steered_share) : "-");
const toned = ({ text, tone }) => element("span", { class: tone }, text);
const alertItem = (tone, label, text) => element("li", { class: tone }, element("b", {}, `${label}: `), text);
const lastOf = (count, time, now) => (count ? `, last ${ago(time, now)}` : "");

export function showVerdict({ text, tone }, title = text) {
  byId("verdict").className = tone;
  fill(byId("verdict"), capitalized(text));
  document.title = `${title} · dsssched`;
}

// forgetCampaign clears what belongs to one campaign. Its group stays if the next is in it too.
export function forgetCampaign(next) {
  for (const id of ["figures", "matrix", "fuzzers", "cluster-facts", "peers"]) fill(byId(id));
  document.querySelector("main").hidden = true;
  byId("cluster").hidden = true;
  byId("group").hidden ||= !shownGroup?.builds.includes(next);
  showVerdict({ text: "asking the daemon", tone: "quiet" });
}

// showState takes the campaign to show, if there is one, and the build that the address names.
export function showState(state, campaign, named) {
  const { daemon, now } = state;
  showDaemon(daemon, now);
  showChoices(daemon, campaign);
  showAlerts(state, campaign);
  showGroup(state, campaign);
  showCluster(daemon.cluster, campaign?.build, now);
  byId("absence").hidden = Boolean(campaign);
  document.querySelector("main").hidden = !campaign;
  if (!campaign) {
    showAbsence(daemon, named);
    return;
  }
  const { run } = state.chosen;
  const resting = campaign.clients === 0 && (run?.ended || (run?.fuzzed && !groupOf(daemon, campaign.build)?.clients));
  const ofRun = run?.ended ? run.verdict : { text: "writing the report", tone: "quiet" };
  const verdict = resting ? ofRun : state.judgements[campaign.build].verdict;
  showVerdict(verdict, `${baseName(campaign.target)}: ${verdict.text}`);
  showFigures(state, campaign);
  fill(byId("matrix"), campaign.matrix_bytes ? `matrix ${bytes(campaign.matrix_bytes)}` : "");
  showFuzzers(campaign.fuzzers, state.chosen.steering, now);
}

// showEnd follows the last state of a daemon that has ended in good order.
export function showEnd({ daemon, chosen }) {
  if (chosen?.run?.ended) return; // which showState has said
  showVerdict(daemon.sidecar ? { text: "finished", tone: "good" } : { text: "the daemon was stopped", tone: "quiet" });
  if (daemon.sidecar && chosen?.run) byId("alerts").append(alertItem("good", "Finished", `the report is being written to ${chosen.run.report}`));
}

function showDaemon(daemon, now) {
  const up = secondsSince(daemon.started, now);
  fill(byId("daemon"), [
    `policy ${daemon.policy}`, `bits ${daemon.bits}`, `kernel ${daemon.kernel}`, `up ${duration(up)}`,
    `${percent(daemon.cpu_seconds / up)} of a core`, bytes(daemon.memory_bytes),
  ].join(" · "));
  byId("daemon").title = `dsssched ${daemon.version}, pid ${daemon.pid}, ${rough(daemon.cpu_seconds)} s of CPU in all`;
}

function showAbsence(daemon, named) {
  const code = (text) => element("code", { class: "name" }, text);
  if (!named) {
    showVerdict({ text: "waiting for a fuzzer", tone: "quiet" });
    fill(byId("absence"), "No fuzzer has attached yet. Start one with ", code(`dsssched run --socket ${daemon.socket} -- afl-fuzz ...`));
    return;
  }
  showVerdict({ text: "unknown campaign", tone: "warn" });
  const remedy = daemon.campaigns.length ? "Choose another above." : "It will be shown when a fuzzer attaches to it.";
  fill(byId("absence"), "This daemon has no campaign of build ", code(named), `. It may have been dropped. ${remedy}`);
}

function showChoices(daemon, campaign) {
  const option = (c) => element("option", { value: c.build }, campaignName(c) + (c.clients ? "" : ", idle"));
  const within = (group) => daemon.campaigns.filter(({ build }) => groupOf(daemon, build) === group).map(option);
  const prompt = campaign ? [] : [element("option", { value: "", disabled: "" }, "Choose a campaign")];
  const groups = (daemon.groups ?? []).map((group) => element("optgroup", { label: group.name }, ...within(group)));
  const list = byId("campaigns"), value = campaign?.build ?? "";
  list.hidden = daemon.campaigns.length === 0;
  fill(list, ...prompt, ...groups, ...within(undefined));
  if (list.value !== value) list.value = value; // setting it would move the highlight of an open list
}

// Faults of every busy campaign are shown, as the one that matters may not be the chosen one.
function showAlerts({ daemon, judgements, now, chosen: shown }, chosen) {
  const faults = daemon.campaigns.filter((c) => c.clients > 0 || c === chosen).flatMap((c) =>
    (judgements[c.build].alerts ?? []).map(({ tone, label, text }) => alertItem(tone, `${capitalized(label.toLowerCase())} on ${campaignName(c)}`, text)));
  const notes = [...daemon.warnings, ...shown?.problems ?? []].map((text) => alertItem("warn", "Warning", text));
  const run = shown?.run;
  if (run?.ended && chosen.clients === 0) {
    const facts = [run.error, shown.report && `the report is in ${run.report}`, run.unchecked && `left unchecked: ${run.unchecked}`];
    notes.push(alertItem(run.verdict.tone, capitalized(run.verdict.text.toLowerCase()), facts.filter(Boolean).join("; ") || "it left no report"));
  }
  firstStart ??= daemon.started;
  if (daemon.started !== firstStart && secondsSince(daemon.started, now) < restartNotice) {
    notes.push(alertItem("quiet", "Note", `the daemon was restarted ${ago(daemon.started, now)}. Rounds without it count as fallbacks.`));
  }
  fill(byId("alerts"), ...faults, ...notes);
}

function showGroup({ daemon, judgements, chosen, now }, campaign) {
  const group = groupOf(daemon, campaign?.build);
  shownGroup = group;
  byId("group").hidden = !group || (group.builds.length === 1 && !campaign.follows);
  if (byId("group").hidden) return;
  fill(byId("group-name"), group.name);
  const bugs = tally(chosen, group);
  fill(byId("group-bugs"), bugs ? `${counted(bugs.count, "bug")}, ${whole(bugs.new)} new` : "");
  const activity = (a) => [steered(a), compact(a.execs_per_second), whole(a.imports), whole(a.crashes), whole(a.hangs), ago(a.last_edge, now)];
  const name = (c) => element("span", {},
    element("a", { href: addressOf({ campaign: c.build }), "aria-current": c === campaign }, campaignName(c)),
    element("span", { class: "quiet" }, c.follows ? ` rebuild of ${shortBuild(c.follows)}; ${counted(c.inherited, "seed")} kept their history` : ""));
  const builds = daemon.campaigns.filter(({ build }) => group.builds.includes(build)).reverse();
  fillTable(byId("builds"), ["Build", "State", "Inputs", "Edges", "Steered", "Execs/s", "Imports", "Crashes", "Hangs", "Last new edge"], [
    [element("b", {}, "All builds"), toned(chosen.group_verdict), whole(group.inputs), "-", ...activity(group)],
    ...builds.map((c) => [name(c), toned(judgements[c.build].verdict), whole(c.seeds), whole(c.edges), ...activity(c)]),
  ]);
}

function showFigures({ daemon, chosen, now }, c) {
  const bugs = tally(chosen, groupOf(daemon, c.build)), { source } = chosen;
  const alarming = (count) => element("span", { class: count ? "bad" : "" }, whole(count));
  const outOf = (count, total) => element("span", {}, whole(count), element("small", { class: "quiet" }, total ? ` of ${whole(total)}` : ""));
  const climb = [c.stalled ? element("b", { class: "warn" }, "stalled: none new in") : "none new in", `${duration(c.seconds_since_edge)} of fuzzing`];
  fillFacts(byId("figures"), [
    ["Bugs", ...(bugs ? [alarming(bugs.count), `${whole(bugs.new)} new`, bugs.unsorted ? toSort(bugs) : "in all builds"] : ["-", "not counted; see", "dsssched triage"])],
    ["Edges", outOf(c.edges, source?.build === c.build && source.edges), ...climb],
    ...(source ? [["Lines", outOf(source.lines.reached, source.lines.total), `${percent(source.lines.reached / (source.lines.total || 1))} reached`]] : []),
    ["Crashes", alarming(c.crashes), c.crashes ? `last ${ago(c.last_crash, now)}` : "none saved", counted(c.hangs, "hang") + lastOf(c.hangs, c.last_hang, now)],
    ["Executions a second", whole(c.execs_per_second), `${compact(c.execs)} in all`, counted(c.imports, "import")],
    ["Seeds", whole(c.seeds), `${whole(c.never_picked)} never picked`, `last find ${ago(c.last_find, now)}`],
    ["Picks", whole(c.picks), `${chosen.fuzzed_share} really fuzzed`, counted(c.fallbacks, "fallback")],
    ...(source ? [] : [["Mean pick", bytes(c.mean_picked_length), `mean seed ${bytes(c.mean_length)}`, `cycle ${whole(c.cycle)}`]]),
    ["Time steered", steered(c), ...(c.fuzzing_seconds > 0 ? ["on our picks, of", `${duration(c.fuzzing_seconds)} of fuzzing`] : ["no time reported"])],
  ]);
}

function showFuzzers(fuzzers, steering, now) {
  // The button stays between two picks, or a refresh at that moment would take the focus.
  const nowOn = ({ name, fuzzing: [file = ""] }) =>
    element("button", { class: "name", title: file, "aria-disabled": !file, "data-fuzzer": name, "data-name": file }, file || "-");
  const columns = {
    "Fuzzer": (f) => element("b", { class: f.fault ? "bad" : "" }, f.name),
    "PID": (f) => f.pid,
    "Steered": (f, i) => element("span", { class: f.fault ? "bad" : "" }, steering[i]),
    "Execs/s": (f) => compact(f.execs_per_second),
    "Seeds": (f) => whole(f.seeds),
    "Never picked": (f) => whole(f.never_picked),
    "Edges": (f) => whole(f.edges),
    "Picks": (f) => whole(f.picks),
    "Refused": (f) => whole(f.refused),
    "Fallbacks": (f) => whole(f.fallbacks),
    "Imports": (f) => whole(f.imports),
    "Crashes": (f) => whole(f.crashes),
    "Hangs": (f) => whole(f.hangs),
    "Last new edge": (f) => ago(f.last_edge, now),
    "Now on": nowOn,
  };
  byId("fuzzers").parentNode.hidden = fuzzers.length === 0;
  fillTable(byId("fuzzers"), Object.keys(columns), fuzzers.map((f, i) => Object.values(columns).map((cell) => cell(f, i))));
}

function showCluster(cluster, build, now) {
  byId("cluster").hidden = !cluster;
  if (!cluster) return;
  const c = cluster.campaigns?.find((campaign) => campaign.build === build);
  const link = element("b", { class: cluster.connected ? "good" : "bad" }, cluster.connected ? "connected" : "not connected");
  fillFacts(byId("cluster-facts"), [
    ["NATS", element("span", {}, link, ` to ${cluster.server}, ${counted(cluster.reconnects, "reconnect")}`)],
    ["Traffic", `${bytes(cluster.sent_bytes)} sent, ${bytes(cluster.received_bytes)} received`],
    ...(c ? [
      ["Inputs", `${whole(c.published)} published, ${whole(c.imported)} imported, ${whole(c.skipped)} skipped`],
      ["Lag", `${whole(c.lag)} to read, ${whole(c.unsent)} to send`],
      ["Claims", `${counted(c.claims, "seed")} being fuzzed elsewhere`],
    ] : []),
  ]);
  const peers = (c?.peers ?? []).map((p) => [p.name, whole(p.fuzzers), whole(p.seeds), ago(p.last_seen, now)]);
  fillTable(byId("peers"), ["Peer", "Fuzzers", "Seeds", "Last seen"], peers);
}
