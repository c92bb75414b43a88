// Keeps the page in step with the daemon and with the address.

import { addressed, go, settle } from "./address.js";
import { Chart } from "./chart.js";
import { Corpus } from "./corpus.js";
import { Contact, Line } from "./daemon.js";
import { forgetCampaign, showState, showVerdict } from "./panels.js";
import { byId } from "./text.js";

const pause = 2000; // ms between refreshes

const line = new Line();
const corpus = new Corpus(refresh);
const charts = [["edges"], ["seeds"], ["crashes", "hangs"], ["picks", "fallbacks"]].map((keys) => new Chart(keys));
const contact = new Contact(() => showVerdict({ text: "the daemon does not answer", tone: "bad" }, "no answer"));
let shown = null; // the campaign that is on the page
let timer;

// forget takes all of the shown campaign off the page, before anything of the next is known.
function forget() {
  shown = null;
  forgetCampaign(addressed().campaign);
  corpus.forget();
  charts.forEach((chart) => chart.forget());
}

function show(state) {
  const campaign = state.daemon.campaigns.find(({ build }) => build === state.chosen?.build);
  if (shown && shown.created !== campaign?.created) forget(); // it was dropped
  shown = campaign;
  // With the campaign in the address, one that starts later cannot take its place.
  if (campaign && !addressed().campaign) settle(campaign.build, addressed().seed);
  showState(state, campaign, addressed().campaign);
  if (!campaign) return;
  const origin = Math.floor(Date.parse(campaign.created) / 1000);
  charts.forEach((chart) => chart.show(state.chosen.history ?? [], origin));
  corpus.show(state, campaign);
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
  refresh();
};
byId("campaigns").onchange = ({ target }) => go(target.value);
document.onvisibilitychange = refresh;
refresh();
