/** One conversation before an operator: its transcript, what is known of it, and what they can do. */

import { Files } from "../shared/attachments.js";
import { errorRow } from "../shared/bubbles.js";
import { fill, h, oncePerFrame, setText, sync } from "../shared/dom.js";
import { Feed } from "../shared/feed.js";
import { moment, titleOf, words } from "../shared/format.js";
import { button, icon, iconButton } from "../shared/icons.js";
import { Inspector, pairs } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { Transcript } from "../shared/transcript.js";
import { Approvals } from "./approvals.js";
import { assessmentPart } from "./assessment.js";
import { changes } from "./changes.js";
import { Controls } from "./controls.js";
import { reasonOf, userOf, whyUndelivered } from "./entries.js";
import { Facts } from "./facts.js";
import { choice, dialog, download } from "./forms.js";
import { saveAsTest } from "./guidance/index.js";
import { Log } from "./log.js";
import { me } from "./me.js";
import { Writing } from "./writing.js";

export class ConversationView {
  #title = h("h2.clipped", { tabindex: -1, dir: "auto" }, "Conversation");
  #about = h("div");
  #assessment = h("div");
  #changes = h("div");
  #approvals;
  #summary = h("section.part");
  #note = h("details.handoff-note", { open: true, hidden: true });
  #noted;
  #trouble = h("p.problem", { role: "alert" });
  #inspector = new Inspector({ follows: false, costs: me.isOwner });
  #inspectorTitle = h("h2.divider", { tabindex: -1 }, "Inspector");
  #feed;
  #files;
  #log;
  #facts;
  #transcript;
  #controls;
  #writing;
  #back;
  #onChange;
  #drawn;
  #readThrough = 0;
  #sought;

  /**
   * It opens at `messageId`, or else at the end. `back` is the address to go back to.
   * `onChange` gets the id and each new state, and null once it is erased.
   */
  constructor(id, profile, { messageId, back, onChange }) {
    this.#sought = messageId;
    this.#back = back;
    this.#onChange = onChange;
    const draw = oncePerFrame(() => this.#draw());
    this.#feed = new Feed(ownerApi, id, draw);
    this.#files = new Files(ownerApi, () => this.#feed.path);
    this.#approvals = new Approvals(this.#files);
    this.#log = new Log(this.#feed.path, draw);
    this.#facts = new Facts(this.#feed.path);
    this.#transcript = new Transcript({
      names: { user: "Customer", assistant: profile.name },
      own: "operator",
      files: this.#files,
      onInspect: (reply) => this.#inspect(reply),
      onImprove: (reply) => saveAsTest(this.#feed, reply),
      onEnd: draw,
    });
    this.#controls = new Controls(this.#feed.path, (reason) => (this.#writing.complain(reason), this.#writing.focus()));
    this.#writing = new Writing(this.#feed, profile, this.#files, () => (this.#transcript.toEnd(), this.#log.refresh()));
    this.element = h("div.opened", {}, this.#talk(), this.#details());
    this.#writing.watch(this.element);
  }

  focus() {
    this.#title.focus();
  }

  close() {
    this.#feed.close();
    this.#log.close();
    this.#files.close();
  }

  #talk() {
    const details = button("quiet.small.to-details", [icon("panel"), "Details"], () => this.#showDetails(true));
    const back = h("a.icon-button.to-list", { href: this.#back, "aria-label": "Back to the list" }, icon("back"));
    return h(
      "section.opened-talk",
      { "aria-label": "Conversation" },
      h("div.bar", {}, back, this.#title, details),
      this.#note,
      this.#transcript.element,
      h("div.foot", {}, this.#approvals.element, this.#trouble, this.#controls.element, this.#writing.element),
    );
  }

  #details() {
    const close = iconButton("close", "Close the details", () => this.#showDetails(false));
    return h(
      "section.details",
      { "aria-label": "Details" },
      h("div.bar", {}, h("h2", {}, "Details"), close),
      h(
        "div.inspector-body",
        { tabindex: 0 },
        this.#about,
        this.#assessment,
        this.#facts.element,
        this.#changes,
        this.#summary,
        this.#tools(),
        this.#inspectorTitle,
        this.#inspector.element,
      ),
    );
  }

  #tools() {
    const { path } = this.#feed;
    const userPath = () => `v1/users/${encodeURIComponent(this.#feed.state.user)}`;
    const exportUser = () => download(userPath(), "user.json");
    const erase = () =>
      dialog({
        title: "Erase for good?",
        text: "The messages, facts and notes are deleted, for the customer too. This cannot be undone.",
        content: choice("What to erase", { name: "what" }, { one: "This conversation", all: "All of this user’s conversations" }),
        action: "Erase",
        danger: true,
        act: ({ what }) => ownerApi.call("DELETE", what === "all" ? userPath() : path),
      });
    return h(
      "div.part.tools",
      {},
      button("small", "Save as a test", () => this.#saveAsTest()),
      me.isOwner && [button("small", "Export user", exportUser), button("small.danger", "Erase…", erase)],
    );
  }

  /** Of the reply that the inspector shows, which is the latest unless another was chosen. */
  #saveAsTest() {
    const reply = this.#feed.messages.get(this.#inspector.replyId);
    if (reply) saveAsTest(this.#feed, reply);
    else dialog({ title: "There is nothing to test yet", text: "The bot has not replied in this conversation." });
  }

  #showDetails(shown) {
    this.element.classList.toggle("showing-details", shown);
    this.element.querySelector(shown ? ".is-close" : ".to-details").focus();
    if (!shown) this.#draw();
  }

  async #inspect(reply) {
    const shown = this.#inspector.show(this.#feed, reply);
    this.#transcript.markInspected(reply);
    this.#showDetails(true);
    await shown;
    this.#inspectorTitle.focus();
    this.#inspectorTitle.scrollIntoView();
  }

  #draw() {
    const { state, problem, ordered: messages } = this.#feed;
    if (problem?.code === "not_found") return this.#showGone();
    setText(this.#trouble, problem?.message ?? state?.undelivered.map(whyUndelivered).join(" ") ?? "");
    if (!state) return;
    const under = (message) => failure(state, message) ?? offered(message);
    this.#transcript.show({ messages, under, before: this.#log.after(0), between: (it) => this.#log.after(it.id) });
    this.#transcript.announce(messages);
    this.#writing.notice(messages);
    this.#inspector.follow(this.#feed);
    if (this.#sought) this.#seek(messages);
    this.#transcript.markInspected(this.#inspector.replyId);
    this.#markRead(state);
    if (state !== this.#drawn) this.#drawState((this.#drawn = state));
  }

  #seek(messages) {
    const reply = messages.find((message) => message.reply_to === this.#sought);
    if (reply) this.#inspector.show(this.#feed, reply.id);
    this.#transcript.toMessage(this.#sought);
    this.#sought = null;
  }

  #drawState(state) {
    const { id, user, intent, turns, handoff, address, summary } = state;
    setText(this.#title, titleOf(state));
    this.#controls.show(state);
    this.#showNote(state);
    this.#approvals.show(state);
    sync(this.#about, [[`${user} ${intent} ${turns} ${handoff?.reason} ${address} ${state.verified_as}`, () => about(state)]]);
    sync(this.#assessment, [[JSON.stringify(state.assessment), () => assessmentPart(state)]]);
    sync(this.#changes, [state.changes.length > 0 && [JSON.stringify([state.changes, state.pending]), () => changes(state)]]);
    this.#facts.show(state.facts);
    fill(this.#summary, h("h3", {}, "Summary", !summary && h("span", {}, "None")), summary && h("p.plain", {}, summary));
    this.#log.refresh();
    this.#onChange(id, state);
  }

  /** While the customer waits, it follows what they add. Once someone has the conversation, it stays as it is. */
  async #showNote({ handoff, status, turns }) {
    if (!handoff) this.#note.hidden = true;
    const wanted = handoff && (status === "waiting" || !this.#noted ? turns + 1 : this.#noted);
    if (wanted === this.#noted || !(this.#noted = wanted)) return;
    // A failure shows in the conversation's own stream.
    const found = await ownerApi.call("GET", `${this.#feed.path}/handoff`).catch(() => null);
    if (!found || wanted !== this.#noted) return;
    fill(this.#note, h("summary", {}, `Handoff: ${reasonOf(handoff)}`), h("p.plain", { dir: "auto", tabindex: 0 }, found.note));
    this.#note.hidden = false;
  }

  #markRead({ handoff }) {
    if (handoff?.operator !== me.name || handoff.unread <= this.#readThrough || !this.#transcript.endIsInView) return;
    this.#readThrough = handoff.unread;
    const body = { message_id: handoff.unread, operator: me.name };
    ownerApi.call("POST", `${this.#feed.path}/read`, body).catch(() => (this.#readThrough = 0));
  }

  #showGone() {
    this.close();
    this.#writing.forget();
    const text = "There is no such conversation. It may have been erased, or have expired.";
    fill(this.element, h("p.empty", { role: "alert" }, text, " ", h("a", { href: this.#back }, "Go back")));
    this.#onChange(this.#feed.id, null);
  }
}

function failure(state, { id }) {
  const failed = state.failures.find((each) => each.message_id === id);
  return failed && [`failure ${id}`, () => errorRow(`The bot could not answer (${failed.error.code}).`)];
}

function offered({ id, options }) {
  const row = () => h("li.row.offered", { dir: "auto" }, `Offered as buttons: ${options.join(" · ")}`);
  return options.length > 0 && [`options ${id}`, row];
}

function about(state) {
  const { user, address, handoff, intent, persona, turns, created_at } = state;
  const values = {
    ...(userOf(state) !== user && { User: user }),
    ...(state.verified_as && { "Verified as": state.verified_as }),
    ...(address && { "Email to": address }),
    ...(handoff && { Handoff: reasonOf(handoff) }),
    ...(intent && { Intent: words(intent) }),
    ...(persona && { Persona: words(persona) }),
    Began: moment(created_at),
    Turns: `${turns}`,
  };
  return h("section.part", {}, h("h3", {}, userOf(state)), pairs(values));
}
