// The source view, and the way from one of its lines to the seeds on the map.

import { addressOf, addressed, go } from "./address.js";
import { Line, Refusal } from "./daemon.js";
import { baseName, byId, bytes, counted, element, fill, sentence } from "./text.js";

// placeLink names a place, and leads to it if the view has its file. Beside another place it
// leaves out its function, and its file if that is the same.
export function placeLink({ function: name, file, line, evidence, in_view: inView }, beside) {
  const where = file ? `${beside?.file === file && line ? "" : baseName(file)}${line ? `:${line}` : ""}` : "";
  const text = beside && where ? where : [name, where].filter(Boolean).join(" at ") || "unknown";
  const title = [name, file, evidence].filter(Boolean).join(": ");
  return inView ? element("a", { class: "place", title, href: addressOf({ line: `${file}:${line}` }) }, text) : element("span", { title }, text);
}

function addressedLine() {
  const [, path, number] = addressed().line.match(/^(.*):(\d+)$/) ?? [];
  return path ? { path, number: Number(number) } : null;
}

export class Source {
  #lines = { overview: new Line(), file: new Line(), reach: new Line() };
  #highlight;
  #view = null;
  #build = "";
  #edgesOf = ""; // the campaign whose edges the view has
  #version = 0;
  #files = new Map(); // by path, so that those outlast the daemon
  #shown = ""; // the line of the address that the view is at
  #reached = ""; // what the seeds beside it were asked for

  // highlight is called with the seeds that reach a line and its name, or with nothing.
  constructor(highlight) {
    this.#highlight = highlight;
    document.addEventListener("click", ({ target }) => {
      if (target.matches("a.place")) byId("source").scrollIntoView({ block: "nearest" });
      if (target.matches("#reaching a, #reaching button, [data-bug]")) byId("corpus").scrollIntoView({ block: "nearest" });
    });
  }

  forget() {
    for (const line of Object.values(this.#lines)) line.cancel();
    this.#view = null;
    this.#version = 0;
    this.#shown = "";
    this.#files.clear();
    this.#forgetSeeds();
    byId("source").hidden = true;
    fill(byId("source-view"));
  }

  async show({ source, no_map: noMap }, campaign) {
    if (!source) {
      this.forget();
      return;
    }
    this.#build = campaign.build;
    this.#edgesOf = source.build;
    if (source.version !== this.#version && !this.#lines.overview.busy) await this.#update(source.version);
    this.follow();
    this.#showSeeds(`${campaign.measured} ${source.version} ${noMap}`);
  }

  async #update(version) {
    const { answer } = await this.#lines.overview.ask("source", { campaign: this.#build });
    if (!answer) return;
    this.#version = version;
    byId("source").hidden = false;
    this.#view ??= new SourceView(byId("source-view"), {
      load: (path) => this.#load(path),
      onLine: (path, { number }) => {
        this.#shown = `${path}:${number}`;
        go({ line: this.#shown });
      },
    });
    this.#view.update(answer);
  }

  async #load(path) {
    const { answer, error } = await this.#lines.file.ask("source", { campaign: this.#build, path });
    if (answer !== undefined) this.#files.set(path, answer);
    const missing = error && !this.#files.has(path);
    fill(byId("source-note"), missing ? `${baseName(path)} cannot be fetched without the daemon.` : "");
    return this.#files.has(path) ? this.#files.get(path) : new Promise(() => {}); // the view stays as it is
  }

  // follow takes the view to the line in the address.
  follow() {
    const line = addressedLine();
    if (!this.#view || addressed().line === this.#shown) return;
    this.#shown = addressed().line;
    if (line) this.#view.show(line.path, line.number);
  }

  #forgetSeeds() {
    this.#reached = "";
    this.#highlight();
    fill(byId("reaching"));
  }

  // The seeds are asked for again when the line or the given version changes.
  async #showSeeds(version) {
    const line = addressedLine(), wanted = `${addressed().line} ${version}`;
    if (!line || !this.#view) {
      this.#lines.reach.cancel();
      this.#forgetSeeds();
      return;
    }
    const sameLine = this.#reached.startsWith(`${addressed().line} `);
    if (wanted === this.#reached || (sameLine && this.#lines.reach.busy)) return;
    if (!sameLine) this.#forgetSeeds();
    this.#reached = wanted;
    const name = `${baseName(line.path)}:${line.number}`;
    if (this.#edgesOf !== this.#build) {
      const link = element("a", { href: addressOf({ campaign: this.#edgesOf, line: addressed().line }) }, `Show the seeds that reach ${name}`);
      fill(byId("reaching"), "These lines are those of another build. ", this.#edgesOf ? link : "");
      return;
    }
    const { answer, error } = await this.#lines.reach.ask("reach", { campaign: this.#build, path: line.path, line: line.number });
    if (error instanceof Refusal) fill(byId("reaching"), sentence(error.message));
    else if (error) this.#reached = "";
    if (!answer) return;
    const { seeds, shortest } = answer;
    const label = `${counted(seeds.length, "seed reaches", "seeds reach")} ${name}`;
    this.#highlight(seeds, label);
    fill(byId("reaching"), ...(seeds.length ? [element("button", {}, `${label}: show the map`)] : [`No seed reaches ${name}.`]),
      ...shortest.map(({ name, digest, length }) => element("a", { class: "name", title: `${name}, ${bytes(length)}`, href: addressOf({ seed: digest }) }, name)));
  }
}
