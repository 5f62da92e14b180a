/** A conversation's outcome and topic, and correcting them. */

import { fill, h } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { pairs } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { choice, dialog, field } from "./forms.js";
import { me } from "./me.js";

export const OUTCOMES = {
  resolved: "Resolved by the bot",
  handed_over: "Passed to a person",
  abandoned: "Abandoned",
  unresolved: "Unresolved",
};

export const assessedBy = ({ corrected_by }) => (corrected_by ? `Corrected by ${corrected_by}` : "Judged by the model");

/** For a conversation's details. Its stream brings the correction. */
export function assessmentPart({ id, assessment }) {
  const heading = h("h3", {}, "Outcome", h("span", {}, assessment ? assessedBy(assessment) : "Not assessed"));
  const shown = assessment && [
    pairs({ Ended: OUTCOMES[assessment.outcome], Topic: assessment.topic || "None" }),
    assessment.reason && h("p.plain", { dir: "auto" }, assessment.reason),
  ];
  const change = button("small", assessment ? "Correct the outcome…" : "Set the outcome…", () => correct(id, assessment));
  return h("section.part.assessment", {}, heading, shown, h("div", {}, change));
}

/** `done` gets the conversation as corrected. */
export function correct(id, assessment, done) {
  const outcome = choice("Outcome", { name: "outcome" }, OUTCOMES);
  if (assessment) outcome.querySelector("select").value = assessment.outcome;
  const topic = field("Topic", { name: "topic", value: assessment?.topic, maxlength: 40, list: "topics", autocomplete: "off" });
  const inUse = h("datalist", { id: "topics" });
  // Without the list, a topic can still be typed.
  ownerApi.call("GET", "v1/topics").then((names) => fill(inUse, names.map((value) => h("option", { value }))), () => {});
  dialog({
    title: "How did it end?",
    text: "Your choice stands until the customer writes again.",
    content: [outcome, topic, inUse],
    action: "Save",
    async act(values) {
      const corrected = await ownerApi.call("PUT", `v1/conversations/${id}/assessment`, { ...values, operator: me.name });
      done?.(corrected);
    },
  });
}
