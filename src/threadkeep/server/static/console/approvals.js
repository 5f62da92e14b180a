/** Changes that wait for the team's approval: as rows beside the queue, and as cards in their conversation. */

import { attachmentList } from "../shared/attachments.js";
import { h, setText, sync } from "../shared/dom.js";
import { elapsed, moment } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { callText } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { userOf } from "./entries.js";
import { dialog, field } from "./forms.js";
import { me } from "./me.js";

export const loadApprovals = async () => (await ownerApi.call("GET", "v1/approvals")).approvals;

export function showApprovals(list, approvals, selected) {
  sync(list, approvals.map((it) => [it.id, () => entry(it)]));
  approvals.forEach((it, at) => {
    const link = list.children[at].firstChild;
    link.ariaCurrent = it.conversation === selected ? "true" : null;
    setText(link.querySelector(".when"), elapsed(it.asked_at));
  });
}

function entry(approval) {
  return h(
    "li",
    {},
    h(
      "a.entry",
      { href: `#${approval.conversation}` },
      h("span.ends", {}, h("strong.clipped", {}, userOf(approval)), h("small.when")),
      h("span.clipped", { dir: "auto" }, approval.question),
      h("span.ends", {}, h("small.clipped", { dir: "auto" }, approval.reason), h("span.tag.warning", {}, "To approve")),
    ),
  );
}

/** The cards of one conversation. */
export class Approvals {
  element = h("div.approvals");
  #round = 0;
  #files;

  constructor(files) {
    this.#files = files;
  }

  async show({ id, changes }) {
    const round = ++this.#round;
    // A failure shows in the conversation's own stream.
    const all = changes.some(({ outcome }) => outcome === "waiting") ? await loadApprovals().catch(() => null) : [];
    if (!all || round !== this.#round) return;
    sync(this.element, all.filter((it) => it.conversation === id).map((it) => [it.id, () => card(it, this.#files)]));
  }
}

function card(approval, files) {
  return h(
    "section.approval",
    { "aria-label": "Waiting for approval" },
    h(
      "div.ends",
      {},
      h("h3", {}, `${userOf(approval)} said yes to this, and it needs your approval`),
      approval.attachments.length > 0 && attachmentList(approval.attachments, files),
    ),
    terms(approval),
    h(
      "div.ends",
      {},
      h("small", {}, `Lapses ${moment(approval.lapses_at)}`),
      h("div.actions", {}, button("small", "Decline…", () => decide(approval, false)), button("primary.small", "Approve…", () => decide(approval, true))),
    ),
  );
}

const terms = (approval) => [
  h("blockquote.plain.terms", { dir: "auto" }, approval.question),
  approval.reason && h("p.plain", { dir: "auto" }, h("strong", {}, "Why: "), approval.reason),
  h("p", {}, h("code", {}, callText(approval))),
];

function decide(approval, approved) {
  dialog({
    title: approved ? "Approve this change?" : "Decline this change?",
    text: approved ? "It is made at once, and the customer is told." : "Nothing is changed, and the customer is told that it was declined.",
    content: [...terms(approval), field("Private note, if you like", { name: "note" })],
    action: approved ? "Approve" : "Decline",
    danger: !approved,
    act: ({ note }) => ownerApi.call("POST", `v1/approvals/${approval.id}`, { approved, note, operator: me.signature }),
  });
}
