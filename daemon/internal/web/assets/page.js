// Keeps the page in step with the daemon. What is chosen lives in the address, after
// the #, so that it can be linked to and gone back from.

import { CorpusMap } from "./map.js";
import { showSeed, showState, showVerdict } from "./panels.js";
import { byId } from "./text.js";

const pause = 2000; // ms between refreshes
const seedsPerPause = 20000; // a larger map is fetched more rarely, so its cost stays level

const map = new CorpusMap((id) => choose(id));
let state, edition, mapVersion, mapDue = 0, suggested = -1;
let timer, requests = new AbortController();

class Refusal extends Error {}

// A request ends at the next refresh, unless it is given other signals.
async function get(route, query, signals = [requests.signal]) {
  const response = await fetch(`page/${route}?${new URLSearchParams(query)}`, { signal: AbortSignal.any([...signals, AbortSignal.timeout(30000)]) });
  if (!response.ok) throw new Refusal((await response.text()).trim());
  return route === "map" ? response.arrayBuffer() : response.json();
}

// unlessRefused hands the daemon's reason to explain, and lets any other failure through.
const unlessRefused = (explain) => (error) => {
  if (!(error instanceof Refusal)) throw error;
  explain(error.message);
};

function choose(seed) {
  location.hash = new URLSearchParams({ campaign: state.build, seed });
}

async function refreshMap(campaign) {
  if (edition !== campaign.build + campaign.created) {
    [edition, mapVersion, mapDue, suggested] = [campaign.build + campaign.created, "", 0, -1];
    map.clear("Laying out the corpus…");
    showSeed(null, state.now, "");
  }
  const version = [campaign.seeds, campaign.picks, campaign.fuzzed, campaign.refused, campaign.clients, campaign.mean_length].join();
  if (version === mapVersion || performance.now() < mapDue) return;
  await get("map", { campaign: campaign.build }).then((buffer) => {
    const shown = map.show(buffer, campaign.seeds);
    mapVersion = shown < campaign.seeds ? "" : version; // some may still be being scored
    mapDue = performance.now() + (pause * shown) / seedsPerPause;
    if (suggested < 0) suggested = map.suggest();
  }, unlessRefused((reason) => map.clear(reason)));
}

async function refreshSeed(id) {
  const show = (seed, note) => { showSeed(seed, state.now, note); map.mark(seed); };
  if (id >= 0) await get("seed", { campaign: state.build, id }).then(show, unlessRefused((reason) => show(null, reason)));
}

async function refresh() {
  clearTimeout(timer);
  requests.abort();
  if (document.hidden) return; // a forgotten tab costs the daemon nothing
  const { signal } = (requests = new AbortController()), chosen = new URLSearchParams(location.hash.slice(1));
  try {
    state = await get("state", { campaign: chosen.get("campaign") ?? "" });
    document.body.classList.remove("stale");
    const campaign = showState(state);
    if (campaign) {
      await refreshMap(campaign);
      await refreshSeed((chosen.get("campaign") === campaign.build ? chosen.get("seed") : null) ?? suggested);
    }
  } catch (error) {
    if (signal.aborted) return;
    console.warn(error);
    document.body.classList.add("stale");
    document.title = "no answer · dsssched";
    showVerdict("the daemon does not answer", "bad");
  }
  if (!signal.aborted) timer = setTimeout(refresh, pause);
}

function find(name) {
  const box = byId("search");
  get("seed", { campaign: state.build, name }, []).then(({ id }) => choose(id), unlessRefused((reason) => {
    box.setCustomValidity(reason);
    box.reportValidity();
  })).catch(console.warn);
}

byId("campaigns").onchange = ({ target }) => { location.hash = new URLSearchParams({ campaign: target.value }); };
byId("search").oninput = ({ target }) => target.setCustomValidity("");
byId("search").onkeydown = ({ key, target }) => { if (key === "Enter" && target.value) find(target.value.trim()); };
document.onclick = ({ target: { dataset } }) => {
  if (dataset.id) choose(dataset.id);
  else if (dataset.name) find(dataset.name);
};
document.onvisibilitychange = window.onhashchange = refresh;
window.onresize = () => { if (state && !document.body.classList.contains("stale")) showState(state); };
refresh();
