// Requests to the daemon, and what the page says when it gives no answer.

import { byId, duration, fill } from "./text.js";

const requestLimit = 30000; // ms; laying out a large map takes seconds
const patience = 5; // checks, a second apart, without the state before the page dims

// Refusal is the daemon's own reason for not serving a request.
export class Refusal extends Error {}

// Line carries one request at a time, so an answer that is out of date never arrives.
export class Line {
  #current = null;

  get busy() {
    return this.#current !== null;
  }

  cancel() {
    this.#current?.abort();
    this.#current = null;
  }

  // ask resolves to {answer} or {error}, or to {} if the request was cancelled or replaced.
  async ask(route, query, method = "GET") {
    this.cancel();
    const request = new AbortController();
    this.#current = request;
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(requestLimit)]);
    const outcome = await fetch(`page/${route}?${new URLSearchParams(query)}`, { method, signal })
      .then(read)
      .then((answer) => ({ answer }), (error) => ({ error }));
    if (request.signal.aborted) return {};
    this.#current = null;
    return outcome;
  }
}

async function read(response) {
  if (!response.ok) throw new Refusal((await response.text()).trim());
  return response.headers.get("Content-Type") === "application/json" ? response.json() : response.arrayBuffer();
}

// Contact dims the page while the daemon does not answer, and says how old the page is.
// New requests do not put that off. It counts its own checks, as a busy browser is no hung daemon.
export class Contact {
  #onLost;
  #lastAnswer = null;
  #unanswered = null; // checks since the first request that has no answer
  #reason = "";
  #farewell = null; // the socket on which the daemon says that it ends
  #ended = false;

  constructor(onLost) {
    this.#onLost = onLost;
    setInterval(() => this.#check(), 1000);
  }

  get lost() {
    return this.#reason !== "";
  }

  asking() {
    this.#unanswered ??= 0;
  }

  resting() {
    this.#unanswered = null;
  }

  answered() {
    this.#lastAnswer = Date.now();
    this.#unanswered = null;
    this.#ended = false;
    this.#show("");
  }

  // awaitEnd has onEnd called with a campaign's last state if the daemon ends in good order. If
  // that returns true, the silence that follows is no fault.
  awaitEnd(campaign, onEnd) {
    const url = new URL(`page/farewell?${new URLSearchParams({ campaign })}`, location).href.replace(/^http/, "ws");
    if (this.#farewell?.url === url && this.#farewell.readyState <= WebSocket.OPEN) return;
    const earlier = this.#farewell;
    if (earlier?.readyState === WebSocket.CONNECTING) earlier.onopen = () => earlier.close();
    else earlier?.close();
    const socket = new WebSocket(url);
    this.#farewell = socket;
    socket.onmessage = ({ data }) => {
      if (socket !== this.#farewell) return;
      this.#show("");
      this.#ended = onEnd(JSON.parse(data));
    };
  }

  failed(error) {
    if (error instanceof Refusal) this.#show(`The daemon refuses this page: ${error.message}.`);
    else if (error.name !== "TimeoutError") this.#show("The daemon cannot be reached. It was killed, or it is restarting.");
    this.resting();
  }

  #check() {
    const overdue = this.#unanswered !== null && ++this.#unanswered > patience;
    this.#show(overdue ? "The daemon does not answer. It may be stopped or hung." : this.#reason);
  }

  #show(reason) {
    this.#reason = this.#ended ? "" : reason;
    document.body.classList.toggle("stale", this.lost);
    byId("silence").hidden = !this.lost;
    if (!this.lost) return;
    const age = this.#lastAnswer === null ? "" : ` What is shown is ${duration((Date.now() - this.#lastAnswer) / 1000)} old.`;
    fill(byId("silence"), reason + age);
    this.#onLost();
  }
}
