/** What the team writes: answers, which the bot uses as articles, and saved replies, which operators send. */

import { fill, h, setText } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { stored } from "../shared/storage.js";
import { dialog, download, field, query, STAY_OPEN, valuesOf } from "./forms.js";
import { me } from "./me.js";
import { card, none, sheet } from "./sheet.js";

export const ANSWERS = {
  path: "v1/answers",
  heading: "Answers for the bot",
  add: "Write an answer",
  labels: ["Question", "Answer"],
  about: "The bot uses it at once, as a help article. Any customer may see both parts, so leave out names and numbers of orders.",
  remove: "Withdraw",
  removal: "The bot stops using it at once. It stays in the history of the guidance.",
};
const SAVED_REPLIES = {
  path: "v1/saved-replies",
  heading: "Saved replies for operators",
  add: "Save a reply",
  labels: ["Title", "Reply"],
  about: "Everyone on the team can put it into a reply, and change it there before sending.",
  remove: "Delete",
  removal: "It is deleted for the whole team.",
};

const OVERLAP =
  "Not saved yet: the bot already has this on the subject. If your answer says otherwise, customers may get either, so have the old text changed too.";

export function answers() {
  return sheet("Answers", (reload) =>
    Promise.all([ANSWERS, SAVED_REPLIES].map(async (kind) => section(kind, await ownerApi.call("GET", kind.path), reload))),
  );
}

/** The one that is being written, which outlasts the end of a session. */
const draft = () => stored(`draft text ${me.account ?? ""}`);

/**
 * For the form of an answer. `warn` shows what the bot already has on the subject, once for each question, and resolves
 * to whether there was any. `own` is the question of the answer that is being edited.
 */
export function overlapWarning(own) {
  const element = h("div.overlaps", { role: "alert" });
  let warnedOf;

  async function warn({ title, text }) {
    if (warnedOf === title) return false;
    const found = await ownerApi.call("POST", `${ANSWERS.path}/overlaps`, { title, text });
    const others = found.filter((source) => !(source.file === "answers.md" && source.title === own));
    warnedOf = title;
    if (!others.length) return false;
    const quote = (source) => h("blockquote", { dir: "auto" }, h("strong", {}, source.title), h("p.plain", {}, source.text));
    fill(element, h("p", {}, OVERLAP), others.map(quote));
    setText(element.closest("form").querySelector(".primary"), "Save anyway");
    element.scrollIntoView();
    return true;
  }
  return { element, warn };
}

/** Write a new one, or edit one that has an `id`. `more` is further content for the form, whose values `onSaved` gets. */
export function compose(kind, written, onSaved, more) {
  const { id, title = "", text, revision } = written;
  const overlaps = overlapWarning(id && title);
  const form = dialog({
    title: id ? "Edit" : kind.add,
    text: kind.about,
    content: [
      field(kind.labels[0], { name: "title", value: title.slice(0, 200), required: true, maxlength: 200 }),
      field(kind.labels[1], { name: "text", value: text, required: true, rows: 6, autofocus: Boolean(title) }, "textarea"),
      more,
      overlaps.element,
    ],
    action: "Save",
    async act(values) {
      const body = { title: values.title, text: values.text, revision, operator: me.signature };
      if (kind === ANSWERS && (await overlaps.warn(body))) return STAY_OPEN;
      await ownerApi.call(id ? "PUT" : "POST", id ? `${kind.path}/${id}` : kind.path, body);
      await onSaved(values);
    },
  });
  form.oninput = () => draft().set({ ...valuesOf(form.firstChild), id, revision, path: kind.path });
  form.addEventListener("close", () => draft().set(null));
}

/** Open the form that was open when the page was left, if one was. */
export function resumeWriting(onSaved) {
  const written = draft().get();
  if (written) compose(written.path === ANSWERS.path ? ANSWERS : SAVED_REPLIES, written, onSaved);
}

export async function pickSavedReply(onPick) {
  const all = await ownerApi.call("GET", SAVED_REPLIES.path);
  const list = h("div.picks");
  const pick = ({ text }) => (picker.close(), onPick(text));
  const row = (it) =>
    h("button.entry", { type: "button", onclick: () => pick(it) }, h("strong", {}, it.title), h("span.muted.clipped", {}, it.text));

  function show(typed) {
    const found = all.filter(({ title, text }) => `${title} ${text}`.toLowerCase().includes(typed.trim().toLowerCase()));
    fill(list, found.length ? found.map(row) : none(all.length ? "None matches." : "There are none yet."));
  }

  const onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), list.querySelector("button")?.click());
  const add = button("link", "Save a new one", () => (picker.close(), compose(SAVED_REPLIES, {}, () => pickSavedReply(onPick))));
  const filter = field("Filter", { type: "search", oninput: (event) => show(event.target.value), onkeydown });
  const picker = dialog({ title: "Saved replies", content: [filter, list, add] });
  show("");
}

function section(kind, texts, reload) {
  const remove = ({ id, title }) =>
    dialog({
      title: `${kind.remove} “${title}”?`,
      text: kind.removal,
      action: `${kind.remove} it`,
      danger: true,
      act: () => ownerApi.call("DELETE", `${kind.path}/${id}?${query({ operator: me.signature })}`).then(reload),
    });
  const row = (it) =>
    h(
      "li",
      {},
      h(
        "div.item",
        {},
        h("strong.plain", { dir: "auto" }, it.title),
        h("p.plain", { dir: "auto" }, it.text),
        h("small", {}, `${it.by} · ${moment(it.at)}`),
      ),
      h("div.actions", {}, button("small", "Edit", () => compose(kind, it, reload)), button("quiet.small", kind.remove, () => remove(it))),
    );
  const exportable = kind === ANSWERS && me.isOwner && texts.length > 0;
  return card(
    "whole",
    kind.heading,
    texts.length ? h("ul.cases", {}, texts.map(row)) : none("There are none yet."),
    h(
      "div.actions",
      {},
      exportable && button("small", "Export", () => download("v1/answers.md", "answers.md")),
      button("primary.small", kind.add, () => compose(kind, {}, reload)),
    ),
  );
}
