/** The chat, as both the page and the widget show it. */

import { Api } from "../shared/api.js";
import { Composer } from "../shared/composer.js";
import { fill, h, oncePerFrame } from "../shared/dom.js";
import { avatar, button, icon, iconButton } from "../shared/icons.js";
import { stored } from "../shared/storage.js";
import { Transcript } from "../shared/transcript.js";
import { History } from "./history.js";
import { loadingBanner } from "./loading.js";
import { Prompts } from "./prompts.js";
import { rowsOf, withPerson } from "./rows.js";
import { Thread } from "./thread.js";
import { welcome } from "./welcome.js";

export class Chat {
  thread;
  transcript;
  history;

  #profile;
  #names;
  #scope;
  #api;
  #hooks;
  #remembered;
  #welcome;
  #composer;
  #prompts;
  #person;
  #stage = h("div.stage");
  #redraw = oncePerFrame(() => this.#draw());

  /** `tools` go in the header. `onDraw` is called after every change, and `onInspect` with a reply's id. */
  constructor(profile, identity, { tools, onDraw, onInspect } = {}) {
    this.#profile = profile;
    this.#names = { user: "You", assistant: profile.name };
    this.#scope = identity.scope;
    this.#api = new Api(identity);
    this.#hooks = { onDraw, onInspect };
    this.#remembered = stored(`${identity.scope} conversation`);
    this.#composer = new Composer({
      label: "Write a message",
      limit: profile.max_characters,
      onSend: (text) => this.#send(text),
    });
    this.#prompts = new Prompts({ send: (text) => this.#choose(text), act: (...call) => this.#act(...call) });
    this.#person = button("quiet.small.person", [icon("person"), "Talk to a person"], () =>
      this.#act("POST", "status", { status: "waiting" }),
    );
    this.history = new History(this.#api, {
      onOpen: (id) => this.#switchTo(id),
      onDeleted: (id) => id === this.thread.feed?.id && this.#open(null),
      onBack: () => this.#showHistory(false),
    });
    this.element = h("div.chat", {}, this.history.element, this.#layOut(tools));
    this.#open(this.#remembered.get());
  }

  focus() {
    this.#composer.focus();
  }

  close() {
    this.thread.close();
  }

  #layOut(tools) {
    const { name, handoff } = this.#profile;
    const header = h(
      "div.bar",
      {},
      iconButton("list", "Conversations", () => this.#showHistory(true)),
      avatar(name),
      h("h1.clipped", {}, name),
      tools,
    );
    const small = h("div.small-print", {}, h("p", {}, "AI can make mistakes."), handoff && this.#person);
    const foot = h("div.foot", {}, this.#prompts.element, this.#composer.element, small);
    return h("div.talk", {}, header, loadingBanner(), this.#stage, foot);
  }

  #showHistory(shown) {
    this.element.classList.toggle("showing-history", shown);
    if (!shown) return this.focus();
    this.history.start.focus();
    this.history.load();
  }

  #switchTo(id) {
    if (id !== this.thread.feed?.id) this.#open(id);
    this.#showHistory(false);
  }

  #open(id) {
    this.thread?.close();
    this.#remembered.set(id);
    this.thread = new Thread(this.#api, this.#scope, id, {
      onChange: this.#redraw,
      onStart: (id) => this.#remembered.set(id),
      onGone: (id, texts) => this.#startOver(id, texts),
    });
    this.transcript = new Transcript({ names: this.#names, own: "user", onInspect: this.#hooks.onInspect });
    this.#welcome = welcome(this.#profile, {
      onPersona: (name) => (this.thread.persona = name),
      onSuggestion: (text) => this.#choose(text),
    });
    if (!id) this.transcript.announce([]);
    this.thread.resend();
  }

  /** The conversation has expired or been erased, so what was not yet sent begins a new one. */
  #startOver(id, texts) {
    this.history.forget(id);
    this.#open(null);
    for (const text of texts) this.#send(text);
  }

  #send(text) {
    this.thread.send(text);
    this.transcript.toEnd();
  }

  /** The button that was pressed is about to go, so focus must move on. */
  #choose(text) {
    this.#send(text);
    this.focus();
  }

  async #act(method, route, body) {
    this.#composer.complain("");
    this.transcript.toEnd();
    this.focus();
    await this.thread.act(method, route, body).catch((error) => this.#composer.complain(error.message));
  }

  #draw() {
    const { thread, transcript } = this;
    const { feed } = thread;
    const messages = feed?.ordered ?? [];
    const scene = feed || thread.unsent.length ? transcript.element : this.#welcome;
    if (scene.parentNode !== this.#stage) fill(this.#stage, scene);
    const onEdit = (text) => this.#composer.restore(text);
    transcript.show(rowsOf(thread, messages, { names: this.#names, greeting: this.#profile.greeting, onEdit }));
    if (feed?.state) transcript.announce(messages);
    this.#prompts.show(thread, messages);
    this.#person.disabled = withPerson(feed?.state);
    this.history.show(feed?.state);
    this.#hooks.onDraw?.();
  }
}
