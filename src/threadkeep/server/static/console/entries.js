/** A conversation as a row of a list, and the words for its state. */

import { h, setText, sync } from "../shared/dom.js";
import { elapsed, moment, titleOf, words } from "../shared/format.js";

export const STATUSES = { waiting: "Waiting", human: "With a person", bot: "With the bot", resolved: "Resolved" };
const TONES = { waiting: ".warning", human: ".accent", bot: "", resolved: ".good" };
const REASONS = {
  requested: "Asked for a person",
  button: "Asked for a person",
  offer_accepted: "Accepted the offer of a person",
  upset: "Seems upset",
  intent: "A topic for a person",
  answered_email: "Answered an email",
  many_emails: "Too many emails for the bot to answer",
  owner: "Picked out by the team",
  operator_gone: "Their operator has gone",
};

export const reasonOf = ({ reason }) => REASONS[reason] ?? words(reason);

const CHANNELS = {
  customer_mail: "The email to the customer",
  operator_mail: "The email to the team",
  handoff_mail: "The email to the help desk",
  webhook: "The webhook",
  callback: "The call of on_handoff",
};
export const CAUSES = {
  unreachable: "could not be sent",
  refused: "was refused",
  address_refused: "was not delivered, because the mail server refused the address",
  sign_in_refused: "was not sent, because the mail server refused the user or password in THREADKEEP_SMTP_URL",
};

export const whyUndelivered = ({ channel, cause, retrying, reason }) => {
  const what = reason ? `A message was not delivered (${reason})` : `${CHANNELS[channel] ?? "A message"} ${CAUSES[cause]}`;
  return `${what}.${retrying ? " It will be tried again." : ""}`;
};

export function userOf({ user, verified_as }) {
  if (verified_as) return verified_as;
  const [, channel, address] = user.match(/^guest:([a-z]+)-(.+)/) ?? [];
  if (channel) return `${address} (${channel})`;
  return user.startsWith("guest:") ? `Visitor ${user.slice(6, 12)}` : user;
}

export function statusTag({ status, handoff }) {
  return h(`span.tag.clipped${TONES[status]}`, {}, status === "human" ? `With ${handoff.operator}` : STATUSES[status]);
}

export function showEntries(list, conversations, selected) {
  sync(
    list,
    conversations.map((it) => [JSON.stringify([it.id, it.verified_as, it.title, it.status, it.handoff, it.intent, it.undelivered]), () => entry(it)]),
  );
  conversations.forEach((it, at) => {
    const link = list.children[at].firstChild;
    link.ariaCurrent = it.id === selected ? "true" : null;
    setText(link.querySelector(".when"), it.handoff ? elapsed(it.handoff.since) : moment(it.updated_at));
  });
}

function flag({ handoff, undelivered }) {
  if (handoff?.unread) return h("span.tag.unread", {}, "Unread");
  if (handoff?.unanswered) return h("span.tag.warning", {}, "Customer wrote");
  return undelivered.length ? h("span.tag.warning", {}, "Not delivered") : null;
}

function entry(conversation) {
  const { id, handoff, intent } = conversation;
  return h(
    "li",
    {},
    h(
      "a.entry",
      { href: `#${id}` },
      h("span.ends", {}, h("strong.clipped", {}, userOf(conversation)), h("small.when")),
      h("span.clipped", { dir: "auto" }, titleOf(conversation)),
      h(
        "span.ends",
        {},
        h("small.clipped", {}, handoff ? reasonOf(handoff) : intent && words(intent)),
        flag(conversation),
        statusTag(conversation),
      ),
    ),
  );
}
