/** Getting an operator's attention: a banner, and a sound or a notification for those who want one. */

import { h, sync } from "../shared/dom.js";
import { iconButton } from "../shared/icons.js";
import { stored } from "../shared/storage.js";
import { userOf } from "./entries.js";
import { me } from "./me.js";

const DISMISSED_KEPT = 50;

export class Alerts {
  element = h("div.banners", { role: "status" });
  sound = stored("sound");
  notify = stored("notify");

  #dismissed = stored("dismissed");
  #taken = new Map();
  #known;
  #audio;

  /** `mine` is this operator's conversations that have an unread message. */
  hear({ waiting, held, approvals }, mine) {
    const taken = held.filter(({ handoff }) => handoff.taken_from === me.name);
    const takings = taken.map((it) => [
      `${it.id} ${it.handoff.since} ${it.handoff.operator}`,
      { id: it.id, text: `${it.handoff.operator} took ${userOf(it)} over from you.` },
    ]);
    const news = new Map([
      ...waiting.map((it) => [`${it.id} ${it.handoff.since}`, { id: it.id, text: `${userOf(it)} is waiting for a person.` }]),
      ...mine.map((it) => [`${it.id} ${it.handoff.unread}`, { id: it.id, text: `${userOf(it)} has written.` }]),
      ...approvals.map((it) => [it.id, { id: it.conversation, text: `A change for ${userOf(it)} needs approval.` }]),
      ...takings,
    ]);
    const fresh = [...news].filter(([key]) => this.#known && !this.#known.has(key));
    this.#known = news;
    if (fresh.length) this.#announce(fresh.at(-1)[1]);
    for (const [key, banner] of takings) this.#taken.set(key, banner);
    this.#draw();
  }

  /** A browser lets a page make sound only after a click, so this is also called when the sound is turned on. */
  chime() {
    const audio = (this.#audio ??= new AudioContext());
    audio.resume();
    const tone = new OscillatorNode(audio, { frequency: 880 });
    const volume = new GainNode(audio, { gain: 0.15 });
    volume.gain.setTargetAtTime(0, audio.currentTime, 0.12);
    tone.connect(volume).connect(audio.destination);
    tone.start();
    tone.stop(audio.currentTime + 0.7);
  }

  #announce({ id, text }) {
    if (this.sound.get()) this.chime();
    if (!this.notify.get() || window.Notification?.permission !== "granted" || document.hasFocus()) return;
    try {
      new Notification(text, { tag: id }).onclick = () => (window.focus(), (location.hash = id));
    } catch {
      // Browsers on phones allow notifications only from a service worker.
    }
  }

  #draw() {
    const dismissed = this.#dismissed.get() ?? [];
    const dismiss = (key) => (this.#dismissed.set([...dismissed, key].slice(-DISMISSED_KEPT)), this.#draw());
    const shown = [...this.#taken].filter(([key]) => !dismissed.includes(key));
    const banner = (key, { id, text }) =>
      h("p.banner", {}, h("a", { href: `#${id}` }, text), iconButton("close", "Dismiss", () => dismiss(key)));
    sync(this.element, shown.map(([key, it]) => [`${key} ${dismissed.at(-1)}`, () => banner(key, it)]));
  }
}
