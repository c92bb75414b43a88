// Keeps the page in step with the daemon and with the address.

import { addressed, go, settle } from "./address.js";
import { showBugs } from "./bugs.js";
import { showHarnesses } from "./harnesses.js";
import { Chart } from "./chart.js";
import { Corpus } from "./corpus.js";
import { Contact, Line } from "./daemon.js";
import { forgetCampaign, showEnd, showState, showVerdict } from "./panels.js";
import { Source } from "./source.js";
import { byId } from "./text.js";

const pause = 2000; // ms between refreshes

const line = new Line();
const corpus = new Corpus(refresh);
const source = new Source((seeds, label) => corpus.highlight(seeds, label));
const charts = [["edges"], ["seeds"], ["crashes", "hangs"], ["picks", "fallbacks"]].map((keys) => new Chart(keys));
const contact = new Contact(() => showVerdict({ text: "the daemon does not answer", tone: "bad" }, "no answer"));
let shown = null; // the campaign that is on the page
let timer;

// forget takes all of the shown campaign off the page, before anything of the next is known.
function forget() {
  shown = null;
  forgetCampaign(addressed().campaign);
  corpus.forget();
  source.forget();
  showBugs({});
  showHarnesses({});
  charts.forEach((chart) => chart.forget());
}

function show(state, last = false) {
  const campaign = state.daemon.campaigns.find(({ build }) => build === state.chosen?.build);
  if (shown && shown.created !== campaign?.created) forget(); // it was dropped
  shown = campaign;
  // With the campaign in the address, one that starts later cannot take its place.
  if (campaign && addressed().campaign !== campaign.build) settle({ campaign: campaign.build });
  showState(state, campaign, addressed().campaign);
  if (!campaign) return;
  const origin = Math.floor(Date.parse(campaign.created) / 1000);
  charts.forEach((chart) => chart.show(state.chosen.history ?? [], origin));
  showBugs(state.chosen);
  showHarnesses(state.chosen, state);
  if (last) return;
  corpus.show(state, campaign);
  source.show(state.chosen, campaign);
  contact.awaitEnd(campaign.build, end);
}

// end takes the daemon's last state. With fuzzers still attached, another daemon will follow.
function end(state) {
  if (state.daemon.campaigns.some(({ clients }) => clients > 0)) return false;
  line.cancel();
  clearTimeout(timer);
  timer = setTimeout(refresh, pause);
  show(state, true);
  showEnd(state);
  return true;
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) { // a forgotten tab costs the daemon nothing
    line.cancel();
    contact.resting();
    return;
  }
  contact.asking();
  const { answer, error } = await line.ask("state", { campaign: addressed().campaign });
  if (!answer && !error) return;
  timer = setTimeout(refresh, pause);
  if (error) {
    contact.failed(error);
    return;
  }
  contact.answered();
  show(answer);
}

window.onhashchange = () => {
  if (addressed().campaign !== shown?.build) forget();
  source.follow();
  refresh();
};
byId("campaigns").onchange = ({ target }) => go({ campaign: target.value });
document.onvisibilitychange = refresh;
refresh();
