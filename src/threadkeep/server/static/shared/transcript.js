/** The scrolling list of a conversation's rows. It stays at the end unless the reader has scrolled away. */

import { draftRow, messageRow } from "./bubbles.js";
import { h, patch, sync } from "./dom.js";
import { button } from "./icons.js";
import { markdown } from "./markdown.js";
import { say } from "./text.js";

const PAGE = 200;
const NEAR_END = 60;

export class Transcript {
  #rows = h("ol.rows");
  #announcer = h("div.unseen.announcer", { "aria-live": "polite" });
  #scroller = h("div.scroller", { role: "region", "aria-label": say.messages, tabindex: 0 }, this.#rows);
  element = h("div.transcript", {}, this.#scroller, this.#announcer);

  #options;
  #content;
  #shown = PAGE;
  #pinned = true;
  #top = 0;
  #announced = null;
  /** `{ id, row }`: the row of the reply that is being written, and the message that it answers. */
  #draft = null;

  /** `own` is the role of whoever is reading, and `onEnd` hears that they have scrolled back to the end. */
  constructor({ names, own, files, onInspect, onImprove, onEnd }) {
    this.#options = { names, own, files, onInspect, onImprove, onEnd };
    this.element.classList.add(`read-by-${own}`);
    this.#scroller.addEventListener("scroll", () => this.#scrolled());
    const observer = new ResizeObserver(() => this.#pinned && this.toEnd());
    observer.observe(this.#rows);
    observer.observe(this.#scroller);
  }

  get endIsInView() {
    return this.#pinned && !document.hidden && this.#scroller.clientHeight > 0;
  }

  /**
   * `draft` is `{ id, text }`: the reply so far to the message `id`.
   * `before`, `after`, `under(message)` and the list `between(message)` are further rows, as `sync` takes them.
   */
  show(content) {
    const { messages, draft, before = [], under, between, after = [] } = content;
    const { names } = this.#options;
    const showEarlier = () => {
      this.#shown += PAGE;
      this.show(this.#content);
    };
    const earlier = ["earlier", () => h("li.earlier", {}, button("small", say.showEarlier, showEarlier))];
    const rows = messages
      .slice(-this.#shown)
      .flatMap((message) => [
        [`${message.id} ${message.at}`, () => this.#inPlaceOfDraft(message.reply_to, messageRow(message, names, this.#options))],
        under(message),
        ...(between?.(message) ?? []),
      ]);
    if (draft) rows.push([`draft ${draft.id} ${draft.text}`, () => this.#grow(draft)]);
    this.#content = content;
    sync(this.#rows, [...(messages.length > this.#shown ? [earlier] : before), ...rows, ...after]);
  }

  /** Read out the others' whole messages that are new since the last call. The first call only takes note. */
  announce(messages) {
    const { names, own } = this.#options;
    const others = messages.filter((message) => message.role !== own);
    const fresh = others.filter((message) => message.id > (this.#announced ?? Infinity));
    this.#announced = others.at(-1)?.id ?? 0;
    const spoken = ({ role, author, text, attachments = [] }) => {
      const parts = [role === "assistant" ? markdown(text).textContent : text, ...attachments.map(({ name }) => name)];
      return `${author ?? names[role]}: ${parts.join(" ")}`;
    };
    if (fresh.length) this.#announcer.replaceChildren(...fresh.map((message) => h("p", {}, spoken(message))));
  }

  markInspected(id) {
    this.#rows.querySelector(".inspected")?.classList.remove("inspected");
    this.#rows.querySelector(`[data-id="${id}"]`)?.classList.add("inspected");
  }

  toEnd() {
    this.#pinned = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  /** Go to a message, however early it is, and mark it. */
  toMessage(id) {
    const { messages } = this.#content;
    this.#shown = Math.max(this.#shown, messages.filter((message) => message.id >= id).length);
    this.show(this.#content);
    const row = this.#rows.querySelector(`[data-id="${id}"]`);
    if (!row) return;
    row.classList.add("sought");
    row.scrollIntoView({ block: "center" });
    this.#pinned = false;
    this.#scrolled();
  }

  #grow({ id, text }) {
    const row = this.#inPlaceOfDraft(id, draftRow(text, this.#options.names));
    this.#draft = { id, row };
    return row;
  }

  /** A reply keeps one row from its first words on, so that it can be read, selected and used while it grows. */
  #inPlaceOfDraft(id, row) {
    const draft = this.#draft;
    if (!draft || draft.id !== id) return row;
    this.#draft = null;
    return patch(draft.row, row);
  }

  /** Only scrolling up unpins it: rows that grow also move the end away. */
  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    const atEnd = scrollHeight - scrollTop - clientHeight < NEAR_END;
    if (atEnd && !this.#pinned) this.#options.onEnd?.();
    if (atEnd || scrollTop < this.#top) this.#pinned = atEnd;
    this.#top = scrollTop;
  }
}
