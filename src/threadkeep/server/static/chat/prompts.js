/** What sits above the composer: where the conversation stands, and the answers that a button can give. */

import { h, setText, sync } from "../shared/dom.js";
import { button, icon } from "../shared/icons.js";
import { say } from "../shared/text.js";
import { awaited } from "./rows.js";

export class Prompts {
  #status = h("p", { role: "status" });
  #leave;
  #line;
  #choices = h("div");
  #actions;

  constructor({ send, act }) {
    this.#actions = { send, act };
    this.#leave = button("small", say.backToBot, () => act("DELETE", "handoff"));
    this.#line = h("div.standing", {}, this.#status, this.#leave);
    this.element = h("div.prompts", {}, this.#choices, this.#line);
  }

  show(thread, messages) {
    const state = thread.feed?.state;
    const standing = state && thread.feed.problem ? "cut" : (state?.status ?? "bot");
    this.#line.dataset.standing = standing;
    setText(this.#status, describe(standing, thread.feed));
    this.#leave.hidden = standing !== "waiting";
    const working = standing === "bot" && awaited(thread, messages).length > 0;
    const idle = state && standing === "bot" && !thread.unsent.length;
    sync(this.#choices, [working ? this.#stop() : idle && this.#choice(state, messages.at(-1))]);
  }

  #stop() {
    const stop = () => this.#actions.act("POST", "stop");
    return ["stop", () => h("div.feedback", {}, button("small.stop", [icon("stop"), say.stop], stop))];
  }

  #choice({ question, question_id }, last) {
    const { send, act } = this.#actions;
    const group = (kind, label, ...children) => h(`div.${kind}`, { role: "group", "aria-label": label }, ...children);
    const answer = (kind, label) => button(kind, label, () => send(label, question_id));
    const answers = () => group("answers", say.yourAnswer, answer("primary", say.yes), answer("outline", say.no));
    if (question === "confirm" || question === "person") return [`answer ${question_id}`, answers];
    if (question || last?.options?.length || !(last?.reply_to || last?.role === "operator")) return null;
    const vote = (label, helped) =>
      button("quiet.small", [icon(helped ? "done" : "thumbDown"), label], () => act("POST", "feedback", { helped }));
    // The reply may end in a question of its own, so these ask none, and each says what it does.
    return ["feedback", () => group("feedback", say.didThisHelp, vote(say.solved, true), vote(say.notHelpful, false))];
  }
}

function describe(standing, feed) {
  switch (standing) {
    case "cut":
      return feed.problem.code === "unreachable" ? say.reconnecting : feed.problem.message;
    case "waiting":
      return say.waiting;
    case "human":
      return say.chattingWith(feed.state.handoff.operator);
    case "resolved":
      return say.resolved;
    default:
      return "";
  }
}
