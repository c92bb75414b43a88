// The part of the page that needs a campaign's seeds: the map, the chosen seed and the
// search. Its requests can be slow, so the figures never wait for them.

import { addressed, go, settle } from "./address.js";
import { Line, Refusal } from "./daemon.js";
import { CorpusMap } from "./map.js";
import { Search } from "./search.js";
import { showSeed, showSeedNote } from "./seed.js";
import { byId, fill, sentence } from "./text.js";

const msPerSeed = 0.1; // a larger map is fetched more rarely, so its cost stays level

export class Corpus {
  #lines = { map: new Line(), seed: new Line(), choice: new Line(), load: new Line() };
  #search = new Search();
  #map = new CorpusMap({ choose: (id) => this.#choose({ id }), takeBack: () => this.#takeBack() });
  #build = "";
  #now;
  #mapVersion = "";
  #mapDue = 0;
  #suggested = -1; // the seed to show while the address names none
  #asked = null; // the seed in the address when the panel was last requested
  #previous = ""; // the seed in the address before the last choice

  constructor(refresh) {
    byId("load").onclick = () => this.#load().then(refresh);
    byId("fuzzers").onclick = ({ target }) => {
      if (target.dataset.name) this.#choose({ ...target.dataset });
    };
    byId("bug-list").onclick = ({ target }) => {
      if (target.dataset.bug) this.#choose({ ...target.dataset });
    };
    byId("reach-clear").onclick = () => go({ line: "" });
  }

  highlight(seeds, label) {
    this.#map.highlight(seeds, label);
  }

  forget() {
    this.#lines.load.cancel();
    fill(byId("load-error"));
    this.#withoutSeeds("", false);
  }

  #withoutSeeds(note, loadable) {
    for (const name of ["map", "seed", "choice"]) this.#lines[name].cancel();
    this.#build = "";
    this.#mapVersion = "";
    this.#mapDue = 0;
    this.#suggested = -1;
    this.#map.clear(note);
    this.#search.within("");
    byId("load").hidden = !loadable;
    showSeedNote(note && "Seeds can be looked at once there is a map.", "quiet");
  }

  show({ chosen, now }, campaign) {
    if (chosen.no_map) {
      this.#withoutSeeds(chosen.no_map, chosen.loadable);
      return;
    }
    if (!this.#build) {
      this.forget();
      this.#map.clear("Laying out the corpus…");
    }
    this.#build = campaign.build;
    this.#now = now;
    this.#search.within(campaign.build);
    this.#refreshMap(campaign);
    this.#refreshSeed();
  }

  async #refreshMap(c) {
    const version = [c.seeds, c.picks, c.fuzzed, c.refused, c.own_rounds, c.crashes, c.clients, c.mean_length].join();
    if (this.#lines.map.busy || version === this.#mapVersion || performance.now() < this.#mapDue) return;
    const { answer, error } = await this.#lines.map.ask("map", { campaign: c.build });
    if (error instanceof Refusal) this.#map.clear(sentence(error.message));
    if (!answer) return;
    const drawn = this.#map.show(answer, c.seeds);
    this.#mapVersion = drawn < c.seeds ? "" : version; // some distances are still being computed
    this.#mapDue = performance.now() + drawn * msPerSeed;
    if (this.#suggested < 0) {
      this.#suggested = this.#map.suggest();
      this.#refreshSeed();
    }
  }

  async #refreshSeed() {
    const { seed } = addressed();
    if (this.#lines.seed.busy && seed === this.#asked) return;
    this.#asked = seed;
    if (!seed && this.#suggested < 0) {
      this.#lines.seed.cancel();
      showSeedNote("", "quiet");
      return;
    }
    const query = seed ? { digest: seed } : { id: this.#suggested };
    const { answer, error } = await this.#lines.seed.ask("seed", { campaign: this.#build, ...query });
    if (error instanceof Refusal) {
      showSeedNote(sentence(error.message), "warn");
      this.#map.mark(null);
    }
    if (!answer || seed !== addressed().seed) return;
    showSeed(answer, this.#now);
    this.#map.mark(answer);
  }

  // choose looks up a seed's digest, and puts that in the address.
  async #choose(query) {
    if (!this.#build) return;
    this.#previous = addressed().seed;
    const { answer, error } = await this.#lines.choice.ask("seed", { campaign: this.#build, ...query });
    if (answer) go({ seed: answer.digest });
    if (error instanceof Refusal) showSeedNote(sentence(error.message), "warn");
  }

  #takeBack() {
    this.#lines.choice.cancel();
    if (!this.#build) return;
    settle({ seed: this.#previous });
    this.#refreshSeed();
  }

  async #load() {
    const { error } = await this.#lines.load.ask("load", { campaign: addressed().campaign }, "POST");
    fill(byId("load-error"), error instanceof Refusal ? sentence(error.message) : "");
  }
}
