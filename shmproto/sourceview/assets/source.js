"use strict";

// SourceView draws a target's files and their coloured lines into an element. All that it is given is shown as text.
//
//   const view = new SourceView(element, {
//     load: async path => file,          // a File of the Go package, or null
//     onLine: (path, line, box) => {},   // optional: the user chose a Line; box is for more about it
//   });
//   view.update(overview);               // again whenever it changes
//   view.show(path, number);
globalThis.SourceView = class SourceView {
  #host; #overview; #file; #chosen = 0; #loads = 0;
  #totals; #notes; #lists; #title; #code; #detail; #rows = [];

  constructor(element, host) {
    const make = SourceView.#make;
    this.#host = host;
    this.#totals = make("p", "totals");
    this.#notes = make("ul", "notes");
    this.#lists = make("nav", "lists");
    this.#title = make("h3", "title");
    this.#code = make("div", "code");
    this.#detail = make("div", "detail");
    this.#code.tabIndex = 0;
    this.#code.setAttribute("aria-label", "Source; the arrow keys choose a line");
    this.#detail.setAttribute("aria-live", "polite");
    this.#code.addEventListener("click", event => {
      const row = event.target.closest("[data-line]");
      if (row && getSelection().isCollapsed) this.#choose(Number(row.dataset.line), true);
    });
    this.#code.addEventListener("keydown", event => this.#step(event));
    element.classList.add("source-view");
    element.replaceChildren(this.#totals, this.#notes, this.#lists,
      make("section", "pane", this.#title, this.#code, this.#detail));
  }

  async update(overview) {
    const make = SourceView.#make;
    this.#overview = overview;
    this.#totals.textContent = `Reached: ${SourceView.#share(overview.lines, "lines")}, ` +
      `${SourceView.#share(overview.functions, "functions")}.`;
    this.#notes.replaceChildren(...(overview.notes ?? []).map(note => make("li", "", note)));
    const marks = list => (list ?? []).map(mark => this.#item(mark.file, mark.line,
      `${mark.function} ${mark.file.split("/").pop()}:${mark.line}`, SourceView.#count(mark.lines, "line")));
    const files = overview.files.map(file =>
      this.#item(file.path, 0, this.#name(file.path), `${file.count.reached}/${file.count.total}`, file.count));
    this.#list("Blocked at", marks(overview.blockers));
    this.#list("Files", files);
    this.#list("Never entered", marks(overview.unentered));

    if (this.#file) {
      await this.#open(this.#file.path, this.#chosen, false);
    } else if (this.#loads === 0 && overview.files.length > 0) {
      const first = overview.blockers?.[0];
      await this.show(first?.file ?? overview.files[0].path, first?.line);
    }
  }

  show(path, number = 0) { return this.#open(path, number, true); }

  async #open(path, number, scroll) {
    const load = ++this.#loads;
    const file = await this.#host.load(path);
    if (load !== this.#loads) return; // a later call has overtaken this one
    const before = this.#file;
    this.#file = file;
    this.#title.textContent = file ? this.#name(path) : `The build has no code from ${path}.`;
    for (const item of this.#lists.querySelectorAll("[data-path]")) {
      item.setAttribute("aria-current", item.dataset.path === path);
    }
    if (!file || file.path !== before?.path || file.text !== before.text) this.#drawText();
    for (const line of file?.lines ?? []) {
      const row = this.#rows[line.number - 1];
      if (row) row.className = line.behind ? "blocks" : line.reached ? "reached" : "missed";
    }
    this.#choose(number, false);
    if (scroll) this.#scrollTo(number);
  }

  #drawText() {
    const file = this.#file;
    const texts = file?.text ? file.text.replace(/\n$/, "").split("\n") : [];
    const last = Math.min(file?.lines?.at(-1)?.number ?? 0, 1e5); // the debug information may name any line
    const rows = document.createDocumentFragment();
    this.#rows = Array.from({length: Math.max(texts.length, last)}, (_, i) => {
      const row = SourceView.#make("div", "", SourceView.#visible(texts[i] ?? ""));
      row.dataset.line = i + 1;
      return rows.appendChild(row);
    });
    if (file && !file.text) rows.prepend(SourceView.#make("p", "", "The text of this file is not at hand."));
    this.#code.replaceChildren(rows);
  }

  #scrollTo(number) {
    const row = this.#rows[number - 1];
    this.#code.scrollTop = row ? row.offsetTop - this.#code.clientHeight / 3 : 0;
  }

  #step(event) {
    const lines = this.#file?.lines ?? [];
    const next = event.key === "ArrowDown" ? lines.find(line => line.number > this.#chosen)
      : event.key === "ArrowUp" ? lines.findLast(line => line.number < this.#chosen) : null;
    if (!next) return;
    event.preventDefault();
    this.#choose(next.number, true);
    this.#rows[next.number - 1]?.scrollIntoView({block: "nearest"});
  }

  #choose(number, byUser) {
    const make = SourceView.#make;
    const same = this.#detail.dataset.place === `${this.#file?.path}:${number}`;
    const box = same && !byUser && this.#detail.querySelector(".more") || make("div", "more");
    this.#rows[this.#chosen - 1]?.removeAttribute("aria-current");
    this.#rows[number - 1]?.setAttribute("aria-current", "true");
    this.#chosen = number;
    this.#detail.dataset.place = `${this.#file?.path}:${number}`;
    const line = this.#file?.lines?.find(line => line.number === number);
    this.#detail.replaceChildren(...this.#describe(number, line), box);
    if (byUser) this.#host.onLine?.(this.#file.path, line ?? {number}, box);
  }

  #describe(number, line) {
    const make = SourceView.#make;
    if (!number) return [make("p", "", "Choose a line to see the inputs that reach it, or the branch that blocks it.")];
    if (!line) return [make("p", "", `Line ${number} has no code in this build.`)];
    if (line.blocker) {
      const {file, line: at} = line.blocker;
      const link = this.#button(file, at, `${this.#name(file)}:${at}`);
      return [make("p", "", `Line ${number} has not run. It is blocked at `, link, ".")];
    }
    if (!line.reached) return [make("p", "", `Line ${number} has not run, and no branch that has run leads there.`)];
    const blocks = line.behind ? `, but never went the way to ${SourceView.#count(line.behind, "more line")}` : "";
    const inputs = (line.inputs ?? []).map(i => this.#file.inputs[i]).map(input =>
      make("li", "", make("code", "", SourceView.#visible(input.path)), ` ${SourceView.#count(input.length, "byte")}`));
    const verdict = `Line ${number} has run${blocks}. The shortest inputs that reach it:`;
    return [make("p", "", verdict), make("ul", "", ...inputs)];
  }

  // #list keeps a list's element, so that an update leaves it open or closed.
  #list(heading, items) {
    let list = [...this.#lists.children].find(child => child.firstChild.textContent === heading);
    if (!list) {
      list = SourceView.#make("details", "", SourceView.#make("summary", "", heading), SourceView.#make("ul", ""));
      list.open = true;
      this.#lists.append(list);
    }
    list.hidden = items.length === 0;
    list.lastChild.replaceChildren();
    for (const item of items) list.lastChild.append(item);
  }

  #item(path, number, label, figure, count) {
    const item = SourceView.#make("li", "", this.#button(path, number, label), SourceView.#make("span", "", figure));
    if (count) {
      item.dataset.path = path;
      item.append(Object.assign(document.createElement("meter"), {max: count.total, value: count.reached}));
    }
    return item;
  }

  #button(path, number, label) {
    const button = SourceView.#make("button", "", SourceView.#visible(label));
    button.title = label;
    button.addEventListener("click", async () => {
      await this.show(path, number);
      if (number && this.#file?.path === path) this.#choose(number, true);
    });
    return button;
  }

  #name(path) {
    const root = this.#overview?.root ?? "";
    return path.startsWith(root) ? path.slice(root.length) : path;
  }

  static #make(tag, className, ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...children);
    return element;
  }

  // #visible spells out the characters that would hide or reorder text.
  static #visible(text) {
    return text.replace(/(?!\t)[\p{Cc}\p{Bidi_Control}]/gu,
      c => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);
  }

  static #count(n, noun) { return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`; }

  static #share({reached, total}, nouns) {
    const percent = total ? Math.floor(100 * reached / total) : 0;
    return `${reached.toLocaleString("en")} of ${total.toLocaleString("en")} ${nouns} (${percent}%)`;
  }
};
