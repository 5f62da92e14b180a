/** The team's guidance for the bot, and the way to it from a reply that went wrong. */

import { h } from "../../shared/dom.js";
import { button } from "../../shared/icons.js";
import { ownerApi } from "../../shared/owner.js";
import { dialog, download, field } from "../forms.js";
import { me } from "../me.js";
import { editor } from "./editor.js";
import { history } from "./history.js";
import { publishing } from "./publish.js";

export function guidance(asked) {
  if (!me.mayEdit) return h("p.empty", {}, "Only an owner or an editor can change the bot’s guidance. Ask an owner to make you one.");
  return asked.view === "publish" ? publishing() : asked.view === "history" ? history(asked) : editor(asked);
}

/** Ask what should have happened in place of this reply, and save that as a test. An editor goes on to fix it. */
export function saveAsTest({ id, path }, reply) {
  async function act({ should }) {
    await ownerApi.call("POST", `${path}/test`, { message_id: reply.id, should, operator: me.signature });
    if (me.mayEdit) location.hash = `guidance?test=${id}`;
    else dialog({ title: "Saved as a test", text: "Whoever edits the bot’s guidance sees it before they next publish." });
  }
  const placeholder = "For example: apologise, and offer a replacement before a refund.";
  dialog({
    title: "What should have happened?",
    text: "The conversation is saved as a test, in which a model checks the bot against your words.",
    content: [
      h("blockquote.plain.quoted-reply", { dir: "auto" }, reply.text.length > 400 ? `${reply.text.slice(0, 400)}…` : reply.text),
      field("In place of this reply, the bot should", { name: "should", required: true, maxlength: 2000, rows: 3, autofocus: true, placeholder }, "textarea"),
      button("link", "Download it as a file for your engineer", () => download(`${path}/test`, `${id.slice(0, 8)}.toml`)),
    ],
    action: me.mayEdit ? "Save and fix it" : "Save",
    act,
  });
}
