/** Who did what to a conversation, and the team's private notes, as rows of its transcript. */

import { h } from "../shared/dom.js";
import { moment, words } from "../shared/format.js";
import { ownerApi } from "../shared/owner.js";

/** The stream is the customer's as well, so it says nothing of notes, and they have to be asked for. */
const POLL_MS = 3000;
const DEEDS = {
  queued: () => "put it in the queue",
  took_over: (colleague) => (colleague ? `took it over from ${colleague}` : "took it over"),
  handed_back: () => "handed it back to the bot",
  resolved: () => "resolved it",
  operator_gone: () => "has gone, so it went back to the queue",
  set_fact: (name) => `set the fact “${words(name)}”`,
  forgot_fact: (name) => `forgot the fact “${words(name)}”`,
  undelivered: (reason) => `did not get a message (${reason})`,
  assessed: () => "corrected its outcome or topic",
  approved: (text) => `approved a change: ${text}`,
  declined: (text) => `declined a change: ${text}`,
  withdrew: (tool) => `withdrew a change: ${tool}`,
  lapsed: (tool) => `got no decision in time on a change: ${tool}`,
  settled: (text) => `settled a change: ${text}`,
};

export class Log {
  #entries = [];
  #path;
  #onChange;
  #timer = setInterval(() => document.hidden || this.refresh(), POLL_MS);

  constructor(conversationPath, onChange) {
    this.#path = `${conversationPath}/log`;
    this.#onChange = onChange;
  }

  close() {
    clearInterval(this.#timer);
  }

  async refresh() {
    const known = this.#entries.length;
    // A failure shows in the conversation's own stream.
    const more = await ownerApi.call("GET", `${this.#path}?after=${known}`).catch(() => []);
    if (known + more.length <= this.#entries.length) return;
    this.#entries = [...this.#entries.slice(0, known), ...more];
    this.#onChange();
  }

  /** The rows that follow a message, as `sync` takes them. */
  after(messageId) {
    return this.#entries.flatMap((entry, at) => (entry.after === messageId ? [[`log ${at}`, () => row(entry)]] : []));
  }
}

function row({ kind, by, at, text }) {
  const time = h("time", { datetime: at }, moment(at));
  if (kind !== "note") return h("li.row.deed", {}, h("p", {}, `${by ?? "The customer"} ${DEEDS[kind](text)} · `, time));
  return h("li.row.note", {}, h("small", {}, `Private note · ${by} · `, time), h("p.plain", { dir: "auto" }, text));
}
