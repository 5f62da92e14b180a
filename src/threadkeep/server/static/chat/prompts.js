/** What sits above the composer: where the conversation stands, and the answers that a button can give. */

import { h, setText, sync } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { awaited } from "./rows.js";

export class Prompts {
  #status = h("p", { role: "status" });
  #leave;
  #line;
  #choices = h("div");
  #actions;

  constructor({ send, act }) {
    this.#actions = { send, act };
    this.#leave = button("small", "Back to the bot", () => act("DELETE", "handoff"));
    this.#line = h("div.standing", {}, this.#status, this.#leave);
    this.element = h("div.prompts", {}, this.#choices, this.#line);
  }

  show(thread, messages) {
    const state = thread.feed?.state;
    const standing = state && thread.feed.problem ? "cut" : (state?.status ?? "bot");
    this.#line.dataset.standing = standing;
    setText(this.#status, describe(standing, thread.feed));
    this.#leave.hidden = standing !== "waiting";
    const idle = state && standing === "bot" && !thread.unsent.length && !awaited(thread, messages).length;
    sync(this.#choices, [idle && this.#choice(state.question, messages.at(-1))]);
  }

  #choice(question, last) {
    const { send, act } = this.#actions;
    if (question === "confirm" || question === "person") {
      const answers = [button("primary", "Yes", () => send("Yes")), button("outline", "No", () => send("No"))];
      return ["answer", () => h("div.answers", { role: "group", "aria-label": "Your answer" }, answers)];
    }
    if (question || !(last?.reply_to || last?.role === "operator")) return null;
    const vote = (label, helped) => button("quiet.small", label, () => act("POST", "feedback", { helped }));
    const label = "Did this help?";
    return [
      "feedback",
      () => h("div.feedback", { role: "group", "aria-label": label }, label, vote("Yes", true), vote("No", false)),
    ];
  }
}

function describe(standing, feed) {
  switch (standing) {
    case "cut":
      return feed.problem.code === "unreachable" ? "Reconnecting…" : feed.problem.message;
    case "waiting":
      return "Waiting for a person to join.";
    case "human":
      return `You are chatting with ${feed.state.handoff.operator}.`;
    case "resolved":
      return "Resolved. Write again if you need anything else.";
    default:
      return "";
  }
}
