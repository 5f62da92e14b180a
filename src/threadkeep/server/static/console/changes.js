/** The changes that tools have made, and settling one that is pending or whose outcome is unknown. */

import { h } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { callText, outcomeTag } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { choice, dialog, field } from "./forms.js";
import { me } from "./me.js";

/** A change can end after a takeover, and then no reply tells of it. */
export function changes({ id, changes, pending }) {
  const line = (run) =>
    h(
      "div.item",
      {},
      h("p.call", {}, h("code", {}, callText(run)), outcomeTag(run)),
      ["pending", "unknown"].includes(run.outcome) && !pending.includes(run.message_id) && settleButton(id, run),
    );
  return h("section.part", {}, h("h3", {}, "Changes"), changes.map(line));
}

export function settleButton(conversation, run, onSettled) {
  async function act({ happened, note }) {
    const body = { happened: happened === "yes", note, operator: me.signature };
    await ownerApi.call("POST", `v1/conversations/${conversation}/messages/${run.message_id}/outcome`, body);
    onSettled?.();
  }
  const outcomes = { "": "Choose…", yes: "It went through", no: "It did not happen" };
  return button("small", "Settle…", () =>
    dialog({
      title: "What came of this change?",
      text: `Check in your own system first. ${run.deleted ? "" : "The customer is told. "}If it did not happen, they can ask for it again.`,
      content: [
        h("p.plain", {}, h("code", {}, callText(run))),
        choice("Outcome", { name: "happened", required: true }, outcomes),
        field("Note, if you like", { name: "note" }),
      ],
      action: "Settle",
      act,
    }),
  );
}
