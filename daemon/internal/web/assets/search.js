// Finds seeds by name or digest while the visitor types.

import { addressOf, go } from "./address.js";
import { Line } from "./daemon.js";
import { nameList } from "./seed.js";
import { byId, counted, element, fill, sentence, whole } from "./text.js";

const typingPause = 200; // ms
const namesPerMatch = 4; // the seed's panel lists them all

export class Search {
  #box = byId("search");
  #line = new Line();
  #build = "";
  #timer;

  constructor() {
    this.#box.oninput = () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#find(), typingPause);
    };
    this.#box.onkeydown = async ({ key }) => {
      if (key !== "Enter") return;
      const [first] = await this.#find();
      if (first) go({ seed: first.digest });
    };
  }

  // within names the campaign to search, or "" if none can be.
  within(build) {
    this.#box.disabled = !build;
    if (build === this.#build) return;
    this.#build = build;
    this.#box.value = "";
    this.#find();
  }

  async #find() {
    clearTimeout(this.#timer);
    const text = this.#box.value.trim();
    if (!text) {
      this.#line.cancel();
      this.#list("", []);
      return [];
    }
    const { answer, error } = await this.#line.ask("search", { campaign: this.#build, text });
    if (error) this.#list(sentence(`the search failed: ${error.message}`), []);
    if (!answer) return [];
    const { total, matches } = answer;
    const count = total > matches.length ? `The first ${matches.length} of ${whole(total)} seeds` : counted(total, "seed");
    this.#list(total ? `${count} with “${text}”` : `No seed has “${text}” in a name`, matches);
    return matches;
  }

  #list(summary, matches) {
    byId("results").hidden = !summary;
    fill(byId("match-count"), summary);
    fill(byId("matches"), ...matches.map(({ digest, names }) => {
      const unlisted = names.length - namesPerMatch;
      const rest = unlisted > 0 ? [element("span", { class: "quiet" }, `and ${counted(unlisted, "more name")}`)] : [];
      return element("li", {}, element("a", { href: addressOf({ seed: digest }) }, ...nameList(names.slice(0, namesPerMatch)), ...rest));
    }));
  }
}
